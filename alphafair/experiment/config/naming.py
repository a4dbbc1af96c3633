"""How a run differs from the defaults, and the name of its folder that follows from that."""

import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from alphafair.experiment.config.choices import CHOICES
from alphafair.experiment.memo import digest
from alphafair.experiment.spec import Spec
from alphafair.results import flattened

_PATH_KEYS = ("dataset.path", "dataset.shift_to")
_LONGEST_NAME = 120


def changed_settings(spec: Spec, defaults: dict[str, Any]) -> dict[str, Any]:
    """The values that are not the defaults of the chosen dataset, black box and so on."""
    usual = flattened(defaults)
    usual["wrapper.clip"] = replace(spec.settings, clip=None).effective_clip
    if "tolerance" in spec.config["criterion"] and usual.get("criterion.tolerance") is None:
        criterion = replace(spec.settings.criteria[0], tolerance=None)  # type: ignore[type-var]
        usual["criterion.tolerance"] = replace(spec.settings, criteria=(criterion,)).tolerance
    return {
        key: value
        for key, value in flattened(spec.config).items()
        if (value != usual[key] if key in usual else not key.endswith((".name", "._target_")))
    }


def without_folders(changed: dict[str, Any]) -> dict[str, Any]:
    """The same with files by their names alone, fit for a caption."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return [short(item) for item in value]
        return PurePath(value).name if isinstance(value, str) else value

    return {key: short(value) if key in _PATH_KEYS else value for key, value in changed.items()}


def folder_name(spec: Spec, changed: dict[str, Any]) -> str:
    """Such as ``german-rf-guarded-eoo-tolerance_0.01``. Different configs get different names."""
    shown = without_folders(changed)
    parts = [spec.config[section]["name"] for section in CHOICES]
    for key, value in sorted(shown.items()):
        # No two of the other sections share a key, but a user may give a black box any.
        label = key if key.startswith("blackbox.") else key.split(".", 1)[-1]
        items = value if isinstance(value, list) else [value]
        parts.append("_".join(["baselines" if label == "select" else label, *map(_spelled, items)]))
    whole = "-".join(parts)
    safe = re.sub(r"[^A-Za-z0-9_.-]+", "_", whole)[:_LONGEST_NAME]
    is_exact = safe == whole and shown == changed
    return safe if is_exact else f"{safe}-{digest(spec.config)[:8]}"


def _spelled(value: object) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
