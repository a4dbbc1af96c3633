"""An audit, a check or a fit as one JSON object."""

from typing import Any

from alphafair.reports.audit.audit_json import measured_json
from alphafair.reports.audit.repair_json import changes_json, verdict_json
from alphafair.reports.audit.summary import opening
from alphafair.statistics.findings import Findings


def findings_json(findings: Findings) -> dict[str, Any]:
    """The top level always describes the file's own scores, and ``after`` the repaired ones."""
    words = opening(findings)
    return {
        **(verdict_json(findings, findings.repair) if findings.repair else {}),
        "summary": [words.headline, *words.cautions, *words.sentences],
        "warnings": list(findings.warnings),
        "rows": findings.rows,
        "dropped": findings.dropped,
        "threshold": findings.threshold,
        **measured_json(findings, [each.measured for each in findings.attributes]),
        **(changes_json(findings) if findings.repair else {}),
    }
