"""Inputs that the baselines' tests share."""

import numpy as np
from hypothesis import strategies as st

from alphafair.baselines import BaselineRows

WORKED_LABELS = np.array([0, 1, 0, 0, 1, 0, 0, 1, 0, 1, 1, 1])
WORKED = BaselineRows(
    scores=np.array([0.1, 0.2, 0.35, 0.45, 0.7, 0.3, 0.4, 0.55, 0.6, 0.75, 0.8, 0.9]),
    groups=np.repeat([0, 1], [5, 7]),
    n_groups=2,
    features=np.array([[-1.5, -0.5, 0, 0.5, 2, -1, -0.5, 0, 0.5, 1, 1.5, 2]]).T,
)


def simulate(seed, n_rows, n_groups, decimals=12):
    """Groups of unequal size and base rate, each with both labels. Few decimals give ties."""
    random = np.random.default_rng(seed)
    shares = random.dirichlet(np.ones(n_groups))
    groups = random.choice(n_groups, n_rows, p=shares)
    groups[: 2 * n_groups] = np.repeat(np.arange(n_groups), 2)
    features = random.normal(size=(n_rows, 3))
    slopes = random.normal(0.5, 0.7, size=(n_groups, 3))
    logits = (features * slopes[groups]).sum(axis=1) + random.normal(size=n_groups)[groups]
    chances = 1 / (1 + np.exp(-logits))
    labels = (random.random(n_rows) < chances).astype(int)
    labels[: 2 * n_groups] = np.tile([0, 1], n_groups)
    scores = np.clip(chances.round(decimals), 0.02, 0.98)
    return BaselineRows(scores, groups, n_groups, features), labels


small_cases = st.builds(
    simulate, st.integers(0, 10**6), st.integers(12, 40), st.integers(2, 4), st.sampled_from([1, 6])
)


def averaging(rows, counted=True):
    """The matrix that takes one value per row to each group's mean over the counted rows."""
    member = (rows.groups == np.arange(rows.n_groups)[:, None]) & counted
    return member / member.sum(axis=1, keepdims=True)


def fitted_output(baseline, rows, labels):
    return baseline.fit(rows, labels)(rows)
