"""The version of the code that a result came from."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import alphafair

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")
# An edit to these changes no number in a run, so it need not cost any training.
_PRESENTATION = ("cli", "reports", "statistics", "workflow")


@cache
def versions() -> dict[str, str]:
    """Releases, and a digest of the source, since an edit in a checkout changes no release."""
    root = Path(alphafair.__file__).parent
    source = hashlib.sha256()
    for path in sorted(root.rglob("[!.]*.py")):
        if (name := path.relative_to(root)).parts[0] not in _PRESENTATION:
            source.update(name.as_posix().encode() + path.read_bytes())
    return {
        "alphafair": alphafair.__version__,
        "source": source.hexdigest()[:16],
        "python": ".".join(platform.python_version_tuple()[:2]),
        **{name: version(name) for name in _LIBRARIES},
    }
