"""Score every method's decisions on the test rows, with the uncertainty between folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.stats import t as student

from alphafair.arrays import Floats, Ints

OURS = "guarded"
MEASURES = ("gap", "error")


def score_methods(
    chances: Mapping[str, Floats], labels: Ints, groups: Ints, folds: Ints, criterion: str
) -> list[dict[str, Any]]:
    """A record for each method, from its chance of a positive decision in each test row.

    A ``difference`` is ours minus the method's on the same rows, so below 0 is a win for ours.
    A ``margin`` is half of a 95% interval.
    """
    values = {
        method: _measure(chance, labels, groups, folds, criterion)
        for method, chance in chances.items()
    }
    records = []
    for method, measured in values.items():
        record: dict[str, Any] = {"method": method}
        for name in MEASURES:
            record |= {name: measured[name][0], f"{name}_margin": _margin(measured[name])}
            if method != OURS:
                paired = values[OURS][name] - measured[name]
                record |= {
                    f"{name}_difference": paired[0],
                    f"{name}_difference_margin": _margin(paired),
                    f"{name}_verdict": _verdict(paired[0], _margin(paired)),
                }
        records.append(record)
    return records


def _measure(
    chances: Floats, labels: Ints, groups: Ints, folds: Ints, criterion: str
) -> dict[str, Floats]:
    """Each measure of all folds' rows together, and then without each fold in turn."""

    def totals(values: Floats, cells: Ints) -> Floats:
        by_fold = np.zeros((folds.max() + 1, cells.max() + 1))
        np.add.at(by_fold, (folds, cells), values)
        whole = by_fold.sum(axis=0)
        return np.vstack([whole, whole - by_fold])

    ones, everyone = np.ones(len(labels)), np.zeros_like(groups)
    counted = ones * labels if criterion == "eoo" else ones
    rates = totals(chances * counted, groups) / totals(counted, groups)
    errors = totals(np.abs(labels - chances), everyone) / totals(ones, everyone)
    return {"gap": np.ptp(rates, axis=1), "error": errors[:, 0]}


def _margin(values: Floats) -> float:
    """The jackknife over folds, which for a mean is the usual t interval.

    It also serves the pooled gap, which is not a mean of the folds' gaps.
    """
    without_each = values[1:]
    freedom = len(without_each) - 1
    return float(student.ppf(0.975, freedom) * np.sqrt(freedom * without_each.var()))


def _verdict(difference: float, margin: float) -> str:
    if abs(difference) <= margin + 1e-9:
        return "tie"
    return "win" if difference < 0 else "loss"
