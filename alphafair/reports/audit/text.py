"""An audit or a fit, for the terminal."""

from alphafair.reports.audit.summary import about_the_rows, opening
from alphafair.reports.audit.tables import gap_tables, group_tables
from alphafair.reports.markup import to_terminal, wrap
from alphafair.statistics.findings import Findings


def findings_text(findings: Findings) -> str:
    words = opening(findings)
    points = [*(f"Caution: {text}" for text in words.cautions), *words.sentences]
    verdict = [wrap(words.headline), *(wrap(text, "- ") for text in points)]
    groups, gaps = group_tables(findings), gap_tables(findings)
    tables = map(to_terminal, gaps + groups if findings.first.moved else groups + gaps)
    return "\n\n".join([wrap(about_the_rows(findings)), "\n".join(verdict), *tables])
