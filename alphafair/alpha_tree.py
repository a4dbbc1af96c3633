"""AlphaTree: scores in, fairer scores out."""

import os
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from alphafair.arrays import Floats, Ints
from alphafair.core.composition import invert
from alphafair.criteria import parse_criteria
from alphafair.data.arguments import (
    UNNAMED_GROUP,
    Columns,
    as_frame,
    as_labels,
    as_scores,
    as_weights,
    find_sensitive,
    has_names,
    typed_features,
)
from alphafair.data.features import require_few_features
from alphafair.data.grouping import find_groups
from alphafair.data.layout import Layout
from alphafair.data.rows import Attribute, ScoredRows
from alphafair.data.screening import screen_features, warn_if_reversed
from alphafair.errors import warn
from alphafair.model.composition import compose
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings
from alphafair.model.storage import load_wrapper, save_wrapper
from alphafair.model.wrapper import Wrapper


class AlphaTree(BaseEstimator):  # type: ignore[misc]
    """A small tree that corrects a black box's scores. It needs no access to the model.

    Parameters
    ----------
    criterion : {"cvar", "eoo", "sp", "selection_rate", "fpr"}
        What to repair. The last two need the guarded method.
    method : {"guarded", "conservative", "audacious"}
        Our extension, or one of the paper's two scorings.
    iterations : int
        The most steps of growth.
    tolerance : float, optional
        The gap allowed: by default 0.02 for guarded, and for the paper's scorings 0.05 ("eoo")
        or 0.01 ("sp"). "cvar" takes none.
    threshold : float
        A decision is positive where the score is above it.
    clip : float, optional
        The paper's B, the bound on the black box's logits: by default 1 for the paper's
        scorings, and none for guarded.
    proxy : bool
        Predict the groups from X, so that new rows need no sensitive attribute.
    random_state : int, optional
        Breaks ties in the proxy's tree. Nothing else is random, and None acts as 0.
    sensitive : str, int or list of them, optional
        The columns of X that hold the groups; "age:25,50" makes bands. They are no features.
    categorical : str, int or list of them, optional
        Numeric columns of X that are codes. Text, boolean and category columns need no naming.
    positive : optional
        The label that a high score predicts, unless y is 0/1, -1/1, no/yes or False/True.

    Attributes
    ----------
    groups_ : tuple of str
    gap_ : float or None
        The criterion's gap on the fitting rows. New rows add noise to it.
    tolerance_met_ : bool or None
    n_iter_ : int
    stop_reason_ : str
    """

    def __init__(
        self,
        criterion: str = "cvar",
        *,
        method: str = "guarded",
        iterations: int = 32,
        tolerance: float | None = None,
        threshold: float = 0.5,
        clip: float | None = None,
        proxy: bool = False,
        random_state: int | np.random.RandomState | None = None,
        sensitive: Columns = None,
        categorical: Columns = None,
        positive: object = None,
    ) -> None:
        self.criterion = criterion
        self.method = method
        self.iterations = iterations
        self.tolerance = tolerance
        self.threshold = threshold
        self.clip = clip
        self.proxy = proxy
        self.random_state = random_state
        self.sensitive = sensitive
        self.categorical = categorical
        self.positive = positive

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit on rows that the black box was not trained on.

        X is a DataFrame or an array of shape (n, features), or None for one leaf per group.
        Several columns of ``sensitive_features`` intersect. Weights are survey weights:
        scaling them all changes nothing.
        """
        settings = Settings(
            parse_criteria(self.criterion, self.tolerance),
            self.method,
            self.iterations,
            self.threshold,
            self.clip,
            self.proxy,
            int(check_random_state(self.random_state or 0).randint(2**31 - 1)),
        )
        values = as_scores(scores, settings.threshold)
        frame = as_frame(X, len(values))
        labels = as_labels(y, len(values), self.positive)
        weights = as_weights(sample_weight, len(values))
        grouping, groups = find_groups(*find_sensitive(frame, self.sensitive, sensitive_features))
        require_few_features(frame.shape[1])
        features = typed_features(frame, self.categorical).drop(
            columns=[column.name for column in grouping.columns], errors="ignore"
        )
        warn_if_reversed(labels, values)
        features = screen_features(features, labels)
        fit = fit_wrapper(
            ScoredRows(features, values, labels, (Attribute(grouping, groups),), weights), settings
        )
        for note in fit.wrapper.fitted.notes:
            warn(note)
        layout = Layout(tuple(frame.columns), has_names(X), sensitive_features is not None)
        return self._adopt(fit.wrapper, layout)

    def transform(
        self,
        X: Any,
        *,
        scores: ArrayLike,
        sensitive_features: Any = None,
        allow_unknown_groups: bool = False,
    ) -> Floats:
        """The fair probabilities, of shape (n,). Columns are matched by name.

        A group not seen in ``fit`` is an error, unless ``allow_unknown_groups`` leaves its
        rows as they are.
        """
        check_is_fitted(self)
        values = as_scores(scores, self.wrapper_.threshold)
        leaves = self._leaves(X, len(values), sensitive_features, allow_unknown_groups)
        return self.wrapper_.correct(leaves, values)

    def predict(self, X: Any, *, scores: ArrayLike, sensitive_features: Any = None) -> Ints:
        """The fair decisions: 1 where the fair probability is above the threshold, else 0."""
        fair = self.transform(X, scores=scores, sensitive_features=sensitive_features)
        return (fair > self.wrapper_.threshold).astype(np.int64)

    def apply(
        self, X: Any, *, sensitive_features: Any = None, allow_unknown_groups: bool = False
    ) -> Ints:
        """Each row's leaf, as ``rules`` numbers them; −1 for an allowed unknown group."""
        check_is_fitted(self)
        n_rows = len(as_frame(sensitive_features if X is None else X, None))
        return self._leaves(X, n_rows, sensitive_features, allow_unknown_groups)[:, 0]

    def inverse_transform(
        self, X: Any, *, scores: ArrayLike, sensitive_features: Any = None
    ) -> Floats:
        """From fair ``scores`` back to the black box's, as clipped."""
        check_is_fitted(self)
        values = as_scores(scores, self.wrapper_.threshold)
        leaves = self._leaves(X, len(values), sensitive_features, allow_unknown=False)
        return invert(self.wrapper_.trees, leaves, values)

    def compose(self, then: "AlphaTree") -> "AlphaTree":
        """One fitted tree that gives the same scores as this one followed by ``then``."""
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
        from alphafair.reports.explain.terminal import rules_text

        check_is_fitted(self)
        return rules_text(self.wrapper_)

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
        """The estimator round a fitted wrapper, which ``wrapper_`` gives back."""
        record = wrapper.fitted
        tree = cls(
            record.criterion,
            method=record.method,
            tolerance=record.tolerance,
            threshold=wrapper.threshold,
            clip=record.clip,
            proxy=wrapper.proxy is not None,
        )
        return tree._adopt(wrapper, Layout())

    def _adopt(self, wrapper: Wrapper, layout: Layout) -> Self:
        self.wrapper_, self._layout = wrapper, layout
        self.groups_ = wrapper.grouping.names
        self.gap_, self.tolerance_met_ = wrapper.fitted.gap, wrapper.fitted.tolerance_met
        self.n_iter_, self.stop_reason_ = wrapper.fitted.iterations, wrapper.fitted.stop_reason
        return self

    def _leaves(self, X: Any, n_rows: int, sensitive_features: Any, allow_unknown: bool) -> Ints:
        wrapper, frame = self.wrapper_, self._layout.features(X, n_rows)
        if wrapper.proxy:
            return wrapper.leaves(frame, None)
        source = self._layout.sensitive(frame, sensitive_features, wrapper.grouping)
        return wrapper.leaves(frame, wrapper.grouping.encode(source, allow_unknown=allow_unknown))
