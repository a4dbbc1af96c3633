"""Decide on a repair, judge it by cross-fitting, and fit it on all the rows."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from tqdm import tqdm

from alphafair.arrays import Array, Floats, Ints
from alphafair.criteria import parse_criteria
from alphafair.data.screening import screen_features
from alphafair.errors import AlphaFairError, warn
from alphafair.model.fitting import fit_wrapper, unchanged_wrapper
from alphafair.model.settings import Settings
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.verdict import reason_unchanged
from alphafair.statistics.comparison import Comparison, compare
from alphafair.statistics.findings import Findings, Repair
from alphafair.statistics.folds import assign_folds, cross_fit, fold_count
from alphafair.statistics.verdict import (
    Verdict,
    judge,
    reason_to_leave,
    short_of_tolerance,
    worth_keeping,
)
from alphafair.workflow.audit import audit_rows
from alphafair.workflow.inputs import Inputs, read_inputs


def repair_file(arguments: argparse.Namespace, keywords: dict) -> tuple[Wrapper, Findings]:
    criterion = parse_criteria(arguments.criterion, arguments.tolerance)
    settings = Settings(criterion, arguments.method, arguments.iterations, proxy=arguments.proxy)
    if not arguments.features:
        if arguments.proxy:
            raise AlphaFairError("--proxy predicts the group from features. Add --features all.")
        if arguments.ignore or arguments.categorical:
            warn("--ignore and --categorical do nothing without --features.")
    rows = read_inputs(arguments.file, hide_groups=arguments.proxy, **keywords)
    settings = replace(settings, threshold=rows.threshold)
    return repair_rows(rows, settings, force=arguments.force)


def repair_rows(
    inputs: Inputs, settings: Settings, *, force: bool = False
) -> tuple[Wrapper, Findings]:
    rows = inputs.rows
    groups = rows.attributes[0].groups
    features = screen_features(rows.features, rows.labels)
    people, findings = audit_rows(inputs)
    criterion, tolerance = settings.name, settings.tolerance
    scored = replace(rows, features=features)
    objection = reason_to_leave(findings.audit, criterion, tolerance)

    def left_unchanged(repair: Repair) -> tuple[Wrapper, Findings]:
        found = replace(findings, repair=replace(repair, changed=False))
        wrapper = unchanged_wrapper(scored, settings, reason_unchanged(found))
        return replace(wrapper, columns=inputs.roles), found

    n_folds = fold_count(len(groups))
    if objection and not force:
        untried = Repair(criterion, tolerance, settings.method, objection, None, False, n_folds)
        return left_unchanged(untried)

    def fit(chosen: Ints | slice) -> Wrapper:
        fitted = fit_wrapper(scored.take(chosen), settings)
        progress.update()
        return fitted.wrapper

    def score_held_out(fitting: Ints, held_out: Ints) -> Floats:
        scores = rows.scores[held_out]
        if not people.weights[fitting].any():
            return scores
        return fit(fitting).transform(features.iloc[held_out], scores, groups[held_out])

    with tqdm(total=n_folds + 1, desc="fitting", leave=False, delay=1, disable=None) as progress:
        folds = assign_folds(people, rows.scores, _fingerprints(features))
        held_out = cross_fit(folds, rows.scores, score_held_out)
        wrapper = replace(fit(slice(None)), columns=inputs.roles)
    compared = compare(people, rows.scores, held_out, findings.audit)
    verdict = judge(compared, criterion, tolerance)
    comparison: Comparison | None = compared
    notes = [*wrapper.fitted.notes]
    if tolerance is None and not wrapper.changed:
        verdict, comparison = Verdict("not_needed", "nothing_found"), None
    elif wrapper.fitted.tolerance_met is False:
        verdict = short_of_tolerance(verdict, compared, criterion)
    worthwhile = worth_keeping(verdict, criterion)
    if force and wrapper.changed and (objection or not worthwhile):
        notes.append("Without --force, the scores would have been left unchanged.")
    if rows.features.columns.empty:
        notes.append(
            "With no features, the tree has one leaf for each group. With --features A,B or "
            "--features all it can split the groups, which often lowers the error."
        )
    repair = Repair(
        criterion,
        tolerance,
        settings.method,
        verdict,
        comparison,
        wrapper.changed,
        n_folds,
        notes=tuple(notes),
        forced=force,
    )
    if force or worthwhile:
        return wrapper, replace(findings, repair=repair)
    return left_unchanged(repair)


def _fingerprints(features: pd.DataFrame) -> Array | None:
    """A hash of each row's features, whatever the columns' order, storage and spelling."""
    if features.columns.empty:
        return None
    hashes = np.zeros(len(features), dtype=np.uint64)
    for name in sorted(features.columns, key=str.casefold):
        column = features[name]
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(np.float32, na_value=np.nan)
        else:
            # A category stands for its rank by frequency, so its spelling only breaks ties.
            codes, _ = pd.factorize(column.astype(object), sort=True)
            order = np.argsort(np.bincount(codes + 1), kind="stable")
            values = np.argsort(order)[codes + 1].astype(np.float32)
        hashes = hashes * np.uint64(1_000_003) + pd.util.hash_array(values)
    return hashes
