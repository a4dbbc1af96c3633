"""An audit or a fit as JSON values. Users' scripts depend on these keys; undefined is None."""

import math
from typing import Any

from alphafair.reports.audit.verdict import cautions, headline, sentences
from alphafair.reports.audit.words import why_no_gap, why_undefined
from alphafair.statistics.comparison import Comparison
from alphafair.statistics.findings import Findings, Repair
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Audit

_RATE_KEYS = {"selection_rate": "selection_rate", "eoo": "tpr", "fpr": "fpr", "sp": "mean_score"}


def findings_json(findings: Findings) -> dict[str, Any]:
    """The top level always describes the file's own scores, and ``after`` the repaired ones."""
    return {
        **(_verdict(findings, findings.repair) if findings.repair else {}),
        "summary": [headline(findings), *cautions(findings), *sentences(findings)],
        "rows": findings.rows,
        "dropped": findings.dropped,
        "threshold": findings.threshold,
        **_audit(findings.names, findings.audit),
        **(_comparison(findings.names, findings.repair.comparison) if findings.repair else {}),
    }


def _verdict(findings: Findings, repair: Repair) -> dict[str, Any]:
    verdict, names = repair.verdict, findings.names
    return {
        "changed": repair.changed,
        "verdict": verdict.outcome,
        **({"holds": findings.holds} if repair.folds is None else {}),
        "criterion": repair.criterion,
        "tolerance": repair.tolerance,
        "method": repair.method,
        "side_effects": {
            effect: [names[group] for group in groups]
            for effect, groups in verdict.side_effects.items()
        },
        "widened": list(verdict.widened),
        "rows_needed": {names[group]: rows for group, rows in verdict.rows_needed.items()},
    }


def _audit(names: tuple[str, ...], audit: Audit) -> dict[str, Any]:
    gaps = {name: _estimate(gap) for name, gap in audit.gaps.items()}
    for name, gap in audit.gaps.items():
        if not gap.defined:
            gaps[name]["undefined"] = why_no_gap(name)
        if rest := audit.gap_without_small(name):
            gaps[name]["without_small_groups"] = _estimate(rest)
    return {
        "groups": [_group(name, audit, group) for group, name in enumerate(names)],
        "gaps": gaps,
        "cvar": _estimate(audit.cvar),
        "error": _number(audit.error.value),
        "log_loss": _number(audit.log_loss),
        "auc": _number(audit.auc),
    }


def _group(name: str, audit: Audit, group: int) -> dict[str, Any]:
    reasons = {key: why_undefined(audit, gap, group) for gap, key in _RATE_KEYS.items()}
    return {
        "name": name,
        "rows": int(audit.rows[group]),
        "positives": int(audit.positives[group]),
        "effective_rows": _number(audit.effective_rows["sp"][group]),
        "base_rate": _number(audit.base_rate.value[group]),
        **{key: _number(audit.rates[gap].value[group]) for gap, key in _RATE_KEYS.items()},
        "log_loss": _number(audit.losses[group]),
        "calibration_error": _number(audit.calibration.error[group]),
        "undefined": {key: reason for key, reason in reasons.items() if reason},
    }


def _comparison(names: tuple[str, ...], comparison: Comparison | None) -> dict[str, Any]:
    if comparison is None:
        return {"after": None, "change": None, "decisions": None}
    turned = zip(names, comparison.raised.tolist(), comparison.lowered.tolist(), strict=True)
    return {
        "after": _audit(names, comparison.after),
        "change": {name: _estimate(change) for name, change in comparison.changes.items()},
        "decisions": [
            {"name": name, "to_positive": raised, "to_negative": lowered}
            for name, raised, lowered in turned
        ],
    }


def _estimate(estimate: Estimate) -> dict[str, Any]:
    return {key: _number(getattr(estimate, key)) for key in ("value", "low", "high")}


def _number(value: float) -> float | None:
    """Rounded, as the last digits depend on the order in which the rows were added up."""
    return None if math.isnan(value) else round(float(value), 10) + 0.0
