"""Real scored rows, drawn with replacement to any size."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from alphafair.datasets import Dataset, load_acs
from alphafair.experiment import scored_folds

# The census column that each attribute is made from. It is no feature where that is constrained.
_COLUMNS = {"young": "AGEP", "sex": "SEX", "race": "RAC1P"}
_RACES = ["White", "Black", "Asian"]  # all others are a fourth group


@dataclass
class Source:
    path: str | None
    max_rows: int

    @property
    def size(self) -> int:
        """The rows of most jobs."""
        return min(10**6, self.max_rows)

    @property
    def overrides(self) -> list[str]:
        """What tells `alphafair run` of this data."""
        local = [f"dataset.path={Path(self.path).expanduser().resolve()}"] if self.path else []
        return ["dataset=acs", *local]

    @cached_property
    def census(self) -> Dataset:
        return load_acs(path=self.path)

    @cached_property
    def _people(self) -> pd.DataFrame:
        """The fitting rows of the experiment's first fold, with the exact age."""
        fold = scored_folds(self.overrides)[0]
        rows, ages = fold.wrapper, self.census.sensitive["age"].to_numpy()[fold.split.wrapper]
        return rows.features.assign(
            AGEP=ages,
            young=(ages < 25).astype(np.int64),
            sex=rows.features["SEX"].cat.codes,
            race=pd.Index(_RACES).get_indexer(pd.Index(rows.features["RAC1P"])) + 1,
            label=np.array(rows.labels, dtype=np.int64),
            score=rows.scores,
        )

    def rows(self, size: int, *attributes: str) -> pd.DataFrame:
        """Features, the attributes (by default ``young``), ``label`` and ``score``."""
        names, random = attributes or ("young",), np.random.default_rng(0)
        unused = [column if name in names else name for name, column in _COLUMNS.items()]
        drawn = self._people.drop(columns=unused).sample(
            size, replace=True, random_state=random, ignore_index=True
        )
        # A little noise keeps the copies of a row apart, as a real file's rows are.
        return drawn.assign(score=expit(logit(drawn["score"]) + random.normal(0, 0.01, size)))


def features_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=[*_COLUMNS, "label", "score"], errors="ignore")


def groups_of(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.filter(list(_COLUMNS))
