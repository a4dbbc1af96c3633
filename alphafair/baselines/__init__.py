"""The methods that a run compares the wrapper with. See docs/reference/baselines.md."""

from alphafair.baselines.contract import Baseline, BaselineRows, Predictor
from alphafair.baselines.derived import DerEOO, DerSP
from alphafair.baselines.incvar import InCVaR
from alphafair.baselines.odds import DerOdds
from alphafair.baselines.ost import OST
from alphafair.baselines.platt import GroupPlatt
from alphafair.baselines.rto import RTO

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
