"""AlphaTree: scores in, fairer scores out."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.chain import invert
from alphafair.criteria import Criteria, parse_criteria
from alphafair.data.arguments import (
    UNNAMED_GROUP,
    Layout,
    as_frame,
    as_labels,
    as_ranged_scores,
    as_scores,
    as_weights,
    find_attributes,
    has_names,
    named_columns,
    typed_features,
    with_blanks,
)
from alphafair.data.eligibility import eligible_rows, without_protected
from alphafair.data.features import require_few_features
from alphafair.data.rows import ScoredRows
from alphafair.data.scores import selecting_threshold
from alphafair.data.screening import screen_features, warn_if_reversed
from alphafair.data.spelling import require_columns
from alphafair.drift import with_snapshot
from alphafair.errors import AlphaFairError, warn
from alphafair.model.composition import compose
from alphafair.model.fitting import fit_wrapper
from alphafair.model.new_rows import Watch
from alphafair.model.record import fitted_keywords
from alphafair.model.settings import Settings
from alphafair.model.storage import load_wrapper, save_wrapper
from alphafair.model.wrapper import Wrapper
from alphafair.options import DEFAULT_THRESHOLD, show_options, with_defaults
from alphafair.reader import WITH_REASONS
from alphafair.reports.wrapper.reasons import Reasons
from alphafair.reports.wrapper.rules import on_scale, score_scale

_ROWS_WATCHED = 10_000  # enough new rows to notice a column that has changed


class AlphaTree(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A small tree that corrects a black box's scores. It needs no access to the model.

    Parameters
    ----------
    criterion : str, criterion object, or list of them
        What to repair: "cvar", "eoo", "sp", "selection_rate", "fpr", "equalized_odds",
        "impact_ratio" or "calibration". Several hold at once.
    threshold : float
        A decision is positive where the score is above it.
    **options

    Attributes
    ----------
    groups_ : tuple of str
        The groups that the tree tells apart.
    threshold_ : float
        The threshold in use, which ``select`` sets.
    gap_ : float or None
        The widest constrained gap on the fitting rows. New rows add noise to it.
    tolerance_met_ : bool or None
        Whether every constraint holds on the fitting rows.
    n_iter_ : int
    stop_reason_ : str
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if X had names.
    """

    def __init__(
        self, criterion: Criteria = "cvar", *, threshold: float = DEFAULT_THRESHOLD, **options: Any
    ) -> None:
        own = {"criterion": criterion, "threshold": threshold}
        self.__dict__.update(with_defaults("AlphaTree", options | own))

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit on rows that the black box was not trained on.

        Parameters
        ----------
        X : table of shape (n, features), or None
            What the tree may test. With None, each group is one leaf.
        y : array of shape (n,), optional
            The true outcomes. "selection_rate", "impact_ratio" and "sp" can do without.
        scores : array of shape (n,)
            The black box's, from 0 to 1.
        sensitive_features : array or table of n rows, optional
            In place of ``sensitive``. Its columns intersect, except those named in ``each``.
        sample_weight : array of shape (n,), optional
            Survey weights: scaling them all changes nothing.
        """
        settings = self._settings()
        values = as_scores(scores, settings.threshold)
        frame = as_frame(X, len(values))
        labels = None if y is None else as_labels(y, len(values), self.positive)
        weights = as_weights(sample_weight, len(values))
        if settings.select is not None:
            cut = selecting_threshold(settings.select, values, weights)
            settings = replace(settings, threshold=cut)
        source, attributes = find_attributes(frame, self.sensitive, self.each, sensitive_features)
        require_few_features(frame.shape[1])
        hidden = [column.name for each in attributes for column in each.grouping.columns]
        protected = named_columns(frame, self.protected)
        reads = not settings.hides_groups
        features = typed_features(frame, self.categorical)
        features = without_protected(features, protected, hidden, reads, "blind=True")
        if labels is not None:
            warn_if_reversed(labels, values)
        rows = ScoredRows(screen_features(features), values, labels, attributes, weights)
        rows, _ = eligible_rows(rows, (), settings.blind, settings.proxy)
        wrapper = with_snapshot(fit_wrapper(rows, settings).wrapper, rows, source)
        wrapper = replace(wrapper, fitted=replace(wrapper.fitted, protected=tuple(protected)))
        for note in wrapper.fitted.notes:
            warn(note)
        apart = () if sensitive_features is None else tuple(source.columns)
        return self._adopt(wrapper, Layout(tuple(frame.columns), has_names(X), apart))

    def transform(
        self,
        X: Any,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        allow_unknown_groups: bool = False,
        original_scale: bool = False,
        accept_changes: bool = False,
    ) -> Floats:
        """The fair scores, of shape (n,). Columns are matched by name.

        A group not seen in ``fit`` is an error, unless ``allow_unknown_groups`` leaves its
        rows as they are. A repair that was fitted with ``score_range`` takes ``scores`` on that
        range, and gives the fair ones from 0 to 1 unless ``original_scale`` is set. A tested
        column that seems blank, recoded or in another unit is an error, unless ``accept_changes``.
        """
        fair = self._fair(X, scores, sensitive_features, allow_unknown_groups, accept_changes)
        return on_scale(fair, score_scale(self.wrapper_)) if original_scale else fair

    def fit_transform(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Floats:
        """``fit``, and then the fair scores of the same rows."""
        given = {"scores": scores, "sensitive_features": sensitive_features}
        self.fit(X, y, sample_weight=sample_weight, **given)
        return self._fair(X, scores, sensitive_features, accept=True)

    def predict(
        self,
        X: Any,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        accept_changes: bool = False,
    ) -> Ints:
        """The fair decisions: 1 where the fair probability is above the threshold, else 0."""
        fair = self._fair(X, scores, sensitive_features, accept=accept_changes)
        return (fair > self.threshold_).astype(np.int64)

    def reasons(self, X: Any, *, scores: ArrayLike, sensitive_features: Any = None) -> pd.DataFrame:
        """``old_decision`` and ``reason_1`` to ``reason_4``, as `apply --reasons` writes them."""
        check_is_fitted(self)
        values = as_ranged_scores(scores, self.threshold_, score_scale(self.wrapper_))
        leaves = self.wrapper_.leaves(*self._rows(X, len(values), sensitive_features))
        words = (each.to_pandas() for each in Reasons(self.wrapper_).of(leaves))
        old = (values > self.threshold_).astype(np.int64)
        table = pd.DataFrame(dict(zip(WITH_REASONS, (old, *words), strict=True)))
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def apply(
        self, X: Any, *, sensitive_features: Any = None, allow_unknown_groups: bool = False
    ) -> Ints:
        """Each row's leaf, as ``rules`` numbers them; −1 for an allowed unknown group.

        The shape is (n,) for one tree, and (n, trees) for a chain.
        """
        check_is_fitted(self)
        n_rows = len(as_frame(sensitive_features if X is None else X, None))
        rows = self._rows(X, n_rows, sensitive_features, allow_unknown_groups)
        leaves = self.wrapper_.leaves(*rows)
        return leaves[:, 0] if leaves.shape[1] == 1 else leaves

    def inverse_transform(
        self,
        X: Any,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        original_scale: bool = False,
    ) -> Floats:
        """From fair ``scores`` back to the black box's, as clipped. Both are on the same scale."""
        check_is_fitted(self)
        scale = score_scale(self.wrapper_) if original_scale else (0.0, 1.0)
        values = as_ranged_scores(scores, self.threshold_, scale)
        leaves = self.wrapper_.leaves(*self._rows(X, len(values), sensitive_features))
        return on_scale(invert(self.wrapper_.trees, leaves, values), scale)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The name of the one column that ``transform`` gives, for ``set_output``."""
        return np.array(["fair_score"], dtype=object)

    def compose(self, then: "AlphaTree") -> "AlphaTree":
        """One fitted AlphaTree that gives the scores of this one followed by ``then``."""
        check_is_fitted(self)
        check_is_fitted(then)
        shared = set(self.wrapper_.grouping.columns) & set(then.wrapper_.grouping.columns)
        if then is not self and any(column.name.startswith(UNNAMED_GROUP) for column in shared):
            warn(
                "Both trees were fitted on unnamed sensitive_features, which are taken to be the "
                "same attribute. If they are not, fit each on a named Series."
            )
        layout = self._layout if self._layout == then._layout else Layout()
        wrapper = compose(self.wrapper_, then.wrapper_)
        return self.from_wrapper(wrapper)._adopt(wrapper, layout)

    def rules(self) -> str:
        """Each leaf's conditions and correction, as `alphafair explain` prints them."""
        from alphafair.reports.wrapper.text import rules_text

        check_is_fitted(self)
        return rules_text(self.wrapper_)

    def to_sql(
        self,
        dialect: str = "duckdb",
        table: str = "scores",
        *,
        score: str | None = None,
        reasons: bool = False,
        original_scale: bool = False,
    ) -> str:
        """One SELECT that adds fair_score, fair_decision and leaf, as `alphafair export` prints.

        Parameters
        ----------
        dialect : str
            "duckdb", "sqlite", "postgres", "mysql", "clickhouse" or "spark".
        table : str
            The table or view. Its columns have the names that they had at fitting.
        score : str, optional
            The column of the black box's scores: by default the one at fitting, or "score".
        reasons, original_scale : bool
            As `--reasons` and `--original-scale`.
        """
        from alphafair.reports.wrapper.sql import wrapper_sql

        check_is_fitted(self)
        return wrapper_sql(
            self.wrapper_, dialect, table, score, reasons=reasons, original_scale=original_scale
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a wrapper file, which the commands read too."""
        check_is_fitted(self)
        save_wrapper(self.wrapper_, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a wrapper file from ``save``, `alphafair fit` or `alphafair run`."""
        return cls.from_wrapper(load_wrapper(path))

    @classmethod
    def from_wrapper(cls, wrapper: Wrapper) -> Self:
        """The estimator around a fitted wrapper, which ``wrapper_`` gives back."""
        return cls(**fitted_keywords(wrapper))._adopt(wrapper, Layout())

    def _settings(self) -> Settings:
        if self.select is not None and self.threshold != DEFAULT_THRESHOLD:
            raise AlphaFairError("select sets the threshold. Give only one of the two.")
        return Settings.taken_from(
            self,
            criteria=parse_criteria(self.criterion, self.tolerance, self.min_ratio),
            seed=int(check_random_state(self.random_state or 0).randint(2**31 - 1)),
        )

    def _adopt(self, wrapper: Wrapper, layout: Layout) -> Self:
        self.wrapper_, self._layout = wrapper, layout
        self.groups_, self.threshold_ = wrapper.grouping.names, wrapper.threshold
        self.gap_, self.tolerance_met_ = wrapper.fitted.gap, wrapper.fitted.tolerance_met
        self.n_iter_, self.stop_reason_ = wrapper.fitted.iterations, wrapper.fitted.stop_reason
        self.__dict__.pop("feature_names_in_", None)  # an earlier fit's
        if layout.columns is not None:
            self.n_features_in_ = len(layout.columns)
            if layout.named:
                self.feature_names_in_ = np.array(layout.columns, dtype=object)
        return self

    def _fair(
        self,
        X: Any,
        scores: ArrayLike,
        given: Any,
        allow_unknown: bool = False,
        accept: bool = False,
    ) -> Floats:
        """As ``transform``, but an array whatever ``set_output`` says."""
        check_is_fitted(self)
        values = as_ranged_scores(scores, self.threshold_, score_scale(self.wrapper_))
        frame, groups = self._rows(X, len(values), given, allow_unknown, accept)
        return self.wrapper_.transform(frame, values, groups)

    def _rows(
        self, X: Any, n_rows: int, given: Any, allow_unknown: bool = False, accept: bool = True
    ) -> tuple[pd.DataFrame, Ints | None]:
        """The features, and the groups if the wrapper reads them."""
        wrapper, frame = self.wrapper_, self._layout.features(X, n_rows)
        require_columns(frame, wrapper.feature_columns)
        if wrapper.columns and wrapper.columns.missing and n_rows:
            frame = with_blanks(frame, wrapper.all_features, wrapper.columns.missing)
        source, groups = frame, None
        if wrapper.group_columns:
            source = self._layout.sensitive(frame, given, wrapper.grouping)
            groups = wrapper.grouping.encode(source, allow_unknown=allow_unknown)
        if n_rows > 1:  # a single row cannot show a change, and scoring it must stay quick
            some = slice(None, None, max(n_rows // _ROWS_WATCHED, 1))
            watch = Watch(wrapper).add(frame.iloc[some], source.iloc[some])
            watch.report(accept, "accept_changes=True")
        return frame, groups


show_options("AlphaTree", AlphaTree.__init__, AlphaTree)
