"""What methods, measures, criteria and black boxes are called in figures and tables."""

from alphafair import rates
from alphafair.metrics import MEASURED_RATES
from alphafair.results import Run

# Every run measures the black box under these two names, as if they were methods.
UNCLIPPED, CLIPPED = "unclipped", "blackbox"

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
_BLACK_BOXES = {"rf": "random forest", "mlp": "MLP", "hgb": "gradient boosting"}
# Each pair is one gap, in decisions and in scores. To close one is not to close the other.
_PAIRS = ((rates.TRUE_POSITIVE, rates.POSITIVES_SCORE), (rates.SELECTION, rates.MEAN_SCORE))
_COUNTERPARTS = {a.name: b.name for pair in _PAIRS for a, b in (pair, pair[::-1])}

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


def black_box_label(name: str) -> str:
    return _BLACK_BOXES.get(name, name)


def counterpart(measure: str) -> str | None:
    """For a gap in scores, the same gap in decisions, and the reverse."""
    return _COUNTERPARTS.get(measure)


def higher_is_better(measure: str) -> bool:
    return measure == "impact_ratio"


def rank(name: str, order: tuple[str, ...]) -> int:
    """A sort key that puts names from outside ``order`` last."""
    return order.index(name) if name in order else len(order)
