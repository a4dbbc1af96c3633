"""A page of panels with a heading, a legend and a note, laid out by arithmetic.

Matplotlib's layout engines draw a figure several times, and a sweep draws one for each run.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alphafair.reports.style import GREY

# Lengths are in inches, and text sizes in points.
_PAGE_WIDTH = 7.0
_NARROWEST_COLUMN = 1.7
_MARGIN = 0.1
_Y_LABELS = 0.54
_X_LABELS = 0.42
_GAP = 0.14
_TITLE, _PANEL_TITLE, _SMALL = 10.0, 8.5, 7.0
_LEGEND_ROW = 0.17
_LEGEND_COLUMNS = 4
_TIE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Captions:
    title: str
    subtitle: str
    note: str


def lay_out(
    captions: Captions,
    column_titles: Sequence[str],
    legend: Sequence[Line2D],
    *,
    rows: int,
    panel_height: float = 1.45,
    share_y: bool = False,
) -> tuple[Figure, list[list[Axes]]]:
    """Make an empty page inside ``figure_style()``; the panels are indexed by column, then row."""
    columns = len(column_titles)
    width = max(_PAGE_WIDTH, columns * _NARROWEST_COLUMN + _Y_LABELS)
    between = _GAP if share_y else _GAP + _Y_LABELS
    left = _MARGIN + _Y_LABELS
    panel_width = (width - left - _MARGIN - between * (columns - 1)) / columns

    title = wrap(captions.title, width - 2 * _MARGIN, _TITLE)
    subtitle = wrap(captions.subtitle, width - 2 * _MARGIN, _SMALL)
    note = wrap(captions.note, width - 2 * _MARGIN, _SMALL)
    headings = [wrap(text, panel_width, _PANEL_TITLE) for text in column_titles]
    heading_height = max(_height(text, _PANEL_TITLE) for text in headings)

    # Each of these is a distance from the top of the page.
    subtitle_top = _MARGIN + _height(title, _TITLE) + 0.03
    panels_top = subtitle_top + _height(subtitle, _SMALL) + heading_height + 0.16
    legend_top = panels_top + rows * (panel_height + _GAP) - _GAP + _X_LABELS
    legend_rows = math.ceil(len(legend) / _LEGEND_COLUMNS)
    note_top = legend_top + legend_rows * _LEGEND_ROW + 0.1
    height = note_top + _height(note, _SMALL) + _MARGIN

    figure = Figure(figsize=(width, height))
    figure.text(_MARGIN / width, 1 - _MARGIN / height, title, va="top", size=_TITLE)
    for text, top in ((subtitle, subtitle_top), (note, note_top)):
        figure.text(_MARGIN / width, 1 - top / height, text, va="top", size=_SMALL, color=GREY)
    figure.legend(
        handles=legend,
        loc="upper center",
        bbox_to_anchor=(0.5, 1 - legend_top / height),
        ncols=math.ceil(len(legend) / legend_rows),
        borderaxespad=0,
        handlelength=2.8,
        columnspacing=1.4,
    )

    panels: list[list[Axes]] = []
    for column, heading in enumerate(headings):
        x = (left + column * (panel_width + between)) / width
        stack = []
        for row in range(rows):
            y = 1 - (panels_top + row * (panel_height + _GAP) + panel_height) / height
            shared = panels[0][row] if share_y and panels else None
            axes = figure.add_axes(
                (x, y, panel_width / width, panel_height / height), sharey=shared
            )
            axes.tick_params(length=2.5, pad=2, labelbottom=row == rows - 1, labelleft=not shared)
            axes.yaxis.set_label_coords(-(_Y_LABELS - 0.12) / panel_width, 0.5)
            axes.xaxis.set_label_coords(0.5, -0.2 / panel_height)
            axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
            axes.grid(axis="y")
            # A given height spares matplotlib from measuring the ticks at every draw.
            axes.set_title(heading if row == 0 else "", size=_PANEL_TITLE, y=1.0)
            stack.append(axes)
        panels.append(stack)
    return figure, panels


def wrap(text: str, width: float, size: float) -> str:
    """Break at a space if there is one, else at a joint of a file's or a setting's name.

    A test such as "age ≥ 25" stays on one line.
    """
    most = int(width * 72 / (0.56 * size))
    tied = re.sub(r" ([<≤=≥>]) ", rf"{_TIE}\1{_TIE}", text)
    breaks = rf".{{1,{most}}}(?:\s+|$)|.{{1,{most - 1}}}[_=/]|.{{{most}}}"
    return "\n".join(line.replace(_TIE, " ").strip() for line in re.findall(breaks, tied, re.ASCII))


def _height(text: str, size: float) -> float:
    return len(text.splitlines()) * size * 1.22 / 72
