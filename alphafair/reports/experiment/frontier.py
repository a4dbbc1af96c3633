"""What fairness costs: test error and log-loss against the criterion's measure, for all methods."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from alphafair.arrays import Floats
from alphafair.reports.experiment import frame, names, sheet
from alphafair.reports.experiment.frame import find_variants
from alphafair.reports.experiment.names import Look
from alphafair.reports.experiment.noise import noise_of
from alphafair.reports.markup import joined
from alphafair.reports.style import figure_style
from alphafair.results import CLIPPED, UNCLIPPED

_TAG_POINTS = 6.0
_ONE_PANEL, _PER_PANEL = 6, 3  # more fronts than the first are shared out, so many to a panel
_GAP_TICKS = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1)
_ELLIPSES = 40  # from one point of a band to the next


class _Panel(NamedTuple):
    gap: str
    cost: str
    methods: list[str]


def frontier_figure(title: str, subtitle: str, rows: pd.DataFrame, look: Look) -> Figure:
    """A point for each variant of each method, joined along the key that was swept."""
    run = frame.first_run(rows)
    measure, in_decisions = names.measure_of(run), frame.measure_in_decisions(rows)
    pooled = "_pooled" if f"{measure}_pooled" in run.summary else ""
    points = {method: _join(each) for method, each in look.shown(find_variants(rows)).items()}
    # Most of these methods give no scores, and so have no log-loss.
    only_errors = names.is_modern(run) and "tolerance" in run.config["criterion"]
    if only_errors:
        panels = [_Panel(in_decisions, "error", methods) for methods in _shared_out(points)]
    else:
        # Error is a cost of decisions, so it goes with the gap in decisions.
        panels = [_Panel(in_decisions, "error", [*points]), _Panel(measure, "log_loss", [*points])]
    # Methods often coincide. Hollow markers round the wrappers' solid ones hide none of them.
    styles: dict[str, dict[str, Any]] = {
        method: (
            {} if method in set(rows["wrapper"]) else {"markerfacecolor": "none", "markersize": 6.5}
        )
        | ({"linewidth": 1.1} if each["key"].any() else {"linestyle": "none"})
        for method, each in points.items()
        if any(method in panel.methods for panel in panels)
    }
    legend = {method: look.legend_entry(method, **style) for method, style in styles.items()}
    blind = all(map(names.is_blind, frame.runs_in(rows)))
    readers = [method for method in names.group_readers(run) if blind and method in legend]
    for method in readers:
        legend[method].set_label(f"{look.method(method)} *")
    wide = not only_errors and sheet.columns_that_fit(look.width or sheet.PAGE_WIDTH) > 2
    every_point = pd.concat(points.values())
    note = _note(measure, bool(pooled), every_point, look, only_errors, bool(readers))
    with figure_style():
        figure, _ = sheet.new_sheet(
            None if look.bare else (title, subtitle, note),
            ["", ""] if wide else [""],
            list(legend.values()),
            rows=1 if wide else len(panels),
            row_height=2.7 if wide else 3.2 if len(panels) == 1 else 1.8 if only_errors else 2.2,
            width=look.width,
        )
        drawn = list(zip(figure.axes, panels, strict=True))
        for axes, (gap, cost, methods) in drawn:
            for method in methods:
                style = look.line(method, label=method, **styles[method])
                for _, line in points[method].groupby("line", sort=False):
                    _draw(axes, line, gap, gap + pooled, cost, style)
            axes.margins(0.08)
            axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
            if only_errors:
                _draw_context(axes, every_point, gap + pooled)
            elif in_decisions == measure:
                axes.set_xlim(figure.axes[0].get_xlim())
            length = axes.bbox.width / figure.dpi
            if not only_errors or axes is figure.axes[-1]:
                label = f"{'pooled test' if pooled else 'test'} {look.measure(gap, run)}"
                scale = " (square-root scale)" if only_errors else ""
                sheet.label_axis(axes.set_xlabel, label + scale, length)
            sheet.label_axis(axes.set_ylabel, f"test {look.measure(cost, run)}", length)
        sheet.arrange(figure)
        if only_errors:
            # All lines join the same tolerances, which the note lists.
            by_tolerance = every_point["key"].str.endswith("tolerance")
            single = every_point.groupby("method")["line"].transform("nunique") == 1
            every_point = every_point[~(by_tolerance & single)]
        for axes, (gap, cost, methods) in drawn:
            own = every_point[every_point["method"].isin(methods)]
            _write_tags(axes, own, gap + pooled, cost, look)
    return figure


def _shared_out(points: dict[str, pd.DataFrame]) -> list[list[str]]:
    """Each panel's methods. They go by error, so that a poor one flattens no good one's front."""
    methods = [method for method in points if method not in (CLIPPED, UNCLIPPED)]
    if not methods:
        return [[*points]]
    black_box = [UNCLIPPED] if UNCLIPPED in points else []
    methods.sort(key=lambda method: points[method]["error"].mean())
    crowded = len(methods) > _ONE_PANEL and any(each["key"].any() for each in points.values())
    count = math.ceil(len(methods) / _PER_PANEL) if crowded else 1
    return [[*part.tolist(), *black_box] for part in np.array_split(np.array(methods), count)]


def _draw_context(axes: Axes, points: pd.DataFrame, x: str) -> None:
    """All fronts in grey behind a panel's own, on an axis that spreads out the small gaps."""
    axes.set_ylim(axes.get_ylim())
    for _, line in points.groupby(["method", "line"]) if len(axes.figure.axes) > 1 else ():
        axes.plot(line[x], line["error"], ".-", color="0.8", lw=0.6, markersize=3, zorder=1)
    axes.set_xscale("function", functions=(lambda gap: np.sqrt(np.maximum(gap, 0)), np.square))
    axes.set_xticks(_GAP_TICKS, [f"{tick:g}" for tick in _GAP_TICKS])
    axes.set_xlim(0, 1.25 * np.fmax(points[x].max(), 0.04))
    axes.grid(axis="x")


