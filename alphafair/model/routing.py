"""Which groups get a root of their own. That is apart from which groups are constrained."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np

from alphafair.data.grouping import MAX_GROUPS, Grouping, Key
from alphafair.data.rows import Attribute
from alphafair.errors import AlphaFairError, listing


def root_groups(attributes: Sequence[Attribute], blind: bool) -> Attribute:
    """One root for a blind wrapper, and otherwise one for each intersection of the attributes."""
    if blind:
        return Attribute(Grouping((), ((),)), np.zeros(len(attributes[0].groups), dtype=np.int8))
    if len(attributes) == 1:
        return attributes[0]
    groupings = [attribute.grouping for attribute in attributes]
    columns = tuple(dict.fromkeys(column for each in groupings for column in each.columns))
    names = [column.name for column in columns]
    if len(set(names)) < len(names):
        raise AlphaFairError(
            "One column is cut into bands in two ways, and a wrapper can read only one. "
            "Use the same cuts, or a blind wrapper."
        )
    cells, seen = np.zeros(len(attributes[0].groups), dtype=np.intp), np.zeros((1, 0), dtype=int)
    for grouping, groups in attributes:
        joint = cells * len(grouping.keys) + groups
        present = np.bincount(joint) > 0
        earlier, own = np.divmod(np.flatnonzero(present), len(grouping.keys))
        cells, seen = (np.cumsum(present) - 1).take(joint), np.column_stack([seen[earlier], own])
        if len(seen) > MAX_GROUPS:
            raise AlphaFairError(
                f"{listing(names)} occur in over {MAX_GROUPS} combinations, the limit for a "
                "wrapper that reads them. Merge rare values, or use a blind wrapper."
            )

    def key(groups: Sequence[int]) -> Key | None:
        """None for groups that disagree on a column which they share."""
        labels: dict[object, str] = {}
        for grouping, group in zip(groupings, groups, strict=True):
            for column, label in zip(grouping.columns, grouping.keys[group], strict=True):
                if labels.setdefault(column, label) != label:
                    return None
        return tuple(labels.values())

    # A combination of known values that happens to have no row should not be an unknown group.
    sizes = [len(grouping.keys) for grouping in groupings]
    wanted = product(*map(range, sizes)) if prod(sizes) <= MAX_GROUPS else seen.tolist()
    keys = tuple(each for each in map(key, wanted) if each is not None)
    places = np.array([keys.index(key(groups)) for groups in seen.tolist()], dtype=np.int16)
    return Attribute(Grouping(columns, keys), places.take(cells))
