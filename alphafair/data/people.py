"""How rows stand to people: a row that counts many, and a key that joins one person's rows."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.data.grouping import intersect
from alphafair.data.rows import ScoredRows
from alphafair.data.screening import ID_NAME
from alphafair.data.values import read_ids, read_numbers
from alphafair.errors import AlphaFairError
from alphafair.files import Cells, Chunk, Table
from alphafair.files.table import matches

MAX_PEOPLE = 5_000_000
_COUNT_NAME = re.compile(r"(?i)n|number|total|freq(uency)?|people|persons|(.*[ _]|head)?counts?")
# With fewer rows than this to a group, and scores that repeat, the rows are a table's cells.
_MOST_CELLS = 30

KEY_NAME = re.compile(
    rf"{ID_NAME.pattern}|(?i:(?<![a-z])(e-?mail|ssn)(?![a-z])|(?<![a-z])"
    r"(person|customer|client|user|patient|applicant|candidate|employee|student|member|account)"
    r"[ _]?(id|no|number|ref|code)?$)"
)
# A column with fewer values than this lists no people.
FEWEST_KEYS = 20
# Ages and years of birth, which can go with both the group and the score, have fewer values.
_FEWEST_UNNAMED = 120
# A value in more of the rows than this, such as "unknown", is no one person's.
_MOST_OF_ONE_KEY = 0.1
# How often, at most, one person's rows differ in group, and by how much in score or outcome, as
# shares of the same for strangers.
_GROUPS_APART, _ROWS_APART = 0.2, 0.5
# With fewer differences to expect among strangers, seeing none shows nothing.
_FEWEST_DIFFERENCES = 5


def read_counts(column: Cells) -> Floats:
    counts = read_numbers(column)
    if (faulty := (counts < 0) | (counts != np.floor(counts)) & ~np.isnan(counts)).any():
        fix = "Counts are whole and not negative. For survey weights, use --weight."
        column.refuse(faulty, "which cannot be a number of people", fix)
    return counts


def expanded(rows: Chunk, count: str) -> Chunk:
    """A row for each person. A row with a blank count stays, to be refused or dropped."""
    counts = read_counts(rows[count])
    if not 0 < (total := np.nansum(counts)) <= MAX_PEOPLE:
        raise AlphaFairError(
            f"Column {count!r} counts {total:,.0f} people. --count takes from 1 to {MAX_PEOPLE:,}."
        )
    places = np.repeat(np.arange(len(rows)), np.nan_to_num(counts, nan=1).astype(np.intp))
    return replace(
        rows,
        cells={position: cells.take(places) for position, cells in rows.cells.items()},
        rows=rows.rows[places],
        lines=None if rows.lines is None else rows.lines[places],
    )


def weights_look_like_counts(rows: ScoredRows, name: str) -> bool:
    if rows.weights is None or (rows.weights % 1).any() or rows.weights.max() < 2:
        return False
    count, groups = len(rows.scores), max(len(by.keys) for by, _ in rows.attributes)
    tabulated = count < _MOST_CELLS * groups and len(np.unique(rows.scores)) <= count / 2
    return tabulated or _COUNT_NAME.fullmatch(name.strip()) is not None


def person_numbers(keys: Floats) -> Ints:
    """Codes from 0 for what `read_ids` gives. A row with a blank is a person of its own."""
    filled = np.where(np.isnan(keys), -1 - np.arange(len(keys)), keys)
    return np.unique(filled, return_inverse=True)[1]


class Key(NamedTuple):
    """A column, and each row's person. ``named``: its name says that it is a key."""

    named: bool
    column: str
    ids: Ints


def find_key(candidates: Iterable[Cells], rows: ScoredRows) -> Key | None:
    """The column that best marks the rows of one person.

    Rows that share a key share their group, which those of a branch or a job do not. Unless the
    name says that it is a key, they must also be alike in score or in outcome.
    """
    keys = []
    for column in candidates:
        named = KEY_NAME.search(column.name) is not None
        with suppress(AlphaFairError):
            text = bool(matches(column.distinct[0], r"\pL").mean() > 0.5)
            values = _repeating(read_ids(column), named)
            if values is not None and _is_one_person(rows, values, named, text):
                keys.append(Key(named, column.name, person_numbers(values)))
    return max(keys, key=lambda key: (key.named, key.ids.max()), default=None)


def possible_keys(table: Table, taken: Sequence[str]) -> list[str]:
    """To save reading them, pass over columns whose first rows have fractions or mix few values."""
    names = []
    for name in table.other_names(taken):
        # No option names these columns, so a fault in one must not stop the work.
        with suppress(AlphaFairError):
            text, codes = table.head[name].distinct
            few = len(text) < min(_FEWEST_UNNAMED, len(codes)) / 3 and (np.diff(codes) < 0).any()
            if KEY_NAME.search(name) or not (few or matches(text, r"^-?\d+[.,]\d*[1-9]").any()):
                names.append(name)
    return names


def _repeating(values: Floats, named: bool) -> Floats | None:
    """The keys, with NaN for no one person's, if there are enough of them and some repeat."""
    codes = np.fmax(values + 1, 0).astype(np.intp)  # 0 for a blank
    sizes = np.bincount(codes)
    sizes[0] = sizes[sizes > _MOST_OF_ONE_KEY * len(codes)] = 0
    if not (FEWEST_KEYS if named else _FEWEST_UNNAMED) <= np.count_nonzero(sizes) < sizes.sum():
        return None
    return np.where(sizes.take(codes) > 0, values, np.nan)


def _is_one_person(rows: ScoredRows, values: Floats, named: bool, text: bool) -> bool:
    """Compare each later row of a key with its first, and that with what strangers would give."""
    keyed = np.flatnonzero(~np.isnan(values))
    ids = values.take(keyed).astype(np.intp)
    first = np.empty(int(ids.max()) + 1, dtype=np.intp)
    first[ids[::-1]] = keyed[::-1]
    later = keyed.compress(repeats := first.take(ids) != keyed)
    earlier = first.take(ids.compress(repeats))
    known = [each._replace(groups=np.maximum(each.groups, 0)) for each in rows.attributes]
    groups = intersect(known, len(values)).groups
    sizes = np.bincount(groups)
    expected = len(later) * (1 - np.square(sizes / len(values)).sum())
    differing = np.count_nonzero(groups.take(later) != groups.take(earlier))
    if expected < _FEWEST_DIFFERENCES or differing > _GROUPS_APART * expected:
        return False

    def alike(values: Floats) -> bool:
        spread = np.var(values - (np.bincount(groups, values) / sizes).take(groups))
        apart = np.square(values.take(later) - values.take(earlier)).mean() / 2
        return bool(apart < _ROWS_APART * spread)

    if named:
        return True
    # Among exact copies, an income repeats as a key does. Copies have a test of their own.
    if not text and np.array_equal(rows.scores.take(later), rows.scores.take(earlier)):
        return False
    return alike(rows.scores) or (rows.labels is not None and alike(rows.labels.astype(float)))
