"""Measurements as JSON values. Users' scripts depend on these keys.

What is undefined is None. What the rows cannot give, for want of labels or scores, has no key.
"""

import math
from typing import Any

from alphafair.reports.audit.words import why_no_gap, why_undefined
from alphafair.statistics.findings import Findings
from alphafair.statistics.means import Estimate
from alphafair.statistics.measurement import Measurement


def measured_json(findings: Findings, measurements: list[Measurement]) -> dict[str, Any]:
    """``measurements`` has one for each attribute. The top level repeats the first."""
    attributes = [
        {"name": attribute.name, **_attribute(attribute.groups, measured)}
        for attribute, measured in zip(findings.attributes, measurements, strict=True)
    ]
    first = measurements[0]
    found = _attribute(findings.first.groups, first)
    found["volume"] = json_number(first.volume.value[0])
    if first.accuracy:
        found["error"] = json_number(first.accuracy.error.value)
    if first.quality:
        found["log_loss"] = json_number(first.quality.log_loss.value)
        found["auc"] = json_number(first.quality.auc)
    return found | {"attributes": attributes}


def _attribute(names: tuple[str, ...], measured: Measurement) -> dict[str, Any]:
    gaps = {}
    for rate, gap in measured.gaps.items():
        entry = gaps[rate.name] = json_estimate(gap)
        if not gap.defined:
            entry["undefined"] = why_no_gap(rate)
        if rest := measured.gap_without_small(rate):
            entry["without_small_groups"] = json_estimate(rest)
    return {
        "groups": [_group(name, measured, group) for group, name in enumerate(names)],
        "gaps": gaps,
        **({"cvar": json_estimate(measured.quality.cvar)} if measured.quality else {}),
    }


def _group(name: str, measured: Measurement, group: int) -> dict[str, Any]:
    found: dict[str, Any] = {"name": name, "rows": int(measured.rows[group])}
    figures = {"effective_rows": measured.effective_rows["all"]}
    if measured.accuracy:
        found["positives"] = int(measured.accuracy.positives[group])
        figures["base_rate"] = measured.accuracy.base_rate.value
    figures |= {rate.key: means.value for rate, means in measured.rates.items()}
    if measured.quality:
        figures["log_loss"] = measured.quality.losses
        figures["calibration_error"] = measured.quality.calibration.error
    found |= {key: json_number(values[group]) for key, values in figures.items()}
    reasons = {rate.key: why_undefined(measured, rate, group) for rate in measured.rates}
    return found | {"undefined": {key: reason for key, reason in reasons.items() if reason}}


def json_estimate(estimate: Estimate) -> dict[str, Any]:
    return {key: json_number(getattr(estimate, key)) for key in ("value", "low", "high")}


def json_number(value: float) -> float | None:
    """Rounded, as the last digits depend on the order in which the rows were added up."""
    return round(float(value), 10) + 0.0 if math.isfinite(value) else None
