"""How figures and tables show methods, measures, criteria and settings: names and lines."""

import json
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from alphafair import rates
from alphafair.config_keys import flattened
from alphafair.core.paper import SCORINGS
from alphafair.errors import AlphaFairError, require_choice, require_number
from alphafair.metrics import MEASURED_RATES
from alphafair.options import METHODS
from alphafair.reports import style
from alphafair.results import CLIPPED, UNCLIPPED, Run

READS_GROUP_NOTE = "* Reads the group, although the run is blind."
WRAPPERS = tuple(dict.fromkeys((*SCORINGS, "guarded", *METHODS)))  # the paper's first
PROXY = "wrapper.proxy"
# These do not say what was run: the data's title and checksum stand for its places, which may name
# private folders; seeds are pooled; and the choice of baselines changes no one's results.
_INCIDENTAL = re.compile(r"dataset\.(path|shift_to)|seed|baselines\.(select|.+\.criteria)")
_METHOD_SECTIONS = ("wrapper.", "criterion.", "baselines.")

_BLACK_BOX_METHODS = {UNCLIPPED: "black box, unclipped", CLIPPED: "black box, clipped"}
MEASURES = {rate.name: f"gap in {rate.title}" for rate in MEASURED_RATES} | {
    "cvar": "CVaR",
    "equalized_odds": "equalised-odds gap",
    "impact_ratio": "impact ratio",
    "calibration": "worst calibration error",
    "md": "MD",
    "error": "error",
    "log_loss": "log-loss",
}
CRITERIA = {
    "cvar": "CVaR",
    "eoo": "Equal opportunity",
    "sp": "Statistical parity",
    "eoo_score": "Equal opportunity in scores",
    "fpr": rates.FALSE_POSITIVE.title.capitalize(),
    "equalized_odds": "Equalised odds",
}
BLACK_BOXES = {
    "rf": "random forest",
    "mlp": "MLP",
    "hgb": "gradient boosting",
    "linear": "logistic regression",
    "lightgbm": "LightGBM",
    "given": "the given scores",
}
# Each pair is one gap, in decisions and in scores. To close one is not to close the other.
_PAIRS = ((rates.TRUE_POSITIVE, rates.POSITIVES_SCORE), (rates.SELECTION, rates.MEAN_SCORE))
COUNTERPARTS = {a.name: b.name for pair in _PAIRS for a, b in (pair, pair[::-1])}

# Runs record these for random decisions too, but there they only repeat a measure of decisions.
SCORE_MEASURES = (*(in_scores.name for _, in_scores in _PAIRS), "md")


def method_label(run: Run, method: str) -> str:
    """A baseline is spelled as its class is, such as InCVaR, unless the config renames it."""
    entry = run.config["baselines"].get(method)
    spelled = str(entry.get("_target_")).rpartition(".")[2] if isinstance(entry, dict) else ""
    return spelled if spelled.lower() == method else _BLACK_BOX_METHODS.get(method, method)


def measure_label(measure: str, run: Run | None = None) -> str:
    """``run`` knows the title of a rate that its own criterion brought."""
    if run is not None and measure in run.own_rates:
        return f"gap in {run.own_rates[measure]}"
    return MEASURES.get(measure, measure)


def higher_is_better(measure: str) -> bool:
    return measure == "impact_ratio"


def rank(name: str, order: Collection[str]) -> int:
    """A sort key that puts names from outside ``order`` last."""
    return list(order).index(name) if name in order else len(order)


def settings(run: Run) -> dict[str, Any]:
    """A run's config under dotted keys, as they are typed on the command line."""
    return _without_incidental(flattened(run.config), run)


def changes(run: Run) -> dict[str, Any]:
    """The settings that are not the defaults."""
    return _without_incidental(run.info["changed"], run)


def _without_incidental(values: Mapping[str, Any], run: Run) -> dict[str, Any]:
    """Without the incidental keys, and those that hand the run's seed to a user's own class."""
    return {
        key: value
        for key, value in values.items()
        if not _INCIDENTAL.fullmatch(key)
        and not (key.endswith((".seed", ".random_state")) and value == run.config["seed"])
    }


def is_method_key(key: str) -> bool:
    """Whether a setting leaves the rows and the black box's scores as they are."""
    return key.startswith(_METHOD_SECTIONS) and key != PROXY


def wrapper_name(run: Run) -> str:
    return str(run.config["wrapper"]["name"])


def is_blind(run: Run) -> bool:
    return bool(run.config["wrapper"].get("blind"))


def is_modern(run: Run) -> bool:
    """Whether many methods were set one task, so that only their end results are of interest."""
    baselines = run.config["baselines"]
    return baselines.get("select") == "modern" or any(name in baselines for name in _MODERN_LINES)


def has_curves(run: Run) -> bool:
    """Whether the wrapper's growth is worth drawing. For the paper's scorings it is the result."""
    return run.wrapper is not None and (run.wrapper in SCORINGS or not is_modern(run))


def group_readers(run: Run) -> list[str]:
    """The methods that are told the group when they decide, the black box among them."""
    black_box, timings = run.config["blackbox"], run.timings
    readers = [] if timings.empty else list(timings["method"][timings["reads_group"]].unique())
    return (
        [UNCLIPPED, *readers] if black_box.get("sees_group", "_target_" in black_box) else readers
    )


def other_tolerances(run: Run) -> dict[str, float]:
    """The methods that were not given the criterion's tolerance, with their own, or NaN."""
    asked = run.config["criterion"].get("tolerance")
    if asked is None or run.timings.empty:
        return {}
    others = run.timings[~np.isclose(run.timings["tolerance"], asked)]
    return dict(zip(others["method"], others["tolerance"], strict=True))


