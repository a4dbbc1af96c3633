"""Fit a wrapper to scored rows, which the caller has validated."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, cast

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.core import chain
from alphafair.core.binning import BinnedTable
from alphafair.core.correction import clip_scores
from alphafair.core.criterion import Criterion, PaperCriterion
from alphafair.core.growth import OUT_OF_ITERATIONS, GrowthStep
from alphafair.core.guarded.repair import GuardedFit, Repaired
from alphafair.core.guarded.scale import decision_scale, probability_scale
from alphafair.core.paper.leaves import SCORINGS
from alphafair.core.paper.topdown import grow_topdown
from alphafair.core.problem import Division, Problem
from alphafair.core.sample import Column, Sample
from alphafair.core.tree import Node, Tree
from alphafair.criteria import CVaR
from alphafair.data.features import Feature, encode_features, find_features, keep_tested
from alphafair.data.rows import ScoredRows
from alphafair.errors import AlphaFairError
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.routing import root_groups
from alphafair.model.settings import PAPER_CLIP, Settings
from alphafair.model.shortfalls import judged
from alphafair.model.wrapper import FitRecord, Wrapper

# From iteration 0 on: the rows that changed (None for all), and a buffer of all scores.
Stages = Iterator[tuple[Ints | None, Floats]]
Replay = Callable[[Sequence[Column], Floats, Ints], Stages]


@dataclass(frozen=True)
class Fit:
    """A wrapper, with the growth that led to it. ``steps[i]`` is iteration i + 1.

    ``trees`` are the wrapper's, but number all the ``features`` that were on offer.
    """

    wrapper: Wrapper
    steps: Sequence[GrowthStep]
    trees: tuple[Tree, ...]
    features: tuple[Feature, ...]
    replay: Replay

    def staged_scores(self, features: pd.DataFrame, scores: Floats, groups: Ints | None) -> Stages:
        """Other rows' scores after each iteration. A guarded fit must have been ``staged``."""
        columns = encode_features(features, self.features)
        return self.replay(columns, scores, self.wrapper.tree_groups(features, groups))


def fit_wrapper(
    rows: ScoredRows, settings: Settings, *, proxy: Proxy | None = None, staged: bool = False
) -> Fit:
    """With ``settings.proxy``, a proxy is fitted unless given."""
    return Fitter(rows, settings, proxy, staged).fit()


def unchanged_wrapper(rows: ScoredRows, settings: Settings, reason: str) -> Wrapper:
    """A wrapper that leaves every score as it is, and stores why."""
    grouping, groups = root_groups(rows.attributes, settings.blind)
    counts = np.bincount(groups, minlength=len(grouping.keys))
    record = replace(_record(rows, settings, 0, reason), clip=None)
    # Asked for proxy groups, a user has no group column to give at prediction.
    commonest = np.array([counts.argmax()], dtype=np.int16)
    proxy = Proxy(_roots_only([len(groups)]), (), commonest) if settings.proxy else None
    trees, attributes = (_roots_only(counts.tolist()),), tuple(a.grouping for a in rows.attributes)
    return Wrapper(trees, (), grouping, proxy, float(settings.threshold), record, None, attributes)


