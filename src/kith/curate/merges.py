"""Merges two records, and undoes a merge."""

from kith.browse import records, refs
from kith.curate.writing import writing
from kith.db.sql import fetch_one
from kith.errors import Conflict, Invalid
from kith.ledger import merging
from kith.ledger.book import Book
from kith.ledger.folding import settle
from kith.runtime import Caller, Runtime
from kith.schemas.records import Record, Ref, Unmerged
from kith.search import forget


def merge_records(rt: Runtime, caller: Caller, ref: str, into: Ref) -> Record:
    with writing(rt, caller) as book:
        ids = [refs.find(book.conn, book.scope_id, one, book.registry) for one in (ref, into)]
        merged, survivor = (records.load(book.conn, book.scope_id, ids)[one] for one in ids)
        if merged.record_id == survivor.record_id:
            raise Conflict("same_record", f"Both refs name record {merged.record_id}.")
        if merged.type != survivor.type:
            raise Invalid("type_mismatch", f"A {merged.type} cannot be merged into a {survivor.type}.")
        merging.merge(book, merged.record_id, survivor.record_id)
        if survivor.name is None:
            book.edit("records", survivor.record_id, name=merged.name)
        if survivor.is_stub and not merged.is_stub:
            book.edit("records", survivor.record_id, promoted_at=book.stamp)
        return _settled(book, [survivor.record_id])[0]


def unmerge_record(rt: Runtime, caller: Caller, record_id: str) -> Unmerged:
    with writing(rt, caller) as book:
        sql = "SELECT * FROM merges WHERE scope_id = :scope AND record_id = :id AND undone_at IS NULL"
        if not (made := fetch_one(book.conn, sql, scope=book.scope_id, id=record_id)):
            found = refs.find(book.conn, book.scope_id, record_id, book.registry)
            raise Conflict(
                "not_merged", f"Give the id of a record that was merged. Those in {found} are its mergedIds."
            )
        whole = merging.unmerge(book, made)
        forget.records(book.conn, book.scope_id, [whole])
        return Unmerged(records=_settled(book, [record_id, whole], revive=True))


def _settled(book: Book, record_ids: list[str], *, revive: bool = False) -> list[Record]:
    settle(book, revive=revive)
    book.embed_again(record_ids)
    book.flush()
    found = records.load(book.conn, book.scope_id, record_ids)
    return [found[record_id] for record_id in record_ids]
