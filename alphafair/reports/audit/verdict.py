"""A verdict in plain words. No sentence may claim more than its interval shows."""

from collections.abc import Iterator

import numpy as np

from alphafair.reports.audit.words import (
    COUNTED_ROWS,
    RATES,
    named,
    number,
    quoted,
    series,
    subject,
    why_no_gap,
    with_interval,
)
from alphafair.statistics.comparison import Comparison
from alphafair.statistics.findings import Findings, Repair
from alphafair.statistics.measurement import FEW_ROWS
from alphafair.statistics.verdict import COSTLY, SLACK

MOST_GROUPS_IN_A_SENTENCE = 2
_FIRST_INTERVAL = "95% interval "
# By reason: the headline of `fit`, and that of a saved wrapper's check.
_HEADLINES = {
    "within_tolerance": (
        "Not needed: the {subject} is within the tolerance.",
        "No repair is called for: the {subject} is within the tolerance.",
    ),
    "noise": (
        "No repair is called for: the {subject} cannot be told from noise.",
        "No repair is called for: the {subject} cannot be told from noise.",
    ),
    "nothing_found": (
        "No change was found that lowers the {subject}.",
        "The wrapper changes no score in this file.",
    ),
    "undefined": (
        "Inconclusive: there is no {subject} to measure.",
        "These rows cannot tell whether the repair holds: there is no {subject} to measure.",
    ),
    "at_tolerance": (
        "Met: the {subject} is down to the tolerance, within noise.",
        "The repair still holds: the {subject} is at or below the tolerance, within noise.",
    ),
    "near_tolerance": (
        "Improved: the {subject} is smaller, and may be down to the tolerance.",
        "The repair still helps, and these rows do not show the {subject} above the tolerance.",
    ),
    "above_tolerance": (
        "Improved: the {subject} is smaller, but still above the tolerance.",
        "The repair still helps, but the {subject} is now above the tolerance.",
    ),
    "large_groups_only": (
        "Improved: the {subject} is smaller among the groups large enough to judge.",
        "The repair still narrows the {subject} among the groups large enough to judge.",
    ),
    "lower": (
        "Improved: the {subject} is lower.",
        "The repair still holds: it lowers the {subject}.",
    ),
    "change_unclear": (
        "Inconclusive: the change in the {subject} cannot be told from noise.",
        "These rows do not show that the repair still lowers the {subject}.",
    ),
    "higher": (
        "Worse: the repair raises the {subject}.",
        "The repair no longer holds: it raises the {subject}.",
    ),
}


def headline(findings: Findings) -> str:
    repair = findings.repair
    if repair is None:
        return _audit_headline(findings)
    text = _HEADLINES[repair.verdict.reason][repair.folds is None]
    told = repair.verdict.reason in ("higher", "above_tolerance")
    if repair.folds is None and findings.holds is False and not told:
        text = "The repair does not hold: the {subject} is above the tolerance."
        if not repair.changed:
            text = "The wrapper changes nothing, and the {subject} now calls for a repair."
    return text.format(subject=subject(repair.criterion))


def sentences(findings: Findings) -> list[str]:
    """What follows the headline."""
    repair = findings.repair
    if repair is None:
        return list(_audit_sentences(findings))
    found = list(_repair_sentences(findings, repair))
    if repair.folds and not repair.changed:
        forcible = repair.verdict.reason not in ("undefined", "nothing_found")
        found.append(
            "The saved wrapper leaves every score unchanged."
            + (" --force repairs them anyway." if forcible and not repair.forced else "")
        )
    elif repair.folds and repair.verdict.outcome == "inconclusive":
        found.append("The saved wrapper does change the scores. Check it on more rows before use.")
    return [*found, *repair.notes]


def cautions(findings: Findings) -> list[str]:
    """What a repair does that meeting its tolerance would hide."""
    repair, comparison = findings.repair, findings.comparison
    if repair is None or comparison is None:
        return []
    found = [*repair.cautions, *(_widening(comparison, gap) for gap in repair.verdict.widened)]
    for effect, groups in repair.verdict.side_effects.items():
        who = named(findings.names, groups)
        if effect == "costly":
            cost = comparison.changes["error"]
            doubt = "" if cost.low > 0 else ", though that could be noise"
            found.append(
                f"The repair costs {100 * cost.value:.1f} percentage points of error{doubt}."
            )
        elif effect == "scores_only":
            left = with_interval(comparison.after.gaps["selection_rate"])
            found.append(
                f"Close mean scores are not equal decisions: the gap in selection rate is {left} "
                "after the repair. The criterion selection_rate closes that one."
            )
        elif effect == "levels_down":
            verb, side = (
                ("raises", "highest") if repair.criterion == "fpr" else ("lowers", "lowest")
            )
            found.append(
                f"The repair only {verb} the {RATES[repair.criterion]} of the best-off ({who}): "
                f"the {side} rate is little better than before, or no better."
            )
        else:
            whom = "everybody" if effect == "selects_everybody" else "nobody"
            where = f" in {who}" if groups else ""
            found.append(f"The repair selects {whom}{where}, or nearly so.")
    return found


def _widening(comparison: Comparison, gap: str) -> str:
    audits = (comparison.before, comparison.after)
    gaps, change, among = [audit.gaps[gap] for audit in audits], comparison.changes[gap], ""
    if gap in comparison.changes_without_small and change.low <= 0:
        gaps = [audit.gap_without_small(gap) or audit.gaps[gap] for audit in audits]
        change = comparison.changes_without_small[gap]
        among = f" among the groups with at least {FEW_ROWS} {COUNTED_ROWS[gap]}"
    return (
        f"The repair widens the {subject(gap)}{among}, from {number(gaps[0].value)} to "
        f"{number(gaps[1].value)}: a change of {with_interval(change, signed=True)}."
    )


