"""Decides what a save is to those before it: a new save, a new version of one, or a repeat."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from kith.db.sql import as_json, fetch
from kith.domain.ids import new_id
from kith.ledger import sources
from kith.ledger.directory import Referent
from kith.ledger.sources import SourceVersion
from kith.ledger.transaction import Transaction
from kith.saves.drafts import Draft

_OLDER = "A version of this externalId with a later timestamp is stored, and stays the current one."


@dataclass
class Placed:
    source: SourceVersion
    # The version that holds the save's text, while that text is current.
    text: SourceVersion | None
    new: bool
    # The version that a new one follows.
    follows: SourceVersion | None = None
    # False for a version that is too old to have any place.
    counts: bool = True


class Versions:
    def __init__(self, tx: Transaction, wanted: Iterable[tuple[str, str]]) -> None:
        """`wanted` is pairs of a record id and a draft's digest."""
        self._tx = tx
        # By record and digest, and then by the record that was meant: merged records keep their own versions.
        self._found: dict[tuple[str, str], dict[str, list[SourceVersion]]] = defaultdict(dict)
        # Sources whose times changed, so that their slots must be folded again.
        self.retimed: set[SourceVersion] = set()
        self.withdrawn: set[int] = set()
        if probes := [{"record": record_id, "mark": digest} for record_id, digest in set(wanted)]:
            for row in fetch(
                tx.conn,
                f"""SELECT probe.*, s.* FROM json_to_recordset(CAST(:probes AS json)) AS probe(record text, mark text),
                LATERAL (SELECT given_record_id, {sources.COLUMNS} FROM sources
                    WHERE scope_id = :scope AND record_id = probe.record AND digest = probe.mark OFFSET 0) s
                ORDER BY s.observed_at, s.id""",
                scope=tx.scope_id,
                probes=as_json(probes),
            ):
                self._found[row.record, row.mark].setdefault(row.given_record_id, []).append(
                    SourceVersion(*row[3:])
                )

    def likely(self, record_id: str, draft: Draft) -> list[SourceVersion]:
        """The sources that this save could repeat or follow."""
        series = self._found.get((record_id, draft.digest), {}).values()
        return [one for versions in series if (one := self._previous(versions, draft, self._tx.stamp))]

    def _of(self, about: Referent, draft: Draft) -> list[SourceVersion]:
        series = self._found[about.record.id, draft.digest]
        return (
            series.get(about.given_id)
            or next(iter(series.values()), None)
            or series.setdefault(about.given_id, [])
        )

    def _previous(self, versions: list[SourceVersion], draft: Draft, now: datetime) -> SourceVersion | None:
        if draft.save.external_id:
            at = draft.save.timestamp or now
            return next((one for one in reversed(versions) if one.observed_at <= at), None)
        return next((one for one in versions if one.stated_digest == draft.stated_digest), None)

    def place(self, about: Referent, draft: Draft, now: datetime) -> Placed:
        versions = self._of(about, draft)
        text = next((one for one in reversed(versions) if one.text_digest and not one.withdrawn_at), None)
        previous = self._previous(versions, draft, now)
        if draft.save.external_id:
            return self._place_version(about, draft, now, previous, text)
        if text:
            tags = list(dict.fromkeys([*text.tags, *draft.save.tags]))
            sources.edit(self._tx, text, text_repeats=[*text.text_repeats, now], tags=tags)
            self.retimed.add(text)
        if previous:
            sources.edit(self._tx, previous, repeats=[*previous.repeats, now])
            self.retimed.add(previous)
            return Placed(previous, text, new=False)
        source = self._add(about, draft, now, with_text=not text)
        return Placed(source, text or (source if draft.text else None), new=True)

    def compact(self, turns: set[datetime | None]) -> None:
        """Of a run of repeats only the last matters, unless an interval starts or ends on one."""
        for source in self.retimed:
            kept = {
                column: [time for time in times[:-1] if time in turns] + times[-1:]
                for column, times in (("repeats", source.repeats), ("text_repeats", source.text_repeats))
            }
            sources.edit(self._tx, source, **kept)

    def _place_version(
        self,
        about: Referent,
        draft: Draft,
        now: datetime,
        previous: SourceVersion | None,
        text: SourceVersion | None,
    ) -> Placed:
        tx, at = self._tx, draft.save.timestamp or now
        later = next((one for one in self._of(about, draft) if one.observed_at > at), None)
        # An unchanged save leaves only the time at which it was last seen.
        seen_later = bool(previous and previous.repeats and previous.repeats[-1] > at)
        if later or seen_later:
            draft.warnings.append(_OLDER)
        if previous and previous.stated_digest == draft.stated_digest:
            if not draft.save.timestamp:
                sources.edit(tx, previous, repeats=[now])
            return Placed(previous, None if later else text, new=False)
        if previous and seen_later:
            return Placed(previous, None, new=False, counts=False)
        if previous:
            sources.edit(tx, previous, until=at)
            self.retimed.add(previous)
        if later:
            source = self._add(about, draft, now, with_text=True, until=later.observed_at)
            return Placed(source, None, new=True, follows=previous)
        if text and text.text_digest == draft.text_digest:
            sources.edit(tx, text, tags=draft.save.tags)
        elif text:
            sources.edit(tx, text, withdrawn_at=tx.stamp)
            self.retimed.add(text)
            self.withdrawn.add(text.id)
            text = None
        source = self._add(about, draft, now, with_text=not text)
        return Placed(source, text or (source if draft.text else None), new=True, follows=previous)

    def _add(
        self, about: Referent, draft: Draft, now: datetime, *, with_text: bool, until: datetime | None = None
    ) -> SourceVersion:
        tx, save = self._tx, draft.save
        series, versions = self._found[about.record.id, draft.digest], self._of(about, draft)
        source = SourceVersion(
            tx.number(),
            versions[-1].public_id if versions else new_id("save"),
            save.timestamp or now,
            draft.stated_digest,
            draft.text_digest if with_text else None,
            tags=save.tags,
            name=draft.party.name,
            until=until,
            withdrawn_at=tx.stamp if until else None,
        )
        sources.add(
            tx,
            source,
            "save",
            draft.digest,
            save.timestamp,
            record_id=about.record.id,
            given_record_id=next(given for given, one in series.items() if one is versions),
            external_id=save.external_id,
            content=draft.text if with_text else None,
            speaker=save.speaker,
            role=save.role,
            conversation_id=save.conversation_id,
        )
        tx.changed("save", source.public_id, "updated" if versions else "created")
        versions.append(source)
        versions.sort(key=lambda one: (one.observed_at, one.id))
        return source
