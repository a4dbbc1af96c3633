"""One spelling for the values of a group or a category, however they arrive.

The code 1 may be 1, 1.0 or " 1", and "F" may be "f". A *label* is a value as it is shown;
labels with the same *key* are the same value.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Bools, Ints
from alphafair.core.sample import MISSING, UNSEEN
from alphafair.errors import AlphaFairError, listing
from alphafair.files.arrow_text import matches
from alphafair.files.table import Cells

_DECIMAL = re.compile(r"([+-]?)([0-9]+)(?:\.([0-9]*))?")
_TRUTH_VALUES = {"false": "0", "true": "1"}
# A slip is this many times rarer than what was meant. Unless only its punctuation differs, it is
# also in few rows, and shares most of its letters.
_COMMONER, _MOST_SLIPS, _SIMILAR = 20, 5, 0.82
_SPREADSHEET_ERRORS = ("#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
BLANK_TEXTS = ("", "?", "NaN", "nan", "<NA>", *_SPREADSHEET_ERRORS)
_BLANKS = "|".join(map(re.escape, BLANK_TEXTS))
# What is blank in any column, and what is so only among numbers, dates and labels: as a name, NA
# may be Namibia. Both patterns suit Python and Arrow, and apply to text without stray spaces.
BLANK = rf"^({_BLANKS})$"
NO_VALUE = rf"(?i)^({_BLANKS}|[-–—.]|--|na|n/a|n\.a\.|nat|null|none|\\N)$"


def label_of(value: object) -> str:
    """A value as it is shown: without stray spaces, and a number without needless zeros."""
    if isinstance(value, float | np.floating):
        value = np.format_float_positional(value) if np.isfinite(value) else value
    text = " ".join(unicodedata.normalize("NFC", str(value)).split())
    if number := _DECIMAL.fullmatch(text):
        sign, whole, fraction = number.groups("")
        digits = f"{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")
        return f"-{digits}" if sign == "-" and digits != "0" else digits
    return text


def key_of(label: str) -> str:
    """Letter case makes no difference, and True is 1."""
    folded = label.casefold()
    return _TRUTH_VALUES.get(folded, folded)


def is_number(label: str) -> bool:
    return _DECIMAL.fullmatch(label) is not None


def likely_slips(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each rare label that is nearly a common one, with that one. ``counts`` has their rows."""
    for rare, rows in counts.items():
        for common in (label for label in counts if counts[label] >= _COMMONER * rows):
            one, other = (re.sub(r"[\s.,;:'_-]", "", each.casefold()) for each in (rare, common))
            if re.search(r"\d", rare + common):
                continue
            if one == other or (
                rows < _MOST_SLIPS and SequenceMatcher(None, one, other).ratio() > _SIMILAR
            ):
                yield rare, common
                break


def refuse_two_widths(column: str, labels: Collection[str]) -> None:
    """Full-width letters are not folded like case, since a saved wrapper may tell them apart."""
    first: dict[str, str] = {}
    for label in labels:
        other = first.setdefault(key_of(label_of(unicodedata.normalize("NFKC", label))), label)
        if other != label:
            raise AlphaFairError(
                f"Column {column!r} has both {other!r} and {label!r}, which differ only in the "
                "width or style of their characters. Spell them alike."
            )


def declared_blank(column: Cells, text: Any) -> Bools:
    """Which of a column's texts are among those of --missing. There, -1 also covers -1.0."""
    blank = np.zeros(len(text), dtype=bool)
    for value in column.table.options.missing:
        blank |= matches(text, rf"(?i)^{re.escape(value.strip())}([.,]0*)?$")
    return blank


def _factorize(column: "pd.Series[Any]", known: Collection[str]) -> tuple[Ints, list[str | None]]:
    """Each row's position in a list of labels, where None is a blank. So is the first.

    A label that a wrapper was fitted on is ``known``, and no blank however it is spelled.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        positions, values = column.array.codes, column.dtype.categories
    else:
        positions, values = pd.factorize(column)
    # Through numpy, which keeps a float32's short spelling.
    labels = map(label_of, values.to_numpy())
    kept = [label if not re.match(BLANK, label) or label in known else None for label in labels]
    return np.add(positions, 1, dtype=np.intp), [None, *kept]


def find_labels(
    column: "pd.Series[Any]", known: Collection[str] = ()
) -> tuple[tuple[str, ...], Ints]:
    """The column's sorted labels, each in its commonest spelling, and the rows' codes."""
    positions, labels = _factorize(column, known)
    counts = np.bincount(positions, minlength=len(labels))
    spellings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, counts.tolist(), strict=True):
        if label is not None and count:
            spellings[key_of(label)][label] += count
    chosen = [max(sorted(seen), key=seen.__getitem__) for seen in spellings.values()]
    found = tuple(sorted(chosen, key=_natural_order))
    return found, _codes(positions, labels, found)


def match_labels(column: "pd.Series[Any]", known: Sequence[str]) -> Ints:
    """Each row's index in ``known``, or MISSING, or UNSEEN."""
    return _codes(*_factorize(column, known), known)


def _codes(positions: Ints, labels: Sequence[str | None], known: Sequence[str]) -> Ints:
    index = {key_of(label): code for code, label in enumerate(known)}
    codes = [MISSING if label is None else index.get(key_of(label), UNSEEN) for label in labels]
    return np.array(codes, dtype=np.min_scalar_type(-len(known) - 2)).take(positions)


def _natural_order(label: str) -> tuple[bool, float, str]:
    return (False, float(label), label) if is_number(label) else (True, 0.0, label.casefold())


def require_columns(frame: pd.DataFrame, names: Sequence[str]) -> None:
    absent = [name for name in dict.fromkeys(names) if name not in frame.columns]
    if absent:
        raise AlphaFairError(
            f"Missing columns: {listing(absent, most=len(absent))}. "
            f"The data has {listing(frame.columns, most=20) or 'none'}."
        )


def describe_rows(faulty: Array) -> str:
    """How many rows a mask marks and where the first is, counting from 1."""
    count = int(np.count_nonzero(faulty))
    first = f"row {int(np.argmax(faulty)) + 1:,}"
    return first if count == 1 else f"{count:,} rows, first in {first}"
