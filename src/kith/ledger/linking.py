"""Links documents to records."""

from collections.abc import Iterable

from kith.db.sql import insert
from kith.domain.claims import Channel
from kith.ledger.directory import Directory, End


def link(directory: Directory, links: Iterable[tuple[int, End, Channel]]) -> None:
    """Each is a source, a record and a channel. The directory must have been flushed."""
    book = directory.book
    rows = [
        {
            "scope_id": book.scope_id,
            "source_id": source_id,
            "given_record_id": end.given_id,
            "record_id": (directory.by_id(end.record.id) or end.record).id,
            "channel": channel,
            "recorded_at": book.stamp,
        }
        for source_id, end, channel in links
    ]
    insert(book.conn, "links", rows, "ON CONFLICT DO NOTHING")
