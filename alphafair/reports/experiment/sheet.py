"""A page of panels with a heading, a legend and a note, laid out by arithmetic.

Matplotlib's layout engines draw a figure several times, and a sweep draws one for each run.
"""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alphafair.reports.style import GREY

# Lengths are in inches, and text sizes in points.
PAGE_WIDTH = 7.0
_USUAL_COLUMN = 1.7
_NARROWEST_PANEL = 0.85
_MARGIN = 0.1
_Y_LABELS = 0.62
_X_LABELS = 0.42
_GAP = 0.14
_TITLE, _PANEL_TITLE, _LABEL, _SMALL = 10.0, 8.5, 7.5, 7.0
_LETTER_WIDTH = 0.57 / 72  # a letter's usual width, for each point of its size
_LEGEND_ROW, _LEGEND_HANDLE, _LEGEND_COLUMNS = 0.17, 0.53, 4
_TIE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Captions:
    title: str = ""
    subtitle: str = ""
    note: str = ""


def columns_that_fit(width: float, share_y: bool = False) -> int:
    between = _GAP if share_y else _GAP + _Y_LABELS
    return max(1, int((width - 2 * _MARGIN - _Y_LABELS + between) / (_NARROWEST_PANEL + between)))


def lay_out(
    captions: Captions,
    column_titles: Sequence[str],
    legend: Sequence[Line2D],
    *,
    rows: int,
    panel_height: float = 1.25,
    share_x: bool = True,
    share_y: bool = False,
    width: float | None = None,
) -> tuple[Figure, list[list[Axes]]]:
    """Make an empty page inside ``figure_style()``; the panels are indexed by column, then row."""
    columns = len(column_titles)
    width = width or max(PAGE_WIDTH, columns * _USUAL_COLUMN + _Y_LABELS)
    text_width = width - 2 * _MARGIN
    between = _GAP if share_y else _GAP + _Y_LABELS
    below = _GAP if share_x else _GAP + _X_LABELS
    left = _MARGIN + _Y_LABELS
    panel_width = (width - left - _MARGIN - between * (columns - 1)) / columns

    title = fit_text(captions.title, text_width, _TITLE)
    subtitle = fit_text(captions.subtitle, text_width, _SMALL)
    note = fit_text(captions.note, text_width, _SMALL)
    heading_size = min(fit_text(text, panel_width, _PANEL_TITLE)[1] for text in column_titles)
    headings = [fit_text(text, panel_width, heading_size) for text in column_titles]

    labels = [
        fit_text(str(entry.get_label()), text_width - _LEGEND_HANDLE, _LABEL) for entry in legend
    ]
    longest = max((len(line) for text, _ in labels for line in text.splitlines()), default=1)
    across = int((text_width + _GAP) / (_LEGEND_HANDLE + longest * _LABEL * _LETTER_WIDTH))
    legend_rows = math.ceil(len(legend) / min(max(across, 1), _LEGEND_COLUMNS))
    legend_lines = legend_rows + sum(text.count("\n") for text, _ in labels)

    # Each of these is a distance from the top of the page.
    subtitle_top = _MARGIN + _height(*title) + 0.03
    headings_top = subtitle_top + _height(*subtitle) + (0.16 if captions.title else 0.02)
    panels_top = headings_top + max(_height(*heading) for heading in headings)
    legend_top = panels_top + rows * (panel_height + below) - below + _X_LABELS
    note_top = legend_top + legend_lines * _LEGEND_ROW + (0.1 if captions.note else 0.0)
    height = note_top + _height(*note) + _MARGIN

    figure = Figure(figsize=(width, height))
    for (text, size), top in ((title, _MARGIN), (subtitle, subtitle_top), (note, note_top)):
        if text:
            colour = None if top == _MARGIN else GREY
            figure.text(_MARGIN / width, 1 - top / height, text, va="top", size=size, color=colour)
    figure.legend(
        legend,
        [text for text, _ in labels],
        fontsize=min(size for _, size in labels),
        loc="upper center",
        bbox_to_anchor=(0.5, 1 - legend_top / height),
        ncols=math.ceil(len(legend) / legend_rows),
        borderaxespad=0,
        handlelength=2.8,
        columnspacing=1.4,
    )

    panels: list[list[Axes]] = []
    for column, (heading, size) in enumerate(headings):
        x = (left + column * (panel_width + between)) / width
        stack = []
        for row in range(rows):
            y = 1 - (panels_top + row * (panel_height + below) + panel_height) / height
            shared = panels[0][row] if share_y and panels else None
            axes = figure.add_axes(
                (x, y, panel_width / width, panel_height / height), sharey=shared
            )
            numbered = row == rows - 1 or not share_x
            axes.tick_params(length=2.5, pad=2, labelbottom=numbered, labelleft=not shared)
            axes.yaxis.set_label_coords(-(_Y_LABELS - 0.22) / panel_width, 0.5)
            axes.xaxis.set_label_coords(0.5, -0.2 / panel_height)
            axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
            axes.grid(axis="y")
            # A given height spares matplotlib from measuring the ticks at every draw.
            axes.set_title(heading if row == 0 else "", size=size, y=1.0)
            stack.append(axes)
        panels.append(stack)
    return figure, panels


def label_axis(axes: Axes, text: str, *, vertical: bool) -> None:
    """Label a panel of a sheet, in as many lines as there is room for beside it."""
    length = (axes.bbox.height if vertical else axes.bbox.width) / axes.figure.dpi
    lines, size = fit_text(text, length + _GAP / 2, _LABEL)
    while lines.count("\n") > 1:
        lines, size = fit_text(text, length + _GAP / 2, 0.95 * size)
    (axes.set_ylabel if vertical else axes.set_xlabel)(lines, size=size, linespacing=1.0)


def fit_text(text: str, width: float, size: float) -> tuple[str, float]:
    """Lines that break at spaces only, and a size at which the longest word fits the width.

    A test such as "age ≥ 25" stays on one line.
    """
    tied = re.sub(r" ([<≤=≥>]) ", rf"{_TIE}\1{_TIE}", text)
    longest = max(map(len, re.split(r"[ \n]", tied)))
    letters = max(int(width / (size * _LETTER_WIDTH)), longest, 1)
    wrapper = textwrap.TextWrapper(letters, break_long_words=False, break_on_hyphens=False)
    lines = "\n".join(map(wrapper.fill, tied.splitlines())).replace(_TIE, " ")
    return lines, min(size, width / (letters * _LETTER_WIDTH))


def _height(text: str, size: float) -> float:
    return len(text.splitlines()) * size * 1.22 / 72
