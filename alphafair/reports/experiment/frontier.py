"""What fairness costs: test error and log-loss against the criterion's measure, for all methods."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.names import SCORE_MEASURES, higher_is_better
from alphafair.reports.experiment.progress_figure import random_decisions_note
from alphafair.reports.experiment.sheet import (
    PAGE_WIDTH,
    Captions,
    columns_that_fit,
    label_axis,
    lay_out,
)
from alphafair.reports.experiment.studies import (
    counterpart_of,
    has_measure,
    measure_of,
    short_key,
    short_value,
    spell,
    wrapper_name,
)
from alphafair.reports.experiment.variants import Variant, find_variants
from alphafair.reports.style import figure_style
from alphafair.results import Run

_TAG_POINTS = 6.0


def frontier_figure(title: str, subtitle: str, runs: Sequence[Run], look: Look) -> Figure:
    """A point for each variant of each method, joined along the key that was swept."""
    measure = measure_of(runs[0])
    pooled = f"{measure}_pooled" in runs[0].summary
    # Error is a cost of decisions, which all methods make, so it goes with the gap in decisions.
    in_decisions = counterpart_of(runs) if measure in SCORE_MEASURES else None
    fairness = {"error": in_decisions or measure, "log_loss": measure}
    variants = look.shown(find_variants(runs))
    keys = {method: _joining_key(each) for method, each in variants.items()}
    # Methods often coincide. Hollow markers round the wrappers' solid ones hide none of them.
    wrappers = set(map(wrapper_name, runs))
    styles: dict[str, dict[str, Any]] = {
        method: ({} if method in wrappers else {"markerfacecolor": "none", "markersize": 6.5})
        | ({"linewidth": 1.1} if key else {"linestyle": "none"})
        for method, key in keys.items()
    }
    wide = columns_that_fit(look.width or PAGE_WIDTH) > 2
    note = _note(measure, pooled, variants, keys, look)
    with figure_style():
        figure, panels = lay_out(
            Captions() if look.bare else Captions(title, subtitle, note),
            ["", ""] if wide else [""],
            [look.legend_entry(method, **style) for method, style in styles.items()],
            rows=1 if wide else 2,
            panel_height=2.3 if wide else 1.7,
            share_x=False,
            width=look.width,
        )
        every_panel = [axes for stack in panels for axes in stack]
        for axes, (cost, gap) in zip(every_panel, fairness.items(), strict=True):
            x, tags = f"{gap}_pooled" if pooled else gap, []
            for method, key in keys.items():
                if not has_measure(variants[method][0].run, method, gap):
                    continue
                for line in _lines(variants[method], key):
                    _draw(axes, line, x, cost, look.line(method, label=method, **styles[method]))
                    if len(variants[method]) > 1:
                        tags += [(each, _tag(each, key)) for each in line[::-1]]
            axes.margins(0.08)
            axes.locator_params(axis="x", nbins=6, steps=[1, 2, 5, 10])
            if not in_decisions:
                axes.set_xlim(panels[0][0].get_xlim())
            _write_tags(axes, tags, x, cost, look)
            label_axis(axes, f"test {look.measure(cost, runs[0])}", vertical=True)
            label = f"{'pooled ' * pooled}test {look.measure(gap, runs[0])}"
            label_axis(axes, label, vertical=False)
    return figure


def _joining_key(variants: list[Variant]) -> str | None:
    """The key that alone tells the most variants apart; of two such keys, a number."""

    def merit(key: str) -> tuple[int, bool]:
        longest = max(map(len, _lines(variants, key)))
        return longest, isinstance(variants[-1].settings.get(key), int | float)

    keys = dict.fromkeys(key for variant in variants for key in variant.settings)
    best = max(keys, key=merit, default=None)
    return best if best and merit(best)[0] > 1 else None


def _lines(variants: list[Variant], key: str | None) -> list[list[Variant]]:
    """The variants that differ only in ``key``, by its rising value."""

    def order(variant: Variant) -> tuple[float, str]:
        value = variant.settings.get(key or "")
        return (value, "") if isinstance(value, int | float) else (np.inf, str(value))

    lines: dict[str, list[Variant]] = {}
    for variant in sorted(variants, key=order):
        others = {k: v for k, v in variant.changes.items() if k != key}
        lines.setdefault(spell(others), []).append(variant)
    return list(lines.values())


def _draw(axes: Axes, line: list[Variant], x: str, cost: str, style: dict[str, Any]) -> None:
    xs, ys, spread = np.array([each.summary[[x, cost, f"{cost}_std"]] for each in line], float).T
    if np.isfinite(xs + ys).any():
        axes.vlines(xs, ys - spread, ys + spread, color=style["color"], linewidth=0.6, alpha=0.4)
        axes.plot(xs, ys, zorder=3, **style)


def _tag(variant: Variant, key: str | None) -> str:
    others = {k: v for k, v in variant.changes.items() if k != key}
    along = {key: variant.settings[key]} if key in variant.settings else {}
    return spell(others | along, short=True).replace(", ", "\n")


def _write_tags(axes: Axes, tags: list[tuple[Variant, str]], x: str, cost: str, look: Look) -> None:
    """Write each point's settings beside it, unless they would cover another point's."""
    axes.get_ylim()  # settles the limits, on which the places depend
    taken: list[Any] = []
    for variant, text in tags:
        point = variant.summary[x], variant.summary[cost]
        if not text or np.isnan(point).any():
            continue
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
            color=look.line(variant.method)["color"],
        )
        box = tag.get_window_extent()
        if box.count_overlaps(taken):
            tag.remove()
        else:
            taken.append(box)


def _note(
    measure: str,
    pooled: bool,
    variants: dict[str, list[Variant]],
    keys: dict[str, str | None],
    look: Look,
) -> str:
    sentences = [
        f"Lower and further {'right' if higher_is_better(measure) else 'left'} is better.",
        "Fairness is measured on all folds' test rows together." * pooled,
        "Error and log-loss are means over folds, and bars are ±1 standard deviation.",
    ]
    for method, key in keys.items():
        if key:
            line = max(_lines(variants[method], key), key=len)
            values = ", ".join(short_value(key, each.settings.get(key)) for each in line)
            sentences.append(f"The line of {look.method(method)} joins {short_key(key)} {values}.")
    methods = [(method, each[0].run) for method, each in variants.items()]
    return " ".join(filter(None, [*sentences, random_decisions_note(methods, look)]))
