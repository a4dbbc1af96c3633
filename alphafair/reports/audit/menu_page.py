"""A frontier's page and its plot: a record of the search that stands on its own."""

import base64
import io

import pandas as pd
from matplotlib.figure import Figure

from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.reports.audit import menu_words as words
from alphafair.reports.audit.menu import RATIO, Menu
from alphafair.reports.audit.page import render
from alphafair.reports.audit.repair_words import LEGAL
from alphafair.reports.audit.summary import CAUTIONS, about_the_rows
from alphafair.reports.style import BLUE, GREY, VERMILION, figure_style

_PANEL_WIDTH, _PANEL_HEIGHT = 4.2, 3.2


def menu_picture(menu: Menu) -> bytes:
    """A PNG with a panel for each figure. Without labels, the cost is in decisions."""
    table, measures = pd.DataFrame(menu.rows), menu.shown_measures
    across, label = "cost", "cost: weighted wrong decisions per 100 people"
    if across not in table:
        across, label = "turned", "decisions changed per 100 people"
    costs, picture = 100 * table[across].to_numpy(float), io.BytesIO()
    columns = min(len(measures), 2)
    rows = -(-len(measures) // columns)
    with figure_style():
        figure = Figure((_PANEL_WIDTH * columns, _PANEL_HEIGHT * rows), layout="constrained")
        for place, (name, title) in enumerate(measures.items(), 1):
            axes = figure.add_subplot(rows, columns, place)
            values, lows, highs = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float).T
            axes.vlines(costs, lows, highs, color=GREY, linewidth=0.6, label="95% interval")
            axes.plot(costs[:1], values[:1], "s", color=VERMILION, label="no repair")
            axes.plot(costs[1:], values[1:], "o-", color=BLUE, markersize=4, label="repairs")
            taken = costs[menu.advised], values[menu.advised]
            axes.plot(*taken, "ko", markersize=10, fillstyle="none", label="the line to take")
            for line, point in enumerate(zip(costs, values, strict=True)):
                # On alternate sides, since the tightest lines often lie on one spot.
                beside = (8 if line % 2 else -14, -2)
                axes.annotate(str(line), point, xytext=beside, textcoords="offset points")
            limit = FOUR_FIFTHS if name == RATIO else menu.usual_limits[name]
            axes.axhline(limit, color=VERMILION, linestyle="--", linewidth=0.8)
            axes.annotate(
                "four fifths" if name == RATIO else f"limit {limit:g}",
                (0, limit),
                xycoords=("axes fraction", "data"),
                xytext=(3, 3),
                textcoords="offset points",
                color=VERMILION,
            )
            better = "higher" if name == RATIO else "lower"
            axes.set(xlabel=label, ylabel=f"{title} ({better} is fairer)")
            axes.set(ylim=(None, 1.01) if name == RATIO else (0, None))
            axes.margins(x=0.15)
            axes.locator_params(axis="x", nbins=6)
            axes.grid()
        legend = axes.get_legend_handles_labels()
        figure.legend(*legend, loc="outside upper center", ncols=2 * columns)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def menu_page(menu: Menu, owner: str | None, purpose: str | None) -> str:
    findings, points = menu.findings, words.menu_points(menu)
    cautions = [*points.pop(CAUTIONS, []), *findings.warnings]
    last = menu.alternatives[-1].repair
    return render(
        "frontier.html",
        "A search for fairer alternatives",
        findings.source,
        owner,
        purpose,
        about=about_the_rows(findings),
        tone="caution" if cautions else "plain",
        points=points | {CAUTIONS: [*cautions, LEGAL]},
        picture=base64.b64encode(menu_picture(menu)).decode(),
        width=520 * min(len(menu.shown_measures), 2),
        tables=[words.fairness_table(menu), words.price_table(menu), words.groups_table(menu)],
        lines=words.notes_by_lines(menu),
        files=words.files_table(menu),
        record={
            **findings.columns,
            "criteria": last.criterion,
            "features on offer": ", ".join(menu.features) or "none",
            "method": last.wrapper.fitted.method + (", blind" if last.wrapper.fitted.blind else ""),
            "held-out parts": last.folds,
        },
    )
