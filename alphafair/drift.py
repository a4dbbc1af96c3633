"""Describe the rows that a wrapper meets, and tell what has changed since it was fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.data.rows import ScoredRows
from alphafair.model.new_rows import band_profiles, feature_profiles, with_others
from alphafair.model.wrapper import Figure, FigureKind, Snapshot, Wrapper
from alphafair.statistics.means import FEW_ROWS, Means, means_by_group, overall_mean, shares_of

# The chance of any alarm on an unchanged population. A check is run again and again, so it is low.
_FALSE_ALARMS = 0.01
# In standard deviations of single rows. On a huge file every change is beyond noise, and one
# smaller than this is 5 points at most for a share.
_SMALLEST_SHIFT = 0.1
# A rare outcome can multiply and still move by less than that.
_BASE_RATE_FACTOR = 1.5
# A random sample of this many rows shows far smaller changes than are reported.
MOST_ROWS = 50_000


@dataclass(frozen=True)
class Shift:
    """One figure at fitting and on new rows.

    Attributes
    ----------
    subject : the group, rule or column, or None for all the rows.
    changed : whether the difference is beyond noise, and large enough to matter.
    """

    kind: FigureKind
    subject: str | None
    then: float
    now: float
    changed: bool


def with_snapshot(wrapper: Wrapper, rows: ScoredRows, groups: pd.DataFrame) -> Wrapper:
    """The wrapper, remembering the rows that it was fitted on, and their group columns."""
    counted = np.flatnonzero(rows.weights) if rows.weights is not None else None
    if (count := len(rows.scores if counted is None else counted)) > MOST_ROWS:
        chosen = np.sort(np.random.default_rng(0).choice(count, MOST_ROWS, replace=False))
        rows = replace(rows, features=rows.features[list(wrapper.feature_columns)])
        rows = rows.take(chosen if counted is None else counted[chosen])
    figures = describe(wrapper, rows, rows.groups_in(wrapper.grouping))
    profiles = (*feature_profiles(wrapper, rows.features), *band_profiles(wrapper, groups))
    features = tuple(with_others(each, rows.features[each.name]) for each in wrapper.features)
    return replace(wrapper, features=features, snapshot=Snapshot(tuple(figures), profiles))


def describe(wrapper: Wrapper, rows: ScoredRows, roots: Ints | None) -> Iterator[Figure]:
    """The figures of some rows, whose groups in the wrapper's own grouping are ``roots``."""
    scores, labels = rows.scores, rows.labels
    sample = rows.sample(np.zeros(len(scores), np.intp), 1, 0.5)
    selected = scores > wrapper.threshold
    quantities: dict[FigureKind, Floats | Bools] = {
        "mean_score": scores,
        "selection_rate": selected,
    }
    counted: dict[FigureKind, Bools | None] = {}
    if labels is not None:
        quantities["base_rate"] = labels
        quantities["error"] = selected != labels
        counted = {"base_rate": rows.known, "error": rows.known}

    def divided(parts: Ints, count: int) -> Sample:
        """Rows that belong to no part make one more."""
        return replace(sample, groups=np.where(parts < 0, count, parts), n_groups=count + 1)

    for kind, values in quantities.items():
        if (means := means_by_group(sample, values, counted.get(kind))).defined[0]:
            yield _figure(kind, (), means, 0)
    yield _figure("distance", (), overall_mean(sample, np.abs(scores - wrapper.threshold)), 0)
    for attribute, grouping in enumerate(wrapper.attributes):
        if (groups := rows.groups_in(grouping)) is None:
            continue
        count = len(grouping.keys)
        by_group = divided(groups, count)
        shares = shares_of(by_group)
        yield from (
            _figure("group_share", (attribute, each), shares, each) for each in range(count)
        )
        for kind, values in quantities.items():
            means = means_by_group(by_group, values, counted.get(kind))
            # A few people's figures are too erratic to test, and could give their outcomes away.
            sizes = means_by_group(by_group, np.zeros_like(selected), counted.get(kind)).size
            for group in np.flatnonzero(sizes[:count] >= FEW_ROWS).tolist():
                yield _figure(kind, (attribute, group), means, group)
    for column, name in enumerate(wrapper.feature_columns):
        blank = rows.features[name].isna().to_numpy()
        yield _figure("blank_share", (column,), overall_mean(sample, blank), 0)
    if wrapper.feature_columns:
        leaves = wrapper.leaves(rows.features, roots)
        for number, tree in enumerate(wrapper.trees):
            shares = shares_of(divided(leaves[:, number], len(tree.rows)))
            for leaf in tree.leaves.tolist():
                yield _figure("rule_share", (number, leaf), shares, leaf)


def _figure(kind: FigureKind, of: tuple[int, ...], means: Means, index: int) -> Figure:
    numbers = (means.value[index], means.variance[index], means.size[index])
    return Figure(kind, of, *(float(f"{number:.6g}") for number in numbers))


def find_shifts(wrapper: Wrapper, figures: Sequence[Figure], periods: int = 1) -> list[Shift]:
    """Compare ``figures`` with the wrapper's own, allowing for the number of comparisons."""
    stored = wrapper.snapshot.figures if wrapper.snapshot else ()
    new = {(each.kind, each.of): each for each in figures}
    pairs = [(each, new[each.kind, each.of]) for each in stored if (each.kind, each.of) in new]
    if not pairs:
        return []
    then, now = (
        Means(*np.transpose([(each.value, each.variance, each.size) for each in side]))
        for side in zip(*pairs, strict=True)
    )
    z = then.at(1 - _FALSE_ALARMS / (len(pairs) * periods)).z
    (then_below, then_above), (now_below, now_above) = then.margins(z), now.margins(z)
    rose, change = now.value > then.value, np.abs(now.value - then.value)
    noise = np.where(rose, np.hypot(then_above, now_below), np.hypot(then_below, now_above))
    matters = change >= _SMALLEST_SHIFT * np.sqrt((then.variance + now.variance) / 2)
    multiplied = change >= (_BASE_RATE_FACTOR - 1) * np.minimum(then.value, now.value)
    matters |= multiplied & np.array([old.kind == "base_rate" for old, _ in pairs])
    return [
        Shift(old.kind, _subject(wrapper, old), old.value, recent.value, changed)
        for (old, recent), changed in zip(pairs, (matters & (change > noise)).tolist(), strict=True)
    ]


def _subject(wrapper: Wrapper, figure: Figure) -> str | None:
    if not figure.of:
        return None
    if figure.kind == "blank_share":
        return wrapper.feature_columns[figure.of[0]]
    outer, inner = figure.of
    if figure.kind == "rule_share":
        return f"line {inner} of tree {outer + 1}" if len(wrapper.trees) > 1 else f"line {inner}"
    return wrapper.attributes[outer].names[inner]
