"""The fairness criteria. Each is one small class; see ``alphafair.core.criterion``."""

from alphafair.core.criterion import Criterion
from alphafair.criteria.cvar import CVaR
from alphafair.criteria.eoo import EqualOpportunity
from alphafair.criteria.gaps import FalsePositiveRate, SelectionRate
from alphafair.criteria.sp import StatisticalParity
from alphafair.errors import AlphaFairError, require_choice

__all__ = [
    "CRITERION_NAMES",
    "CVaR",
    "Criterion",
    "EqualOpportunity",
    "FalsePositiveRate",
    "SelectionRate",
    "StatisticalParity",
    "criterion_named",
]

_GAPS = {
    kind.name: kind
    for kind in (EqualOpportunity, StatisticalParity, SelectionRate, FalsePositiveRate)
}
CRITERION_NAMES = (CVaR.name, *_GAPS)


def criterion_named(name: str, tolerance: float | None = None) -> Criterion:
    require_choice("criterion", name, CRITERION_NAMES)
    if name in _GAPS:
        return _GAPS[name](tolerance=tolerance)
    if tolerance is not None:
        raise AlphaFairError("The criterion cvar is no gap, and takes no tolerance. Leave it out.")
    return CVaR()
