"""An audit or a fit, for the terminal."""

import textwrap

from alphafair.reports.audit.tables import Table, gap_tables, group_tables
from alphafair.reports.audit.verdict import cautions, headline, sentences
from alphafair.reports.explain.conditions import printable, score_text
from alphafair.statistics.findings import Findings

_WIDTH = 96


def findings_text(findings: Findings) -> str:
    groups, gaps = group_tables(findings), gap_tables(findings)
    tables = gaps + groups if findings.comparison else groups + gaps
    points = [*(f"Caution: {text}" for text in cautions(findings)), *sentences(findings)]
    verdict = [_wrap(headline(findings)), *(_wrap(text, "- ") for text in points)]
    return "\n\n".join([_wrap(summary(findings)), "\n".join(verdict), *map(_table_text, tables)])


def summary(findings: Findings) -> str:
    count = len(findings.names)
    dropped = f" ({findings.dropped:,} more dropped for blanks)" if findings.dropped else ""
    scale = findings.columns.get("score range")
    threshold = score_text(findings.threshold, findings.score_range)
    return (
        f"{findings.source}: {findings.rows:,} {'weighted ' * ('weight' in findings.columns)}"
        f"row{'s' * (findings.rows > 1)}{dropped} in {count} group{'s' * (count > 1)}. "
        + (f"Scores are mapped from {scale} onto 0 to 1. " if scale else "")
        + f"A score above {threshold} is a positive decision."
    )


def _wrap(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _table_text(table: Table) -> str:
    widths = [max(map(len, column)) for column in zip(*table.rows, strict=True)]
    # Headings take several lines, so that they are no wider than their numbers need.
    headings = [
        textwrap.wrap(heading, max(width, 6), break_long_words=False)
        for heading, width in zip(table.header, widths, strict=True)
    ]
    depth = max(map(len, headings))
    padded = [[""] * (depth - len(lines)) + lines for lines in headings]
    rows = [*zip(*padded, strict=True), *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for first, *cells in rows
    ]
    return "\n".join([table.title, *lines, *(_wrap(note, "  ") for note in table.notes)])
