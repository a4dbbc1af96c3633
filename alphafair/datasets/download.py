"""Fetch a file into the cache, where it appears whole and checked, or not at all."""

from collections.abc import Callable
from pathlib import Path

import requests
from filelock import FileLock
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import ReadTimeoutError

from alphafair.atomic import atomic_path
from alphafair.cache import cache_folder
from alphafair.errors import AlphaFairError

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
