"""Measures against the boosting iteration, in the manner of the paper's Figure 5."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.names import higher_is_better
from alphafair.reports.experiment.seeds import held_out_rows
from alphafair.reports.experiment.sheet import (
    PAGE_WIDTH,
    Captions,
    columns_that_fit,
    label_axis,
    lay_out,
)
from alphafair.reports.experiment.studies import (
    ComparedRuns,
    counterpart_of,
    has_measure,
    is_randomised,
    measure_of,
    settings,
    spell,
)
from alphafair.reports.style import GREY, INK, figure_style
from alphafair.results import Run, carry_forward

# Each level's marker stands this far to the right of the last, as a share of the iterations.
_MARKER_SPACING = 0.06
_TREE_START: dict[str, Any] = {
    "marker": "x",
    "markersize": 5.5,
    "markeredgewidth": 1.2,
    "linestyle": "none",
    "color": INK,
}


@dataclass(frozen=True)
class FigureColumn:
    """A comparison on the test rows, or on the rows of the shifted data that ``shift`` names."""

    title: str
    comparison: ComparedRuns
    shift: str | None = None


def column_of(comparison: ComparedRuns, look: Look) -> FigureColumn:
    # The criterion's label already says positives_only.
    changes = {k: v for k, v in comparison.changes.items() if k != "criterion.positives_only"}
    parts = (look.criterion(comparison.criterion), spell(changes, short=True))
    return FigureColumn(", ".join(filter(None, parts)), comparison)


def progress_figure(
    title: str, subtitle: str, columns: Sequence[FigureColumn], look: Look, *, share_y: bool = False
) -> Figure:
    """Four panels for each of ``columns``: the criterion's measure, its counterpart, MD and error.

    They stand one above the other, or in a square if there is only one column.
    """
    square = len(columns) == 1 and columns_that_fit(look.width or PAGE_WIDTH) > 1
    if square:
        subtitle += f"\n{columns[0].title}." if share_y else f"\nCriterion: {columns[0].title}."
    with figure_style():
        figure, panels = lay_out(
            Captions() if look.bare else Captions(title, subtitle, _note(columns, look)),
            ["", ""] if square else [column.title for column in columns],
            _legend(columns, look),
            rows=2 if square else 4,
            share_y=share_y and not square,
            width=look.width,
        )
        stacks = [[*panels[0], *panels[1]]] if square else panels
        for place, (column, stack) in enumerate(zip(columns, stacks, strict=True)):
            on_one_scale = columns if share_y else [column]
            runs = [run for each in on_one_scale for run in each.comparison.runs]
            measures = [measure_of(runs[0]), counterpart_of(runs) or "log_loss", "md", "error"]
            _draw_column(column, list(zip(stack, measures, strict=True)), _last(runs), look)
            if place == 0 or not share_y:
                for axes, measure in zip(stack, measures, strict=True):
                    label_axis(axes, look.measure(measure, runs[0]), vertical=True)
        for stack in panels:
            label_axis(stack[-1], "iteration", vertical=False)
    return figure


def random_decisions_note(methods: Iterable[tuple[str, Run]], look: Look) -> str:
    """Say what the measures mean for those of the methods that decide at random, if any."""
    labels = dict.fromkeys(look.method(name) for name, run in methods if is_randomised(run, name))
    if not labels:
        return ""
    return (
        f"Random decisions ({', '.join(labels)}) are measured in expectation. They have no "
        "scores, so they are left out of every measure of scores."
    )


def _last(runs: Sequence[Run]) -> int:
    """The iterations that were asked for, even if growth stopped before."""
    asked = (run.config["wrapper"].get("iterations") or 1 for run in runs)
    return max(*asked, *(int(run.metrics["iteration"].max()) for run in runs))


def _tree_starts(rows: pd.DataFrame) -> list[int]:
    """For each group, the median iteration at which its tree starts, in the folds where it does."""
    starts = rows.groupby(["group", "fold"])["iteration"].min().groupby("group")
    return sorted({int(start) for start in starts.quantile(0.5, interpolation="lower")})


def _draw_column(
    column: FigureColumn, panels: Sequence[tuple[Axes, str]], last: int, look: Look
) -> None:
    levels = look.shown(column.comparison.levels)
    for place, (method, run) in enumerate(levels.items(), start=1):
        rows = held_out_rows(run, method, column.shift)
        x = last * (1.02 + place * _MARKER_SPACING)
        for axes, measure in panels:
            if has_measure(run, method, measure):
                _draw_level(axes, x, rows[measure], look.line(method, label=method))

    for method, run in look.shown(column.comparison.wrappers).items():
        rows = held_out_rows(run, method, column.shift)
        by_iteration, starts = carry_forward(rows, last).groupby("iteration"), _tree_starts(rows)
        for axes, measure in panels:
            mean, spread = by_iteration[measure].mean(), by_iteration[measure].std()
            _draw_curve(axes, mean, spread, starts, look.line(method, label=method, marker="none"))

    ticks = MaxNLocator(4, integer=True, steps=[1, 2, 4, 5, 8, 10]).tick_values(0, last)
    for axes, _ in panels:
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


def _draw_curve(
    axes: Axes, mean: pd.Series, spread: pd.Series, starts: list[int], line: dict[str, Any]
) -> None:
    if mean.isna().all():
        return
    low, high = (mean - spread).clip(lower=0), mean + spread
    # Wide bands overlap. A faint fill does not turn to mud, and each keeps an edge of its own.
    axes.fill_between(mean.index, low, high, color=line["color"], alpha=0.06, linewidth=0)
    hairline: dict[str, Any] = {**line, "linewidth": 0.45, "alpha": 0.7, "label": None}
    axes.plot(mean.index, np.column_stack([low, high]), **hairline)
    axes.plot(mean.index, mean, zorder=3, **line)
    axes.plot(starts, mean[starts], zorder=4, **_TREE_START)


def _legend(columns: Sequence[FigureColumn], look: Look) -> list[Line2D]:
    wrappers = {method for column in columns for method in column.comparison.wrappers}
    methods = look.shown({m: None for column in columns for m in column.comparison.methods})
    entries = [
        look.legend_entry(method, marker="none")
        if method in wrappers
        else look.legend_entry(method)
        for method in methods
    ]
    return [*entries, Line2D([], [], label="a group's tree starts", **_TREE_START)]


def _note(columns: Sequence[FigureColumn], look: Look) -> str:
    comparisons = [column.comparison for column in columns]
    ratio = any(higher_is_better(measure_of(each.runs[0])) for each in comparisons)
    methods = [item for each in comparisons for item in look.shown(each.methods).items()]
    sentences = [
        f"Held-out rows; lower is better{', but for the impact ratio' * ratio}. Lines are means "
        "over folds; bands and bars are ±1 standard deviation. A fold that stops early keeps its "
        "last value. MD is the mean distance from the label.",
        random_decisions_note(methods, look),
        *_tolerances(comparisons, look),
    ]
    return " ".join(filter(None, sentences))


def _tolerances(comparisons: Sequence[ComparedRuns], look: Look) -> list[str]:
    """The wrappers' defaults differ, so say what each was asked for."""
    asked: dict[str, dict[float, dict[str, None]]] = {}
    for comparison in comparisons:
        for method, run in look.shown(comparison.wrappers).items():
            if (tolerance := settings(run).get("criterion.tolerance")) is not None:
                by_value = asked.setdefault(look.measure(measure_of(run), run), {})
                by_value.setdefault(tolerance, {})[look.method(method)] = None
    return [
        f"Allowed {measure}: "
        + "; ".join(f"{value:g} for {' and '.join(methods)}" for value, methods in values.items())
        + "."
        for measure, values in asked.items()
    ]
