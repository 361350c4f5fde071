"""Extraction with no model: few patterns, each of which is rarely wrong."""

from collections.abc import Iterator
from typing import Any

from kith.domain.claims import Claim, Drop
from kith.domain.identity.keys import Key, Party
from kith.domain.identity.names import name_key, words
from kith.domain.registry import COMPANY, CONTACT, Property
from kith.domain.values import typed
from kith.extraction.contract import Extraction, ExtractionInput
from kith.extraction.patterns.fields import Field, read_fields
from kith.extraction.patterns.identifiers import find_identifiers, own_keys, record_type
from kith.extraction.patterns.lines import Line, read_lines
from kith.extraction.patterns.people import Subject, name_beside, surnames_in
from kith.extraction.patterns.phrases import Job, read_phrases, read_signatures
from kith.extraction.patterns.pronouns import Pronouns

MENTIONS = "mentions"
# A pattern can misread, so its claims stay below a stated one's.
CONFIDENCE = 0.9
# Each may become a stub, all in one transaction. A longer list is a file to import.
MAX_MENTIONED = 5_000


def extract(reading: ExtractionInput) -> Extraction:
    extraction = Extraction()
    if reading.extract and reading.subject:
        _add_properties(extraction, reading, Subject(reading.subject, surnames_in(reading.text)))
    if reading.smart_graph:
        mentioned = _mentioned(reading)
        if len(mentioned) > MAX_MENTIONED:
            detail = (
                f"Only the first {MAX_MENTIONED:,} of the text's {len(mentioned):,} identifiers were linked."
            )
            extraction.dropped.append(Drop("too_many_identifiers", detail))
        for party, quote in mentioned[:MAX_MENTIONED]:
            if reading.subject is None:
                extraction.found.append(party)
            else:
                extraction.claims.append(
                    Claim(
                        MENTIONS, "pattern_inference", True, target=party, confidence=CONFIDENCE, quote=quote
                    )
                )
    return extraction


def endings(reading: ExtractionInput, subject: Subject) -> list[Claim]:
    """The claims that the subject has left a company."""
    if subject.type != CONTACT:
        return []
    return _endings(_phrases(reading, read_lines(reading.text, subject, reading.speaker), subject), reading)


def _phrases(reading: ExtractionInput, lines: list[Line], subject: Subject) -> list[Job]:
    return list(read_phrases(lines, subject, Pronouns(reading.text, subject, reading.speaker), reading.text))


def _endings(jobs: list[Job], reading: ExtractionInput) -> list[Claim]:
    if "company_name" not in reading.registry.properties.get(CONTACT, {}):
        return []
    quotes = {job.company: job.quote for job in jobs if job.has_ended}
    return [
        Claim(
            "company_name",
            "pattern_inference",
            value=company,
            stance="ended",
            confidence=CONFIDENCE,
            quote=quote,
        )
        for company, quote in quotes.items()
    ]


def _add_properties(extraction: Extraction, reading: ExtractionInput, subject: Subject) -> None:
    schema = reading.registry.properties.get(subject.type, {})
    lines = read_lines(reading.text, subject, reading.speaker)
    found: dict[str, Field] = {}
    if subject.type == CONTACT:
        jobs = _phrases(reading, lines, subject)
        extraction.claims += _endings(jobs, reading)
        left = {name_key(job.company or "", COMPANY) for job in jobs if job.has_ended}
        for job in (*jobs, *read_signatures(lines, subject, reading.text)):
            if job.company and name_key(job.company, COMPANY) in left:
                continue
            for field in _fields_of(job):
                # The later statement counts, unless it only shortens the earlier one.
                earlier = found.get(field.name)
                if earlier is None or not set(words(field.value)) <= set(words(earlier.value)):
                    found[field.name] = field
    found |= {field.name: field for field in read_fields(lines, subject, schema)}
    for name, written, quote in found.values():
        if name not in schema:
            continue
        try:
            value = _value(written, schema[name])
        except ValueError as error:
            extraction.dropped.append(Drop("invalid_value", f"{name}: {error}."))
        else:
            claim = Claim(name, "pattern_inference", value=value, confidence=CONFIDENCE, quote=quote)
            extraction.claims.append(claim)


def _fields_of(job: Job) -> Iterator[Field]:
    for name, value in (("job_title", job.title), ("company_name", job.company)):
        if value:
            yield Field(name, value, job.quote)


def _value(written: str, schema: Property) -> Any:
    if schema.value_type != "list":
        return typed(written, schema)
    return typed([item.strip() for item in written.replace(";", ",").split(",") if item.strip()], schema)


def _mentioned(reading: ExtractionInput) -> list[tuple[Party, str]]:
    text = reading.text
    own = own_keys(reading.subject)
    found: dict[Key, tuple[Party, str]] = {}
    for key, start, end in find_identifiers(text, reading.registry.settings.phone_region):
        if key.key in own or (key in found and found[key][0].name):
            continue
        name = name_beside(text, start, key.key) if key.kind == "email" else None
        if name or key not in found:
            found[key] = Party(record_type(key), name=name, keys=(key,)), text[start:end]
    return list(found.values())
