"""An audit's tables, for the terminal and the page alike: of gaps, of groups and of periods."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Bools
from alphafair.rates import FALSE_NEGATIVE, NON_SELECTION, TRUE_POSITIVE, Rate
from alphafair.reports.audit.audit_words import shift_label
from alphafair.reports.audit.findings import (
    FEW,
    MOST_GROUPS_IN_A_SENTENCE,
    Findings,
    group_labels,
    interval,
    marked,
    named,
    why_no_gap,
    why_undefined,
    with_interval,
)
from alphafair.reports.audit.story import contrasts, is_bounded
from alphafair.reports.markup import UNDEFINED, TextTable, number, printable
from alphafair.statistics.estimates import SCORING, Estimates, Measure, Trend
from alphafair.statistics.means import CONFIDENCE

_HOLDS = {True: "yes", False: "no", None: "unclear"}
_BOUND_SIGNS = {"gap": "≤ ", "ratio": "≥ ", "volume": ""}
_WITHOUT_SMALL = "  the same, without tiny groups"
Columns = dict[str, list[str]]


def gap_tables(findings: Findings) -> list[TextTable]:
    """Each figure stands once: what is judged in a table of its own, and then the other gaps."""
    tables = [_goal_table(findings), _other_gaps(findings), _rows_needed(findings)]
    return [table for table in tables if table.rows]


def overall_tables(findings: Findings) -> list[TextTable]:
    first = findings.first
    judged = {each.goal.kind for each in findings.judgements}
    titles = {
        "volume": f"share {findings.selected}",
        "error": "share of wrong decisions",
        "log_loss": "log-loss",
    }
    lines = [
        (titles[key], first.overall_trend(key))
        for key in titles
        if key in first and key not in judged
    ]
    notes = []
    if "cvar" in first and "cvar" not in judged:
        for each in findings.attributes:
            title = f"worst-served groups' log-loss{findings.by(each)}"
            lines.append((title, each.overall_trend("cvar")))
    if "auc" in first and not first.moved:
        area = number(first.overall("auc").value)
        notes = [f"AUC {area}: a coin gives 0.5, and a perfect ranking 1."]
    return [_table(findings, "Over all rows", lines, notes)] if lines else []


def drift_tables(findings: Findings) -> list[TextTable]:
    few = findings.few_names
    rows = [
        [
            marked(shift_label(shift), printable(shift.subject or "") in few),
            *(number(shift.then), number(shift.now), _HOLDS[shift.changed]),
        ]
        for shift in sorted(findings.drift or (), key=lambda shift: not shift.changed)
    ]
    header, notes = ["figure", "at fitting", "now", "changed"], _with_few_note(findings, rows)
    notes.append("A change counts if it is beyond chance, and large enough to matter.")
    return [TextTable("The rows of the fit, and these", header, rows, notes=notes)] if rows else []


def _goal_table(findings: Findings) -> TextTable:
    if (verdict := findings.verdict) is None:
        return TextTable("", [], [])
    rows, notes = [], []
    for judged in (each for each in verdict.judgements if each.reason != "no_labels"):
        goal, subject = judged.goal, findings.goal_terms(judged.goal)["subject"]
        if goal.kind in ("gap", "ratio"):
            subject = marked(subject, findings.attributes[goal.attribute].small(goal.rate).any())
        limit = "none" if goal.is_loss else f"{_BOUND_SIGNS[goal.kind]}{goal.bound:.4g}"
        rows.append(
            [subject, limit, *_figure_cells(findings, judged.figures), _HOLDS[judged.holds]]
        )
        if findings.first.moved and judged.among_large:
            rows.append([_WITHOUT_SMALL, "", *_figure_cells(findings, judged.among_large), ""])
    if verdict.confidence != CONFIDENCE:
        notes.append("These intervals are wider than 95% ones, so that all hold together.")
    header = ["measure", "limit", *_figure_headings(findings, verdict.confidence), "holds"]
    return TextTable("What is judged", header, rows, notes=_with_few_note(findings, rows, notes))


def _other_gaps(findings: Findings) -> TextTable:
    lines, notes = [], []
    for attribute in findings.attributes:
        for rate in attribute.rates:
            # The gap in those not selected is that in those selected.
            if rate == NON_SELECTION or is_bounded(findings, attribute, rate):
                continue
            title = findings.rate_title(rate) + findings.by(attribute)
            lines.append((marked(title, attribute.small(rate).any()), attribute.trend(rate)))
            if rest := attribute.trend_without_small(rate):
                lines.append((_WITHOUT_SMALL, rest))
            if not attribute.gap(rate).defined:
                notes.append(f"{UNDEFINED}: {why_no_gap(rate)}.")
    title = f"{'Other gaps' if findings.judgements else 'Gaps'}: highest group minus lowest"
    return _table(findings, title, lines, list(dict.fromkeys(notes)))


def _rows_needed(findings: Findings) -> TextTable:
    rows = []
    verdict = findings.verdict
    if verdict and len(verdict.lead.rows_needed) > MOST_GROUPS_IN_A_SENTENCE:
        attribute = findings.attributes[verdict.lead.goal.attribute]
        labels = group_labels(attribute)
        rows = [
            [labels[group], f"{attribute.counts()[group]:,}", f"{count:,}"]
            for group, count in verdict.lead.rows_needed.items()
        ]
    return TextTable(
        "Rows needed", ["group", "now", "needed, about"], rows, notes=_with_few_note(findings, rows)
    )


def _table(
    findings: Findings, title: str, lines: Sequence[tuple[str, Trend]], notes: Sequence[str]
) -> TextTable:
    rows = [[label, *_figure_cells(findings, trend)] for label, trend in lines]
    header = ["measure", *_figure_headings(findings, CONFIDENCE)]
    return TextTable(title, header, rows, notes=_with_few_note(findings, rows, notes))


def _with_few_note(
    findings: Findings, rows: Sequence[Sequence[str]], notes: Sequence[str] = ()
) -> list[str]:
    return [findings.few_note, *notes] if any(row[0].endswith(FEW) for row in rows) else [*notes]


def _figure_headings(findings: Findings, confidence: float) -> list[str]:
    level = f"{100 * confidence:.3g}% interval"
    if findings.first.moved:
        return ["before", f"after ({level})", f"change ({level})"]
    return ["value", level]


def _figure_cells(findings: Findings, trend: Trend) -> list[str]:
    before, after, change = trend
    if not findings.first.moved:
        return [number(before.value), interval(before)]
    return [number(before.value), with_interval(after), with_interval(change, signed=True)]


def group_tables(findings: Findings) -> list[TextTable]:
    """Decisions and impact ratios, then outcomes, then scores, as far as the rows give them."""
    tables = []
    for attribute in findings.attributes:
        tables.append(_decisions(findings, attribute))
        if "base_rate" in attribute:
            tables.append(_outcomes(findings, attribute))
        if "smd" in attribute:
            tables.append(_scores(findings, attribute))
        if attribute.moved:
            tables.append(_turned(findings, attribute))
    return tables


def rate_tables(findings: Findings) -> list[TextTable]:
    """The decisions changed, and each group's rates where the summary names only some groups."""
    return [_turned(findings, each) for each in findings.attributes] + [
        _group_table(findings, attribute, "Groups", _rates(findings, attribute, attribute.rates))
        for attribute in findings.attributes
        if len(attribute.groups) > 2 or len(findings.attributes) > len(contrasts(findings))
    ]


