"""What a column's cells mean as a feature, a group, a label, a weight, an ID or a period."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alphafair.arrays import Array, Bools, Floats
from alphafair.data.notation import date_numbers, file_mark, parse_dates, parse_numbers
from alphafair.data.spelling import BLANK, NO_VALUE, declared_blank, key_of, label_of, likely_slips
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.files.arrow_text import matches
from alphafair.files.opening import cells_of
from alphafair.files.table import Cells, Chunk

# Up to this share of text among numbers is taken for a slip. Beyond it, the numbers are codes.
_MOST_STRAY_SHARE = 0.1

Values = Array | pd.Categorical


def read_numbers(column: Cells, *, percent_as_fraction: bool = True) -> Floats:
    """Read a column that has to be numeric. True is 1, and a missing cell is NaN."""
    numbers = parse_numbers(column, percent_as_fraction=percent_as_fraction)
    if not numbers.stray.any():
        return numbers.values
    text, codes = column.distinct
    truth = matches(text, "(?i)^(true|false)$")[codes]
    if (stray := numbers.stray & ~truth).any():
        column.refuse(stray, "which is not a number", "Correct the cell, or leave it blank.")
    return np.where(truth, matches(text, "(?i)^true$")[codes], numbers.values)


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Whether a frame's column is ordered by its type: numbers, or dates."""
    return column.dtype.kind in "iufM"


def numbers_of(column: "pd.Series[Any]") -> Array:
    """A frame's column as numbers, with NaN for missing. A plain numeric one is not copied."""
    if column.empty:
        return np.zeros(0)
    if column.dtype.kind == "M":
        return date_numbers(column)
    if isinstance(column.dtype, np.dtype) and holds_numbers(column):
        return column.to_numpy()
    if holds_numbers(column):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    return read_numbers(cells_of(column))


def read_dates(column: Cells, fitted: tuple[float, float] | None = None) -> Array:
    """Read a column that has to hold dates. A missing cell is NaT."""
    dates = parse_dates(column, fitted)
    if dates.stray.any():
        column.refuse(
            dates.stray, "which is not a date", "Write it as 2024-01-31, or leave it blank."
        )
    return dates.values.astype("datetime64[s]")


def read_categories(column: Cells) -> pd.Categorical:
    """Read a column as names, of which a blank, ? and a spreadsheet's error are missing."""
    text, codes = column.distinct
    blank = matches(text, BLANK) | declared_blank(column, text)
    comma_decimal = r"^(-?\d+),(\d+)$"
    if matches(text, comma_decimal).any() and file_mark(column.table) == "comma":
        text = pc.replace_substring_regex(text, comma_decimal, r"\1.\2")
    named = pc.if_else(blank, None, text)
    _refuse_two_spellings(column, named)
    return pd.Categorical(named.to_pandas().str.normalize("NFC")).take(codes)


def _refuse_two_spellings(column: Cells, named: Any) -> None:
    """Codes match as numbers, since 1 often comes back as 1.0. Yet 038 and 38 may be two codes."""
    text = named.drop_null()
    if not matches(text, r"^-?(0\d+(\.\d*)?|\d+\.(\d*0)?)$").any():
        return
    seen: dict[str, str] = {}
    for code in text.filter(matches(text, r"^-?\d+(\.\d*)?$")).to_pylist():
        if (other := seen.setdefault(label_of(code), code)).lstrip("-") != code.lstrip("-"):
            column.refuse(
                np.array(pc.fill_null(pc.equal(named, code), False))[column.distinct[1]],
                f"and also {other!r}, which is the same number",
                "If they are two codes, put a letter before each. If one, write it in one way.",
            )


def read_feature(column: Cells) -> Values:
    """Read a column as what it holds: numbers, dates or else categories."""
    if not pa.types.is_dictionary(column.array.type):
        if (numbers := _if_mostly(column, "number")) is not None:
            return numbers
        if (seconds := _if_mostly(column, "date")) is not None:
            return seconds.astype("datetime64[s]")
    return read_categories(column)


def read_features(
    rows: Chunk, names: Iterable[str], categorical: Collection[str] = ()
) -> dict[str, Values]:
    """Read columns as what they hold, except that the ``categorical`` ones hold codes."""
    codes = set(rows.table.locate(categorical).values())
    columns = {name: rows[name] for name in names}
    return {
        name: read_categories(column) if column.position in codes else read_feature(column)
        for name, column in columns.items()
    }


