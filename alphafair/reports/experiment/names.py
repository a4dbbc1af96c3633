"""What methods, measures and black boxes are called in figures and tables."""

WRAPPERS = ("conservative", "audacious", "guarded")
BASELINES = ("incvar", "dereoo", "dersp", "ost", "rto")
# These output the chance of a random positive decision, not a score.
RANDOMISED = ("dereoo", "dersp", "rto")

_METHODS = {
    "unclipped": "black box, unclipped",
    "blackbox": "black box, clipped",
    "incvar": "InCVaR",
    "dereoo": "DerEOO",
    "dersp": "DerSP",
    "ost": "OST",
    "rto": "RTO",
    "guarded": "guarded (our extension)",
}
_MEASURES = {
    "cvar": "CVaR",
    "eoo": "EOO gap",
    "sp": "SP gap",
    "selection_rate": "selection-rate gap",
    "fpr": "FPR gap",
    "md": "MD",
    "log_loss": "log-loss",
    "auc": "AUC",
    "kl": "KL",
}
_CRITERIA = {
    "cvar": "CVaR",
    "eoo": "Equal opportunity",
    "sp": "Statistical parity",
    "selection_rate": "Selection rate",
    "fpr": "False-positive rate",
}
_BLACK_BOXES = {"rf": "random forest", "mlp": "MLP", "hgb": "gradient boosting"}

CRITERIA = tuple(_CRITERIA)


def method_label(method: str) -> str:
    return _METHODS.get(method, method)


def measure_label(measure: str) -> str:
    return _MEASURES.get(measure, measure)


def criterion_label(criterion: str) -> str:
    return _CRITERIA.get(criterion, criterion)


def black_box_label(name: str) -> str:
    return _BLACK_BOXES.get(name, name)


def rank(name: str, order: tuple[str, ...]) -> int:
    """A sort key that puts names from outside ``order`` last."""
    return order.index(name) if name in order else len(order)
