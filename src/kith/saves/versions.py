"""Decides whether a save is new, a new version of a stored save, or a repeat, and stores its source."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from kith.db.sql import as_json, fetch
from kith.domain.ids import new_id
from kith.ledger.directory import Referent
from kith.ledger.sources import VERSION_COLUMNS, SourceVersion
from kith.ledger.writer import Ledger
from kith.saves.conversations import TurnOrder
from kith.saves.drafts import Draft

_OLDER = "A version of this externalId with a later timestamp is stored, and stays the current one."
_ERASED = "Words of this text were erased earlier, and stay erased while this externalId sends the same text."

# Of the versions that were replaced before `since`, only one whose text is still current can matter.
_STORED = f"""
    SELECT probe.record, probe.digest, s.* FROM json_to_recordset(CAST(:probes AS json))
        AS probe(record text, digest text, since timestamptz),
    LATERAL (SELECT * FROM (
        SELECT given_record_id, octet_length(content) AS text_bytes, min(id) OVER (PARTITION BY public_id) AS first_id,
            {VERSION_COLUMNS}
        FROM sources WHERE scope_id = :scope AND record_id = probe.record AND digest = probe.digest) versions
        WHERE (until < probe.since) IS NOT TRUE OR (text_digest IS NOT NULL AND withdrawn_at IS NULL) OFFSET 0) s
    ORDER BY s.observed_at, s.id
"""


@dataclass
class _History:
    """The versions of one save, oldest first."""

    # The record that it was saved to, which may have been merged into another since.
    given_id: str
    public_id: str = field(default_factory=lambda: new_id("save"))
    # The id of its first version, which `versions` may lack. It is 0 until there is one.
    first_id: int = 0
    versions: list[SourceVersion] = field(default_factory=list)
    # The size of its current text. An erasure can make it shorter than the text that was sent.
    text_bytes: int | None = None

    @property
    def text(self) -> SourceVersion | None:
        current = (version for version in reversed(self.versions) if not version.withdrawn_at)
        return next((version for version in current if version.text_digest), None)

    def add(self, version: SourceVersion) -> None:
        self.first_id = self.first_id or version.id
        self.versions.append(version)
        self.versions.sort(key=lambda version: (version.observed_at, version.id))

    def is_redacted(self, draft: Draft) -> bool:
        """Whether words of the draft's text have been erased from the stored copy."""
        return bool(draft.text and self.text_bytes is not None and self.text_bytes < len(draft.text.encode()))

    def predecessor(self, draft: Draft, now: datetime) -> SourceVersion | None:
        """The version that the save repeats, or with an externalId may follow."""
        if draft.save.external_id:
            at = draft.save.timestamp or now
            return next((version for version in reversed(self.versions) if version.observed_at <= at), None)
        return next(
            (version for version in self.versions if version.stated_digest == draft.stated_digest), None
        )


@dataclass(kw_only=True)
class Placement:
    """Where a save went among the stored versions."""

    about: Referent
    source: SourceVersion
    # The version that holds the save's text, while that text is current.
    text_version: SourceVersion | None
    new: bool
    # The id of the save's first version. A save is erased with all its versions, so that one can stand for them.
    first_id: int
    # For a new version of an externalId: the version before it, and any after it.
    follows: SourceVersion | None = None
    later: list[SourceVersion] = field(default_factory=list)


def _load_histories(
    ledger: Ledger, candidates: Sequence[tuple[str, Draft]]
) -> dict[tuple[str, str], list[_History]]:
    """By record id and digest."""
    since: dict[tuple[str, str], datetime] = {}
    for record_id, draft in candidates:
        key = (record_id, draft.digest)
        since[key] = min(draft.save.timestamp or ledger.now, since.get(key, ledger.now))
    probes = [
        {"record": record_id, "digest": digest, "since": at} for (record_id, digest), at in since.items()
    ]
    rows = fetch(ledger.conn, _STORED, scope=ledger.scope_id, probes=as_json(probes)) if probes else ()
    histories: dict[tuple[str, str], list[_History]] = defaultdict(list)
    by_public_id: dict[str, _History] = {}
    for row in rows:
        if (history := by_public_id.get(row.public_id)) is None:
            history = _History(row.given_record_id, public_id=row.public_id, first_id=row.first_id)
            by_public_id[row.public_id] = history
            histories[row.record, row.digest].append(history)
        history.versions.append(SourceVersion.of(row))
        if row.text_digest and not row.withdrawn_at:
            history.text_bytes = row.text_bytes
    return histories


