"""How often recall's first path ends on an answer in MetaQA, and what a record with 100,000 edges costs."""

import gzip
import json
import sys
from collections import defaultdict
from itertools import islice
from pathlib import Path

from benchmarks.serving import new_org, percentile, seconds, serving
from tests.harness.client import ok

# A description and an inverse phrase for each relation, worded three ways.
WORDINGS = {
    "sentences": {
        "directed_by": ("The film was directed by this person.", "directed"),
        "written_by": ("The film was written by this person.", "wrote"),
        "starred_actors": ("The film stars this actor.", "acted in"),
        "release_year": ("The year in which the film was released.", "is the release year of"),
        "in_language": ("The language that the film is in.", "is the language of"),
        "has_genre": ("The genre of the film.", "is the genre of"),
        "has_tags": ("A tag or topic that describes the film.", "is a tag of"),
        "has_imdb_rating": ("The film's rating on IMDb.", "is the rating of"),
        "has_imdb_votes": ("How many votes the film has on IMDb.", "is the vote count of"),
    },
    "nouns": {
        "directed_by": ("Director of a movie", "is the director of"),
        "written_by": ("Screenwriter or author of a movie", "is the writer of"),
        "starred_actors": ("Cast member appearing in a movie", "stars in"),
        "release_year": ("When a movie came out", "saw the release of"),
        "in_language": ("Language spoken in a movie", "is spoken in"),
        "has_genre": ("Kind or category of a movie", "categorises"),
        "has_tags": ("Keyword attached to a movie", "tags"),
        "has_imdb_rating": ("How good viewers found a movie", "rates"),
        "has_imdb_votes": ("Popularity of a movie", "measures the popularity of"),
    },
    "terse": {
        "directed_by": ("who directed it", "director of"),
        "written_by": ("who wrote it", "writer of"),
        "starred_actors": ("who is in the cast", "appears in"),
        "release_year": ("year of release", "year of"),
        "in_language": ("its language", "language of"),
        "has_genre": ("its genre", "genre of"),
        "has_tags": ("what it is about", "tag of"),
        "has_imdb_rating": ("its rating", "rating of"),
        "has_imdb_votes": ("its votes", "votes of"),
    },
}
HUBS = {"Smallfield": 100, "Largefield": 100_000}
HUB_QUESTIONS = [
    "Who works at {}?",
    "Which vendors does {} use?",
    "Which vendors does the employer of Agent {} use?",
    "Who do the employees of {} report to?",
    "{}",
]


def register(api, wording):
    for name, (description, inverse) in wording.items():
        ok(api.put(f"/v1/relation-types/{name}", json={"description": description, "inverse": inverse}))


def edge(relation, name, record_type):
    target = {"kind": "name", "value": name}
    return {"relationType": relation, "toIdentity": target, "toEntityType": record_type}


def save_all(api, items):
    items = iter(items)
    while batch := list(islice(items, 500)):
        replies = ok(api.post("/v1/memory/save/batch", json={"items": batch}))["items"]
        for item, reply in zip(batch, replies, strict=True):
            if reply.get("error"):
                print(f"Refused {item.get('name')!r}: {reply['error']['detail']}")
    api.settle(1800)


def load_films(api, folder):
    register(api, WORDINGS["sentences"])
    films = defaultdict(list)
    with gzip.open(folder / "kb.txt.gz", "rt", encoding="utf-8") as lines:
        for line in lines:
            film, relation, value = line.rstrip("\n").split("|")
            films[film].append(edge(relation, value, "topic"))
    save_all(api, ({"type": "topic", "name": film, "relations": edges} for film, edges in films.items()))


def score_films(api, folder):
    questions = list(map(json.loads, (folder / "questions.jsonl").read_text("utf-8").splitlines()))
    for style, wording in WORDINGS.items():
        register(api, wording)
        hits = defaultdict(list)
        for asked in questions:
            paths = api.recall(query=asked["question"])["graph"]
            # Names that differ only in case are one record.
            answers = {answer.casefold() for answer in asked["answers"]}
            hits[asked["hops"]].append(bool(paths) and paths[0]["record"]["name"].casefold() in answers)
        print(f"{style:10}", *(f"{hops} hops {sum(h) / len(h):.3f}  " for hops, h in sorted(hits.items())))


def load_hubs(api):
    for hub, size in HUBS.items():
        api.save(type="company", name=hub, relations=[edge("uses_vendor", f"Quillon{size}", "company")])
        job = [edge("works_at", hub, "company")]
        api.save(name=f"Agent {hub}", relations=job)
        save_all(api, ({"email": f"p{n}@{size}.example", "relations": job} for n in range(size - 2)))


def time_hubs(api):
    for question in HUB_QUESTIONS:
        times = defaultdict(list)
        for _ in range(40):
            for hub in HUBS:
                reply = api.recall(query=question.format(hub), explain=True, sources=["graph"])
                assert reply["graph"]
                times[hub].append(reply["timings"]["graph"] / 1000)
        small, large = (percentile(times[hub], 50) for hub in HUBS)
        print(f"{question.format('X'):52} {small:6.1f} ms {large:6.1f} ms   {large / small:.2f} times")


def main():
    folder = Path(sys.argv[1]) / "metaqa"
    with serving() as kith:
        print(f"MetaQA loaded in {seconds(load_films, kith.api, folder):.0f} s")
        score_films(kith.api, folder)
        crm = new_org(kith, "hubs")
        load_hubs(crm)
        time_hubs(crm)


if __name__ == "__main__":
    main()