def criterion_name(run: Run) -> str:
    """A name for each measure: ``sp`` on the positive rows is not ``sp``, nor is CVaR at two β."""
    criterion = run.config["criterion"]
    if run.measure == "cvar" and "criterion.beta" in changes(run):
        return f"{criterion['name']}@{criterion['beta']}"
    return run.measure if criterion.get("positives_only") else str(criterion["name"])


def measure_of(run: Run) -> str:
    """What the run's criterion optimises, or the log-loss if the folder does not have that."""
    return run.measure if run.measure in run.summary else "log_loss"


def short_key(key: str) -> str:
    """``clip`` for ``wrapper.clip``: no two of the methods' sections share a key."""
    key = key.removesuffix("._target_")
    return key.partition(".")[2] if key.startswith(_METHOD_SECTIONS) else key


def spell(values: Mapping[str, Any], short: bool = False) -> str:
    """Settings as they would be typed or, if ``short``, as they fit in a heading."""
    if short:
        return ", ".join(f"{short_key(k)}={short_value(k, v)}" for k, v in values.items())
    return ", ".join(f"{key}={spell_value(value)}" for key, value in values.items())


def short_value(key: str, value: Any) -> str:
    return str(value).rpartition(".")[2] if key.endswith("_target_") else spell_value(value)


def safe_name(text: str) -> str:
    """A user's word, fit for the name of a file."""
    return re.sub(r"[^a-z0-9.]+", "_", text.lower()).strip("_.")


def spell_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(spell_value, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value)


_Value = TypeVar("_Value")

# Keywords for ``Axes.plot``. No two differ by colour alone.
_THICK = {"linewidth": 1.6, "markersize": 4.5}
_THIN = {"linewidth": 0.8, "markersize": 4, "markerfacecolor": "white", "markeredgewidth": 0.9}
WRAPPER_LINES: tuple[dict[str, Any], ...] = (
    _THICK | {"color": style.SKY, "linestyle": "-", "marker": "s"},
    _THICK | {"color": style.VERMILION, "linestyle": (0, (3, 1.5)), "marker": "^"},
    _THICK | {"color": style.DARK_GREEN, "linestyle": "-", "marker": "o"},
    _THICK | {"color": style.ORANGE, "linestyle": (0, (6, 1.5)), "marker": "D"},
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
# These are drawn together, so each has a colour of its own too.
_MODERN_LINES: dict[str, dict[str, Any]] = {
    "linearpost": {"color": "#C2185B", "marker": "H"},
    "reject_option": {"color": style.SKY, "marker": "x"},
    "calibrated_odds": {"color": "#8C510A", "marker": (6, 2, 0)},
    "fairlearn_threshold": {"color": "#808000", "marker": "8"},
    "fairlearn_reduction": {"color": style.INK, "marker": (4, 1, 0)},
    "oxonfair": {"color": "#6A3D9A", "marker": (6, 1, 0)},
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
            method: method_label(run, method)
            for run in sorted(runs, key=lambda run: rank(criterion_name(run), CRITERIA))
            for method in run.summary["method"]
        }
        wrappers = {run.wrapper for run in runs if run.wrapper}
        baselines = [m for m in self._method_labels if m not in (*wrappers, *_BLACK_BOX_LINES)]
        self._lines = _BLACK_BOX_LINES | _baseline_lines(baselines)
        for wrapper in wrappers:
            self._lines[wrapper] = WRAPPER_LINES[rank(wrapper, WRAPPERS) % len(WRAPPER_LINES)]
        known = [*sorted(wrappers, key=lambda m: rank(m, WRAPPERS)), *_BLACK_BOX_LINES]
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
                "--label", name, [*dict.fromkeys([*known, *WRAPPERS, *subjects, *MEASURES])]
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
        return self._chosen.get(measure, measure_label(measure, run))

    def criterion(self, criterion: str) -> str:
        name = criterion.partition("@")[0]  # a heading gives β among the changed settings
        return self._chosen.get(name, CRITERIA.get(name, name.replace("_", " ").capitalize()))

    def line(self, method: str, **changes: Any) -> dict[str, Any]:
        """Keywords for ``Axes.plot``."""
        return self._lines[method] | changes

    def legend_entry(self, method: str, **changes: Any) -> Line2D:
        return Line2D([], [], label=self.method(method), **self.line(method, **changes))

    def random_decisions_note(self, rows: pd.DataFrame) -> str:
        """Say what the measures mean for the shown methods that give only decisions, if any."""
        random = set(rows.loc[rows["randomised"], "method"])
        if not (labels := [self.method(method) for method in self.methods if method in random]):
            return ""
        return (
            f"Some methods give decisions and no scores ({', '.join(labels)}). They are left out "
            "of every measure of scores, and random decisions are measured in expectation."
        )


def _baseline_lines(baselines: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A line follows from the method's name, so it is the same whatever else is drawn."""
    lines = {m: _line(i, marker) for i, (m, marker) in enumerate(_BASELINE_MARKERS.items())}
    lines |= {m: _line(i, "") | own for i, (m, own) in enumerate(_MODERN_LINES.items(), 2)}
    taken = set()
    for method in sorted(set(baselines) - set(lines)):
        number = zlib.crc32(method.encode()) % (len(_COLOURS) * len(_OWN_MARKERS))
        while number in taken:
            number += 1
        taken.add(number)
        lines[method] = _line(number, _OWN_MARKERS[number % len(_OWN_MARKERS)])
    return lines


def _line(number: int, marker: object) -> dict[str, Any]:
    colour, dash = (each[number % len(each)] for each in (_COLOURS, _DASHES))
    return _THIN | {"color": colour, "linestyle": (0, dash), "marker": marker}
