"""Carry out a plan: in this process, through one of Hydra's launchers, or on Slurm."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from omegaconf import OmegaConf, read_write
from tqdm import tqdm

from alphafair.errors import AlphaFairError
from alphafair.experiment import slurm
from alphafair.experiment.config.mistakes import short_errors
from alphafair.experiment.config.overrides import literal
from alphafair.experiment.config.plan import Plan
from alphafair.experiment.engines import DaskEngine, LocalEngine
from alphafair.experiment.outcome import Outcome, attempt
from alphafair.experiment.runner import Job, Runner

ERRORS_FILE = "errors.log"
# Slurm refuses an array of more than 1,001 jobs, unless it is set up otherwise.
BATCH_SIZE = 1000

Numbered = Iterator[tuple[int, Outcome]]


def carry_out(plan: Plan, announce: Callable[[Outcome], None]) -> tuple[list[Outcome], Path | None]:
    """Do the runs, and ``announce`` each as it ends. Those that cannot start come first.

    Returns their outcomes in the plan's order, and the file that has the failures, if any.
    """
    ended: dict[int, Outcome] = {}
    log, unlogged = None, []
    for number, outcome in _outcomes(plan):
        ended[number] = outcome = replace(outcome, label=" ".join(plan.runs[number].swept))
        with tqdm.external_write_mode():
            announce(outcome)
        if outcome.failure:
            unlogged.append(outcome)
        # A command that holds nothing but mistakes writes nothing.
        if unlogged and not all(each.is_mistake for each in ended.values()):
            log = _append(plan.folder / ERRORS_FILE, unlogged)
            unlogged = []
    return [ended[number] for number in sorted(ended)], log


def _append(log: Path, failed: list[Outcome]) -> Path | None:
    now = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            file.writelines(f"== {now} {each.label}\n{each.failure}\n\n" for each in failed)
    except OSError:
        # A full disk may be the very failure, which has been announced already.
        return None
    return log


def _outcomes(plan: Plan) -> Numbered:
    for number, run in enumerate(plan.runs):
        if run.job is None:
            yield number, Outcome(failure=run.mistake, is_mistake=True)
    target = plan.hydra.launcher._target_
    on_submitit = "hydra_submitit_launcher" in target
    if target.endswith(".BasicLauncher") or not (plan.sweep or on_submitit):
        yield from _one_by_one(plan)
        return
    cores = plan.hydra.launcher.get("cpus_per_task") or 1
    jobs = [(number, _within(job, cores)) for number, job in plan.jobs.items()]
    size = plan.hydra.sweeper.get("max_batch_size") or BATCH_SIZE
    size = size if size > 0 else BATCH_SIZE
    for start in range(0, len(jobs), size):
        batch = dict(jobs[start : start + size])
        try:
            yield from (_on_submitit if on_submitit else _launched)(plan, batch)
        except AlphaFairError as error:
            if not start:
                raise
            yield from ((number, Outcome(failure=str(error))) for number in batch)


def _one_by_one(plan: Plan) -> Numbered:
    """One run at a time, its folds in parallel. Runs on the same data go together."""
    jobs = plan.jobs
    sources = [job.spec.source for job in jobs.values()]
    total, done = sum(job.spec.folds for job in jobs.values()), 0
    # disable=None draws the bar only on a terminal.
    with (
        tqdm(total=total, unit="fold", disable=None, leave=False, file=sys.stderr) as bar,
        Runner(bar.update) as runner,
    ):
        for number in sorted(jobs, key=lambda number: sources.index(jobs[number].spec.source)):
            bar.set_description(" ".join(plan.runs[number].swept))
            if plan.sweep:
                yield from _launched(plan, {number: jobs[number]}, runner)
            else:
                yield number, attempt(jobs[number], runner)
            done += jobs[number].spec.folds
            bar.update(done - bar.n)


def _launched(plan: Plan, jobs: dict[int, Job], runner: Runner | None = None) -> Numbered:
    assert plan.sweep is not None
    config, context = plan.sweep
    first, listed = next(iter(jobs)), list(jobs.values())

    def task(_: object) -> Outcome:
        return attempt(listed[HydraConfig.get().job.num - first], runner)

    try:
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        returns = launcher.launch([plan.runs[number].overrides for number in jobs], first)
    except Exception as error:
        # A launcher gives up on all its results when one worker is lost.
        cause = str(error).strip().partition("\n")[0]
        for number, job in jobs.items():
            if job.destination.is_current(job.spec):
                yield number, Outcome(job.destination.folder)
            else:
                yield number, Outcome(failure=f"The launcher failed: {cause}")
    else:
        yield from zip(jobs, (each.return_value for each in returns), strict=True)


def _on_submitit(plan: Plan, jobs: dict[int, Job]) -> Numbered:
    home = plan.folder if plan.sweep else plan.folder.parent
    with short_errors(), read_write(plan.hydra):
        # submitit's folder is below this one.
        plan.hydra.sweep.dir = literal(str(home / ".launcher"))
        launcher: Any = OmegaConf.to_container(plan.hydra.launcher, resolve=True)
        variables = dict(plan.hydra.job.env_set)
    numbers = list(jobs)
    for position, outcome in slurm.submit(list(jobs.values()), launcher, variables):
        yield numbers[position], outcome


def _within(job: Job, cores: int) -> Job:
    """A launcher runs jobs side by side already, so each keeps to the cores that it was given."""
    if isinstance(job.engine, DaskEngine):
        raise AlphaFairError("engine=dask and hydra/launcher both spread the work. Choose one.")
    return replace(job, engine=LocalEngine(min(cores, job.spec.folds)))
