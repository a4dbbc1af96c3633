"""Made-up rows with a known truth, and a short way to fit a wrapper to them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit

from alphafair.criteria import parse_criteria
from alphafair.data.grouping import Attribute, GroupColumn, Grouping
from alphafair.data.rows import ScoredRows
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings


@dataclass
class Rows:
    features: pd.DataFrame
    labels: np.ndarray
    scores: np.ndarray
    groups: np.ndarray
    ids: np.ndarray | None = None
    known: np.ndarray | None = None

    def take(self, order):
        features = self.features.iloc[order].reset_index(drop=True)
        return Rows(features, self.labels[order], self.scores[order], self.groups[order])

    def but(self, **changes):
        return replace(self, **changes)


def make_rows(seed=0, n=2000, n_groups=2, bias=1.0, blind=1.0):
    """``bias`` sets groups apart; ``blind`` is the signal that the black box misses."""
    random = np.random.default_rng(seed)
    groups = random.integers(n_groups, size=n)
    hours = random.integers(10, 60, n).astype(float)
    income = random.normal(size=n).round(2)
    job = random.choice(["clerk", "nurse", "smith", "tailor"], n)
    seen = 1.3 * random.normal(size=n) + bias * (groups / max(n_groups - 1, 1) - 0.5)
    missed = 1.5 * (job == "nurse") - 1.2 * (hours < 30) + 0.8 * income
    labels = random.random(n) < expit(seen + blind * missed)
    hours[random.random(n) < 0.1] = np.nan
    features = pd.DataFrame({"hours": hours, "income": income, "job": job})
    return Rows(features, labels, expit(seen), groups)


def fit(
    rows, criterion="cvar", method="guarded", weights=None, tolerance=None, staged=True, **settings
):
    keys = tuple((str(group),) for group in range(rows.groups.max() + 1))
    attribute = Attribute(Grouping((GroupColumn("group"),), keys), rows.groups)
    about = weights, rows.ids, rows.known
    scored = ScoredRows(rows.features, rows.scores, rows.labels == 1, (attribute,), *about)
    settings = Settings(parse_criteria(criterion, tolerance), method=method, **settings)
    return fit_wrapper(scored, settings, staged=staged)


def output(fitted, rows):
    wrapper = getattr(fitted, "wrapper", fitted)
    return wrapper.transform(rows.features, rows.scores, rows.groups)


def stages(fitted, rows):
    replay = fitted.staged_scores(rows.features, rows.scores, rows.groups)
    return [scores.copy() for _, scores in replay]


def naive_gap(name, rows, scores, threshold=0.5, weights=None):
    values = scores if name == "sp" else scores > threshold
    counted = {"eoo": rows.labels, "fpr": ~rows.labels}.get(name, np.ones(len(scores), bool))
    weights = np.ones(len(scores)) if weights is None else weights
    masks = [counted & (rows.groups == group) for group in set(rows.groups[counted])]
    return np.ptp([np.average(values[mask], weights=weights[mask]) for mask in masks])
