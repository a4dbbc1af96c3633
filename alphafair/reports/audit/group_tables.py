"""Tables with a row for each group. After a repair, a cell reads "before → after"."""

from collections.abc import Iterable, Iterator, Sequence

from alphafair.arrays import Bools
from alphafair.rates import FALSE_NEGATIVE, NON_SELECTION, SELECTION, TRUE_POSITIVE
from alphafair.reports.audit.contrasts import contrasts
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
from alphafair.statistics.findings import AttributeFindings, Findings
from alphafair.statistics.means import Estimate

Columns = dict[str, list[str]]


def group_tables(findings: Findings) -> list[TextTable]:
    """Decisions and impact ratios, then outcomes, then scores, as far as the rows give them."""
    return [
        table
        for attribute in findings.attributes
        for make in (_decisions, _outcomes, _scores, _turned)
        for table in make(findings, attribute)
    ]


def rate_tables(findings: Findings) -> list[TextTable]:
    """Each group's rates where the summary names only some groups, and the decisions changed."""
    turned = [table for each in findings.attributes for table in _turned(findings, each)]
    return turned + [
        _table(findings, attribute, "Groups", _rates(findings, attribute, labelled=None))
        for attribute in findings.attributes
        if len(attribute.groups) > 2 or len(findings.attributes) > len(contrasts(findings))
    ]


def calibration_tables(findings: Findings) -> list[TextTable]:
    tables = []
    for attribute in findings.attributes:
        if qualities := [side.quality for side in attribute.sides if side.quality]:
            found = [each.calibration for each in qualities]
            columns = {
                "observed over expected": _estimates([x.observed_over_expected for x in found]),
                "calibration error": _estimates([each.errors for each in found]),
                "log-loss": _figures([each.losses for each in qualities]),
            }
            note = (
                "Observed over expected is the true share over the mean score: 1 is right. The "
                "calibration error is the mean distance from the diagonal. Log-loss punishes "
                "scores that are sure and wrong: lower is better. In brackets: 95% intervals."
            )
            tables.append(_table(findings, attribute, "Calibration", columns, [note]))
    return tables


def _decisions(findings: Findings, attribute: AttributeFindings) -> Iterator[TextTable]:
    impacts = attribute.impacts(findings.adverse)
    last, columns = impacts[-1], {"rows": [f"{count:,}" for count in attribute.measured.rows]}
    if not attribute.moved:
        columns[selected(findings)] = [f"{count:,}" for count in attribute.measured.selected]
    columns |= _rates(findings, attribute, labelled=False, scores=False)
    columns["impact ratio"] = _figures([[x.value for x in each.ratios] for each in impacts])
    columns["95% interval" + " after" * bool(attribute.moved)] = [
        "reference" if group == last.reference else interval(ratio)
        for group, ratio in enumerate(last.ratios)
    ]
    flags = zip(
        *(["yes" if flag else "no" for flag in each.below] for each in impacts), strict=True
    )
    columns["below four fifths"] = [
        " → ".join(flag) if ratio.defined else UNDEFINED
        for flag, ratio in zip(flags, last.ratios, strict=True)
    ]
    share = "share not flagged" if findings.adverse else "selection rate"
    notes = [f"The impact ratio is a group's {share} over the reference group's."]
    if impacts[0].reference != last.reference:
        notes.append(
            f"Before, the reference was {named(attribute.groups, [impacts[0].reference])}."
        )
    if attribute.unknown:
        notes.append(f"Category unknown, and so in none of these groups: {attribute.unknown:,}.")
    yield _table(findings, attribute, "Decisions", columns, notes)


def _outcomes(findings: Findings, attribute: AttributeFindings) -> Iterator[TextTable]:
    if accuracy := attribute.measured.accuracy:
        columns = {"base rate": _figures([accuracy.base_rate.value])}
        columns |= _rates(findings, attribute, labelled=True)
        missed = [1 - side.rates[TRUE_POSITIVE].value for side in attribute.sides]
        columns[FALSE_NEGATIVE.title] = _figures(missed, attribute.measured.small(TRUE_POSITIVE))
        yield _table(findings, attribute, "Outcomes", columns, list(_undefined(attribute)))


