"""A table's columns as the core's features, and back to their own names and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from alphafair.arrays import Array, Ints
from alphafair.core.sample import FEWEST_PEOPLE, MISSING, Column
from alphafair.core.tree import Question, Tree
from alphafair.data.spelling import describe_rows, find_labels, match_labels, require_columns
from alphafair.data.values import (
    Values,
    holds_numbers,
    numbers_of,
    read_categories,
    read_dates,
    read_numbers,
)
from alphafair.errors import AlphaFairError
from alphafair.files import Cells
from alphafair.files.opening import cells_of

MAX_CATEGORIES = 10_000
MAX_FEATURES = 2_000
_ROWS_FOR_RANGE = 100_000


@dataclass(frozen=True)
class Feature:
    """``categories`` is None for a number or a date. Format 1 stored no ``range``."""

    name: str
    categories: tuple[str, ...] | None = None
    date: bool = False
    range: tuple[float, float] | None = None  # of the numbers at fitting, rounded
    others: tuple[str, ...] = ()  # all the common categories that no rule names, if they are few

    @property
    def kind(self) -> Literal["number", "date", "category"]:
        if self.categories is not None:
            return "category"
        return "date" if self.date else "number"

    def read(self, column: Cells) -> Values:
        """Read new cells as the kind that the feature was at fitting."""
        if self.categories is not None:
            return read_categories(column)
        if self.range is None and pa.types.is_duration(column.array.type):
            raise AlphaFairError(
                f"Column {self.name!r} holds durations, and a wrapper of format 1 does not record "
                "their unit. Fit it again, or save the column as numbers in the unit of the cuts "
                "that `alphafair explain` shows."
            )
        return read_dates(column, self.range) if self.date else read_numbers(column)

    def encode(self, values: "pd.Series[Any]") -> Column:
        if self.categories is not None:
            return Column(match_labels(values, self.categories), len(self.categories))
        if values.dtype.kind == "M" and not self.date:
            raise AlphaFairError(f"Column {self.name!r} holds dates, but held numbers at fitting.")
        if len(values) and (values.dtype.kind != "M" if self.date else values.dtype.kind == "m"):
            values = pd.Series(self.read(cells_of(values)))
        return Column(numbers_of(values))


def require_few_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise AlphaFairError(
            f"There are {count:,} features, and the limit is {MAX_FEATURES:,}. Use fewer."
        )


def find_features(frame: pd.DataFrame) -> tuple[tuple[Feature, ...], list[Column]]:
    """Every column as a feature: numeric if its dtype is, and otherwise categorical."""
    require_few_features(frame.shape[1])
    features, columns = [], []
    for name, values in frame.items():
        if holds_numbers(values):
            numbers = numbers_of(values)
            date = values.dtype.kind == "M"
            features.append(Feature(str(name), None, date, _range(str(name), numbers, date)))
            columns.append(Column(numbers))
        else:
            categories, codes = find_categories(values)
            features.append(Feature(str(name), categories))
            columns.append(Column(codes, len(categories)))
    return tuple(features), columns


def find_categories(values: "pd.Series[Any]") -> tuple[tuple[str, ...], Ints]:
    categories, codes = find_labels(values)
    if len(categories) > MAX_CATEGORIES:
        raise AlphaFairError(
            f"The feature {values.name!r} has {len(categories):,} categories, and the limit is "
            f"{MAX_CATEGORIES:,}. Leave it out, or merge its rare values."
        )
    return categories, codes


def _range(name: str, numbers: Array, date: bool) -> tuple[float, float] | None:
    """Without the few most extreme values, and rounded outwards: to two digits, or to months."""
    if (infinite := np.isinf(numbers)).any():
        raise AlphaFairError(
            f"The feature {name!r} is infinite in {describe_rows(infinite)}. "
            "Give such cells a number, or leave them blank."
        )
    filled = numbers.compress(~blank) if (blank := np.isnan(numbers)).any() else numbers
    if not len(filled := np.sort(filled[:: max(len(filled) // _ROWS_FOR_RANGE, 1)])):
        return None
    inner = min(FEWEST_PEOPLE - 1, (len(filled) - 1) // 2)
    low, high = float(filled[inner]), float(filled[-1 - inner])
    if date:
        return low // 100 * 100 + 1, high // 100 * 100 + 32
    down, up = Context(2, ROUND_FLOOR), Context(2, ROUND_CEILING)
    return float(down.create_decimal(str(low))), float(up.create_decimal(str(high)))


def encode_features(frame: pd.DataFrame, features: Sequence[Feature]) -> list[Column]:
    """New rows, read as the features were at fitting. Columns are matched by name."""
    require_columns(frame, [feature.name for feature in features])
    return [feature.encode(frame[feature.name]) for feature in features]


def keep_tested(
    trees: Sequence[Tree], features: Sequence[Feature]
) -> tuple[tuple[Tree, ...], tuple[Feature, ...]]:
    """Drop the features and categories that no node of a chain tests.

    New rows then need only those columns, and a saved wrapper lists no rare value of the data.
    """
    tested: dict[int, set[int]] = {}
    for tree in trees:
        for question in tree.questions.values():
            tested.setdefault(question.feature, set()).update(set(question.codes) - {MISSING})
    kept: list[Feature] = []
    index, codes = {}, {}
    for old in sorted(tested):
        feature, index[old] = features[old], len(kept)
        codes[old] = {code: new for new, code in enumerate(sorted(tested[old]))}
        if feature.categories is not None:
            feature = replace(feature, categories=tuple(feature.categories[c] for c in codes[old]))
        kept.append(feature)

    def renumbered(old: Question) -> Question:
        new = tuple(code if code == MISSING else codes[old.feature][code] for code in old.codes)
        return old._replace(feature=index[old.feature], codes=new)

    return tuple(
        replace(tree, questions={node: renumbered(old) for node, old in tree.questions.items()})
        for tree in trees
    ), tuple(kept)
