"""`alphafair.repair`: decide on a repair, judge it by cross-fitting, and fit it on all the rows."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from alphafair.arrays import Floats, Ints
from alphafair.atomic import Destination, atomic_path, refuse_overwrite
from alphafair.core.constraint import Constraint, Criterion
from alphafair.core.guarded.quadratic import one_blas_thread
from alphafair.core.guarded.scale import decision_scale
from alphafair.core.sample import Sample
from alphafair.criteria import Criteria, parse_criteria
from alphafair.data.copies import fingerprints
from alphafair.data.eligibility import eligible_rows
from alphafair.data.screening import screen_features
from alphafair.drift import with_snapshot
from alphafair.errors import AlphaFairError, Note, warn
from alphafair.files.table import name_key
from alphafair.metrics import BETA
from alphafair.model.fitting import Fitter, unchanged_wrapper
from alphafair.model.settings import Settings, default_method
from alphafair.model.wrapper import Wrapper
from alphafair.options import DEFAULT_THRESHOLD, Options, show_options, with_defaults
from alphafair.reader import listed, typed_names
from alphafair.reports.audit.findings import Findings, RepairFindings
from alphafair.reports.audit.repair_words import reason_unchanged
from alphafair.reports.wrapper.rules import ranking_note
from alphafair.statistics.adjusted import MOST_REPAIRED
from alphafair.statistics.folds import (
    assign_folds,
    fold_count,
    folds_mislead,
    has_large_ties,
)
from alphafair.statistics.goals import goals_of, short_of_bound
from alphafair.statistics.verdict import judge_repair, judge_scores
from alphafair.workflow.inputs import Inputs, read_inputs
from alphafair.workflow.measuring import (
    compare_rows,
    joining_repeats,
    measure_rows,
    samples_of,
    stand_in,
)
from alphafair.workflow.result import RepairResult, collected_warnings

_TABLES = {".csv", ".tsv", ".gz", ".parquet", ".xlsx"}
# On fewer rows a fit is mostly Python, which threads do not speed up.
_ROWS_FOR_THREADS = 20_000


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
        findings = read_for_fit(data, criteria, options).repair(criteria, options.force)
    result = RepairResult(replace(findings, warnings=tuple(warnings)))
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
    leaks: tuple[Note, ...]
    features_named: bool
    protected: tuple[str, ...]

    @cached_property
    def findings(self) -> Findings:
        """About the original scores."""
        beta = getattr(self.settings.criteria[0], "beta", BETA)
        return measure_rows(self.inputs, self._goals(self.settings), beta, self._price)

    def repair(self, criteria: tuple[Criterion, ...], force: bool) -> Findings:
        """The findings, with the wrapper to save, which may leave every score as it is."""
        settings = replace(self.settings, criteria=criteria)
        findings, found = self.findings, self._start(settings)
        called_for = found.verdict.calls_for_repair
        if called_for or force:
            findings, found = self._tried(settings, found)
        wanted = called_for and found.verdict.worth_keeping
        if not (wanted or force):
            unchanged = unchanged_wrapper(
                self.inputs.rows, settings, reason_unchanged(findings, found)
            )
            return self._finished(findings, replace(found, wrapper=unchanged))
        notes = [*found.notes, *self._notes(found.wrapper)]
        if found.changed and not wanted:
            notes.append(
                Note("The repair was forced.", "Without --force, no score would have changed.")
            )
        return self._finished(findings, replace(found, notes=tuple(notes), forced=force))

    def unrepaired(self) -> Findings:
        """The findings for a wrapper that changes nothing, whatever the gaps."""
        return self._finished(self.findings, self._start(self.settings))

    @cached_property
    def _samples(self) -> list[Sample]:
        return samples_of(self.inputs)

    @cached_property
    def _whole(self) -> Fitter:
        """A fitter keeps what it has grown, which the next bounds reuse."""
        return Fitter(self.inputs.rows, self.settings)

    @cached_property
    def _folds(self) -> list[tuple[Fitter, Ints]]:
        """A fitter for each fold's complement, with the fold's own rows."""
        rows = self.inputs.rows
        folds = assign_folds(self._samples[0], fingerprints(rows))
        counted = np.ones(len(folds), dtype=bool) if rows.weights is None else rows.weights > 0
        return [
            (self._whole.on(fitting), np.flatnonzero(folds == fold))
            for fold in np.flatnonzero(np.bincount(folds))
            if len(fitting := np.flatnonzero((folds != fold) & counted))
        ]

    def _cross_fit(self, criteria: tuple[Criterion, ...]) -> tuple[Wrapper, Floats, Floats]:
        """The wrapper fitted on all the rows, its scores for them, and their held-out scores."""
        whole, held_out = self._whole, self.inputs.rows.scores.astype(np.float64)

        def fit(fitter: Fitter, scored: Ints | slice) -> tuple[Wrapper, Floats]:
            fitted = fitter.fit(criteria)
            return fitted.wrapper, whole.scores(fitted, scored)

        workers = ThreadPoolExecutor(os.cpu_count() if len(held_out) >= _ROWS_FOR_THREADS else 1)
        try:
            # Around all the workers, since the limit holds for the whole process.
            with one_blas_thread():
                jobs = [workers.submit(fit, whole, slice(None))]  # runs while the folds are dealt
                jobs += [workers.submit(fit, *fold) for fold in self._folds]
                bar = tqdm(jobs, "fitting", leave=False, delay=1, disable=None)
                (wrapper, own), *others = (job.result() for job in bar)
        finally:
            workers.shutdown(wait=False, cancel_futures=True)
        for (_, rows), (_, scores) in zip(self._folds, others, strict=True):
            held_out[rows] = scores
        return wrapper, own, held_out

    @cached_property
    def _price(self) -> float | None:
        """Probabilities are decided on at the threshold; other scores at the price it implies."""
        settings, constraints = self.settings, self.settings.constraints()
        if self.inputs.rows.labels is None:
            return None
        if not constraints:
            return settings.threshold
        return decision_scale(
            self._samples[0], constraints, None, settings.costs, settings.only_help
        ).price

    def _goals(self, settings: Settings) -> tuple[Constraint, ...]:
        criteria = [each.name for each in settings.criteria]
        n_attributes = len(self.inputs.rows.attributes)
        return goals_of(criteria, settings.constraints(n_attributes), n_attributes)

    def _start(self, settings: Settings) -> RepairFindings:
        return RepairFindings(
            unchanged_wrapper(self.inputs.rows, settings, "No repair was chosen."),
            settings.name,
            judge_scores(self._goals(settings), self.findings.attributes),
            folds=fold_count(self.findings.rows),
            cautions=self.leaks,
            price=self._price,
        )

    def _tried(self, settings: Settings, start: RepairFindings) -> tuple[Findings, RepairFindings]:
        """Fit a repair, and judge it."""
        wrapper, own, held_out = self._cross_fit(settings.criteria)
        fitted, findings = wrapper.fitted, self.findings
        if not wrapper.changed and not fitted.constraints:
            return findings, replace(start, wrapper=wrapper)
        tied, splits = has_large_ties(self.inputs.rows.scores), bool(wrapper.all_features)
        own_rows = not wrapper.changed or folds_mislead(
            self._samples,
            findings.attributes,
            fitted.constraints,
            (own, held_out),
            tied and not splits,
        )
        findings = compare_rows(self.inputs, findings, own if own_rows else held_out)
        verdict = judge_repair(self._goals(settings), findings.attributes)
        pairs = zip(fitted.constraints, fitted.reached, strict=True)
        missed = [goal for goal, value in pairs if value is not None and goal.excess(value)]
        judgements = tuple(
            short_of_bound(each) if each.goal in missed or (own_rows and splits) else each
            for each in verdict.judgements
        )
        reads_groups = settings.guarded and not settings.hides_groups
        found = replace(
            start,
            wrapper=wrapper,
            verdict=replace(verdict, judgements=judgements),
            notes=tuple(map(Note, fitted.notes)),
            tied=tied and bool(missed) and reads_groups,
            own_rows=own_rows and wrapper.changed,
        )
        return findings, found

    def _notes(self, wrapper: Wrapper) -> Iterator[Note]:
        """About a wrapper that is kept."""
        if note := ranking_note(wrapper):
            yield Note(note)
        if not self.features_named:
            whom = "everybody" if self.settings.blind else "each group"
            yield Note(
                f"With no other columns to go by, the repair has one rule for {whom}.",
                "With --features A,B or --features all it can tell people apart, which often "
                "lowers the cost.",
            )

    def _finished(self, findings: Findings, found: RepairFindings) -> Findings:
        """Add what the wrapper's file must remember: the price, the columns and the rows."""
        fitted = replace(found.wrapper.fitted, price=found.wrapper.fitted.price or self._price)
        fitted = replace(fitted, protected=self.protected)
        wrapper = replace(found.wrapper, fitted=fitted, columns=self.inputs.roles)
        wrapper = with_snapshot(wrapper, self.inputs.rows, self.inputs.banded)
        areas = stand_in(self.inputs, wrapper, self.inputs.rows.features)
        return replace(findings, repair=replace(found, wrapper=wrapper, stand_in=areas))


