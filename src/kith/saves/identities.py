"""Gives a save's record the keys and the name that the save states."""

from collections.abc import Sequence
from datetime import datetime

from kith.domain.identity.addresses import ADDRESS_KINDS
from kith.domain.identity.keys import Key, is_filler, make_name
from kith.domain.identity.resolution import Resolution
from kith.ledger.addresses import VersionPosition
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
    if draft.save.external_id and not placement.new:
        return
    if draft.attachment_type:
        # An attachment is evidence for the keys that it used, so that they stay if the record's own saves are erased.
        for key in resolution.keys:
            records.add_key(about, key, source.id)
        if name and not about.record.name:
            records.set_name(about, name, source.id, at)
        return
    aliases = [make_name(alias, resolution.type) for alias in draft.save.aliases if not is_filler(alias)]
    given_up = {(key.kind, key.key) for key in removed}
    given = [key for key in (*resolution.keys, *aliases) if (key.kind, key.key) not in given_up]
    _store_addresses(ledger, draft, placement, [key for key in given if key.kind in ADDRESS_KINDS], at)
    for key in given:
        if key.kind not in ADDRESS_KINDS:
            records.add_key(about, key, placement.first_id if key in about.record.keys else source.id)
    if draft.save.timestamp and resolution.fits:
        records.note_date(about.record, given, at)
    if name and not (placement.follows and placement.follows.name == name):
        records.set_name(about, name, source.id, at)
    for key in removed:
        records.remove_key(about.record, key, source.id)


def _store_addresses(
    ledger: Ledger, draft: Draft, placement: Placement, given: Sequence[Key], at: datetime
) -> None:
    records, about, source = ledger.records, placement.about, placement.source
    record = about.record
    is_later_version = source.series and source.id != placement.first_id
    held = {key for key in record.keys if key.kind in ADDRESS_KINDS}
    if is_later_version and not record.former and held == set(given):
        for key in given:
            records.add_key(about, key, placement.first_id)
        return
    # A version that keeps its address does not take it back from somebody who has had it since.
    new = [key for key in given if key not in held] if is_later_version else given
    for key in new:
        if rival := records.give_address(about, key, source.id, at):
            draft.warnings.append(
                f"{key.value} stays with record {rival.id}, which was given it later. Here it is a former address."
                if key in record.former
                else f"{key.value} moved here from record {rival.id}, which has another name or custom key."
            )
    if is_later_version and given:
        after = next((VersionPosition(version.observed_at, version.id) for version in placement.later), None)
        records.note_version(about, given, source.public_id, VersionPosition(at, source.id), after)