class Fitter:
    """Rows that are encoded and binned once, for many fits: on folds, or under other bounds."""

    def __init__(
        self, rows: ScoredRows, settings: Settings, proxy: Proxy | None = None, staged: bool = False
    ) -> None:
        _require_enough(rows, settings)
        self._settings, self._given_proxy, self._staged = settings, proxy, staged
        self._all_rows, self._roots = rows, root_groups(rows.attributes, settings.blind)
        self._features, self._all_columns = find_features(rows.features)
        self._chosen: Ints | slice = slice(None)
        self._table = BinnedTable(self._all_columns) if settings.guarded else None
        self._prepared: tuple[ScoredRows, Sample, Proxy | None] | None = None
        self._guarded: GuardedFit | None = None

    def on(self, chosen: Ints) -> Self:
        """A fitter for only these rows, such as a fold's."""
        part = copy(self)
        part._chosen, part._prepared, part._guarded = chosen, None, None
        return part

    def scores(self, fit: Fit, chosen: Ints | slice) -> Floats:
        """The fair scores of some rows, by a fit from this fitter or from a part of it."""
        rows, proxy = self._all_rows, fit.wrapper.proxy
        groups = proxy.predict(rows.features.iloc[chosen]) if proxy else self._roots.groups[chosen]
        return chain.transform(fit.trees, self._columns(chosen), groups, rows.scores[chosen])

    def fit(self, criteria: tuple[Criterion, ...] | None = None) -> Fit:
        """``criteria`` stand in for the settings' own, and may differ from them in their bounds."""
        settings = replace(self._settings, criteria=criteria or self._settings.criteria)
        rows, sample, proxy = self._prepared = self._prepared or self._prepare()
        divisions = [Division(groups, len(each.keys)) for each, groups in rows.attributes]
        problem = Problem(sample, divisions, settings.constraints(len(divisions)))
        replay: Replay
        if settings.guarded:
            grown, price = self._grow_guarded(problem, settings)
            replay = partial(_replay, grown, settings.clip)
        else:
            recipe, scoring = cast(PaperCriterion, settings.criteria[0]), SCORINGS[settings.method]
            limits = int(settings.steps), int(settings.min_leaf)
            clip = settings.effective_clip or PAPER_CLIP
            growth = grow_topdown(sample, recipe, scoring, clip, *limits, settings.edges)
            grown, price = Repaired((growth.tree,), growth.steps, [], growth.stop_reason), None
            replay = growth.replay
        grouping, attributes = self._roots.grouping, tuple(a.grouping for a in rows.attributes)
        record = replace(_record(rows, settings, len(grown.steps), grown.stop_reason), price=price)
        tested = keep_tested(grown.trees, self._features)
        wrapper = Wrapper(*tested, grouping, proxy, sample.threshold, record, None, attributes)
        if problem.constraints:
            # Measured on the finished trees' own output, so that the record cannot flatter them.
            fair = chain.transform(grown.trees, sample.columns, sample.groups, sample.scores)
            wrapper = replace(wrapper, fitted=judged(wrapper, problem, fair, grown.conflict))
        return Fit(wrapper, grown.steps, grown.trees, self._features, replay)

    def _columns(self, chosen: Ints | slice) -> list[Column]:
        return [column._replace(values=column.values[chosen]) for column in self._all_columns]

    def _prepare(self) -> tuple[ScoredRows, Sample, Proxy | None]:
        settings, weights = self._settings, self._all_rows.weights
        if weights is not None:
            if not weights[self._chosen].all():
                self._chosen = np.arange(len(weights))[self._chosen][weights[self._chosen] > 0]
            # The floor keeps squared weights from underflowing.
            weights = np.maximum(weights[self._chosen] / weights[self._chosen].max(), 1e-12)
            weights = None if weights.min() == 1 else weights
        # Only a proxy needs the features as a frame, which is slow to take rows from.
        unread = self._all_rows.features.iloc[:, : None if settings.proxy else 0]
        rows = replace(self._all_rows, features=unread).take(self._chosen)
        grouping, groups = self._roots.grouping, self._roots.groups[self._chosen]
        proxy = self._given_proxy
        if settings.proxy:
            proxy = proxy or fit_proxy(rows.features, groups, grouping, settings, weights)
            groups = proxy.predict(rows.features)
        columns, scores = self._columns(self._chosen), np.asarray(rows.scores, dtype=np.float64)
        labels = None if rows.labels is None else np.asarray(rows.labels, dtype=bool)
        threshold, n_groups = float(settings.threshold), len(grouping.keys)
        sample = Sample(columns, labels, scores, groups, n_groups, weights, threshold, rows.ids)
        return rows, sample, proxy

    def _grow_guarded(self, problem: Problem, settings: Settings) -> tuple[Repaired, float | None]:
        """The trees, and the price at which they decide."""
        sample, criterion, clip = problem.sample, settings.criteria[0], settings.effective_clip
        if not settings.steps:
            counts = np.bincount(sample.groups, minlength=sample.n_groups).tolist()
            return Repaired((_roots_only(counts, clip),), [], [], OUT_OF_ITERATIONS), None
        if self._guarded is None:
            if problem.constraints:
                scale = decision_scale(sample, problem.constraints, clip, settings.costs)
            else:
                scale = probability_scale(sample, clip, not isinstance(criterion, CVaR))
            table = cast(BinnedTable, self._table).take(self._chosen, sample.columns)
            limits = int(settings.trees), int(settings.steps), int(settings.min_leaf)
            self._guarded = GuardedFit(
                sample, problem.attributes, table, scale, *limits, self._staged
            )
        guarded = self._guarded
        if problem.constraints:
            priced = sample.outcomes is not None or settings.costs is not None
            return guarded.under(problem.constraints), guarded.scale.price if priced else None
        if isinstance(criterion, CVaR):
            return guarded.for_worst_groups(criterion.worth_of_gains), None
        return guarded.for_calibration(), None


def _require_enough(rows: ScoredRows, settings: Settings) -> None:
    settings.require_labels(rows.labels is not None)
    if len(rows.attributes) > 1 and not settings.guarded:
        raise AlphaFairError(f"The {settings.method} scoring takes one attribute. Use guarded.")


def _replay(
    grown: Repaired, clip: float | None, columns: Sequence[Column], scores: Floats, groups: Ints
) -> Stages:
    if len(grown.stages) < len(grown.steps):
        raise RuntimeError("Iterations can be replayed only after a staged fit.")
    yield None, clip_scores(scores, clip)
    for trees in grown.stages:
        yield None, chain.transform(trees, columns, groups, scores)


def _roots_only(counts: Sequence[int], clip: float | None = None) -> Tree:
    nodes = [Node(count) if clip is None else Node(count, low=-clip, high=clip) for count in counts]
    return Tree.from_nodes(nodes, range(len(counts)))


def _record(rows: ScoredRows, settings: Settings, iterations: int, reason: str) -> FitRecord:
    constraints, costs = settings.constraints(len(rows.attributes)), settings.costs
    return FitRecord(
        {criterion.name: dict(vars(criterion)) for criterion in settings.criteria},
        settings.method,
        settings.effective_clip,
        len(rows.scores),
        iterations,
        reason,
        constraints,
        (None,) * len(constraints),
        most_iterations=settings.iterations and int(settings.iterations),
        most_trees=int(settings.trees),
        blind=bool(settings.blind),
        adverse=bool(settings.adverse),
        costs=None if costs is None else (float(costs[0]), float(costs[1])),
    )
