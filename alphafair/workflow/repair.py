"""`alphafair.repair`: decide on a repair, judge it by cross-fitting, and fit it on all the rows."""

from dataclasses import replace
from typing import Any

from alphafair.criteria import Criteria, Tolerances, parse_criteria
from alphafair.data.screening import screen_features
from alphafair.errors import AlphaFairError, warn
from alphafair.model.fitting import unchanged_wrapper
from alphafair.model.settings import Settings
from alphafair.model.wrapper import FitRecord, Wrapper
from alphafair.reports.audit.repair_words import reason_unchanged
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.folds import fold_count
from alphafair.statistics.goals import Goal, LossGoal, goals_of, short_of_bound
from alphafair.statistics.verdict import RepairVerdict, judge_repair, judge_scores
from alphafair.workflow.held_out import fit_and_hold_out
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.measuring import compare_rows, measure_rows, with_comparisons
from alphafair.workflow.result import RepairResult, collected_warnings


def repair(
    data: Any,
    *,
    criterion: Criteria,
    tolerance: Tolerances = None,
    min_ratio: float | None = None,
    method: str = "guarded",
    iterations: int | None = None,
    trees: int = 1,
    blind: bool = False,
    proxy: bool = False,
    force: bool = False,
    **options: Any,
) -> RepairResult:
    """Fit a wrapper that repairs some scores, and judge it on held-out rows, as `fit` does.

    Parameters
    ----------
    data : DataFrame or path
        A row for each person.
    criterion : str, criterion or list of them
        What must hold, such as "eoo". Several hold at once, on every attribute.
    tolerance : float or list of float, optional
        The gap allowed: one for all the gaps, or one for each criterion. By default 0.02.
    min_ratio : float, optional
        The lowest ratio that "impact_ratio" allows. By default 0.8.
    method : {"guarded", "conservative", "audacious"}
        The last two are the paper's.
    iterations : int, optional
        The most steps of growth in each tree: 32 for one tree, and 8 in a chain.
    trees : int
        The most trees in the chain.
    blind : bool
        Use the groups for fitting only, so that the wrapper neither reads nor predicts them.
    proxy : bool
        Predict the group from the features.
    force : bool
        Repair even a gap that is within the tolerance or noise, whatever the verdict.
    **options
        The command's other options, with underscores: ``score``, ``label``, ``group``, ``each``,
        ``features``, ``threshold``, ``select``, ``costs``, ``adverse`` and so on. One that can be
        repeated takes a list.

    Returns
    -------
    RepairResult

    Examples
    --------
    ::

        fixed = alphafair.repair(frame, score="score", label="y", group="age:25", criterion="eoo")
        fixed.verdict, fixed.tree
    """
    with collected_warnings() as warnings:
        criteria = parse_criteria(criterion, tolerance, min_ratio)
        settings = Settings(criteria, method, iterations, proxy=proxy, blind=blind, trees=trees)
        wrapper, findings = repair_rows(*read_for_fit(data, settings, options), force=force)
    return RepairResult(replace(findings, warnings=tuple(warnings)), wrapper)


def read_for_fit(data: Any, settings: Settings, options: dict[str, Any]) -> tuple[Inputs, Settings]:
    """Read the rows to fit on, and complete ``settings`` with what the options say of decisions."""
    for name in ("decision", "by", "wrapper"):
        if options.get(name) is not None:
            raise AlphaFairError(f"{name} is for an audit, and not for a repair. Leave it out.")
    constraints = settings.constraints()
    if options.get("label") is None and (
        not constraints or any(each.rate.needs_labels for each in constraints)
    ):
        raise AlphaFairError(
            f"The criterion {settings.name} needs outcomes: name their column with --label. "
            "Without them, choose from selection_rate, impact_ratio and sp."
        )
    if not options.get("features"):
        if settings.proxy:
            raise AlphaFairError("--proxy predicts the group from features. Add --features all.")
        if settings.blind:
            raise AlphaFairError("--blind has only features to tell rows by. Add --features all.")
        if options.get("ignore") or options.get("categorical"):
            warn("--ignore and --categorical do nothing without --features.")
    inputs = read_inputs(data, hide_groups=settings.proxy or settings.blind, **options)
    rows = inputs.rows
    if rows.labels is not None:
        rows = replace(rows, features=screen_features(rows.features, rows.labels))
    return replace(inputs, rows=rows), replace(
        settings,
        threshold=inputs.threshold,
        select=inputs.roles.select,
        costs=inputs.costs,
        adverse=inputs.adverse,
    )


def repair_rows(inputs: Inputs, settings: Settings, force: bool) -> tuple[Wrapper, Findings]:
    """The wrapper to save, which may leave every score as it is, and the findings about it."""
    goals = _goals(settings, len(inputs.rows.attributes))
    findings = measure_rows(inputs, goals)
    start = judge_scores(goals, [each.measured for each in findings.attributes])
    folds = fold_count(findings.rows)
    found = RepairFindings(settings.name, settings.tolerance, settings.method, start, False, folds)
    if start.calls_for_repair or force:
        wrapper, held_out = fit_and_hold_out(inputs, settings)
        verdict = start
        if wrapper.changed or not isinstance(goals[0], LossGoal):
            comparisons = compare_rows(inputs, findings, held_out)
            findings = with_comparisons(findings, comparisons)
            verdict = _allowing_for_misses(judge_repair(goals, comparisons), wrapper.fitted)
        notes = [*wrapper.fitted.notes]
        if force and wrapper.changed and not (start.calls_for_repair and verdict.worth_keeping):
            notes.append("Without --force, the scores would have been left unchanged.")
        if inputs.rows.features.columns.empty:
            notes.append(
                "With no features, the tree has one leaf for each group. With --features A,B or "
                "--features all it can split the groups, which often lowers the error."
            )
        found = replace(found, verdict=verdict, notes=tuple(notes), forced=force)
        if force or verdict.worth_keeping:
            findings = replace(findings, repair=replace(found, changed=wrapper.changed))
            return replace(wrapper, columns=inputs.roles), findings
    wrapper = unchanged_wrapper(inputs.rows, settings, reason_unchanged(findings, found))
    return replace(wrapper, columns=inputs.roles), replace(findings, repair=found)


def _goals(settings: Settings, n_attributes: int) -> tuple[Goal, ...]:
    criteria = {each.name: vars(each) for each in settings.criteria}
    return goals_of(criteria, settings.constraints(n_attributes), n_attributes)


def _allowing_for_misses(verdict: RepairVerdict, fitted: FitRecord) -> RepairVerdict:
    """No constraint is met on new rows that the wrapper missed on its own."""
    pairs = zip(fitted.constraints, fitted.reached, strict=False)
    missed = [goal for goal, value in pairs if value is not None and goal.excess(value)]
    judgements = (
        short_of_bound(each) if each.goal in missed else each for each in verdict.judgements
    )
    return replace(verdict, judgements=tuple(judgements))
