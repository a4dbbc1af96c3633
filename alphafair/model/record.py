"""A wrapper's record of its fit: the options, what it reached, and notes on what it did not."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from alphafair.arrays import Bools, Floats
from alphafair.core.constraint import MIN_COUNTED_ROWS, Constraint, OnPair, Problem
from alphafair.core.growth import Growth, Obstacle
from alphafair.core.paper import SCORINGS
from alphafair.core.sample import Sample
from alphafair.criteria import CRITERIA, Gap, ImpactRatio
from alphafair.data.grouping import Grouping
from alphafair.data.rows import ScoredRows
from alphafair.errors import AlphaFairError, listing
from alphafair.model.settings import Settings
from alphafair.model.wrapper import FitRecord, Wrapper
from alphafair.options import DEFAULT_LINES, directions

# The options that a wrapper remembers as they were given: each one's field of the record, and how
# it becomes plain data. A new one needs a line here, the field, and a new version of the format.
REMEMBERED: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "method": ("method", str),
    "iterations": ("most_iterations", int),
    "trees": ("most_trees", int),
    "blind": ("blind", bool),
    "adverse": ("adverse", bool),
    "costs": ("costs", lambda costs: tuple(map(float, costs))),
    "monotone": ("monotone", lambda monotone: tuple(directions(monotone).items())),
    "only_help": ("only_help", bool),
    "margin": ("margin", float),
}
_REMEDIES: dict[Obstacle, str] = {
    "no_features": "give features to tell people apart (--features)",
    "max_move": "let features move the odds further (--max-move)",
    "band": "let the share selected move (--select or --costs)",
    "only_help": "let some decisions get worse (leave out --only-help)",
    "monotone": "let points go both ways (leave out --monotone)",
    "size": "allow more rules ({size})",
}


def new_record(rows: ScoredRows, settings: Settings, iterations: int, reason: str) -> FitRecord:
    """The record of a fit whose result has not been measured yet."""
    constraints = settings.constraints(len(rows.attributes))
    options: dict[str, Any] = {
        field: plain(value)
        for option, (field, plain) in REMEMBERED.items()
        if (value := getattr(settings, option)) is not None
    }
    return FitRecord(
        criteria={criterion.name: dict(vars(criterion)) for criterion in settings.criteria},
        clip=settings.effective_clip,
        rows=len(rows.scores),
        iterations=iterations,
        stop_reason=reason,
        constraints=constraints,
        reached=(None,) * len(constraints),
        max_move=float(settings.max_move or 0) if settings.bounds.most < np.inf else None,
        lines=int(settings.lines) if settings.method == "scorecard" else None,
        **options,
    )


def judged(wrapper: Wrapper, problem: Problem, scores: Floats, growth: Growth) -> FitRecord:
    """The wrapper's record, with what its ``scores`` reach and a note on each shortfall."""
    record, reached = wrapper.fitted, []
    notes: list[str] = []
    guarded = record.method not in SCORINGS
    for constraint in problem.constraints:
        rates, compared = problem.rates(constraint, scores), problem.compared[constraint]
        value = sought = problem.reached(constraint, scores)
        reached.append(None if np.isnan(value) else value)
        if constraint.kind != "volume":
            grouping = wrapper.attributes[constraint.attribute]
            small = ~problem.large_enough(constraint) & guarded
            notes += _left_out_notes(constraint, grouping, np.isnan(rates), small)
            sought = problem.reached(constraint, scores, compared) if guarded else value
        if constraint.excess(sought):
            notes.append(_shortfall_note(wrapper, constraint, sought, growth))
    if guarded:
        notes += _same_decision_note(problem.sample, scores)
        notes += _bounds_notes(record, growth)
    pairs = zip(problem.constraints, reached, strict=True)
    met = [not constraint.excess(value) for constraint, value in pairs if value is not None]
    return replace(
        record,
        reached=tuple(reached),
        tolerance_met=all(met) if met else None,
        notes=tuple(dict.fromkeys(notes)),
    )


def _same_decision_note(sample: Sample, scores: Floats) -> Iterator[str]:
    before, after = sample.scores > sample.threshold, scores > sample.threshold
    if before.any() != before.all() and after.any() == after.all():
        yield (
            f"The wrapper gives {'every' if after.any() else 'no'} fitting row a positive "
            "decision, which closes any gap in decisions, but is no repair."
        )


