"""The last part of a guarded wrapper: one line for each group, set to meet the tolerance."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.correction import sigmoid
from alphafair.core.rows import rows_by_group
from alphafair.core.sample import Sample
from alphafair.core.solvers.proxy_window import proxy_shifts
from alphafair.core.solvers.rate_window import rate_curve, rate_shifts
from alphafair.core.weights import effective_size, total_weight, weighted_sum, weights_of

# With fewer counted rows a group's rate is mostly chance, and would drag the others along.
MIN_COUNTED_ROWS = 10


class ToleranceSolver:
    """Called with every row's logit, it returns each group's slope and offset: (groups, 2).

    With ``true_groups`` the sample's groups are predicted ones: they take the offsets,
    and the gap is measured between the true ones.
    """

    def __init__(
        self,
        sample: Sample,
        constraint: Constraint,
        true_groups: Ints | None = None,
    ) -> None:
        self._sample, self._rate, self._tolerance = sample, constraint.rate, constraint.bound
        self._quantity = self._rate.quantity
        self._true_groups = true_groups
        self._counted = self._rate.counted(sample.labels)
        groups = sample.groups if true_groups is None else true_groups
        self._counted_rows = rows_by_group(groups, sample.n_groups, self._counted)
        weights = sample.weights
        sizes = [
            len(rows) if weights is None else round(effective_size(weights[rows]), 6)
            for rows in self._counted_rows
        ]
        self.compared = np.array(sizes) >= MIN_COUNTED_ROWS

    def __call__(self, logits: Floats) -> Floats:
        sample = self._sample
        lines = np.tile([1.0, 0.0], (sample.n_groups, 1))
        if self.compared.sum() < 2:
            return lines
        if self._true_groups is not None:
            lines[:, 1] = self._proxy_shifts(logits)
        elif self._quantity == "score":
            # Imported here, since scipy.optimize takes longer to load than most fits take.
            from alphafair.core.solvers.mean_window import MeanCurve, mean_lines

            means = [MeanCurve(*group) for group in self._compared_groups(logits)]
            lines[self.compared] = mean_lines(means, self._tolerance)
        else:
            rates = [
                rate_curve(*group, sample.threshold) for group in self._compared_groups(logits)
            ]
            weight = len(logits) if sample.weights is None else float(sample.weights.sum())
            lines[self.compared, 1] = rate_shifts(rates, self._tolerance, weight)
        return lines

    def excess(self, logits: Floats, lines: Floats) -> float:
        """By how much the compared groups' gap passes the tolerance, once ``lines`` apply."""
        sample = self._sample
        corrected = lines[:, 0][sample.groups] * logits + lines[:, 1][sample.groups]
        quantities = self._rate.values(sigmoid(corrected), sample.labels, sample.threshold)
        values = [
            weighted_sum(quantities[rows], weights_of(sample.weights, rows))
            / total_weight(sample.weights, rows)
            for rows in compress(self._counted_rows, self.compared)
        ]
        return max(float(np.ptp(values)) - self._tolerance - 1e-9, 0.0) if values else 0.0

    def _compared_groups(
        self, logits: Floats
    ) -> Iterator[tuple[Floats, Bools | None, Floats | None]]:
        """Each compared group's logits, which of them count, and their weights."""
        sample, counted = self._sample, self._counted
        for rows in compress(rows_by_group(sample.groups, sample.n_groups), self.compared):
            among = None if counted is None else counted.take(rows)
            yield logits.take(rows), among, weights_of(sample.weights, rows)

    def _proxy_shifts(self, logits: Floats) -> Floats:
        sample = self._sample
        true = np.full(len(logits), -1)
        for number, group in enumerate(np.flatnonzero(self.compared)):
            true[self._counted_rows[group]] = number
        return proxy_shifts(
            logits,
            sample.groups,
            sample.n_groups,
            np.ones(len(logits)) if sample.weights is None else sample.weights,
            true,
            self._quantity,
            sample.threshold,
            self._tolerance,
        )
