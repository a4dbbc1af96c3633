"""Write a file so that it appears whole or not at all."""

import errno
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from alphafair.errors import AlphaFairError

Destination = str | os.PathLike[str]

_STDOUT = 1
_SCRATCH = ".alphafair-partial-"
_WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EIO)


def is_stdout(destination: Destination | None) -> bool:
    """Whether a name means standard output: "-", or any other name for it, such as /dev/stdout."""
    if destination is None:
        return False
    if os.fspath(destination) == "-":
        return True
    try:
        return os.path.samestat(Path(destination).expanduser().stat(), os.fstat(_STDOUT))
    except OSError:
        return False


def is_stream(destination: Destination) -> bool:
    """Whether a name means something that is written to and never replaced, such as a pipe."""
    path = Path(destination).expanduser()
    # /dev/stderr and /dev/fd/3 may lead to a regular file, which the shell has opened.
    folder = path.parent.resolve()
    handle = folder.as_posix() in ("/dev", "/dev/fd") or folder.is_relative_to("/proc")
    special = path.exists() and not path.is_dir() and (handle or not path.is_file())
    return is_stdout(destination) or special


@contextmanager
def atomic_path(destination: Destination) -> Iterator[Path]:
    """Yield a scratch path whose content goes to ``destination`` if the block succeeds.

    The scratch path keeps the suffixes, since writers choose their format from them.
    Missing parent folders are made.
    """
    deliver: AbstractContextManager[Path]
    deliver = _copied(destination) if is_stream(destination) else _replacing(destination)
    try:
        with deliver as scratch:
            yield scratch
    except OSError as error:
        if error.errno not in _WRITE_FAILURES:
            raise
        raise AlphaFairError(f"Cannot write {destination}: {os.strerror(error.errno)}.") from error


@contextmanager
def _replacing(destination: Destination) -> Iterator[Path]:
    target = Path(destination).expanduser().resolve()
    if target.is_dir():
        raise AlphaFairError(f"Cannot write {destination}: it is a folder. Name a file.")
    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch = stack.enter_context(_scratch(target.parent, target, 0o666))
        except OSError as error:
            raise AlphaFairError(f"Cannot write {destination}: {error.strerror}.") from error
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        scratch.replace(target)


@contextmanager
def _scratch(folder: Path, target: Path, mode: int) -> Iterator[Path]:
    """A new hidden file, which is locked while it is in use, and removed afterwards."""
    scratch = folder / f"{_SCRATCH}{uuid.uuid4().hex[:12]}{''.join(target.suffixes[-2:])}"
    try:
        scratch.touch(mode, exist_ok=False)
        with ExitStack() as held:
            with suppress(OSError):  # where files cannot be locked, none is taken for abandoned
                held.enter_context(_locked(scratch))
            yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    if sys.platform == "win32":  # where a file that is being written cannot be removed anyway
        yield
    else:
        import fcntl

        with path.open("rb+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield


def remove_abandoned(destination: Destination) -> None:
    """Remove the partial copies that killed programs have left where this one's will be."""
    folder = Path(destination).expanduser().resolve().parent
    for path in (Path(tempfile.gettempdir()) if is_stream(destination) else folder).glob(
        f"{_SCRATCH}*"
    ):
        with suppress(OSError):
            if path.stat().st_size:  # an empty one may be about to be locked
                with _locked(path):
                    path.unlink()


@contextmanager
def _copied(destination: Destination) -> Iterator[Path]:
    path = Path(destination).expanduser()
    with _scratch(Path(tempfile.gettempdir()), path, 0o600) as scratch:
        yield scratch
        target = os.dup(_STDOUT) if is_stdout(destination) else path
        with scratch.open("rb") as content, open(target, "ab") as stream:  # noqa: PTH123
            shutil.copyfileobj(content, stream)


def write_text(destination: Destination, text: str) -> None:
    with atomic_path(destination) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def refuse_overwrite(inputs: Iterable[object], outputs: Iterable[Destination | None]) -> None:
    """Refuse an output that is also an input or another output, under whatever name."""
    taken = [(path, "an input") for path in inputs if isinstance(path, str | os.PathLike)]
    for output in (path for path in outputs if path is not None):
        for path, role in taken:
            if _overlap(Path(path).expanduser(), Path(output).expanduser()):
                raise AlphaFairError(
                    f"Cannot write {output}: it is also {role}. Name another file."
                )
        taken.append((output, "another output"))


def _overlap(first: Path, second: Path) -> bool:
    if first.is_dir() and second.suffix == ".parquet":  # it would join a folder of Parquet parts
        return second.resolve().is_relative_to(first.resolve())
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()
