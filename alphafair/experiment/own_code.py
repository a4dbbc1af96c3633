"""Classes and functions of the user's own: where they are found, and how an edit is noticed."""

import ast
import hashlib
import importlib
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import alphafair
from alphafair.errors import AlphaFairError

# Their versions are recorded with every run.
_RECORDED_PACKAGES = ("alphafair", "sklearn")


@contextmanager
def importable_from(folders: Sequence[str]) -> Iterator[None]:
    """Let modules in these folders be imported, here and in worker processes."""
    # A checkout named alphafair in one of the folders must not hide the package from a worker.
    wanted = (*folders, str(Path(alphafair.__file__).parents[1]))
    added = [folder for folder in dict.fromkeys(wanted) if folder not in sys.path]
    earlier = set(sys.modules)
    sys.path += added
    importlib.invalidate_caches()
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


def find_target(name: object, key: str) -> Callable[..., Any]:
    """The class or function that the ``_target_`` of the section ``key`` names."""
    wrong = f"{key}._target_ must name a class or function, not {name}"
    parts = str(name).replace(":", ".").split(".")
    if not isinstance(name, str) or not all(part.isidentifier() for part in parts):
        raise AlphaFairError(f"{wrong}.")
    found: object = None
    for depth, part in enumerate(parts, start=1):
        module = ".".join(parts[:depth])
        try:
            found = (
                getattr(found, part)
                if depth > 1 and hasattr(found, part)
                else importlib.import_module(module)
            )
        except Exception as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == module):
                raise AlphaFairError(f"{key}: importing {module} failed{_cause(error)}") from error
            if depth == 1:
                raise AlphaFairError(
                    f"{wrong}: there is no module {part} in the current folder, in the config "
                    "folder or among the installed packages."
                ) from error
            where = getattr(found, "__file__", None) or ".".join(parts[: depth - 1])
            raise AlphaFairError(f"{wrong}: {where} has no {part}.") from error
    if not callable(found):
        raise AlphaFairError(f"{wrong}.")
    return found


def _cause(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    # A syntax error names its own place.
    places = [f" at {f.filename}, line {f.lineno}" for f in frames if f.name == "<module>"]
    return f"{''.join(places[-1:])}: {type(error).__name__}: {error}"


def code_digests(config: dict[str, Any]) -> dict[str, str]:
    """A digest of the user's code, for each section of a config that names some.

    A dataset's code is left out, since the checksum of its rows says more.
    """
    sections = {key: config[key] for key in ("blackbox", "criterion")}
    sections |= {f"baselines.{name}": entry for name, entry in config["baselines"].items()}
    digests = {
        key: "".join(_digest(target) or "" for target in _targets_in(section))
        for key, section in sections.items()
    }
    return {key: digest for key, digest in digests.items() if digest}


def _targets_in(value: Any) -> Iterator[str]:
    """The ``_target_`` of a section, and of each object that is made for it."""
    if isinstance(value, dict) and "_target_" in value:
        yield value["_target_"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _targets_in(item)


def _digest(target: str) -> str | None:
    """A digest of a target's module and of the user's modules that it imports, however deeply.

    An installed package counts by its version. None for alphafair's and scikit-learn's targets.
    """
    package = target.replace(":", ".").partition(".")[0]
    if package in _RECORDED_PACKAGES:
        return None
    module = importlib.import_module(package)
    homes = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    own_roots = [Path(home).parent for home in homes]
    roots = [root for root in (*map(Path, sys.path), *own_roots) if not _holds_libraries(root)]
    queue = list(_files_of(target.replace(":", "."), own_roots))
    sources: dict[Path, bytes] = {}
    while queue:
        if (path := queue.pop()) not in sources:
            sources[path] = path.read_bytes()
            queue += _imported_files(path, sources[path], roots)
    version = str(getattr(module, "__version__", "")).encode()
    return hashlib.sha256(b"\0".join([version, *sorted(sources.values())])).hexdigest()[:16]


def _holds_libraries(folder: Path) -> bool:
    """By name, since packages may come from several places: the user's, the system's, a venv's."""
    installed = folder.name in ("site-packages", "dist-packages")
    return installed or folder.is_relative_to(sysconfig.get_path("stdlib"))


def _imported_files(path: Path, source: bytes, roots: Sequence[Path]) -> Iterator[Path]:
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        # Python will report it, should the file ever be imported.
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, roots)
        elif isinstance(node, ast.ImportFrom):
            bases = path.parents[node.level - 1 : node.level] if node.level else roots
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}".lstrip("."), bases)


def _files_of(name: str, roots: Sequence[Path]) -> Iterator[Path]:
    """The source files that importing a dotted name would run."""
    parts = name.split(".")
    for root in roots if parts[0] not in _RECORDED_PACKAGES else ():
        for depth in range(1, len(parts) + 1):
            stem = root.joinpath(*parts[:depth])
            yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
