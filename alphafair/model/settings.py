"""How a wrapper is to be fitted. The commands, the runner and the classes all come through here."""

from dataclasses import dataclass, replace

import numpy as np

from alphafair.core.constraint import Constraint
from alphafair.core.correction import NO_CLIP
from alphafair.core.criterion import Criterion, PaperCriterion
from alphafair.core.paper.leaves import EDGES, SCORINGS
from alphafair.core.splitting import MIN_LEAF_ROWS
from alphafair.criteria import EqualOpportunity
from alphafair.errors import AlphaFairError, require_choice, require_number
from alphafair.rates import SELECTION

METHODS = ("guarded", *SCORINGS)
MAX_ITERATIONS = 4_096
MAX_TREES = 256
PAPER_CLIP = 1.0
STEPS_OF_ONE_TREE = 32
STEPS_IN_A_CHAIN = 8


@dataclass(frozen=True)
class Settings:
    """Everything about a fit but its rows.

    Attributes
    ----------
    iterations
        The most steps of growth in each tree. None is 32 for one tree, and 8 in a chain.
    threshold
        A score above it is a positive decision. With ``select``, the caller sets it to the score
        that selects that share, and the repair keeps that volume.
    clip
        The paper's B, or None for the method's default.
    seed
        Breaks ties in the proxy.
    costs
        The prices of a false positive and a false negative, or None for those that the threshold
        implies.
    adverse
        Whether a positive decision is the bad one for the person.
    edges
        For the paper's scorings: e⁺ and e⁻ as in its equations, or as in the authors' code.
    """

    criteria: tuple[Criterion, ...]
    method: str = "guarded"
    iterations: int | None = None
    threshold: float = 0.5
    clip: float | None = None
    proxy: bool = False
    seed: int = 0
    blind: bool = False
    trees: int = 1
    select: float | None = None
    costs: tuple[float, float] | None = None
    adverse: bool = False
    min_leaf: int = MIN_LEAF_ROWS
    edges: str = "paper"

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("edges", self.edges, list(EDGES))
        _require_count("trees", self.trees, 1, MAX_TREES)
        _require_count("iterations", self.steps, 0, MAX_ITERATIONS)
        _require_count("min_leaf", self.min_leaf, 1, 10**9)
        require_number("threshold", self.threshold, lambda cut: 0 < cut < 1, "between 0 and 1")
        if self.select is not None:
            wanted = "a share between 0 and 1 (0.2 is the top fifth)"
            require_number("select", self.select, lambda share: 0 < share < 1, wanted)
        if self.clip is not None:
            wanted = f"from 0.001 to {NO_CLIP:g}"
            require_number("clip", self.clip, lambda clip: 0.001 <= clip <= NO_CLIP, wanted)
        if self.costs is not None:
            if np.shape(self.costs) != (2,):
                raise AlphaFairError(
                    "costs must be two prices, of a false positive and of a false negative, "
                    f"not {self.costs!r}."
                )
            for cost in self.costs:
                require_number("Each of costs", cost, lambda price: 0 < price < np.inf, "above 0")
        for name in ("proxy", "blind", "adverse"):
            if (value := getattr(self, name)) not in (True, False):
                raise AlphaFairError(f"{name} must be True or False, not {value!r}.")
        self._require_compatible()
        if not self.guarded:
            self._require_paper_recipe()

    def _require_compatible(self) -> None:
        if self.blind and self.proxy:
            raise AlphaFairError("blind predicts no group, and proxy does. Choose one.")
        if self.select is not None and self.costs is not None:
            raise AlphaFairError("select fixes the volume, and costs would move it. Choose one.")
        for criterion in self.criteria:
            if criterion.constraints(self.guarded, self.adverse):
                continue
            if len(self.criteria) > 1 or self.select is not None or self.costs is not None:
                raise AlphaFairError(
                    f"{criterion.name} mends probabilities, which other criteria, select and costs "
                    "would move again. Use it on its own."
                )

    def _require_paper_recipe(self) -> None:
        extensions = {
            "several criteria": len(self.criteria) > 1,
            "blind": self.blind,
            "trees": self.trees > 1,
            "select": self.select is not None,
            "costs": self.costs is not None,
        }
        for name, used in extensions.items():
            if used:
                raise AlphaFairError(f"The {self.method} scoring cannot take {name}. Use guarded.")
        (criterion,) = self.criteria
        if not isinstance(criterion, PaperCriterion):
            raise AlphaFairError(
                f"The {self.method} scoring has no recipe for {criterion.name}. "
                "Use guarded, or choose from cvar, eoo, sp."
            )
        if isinstance(criterion, EqualOpportunity):
            criterion.margin()
            if self.threshold != 0.5:
                raise AlphaFairError(
                    f"The paper's eoo recipe decides at 0.5, not at {self.threshold:g}. "
                    "Use guarded for another threshold."
                )

    @property
    def guarded(self) -> bool:
        return self.method == "guarded"

    @property
    def name(self) -> str:
        """The criteria's names, with commas between them."""
        return ",".join(criterion.name for criterion in self.criteria)

    @property
    def steps(self) -> int:
        if self.iterations is not None:
            return self.iterations
        return STEPS_OF_ONE_TREE if self.trees == 1 else STEPS_IN_A_CHAIN

    def constraints(self, n_attributes: int = 1) -> tuple[Constraint, ...]:
        """Each criterion's constraints on each attribute, and then any on the volume."""
        found: dict[object, Constraint] = {}
        for attribute in range(n_attributes):
            for criterion in self.criteria:
                for each in criterion.constraints(self.guarded, self.adverse):
                    # Two criteria may bound one gap, as eoo and equalized_odds do.
                    key = (each.rate, each.kind, attribute)
                    if key not in found or each.excess(found[key].bound):
                        found[key] = replace(each, attribute=attribute)
        volume = () if self.select is None else (Constraint(SELECTION, self.select, "volume"),)
        return (*found.values(), *volume)

    @property
    def tolerance(self) -> float | None:
        """The bound on the first gap, if the criteria bound any."""
        return next((each.bound for each in self.constraints() if each.kind == "gap"), None)

    @property
    def effective_clip(self) -> float | None:
        if self.clip is not None:
            return float(self.clip)
        return None if self.guarded else PAPER_CLIP


def _require_count(name: str, value: object, least: int, most: int) -> None:
    wanted = f"a whole number from {least} to {most:,}"
    require_number(name, value, lambda count: least <= count <= most and count.is_integer(), wanted)
