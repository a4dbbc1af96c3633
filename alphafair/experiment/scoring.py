"""One fold's rows with the black box's scores, trained at most once for any number of runs."""

import time
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from alphafair.arrays import Floats, Ints
from alphafair.criteria import CVaR
from alphafair.data.grouping import Attribute
from alphafair.data.rows import ScoredRows
from alphafair.datasets import Dataset
from alphafair.experiment.blackbox import model_inputs
from alphafair.experiment.data import load_data, split
from alphafair.experiment.memo import Memo, versions
from alphafair.experiment.spec import Spec
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.settings import Settings

# The ``split`` and ``shift`` columns of metrics.csv.
Part = tuple[str, str | None]
WRAPPER: Part = ("wrapper", None)
TEST: Part = ("test", None)


def groups_of(rows: ScoredRows) -> Ints:
    """An experiment has one attribute."""
    return rows.attributes[0].groups


def labels_of(rows: ScoredRows) -> Ints:
    return np.array(rows.labels, dtype=np.int64)


class ScoredFold:
    """One fold's rows that the black box has not seen, with its unclipped scores.

    Attributes
    ----------
    wrapper, test : ScoredRows
        The rows that a method is fitted on, and those that it is judged on.
    split : Partition
        Their row numbers in the dataset.
    parts
        Every set of rows that is measured: those two, and the test rows of each shift.
    known_groups
        What the black box and the baselines are told of each part's groups: the true ones, or
        the proxy's guess. Every method is measured by the true ones.
    """

    def __init__(self, spec: Spec, data: Dataset, fold: int, memo: Memo) -> None:
        self.data, self.title = data, data.title
        self.n_groups = len(data.grouping.names)
        self.split = split(data, spec.folds, spec.seed, fold)
        self.training_seconds = 0.0
        self._spec = spec
        self.rows_memo = memo.given(data.identity, spec.folds, spec.seed, fold, spec.settings.proxy)
        self.scores_memo = self.rows_memo.given(spec.config["blackbox"], spec.code.get("blackbox"))
        # The paper's proxy whatever the wrapper, so that all wrappers face the same black box.
        self._proxy = self.proxy_for(Settings((CVaR(),), method="audacious", seed=spec.seed))
        self.parts: dict[Part, ScoredRows] = {}
        self.known_groups: dict[Part, Ints] = {}
        self.wrapper = self._add(WRAPPER, data, self.split.wrapper)
        self.test = self._add(TEST, data, self.split.test)
        # Shifted data is split as the training data is. Should it be the training data itself,
        # its test rows are then the fold's own, and no training row is scored.
        for name, shifted in data.shifts.items():
            self._add(("shift", name), shifted, split(shifted, spec.folds, spec.seed, fold).test)
        self.shift_identities = [shifted.identity for shifted in data.shifts.values()]

    def proxy_for(self, settings: Settings) -> Proxy | None:
        """Fitted on the black box's rows, so that it errs on the wrapper's as on new ones."""
        if not self._spec.settings.proxy:
            return None

        def fit() -> Proxy:
            rows = self.split.blackbox
            features = self.data.features_at(rows)
            return fit_proxy(features, self.data.groups[rows], self.data.grouping, settings)

        return self.rows_memo.given(settings.guarded).remember("proxies", fit)

    def training_inputs(self, rows: Ints) -> pd.DataFrame:
        features = self.data.features_at(rows)
        known = self._known_groups(features, self.data.groups[rows])
        return model_inputs(features, known, self.n_groups)

    def _known_groups(self, features: pd.DataFrame, groups: Ints) -> Ints:
        return groups if self._proxy is None else self._proxy.predict(features)

    def _train(self) -> Pipeline:
        start, rows = time.perf_counter(), self.split.blackbox
        inputs = self.training_inputs(rows)
        model = self._spec.blackbox.train(inputs, self.data.labels[rows], self._spec.seed)
        self.training_seconds = time.perf_counter() - start
        return model

    @cached_property
    def _model(self) -> Pipeline:
        return self.scores_memo.remember("blackboxes", self._train)

    def _add(self, part: Part, table: Dataset, rows: Ints) -> ScoredRows:
        features, groups = table.features_at(rows), table.groups[rows]
        self.known_groups[part] = known = self._known_groups(features, groups)

        def predict() -> Floats:
            chances = self._model.predict_proba(model_inputs(features, known, self.n_groups))
            return np.array(chances[:, 1], dtype=np.float64)

        memo = self.scores_memo.given(table.identity, part == WRAPPER)
        scores, labels = memo.remember("scores", predict), table.labels[rows] == 1
        self.parts[part] = ScoredRows(
            features, scores, labels, (Attribute(self.data.grouping, groups),)
        )
        return self.parts[part]


def score_folds(spec: Spec) -> list[ScoredFold]:
    data, memo = load_data(spec.source), Memo(None, (versions(),))
    return [ScoredFold(spec, data, fold, memo) for fold in range(spec.folds)]
