"""A publisher's files: fetch one into the cache, whole and checked, and take its table out."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import requests
from filelock import FileLock
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import ReadTimeoutError

from alphafair.atomic import atomic_path
from alphafair.cache import cache_folder
from alphafair.errors import AlphaFairError, listing

TIMEOUT = (5.0, 30.0)  # seconds to connect, and of silence afterwards
MAX_BYTES = 2**30  # the largest state's archive is under a tenth of this
# A 5xx often passes. No connection, or silence, is reported at once.
RETRY = Retry(
    total=3,
    connect=0,
    read=False,
    other=0,
    status_forcelist=range(500, 600),
    backoff_factor=1,
    raise_on_status=False,
    respect_retry_after_header=False,
)


def cached_download(url: str, name: str, check: Callable[[Path], None]) -> Path:
    """The cached copy of ``url``, fetched if there is none.

    ``check`` raises ``AlphaFairError`` if a fresh download is not the file that it should be.
    """
    target = cache_folder() / "downloads" / name
    if target.is_file():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The cells of a sweep may all ask at once. One fetches, and the rest wait for it.
        with FileLock(f"{target}.lock"):
            if not target.is_file():
                with atomic_path(target) as scratch:
                    _fetch(url, scratch, target.name)
                    check(scratch)
    except (OSError, AlphaFairError) as error:
        raise AlphaFairError(
            f"Cannot download {url}: {_reason(error)}.\nSave that file as {target}, name a copy "
            "with dataset.path=FILE, or choose other data that is bundled: dataset=adult, "
            "acs_sample or german."
        ) from error
    return target


def _fetch(url: str, destination: Path, label: str) -> None:
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, requests.adapters.HTTPAdapter(max_retries=RETRY))
    with session, session.get(url, stream=True, timeout=TIMEOUT) as response:
        if not response.ok:
            raise AlphaFairError(f"the server answered {response.status_code} {response.reason}")
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() else None
        # disable=None shows the bar only on a terminal.
        bar = tqdm(desc=label, total=total, unit="B", unit_scale=True, disable=None, leave=False)
        with bar, destination.open("wb") as output:
            for piece in response.iter_content(2**16):
                bar.update(output.write(piece))
                if output.tell() > MAX_BYTES:
                    raise AlphaFairError(f"it is larger than {MAX_BYTES:,} bytes")


def _reason(error: Exception) -> str:
    """requests' own messages nest several exceptions, so say what happened instead."""
    match error:
        case requests.exceptions.SSLError():
            return "the secure connection failed; check the certificates of any proxy"
        case requests.Timeout():
            return "the server did not answer in time"
        # requests reports silence in the middle of a body as a ConnectionError.
        case requests.ConnectionError(args=(ReadTimeoutError(), *_)):
            return f"the download stalled: the server sent nothing for {TIMEOUT[1]:g} seconds"
        case requests.ConnectionError():
            return "there is no connection to the server"
        case requests.exceptions.ChunkedEncodingError():
            return "the download was cut short"
        case OSError(strerror=str(cause)):
            return f"{cause} (ALPHAFAIR_CACHE moves the cache)"
    return str(error).rstrip(".")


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
