"""The results of many runs in one table: whole as CSV, and abridged for Markdown and LaTeX."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from alphafair.reports.experiment.evidence import PairedTest, paired_test
from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.seeds import final_values, seeds_of, summarise
from alphafair.reports.experiment.studies import (
    ComparedRuns,
    Study,
    counterpart_of,
    measure_of,
    short_key,
    short_value,
    spell,
)
from alphafair.reports.experiment.variants import Variant, find_variants, swept_keys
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
        for comparison in study.comparisons:
            about |= {"criterion": comparison.criterion, "settings": spell(comparison.changes)}
            for shift in (_NO_SHIFT, *study.runs[0].info["shifts"]):
                for method, run in comparison.methods.items():
                    row = about | {"shifted_to": shift["title"]}
                    row |= _results(study, run, method, shift["name"], look)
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


def _results(study: Study, run: Run, method: str, shift: str | None, look: Look) -> dict[str, Any]:
    """A row of summary.csv, and the paired tests of the criterion's measure and of the error."""
    if shift:
        row: dict[str, Any] = {"method": method, **summarise(run, method, shift)}
    else:
        row = {**run.summary[run.summary["method"] == method].iloc[0]}
    row |= {"seeds": len(seeds_of(run)), "against": look.against}
    other = None if method == look.against else _run_with(look.against, run, study)
    differences = final_values(run, method, shift).select_dtypes("number")
    theirs = final_values(other, look.against, shift) if other else differences[:0]
    for prefix, measure in (("criterion", measure_of(run)), ("error", "error")):
        test = paired_test(differences[measure] - theirs[measure], run.config["folds"])
        row |= {f"{prefix}_{name}": getattr(test, name) for name in PairedTest._fields}
    return row


def _run_with(method: str, run: Run, study: Study) -> Run | None:
    """The nearest run that has a method: this one, one beside it, or one nearest the defaults."""
    home = next(each for each in study.comparisons if any(run is other for other in each.runs))
    alike = [each for each in study.comparisons if each.criterion == home.criterion]
    candidates = [run, *(other for each in (home, *alike) for other in each.runs)]
    return next((each for each in candidates if method in set(each.summary["method"])), None)


def _table(study: Study, main: ComparedRuns, shift: dict[str, Any], look: Look) -> TextTable:
    runs = study.runs_for(main.criterion)
    found = find_variants(runs)
    variants = [variant for each in look.shown(found).values() for variant in each]
    rows = [_results(study, each.run, each.method, shift["name"], look) for each in variants]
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
        if measure in (own, "error"):
            key = "criterion_p" if measure == own else "error_p"
            figures.append(("p", [_p_text(row[key]) for row in rows]))
        if measure == own and f"{own}_pooled" in rows[0]:
            figures.append(("pooled", [figure_text(row[f"{own}_pooled"]) for row in rows]))

    keys = swept_keys(runs)
    several = len(found.get(look.against, ())) > 1
    shared = spell({k: v for k, v in main.changes.items() if k not in keys}, short=True)
    caption = (
        f"{study.title}. {study.subtitle} Criterion: {look.criterion(main.criterion)}"
        + (f", {shared}. " if shared else ". ")
        + (f"Scored on {shift['title']}" if shift["name"] else "Test rows")
        + "; mean ± standard deviation over all folds. p is from the corrected paired t test of "
        + f"the column before it, against {look.method(look.against)}"
        + " (in the row's own run, or the run nearest the defaults)" * several
        + "."
    )
    header, cells = zip(*texts, *figures, strict=True)
    return TextTable(caption, header, list(zip(*cells, strict=True)), len(texts))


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
