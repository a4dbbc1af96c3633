"""Scored rows: what every fit and every audit starts from, whether from a file or a frame."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.chances import Chances
from alphafair.core.sample import Sample
from alphafair.data.grouping import Attribute, Grouping, intersect


@dataclass(frozen=True)
class ScoredRows:
    """Validated rows. Every array has shape (n,).

    Attributes
    ----------
    features
        The columns that a tree may test.
    scores
        The black box's, from 0 to 1.
    labels
        None if there are no outcomes. A row that is not ``known`` has False.
    attributes
        At least one: the intersection of the group columns, if any were named, and then each
        column that is taken on its own.
    weights
        Survey weights, or None for equal ones.
    ids
        Codes from 0 that are the same for the rows of one person, or None if all are different.
    known
        The rows that have an outcome, or None if no label is blank.
    chances
        Where the one attribute is known only as probabilities.
    strata
        What groups are compared within, if anything.
    """

    features: pd.DataFrame
    scores: Floats
    labels: Bools | None
    attributes: tuple[Attribute, ...]
    weights: Floats | None = None
    ids: Ints | None = None
    known: Bools | None = None
    chances: Chances | None = None
    strata: Attribute | None = None

    def groups_in(self, grouping: Grouping) -> Ints | None:
        """Each row's group as another grouping numbers them, or `UNKNOWN_GROUP`.

        That grouping may intersect several attributes. None if the rows lack one of its columns.
        """
        used = [each for each in self.attributes if {*each.grouping.columns} & {*grouping.columns}]
        if {*grouping.columns} - {column for each in used for column in each.grouping.columns}:
            return None
        joint, groups = intersect(used, len(self.scores))
        return grouping.numbers_for(joint).astype(np.intp)[groups]

    def take(self, rows: Ints | slice) -> Self:
        return replace(
            self,
            features=self.features.iloc[rows],
            scores=self.scores[rows],
            labels=None if self.labels is None else self.labels[rows],
            attributes=tuple(
                Attribute(each.grouping, each.groups[rows]) for each in self.attributes
            ),
            weights=None if self.weights is None else self.weights[rows],
            ids=None if self.ids is None else self.ids[rows],
            known=None if self.known is None else self.known[rows],
            chances=self.chances and self.chances.take(rows),
            strata=self.strata and self.strata._replace(groups=self.strata.groups[rows]),
        )

    def with_outcomes(self) -> Self:
        """Without the rows whose label is blank. If that is all of them, ``labels`` is None."""
        if self.known is None:
            return self
        part = replace(self.take(np.flatnonzero(self.known)), known=None)
        return part if self.known.any() else replace(part, labels=None)

    def sample(self, groups: Ints, n_groups: int, threshold: float) -> Sample:
        """As arrays, without the features."""
        strata = None if self.strata is None else self.strata.groups
        about = self.weights, threshold, self.ids, self.known
        return Sample((), self.labels, self.scores, groups, n_groups, *about, strata=strata)
