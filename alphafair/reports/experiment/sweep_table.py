"""A whole sweep for the terminal, with one row for each run."""

from collections import Counter
from collections.abc import Iterable

from alphafair.reports.experiment.frame import results_frame, summarise
from alphafair.reports.experiment.names import SCORE_MEASURES, measure_of, wrapper_name
from alphafair.reports.experiment.summary_tables import figure_text
from alphafair.reports.experiment.summary_text import harms
from alphafair.reports.markup import TextTable, to_terminal
from alphafair.results import Run

_CAPTION = "Test rows. Each method's cell is its measure, then its error."


def describe_sweep(runs: Iterable[tuple[str, Run]]) -> str:
    """``runs`` come with their swept overrides. A baseline is shown if every run has it."""
    rows, titles, notes = [], [], Counter[str]()
    for label, run in runs:
        summary = summarise(results_frame([run]).query("shift == ''")).set_index("method")
        summary = summary.loc[run.summary["method"]].rename({wrapper_name(run): "wrapper"})
        measure = measure_of(run)
        values = summary.get(f"{measure}_pooled", summary[measure])
        if measure in SCORE_MEASURES and summary["randomised"].any():
            notes["– marks random decisions, which have no gap in scores."] += 1
        cells = {
            str(method): f"{figure_text(value)} {figure_text(error)}"
            for method, value, error in zip(summary.index, values, summary["error"], strict=True)
        }
        if harms(run):
            cells["wrapper"] = f"! {cells['wrapper']}"
            notes["marked !, the wrapper made its measure worse or cost much accuracy."] += 1
        rows.append((label, measure, cells))
        titles.append(run.info["data"]["title"])
        notes.update(_notes(run))
    methods = [name for name in rows[0][2] if all(name in cells for *_, cells in rows)]
    if all(cells["blackbox"] == cells["unclipped"] for *_, cells in rows):
        methods.remove("unclipped")
    table = TextTable(
        f"{'; '.join(dict.fromkeys(titles))}\n{_CAPTION}",
        ["run", "measure", *methods],
        [[label, measure, *(cells[name] for name in methods)] for label, measure, cells in rows],
        text_columns=2,
        notes=(
            "Gaps are pooled over the folds. `alphafair plot` has every method and measure.",
            *(f"In {count} of {len(rows)} runs, {note}" for note, count in notes.items()),
        ),
    )
    return to_terminal(table)


def _notes(run: Run) -> list[str]:
    notes = [f"{skip['method']} was skipped: {skip['reason']}" for skip in run.info["skips"]]
    if any(fold["tolerance_met"] is False for fold in run.info["folds"]):
        notes.append("the wrapper missed its tolerance on the fitting rows of some fold.")
    return list(dict.fromkeys(notes))
