"""Fit a wrapper to a table of features. The inputs have been validated by the caller."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.criterion import PaperCriterion
from alphafair.core.growth import Growth, StepKind
from alphafair.core.guarded.grower import grow_guarded
from alphafair.core.paper.leaves import SCORINGS
from alphafair.core.paper.topdown import grow_topdown
from alphafair.core.sample import Sample
from alphafair.core.solvers.tolerance import MIN_COUNTED_ROWS, ToleranceSolver
from alphafair.core.tree import Node, Tree
from alphafair.criteria import CVaR
from alphafair.data.features import Feature, encode_features, find_features, keep_tested
from alphafair.data.grouping import Grouping
from alphafair.data.rows import ScoredRows
from alphafair.errors import AlphaFairError, listing
from alphafair.metrics import gap, group_means
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.settings import PAPER_CLIP, Settings
from alphafair.model.wrapper import FitRecord, Wrapper

_ROUNDING = 1e-9


class Step(NamedTuple):
    group: str | None
    kind: StepKind
    bound: float | None = None


@dataclass(frozen=True)
class Fit:
    """A wrapper, with the growth that led to it."""

    wrapper: Wrapper
    growth: Growth
    staged: bool

    @property
    def steps(self) -> list[Step]:
        """``steps[i]`` is iteration i + 1."""
        names = self.wrapper.grouping.names
        return [
            Step(None if step.group is None else names[step.group], step.kind, step.bound)
            for step in self.growth.steps
        ]

    def staged_scores(
        self, features: pd.DataFrame, scores: Floats, groups: Ints | None
    ) -> Iterator[tuple[Ints | None, Floats]]:
        """From iteration 0 on: the rows that changed (None for all), and a buffer of all scores."""
        if not self.staged:
            raise RuntimeError("Iterations can be replayed only after fit_wrapper(staged=True).")
        columns = encode_features(features, self.wrapper.features)
        return self.growth.replay(columns, scores, self.wrapper.tree_groups(features, groups))


def fit_wrapper(
    rows: ScoredRows, settings: Settings, *, proxy: Proxy | None = None, staged: bool = False
) -> Fit:
    """With ``settings.proxy``, a proxy is fitted unless given."""
    features, labels, scores, weights = rows.features, rows.labels, rows.scores, rows.weights
    grouping, groups = rows.attributes[0]
    if labels is None:
        raise AlphaFairError("A fit needs labels.")
    if weights is not None:
        if not weights.all():
            kept = np.flatnonzero(weights)
            features, labels, scores = features.iloc[kept], labels[kept], scores[kept]
            groups, weights = groups[kept], weights[kept]
        # The floor keeps squared weights from underflowing.
        scaled = np.maximum(weights / weights.max(), 1e-12)
        weights = None if scaled.min() == 1 else scaled
    if settings.proxy and proxy is None:
        proxy = fit_proxy(features, groups, grouping, settings, weights)
    found, columns = find_features(features)
    sample = Sample(
        columns,
        np.asarray(labels, dtype=bool),
        np.asarray(scores, dtype=np.float64),
        proxy.predict(features) if proxy else groups,
        len(grouping.keys),
        weights,
        float(settings.threshold),
    )
    growth, compared = _grow(sample, settings, groups if proxy else None, staged)
    record = _record(settings, len(scores), len(growth.steps), growth.stop_reason)
    if settings.tolerance is not None:
        values = _group_values(sample, growth.tree, groups, settings)
        record = _judged(record, values, compared, grouping, proxy is not None)
    (grown,), tested = keep_tested([growth.grown], found)
    growth = replace(growth, grown=grown)
    wrapper = Wrapper((growth.tree,), tested, grouping, proxy, sample.threshold, record)
    return Fit(wrapper, growth, staged)


def unchanged_wrapper(rows: ScoredRows, settings: Settings, reason: str) -> Wrapper:
    """A wrapper that leaves every score as it is, and stores why."""
    grouping, groups = rows.attributes[0]
    counts = np.bincount(groups, minlength=len(grouping.keys))
    tree = Tree.from_nodes([Node(count) for count in counts.tolist()], range(len(counts)))
    record = replace(_record(settings, len(groups), 0, reason), clip=None)
    features: tuple[Feature, ...] = ()
    # Asked for proxy groups, a user has no group column to give at prediction.
    proxy = None
    if settings.proxy:
        everyone = Tree.from_nodes([Node(len(groups))], [0])
        proxy = Proxy(everyone, features, np.array([counts.argmax()], dtype=np.int16))
    return Wrapper((tree,), features, grouping, proxy, float(settings.threshold), record)


def _grow(
    sample: Sample, settings: Settings, true_groups: Ints | None, staged: bool
) -> tuple[Growth, Bools | None]:
    """The growth and, where offsets were set, which groups were large enough to take part."""
    criterion, clip = settings.criteria[0], settings.effective_clip
    iterations = int(settings.steps)
    if not settings.guarded:
        recipe, scoring = cast(PaperCriterion, criterion), SCORINGS[settings.method]
        options = (clip or PAPER_CLIP, iterations, int(settings.min_leaf), settings.edges)
        return grow_topdown(sample, recipe, scoring, *options), None
    if settings.tolerance is None:
        return grow_guarded(sample, cast(CVaR, criterion).worth_of_gains, clip, iterations), None
    solver = ToleranceSolver(sample, settings.constraints()[0], true_groups)
    return grow_guarded(sample, None, clip, iterations, solver, staged), solver.compared


def _record(settings: Settings, rows: int, iterations: int, reason: str) -> FitRecord:
    criteria = {criterion.name: dict(vars(criterion)) for criterion in settings.criteria}
    clip, constraints = settings.effective_clip, settings.constraints()
    reached = (None,) * len(constraints)
    return FitRecord(
        criteria, settings.method, clip, rows, iterations, reason, constraints, reached
    )


def _group_values(sample: Sample, tree: Tree, true_groups: Ints, settings: Settings) -> Floats:
    """Measured on the finished tree's own output, so that the record cannot flatter it."""
    values = tree.correct(tree.route(sample.columns, sample.groups), sample.scores)
    rate = settings.constraints()[0].rate
    values = rate.values(values, sample.labels, sample.threshold)
    weights, counted = sample.weights, rate.counted(sample.labels)
    if counted is not None:
        weights = counted.astype(np.float64) if weights is None else counted * weights
    return group_means(values, true_groups, sample.n_groups, weights)


