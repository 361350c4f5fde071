"""Joins two records. Rows keep the id that they were given, so nothing is lost."""

from kith.db.sql import execute, fetch
from kith.ledger.book import Book

_POINTERS = ("identities", "sources", "links")


def merge(book: Book, record_id: str, into: str) -> None:
    """Both records must stand, and the book must have been flushed."""
    ends = {"scope": book.scope_id, "record": record_id, "into": into}
    execute(
        book.conn,
        """UPDATE records SET canonical_id = :into WHERE scope_id = :scope AND id = ANY(
            ARRAY(SELECT id FROM records WHERE scope_id = :scope AND canonical_id = :record)
            || CAST(:record AS text))""",
        **ends,
    )
    book.add("merges", id=book.number(), record_id=record_id, into_id=into, merged_at=book.stamp)
    for table in _POINTERS:
        execute(
            book.conn,
            f"UPDATE {table} SET record_id = :into WHERE scope_id = :scope AND record_id = :record",
            **ends,
        )
    for column in ("subject_id", "object_id"):
        moved = fetch(
            book.conn,
            f"""UPDATE assertions SET {column} = :into WHERE scope_id = :scope AND {column} = :record
            RETURNING subject_id, predicate, is_edge, object_id""",
            **ends,
        )
        for subject, predicate, is_edge, target in set(moved):
            book.touch(subject, predicate, is_edge, target)
            if column == "subject_id":
                book.touch(record_id, predicate, is_edge, target)
            else:
                book.touch(subject, predicate, is_edge, record_id)
    book.changed("record", record_id, "merged")
    book.changed("record", into)
    book.described.add(into)
