"""What methods, measures, criteria and settings are called in figures and tables."""

import json
import re
from collections.abc import Mapping
from typing import Any

from alphafair import rates
from alphafair.core.paper import SCORINGS
from alphafair.metrics import MEASURED_RATES
from alphafair.options import METHODS
from alphafair.results import Run, flattened

# Every run measures the black box under these two names, as if they were methods.
UNCLIPPED, CLIPPED = "unclipped", "blackbox"
WRAPPERS = tuple(dict.fromkeys((*SCORINGS, *METHODS)))  # the paper's first
PROXY = "wrapper.proxy"
# These do not say what was run: the data's title and checksum stand for its places, which may name
# private folders; seeds are pooled; and the choice of baselines changes no one's results.
_INCIDENTAL = re.compile(r"dataset\.(path|shift_to)|seed|baselines\.(select|.+\.criteria)")
_METHOD_SECTIONS = ("wrapper.", "criterion.", "baselines.")

_BLACK_BOX_METHODS = {UNCLIPPED: "black box, unclipped", CLIPPED: "black box, clipped"}
_MEASURES = {rate.name: f"gap in {rate.title}" for rate in MEASURED_RATES} | {
    "cvar": "CVaR",
    "equalized_odds": "equalised-odds gap",
    "impact_ratio": "impact ratio",
    "calibration": "worst calibration error",
    "md": "MD",
    "error": "error",
    "log_loss": "log-loss",
}
_CRITERIA = {
    "cvar": "CVaR",
    "eoo": "Equal opportunity",
    "sp": "Statistical parity",
    "eoo_score": "Equal opportunity in scores",
    "fpr": rates.FALSE_POSITIVE.title.capitalize(),
    "equalized_odds": "Equalised odds",
}
BLACK_BOXES = {"rf": "random forest", "mlp": "MLP", "hgb": "gradient boosting"}
# Each pair is one gap, in decisions and in scores. To close one is not to close the other.
_PAIRS = ((rates.TRUE_POSITIVE, rates.POSITIVES_SCORE), (rates.SELECTION, rates.MEAN_SCORE))
COUNTERPARTS = {a.name: b.name for pair in _PAIRS for a, b in (pair, pair[::-1])}

CRITERIA = tuple(_CRITERIA)
MEASURES = tuple(_MEASURES)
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
    return _MEASURES.get(measure, measure)


def criterion_label(criterion: str) -> str:
    return _CRITERIA.get(criterion, criterion.replace("_", " ").capitalize())


def higher_is_better(measure: str) -> bool:
    return measure == "impact_ratio"


def rank(name: str, order: tuple[str, ...]) -> int:
    """A sort key that puts names from outside ``order`` last."""
    return order.index(name) if name in order else len(order)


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
