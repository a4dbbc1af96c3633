"""`alphafair.audit`: measure the gaps in some scores, or check a repair on new rows."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from alphafair.errors import AlphaFairError
from alphafair.model.storage import load_wrapper
from alphafair.model.wrapper import Wrapper
from alphafair.workflow.check import check_wrapper
from alphafair.workflow.inputs import read_inputs
from alphafair.workflow.measuring import measure_rows
from alphafair.workflow.result import AuditResult, collected_warnings

if TYPE_CHECKING:
    from alphafair.alpha_tree import AlphaTree


def audit(
    data: Any,
    *,
    wrapper: "AlphaTree | str | os.PathLike[str] | None" = None,
    keep_unknown: bool = False,
    **options: Any,
) -> AuditResult:
    """Measure how some scores or decisions treat each group, as `alphafair audit` does.

    Parameters
    ----------
    data : DataFrame or path
        A row for each person.
    wrapper : AlphaTree or path, optional
        A repair to check on these rows. The options then default to those it was fitted with.
    keep_unknown : bool
        Audit groups that the wrapper does not know, with their scores unchanged.
    **options
        The command's other options, with underscores: ``score``, ``label``, ``decision``,
        ``group``, ``each``, ``threshold``, ``score_range`` and so on. One that can be repeated
        takes a list.

    Returns
    -------
    AuditResult

    Examples
    --------
    ::

        alphafair.audit(frame, score="score", label="y", each=["sex", "age:25"]).groups
    """
    with collected_warnings() as warnings:
        fitted = None if wrapper is None else _wrapper_of(wrapper)
        if fitted and options.get("decision"):
            raise AlphaFairError(
                "A wrapper is checked against the decisions that the scores give. "
                "Leave out --decision or --wrapper."
            )
        inputs = read_inputs(data, wrapper=fitted, **options)
        findings = check_wrapper(fitted, inputs, keep_unknown) if fitted else measure_rows(inputs)
    return AuditResult(replace(findings, warnings=tuple(warnings)), fitted)


def _wrapper_of(given: object) -> Wrapper:
    if isinstance(given, str | os.PathLike):
        return load_wrapper(given)
    if isinstance(found := getattr(given, "wrapper_", None), Wrapper):
        return found
    raise AlphaFairError(
        "wrapper must be a fitted AlphaTree, such as a repair's tree, or the path of a saved one. "
        f"This {type(given).__name__} is neither."
    )
