"""Gives a save's record the keys and the name that the save states."""

from collections.abc import Sequence
from datetime import datetime

from kith.domain.identity.keys import Key, is_filler, make_name
from kith.domain.identity.resolution import Resolution
from kith.ledger.writer import Ledger
from kith.saves.drafts import Draft
from kith.saves.versions import Placement


def store_identities(
    ledger: Ledger,
    draft: Draft,
    placement: Placement,
    resolution: Resolution,
    removed: Sequence[Key],
    at: datetime,
) -> None:
    """A sync that repeats its last version changes no key or name, so that it undoes no correction."""
    records, about, source, name = ledger.records, placement.about, placement.source, draft.party.name
    unchanged = bool(draft.save.external_id) and not placement.new
    aliases = [make_name(alias, resolution.type) for alias in draft.save.aliases if not is_filler(alias)]
    given_up = {(key.kind, key.key) for key in removed}
    given = [key for _, key in resolution.moves] if unchanged else [*resolution.keys, *aliases]
    for key in given:
        if (key.kind, key.key) not in given_up:
            records.add_key(about, key, placement.first_id if key in about.record.keys else source.id)
    if name and not unchanged and not (placement.follows and placement.follows.name == name):
        records.set_name(about, name, source.id, at)
    for key in () if unchanged else removed:
        records.remove_key(about.record, key, source.id)
    for holder, key in resolution.moves:
        records.remove_key(holder, key, source.id)
