"""An audit, a check or a fit as one JSON object. Users' scripts depend on these keys.

What is undefined is None. What the rows cannot give, for want of labels or scores, has no key.
"""

import math
from dataclasses import asdict
from typing import Any

from alphafair.rates import FALSE_NEGATIVE, SELECTION, TRUE_POSITIVE
from alphafair.reports.audit.audit_words import shift_sentence
from alphafair.reports.audit.findings import Findings, RepairFindings, why_no_gap, why_undefined
from alphafair.reports.audit.summary import summarise
from alphafair.statistics.adjusted import Adjusted
from alphafair.statistics.estimates import SCORING, Estimates, Measure, Side, own
from alphafair.statistics.gaps import gap_interval
from alphafair.statistics.goals import Judgement, has_limit
from alphafair.statistics.means import Estimate


def findings_json(findings: Findings) -> dict[str, Any]:
    """The top level always describes the file's own scores, and ``after`` the repaired ones."""
    repair = findings.repair
    found = {
        **(_verdict(findings, repair) if repair else {}),
        "summary": summarise(findings).sentences,
        "warnings": list(map(str, findings.warnings)),
        "rows": findings.rows,
        "dropped": findings.dropped,
        "without_outcome": findings.first.without_outcome,
        **{f"negative_{role}s": values for role, values in findings.negatives},
        "threshold": findings.threshold,
        "at_threshold": findings.at_threshold,
        **_side(findings, "before"),
        **(_changes(findings) if repair else {}),
    }
    if limits := findings.limits:
        judged = [_judgement(findings, each) for each in limits.judgements]
        found |= {"confidence": limits.confidence, "constraints": judged}
    if limits or findings.checked:
        found["holds"] = findings.holds
    if repair and repair.folds is None:
        found |= _drift(findings)
    if findings.checked:
        found["wrapper_checksum"] = findings.checked.checksum
    if findings.periods:
        found["periods"] = [{"period": name, **findings_json(it)} for name, it in findings.periods]
    if findings.thresholds:
        found["thresholds"] = list(map(findings_json, findings.thresholds))
    return found


def json_number(value: float) -> float | None:
    """Rounded, as the last digits depend on the order in which the rows were added up."""
    return round(float(value), 10) + 0.0 if math.isfinite(value) else None


def _estimate(estimate: Estimate) -> dict[str, Any]:
    return {key: json_number(getattr(estimate, key)) for key in ("value", "low", "high")}


def _side(findings: Findings, side: Side) -> dict[str, Any]:
    """The top level repeats the first attribute."""
    attributes = [_attribute(each, side) for each in findings.attributes]
    found = {key: value for key, value in attributes[0].items() if key != "name"}
    for key in ("volume", "error", "log_loss", "auc", "median"):
        if key in findings.first:
            found[key] = json_number(findings.first.overall(key, side).value)
    return found | {"attributes": attributes}


def _attribute(attribute: Estimates, side: Side) -> dict[str, Any]:
    gaps = {}
    for rate in attribute.rates:
        entry = gaps[rate.name] = _estimate(gap := attribute.gap(rate, side))
        if not gap.defined:
            entry["undefined"] = why_no_gap(rate)
        if (large := attribute.large(rate)) is not None:
            entry["without_small_groups"] = _estimate(attribute.disparity(rate, side, groups=large))
    found: dict[str, Any] = {"name": attribute.name}
    for key, ratio in {"reference": "impact_ratio", "scoring_reference": "scoring_ratio"}.items():
        if ratio in attribute:
            found[key] = attribute.groups[attribute.references[ratio, side]]
    if attribute.estimators:
        found["estimator"] = attribute.estimators[0]
    found |= {"unknown": attribute.unknown, "groups": _groups(attribute, side), "gaps": gaps}
    if "cvar" in attribute:
        found["cvar"] = _estimate(attribute.overall("cvar", side))
    if adjusted := attribute.adjusted:
        found["adjusted"] = _adjusted(adjusted, side)
        for group, entry in enumerate(found["groups"]):
            entry["adjusted"] = _adjusted_group(adjusted, side, group)
    return found


