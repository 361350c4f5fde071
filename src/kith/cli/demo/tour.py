"""What the demo shows. Every result is read back from the server."""

from collections.abc import Iterator

from kith.cli.demo import crm
from kith.cli.printing import name_of, one_line, sentence_of
from kith.client import Client
from kith.schemas.base import Reply
from kith.schemas.history import ValueVersion
from kith.schemas.records import Edge, Record


class Scene(Reply):
    title: str
    call: str
    results: list[str]


def scenes(client: Client) -> Iterator[Scene]:
    yield from _channels(client)
    yield _promotion(client)
    yield _chain(client)
    yield _past(client)
    yield _review(client)


def _channels(client: Client) -> Iterator[Scene]:
    edges = list(client.list_edges(record=crm.INES, direction="out"))

    def given_by(*sources: str) -> list[str]:
        return [f"{sentence_of(edge)}  [{edge.source}]" for edge in edges if edge.source in sources]

    yield Scene(
        title="You declare an edge",
        call=f"save {crm.INES}, with the relation works_at larkfield.example",
        results=given_by("declared"),
    )
    yield Scene(
        title="A rule draws one from a property",
        call=f"save {crm.INES}, with manager_email {crm.MAREK} and collectionGraph",
        results=given_by("property_inference"),
    )
    model = client.status().models.llm
    yield Scene(
        title=f"{model} reads a note" if model else "Patterns read a note (set KITH_LLM for typed edges)",
        call=f'save "{crm.TRIAL_NOTE["content"]}", with smartGraph',
        results=given_by("pattern_inference", "llm_inference"),
    )


def _promotion(client: Client) -> Scene:
    now = client.get_record(crm.MAREK)
    first = min(version.recorded_at for version in client.list_history(crm.MAREK))
    then = client.get_record(crm.MAREK, known_at=first)
    return Scene(
        title="A stub becomes a record, and keeps its id",
        call=f"get {crm.MAREK}, as Kith first knew him and after his own save",
        results=[f"first  {_card(then)}", f"now    {_card(now)}"],
    )


def _chain(client: Client) -> Scene:
    paths = client.traverse(crm.NOOR, [{"relation_type": "reports_to", "repeat": True}])
    return Scene(
        title="A reporting chain",
        call=f"traverse from {crm.NOOR} along reports_to, to the top",
        results=[f"{'  ' * (path.hops - 1)}-> {_titled(path.record)}" for path in paths],
    )


def _past(client: Client) -> Scene:
    question = "Where does Priya Venn work?"
    priya = client.get_record(crm.PRIYA).record_id
    results: list[str] = []
    for as_of in (crm.BEFORE_THE_MOVE, None):
        paths = client.recall(question, as_of=as_of).graph
        edges = {edge.edge_id: edge for path in paths for edge in path.path}.values()
        jobs = [edge for edge in edges if (edge.from_.record_id, edge.relation_type) == (priya, "works_at")]
        results += [f"{as_of or 'today':<10}  {sentence_of(edge)}{_span(edge)}" for edge in jobs]
    return Scene(
        title="A question about the past",
        call=f'recall "{question}", as of {crm.BEFORE_THE_MOVE} and today',
        results=results,
    )


def _review(client: Client) -> Scene:
    # The first few of each: the scope may hold more than the demo.
    conflicts = [
        f"conflict   {name_of(held.record)}'s {held.property} is {held.value!r}; a note says {claim.value!r}"
        for held in next(client.list_conflicts(page_size=3).pages()).items
        if isinstance(held, ValueVersion)
        for claim in held.conflicts
    ]
    duplicates = [
        f"duplicate  {' and '.join(map(name_of, pair.records))} ({pair.reason})"
        for pair in next(client.list_duplicates(page_size=3).pages()).items
    ]
    stubs = [
        f"stub       {_known_as(stub)} is named, but was never saved"
        for stub in next(client.list_records(is_stub=True, page_size=3).pages()).items
    ]
    return Scene(
        title="Left for a person to decide",
        call="list conflicts, duplicates and stubs",
        results=conflicts + duplicates + stubs,
    )


def _card(record: Record) -> str:
    return f"{record.record_id}  " + (f"a stub: {_known_as(record)}" if record.is_stub else _titled(record))


def _known_as(record: Record) -> str:
    return one_line(record.identities[0].value if record.identities else record.name or record.record_id)


def _titled(record: Record) -> str:
    title = record.properties.get("job_title")
    return name_of(record) + (f", {one_line(str(title))}" if title else "")


def _span(edge: Edge) -> str:
    ends = (("from", edge.valid_from), ("until", edge.valid_to))
    return "".join(f", {word} {moment:%F}" for word, moment in ends if moment)
