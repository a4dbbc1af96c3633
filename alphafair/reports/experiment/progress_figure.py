"""Measures against the boosting iteration, in the manner of the paper's Figure 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from alphafair.reports.experiment.marks import TREE_START, legend_entry, mark
from alphafair.reports.experiment.names import (
    BASELINES,
    RANDOMISED,
    WRAPPERS,
    measure_label,
    method_label,
    rank,
)
from alphafair.reports.experiment.sheet import Captions, lay_out
from alphafair.reports.experiment.studies import TOLERANCE, ComparedRuns, settings
from alphafair.reports.style import GREY, figure_style
from alphafair.results import Run, carry_forward

# Each level's marker stands this far to the right of the last, as a share of the iterations.
_MARKER_SPACING = 0.055


@dataclass(frozen=True)
class FigureColumn:
    """A comparison on the test rows, or on the rows of the shifted data that ``shift`` names."""

    title: str
    comparison: ComparedRuns
    shift: str | None = None

    @property
    def measures(self) -> tuple[str, ...]:
        return self.comparison.criterion, "md", "error"

    def rows(self, run: Run, method: str) -> pd.DataFrame:
        metrics = run.metrics
        chosen = metrics["shift"] == self.shift if self.shift else metrics["split"] == "test"
        return metrics[chosen & (metrics["method"] == method)]


def progress_figure(
    title: str, subtitle: str, columns: Sequence[FigureColumn], *, share_y: bool = False
) -> Figure:
    """A column of three panels for each of ``columns``; a lone column is laid on its side."""
    captions = Captions(title, subtitle, _note(columns))
    with figure_style():
        legend = _legend(columns)
        if len(columns) == 1:
            captions = Captions(title, f"{subtitle}\nCriterion: {columns[0].title}.", captions.note)
            figure, panels = lay_out(captions, [""] * 3, legend, rows=1, panel_height=1.7)
            stacks = [[panel for (panel,) in panels]]
        else:
            titles = [column.title for column in columns]
            figure, panels = lay_out(captions, titles, legend, rows=3, share_y=share_y)
            stacks = panels
        for place, (column, stack) in enumerate(zip(columns, stacks, strict=True)):
            _draw_column(column, stack, _last_iteration(columns if share_y else [column]))
            if place == 0 or not share_y:
                for axes, measure in zip(stack, column.measures, strict=True):
                    axes.set_ylabel(measure_label(measure))
        for stack in panels:
            stack[-1].set_xlabel("iteration")
    return figure


def _tree_starts(rows: pd.DataFrame) -> list[int]:
    """For each group, the median iteration at which its tree starts, in the folds where it does."""
    starts = rows.groupby(["group", "fold"])["iteration"].min().groupby("group")
    return sorted({int(start) for start in starts.quantile(0.5, interpolation="lower")})


def _last_iteration(columns: Sequence[FigureColumn]) -> int:
    runs = (run for column in columns for run in column.comparison.runs)
    return max(1, *(int(run.metrics["iteration"].max()) for run in runs))


def _draw_column(column: FigureColumn, stack: Sequence[Axes], last: int) -> None:
    comparison, measures = column.comparison, list(column.measures)
    for place, (method, run) in enumerate(comparison.levels.items(), start=1):
        rows = column.rows(run, method)
        x = last * (1.02 + place * _MARKER_SPACING)
        for axes, measure in zip(stack, measures, strict=True):
            _draw_level(axes, method, x, rows[measure].mean(), rows[measure].std())

    for method, run in comparison.wrappers.items():
        rows = column.rows(run, method)
        by_iteration = carry_forward(rows, last).groupby("iteration")[measures]
        means, spreads = by_iteration.mean(), by_iteration.std()
        starts = _tree_starts(rows)
        for axes, measure in zip(stack, measures, strict=True):
            _draw_curve(axes, method, means[measure], spreads[measure], starts)

    ticks = MaxNLocator(4, integer=True, steps=[1, 2, 4, 5, 8, 10]).tick_values(0, last)
    for axes in stack:
        axes.set_xticks([tick for tick in ticks if 0 <= tick <= last])
        axes.set_xlim(-0.03 * last, last * (1.06 + len(comparison.levels) * _MARKER_SPACING))
        if not axes.lines:
            axes.text(0.5, 0.5, "undefined", ha="center", color=GREY, transform=axes.transAxes)


def _draw_level(axes: Axes, method: str, x: float, mean: float, spread: float) -> None:
    if np.isnan(mean):
        return
    look = mark(method)
    axes.plot([0, x], [mean, mean], **mark(method, marker="none", label=method))
    axes.plot([x, x], [max(mean - spread, 0), mean + spread], color=look["color"], linewidth=0.7)
    axes.plot(x, mean, zorder=3, **look)


def _draw_curve(
    axes: Axes, method: str, mean: pd.Series, spread: pd.Series, starts: list[int]
) -> None:
    if mean.isna().all():
        return
    look = mark(method, marker="none", label=method, zorder=3)
    low, high = (mean - spread).clip(lower=0), mean + spread
    axes.fill_between(mean.index, low, high, color=look["color"], alpha=0.16, linewidth=0)
    axes.plot(mean.index, mean, **look)
    axes.plot(starts, mean[starts], zorder=4, **TREE_START)


def _methods(columns: Sequence[FigureColumn]) -> list[str]:
    found = {m for c in columns for m in (*c.comparison.wrappers, *c.comparison.levels)}
    order = (*WRAPPERS, "unclipped", "blackbox", *BASELINES)
    return sorted(found, key=lambda method: (rank(method, order), method))


def _legend(columns: Sequence[FigureColumn]) -> list[Line2D]:
    methods = _methods(columns)
    entries = [legend_entry(method, marker="none") for method in methods if method in WRAPPERS]
    entries += [legend_entry(method) for method in methods if method not in WRAPPERS]
    return [*entries, Line2D([], [], label="a group's tree starts", **TREE_START)]


def _note(columns: Sequence[FigureColumn]) -> str:
    sentences = [
        "Held-out rows; lower is better. Lines are means over folds; bands and bars are ±1 "
        "standard deviation. A fold that stops early keeps its last value. MD is the mean "
        "distance from the label."
    ]
    if randomised := [method_label(m) for m in _methods(columns) if m in RANDOMISED]:
        sentences.append(f"Random decisions ({', '.join(randomised)}) are scored in expectation.")
    return " ".join(sentences + _tolerances(columns))


def _tolerances(columns: Sequence[FigureColumn]) -> list[str]:
    """The wrappers' defaults differ, so say what each was asked for."""
    asked: dict[str, dict[float, dict[str, None]]] = {}
    for comparison in (column.comparison for column in columns):
        for method, run in comparison.wrappers.items():
            if (tolerance := settings(run).get(TOLERANCE)) is not None:
                asked.setdefault(comparison.criterion, {}).setdefault(tolerance, {})[method] = None
    return [
        f"{measure_label(criterion)} allowed: "
        + ", ".join(f"{value:g} ({', '.join(methods)})" for value, methods in values.items())
        + "."
        for criterion, values in asked.items()
    ]