def _if_mostly(column: Cells, kind: str) -> Floats | None:
    parsed = parse_numbers(column) if kind == "number" else parse_dates(column)
    stray, good = int(parsed.stray.sum()), int(np.sum(~np.isnan(parsed.values)))
    if not stray:
        return parsed.values
    if good > stray:
        option = column.table.options.spelling + "categorical"
        if stray <= max(1, _MOST_STRAY_SHARE * (good + stray)):
            column.refuse(
                parsed.stray,
                f"among {kind}s",
                f"Correct the cell or leave it blank. For codes, name the column in {option}.",
            )
        texts = pc.unique(column.text.filter(parsed.stray))[:3].to_pylist()
        warn(
            f"Column {column.name!r} is read as categories: it mixes {kind}s with {stray:,} cells "
            f"such as {listing(texts)}. Blank those if they mean that the value is missing."
        )
    return None


def read_group(column: Cells, *, banded: bool, known: Collection[str] = ()) -> Values:
    """Read a sensitive column: as numbers if it is to be cut into bands, or else as names.

    Where all the groups are numeric codes, a word such as NA is a blank, unless it is among the
    groups that a wrapper has ``known``.
    """
    if banded:
        return read_numbers(column)
    names = read_categories(column)
    text = pa.array(names.categories, pa.string())
    words, keys = matches(text, NO_VALUE), set(map(key_of, known))
    if words.any() and not words.all() and matches(text, r"^-?\d+(\.\d*)?$")[~words].all():
        return names.remove_categories(
            [w for w in names.categories[words] if key_of(w) not in keys]
        )
    return names


def read_weights(column: Cells) -> Floats:
    weights = read_numbers(column)
    if (faulty := (weights < 0) | np.isinf(weights)).any():
        column.refuse(faulty, "which cannot be a weight", "Weights are finite and not negative.")
    if np.nansum(weights) == 0 and not np.isnan(weights).all():
        raise AlphaFairError(f"Every weight in column {column.name!r} is zero, so no row counts.")
    return weights


# The pairs of labels that need no word on which is positive. True and false count as 1 and 0.
_LABEL_PAIRS = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"f", "t"})
_POSITIVE_LABELS = {"1", "yes", "y", "t"}
MAX_LABELS = 20
_CLEAR = 3  # standard errors
# For each role: the option that names its positive values, and what those are.
_NAMING = {"label": ("positive", "a high score predicts"), "decision": ("selected", "selects")}


def read_labels(
    column: Cells, positive: Any = None, role: str = "label", *, strict: bool = True
) -> Floats:
    """Read labels as 1 for the ``positive`` value or values, 0 for any other, and NaN where blank.

    Unless ``strict``, it is enough that the column has one of the positive values.
    """
    text, codes = column.distinct
    named = () if positive is None else np.array(positive, dtype=object).ravel()
    wanted = {_label_key(str(value)): str(value) for value in named}
    spellings = np.array(text.to_pylist(), dtype=object)
    keys = np.array([_label_key(spelling) for spelling in spellings], dtype=object)
    # "None" is a fair name for an outcome, so words are only blank beside two other values.
    blank = matches(text, NO_VALUE) & ~np.isin(keys, list(wanted))
    if wanted and len(set(keys[~blank])) < 2:
        blank &= keys != "none"
    # Nor does --missing=-1, meant for the scores, take away one of the labels -1 and 1.
    if set(keys[~blank]) != {"-1", "1"}:
        blank |= declared_blank(column, text)
    values = dict(zip(keys[~blank], spellings[~blank], strict=True))
    counts = pd.Series(np.bincount(codes)[~blank]).groupby(keys[~blank]).sum()
    shown, (option, meaning) = listing(sorted(values.values())), _NAMING[role]
    naming = f"Name each that {meaning} with {column.table.options.hint(option, 'VALUE')}."
    if len(values) > (MAX_LABELS if wanted else 2):
        odd = ~blank & ~np.isin(keys, counts.nlargest(2).index)
        fix = f"A {role} has at most {MAX_LABELS}." if len(values) > MAX_LABELS else naming
        fault = f"so it has {len(values):,} values: {shown}"
        column.refuse(odd[codes], fault, f"{fix} Or correct the others, or name another column.")
    if not wanted and not any(set(values) <= pair for pair in _LABEL_PAIRS):
        raise AlphaFairError(f"The {role}s in column {column.name!r} are {shown}. {naming}")
    absent = [value for key, value in wanted.items() if key not in values]
    if values and absent and (strict or len(absent) == len(wanted)):
        raise AlphaFairError(
            f"No {role} in column {column.name!r} is {absent[0]!r}: they are {shown}. {naming}"
        )
    for slip, meant in likely_slips(dict(zip(counts.index, counts, strict=True))):
        if len(values) > 2 and meant in wanted and slip not in wanted:
            fault = f"which looks like a slip for {values[meant]!r}"
            column.refuse((keys == slip)[codes], fault, f"Correct it. {naming}")
    return np.where(blank, np.nan, np.isin(keys, list(wanted or _POSITIVE_LABELS))).take(codes)


