"""A fitted wrapper: a chain of α-trees, the names of its features and groups, and its record."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Meta

from alphafair.arrays import Floats, Ints
from alphafair.core import chain
from alphafair.core.constraint import Constraint
from alphafair.core.sample import Column
from alphafair.core.tree import Tree
from alphafair.data.features import Feature, encode_features
from alphafair.data.grouping import GroupColumn, Grouping
from alphafair.data.spelling import require_columns
from alphafair.errors import AlphaFairError
from alphafair.model.proxy import Proxy

FigureKind = Literal[
    "group_share",
    "base_rate",
    "error",
    "mean_score",
    "selection_rate",
    "distance",  # of a score from the threshold, which shows scores that bunch or spread
    "blank_share",
    "rule_share",
]
Share = Annotated[float, Meta(ge=0, le=1)]


@dataclass(frozen=True)
class Figure:
    """The mean of some quantity from 0 to 1. Scores and errors are the black box's own.

    Attributes
    ----------
    of
        What it is about, counting from 0: an attribute and its group, a tree and its leaf, a
        tested column, or nothing for all the rows.
    variance, size
        That of single rows, and the effective number of rows.
    """

    kind: FigureKind
    of: tuple[int, ...]
    value: Share
    variance: Share
    size: Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Profile:
    """What a tested column held at fitting.

    Attributes
    ----------
    categories
        A checksum of each common one, and its share of the filled cells.
    small, typical
        The 5th percentile and the geometric mean of the numbers' sizes, without the zeros.
    range
        Only for a group column that is cut into bands. A feature has its own.
    """

    name: str
    blank: Share
    categories: tuple[tuple[int, Share], ...] = ()
    small: Annotated[float, Meta(ge=0)] = 0.0
    typical: Annotated[float, Meta(ge=0)] = 0.0
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Snapshot:
    """What a wrapper remembers of its fitting rows, so that an audit can tell what has changed."""

    figures: tuple[Figure, ...] = ()
    columns: tuple[Profile, ...] = ()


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
    max_move, monotone, only_help, protected
        The bounds on what the rules may do. The defaults here mean that there were none.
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
    max_move: float | None = None
    lines: int | None = None
    monotone: tuple[tuple[str, Literal["up", "down"]], ...] = ()
    only_help: bool = False
    margin: float = 0.0
    protected: tuple[str, ...] = ()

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
    """What the columns meant in the file that a command fitted the wrapper on.

    Attributes
    ----------
    missing
        Further spellings of a blank.
    reference
        Pairs of a column and a value, which name the groups that ratios are taken against.
    select
        The share of rows that the threshold was chosen to select.
    within
        What the limits compare groups within, as it was typed.
    """

    score: str
    label: str | None = None
    positive: str | tuple[str, ...] | None = None
    weight: str | None = None
    score_range: tuple[float, float] | None = None
    id: str | None = None
    missing: tuple[str, ...] = ()
    reference: tuple[tuple[str, str], ...] = ()
    select: float | None = None
    count: str | None = None
    within: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Wrapper:
    """A fitted correction. A decision is positive where a score is above ``threshold``.

    Attributes
    ----------
    trees
        A chain, applied in order. Each has one root, or one for each group of ``grouping``.
    features
        Only those that some tree tests.
    grouping
        How rows are routed to roots. A blind wrapper's has no columns.
    proxy
        Predicts the group of ``grouping``, so that new rows need not state it.
    attributes
        The groupings that were constrained, as ``Constraint.attribute`` numbers them. By default
        ``grouping`` alone.
    """

    trees: tuple[Tree, ...]
    features: tuple[Feature, ...]
    grouping: Grouping
    proxy: Proxy | None
    threshold: float
    fitted: FitRecord
    columns: ColumnRoles | None = None
    attributes: tuple[Grouping, ...] = ()
    snapshot: Snapshot | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "attributes", tuple(self.attributes) or (self.grouping,))

    @property
    def all_features(self) -> tuple[Feature, ...]:
        return self.features + (self.proxy.features if self.proxy else ())

    @property
    def feature_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.name for feature in self.all_features))

    @property
    def group_columns(self) -> tuple[GroupColumn, ...]:
        """The columns that choose each row's root. A blind or proxy wrapper has none."""
        return () if self.proxy else self.grouping.columns

    @property
    def required_columns(self) -> tuple[str, ...]:
        groups = tuple(column.name for column in self.group_columns)
        return tuple(dict.fromkeys(groups + self.feature_columns))

    @property
    def changed(self) -> bool:
        return any(tree.changed for tree in self.trees)

    @property
    def is_scorecard(self) -> bool:
        """Whether only points depend on features, each tree's on one, and alike for every group."""
        for tree in self.trees:
            tested = {question.feature for question in tree.questions.values()}
            if tested and not (tree.cap and len(tested) == len(tree.roots) == 1):
                return False
        return self.fitted.method == "scorecard"

    @property
    def labelled_trees(self) -> list[int]:
        """The trees that ``leaf`` names: all but those that only set the start of a capped run."""
        trees = self.trees
        starts = {at for at, tree in enumerate(trees[1:]) if tree.cap and not trees[at].cap}
        return [at for at, tree in enumerate(trees) if tree.questions or at not in starts]

    def tree_groups(self, frame: pd.DataFrame, groups: Ints | None) -> Ints:
        """The groups that choose a root. A proxy or a blind wrapper ignores those given."""
        if self.proxy:
            return self.proxy.predict(frame)
        if not self.grouping.columns:
            return np.zeros(len(frame), dtype=np.int8)
        if groups is None:
            raise AlphaFairError("This wrapper has no proxy, so it needs each row's group.")
        return groups

    def leaves(self, frame: pd.DataFrame, groups: Ints | None) -> Ints:
        """Each row's leaf in each tree, of shape (n, trees); −1 where its group is −1."""
        return chain.route(self.trees, *self._encoded(frame, groups))

    def leaf_labels(self, leaves: Ints) -> pa.Array:
        """Each row's ``leaf`` in an output: a number for one tree, and text like 3-7-2 for a chain.

        A row that was not placed gets −1, or that as text.
        """
        if len(self.trees) == 1:
            return pa.array(leaves[:, 0], pa.int64())
        parts = (pc.cast(leaves[:, at], "string") for at in self.labelled_trees)
        return pc.if_else(leaves[:, 0] < 0, "-1", pc.binary_join_element_wise(*parts, "-"))

    def correct(self, leaves: Ints, scores: Floats) -> Floats:
        """The fair scores of rows that are in these ``leaves``."""
        return chain.correct(self.trees, leaves, scores)

    def transform(self, frame: pd.DataFrame, scores: Floats, groups: Ints | None) -> Floats:
        """The fair scores. ``groups`` are numbered as in ``grouping``."""
        return chain.transform(self.trees, *self._encoded(frame, groups), scores)

    def _encoded(self, frame: pd.DataFrame, groups: Ints | None) -> tuple[list[Column], Ints]:
        require_columns(frame, self.feature_columns)
        return encode_features(frame, self.features), self.tree_groups(frame, groups)
