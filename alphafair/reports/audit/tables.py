"""An audit's tables, for the terminal and the page alike: of gaps, of groups and of periods."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Bools
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import FALSE_NEGATIVE, NON_SELECTION, SELECTION, TRUE_POSITIVE, Rate
from alphafair.reports.audit.chance_words import ASSUMPTIONS, TITLES
from alphafair.reports.audit.findings import (
    FEW,
    Findings,
    group_labels,
    interval,
    marked,
    named,
    why_no_gap,
    why_undefined,
    with_interval,
)
from alphafair.reports.audit.story import SWAPS, contrast_in, contrasts, is_bounded, measure_of
from alphafair.reports.markup import UNDEFINED, TextTable, number, percent, printable
from alphafair.statistics.estimates import FEWEST_SHOWN, SCORING, Estimates, Measure, Trend, own
from alphafair.statistics.gaps import gap_interval
from alphafair.statistics.goals import has_limit
from alphafair.statistics.means import CONFIDENCE, NO_CHANGE
from alphafair.statistics.means import UNDEFINED as NO_ESTIMATE

# A cell in capitals is a flag, which the page also colours.
FLAGS = _BELOW, _BROKEN, _CHANGED = "BELOW", "NO", "CHANGED"
_HOLDS = {True: "yes", False: _BROKEN, None: "unclear"}
_BOUND_SIGNS = {"gap": "≤ ", "calibration": "≤ ", "ratio": "≥ ", "volume": ""}
_WITHOUT_SMALL = "  the same, without tiny groups"
Columns = dict[str, list[str]]


def appendix(findings: Findings) -> dict[str, list[TextTable]]:
    """Every table, by its section. Each figure stands once."""
    calibrated = [each for each in findings.attributes if each.bins and findings.probabilities]
    sections = {
        "thresholds": [_threshold_table(findings, each) for each in threshold_series(findings)],
        "periods": period_tables(findings),
        "adjusted": _adjusted_tables(findings),
        "gaps": [_goal_table(findings), _other_gaps(findings), _overall(findings)],
        "groups": _group_tables(findings),
        "calibration": [_calibration(findings, each) for each in calibrated],
    }
    return {name: [each for each in tables if each.rows] for name, tables in sections.items()}


def _overall(findings: Findings) -> TextTable:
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
    return _table(findings, "Over all rows", lines, notes)


def _goal_table(findings: Findings) -> TextTable:
    if (verdict := findings.verdict) is None:
        return TextTable("", [], [])
    rows, notes = [], []
    for judged in (each for each in verdict.judgements if each.reason != "no_labels"):
        goal, subject = judged.goal, findings.subject(judged.goal)
        if goal.kind in ("gap", "ratio"):
            subject = marked(subject, findings.attributes[goal.attribute].small(goal.rate).any())
        limit = f"{_BOUND_SIGNS[goal.kind]}{goal.bound:.4g}" if has_limit(goal) else "none"
        cells = _figure_cells(findings, judged.figures, goal.bound)
        rows.append([subject, limit, *cells, _HOLDS[judged.holds]])
        if large := findings.among_large(judged):
            rows.append([_WITHOUT_SMALL, "", *_figure_cells(findings, large, goal.bound), ""])
    if verdict.confidence != CONFIDENCE:
        notes.append("These intervals are wider than 95% ones, so that all hold together.")
    header = ["measure", "limit", *_figure_headings(findings, verdict.confidence), "holds"]
    return TextTable("What is judged", header, rows, notes=_with_few_note(findings, rows, notes))


def _other_gaps(findings: Findings) -> TextTable:
    lines, notes = [], []
    for attribute in findings.attributes:
        for rate in attribute.rates:
            # The gap in those not selected is that in those selected.
            if rate == NON_SELECTION or (
                is_bounded(findings, attribute, rate) and not findings.within
            ):
                continue
            title = findings.rate_title(rate) + findings.by(attribute)
            lines.append((marked(title, attribute.small(rate).any()), attribute.trend(rate)))
            if rest := attribute.trend_without_small(rate):
                lines.append((_WITHOUT_SMALL, rest))
            if not attribute.gap(rate).defined:
                notes.append(f"{UNDEFINED}: {why_no_gap(rate)}.")
    title = f"{'Other gaps' if findings.judgements else 'Gaps'}: highest group minus lowest"
    if findings.within:
        title = "Crude gaps: highest group minus lowest"
    if scale := findings.columns.get("score range"):
        notes.append(f"In the tables, scores are mapped from {scale} onto 0 to 1.")
    return _table(findings, title, lines, list(dict.fromkeys(notes)))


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


def _figure_cells(findings: Findings, trend: Trend, limit: float = 0.0) -> list[str]:
    before, after, change = trend
    was = number(before.value, limit=limit)
    if not findings.first.moved:
        return [was, interval(before)]
    return [was, with_interval(after, limit=limit), with_interval(change, signed=True)]


def _group_tables(findings: Findings) -> list[TextTable]:
    """Decisions and impact ratios, then outcomes, then scores, as far as the rows give them."""
    tables: list[TextTable] = []
    for attribute in findings.attributes:
        if attribute.estimators:
            tables += _estimators(findings, attribute)
        tables.append(_decisions(findings, attribute))
        if "base_rate" in attribute:
            tables.append(_outcomes(findings, attribute))
        if "smd" in attribute:
            tables.insert(-1 if findings.by_median else len(tables), _scores(findings, attribute))
        if attribute.moved:
            tables.append(_turned(findings, attribute))
    return tables


def _estimators(findings: Findings, attribute: Estimates) -> Iterator[TextTable]:
    rate = SCORING if findings.by_median else SELECTION
    titles: dict[Measure, str] = {findings.ratio: findings.ratio.replace("_", " ")}
    for measure, title in (titles | {rate: findings.rate_title(rate)}).items():
        columns = {
            TITLES[name]: _cells(attribute, own(name, measure), intervals=True)
            for name in attribute.estimators
        }
        notes = [ASSUMPTIONS, "Counts are estimates too."] if measure == rate else []
        yield _group_table(findings, attribute, f"Each estimator's {title}", columns, notes)


def _adjusted_tables(findings: Findings) -> list[TextTable]:
    """Each group against the reference, and then each gap with its worst large stratum."""
    tables, rows = [], []
    for crude, adjusted in ((x, x.adjusted) for x in findings.attributes if x.adjusted):
        last, name = crude.sides[-1], findings.ratio.replace("_", " ")
        columns = {
            f"crude {name}": _cells(crude, findings.ratio),
            "adjusted (95% interval)": _cells(adjusted, findings.ratio, intervals=True),
            "four fifths": _flags(adjusted, findings.ratio),
        }
        tables.append(_group_table(findings, adjusted, f"Ratios{findings.within}", columns))
        for rate in (each for each in crude.rates if each != NON_SELECTION):
            stratum, gap = adjusted.worst[rate, last], adjusted.gap(rate, last)
            inside = gap_interval(stratum.means) if stratum else NO_ESTIMATE
            where = printable(stratum.name) if stratum else UNDEFINED
            title, lost = findings.rate_title(rate) + findings.by(crude), adjusted.lost[rate]
            rows.append([title, where, with_interval(inside), with_interval(gap), percent(lost)])
    header = ["measure", "worst large stratum", "its gap", "adjusted gap", "rows lost"]
    title = f"Gaps{findings.within}" + (", with the repair" if findings.first.moved else "")
    return [*tables, TextTable(title, header, rows, 2)]


def _calibration(findings: Findings, attribute: Estimates) -> TextTable:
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
    columns["four fifths"] = _flags(attribute, "impact_ratio")
    share = "share not flagged" if findings.adverse else "selection rate"
    notes = [f"The impact ratio is a group's {share} over the reference group's."]
    if was != now:
        notes.append(f"Before, the reference was {named(attribute.groups, [was])}.")
    if attribute.unknown:
        notes.append(f"Category unknown, and so in none of these groups: {attribute.unknown:,}.")
    return _group_table(findings, attribute, "Decisions", columns, notes)


def _flags(attribute: Estimates, ratio: str) -> list[str]:
    below = np.transpose([attribute.below_four_fifths(side, ratio) for side in attribute.sides])
    return [_BELOW if each[-1] else "was below" if each[0] else "" for each in below]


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
        "scoring ratio": _cells(attribute, "scoring_ratio"),
        "four fifths": _flags(attribute, "scoring_ratio"),
    }
    side, words = attribute.sides[-1], "not above" if findings.adverse else "above"
    reference = named(attribute.groups, [attribute.references["scoring_ratio", side]])
    median = findings.in_file(attribute.overall("median", side).value)
    note = f"The ratio sets the share {words} the median, {median:g}, against that of {reference}."
    return _group_table(findings, attribute, "Scores", columns, [note])


def _turned(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {}
    for key, words in SWAPS.items():
        counts = zip(attribute.counts(key, "change"), attribute.counts(), strict=True)
        title = f"{words} {findings.selected}"
        columns[title] = [f"{count:,} ({count / max(total, 1):.1%})" for count, total in counts]
        if "error" in attribute:
            rates = attribute.values(f"{key}_base_rate", "change")
            columns[f"of those {title}, had {findings.outcome(True)}"] = list(map(percent, rates))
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
        for group in sorted(set(range(len(attribute.groups))) - set(attribute.withheld)):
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
    limit = FOUR_FIFTHS if measure in ("impact_ratio", "scoring_ratio") else 0.0
    texts = [[number(each.value, limit=limit) for each in side] for side in sides]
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
    rows = [rows[group] for group in np.argsort(attribute.values(findings.ratio), kind="stable")]
    cells = "".join(cell for column in columns.values() for cell in column)
    if attribute.small().any() or FEW in cells:
        notes = [findings.few_note, *notes]
    if attribute.withheld and UNDEFINED in cells:
        notes = [*notes, f"A group of fewer than {FEWEST_SHOWN} shows only its decisions."]
    title += findings.by(attribute) + (": before → after" if "→" in cells else "")
    return TextTable(title, ["group", *columns], rows, notes=list(notes))


class PeriodSeries(NamedTuple):
    """Each list has an entry for each period or threshold. Without a limit, none ``holds``."""

    title: str
    attribute: int
    measure: Measure
    trends: list[Trend]
    confidence: float = CONFIDENCE
    limit: float | None = None
    holds: list[bool | None] | None = None
    names: Sequence[str] = ()


def threshold_series(findings: Findings) -> list[PeriodSeries]:
    """Each limit's figure, the worst first; or without limits, each attribute's lowest ratio."""
    if not (cuts := findings.thresholds):
        return []
    names, found = [f"{findings.in_file(cut.threshold):g}" for cut in cuts], []
    for goal in (x.goal for x in findings.worst_first if x.goal.kind != "volume"):
        judged = [(cut, x) for cut in cuts for x in cut.judgements if x.goal == goal]
        trends = [cut.among_large(each) or each.figures for cut, each in judged]
        title, limit = findings.subject(goal), goal.bound if has_limit(goal) else None
        level = findings.verdict.confidence if findings.verdict else CONFIDENCE
        about = goal.attribute, measure_of(goal), trends, level, limit
        holds = [each.holds for _, each in judged]
        found.append(PeriodSeries(title[0].upper() + title[1:], *about, holds, names))
    for index, attribute in enumerate(() if found else findings.attributes):
        lowest = (cut.attributes[index].judged.lowest("impact_ratio") for cut in cuts)
        trends = [Trend(each, each, NO_CHANGE) for each in lowest]
        title = f"Lowest impact ratio{findings.by(attribute)}{findings.within}"
        about = index, SELECTION, trends, attribute.confidence, FOUR_FIFTHS
        found.append(PeriodSeries(title, *about, None, names))
    if not findings.verdict:
        found.sort(key=lambda series: min(trend.before.value for trend in series.trends))
    return found


def _threshold_table(findings: Findings, series: PeriodSeries) -> TextTable:
    rows = []
    for at, cut in enumerate(findings.thresholds):
        share = percent(cut.first.overall("volume", cut.first.sides[-1]).value)
        cells = _figure_cells(findings, series.trends[at], series.limit or 0.0)[:2]
        holds = [_HOLDS[series.holds[at]]] if series.holds else []
        worse = _worst_off(cut.attributes[series.attribute].judged, series.measure)
        rows.append([series.names[at], worse, share, *cells, *holds])
    header = ["threshold", "worst off", findings.selected]
    header += [*_figure_headings(findings, series.confidence)[:2], *(["holds"] if holds else [])]
    return TextTable(series.title, header, rows, 2)


def period_tables(findings: Findings) -> list[TextTable]:
    tables, periods = [], [part for _, part in findings.periods]
    for series in period_series(findings):
        parts = [part.attributes[series.attribute].judged for part in periods]
        columns = {"worst off": [_worst_off(each, series.measure) for each in parts]}
        columns["rows"] = [f"{part.rows:,}" for part in periods]
        cells = [_figure_cells(findings, each, series.limit or 0.0) for each in series.trends]
        for place, heading in enumerate(_figure_headings(findings, series.confidence)[:2]):
            columns[heading] = [each[place] for each in cells]
        if series.holds:
            columns["holds"] = [_HOLDS[each] for each in series.holds]
        if findings.drifted_periods:
            columns["since fitting"] = [_CHANGED if part.drifted else "" for part in periods]
        names = [printable(name) for name, _ in findings.periods]
        rows = list(zip(names, *columns.values(), strict=True))
        header = [printable(findings.period_column or ""), *columns]
        tables.append(TextTable(series.title, header, rows, 2))
    return tables


def _worst_off(attribute: Estimates, measure: Measure) -> str:
    pair = contrast_in(attribute, measure, attribute.sides[-1])
    if pair is None:
        return UNDEFINED
    values = attribute.values(measure, attribute.sides[-1])
    equal = values[pair.worse] == values[pair.better]
    return "nobody" if equal else group_labels(attribute, measure)[pair.worse]


def period_series(findings: Findings) -> Iterator[PeriodSeries]:
    """Tiny groups are left out, as a few people could make any period look the worst."""
    if not (periods := [period for _, period in findings.periods]):
        return
    judged = [(i, each.goal) for i, each in enumerate(findings.judgements) if each.before.defined]
    for index, goal in judged:
        found = [(period, period.judgements[index]) for period in periods]
        large = [period.among_large(each) for period, each in found]
        subject = findings.subject(goal)
        yield PeriodSeries(
            _series_title(subject[0].upper() + subject[1:], large),
            goal.attribute,
            measure_of(goal),
            [trend or each.figures for trend, (_, each) in zip(large, found, strict=True)],
            periods[0].verdict.confidence if periods[0].verdict else CONFIDENCE,
            goal.bound if has_limit(goal) else None,
            [each.holds for _, each in found],
        )
    for contrast in () if judged else contrasts(findings):
        if isinstance(rate := contrast.measure, Rate):
            index = findings.attributes.index(contrast.attribute)
            parts = [period.attributes[index].judged for period in periods]
            large = [each.trend_without_small(rate) if rate in each else None for each in parts]
            title = f"Gap in {findings.rate_title(rate)}{findings.by(contrast.attribute)}"
            title += findings.within
            trends = [
                trend or (each.trend(rate) if rate in each else Trend(*[NO_ESTIMATE] * 3))
                for trend, each in zip(large, parts, strict=True)
            ]
            yield PeriodSeries(_series_title(title, large), index, rate, trends)


def _series_title(title: str, large: Sequence[Trend | None]) -> str:
    return f"{title}, without tiny groups" if any(large) else title