def _adjusted(adjusted: Adjusted, side: Side) -> dict[str, Any]:
    gaps = {}
    for rate in adjusted.rates:
        worst = adjusted.worst[rate, side]
        gaps[rate.name] = _estimate(adjusted.gap(rate, side)) | {
            "rows_lost": json_number(adjusted.lost[rate]),
            "worst_stratum": worst
            and {
                "name": worst.name,
                "highest": adjusted.groups[worst.pair[0]],
                "lowest": adjusted.groups[worst.pair[1]],
                "gap": _estimate(gap_interval(worst.means)),
            },
        }
    lost = json_number(adjusted.lost[SELECTION])
    return {"within": list(adjusted.within), "rows_lost": lost, "gaps": gaps}


def _adjusted_group(adjusted: Adjusted, side: Side, group: int) -> dict[str, Any]:
    """Against the reference group."""
    found: dict[str, Any] = {}
    for rate in adjusted.rates:
        gap, ratio = adjusted.against_reference(rate, side, group)
        key = rate.key.removesuffix("_rate")
        found |= {f"{key}_gap": _estimate(gap), f"{key}_ratio": _estimate(ratio)}
    for key in ("impact_ratio", "scoring_ratio"):
        if key in adjusted:
            found[key] = _estimate(adjusted.by_group(key, side)[group])
    return found


def _groups(attribute: Estimates, side: Side) -> list[dict[str, Any]]:
    columns: dict[str, Any] = {"name": attribute.groups, "rows": attribute.counts().tolist()}
    columns["selected"] = attribute.counts("selected", side).tolist()
    figures = {"effective_rows": attribute.values("effective rows")}
    if "positives" in attribute:
        counts = enumerate(attribute.counts("positives").tolist())
        columns["positives"] = [None if g in attribute.withheld else n for g, n in counts]
        figures["base_rate"] = attribute.values("base_rate")
    figures |= {rate.key: attribute.values(rate, side) for rate in attribute.rates}
    if TRUE_POSITIVE in attribute:
        figures[FALSE_NEGATIVE.key] = 1 - attribute.values(TRUE_POSITIVE, side)
    if SCORING in attribute:
        figures[SCORING.key] = attribute.values(SCORING, side)
    for key in ("smd", "log_loss"):
        if key in attribute:
            figures[key] = attribute.values(key, side)
    if "calibration" in attribute:
        figures["calibration_error"] = attribute.values("calibration", side)
    columns |= {key: map(json_number, values) for key, values in figures.items()}
    for key in ("impact_ratio", "scoring_ratio", "calibration", "observed_over_expected"):
        if key in attribute:
            columns[key] = map(_estimate, attribute.by_group(key, side))
    groups = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    below, rates = attribute.below_four_fifths(side).tolist(), attribute.rates
    for group, found in enumerate(groups):
        if attribute.estimators:
            found |= _estimators(attribute, side, group)
        defined = found["impact_ratio"]["value"] is not None
        found["below_four_fifths"] = below[group] if defined else None
        reasons = {rate.key: why_undefined(attribute, rate, group) for rate in rates}
        found["undefined"] = {key: reason for key, reason in reasons.items() if reason}
    return groups


def _estimators(attribute: Estimates, side: Side, group: int) -> dict[str, Any]:
    """Each estimator's figures, the union that is judged, and the leading one's own ratios."""
    ratios = [key for key in ("impact_ratio", "scoring_ratio") if key in attribute]
    measures: dict[str, Measure] = {rate.key: rate for rate in attribute.rates}
    measures |= {key: key for key in ratios}
    table = attribute.table
    each = {
        name: {key: _estimate(table[own(name, x), side, group]) for key, x in measures.items()}
        for name in attribute.estimators
    }
    union = {key: _estimate(table[x, side, group]) for key, x in measures.items()}
    lead = each[attribute.estimators[0]]
    return {key: lead[key] for key in ratios} | {"estimators": each, "union": union}


