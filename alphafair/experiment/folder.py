"""A run's folder: its name, whether the run may write to it, and how a finished run gets there."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from alphafair import results
from alphafair.atomic import atomic_path
from alphafair.config_keys import CHOICES, flattened, identity, packaged
from alphafair.errors import AlphaFairError, listing
from alphafair.experiment.memo import digest, versions
from alphafair.experiment.spec import Spec, without_folders

RUNS_FOLDER = "results/runs"
_LONGEST_NAME = 120
_LONGEST_VALUE = 40
_OWN_NAMES = (
    results.CONFIG_FILE,
    results.METRICS_FILE,
    results.SUMMARY_FILE,
    *results.LATER_TABLES,
    results.WRAPPERS_FOLDER,
    results.INFO_FILE,
    *results.FIGURE_FILES,
)


class RunFolders:
    """The folders of one command's runs."""

    def __init__(self) -> None:
        self._by_config: dict[Path, dict[str, Path]] = {}
        self._claimed: dict[Path, str] = {}

    def choose(self, root: Path, spec: Spec, swept: Sequence[str], shared: bool) -> Path:
        """The folder in ``root`` that has this config's run, whatever its name, or else a new one.

        A ``shared`` root holds the runs of many commands, so its names start with the choices.
        """
        if root not in self._by_config:
            found = sorted(root.iterdir()) if root.is_dir() else []
            self._by_config[root] = {digest(saved_identity(path)): path for path in found}
        known, key = self._by_config[root], digest(identity(spec.config))
        if key not in known:
            name, is_whole = _name(spec, swept, shared)
            is_free = root / name not in known.values()
            known[key] = root / (name if is_whole and is_free else f"{name}-{key[:8]}")
        return known[key]

    def claim(self, folder: Path, spec: Spec) -> Path:
        """Refuse a folder that an earlier run of the sweep, with another config, will write to."""
        key = digest(identity(spec.config))
        if self._claimed.setdefault(folder, key) != key:
            raise AlphaFairError(f"hydra.sweep.subdir gives {folder} to two runs. Make it differ.")
        return folder


def _name(spec: Spec, swept: Sequence[str], shared: bool) -> tuple[str, bool]:
    """Such as ``german-rf-guarded-eoo-tolerance_0.01``, and whether that says the whole config.

    A sweep's run shows the keys that were swept, and any other run those that were changed.
    """
    values = flattened(spec.config)
    typed = dict(line.lstrip("+").partition("=")[::2] for line in swept)
    shown = {key: values.get(key, text) for key, text in typed.items() if key not in CHOICES}
    # A dataset's config need not mention shift_to, and then has no default for it.
    changed = {k: v for k, v in spec.changed.items() if (k, v) != ("dataset.shift_to", [])}
    shown = shown if swept else dict(sorted(changed.items()))
    choices = [group for group in CHOICES if shared or not swept or group in typed]
    parts = [spec.config[group]["name"] for group in choices]
    parts += [
        name for name in spec.baselines if not swept and name not in packaged("baselines")["auto"]
    ]
    short = without_folders(shown)
    parts += [_part(key, value) for key, value in short.items()]
    whole = "-".join(parts)
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "_", whole)[:_LONGEST_NAME].lstrip(".-")
    says_all = len(choices) == len(CHOICES) and changed.keys() <= shown.keys()
    return safe, says_all and safe == whole and short == shown


def _part(key: str, value: Any) -> str:
    # No two of the other sections share a key, but a user may give a black box any.
    label = key if key.startswith("blackbox.") else key.split(".", 1)[-1]
    items = value if isinstance(value, list) else [value]
    return "_".join(["baselines" if label == "select" else label, *map(_spelled, items)])


