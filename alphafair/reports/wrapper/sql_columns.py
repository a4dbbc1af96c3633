"""A table's columns in SQL, read as `apply` reads a file's, whatever types the table gives them.

All SQL here is in sqlglot's own dialect, and the user's table is called ``t``.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from sqlglot import exp

from alphafair.data.notation import date_text
from alphafair.data.spelling import BLANK, NO_VALUE, is_number, key_of, label_of
from alphafair.reports.wrapper.rules import number_text

# SQL has no portable regular expressions, so the blanks that tables hold are listed.
_SPELLINGS = ("", "?", "NaN", "nan", "#N/A", "<NA>", "na", "n/a", "null", "none", "-", ".")
_BLANKS = [text for text in _SPELLINGS if re.match(BLANK, text)]
_NO_VALUES = [text.lower() for text in _SPELLINGS if re.match(NO_VALUE, text)]
# A double tells apart all codes of up to this many digits.
_EXACT_DIGITS = 15


def number(value: float) -> str:
    """A literal that is a double. Without an exponent, DuckDB and Spark would read a decimal."""
    text = number_text(value)
    return text if "e" in text else f"{text}e0"


def _among(value: str, texts: Iterable[str]) -> str:
    return f"{value} IN ({', '.join(exp.Literal.string(t).sql() for t in dict.fromkeys(texts))})"


class SqlColumns:
    """Gives a name to each reading of a column that a query asks for, and defines it once.

    Parameters
    ----------
    missing
        Further spellings of a blank.
    lenient_casts
        Whether the database casts a word to the number 0, as SQLite does, and does not fail.

    Attributes
    ----------
    definitions
        The expression behind each name.
    unreadable
        Conditions that hold where `apply` would refuse a cell.
    """

    def __init__(self, missing: Sequence[str], lenient_casts: bool) -> None:
        self.definitions: dict[str, str] = {}
        self.unreadable: list[str] = []
        self._names: dict[tuple[str, str], str] = {}
        self._missing = [label_of(text).lower() for text in missing]
        self._lenient_casts = lenient_casts

    def number(self, column: str) -> str:
        """The column as a double, or NULL where it is blank."""
        cell, blank = _cell(column), self._no_value(column)
        value = f"CASE WHEN NOT {blank} THEN CAST({cell} AS DOUBLE) END"
        for text in filter(is_number, self._missing):
            value = f"NULLIF({value}, {number(float(text))})"
        wrong = f"NOT {blank} AND CAST({cell} AS DOUBLE) <> {cell}" if self._lenient_casts else None
        return self._define(column, "number", value, wrong)

    def date(self, column: str) -> str:
        """The column as text such as 2024-01-31 09:30:00, which sorts as dates do, or NULL."""
        text, blank = _text(column), self._no_value(column)
        value = f"CASE WHEN NOT {blank} THEN REPLACE(SUBSTRING({text}, 1, 19), 'T', ' ') END"
        return self._define(column, "date", value, f"NOT {blank} AND NOT {text} LIKE '____-__-__%'")

    def is_after(self, column: str, cut: float) -> str:
        """Whether a date is after a tree's cut."""
        moment = date_text(cut)
        time = "" if " " in moment else " 00:00:00"
        return f"{self.date(column)} > '{moment}{time}'"

    def category(self, column: str, known: Collection[str]) -> str:
        """The column in lower case, or NULL where it is blank. ``known`` labels are no blanks."""
        text = _text(column)
        blank = _among(text, [each for each in _BLANKS if each not in known])
        if missing := [*self._missing, *(f"{each}.0" for each in self._missing if is_number(each))]:
            blank = f"({blank} OR {_among(f'LOWER({text})', missing)})"
        if any(" " in label for label in known):
            text = f"REPLACE(REPLACE(REPLACE({text}, '\u00a0', ' '), '  ', ' '), '  ', ' ')"
        return self._define(column, "text", f"CASE WHEN NOT {blank} THEN LOWER({text}) END")

    def is_among(self, column: str, labels: Sequence[str], known: Collection[str]) -> str:
        """Whether the column has one of ``labels``, in any letter case or spelling of a number."""
        keys = {label: key_of(label) for label in labels}
        codes = [key for key in keys.values() if is_number(key) and len(key) <= _EXACT_DIGITS]
        words = [form for label, key in keys.items() if key not in codes for form in _forms(label)]
        tests = [_among(self.category(column, known), words)] if words else []
        if codes:
            tests.append(f"{self._code(column)} IN ({', '.join(number(float(c)) for c in codes)})")
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

    def _code(self, column: str) -> str:
        """A category as a number if it is one, since 1, 01, 1.0 and true are the same."""
        text = _text(column)
        digits_only = (
            f"TRIM(LTRIM({text}, '+-'), '0123456789.') = '' AND TRIM({text}, '+-.') <> '' "
            f"AND NOT {text} LIKE '%.%.%'"
        )
        value = (
            f"CASE WHEN LOWER({text}) = 'true' THEN 1 WHEN LOWER({text}) = 'false' THEN 0 "
            f"WHEN {digits_only} THEN CAST({text} AS DOUBLE) END"
        )
        return self._define(column, "code", value)

    def _no_value(self, column: str) -> str:
        return _among(f"LOWER({_text(column)})", [*_NO_VALUES, *self._missing])

    def _define(self, column: str, kind: str, value: str, wrong: str | None = None) -> str:
        if (column, kind) not in self._names:
            hint = re.sub("[^a-z0-9]+", "_", column.lower())[:24]
            self._names[column, kind] = name = f"af_{len(self._names) + 1}_{hint}"
            self.definitions[name] = value
            self.unreadable += [wrong] if wrong else []
        return self._names[column, kind]


def _cell(column: str) -> str:
    # With the table's name, or SQLite would take an unknown column in quotes for a text.
    return f"t.{exp.to_identifier(column, quoted=True).sql()}"


def _text(column: str) -> str:
    return f"TRIM(CAST({_cell(column)} AS TEXT))"


def _forms(label: str) -> list[str]:
    """What LOWER makes of a label's usual spellings. In some databases it changes only A to Z."""
    cases = (label, label.lower(), label.upper(), label.title(), label.capitalize())
    alike = [each for each in cases if key_of(each) == key_of(label)]
    alike.append(unicodedata.normalize("NFD", label))
    return [form for each in alike for form in (each.lower(), each.encode().lower().decode())]
