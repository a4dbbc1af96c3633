"""Repair the fairness of a black box's scores with an α-tree.

The names in ``__all__`` are the whole public interface; submodules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from alphafair.errors import AlphaFairError, AlphaFairWarning

if TYPE_CHECKING:
    from alphafair.alpha_tree import AlphaTree
    from alphafair.fair_wrapper import FairWrapper
    from alphafair.results import load_runs
    from alphafair.workflow.audit import audit
    from alphafair.workflow.frontier import frontier
    from alphafair.workflow.repair import repair

__version__ = "0.3.0"
__all__ = [
    "AlphaFairError",
    "AlphaFairWarning",
    "AlphaTree",
    "FairWrapper",
    "audit",
    "frontier",
    "load_runs",
    "repair",
]

# Imported on first use, so that `alphafair --help` does not load scikit-learn.
_LAZY_MODULES = {
    "AlphaTree": "alphafair.alpha_tree",
    "FairWrapper": "alphafair.fair_wrapper",
    "audit": "alphafair.workflow.audit",
    "frontier": "alphafair.workflow.frontier",
    "load_runs": "alphafair.results",
    "repair": "alphafair.workflow.repair",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return getattr(import_module(_LAZY_MODULES[name]), name)
    raise AttributeError(f"module 'alphafair' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
