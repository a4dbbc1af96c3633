"""Carry out a plan: hand its runs to the launcher in batches, and collect their outcomes."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import OmegaConf, read_write
from tqdm import tqdm

from alphafair.errors import AlphaFairError
from alphafair.experiment import slurm
from alphafair.experiment.config.mistakes import short_errors
from alphafair.experiment.config.overrides import literal
from alphafair.experiment.config.plan import Plan
from alphafair.experiment.engines import DaskEngine, LocalEngine
from alphafair.experiment.folder import reason_to_redo
from alphafair.experiment.runner import Outcome, Runner, attempt
from alphafair.experiment.spec import Spec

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
        numbers, size = list(specs), max(hydra.sweeper.get("max_batch_size") or 0, 0) or BATCH_SIZE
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
        cause = str(error).strip().partition("\n")[0]
        lost = Outcome(failure=f"The launcher failed: {cause}")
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
