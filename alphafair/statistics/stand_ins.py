"""Whether the folds' wrappers can stand in for the saved one, and its leaves for the groups."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.sample import Sample
from alphafair.metrics import auc, group_means
from alphafair.rates import SELECTION, Rate
from alphafair.statistics.means import row_weights
from alphafair.statistics.measurement import FEW_ROWS, Measurement

# Rates move in visible steps where this share of the rows has one score.
_LARGE_TIE = 0.02
# Two wrappers' rates or gaps differ if they are this far apart, and their volumes differ in kind
# at the second.
_APART, _FAR_APART = 0.01, 0.05


def has_large_ties(scores: Floats) -> bool:
    return bool(np.unique_counts(scores).counts.max() > max(_LARGE_TIE * len(scores), 2))


def folds_mislead(
    samples: Sequence[Sample],
    measured: Sequence[Measurement],
    constraints: Sequence[Constraint],
    scores: tuple[Floats, Floats],
    in_steps: bool,
) -> bool:
    """Whether the held-out scores, pooled, are unlike anything that the saved wrapper does.

    With tied scores, one fold may select a whole tie and the next none of it. Their mixture can
    close a gap that no single wrapper closes. Held-out rows that merely look worse than the
    fitting rows are not misleading: that is what they are for.

    Parameters
    ----------
    samples, measured
        For each attribute.
    scores
        The saved wrapper's on its own rows, and the held-out ones.
    in_steps
        Whether the wrapper only sets a pass mark for each group, among tied scores. Its own rows
        can then hardly flatter it, and any difference is put down to the folds.
    """

    def rates(attribute: int, rate: Rate) -> list[Floats]:
        sample, found = samples[attribute], measured[attribute]
        counted, weights = rate.counted(sample.outcomes), row_weights(sample)
        weights = weights if counted is None else weights * counted
        large = found.large(rate)
        values = (rate.values(each, sample.outcomes, sample.threshold) for each in scores)
        means = (group_means(each, sample.groups, sample.n_groups, weights) for each in values)
        return [each if large is None else each[large] for each in means]

    threshold, weights = samples[0].threshold, samples[0].weights
    saved, held_out = (np.average(each > threshold, weights=weights) for each in scores)
    if abs(saved - held_out) > _FAR_APART or (saved in (0, 1) and saved != held_out):
        return True
    for goal in (each for each in constraints if each.kind != "volume"):
        own, theirs = (goal.excess(goal.value(each)) for each in rates(goal.attribute, goal.rate))
        if own > theirs + _APART:
            return True
    return in_steps and any(
        np.nanmax(np.abs(np.subtract(*rates(attribute, SELECTION)))) > _APART
        for attribute in range(len(samples))
    )


def group_from_leaves(sample: Sample, leaves: Ints) -> float:
    """The AUC with which ``leaves``, of shape (n, trees), pick out the group that they tell best.

    Each tree's evidence is added up, as by naive Bayes. NaN if no group is large enough.
    """
    sizes = np.bincount(sample.groups, minlength=sample.n_groups)
    weights, areas = row_weights(sample), []
    for group in np.flatnonzero(np.minimum(sizes, sizes.sum() - sizes) >= FEW_ROWS):
        member, evidence = sample.groups == group, np.zeros(len(weights))
        for leaf in leaves.T:
            inside, outside = (np.bincount(leaf, weights * side) for side in (member, ~member))
            evidence += np.log((inside + weights.mean()) / (outside + weights.mean())).take(leaf)
        areas.append(auc(member, evidence, weights))
    return max(areas, default=np.nan)
