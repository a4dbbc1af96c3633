"""Runs with results chosen by the test, so that reports can be checked without training."""

from functools import reduce
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.results import METRICS, METRICS_COLUMNS, POOLED, Run

FOLDS = 5
# What every method shares in a fold, so that only a paired comparison sees small differences.
FOLD_EFFECTS = np.array([-0.02, -0.01, 0.0, 0.01, 0.02])
START = 0.5

_numbers = count()


def make_run(
    wrapper="audacious",
    criterion="cvar",
    results=None,
    *,
    changes=None,
    dataset="acs",
    title="Some rows",
    checksum="abc",
    groups=("young", "old"),
    iterations=32,
    grown=("old",),
    tolerance_met=None,
    shifts=None,
):
    """``results[method][metric]`` is a final value, or one for each fold; the rest are START.

    ``iterations`` may be a list too. The groups in ``grown`` take turns. On each of ``shifts``,
    every value is higher by the amount given.
    """
    changes, shifts = changes or {}, shifts or {}
    results = {"blackbox": {}, "unclipped": {}, wrapper: {}} | (results or {})
    lengths = np.broadcast_to(iterations, FOLDS)
    records = []
    for method, values in results.items():
        for fold in range(FOLDS):
            final = {m: np.broadcast_to(values.get(m, START), FOLDS)[fold] for m in METRICS}
            last = lengths[fold] if method == wrapper else 0
            for i in range(last + 1):
                row = {"method": method, "fold": fold, "iteration": i}
                if i:
                    kind = "start" if i <= len(grown) else "split"
                    row |= {"group": grown[(i - 1) % len(grown)], "step": kind}
                done = i / last if last else 1
                now = {m: START + done * (v - START) + FOLD_EFFECTS[fold] for m, v in final.items()}
                records.append(row | now | {"split": "test"})
                records.append(row | dict.fromkeys(METRICS, 0.0) | {"split": "wrapper"})
                for name, rise in shifts.items():
                    risen = {m: value + rise for m, value in now.items()}
                    records.append(row | risen | {"split": "shift", "shift": name})
    metrics = pd.DataFrame(records).reindex(columns=list(METRICS_COLUMNS))

    ends = metrics[metrics["split"] == "test"].drop_duplicates(["method", "fold"], keep="last")
    by_method = ends.groupby("method", sort=False)[list(METRICS)]
    summary = by_method.mean().join(by_method.std().add_suffix("_std")).reset_index()
    for gap in POOLED:
        summary[f"{gap}_pooled"] = [
            values.get(f"{gap}_pooled", mean)
            for values, mean in zip(results.values(), summary[gap], strict=True)
        ]

    guarded = wrapper == "guarded"
    config = {
        "dataset": {"name": dataset, "path": None},
        "blackbox": {"name": "rf"},
        "wrapper": {"name": wrapper, "iterations": 32, "clip": None if guarded else 1.0},
        "criterion": {"name": criterion},
        "baselines": {"select": "auto"},
        "folds": FOLDS,
        "seed": 1,
    }
    config["wrapper"]["proxy"] = False
    if criterion != "cvar":
        config["criterion"] |= {"tolerance": 0.02 if guarded else 0.05, "target": "pushup"}
    for key, value in changes.items():
        *sections, name = key.split(".")
        reduce(lambda part, section: part.setdefault(section, {}), sections, config)[name] = value

    fold_facts = {"stop_reason": "it was told to", "tolerance_met": tolerance_met, "notes": []}
    info = {
        "changed": {key: value for key, value in changes.items() if not key.endswith(".name")},
        "versions": {"alphafair": "1"},
        "data": {"title": title, "checksum": checksum, "rows": 1000, "groups": list(groups)},
        "shifts": [{"name": name, "title": f"Rows of {name}"} for name in shifts],
        "measure": "eoo_score" if changes.get("criterion.positives_only") else criterion,
        "folds": [fold_facts | {"iterations": int(n), "proxy_accuracy": 0.9} for n in lengths],
        "skips": [],
    }
    folder = Path("runs") / f"run-{next(_numbers)}"
    return Run(folder, config, info, metrics, summary.assign(folds=FOLDS))
