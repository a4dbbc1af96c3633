"""Take one table out of a publisher's zip archive, which holds other files too."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from alphafair.errors import AlphaFairError, listing

MAX_MEMBER_BYTES = 4 * 2**30  # over ten times the largest state's person file

# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def local_file(path: str | Path) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        fault = "is a folder; name the file in it" if file.is_dir() else "does not exist"
        raise AlphaFairError(f"dataset.path: {path} {fault}.")
    return file


@contextmanager
def open_member(archive: Path, pattern: str, inner: str = "") -> Iterator[IO[bytes]]:
    """Open the one file whose name matches. Reading it to its end checks its CRC.

    If the archive holds another archive named ``inner``, the file is taken from that one.
    """
    try:
        with ExitStack() as stack:
            opened = stack.enter_context(zipfile.ZipFile(archive))
            if inner and _matching(opened, inner):
                nested = stack.enter_context(_open_only(opened, inner))
                opened = stack.enter_context(zipfile.ZipFile(nested))
            yield stack.enter_context(_open_only(opened, pattern))
    except _UNREADABLE as error:
        raise AlphaFairError("it is cut short, damaged, or no plain zip archive") from error


@contextmanager
def unpacked(file: Path, pattern: str, inner: str = "") -> Iterator[Path]:
    """Yield a zip archive's table as a scratch file, and any other file as it is."""
    if file.suffix.lower() != ".zip":
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table"
        try:
            with open_member(file, pattern, inner) as member, table.open("wb") as output:
                shutil.copyfileobj(member, output)
        except (AlphaFairError, OSError) as error:
            raise AlphaFairError(
                f"Cannot unpack {file}: {error}. Replace it, or unzip it and name the table."
            ) from error
        try:
            yield table
        except AlphaFairError as error:
            # The scratch file will be gone, and the user never knew of it.
            raise AlphaFairError(str(error).replace(str(table), str(file))) from error


def _open_only(archive: zipfile.ZipFile, pattern: str) -> IO[bytes]:
    found = _matching(archive, pattern)
    if len(found) != 1:
        names = listing(entry.filename for entry in found or _matching(archive, ".+")) or "nothing"
        raise AlphaFairError(f"it should hold one table of this dataset, but has {names}")
    if found[0].file_size > MAX_MEMBER_BYTES:
        raise AlphaFairError(f"it unpacks to more than {MAX_MEMBER_BYTES:,} bytes")
    return archive.open(found[0])


def _matching(archive: zipfile.ZipFile, pattern: str) -> list[zipfile.ZipInfo]:
    # Not the hidden twin that macOS adds of every file.
    visible = re.compile(rf"(?!\.){pattern}", re.IGNORECASE)
    files = (entry for entry in archive.infolist() if not entry.is_dir())
    return [entry for entry in files if visible.fullmatch(PurePosixPath(entry.filename).name)]