def _join(variants: pd.DataFrame) -> pd.DataFrame:
    """One method's variants, joined along the key that alone tells the most apart.

    Of two such keys, a number is preferred. If none joins two variants, the key is "".
    """

    def merit(key: str) -> tuple[int, bool]:
        longest = _along(variants, key)["line"].value_counts().max()
        return longest, isinstance(variants["settings"].iloc[-1].get(key), int | float)

    keys = dict.fromkeys(key for settings in variants["settings"] for key in settings)
    best = max(keys, key=merit, default="")
    return _along(variants, best if merit(best)[0] > 1 else "")


def _along(variants: pd.DataFrame, key: str) -> pd.DataFrame:
    """By rising ``value`` of the key. Variants that differ in nothing else share a ``line``."""
    values = [settings.get(key) for settings in variants["settings"]]
    others = [{k: v for k, v in changes.items() if k != key} for changes in variants["changes"]]
    tags = [
        names.spell(other | ({key: settings[key]} if key in settings else {}), short=True)
        for other, settings in zip(others, variants["settings"], strict=True)
    ]
    return variants.assign(
        key=key,
        number=[value if isinstance(value, int | float) else np.inf for value in values],
        value=[names.short_value(key, value) for value in values],
        line=list(map(names.spell, others)),
        tag=tags if len(variants) > 1 else "",
    ).sort_values(["number", "value"])


def _draw(
    axes: Axes, line: pd.DataFrame, gap: str, x: str, cost: str, style: dict[str, Any]
) -> None:
    """A line in a band of one standard error on each axis."""
    centres = line[[x, cost]].to_numpy(float)
    if not np.isfinite(centres).all(axis=1).any():
        return
    # More seeds reuse the same rows, so they narrow nothing.
    radii = [
        (noise_of(run, method, gap).standard_error, spread / math.sqrt(run.config["folds"]))
        for run, method, spread in line[["source", "method", f"{cost}_std"]].to_numpy()
    ]
    ellipses = np.hstack([centres, radii])
    if len(ellipses := ellipses[np.isfinite(ellipses).all(axis=1)]):
        axes.add_patch(PathPatch(_band(ellipses), color=style["color"], alpha=0.08, linewidth=0))
    axes.plot(*centres.T, zorder=3, **style)


def _band(ellipses: Floats) -> Path:
    """What an ellipse sweeps from row to row of (x, y, radii). One path is filled only once."""
    steps = np.vstack([ellipses, *(np.linspace(a, b, _ELLIPSES) for a, b in pairwise(ellipses))])
    circle = Path.unit_regular_polygon(32).vertices
    outlines = (np.maximum(step[:2] + step[2:] * circle, 0) for step in steps)
    return Path.make_compound_path(*(Path(outline, closed=True) for outline in outlines))


def _write_tags(axes: Axes, points: pd.DataFrame, x: str, cost: str, look: Look) -> None:
    """Write each point's settings beside it, unless they would cover another point's."""
    axes.get_ylim()  # settles the limits, on which the places depend
    taken: list[Any] = []
    tagged = points[points["tag"] != ""].dropna(subset=[x, cost])
    # Of a method's tags, that of the highest value is written first.
    place = tagged["method"].map(look.methods.index)
    for _, variant in (
        tagged.assign(place=place)[::-1].sort_values("place", kind="stable").iterrows()
    ):
        point, text = (variant[x], variant[cost]), variant["tag"].replace(", ", "\n")
        # A tag goes above and to the right of its point, if there is room.
        length = max(map(len, text.splitlines())) * 0.6 * _TAG_POINTS / 72 * axes.figure.dpi
        share = (axes.transScale + axes.transLimits).transform(point)
        right, top = share > (1 - length / axes.bbox.width, 0.8)
        tag = axes.annotate(
            text,
            point,
            (-5 if right else 5, -2 if top else 2),
            textcoords="offset points",
            ha="right" if right else "left",
            va="top" if top else "bottom",
            size=_TAG_POINTS,
            color=look.line(variant["method"])["color"],
        )
        box = tag.get_window_extent()
        if box.count_overlaps(taken):
            tag.remove()
        else:
            taken.append(box)


def _note(
    measure: str, pooled: bool, points: pd.DataFrame, look: Look, only_errors: bool, marked: bool
) -> str:
    sentences = [
        f"Lower and further {'right' if names.higher_is_better(measure) else 'left'} is better.",
        "Fairness is measured on all folds' test rows together." if pooled else "",
        "Costs are means over folds. Bands reach one standard error along each axis.",
    ]
    alike: dict[str, list[str]] = {}
    for method, variants in frame.split_by(points[points["key"] != ""], "method").items():
        line = max(frame.split_by(variants, "line").values(), key=len)
        key, values = line["key"].iloc[0].rpartition(".")[2], ", ".join(line["value"])
        alike.setdefault(f"{key} {values}", []).append(look.method(method))
    for values, methods in alike.items():
        subject = "Each line" if len(alike) == 1 else f"The line of {joined(methods)}"
        sentences.append(f"{subject} joins {values}.")
    if not only_errors:
        sentences.append(look.random_decisions_note(points))
    elif len(_shared_out(frame.split_by(points, "method"))) > 1:
        sentences.append("Each panel has its own scale of error, and the other methods in grey.")
    if marked:
        sentences.append(names.READS_GROUP_NOTE)
    return " ".join(filter(None, sentences))
