"""Real scored rows, drawn with replacement to any size."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from alphafair.arrays import Array
from alphafair.datasets import load_acs
from alphafair.experiment import scored_folds
from alphafair.experiment.scoring import ScoredFold

# The census column that each attribute is made from. It is no feature where that is constrained.
_COLUMNS = {"young": "AGEP", "age": "AGEP", "sex": "SEX", "race": "RAC1P"}
_AGE_CUTS = [25, 35, 45, 55, 65]
_RACES = ["White", "Black", "Asian"]  # all others are a fourth group


class Rows(NamedTuple):
    features: pd.DataFrame
    groups: pd.DataFrame  # a column of codes for each attribute
    scores: Array
    labels: Array


@dataclass
class Source:
    """``paths`` has each dataset that can be had, with its local file if there is one."""

    paths: dict[str, str | None]
    max_rows: int

    @property
    def size(self) -> int:
        """The rows of most jobs."""
        return min(10**6, self.max_rows)

    @cached_property
    def census(self) -> ScoredFold:
        return first_fold("acs", self.paths["acs"])

    @cached_property
    def _people(self) -> Rows:
        """The fitting rows, with the exact age and every attribute."""
        rows = fitting_rows(self.census)
        ages = load_acs(path=self.paths["acs"]).sensitive["age"].to_numpy()
        features = rows.features.assign(AGEP=ages[self.census.split.wrapper])
        groups = rows.groups.assign(
            age=np.digitize(features["AGEP"], _AGE_CUTS),
            sex=features["SEX"].cat.codes,
            race=pd.Index(_RACES).get_indexer(pd.Index(features["RAC1P"])) + 1,
        )
        return rows._replace(features=features, groups=groups.astype(np.int64))

    def rows(self, size: int, *attributes: str) -> Rows:
        """Census rows, all with labels. By default the groups are under 25 and from 25."""
        real, random, names = self._people, np.random.default_rng(0), [*attributes] or ["young"]
        drawn = random.integers(len(real.labels), size=size)
        tables = real.features.drop(columns=[_COLUMNS[name] for name in names]), real.groups[names]
        features, groups = (each.iloc[drawn].reset_index(drop=True) for each in tables)
        # A little noise keeps the copies of a row apart, as a real file's rows are.
        scores = expit(logit(real.scores[drawn]) + random.normal(0, 0.01, size))
        return Rows(features, groups, scores, real.labels[drawn])


def first_fold(dataset: str, path: str | None) -> ScoredFold:
    """As `alphafair run` has it, with the paper's forest."""
    return scored_folds([f"dataset={dataset}", *([f"dataset.path={path}"] if path else [])])[0]


def fitting_rows(fold: ScoredFold) -> Rows:
    rows = fold.wrapper
    groups = pd.DataFrame({"young": rows.attributes[0].groups})
    labels = np.array(rows.labels, dtype=np.int64)
    return Rows(rows.features.reset_index(drop=True), groups, rows.scores, labels)


def widened(rows: Rows, width: int) -> Rows:
    """The real features, and then shuffled copies of them."""
    random, real = np.random.default_rng(0), rows.features
    copies = {
        f"copy{extra}": real.iloc[:, extra % real.shape[1]].array[random.permutation(len(real))]
        for extra in range(width - real.shape[1])
    }
    return rows._replace(features=real.join(pd.DataFrame(copies)))


def continuous(rows: Rows) -> Rows:
    """With noise on every number, so that no two are alike and binning must sort."""
    numbers = rows.features.select_dtypes("number")
    noisy = numbers + np.random.default_rng(0).random(numbers.shape)
    return rows._replace(features=rows.features.assign(**noisy))


def as_table(rows: Rows) -> pd.DataFrame:
    return rows.features.join(rows.groups).assign(label=rows.labels, score=rows.scores)
