"""Replaces an erased record's id by a digest, where the caller chose that id and so it may say who it was."""

import hashlib
from collections.abc import Iterable
from itertools import filterfalse

from kith.db.sql import as_json
from kith.domain.identity.identifiers import own_id_prefix
from kith.ledger.transaction import Transaction

_FEED = (
    "SELECT id, entries FROM changes WHERE scope_id = :scope AND strpos(CAST(entries AS text), :quoted) > 0"
)
_OTHER_USES = (
    "UPDATE records SET owner_id = :hidden WHERE scope_id = :scope AND owner_id = :id",
    """UPDATE job_steps SET lane = CASE WHEN lane = :id THEN :hidden ELSE lane END,
        work = CASE WHEN queue = 'embed' THEN array_remove(work, CAST(:id AS text)) ELSE work END
    WHERE scope_id = :scope AND (lane = :id OR :id = ANY(work))""",
)
_REPORTS = (
    "SELECT id, progress FROM imports WHERE scope_id = :scope AND strpos(CAST(progress AS text), :id) > 0"
)


def hide(tx: Transaction, record_ids: Iterable[str]) -> None:
    """A mirror that has the id can work out the digest. The feed keeps its order, so its cursors stay good."""
    for record_id in filterfalse(own_id_prefix, record_ids):
        hidden = f"erased_{hashlib.sha256(record_id.encode()).hexdigest()}"
        params = {"id": record_id, "hidden": hidden, "quoted": as_json(record_id)}
        for row in tx.fetch(_FEED, **params):
            entries = [
                (kind, hidden if (kind, target) == ("record", record_id) else target, action)
                for kind, target, action in row.entries
            ]
            tx.update("changes", row.id, entries=entries)
        for sql in _OTHER_USES:
            tx.execute(sql, **params)
        for row in tx.fetch(_REPORTS, **params):
            for rejected in row.progress["rejected"]:
                reason, lead, named = rejected["reason"].partition(" They are ")
                if record_id in named.removesuffix(".").split(" and "):
                    rejected["reason"] = reason + lead + named.replace(record_id, hidden)
            tx.update("imports", row.id, progress=row.progress)
        tx.flush()
