"""The methods that a run compares the wrapper with. See docs/reference/baselines.md."""

from alphafair.baselines.contract import Baseline, BaselineRows, Predictor
from alphafair.baselines.curves import OST, RTO, GroupPlatt
from alphafair.baselines.derived import DerEOO, DerOdds, DerSP
from alphafair.baselines.incvar import InCVaR

__all__ = [
    "OST",
    "RTO",
    "Baseline",
    "BaselineRows",
    "DerEOO",
    "DerOdds",
    "DerSP",
    "GroupPlatt",
    "InCVaR",
    "Predictor",
]
