"""`alphafair run`: the paper's experiment, or a sweep of them."""

import argparse
import io
import os
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphafair.errors import AlphaFairError, warn

if TYPE_CHECKING:
    from alphafair.experiment.config.app import App
    from alphafair.experiment.config.plan import Plan

_KEYS = """\
main keys (the default comes first):
  dataset              acs_sample, acs, adult, bank, compas, german, file
  dataset.path         a local copy; dataset=file also needs dataset.label and dataset.groups
  dataset.groups       such as [age], [sex], [race] or [sex,age:25,50]
  dataset.rows         all; or the size of a sample
  dataset.shift_to     other years, states or files to score as well, such as [2016,2017]
  blackbox             rf, mlp, hgb, linear, lightgbm; given, with dataset.score=COLUMN
  blackbox.sees_group  true
  wrapper              audacious, conservative, guarded, scorecard, none
  wrapper.iterations   32
  wrapper.proxy        false; true uses predicted groups
  wrapper.blind        guarded, scorecard: false; true reads no group
  wrapper.trees        guarded: 1; more make a chain of small trees
  criterion            cvar, eoo, sp; with ours also selection_rate, fpr, equalized_odds,
                       impact_ratio, calibration
  criterion.tolerance  the gap allowed
  baselines            auto, none, all; modern adds newer methods, all at one tolerance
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


def _folder(text: str) -> str:
    return text if "://" in text else str(Path(text).expanduser().absolute())


_SWITCH, _FOLDER = {"action": "store_true"}, {"metavar": "DIR", "type": _folder}
# Hydra's flags: the names, what each takes, and its help.
_HYDRA_FLAGS: list[tuple[str, dict[str, Any], str]] = [
    ("-m --multirun", _SWITCH, "run every combination of KEY=A,B,..."),
    ("-r --run", _SWITCH, "do one run, which is the default"),
    ("-cd --config-dir", _FOLDER, "a folder with configs and modules of your own"),
    ("-cn --config-name", {"metavar": "NAME"}, "a main config in place of config.yaml"),
    ("-cp --config-path", _FOLDER, "a folder in place of all packaged configs"),
    ("-c --cfg", {"choices": ["job", "hydra", "all"]}, "show the config, and run nothing"),
    ("-p --package", {"metavar": "KEY"}, "with --cfg: show only this part"),
    ("--resolve", _SWITCH, "with --cfg: fill in each ${...}"),
    (
        "-i --info",
        {"nargs": "?", "const": "all", "choices": _TOPICS},
        "show how the config was put together",
    ),
    ("-sc --shell-completion", _SWITCH, "with install=bash: print a tab-completion script"),
    ("--hydra-help", _SWITCH, "show Hydra's own help"),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _KEYS
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
    group = parser.add_argument_group("Hydra's options")
    for names, takes, text in _HYDRA_FLAGS:
        group.add_argument(*names.split(), help=text, **takes)


def main(arguments: argparse.Namespace) -> int:
    if arguments.resolve and not arguments.cfg:
        raise AlphaFairError("--resolve goes with --cfg.")
    modes = (
        arguments.multirun or arguments.cfg,
        arguments.run,
        arguments.info,
        arguments.shell_completion,
    )
    if sum(map(bool, modes)) > 1:
        raise AlphaFairError("Give only one of --run, --info, --shell-completion, and -m or --cfg.")
    if arguments.shell_completion and "COMP_LINE" in os.environ:
        # Hydra takes all after the program's name for overrides.
        line, is_run = re.subn(r"^(\s*\S+)\s+run\s", r"\1 ", os.environ["COMP_LINE"])
        if not is_run:
            return 0
        os.environ["COMP_LINE"] = line
    from alphafair.experiment.config.app import App
    from alphafair.experiment.config.overrides import short_errors

    sources = (arguments.config_name, arguments.config_dir, arguments.config_path)
    app = App(arguments.overrides, arguments.multirun, *sources)
    if arguments.cfg or arguments.info or arguments.shell_completion or arguments.hydra_help:
        # Hydra prints by logging, which answers a closed pipe with a traceback for every line.
        with short_errors(), redirect_stdout(io.StringIO()) as shown:
            _show(app, arguments)
        print(shown.getvalue(), end="")
        return 0
    with app.planned() as plan:
        return _run_and_report(plan)


def _show(app: "App", arguments: argparse.Namespace) -> None:
    """Have Hydra print what a flag asks for."""
    if arguments.hydra_help:
        add_arguments(parser := argparse.ArgumentParser())
        app.hydra.hydra_help(app.config_name, parser, arguments)
    elif arguments.info:
        app.hydra.show_info(arguments.info, app.config_name, app.overrides)
    elif arguments.shell_completion:
        sys.argv[0] = "alphafair"  # the program for which Hydra installs completion
        app.hydra.shell_completion(app.config_name, app.overrides)
    else:
        for number, overrides in enumerate(app.runs_to_show()):
            print("---\n" if number else "", end="")
            shown = (arguments.cfg, arguments.package, arguments.resolve)
            app.hydra.show_cfg(app.config_name, overrides, *shown)


def _run_and_report(plan: "Plan") -> int:
    from alphafair.experiment.config.plan import launch, log_failures
    from alphafair.reports.experiment.summary_text import describe, describe_sweep
    from alphafair.results import load_run

    ended, unlogged, log = {}, {}, None
    warned: set[str] = set()
    for number, outcome in launch(plan):
        ended[number] = outcome
        for message in outcome.warnings:
            if message not in warned:
                warned.add(message)
                warn(message)
        if outcome.failure:
            label = f"{plan.labels[number]}: " if plan.labels[number] else ""
            print(f"error: {label}{outcome.failure}", file=sys.stderr)
            unlogged[number] = outcome
        # A command that holds nothing but mistakes writes nothing.
        if unlogged and not all(each.is_mistake for each in ended.values()):
            log, unlogged = log_failures(plan, unlogged), {}
    runs = [ended[number] for number in sorted(ended)]
    labelled = list(zip(plan.labels, runs, strict=True))
    folders = [(label, run.folder) for label, run in labelled if run.folder]
    failed = [label for label, run in labelled if run.failure]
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
