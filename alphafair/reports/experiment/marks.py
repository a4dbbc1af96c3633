"""The line and marker of each method. No two differ by colour alone."""

from typing import Any

from matplotlib.lines import Line2D

from alphafair.reports import style
from alphafair.reports.experiment.names import method_label

_LEVEL = {"linewidth": 0.8, "markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.9}
_CURVE = {"linewidth": 1.6, "markersize": 4.5}
_MARKS: dict[str, dict[str, Any]] = {
    "conservative": _CURVE | {"color": style.SKY, "linestyle": "-", "marker": "s"},
    "audacious": _CURVE | {"color": style.VERMILION, "linestyle": (0, (3, 1.5)), "marker": "^"},
    "guarded": _CURVE | {"color": "#00604A", "linestyle": "-", "marker": "o"},
    "unclipped": _LEVEL | {"color": style.GREY, "linestyle": "-", "marker": "o"},
    "blackbox": _LEVEL | {"color": style.INK, "linestyle": (0, (1, 1.6)), "marker": "s"},
    "incvar": _LEVEL | {"color": style.PURPLE, "linestyle": (0, (7, 2)), "marker": "D"},
    "dereoo": _LEVEL | {"color": style.BLUE, "linestyle": (0, (5, 1.5, 1, 1.5)), "marker": "^"},
    "dersp": _LEVEL | {"color": style.BLUE, "linestyle": (0, (3, 2)), "marker": "v"},
    "ost": _LEVEL | {"color": style.ORANGE, "linestyle": (0, (9, 2, 2, 2)), "marker": "P"},
    "rto": _LEVEL | {"color": style.PURPLE, "linestyle": (0, (4, 1, 1, 1, 1, 1)), "marker": ">"},
}
_OTHER = _LEVEL | {"color": style.GREEN, "linestyle": (0, (2, 4)), "marker": "*"}

TREE_START: dict[str, Any] = {
    "marker": "x",
    "markersize": 5.5,
    "markeredgewidth": 1.2,
    "linestyle": "none",
    "color": style.INK,
}


def mark(method: str, **changes: Any) -> dict[str, Any]:
    """Keywords for ``Axes.plot``."""
    return _MARKS.get(method, _OTHER) | changes


def legend_entry(method: str, **changes: Any) -> Line2D:
    return Line2D([], [], label=method_label(method), **mark(method, **changes))