def _judged(
    record: FitRecord, values: Floats, compared: Bools | None, grouping: Grouping, proxy: bool
) -> FitRecord:
    """Add the gap reached, and a note for whatever kept the tolerance from being met."""
    tolerance, reached = record.tolerance or 0.0, gap(values)
    names = np.array(grouping.names, dtype=object)
    rows = record.constraints[0].rate.counted_rows
    undefined, notes = np.isnan(values), []
    if undefined.any():
        notes.append(
            f"The gap leaves out {listing(names[undefined])}: with no {rows}, it has no rate."
        )
    if compared is not None and (small := ~compared & ~undefined).any():
        notes.append(
            f"The tolerance was not sought for {listing(names[small])}: "
            f"fewer than {MIN_COUNTED_ROWS} {rows} are too few to set an offset by."
        )
    sought = reached if compared is None else gap(values[compared])
    if sought > tolerance + _ROUNDING:
        if compared is None and proxy:
            cause = "was not met between the true groups, as the recipe sees only predicted ones"
        elif compared is None or not record.iterations:
            cause = f"was not met, as {record.stop_reason}"
        elif proxy:
            cause = "is unreachable through these predicted groups"
        else:
            cause = "is unreachable, as tied scores or small groups move the rates in large steps"
        notes.append(
            f"The tolerance {tolerance:g} {cause}. The gap on the fitting rows is {sought:.4f}."
        )
    if np.isnan(reached):
        return replace(record, notes=tuple(notes))
    met = reached <= tolerance + _ROUNDING
    return replace(record, reached=(reached,), tolerance_met=met, notes=tuple(notes))
