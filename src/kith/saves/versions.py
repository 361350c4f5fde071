"""Decides what a save is to those before it: a new save, a new version of one, or a repeat."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from kith.db.sql import as_json, fetch
from kith.domain.ids import new_id
from kith.ledger.directory import Referent
from kith.ledger.sources import VERSION_COLUMNS, SourceVersion
from kith.ledger.writer import Ledger
from kith.saves.drafts import Draft

_OLDER = "A version of this externalId with a later timestamp is stored, and stays the current one."


@dataclass
class Placement:
    source: SourceVersion
    # The version that holds the save's text, while that text is current.
    text_version: SourceVersion | None
    new: bool
    # The version that a new one follows.
    follows: SourceVersion | None = None
    # False for a version that is too old to have any place.
    takes_effect: bool = True


class SaveVersions:
    def __init__(self, ledger: Ledger, wanted: Iterable[tuple[str, str]]) -> None:
        """`wanted` is pairs of a record id and a draft's digest."""
        self._ledger = ledger
        # By record and digest, and then by the record that was meant: merged records keep their own versions.
        self._found: dict[tuple[str, str], dict[str, list[SourceVersion]]] = defaultdict(dict)
        if probes := [{"record": record_id, "mark": digest} for record_id, digest in set(wanted)]:
            for row in fetch(
                ledger.conn,
                f"""SELECT probe.*, s.* FROM json_to_recordset(CAST(:probes AS json)) AS probe(record text, mark text),
                LATERAL (SELECT given_record_id, {VERSION_COLUMNS} FROM sources
                    WHERE scope_id = :scope AND record_id = probe.record AND digest = probe.mark OFFSET 0) s
                ORDER BY s.observed_at, s.id""",
                scope=ledger.scope_id,
                probes=as_json(probes),
            ):
                self._found[row.record, row.mark].setdefault(row.given_record_id, []).append(
                    SourceVersion(*row[3:])
                )

    def predecessors(self, record_id: str, draft: Draft) -> list[SourceVersion]:
        """The sources that this save could repeat or follow."""
        series = self._found.get((record_id, draft.digest), {}).values()
        return [
            version for versions in series if (version := self._previous(versions, draft, self._ledger.now))
        ]

    def _series(self, about: Referent, draft: Draft) -> list[SourceVersion]:
        series = self._found[about.record.id, draft.digest]
        return (
            series.get(about.given_id)
            or next(iter(series.values()), None)
            or series.setdefault(about.given_id, [])
        )

    def _previous(self, versions: list[SourceVersion], draft: Draft, now: datetime) -> SourceVersion | None:
        if draft.save.external_id:
            at = draft.save.timestamp or now
            return next((version for version in reversed(versions) if version.observed_at <= at), None)
        return next((version for version in versions if version.stated_digest == draft.stated_digest), None)

    def place(self, about: Referent, draft: Draft, now: datetime) -> Placement:
        versions = self._series(about, draft)
        text = next(
            (version for version in reversed(versions) if version.text_digest and not version.withdrawn_at),
            None,
        )
        previous = self._previous(versions, draft, now)
        if draft.save.external_id:
            return self._place_version(about, draft, now, previous, text)
        if text:
            self._ledger.sources.set_tags(text, list(dict.fromkeys([*text.tags, *draft.save.tags])))
            self._ledger.sources.repeat_text(text, now)
        if previous:
            self._ledger.sources.repeat_statements(previous, now)
            return Placement(previous, text, new=False)
        source = self._add(about, draft, now, with_text=not text)
        return Placement(source, text or (source if draft.text else None), new=True)

    def _place_version(
        self,
        about: Referent,
        draft: Draft,
        now: datetime,
        previous: SourceVersion | None,
        text: SourceVersion | None,
    ) -> Placement:
        sources, at = self._ledger.sources, draft.save.timestamp or now
        later = next((version for version in self._series(about, draft) if version.observed_at > at), None)
        # An unchanged save leaves only the time at which it was last seen.
        seen_later = bool(previous and previous.repeats and previous.repeats[-1] > at)
        if later or seen_later:
            draft.warnings.append(_OLDER)
        if previous and previous.stated_digest == draft.stated_digest:
            if not draft.save.timestamp:
                sources.set_last_seen(previous, now)
            return Placement(previous, None if later else text, new=False)
        if previous and seen_later:
            return Placement(previous, None, new=False, takes_effect=False)
        if previous:
            sources.supersede(previous, at)
        if later:
            source = self._add(about, draft, now, with_text=True, until=later.observed_at)
            return Placement(source, None, new=True, follows=previous)
        if text and text.text_digest == draft.text_digest:
            sources.set_tags(text, draft.save.tags)
        elif text:
            sources.withdraw_text(text)
            text = None
        source = self._add(about, draft, now, with_text=not text)
        return Placement(source, text or (source if draft.text else None), new=True, follows=previous)

    def _add(
        self, about: Referent, draft: Draft, now: datetime, *, with_text: bool, until: datetime | None = None
    ) -> SourceVersion:
        ledger, save = self._ledger, draft.save
        series, versions = self._found[about.record.id, draft.digest], self._series(about, draft)
        source = SourceVersion(
            id=ledger.next_id(),
            public_id=versions[-1].public_id if versions else new_id("save"),
            observed_at=save.timestamp or now,
            stated_digest=draft.stated_digest,
            text_digest=draft.text_digest if with_text else None,
            tags=save.tags,
            name=draft.party.name,
            until=until,
            withdrawn_at=ledger.now if until else None,
        )
        ledger.sources.add(
            source,
            "save",
            draft.digest,
            save.timestamp,
            first=not versions,
            record_id=about.record.id,
            given_record_id=next(given for given, version in series.items() if version is versions),
            external_id=save.external_id,
            content=draft.text if with_text else None,
            speaker=save.speaker,
            role=save.role,
            conversation_id=save.conversation_id,
        )
        versions.append(source)
        versions.sort(key=lambda version: (version.observed_at, version.id))
        return source
