"""The databases that a wrapper can be exported to, and each one's words for the same few things.

A dialect belongs here once `tests/reports/test_sql.py` has compared it with `apply`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import sqlglot
from sqlglot import exp

from alphafair.errors import AlphaFairError, require_choice

# What Python counts as spaces, for the regular expressions of RE2 and Java.
_SPACES = r"[\t-\r\x1c-\x1f\x85\p{Z}]+"
_ESCAPED_SPACES = _SPACES.replace("\\", "\\\\")
_NUMBER = "'^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?$'"
_RUN = "Such queries were run on {}, and gave what `alphafair apply` gives."


@dataclass(frozen=True)
class Dialect:
    """Pieces of SQL, in which @ stands for a column.

    Attributes
    ----------
    checked
        The query's first comment.
    text
        Any cell as text that compares letter by letter, whatever the column's collation.
    spaced
        A text with each run of spaces, tabs and line breaks as one space.
    is_untidy
        Holds where ``spaced`` could not do that.
    is_plain
        Holds for a text that needs no tidying. It only saves time.
    is_number, parsed
        Whether a text is a number, and that number.
    is_typed, double
        Whether a cell's type makes it a number with no need of text, and that number. Not so a
        32-bit float, whose 0.3 would be above 0.3.
    steps
        How the steps' columns stay out of the result: by a keyword after ``*``, or by working
        them out beside each row, in joins or in subqueries.
    fence
        Keeps the database from computing a step's column again wherever it is used.
    """

    name: str
    checked: str
    text: str
    spaced: str
    is_number: str
    steps: Literal["EXCEPT", "EXCLUDE", "joins", "subqueries"]
    parsed: str = "CAST(@ AS DOUBLE)"
    is_untidy: str = ""
    is_plain: str = ""
    is_typed: str = ""
    double: str = ""
    fence: str = ""
    settings: str = ""

    def literal(self, text: str) -> str:
        quoted = exp.Literal.string(text).sql(self.name)
        if self.name == "mysql" and not text.isascii():
            return f"_utf8mb4{quoted}"  # whatever character set the client has declared
        # Spark fills in ${variables} even between quotes.
        return quoted.replace("${", r"\u0024{") if self.name == "spark" else quoted

    def identifier(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def table(self, name: str) -> str:
        """A name in this dialect's spelling, such as risk.scores. Anything else goes in quotes."""
        if not name.strip():
            raise AlphaFairError("The table's name is empty. Name the table that holds the scores.")
        try:
            parts = sqlglot.parse_one(name, into=exp.Table, dialect=self.name).parts
        except sqlglot.errors.SqlglotError:
            parts = []
        plain = all(isinstance(part, exp.Identifier) and not part.comments for part in parts)
        written = ".".join(part.sql(self.name) for part in parts)
        return name if plain and written == name else self.identifier(name)

    def column(self, name: str) -> str:
        """A new column's name, in quotes only where it needs them."""
        return exp.to_identifier(name).sql(self.name)

    def clipped(self, value: str, low: str, high: str) -> str:
        return self.least(
            [f"{'MAX' if self.name == 'sqlite' else 'GREATEST'}({value}, {low})", high]
        )

    def least(self, values: list[str]) -> str:
        function = "MIN" if self.name == "sqlite" else "LEAST"
        return _folded(values, lambda few: f"{function}({', '.join(few)})")

    def dashed(self, values: list[str]) -> str:
        """Whole numbers joined as text, such as 3-7-2."""
        if len(values) == 1:
            return self.text.replace("@", values[0])
        if self.name == "sqlite":
            return _folded(values, lambda few: "(" + " || '-' || ".join(few) + ")")
        return _folded(values, lambda few: f"CONCAT_WS('-', {', '.join(few)})")


def _folded(values: list[str], combine: Callable[[list[str]], str]) -> str:
    """Combine values a few at a time, since databases limit a function's arguments."""
    if len(values) == 1:
        return values[0]
    parts = (values[at : at + 16] for at in range(0, len(values), 16))
    return _folded([combine(few) if len(few) > 1 else few[0] for few in parts], combine)


