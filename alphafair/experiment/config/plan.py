"""From a composed config to its runs, each one checked and given a folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from alphafair.config_keys import CHOICES, flattened
from alphafair.errors import AlphaFairError
from alphafair.experiment.config.mistakes import short_errors
from alphafair.experiment.config.schema import absolute, build_spec
from alphafair.experiment.defaults import Config, packaged
from alphafair.experiment.folder import RUNS_FOLDER, RunFolders, check_folder
from alphafair.experiment.runner import Outcome
from alphafair.experiment.spec import Spec


class Plan:
    """A command's runs, all checked before any work starts.

    Attributes
    ----------
    config
        What the runs share, with Hydra's own settings.
    specs
        The runs that can start, by their numbers in the sweep.
    refused
        The outcomes of the others, likewise.
    overrides, labels
        Each run's overrides, and as text those that tell it from the other runs.
    """

    def __init__(
        self,
        loader: ConfigLoader,
        config: DictConfig,
        is_sweep: bool,
        grid: Sequence[tuple[list[str], list[str]]],
        own_folders: tuple[str, ...],
    ) -> None:
        self.loader, self.config, self.is_sweep = loader, config, is_sweep
        self._own_folders, self._run_folders = own_folders, RunFolders()
        self.overrides = [overrides for overrides, _ in grid]
        self.labels = [" ".join(swept) for _, swept in grid]
        self.specs: dict[int, Spec] = {}
        self.refused: dict[int, Outcome] = {}
        for number, (_, swept) in enumerate(grid):
            try:
                self.specs[number] = self._spec(number, swept)
            except (AlphaFairError, OSError) as error:
                self.refused[number] = Outcome(failure=str(error), is_mistake=True)
        if not self.specs and len(set(self.refused.values())) == 1:
            raise AlphaFairError(self.refused[0].failure)

    @property
    def folder(self) -> Path:
        """The run's folder, or the one that holds a sweep's."""
        folders = [spec.folder for spec in self.specs.values()]
        return Path(os.path.commonpath([f.parent if self.is_sweep else f for f in folders]))

    def _spec(self, number: int, swept: list[str]) -> Spec:
        with short_errors():
            composed = self.loader.load_sweep_config(self.config, self.overrides[number])
            hydra = composed.hydra
            hydra.job.num = hydra.job.id = number
            hydra.runtime.output_dir = "${hydra.sweep.dir}/${hydra.sweep.subdir}"
            HydraConfig.instance().set_config(composed)
            config = _resolved(composed)
            # conf/config.yaml sets Hydra's folders to ".", with which Hydra makes none.
            root, subfolder = (
                None if folder == "." else str(folder)
                for folder in (hydra.sweep.dir, hydra.sweep.subdir)
            )
        spec = build_spec(config, self._own_folders)
        spec = replace(spec, changed=self._without_own_defaults(spec, composed))
        output = config.get("output")
        if output and root and Path(root).resolve() != Path(output).resolve():
            raise AlphaFairError(f"output is {output}, and Hydra's folder {root}. Name only one.")
        if output and subfolder and not root:
            raise AlphaFairError("hydra.sweep.subdir goes with hydra.sweep.dir, not with output.")
        named = output or root
        if subfolder or (named and not self.is_sweep):
            folder = self._run_folders.claim(absolute(named or ".") / (subfolder or ""), spec)
        else:
            shared = not named
            folder = self._run_folders.choose(absolute(named or RUNS_FOLDER), spec, swept, shared)
        spec = replace(spec, folder=folder)
        check_folder(spec)
        return spec

    def _without_own_defaults(self, spec: Spec, composed: DictConfig) -> Config:
        """``spec.changed``, less the values that are as the user's own config files have them."""
        config, hydra, baselines = spec.config, composed.hydra, packaged("baselines")["auto"]
        own = [f"{group}." for group in CHOICES if config[group]["name"] not in packaged(group)]
        own += [f"baselines.{name}." for name in spec.baselines if name not in baselines]
        keys = [key for key in spec.changed if key.startswith(tuple(own))]
        if not keys:
            return spec.changed
        groups = hydra.runtime.choices
        chosen = [
            line for line in hydra.overrides.task if line.lstrip("+~").split("=")[0] in groups
        ]
        usual = self.loader.load_configuration(hydra.job.config_name, chosen, RunMode.RUN)
        before, after = _as_written(usual), _as_written(composed)
        same = {key for key in keys if before.get(key, ...) == after.get(key, ...)}
        return {key: value for key, value in spec.changed.items() if key not in same}


def _as_written(config: DictConfig) -> Config:
    """Unresolved, so that a value which follows another key is no change of its own."""
    values: Any = OmegaConf.to_container(config)
    return flattened(values)


def _resolved(config: DictConfig) -> Config:
    """Plain values, with interpolations resolved."""
    if missing := sorted(OmegaConf.missing_keys(config.get("dataset") or {})):
        needed = " ".join(f"{key}=..." for key in missing)
        raise AlphaFairError(f"dataset={config.dataset.name} needs {needed}")
    values = {str(key): config[key] for key in config if key != "hydra"}
    return {
        key: OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
        for key, value in values.items()
    }
