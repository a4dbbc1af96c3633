"""Real scored rows, drawn with replacement to any size."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..compare.jobs import Case, Job, Rows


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
    def census(self) -> Case:
        return Case("acs", self.paths["acs"], "rf")

    def rows(self, size: int, *attributes: str) -> Rows:
        """Census rows, all with labels. By default the groups are under 25 and from 25."""
        real, random = fitting_rows(self.census, *attributes), np.random.default_rng(0)
        drawn = random.integers(len(real.labels), size=size)
        features, groups = (each.iloc[drawn].reset_index(drop=True) for each in real[:2])
        # A little noise keeps the copies of a row apart, as a real file's rows are.
        scores = expit(logit(real.scores[drawn]) + random.normal(0, 0.01, size))
        return Rows(features, groups, scores, real.labels[drawn])


def fitting_rows(case: Case, *attributes: str) -> Rows:
    rows = case.rows_for(Job("", "", "", attributes or ("young",)))[0]
    part = rows.fitting
    return Rows(rows.features[part], rows.groups[part], rows.scores[part], rows.labels)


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
