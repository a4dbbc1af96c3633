"""Pool the runs that differ only in their seed, so that each reads as one run with more folds."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from alphafair.results import Run

# A seed and a fold make one number, so that a fold's number names the same rows in every run.
_FOLDS_PER_SEED = 10**6


def seeds_of(run: Run) -> list[int]:
    return list(run.info.get("seeds", [run.config["seed"]]))


def final_values(run: Run, method: str, shift: str | None = None) -> pd.DataFrame:
    """A method's last row in each fold, by fold, on the test rows or on some shifted data."""
    rows = held_out_rows(run, method, shift).sort_values("iteration", kind="stable")
    return rows.drop_duplicates("fold", keep="last").set_index("fold")


def held_out_rows(run: Run, method: str, shift: str | None = None) -> pd.DataFrame:
    metrics = run.metrics
    chosen = metrics["shift"] == shift if shift else metrics["split"] == "test"
    return metrics[chosen & (metrics["method"] == method)]


def summarise(run: Run, method: str, shift: str | None = None) -> dict[str, float]:
    """Each measure's mean and standard deviation over the folds, named as in summary.csv."""
    measures = [name for name in run.summary if f"{name}_std" in run.summary]
    final = final_values(run, method, shift)[measures]
    return {**final.mean(), **final.std().add_suffix("_std"), "folds": len(final)}


def pool_seeds(runs: Sequence[Run]) -> Run:
    """One run with the folds of all. Its folder, and so its trees, are the lowest seed's.

    Means and deviations are over every fold of every seed. A pooled gap is the seeds' mean.
    """
    runs = sorted(runs, key=seeds_of)
    metrics = pd.concat(
        [
            run.metrics.assign(fold=run.metrics["fold"] + run.config["seed"] * _FOLDS_PER_SEED)
            for run in runs
        ],
        ignore_index=True,
    )
    info = runs[0].info | {
        "seeds": [run.config["seed"] for run in runs],
        "folds": [fold for run in runs for fold in run.info["folds"]],
    }
    pooled = replace(runs[0], metrics=metrics, info=info)
    if len(runs) == 1:
        return pooled
    means = pd.concat(run.summary for run in runs).groupby("method", sort=False).mean()
    rows = [
        {"method": method, **row, **summarise(pooled, str(method))}
        for method, row in means.iterrows()
    ]
    return replace(pooled, summary=pd.DataFrame(rows))
