"""The fairness criteria. Each is one small class, which turns into constraints on a fit."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from alphafair.core.constraint import Criterion
from alphafair.criteria.gaps import (
    Calibration,
    EqualizedOdds,
    FalsePositiveRate,
    Gap,
    ImpactRatio,
    SelectionRate,
)
from alphafair.criteria.recipes import CVaR, EqualOpportunity, StatisticalParity
from alphafair.errors import AlphaFairError, require_choice
from alphafair.rates import Rate

__all__ = [
    "CRITERIA",
    "CVaR",
    "Calibration",
    "Criterion",
    "EqualOpportunity",
    "EqualizedOdds",
    "FalsePositiveRate",
    "Gap",
    "ImpactRatio",
    "Rate",
    "SelectionRate",
    "StatisticalParity",
    "parse_criteria",
]

CRITERIA: dict[str, type[Any]] = {
    kind().name: kind
    for kind in (
        CVaR,
        EqualOpportunity,
        StatisticalParity,
        SelectionRate,
        FalsePositiveRate,
        EqualizedOdds,
        ImpactRatio,
        Calibration,
    )
}

# A name, names with commas between them, a criterion, or a list of any of these.
Criteria = str | Criterion | Sequence[str | Criterion]
Tolerances = float | Sequence[float] | None


def parse_criteria(
    criteria: Criteria, tolerance: Tolerances = None, min_ratio: float | None = None
) -> tuple[Criterion, ...]:
    """The criteria as a user names them. ``tolerance`` is one for all the gaps, or one for each."""
    listed = criteria if isinstance(criteria, list | tuple) else [criteria]
    items: list[Any] = [
        part
        for item in listed
        for part in (item.lower().replace(" ", "").split(",") if isinstance(item, str) else [item])
    ]
    for item in items:
        if not isinstance(item, Criterion) or isinstance(item, type):
            require_choice("criterion", item, list(CRITERIA))
    names = [item if isinstance(item, str) else item.name for item in items]
    if not names or len(set(names)) < len(names):
        raise AlphaFairError(f"Name each criterion once, not {','.join(names) or 'none'}.")
    if min_ratio is not None and ImpactRatio.name not in items:
        raise AlphaFairError("min_ratio is for the criterion impact_ratio. Leave it out.")
    gaps = [item for item in items if isinstance(item, str) and issubclass(CRITERIA[item], Gap)]
    options = {name: [value] for name, value in tolerances_of(tolerance, gaps, names).items()}
    if min_ratio is not None:
        options[ImpactRatio.name] = [min_ratio]
    return tuple(
        CRITERIA[item](*options.get(item, [])) if isinstance(item, str) else item for item in items
    )


def tolerances_of(tolerance: Any, gaps: list[str], names: list[str]) -> dict[str, float]:
    if tolerance is None:
        return {}
    if not gaps:
        raise AlphaFairError(
            f"The criterion {','.join(names)} is no gap given by name, and takes no tolerance. "
            "Leave it out."
        )
    values: list[Any] = [tolerance] if isinstance(tolerance, Real | str) else list(tolerance)
    if len(values) not in (1, len(gaps)):
        raise AlphaFairError(
            f"There are {len(values)} tolerances for the gaps {','.join(gaps)}. "
            "Give one for all, or one for each."
        )
    return dict(zip(gaps, values * len(gaps), strict=False))
