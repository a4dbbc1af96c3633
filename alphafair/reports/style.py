"""The look that every figure shares, and the one way in which figures are saved.

Build figures as ``matplotlib.figure.Figure`` objects inside ``figure_style()``. Nothing here
uses pyplot, so no window opens and the caller's own backend and settings are left alone.
"""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from alphafair.atomic import atomic_path, is_stream
from alphafair.errors import AlphaFairError, warn

# Okabe and Ito's palette for colour-blind readers. Grey print needs a dash or marker as well.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
DARK_GREEN = "#00604A"
VERMILION = "#D55E00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
INK = "#1A1A1A"
GREY = "#6B6B6B"
LIGHT_GREY = "#E4E4E4"

_SETTINGS: dict[Any, Any] = {
    # A group named $x$ or a_b% is shown as it was typed.
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": "DejaVu Sans",
    "font.size": 8,
    "text.color": INK,
    "axes.titlesize": 9,
    "axes.labelsize": 8,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.fontsize": 7.5,
    "legend.frameon": False,
    "savefig.dpi": 170,
    # Publishers refuse matplotlib's default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "alphafair",
}
# Without a date, drawing the same results twice gives the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    ".pdf": {"CreationDate": None},
    ".png": {},
    ".svg": {"Date": None},
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Apply the shared look, whatever the user's matplotlibrc says."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        yield


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> Path:
    """Write a figure atomically, as PDF, PNG or SVG according to the suffix."""
    suffix = Path(path).suffix.lower() or (".svg" if is_stream(path) else "")
    if suffix not in _METADATA:
        raise AlphaFairError(f"Cannot draw to {path}: the name must end in .pdf, .png or .svg.")
    # Tick labels are only made while drawing, so the style must hold here too.
    with (
        atomic_path(path) as scratch,
        figure_style(),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.filterwarnings("always", "Glyph")
        # In memory first, since matplotlib's PDF writer crashes when a write fails.
        figure.savefig(drawn := io.BytesIO(), format=suffix[1:], metadata=_METADATA[suffix])
        scratch.write_bytes(drawn.getvalue())
    others = [entry for entry in caught if not str(entry.message).startswith("Glyph")]
    if len(others) < len(caught):
        warn(f"The figure's font lacks some characters, which {Path(path).name} shows as boxes.")
    for entry in others:
        warnings.warn(entry.message, stacklevel=2)
    return Path(path)


def save_for_paper(figure: Figure, folder: Path, name: str) -> list[Path]:
    """Write ``name``.pdf and ``name``.png."""
    return [save_figure(figure, folder / f"{name}{suffix}") for suffix in (".pdf", ".png")]
