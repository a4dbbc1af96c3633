"""What an audit says where the groups are known only as chances."""

from collections.abc import Iterator

from alphafair.core.chances import LINEAR, WEIGHTED, WITHIN_PLACE
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.errors import Note
from alphafair.reports.audit.findings import Findings, interval
from alphafair.reports.markup import joined, number, quoted
from alphafair.statistics.estimates import own

TITLES = {WITHIN_PLACE: "within-place", LINEAR: "linear", WEIGHTED: "weighted"}
ASSUMPTIONS = (
    "Every estimate takes the chances to be right for these people. Within-place also assumes "
    "that, given group and place, a surname says nothing of the decision. Linear assumes that "
    "neither place nor surname does, given the group. Weighted assumes that the group says "
    "nothing, given place and surname; it is the usual one, and understates gaps."
)


def chance_cautions(findings: Findings) -> Iterator[Note]:
    if not findings.first.estimators:
        return
    if place := findings.columns.get("place"):
        yield Note(
            "The groups are estimated. The figures assume that the chances are right and were "
            f"built from {quoted(place)}, and that given group and place, a surname says nothing "
            "of the decision."
        )
    else:
        yield Note(
            "The groups are estimated, and without the place behind the chances every estimate "
            "can miss a large gap. So no limit can be shown to hold.",
            "Add --place COL.",
        )


def estimator_sentences(findings: Findings) -> Iterator[str]:
    """Each estimator's ratio for the group that is worst off."""
    found, ratio = findings.first, findings.ratio
    side = found.sides[-1]
    others = [x for _, x in findings.lowest_ratios() if x != found.references[ratio, side]]
    if not (found.estimators and others):
        return
    group = min(others, key=lambda each: found.values(ratio, side)[each])
    each = [
        f"{number(found.values(own(name, ratio), side)[group], limit=FOUR_FIFTHS)} ({TITLES[name]})"
        for name in found.estimators
    ]
    when = " with the repair" if found.moved else ""
    yield f"By estimator, the ratio of {quoted(found.groups[group])}{when} is {joined(each)}."
    union = interval(found.by_group(ratio, side)[group])
    yield f"Other figures use the first, but verdicts go by all their intervals together: {union}."
