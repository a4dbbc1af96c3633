"""A frontier's plot of fairness against cost, and its page."""

import base64
import io

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from alphafair.reports import pages
from alphafair.reports.audit.menu import (
    RATIO,
    Menu,
    line_sentences,
    menu_cautions,
    menu_rows,
    menu_sentences,
    menu_table,
)
from alphafair.reports.audit.summary import about_the_rows
from alphafair.reports.style import BLUE, GREY, VERMILION, figure_style

_PANEL_WIDTH, _PANEL_HEIGHT = 4.2, 3.2


def menu_picture(menu: Menu) -> bytes:
    """A PNG with a panel for each bounded figure. Without labels, the cost is in decisions."""
    table = pd.DataFrame(menu_rows(menu))
    across, label = "cost", "cost of wrong decisions (lower is better)"
    if across not in table:
        across, label = "turned", "share of decisions changed"
    costs, picture = table[across].to_numpy(float), io.BytesIO()
    columns = min(len(menu.measures), 2)
    rows = -(-len(menu.measures) // columns)
    with figure_style():
        figure = Figure((_PANEL_WIDTH * columns, _PANEL_HEIGHT * rows), layout="constrained")
        for place, (name, title) in enumerate(menu.measures.items(), 1):
            axes = figure.add_subplot(rows, columns, place)
            values, lows, highs = table[[name, f"{name}_low", f"{name}_high"]].to_numpy(float).T
            axes.vlines(costs, lows, highs, color=GREY, linewidth=0.6, label="95% interval")
            axes.plot(costs[:1], values[:1], "s", color=VERMILION, label="no repair")
            axes.plot(costs[1:], values[1:], "o-", color=BLUE, markersize=4, label="repairs")
            for line, point in enumerate(zip(costs, values, strict=True)):
                axes.annotate(str(line), point, xytext=(4, 4), textcoords="offset points")
            better = "higher" if name == RATIO else "lower"
            axes.set(xlabel=label, ylabel=f"{title} ({better} is fairer)")
            axes.set(ylim=(None, 1) if name == RATIO else (0, None))
            axes.margins(x=0.1)
            axes.locator_params(axis="x", nbins=6)
            if across == "turned":
                axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.grid()
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
        figure.savefig(picture, format="png")
    return picture.getvalue()


def menu_page(menu: Menu, owner: str | None, purpose: str | None) -> str:
    headline, *sentences = menu_sentences(menu)
    return pages.render(
        "frontier.html",
        "A menu of fairness repairs",
        menu.findings.source,
        owner,
        purpose,
        about=about_the_rows(menu.findings, None),
        headline=headline,
        cautions=[*menu_cautions(menu), *menu.findings.warnings],
        sentences=sentences,
        picture=base64.b64encode(menu_picture(menu)).decode(),
        width=520 * min(len(menu.measures), 2),
        table=menu_table(menu),
        lines={each.file: line_sentences(each) for each in menu.alternatives},
    )
