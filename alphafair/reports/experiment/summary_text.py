"""A run's results for the terminal: the table, then what it means in plain words."""

from collections import Counter

import pandas as pd

from alphafair.reports.experiment.names import measure_label
from alphafair.reports.experiment.studies import (
    criterion_name,
    describe_setting,
    method_changes,
    spell,
    wrapper_name,
)
from alphafair.reports.experiment.summary_tables import figure_text, on_shift, with_spread
from alphafair.reports.markup import TextTable, to_terminal
from alphafair.results import GAPS, Run

MOST_EXTRA_ERROR = 0.05
# A smaller change would not show in three decimals.
_VISIBLE = 0.001


def describe(run: Run) -> str:
    """The summary table, how growth ended, and any warnings."""
    warnings = [f"Warning: {text}" for text in _harms(run)]
    remarks = [*_outcome(run), *_shifts(run), *_endings(run), *warnings]
    return "\n".join([to_terminal(_table(run)), "", *remarks])


def _harms(run: Run) -> list[str]:
    """Say so if the wrapper made its own criterion worse, or cost much accuracy."""
    summary = run.summary.set_index("method")
    name, criterion = wrapper_name(run), criterion_name(run)
    black_boxes = {"unclipped": "the black box"}
    # Without a clip, or for a rate of decisions, the two are the same.
    if summary[criterion]["blackbox"] != summary[criterion]["unclipped"]:
        black_boxes = {"blackbox": "the clipped black box", "unclipped": "the unclipped black box"}
    # A pooled gap is the less noisy, so it is the one quoted if both are worse.
    measures = {f"{criterion}_pooled": "pooled "} if criterion in GAPS else {}
    measures[criterion] = ""

    found = []
    for method, label in black_boxes.items():
        for column, kind in measures.items():
            before, after = summary[column][method], summary[column][name]
            if after - before >= _VISIBLE:
                found.append(
                    f"{name} made its own criterion worse: the {kind}test "
                    f"{measure_label(criterion)} is {after:.3f}, and {label} has {before:.3f}."
                )
                break
    before, after = summary["error"]["unclipped"], summary["error"][name]
    if after - before > MOST_EXTRA_ERROR:
        found.append(
            f"{name} cost {100 * (after - before):.1f} points of error: "
            f"{after:.1%} of test decisions are wrong, against the black box's {before:.1%}."
        )
    return found


def _table(run: Run) -> TextTable:
    criterion = criterion_name(run)
    measures = dict.fromkeys(
        ("cvar", "eoo", "sp", criterion, "md", "error", "log_loss", "auc", "kl")
    )
    pooled = [measure for measure in measures if measure in GAPS]

    def cells(row: pd.Series) -> list[str]:
        means = [
            with_spread(row, measure) if measure == criterion else figure_text(row[measure])
            for measure in measures
        ]
        return [row["method"], *means, *(figure_text(row[f"{gap}_pooled"]) for gap in pooled)]

    chosen = {"wrapper": wrapper_name(run), "criterion": criterion} | method_changes(run)
    caption = (
        f"{run.info['data']['title']}\n{describe_setting(run)}\n"
        f"{spell(chosen)}. Test rows: mean over folds ± standard deviation."
    )
    header = ["method", *measures, *(f"{gap}_pooled" for gap in pooled)]
    return TextTable(caption, header, [cells(row) for _, row in run.summary.iterrows()])


def _outcome(run: Run) -> list[str]:
    name, criterion = wrapper_name(run), criterion_name(run)
    column, kind = (f"{criterion}_pooled", "pooled ") if criterion in GAPS else (criterion, "")
    values = run.summary.set_index("method")[column]
    before, after, unclipped = values["blackbox"], values[name], values["unclipped"]
    measure = f"{kind}test {measure_label(criterion)}"
    if pd.isna(before) or pd.isna(after):
        return [f"The {measure} is undefined on these rows."]
    lines = [f"With {name}, the {measure} went from {before:.3f} to {after:.3f}."]
    gain, clipping = before - after, before - unclipped
    if min(gain, clipping) >= _VISIBLE:
        share = f"{clipping / gain:.0%}" if clipping < gain else "All"
        lines.append(
            f"{share} of that gain only undoes the clipping: "
            f"the unclipped black box has {unclipped:.3f}."
        )
    return lines


def _shifts(run: Run) -> list[str]:
    criterion, lines = criterion_name(run), []
    for shift in run.info["shifts"]:
        before, after = (on_shift(run, m, shift["name"]) for m in ("blackbox", wrapper_name(run)))
        gap, error = (
            f"from {figure_text(before[measure])} to {figure_text(after[measure])}"
            for measure in (criterion, "error")
        )
        lines.append(
            f"Shifted to {shift['name']}, the mean {measure_label(criterion)} went {gap}, "
            f"and the error {error}."
        )
    return lines


def _endings(run: Run) -> list[str]:
    folds = run.info["folds"]

    def tally(texts: list[str]) -> list[tuple[str, str]]:
        counts = Counter(text.rstrip(".") for text in texts).items()
        return [(text, f"in {count} of {len(folds)} folds") for text, count in counts]

    lines = [f"Growth ended {n}: {why}." for why, n in tally([f["stop_reason"] for f in folds])]
    if missed := sum(fold["tolerance_met"] is False for fold in folds):
        lines.append(
            f"The tolerance was not met on the fitting rows in {missed} of {len(folds)} folds."
        )
    # Less what the lines above say, and less each fold's own gap, so that alike notes are one.
    notes = [
        note.partition(" The gap on the fitting rows")[0]
        for fold in folds
        for note in fold["notes"]
        if fold["stop_reason"] not in note
    ]
    lines += [f"Note, {n}: {note}." for note, n in tally(notes)]
    skips = [f"{skip['method']}: {skip['reason']}" for skip in run.info["skips"]]
    return lines + [f"Skipped {n}, {why}." for why, n in tally(skips)]
