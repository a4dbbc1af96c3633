"""Fit a wrapper to scored rows, which the caller has validated."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import prod
from typing import Self, cast

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.core import chain
from alphafair.core.binning import BinnedTable
from alphafair.core.constraint import Criterion, PaperCriterion, Problem
from alphafair.core.growth import OUT_OF_ITERATIONS, Growth, GrowthStep, Replay
from alphafair.core.guarded.grower import Splitting
from alphafair.core.guarded.quadratic import one_blas_thread
from alphafair.core.guarded.repair import ProbabilityFit
from alphafair.core.guarded.scale import decision_scale, probability_scale
from alphafair.core.guarded.solver import Plan, Solver
from alphafair.core.paper import SCORINGS, TopDown
from alphafair.core.sample import Column, Sample
from alphafair.core.tree import Tree
from alphafair.criteria import CVaR
from alphafair.data.features import Feature, encode_features, find_features, keep_tested
from alphafair.data.grouping import EVERYONE, MAX_GROUPS, Attribute, all_combinations, intersect
from alphafair.data.rows import ScoredRows
from alphafair.errors import AlphaFairError, listing
from alphafair.files.table import name_key
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.record import judged, new_record
from alphafair.model.settings import PAPER_CLIP, Settings
from alphafair.model.wrapper import Wrapper


@dataclass(frozen=True)
class Fit:
    """A wrapper, with the growth that led to it, whose trees number all ``features`` on offer."""

    wrapper: Wrapper
    growth: Growth
    features: tuple[Feature, ...]

    @property
    def steps(self) -> Sequence[GrowthStep]:
        """``steps[i]`` is iteration i + 1."""
        return self.growth.steps

    def staged_scores(self, features: pd.DataFrame, scores: Floats, groups: Ints | None) -> Replay:
        """Other rows' scores after each iteration. A guarded fit must have been ``staged``."""
        columns = encode_features(features, self.features)
        roots = self.wrapper.tree_groups(features, groups)
        return self.growth.replay(columns, roots, scores, self.wrapper.fitted.clip)


def fit_wrapper(
    rows: ScoredRows, settings: Settings, *, proxy: Proxy | None = None, staged: bool = False
) -> Fit:
    """With ``settings.proxy``, a proxy is fitted unless given."""
    return Fitter(rows, settings, proxy, staged).fit()


def unchanged_wrapper(rows: ScoredRows, settings: Settings, reason: str) -> Wrapper:
    """A wrapper that leaves every score as it is, and stores why."""
    grouping, groups = root_groups(rows.attributes, settings.blind)
    counts = np.bincount(groups, minlength=len(grouping.keys))
    record = replace(new_record(rows, settings, 0, reason), clip=None)
    # A user who asked for a proxy has no group column later, so a constant proxy is stored.
    commonest = np.array([counts.argmax()], dtype=np.int16)
    proxy = Proxy(Tree.unchanging([len(groups)]), (), commonest) if settings.proxy else None
    trees = (Tree.unchanging(counts.tolist()),)
    attributes = tuple(each.grouping for each in rows.attributes)
    return Wrapper(trees, (), grouping, proxy, float(settings.threshold), record, None, attributes)


