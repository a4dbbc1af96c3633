"""FairWrapper: a scikit-learn classifier made of a fitted model and an α-tree."""

from collections.abc import Iterable, Mapping, Set
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from alphafair.alpha_tree import AlphaTree
from alphafair.arrays import Array, Floats
from alphafair.criteria import Criteria, parse_criteria
from alphafair.errors import AlphaFairError, listing
from alphafair.model.settings import Settings
from alphafair.options import DEFAULT_THRESHOLD, show_options, with_defaults


class FairWrapper(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fairer classifier around a fitted binary ``model`` with ``predict_proba``.

    The model is never refitted, and a clone shares it. The positive class is ``positive``, or else
    a tuned model's own ``pos_label``, or else the second.
    Prefer ``sensitive``, which names columns of X, to ``sensitive_features=``: cross-validation
    cannot pass the latter to ``predict``.

    Parameters
    ----------
    model : fitted classifier
    threshold : float, optional
        By default that of a ``TunedThresholdClassifierCV`` or ``FixedThresholdClassifier``, and
        for any other model 0.5.
    criterion : str, criterion object, or list of them
        As for :class:`AlphaTree`.
    **options

    Attributes
    ----------
    tree_ : AlphaTree
        The fitted correction, to save, explain or compose.
    classes_ : ndarray of shape (2,)
    """

    def __init__(
        self,
        model: Any,
        *,
        criterion: Criteria = "cvar",
        threshold: float | None = None,
        **options: Any,
    ) -> None:
        own = {"criterion": criterion, "threshold": threshold}
        self.__dict__.update(with_defaults("FairWrapper", options | own), model=model)

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        *,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the α-tree, on rows that the model was not trained on."""
        self._keys = _shared_keys(X) if _is_documents(X) else None
        X = self._checked(X, reset=True)
        classes, labels = self._classes_and_labels(y)
        self._side = self._positive_side(classes)
        scores = self._model_scores(X)
        tree = AlphaTree(**self._tree_parameters()).set_params(positive=None)
        tree.set_output(transform="default")
        if self.threshold is None:
            tuned = None if self.select is not None else self._own_threshold(X, scores, classes)
            tree.set_params(threshold=DEFAULT_THRESHOLD if tuned is None else tuned)
        self.tree_ = tree.fit(
            self._for_tree(X),
            None if labels is None else labels == classes[self._side],
            scores=scores,
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
        )
        self.classes_ = classes
        return self

    def predict_proba(
        self, X: Any, *, sensitive_features: Any = None, accept_changes: bool = False
    ) -> Floats:
        """The fair probabilities of ``classes_``, of shape (n, 2)."""
        check_is_fitted(self, "tree_")
        X = self._checked(X, reset=False)
        scores = self._model_scores(X)
        given = {"sensitive_features": sensitive_features, "accept_changes": accept_changes}
        fair = self.tree_.transform(self._for_tree(X), scores=scores, **given)
        return np.column_stack([1 - fair, fair] if self._side else [fair, 1 - fair])

    def predict(
        self, X: Any, *, sensitive_features: Any = None, accept_changes: bool = False
    ) -> Array:
        """The positive class where its fair probability is above the threshold, else the other."""
        given = {"sensitive_features": sensitive_features, "accept_changes": accept_changes}
        fair = self.predict_proba(X, **given)[:, self._side]
        sides = np.where(fair > self.tree_.threshold_, self._side, 1 - self._side)
        decisions: Array = self.classes_[sides]
        return decisions

    def reasons(self, X: Any, *, sensitive_features: Any = None) -> pd.DataFrame:
        """Each row's old decision and reasons, as `AlphaTree.reasons` gives them."""
        check_is_fitted(self, "tree_")
        X = self._checked(X, reset=False)
        features, scores = self._for_tree(X), self._model_scores(X)
        tree: AlphaTree = self.tree_
        return tree.reasons(features, scores=scores, sensitive_features=sensitive_features)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sensitive_features: Any = None,
    ) -> float:
        """The accuracy of ``predict``."""
        predicted = self.predict(X, sensitive_features=sensitive_features)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def set_params(self, **params: Any) -> Self:
        """Set any parameter but the model's own, which can only be given their present values."""
        nested = {name: params.pop(name) for name in list(params) if name.startswith("model__")}
        present = type(self)(params.get("model", self.model)).get_params()
        changed = [
            name
            for name, value in nested.items()
            if name not in present
            or (value is not present[name] and repr(value) != repr(present[name]))
        ]
        if changed:
            raise AlphaFairError(f"Cannot set {listing(changed)}: the model is never refitted.")
        super().set_params(**params)
        return self

    def _classes_and_labels(self, y: ArrayLike | None) -> tuple[Array, Array | None]:
        if y is None:
            criteria = parse_criteria(self.criterion, self.tolerance, self.min_ratio)
            if Settings(criteria).needs_labels:
                # scikit-learn's checks look for these words.
                raise AlphaFairError("This requires y to be passed, but the target y is None.")
            return np.asarray(getattr(self.model, "classes_", [0, 1])), None
        labels = column_or_1d(y, warn=True)
        kind = type_of_target(labels, input_name="y", raise_unknown=True)
        if kind != "binary":
            raise AlphaFairError(f"Only binary classification is supported, and y is {kind}.")
        found = np.unique(labels)
        classes = np.asarray(getattr(self.model, "classes_", found))
        if len(found) < 2:
            raise AlphaFairError(f"y must hold two classes, but has one class: {listing(found)}.")
        if set(found.tolist()) != set(classes.tolist()):
            raise AlphaFairError(
                f"y holds {listing(found)}, but the model's classes are {listing(classes)}."
            )
        return classes, labels

    def _positive_side(self, classes: Array) -> int:
        """The position of the positive class among ``classes``."""
        positive = self.positive
        if positive is None:
            positive = _own_positive(_last_step(self.model))
        if positive is not None and positive not in classes.tolist():
            raise AlphaFairError(
                f"positive is {positive!r}, but the model's classes are {listing(classes)}."
            )
        return 1 if positive is None else int(classes.tolist().index(positive))

    def _own_threshold(self, X: Any, scores: Floats, classes: Array) -> float | None:
        """The threshold on ``scores`` that gives a tuned model's own decisions."""
        if (stated := _stated_threshold(_last_step(self.model))) is None:
            return None
        # The stated one may be for the other class, or on a decision function's scale.
        positive = np.asarray(self.model.predict(self._for_model(X))) == classes[self._side]
        low, high = scores[~positive].max(initial=0.0), scores[positive].min(initial=1.0)
        # scikit-learn's decisions include the threshold itself, and ours do not.
        candidates = [np.nextafter(stated, 0), stated, 1 - stated, (low + high) / 2]
        if not (found := [float(cut) for cut in candidates if low <= cut < high and cut > 0]):
            raise AlphaFairError(
                "No threshold on predict_proba gives the model's own decisions. Give threshold=."
            )
        return found[0]

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if self._keys is not None:
            return X
        if not hasattr(X, "columns"):
            if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
                X = np.asarray(X, dtype=object)  # or its numbers would become text
            X = check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)
        # Named columns are matched by name, so their order and any extra ones do not matter.
        if reset or not (_is_frame(X) and hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        return X[[name for name in self.feature_names_in_ if name in X.columns]]

    def _for_tree(self, X: Any) -> Any:
        if self._keys is None:
            return X
        return [{key: row.get(key) for key in self._keys} for row in X] if self._keys else None

    def _for_model(self, X: Any) -> Any:
        """X without any sensitive column that the model has never seen."""
        own = list(getattr(self.model, "feature_names_in_", ()))
        return X[own] if own and _is_frame(X) and set(own) <= set(X.columns) else X

    def _model_scores(self, X: Any) -> Floats:
        if not hasattr(self.model, "predict_proba"):
            raise AlphaFairError(
                f"The model, a {type(self.model).__name__}, has no predict_proba. "
                "If you have its scores, use AlphaTree."
            )
        scores = np.asarray(self.model.predict_proba(self._for_model(X)))
        if scores.ndim == 2 and scores.shape[1] > 2:
            raise AlphaFairError(f"The model has {scores.shape[1]} classes; it must have two.")
        if scores.shape[1:] == (2,):
            return scores[:, self._side]
        return scores.ravel() if self._side else 1 - scores.ravel()

    def _tree_parameters(self) -> dict[str, Any]:
        parameters: dict[str, Any] = self.get_params(deep=False)
        return {name: value for name, value in parameters.items() if name != "model"}

    def __sklearn_clone__(self) -> Self:
        # scikit-learn's own clone would forget the model's fit.
        twin = type(self)(self.model, **deepcopy(self._tree_parameters()))
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = deepcopy(self._metadata_request)
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True  # accuracy depends on the wrapped model
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


show_options("FairWrapper", FairWrapper.__init__, FairWrapper)


def _is_frame(X: Any) -> bool:
    """Whether X is a pandas or polars frame. An Arrow table's ``columns`` are not its names."""
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def _is_documents(X: Any) -> bool:
    """Whether each row is a text, a dict or some tokens, which are the model's to make sense of."""
    if hasattr(X, "columns") or issparse(X) or len(getattr(X, "shape", "n")) != 1:
        return False
    first = next(iter(X), None) if isinstance(X, Iterable) else None
    if not isinstance(first, list | tuple | np.ndarray):
        return isinstance(first, str | bytes | Mapping | Set)
    # Rows of one length are a table, unless a column holds them.
    return hasattr(X, "shape") or len(set(map(len, X))) > 1


def _shared_keys(X: Any) -> list[Any]:
    """The keys under which every dict has a single value. Texts and tokens have none."""
    first = next(iter(X))
    keys = first if isinstance(first, Mapping) else ()
    return [key for key in keys if all(key in row and np.ndim(row[key]) == 0 for row in X)]


def _last_step(model: Any) -> Any:
    """The estimator that decides, within a pipeline, a search or a frozen model."""
    if isinstance(model, Pipeline):
        return _last_step(model[-1])
    if isinstance(model, FrozenEstimator):
        return _last_step(model.estimator)
    return _last_step(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def _stated_threshold(model: Any) -> float | None:
    if isinstance(model, TunedThresholdClassifierCV):
        return float(model.best_threshold_)
    if isinstance(model, FixedThresholdClassifier) and model.threshold != "auto":
        return float(model.threshold)
    return None


def _own_positive(model: Any) -> Any:
    if isinstance(model, TunedThresholdClassifierCV):
        # It takes the class from its scorer, and has no public attribute for it.
        return model._curve_scorer._get_pos_label()
    return model.pos_label if isinstance(model, FixedThresholdClassifier) else None
