"""What became of a run. A failure is returned, not raised, so that it stops no other run."""

import traceback
import warnings
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from alphafair.errors import AlphaFairError
from alphafair.experiment.runner import Job, Runner
from alphafair.reports.experiment.run_figure import draw_run


@dataclass(frozen=True)
class Outcome:
    """The ``folder`` of a finished run, or else its ``failure``.

    ``is_mistake`` says that the failure lies in the command or the data. ``label`` is the swept
    part of the run's overrides.
    """

    folder: Path | None = None
    reused: bool = False
    failure: str = ""
    is_mistake: bool = False
    warnings: tuple[str, ...] = ()
    label: str = ""


def attempt(job: Job, runner: Runner | None = None) -> Outcome:
    with warnings.catch_warnings(record=True) as caught, Runner() as own:
        try:
            reused = (runner or own).run(job, draw_run)
            outcome = Outcome(job.destination.folder, reused)
        except (AlphaFairError, OSError) as error:
            outcome = Outcome(failure=str(error), is_mistake=True)
        except BrokenExecutor:
            killed = "A worker process was killed, most likely for lack of memory. Lower n_jobs."
            outcome = Outcome(failure=killed)
        except Exception as error:
            # submitit's signal handler raises this at the time limit, and must see it again.
            if type(error).__name__ == "UncompletedJobError":
                raise
            outcome = Outcome(failure=traceback.format_exc().rstrip())
    return replace(outcome, warnings=tuple(str(item.message) for item in caught))