def read_decisions(column: Cells, positive: Sequence[object], labels: Floats | None) -> Floats:
    """Read decisions that --selected says nothing of, by the values of --positive.

    Beside ``labels``, --positive may be meant for those alone: "no" is the good value of
    `defaulted` and of `refused`, but not of `approved`. Decisions go with outcomes, which tells.
    """
    if labels is None or np.isnan(labels).all() or not positive:
        return read_labels(column, positive, "decision")
    keys = {_label_key(text) for text in column.distinct[0].to_pylist()}
    try:
        evident = read_labels(column, role="decision")
    except AlphaFairError:
        return read_labels(column, positive, "decision")
    if not (named := keys & {_label_key(str(value)) for value in positive}) - _POSITIVE_LABELS:
        return evident
    both = ~np.isnan(labels + evident)
    agreement = (evident[both] - np.nanmean(evident)) * (labels[both] - labels[both].mean())
    if abs(agreement.sum()) <= _CLEAR * np.sqrt(np.square(agreement).sum()):
        raise AlphaFairError(
            f"--positive {min(named)} may or may not be meant for the decisions in column "
            f"{column.name!r} too. Name the decision that selects with --selected VALUE."
        )
    return evident if agreement.sum() > 0 else 1 - evident


def label_spellings(column: Cells, labels: Floats) -> tuple[list[str], list[str]]:
    """The negative values and the positive ones, as they are first written."""
    text, codes = column.distinct
    sides = np.empty(len(text))
    sides[codes] = labels

    def spelled(side: int) -> list[str]:
        found = [label_of(each) for each in text.filter(sides == side).to_pylist()]
        return sorted({_label_key(each): each for each in reversed(found)}.values())

    return spelled(0), spelled(1)


def _label_key(text: str) -> str:
    try:
        return f"{float(text.replace(',', '.').replace('−', '-')) + 0.0:.17g}"
    except ValueError:
        return key_of(label_of(unicodedata.normalize("NFKC", text)))


def read_ids(column: Cells) -> Floats:
    """Number the people, with NaN where blank. IDs match as written, so 007 is not 7."""
    text, codes = column.distinct
    numbers = pd.factorize(text.to_pandas(), sort=True)[0]
    blank = matches(text, BLANK) | declared_blank(column, text)
    return np.where(blank, np.nan, numbers).take(codes)


def read_periods(column: Cells) -> pd.Categorical:
    """Read dates as their months, such as 2024-01, and anything else as names."""
    dates = parse_dates(column)
    if dates.stray.any():
        return read_categories(column)
    codes, seconds = pd.factorize(dates.values)
    months = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(str)
    return pd.Categorical(months).take(codes, allow_fill=True)


class Blanks:
    """Count the rows that lack a required value, over any number of chunks."""

    def __init__(self) -> None:
        self.count = 0
        self.columns: dict[str, None] = {}
        self._first = self._remark = ""

    def find(self, rows: Chunk, masks: Mapping[str, Bools]) -> Bools:
        """Count the rows that are blank in any column, given each column's blank rows."""
        blank: Bools = np.logical_or.reduce(list(masks.values()))
        if blank.any() and not self.count:
            first = int(blank.argmax())
            name = next(name for name, mask in masks.items() if mask[first])
            cell = rows[name].text[first].as_py().strip()
            written = f" ({listing([cell])})" if cell else ""
            self._first = f"Column {name!r} is blank{written} in {rows.place(first)}"
            self._remark = rows[name].remark(first)
        self.count += int(blank.sum())
        self.columns.update(dict.fromkeys(name for name, mask in masks.items() if mask.any()))
        return blank

    def summary(self) -> str:
        rows = "1 row" if self.count == 1 else f"{self.count:,} rows"
        return f"{rows} with a blank in {listing(self.columns)}"

    def refuse(self, fix: str) -> None:
        """Raise if any row was blank."""
        if self.count:
            raise AlphaFairError(f"{self._first}; in all, {self.summary()}.\n{self._remark}{fix}")
