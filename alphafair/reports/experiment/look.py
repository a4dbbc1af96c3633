"""How a set of runs is shown: each method's label and line, and what the user has chosen."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
from matplotlib.lines import Line2D

from alphafair.errors import AlphaFairError, require_choice, require_number
from alphafair.reports import style
from alphafair.reports.experiment import names
from alphafair.reports.experiment.names import (
    CLIPPED,
    UNCLIPPED,
    WRAPPERS,
    criterion_name,
    measure_of,
    wrapper_name,
)
from alphafair.results import Run

_Value = TypeVar("_Value")

# Keywords for ``Axes.plot``. No two differ by colour alone.
_THICK = {"linewidth": 1.6, "markersize": 4.5}
_THIN = {"linewidth": 0.8, "markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.9}
WRAPPER_LINES: tuple[dict[str, Any], ...] = (
    _THICK | {"color": style.SKY, "linestyle": "-", "marker": "s"},
    _THICK | {"color": style.VERMILION, "linestyle": (0, (3, 1.5)), "marker": "^"},
    _THICK | {"color": style.DARK_GREEN, "linestyle": "-", "marker": "o"},
)
_BLACK_BOX_LINES: dict[str, dict[str, Any]] = {
    UNCLIPPED: _THIN | {"color": style.GREY, "linestyle": "-", "marker": "o"},
    CLIPPED: _THIN | {"color": style.INK, "linestyle": (0, (1, 1.6)), "marker": "s"},
}
# Each packaged baseline has a marker that no other method gets.
_BASELINE_MARKERS = {
    "incvar": "D",
    "dereoo": "v",
    "dersp": "p",
    "ost": ">",
    "rto": "P",
    "derodds": "X",
    "platt": "<",
}
# The lengths have no common factor, so that many baselines go by before a line repeats.
_COLOURS = (style.PURPLE, style.BLUE, style.GREEN, style.ORANGE)
_DASHES = ((7, 2), (5, 1.5, 1, 1.5), (3, 2), (9, 2, 2, 2), (4, 1, 1, 1, 1, 1))
_OWN_MARKERS = "*hd+123"

NARROWEST, WIDEST = 2.5, 30.0


class Look:
    """The choices that all figures and tables of some runs share.

    Parameters
    ----------
    labels : mapping, optional
        The text to show for a method, a measure or a criterion, by its name.
    methods : sequence of str, optional
        The methods to show, in this order. By default all.
    width : float, optional
        In inches. By default 7, or more for more than three columns.
    bare : bool
        Leave out titles and footers, for a figure that will get a caption.
    against : str
        The method that the tables test every other against.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        labels: Mapping[str, str] | None = None,
        methods: Sequence[str] | None = None,
        width: float | None = None,
        bare: bool = False,
        against: str = UNCLIPPED,
    ) -> None:
        self.width, self.bare, self.against = width, bare, against
        self._chosen = dict(labels or {})
        self._method_labels = {
            method: names.method_label(run, method)
            for run in sorted(runs, key=lambda run: names.rank(criterion_name(run), names.CRITERIA))
            for method in run.summary["method"]
        }
        wrappers = {wrapper_name(run) for run in runs}
        baselines = [m for m in self._method_labels if m not in (*wrappers, *_BLACK_BOX_LINES)]
        self._lines = _BLACK_BOX_LINES | _baseline_lines(baselines)
        for wrapper in wrappers:
            self._lines[wrapper] = WRAPPER_LINES[names.rank(wrapper, WRAPPERS) % len(WRAPPER_LINES)]
        known = [*sorted(wrappers, key=lambda m: names.rank(m, WRAPPERS)), *_BLACK_BOX_LINES]
        known += baselines
        self.methods = list(dict.fromkeys(known if methods is None else methods))

        for method in self.methods:
            require_choice("--methods", method, known)
        if not self.methods:
            raise AlphaFairError(f"--methods is empty. Choose from {', '.join(known)}.")
        require_choice("--against", against, known)
        subjects = [name for run in runs for name in (criterion_name(run), measure_of(run))]
        for name in self._chosen:
            require_choice(
                "--label", name, [*dict.fromkeys([*known, *WRAPPERS, *subjects, *names.MEASURES])]
            )
        if width is not None:
            wanted = f"from {NARROWEST:g} to {WIDEST:g} inches"
            require_number("--width", width, lambda inches: NARROWEST <= inches <= WIDEST, wanted)

    def shown(self, by_method: Mapping[str, _Value]) -> dict[str, _Value]:
        """The entries of the chosen methods, in their order."""
        return {method: by_method[method] for method in self.methods if method in by_method}

    def method(self, method: str) -> str:
        return self._chosen.get(method, self._method_labels[method])

    def measure(self, measure: str, run: Run) -> str:
        return self._chosen.get(measure, names.measure_label(measure, run))

    def criterion(self, criterion: str) -> str:
        name = criterion.partition("@")[0]  # a heading gives β among the changed settings
        return self._chosen.get(name, names.criterion_label(name))

    def line(self, method: str, **changes: Any) -> dict[str, Any]:
        """Keywords for ``Axes.plot``."""
        return self._lines[method] | changes

    def legend_entry(self, method: str, **changes: Any) -> Line2D:
        return Line2D([], [], label=self.method(method), **self.line(method, **changes))

    def random_decisions_note(self, rows: pd.DataFrame) -> str:
        """Say what the measures mean for the shown methods that decide at random, if any."""
        random = set(rows.loc[rows["randomised"], "method"])
        if not (labels := [self.method(method) for method in self.methods if method in random]):
            return ""
        return (
            f"Random decisions ({', '.join(labels)}) are measured in expectation. They have no "
            "scores, so they are left out of every measure of scores."
        )


def _baseline_lines(baselines: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A line follows from the method's name, so it is the same whatever else is drawn."""
    lines = {m: _line(i, marker) for i, (m, marker) in enumerate(_BASELINE_MARKERS.items())}
    taken = set()
    for method in sorted(set(baselines) - set(lines)):
        number = zlib.crc32(method.encode()) % (len(_COLOURS) * len(_OWN_MARKERS))
        while number in taken:
            number += 1
        taken.add(number)
        lines[method] = _line(number, _OWN_MARKERS[number % len(_OWN_MARKERS)])
    return lines


def _line(number: int, marker: str) -> dict[str, Any]:
    colour, dash = (each[number % len(each)] for each in (_COLOURS, _DASHES))
    return _THIN | {"color": colour, "linestyle": (0, dash), "marker": marker}
