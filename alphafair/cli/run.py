"""`alphafair run`: the paper's experiment, or a sweep of them."""

import argparse
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from alphafair.errors import AlphaFairError

if TYPE_CHECKING:
    from alphafair.experiment.config.compose import Cell, Composer
    from alphafair.experiment.config.sweep import Outcome
    from alphafair.experiment.runner import Job

_KEYS = """\
main keys (the default comes first):
  dataset              acs_sample, acs, bank, german, file
  dataset.path         a local copy; dataset=file also needs dataset.label and dataset.groups
  dataset.age_cuts     [25], [25,50], ...
  dataset.shift_to     other years, states or files to score as well, such as [2016,2017]
  blackbox             rf, mlp, hgb
  wrapper              audacious, conservative, guarded
  wrapper.iterations   32
  wrapper.proxy        false; true uses predicted groups
  criterion            cvar, eoo, sp; with guarded also selection_rate, fpr
  criterion.tolerance  the gap allowed
  baselines            auto, none, all
  folds, seed, n_jobs  5, 1, all cores
  engine               local, dask
  output               the run's folder, or the one that holds a sweep's runs
  overwrite            false; true replaces another config's run

examples:
  alphafair run dataset=german wrapper=guarded criterion=eoo
  alphafair run -m wrapper=conservative,audacious criterion=cvar,eoo,sp
  alphafair run criterion=eoo --cfg job      (lists every key)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _KEYS
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    parser.add_argument(
        "-m", "--multirun", action="store_true", help="run every combination of KEY=A,B,..."
    )
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra"], help="show the config, and run nothing"
    )
    parser.add_argument("--config-dir", metavar="DIR", help="a folder with configs of your own")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.experiment.config.compose import composer

    with composer(arguments.overrides, arguments.multirun, arguments.config_dir) as composing:
        if arguments.cfg:
            print(
                *(composing.yaml(cell, arguments.cfg) for cell in composing.cells),
                sep="---\n",
                end="",
            )
            return 0
        return _report(_outcomes(composing), len(composing.cells))


def _outcomes(composing: "Composer") -> Iterator["Outcome"]:
    """Check every cell, give the faulty ones at once, and then run the rest."""
    from alphafair.experiment.config.sweep import Outcome, run_here, run_launched

    jobs: dict[Cell, Job] = {}
    faulty = []
    for cell in composing.cells:
        try:
            jobs[cell] = composing.job(cell)
        except (AlphaFairError, OSError) as error:
            faulty.append(Outcome(cell, failure=str(error)))
    if not jobs and len({outcome.failure for outcome in faulty}) == 1:
        raise AlphaFairError(faulty[0].failure)
    yield from faulty
    if jobs:
        yield from run_launched(composing, jobs) if composing.has_launcher else run_here(jobs)


def _report(outcomes: Iterator["Outcome"], cells: int) -> int:
    finished, reused, failed = 0, 0, []
    for outcome in outcomes:
        label = outcome.cell.label
        if outcome.failure:
            failed.append(outcome)
            print(f"error: {label}{label and ': '}{outcome.failure}", file=sys.stderr)
        else:
            finished, reused = finished + 1, reused + outcome.reused
            print(f"== {label}\n{outcome.report}\n" if label else outcome.report, flush=True)
    if cells > 1 and finished:
        earlier = f", {reused} of them earlier" if reused else ""
        print(f"{finished} of {cells} runs finished{earlier}.")
    if not failed:
        return 0
    if finished:
        # Said again, since the errors themselves have scrolled away.
        print(
            "error: these runs failed:",
            *(o.cell.label for o in failed),
            sep="\n  ",
            file=sys.stderr,
        )
    return 2 if not finished and all(outcome.is_mistake for outcome in failed) else 1
