"""What the growers ask of a fairness criterion."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from alphafair.arrays import Floats, Ints
from alphafair.core.constraint import Constraint
from alphafair.core.sample import Sample
from alphafair.rates import Rate

Targets = Callable[[Ints], Floats]


@runtime_checkable
class Criterion(Protocol):
    @property
    def name(self) -> str: ...

    def constraints(self, guarded: bool, adverse: bool) -> tuple[Constraint, ...]:
        """The constraints on one attribute. A criterion about probabilities has none."""
        return ()


@runtime_checkable
class PaperCriterion(Criterion, Protocol):
    """A criterion for which the paper has a recipe."""

    @property
    def rate(self) -> Rate | None:
        """What the groups are compared on, or None for their log-loss."""

    def groups_to_grow(self, values: Floats, start: Floats, shares: Floats) -> list[int] | str:
        """Groups in order of need, or why growth ends. ``start`` is ``values`` at iteration 0."""

    def targets(self, sample: Sample, clip: float, start: Floats) -> Targets:
        """A function from one group's counted rows to their target η_t."""
