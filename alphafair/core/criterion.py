"""What the two growers ask of a fairness criterion."""

from collections.abc import Callable
from typing import ClassVar, Literal, Protocol, runtime_checkable

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.correction import logit, sigmoid, softplus
from alphafair.core.rows import blocks
from alphafair.core.sample import Sample
from alphafair.core.weights import weighted_sum, weights_of

Quantity = Literal["loss", "decision", "score"]
Targets = Callable[[Ints], Floats]


class Criterion(Protocol):
    """A group's *value* is the mean of ``quantity`` over its counted rows; NaN if it has none."""

    name: ClassVar[str]
    quantity: ClassVar[Quantity]

    def counted(self, labels: Bools) -> Bools | None:
        """The rows that count, or None for all."""

    def allowed_gap(self, guarded: bool) -> float | None:
        """The tolerance, or None if the criterion is no gap between groups."""

    def urgency(self, values: Floats, shares: Floats) -> Floats | str:
        """For the guarded grower: the worth of a gain in each group, or why growth ends."""


@runtime_checkable
class PaperCriterion(Criterion, Protocol):
    """A criterion for which the paper has a recipe."""

    def needy(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        """Groups in order of need, or why growth ends. ``start`` is ``values`` at iteration 0."""

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        """A function from one group's counted rows to their target η_t."""


def quantity_sum(
    quantity: Quantity, sample: Sample, rows: Ints, logits: Floats, alpha: float = 1.0
) -> float:
    """The weighted sum of a quantity over ``rows``, whose logits are ``alpha · logits[rows]``."""
    total = 0.0
    for block in blocks(len(rows)):
        part = rows[block]
        corrected = alpha * logits.take(part)
        if quantity == "loss":
            values = softplus(corrected) - corrected * sample.labels.take(part)
        elif quantity == "score":
            values = sigmoid(corrected)
        else:
            values = (corrected > logit(sample.threshold)).astype(np.float64)
        total += weighted_sum(values, weights_of(sample.weights, part))
    return total
