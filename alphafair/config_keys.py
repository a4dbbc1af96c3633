"""The shape of an experiment's config, its defaults in conf/, and when two are the same."""

from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
from omegaconf import OmegaConf

# The sections of a config that are chosen by name.
CHOICES = ("dataset", "blackbox", "wrapper", "criterion")
# The keys of a section that are no arguments of its class or function.
NOT_SETTINGS = ("name", "_target_", "criteria")


def flattened(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A config's values under the dotted keys that users type."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        flat |= flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


Config = dict[str, Any]


@cache
def packaged(group: str) -> dict[str, Config]:
    """The default settings of each of a group's choices. The group "" is conf/ itself."""
    found = {
        file.name.removesuffix(".yaml"): msgspec.yaml.decode(file.read_bytes())
        for file in files("alphafair.conf").joinpath(group).iterdir()
        if file.name.endswith(".yaml")
    }
    return dict(sorted(found.items()))


def wrapper_of(config: Config) -> str | None:
    """The method's name, or None for a run of baselines alone."""
    return None if config["wrapper"]["name"] == "none" else str(config["wrapper"]["name"])


def defaults_for(config: Config) -> Config:
    """The defaults of a config's choices, by dotted key. A user's own choice has none."""
    return dict(_defaults(*(config[group]["name"] for group in CHOICES)))


@cache
def _defaults(*names: str) -> Config:
    whole = {key: packaged("")["config"][key] for key in ("folds", "seed")}
    whole |= {
        group: packaged(group).get(name, {}) for group, name in zip(CHOICES, names, strict=True)
    }
    resolved: Any = OmegaConf.to_container(
        OmegaConf.create(whole | {"baselines": packaged("baselines")["auto"]}), resolve=True
    )
    return flattened(resolved)


def identity(config: Config) -> Config:
    """What tells a config from any other, by dotted key.

    Settings at their defaults are left out, so that a run stays the same run when a later release
    adds a key. The estimator's stay, since without one its class would use another default.
    """
    usual = defaults_for(config)
    return {
        key: value
        for key, value in flattened(config).items()
        if not (key.startswith("baselines.") and key.endswith(".criteria"))
        and (key.startswith("blackbox.") or key.endswith(".name") or usual.get(key, ...) != value)
        and (key, value) != ("blackbox.sees_group", True)
    }


def install_command(extra: str) -> str:
    """By path, since no package index has alphafair."""
    return f"pip install '.[{extra}]' in alphafair's folder"
