"""Tables with a row for each group. After a repair, a cell reads "before → after"."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from alphafair.arrays import Bools
from alphafair.rates import FALSE_NEGATIVE, NON_SELECTION, TRUE_POSITIVE, Rate
from alphafair.reports.audit.story import contrasts
from alphafair.reports.audit.words import (
    FEW,
    UNDEFINED,
    by,
    few_note,
    group_labels,
    interval,
    named,
    number,
    rate_title,
    selected,
    why_undefined,
    with_interval,
)
from alphafair.reports.markup import TextTable
from alphafair.statistics.estimates import Estimates, Measure
from alphafair.statistics.findings import Findings

Columns = dict[str, list[str]]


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
        _table(findings, attribute, "Groups", _rates(findings, attribute, attribute.rates))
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
    return _table(findings, attribute, "Calibration", columns, [note])


def _decisions(findings: Findings, attribute: Estimates) -> TextTable:
    sides, columns = attribute.sides, {"rows": [f"{count:,}" for count in attribute.counts()]}
    was, now = (attribute.references["impact_ratio", side] for side in (sides[0], sides[-1]))
    ratios = attribute.by_group("impact_ratio", sides[-1])
    if not attribute.moved:
        columns[selected(findings)] = [f"{count:,}" for count in attribute.counts("selected")]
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
    return _table(findings, attribute, "Decisions", columns, notes)


def _outcomes(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {"base rate": list(map(number, attribute.values("base_rate")))}
    columns |= _rates(findings, attribute, [rate for rate in attribute.rates if rate.needs_labels])
    missed = np.transpose([1 - attribute.values(TRUE_POSITIVE, side) for side in attribute.sides])
    cells = [" → ".join(map(number, each)) for each in missed]
    columns[FALSE_NEGATIVE.title] = _marked_cells(cells, attribute.small(TRUE_POSITIVE))
    return _table(findings, attribute, "Outcomes", columns, list(_undefined(attribute)))


def _scores(findings: Findings, attribute: Estimates) -> TextTable:
    rates = [rate for rate in attribute.rates if not rate.needs_labels and rate.quantity == "score"]
    columns = _rates(findings, attribute, rates) | {
        "standardised difference": _cells(attribute, "smd"),
        "scoring rate": _cells(attribute, "scoring_rate"),
        "its impact ratio": _cells(attribute, "scoring_ratio"),
    }
    side = "not above" if findings.adverse else "above"
    reference = named(
        attribute.groups, [attribute.references["scoring_ratio", attribute.sides[-1]]]
    )
    note = f"That ratio sets the share {side} the median against that of {reference}."
    return _table(findings, attribute, "Scores", columns, [note])


def _turned(findings: Findings, attribute: Estimates) -> TextTable:
    columns = {
        f"{words} {selected(findings)}": [
            f"{count:,} ({count / max(total, 1):.1%})"
            for count, total in zip(
                attribute.counts(key, "change"), attribute.counts(), strict=True
            )
        ]
        for words, key in {"newly": "raised", "no longer": "lowered"}.items()
    }
    notes = ["These count rows, whatever their weights."] if "weight" in findings.columns else []
    return _table(findings, attribute, "Decisions changed", columns, notes)


def _rates(findings: Findings, attribute: Estimates, rates: Iterable[Rate]) -> Columns:
    """A cell is marked if it rests on few rows, unless the whole group is marked as small."""
    return {
        rate_title(findings, rate): _marked_cells(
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


def _table(
    findings: Findings,
    attribute: Estimates,
    title: str,
    columns: Columns,
    notes: Sequence[str] = (),
) -> TextTable:
    rows = list(zip(group_labels(attribute), *columns.values(), strict=True))
    cells = "".join(cell for column in columns.values() for cell in column)
    if attribute.small().any() or FEW in cells:
        notes = [few_note(findings), *notes]
    title += by(findings, attribute) + (": before → after" if "→" in cells else "")
    return TextTable(title, ["group", *columns], rows, notes=list(notes))
