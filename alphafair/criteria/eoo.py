"""Equal opportunity: the gap in true-positive rates, equation (16)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.criterion import Targets
from alphafair.core.sample import Sample
from alphafair.core.weights import weights_of
from alphafair.criteria.gaps import ReferenceGap
from alphafair.criteria.posterior import estimate_posterior
from alphafair.errors import AlphaFairError, require_choice, require_number
from alphafair.rates import TRUE_POSITIVE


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
    """The gap in true-positive rates. All but ``tolerance`` shape the paper's scorings only.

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
