"""Runs the org's rules over the properties that sources hold."""

from collections import defaultdict
from collections.abc import Mapping

from kith.domain.claims import Claim
from kith.domain.identity.keys import Party
from kith.domain.rules import infer
from kith.ledger.assertions import Asserter, Outcome

_COPIED = ("value", "stance", "valid_from", "valid_to", "confidence", "quote", "memory_id", "stated")


def run_rules(asserter: Asserter, outcomes: Mapping[int, Outcome]) -> None:
    """`outcomes` is by source. The asserter must have recalled those sources."""
    registry = asserter.tx.registry
    read = {rule.property for rule in registry.rules.values()}
    properties: dict[tuple[int, Party], list[Claim]] = defaultdict(list)
    for source_id in sorted(outcomes):
        for row in asserter.held(source_id):
            if not row["is_edge"] and row["predicate"] in read:
                subject = Party(record_id=row["given_subject_id"])
                claim = Claim(
                    row["predicate"], row["channel"], subject=subject, **{name: row[name] for name in _COPIED}
                )
                properties[source_id, subject].append(claim)
    if not properties:
        return
    asserter.directory.load(subject for _, subject in properties)
    edges: dict[int, list[Claim]] = defaultdict(list)
    for (source_id, subject), claims in properties.items():
        if known := asserter.directory.by_id(subject.record_id):
            inferred, dropped = infer(claims, known.type, registry)
            # A name that was declared beside a key means that key's record, whatever it is called now.
            keyed = asserter.keyed_names(source_id)
            edges[source_id] += [
                edge for edge in inferred if not (edge.target and (edge.predicate, edge.target.name) in keyed)
            ]
            outcomes[source_id].dropped += dropped
    asserter.directory.prepare(
        (), [(None, claim) for claims in edges.values() for claim in claims], inferred=True
    )
    for source_id, claims in edges.items():
        asserter.write(source_id, (), claims, outcomes[source_id])
