"""Write a file so that it appears whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alphafair.errors import AlphaFairError


@contextmanager
def atomic_path(destination: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces ``destination`` if the block succeeds.

    The scratch path keeps the suffixes, since writers choose their format from them.
    Missing parent folders are made.
    """
    target = Path(destination).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise AlphaFairError(f"Cannot write {destination}: it is not a regular file. Name a file.")
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}{''.join(target.suffixes[-2:])}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError as error:
        raise AlphaFairError(f"Cannot write {destination}: {error.strerror}.") from error
    try:
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(destination: str | os.PathLike[str], text: str) -> None:
    with atomic_path(destination) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
