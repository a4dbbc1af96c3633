"""What a wrapper remembers of its fitting rows, so that an audit can tell what has changed."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

Kind = Literal[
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

    kind: Kind
    of: tuple[int, ...]
    value: Share
    variance: Share
    size: Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Snapshot:
    """Stored in the wrapper file as it is, so every field is plain, typed data."""

    figures: tuple[Figure, ...] = ()
