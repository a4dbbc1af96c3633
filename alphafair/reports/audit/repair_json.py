"""A repair's verdict and changes as JSON values. Users' scripts depend on these keys."""

from typing import Any

from alphafair.core.constraint import Constraint
from alphafair.reports.audit.audit_json import json_estimate, json_number, measured_json
from alphafair.statistics.comparison import mean_cost
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.goals import Judgement
from alphafair.statistics.measurement import Measurement


def verdict_json(findings: Findings, repair: RepairFindings) -> dict[str, Any]:
    verdict = repair.verdict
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
        "tolerance": repair.tolerance,
        "method": repair.method,
        "price": None if repair.price is None else json_number(repair.price),
        "cost": _cost(findings.first.measured, repair),
        "columns_read": list(repair.reads),
        **({"held_out": repair.held_out} if repair.folds else {}),
        "side_effects": effects,
        "widened": list(dict.fromkeys(widened)),
        "rows_needed": _rows_needed(findings, verdict.lead),
        "confidence": verdict.confidence,
        "constraints": [judgement_json(findings, each) for each in verdict.judgements],
    }


def changes_json(findings: Findings, repair: RepairFindings) -> dict[str, Any]:
    """``change`` and ``decisions`` are for the first attribute."""
    comparisons = [each.compared for each in findings.attributes if each.compared]
    if not comparisons:
        return {"after": None, "change": None, "decisions": None}
    first = comparisons[0]
    trends = first.overall | {rate.name: first.trend(rate) for rate in first.paired}
    turned = zip(findings.first.groups, first.raised.tolist(), first.lowered.tolist(), strict=True)
    return {
        "after": measured_json(findings, [each.after for each in comparisons])
        | {"cost": _cost(first.after, repair)},
        "change": {name: json_estimate(trend.change) for name, trend in trends.items()},
        "decisions": [
            {"name": name, "to_positive": raised, "to_negative": lowered}
            for name, raised, lowered in turned
        ],
    }


def _cost(measured: Measurement, repair: RepairFindings) -> float | None:
    return None if repair.price is None else json_number(mean_cost(measured, repair.price))


def judgement_json(findings: Findings, judged: Judgement) -> dict[str, Any]:
    goal, trend = judged.goal, judged.trend
    return {
        "kind": goal.kind,
        "rate": goal.rate.name if isinstance(goal, Constraint) else None,
        "attribute": None if goal.kind == "volume" else findings.attributes[goal.attribute].name,
        "bound": goal.bound if isinstance(goal, Constraint) else None,
        "before": json_estimate(judged.before),
        "after": trend and json_estimate(trend.after),
        "change": trend and json_estimate(trend.change),
        "outcome": judged.outcome,
        "reason": judged.reason,
        "holds": judged.holds,
        "rows_needed": _rows_needed(findings, judged),
    }


def _rows_needed(findings: Findings, judged: Judgement) -> dict[str, int]:
    names = findings.attributes[judged.goal.attribute].groups
    return {names[group]: rows for group, rows in judged.rows_needed.items()}
