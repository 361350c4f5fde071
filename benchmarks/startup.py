"""How long the client commands take, beside an interpreter that does nothing.

python -m benchmarks.startup
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks.serving import serving
from tests.harness.processes import KITH

BARE = "python -c pass"
COMMANDS = {
    BARE: [sys.executable, "-c", "pass"],
    "import kith.client": [sys.executable, "-c", "import kith.client"],
    "kith status": [*KITH, "status"],
    "kith save": [*KITH, "save", "Ola keeps bees.", "--email", "ola@quillon.example", "--wait", "0"],
    "kith recall": [*KITH, "recall", "Who keeps bees?"],
}


def timed(command, env):
    """The command's CPU time and wall time, in milliseconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime), 1000 * wall


def measure(env, rounds):
    with tempfile.TemporaryDirectory() as cache:
        # An installed package has its bytecode. The first round writes it, and does not count.
        env = env | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        runs = [{name: timed(command, env) for name, command in COMMANDS.items()} for _ in range(rounds + 1)]
    medians = {
        name: [statistics.median(run[name][column] for run in runs[1:]) for column in (0, 1)]
        for name in COMMANDS
    }
    print("| Command | CPU, ms | Times the bare interpreter | Wall, ms |\n|---|---|---|---|")
    for name, (cpu, wall) in medians.items():
        print(f"| `{name}` | {cpu:.0f} | {cpu / medians[BARE][0]:.1f} | {wall:.0f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=9)
    rounds = parser.parse_args().rounds
    with serving() as kith:
        measure(kith.env, rounds)


if __name__ == "__main__":
    main()
