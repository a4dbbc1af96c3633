"""What the methods are asked to do, and the rows that they are given."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from alphafair.datasets import load_acs
from alphafair.experiment import scored_folds

Array = NDArray[Any]

TOLERANCE = 0.02
DATASETS = {"acs": "ACS", "acs_sample": "Employment", "bank": "Bank", "german": "German"}
BLACK_BOXES = {"rf": "random forest", "hgb": "gradient boosting"}

# The census column that each attribute is made from. It is no feature where that is constrained.
_SOURCES = {"young": "AGEP", "age": "AGEP", "sex": "SEX", "race": "RAC1P"}
_AGE_CUTS = [25, 35, 45, 55, 65]
_RACES = ["White", "Black", "Asian"]  # all others are a fourth group


@dataclass(frozen=True)
class Job:
    """``attributes`` are each taken on their own. A blind method may not read them."""

    name: str
    title: str
    criterion: str
    attributes: tuple[str, ...] = ("young",)
    blind: bool = False
    tolerance: float | None = TOLERANCE


ONE_CONSTRAINT = [
    *(
        Job("one", "Equal opportunity", "eoo", tolerance=tolerance)
        for tolerance in (0.005, TOLERANCE, 0.05, 0.1, 0.2)
    ),
    Job("one", "Selection rate", "selection_rate"),
]
CENSUS_JOBS = [
    Job("A", "Equalised odds by age", "equalized_odds"),
    Job("B", "Equal opportunity by age, blind", "eoo", blind=True),
    Job("C", "Selection rate by sex, blind", "selection_rate", ("sex",), blind=True),
    Job("D", "Equalised odds by sex, blind", "equalized_odds", ("sex",), blind=True),
    Job("E", "Equal opportunity by sex and by race", "eoo", ("sex", "race")),
    Job(
        "F", "Calibration by sex, race and age", "calibration", ("sex", "race", "age"), False, None
    ),
]


class Rows(NamedTuple):
    """One fold: its fitting rows, which alone have ``labels``, and then its test rows."""

    features: pd.DataFrame
    groups: pd.DataFrame  # a column of codes for each attribute
    scores: Array
    labels: Array

    @property
    def fitting(self) -> slice:
        return slice(len(self.labels))

    @property
    def intersections(self) -> Array:
        return self.groups.groupby(list(self.groups)).ngroup().to_numpy()


class Answer(NamedTuple):
    """A method's output for all of a fold's rows, and the size of what must be deployed.

    An output is the chance of a positive decision or, for calibration, of a positive outcome.
    """

    outputs: Array
    trees: int = 0
    leaves: int = 0


class Case:
    """A dataset and a black box, in the folds of `alphafair run`."""

    def __init__(self, dataset: str, path: str | None, black_box: str) -> None:
        local = [f"dataset.path={path}"] if path else []
        self._folds = scored_folds([f"dataset={dataset}", f"blackbox={black_box}", *local])
        self._ages = load_acs(path=path).sensitive["age"].to_numpy() if dataset == "acs" else None
        self.title = self._folds[0].title
        self.test_labels = [np.array(fold.test.labels, dtype=np.int64) for fold in self._folds]

    def rows_for(self, job: Job) -> list[Rows]:
        found: list[Rows] = []
        for fold in self._folds:
            parts = fold.wrapper, fold.test
            features = pd.concat([part.features for part in parts], ignore_index=True)
            # concat makes text of a column whose parts have different categories.
            features = features.astype(dict.fromkeys(features.select_dtypes("str"), "category"))
            groups = {"young": np.concatenate([part.attributes[0].groups for part in parts])}
            if self._ages is not None:
                features["AGEP"] = self._ages[np.r_[fold.split.wrapper, fold.split.test]]
                groups |= {
                    "age": np.digitize(features["AGEP"], _AGE_CUTS),
                    "sex": features["SEX"].cat.codes.to_numpy(),
                    "race": pd.Index(_RACES).get_indexer(pd.Index(features["RAC1P"])) + 1,
                }
                features = features.drop(columns=[_SOURCES[name] for name in job.attributes])
            chosen = pd.DataFrame({name: groups[name] for name in job.attributes}, dtype=np.int64)
            scores = np.concatenate([part.scores for part in parts])
            labels = np.array(fold.wrapper.labels, dtype=np.int64)
            found.append(Rows(features, chosen, scores, labels))
        return found
