"""The values in a user's own config files, which are defaults as much as the packaged ones."""

from dataclasses import replace
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from alphafair.config_keys import CHOICES, flattened
from alphafair.experiment.defaults import packaged
from alphafair.experiment.spec import Spec


def without_own_defaults(spec: Spec, composed: DictConfig, loader: ConfigLoader) -> Spec:
    """The spec, whose ``changed`` leaves out what is as the user's own files have it."""
    config, hydra = spec.config, HydraConfig.get()
    sections = [f"{group}." for group in CHOICES if config[group]["name"] not in packaged(group)]
    sections += [
        f"baselines.{m}." for m in spec.baselines if m not in packaged("baselines")["auto"]
    ]
    own = [key for key in spec.changed if key.startswith(tuple(sections))]
    if not own:
        return spec
    groups = hydra.runtime.choices
    chosen = [line for line in hydra.overrides.task if line.lstrip("+~").split("=")[0] in groups]
    usual = _as_written(loader.load_configuration(hydra.job.config_name, chosen, RunMode.RUN))
    asked = _as_written(composed)
    same = {key for key in own if asked.get(key, ...) == usual.get(key, ...)}
    return replace(spec, changed={k: v for k, v in spec.changed.items() if k not in same})


def _as_written(config: DictConfig) -> dict[str, Any]:
    """Unresolved, so that a value which follows another key is no change of its own."""
    values: Any = OmegaConf.to_container(config)
    return flattened(values)
