"""A fitted wrapper: an α-tree with the names of its features and groups."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.tree import Tree
from alphafair.data.features import Feature, encode_features
from alphafair.data.grouping import Grouping
from alphafair.data.spelling import require_columns
from alphafair.errors import AlphaFairError
from alphafair.model.proxy import Proxy


@dataclass(frozen=True)
class FitRecord:
    """How a wrapper came about. None of it affects a score.

    Attributes
    ----------
    criteria
        Each criterion's parameters, by its name.
    constraints, reached
        What the criteria asked for, and each one's value on the fitting rows; None if undefined.
    iterations, most_iterations
        The steps of growth that were taken, and that each tree was allowed.
    price
        The cost of a false positive, that of a false negative being 1 minus it. None where the
        fit did not decide at a price.
    """

    criteria: dict[str, dict[str, Any]]
    method: str
    clip: float | None
    rows: int
    iterations: int
    stop_reason: str
    constraints: tuple[Constraint, ...] = ()
    reached: tuple[float | None, ...] = ()
    tolerance_met: bool | None = None
    notes: tuple[str, ...] = ()
    most_iterations: int | None = None
    most_trees: int = 1
    blind: bool = False
    adverse: bool = False
    costs: tuple[float, float] | None = None
    price: float | None = None

    @property
    def criterion(self) -> str:
        return ",".join(self.criteria)

    @property
    def tolerance(self) -> float | None:
        """The bound on the first gap."""
        return next((each.bound for each in self.constraints if each.kind == "gap"), None)

    @property
    def gap(self) -> float | None:
        """The widest of the constrained gaps, on the fitting rows."""
        pairs = zip(self.constraints, self.reached, strict=False)
        gaps = [value for each, value in pairs if each.kind == "gap" and value is not None]
        return max(gaps, default=None)


@dataclass(frozen=True)
class ColumnRoles:
    """The columns of the file that a command fitted the wrapper on."""

    score: str
    label: str
    positive: str | None = None
    weight: str | None = None
    score_range: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Wrapper:
    """``features`` are only those that the tree tests. A decision is ``score > threshold``."""

    tree: Tree
    features: tuple[Feature, ...]
    grouping: Grouping
    proxy: Proxy | None
    threshold: float
    fitted: FitRecord
    columns: ColumnRoles | None = None

    @property
    def all_features(self) -> tuple[Feature, ...]:
        return self.features + (self.proxy.features if self.proxy else ())

    @property
    def feature_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.name for feature in self.all_features))

    @property
    def required_columns(self) -> tuple[str, ...]:
        groups = () if self.proxy else tuple(column.name for column in self.grouping.columns)
        return tuple(dict.fromkeys(groups + self.feature_columns))

    @property
    def changed(self) -> bool:
        return self.tree.changed

    def tree_groups(self, frame: pd.DataFrame, groups: Ints | None) -> Ints:
        """The groups that choose a root: with a proxy the predicted ones, whatever is given."""
        if self.proxy:
            return self.proxy.predict(frame)
        if groups is None:
            raise AlphaFairError("This wrapper has no proxy, so it needs each row's group.")
        return groups

    def leaves(self, frame: pd.DataFrame, groups: Ints | None) -> Ints:
        require_columns(frame, self.feature_columns)
        columns = encode_features(frame, self.features)
        return self.tree.route(columns, self.tree_groups(frame, groups))

    def correct(self, leaves: Ints, scores: Floats) -> Floats:
        return self.tree.correct(leaves, scores)

    def transform(self, frame: pd.DataFrame, scores: Floats, groups: Ints | None) -> Floats:
        return self.correct(self.leaves(frame, groups), scores)
