"""One measurement for `bench.py`, in a process of its own so that peak memory means something.

Usage: bench_fit.py FOLDER METHOD CRITERION ITERATIONS. It prints one JSON object.
"""

import json
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from alphafair import AlphaFairWarning, AlphaTree


def memory_mb(field: str) -> float:
    """VmRSS (now) or VmHWM (peak). Only Linux tells them apart from a parent's."""
    status = Path("/proc/self/status")
    found = re.search(rf"{field}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) / 1024 if found else np.nan


def load(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Straight from .npy files, so that loading leaves no freed memory for a fit to reuse."""
    kinds = json.loads((folder / "columns.json").read_text())
    columns: dict[str, Any] = {}
    for name, n_categories in kinds.items():
        columns[name] = np.load(folder / f"{name}.npy")
        if n_categories:
            columns[name] = pd.Categorical.from_codes(columns[name], pd.RangeIndex(n_categories))
    given = {name: np.load(folder / f"{name}.npy") for name in ("labels", "scores", "groups")}
    return pd.DataFrame(columns, copy=False), given


def fitted_predictor(
    features: pd.DataFrame, given: dict[str, Any], method: str, criterion: str, iterations: int
) -> tuple[Callable[[], object], int]:
    """Fit, and return a function that predicts the same rows, and the number of leaves."""
    if method == "lightgbm":
        import lightgbm

        options = {"objective": "binary", "num_leaves": iterations + 1, "num_threads": 1}
        rows = lightgbm.Dataset(features, given["labels"])
        booster = lightgbm.train({**options, "verbose": -1}, rows, num_boost_round=1)
        return lambda: booster.predict(features, num_threads=1), iterations + 1
    arguments = {"scores": given["scores"], "sensitive_features": given["groups"]}
    tree = AlphaTree(criterion, method=method, iterations=iterations)
    tree.fit(features, given["labels"], **arguments)
    return lambda: tree.transform(features, **arguments), tree.n_iter_


def main(folder: str, method: str, criterion: str, iterations: str) -> None:
    warnings.simplefilter("ignore", AlphaFairWarning)  # a tolerance not met is no matter here
    features, given = load(Path(folder))
    settings = method, criterion, int(iterations)
    few = {name: values[:5000] for name, values in given.items()}
    fitted_predictor(features[:5000], few, *settings)[0]()  # imports are not the work measured
    resting = memory_mb("VmRSS")
    fits, predictions = [], []
    for _ in range(1 if features.size > 2 * 10**7 else 3):
        start = time.perf_counter()
        predict, steps = fitted_predictor(features, given, *settings)
        fits.append(time.perf_counter() - start)
        predict()
        predictions.append(time.perf_counter() - start - fits[-1])
        del predict
    extra = memory_mb("VmHWM") - resting
    print(
        json.dumps({"fit": min(fits), "transform": min(predictions), "mb": extra, "steps": steps})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
