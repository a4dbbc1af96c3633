"""Measurements as JSON values. Users' scripts depend on these keys.

What is undefined is None. What the rows cannot give, for want of labels or scores, has no key.
"""

import math
from dataclasses import asdict
from typing import Any

from alphafair.rates import FALSE_NEGATIVE, TRUE_POSITIVE
from alphafair.reports.audit.check_words import shift_sentence
from alphafair.reports.audit.words import why_no_gap, why_undefined
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.impact import Impact, find_impact
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Measurement


def measured_json(findings: Findings, measurements: list[Measurement]) -> dict[str, Any]:
    """``measurements`` has one for each attribute. The top level repeats the first."""
    attributes = [
        _attribute(attribute, measured, findings.adverse)
        for attribute, measured in zip(findings.attributes, measurements, strict=True)
    ]
    first = measurements[0]
    found = {key: value for key, value in attributes[0].items() if key != "name"}
    found["volume"] = json_number(first.volume.value[0])
    if first.accuracy:
        found["error"] = json_number(first.accuracy.error.value)
    if first.quality:
        found["log_loss"] = json_number(first.quality.log_loss.value)
        found["auc"] = json_number(first.quality.auc)
    return found | {"attributes": attributes}


def _attribute(
    attribute: AttributeFindings, measured: Measurement, adverse: bool
) -> dict[str, Any]:
    names, impact = attribute.groups, find_impact(measured, adverse, attribute.references)
    gaps = {}
    for rate, gap in measured.gaps.items():
        entry = gaps[rate.name] = json_estimate(gap)
        if not gap.defined:
            entry["undefined"] = why_no_gap(rate)
        if rest := measured.gap_without_small(rate):
            entry["without_small_groups"] = json_estimate(rest)
    heading = {"name": attribute.name, "reference": names[impact.reference]}
    if impact.scoring_reference is not None:
        heading["scoring_reference"] = names[impact.scoring_reference]
    return heading | {
        "unknown": attribute.unknown,
        "groups": [_group(name, measured, impact, group) for group, name in enumerate(names)],
        "gaps": gaps,
        **({"cvar": json_estimate(measured.quality.cvar)} if measured.quality else {}),
    }


def _group(name: str, measured: Measurement, impact: Impact, group: int) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name, "rows": int(measured.rows[group])}
    found["selected"] = int(measured.selected[group])
    figures = {"effective_rows": measured.effective_rows["all"]}
    estimates = {"impact_ratio": impact.ratios, "scoring_ratio": impact.scoring_ratios}
    if measured.accuracy:
        found["positives"] = int(measured.accuracy.positives[group])
        figures["base_rate"] = measured.accuracy.base_rate.value
    figures |= {rate.key: means.value for rate, means in measured.rates.items()}
    if TRUE_POSITIVE in measured.rates:
        figures[FALSE_NEGATIVE.key] = measured.rates[TRUE_POSITIVE].complement().value
    if impact.smd is not None and impact.scoring_rates is not None:
        figures |= {"smd": impact.smd, "scoring_rate": impact.scoring_rates}
    if measured.quality:
        calibration = measured.quality.calibration
        figures |= {"log_loss": measured.quality.losses, "calibration_error": calibration.error}
        estimates["calibration"] = calibration.errors
        estimates["observed_over_expected"] = calibration.observed_over_expected
    found |= {key: json_number(values[group]) for key, values in figures.items()}
    found |= {key: json_estimate(each[group]) for key, each in estimates.items() if each}
    found["below_four_fifths"] = bool(impact.below[group]) if impact.ratios[group].defined else None
    reasons = {rate.key: why_undefined(measured, rate, group) for rate in measured.rates}
    return found | {"undefined": {key: reason for key, reason in reasons.items() if reason}}


def drift_json(findings: Findings) -> dict[str, Any]:
    """``drift`` has the changes, and ``then_and_now`` every figure that was compared."""
    if findings.drift is None:
        return {"drift": None, "then_and_now": None}
    changes = [{**asdict(each), "text": shift_sentence(each)} for each in findings.drifted]
    column = {"kind": "column", "subject": None, "then": None, "now": None, "changed": True}
    changes += [{**column, "text": text} for text in findings.changed_columns]
    return {"drift": changes, "then_and_now": list(map(asdict, findings.drift))}


def json_estimate(estimate: Estimate) -> dict[str, Any]:
    return {key: json_number(getattr(estimate, key)) for key in ("value", "low", "high")}


def json_number(value: float) -> float | None:
    """Rounded, as the last digits depend on the order in which the rows were added up."""
    return round(float(value), 10) + 0.0 if math.isfinite(value) else None
