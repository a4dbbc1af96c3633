"""A page of panels with a heading, a legend and a note, placed by constrained layout."""

import math
import re
import textwrap
from collections.abc import Callable, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from alphafair.reports.style import GREY

# Lengths are in inches, and text sizes in points.
PAGE_WIDTH = 7.0
_USUAL_COLUMN, _NARROWEST_PANEL = 1.7, 0.85
_MARGIN, _GAP, _Y_LABELS = 0.1, 0.14, 0.62
_TITLE, _PANEL_TITLE, _LABEL, _SMALL = 10.0, 8.5, 7.5, 7.0
_LETTER_WIDTH = 0.57 / 72  # a letter's usual width, for each point of its size
_LEGEND_HANDLE, _LEGEND_COLUMNS = 0.53, 4
_TIE = "\N{NO-BREAK SPACE}"


def columns_that_fit(width: float, share_y: bool = False) -> int:
    between = _GAP if share_y else _GAP + _Y_LABELS
    return max(1, int((width - 2 * _MARGIN - _Y_LABELS + between) / (_NARROWEST_PANEL + between)))


def new_sheet(
    captions: tuple[str, str, str] | None,
    headings: Sequence[str],
    legend: Sequence[Line2D],
    *,
    rows: int,
    row_height: float,
    width: float | None,
    share_y: bool = False,
) -> tuple[Figure, list[list[Axes]]]:
    """Make an empty page inside ``figure_style()``, with a column of panels for each heading.

    ``captions`` are the title, the subtitle and the note. Call ``arrange`` after drawing.
    """
    width = width or max(PAGE_WIDTH, len(headings) * _USUAL_COLUMN + _Y_LABELS)
    figure = Figure(figsize=(width, rows * row_height))
    # A figure has one title and one footer, so the subtitle and the legend go on an inner one.
    body = figure.subfigures(squeeze=False)[0, 0]
    text_width, texts = width - 2 * _MARGIN, []
    places = (
        (figure.suptitle, _TITLE, None),
        (body.suptitle, _SMALL, GREY),
        (figure.supxlabel, _SMALL, GREY),
    )
    for caption, (write, usual, colour) in zip(captions or (), places, strict=False):
        text, size = fit_text(caption, text_width, usual)
        texts.append(write(text, x=_MARGIN / width, ha="left", size=size, color=colour))

    labels = [
        fit_text(str(entry.get_label()), text_width - _LEGEND_HANDLE, _LABEL) for entry in legend
    ]
    longest = max(len(line) for text, _ in labels for line in text.split("\n"))
    across = int((text_width + _GAP) / (_LEGEND_HANDLE + longest * _LABEL * _LETTER_WIDTH))
    legend_rows = math.ceil(len(legend) / min(max(across, 1), _LEGEND_COLUMNS))
    key = body.legend(
        legend,
        [text for text, _ in labels],
        fontsize=min(size for _, size in labels),
        loc="outside lower center",
        ncols=math.ceil(len(legend) / legend_rows),
        handlelength=2.8,
        columnspacing=1.4,
    )

    room = text_width / len(headings) - (2 * _GAP if share_y else _Y_LABELS)
    size = min(fit_text(heading, room, _PANEL_TITLE)[1] for heading in headings)
    grid = body.subplots(rows, len(headings), sharey="row" if share_y else False, squeeze=False)
    for axes in grid.flat:
        axes.tick_params(length=2.5, pad=2)
        axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])
        axes.grid(axis="y")
    titles = [
        axes.set_title(fit_text(heading, room, size)[0], size=size, y=1.0)
        for axes, heading in zip(grid[0], headings, strict=True)
    ]
    # The page grows with its text, so that the panels keep their height.
    heights = [part.get_window_extent().height for part in (*texts, key)]
    heights.append(max(title.get_window_extent().height for title in titles))
    figure.set_figheight(rows * row_height + sum(heights) / figure.dpi + _GAP * len(heights))
    return figure, grid.T.tolist()


def arrange(figure: Figure) -> None:
    """Place the panels once. An engine that stayed on the figure would do so for every file."""
    figure.align_ylabels()
    ConstrainedLayoutEngine(w_pad=_MARGIN, h_pad=_GAP / 2, wspace=0, hspace=0).execute(figure)


def label_axis(write: Callable[..., object], text: str, length: float) -> None:
    """Write a label in at most two lines, with a panel's ``set_xlabel`` or ``set_ylabel``."""
    lines, size = fit_text(text, length, _LABEL)
    while lines.count("\n") > 1:
        lines, size = fit_text(text, length, 0.95 * size)
    write(lines, size=size, linespacing=1.0)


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
