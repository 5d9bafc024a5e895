"""Compiled code on disk.

An entry is written under another name and then renamed, and starts with the hash of the rest. So
processes need no lock, and one that finds a damaged entry compiles again.
"""

import contextlib
import hashlib
import os
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from ck_mlir import _native
from ck_mlir._files import write_whole

_MOST_BYTES = 1 << 30
_HASH_BYTES = hashlib.sha256().digest_size
_ENTRY = re.compile(r"[0-9a-f]{64}\.ck")
_BUILD = os.stat(_native.__file__)


def cached(key: Sequence[bytes], make: Callable[[], bytes]) -> bytes:
    """What `make` gives, which must depend only on `key` and on this build of the compiler."""
    parts = [f"{_BUILD.st_size} {_BUILD.st_mtime_ns}".encode(), *key]
    path = _folder() / f"{_hash(b''.join(map(_hash, parts))).hex()}.ck"
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:_HASH_BYTES] == _hash(entry[_HASH_BYTES:]):
            with contextlib.suppress(OSError):
                os.utime(path)
            return entry[_HASH_BYTES:]
    contents = make()
    try:
        _store(path, _hash(contents) + contents)
    except OSError as error:
        warnings.warn(f"cannot cache in {path.parent}: {error.strerror}", stacklevel=4)
    return contents


def _folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("CK_MLIR_CACHE_DIR") or Path(shared, "ck-mlir"))


def _hash(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def _store(path: Path, entry: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(path, entry)
    # Looking at every entry each time would slow down a large cache.
    if int(path.name[:2], 16) < 8 or len(entry) > _MOST_BYTES >> 8:
        _trim(path.parent)


def _trim(folder: Path) -> None:
    """Removes the entries that have gone unused the longest, and no file that is not ours."""
    entries = []
    for path in folder.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if _ENTRY.fullmatch(path.name):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > _MOST_BYTES:
            path.unlink(missing_ok=True)
