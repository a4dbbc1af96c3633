"""The results of many runs in one table: whole as CSV, and abridged for Markdown and LaTeX."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from alphafair.reports.experiment.evidence import PairedTest, paired_test
from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.names import CLIPPED, SCORE_MEASURES, UNCLIPPED
from alphafair.reports.experiment.progress_figure import random_decisions_note
from alphafair.reports.experiment.seeds import final_values, seeds_of, summarise
from alphafair.reports.experiment.studies import (
    ComparedRuns,
    Study,
    counterpart_of,
    has_measure,
    measure_of,
    short_key,
    short_value,
    spell,
)
from alphafair.reports.experiment.variants import (
    Variant,
    default_variant,
    find_variants,
    swept_keys,
)
from alphafair.reports.markup import TextTable
from alphafair.results import Run

# With more swept keys than this, one column lists those that a row changes.
_MOST_KEY_COLUMNS = 3
_NO_SHIFT = {"name": None, "title": ""}


def figure_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}"


def with_spread(row: Any, measure: str) -> str:
    mean, spread = row[measure], row[f"{measure}_std"]
    return figure_text(mean) if pd.isna(spread) else f"{mean:.3f} ± {spread:.3f}"


def all_results(studies: Sequence[Study], look: Look) -> pd.DataFrame:
    """A row for each method of each comparison, on its test rows and on any shifted data."""
    rows = []
    for study in studies:
        about = {"study": study.name, "data": study.title, "setting": study.subtitle}
        references = {name: _reference(study, name, look) for name in study.main_comparisons}
        for comparison in study.comparisons:
            about |= {"criterion": comparison.criterion, "settings": spell(comparison.changes)}
            for shift in (_NO_SHIFT, *study.runs[0].info["shifts"]):
                for method, run in comparison.methods.items():
                    row = about | {"shifted_to": shift["title"]}
                    row |= _results(run, method, shift["name"], references[comparison.criterion])
                    rows.append(row)
    return pd.DataFrame(rows)


def study_tables(study: Study, look: Look) -> list[TextTable]:
    """A table for each criterion, and another for each set of shifted data."""
    return [
        _table(study, main, shift, look)
        for main in study.main_comparisons.values()
        if look.shown(main.methods)
        for shift in (_NO_SHIFT, *study.runs[0].info["shifts"])
    ]


def _reference(study: Study, criterion: str, look: Look) -> Variant | None:
    """What every row of a criterion's tables is tested against, if that method was run."""
    found = find_variants(study.runs_for(criterion))
    found.setdefault(CLIPPED, found[UNCLIPPED])  # if no wrapper clips, the two are one
    return default_variant(found[look.against]) if look.against in found else None


def _folds(run: Run, method: str, shift: str | None) -> pd.DataFrame:
    lacking = [name for name in SCORE_MEASURES if not has_measure(run, method, name)]
    final = final_values(run, method, shift).select_dtypes("number")
    return final.assign(**dict.fromkeys(lacking, math.nan))


def _tested(run: Run) -> dict[str, str]:
    """The measures that get a paired test, each with the prefix of its columns in summary.csv."""
    tested = {measure_of(run): "criterion", "error": "error"}
    # Random decisions have no gap in scores, and can be compared only in decisions.
    if measure_of(run) in SCORE_MEASURES and (in_decisions := counterpart_of([run])):
        tested[in_decisions] = in_decisions
    return tested


def _results(run: Run, method: str, shift: str | None, reference: Variant | None) -> dict[str, Any]:
    """A row of summary.csv, with its paired tests against the reference."""
    if shift:
        row: dict[str, Any] = {"method": method, **summarise(run, method, shift)}
    else:
        row = {**run.summary[run.summary["method"] == method].iloc[0]}
    for name in SCORE_MEASURES:
        if not has_measure(run, method, name):
            row |= {key: math.nan for key in (name, f"{name}_std", f"{name}_pooled") if key in row}
    row |= {"seeds": len(seeds_of(run)), "against": "", "against_settings": ""}
    ours = _folds(run, method, shift)
    differences = ours[:0]
    if reference:
        row |= {"against": reference.method, "against_settings": spell(reference.settings)}
        differences = ours - _folds(reference.run, reference.method, shift)
        if method == reference.method and not differences.any(axis=None):
            differences = ours[:0]  # the reference itself
    for measure, prefix in _tested(run).items():
        test = paired_test(differences[measure], run.config["folds"])
        row |= {f"{prefix}_{name}": getattr(test, name) for name in PairedTest._fields}
    return row


def _table(study: Study, main: ComparedRuns, shift: dict[str, Any], look: Look) -> TextTable:
    runs = study.runs_for(main.criterion)
    reference = _reference(study, main.criterion, look)
    variants = [variant for each in look.shown(find_variants(runs)).values() for variant in each]
    rows = [_results(each.run, each.method, shift["name"], reference) for each in variants]
    columns = {"method": [look.method(each.method) for each in variants]} | _key_columns(variants)
    texts = list(columns.items())
    figures = []
    if len({row["seeds"] for row in rows}) > 1:
        figures.append(("seeds", [str(row["seeds"]) for row in rows]))
    own = measure_of(runs[0])
    for measure in dict.fromkeys(
        filter(None, (own, counterpart_of(runs), "error", "md", "log_loss"))
    ):
        figures.append((look.measure(measure, runs[0]), [with_spread(r, measure) for r in rows]))
        if prefix := _tested(runs[0]).get(measure):
            figures.append(("p", [_p_text(row.get(f"{prefix}_p", math.nan)) for row in rows]))
        if measure == own and f"{own}_pooled" in rows[0]:
            figures.append(("pooled", [figure_text(row[f"{own}_pooled"]) for row in rows]))

    keys = swept_keys(runs)
    shared = spell({k: v for k, v in main.changes.items() if k not in keys}, short=True)
    caption = (
        f"{study.title}. {study.subtitle} Criterion: {look.criterion(main.criterion)}"
        + (f", {shared}. " if shared else ". ")
        + (f"Scored on {shift['title']}" if shift["name"] else "Test rows")
        + f"; mean ± standard deviation over all folds. {_test_note(reference, look)} "
        + random_decisions_note([(each.method, each.run) for each in variants], look)
    )
    header, cells = zip(*texts, *figures, strict=True)
    return TextTable(caption.strip(), header, list(zip(*cells, strict=True)), len(texts))


def _test_note(reference: Variant | None, look: Look) -> str:
    if reference is None:
        return f"There is no p, as {look.method(look.against)} was not run for this criterion."
    setting = f" at {spell(reference.settings, short=True)}" * bool(reference.settings)
    return (
        "p is from the corrected paired t test of the column before it, against "
        f"{look.method(reference.method)}{setting}."
    )


def _key_columns(variants: list[Variant]) -> dict[str, list[str]]:
    keys = dict.fromkeys(key for each in variants for key in each.settings)
    if len(keys) > _MOST_KEY_COLUMNS:
        return {"settings": [spell(each.changes, short=True) for each in variants]}
    return {
        short_key(key): [
            short_value(key, each.settings[key]) if key in each.settings else ""
            for each in variants
        ]
        for key in keys
    }


def _p_text(p: float) -> str:
    return "< 0.001" if p < 0.001 else figure_text(p)
