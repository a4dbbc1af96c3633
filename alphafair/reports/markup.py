"""Numbers, lists and tables as text: CSV, Markdown, LaTeX or terminal. Users' text stays text."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

TERMINAL_WIDTH = 96
UNDEFINED = "n/a"
_MOST_NAMED = 5
# Python calls these unprintable, but they are part of words: the zero-width non-joiner and joiner
# (Persian, Hindi), and the no-break and ideographic spaces.
_SPELLING_MARKS = "\u200c\u200d\u00a0\u202f\u3000"
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]|~$&]|<(?! )|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {
        **{letter: "\\" + letter for letter in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        # After a row's \\, these would be read as its options.
        "[": "{[}",
        "*": "{*}",
        "≥": r"$\geq$",
        "≤": r"$\leq$",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class TextTable:
    """Cells as text. The first ``text_columns`` columns hold words, and the rest figures."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    notes: Sequence[str] = ()


def markdown_text(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", _one_line(text))


def latex_text(text: str) -> str:
    # Two hyphens would join into a dash.
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))


def to_csv(frame: "pd.DataFrame") -> str:
    """Text that a spreadsheet would run as a formula is put behind an apostrophe."""
    texts = frame.select_dtypes(exclude="number").astype("str")
    safe = texts.replace(r"^(?=[=+\-@\t\r])", "'", regex=True)
    return frame.assign(**safe).to_csv(index=False, lineterminator="\n", float_format="%.6g")


def to_markdown(table: TextTable) -> str:
    rule = ["---" if i < table.text_columns else "--:" for i in range(len(table.header))]
    header, *body = [list(map(markdown_text, row)) for row in (table.header, *table.rows)]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *body)]
    notes = [f"\n{markdown_text(note)}" for note in table.notes]
    return "\n".join([f"**{markdown_text(table.caption)}**", "", *lines, *notes, ""])


def to_latex(table: TextTable) -> str:
    """A table that needs the booktabs and longtable packages."""
    alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    stacks = [r" \\ ".join(map(latex_text, lines)) for lines in _heading_lines(table)]
    headings = [
        rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"
        if r" \\ " in stack
        else stack
        for side, stack in zip(alignment, stacks, strict=True)
    ]
    cells = [headings, *(map(_latex_cell, row) for row in table.rows)]
    header, *body = [" & ".join(row) + r" \\" for row in cells]
    lines = [
        r"{\scriptsize\setlength{\tabcolsep}{3pt}",
        # A table that is wider than the text is centred on it.
        r"\setlength{\LTcapwidth}{\linewidth}",
        r"\setlength{\LTleft}{0pt plus 1fill minus 1fill}\setlength{\LTright}{\LTleft}",
        rf"\begin{{longtable}}{{@{{}}{alignment}@{{}}}}",
        rf"\caption{{{latex_text(table.caption)}}} \\",
        *(r"\toprule", header, r"\midrule", r"\endfirsthead"),
        *(r"\toprule", header, r"\midrule", r"\endhead", *body, r"\bottomrule"),
        r"\end{longtable}",
        *(rf"\noindent {latex_text(note)}\par" for note in table.notes),
        "}",
    ]
    return "\n".join([*lines, ""])


def to_terminal(table: TextTable) -> str:
    """The caption, then the columns and the notes, indented."""
    body = [list(map(printable, row)) for row in table.rows]
    headings = _heading_lines(table)
    depth = max(map(len, headings))
    padded = [[""] * (depth - len(lines)) + lines for lines in headings]
    rows = [*zip(*padded, strict=True), *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "".join(
            "  " + (cell.ljust(width) if i < table.text_columns else cell.rjust(width))
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
    caption = map(wrap, table.caption.splitlines())
    return "\n".join([*caption, *lines, *(wrap(note, "  ") for note in table.notes)])


def wrap(text: str, bullet: str = "", width: int = TERMINAL_WIDTH) -> str:
    """A paragraph that breaks between words only, and hangs from ``bullet``."""
    # A group's name, such as "age < 25", stays on one line. Printable text has no NUL of its own.
    return textwrap.fill(
        re.sub(" ([=<≤≥]) ", "\0\\1\0", printable(text)),
        width,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    ).replace("\0", " ")


def printable(text: str) -> str:
    """Spell out line breaks and terminal codes, which a user's names and values may hold."""
    return "".join(
        letter if letter.isprintable() or letter in _SPELLING_MARKS else repr(letter)[1:-1]
        for letter in text
    )


def _latex_cell(text: str) -> str:
    """A long cell takes several lines, or the table would run off the page."""
    cell = latex_text(text.replace(" ± ", "±"))
    return rf"\parbox[t]{{9em}}{{\raggedright {cell}\strut}}" if len(text) > 30 else cell


def _heading_lines(table: TextTable) -> list[list[str]]:
    """Each heading in several lines, so that it is no wider than its cells need."""
    return [
        wrap(_one_line(text), width=max([6, *(len(row[i]) for row in table.rows)])).split("\n")
        for i, text in enumerate(table.header)
    ]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def number(value: float, *, signed: bool = False, limit: float = 0.0) -> str:
    """To three decimals, or as many more as show on which side of a ``limit`` it lies."""
    if math.isnan(value):
        return UNDEFINED
    digits, most = 3, 8 if limit else 4
    while digits < most and abs(value - limit) > 1e-9 and round(value, digits) == limit:
        digits += 1
    return f"{value:{'+' if signed and value else ''}z.{digits}f}"


def percent(share: float, digits: int = 0) -> str:
    """Below 10% and above 90%, where a point matters more, it has at least one decimal."""
    if math.isnan(share):
        return UNDEFINED
    return f"{100 * share:.{max(digits, int(_near_an_end(share)))}f}%"


def percents(*shares: float) -> list[str]:
    """Shares that a sentence compares, all to the same decimal."""
    blurred = len({round(each, 2) for each in shares}) < len({round(each, 3) for each in shares})
    return [percent(each, int(blurred or any(map(_near_an_end, shares)))) for each in shares]


def _near_an_end(share: float) -> bool:
    return 0 < round(min(share, 1 - share), 9) < 0.1


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def plural(noun: str, count: int) -> str:
    return f"{noun}s" if count > 1 else noun


def joined(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def series(items: Sequence[str]) -> str:
    """Join with semicolons, since a group's name may hold a comma or an "and"."""
    if len(items) > _MOST_NAMED:
        return f"{'; '.join(items[:_MOST_NAMED])}; and {len(items) - _MOST_NAMED:,} more"
    return "; ".join(items)


def quoted(name: str) -> str:
    return f'"{printable(name)}"'
