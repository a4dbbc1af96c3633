"""How rows stand to people: a row that counts many, and a key that joins one person's rows."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.data.grouping import intersect
from alphafair.data.rows import ScoredRows
from alphafair.data.screening import ID_NAME
from alphafair.data.values import read_ids, read_numbers
from alphafair.errors import AlphaFairError
from alphafair.files import Cells, Chunk, Table
from alphafair.files.arrow_text import matches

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
    return rows.take(np.repeat(np.arange(len(rows)), np.nan_to_num(counts, nan=1).astype(np.intp)))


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
    known = [each._replace(groups=np.maximum(each.groups, 0)) for each in rows.attributes]
    keys, groups = [], intersect(known, len(rows.scores)).groups
    for column in candidates:
        named = KEY_NAME.search(column.name) is not None
        with suppress(AlphaFairError):
            codes = _repeating(read_ids(column), named)
            if codes is None or group_mixing(codes, groups) > _GROUPS_APART:
                continue
            text = bool(matches(column.distinct[0], r"\pL").mean() > 0.5)
            if named or _rows_alike(codes, groups, rows, text):
                ids = person_numbers(np.where(codes < 0, np.nan, codes))
                keys.append(Key(named, column.name, ids))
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


def _repeating(values: Floats, named: bool) -> Ints | None:
    """The keys, with −1 for no one person's, if there are enough of them and some repeat."""
    codes = np.fmax(values + 1, 0).astype(np.intp)  # 0 for a blank
    sizes = np.bincount(codes)
    sizes[0] = sizes[sizes > _MOST_OF_ONE_KEY * len(codes)] = 0
    if not (FEWEST_KEYS if named else _FEWEST_UNNAMED) <= np.count_nonzero(sizes) < sizes.sum():
        return None
    return np.where(sizes > 0, np.arange(len(sizes)) - 1, -1).take(codes)


def group_mixing(keys: Ints, groups: Ints) -> float:
    """How often a key's later rows differ in group from its first, as a share of strangers' rate.

    It is 0 for a person's key and about 1 for a job, or where there are too few rows to tell.
    """
    first, repeats = _first_rows(keys)
    expected = repeats * (1 - np.square(np.bincount(groups) / len(groups)).sum())
    differing = np.count_nonzero(groups != groups.take(first))
    return 1.0 if expected < _FEWEST_DIFFERENCES else float(differing / expected)


def _rows_alike(keys: Ints, groups: Ints, rows: ScoredRows, text: bool) -> bool:
    """Whether a key's rows are nearer in score or in outcome than strangers of one group are."""
    first, repeats = _first_rows(keys)

    def alike(values: Floats) -> bool:
        spread = np.var(values - (np.bincount(groups, values) / np.bincount(groups)).take(groups))
        apart = np.square(values - values.take(first)).sum() / repeats / 2
        return bool(apart < _ROWS_APART * spread)

    # Among exact copies, an income repeats as a key does. Copies have a test of their own.
    if not text and np.array_equal(rows.scores, rows.scores.take(first)):
        return False
    return alike(rows.scores) or (rows.labels is not None and alike(rows.labels.astype(float)))


def _first_rows(keys: Ints) -> tuple[Ints, int]:
    """For each row, the first that has its key, or itself for −1. And how many rows are later."""
    own, first = np.arange(len(keys)), np.empty(int(keys.max()) + 2, dtype=np.intp)
    first[keys[::-1]] = own[::-1]
    first = np.where(keys < 0, own, first.take(keys))
    return first, int(np.count_nonzero(first != own))
