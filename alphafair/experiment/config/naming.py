"""Which folder a run goes to, when the user has not named it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from alphafair.config_keys import CHOICES, flattened
from alphafair.errors import AlphaFairError
from alphafair.experiment.defaults import identity, packaged
from alphafair.experiment.folder import saved_identity
from alphafair.experiment.memo import digest
from alphafair.experiment.spec import Spec, without_folders

RUNS_FOLDER = "results/runs"
_LONGEST_NAME = 120
_LONGEST_VALUE = 40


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
