"""FairWrapper: a scikit-learn classifier made of a fitted model and an α-tree."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from alphafair.alpha_tree import AlphaTree
from alphafair.arrays import Array, Floats
from alphafair.data.arguments import Columns
from alphafair.errors import AlphaFairError, listing


class FairWrapper(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A fairer classifier round a fitted binary ``model`` with ``predict_proba``.

    The model is never refitted, and a clone shares it. Its second class is the positive one.
    The other parameters are those of :class:`AlphaTree`. Prefer ``sensitive``, which names
    columns of X, to ``sensitive_features=``: cross-validation cannot pass the latter to
    ``predict``.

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
        criterion: str = "cvar",
        method: str = "guarded",
        iterations: int = 32,
        tolerance: float | None = None,
        threshold: float = 0.5,
        clip: float | None = None,
        proxy: bool = False,
        random_state: int | np.random.RandomState | None = None,
        sensitive: Columns = None,
        categorical: Columns = None,
    ) -> None:
        self.model = model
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

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Fit the α-tree, on rows that the model was not trained on."""
        X = self._checked(X, reset=True)
        if y is None:
            raise AlphaFairError("FairWrapper requires y to be passed, but the target y is None.")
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
        self.tree_ = AlphaTree(**self._tree_parameters()).fit(
            X,
            labels == classes[1],
            scores=self._model_scores(X),
            sensitive_features=sensitive_features,
            sample_weight=sample_weight,
        )
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any, *, sensitive_features: Any = None) -> Floats:
        """The fair probabilities of ``classes_``, of shape (n, 2)."""
        check_is_fitted(self, "tree_")
        X = self._checked(X, reset=False)
        scores = self._model_scores(X)
        fair = self.tree_.transform(X, scores=scores, sensitive_features=sensitive_features)
        return np.column_stack([1 - fair, fair])

    def predict(self, X: Any, *, sensitive_features: Any = None) -> Array:
        """The second class where its fair probability is above the threshold, else the first."""
        fair = self.predict_proba(X, sensitive_features=sensitive_features)[:, 1]
        return self.classes_[(fair > self.tree_.threshold).astype(np.intp)]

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
        if nested := [name for name in params if name.startswith("model__")]:
            raise AlphaFairError(f"Cannot set {listing(nested)}: the model is never refitted.")
        super().set_params(**params)
        return self

    def _checked(self, X: Any, *, reset: bool) -> Any:
        if not hasattr(X, "columns"):
            if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
                X = np.asarray(X, dtype=object)  # or its numbers would become text
            X = check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False)
        # Named columns are matched by name, so their order and any extra ones do not matter.
        if reset or not (isinstance(X, pd.DataFrame) and hasattr(self, "feature_names_in_")):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return X
        known = [name for name in self.feature_names_in_ if name in X.columns]
        return X[known]

    def _model_scores(self, X: Any) -> Floats:
        if not hasattr(self.model, "predict_proba"):
            raise AlphaFairError(
                f"The model, a {type(self.model).__name__}, has no predict_proba. "
                "If you have its scores, use AlphaTree."
            )
        # X may hold a sensitive column that the model has never seen.
        own = list(getattr(self.model, "feature_names_in_", ()))
        if own and isinstance(X, pd.DataFrame) and set(own) <= set(X.columns):
            X = X[own]
        scores = np.asarray(self.model.predict_proba(X))
        if scores.ndim == 2 and scores.shape[1] > 2:
            raise AlphaFairError(f"The model has {scores.shape[1]} classes; it must have two.")
        return scores[:, -1] if scores.ndim == 2 else scores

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
        tags.classifier_tags.poor_score = True  # accuracy is the model's to give
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags
