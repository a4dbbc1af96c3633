"""`alphafair.repair`: decide on a repair, judge it by cross-fitting, and fit it on all the rows."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tqdm import tqdm

from alphafair.atomic import Destination, atomic_path, refuse_overwrite
from alphafair.core.criterion import Criterion
from alphafair.core.guarded.scale import decision_scale
from alphafair.core.sample import Sample
from alphafair.criteria import Criteria, parse_criteria
from alphafair.data.screening import leak_cautions, screen_features
from alphafair.errors import AlphaFairError, warn
from alphafair.model.fitting import unchanged_wrapper
from alphafair.model.settings import Settings
from alphafair.model.wrapper import Wrapper
from alphafair.options import DEFAULT_THRESHOLD, Options, show_options, with_defaults
from alphafair.reports.audit.repair_words import blind_note, reason_unchanged
from alphafair.reports.explain.rules import ranking_note
from alphafair.statistics.drift import with_snapshot
from alphafair.statistics.findings import Findings, RepairFindings
from alphafair.statistics.folds import fold_count
from alphafair.statistics.goals import Goal, goals_of, short_of_bound
from alphafair.statistics.stand_ins import folds_mislead, group_from_leaves, has_large_ties
from alphafair.statistics.verdict import judge_repair, judge_scores
from alphafair.workflow.held_out import CrossFitter
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.measuring import (
    compare_rows,
    joining_repeats,
    measure_rows,
    samples_of,
    with_comparisons,
)
from alphafair.workflow.result import RepairResult, collected_warnings

_TABLES = {".csv", ".tsv", ".gz", ".parquet", ".xlsx"}


def repair(
    data: Any, *, criterion: Criteria, output: Destination | None = None, **keywords: Any
) -> RepairResult:
    """Fit a wrapper that repairs some scores, and judge it on held-out rows, as `fit` does.

    Parameters
    ----------
    data : DataFrame or path
        A row for each person.
    criterion : str, criterion or list of them
        What must hold, such as "eoo". Several hold at once, on every attribute.
    output : path, optional
        Where to save the wrapper.
    **options

    Returns
    -------
    RepairResult

    Examples
    --------
    ::

        fixed = alphafair.repair(frame, score="score", label="y", group="age:25", criterion="eoo")
        fixed.verdict, fixed.tree
    """
    options = Options(**with_defaults("fit", keywords | {"criterion": criterion}))
    report = options.report
    refuse_overwrite([data], [output, report])
    options.require_page(report, "--report OUT.html")
    if output is not None and Path(output).suffix.lower() in _TABLES:
        raise AlphaFairError(
            f"Cannot write {output}: `fit` saves a wrapper, so end the name in .json. "
            "`alphafair apply` then writes the repaired scores."
        )
    with collected_warnings() as warnings:
        criteria = parse_criteria(criterion, options.tolerance, options.min_ratio)
        wrapper, findings = read_for_fit(data, criteria, options).repair(criteria, options.force)
    result = RepairResult(replace(findings, warnings=tuple(warnings)), wrapper)
    # Neither file is replaced until both are written.
    with ExitStack() as stack:
        if report is not None:
            scratch = stack.enter_context(atomic_path(report))
            scratch.write_bytes(
                result.to_html(owner=options.owner, purpose=options.purpose).encode()
            )
        if output is not None:
            result.save(output)
    return result


show_options("fit", repair)


@dataclass
class Repairer:
    """Rows to repair, under the settings' criteria or under the same ones with other bounds.

    Attributes
    ----------
    leaks
        A caution for each feature that seems to give the label away.
    features_named
        Whether the user asked for any features, even if none was found.
    """

    inputs: Inputs
    settings: Settings
    leaks: tuple[str, ...]
    features_named: bool

    @cached_property
    def findings(self) -> Findings:
        """About the original scores."""
        return measure_rows(self.inputs, self._goals(self.settings))

    def repair(self, criteria: tuple[Criterion, ...], force: bool) -> tuple[Wrapper, Findings]:
        """The wrapper to save, which may leave every score as it is, and the findings about it."""
        settings = replace(self.settings, criteria=criteria)
        findings, start = self.findings, self._start(settings)
        if not (start.verdict.calls_for_repair or force):
            return self._unchanged(settings, findings, start)
        wrapper, findings, found = self._tried(settings, start)
        wanted = start.verdict.calls_for_repair and found.verdict.worth_keeping
        if not (wanted or force):
            return self._unchanged(settings, findings, found)
        notes = [*found.notes, *self._notes(wrapper)]
        if wrapper.changed and not wanted:
            notes.append("The repair was forced. Without --force, no score would have changed.")
        reads = wrapper.required_columns if wrapper.changed else ()
        found = replace(found, changed=wrapper.changed, reads=reads, notes=tuple(notes))
        return self._finished(wrapper, findings, replace(found, forced=force))

    def unrepaired(self) -> tuple[Wrapper, Findings]:
        """The wrapper that changes nothing, whatever the gaps."""
        wrapper = unchanged_wrapper(self.inputs.rows, self.settings, "No repair was chosen.")
        return self._finished(wrapper, self.findings, self._start(self.settings))

    @cached_property
    def _samples(self) -> list[Sample]:
        return samples_of(self.inputs)

    @cached_property
    def _fitter(self) -> CrossFitter:
        return CrossFitter(self.inputs.rows, self._samples[0], self.settings)

    @cached_property
    def _price(self) -> float | None:
        """Probabilities are decided on at the threshold; other scores at the price it implies."""
        settings, constraints = self.settings, self.settings.constraints()
        if self.inputs.rows.labels is None:
            return None
        if not constraints:
            return settings.threshold
        return decision_scale(self._samples[0], constraints, None, settings.costs).price

    def _goals(self, settings: Settings) -> tuple[Goal, ...]:
        criteria = {each.name: vars(each) for each in settings.criteria}
        n_attributes = len(self.inputs.rows.attributes)
        return goals_of(criteria, settings.constraints(n_attributes), n_attributes)

    def _start(self, settings: Settings) -> RepairFindings:
        measured = [each.measured for each in self.findings.attributes]
        return RepairFindings(
            settings.name,
            settings.tolerance,
            settings.method,
            judge_scores(self._goals(settings), measured),
            changed=False,
            folds=fold_count(self.findings.rows),
            cautions=self.leaks,
            price=self._price,
        )

    def _tried(
        self, settings: Settings, start: RepairFindings
    ) -> tuple[Wrapper, Findings, RepairFindings]:
        """Fit a repair, and judge it."""
        fits = fold_count(self.findings.rows) + 1
        with tqdm(total=fits, desc="fitting", leave=False, delay=1, disable=None) as progress:
            wrapper, own, held_out = self._fitter.fit(settings.criteria, progress.update)
        fitted, findings = wrapper.fitted, self.findings
        if not wrapper.changed and not fitted.constraints:
            return wrapper, findings, start
        tied, splits = has_large_ties(self.inputs.rows.scores), bool(wrapper.all_features)
        measured = [each.measured for each in findings.attributes]
        own_rows = not wrapper.changed or folds_mislead(
            self._samples, measured, fitted.constraints, (own, held_out), tied and not splits
        )
        comparisons = compare_rows(
            self.inputs, findings, own if own_rows else held_out, self._price
        )
        verdict = judge_repair(self._goals(settings), comparisons, settings.adverse)
        pairs = zip(fitted.constraints, fitted.reached, strict=True)
        missed = [goal for goal, value in pairs if value is not None and goal.excess(value)]
        judgements = tuple(
            short_of_bound(each) if each.goal in missed or (own_rows and splits) else each
            for each in verdict.judgements
        )
        found = replace(
            start,
            verdict=replace(verdict, judgements=judgements),
            notes=fitted.notes,
            tied=tied
            and bool(missed)
            and settings.guarded
            and not (settings.blind or settings.proxy),
            own_rows=own_rows and wrapper.changed,
        )
        return wrapper, with_comparisons(findings, comparisons), found

    def _notes(self, wrapper: Wrapper) -> Iterator[str]:
        """About a wrapper that is kept."""
        if self.settings.blind and wrapper.features:
            leaves = wrapper.leaves(self.inputs.rows.features, None)
            yield blind_note(self.findings, [group_from_leaves(s, leaves) for s in self._samples])
        if note := ranking_note(wrapper):
            yield note
        if not self.features_named:
            whom = "everybody" if self.settings.blind else "each group"
            yield (
                f"With no other columns to go by, the repair has one rule for {whom}. With "
                "--features A,B or --features all it can tell people apart, which often lowers "
                "the cost."
            )

    def _unchanged(
        self, settings: Settings, findings: Findings, found: RepairFindings
    ) -> tuple[Wrapper, Findings]:
        reason = reason_unchanged(findings, found)
        return self._finished(
            unchanged_wrapper(self.inputs.rows, settings, reason), findings, found
        )

    def _finished(
        self, wrapper: Wrapper, findings: Findings, found: RepairFindings
    ) -> tuple[Wrapper, Findings]:
        fitted = replace(wrapper.fitted, price=wrapper.fitted.price or self._price)
        wrapper = replace(wrapper, fitted=fitted, columns=self.inputs.roles)
        return with_snapshot(wrapper, self.inputs.rows), replace(findings, repair=found)


def read_for_fit(data: Any, criteria: tuple[Criterion, ...], options: Options) -> Repairer:
    """Read the rows to fit on. The settings are checked first, as reading can take long."""
    settings = Settings.taken_from(options, criteria=criteria, threshold=DEFAULT_THRESHOLD)
    settings.require_labels(options.label is not None)
    if not options.features:
        if settings.proxy:
            raise AlphaFairError("--proxy predicts the group from features. Add --features all.")
        if options.ignore or options.categorical:
            warn("There are no features. --ignore and --categorical do nothing without --features.")
    inputs = read_inputs(data, options)
    rows = replace(inputs.rows, features=screen_features(inputs.rows.features))
    leaks = tuple(leak_cautions(rows.features, rows.labels, rows.scores))
    for caution in leaks:
        warn(caution)
    settings = replace(settings, threshold=inputs.threshold)
    inputs = joining_repeats(replace(inputs, rows=rows))
    return Repairer(inputs, settings, leaks, bool(options.features))
