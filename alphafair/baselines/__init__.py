"""The methods that a run compares the wrapper with. See docs/reference/baselines.md.

A run whose baselines are cached fits none, so only a fit loads scikit-learn or a part of SciPy.
"""

from alphafair.baselines.contract import Baseline, BaselineRows, Fitted, Predictor
from alphafair.baselines.curves import OST, RTO, GroupPlatt
from alphafair.baselines.derived import DerEOO, DerOdds, DerSP
from alphafair.baselines.incvar import InCVaR
from alphafair.baselines.linearpost import LinearPost

__all__ = [
    "OST",
    "RTO",
    "Baseline",
    "BaselineRows",
    "DerEOO",
    "DerOdds",
    "DerSP",
    "Fitted",
    "GroupPlatt",
    "InCVaR",
    "LinearPost",
    "Predictor",
]
