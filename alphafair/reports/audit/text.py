"""An audit, a check or a fit, for the terminal."""

from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit import group_tables, periods, tables
from alphafair.reports.audit.summary import about_the_rows, summarise
from alphafair.reports.markup import to_terminal, wrap
from alphafair.statistics.findings import Findings


def findings_text(findings: Findings, wrapper: Wrapper | None) -> str:
    """The summary, and the tables that do not repeat it. The page has the rest."""
    summary = summarise(findings, wrapper)
    width = max(map(len, summary.points)) + 2
    points = [
        wrap(text, ("" if index else f"{title}:").ljust(width))
        for title, texts in summary.points.items()
        for index, text in enumerate(texts)
    ]
    rest = [*(f"Caution: {text}" for text in summary.cautions), *map(str, summary.notes)]
    shown = [*tables.gap_tables(findings), *periods.period_tables(findings)]
    if findings.first.moved:
        shown += group_tables.rate_tables(findings)
    else:
        shown += group_tables.group_tables(findings)
    if findings.repair is None:
        shown += tables.overall_tables(findings)
    blocks = [
        wrap(about_the_rows(findings, wrapper)),
        "\n".join(points),
        "\n".join(wrap(text, "- ") for text in rest),
        *map(to_terminal, shown),
    ]
    return "\n\n".join(filter(None, blocks))
