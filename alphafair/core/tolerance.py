"""The last part of a guarded wrapper: one offset for each group, set to meet the tolerance."""

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.criterion import Criterion
from alphafair.core.proxy_window import proxy_shifts
from alphafair.core.rate_window import rate_curve, rate_shifts
from alphafair.core.rows import rows_by_group
from alphafair.core.sample import Sample
from alphafair.core.weights import effective_size, weights_of

# With fewer counted rows a group's rate is mostly chance, and would drag the others along.
MIN_COUNTED_ROWS = 10


class ToleranceSolver:
    """Called with every row's logit, it returns the offset for each of the sample's groups.

    With ``true_groups`` the sample's groups are predicted ones: they take the offsets,
    and the gap is measured between the true ones.
    """

    def __init__(
        self,
        sample: Sample,
        criterion: Criterion,
        tolerance: float,
        true_groups: Ints | None = None,
    ) -> None:
        self._sample, self._quantity, self._tolerance = sample, criterion.quantity, tolerance
        self._true_groups = true_groups
        self._counted = criterion.counted(sample.labels)
        groups = sample.groups if true_groups is None else true_groups
        self._counted_rows = rows_by_group(groups, sample.n_groups, self._counted)
        weights = sample.weights
        sizes = [
            len(rows) if weights is None else round(effective_size(weights[rows]), 6)
            for rows in self._counted_rows
        ]
        self.compared = np.array(sizes) >= MIN_COUNTED_ROWS

    def __call__(self, logits: Floats) -> Floats:
        shifts = np.zeros(self._sample.n_groups)
        if self.compared.sum() < 2:
            return shifts
        if self._true_groups is not None:
            return self._proxy_shifts(logits)
        by_kind = self._mean_shifts if self._quantity == "score" else self._rate_shifts
        shifts[self.compared] = by_kind(logits)
        return shifts

    def _rate_shifts(self, logits: Floats) -> Floats:
        sample, counted = self._sample, self._counted
        members = rows_by_group(sample.groups, sample.n_groups)
        curves = [
            rate_curve(
                logits.take(rows),
                None if counted is None else counted.take(rows),
                weights_of(sample.weights, rows),
                sample.threshold,
            )
            for rows, compared in zip(members, self.compared, strict=True)
            if compared
        ]
        weight = len(logits) if sample.weights is None else float(sample.weights.sum())
        return rate_shifts(curves, self._tolerance, weight)

    def _mean_shifts(self, logits: Floats) -> Floats:
        # Imported here, since scipy.optimize takes longer to load than most fits take.
        from alphafair.core.mean_window import MeanCurve, mean_shifts

        curves = [
            MeanCurve(logits.take(rows), weights_of(self._sample.weights, rows))
            for rows, compared in zip(self._counted_rows, self.compared, strict=True)
            if compared
        ]
        return mean_shifts(curves, self._tolerance)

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
