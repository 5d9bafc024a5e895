"""Results kept on disk between runs."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

T = TypeVar("T")


def digest(key: object) -> str:
    return hashlib.sha256(key if isinstance(key, bytes) else repr(key).encode()).hexdigest()


@dataclass(frozen=True)
class Cache:
    folder: Path

    def remember(self, key: object, compute: Callable[[], T], refresh: bool = False) -> T:
        """`key`'s repr must cover all that the result depends on."""
        path = self.folder / digest(key)
        if path.exists() and not refresh:
            return cast(T, pickle.loads(path.read_bytes()))
        result = compute()
        self.folder.mkdir(parents=True, exist_ok=True)
        # An interrupted run, or a second one, must never find half an entry.
        with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as entry:
            pickle.dump(result, entry)
        Path(entry.name).replace(path)
        return result
