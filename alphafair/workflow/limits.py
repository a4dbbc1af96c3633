"""The limits that an audit judges by, from the options that name them."""

from dataclasses import replace

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.criteria import (
    Calibration,
    Criteria,
    Gap,
    ImpactRatio,
    Tolerances,
    parse_criteria,
    tolerances_of,
)
from alphafair.errors import AlphaFairError
from alphafair.model.wrapper import FitRecord
from alphafair.rates import SELECTION
from alphafair.statistics.goals import CALIBRATED


def find_limits(
    criterion: Criteria | None, tolerance: Tolerances, min_ratio: float | None, adverse: bool
) -> list[Constraint]:
    """The limits as a user names them. ``min_ratio`` needs no criterion beside it."""
    if criterion is None and tolerance is not None:
        raise AlphaFairError("--tolerance limits a gap. Say which, as in --criterion eoo.")
    if criterion is None and min_ratio is None:
        return []
    if criterion is not None and Calibration() in parse_criteria(criterion):
        return _with_calibration(criterion, tolerance, min_ratio, adverse)
    limits: list[Constraint] = []
    for each in parse_criteria(criterion or ImpactRatio.name, tolerance, min_ratio):
        if not (constraints := each.constraints(True, adverse)):
            raise AlphaFairError(
                f"The criterion {each.name} has no limit to judge by. Every audit with outcomes "
                "reports it, so leave it out."
            )
        limits += constraints
    return limits


def _with_calibration(
    criterion: Criteria, tolerance: Tolerances, min_ratio: float | None, adverse: bool
) -> list[Constraint]:
    """A fit lowers the calibration error without a limit. Here it takes a tolerance, like a gap."""
    named, objects = (
        parse_criteria(criterion),
        criterion if isinstance(criterion, list | tuple) else [],
    )
    others = [each if each in objects else each.name for each in named if each != Calibration()]
    gaps = [
        x.name for x in named if x == Calibration() or (isinstance(x, Gap) and x not in objects)
    ]
    bounds = tolerances_of(tolerance, gaps, gaps)
    (gap,) = find_limits("eoo", bounds.pop(Calibration.name, CALIBRATED), None, adverse)
    rest = find_limits(others or None, list(bounds.values()) or None, min_ratio, adverse)
    return [Constraint(SELECTION, gap.bound, "calibration"), *rest]


def with_limits(
    record: FitRecord,
    criterion: Criteria | None,
    tolerance: Tolerances,
    min_ratio: float | None,
    adverse: bool,
) -> FitRecord:
    """A wrapper's record, with other limits in place of its own."""
    if criterion is None and tolerance is None and min_ratio is None:
        return record
    if criterion is None:
        # Only the bounds change, since a wrapper's own rate need have no name to be asked for by.
        limits, names = list(record.constraints), list(record.criteria)
        if tolerance is not None:
            one_for_all = np.size(tolerance) == 1 and record.tolerance is not None
            given = find_limits("eoo" if one_for_all else names, tolerance, None, adverse)
            bounds = {each.rate: each.bound for each in given}
            limits = [
                replace(each, bound=bounds.get(each.rate, given[0].bound))
                if each.kind == "gap"
                else each
                for each in limits
            ]
        if min_ratio is not None:
            limits = [each for each in limits if each.kind != "ratio"]
            limits += find_limits(None, None, min_ratio, adverse)
            names.append(ImpactRatio.name)
    else:
        limits = find_limits(criterion, tolerance, min_ratio, adverse)
        names = [each.name for each in parse_criteria(criterion)]
    criteria: dict[str, dict[str, object]] = {name: {} for name in names}
    return replace(record, criteria=criteria, constraints=tuple(limits), reached=())
