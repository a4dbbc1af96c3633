"""A command's runs: check each one and give it a folder, then hand them to the launcher."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, read_write
from tqdm import tqdm

from alphafair.config_keys import CHOICES, Config, flattened, packaged
from alphafair.errors import AlphaFairError, first_line
from alphafair.experiment import slurm
from alphafair.experiment.config.overrides import literal, short_errors
from alphafair.experiment.config.schema import absolute, build_spec
from alphafair.experiment.engines import DaskEngine, LocalEngine
from alphafair.experiment.folder import RUNS_FOLDER, RunFolders, check_folder, reason_to_redo
from alphafair.experiment.memo import refusing_exits
from alphafair.experiment.runner import Outcome, Runner, attempt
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
        with refusing_exits():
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


ERRORS_FILE = "errors.log"
# Slurm refuses an array of more than 1,001 jobs, unless it is set up otherwise.
BATCH_SIZE = 1000

Numbered = Iterator[tuple[int, Outcome]]


def launch(plan: Plan) -> Numbered:
    """Do the runs, and yield each one's number and outcome as it ends. Refused ones come first."""
    yield from plan.refused.items()
    hydra, specs = plan.config.hydra, plan.specs
    in_process = hydra.launcher._target_.endswith(".BasicLauncher")
    if in_process:
        # One run at a time, with its folds in parallel. Runs on the same data go together.
        sources = [spec.source for spec in specs.values()]
        numbers, size = sorted(specs, key=lambda number: sources.index(specs[number].source)), 1
    else:
        cores = hydra.launcher.get("cpus_per_task") or 1
        specs = {number: _within(spec, cores) for number, spec in specs.items()}
        asked = hydra.sweeper.get("max_batch_size") or 0  # in Hydra, -1 and null set no limit
        numbers, size = list(specs), asked if asked > 0 else BATCH_SIZE
    context = HydraContext(plan.loader, Callbacks(plan.config))
    context.callbacks.on_multirun_start(config=plan.config)
    total, done = sum(spec.folds for spec in specs.values()), 0
    # disable=None draws the bar only on a terminal.
    bar = tqdm(total=total, unit="fold", disable=None, leave=False, file=sys.stderr)
    with bar, Runner(bar.update) as runner:
        for start in range(0, len(numbers), size):
            batch = {number: specs[number] for number in numbers[start : start + size]}
            bar.set_description(plan.labels[numbers[start]] if in_process else "")
            if "hydra_submitit_launcher" in hydra.launcher._target_:
                outcomes = _on_submitit(plan, batch, is_first=start == 0)
            else:
                outcomes = _on_hydra(plan, batch, context, runner if in_process else None)
            for number, outcome in outcomes:
                done += specs[number].folds
                bar.update(done - bar.n)
                with tqdm.external_write_mode():
                    yield number, outcome
    context.callbacks.on_multirun_end(config=plan.config)


def log_failures(plan: Plan, failed: dict[int, Outcome]) -> Path | None:
    """Add these runs' failures to the log beside the runs, and return it if that worked."""
    log, now = plan.folder / ERRORS_FILE, f"{datetime.now():%Y-%m-%d %H:%M:%S}"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            for number, outcome in failed.items():
                file.write(f"== {now} {plan.labels[number]}\n{outcome.failure}\n\n")
    except OSError:
        # A full disk may be the very failure, which has been printed already.
        return None
    return log


def _on_hydra(
    plan: Plan, batch: dict[int, Spec], context: HydraContext, runner: Runner | None
) -> Numbered:
    first, specs = next(iter(batch)), list(batch.values())

    def task(_: object) -> Outcome:
        return attempt(specs[HydraConfig.get().job.num - first], runner)

    try:
        launcher = Plugins.instance().instantiate_launcher(context, task, plan.config)
        returns = launcher.launch([plan.overrides[number] for number in batch], first)
    except Exception as error:
        # A launcher gives up on all its results when one worker is lost.
        lost = Outcome(failure=f"The launcher failed: {first_line(error)}")
        for number, spec in batch.items():
            yield number, lost if reason_to_redo(spec, {}) else Outcome(spec.folder)
    else:
        yield from zip(batch, (each.return_value for each in returns), strict=True)


def _on_submitit(plan: Plan, batch: dict[int, Spec], is_first: bool) -> Numbered:
    hydra, home = plan.config.hydra, plan.folder if plan.is_sweep else plan.folder.parent
    with short_errors(), read_write(hydra):
        # submitit's folder is below this one.
        hydra.sweep.dir = literal(str(home / ".launcher"))
        launcher: Any = OmegaConf.to_container(hydra.launcher, resolve=True)
        variables = dict(hydra.job.env_set)
    try:
        yield from slurm.submit(batch, launcher, variables)
    except AlphaFairError as error:
        if is_first:
            raise
        yield from ((number, Outcome(failure=str(error))) for number in batch)


def _within(spec: Spec, cores: int) -> Spec:
    """A launcher runs jobs side by side already, so each keeps to the cores that it was given."""
    if isinstance(spec.engine, DaskEngine):
        raise AlphaFairError("engine=dask and hydra/launcher both spread the work. Choose one.")
    return replace(spec, engine=LocalEngine(min(cores, spec.folds)))
