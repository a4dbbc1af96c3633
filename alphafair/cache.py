"""Where downloads and trained black boxes are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """``ALPHAFAIR_CACHE``, or else the platform's user cache folder. It may not exist yet."""
    chosen = os.environ.get("ALPHAFAIR_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("alphafair")
