"""The person whom a scope belongs to, and whom "me" and "my" mean."""

from kith.domain.identity.names import name_key
from kith.domain.registry import CONTACT
from kith.domain.roles import is_machine
from kith.records.reader import ScopeReader

# A key and no name, so that the user's real name can be given at any time.
USER = f"{CONTACT}:kith:user"
_RECENT_SAVES = 100


def is_user(ref: str) -> bool:
    return ref.casefold() in ("me", "user", "the user", USER)


def find(reader: ScopeReader) -> str | None:
    """The record that has the user's key, or else the only one who chats. Notes alone make nobody the user."""
    holder = reader.find_holder(USER)
    return holder.record_id if holder else sole_user(reader, by_notes=False)


def sole_user(reader: ScopeReader, *, by_notes: bool = True) -> str | None:
    """The one who does all the speaking in the latest saves. With `by_notes` and no speaker, whom all are on."""
    rows = reader.fetch(
        f"""SELECT DISTINCT {reader.moment.owner("s")} AS record_id, speaker, role FROM (
            SELECT * FROM sources WHERE scope_id = :scope ORDER BY id DESC LIMIT {_RECENT_SAVES}) AS s
        WHERE kind = 'save' AND text_digest IS NOT NULL AND {reader.moment.current("s")}"""
    )
    rows = [row for row in rows if not is_machine(row.role)]
    spoken = [row for row in rows if row.speaker or row.role] or (rows if by_notes else [])
    speakers = {row.speaker for row in spoken if row.speaker}
    if len(speakers) > 1:
        return None
    record_ids = {row.record_id for row in spoken}
    if speakers:
        sql = f"""SELECT {reader.moment.owner("i")} AS record_id FROM identities i
            WHERE scope_id = :scope AND key = :key AND kind = 'name' AND {reader.moment.present("i")} LIMIT 2"""
        called = reader.fetch(sql, key=name_key(speakers.pop(), CONTACT))
        record_ids = {row.record_id for row in called} or record_ids
    return record_ids.pop() if len(record_ids) == 1 else None
