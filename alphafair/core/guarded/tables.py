"""What every offset of every leaf would cost, and what it would add to every constrained rate.

The tables' size depends on the leaves and the groups, and not on the rows.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.correction import added_loss, logit, sigmoid, softplus
from alphafair.core.guarded.scale import Scale
from alphafair.core.sample import weighted_sum

# Offsets are whole numbers of steps, from −REACH to REACH. Logits are binned by the same step,
# so the tables count decisions exactly.
REACH = 512
STEPS = np.arange(-REACH, REACH + 1)
_BINS = 2 * REACH
_STEP = 1 / 64
# Where among STEPS the smoothed tables are taken: densely near 0, where most offsets end.
_SPACED = np.rint(np.sinh(np.linspace(-3, 3, 61)) * REACH / np.sinh(3))
COARSE = REACH + np.unique(_SPACED).astype(int)
# A decision is smoothed over about this many steps, so that no offset is tuned to single rows.
_SMOOTHING = 10.0
# Without a price on moving, a leaf with nothing at stake would run off to either end.
_PRICE_OF_MOVING = 0.01


@dataclass(frozen=True)
class OffsetTables:
    """A *term* is what one leaf adds to one rate; a *rate* is one group's, for one constraint.

    Costs are per unit of weight, and come from each row's chance of a positive label, since
    counting the labels would tune the offsets to noise.

    Attributes
    ----------
    step : the offset of one step, in calibrated logits.
    constraints : each with its slice of the rates.
    leaf_of_term, rate_of_term : (terms,)
    counted : (terms, STEPS), from the labels and the decisions as they would be.
    sampling_error : (terms, STEPS), the part of that by which labels depart from chances.
    expected : (terms, COARSE), from the chances and smoothed decisions.
    cost, smooth_cost : (leaves, STEPS) and (leaves, COARSE).
    unrepaired, worth : the black box's own cost, and how much more one decision for all costs.
    true_rates : from each leaf's offset to the rates, taken from the rows and not from bins.
    """

    step: float
    constraints: dict[Constraint, slice]
    leaf_of_term: Ints
    rate_of_term: Ints
    counted: Floats
    sampling_error: Floats
    expected: Floats
    cost: Floats
    smooth_cost: Floats
    unrepaired: float
    worth: float
    true_rates: Callable[[Floats], Floats]

    @property
    def n_rates(self) -> int:
        return max(int(part.stop) for part in self.constraints.values())

    def shifts(self, choice: Ints) -> Floats:
        """The offsets, in calibrated logits, at these places among STEPS."""
        return np.asarray(self.step * STEPS[choice])

    def rates(self, choice: Ints, table: Floats | None = None) -> Floats:
        """The counted rates, or another table's, where the leaves take these places among STEPS."""
        table = self.counted if table is None else table
        return self.by_rate(table[np.arange(len(table)), choice[self.leaf_of_term]])

    def recounted(self, choice: Ints) -> "OffsetTables | None":
        """Tables that are exact at ``choice``, if the rows break a bound there; otherwise None.

        Bins count decisions exactly, but mean scores only nearly, above all where scores are tied.
        """
        if all(each.rate.quantity != "score" for each in self.constraints):
            return None
        rates = self.true_rates(self.shifts(choice))
        if not any(each.excess(each.value(rates[part])) for each, part in self.constraints.items()):
            return None
        by_term = (rates - self.rates(choice)) / np.bincount(self.rate_of_term)
        return replace(self, counted=self.counted + by_term[self.rate_of_term, None])

    def by_rate(self, terms: Floats) -> Floats:
        return np.bincount(self.rate_of_term, terms, self.n_rates).astype(np.float64)

    def total_cost(self, choice: Ints) -> float:
        return float(self.cost[np.arange(len(choice)), choice].sum())

    def violation(self, rates: Floats) -> Floats:
        """How far in all the rates, along the first axis, lie outside their windows."""
        parts = [each.outside(rates[part]) for each, part in self.constraints.items()]
        return np.asarray(np.sum(parts, axis=0))


