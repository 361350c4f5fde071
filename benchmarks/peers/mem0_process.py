"""Runs in mem0's environment: each line of input is a call, and each line of output its timed result."""

import json
import sys
import time
from contextlib import redirect_stdout

import spacy
from mem0 import Memory


def main():
    # mem0 would carry on without this model, with a weaker keyword search.
    assert spacy.util.is_package("en_core_web_sm")
    replies = sys.stdout
    with redirect_stdout(sys.stderr):
        memory = Memory.from_config(json.loads(sys.argv[1]))
        for line in sys.stdin:
            method, arguments = json.loads(line)
            start = time.perf_counter()
            result = getattr(memory, method)(**arguments)
            print(json.dumps(result | {"seconds": time.perf_counter() - start}), file=replies, flush=True)


if __name__ == "__main__":
    main()