def _drift(findings: Findings) -> dict[str, Any]:
    """``drift`` has the changes, and ``then_and_now`` every figure that was compared."""
    if findings.drift is None:
        return {"drift": None, "then_and_now": None}
    parts: list[tuple[str | None, Findings]] = [(None, findings), *findings.periods]
    changes = [
        {**asdict(each), "text": shift_sentence(each, name), "period": name}
        for name, part in parts
        for each in part.drifted
    ]
    column = {"kind": "column", "subject": None, "then": None, "now": None, "changed": True}
    changes += [{**column, "text": text, "period": None} for text in findings.changed_columns]
    return {"drift": changes, "then_and_now": list(map(asdict, findings.drift))}


def _verdict(findings: Findings, repair: RepairFindings) -> dict[str, Any]:
    verdict, price = repair.verdict, repair.price
    effects: dict[str, list[str]] = {}
    widened = []
    for effect in verdict.side_effects:
        if effect.kind == "widens" and effect.rate:
            widened.append(effect.rate.name)
        else:
            names = [findings.attributes[effect.attribute].groups[each] for each in effect.groups]
            effects[effect.kind] = list(dict.fromkeys([*effects.get(effect.kind, []), *names]))
    return {
        "changed": repair.changed,
        "verdict": verdict.outcome,
        **({"holds": verdict.holds} if repair.folds is None else {}),
        "criterion": repair.criterion,
        "tolerance": verdict.tolerance,
        "method": repair.wrapper.fitted.method,
        "price": None if price is None else json_number(price),
        "cost": None if price is None else json_number(findings.first.overall("cost").value),
        "columns_read": list(repair.reads),
        **({"held_out": repair.held_out} if repair.folds else {}),
        "side_effects": effects,
        "widened": list(dict.fromkeys(widened)),
        "rows_needed": _judgement(findings, verdict.lead)["rows_needed"],
        "confidence": verdict.confidence,
        "constraints": [_judgement(findings, each) for each in verdict.judgements],
    }


def _changes(findings: Findings) -> dict[str, Any]:
    """``change`` and ``decisions`` are for the first attribute."""
    first = findings.first
    if not first.paired:
        return {"after": None, "change": None, "decisions": None}
    overall = ("volume", "cost", "cvar", "error", "log_loss")
    changes = {key: first.overall(key, "change") for key in overall if key in first}
    changes |= {rate.name: first.trend(rate).change for rate in first.rates}
    raised, lowered = (first.counts(key, "change").tolist() for key in ("raised", "lowered"))
    cost = json_number(first.overall("cost", "after").value)
    return {
        "after": _side(findings, "after") | {"cost": cost},
        "change": {name: _estimate(change) for name, change in changes.items()},
        "decisions": [
            {"name": name, "to_positive": raised[group], "to_negative": lowered[group]}
            | {
                f"to_{side}_base_rate": json_number(first.values(key, "change")[group])
                for side, key in {
                    "positive": "raised_base_rate",
                    "negative": "lowered_base_rate",
                }.items()
            }
            for group, name in enumerate(first.groups)
        ],
    }


def _judgement(findings: Findings, judged: Judgement) -> dict[str, Any]:
    goal, trend = judged.goal, judged.trend
    attribute = findings.attributes[goal.attribute]
    return {
        "kind": goal.kind,
        "rate": None if goal.is_loss else goal.rate.name,
        "attribute": None if goal.kind == "volume" else attribute.name,
        "bound": goal.bound if has_limit(goal) else None,
        "before": _estimate(judged.before),
        "after": trend and _estimate(trend.after),
        "change": trend and _estimate(trend.change),
        "outcome": judged.outcome,
        "reason": judged.reason,
        "holds": judged.holds,
        "unjudged": [attribute.groups[each] for each in judged.unjudged],
        "rows_needed": {attribute.groups[each]: rows for each, rows in judged.rows_needed.items()},
    }
