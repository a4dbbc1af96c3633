"""`alphafair run` as a Hydra app. Hydra reads the flags and composes the configs."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from itertools import product
from typing import TYPE_CHECKING, Any, TypeVar
from unittest import mock

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import HydraContext
from omegaconf import DictConfig

from alphafair.errors import AlphaFairError
from alphafair.experiment.config.mistakes import require_supported, short_errors
from alphafair.experiment.config.overrides import protect
from alphafair.experiment.own_code import importable_from

if TYPE_CHECKING:
    from alphafair.experiment.config.plan import Plan

Result = TypeVar("Result")
_CFG_FLAGS = ("--cfg", "--package", "--resolve")


class _SweepComposed(BaseException):
    """Not an Exception, which Hydra would turn into a warning."""


class TakeOverSweep(Callback):
    """Leave Hydra once it has composed a sweep's config.

    Its own sweeper has no limit, stops at the first faulty config, and shows no run the others.
    """

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        raise _SweepComposed(config, GlobalHydra.instance().config_loader())


def with_plan(
    work: Callable[["Plan"], Result], overrides: Sequence[str], flags: Sequence[str] = ()
) -> Result | None:
    """Call ``work`` with the runs that a command line asks for.

    ``flags`` are Hydra's, such as "--multirun". With one that only shows something, such as
    "--cfg=job", Hydra prints that and the result is None.
    """
    results: list[Result] = []
    errors: list[Exception] = []

    def task(config: DictConfig) -> None:
        # Only now, since tab completion cannot wait for scikit-learn to load.
        from alphafair.experiment.config.plan import plan_run

        try:
            with importable_from(_own_folders(HydraConfig.get())):
                results.append(work(plan_run(config)))
        except Exception as error:
            # Raised below, or Hydra would add a line of its own.
            errors.append(error)

    typed = [protect(line, "--multirun" in flags) for line in overrides]
    require_supported(typed)
    callback = f"+hydra.callbacks.alphafair._target_={__name__}.{TakeOverSweep.__name__}"
    # Hydra refuses --cfg with --multirun, so it is asked to show one run at a time.
    shows_sweep = "--multirun" in flags and any(flag.startswith("--cfg") for flag in flags)
    first_flags = [flag for flag in flags if not (shows_sweep and flag.startswith(_CFG_FLAGS))]
    try:
        _call_hydra(task, [*typed, callback, *first_flags])
    except _SweepComposed as composed:
        sweep, loader = composed.args
    else:
        if errors:
            raise errors[0]
        return results[0] if results else None
    from alphafair.experiment.config.plan import plan_sweep, sweep_columns

    context = _launching_context(sweep, loader)
    if shows_sweep:
        for number, lines in enumerate(product(*sweep_columns(sweep, context))):
            sys.stdout.write("---\n" if number else "")
            _call_hydra(task, [*lines, *(flag for flag in flags if flag != "--multirun")])
        return None
    with importable_from(_own_folders(sweep.hydra)):
        result = work(plan_sweep(sweep, context))
        context.callbacks.on_multirun_end(config=sweep)
        return result


def _call_hydra(task: Callable[[DictConfig], None], arguments: list[str]) -> None:
    with (
        mock.patch.object(sys, "argv", ["alphafair", *arguments]),
        mock.patch.dict(os.environ, HYDRA_FULL_ERROR="1"),
        _without_help_check(),
        short_errors(),
    ):
        try:
            hydra.main("pkg://alphafair.conf", "config", version_base="1.3")(task)()
        except SystemExit as leaving:
            if leaving.code:
                raise AlphaFairError("Hydra stopped, for the reason above.") from leaving


def _own_folders(settings: Any) -> list[str]:
    """Where the user's modules may be: the current folder, and any folder of configs."""
    sources = settings.runtime.config_sources
    return [settings.runtime.cwd, *(each.path for each in sources if each.schema == "file")]


def _launching_context(sweep: DictConfig, loader: ConfigLoader) -> HydraContext:
    """Every launcher needs one, and Hydra has no public name for the class of its callbacks."""
    from hydra._internal.callbacks import Callbacks

    return HydraContext(loader, Callbacks(sweep))


def _without_help_check() -> AbstractContextManager[object]:
    """Python 3.14's argparse refuses one of Hydra 1.3's help texts, in a private method."""
    return mock.patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True)
