"""Files that appear only when they are whole, and that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kith.errors import Invalid


@contextmanager
def drafted(file: Path) -> Iterator[Path]:
    """Gives the path to write to. It replaces `file` if the block ends well."""
    target = file.resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise Invalid("invalid_file", f"{file} must be an ordinary file, in a folder that exists.")
    with TemporaryDirectory(prefix=".kith-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(target)
