"""How much of the evidence recall finds, and how often its context is right: python -m benchmarks.quality DATA"""

from typing import get_args

from benchmarks.loaded import arguments, loaded
from benchmarks.recall_sets import summary
from kith.schemas.recall import Arm


def score(scopes, **fields):
    measures = [
        case.measure(api.recall(**case.request | fields)) for scope, api in scopes for case in scope.cases
    ]
    return (
        ", ".join(f"{name} {value:.4g}" for name, value in summary(measures).items())
        + f" ({len(measures)} questions)"
    )


def kept(scopes):
    """Of the questions that get some evidence with no floor, the share that still do with it."""

    def finds(api, case, **fields):
        found = api.recall(**case.request | fields)["memories"]
        return any(case.is_evidence(memory["externalId"], memory["text"]) for memory in found)

    cases = [(api, case) for scope, api in scopes for case in scope.cases]
    findable = [(api, case) for api, case in cases if finds(api, case, minRelevance=0, maxTokens=0)]
    return f"{sum(finds(api, case) for api, case in findable)} of {len(findable)}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--ablate", action="store_true", help="also ask with each arm off in turn")
    parser.add_argument(
        "--floor", action="store_true", help="also count the answers that the floor lets through"
    )
    args = parser.parse_args()
    with loaded(args) as sets:
        for name, scopes in sets.items():
            print(f"{name}: {score(scopes)}", flush=True)
            if args.floor:
                print(f"  the floor keeps {kept(scopes)}", flush=True)
            for off in get_args(Arm) if args.ablate else ():
                print(f"  without {off}: {score(scopes, arms=[arm for arm in get_args(Arm) if arm != off])}")


if __name__ == "__main__":
    main()
