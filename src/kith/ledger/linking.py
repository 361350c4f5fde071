"""Links documents to records."""

from collections.abc import Iterable

from kith.db.sql import insert
from kith.domain.claims import Channel
from kith.ledger.directory import Directory, Referent


def link(directory: Directory, links: Iterable[tuple[int, Referent, Channel]]) -> None:
    """Each is a source, a record and a channel. The directory must have been flushed."""
    tx = directory.tx
    rows = [
        {
            "scope_id": tx.scope_id,
            "source_id": source_id,
            "given_record_id": end.given_id,
            "record_id": (directory.by_id(end.record.id) or end.record).id,
            "channel": channel,
            "recorded_at": tx.stamp,
        }
        for source_id, end, channel in links
    ]
    insert(tx.conn, "links", rows, "ON CONFLICT DO NOTHING")
