"""A run's rows: loaded with any shifted data, divided into folds, and scored by the black box."""

import time
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.criteria import CVaR
from alphafair.data.eligibility import without_protected
from alphafair.data.grouping import Attribute
from alphafair.data.rows import ScoredRows
from alphafair.data.spelling import label_of, match_labels
from alphafair.data.values import holds_numbers
from alphafair.datasets import Dataset, shifted_arguments
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.experiment.blackbox import BlackBox
from alphafair.experiment.memo import Memo, refusing_exits, versions
from alphafair.experiment.spec import DataSource, Spec
from alphafair.model.proxy import Proxy, fit_proxy
from alphafair.model.settings import Settings

MIN_ROWS = 10


@dataclass(frozen=True)
class Partition:
    """The rows that train the black box, fit the wrapper and test both, as ascending numbers."""

    blackbox: Ints
    wrapper: Ints
    test: Ints


def split_rows(rows: int, folds: int, seed: int, fold: int) -> Partition:
    """One fold's rows. They depend on nothing else, so all runs on the same data are paired."""
    from sklearn.model_selection import KFold, train_test_split

    splitter = KFold(folds, shuffle=True, random_state=seed)
    training, test = next(islice(splitter.split(np.arange(rows)), fold, None))
    # KFold returns rows in file order, and files are often sorted: shuffle before halving.
    blackbox, wrapper = train_test_split(training, test_size=0.5, random_state=seed)
    return Partition(np.sort(blackbox), np.sort(wrapper), test)


def _split(data: Dataset, spec: Spec, fold: int, memo: Memo) -> Partition:
    rows, needed = len(data.labels), max(spec.folds, MIN_ROWS)
    if rows < needed:
        raise AlphaFairError(
            f"{data.title} has {rows:,} rows, and a run with folds={spec.folds} needs {needed:,}."
        )
    # Remembered, so that a cached run need not import scikit-learn.
    key = rows, spec.folds, spec.seed, fold
    split = memo.given(*key).remember("folds", partial(split_rows, *key))
    if spec.blackbox is None:
        return Partition(split.blackbox[:0], np.union1d(split.blackbox, split.wrapper), split.test)
    return split


@refusing_exits()
def load_data(source: DataSource) -> Dataset:
    # First, so that a mistyped target is not found only after a download.
    targets = {
        name: shifted_arguments(source.name, source.arguments, target)
        for name, target in _shift_names(source.shift_to).items()
    }
    dataset = source.loader(**source.arguments)
    if not isinstance(dataset, Dataset):
        raise AlphaFairError(
            f"dataset={source.name} gave a {type(dataset).__name__}. Its function must return "
            "alphafair.datasets.from_frame(frame, title=..., label=..., groups=[...])."
        )
    if len(names := dataset.grouping.names) == 1:
        warn(f"Every row is in the group {names[0]!r}, so there is no gap to measure.")
    shifts = {}
    for name, arguments in targets.items():
        try:
            shifts[name] = _aligned(source.loader(**arguments), dataset)
        except AlphaFairError as error:
            raise AlphaFairError(f"Cannot shift to {name}: {error}") from error
    return replace(dataset, shifts=shifts).sample(source.rows)


def _shift_names(targets: tuple[str | int, ...]) -> dict[str, str | int]:
    """Name a file by as little of its path as tells it from the others."""
    paths = {PurePath(str(target)): target for target in targets}
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {PurePath(*path.parts[-depth:]).as_posix(): target for path, target in paths.items()}


def _aligned(shifted: Dataset, training: Dataset) -> Dataset:
    columns = training.features.columns
    if missing := [name for name in columns if name not in shifted.features]:
        raise AlphaFairError(f"it lacks the training data's columns {listing(missing)}.")
    features = shifted.features[columns]
    if mixed := [c for c in columns if _kind(features[c]) != _kind(training.features[c])]:
        raise AlphaFairError(
            f"{listing(mixed)} holds {_kind(training.features[mixed[0]])} in one file and "
            f"{_kind(features[mixed[0]])} in the other. "
            "Correct it, or name it in dataset.categorical or dataset.ignore."
        )
    for name in training.features.select_dtypes("category"):
        features[name] = _respelled(features[name], training.features[name].cat.categories)
    groups = training.grouping.encode(shifted.sensitive)
    table = replace(shifted, features=features, grouping=training.grouping, groups=groups)
    # The training rows in another order would be split otherwise, and so leak into the test.
    if len(groups) == len(training.groups) and np.array_equal(
        _row_hashes(table), _row_hashes(training)
    ):
        return replace(training, title=shifted.title)
    return table


def _kind(column: "pd.Series[Any]") -> str:
    if column.dtype.kind == "M":
        return "dates"
    return "numbers" if holds_numbers(column) else "text"


