"""A table's columns in SQL, read as `apply` reads a file's, whatever types the table gives them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from alphafair.data.notation import date_text
from alphafair.data.spelling import BLANK_TEXTS, is_number, key_of, label_of
from alphafair.reports.wrapper.sql_steps import Steps, first, number

# Among numbers and dates, a rarer spelling of a blank makes the row NULL.
_NO_VALUES = ("", "?", "nan", "#n/a", "<na>", "na", "n/a", "null", "none", "-", ".")
# A double tells apart all codes of up to this many digits.
_EXACT_DIGITS = 15
# SQLite cannot parse deeply nested calls.
_REPLACEMENTS_IN_A_STEP = 10


class SqlColumns:
    """Adds to ``steps`` each reading of a column that a query asks for, and gives its name.

    ``missing`` has further spellings of a blank. ``unreadable`` collects the conditions under
    which `apply` would refuse a cell, or might read it in another way.
    """

    def __init__(self, steps: Steps, missing: Sequence[str]) -> None:
        self.steps, self.dialect = steps, steps.dialect
        self.unreadable: dict[str, None] = {}
        self._missing = [label_of(text).casefold() for text in missing]
        self._names: dict[tuple[str, tuple[str, ...]], int] = {}

    def number(self, column: str) -> str:
        """The column as a double, or NULL where it is blank."""
        text = self._add(column, "text", self._untyped(column, f"LOWER({self._tidy(column)})"))
        value = self._add(column, "number", self._parsed(column, text))
        self.unreadable[f"{value} IS NULL AND {self._has_value(text)}"] = None
        return self._without_missing(value)

    def is_after(self, column: str, cut: float) -> str:
        """Whether a date is after a tree's cut."""
        moment = date_text(cut)
        time = "" if " " in moment else " 00:00:00"
        return f"{self.date(column)} > '{moment}{time}'"

    def date(self, column: str) -> str:
        """The column as text such as 2024-01-31 09:30:00, which sorts as dates do, or NULL."""
        text = self._add(column, "written", f"LOWER({self._tidy(column)})")
        is_date = (
            f"({text} LIKE '____-__-__' OR {text} LIKE '____-__-_____:__%')"
            f" AND {text} NOT LIKE '%m'"  # 09:30 PM would pass for the morning
            f" AND SUBSTR({text}, 6, 2) BETWEEN '01' AND '12'"
            f" AND SUBSTR({text}, 9, 2) BETWEEN '01' AND '31' AND {self._has_value(text)}"
        )
        moment = f"REPLACE(REPLACE(SUBSTR({text}, 1, 19), 't', ' '), 'z', '')"
        value = self._add(column, "date", first((is_date, moment)))
        self.unreadable[f"{value} IS NULL AND {self._has_value(text)}"] = None
        return value

    def is_among(self, column: str, labels: Sequence[str], known: Collection[str]) -> str:
        """Whether the column has one of ``labels``, in any letter case or spelling of a number."""
        keys = [key_of(label) for label in labels]
        codes = [number(float(key)) for key in keys if _is_code(key)]
        words = [form for key in keys if not _is_code(key) for form in _forms(key)]
        tests = [self._among(self._word(column, known), words)] if words else []
        if codes:
            tests.append(f"{self._code(column, known)} IN ({', '.join(codes)})")
        return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"

    def is_blank(self, column: str, known: Collection[str]) -> str:
        """Whether a category is blank. The ``known`` labels are no blanks."""
        blank = f"{self._unless_blank(column, known)} IS NULL"
        return f"({blank} AND {self._code(column, known)} IS NULL)" if _all_codes(known) else blank

    def _word(self, column: str, known: Collection[str]) -> str:
        """A category in lower case. Blanks are told apart only if one could pass for a label."""
        blanks = {key_of(text) for text in (*BLANK_TEXTS, *self._missing)}
        if blanks.intersection(map(key_of, known)):
            return self._unless_blank(column, known)
        return self._add(column, "word", f"LOWER({self._category(column, known)})", known)

    def _unless_blank(self, column: str, known: Collection[str]) -> str:
        text = self._category(column, known)
        filled = self._among(text, [each for each in BLANK_TEXTS if each not in known], "NOT IN")
        if missing := [form for each in self._missing for form in _forms(each)]:
            filled += f" AND {self._among(f'LOWER({text})', missing, 'NOT IN')}"
        return self._add(column, "filled", first((filled, f"LOWER({text})")), known)

    def _category(self, column: str, known: Collection[str]) -> str:
        """A category's tidy text, or NULL for a typed number where all the labels are codes."""
        value, letters = self._tidy(column), _letters(known)
        raw = self.dialect.text.replace("@", self._cell(column))
        for start in range(0, len(letters) or 1, _REPLACEMENTS_IN_A_STEP):
            for pair in letters[start : start + _REPLACEMENTS_IN_A_STEP]:
                value = f"REPLACE({value}, {', '.join(map(self.dialect.literal, pair))})"
            if not start and self.dialect.is_plain:
                value = first((self.dialect.is_plain.replace("@", raw), raw), ("", value))
            if _all_codes(known):
                value = self._untyped(column, value)
            value = self._add(column, f"tidy{start or ''}", value, known)
        if self.dialect.is_untidy:
            self.unreadable[self.dialect.is_untidy.replace("@", value)] = None
        return value

    def _code(self, column: str, known: Collection[str]) -> str:
        """A category as a number if it is one, since 1, 01, 1.0 and true are the same."""
        word = self._word(column, known)
        # Among categories, 1e3 and .5 are names.
        decimal = f" AND {word} NOT LIKE '%e%' AND REPLACE({word}, '-', '') NOT LIKE '.%'"
        code = self._add(column, "code", self._parsed(column, word, decimal), known)
        return self._without_missing(code)

    def _parsed(self, column: str, text: str, also: str = "") -> str:
        dialect, cell = self.dialect, self._cell(column)
        typed = (dialect.is_typed.replace("@", cell), dialect.double.replace("@", cell))
        return first(
            *([typed] if dialect.is_typed else []),
            (dialect.is_number.replace("@", text) + also, dialect.parsed.replace("@", text)),
            (f"{text} = 'true'", "1"),
            (f"{text} = 'false'", "0"),
        )

    def _without_missing(self, value: str) -> str:
        if codes := [number(float(text)) for text in self._missing if is_number(text)]:
            given = first((f"{value} NOT IN ({', '.join(codes)})", value))
            return self.steps.add(f"{value}_given", given)
        return value

    def _has_value(self, text: str) -> str:
        return self._among(text, [*_NO_VALUES, *self._missing], "NOT IN")

    def _untyped(self, column: str, text: str) -> str:
        """Making text of numbers would take most of the query's time."""
        is_typed = self.dialect.is_typed.replace("@", self._cell(column))
        return first((f"NOT {is_typed}", text)) if is_typed else text

    def _tidy(self, column: str) -> str:
        text = self.dialect.text.replace("@", self._cell(column))
        return f"TRIM({self.dialect.spaced.replace('@', text)})"

    def _cell(self, column: str) -> str:
        # With the table's name, or SQLite would take an unknown column in quotes for a text.
        return f"t.{self.dialect.identifier(column)}"

    def _among(self, value: str, texts: Iterable[str], test: str = "IN") -> str:
        return f"{value} {test} ({', '.join(map(self.dialect.literal, dict.fromkeys(texts)))})"

    def _add(self, column: str, kind: str, value: str, known: Collection[str] = ()) -> str:
        # A proxy and a tree may know different categories of one column.
        position = self._names.setdefault((column, tuple(known)), len(self._names) + 1)
        hint = re.sub("[^a-z0-9]+", "_", column.lower())[:24]
        return self.steps.add(f"af_{position}_{hint}_{kind}", value)


