"""What `audit` and `fit` share: from a file's rows to findings, and from findings to output."""

import argparse
import json

from alphafair.data.screening import warn_if_reversed
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.as_json import findings_json
from alphafair.reports.audit.text import findings_text
from alphafair.statistics.findings import Findings
from alphafair.statistics.measurement import measure
from alphafair.statistics.people import People
from alphafair.workflow.inputs import Inputs


def audit_rows(inputs: Inputs) -> tuple[People, Findings]:
    rows = inputs.rows
    grouping, groups = rows.attributes[0]
    warn_if_reversed(rows.labels, rows.scores)
    people = People.of(rows.labels * 1, groups, len(grouping.keys), rows.weights, inputs.threshold)
    roles = inputs.roles
    columns = {
        "score": roles.score,
        "score range": roles.score_range and "{:g} to {:g}".format(*roles.score_range),
        "label": roles.label,
        "positive label": roles.positive,
        "groups": ", ".join(column.name for column in grouping.columns),
        "weight": roles.weight,
    }
    return people, Findings(
        source=inputs.source,
        columns={role: name for role, name in columns.items() if name},
        names=grouping.names,
        threshold=inputs.threshold,
        dropped=inputs.dropped,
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
