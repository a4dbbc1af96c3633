"""The estimate η* of the true posterior that the pushup starts from."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.criterion import Targets
from alphafair.core.sample import Column, OneHot, Sample, blocks
from alphafair.errors import AlphaFairError

_Matrix = Callable[[Ints | slice], Array]


def estimate_posterior(sample: Sample, classifier: Any = None) -> Targets:
    """Fit a classifier on the features and the group, and return a function from rows to η*.

    Numbers are given unscaled, with the mean for a missing one, and categories as indicators.
    None is the paper's choice, Gaussian naive Bayes.
    """
    if sample.labels.all():
        return lambda rows: np.ones(len(rows))
    one_hot = OneHot([*sample.columns, Column(sample.groups, sample.n_groups)])
    means = np.array(
        [
            _mean(sample.columns[feature].values) if code is None else 0.0
            for feature, code in one_hot.sources
        ]
    )

    def matrix(rows: Ints | slice) -> Array:
        values = one_hot.matrix(rows)
        np.copyto(values, means, where=np.isnan(values))
        return values

    model = _naive_bayes(sample, matrix) if classifier is None else _fit(classifier, sample, matrix)

    def posterior(rows: Ints) -> Floats:
        parts = [model.predict_proba(matrix(rows[block]))[:, 1] for block in blocks(len(rows))]
        return np.concatenate(parts, dtype=np.float64)

    return posterior


def _fit(classifier: Any, sample: Sample, matrix: _Matrix) -> Any:
    from sklearn.base import clone  # slow to import, and only this target needs it

    if isinstance(classifier, str):
        raise AlphaFairError(
            f"posterior is the description {classifier!r}. To fit, give the classifier itself."
        )
    weights = {} if sample.weights is None else {"sample_weight": sample.weights}
    try:
        model = clone(classifier)
        unseeded = [key for key, value in model.get_params().items() if value is None]
        model.set_params(**{key: 0 for key in unseeded if key.endswith("random_state")})
        return model.fit(matrix(slice(None)), sample.labels.astype(np.int8), **weights)
    except (TypeError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise AlphaFairError(
            f"The posterior {type(classifier).__name__} could not be fitted: {cause}"
        ) from error


def _naive_bayes(sample: Sample, matrix: _Matrix) -> Any:
    """GaussianNB, fitted block by block so that the whole matrix is never in memory."""
    from sklearn.naive_bayes import GaussianNB

    # Smoothed once at the end: partial_fit would take it anew from each block's variance.
    model = GaussianNB(var_smoothing=0.0)
    for block in blocks(len(sample.labels)):
        weights = None if sample.weights is None else sample.weights[block]
        model.partial_fit(matrix(block), sample.labels[block], [False, True], weights)
    centre = np.average(model.theta_, axis=0, weights=model.class_prior_)
    spread = np.average(model.var_ + (model.theta_ - centre) ** 2, 0, model.class_prior_)
    model.var_ += GaussianNB().var_smoothing * (spread.max() or 1.0)
    return model


def _mean(values: Array) -> float:
    return 0.0 if np.isnan(values).all() else float(np.nanmean(values))
