"""An audit's tables that have a row for each group."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from alphafair.arrays import Bools
from alphafair.core.sample import FEWEST_PEOPLE
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import FALSE_NEGATIVE, NON_SELECTION, TRUE_POSITIVE, Rate
from alphafair.reports.audit.chance_words import ASSUMPTIONS, TITLES
from alphafair.reports.audit.findings import (
    FEW,
    Findings,
    group_labels,
    interval,
    interval_title,
    marked,
    named,
    why_undefined,
    with_interval,
)
from alphafair.reports.audit.story import SWAPS
from alphafair.reports.markup import UNDEFINED, TextTable, number, percent, printable
from alphafair.statistics.estimates import SCORING, Estimates, Measure, own
from alphafair.statistics.gaps import gap_interval
from alphafair.statistics.means import UNDEFINED as NO_ESTIMATE

BELOW = "BELOW"
Columns = dict[str, list[str]]


def group_tables(findings: Findings) -> list[TextTable]:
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
    rate = findings.rate
    titles: dict[Measure, str] = {findings.ratio: findings.ratio.replace("_", " ")}
    for measure, title in (titles | {rate: findings.rate_title(rate)}).items():
        columns = {
            TITLES[name]: _cells(attribute, own(name, measure), intervals=True)
            for name in attribute.estimators
        }
        notes = [ASSUMPTIONS, "Counts are estimates too."] if measure == rate else []
        yield _group_table(findings, attribute, f"Each estimator's {title}", columns, notes)


def adjusted_tables(findings: Findings) -> list[TextTable]:
    """Each group against the reference, and then each gap with its worst large stratum."""
    tables, rows = [], []
    for crude, adjusted in ((x, x.adjusted) for x in findings.attributes if x.adjusted):
        last, name = crude.sides[-1], findings.ratio.replace("_", " ")
        level = interval_title(crude.confidence)
        columns = {
            f"crude {name}": _cells(crude, findings.ratio),
            f"adjusted ({level})": _cells(adjusted, findings.ratio, intervals=True),
            "four fifths": _flags(adjusted, findings.ratio),
        }
        tables.append(_group_table(findings, adjusted, f"Ratios{findings.within}", columns))
        for rate in (each for each in crude.rates if each != NON_SELECTION):
            stratum, gap = adjusted.worst[rate, last], adjusted.gap(rate, last)
            inside = gap_interval(stratum.means) if stratum else NO_ESTIMATE
            where = printable(stratum.name) if stratum else UNDEFINED
            title, lost = findings.rate_title(rate) + findings.by(crude), adjusted.lost[rate]
            title = marked(title, crude.small(rate).any())
            rows.append([title, where, with_interval(inside), with_interval(gap), percent(lost)])
    header = ["measure", "worst large stratum", "its gap", "adjusted gap", "rows lost"]
    title = f"Gaps{findings.within}" + (", with the repair" if findings.first.moved else "")
    return [*tables, TextTable(title, header, rows, 2, findings.footnote(rows))]


def calibration_table(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {
        "observed over expected": _cells(attribute, "observed_over_expected", intervals=True),
        "calibration error": _cells(attribute, "calibration", intervals=True),
        "log-loss": _cells(attribute, "log_loss"),
    }
    note = (
        "Observed over expected is the true share over the mean score: 1 is right. The "
        "calibration error is the mean distance from the diagonal. Log-loss punishes "
        "scores that are sure and wrong: lower is better. In brackets: intervals."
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
    columns[interval_title(attribute.confidence) + (" after" if attribute.moved else "")] = [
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
    return [BELOW if each[-1] else "was below" if each[0] else "" for each in below]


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
    ratio = "The ratio after the repair" if attribute.moved else "The ratio"
    note = f"{ratio} sets the share {words} the median, {median:g}, against that of {reference}."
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
    notes = [*findings.footnote(rows), *notes]
    if attribute.withheld and UNDEFINED in cells:
        notes = [*notes, f"A group of fewer than {FEWEST_PEOPLE} shows only its decisions."]
    title += findings.by(attribute) + (", crude" if attribute.adjusted else "")
    title += ": before → after" if "→" in cells else ""
    return TextTable(title, ["group", *columns], rows, notes=notes)
