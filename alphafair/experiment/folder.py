"""Who may write to a run's folder, and how a finished run gets there."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from alphafair import results
from alphafair.atomic import atomic_path
from alphafair.errors import AlphaFairError, listing

_OWN_NAMES = (
    results.CONFIG_FILE,
    results.METRICS_FILE,
    results.SUMMARY_FILE,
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

    def check(self, config: dict[str, Any]) -> None:
        """Refuse, before any work, a folder where the run would destroy something."""
        nearest = next(path for path in (self.folder, *self.folder.parents) if path.exists())
        if not nearest.is_dir():
            raise AlphaFairError(f"output must be a folder, but {nearest} is a file.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise AlphaFairError(f"Cannot write to {nearest}. Choose another output.")
        taken = [self.folder / name for name in _OWN_NAMES if (self.folder / name).exists()]
        for source in self.inputs:
            if source.exists() and any(path.samefile(source) for path in taken):
                raise AlphaFairError(
                    f"The run would replace its input {source}. Choose another output."
                )
        if not taken or self.overwrite or (saved := self._saved_config()) == config:
            return
        if "criterion" in saved:
            holds = (
                f"another config's run, which differs in {listing(differences(saved, config), 3)}"
            )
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
        whole = run.info.get("files") == checksums(self.folder)
        return run if whole and run.config == config else None

    def receive(self, scratch: Path) -> None:
        """Copy a finished run in. Cut short, this leaves a folder that reads as unfinished."""
        (self.folder / results.INFO_FILE).unlink(missing_ok=True)
        for stale in _wrapper_files(self.folder):
            stale.unlink()
        # The config goes first: it is how a second attempt knows that the files are its own.
        for name in dict.fromkeys([results.CONFIG_FILE, *checksums(scratch), results.INFO_FILE]):
            with atomic_path(self.folder / name) as path:
                shutil.copyfile(scratch / name, path)

    def _saved_config(self) -> dict[str, Any]:
        try:
            return results.read_config(self.folder)
        except (OSError, ValueError, msgspec.DecodeError):
            return {}


def checksums(folder: Path) -> dict[str, str]:
    """The SHA-256 of each of a run's files but run.json, which records them."""
    paths = [*(folder / name for name in _OWN_NAMES), *_wrapper_files(folder)]
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in paths
        if path.is_file() and path.name != results.INFO_FILE
    }


def _wrapper_files(folder: Path) -> list[Path]:
    return sorted((folder / results.WRAPPERS_FOLDER).glob("fold-*.json"))


def differences(first: dict[str, Any], second: dict[str, Any]) -> list[str]:
    one, other = results.flattened(first), results.flattened(second)
    return [key for key in one | other if one.get(key) != other.get(key)]
