"""The estimator's keywords that a stored wrapper was fitted with."""

from typing import Any

from alphafair.criteria import CRITERIA, Gap, ImpactRatio
from alphafair.errors import AlphaFairError
from alphafair.model.record import REMEMBERED
from alphafair.model.wrapper import FitRecord, Wrapper


def fitted_keywords(wrapper: Wrapper) -> dict[str, Any]:
    """The keywords of `AlphaTree` that a wrapper remembers."""
    record = wrapper.fitted
    volume = next((each.bound for each in record.constraints if each.kind == "volume"), None)
    return {
        **_criterion_keywords(record),
        **({"threshold": wrapper.threshold} if volume is None else {"select": volume}),
        **{option: getattr(record, field) for option, (field, _) in REMEMBERED.items()},
        "clip": record.clip,
        "proxy": wrapper.proxy is not None,
    }


def _criterion_keywords(record: FitRecord) -> dict[str, Any]:
    """``criterion``, ``tolerance`` and ``min_ratio`` as names and numbers, or else as objects."""
    try:
        stored = [CRITERIA[name](**options) for name, options in record.criteria.items()]
    except (KeyError, TypeError, AlphaFairError):  # one from outside the package
        return {"criterion": record.criterion, "tolerance": record.tolerance}
    gaps = [
        each.allowed_gap(record.method == "guarded") for each in stored if isinstance(each, Gap)
    ]
    tolerance = gaps if len(set(gaps)) > 1 else next(iter(gaps), None)
    min_ratio = next((each.min_ratio for each in stored if isinstance(each, ImpactRatio)), None)
    for name, options in record.criteria.items():
        defaults, others = vars(CRITERIA[name]()), options.keys() - {"tolerance", "min_ratio"}
        if any(options[key] != defaults.get(key) for key in others):
            return {"criterion": stored if len(stored) > 1 else stored[0]}
    return {"criterion": record.criterion, "tolerance": tolerance, "min_ratio": min_ratio}
