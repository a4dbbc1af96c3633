"""Measures against the boosting iteration, in the manner of the paper's Figure 5."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from alphafair.reports.experiment import frame, names, sheet
from alphafair.reports.experiment.frontier import frontier_figure
from alphafair.reports.experiment.names import Look
from alphafair.reports.style import GREY, INK, figure_style, save_for_paper
from alphafair.results import Run

# A heading, and the rows of one comparison.
Column = tuple[str, pd.DataFrame]

_ROW_HEIGHT, _LABEL_LENGTH = 1.47, 1.32  # inches
# Each level's marker stands this far to the right of the last, as a share of the iterations.
_MARKER_SPACING = 0.06
_TREE_START: dict[str, Any] = {
    "marker": "x",
    "markersize": 5.5,
    "markeredgewidth": 1.2,
    "linestyle": "none",
    "color": INK,
}


def heading_of(comparison: pd.DataFrame, look: Look) -> str:
    changes = frame.method_changes(*frame.runs_in(comparison))
    changes.pop("criterion.positives_only", None)  # the criterion's label already says it
    parts = (look.criterion(comparison["criterion"].iloc[0]), names.spell(changes, short=True))
    return ", ".join(filter(None, parts))


def progress_figure(
    title: str, subtitle: str, columns: Sequence[Column], look: Look, *, share_y: bool = False
) -> Figure:
    """Four panels for each of ``columns``: the criterion's measure, its counterpart, MD and error.

    They stand one above the other, or in a square if there is only one column.
    """
    headings, comparisons = zip(*columns, strict=True)
    every_row = pd.concat(comparisons)
    square = len(columns) == 1 and sheet.columns_that_fit(look.width or sheet.PAGE_WIDTH) > 1
    if square:
        subtitle += f"\n{headings[0]}." if share_y else f"\nCriterion: {headings[0]}."
    with figure_style():
        figure, panels = sheet.new_sheet(
            None if look.bare else (title, subtitle, _note(every_row, look)),
            ["", ""] if square else headings,
            _legend(every_row, look),
            rows=2 if square else 4,
            row_height=_ROW_HEIGHT,
            width=look.width,
            share_y=share_y and not square,
        )
        stacks = [[*panels[0], *panels[1]]] if square else panels
        for rows, stack in zip(comparisons, stacks, strict=True):
            on_one_scale = every_row if share_y else rows
            run, other = frame.first_run(on_one_scale), frame.counterpart_of(on_one_scale)
            measures = [names.measure_of(run), other or "log_loss", "md", "error"]
            drawn = list(zip(stack, measures, strict=True))
            _draw_column(rows, drawn, _last_iteration(on_one_scale), look)
            if stack is stacks[0] or not share_y:
                for axes, measure in drawn:
                    sheet.label_axis(axes.set_ylabel, look.measure(measure, run), _LABEL_LENGTH)
        for *upper, lowest in panels:
            sheet.label_axis(lowest.set_xlabel, "iteration", _LABEL_LENGTH)
            for axes in upper:
                axes.tick_params(labelbottom=False)
        sheet.arrange(figure)
    return figure


def _last_iteration(rows: pd.DataFrame) -> int:
    """The iterations that were asked for, even if growth stopped before."""
    asked = (run.config["wrapper"].get("iterations") or 1 for run in frame.runs_in(rows))
    return int(max(*asked, rows["iteration"].max()))


def _carry_forward(rows: pd.DataFrame, measure: str, last: int) -> pd.DataFrame:
    """A column for each fold. One that stopped early keeps its last value, defined or not."""
    folds = rows.set_index("iteration").sort_index().groupby(["seed", "fold"])[measure]
    return pd.concat(
        [values.reindex(range(last + 1), method="ffill") for _, values in folds], axis=1
    )


def _tree_starts(rows: pd.DataFrame) -> list[int]:
    """For each group, the median iteration at which its tree starts, in the folds where it does."""
    starts = rows.groupby(["group", "seed", "fold"])["iteration"].min().groupby("group")
    return sorted({int(start) for start in starts.quantile(0.5, interpolation="lower")})


def _draw_column(
    comparison: pd.DataFrame, panels: Sequence[tuple[Axes, str]], last: int, look: Look
) -> None:
    methods = look.shown(frame.split_by(frame.one_per_method(comparison), "method"))
    levels = [method for method in methods if method not in set(comparison["wrapper"])]
    ticks = MaxNLocator(4, integer=True, steps=[1, 2, 4, 5, 8, 10]).tick_values(0, last)
    for axes, measure in panels:
        for method, rows in methods.items():
            line = look.line(method, label=method)
            if method in levels:
                x = last * (1.02 + (levels.index(method) + 1) * _MARKER_SPACING)
                _draw_level(axes, x, rows[measure], line)
            else:
                _draw_curve(
                    axes,
                    _carry_forward(rows, measure, last),
                    _tree_starts(rows),
                    line | {"marker": "none"},
                )
        axes.set_xticks([tick for tick in ticks if 0 <= tick <= last])
        axes.set_xlim(-0.03 * last, last * (1.06 + len(levels) * _MARKER_SPACING))
        if not axes.lines:
            axes.text(0.5, 0.5, "undefined", ha="center", color=GREY, transform=axes.transAxes)


def _draw_level(axes: Axes, x: float, values: pd.Series, line: dict[str, Any]) -> None:
    mean, spread = values.mean(), values.std()
    if np.isnan(mean):
        return
    axes.plot([0, x], [mean, mean], markevery=[1], **line)
    bar = [max(mean - spread, 0), mean + spread]
    axes.plot([x, x], bar, color=line["color"], linewidth=0.7, zorder=1.5)


def _draw_curve(axes: Axes, folds: pd.DataFrame, starts: list[int], line: dict[str, Any]) -> None:
    mean, spread = folds.mean(axis="columns"), folds.std(axis="columns")
    if mean.isna().all():
        return
    low, high = (mean - spread).clip(lower=0), mean + spread
    # Wide bands overlap. A faint fill does not turn to mud, and each keeps an edge of its own.
    axes.fill_between(mean.index, low, high, color=line["color"], alpha=0.06, linewidth=0)
    hairline: dict[str, Any] = {**line, "linewidth": 0.45, "alpha": 0.7, "label": None}
    axes.plot(mean.index, np.column_stack([low, high]), **hairline)
    axes.plot(mean.index, mean, zorder=3, **line)
    axes.plot(starts, mean[starts], zorder=4, **_TREE_START)


def _legend(rows: pd.DataFrame, look: Look) -> list[Line2D]:
    wrappers = set(rows["wrapper"])
    entries = [
        look.legend_entry(method, marker="none")
        if method in wrappers
        else look.legend_entry(method)
        for method in look.shown(dict.fromkeys(rows.loc[rows["distinct"], "method"]))
    ]
    return [*entries, Line2D([], [], label="a group's tree starts", **_TREE_START)]


def _note(rows: pd.DataFrame, look: Look) -> str:
    runs = frame.runs_in(rows)
    ratio = any(names.higher_is_better(names.measure_of(run)) for run in runs)
    sentences = [
        f"Held-out rows; lower is better{', but for the impact ratio' if ratio else ''}. Lines are "
        "means over folds; bands and bars are ±1 standard deviation. A fold that stops early keeps "
        "its last value. MD is the mean distance from the label.",
        look.random_decisions_note(rows),
    ]
    # The wrappers' default tolerances differ, so say what each was asked for.
    asked: dict[str, dict[float, dict[str, None]]] = {}
    for comparison in frame.split_by(rows, "comparison").values():
        for method, run in look.shown(
            {names.wrapper_name(run): run for run in frame.runs_in(comparison)}
        ).items():
            if (tolerance := run.config["criterion"].get("tolerance")) is not None:
                by_value = asked.setdefault(look.measure(names.measure_of(run), run), {})
                by_value.setdefault(tolerance, {})[look.method(method)] = None
    for measure, values in asked.items():
        allowed = (f"{value:g} for {' and '.join(methods)}" for value, methods in values.items())
        sentences.append(f"Allowed {measure}: {'; '.join(allowed)}.")
    return " ".join(filter(None, sentences))


def draw_run(run: Run) -> list[Path]:
    """Write figure.pdf and figure.png into the run's folder."""
    rows, look = frame.results_frame([run]).query("shift == ''"), Look([run])
    title, setting = run.info["data"]["title"], frame.describe_setting(rows)
    if names.has_curves(run):
        figure = progress_figure(title, setting, [(heading_of(rows, look), rows)], look)
    else:
        subtitle = f"{setting}\nCriterion: {heading_of(rows, look)}."
        figure = frontier_figure(title, subtitle, rows, look)
    return save_for_paper(figure, run.folder, "figure")
