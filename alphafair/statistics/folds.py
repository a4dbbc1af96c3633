"""Folds for cross-fitting, and whether their wrappers can stand in for the saved one."""

from collections.abc import Sequence

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.sample import Sample
from alphafair.metrics import auc
from alphafair.rates import SELECTION, Rate
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.means import FEW_ROWS, means_by_group, row_weights

# Beyond this, half of the rows fit as good a repair as four fifths, in a quarter of the time.
_MANY_ROWS = 200_000


def fold_count(rows: int) -> int:
    return 2 if rows > _MANY_ROWS else 5


def assign_folds(sample: Sample, fingerprints: Array) -> Ints:
    """Deal each group's positive and negative people evenly into folds, as if at random.

    The rows of one person stay together. The deal follows the rows' contents, not their order or
    their groups' names. ``fingerprints`` are hashes that tell apart rows with the same score.
    """
    cells = 2 * sample.groups.astype(np.int16) + (0 if sample.outcomes is None else sample.outcomes)
    if sample.known is not None:
        cells = 2 * cells + sample.known
    # One key sorts much faster than two: the score's bits, and then the fingerprint's.
    keys = sample.scores.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(32)
    keys |= fingerprints.astype(np.uint64) >> np.uint64(32)
    order = np.argsort(keys)
    if sample.ids is not None:
        # A person is dealt as their lowest-scored row.
        order = order[np.sort(np.unique(sample.ids[order], return_index=True)[1])]
    order = order[np.argsort(cells[order], kind="stable")]
    n_folds = fold_count(len(cells))
    # Dealing in score order would make the folds more alike than new rows will be.
    dealt = np.concatenate(
        [
            (np.random.default_rng(size).permutation(size) + size) % n_folds
            for size in np.bincount(cells[order])
        ]
    )
    people = np.arange(len(cells)) if sample.ids is None else sample.ids
    folds = np.empty(int(people.max()) + 1, dtype=np.intp)
    folds[people[order]] = dealt
    return folds.take(people)


# Rates move in visible steps where this share of the rows has one score.
_LARGE_TIE = 0.02
# Two wrappers count as different if a rate or a gap, or the share selected, differs by this much.
_RATES_APART, _VOLUMES_APART = 0.01, 0.05


def has_large_ties(scores: Floats) -> bool:
    return bool(np.unique_counts(scores).counts.max() > max(_LARGE_TIE * len(scores), 2))


def folds_mislead(
    samples: Sequence[Sample],
    measured: Sequence[Estimates],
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
        counted, large = sample.counted(rate), found.large(rate)
        values = (rate.values(each, sample.outcomes, sample.threshold) for each in scores)
        means = (means_by_group(sample, each, counted).value for each in values)
        return [each if large is None else each[large] for each in means]

    threshold, weights = samples[0].threshold, samples[0].weights
    saved, held_out = (np.average(each > threshold, weights=weights) for each in scores)
    if abs(saved - held_out) > _VOLUMES_APART or (saved in (0, 1) and saved != held_out):
        return True
    problem = Problem(samples[0], samples, constraints)
    for goal in (each for each in constraints if each.kind != "volume"):
        large = measured[goal.attribute].large(goal.rate)
        own, theirs = (goal.excess(problem.reached(goal, each, large)) for each in scores)
        if own > theirs + _RATES_APART:
            return True
    return in_steps and any(
        np.nanmax(np.abs(np.subtract(*rates(attribute, SELECTION)))) > _RATES_APART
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
