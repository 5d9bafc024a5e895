"""Files that appear whole or not at all."""

import os
import tempfile
from pathlib import Path


def write_whole(path: str | os.PathLike[str], contents: bytes) -> None:
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        Path(scratch, "file").write_bytes(contents)
        Path(scratch, "file").replace(target)
