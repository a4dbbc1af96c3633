"""One fold's rows with the black box's scores, trained at most once for any number of runs."""

import time
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from alphafair.arrays import Floats, Ints
from alphafair.criteria import CVaR
from alphafair.experiment.blackbox import model_inputs
from alphafair.experiment.data import Data, Table
from alphafair.experiment.memo import Memo
from alphafair.experiment.spec import Spec
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.settings import Settings

# The ``split`` and ``shift`` columns of metrics.csv.
Part = tuple[str, str | None]


@dataclass(frozen=True)
class Rows:
    """Rows that the black box has not seen.

    ``groups`` are the true ones, by which every method is measured. ``known_groups`` are what the
    black box and the baselines are told of them: the same, or the proxy's guess. ``index``
    numbers the rows in their data, and ``scores`` are unclipped.
    """

    index: Ints
    features: pd.DataFrame
    labels: Ints
    groups: Ints
    known_groups: Ints
    scores: Floats


class ScoredFold:
    """A fold's ``wrapper`` and ``test`` rows, and the test rows of each of its ``shifts``."""

    def __init__(self, spec: Spec, data: Data, fold: int, memo: Memo) -> None:
        table = data.table
        self.grouping = data.grouping
        self.n_groups = len(data.grouping.names)
        self.table = table
        self.split = table.split(spec.folds, spec.seed, fold)
        self.training_seconds = 0.0
        self._spec = spec
        self.rows_memo = memo.given(
            table.identity, spec.folds, spec.seed, fold, spec.settings.proxy
        )
        self.scores_memo = self.rows_memo.given(spec.config["blackbox"])
        # The paper's proxy whatever the wrapper, so that all wrappers face the same black box.
        self._proxy = self.proxy_for(Settings((CVaR(),), "audacious", seed=spec.seed))
        self.wrapper = self._scored(table, self.split.wrapper, "wrapper")
        self.test = self._scored(table, self.split.test, "test")
        # Shifted data is split as the training data is. Should it be the training data itself,
        # its test rows are then the fold's own, and no training row is scored.
        self.shifts: dict[str, Rows] = {}
        for name, shifted in data.shifts.items():
            rows = shifted.split(spec.folds, spec.seed, fold).test
            self.shifts[name] = self._scored(shifted, rows, "test")
        self.shift_identities = [shifted.identity for shifted in data.shifts.values()]

    @property
    def parts(self) -> dict[Part, Rows]:
        """Every set of rows that is measured."""
        parts: dict[Part, Rows] = {("wrapper", None): self.wrapper, ("test", None): self.test}
        parts.update((("shift", name), rows) for name, rows in self.shifts.items())
        return parts

    def proxy_for(self, settings: Settings) -> Proxy | None:
        """Fitted on the black box's rows, so that it errs on the wrapper's as on new ones."""
        if not self._spec.settings.proxy:
            return None

        def fit() -> Proxy:
            rows = self.split.blackbox
            features = self.table.features_at(rows)
            return fit_proxy(features, self.table.groups[rows], self.grouping, settings)

        return self.rows_memo.given(settings.guarded).remember("proxies", fit)

    def training_inputs(self, rows: Ints) -> pd.DataFrame:
        features = self.table.features_at(rows)
        known = self._known_groups(features, self.table.groups[rows])
        return model_inputs(features, known, self.n_groups)

    def _known_groups(self, features: pd.DataFrame, groups: Ints) -> Ints:
        return groups if self._proxy is None else self._proxy.predict(features)

    def _train(self) -> Pipeline:
        start, rows = time.perf_counter(), self.split.blackbox
        inputs = self.training_inputs(rows)
        model = self._spec.blackbox.train(inputs, self.table.labels[rows], self._spec.seed)
        self.training_seconds = time.perf_counter() - start
        return model

    @cached_property
    def _model(self) -> Pipeline:
        return self.scores_memo.remember("blackboxes", self._train)

    def _scored(self, table: Table, rows: Ints, part: str) -> Rows:
        features, groups = table.features_at(rows), table.groups[rows]
        known = self._known_groups(features, groups)

        def predict() -> Floats:
            chances = self._model.predict_proba(model_inputs(features, known, self.n_groups))
            return np.array(chances[:, 1], dtype=np.float64)

        scores = self.scores_memo.given(table.identity, part).remember("scores", predict)
        return Rows(rows, features, table.labels[rows], groups, known, scores)
