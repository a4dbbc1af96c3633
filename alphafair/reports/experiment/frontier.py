"""What fairness costs: test error and log-loss against the criterion's measure, for all methods."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alphafair.reports.experiment import frame, names, sheet
from alphafair.reports.experiment.frame import find_variants
from alphafair.reports.experiment.names import Look
from alphafair.reports.style import figure_style

_TAG_POINTS = 6.0


def frontier_figure(title: str, subtitle: str, rows: pd.DataFrame, look: Look) -> Figure:
    """A point for each variant of each method, joined along the key that was swept."""
    run = frame.first_run(rows)
    measure = names.measure_of(run)
    pooled = f"{measure}_pooled" in run.summary
    # Error is a cost of decisions, which all methods make, so it goes with the gap in decisions.
    in_decisions = frame.counterpart_of(rows) if measure in names.SCORE_MEASURES else None
    fairness = {"error": in_decisions or measure, "log_loss": measure}
    points = {method: _join(each) for method, each in look.shown(find_variants(rows)).items()}
    # Methods often coincide. Hollow markers round the wrappers' solid ones hide none of them.
    styles: dict[str, dict[str, Any]] = {
        method: (
            {} if method in set(rows["wrapper"]) else {"markerfacecolor": "none", "markersize": 6.5}
        )
        | ({"linewidth": 1.1} if each["key"].any() else {"linestyle": "none"})
        for method, each in points.items()
    }
    wide = sheet.columns_that_fit(look.width or sheet.PAGE_WIDTH) > 2
    every_point = pd.concat(points.values())
    with figure_style():
        figure, panels = sheet.new_sheet(
            None if look.bare else (title, subtitle, _note(measure, pooled, every_point, look)),
            ["", ""] if wide else [""],
            [look.legend_entry(method, **style) for method, style in styles.items()],
            rows=1 if wide else 2,
            row_height=2.7 if wide else 2.2,
            width=look.width,
        )
        xs = [f"{gap}_pooled" if pooled else gap for gap in fairness.values()]
        drawn = list(zip(figure.axes, xs, fairness, strict=True))
        for axes, x, cost in drawn:
            for method, style in styles.items():
                for _, line in points[method].groupby("line", sort=False):
                    _draw(axes, line, x, cost, look.line(method, label=method, **style))
            axes.margins(0.08)
            axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
            if not in_decisions:
                axes.set_xlim(panels[0][0].get_xlim())
            length = axes.bbox.width / figure.dpi
            label = f"{'pooled test' if pooled else 'test'} {look.measure(fairness[cost], run)}"
            sheet.label_axis(axes.set_xlabel, label, length)
            sheet.label_axis(axes.set_ylabel, f"test {look.measure(cost, run)}", length)
        sheet.arrange(figure)
        for axes, x, cost in drawn:
            _write_tags(axes, every_point, x, cost, look)
    return figure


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


def _draw(axes: Axes, line: pd.DataFrame, x: str, cost: str, style: dict[str, Any]) -> None:
    xs, ys, spread = line[[x, cost, f"{cost}_std"]].to_numpy(float).T
    if np.isfinite(xs + ys).any():
        axes.vlines(xs, ys - spread, ys + spread, color=style["color"], linewidth=0.6, alpha=0.4)
        axes.plot(xs, ys, zorder=3, **style)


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
        right, top = axes.transLimits.transform(point) > (1 - length / axes.bbox.width, 0.8)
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


def _note(measure: str, pooled: bool, points: pd.DataFrame, look: Look) -> str:
    sentences = [
        f"Lower and further {'right' if names.higher_is_better(measure) else 'left'} is better.",
        "Fairness is measured on all folds' test rows together." if pooled else "",
        "Error and log-loss are means over folds, and bars are ±1 standard deviation.",
    ]
    for method, joined in frame.split_by(points[points["key"] != ""], "method").items():
        line = max(frame.split_by(joined, "line").values(), key=len)
        key, values = names.short_key(line["key"].iloc[0]), ", ".join(line["value"])
        sentences.append(f"The line of {look.method(method)} joins {key} {values}.")
    return " ".join(filter(None, [*sentences, look.random_decisions_note(points)]))