def read_for_fit(data: Any, criteria: tuple[Criterion, ...], options: Options) -> Repairer:
    """Read the rows to fit on. The settings are checked first, as reading can take long."""
    if options.probabilities:
        raise AlphaFairError(
            "A repair needs each row's true group: on --probabilities it can close the estimated "
            "gap and leave the true one. Fit with --blind on rows whose groups are known, and "
            "check that with `audit --wrapper W.json --probabilities`."
        )
    if len(listed(options.threshold)) > 1:
        raise AlphaFairError(
            "A repair is fitted for one threshold. Give one, and then check the repair at all of "
            "them with `audit --wrapper`."
        )
    method = options.method or default_method(options, criteria)
    settings = Settings.taken_from(
        options, criteria=criteria, method=method, threshold=DEFAULT_THRESHOLD
    )
    settings.require_labels(options.label is not None)
    if options.within and not (settings.guarded and settings.constraints()):
        raise AlphaFairError(
            "--within adjusts a gap or a ratio, which a scorecard or guarded trees can repair. "
            "Choose such a criterion and method, or leave it out."
        )
    if not options.features:
        if settings.proxy:
            raise AlphaFairError("--proxy predicts the group from features. Add --features all.")
        if options.ignore or options.categorical:
            warn(
                "There are no features.",
                "--ignore and --categorical do nothing without --features.",
            )
    inputs = read_inputs(data, options)
    pa.default_memory_pool().release_unused()  # or Arrow keeps the room that the text took
    if options.within and any(len(by.keys) > MOST_REPAIRED for by, _ in inputs.rows.attributes):
        raise AlphaFairError(
            f"With --within, a repair takes up to {MOST_REPAIRED} groups in an attribute. "
            "Merge rare groups, or use --each in place of --group."
        )
    rows = replace(inputs.rows, features=screen_features(inputs.rows.features))
    settings = replace(settings, threshold=inputs.threshold)
    inputs = joining_repeats(replace(inputs, rows=rows))
    named = set(map(name_key, [*listed(options.features), *typed_names(options.features)]))
    unnamed = [name for name in rows.features.columns if name_key(name) not in named]
    rows, leaks = eligible_rows(inputs.rows, unnamed, settings.blind, settings.proxy)
    protected = tuple(typed_names(options.protected))
    return Repairer(replace(inputs, rows=rows), settings, leaks, bool(options.features), protected)