class SaveVersions:
    def __init__(
        self, ledger: Ledger, drafts: Sequence[Draft], candidates: Sequence[tuple[str, Draft]]
    ) -> None:
        """Loads the versions that the drafts could repeat or follow, and their assertions.

        `candidates` pairs each draft with the id of each record that it may be about.
        """
        self._ledger = ledger
        self._histories = _load_histories(ledger, candidates)
        stored = [
            (draft, history)
            for record_id, draft in candidates
            for history in self._histories.get((record_id, draft.digest), ())
        ]
        self._turns = TurnOrder(ledger, drafts, [draft for draft, _ in stored])
        ledger.assertions.load(
            {version.id for draft, history in stored if (version := history.predecessor(draft, ledger.now))}
        )

    def place(self, about: Referent, draft: Draft, now: datetime) -> Placement:
        history = self._history(about, draft)
        about = about._replace(given_id=history.given_id)
        if draft.save.external_id:
            return self._place_version(about, history, draft, now)
        return self._place_text(about, history, draft, now)

    def add_turn(self, about: Referent, draft: Draft, now: datetime) -> Placement:
        """For a turn that is known to be new, whatever its words."""
        history = _History(about.given_id)
        self._histories[about.record.id, draft.digest].append(history)
        source = self._add(about, history, draft, now, with_text=True)
        self._turns.note_turn(draft, history.public_id)
        return Placement(about=about, source=source, text_version=source, new=True, first_id=source.id)

    def _history(self, about: Referent, draft: Draft) -> _History:
        """The save that this one continues, which may be a new one. Records that were merged keep their own."""
        histories = self._histories[about.record.id, draft.digest]
        held = about.record.keys
        meant = [about.given_id, *(held[key].given_record_id for key in draft.party.keys if key in held)]
        own = [
            history
            for given_id in dict.fromkeys(meant)
            for history in histories
            if history.given_id == given_id
        ]
        if not draft.save.external_id:
            own = [history for history in own if not history.is_redacted(draft)]
            resent = self._turns.resent_among(draft, [history.public_id for history in own])
            own = [history for history in own if history.public_id in resent]
        if not own:
            own = [_History(about.given_id)]
            histories += own
        return own[0]

    def _place_text(self, about: Referent, history: _History, draft: Draft, now: datetime) -> Placement:
        """Without an externalId, saves with the same text are one save, and only its first version holds the text."""
        sources, text, previous = self._ledger.sources, history.text, history.predecessor(draft, now)
        if text:
            sources.set_tags(text, list(dict.fromkeys([*text.tags, *draft.save.tags])))
            sources.set_metadata(text, draft.save.metadata or text.metadata)
            sources.repeat_text(text, now)
        if previous:
            sources.repeat_statements(previous, now)
        source = previous or self._add(about, history, draft, now, with_text=not text)
        if self._turns.note_turn(draft, history.public_id) and not text and draft.save.timestamp:
            # A dated turn is ordered by `recorded_at`, which its whole batch shares. This puts it after the
            # repeats that came before it in that batch.
            sources.repeat_text(source, now)
        return Placement(
            about=about,
            source=source,
            text_version=history.text,
            new=not previous,
            first_id=history.first_id,
        )

    def _place_version(self, about: Referent, history: _History, draft: Draft, now: datetime) -> Placement:
        """With an externalId, a save that differs from the version before its time becomes a new version."""
        sources, at = self._ledger.sources, draft.save.timestamp or now
        previous, text = history.predecessor(draft, now), history.text
        unchanged = previous if previous and previous.stated_digest == draft.stated_digest else None
        # An unchanged sync stores no version, only the time at which it was last seen.
        seen_later = bool(previous and previous.repeats and previous.repeats[-1] > at)
        if previous and seen_later and not unchanged:
            self._restate(about, history, draft, previous)
        later = [version for version in history.versions if version.observed_at > at]
        if later or seen_later:
            draft.warnings.append(_OLDER)
        same_text = text if text and text.text_digest == draft.text_digest and not later else None
        if same_text and history.is_redacted(draft):
            draft.warnings.append(_ERASED)
        if unchanged:
            if not draft.save.timestamp:
                sources.set_last_seen(unchanged, now)
            return Placement(
                about=about,
                source=unchanged,
                text_version=None if later else text,
                new=False,
                first_id=history.first_id,
            )
        if previous:
            sources.supersede(previous, at)
        if same_text:
            sources.set_tags(same_text, draft.save.tags)
            sources.set_metadata(same_text, draft.save.metadata)
        elif text and not later:
            sources.withdraw_text(text)
        source = self._add(
            about, history, draft, now, with_text=not same_text, until=later[0].observed_at if later else None
        )
        return Placement(
            about=about,
            source=source,
            text_version=None if later else history.text,
            new=True,
            first_id=history.first_id,
            follows=previous,
            later=later,
        )

    def _restate(self, about: Referent, history: _History, draft: Draft, version: SourceVersion) -> None:
        """Makes the last unchanged sync a version of its own, so that a late one can go before it."""
        ledger, seen = self._ledger, version.repeats[-1]
        again = replace(
            version, id=ledger.next_id(), observed_at=seen, text_digest=None, repeats=[], withdrawn_at=None
        )
        ledger.sources.supersede(version, seen)
        ledger.sources.add(
            again,
            "save",
            draft.digest,
            None,
            first=False,
            record_id=about.record.id,
            given_record_id=history.given_id,
        )
        ledger.assertions.begin(again)
        ledger.assertions.carry_over(
            version, again, None, [other for other in history.versions if other.observed_at > seen]
        )
        history.add(again)

    def _add(
        self,
        about: Referent,
        history: _History,
        draft: Draft,
        now: datetime,
        *,
        with_text: bool,
        until: datetime | None = None,
    ) -> SourceVersion:
        ledger, save = self._ledger, draft.save
        source = SourceVersion(
            id=ledger.next_id(),
            public_id=history.public_id,
            observed_at=save.timestamp or now,
            stated_digest=draft.stated_digest,
            text_digest=draft.text_digest if with_text else None,
            tags=save.tags,
            metadata=save.metadata,
            name=draft.party.name,
            external_id=save.external_id,
            until=until,
            withdrawn_at=ledger.now if until else None,
        )
        ledger.sources.add(
            source,
            "save",
            draft.digest,
            save.timestamp,
            first=not history.versions,
            record_id=about.record.id,
            given_record_id=history.given_id,
            content=draft.text if with_text else None,
            speaker=save.speaker,
            role=save.role,
            conversation_id=save.conversation_id,
            import_id=draft.import_id,
            import_row=draft.import_row,
            import_mark=draft.import_mark,
            type=draft.attachment_type,
        )
        ledger.assertions.begin(source)
        if with_text and not until:
            history.text_bytes = None
        history.add(source)
        return source
