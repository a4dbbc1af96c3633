"""Which groups get a root of their own. That is apart from which groups are constrained."""

from collections.abc import Sequence
from math import prod

import numpy as np

from alphafair.data.grouping import EVERYONE, MAX_GROUPS, all_combinations, intersect
from alphafair.data.rows import Attribute
from alphafair.errors import AlphaFairError, listing


def root_groups(attributes: Sequence[Attribute], blind: bool) -> Attribute:
    """One root for a blind wrapper, and otherwise one for each intersection of the attributes."""
    n_rows = len(attributes[0].groups)
    if blind:
        return Attribute(EVERYONE, np.zeros(n_rows, dtype=np.int8))
    if len(attributes) == 1:
        return attributes[0]
    seen, groups = intersect(attributes, n_rows)
    if seen.cuts_a_column_twice:
        raise AlphaFairError(
            "One column is cut into bands in two ways, and a wrapper can read only one. "
            "Use the same cuts, or a blind wrapper."
        )
    if len(seen.keys) > MAX_GROUPS:
        raise AlphaFairError(
            f"{listing(column.name for column in seen.columns)} occur in over {MAX_GROUPS} "
            "combinations, the limit for a wrapper that reads them. "
            "Merge rare values, or use a blind wrapper."
        )
    # A combination of known values that happens to have no row should not be an unknown group.
    groupings = [attribute.grouping for attribute in attributes]
    few = prod(len(grouping.keys) for grouping in groupings) <= MAX_GROUPS
    roots = all_combinations(groupings) if few else seen
    return Attribute(roots, roots.numbers_for(seen)[groups])