def _is_code(key: str) -> bool:
    return is_number(key) and len(key) <= _EXACT_DIGITS


def _all_codes(labels: Collection[str]) -> bool:
    return all(_is_code(key_of(label)) for label in labels)


def _forms(key: str) -> list[str]:
    """A key with its accents joined to their letters or apart, or a number with needless zeros."""
    if is_number(key):
        return [key, f"{key}0" if "." in key else f"{key}.0"]
    return [key.lower(), *(unicodedata.normalize(form, key.lower()) for form in ("NFC", "NFD"))]


def _letters(labels: Collection[str]) -> list[tuple[str, str]]:
    """The letters beyond A to Z that could spell a label, each with its form in the label's key.

    Every database has its own idea of their lower case, so the query spells it out.
    """
    keys = " ".join(form for label in labels for form in _forms(key_of(label)))
    # Some databases lower İ to a plain i.
    return [pair for pair in _foldings() if pair[1] in keys or (pair[0] == "İ" and "i" in keys)]


@cache
def _foldings() -> list[tuple[str, str]]:
    letters = filter(str.isalpha, map(chr, range(128, 0x20000)))
    pairs = ((letter, key_of(label_of(letter)).lower()) for letter in letters)
    return [(letter, folded) for letter, folded in pairs if letter != folded]
