"""An audit, a check or a fit as one JSON object."""

from typing import Any

from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.audit_json import drift_json, measured_json
from alphafair.reports.audit.repair_json import changes_json, judgement_json, verdict_json
from alphafair.reports.audit.summary import summarise
from alphafair.statistics.findings import Findings


def findings_json(findings: Findings, wrapper: Wrapper | None = None) -> dict[str, Any]:
    """The top level always describes the file's own scores, and ``after`` the repaired ones."""
    found = {
        **(verdict_json(findings, findings.repair) if findings.repair else {}),
        "summary": summarise(findings, wrapper).sentences,
        "warnings": list(findings.warnings),
        "rows": findings.rows,
        "dropped": findings.dropped,
        "threshold": findings.threshold,
        "at_threshold": findings.at_threshold,
        **measured_json(findings, [each.measured for each in findings.attributes]),
        **(changes_json(findings, findings.repair) if findings.repair else {}),
    }
    if limits := findings.limits:
        judged = [judgement_json(findings, each) for each in limits.judgements]
        found |= {"confidence": limits.confidence, "constraints": judged}
    if limits or findings.checked:
        found["holds"] = findings.holds
    if findings.repair and findings.repair.folds is None:
        found |= drift_json(findings)
    if findings.checked:
        found["wrapper_checksum"] = findings.checked.checksum
    if findings.periods:
        found["periods"] = [{"period": name, **findings_json(it)} for name, it in findings.periods]
    return found
