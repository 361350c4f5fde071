"""The profiles of vendors, and which vendor and object a file is of."""

import re
import tomllib
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from kith.imports.spellings import plain

# The first cells of each column, by header.
Examples = dict[str, list[str]]

# Of these, the first that a file has holds the ids of its own rows.
_OWN_IDS = ("recordid", "id", "activityid", "caseid")


def _has_sign(signs: Iterable[str], words: Collection[str]) -> bool:
    """A sign lists headers that must all be there, and `|` separates those of which one will do."""
    return any(all(any(word in words for word in part.split("|")) for part in sign.split()) for sign in signs)


class VendorObject(BaseModel):
    """One of a vendor's tables."""

    model_config = ConfigDict(extra="forbid")

    type: str
    # Tells apart the tables that give one type of record, such as leads and contacts.
    kind: str = ""
    id_starts: tuple[str, ...] = ()
    header_starts: tuple[str, ...] = ()
    signs: list[str] = []
    # Headers that overrule the signs.
    unless: str = ""

    def unprefixed(self, header: str) -> str:
        starts = (start for start in self.header_starts if header.lower().startswith(start.lower()))
        return header[len(next(starts, "")) :]


class VendorProfile(BaseModel):
    """Headers are in the form that `plain` gives."""

    model_config = ConfigDict(extra="forbid")

    # The names of the custom keys that hold its ids.
    key: str | None = None
    user_key: str | None = None
    # Profiles of a lower rank are tried first.
    rank: int = 0
    # A column of such ids is this vendor's, in whatever file.
    ids: re.Pattern[str] | None = None
    signs: list[str] = []
    # A file with these has the vendor's columns, but its keys are named as any other file's.
    column_signs: list[str] = []
    objects: list[VendorObject] = []
    # For a type, or for "any", "activity" or "target": each meaning's headers, the best first.
    columns: dict[str, dict[str, str]] = {}

    def issued(self, cells: Iterable[str]) -> bool:
        return self.ids is not None and any(map(self.ids.fullmatch, cells))

    def prefixed(self, headers: Iterable[str]) -> list[VendorObject]:
        return [kind for header in headers for kind in self.objects if kind.unprefixed(header) != header]

    def types_by_prefix(self) -> dict[str, str]:
        return {start: kind.type for kind in self.objects for start in kind.id_starts}


@cache
def profiles() -> dict[str, VendorProfile]:
    found = {
        file.name.removesuffix(".toml"): VendorProfile.model_validate(tomllib.loads(file.read_text("utf-8")))
        for file in files("kith.imports").joinpath("profiles").iterdir()
    }
    return dict(sorted(found.items(), key=lambda entry: (entry[1].rank, entry[0])))


def generic() -> VendorProfile:
    return profiles()["generic"]


class FileOrigin(NamedTuple):
    profile: VendorProfile
    # The name of the vendor's key, if the file shows that all its ids are the vendor's.
    key: str | None
    # None where no profile knows the table.
    table: VendorObject | None


def origin(examples: Examples) -> FileOrigin:
    cells = {plain(header): found for header, found in examples.items()}
    own = next((cells[word] for word in _OWN_IDS if word in cells), [])
    ids = [cell for word, found in cells.items() if word.endswith("id") for cell in found]
    known = profiles().values()
    signed = [vendor for vendor in known if vendor.prefixed(examples) or _has_sign(vendor.signs, cells)]
    profile = next(
        iter(
            [vendor for vendor in known if vendor.issued(own)]
            or signed
            or [vendor for vendor in known if vendor.issued(ids)]
            or [vendor for vendor in known if _has_sign(vendor.column_signs, cells)]
        ),
        generic(),
    )
    named = profile in signed or profile.issued(own)
    return FileOrigin(profile, profile.key if named else None, _table(profile, examples, cells, own))


def _table(
    profile: VendorProfile, examples: Examples, cells: Examples, own: list[str]
) -> VendorObject | None:
    if prefixed := profile.prefixed(examples):
        return max(prefixed, key=prefixed.count)
    # A report has no column "Id", and names that of its own rows by their object.
    own = own or ([] if "opportunityid" in cells or "contactid" in cells else cells.get("leadid", []))
    by_id = [
        kind for kind in profile.objects if profile.issued(own[:1]) and own[0].startswith(kind.id_starts)
    ]
    by_signs = (
        kind
        for kind in (*profile.objects, *generic().objects)
        if _has_sign(kind.signs, cells) and not cells.keys() & set(kind.unless.split())
    )
    return by_id[0] if by_id else next(by_signs, None)