def _spelled(value: object) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    # The mark is no safe character, so a name with a cut value gets a digest.
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def check_folder(spec: Spec) -> None:
    """Refuse, before any work, a folder where the run would destroy something."""
    folder = spec.folder
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise AlphaFairError(f"output must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise AlphaFairError(f"Cannot write to {nearest}. Choose another output.")
    names = (*_OWN_NAMES, results.PREDICTIONS_FILE) if spec.save_predictions else _OWN_NAMES
    # A run that was killed may have left a folder with only hidden scratch files.
    paths = (folder / name for name in names)
    taken = [path for path in paths if path.is_file() or any(path.glob("[!.]*"))]
    inputs = (spec.source.arguments.get("path"), *spec.source.shift_to)
    for source in (Path(name) for name in inputs if isinstance(name, str)):
        if source.exists() and any(path.samefile(source) for path in taken):
            raise AlphaFairError(
                f"The run would replace its input {source}. Choose another output."
            )
    saved, own = saved_identity(folder), identity(spec.config)
    if saved == own:
        # The files are this run's own, but for one beside an older run that wrote none.
        later = results.LATER_TABLES if _lists(folder, results.METRICS_FILE) else {}
        taken = [path for path in taken if path.name in later and not _lists(folder, path.name)]
    if not taken or spec.overwrite:
        return
    if saved and saved != own:
        keys = [key for key in saved | own if saved.get(key, ...) != own.get(key, ...)]
        holds = f"another config's run, which differs in {listing(keys, 3)}"
    else:
        holds = f"{listing(path.name for path in taken)}, which a run would replace"
    raise AlphaFairError(f"{folder} holds {holds}. Choose another output, or pass overwrite=true.")


def reason_to_redo(spec: Spec, provenance: dict[str, Any]) -> str:
    """Why the run in the spec's folder cannot be reused, or else "".

    ``provenance`` has the entries of run.json on the data, if they are to be compared too.
    """
    try:
        earlier = results.load_run(spec.folder)
    except AlphaFairError:
        return "its files have changed"
    recorded = earlier.info.get("files")
    is_whole = recorded is not None and recorded.items() <= checksums(spec.folder).items()
    if not is_whole or identity(earlier.config) != identity(spec.config):
        return "its files have changed"
    if any(earlier.info[key] != value for key, value in provenance.items()):
        return "its data has changed"
    if spec.save_predictions and results.PREDICTIONS_FILE not in earlier.info["files"]:
        return "it kept no predictions"
    if earlier.info.get("code", {}) != spec.code:
        return "your code has changed"
    if earlier.info["versions"] != versions():
        return "its code has changed"
    if earlier.config != spec.config:
        return "its config has changed"
    return ""


def archive(folder: Path) -> Path:
    """Zip the run that is here, since the data or the code that made it may be gone."""
    names, release = checksums(folder), re.search(r'"alphafair": "([\w.+]+)"', _info(folder))
    is_other = release and release[1] != versions()["alphafair"]
    stem = f"release-{release[1]}" if release and is_other else f"earlier-{digest(names)[:8]}"
    with (
        atomic_path(folder / f"{stem}.zip") as path,
        ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as packed,
    ):
        for name in [*names, results.INFO_FILE]:
            packed.write(folder / name, name)
    return folder / f"{stem}.zip"


def receive(folder: Path, scratch: Path) -> None:
    """Copy a finished run in. Nothing there is replaced until every file has been written."""
    stale = [folder / results.INFO_FILE, *_wrapper_files(folder)]
    # Unless the earlier run lists it, a file of this name is the user's.
    if _lists(folder, results.PREDICTIONS_FILE):
        stale.append(folder / results.PREDICTIONS_FILE)
    # Should the renaming be cut short, the config tells a second attempt that the files are its
    # own, and the lack of run.json that they are unfinished.
    names = dict.fromkeys([results.CONFIG_FILE, *checksums(scratch), results.INFO_FILE])
    with ExitStack() as renamed_in_reverse:
        for path in (folder, folder / results.WRAPPERS_FOLDER):
            if not path.exists():
                renamed_in_reverse.callback(_remove_if_empty, path)
        for name in reversed(names):
            path = renamed_in_reverse.enter_context(atomic_path(folder / name))
            shutil.copyfile(scratch / name, path)
        for path in stale:
            path.unlink(missing_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _info(folder: Path) -> str:
    """The text of run.json, if any. It is not parsed, since it may be damaged."""
    path = folder / results.INFO_FILE
    return path.read_text("utf-8", errors="replace") if path.is_file() else ""


def _lists(folder: Path, name: str) -> bool:
    return f'"{name}":' in _info(folder)


def saved_identity(folder: Path) -> dict[str, Any]:
    """The identity of the config in a folder; empty if there is none of ours."""
    try:
        return identity(results.read_config(folder))
    except (OSError, ValueError, KeyError, TypeError, RecursionError, msgspec.DecodeError):
        return {}


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each of a run's files but run.json, which records them."""
    names = (*_OWN_NAMES, results.PREDICTIONS_FILE)
    paths = [*(folder / name for name in names), *_wrapper_files(folder)]
    return {
        path.relative_to(folder).as_posix(): results.checksum(path.read_bytes())
        for path in paths
        if path.is_file() and path.name != results.INFO_FILE
    }


def _wrapper_files(folder: Path) -> list[Path]:
    return sorted((folder / results.WRAPPERS_FOLDER).glob("fold-*.json"))
