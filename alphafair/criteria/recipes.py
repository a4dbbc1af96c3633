"""The criteria for which the paper has a recipe: CVaR, equal opportunity and statistical parity."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.constraint import Criterion, Targets
from alphafair.core.correction import clip_scores
from alphafair.core.sample import Column, OneHot, Sample, blocks, weights_of
from alphafair.criteria.gaps import ReferenceGap
from alphafair.errors import AlphaFairError, first_line, require_choice, require_number
from alphafair.metrics import BETA, cvar, ratio, tail_weights
from alphafair.rates import MEAN_SCORE, POSITIVES_SCORE, TRUE_POSITIVE, Rate

_LEVEL_REACHED = "CVaR reached the level asked for"


@dataclass(frozen=True)
class CVaR(Criterion):
    """Conditional value at risk: the mean log-loss of the worst-served share of the groups.

    That share is 1 − ``beta`` of the rows. Growth stops once CVaR is at ``level``.
    """

    name: ClassVar[str] = "cvar"
    rate: ClassVar[None] = None

    beta: float = BETA
    level: float | None = None

    def __post_init__(self) -> None:
        require_number("beta", self.beta, lambda beta: 0 <= beta < 1, "at least 0 and below 1")
        if self.level is not None:
            require_number("level", self.level, lambda level: 0 <= level < np.inf, "at least 0")

    def worth_of_gains(self, values: Floats, shares: Floats) -> Floats | str:
        """For the guarded grower: what a gain is worth in each group, or why growth ends."""
        if self._level_reached(values, shares):
            return _LEVEL_REACHED
        # The fall in CVaR for each unit of a group's summed loss.
        return np.nan_to_num(ratio(tail_weights(values, shares, self.beta), shares))

    def groups_to_grow(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        if self._level_reached(values, shares):
            return _LEVEL_REACHED
        return [int(group) for group in np.argsort(-values, kind="stable") if shares[group] > 0]

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        return lambda rows: sample.labels.take(rows).astype(np.float64)

    def _level_reached(self, values: Floats, shares: Floats) -> bool:
        return self.level is not None and cvar(values, shares, self.beta) <= self.level


def pushup(posterior: Floats, share: float, margin: float, weights: Floats | None = None) -> Floats:
    """The (p, δ)-pushup: the top ``share`` of the rows, ties included, rise to ½ + ``margin``."""
    if share <= 0:
        return posterior
    order = np.argsort(posterior)[::-1]
    mass = np.cumsum(np.ones(len(order)) if weights is None else weights[order])
    # Slightly less, or rounding in a share such as 0.55 + 0.05 would take a row too many.
    cut = posterior[order[np.searchsorted(mass, min(share, 1.0) * mass[-1] * (1 - 1e-12))]]
    return np.where(posterior >= cut, np.maximum(posterior, 0.5 + margin), posterior)


@dataclass(frozen=True)
class EqualOpportunity(ReferenceGap):
    """The gap in true-positive rates (16). All but ``tolerance`` shape the paper's scorings.

    Parameters
    ----------
    tolerance : float, optional
        The gap allowed, ε. By default 0.05 for the paper's scorings, and 0.02 for guarded.
    direction : {"raise", "lower"}
        Raise the groups toward the highest, or lower them toward the lowest.
    early_stop : bool
        Stop growing once the gap is within the tolerance.
    target : {"pushup", "pushup_blackbox", "constant"}
        What the positive rows are fitted to: the pushup of ``posterior``, as in the paper's text;
        the pushup of the unclipped black box, which is far safer; or ½ + δ on every row, which
        the authors' code amounts to.
    k : float
        The paper's K, above 1. The margin is δ = K·ε / (K − 1).
    posterior : scikit-learn classifier, optional
        Estimates the true posterior η* for "pushup". By default Gaussian naive Bayes. A copy is
        fitted, with seed 0 if it has none. A wrapper file keeps only its description.
    """

    rate = TRUE_POSITIVE
    paper_tolerance: ClassVar[float] = 0.05

    target: str = "pushup"
    k: float = 2.0
    posterior: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("target", self.target, ("pushup", "pushup_blackbox", "constant"))
        require_number("k", self.k, lambda k: 1 < k < np.inf, "above 1")
        # Text is the description that a wrapper file keeps.
        if not (isinstance(self.posterior, str | None) or hasattr(self.posterior, "predict_proba")):
            raise AlphaFairError(
                "posterior must be a classifier that gives probabilities (predict_proba), "
                f"not {self.posterior!r}."
            )

    def margin(self) -> float:
        """δ = K·ε / (K − 1), which the paper's recipe needs below ½."""
        margin = self.k * self.allowed_gap(guarded=False) / (self.k - 1)
        if margin >= 0.5:
            raise AlphaFairError(
                f"The paper's eoo recipe needs a tolerance below {(self.k - 1) / self.k / 2:g} "
                f"when k is {self.k:g}. Lower the tolerance, or use the guarded method."
            )
        return margin

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        margin, raising = self.margin(), self.direction == "raise"
        if self.target == "constant":
            return lambda rows: np.full(len(rows), 0.5 + (margin if raising else -margin))
        rate = float(start[self.reference(start)])
        share = (rate if raising else 1 - rate) + margin / self.k
        estimated = self.target == "pushup"
        posterior = estimate_posterior(sample, self.posterior) if estimated else sample.scores.take

        def target(rows: Ints) -> Floats:
            weights = weights_of(sample.weights, rows)
            if raising:
                return pushup(posterior(rows), share, margin, weights)
            return 1 - pushup(1 - posterior(rows), share, margin, weights)

        return target


