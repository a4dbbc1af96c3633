"""The paper's estimate η* of the true posterior: Gaussian naive Bayes."""

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.criterion import Targets
from alphafair.core.design import Design
from alphafair.core.rows import blocks
from alphafair.core.sample import Column, Sample


def naive_bayes_posterior(sample: Sample) -> Targets:
    """Fit on the features and the group, and return a function from rows to their η*."""
    from sklearn.naive_bayes import GaussianNB  # slow to import, and only this target needs it

    design = Design([*sample.columns, Column(sample.groups, sample.n_groups)])
    means = np.array(
        [
            _mean(sample.columns[feature].values) if code is None else 0.0
            for feature, code in design.sources
        ]
    )

    def matrix(rows: Ints | slice) -> Array:
        values = design.matrix(rows)
        np.copyto(values, means, where=np.isnan(values))
        return values

    if sample.labels.all():
        return lambda rows: np.ones(len(rows))
    # Smoothed once at the end: partial_fit would take it anew from each block's variance.
    model = GaussianNB(var_smoothing=0.0)
    for block in blocks(len(sample.labels)):
        weights = None if sample.weights is None else sample.weights[block]
        model.partial_fit(matrix(block), sample.labels[block], [False, True], weights)
    centre = np.average(model.theta_, axis=0, weights=model.class_prior_)
    spread = np.average(model.var_ + (model.theta_ - centre) ** 2, 0, model.class_prior_)
    model.var_ += GaussianNB().var_smoothing * (spread.max() or 1.0)

    def posterior(rows: Ints) -> Floats:
        parts = [model.predict_proba(matrix(rows[block]))[:, 1] for block in blocks(len(rows))]
        return np.concatenate(parts)

    return posterior


def _mean(values: Array) -> float:
    return 0.0 if np.isnan(values).all() else float(np.nanmean(values))
