"""Who may write to a run's folder, and how a finished run gets there."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import msgspec

from alphafair import results
from alphafair.atomic import atomic_path
from alphafair.errors import AlphaFairError, listing
from alphafair.experiment.defaults import identity
from alphafair.experiment.spec import Spec
from alphafair.experiment.versions import versions

_OWN_NAMES = (
    results.CONFIG_FILE,
    results.METRICS_FILE,
    results.SUMMARY_FILE,
    results.GROUPS_FILE,
    results.WRAPPERS_FOLDER,
    results.INFO_FILE,
    *results.FIGURE_FILES,
)


@dataclass(frozen=True)
class Destination:
    """A run's folder. ``inputs`` are the user's files that the run reads."""

    folder: Path
    overwrite: bool = False
    inputs: tuple[Path, ...] = ()

    def check(self, spec: Spec) -> None:
        """Refuse, before any work, a folder where the run would destroy something."""
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not nearest.is_dir():
            raise AlphaFairError(f"output must be a folder, but {nearest} is a file.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise AlphaFairError(f"Cannot write to {nearest}. Choose another output.")
        names = (*_OWN_NAMES, results.PREDICTIONS_FILE) if spec.save_predictions else _OWN_NAMES
        taken = [self.folder / name for name in names if (self.folder / name).exists()]
        for source in self.inputs:
            if source.exists() and any(path.samefile(source) for path in taken):
                raise AlphaFairError(
                    f"The run would replace its input {source}. Choose another output."
                )
        saved, own = saved_identity(self.folder), identity(spec.config)
        if saved == own:
            # The files are this run's own, but for a groups.csv beside a run that wrote none.
            is_users = self._lists(results.METRICS_FILE) and not self._lists(results.GROUPS_FILE)
            taken = [path for path in taken if is_users and path.name == results.GROUPS_FILE]
        if not taken or self.overwrite:
            return
        if saved and saved != own:
            keys = [key for key in saved | own if saved.get(key, ...) != own.get(key, ...)]
            holds = f"another config's run, which differs in {listing(keys, 3)}"
        else:
            holds = f"{listing(path.name for path in taken)}, which a run would replace"
        raise AlphaFairError(
            f"{self.folder} holds {holds}. Choose another output, or pass overwrite=true."
        )

    def finished_run(self, config: dict[str, Any]) -> results.Run | None:
        """The run that is here, if it is whole and has this config."""
        try:
            run = results.load_run(self.folder)
        except AlphaFairError:
            return None
        whole = run.info.get("files", {"": ""}).items() <= checksums(self.folder).items()
        return run if whole and identity(run.config) == identity(config) else None

    def is_current(self, spec: Spec) -> bool:
        """Whether a finished run of this config and this code is here."""
        run = self.finished_run(spec.config)
        info = run.info if run else {}
        return info.get("versions") == versions() and info.get("code") == spec.code

    def archive_other_release(self) -> Path | None:
        """Zip the run that is here if another release made it, as this one may not repeat it."""
        release = re.search(r'"alphafair": "([\w.+]+)"', self._info())
        if not release or (
            release[1] == versions()["alphafair"] and self._lists(results.GROUPS_FILE)
        ):
            return None
        archive = self.folder / f"release-{release[1]}.zip"
        with atomic_path(archive) as path, ZipFile(path, "w", strict_timestamps=False) as packed:
            for name in [*checksums(self.folder), results.INFO_FILE]:
                packed.write(self.folder / name, name)
        return archive

    def receive(self, scratch: Path) -> None:
        """Copy a finished run in. Cut short, this leaves a folder that reads as unfinished."""
        info, stale = self.folder / results.INFO_FILE, _wrapper_files(self.folder)
        # Unless the earlier run lists it, a file of this name is the user's.
        if self._lists(results.PREDICTIONS_FILE):
            stale.append(self.folder / results.PREDICTIONS_FILE)
        for path in (info, *stale):
            path.unlink(missing_ok=True)
        # The config goes first: it is how a second attempt knows that the files are its own.
        for name in dict.fromkeys([results.CONFIG_FILE, *checksums(scratch), results.INFO_FILE]):
            with atomic_path(self.folder / name) as path:
                shutil.copyfile(scratch / name, path)

    def _info(self) -> str:
        """The text of run.json, if any. It is not parsed, since it may be damaged."""
        path = self.folder / results.INFO_FILE
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def _lists(self, name: str) -> bool:
        return f'"{name}":' in self._info()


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