class Fitter:
    """Rows that are encoded and binned once, for many fits: on folds, or under other bounds."""

    def __init__(
        self, rows: ScoredRows, settings: Settings, proxy: Proxy | None = None, staged: bool = False
    ) -> None:
        settings.require_labels(rows.labels is not None)
        if len(rows.attributes) > 1 and not settings.guarded:
            raise AlphaFairError(f"The {settings.method} scoring takes one attribute. Use guarded.")
        self._settings, self._given_proxy, self._staged = settings, proxy, staged
        self._all_rows, self._roots = rows, root_groups(rows.attributes, settings.blind)
        self._features, self._all_columns = find_features(rows.features)
        self._chosen: Ints | slice = slice(None)
        self._table = BinnedTable(self._all_columns) if settings.guarded else None
        self._prepared: tuple[ScoredRows, Sample, Proxy | None] | None = None
        self._solver: Solver | None = None
        self._monotone = _monotone_features(settings, self._features)

    def on(self, chosen: Ints) -> Self:
        """A fitter for only these rows, such as a fold's."""
        part = copy(self)
        part._chosen, part._prepared, part._solver = chosen, None, None
        return part

    def scores(self, fit: Fit, chosen: Ints | slice) -> Floats:
        """The fair scores of some rows, by a fit from this fitter or from a part of it."""
        rows, proxy = self._all_rows, fit.wrapper.proxy
        groups = proxy.predict(rows.features.iloc[chosen]) if proxy else self._roots.groups[chosen]
        return chain.transform(fit.growth.trees, self._columns(chosen), groups, rows.scores[chosen])

    def fit(self, criteria: tuple[Criterion, ...] | None = None) -> Fit:
        """``criteria`` stand in for the settings' own, and may differ from them in their bounds."""
        settings = replace(self._settings, criteria=criteria or self._settings.criteria)
        rows, sample, proxy = self._prepared = self._prepared or self._prepare()
        by_attribute = [replace(sample, groups=g, n_groups=len(a.keys)) for a, g in rows.attributes]
        problem = Problem(sample, by_attribute, settings.constraints(len(by_attribute)))
        grown, price = self._grow(problem, settings)
        grouping, attributes = self._roots.grouping, tuple(a.grouping for a in rows.attributes)
        record = new_record(rows, settings, len(grown.steps), grown.stop_reason)
        record = replace(record, price=price)
        tested = keep_tested(grown.trees, self._features)
        wrapper = Wrapper(*tested, grouping, proxy, sample.threshold, record, None, attributes)
        if problem.constraints:
            # The record is measured on the trees' own output, and not taken from the solver.
            fair = chain.transform(grown.trees, sample.columns, sample.groups, sample.scores)
            wrapper = replace(wrapper, fitted=judged(wrapper, problem, fair, grown))
        return Fit(wrapper, grown, self._features)

    def _columns(self, chosen: Ints | slice) -> list[Column]:
        return [column._replace(values=column.values[chosen]) for column in self._all_columns]

    def _prepare(self) -> tuple[ScoredRows, Sample, Proxy | None]:
        settings, weights = self._settings, self._all_rows.weights
        known, constraints = self._all_rows.known, settings.constraints()
        on_outcomes = all(each.rate.needs_labels for each in constraints)
        if known is not None and on_outcomes and not (settings.guarded and constraints):
            # A loss, or the paper's eoo, has no use for a row without an outcome.
            weights = np.where(known, 1.0 if weights is None else weights, 0.0)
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
        known = None if rows.known is None or rows.known.all() else rows.known
        about = weights, threshold, rows.ids, known
        strata = rows.strata.groups if rows.strata else None
        sample = Sample(columns, labels, scores, groups, n_groups, *about, strata=strata)
        return rows, sample, proxy

    def _grow(self, problem: Problem, settings: Settings) -> tuple[Growth, float | None]:
        """The trees, and the price at which they decide."""
        sample, criterion, clip = problem.sample, settings.criteria[0], settings.effective_clip
        steps, min_leaf = int(settings.steps), int(settings.min_leaf)
        if not settings.guarded:
            recipe, scoring = cast(PaperCriterion, criterion), SCORINGS[settings.method]
            grower = TopDown(sample, recipe, scoring, clip or PAPER_CLIP, min_leaf, settings.edges)
            return grower.grow(steps), None
        if not steps:
            counts = np.bincount(sample.groups, minlength=sample.n_groups).tolist()
            return Growth((Tree.unchanging(counts, clip),), [], OUT_OF_ITERATIONS, []), None
        table = cast(BinnedTable, self._table).take(self._chosen, sample.columns)
        splitting = Splitting(table, min_leaf, in_chain=settings.trees > 1)
        if problem.constraints:
            solver = self._solver = self._solver or self._new_solver(problem, splitting)
            priced = sample.outcomes is not None or settings.costs is not None
            with one_blas_thread():
                parts = [part for each in problem.constraints for part in problem.parts(each)]
                return solver.under(parts), solver.scale.price if priced else None
        scale = probability_scale(sample, clip, not isinstance(criterion, CVaR))
        mending = ProbabilityFit(sample, splitting, scale, int(settings.trees), steps)
        if isinstance(criterion, CVaR):
            return mending.for_worst_groups(criterion.worth_of_gains, self._staged), None
        return mending.for_calibration(problem.attributes), None

    def _new_solver(self, problem: Problem, splitting: Splitting) -> Solver:
        settings, sample = self._settings, problem.sample
        scale = decision_scale(
            sample, problem.constraints, settings.effective_clip, settings.costs, settings.only_help
        )
        plan = Plan(
            settings.bounds,
            float(settings.margin),
            lines=int(settings.lines) if settings.method == "scorecard" else None,
            trees=int(settings.trees),
            steps=int(settings.steps),
            hidden=settings.hides_groups,
            monotone=self._monotone,
            staged=self._staged,
        )
        return Solver(problem, splitting, scale, plan)


def _monotone_features(settings: Settings, features: Sequence[Feature]) -> dict[int, int]:
    """By a feature's position: 1 if its points may only rise, and −1 if they may only fall."""
    positions = {name_key(feature.name): at for at, feature in enumerate(features)}
    found = {}
    for name, way in settings.directions.items():
        if (at := positions.get(name_key(name))) is None:
            offered = listing(feature.name for feature in features) or "none"
            raise AlphaFairError(f"monotone names {name!r}, and the features are {offered}.")
        if features[at].categories is not None:
            raise AlphaFairError(f"{name!r} holds categories, which have no order for monotone.")
        found[at] = 1 if way == "up" else -1
    return found


def root_groups(attributes: Sequence[Attribute], blind: bool) -> Attribute:
    """One root for a blind wrapper, and otherwise one for each intersection of the attributes."""
    n_rows = len(attributes[0].groups)
    if blind:
        return Attribute(EVERYONE, np.zeros(n_rows, dtype=np.int8))
    if len(attributes) == 1:
        return attributes[0]
    seen, groups = intersect(attributes, n_rows)
    if seen.cuts_a_column_twice:
        raise AlphaFairError(
            "One column is cut into bands in two ways, and a wrapper can read only one. "
            "Use the same cuts, or a blind wrapper."
        )
    if len(seen.keys) > MAX_GROUPS:
        raise AlphaFairError(
            f"{listing(column.name for column in seen.columns)} occur in over {MAX_GROUPS} "
            "combinations, the limit for a wrapper that reads them. "
            "Merge rare values, or use a blind wrapper."
        )
    # A combination of known values that happens to have no row should not be an unknown group.
    groupings = [attribute.grouping for attribute in attributes]
    few = prod(len(grouping.keys) for grouping in groupings) <= MAX_GROUPS
    roots = all_combinations(groupings) if few else seen
    return Attribute(roots, roots.numbers_for(seen)[groups])
