"""What a peer runs on: a virtual environment, a Postgres, and variables that keep it from calling home."""

import os
import subprocess
import sys
import venv

from kith.config import Settings
from kith.local import postgres

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
EMBEDDER_PACKAGES = ["sentence-transformers==6.3.0", "torch==2.13.0"]

_QUIET = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "MEM0_TELEMETRY": "False",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    # Otherwise importing LiteLLM downloads a price list.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "AWS_EC2_METADATA_DISABLED": "true",
    # Kith embeds on the CPU, so the peers do too.
    "CUDA_VISIBLE_DEVICES": "",
}
# The caller's own settings must not change a peer, nor the caller's packages shadow its own.
_WITHHELD = ("HINDSIGHT_", "MEM0_", "OPENAI_", "OPENROUTER_", "OTEL_", "PYTHONPATH")


def install(name, requirements):
    """Gives the environment's folder. It is made again only when the requirements change."""
    folder = Settings().cache_dir.absolute() / "peers" / name
    installed = folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {name} into {folder} (first run only)...", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", *requirements], env=variables(), check=True)
        installed.write_text(wanted)
    return folder


def variables():
    return {name: value for name, value in os.environ.items() if not name.startswith(_WITHHELD)} | _QUIET


def database(folder):
    """Runs a Postgres like Kith's own, with the same options and over a Unix socket, and gives its URL."""
    return postgres.borrow(Settings(data_dir=folder))
