"""The options that name columns: which go together, and what a wrapper remembers of them."""

from collections.abc import Sequence
from dataclasses import replace

from alphafair.errors import AlphaFairError, warn
from alphafair.files import Table
from alphafair.model.wrapper import ColumnRoles, Wrapper
from alphafair.options import Options
from alphafair.reader import (
    listed,
    references,
)

# A wrapper remembers these columns, but new rows may lack them.
_OPTIONAL_ROLES = {
    "label": "what needs outcomes is left out",
    "count": "each row counts once",
    "id": "it cannot say who is who",
}


def require_named_columns(options: Options, wrapper: Wrapper | None) -> None:
    named = {
        "--score": options.score or options.decision,
        "--group": listed(options.group)
        or listed(options.each)
        or options.probabilities
        or wrapper,
    }
    if absent := [option for option, value in named.items() if not value]:
        raise AlphaFairError(f"Name the file's columns with {' and '.join(absent)}.")
    if options.place and not options.probabilities:
        raise AlphaFairError("--place says where chances came from. Add --probabilities.")
    if options.probabilities and options.within:
        raise AlphaFairError(
            "Chances of a group do not hold within the strata of --within, which a wrapper may "
            "remember. Comparing like with like needs each row's true group."
        )
    if options.probabilities and (listed(options.group) or listed(options.each)):
        raise AlphaFairError(
            "Chances of a group do not hold within the groups of --group or --each. "
            "Audit those in a run of their own, without --probabilities."
        )
    for_scores = (options.threshold, options.select, options.score_range)
    if not options.score and any(value is not None for value in for_scores):
        raise AlphaFairError("--threshold, --select and --score-range need --score.")
    if options.decision and len(listed(options.threshold)) > 1:
        raise AlphaFairError("No threshold changes the decisions made. Leave out --decision.")
    if listed(options.selected) and not options.decision:
        raise AlphaFairError("--selected names values of a decision. Add --decision.")
    serves = options.label or (options.decision and not listed(options.selected))
    if listed(options.positive) and not serves:
        raise AlphaFairError("--positive names values of a label. Add --label, or leave it out.")


def has_limits(options: Options) -> bool:
    return any(each is not None for each in (options.criterion, options.min_ratio, options.wrapper))


def without_absent_columns(table: Table, options: Options, given: Options) -> Options:
    for role, loss in _OPTIONAL_ROLES.items():
        name = getattr(options, role)
        if name and getattr(given, role) is None and not table.matching(name):
            warn(f"{table.path} has no column {name!r}, so {loss}.")
            options = replace(options, **{role: getattr(given, role)})
    return options


def column_roles(options: Options, wrapper: Wrapper | None, groups: Sequence[str]) -> ColumnRoles:
    """The options that a wrapper which is fitted on these rows remembers."""
    stored = (wrapper and wrapper.columns) or ColumnRoles("")
    scale, positives = options.score_range, tuple(map(str, listed(options.positive)))
    return ColumnRoles(
        score=options.score or options.decision or "",
        label=options.label,
        positive=positives[0] if len(positives) == 1 else positives or None,
        count=options.count,
        within=tuple(listed(options.within)),
        weight=options.weight,
        score_range=None if scale is None else (float(scale[0]), float(scale[1])),
        id=options.id,
        missing=options.missing,
        reference=references(options.reference, stored.reference, groups),
        select=options.select or (stored.select if options.threshold is None else None),
    )