def _respelled(column: "pd.Series[Any]", known: pd.Index) -> pd.Categorical:
    """Categories as the training data spells them, or the black box would not know them."""
    own = pd.Categorical(column)
    found = match_labels(own.categories.to_series(), [str(label_of(value)) for value in known])
    pairs = zip(own.categories, found, strict=True)
    return pd.Categorical(own.map({old: known[at] if at >= 0 else old for old, at in pairs}))


def _row_hashes(table: Dataset) -> Ints:
    rows = table.features.reset_index(drop=True)
    roles = [
        pd.Series(each) for each in (table.labels, table.groups, table.scores) if each is not None
    ]
    whole = pd.concat([rows, *roles], axis="columns")
    return np.sort(pd.util.hash_pandas_object(whole, index=False).to_numpy())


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
        if (spec.blackbox is None) == (data.scores is None):
            raise AlphaFairError(
                "blackbox=given and dataset.score go together, with dataset=file. Give both, or "
                "train a black box and name the column of scores in dataset.ignore."
            )
        self.data, self.title = data, data.title
        self.n_groups = len(data.grouping.names)
        self.split = _split(data, spec, fold, memo)
        self.training_seconds = 0.0
        self._spec = spec
        self._model: Any = None
        self.rows_memo = memo.given(data.identity, spec.folds, spec.seed, fold, spec.settings.proxy)
        self.scores_memo = self.rows_memo.given(spec.config["blackbox"], spec.code.get("blackbox"))
        # The paper's proxy whatever the wrapper, so that all wrappers face the same black box.
        self.proxy = self.proxy_for(Settings((CVaR(),), method="audacious", seed=spec.seed))
        self.parts: dict[Part, ScoredRows] = {}
        self.known_groups: dict[Part, Ints] = {}
        self.wrapper = self._add(WRAPPER, data, self.split.wrapper)
        self.test = self._add(TEST, data, self.split.test)
        # Shifted data is split as the training data is. Should it be the training data itself,
        # its test rows are then the fold's own, and no training row is scored.
        for name, shifted in data.shifts.items():
            self._add(("shift", name), shifted, _split(shifted, spec, fold, memo).test)
        self.shift_identities = [shifted.identity for shifted in data.shifts.values()]

    def proxy_for(self, settings: Settings) -> Proxy | None:
        """Fitted on the black box's rows, so that it errs on the wrapper's as on new ones."""
        if not self._spec.settings.proxy:
            return None

        def fit() -> Proxy:
            rows = self.split.blackbox if self._spec.blackbox else self.split.wrapper
            features = self.data.features_at(rows)
            features = self.readable(features) if settings.guarded else features
            return fit_proxy(features, self.data.groups[rows], self.data.grouping, settings)

        hidden = self._spec.protected if settings.guarded else ()
        return self.rows_memo.given(settings.guarded, hidden).remember("proxies", fit)

    def readable(self, features: pd.DataFrame) -> pd.DataFrame:
        """The features that a wrapper's rules may read."""
        protected, groups = list(self._spec.protected), list(self.data.sensitive.columns)
        reads = not self._spec.settings.hides_groups
        return without_protected(features, protected, groups, reads, "wrapper.blind=true")

    def known_at(self, rows: Ints) -> tuple[pd.DataFrame, Ints]:
        """Some training rows' features, and what is known of their groups."""
        features = self.data.features_at(rows)
        return features, self._known_groups(features, self.data.groups[rows])

    def _known_groups(self, features: pd.DataFrame, groups: Ints) -> Ints:
        return groups if self.proxy is None else self.proxy.predict(features)

    def _train(self, blackbox: BlackBox) -> Any:
        start, rows = time.perf_counter(), self.split.blackbox
        inputs = blackbox.inputs(*self.known_at(rows), self.data.grouping)
        model = blackbox.train(inputs, self.data.labels[rows], self._spec.seed)
        self.training_seconds = time.perf_counter() - start
        return model

    def _predict(self, blackbox: BlackBox, features: pd.DataFrame, known: Ints) -> Floats:
        if self._model is None:
            self._model = self.scores_memo.remember("blackboxes", partial(self._train, blackbox))
        chances = self._model.predict_proba(blackbox.inputs(features, known, self.data.grouping))
        return np.array(chances[:, 1], dtype=np.float64)

    def _add(self, part: Part, table: Dataset, rows: Ints) -> ScoredRows:
        features, groups = table.features_at(rows), table.groups[rows]
        self.known_groups[part] = known = self._known_groups(features, groups)
        if blackbox := self._spec.blackbox:
            memo = self.scores_memo.given(table.identity, part == WRAPPER)
            scores = memo.remember("scores", partial(self._predict, blackbox, features, known))
        else:
            scores = np.asarray(table.scores)[rows]
        labels = table.labels[rows] == 1
        self.parts[part] = ScoredRows(
            features, scores, labels, (Attribute(self.data.grouping, groups),)
        )
        return self.parts[part]


def score_folds(spec: Spec) -> list[ScoredFold]:
    data, memo = load_data(spec.source), Memo(None, (versions(),))
    return [ScoredFold(spec, data, fold, memo) for fold in range(spec.folds)]
