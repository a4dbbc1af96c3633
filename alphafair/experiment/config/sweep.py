"""Carry out a sweep's jobs, here or through a launcher, so that one failure stops no other."""

import sys
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

from hydra._internal.callbacks import Callbacks
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig
from tqdm import tqdm

from alphafair.errors import AlphaFairError, warn
from alphafair.experiment.config.compose import Cell, Composer
from alphafair.experiment.config.overrides import literal, quoted
from alphafair.experiment.engines import DaskEngine, LocalEngine
from alphafair.experiment.runner import Job, Runner
from alphafair.experiment.versions import versions
from alphafair.reports.experiment.run_figure import draw_run
from alphafair.reports.experiment.summary_text import describe
from alphafair.results import Run


@dataclass(frozen=True)
class Outcome:
    """What became of one cell: the ``report`` of its run, or else its ``failure``."""

    cell: Cell
    report: str = ""
    failure: str = ""
    is_mistake: bool = True
    reused: bool = False


def run_here(jobs: dict[Cell, Job]) -> Iterator[Outcome]:
    """One job at a time, its folds in parallel. Jobs on the same data go together."""
    sources = [job.spec.source for job in jobs.values()]
    ordered = sorted(jobs.items(), key=lambda item: sources.index(item[1].spec.source))
    total, done = sum(job.spec.folds for job in jobs.values()), 0
    # disable=None draws the bar only on a terminal.
    with (
        tqdm(total=total, unit="fold", disable=None, leave=False, file=sys.stderr) as bar,
        Runner(draw_run, bar.update) as runner,
    ):
        for cell, job in ordered:
            bar.set_description(cell.label)
            with warnings.catch_warnings(record=True) as caught:
                outcome = _attempt(runner, cell, job)
            done += job.spec.folds
            bar.update(done - bar.n)
            with tqdm.external_write_mode():
                for item in caught:
                    warnings.showwarning(item.message, item.category, item.filename, item.lineno)
                yield outcome


def run_launched(composer: Composer, jobs: dict[Cell, Job]) -> Iterator[Outcome]:
    """Every job at once, each in a process that the launcher starts, such as a Slurm job."""
    cells = list(jobs)
    cores = composer.hydra.launcher.get("cpus_per_task") or 1
    tasks = [(cell, _within(job, cores)) for cell, job in jobs.items()]
    logs = jobs[cells[0]].destination.folder.parent / ".launcher"
    overrides = [f"hydra.sweep.dir={quoted(literal(str(logs)))}", *composer.hydra_overrides]
    config = composer.compose(overrides)

    def task(_: DictConfig) -> tuple[Outcome, list[str]]:
        with warnings.catch_warnings(record=True) as caught, Runner(draw_run) as runner:
            outcome = _attempt(runner, *tasks[HydraConfig.get().job.num])
        return outcome, [str(item.message) for item in caught]

    context = HydraContext(composer.loader, Callbacks(config))
    try:
        launcher = Plugins.instance().instantiate_launcher(context, task, config)
        returns = launcher.launch([list(cell.overrides) for cell in cells], initial_job_idx=0)
    except Exception as error:
        # A launcher gives up on all its results when one job is lost, as to a time limit.
        cause = str(error).strip().partition("\n")[0]
        for cell, job in jobs.items():
            run = job.destination.finished_run(job.spec.config)
            if run is not None and run.info["versions"] == versions():
                yield Outcome(cell, _report(run, reused=False))
            else:
                yield Outcome(cell, failure=f"The launcher failed: {cause} Its logs are in {logs}.")
        return
    for returned in returns:
        outcome, messages = returned.return_value
        for message in messages:
            warn(message)
        yield outcome


def _within(job: Job, cores: int) -> Job:
    """The launcher already runs jobs side by side, so each keeps to the cores that it was given."""
    if isinstance(job.engine, DaskEngine):
        raise AlphaFairError("engine=dask and hydra/launcher both spread the work. Choose one.")
    return replace(job, engine=LocalEngine(min(cores, job.spec.folds)))


def _attempt(runner: Runner, cell: Cell, job: Job) -> Outcome:
    try:
        run, reused = runner.run(job)
        return Outcome(cell, _report(run, reused), reused=reused)
    except (AlphaFairError, OSError) as error:
        return Outcome(cell, failure=str(error))
    except Exception:
        return Outcome(cell, failure=traceback.format_exc().rstrip(), is_mistake=False)


def _report(run: Run, reused: bool) -> str:
    return f"{describe(run).rstrip()}\n\n{'Already done' if reused else 'Saved'} in {run.folder}"
