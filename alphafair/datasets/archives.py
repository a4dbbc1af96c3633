"""Take one table out of a publisher's zip archive, which holds other files too."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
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
def open_member(archive: Path, pattern: str) -> Iterator[IO[bytes]]:
    """Open the one file whose name matches. Reading it to its end checks its CRC."""
    try:
        with zipfile.ZipFile(archive) as opened:
            files = [entry for entry in opened.infolist() if not _is_clutter(entry)]
            found = [
                entry
                for entry in files
                if re.fullmatch(pattern, PurePosixPath(entry.filename).name, re.IGNORECASE)
            ]
            if len(found) != 1:
                names = listing(entry.filename for entry in found or files) or "nothing"
                raise AlphaFairError(f"it should hold one table of this dataset, but has {names}")
            if found[0].file_size > MAX_MEMBER_BYTES:
                raise AlphaFairError(f"it unpacks to more than {MAX_MEMBER_BYTES:,} bytes")
            with opened.open(found[0]) as member:
                yield member
    except _UNREADABLE as error:
        raise AlphaFairError("it is cut short, damaged, or no plain zip archive") from error


@contextmanager
def unpacked(file: Path, pattern: str) -> Iterator[Path]:
    """Yield a zip archive's table as a scratch file, and any other file as it is."""
    if file.suffix.lower() != ".zip":
        yield file
        return
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table"
        try:
            with open_member(file, pattern) as member, table.open("wb") as output:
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


def _is_clutter(entry: zipfile.ZipInfo) -> bool:
    # macOS adds a hidden twin of every file.
    return entry.is_dir() or PurePosixPath(entry.filename).name.startswith(".")
