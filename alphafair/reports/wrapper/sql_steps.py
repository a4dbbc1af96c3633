"""A query as named working columns, sorted into steps and laid out for reading."""

import re
from collections.abc import Mapping, Sequence

from alphafair.reports.wrapper.rules import number_text
from alphafair.reports.wrapper.sql_dialects import Dialect

_WIDTH = 80


def number(value: float) -> str:
    """A literal that is a double. Without an exponent, DuckDB and Spark would read a decimal."""
    text = number_text(value)
    return text if "e" in text else f"{text}e0"


def first(*cases: tuple[str, str]) -> str:
    """The value of the first condition that holds. An empty one always does, and comes last."""
    if not cases[0][0]:
        return cases[0][1]
    parts = [f"WHEN {when} THEN {value}" if when else f"ELSE {value}" for when, value in cases]
    line = f"CASE {' '.join(parts)} END"
    return line if len(line) <= _WIDTH else "CASE\n" + _indented("\n".join(parts)) + "\nEND"


def _indented(text: str) -> str:
    # A line break inside quotes is part of a column's name, and stays as it is.
    pieces = r"""'(?:[^'\n])*'|"[^"]*"|`[^`]*`|\n"""
    return "  " + re.sub(pieces, lambda found: "\n  " if found[0] == "\n" else found[0], text)


def _select(stars: Sequence[str], columns: Mapping[str, str], *rest: str) -> str:
    listed = [*stars, *(f"{value} AS {name}" for name, value in columns.items())]
    return "\n".join(["SELECT", _indented(",\n".join(listed)), *filter(None, rest)])


def _bracketed(query: str) -> str:
    return f"(\n{_indented(query)}\n)"


class Steps:
    """Working columns, whose names start with af_. In their SQL, the user's table is ``t``."""

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._steps: list[dict[str, str]] = []
        self._step_of: dict[str, int] = {}

    def add(self, name: str, value: str) -> str:
        """Define a column once, in the first step after all those that it names."""
        if name not in self._step_of:
            used = [self._step_of.get(each, -1) for each in re.findall(r"\baf_\w+", value)]
            self._step_of[name] = step = max(used, default=-1) + 1
            if step == len(self._steps):
                self._steps.append({})
            self._steps[step][name] = value
        return name

    def query(self, table: str, results: Mapping[str, str]) -> str:
        """Select the table's columns and the ``results``."""
        form, fence = self.dialect.steps, self.dialect.fence
        source = f"FROM {self.dialect.table(table)} AS t"
        # Two columns of one name would let a reader pick the stale one.
        names = ", ".join(f"0 AS {name}" for name in results)
        guard = (
            "-- Fails as ambiguous if the table has these columns already: export with --prefix.\n"
            f"WHERE NOT EXISTS (SELECT {', '.join(results)} {source},\n"
            f"  (SELECT {names}) AS af_new WHERE 1 = 0)"
        )
        if form == "joins":
            joins = [
                f"CROSS JOIN LATERAL {_bracketed(_select([], step, fence))} AS step_{at}"
                for at, step in enumerate(self._steps, 1)
            ]
            return _select(["t.*"], results, source, *joins, guard)
        if form == "subqueries":
            work = self._chained(_select([], self._steps[0], fence), "")
            each = {
                name: _bracketed(f"{work}\nSELECT {value} FROM step_{len(self._steps)}")
                for name, value in results.items()
            }
            return _select(["t.*"], each, source, guard)
        work = self._chained(_select(["*"], self._steps[0], source, guard), " AS t")
        kept = f"* {form} ({', '.join(self._step_of)})"
        return f"{work}\n{_select([kept], results, f'FROM step_{len(self._steps)}')}"

    def _chained(self, start: str, alias: str) -> str:
        later = [
            _select(["*"], step, f"FROM step_{at}{alias}", self.dialect.fence)
            for at, step in enumerate(self._steps[1:], 1)
        ]
        named = [f"step_{at} AS {_bracketed(each)}" for at, each in enumerate([start, *later], 1)]
        return f"WITH {', '.join(named)}"