def tabulate(
    problem: Problem,
    scale: Scale,
    logits: Floats,
    members: Mapping[int, Ints],
    chances: Floats,
    unrepaired: Floats,
) -> OffsetTables:
    """The tables for calibrated ``logits``, with the leaves in the order of ``members``."""
    sample, n_leaves, boundary = problem.sample, len(members), float(logit(scale.price))
    leaves = np.empty(len(logits), dtype=np.intp)
    for position, rows in enumerate(members.values()):
        leaves[rows] = position
    # In powers of two, so that the last digits of a sum over rows cannot move the grid.
    step = _STEP * 2.0 ** np.clip(np.rint(np.log2(max(logits.std(), 1e-3) / 1.5)), -2, 1)
    bins = np.clip(np.ceil((logits - boundary) / step) + REACH - 1, 0, _BINS - 1).astype(np.intp)
    weights = np.ones(len(logits)) if sample.weights is None else sample.weights
    # By bin and offset: the distance from the boundary, in steps.
    distances = (np.arange(_BINS) - REACH + 0.5)[:, None] + STEPS[COARSE]
    smooth, moved = sigmoid(distances / _SMOOTHING), boundary + step * distances

    slots = leaves * _BINS + bins
    mass, hits = (
        np.bincount(slots, values, n_leaves * _BINS).reshape(n_leaves, _BINS) / weights.sum()
        for values in (weights, weights * chances)
    )
    centres = boundary + step * (np.arange(_BINS) - REACH + 0.5)
    if all(each.rate.quantity == "score" for each in problem.constraints):
        smooth_cost = mass @ softplus(moved) - hits @ moved
        cost, before, worth = between_coarse(smooth_cost), 0.0, np.inf
    else:
        # A false positive costs the price, and a false negative 1 minus it.
        at_stake = scale.price * mass - hits
        toll = mass @ added_loss(centres[:, None], moved) * _PRICE_OF_MOVING
        toll *= 4 * scale.price * (1 - scale.price)
        smooth_cost, cost = at_stake @ smooth + toll, _selected(at_stake) + between_coarse(toll)
        row_costs = (scale.price - chances) * (unrepaired > boundary)
        before = weighted_sum(row_costs, weights) / weights.sum()
        worth = max(min(at_stake.sum(), 0.0) - before, 0.0)

    parts: list[tuple[Array, ...]] = []
    slices, first = {}, 0
    for constraint, (leaf, group, *forms) in _terms(problem, leaves, bins, chances):
        # Both are by term and bin, counted and then expected.
        constants, slopes = np.swapaxes(forms, 0, 1)
        if constraint.rate.quantity == "score":
            exact = slopes @ scale.scores(centres[:, None] + step * STEPS)
            smoothed = slopes[1] @ scale.scores(moved)
        else:
            exact, smoothed = np.array([_selected(each) for each in slopes]), slopes[1] @ smooth
        totals = constants.sum(axis=2, keepdims=True)
        counted, unsmoothed = totals + exact
        parts.append((leaf, first + group, counted, counted - unsmoothed, totals[1] + smoothed))
        slices[constraint] = slice(first, first := first + int(problem.compared[constraint].sum()))
    leaf, rate, counted, sampling_error, expected = map(np.concatenate, zip(*parts, strict=True))

    def true_rates(shifts: Floats) -> Floats:
        scores = scale.scores(logits + shifts.take(leaves))
        return np.hstack([problem.rates(each, scores)[problem.compared[each]] for each in slices])

    costs = cost, smooth_cost, before, worth
    return OffsetTables(
        step, slices, leaf, rate, counted, sampling_error, expected, *costs, true_rates
    )


def _terms(
    problem: Problem, leaves: Ints, bins: Ints, chances: Floats
) -> Iterator[tuple[Constraint, tuple[Ints, Ints, Floats, Floats]]]:
    """Each term's leaf and group, and its constant and slope by bin: counted, then expected."""
    sample, sums = problem.sample, {}
    for constraint, compared in problem.compared.items():
        if not compared.any():
            continue
        groups, n_groups = problem.groups(constraint)
        known = sample.known if constraint.rate.needs_labels else None
        key = None if constraint.kind == "volume" else constraint.attribute, known is None
        if key not in sums:
            pairs = leaves * n_groups + groups
            present = np.flatnonzero(counts := np.bincount(pairs))
            slots = (np.cumsum(counts > 0) - 1).take(pairs) * _BINS + bins
            labels = chances if sample.outcomes is None else sample.outcomes
            weights = np.ones(len(bins)) if sample.weights is None else sample.weights
            weights = weights if known is None else weights * known
            totals = [
                np.bincount(slots, values, len(present) * _BINS).reshape(-1, _BINS)
                for values in (weights, weights * labels, weights * chances)
            ]
            sums[key] = (*np.divmod(present, n_groups), np.array(totals))
        leaf, group, by_bin = sums[key]
        kept = compared[group]
        mass, *positives = by_bin[:, kept]
        group, forms = (np.cumsum(compared) - 1)[group[kept]], []
        for positive in positives:
            counts, *form = np.tensordot(
                constraint.rate.coefficients(), [mass - positive, positive], 1
            )
            total = np.maximum(np.bincount(group, counts.sum(axis=1)), 1e-300)
            forms.append(np.array(form) / total[group, None])
        yield constraint, (leaf[kept], group, forms[0], forms[1])


def _selected(by_bin: Floats) -> Floats:
    """The sum over the bins that each offset lifts above the boundary."""
    return np.cumsum(np.pad(by_bin[:, ::-1], ((0, 0), (1, 0))), axis=1)


def between_coarse(table: Floats, places: Ints | None = None) -> Floats:
    """From the offsets COARSE to all STEPS, or to one of them for each row, by straight lines."""
    rows = np.arange(len(table))
    rows, places = (rows[:, None], np.arange(len(STEPS))) if places is None else (rows, places)
    place = np.interp(places, COARSE, np.arange(len(COARSE)))
    left = np.minimum(place.astype(np.intp), len(COARSE) - 2)
    below, above = table[rows, left], table[rows, left + 1]
    return np.asarray(below + (place - left) * (above - below))
