"""The code that a result comes from: alphafair's, the libraries' and the user's own."""

import hashlib
import importlib
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import alphafair
from alphafair.errors import AlphaFairError

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn")
# An edit to these changes no number in a run, so it need not cost any training.
_PRESENTATION = ("cli", "reports", "statistics", "workflow")
# Their versions are recorded with every run.
_RECORDED_PACKAGES = ("alphafair", "sklearn")
# A folder that holds one of these is a Python environment.
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
MAX_SOURCES = 10_000  # Python files and folders, below one folder of the user's code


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


@contextmanager
def importable_from(folders: Sequence[str]) -> Iterator[None]:
    """Let modules in these folders be imported, here and in worker processes."""
    # A checkout named alphafair in one of the folders must not hide the package from a worker.
    wanted = (*folders, str(Path(alphafair.__file__).parents[1]))
    added = [folder for folder in dict.fromkeys(wanted) if folder not in sys.path]
    earlier = set(sys.modules)
    sys.path += added
    importlib.invalidate_caches()
    _digest.cache_clear()
    try:
        yield
    finally:
        # Forgotten again, so that a second run in this process sees an edit.
        new = sys.modules.keys() - earlier
        own = {name for name in new if "." not in name and _is_in(name, folders)}
        for name in new:
            if name.partition(".")[0] in own:
                del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def _is_in(name: str, folders: Sequence[str]) -> bool:
    module = sys.modules[name]
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(str(Path(place).parent) in folders for place in places)


def code_digests(config: dict[str, Any], folders: tuple[str, ...]) -> dict[str, str]:
    """A digest of the user's code, for each section of a config that names some.

    A dataset's code is left out, since the checksum of its rows says more.
    """
    sections = {key: config[key] for key in ("blackbox", "criterion")}
    sections |= {f"baselines.{name}": entry for name, entry in config["baselines"].items()}
    digests = {
        key: "".join(_digest(package, folders) for package in _packages_in(section))
        for key, section in sections.items()
    }
    return {key: digest for key, digest in digests.items() if digest}


def _packages_in(value: Any) -> Iterator[str]:
    """The package of each ``_target_`` in a section, unless its version is recorded anyway."""
    if isinstance(value, dict) and "_target_" in value:
        package = value["_target_"].replace(":", ".").partition(".")[0]
        if package not in _RECORDED_PACKAGES:
            yield package
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _packages_in(item)


@cache
def _digest(package: str, folders: tuple[str, ...]) -> str:
    """Of an installed package's files, or of all the Python files that own code may import."""
    module = importlib.import_module(package)
    roots = {Path(home) for home in getattr(module, "__path__", [getattr(module, "__file__", "")])}
    if not any(root.parent.name in ("site-packages", "dist-packages") for root in roots):
        on_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        roots = {*(root.parent for root in roots), *map(Path, (*folders, *on_path))}
    files = {path for root in roots for path in _sources(root.resolve())}
    parts = sorted(path.name.encode() + path.read_bytes() for path in files)
    release = str(getattr(module, "__version__", "")).encode()
    return hashlib.sha256(b"\0".join([release, *parts])).hexdigest()[:16]


def _sources(root: Path) -> list[Path]:
    """The Python files at ``root`` that can be imported, but for environments' and alphafair's."""
    found = [root]
    for folder, subfolders, names in os.walk(root):
        is_environment = _ENVIRONMENT_MARKS & {*subfolders, *names} and folder != str(root)
        if is_environment or Path(folder) == Path(alphafair.__file__).parent:
            subfolders.clear()
            continue
        # This leaves out hidden folders, and runs' folders by their hyphens.
        subfolders[:] = [name for name in subfolders if name.isidentifier()]
        found += [Path(folder), *(Path(folder, name) for name in names if name.endswith(".py"))]
        if len(found) > MAX_SOURCES:
            raise AlphaFairError(
                f"{root} has more than {MAX_SOURCES:,} Python files and folders, too many to "
                "watch for edits. Keep your code in a folder of its own, and run from there."
            )
    return [path for path in found if path.is_file()]
