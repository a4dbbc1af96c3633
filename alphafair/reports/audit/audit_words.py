"""What an audit or a check says beside its verdict. No sentence claims more than is shown."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from alphafair.arrays import Bools
from alphafair.core.constraint import ROUNDING
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.drift import Shift
from alphafair.model.wrapper import FigureKind
from alphafair.rates import SELECTION
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.series import threshold_series
from alphafair.reports.audit.verdict_words import beyond_a_limit, failed_periods, same_decision
from alphafair.reports.markup import joined, number, percents, printable, quoted, series
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.means import FEW_ROWS, Estimate, joint_confidence

# On a huge file no score is calibrated to within chance. This much is too little to mention.
_SLIGHT_MISCALIBRATION = 0.01
_MOST_NAMED = 4
_MOST_SHIFTS = 2
_LABELS: dict[FigureKind, str] = {
    "group_share": "share of the rows in {}",
    "base_rate": "share of positive outcomes in {}",
    "error": "original scores' error in {}",
    "mean_score": "mean original score in {}",
    "selection_rate": "share of original scores above the threshold in {}",
    "distance": "original scores' mean distance from the threshold",
    "blank_share": "share of blanks in the column {}",
    "rule_share": "share of the rows in {}",
}


def audit_notes(findings: Findings) -> Iterator[str]:
    for attribute in findings.attributes:
        yield from _impact_notes(findings, attribute.judged)
    judged = [attribute.judged for attribute in findings.attributes]
    gaps = [x.disparity(r, groups=x.large(r)) for x in judged for r in x.rates]
    defined = [gap for gap in gaps if gap.defined]
    if defined and not any(gap.low > 0 for gap in defined):
        largest = number(max(gap.high for gap in defined))
        yield f"This is no proof that the scores are fair: a gap may be as large as {largest}."
    yield from calibration_sentences(findings)


def favoured_share(findings: Findings) -> str:
    """What the leading ratio compares."""
    done = findings.selected
    if findings.by_median:
        median = findings.in_file(findings.first.overall("median").value)
        done = f"above the median score of {median:g}"
    return f"share {'not ' if findings.adverse else ''}{done}{findings.within}"


def impact_sentences(findings: Findings) -> Iterator[str]:
    """For each attribute, the groups that are below four fifths, worst first."""
    attributes, flagged = [x.judged for x in findings.attributes if _has_ratios(findings, x)], False
    for attribute in attributes:
        ratios = attribute.by_group(findings.ratio)
        reference = quoted(attribute.groups[attribute.references[findings.ratio, "before"]])
        if not any(each.defined for each in ratios):
            yield f"There is no ratio, as nobody in {reference} gets the favourable decision."
        below = attribute.below_four_fifths(ratio=findings.ratio) & attribute.sizeable()
        clear = np.less([each.high for each in ratios], FOUR_FIFTHS)
        doubt = "not clearly by every estimator" if attribute.estimators else "perhaps by chance"
        cases = {"clearly for {}": below & clear, "for {}, though " + doubt: below & ~clear}
        found = [
            how.format(_flagged(findings, attribute, x)) for how, x in cases.items() if x.any()
        ]
        if found:
            what = "It" if flagged else f"The {favoured_share(findings)}"
            yield f"{what} is below four fifths of that of {reference}: {'; '.join(found)}."
            flagged = True
        # Compared like with like, the crudely most favoured group can be the one behind.
        ahead = FOUR_FIFTHS * attribute.values(findings.ratio) > 1 + ROUNDING
        if findings.within and (ahead := ahead & attribute.sizeable()).any():
            yield (
                f"The {favoured_share(findings)} of the reference group, {reference}, is itself "
                f"below four fifths of that of {_flagged(findings, attribute, ahead)}."
            )
            flagged = True
    if attributes and not flagged and findings.lowest_ratios():
        estimated = "estimated " if findings.first.estimators else ""
        tiny = not all(each.sizeable().all() for each in attributes)
        yield (
            f"In no group{' large enough to judge' if tiny else ''} is the "
            f"{estimated}{favoured_share(findings)} below four fifths of the reference group's."
        )


def _has_ratios(findings: Findings, attribute: Estimates) -> bool:
    return attribute.gap(SELECTION).defined and (findings.by_median or not same_decision(findings))


def _impact_notes(findings: Findings, attribute: Estimates) -> Iterator[str]:
    if not _has_ratios(findings, attribute):
        return
    sizeable, values = attribute.sizeable(), attribute.values(findings.ratio)
    if (tiny := attribute.below_four_fifths(ratio=findings.ratio) & ~sizeable).any():
        groups = _flagged(findings, attribute, tiny)
        rows = f"{FEW_ROWS} effective rows" if attribute.estimators else f"{FEW_ROWS} rows"
        yield f"Below four fifths on fewer than {rows}, which says little: {groups}."
    if (above := (values > 1 + ROUNDING) & sizeable).any():
        yield f"Favoured more than the reference group: {_flagged(findings, attribute, above)}."


def _flagged(findings: Findings, attribute: Estimates, chosen: Bools) -> str:
    """Groups with their ratios, lowest first. A list that is cut short keeps its largest group."""
    values, rows = attribute.values(findings.ratio), attribute.counts()
    groups = sorted(np.flatnonzero(chosen), key=lambda group: values[group])
    if len(groups) > _MOST_NAMED:
        groups[_MOST_NAMED - 1 :] = [max(groups[_MOST_NAMED - 1 :], key=lambda group: rows[group])]
    texts = [
        f"{quoted(attribute.groups[group])} ({number(values[group], limit=FOUR_FIFTHS)})"
        for group in groups
    ]
    more = chosen.sum() - len(groups)
    return joined([*texts, f"{more:,} more"] if more else texts)


def calibration_sentences(findings: Findings) -> Iterator[str]:
    """Name the groups, of those large enough to judge, whose scores are no probabilities."""
    if "calibration" not in findings.first or not findings.probabilities:
        return
    confidence = joint_confidence(sum(len(each.groups) for each in findings.attributes))
    faults: dict[str, list[str]] = {}
    for attribute in findings.attributes:
        excess = attribute.means["excess", "before"].at(confidence).estimates()
        errors = attribute.by_group("calibration")
        for group in np.flatnonzero(~attribute.small()):
            if fault := _miscalibration(excess[group], errors[group]):
                faults.setdefault(fault, []).append(attribute.groups[group])
    found = [f"{fault} for {series(list(map(quoted, groups)))}" for fault, groups in faults.items()]
    yield (
        f"Calibration: as chances of {findings.outcome(True)}, the scores are "
        f"{'; and '.join(found) or 'not clearly too high or too low for any group'}."
    )


def _miscalibration(excess: Estimate, error: Estimate) -> str | None:
    if excess.low * excess.high > 0 and abs(excess.value) > _SLIGHT_MISCALIBRATION:
        return "too high" if excess.value > 0 else "too low"
    return "off in parts of their range" if error.low > _SLIGHT_MISCALIBRATION else None


def row_sentences(findings: Findings) -> Iterator[str]:
    """What any audit, check or repair should say of rows that are easily overlooked."""
    if count := findings.at_threshold:
        threshold = f"{findings.in_file(findings.threshold):g}"
        yield (
            f"{count:,} {'rows score' if count > 1 else 'row scores'} exactly the threshold, "
            f"{threshold}, and {'are' if count > 1 else 'is'} not {findings.selected}."
        )
    unknown = [
        f"{each.unknown:,} for {quoted(each.name)}" for each in findings.attributes if each.unknown
    ]
    if unknown:
        yield f"Rows whose category is unknown are left out of its figures: {joined(unknown)}."


def shift_sentence(shift: Shift, period: str | None = None) -> str:
    name = shift.subject if shift.kind == "rule_share" else shift.subject and quoted(shift.subject)
    label = _LABELS[shift.kind].format(name or "all the rows")
    then, now = percents(shift.then, shift.now)
    if shift.kind in ("mean_score", "distance"):
        then, now = number(shift.then), number(shift.now)
    later = f"{now} in {printable(period)}" if period else f"now {now}"
    return f"The {label} was {then} at fitting, and is {later}."


def what_changed(findings: Findings) -> Iterator[str]:
    """One answer for the whole file and its periods."""
    if findings.checked is None:
        return
    if findings.drift is None:
        yield "This repair has no record of its fitting rows, so it cannot tell what changed."
    yield from islice(drift_sentences(findings), _MOST_SHIFTS)
    if periods := findings.drifted_periods:
        yield f"The rows differ from the fit's in {series([printable(x) for x, _ in periods])}."
    elif findings.changed_columns:
        yield "A column that the rules test has changed."
    elif findings.drift is not None and not findings.drifted:
        compared = {"group_share": "groups", "base_rate": "outcomes", "mean_score": "scores"}
        kinds = {shift.kind for shift in findings.drift}
        what = ", ".join(name for kind, name in compared.items() if kind in kinds)
        yield f"No change since fitting was found in the rows ({what})."


def drift_sentences(findings: Findings) -> Iterator[str]:
    """The whole file's changes, the largest of each kind first, and then each period's."""
    for name, part in [("", findings), *findings.periods]:
        shifts = sorted(part.drifted, key=_largest_first)
        leading = {each.kind: each for each in reversed(shifts)}
        for shift in dict.fromkeys([*(leading[x] for x in _LABELS if x in leading), *shifts]):
            yield shift_sentence(shift, name)


def _largest_first(shift: Shift) -> tuple[bool, float, float]:
    """Of two groups whose shares move equally far, the smaller comes first."""
    return bool(shift.subject), -round(abs(shift.now - shift.then), 4), shift.then


def wrapper_sentence(findings: Findings) -> str:
    if findings.checked is None:
        return ""
    name, checksum = findings.checked
    return f"The repair is {printable(name or 'one given in Python')}, with SHA-256 {checksum}."


def threshold_sentences(findings: Findings) -> Iterator[str]:
    """The leading figure at each of several thresholds."""
    if not findings.thresholds:
        return
    series = threshold_series(findings)[0]
    words = {True: " (kept)", False: " (BROKEN)", None: " (unclear)"}
    parts = [
        f"{number(trend.after.value, limit=series.limit or 0.0)} at {name}"
        + (words[series.holds[at]] if series.holds else "")
        for at, ((name, _), trend) in enumerate(zip(series.parts, series.trends, strict=True))
    ]
    yield f"{series.title}: {joined(parts)}."
    yield f"Other figures are those{findings.at_cut}, the worst threshold."


def period_sentences(findings: Findings) -> Iterator[str]:
    if not findings.periods or not any(each.before.defined for each in findings.judgements):
        return
    failed = [printable(name) for name, _ in failed_periods(findings)]
    yield (
        f"A limit is broken in {series(failed)}." if failed else "No period clearly breaks a limit."
    )
    unclear = [name for name, x in findings.periods if x.holds is None and beyond_a_limit(x)]
    if unclear:
        where = series(list(map(printable, unclear)))
        yield f"A limit is exceeded, perhaps by {findings.doubt}, in {where}."
