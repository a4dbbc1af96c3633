"""The rows that an audit is about, and the four rates on which it compares their groups."""

from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.statistics.means import Means, means_by_group

GAP_NAMES = ("eoo", "sp", "selection_rate", "fpr")
# The one label whose rows a rate is taken over, for the rates that do not count every row.
COUNTED_LABEL = {"eoo": 1, "fpr": 0}


@dataclass(frozen=True)
class People:
    """Everything about the rows but their scores, which a repair changes."""

    labels: Floats
    groups: Ints
    n_groups: int
    weights: Floats
    threshold: float

    @classmethod
    def of(
        cls,
        labels: Array,
        groups: Ints,
        n_groups: int,
        weights: Floats | None = None,
        threshold: float = 0.5,
    ) -> "People":
        # Scaled, so that their squares neither overflow nor vanish.
        scaled = np.ones(len(labels)) if weights is None else weights / weights.max()
        return cls(labels.astype(np.float64), groups.astype(np.intp), n_groups, scaled, threshold)

    @property
    def rows(self) -> Ints:
        return np.bincount(self.groups, minlength=self.n_groups)

    @property
    def shares(self) -> Floats:
        mass = np.bincount(self.groups, self.weights, self.n_groups)
        return np.asarray(mass / mass.sum(), dtype=np.float64)

    def decisions(self, scores: Floats) -> Floats:
        return (scores > self.threshold).astype(np.float64)

    def compared(self, gap: str, scores: Floats) -> Floats:
        """Each row's part in the rate that ``gap`` compares."""
        return scores if gap == "sp" else self.decisions(scores)

    def means(
        self, values: Floats, gap: str | None = None, bounds: tuple[float, float] = (0.0, 1.0)
    ) -> Means:
        """Each group's mean, over all of its rows or over those that ``gap`` counts."""
        weights = self.weights
        if gap in COUNTED_LABEL:
            weights = weights * (self.labels == COUNTED_LABEL[gap])
        return means_by_group(values, self.groups, self.n_groups, weights, bounds)