def reason_unchanged(findings: Findings) -> str:
    """For the wrapper file."""
    measured = [] if findings.repair is None else _repair_sentences(findings, findings.repair)
    return f"{headline(findings)} {next(iter(measured), '')}".strip()


def _audit_headline(findings: Findings) -> str:
    gaps = findings.audit.gaps
    if not any(gap.defined for gap in gaps.values()):
        return "There is only one group, so there is no gap to measure."
    clear = [RATES[name] for name, gap in gaps.items() if gap.low > 0]
    if not clear:
        return "No gap between the groups can be told from noise."
    listed = " and ".join(filter(None, [", ".join(clear[:-1]), clear[-1]]))
    return f"The groups differ, by more than noise, in {listed}."


def _audit_sentences(findings: Findings) -> Iterator[str]:
    audit = findings.audit
    label = _FIRST_INTERVAL
    for name, gap in audit.gaps.items():
        if not gap.defined:
            continue
        text = f"The {subject(name)} is {with_interval(gap, label=label)}"
        label = ""
        if gap.low == 0:
            yield f"{text}, which chance alone could give."
            continue
        rates = audit.rates[name].value
        low, high = (
            f"{number(rates[group])} for {quoted(findings.names[group])}"
            + (" (few rows)" if audit.small(name)[group] else "")
            for group in (int(np.nanargmin(rates)), int(np.nanargmax(rates)))
        )
        yield f"{text}: from {low} to {high}."
    defined = [gap for gap in audit.gaps.values() if gap.defined]
    if defined and not any(gap.low > 0 for gap in defined):
        largest = number(max(gap.high for gap in defined))
        yield f"That is no proof that the scores are fair: a gap may be as large as {largest}."


def _repair_sentences(findings: Findings, repair: Repair) -> Iterator[str]:
    criterion, reason = repair.criterion, repair.verdict.reason
    if reason == "undefined":
        yield f"It is undefined, as {why_no_gap(criterion)}."
        return
    if findings.comparison:
        yield from _change_sentences(repair, findings.comparison)
        yield from _calibration_cost(findings, findings.comparison)
    else:
        before = with_interval(findings.audit.headline(criterion), label=_FIRST_INTERVAL)
        allowed = "" if repair.tolerance is None else f", and the tolerance {repair.tolerance:g}"
        yield f"The {subject(criterion)} is {before}{allowed}."
    if reason == "noise":
        yield (
            "No two groups differ by more than both the tolerance and noise, so a repair could be "
            "fitting chance. That is no proof that the scores are fair: the gap may be as large "
            f"as {number(findings.audit.gaps[criterion].high)}."
        )
    if needed := repair.verdict.rows_needed:
        aim = "tell a gap of this size from noise"
        if reason != "noise":
            aim = f"rule out a gap above {(repair.tolerance or 0) + SLACK:g}"
        wanted = [
            f"about {rows:,} rows of {quoted(findings.names[group])} "
            f"(now {findings.audit.rows[group]:,})"
            for group, rows in needed.items()
        ]
        if len(wanted) > MOST_GROUPS_IN_A_SENTENCE:
            wanted = [f'more rows of {len(wanted)} groups: see "Rows needed" below']
        yield f"To {aim} would take {series(wanted)}."


def _change_sentences(repair: Repair, comparison: Comparison) -> Iterator[str]:
    criterion, before, after = repair.criterion, comparison.before, comparison.after
    where = "On these rows" if repair.folds is None else "On rows held out from fitting"
    allowed = "" if repair.tolerance is None else f" The tolerance is {repair.tolerance:g}."
    yield (
        f"{where}, the {subject(criterion)} goes from "
        f"{with_interval(before.headline(criterion), label=_FIRST_INTERVAL)} to "
        f"{with_interval(after.headline(criterion))}, a change of "
        f"{with_interval(comparison.changes[criterion], signed=True)}.{allowed}"
    )
    if change := comparison.changes_without_small.get(criterion):
        old, new = (audit.gap_without_small(criterion) or change for audit in (before, after))
        yield (
            f"Among the groups with at least {FEW_ROWS} {COUNTED_ROWS[criterion]}, it goes from "
            f"{with_interval(old)} to {with_interval(new)}, a change of "
            f"{with_interval(change, signed=True)}."
        )
    yield (
        f"The error goes from {number(before.error.value)} to {number(after.error.value)}, "
        f"a change of {with_interval(comparison.changes['error'], signed=True)}."
    )
    yield (
        f"Of {before.rows.sum():,} decisions, {comparison.raised.sum():,} turn positive and "
        f"{comparison.lowered.sum():,} turn negative."
    )


def _calibration_cost(findings: Findings, comparison: Comparison) -> Iterator[str]:
    before, after = (audit.calibration.excess for audit in (comparison.before, comparison.after))
    # Only where the interval shows it: a small group's mean is off by chance.
    further = np.abs(after.value) - np.maximum(*after.margins()) - np.abs(before.value)
    groups = np.flatnonzero(further > COSTLY).tolist()
    if groups:
        yield (
            f"The new scores of {named(findings.names, groups)} are further from the true "
            "outcomes' rate, so they should not be read as probabilities."
        )