def transport(
    scores: Floats,
    reference: Floats,
    weights: Floats | None = None,
    reference_weights: Floats | None = None,
) -> Floats:
    """For each score, the mean of the reference's quantiles over the ranks that it occupies."""
    _, position, ranks = _distribution(scores, weights)
    values, _, reference_ranks = _distribution(reference, reference_weights)
    integral = np.r_[0.0, np.cumsum(values * np.diff(reference_ranks))]
    covered = np.diff(np.interp(ranks, reference_ranks, integral))
    means = covered / np.maximum(np.diff(ranks), 1e-300)
    result: Floats = np.clip(means, values[0], values[-1])[position]
    return result


def _distribution(scores: Floats, weights: Floats | None) -> tuple[Floats, Ints, Floats]:
    """The distinct scores, each row's position among them, and the cumulative shares from 0."""
    values, position = np.unique(scores, return_inverse=True)
    mass = np.r_[0.0, np.cumsum(np.bincount(position, weights))]
    return values, position, mass / mass[-1]


@dataclass(frozen=True)
class StatisticalParity(ReferenceGap):
    """The gap in mean scores, which is not the gap in decisions (see SelectionRate).

    Parameters
    ----------
    tolerance : float, optional
        The gap allowed. By default 0.01 for the paper's scorings, and 0.02 for guarded.
    direction, early_stop
        As for :class:`EqualOpportunity`.
    target : {"constant", "transport"}
        What the paper's scorings fit: the reference group's mean score, or its quantiles.
    positives_only : bool
        Compare the positive rows alone: the paper's score-based form of equal opportunity.
    """

    name = "sp"
    paper_tolerance: ClassVar[float] = 0.01

    target: str = "constant"
    positives_only: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("target", self.target, ("constant", "transport"))

    @property
    def rate(self) -> Rate:  # type: ignore[override]
        return POSITIVES_SCORE if self.positives_only else MEAN_SCORE

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        reference = self.reference(start)
        if self.target == "constant":
            return lambda rows: np.full(len(rows), start[reference])
        members = sample.groups == reference
        best = np.flatnonzero(members & sample.labels if self.positives_only else members)
        scores, weights = clip_scores(sample.scores, clip), sample.weights
        return lambda rows: transport(
            scores[rows], scores[best], weights_of(weights, rows), weights_of(weights, best)
        )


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
        raise AlphaFairError(
            f"The posterior {type(classifier).__name__} could not be fitted: {first_line(error)}"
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
