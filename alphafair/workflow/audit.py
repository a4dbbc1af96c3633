"""What `audit` and `fit` share: from a file's rows to findings, and from findings to output."""

import argparse
import json
from pathlib import Path

from alphafair.arrays import Ints
from alphafair.data.grouping import Grouping
from alphafair.data.screening import warn_if_reversed
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.as_json import findings_json
from alphafair.reports.audit.text import findings_text
from alphafair.statistics.findings import Findings
from alphafair.statistics.measurement import measure
from alphafair.statistics.people import People
from alphafair.workflow.inputs import ScoredRows


def audit_rows(
    rows: ScoredRows, grouping: Grouping, groups: Ints, file: str
) -> tuple[People, Findings]:
    warn_if_reversed(rows.labels, rows.scores)
    people = People.of(rows.labels, groups, len(grouping.keys), rows.weights, rows.threshold)
    roles = rows.roles
    columns = {
        "score": roles.score,
        "score range": roles.score_range and "{:g} to {:g}".format(*roles.score_range),
        "label": roles.label,
        "positive label": roles.positive,
        "groups": ", ".join(column.name for column in grouping.columns),
        "weight": roles.weight,
    }
    return people, Findings(
        source=Path(file).name,
        columns={role: name for role, name in columns.items() if name},
        names=grouping.names,
        threshold=rows.threshold,
        dropped=rows.dropped,
        audit=measure(people, rows.scores),
        score_range=roles.score_range,
    )


def printed_form(findings: Findings, arguments: argparse.Namespace) -> str:
    if arguments.json:
        return json.dumps(findings_json(findings), indent=2, allow_nan=False)
    return findings_text(findings)


def page(findings: Findings, wrapper: Wrapper | None) -> str:
    # Matplotlib takes longer to import than a small audit takes to run.
    from alphafair.reports.audit.page import findings_page

    return findings_page(findings, wrapper)