def _bounds_notes(record: FitRecord, growth: Growth) -> Iterator[str]:
    if growth.obstacles:
        size = "--lines" if record.lines else "--iterations or --trees"
        remedies = [_REMEDIES[each].format(size=size) for each in growth.obstacles]
        yield f"To come nearer, {', or '.join(remedies)}."
    if growth.slope < 0.995:
        yield (
            f"The limits were out of reach at the score's full weight, so it counts for "
            f"{growth.slope:.0%} of that."
        )


def _left_out_notes(
    constraint: Constraint, grouping: Grouping, undefined: Bools, small: Bools
) -> Iterator[str]:
    names, rows = np.array(grouping.names, dtype=object), constraint.rate.counted_rows
    if undefined.any():
        yield (
            f"The {constraint.kind} leaves out {listing(names[undefined])}: "
            f"with no {rows}, it has no rate."
        )
    if (small & ~undefined).any():
        yield (
            f"The tolerance was not sought for {listing(names[small & ~undefined])}: "
            f"fewer than {MIN_COUNTED_ROWS} {rows} are too few to set an offset by."
        )


def _shortfall_note(wrapper: Wrapper, constraint: Constraint, value: float, growth: Growth) -> str:
    record = wrapper.fitted
    conflict = dict.fromkeys(x.whole if isinstance(x, OnPair) else x for x in growth.conflict)
    others = [f"the {_described(wrapper, each)}" for each in conflict if each != constraint]
    if record.method in SCORINGS and wrapper.proxy:
        cause = "was not met between the true groups, as the recipe sees only predicted ones"
    elif not growth.conflict:
        cause = f"was not met, as {record.stop_reason}"
    elif others:
        named = " and ".join(others) if len(others) < 3 else f"{len(others)} other limits"
        cause = f"could not be met together with {named}"
    elif wrapper.proxy:
        cause = "is unreachable through these predicted groups"
    elif record.blind and constraint.kind != "volume":
        cause = "is unreachable without reading the group, within the repair's bounds"
    elif len(record.constraints) > 1 or set(growth.obstacles) - {"no_features", "size"}:
        cause = "is unreachable within the repair's bounds"
    else:
        cause = "is unreachable, as tied scores or small groups move the rates in large steps"
    subject = _described(wrapper, constraint)
    if len(record.constraints) == 1 and constraint.kind == "gap":
        subject = f"tolerance {constraint.bound:g}"
    return f"The {subject} {cause}. The {constraint.kind} on the fitting rows is {value:.4f}."


def _described(wrapper: Wrapper, constraint: Constraint) -> str:
    if constraint.kind == "volume":
        return f"volume of {constraint.bound:g}"
    columns = " and ".join(each.name for each in wrapper.attributes[constraint.attribute].columns)
    bound = "tolerance" if constraint.kind == "gap" else "ratio"
    return f"{bound} {constraint.bound:g} for the {constraint.rate.title} by {columns}"


def fitted_keywords(wrapper: Wrapper) -> dict[str, Any]:
    """The keywords of `AlphaTree` that a wrapper remembers."""
    record = wrapper.fitted
    volume = next((each.bound for each in record.constraints if each.kind == "volume"), None)
    decides = any(each.rate.quantity != "score" for each in record.constraints)
    return {
        **_criterion_keywords(record),
        **({"threshold": wrapper.threshold} if volume is None else {"select": volume}),
        **{option: getattr(record, field) for option, (field, _) in REMEMBERED.items()},
        "monotone": dict(record.monotone) or None,
        **({"max_move": record.max_move} if decides or record.lines else {}),
        "lines": record.lines or DEFAULT_LINES,
        "clip": record.clip,
        "proxy": wrapper.proxy is not None,
    }


def _criterion_keywords(record: FitRecord) -> dict[str, Any]:
    """``criterion``, ``tolerance`` and ``min_ratio`` as names and numbers, or else as objects."""
    try:
        stored = [CRITERIA[name](**options) for name, options in record.criteria.items()]
    except (KeyError, TypeError, AlphaFairError):  # one from outside the package
        return {"criterion": record.criterion, "tolerance": record.tolerance}
    gaps = [
        each.allowed_gap(record.method not in SCORINGS) for each in stored if isinstance(each, Gap)
    ]
    tolerance = gaps if len(set(gaps)) > 1 else next(iter(gaps), None)
    min_ratio = next((each.min_ratio for each in stored if isinstance(each, ImpactRatio)), None)
    for name, options in record.criteria.items():
        defaults, others = vars(CRITERIA[name]()), options.keys() - {"tolerance", "min_ratio"}
        if any(options[key] != defaults.get(key) for key in others):
            return {"criterion": stored if len(stored) > 1 else stored[0]}
    return {"criterion": record.criterion, "tolerance": tolerance, "min_ratio": min_ratio}
