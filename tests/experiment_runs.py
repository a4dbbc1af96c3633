"""Small, quick runs for the tests of `alphafair run`."""

from unittest import mock

import numpy as np
import pandas as pd

from alphafair.cli.main import main
from alphafair.results import load_run

QUICK = ("folds=2", "n_jobs=1", "blackbox.n_estimators=4", "blackbox.calibration_folds=2")
GERMAN = ("dataset=german", "wrapper.iterations=3", *QUICK)
# For tests that start from an empty cache, and look at neither calibration nor baselines.
BARE = (*GERMAN, "blackbox.calibration_folds=0", "baselines=none")


def command(*arguments):
    """`alphafair run`, less the figure, which takes longer than a small run does."""
    with mock.patch("alphafair.experiment.runner.draw_run", _no_figure):
        return main(["run", *map(str, arguments)])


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
