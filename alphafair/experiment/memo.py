"""Results of slow steps, kept on disk and shared between runs and processes."""

import hashlib
import json
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

from filelock import FileLock

from alphafair.atomic import atomic_path
from alphafair.cache import experiments_folder
from alphafair.errors import AlphaFairError

Result = TypeVar("Result")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Memo:
    """A view of the cache for work that depends on ``key``.

    With no ``folder`` it is the cache of whichever machine does the work.
    """

    folder: Path | None
    key: tuple[object, ...]

    def given(self, *more: object) -> "Memo":
        """The view for work that depends on these plain values too."""
        return Memo(self.folder, (*self.key, *more))

    def lock(self, kind: str) -> FileLock:
        """A lock that the system frees if its holder is killed."""
        return FileLock(self._path(kind).with_suffix(".lock"))

    def remember(self, kind: str, compute: Callable[[], Result], renew: bool = False) -> Result:
        """Return the stored result, or compute it while other processes that want it wait."""
        path = self._path(kind)
        with self.lock(kind):
            if renew:
                path.unlink(missing_ok=True)
            # zlib's checksum catches a damaged entry before pickle sees it.
            with suppress(FileNotFoundError, zlib.error):
                return cast(Result, pickle.loads(zlib.decompress(path.read_bytes())))
            result = compute()
            with atomic_path(path) as scratch:
                scratch.write_bytes(zlib.compress(pickle.dumps(result), 1))
            return result

    def _path(self, kind: str) -> Path:
        folder = experiments_folder(self.folder) / kind
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AlphaFairError(
                f"Cannot use the cache at {folder}: {error.strerror}. "
                "Set ALPHAFAIR_CACHE to a folder that you can write to."
            ) from error
        return folder / f"{digest(self.key)}.bin"
