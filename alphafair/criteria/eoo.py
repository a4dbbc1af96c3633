"""Equal opportunity: the gap in true-positive rates, equation (16)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.criterion import Targets
from alphafair.core.sample import Sample
from alphafair.core.weights import weights_of
from alphafair.criteria.gaps import ReferenceGap
from alphafair.criteria.posterior import naive_bayes_posterior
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
    """``k`` is the paper's K, and ``target`` one of:

    - "pushup": of a naive Bayes posterior, as in the paper's text.
    - "pushup_blackbox": of the unclipped black box, which is far safer.
    - "constant": ½ + δ on every row, which the authors' code amounts to.
    """

    rate = TRUE_POSITIVE
    paper_tolerance: ClassVar[float] = 0.05

    target: str = "pushup"
    k: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("target", self.target, ("pushup", "pushup_blackbox", "constant"))
        require_number("k", self.k, lambda k: 1 < k < np.inf, "above 1")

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
        posterior = naive_bayes_posterior(sample) if self.target == "pushup" else sample.scores.take

        def target(rows: Ints) -> Floats:
            weights = weights_of(sample.weights, rows)
            if raising:
                return pushup(posterior(rows), share, margin, weights)
            return 1 - pushup(1 - posterior(rows), share, margin, weights)

        return target
