"""What fairness costs: test error and log-loss against the gap, as the tolerance varies."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alphafair.reports.experiment.marks import legend_entry, mark
from alphafair.reports.experiment.names import (
    RANDOMISED,
    WRAPPERS,
    measure_label,
    method_label,
    rank,
)
from alphafair.reports.experiment.sheet import Captions, lay_out
from alphafair.reports.experiment.studies import (
    TOLERANCE,
    ComparedRuns,
    Study,
    criterion_name,
    method_changes,
    settings,
    spell,
    wrapper_name,
)
from alphafair.reports.style import figure_style
from alphafair.results import GAPS, Run

_COSTS = ("error", "log_loss")
# Two levels often coincide, and neither may hide the other.
_HOLLOW = {"linestyle": "none", "markersize": 6, "markerfacecolor": "none"}


@dataclass(frozen=True)
class ToleranceSweep:
    """Runs that differ only in their wrapper, their tolerance and their baselines."""

    name: str
    changes: str
    runs: list[Run]

    def wrapper_points(self) -> dict[str, pd.DataFrame]:
        """Each wrapper's summary rows, by rising ``tolerance``."""
        rows = pd.concat(
            _summary_row(run, wrapper_name(run)).assign(tolerance=settings(run)[TOLERANCE])
            for run in self.runs
        )
        rows = rows.drop_duplicates().sort_values("tolerance", kind="stable")
        methods = sorted(set(rows["method"]), key=lambda method: rank(method, WRAPPERS))
        return {method: rows[rows["method"] == method] for method in methods}

    def level_points(self) -> dict[str, pd.DataFrame]:
        """The black box's and each baseline's distinct summary rows."""
        found: dict[str, list[pd.DataFrame]] = {}
        for run in self.runs:
            for method in ComparedRuns([run]).levels:
                found.setdefault(method, []).append(_summary_row(run, method))
        return {method: pd.concat(rows).drop_duplicates() for method, rows in found.items()}


def find_frontiers(study: Study) -> list[ToleranceSweep]:
    """A frontier for each criterion and setting under which a wrapper has several tolerances."""
    alike: dict[tuple[str, str], list[Run]] = {}
    for run in study.runs:
        if criterion_name(run) in GAPS:
            changes = method_changes(run).items()
            kept = {k: v for k, v in changes if k != TOLERANCE and not k.startswith("baselines.")}
            alike.setdefault((criterion_name(run), spell(kept)), []).append(run)
    frontiers = []
    seen: Counter[str] = Counter()
    for (criterion, changed), runs in alike.items():
        points = {(wrapper_name(run), settings(run)[TOLERANCE]) for run in runs}
        if len(points) > len({wrapper_name(run) for run in runs}):
            seen[criterion] += 1
            suffix = f"-{seen[criterion]}" if seen[criterion] > 1 else ""
            frontiers.append(ToleranceSweep(f"frontier-{criterion}{suffix}", changed, runs))
    return frontiers


def frontier_figure(study: Study, frontier: ToleranceSweep) -> Figure:
    criterion = criterion_name(frontier.runs[0])
    gap = f"{criterion}_pooled"
    wrappers, levels = frontier.wrapper_points(), frontier.level_points()
    subtitle = study.subtitle + (f" With {frontier.changes}." if frontier.changes else "")
    with figure_style():
        legend = [legend_entry(method, **_line(rows)) for method, rows in wrappers.items()]
        legend += [legend_entry(method, **_HOLLOW) for method in levels]
        captions = Captions(study.title, subtitle, _note(wrappers, list(levels)))
        figure, panels = lay_out(captions, ["", ""], legend, rows=1, panel_height=2.3)
        for (axes,), cost in zip(panels, _COSTS, strict=True):
            for method, rows in wrappers.items():
                _draw_points(axes, rows, gap, cost, mark(method, **_line(rows)))
                if len(rows) > 1:
                    # The tight end is crowded, so only the loose end is labelled.
                    end = rows.iloc[-1]
                    label, point = f"{end['tolerance']:g}", (end[gap], end[cost])
                    axes.annotate(label, point, (4, 2), textcoords="offset points", size=7)
            for method, rows in levels.items():
                _draw_points(axes, rows, gap, cost, mark(method, **_HOLLOW))
            axes.set(xlabel=f"pooled test {measure_label(criterion)}")
            axes.set(ylabel=f"test {measure_label(cost)}")
            axes.margins(0.06)
    return figure


def _summary_row(run: Run, method: str) -> pd.DataFrame:
    return run.summary[run.summary["method"] == method]


def _line(rows: pd.DataFrame) -> dict[str, Any]:
    return {"linewidth": 1.2} if len(rows) > 1 else {"linestyle": "none"}


def _draw_points(axes: Axes, rows: pd.DataFrame, gap: str, cost: str, look: dict[str, Any]) -> None:
    rows = rows.dropna(subset=[gap, cost])
    x, y, spread = rows[gap], rows[cost], rows[f"{cost}_std"]
    axes.vlines(x, y - spread, y + spread, color=look["color"], linewidth=0.6, alpha=0.4)
    axes.plot(x, y, label=rows["method"].iloc[0] if len(rows) else "", zorder=3, **look)


def _note(wrappers: dict[str, pd.DataFrame], levels: list[str]) -> str:
    asked = "; ".join(
        f"{method} {', '.join(f'{value:g}' for value in rows['tolerance'])}"
        for method, rows in wrappers.items()
    )
    note = (
        "Lower and further left is better. The gap is that of all folds' test rows together. "
        "Error and log-loss are means over folds, and bars are ±1 standard deviation. "
        f"Tolerances, in order along each line to its labelled end: {asked}."
    )
    if randomised := [method_label(method) for method in levels if method in RANDOMISED]:
        note += (
            f" Random decisions ({', '.join(randomised)}) are scored in expectation: "
            "their gap is in decisions, not scores, and they have no log-loss."
        )
    return note
