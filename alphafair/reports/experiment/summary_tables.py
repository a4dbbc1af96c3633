"""The results of many runs in one table: whole as CSV, and abridged for Markdown and LaTeX."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from alphafair.reports.experiment.names import measure_label, method_label
from alphafair.reports.experiment.studies import ComparedRuns, Study, spell
from alphafair.reports.markup import TextTable
from alphafair.results import GAPS, METRICS, Run

_SHOWN = ("md", "error", "log_loss")


def figure_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}"


def with_spread(row: pd.Series, measure: str) -> str:
    mean, spread = row[measure], row[f"{measure}_std"]
    return figure_text(mean) if pd.isna(spread) else f"{mean:.3f} ± {spread:.3f}"


def all_results(studies: Sequence[Study]) -> pd.DataFrame:
    """A row for each method of each comparison, on its test rows and on any shifted data."""
    return pd.concat(
        [
            _results(comparison).assign(study=study.name, data=study.title, setting=study.subtitle)
            for study in studies
            for comparison in study.comparisons
        ],
        ignore_index=True,
    ).pipe(_labels_first)


def study_tables(study: Study) -> list[TextTable]:
    """A table for each criterion, and another for its shifted data if there is any."""
    tables = []
    for criterion in study.main_comparisons:
        results = pd.concat(_results(c) for c in study.comparisons if c.criterion == criterion)
        caption = f"{study.title}. {study.subtitle} Criterion: {measure_label(criterion)}."
        for shift, rows in results.groupby("shifted_to", sort=False):
            scored = f"Scored on {shift!s}" if shift else "Test rows"
            tables.append(_table(f"{caption} {scored}; mean ± sd over folds.", criterion, rows))
    return tables


def _table(caption: str, criterion: str, rows: pd.DataFrame) -> TextTable:
    # The black box and the baselines come again with each setting of the wrappers.
    rows = rows[rows["is_wrapper"] | ~rows.duplicated(["method", criterion, *_SHOWN])]
    pooled = [f"{criterion}_pooled"] if criterion in GAPS else []
    pooled = [column for column in pooled if rows[column].notna().any()]
    labels = ["method", "settings"] if rows["settings"].any() else ["method"]
    header = [*labels, measure_label(criterion), *["pooled"] * len(pooled)]
    body = [
        [
            *(row[label] for label in labels),
            with_spread(row, criterion),
            *(figure_text(row[column]) for column in pooled),
            *(with_spread(row, measure) for measure in _SHOWN),
        ]
        for _, row in rows.assign(method=rows["method"].map(method_label)).iterrows()
    ]
    return TextTable(caption, [*header, *map(measure_label, _SHOWN)], body, len(labels))


def _results(comparison: ComparedRuns) -> pd.DataFrame:
    sources = comparison.levels | comparison.wrappers
    rows = [run.summary[run.summary["method"] == method] for method, run in sources.items()]
    results = pd.concat(rows).assign(shifted_to="")
    for shift in comparison.runs[0].info["shifts"]:
        shifted = [on_shift(run, method, shift["name"]) for method, run in sources.items()]
        results = pd.concat([results, pd.DataFrame(shifted).assign(shifted_to=shift["title"])])
    return results.assign(
        criterion=comparison.criterion,
        settings=spell(comparison.changes),
        is_wrapper=results["method"].isin(list(comparison.wrappers)),
    )


def on_shift(run: Run, method: str, shift: str) -> dict[str, Any]:
    """A row like those of summary.csv, less the pooled gaps, for one shift target."""
    metrics = run.metrics
    rows = metrics[(metrics["method"] == method) & (metrics["shift"] == shift)]
    final = rows.sort_values("iteration").drop_duplicates("fold", keep="last")[list(METRICS)]
    spreads = final.std().add_suffix("_std")
    return {"method": method, "folds": len(final), **final.mean(), **spreads}


def _labels_first(results: pd.DataFrame) -> pd.DataFrame:
    labels = ["study", "data", "setting", "criterion", "settings", "shifted_to", "method"]
    return results[[*labels, *results.columns.drop([*labels, "is_wrapper"])]]
