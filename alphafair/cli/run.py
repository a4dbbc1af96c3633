"""`alphafair run`: the paper's experiment, or a sweep of them."""

import argparse
import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphafair.errors import warn

if TYPE_CHECKING:
    from alphafair.experiment.config.plan import Plan
    from alphafair.experiment.outcome import Outcome

_KEYS = """\
main keys (the default comes first):
  dataset              acs_sample, acs, adult, bank, german, file
  dataset.path         a local copy; dataset=file also needs dataset.label and dataset.groups
  dataset.age_cuts     [25], [25,50], ...
  dataset.shift_to     other years, states or files to score as well, such as [2016,2017]
  blackbox             rf, mlp, hgb
  wrapper              audacious, conservative, guarded
  wrapper.iterations   32
  wrapper.proxy        false; true uses predicted groups
  wrapper.blind        guarded: false; true reads no group
  wrapper.trees        guarded: 1; more make a chain of small trees
  criterion            cvar, eoo, sp; with guarded also selection_rate, fpr, equalized_odds,
                       impact_ratio, calibration
  criterion.tolerance  the gap allowed
  baselines            auto, none, all
  folds, seed, n_jobs  5, 1, all cores
  engine               local, dask
  output               the run's folder, or the one that holds a sweep's runs
  overwrite            false; true computes a run again, or replaces another config's
  save_predictions     false; true keeps every method's output for every test row

examples:
  alphafair run dataset=german wrapper=guarded criterion=eoo
  alphafair run -m wrapper=conservative,audacious criterion=cvar,eoo,sp
  alphafair run criterion=eoo --cfg job      (lists every key)
"""

_TOPICS = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
# Hydra's flags, which go to Hydra as they are: the names, what each takes, and its help.
_HYDRA_FLAGS: list[tuple[str, dict[str, Any], str]] = [
    ("-m --multirun", {"nargs": 0}, "run every combination of KEY=A,B,..."),
    ("-r --run", {"nargs": 0}, "do one run, which is the default"),
    ("-cd --config-dir", {"metavar": "DIR"}, "a folder with configs and modules of your own"),
    ("-cn --config-name", {"metavar": "NAME"}, "a main config in place of config.yaml"),
    ("-cp --config-path", {"metavar": "DIR"}, "a folder in place of all packaged configs"),
    ("-c --cfg", {"choices": ["job", "hydra", "all"]}, "show the config, and run nothing"),
    ("-p --package", {"metavar": "KEY"}, "with --cfg: show only this part"),
    ("--resolve", {"nargs": 0}, "with --cfg: fill in each ${...}"),
    ("-i --info", {"nargs": "?", "choices": _TOPICS}, "show how the config was put together"),
    ("-sc --shell-completion", {"nargs": 0}, "with install=bash: print a tab-completion script"),
    ("--hydra-help", {"nargs": 0}, "show Hydra's own help"),
]


class _ForHydra(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, option: str | None = None) -> None:
        name = self.option_strings[-1]
        if any(flag.startswith(f"{name}=") for flag in namespace.flags):
            parser.error(f"{option} is given twice, and takes one value")
        if self.metavar == "DIR" and "://" not in value:
            # Hydra would look for a relative --config-path inside alphafair's own package.
            value = Path(value).expanduser().absolute()
        namespace.flags = [*namespace.flags, f"{name}={value}" if value else name]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _KEYS
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    group = parser.add_argument_group("Hydra's options")
    for names, takes, text in _HYDRA_FLAGS:
        group.add_argument(
            *names.split(), action=_ForHydra, dest="flags", default=[], help=text, **takes
        )


def main(arguments: argparse.Namespace) -> int:
    if "--shell-completion" in arguments.flags and "COMP_LINE" in os.environ:
        # Hydra takes all after the program's name for overrides.
        line, is_run = re.subn(r"^(\s*\S+)\s+run\s", r"\1 ", os.environ["COMP_LINE"])
        if not is_run:
            return 0
        os.environ["COMP_LINE"] = line
    from alphafair.experiment.config.app import with_plan

    return with_plan(_run_and_report, arguments.overrides, arguments.flags) or 0


def _run_and_report(plan: "Plan") -> int:
    from alphafair.experiment.config.launch import carry_out
    from alphafair.reports.experiment.summary_text import describe
    from alphafair.reports.experiment.sweep_table import describe_sweep
    from alphafair.results import load_run

    warned: set[str] = set()

    def announce(outcome: "Outcome") -> None:
        for message in outcome.warnings:
            if message not in warned:
                warned.add(message)
                warn(message)
        if outcome.failure:
            label = f"{outcome.label}: " if outcome.label else ""
            print(f"error: {label}{outcome.failure}", file=sys.stderr)

    runs, log = carry_out(plan, announce)
    folders = [(run.label, run.folder) for run in runs if run.folder]
    failed = [run.label for run in runs if run.failure]
    reused = sum(run.reused for run in runs)
    if folders and len(runs) == 1:
        print(describe(load_run(folders[0][1])).rstrip())
        print(f"\n{'Already done' if reused else 'Saved'} in {folders[0][1]}")
    elif folders:
        print(describe_sweep((label, load_run(folder)) for label, folder in folders))
        earlier = f", {reused} of them earlier" if reused else ""
        print(f"\n{len(folders)} of {len(runs)} runs finished{earlier}, in {plan.folder}")
    if folders and failed:
        print("error: these runs failed:", *failed, sep="\n  ", file=sys.stderr)
    if log:
        print(f"The errors are kept in {log}", file=sys.stderr)
    return 2 if all(run.is_mistake for run in runs) else 1 if failed else 0