_DIALECTS = (
    Dialect(
        "duckdb",
        _RUN.format("DuckDB 2.0"),
        text="CAST(@ AS TEXT) COLLATE C",
        spaced=f"REGEXP_REPLACE(@, '{_SPACES}', ' ', 'g')",
        is_plain="REGEXP_FULL_MATCH(@, '[!-~]+( [!-~]+)*')",
        is_number=f"REGEXP_MATCHES(@, {_NUMBER})",
        is_typed="TYPEOF(@) SIMILAR TO 'DOUBLE|.*INT|.*INTEGER'",
        double="NULLIF(CAST(@ AS DOUBLE), 'NaN')",
        steps="EXCLUDE",
    ),
    Dialect(
        "sqlite",
        _RUN.format("SQLite 3.40"),
        text="CAST(@ AS TEXT)",
        spaced="REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(REPLACE(@, CHAR(9), ' '), CHAR(10), ' '), "
        "CHAR(13), ' '), CHAR(160), ' '), '  ', ' '), '  ', ' ')",
        is_untidy="@ LIKE '%  %' OR @ GLOB '*[' || CHAR(11, 12, 28, 29, 30, 31, 133, 5760, "
        "8232, 8233, 8239, 8287, 12288, 8192) || '-' || CHAR(8202) || ']*'",
        # The cast makes 0 of a word, but the comparison converts only a whole number's text.
        is_number="CAST(@ AS DOUBLE) = @",
        is_typed="TYPEOF(@) IN ('integer', 'real')",
        double="CAST(@ AS DOUBLE)",
        steps="subqueries",
        fence="LIMIT -1 OFFSET 0",
    ),
    Dialect(
        "postgres",
        _RUN.format("PostgreSQL 15"),
        text='CAST(@ AS TEXT) COLLATE "C"',
        spaced=r"REGEXP_REPLACE(@, '[\t-\r\x1c-\x20\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f"
        r"\u205f\u3000]+', ' ', 'g')",
        is_number=f"@ ~ {_NUMBER}",
        parsed="CAST(@ AS DOUBLE PRECISION)",
        steps="joins",
        fence="OFFSET 0",
    ),
    Dialect(
        "mysql",
        _RUN.format("MySQL 9.6"),
        text="CAST(@ AS CHAR CHARACTER SET utf8mb4) COLLATE utf8mb4_0900_bin",
        # No backslash, whose meaning depends on the server's sql_mode.
        spaced="REGEXP_REPLACE(@, '[[:space:][:bc=B:][:bc=S:]]+', ' ')",
        is_number=f"REGEXP_LIKE(@, {_NUMBER})",
        steps="joins",
    ),
    Dialect(
        "clickhouse",
        _RUN.format("ClickHouse 26"),
        text="toString(@)",
        spaced=f"replaceRegexpAll(@, '{_ESCAPED_SPACES}', ' ')",
        is_number=f"match(@, {_NUMBER})",
        parsed="toFloat64OrNull(@)",
        # By default it rounds a number's last digit, takes the first of two equal names, and
        # computes a column again in every CASE that names it.
        settings="\nSETTINGS precise_float_parsing = 1, single_join_prefer_left_table = 0, "
        "short_circuit_function_evaluation = 'disable'",
        steps="EXCEPT",
    ),
    Dialect(
        "spark",
        _RUN.format("Spark 4.3"),
        text="CAST(@ AS STRING) COLLATE UTF8_BINARY",
        spaced=f"REGEXP_REPLACE(@, '{_ESCAPED_SPACES}', ' ')",
        is_number=f"@ RLIKE {_NUMBER}",
        is_typed="TYPEOF(@) IN ('double', 'bigint', 'int')",
        double="NANVL(CAST(@ AS DOUBLE), NULL)",
        steps="EXCEPT",
    ),
)


def find_dialect(name: str) -> Dialect:
    dialects = {each.name: each for each in _DIALECTS}
    name = {"postgresql": "postgres"}.get(name.lower(), name.lower())
    require_choice("dialect", name, list(dialects))
    return dialects[name]
