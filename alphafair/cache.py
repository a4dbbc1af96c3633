"""Where downloads and trained black boxes are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """``ALPHAFAIR_CACHE``, or else the platform's user cache folder. It may not exist yet."""
    chosen = os.environ.get("ALPHAFAIR_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("alphafair")


def experiments_folder(cache: Path | None = None) -> Path:
    return (cache or cache_folder()) / "experiments"


def size_of(folder: Path) -> int:
    """The bytes in all files below a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def clear_experiments() -> int:
    """Delete what runs have stored, and return the bytes freed. It is safe while a run goes on."""
    freed = 0
    # The empty lock files stay, since a running process may hold one.
    for entry in experiments_folder().glob("*/[!.]*.bin"):
        freed += entry.stat().st_size
        entry.unlink()
    return freed
