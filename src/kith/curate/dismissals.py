"""Records that two records are not duplicates."""

from kith.browse import refs
from kith.browse.duplicates import summaries
from kith.curate.writing import writing
from kith.db.sql import insert
from kith.errors import Conflict
from kith.runtime import Caller, Runtime
from kith.schemas.duplicates import Dismissal, Dismissed


def dismiss(rt: Runtime, caller: Caller, dismissal: Dismissal) -> Dismissed:
    with writing(rt, caller) as book:
        first, second = sorted(
            refs.find(book.conn, book.scope_id, ref, book.registry) for ref in dismissal.records
        )
        if first == second:
            raise Conflict("same_record", f"Both refs name record {first}.")
        row = {"scope_id": book.scope_id, "first_id": first, "second_id": second}
        insert(book.conn, "dismissals", [row], "ON CONFLICT DO NOTHING")
        records = summaries(book.conn, book.scope_id, (first, second))
        return Dismissed(records=[records[first], records[second]])
