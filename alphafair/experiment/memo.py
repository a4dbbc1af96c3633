"""Results of slow steps, kept on disk, and the digests of code that tell when one is stale."""

import hashlib
import importlib
import json
import os
import pickle
import platform
import sys
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions, version
from pathlib import Path
from typing import Any, TypeVar, cast

from filelock import FileLock
from threadpoolctl import threadpool_limits

import alphafair
from alphafair.atomic import atomic_path
from alphafair.cache import experiments_folder
from alphafair.errors import AlphaFairError

Result = TypeVar("Result")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Memo:
    """A view of the cache for work that depends on ``key``.

    With no ``folder`` it is the cache of whichever machine does the work.
    """

    folder: Path | None
    key: tuple[object, ...]

    def given(self, *more: object) -> "Memo":
        """The view for work that depends on these plain values too."""
        return Memo(self.folder, (*self.key, *more))

    def lock(self, kind: str) -> FileLock:
        """A lock that the system frees if its holder is killed."""
        return FileLock(self._path(kind).with_suffix(".lock"))

    def remember(self, kind: str, compute: Callable[[], Result], renew: bool = False) -> Result:
        """Return the stored result, or compute it while other processes that want it wait."""
        path = self._path(kind)
        with self.lock(kind):
            if renew:
                path.unlink(missing_ok=True)
            # zlib's checksum catches a damaged entry before pickle sees it.
            with suppress(FileNotFoundError, zlib.error):
                return cast(Result, pickle.loads(zlib.decompress(path.read_bytes())))
            with one_thread("sklearn.ensemble"), _passing_on_interrupts():
                result = compute()
            with atomic_path(path) as scratch:
                scratch.write_bytes(zlib.compress(pickle.dumps(result), 1))
            return result

    def _path(self, kind: str) -> Path:
        folder = experiments_folder(self.folder) / kind
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise AlphaFairError(
                f"Cannot use the cache at {folder}: {error.strerror}. "
                "Set ALPHAFAIR_CACHE to a folder that you can write to."
            ) from error
        return folder / f"{digest(self.key)}.bin"


@contextmanager
def one_thread(library: str) -> Iterator[None]:
    """Workers fill the cores, and a sum split between threads would change with n_jobs.

    ``library`` is imported first: the limit reaches only what is loaded, and no clock runs yet.
    """
    importlib.import_module(library)
    with threadpool_limits(1):
        yield


@contextmanager
def _passing_on_interrupts() -> Iterator[None]:
    """scikit-learn's networks swallow Ctrl-C, and return a half-trained model with a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Training interrupted by user")
        try:
            yield
        except UserWarning as warning:
            raise warning.__context__ or warning from None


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
    _package_digest.cache_clear()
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


@contextmanager
def refusing_exits() -> Iterator[None]:
    """A user's own code may not end the program, which could then pass for a success."""
    try:
        yield
    except SystemExit as stop:
        place = traceback.extract_tb(stop.__traceback__)[-1]
        raise AlphaFairError(
            f"{place.filename}, line {place.lineno}, called sys.exit({stop.code!r}) before the "
            "run was done. Have it return, or raise an error."
        ) from stop


def _is_in(name: str, folders: Sequence[str]) -> bool:
    module = sys.modules[name]
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(str(Path(place).parent) in folders for place in places)


def code_digests(
    config: dict[str, Any], baselines: Mapping[str, object], folders: tuple[str, ...]
) -> dict[str, str]:
    """A digest of the user's code, for each section of a config that names some.

    A dataset's code is left out, since the checksum of its rows says more. A baseline's
    ``library`` adds its version, so that a run is redone once a missing one is installed.
    """
    sections = {key: config[key] for key in ("blackbox", "criterion")}
    sections |= {f"baselines.{name}": entry for name, entry in config["baselines"].items()}
    digests = {
        key: "".join(_package_digest(package, folders) for package in packages_in(section))
        for key, section in sections.items()
    }
    for name, baseline in baselines.items():
        if package := getattr(baseline, "library", "").partition(".")[0]:
            digests[f"baselines.{name}"] += "".join(d.version for d in distributions(name=package))
    return {key: text for key, text in digests.items() if text}


def packages_in(value: Any) -> Iterator[str]:
    """The package of each ``_target_`` in a section, unless its version is recorded anyway."""
    if isinstance(value, dict) and "_target_" in value:
        package = value["_target_"].partition(".")[0]
        if package not in _RECORDED_PACKAGES:
            yield package
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from packages_in(item)


@cache
def _package_digest(package: str, folders: tuple[str, ...]) -> str:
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