def _scores(findings: Findings, attribute: AttributeFindings) -> Iterator[TextTable]:
    impacts = attribute.impacts(findings.adverse)
    if impacts[0].smd is not None:
        ratios = [[each.value for each in impact.scoring_ratios or ()] for impact in impacts]
        columns = _rates(findings, attribute, labelled=False, scores=True) | {
            "standardised difference": _figures([x.smd for x in impacts if x.smd is not None]),
            "scoring rate": _figures(
                [x.scoring_rates for x in impacts if x.scoring_rates is not None]
            ),
            "its impact ratio": _figures(ratios),
        }
        side = "not above" if findings.adverse else "above"
        reference = named(attribute.groups, [impacts[-1].scoring_reference or 0])
        note = f"That ratio sets the share {side} the median against that of {reference}."
        yield _table(findings, attribute, "Scores", columns, [note])


def _turned(findings: Findings, attribute: AttributeFindings) -> Iterator[TextTable]:
    if moved := attribute.moved:
        turns = {"newly": moved.raised, "no longer": moved.lowered}
        columns = {
            f"{words} {selected(findings)}": [
                f"{count:,} ({count / max(total, 1):.1%})"
                for count, total in zip(counts, moved.before.rows, strict=True)
            ]
            for words, counts in turns.items()
        }
        notes = ["These count rows, whatever their weights."] * ("weight" in findings.columns)
        yield _table(findings, attribute, "Decisions changed", columns, notes)


def _rates(
    findings: Findings, attribute: AttributeFindings, labelled: bool | None, scores: bool = False
) -> Columns:
    """The rates that need labels, or else those of the decisions or the scores. None gives all."""
    measured = attribute.measured
    return {
        rate_title(findings, rate): _figures(
            [side.rates[rate].value for side in attribute.sides],
            measured.small(rate) & ~measured.small(SELECTION),
        )
        for rate in measured.rates
        if rate != NON_SELECTION and labelled in (None, rate.needs_labels)
        if labelled is not False or scores == (rate.quantity == "score")
    }


def _undefined(attribute: AttributeFindings) -> Iterator[str]:
    for rate in (rate for rate in attribute.measured.rates if rate.among != "all"):
        reasons: dict[str, list[int]] = {}
        for group in range(len(attribute.groups)):
            if reason := why_undefined(attribute.measured, rate, group):
                reasons.setdefault(reason, []).append(group)
        for reason, groups in reasons.items():
            yield (
                f"{UNDEFINED}: no {rate.title} for {named(attribute.groups, groups)}, as there "
                f"are {reason}. That gap is taken over the other groups."
            )


def _figures(series: Sequence[Iterable[float]], few: Bools | None = None) -> list[str]:
    cells = [" → ".join(map(number, values)) for values in zip(*series, strict=True)]
    return [f"{FEW} " * bool(few is not None and few[i]) + cell for i, cell in enumerate(cells)]


def _estimates(series: Sequence[Sequence[Estimate]]) -> list[str]:
    return [
        " → ".join([*(number(each.value) for each in earlier), with_interval(last)])
        for *earlier, last in zip(*series, strict=True)
    ]


def _table(
    findings: Findings,
    attribute: AttributeFindings,
    title: str,
    columns: Columns,
    notes: Sequence[str] = (),
) -> TextTable:
    rows = list(zip(group_labels(attribute), *columns.values(), strict=True))
    marked = any(row[0].endswith(FEW) or FEW in "".join(row[1:]) for row in rows)
    title += by(findings, attribute) + ": before → after" * any("→" in "".join(r[1:]) for r in rows)
    return TextTable(
        title, ["group", *columns], rows, notes=[few_note(findings)] * marked + [*notes]
    )
