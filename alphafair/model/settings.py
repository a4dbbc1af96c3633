"""How a wrapper is to be fitted. The commands, the runner and the classes all come through here."""

from dataclasses import dataclass

from alphafair.core.correction import NO_CLIP
from alphafair.core.criterion import Criterion, PaperCriterion
from alphafair.core.paper.leaves import SCORINGS
from alphafair.criteria import EqualOpportunity
from alphafair.errors import AlphaFairError, require_choice, require_number

METHODS = ("guarded", *SCORINGS)
MAX_ITERATIONS = 4_096
PAPER_CLIP = 1.0


@dataclass(frozen=True)
class Settings:
    """``clip`` is the paper's B, or None for the method's default. ``seed`` is the proxy's."""

    criterion: Criterion
    method: str = "guarded"
    iterations: int = 32
    threshold: float = 0.5
    clip: float | None = None
    proxy: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_number(
            "iterations",
            self.iterations,
            lambda count: 0 <= count <= MAX_ITERATIONS and count.is_integer(),
            f"a whole number from 0 to {MAX_ITERATIONS:,}",
        )
        require_number("threshold", self.threshold, lambda cut: 0 < cut < 1, "between 0 and 1")
        if self.clip is not None:
            wanted = f"from 0.001 to {NO_CLIP:g}"
            require_number("clip", self.clip, lambda clip: 0.001 <= clip <= NO_CLIP, wanted)
        if self.proxy not in (True, False):
            raise AlphaFairError(f"proxy must be True or False, not {self.proxy!r}.")
        if not self.guarded:
            self._require_paper_recipe()

    def _require_paper_recipe(self) -> None:
        if not isinstance(self.criterion, PaperCriterion):
            raise AlphaFairError(
                f"The {self.method} scoring has no recipe for {self.criterion.name}. "
                "Use guarded, or choose from cvar, eoo, sp."
            )
        if isinstance(self.criterion, EqualOpportunity):
            self.criterion.margin()
            if self.threshold != 0.5:
                raise AlphaFairError(
                    f"The paper's eoo recipe decides at 0.5, not at {self.threshold:g}. "
                    "Use guarded for another threshold."
                )

    @property
    def guarded(self) -> bool:
        return self.method == "guarded"

    @property
    def tolerance(self) -> float | None:
        return self.criterion.allowed_gap(self.guarded)

    @property
    def effective_clip(self) -> float | None:
        if self.clip is not None:
            return float(self.clip)
        return None if self.guarded else PAPER_CLIP
