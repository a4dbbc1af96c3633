"""How a wrapper is to be fitted. The commands, the runner and the classes all come through here."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real

from alphafair.core.constraint import Constraint, Criterion, PaperCriterion
from alphafair.core.guarded.limits import Bounds
from alphafair.core.paper import EDGES, SCORINGS
from alphafair.core.splitting import MIN_LEAF_ROWS
from alphafair.criteria import EqualOpportunity
from alphafair.errors import AlphaFairError, require_number
from alphafair.options import (
    DEFAULT_LINES,
    DEFAULT_THRESHOLD,
    FLAG,
    DecisionOptions,
    FitOptions,
    count,
    directions,
    one_of,
    option,
)
from alphafair.rates import SELECTION

PAPER_CLIP = 1.0
STEPS_OF_ONE_TREE = 32
STEPS_IN_A_CHAIN = 8


@dataclass(frozen=True)
class Settings(FitOptions, DecisionOptions):
    """Everything about a fit but its rows: the user's options, and what follows from them.

    Attributes
    ----------
    threshold
        On the scale from 0 to 1. With ``select``, the caller sets it to the score that selects
        that share, and the repair keeps that volume.
    seed
        Breaks ties in the proxy.
    """

    criteria: tuple[Criterion, ...]
    _: KW_ONLY
    threshold: float = DEFAULT_THRESHOLD
    seed: int = 0
    # Only an experiment's config sets these three.
    band: bool = option((), "", "Keep the share selected near what it was.", FLAG, default=True)
    min_leaf: int = option(
        (), "N", "The fewest rows in a leaf.", count(1, 10**9), default=MIN_LEAF_ROWS
    )
    edges: str = option(
        (),
        "NAME",
        "e⁺ and e⁻ as in the paper's equations, or as in the authors' code.",
        one_of(*EDGES),
        default="paper",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number("threshold", self.threshold, lambda cut: 0 < cut < 1, "between 0 and 1")
        self._require_compatible()
        self._require_bounds_that_act()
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

    def _require_bounds_that_act(self) -> None:
        """A bound that was asked for is kept or refused, and never ignored."""
        if self.method == "scorecard":
            if not self.constraints():
                raise AlphaFairError(f"A scorecard cannot mend {self.name}. Use guarded.")
            if self.trees > 1:
                raise AlphaFairError("A scorecard has lines, not trees. Use guarded for a chain.")
        elif self.monotone or self.lines != DEFAULT_LINES:
            raise AlphaFairError(
                f"lines and monotone shape a scorecard, and the method here is {self.method}. "
                "Choose the method scorecard, or leave them out."
            )
        if self.only_help and not (self.guarded and self.constraints()):
            raise AlphaFairError(f"A {self.method} fit for {self.name} cannot take only_help.")
        if self.only_help and (self.select is not None or self.costs is not None):
            raise AlphaFairError(
                "With select or costs some decisions get worse, which only_help forbids. "
                "Give a threshold."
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
        """Whether the method is one of ours, and not the paper's."""
        return self.method not in SCORINGS

    @property
    def bounds(self) -> Bounds:
        """Scores have no decisions to protect, so only a scorecard is bounded for them."""
        decides = on_decisions(self.criteria)
        bounded = self.guarded and (decides or self.method == "scorecard")
        factor = self.max_move if bounded and isinstance(self.max_move, Real) else math.inf
        helps = (-1 if self.adverse else 1) if self.only_help else 0
        band = self.band and decides and self.costs is None and not self.only_help
        return Bounds(math.log(factor), helps, band)

    @property
    def directions(self) -> dict[str, str]:
        return directions(self.monotone)

    @property
    def name(self) -> str:
        """The criteria's names, with commas between them."""
        return ",".join(criterion.name for criterion in self.criteria)

    @property
    def needs_labels(self) -> bool:
        constraints = self.constraints()
        return not (self.guarded and constraints) or any(c.rate.needs_labels for c in constraints)

    def require_labels(self, given: bool) -> None:
        if self.needs_labels and not given:
            raise AlphaFairError(
                f"A {self.method} fit for {self.name} needs outcomes: name them with --label, or "
                "y. Without them, guarded can repair selection_rate, impact_ratio and sp."
            )

    @property
    def steps(self) -> int:
        if self.iterations is not None:
            return self.iterations
        if self.method == "scorecard":
            return self.lines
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


def on_decisions(criteria: tuple[Criterion, ...]) -> bool:
    """Whether any of the criteria limits a rate of decisions, and not only scores."""
    rates = (each.rate for criterion in criteria for each in criterion.constraints(True, False))
    return any(rate.quantity != "score" for rate in rates)


def default_method(options: FitOptions, criteria: tuple[Criterion, ...]) -> str:
    """The method of `fit` and `frontier`: a scorecard, unless the options ask for trees."""
    trees = options.trees is not None or options.iterations is not None or options.proxy
    asked = options.monotone or options.lines != DEFAULT_LINES
    return "scorecard" if not trees and (asked or on_decisions(criteria)) else "guarded"