def calibration_table(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {
        "observed over expected": _cells(attribute, "observed_over_expected", intervals=True),
        "calibration error": _cells(attribute, "calibration", intervals=True),
        "log-loss": _cells(attribute, "log_loss"),
    }
    note = (
        "Observed over expected is the true share over the mean score: 1 is right. The "
        "calibration error is the mean distance from the diagonal. Log-loss punishes "
        "scores that are sure and wrong: lower is better. In brackets: 95% intervals."
    )
    return _group_table(findings, attribute, "Calibration", columns, [note])


def _decisions(findings: Findings, attribute: Estimates) -> TextTable:
    sides, columns = attribute.sides, {"rows": [f"{count:,}" for count in attribute.counts()]}
    was, now = (attribute.references["impact_ratio", side] for side in (sides[0], sides[-1]))
    ratios = attribute.by_group("impact_ratio", sides[-1])
    if not attribute.moved:
        columns[findings.selected] = [f"{count:,}" for count in attribute.counts("selected")]
    rates = [rate for rate in attribute.rates if not rate.needs_labels and rate.quantity != "score"]
    columns |= _rates(findings, attribute, rates)
    columns["impact ratio"] = _cells(attribute, "impact_ratio")
    columns["95% interval after" if attribute.moved else "95% interval"] = [
        "reference" if group == now else interval(ratio) for group, ratio in enumerate(ratios)
    ]
    flags = np.where([attribute.below_four_fifths(side) for side in sides], "yes", "no")
    columns["below four fifths"] = [
        " → ".join(flag) if ratio.defined else UNDEFINED
        for flag, ratio in zip(flags.T, ratios, strict=True)
    ]
    share = "share not flagged" if findings.adverse else "selection rate"
    notes = [f"The impact ratio is a group's {share} over the reference group's."]
    if was != now:
        notes.append(f"Before, the reference was {named(attribute.groups, [was])}.")
    if attribute.unknown:
        notes.append(f"Category unknown, and so in none of these groups: {attribute.unknown:,}.")
    return _group_table(findings, attribute, "Decisions", columns, notes)


def _outcomes(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {"base rate": list(map(number, attribute.values("base_rate")))}
    columns |= _rates(findings, attribute, [rate for rate in attribute.rates if rate.needs_labels])
    missed = np.transpose([1 - attribute.values(TRUE_POSITIVE, side) for side in attribute.sides])
    cells = [" → ".join(map(number, each)) for each in missed]
    columns[FALSE_NEGATIVE.title] = _marked_cells(cells, attribute.small(TRUE_POSITIVE))
    return _group_table(findings, attribute, "Outcomes", columns, list(_undefined(attribute)))


def _scores(findings: Findings, attribute: Estimates) -> TextTable:
    rates = [rate for rate in attribute.rates if not rate.needs_labels and rate.quantity == "score"]
    columns = _rates(findings, attribute, rates) | {
        "standardised difference": _cells(attribute, "smd"),
        "scoring rate": _cells(attribute, SCORING),
        "its impact ratio": _cells(attribute, "scoring_ratio"),
    }
    side = "not above" if findings.adverse else "above"
    reference = named(
        attribute.groups, [attribute.references["scoring_ratio", attribute.sides[-1]]]
    )
    note = f"That ratio sets the share {side} the median against that of {reference}."
    return _group_table(findings, attribute, "Scores", columns, [note])


def _turned(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {
        f"{words} {findings.selected}": [
            f"{count:,} ({count / max(total, 1):.1%})"
            for count, total in zip(
                attribute.counts(key, "change"), attribute.counts(), strict=True
            )
        ]
        for words, key in {"newly": "raised", "no longer": "lowered"}.items()
    }
    notes = ["These count rows, whatever their weights."] if "weight" in findings.columns else []
    return _group_table(findings, attribute, "Decisions changed", columns, notes)


def _rates(findings: Findings, attribute: Estimates, rates: Iterable[Rate]) -> Columns:
    """A cell is marked if it rests on few rows, unless the whole group is marked as small."""
    return {
        findings.rate_title(rate): _marked_cells(
            _cells(attribute, rate), attribute.small(rate) & ~attribute.small()
        )
        for rate in rates
        if rate != NON_SELECTION
    }


def _undefined(attribute: Estimates) -> Iterator[str]:
    for rate in (rate for rate in attribute.rates if rate.among != "all"):
        reasons: dict[str, list[int]] = {}
        for group in range(len(attribute.groups)):
            if reason := why_undefined(attribute, rate, group):
                reasons.setdefault(reason, []).append(group)
        for reason, groups in reasons.items():
            yield (
                f"{UNDEFINED}: no {rate.title} for {named(attribute.groups, groups)}, as there "
                f"are {reason}. That gap is taken over the other groups."
            )


def _cells(attribute: Estimates, measure: Measure, intervals: bool = False) -> list[str]:
    """With ``intervals``, the last side's figure has its interval."""
    sides = [attribute.by_group(measure, side) for side in attribute.sides]
    texts = [[number(each.value) for each in side] for side in sides]
    if intervals:
        texts[-1] = list(map(with_interval, sides[-1]))
    return [" → ".join(each) for each in zip(*texts, strict=True)]


def _marked_cells(cells: list[str], few: Bools) -> list[str]:
    return [f"{FEW} {cell}" if small else cell for cell, small in zip(cells, few, strict=True)]


def _group_table(
    findings: Findings,
    attribute: Estimates,
    title: str,
    columns: Columns,
    notes: Sequence[str] = (),
) -> TextTable:
    rows = list(zip(group_labels(attribute), *columns.values(), strict=True))
    cells = "".join(cell for column in columns.values() for cell in column)
    if attribute.small().any() or FEW in cells:
        notes = [findings.few_note, *notes]
    title += findings.by(attribute) + (": before → after" if "→" in cells else "")
    return TextTable(title, ["group", *columns], rows, notes=list(notes))


class PeriodSeries(NamedTuple):
    """Each list has an entry for each period. ``holds`` is None where nothing is judged."""

    title: str
    trends: list[Trend]
    few: list[bool]
    confidence: float = CONFIDENCE
    limit: float | None = None
    holds: list[bool | None] | None = None


def period_tables(findings: Findings) -> list[TextTable]:
    tables = []
    for series in period_series(findings):
        columns = {"holds": [_HOLDS[each] for each in series.holds]} if series.holds else {}
        if findings.drift is not None:
            columns["rows changed"] = [_HOLDS[bool(each.drifted)] for _, each in findings.periods]
        lines = zip(findings.periods, series.trends, series.few, *columns.values(), strict=True)
        rows = [
            [
                marked(printable(name), few),
                f"{part.rows:,}",
                *_figure_cells(findings, trend)[:2],
                *rest,
            ]
            for (name, part), trend, few, *rest in lines
        ]
        headings = _figure_headings(findings, series.confidence)[:2]
        header = [printable(findings.period_column or ""), "rows", *headings, *columns]
        notes = [findings.few_note] if any(series.few) else []
        tables.append(TextTable(series.title, header, rows, notes=notes))
    return tables


def period_series(findings: Findings) -> Iterator[PeriodSeries]:
    if not (periods := [period for _, period in findings.periods]):
        return
    judged = [(i, each.goal) for i, each in enumerate(findings.judgements) if each.before.defined]
    for index, goal in judged:
        found = [period.judgements[index] for period in periods]
        subject = findings.goal_terms(goal)["subject"]
        yield PeriodSeries(
            subject[0].upper() + subject[1:],
            [each.figures for each in found],
            [bool(each.attributes[goal.attribute].small(goal.rate).any()) for each in periods],
            periods[0].verdict.confidence if periods[0].verdict else CONFIDENCE,
            None if goal.is_loss else goal.bound,
            [each.holds for each in found],
        )
    for contrast in () if judged else contrasts(findings):
        if isinstance(rate := contrast.measure, Rate):
            index = findings.attributes.index(contrast.attribute)
            parts = [period.attributes[index] for period in periods]
            yield PeriodSeries(
                f"Gap in {findings.rate_title(rate)}{findings.by(contrast.attribute)}",
                [each.trend(rate) for each in parts],
                [bool(each.small(rate).any()) for each in parts],
            )
