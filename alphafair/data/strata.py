"""The strata that groups are compared within, and the controls that would hide any gap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.core.strata import cell_sums
from alphafair.data.grouping import Attribute, GroupColumn, check_spelling, intersect
from alphafair.data.values import read_group
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files import Chunk

_BLANK = "(blank)"
# Strata are bands of the score if they leave at most this much more of its order unexplained.
_NEARLY_BANDS = 0.01
# They are some other function of it if neighbours by score differ this much less than by chance.
_FEW_CHANGES = 0.1
_MOST_LOST = 0.5


def read_strata(cells: Chunk, columns: Sequence[GroupColumn]) -> Attribute:
    """The intersections of the columns' values or bands. A blank is a value like any other."""
    parts = []
    for column in columns:
        values = pd.Series(read_group(cells[column.name], banded=bool(column.cuts)))
        filled = values.notna().to_numpy()
        if not filled.any():
            raise AlphaFairError(f"Column {column.name!r} is blank throughout. Leave out --within.")
        if blank := np.count_nonzero(~filled):
            warn(f"The {blank:,} rows with a blank {column.name!r} are compared with each other.")
        grouping, found = column.groups(values[filled])
        codes = np.full(len(values), len(grouping.keys))
        codes[filled] = found
        label = f"{column.name} = {_BLANK}" if column.cuts else _BLANK
        parts.append(Attribute(replace(grouping, keys=(*grouping.keys, (label,))), codes))
    strata = intersect(parts, len(cells))
    check_spelling(strata, "stratum")
    return strata


def check_strata(
    strata: Attribute, attributes: Sequence[Attribute], outputs: Sequence[Floats]
) -> None:
    """Refuse strata that leave nothing to compare. ``outputs`` are the scores and decisions."""
    name = listing(column.name for column in strata.grouping.columns)
    for grouping, groups in attributes:
        known, by = groups >= 0, listing(column.name for column in grouping.columns)
        counts = cell_sums(groups[known], len(grouping.keys), strata.groups[known], None)
        lost = counts[:, np.count_nonzero(counts, axis=0) < 2].sum() / counts.sum()
        if lost == 1 and len(grouping.keys) > 1:
            raise AlphaFairError(
                f"No value of {name} holds two groups of {by}, so nobody can be compared. Give "
                "--within a coarser column, or bands of a number, as in income:30000,60000."
            )
        if _MOST_LOST < lost < 1:
            warn(
                f"The adjusted figures say nothing of {lost:.0%} of the rows, whose value of "
                f"{name} occurs in only one group of {by}.",
                "Give --within a coarser column, or bands of a number.",
            )
    if any(_follows(strata.groups, each) for each in outputs):
        raise AlphaFairError(
            f"{name} follows from the score or the decision, so within it any gap would vanish. "
            "Give --within something that is settled before the score, such as a job or a product."
        )


def _follows(strata: Ints, values: Floats) -> bool:
    """Whether the strata are a function of the values, or nearly so."""
    sizes = np.bincount(strata)
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    if len(ties) < 2 or len(sizes) < 2:
        return False
    ranks = (np.cumsum(ties) - ties / 2)[places]

    def unexplained(codes: Ints, ranks: Floats) -> float:
        return float(((ranks - (np.bincount(codes, ranks) / sizes)[codes]) ** 2).mean())

    if len(ties) == 2:
        return unexplained(strata, ranks) < 1e-9
    # True bands of the same sizes, in the same order.
    order = np.argsort(np.bincount(strata, ranks) / sizes)
    least = unexplained(np.repeat(order, sizes[order]), np.sort(ranks))
    if unexplained(strata, ranks) - least <= _NEARLY_BANDS * (ranks.var() - least):
        return True
    changes = np.count_nonzero(np.diff(strata[np.argsort(places, kind="stable")]))
    return bool(changes < _FEW_CHANGES * len(ties) * (1 - ((sizes / len(strata)) ** 2).sum()))
