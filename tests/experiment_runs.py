"""Small, quick runs for the tests of `alphafair run`."""

from copy import deepcopy
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from omegaconf import OmegaConf

from alphafair.cli.main import main
from alphafair.datasets import uci
from alphafair.results import load_run

QUICK = ("folds=2", "n_jobs=1", "blackbox.n_estimators=4", "blackbox.calibration_folds=2")
GERMAN = ("dataset=german", "wrapper.iterations=3", *QUICK)
# For tests that start from an empty cache, and look at neither calibration nor baselines.
BARE = (*GERMAN, "blackbox.calibration_folds=0", "baselines=none")


def command(*arguments):
    """`alphafair run`, less the figure and repeated preparations, which outlast a small run."""
    composed, compose = {}, ConfigLoaderImpl.load_sweep_config

    def compose_once(loader, shared, overrides):
        """Hydra's launcher asks for each config again, after the plan has."""
        if (key := tuple(overrides)) in composed:
            return composed.pop(key)
        composed[key] = compose(loader, shared, overrides)
        return deepcopy(composed[key])

    with (
        mock.patch("alphafair.experiment.runner.draw_run", _no_figure),
        mock.patch.object(ConfigLoaderImpl, "load_sweep_config", compose_once),
        mock.patch.object(OmegaConf, "load", _parse_once),
        mock.patch.object(uci, "prepare", _prepare_once),
    ):
        return main(["run", *map(str, arguments)])


_PARSED, _PREPARED = {}, {}


def _parse_once(file, parse=OmegaConf.load):
    if (text := file.read()) not in _PARSED:
        file.seek(0)
        _PARSED[text] = parse(file)
    return deepcopy(_PARSED[text])


def _prepare_once(table, favourable, categorical, prepare=uci.prepare):
    if (key := joblib.hash((table, favourable, categorical))) not in _PREPARED:
        _PREPARED[key] = prepare(table, favourable, categorical)
    return deepcopy(_PREPARED[key])


def _no_figure(run):
    return []


def finished(folder, *overrides):
    assert command(*overrides, f"output={folder}") == 0
    return load_run(folder)


def applicants(rows=900, seed=0):
    """A table on which a model favours men, and a proxy can guess sex from height."""
    random = np.random.default_rng(seed)
    male = random.random(rows) < 0.6
    skill = random.normal(size=rows).round(3)
    chance = 1 / (1 + np.exp(-(2 * skill + 1.5 * male - 0.8)))
    return pd.DataFrame(
        {
            "sex": np.where(male, "M", "F"),
            "height": (165 + 13 * male + 6 * random.normal(size=rows)).round(),
            "skill": skill,
            "town": random.choice(["north", "south", "east"], rows),
            "hired": (random.random(rows) < chance).astype(int),
        }
    )


def on_file(table, path):
    """Save a table like ``applicants``, and return the overrides of a quick run on it."""
    table.to_csv(path, index=False)
    columns = ("dataset.label=hired", "dataset.groups=sex")
    return ("dataset=file", f"dataset.path={path}", *columns, *QUICK, "blackbox.max_samples=0.9")
