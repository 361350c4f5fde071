"""A server in this process that holds recall's sets. It keeps them in a folder, so that they are loaded only once."""

import argparse
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.kept_vectors import KeptVectors
from benchmarks.recall_sets import SETS
from kith.config import Settings
from kith.db.engine import connect
from kith.db.migrate import migrate
from kith.local import postgres
from kith.orgs.orgs import create_org
from kith.providers.factory import make_embedder
from tests.harness.server import run_server

_BATCH = 1000


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument(
        "--histories", type=int, default=18, help="of LongMemEval; each takes half a minute to embed"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the database and the vectors, to use again")
    return parser


@contextmanager
def loaded(args):
    """Gives, for each set, its scopes beside their clients."""
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = Settings(data_dir=folder / "data", rate_limit=10**6)
        url = stack.enter_context(postgres.serve(settings, fsync="off"))
        engine = connect(url, settings)
        migrate(engine)
        key_file = folder / "data" / "admin.key"
        if not key_file.exists():
            key_file.write_text(create_org(engine, "sets"))
        engine.dispose()
        embedder = KeptVectors(make_embedder(settings), folder / "vectors.db")
        server = stack.enter_context(run_server(settings.model_copy(update={"database_url": url}), embedder))
        org = server.client(key_file.read_text())
        stored = {scope["name"] for scope in org.pages("/v1/scopes")}
        sets = {}
        for name in args.sets:
            scopes = SETS[name](args.data)[: args.histories if name == "longmemeval" else None]
            sets[name] = [(scope, org.scope(scope.name)) for scope in scopes]
            for scope, api in sets[name]:
                if scope.name not in stored:
                    # A scenario's saves build on the jobs of those before them.
                    load(api, scope.saves, 1 if len(scope.saves) < 120 else _BATCH)
        yield sets


def load(api, saves, size=_BATCH):
    for start in range(0, len(saves), size):
        refused = [item for item in api.batch(saves[start : start + size])["items"] if "error" in item]
        assert not refused, refused[0]
    assert not api.settle(1800)["failedJobs"]
