"""Times record search and a three-hop traverse on contacts whose answers have one size in a scope of any size."""

from benchmarks.serving import percentile, seconds
from tests.harness.client import ok

COMPANY_SIZE = 40
CITY_SIZE = 50
TITLES = ("Engineer", "Analyst", "Designer", "Accountant", "Buyer")
# Each round asks about other records, all among the first 1,000.
ROUNDS = 20


def _email(number):
    return f"person{number}@firm{number // COMPANY_SIZE}.example"


def contacts(n):
    """Companies of 40, in which each manager has three reports. A city has 50 people; a fifth share a title."""
    for number in range(n):
        rank = number % COMPANY_SIZE
        yield {
            "email": _email(number),
            "name": f"Person {number}",
            "manager_email": _email(number - rank + (rank - 1) // 3) if rank else "",
            "company_name": f"Firm{number // COMPANY_SIZE}",
            "job_title": TITLES[number % len(TITLES)],
            "city": f"Town {number // CITY_SIZE}",
            "score": number,
        }


def _where(*conditions):
    return {
        "type": "contact",
        "where": [dict(zip(("property", "op", "value"), one, strict=True)) for one in conditions],
    }


def _requests(turn):
    """By name: the route, the body and the number of results."""
    search, city = "/v1/records/search", ("city", "eq", f"town {turn}")
    head, down = _email(turn * COMPANY_SIZE), {"relationType": "reports_to", "direction": "in"}
    scores = _where(("score", "gte", turn * 30), ("score", "lt", turn * 30 + 30))
    team = {"relatedTo": [{"from": head, "steps": [down | {"repeat": True}]}]}
    return {
        "search by text": (search, _where(city), CITY_SIZE),
        "search by a common and a rare value": (search, _where(("job_title", "eq", "Buyer"), city), 10),
        "search by range, sorted": (search, scores | {"sort": "-score"}, 30),
        "search by relation and value": (search, _where(("job_title", "eq", "Buyer")) | team, 8),
        "three-hop traverse": ("/v1/graph/traverse", {"from": head, "steps": [down] * 3}, 27),
    }


def measure(api):
    """Median milliseconds by name. The scope holds 1,000 or more of `contacts`, and their rules have run."""

    def ask(name, route, body, size):
        found = len(ok(api.post(route, json=body))["items"])
        assert found == size, f"{name}: {found} results, not {size}"

    times = {name: [] for name in _requests(0)}
    for turn in [*range(ROUNDS)] * 3:
        for name, request in _requests(turn).items():
            times[name].append(seconds(ask, name, *request))
    # The first pass warms caches and prepares statements.
    return {name: percentile(taken[ROUNDS:], 50) for name, taken in times.items()}
