"""A frontier's menu of repairs: the rows of its table, and the line to take."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from alphafair.core.constraint import ROUNDING, Constraint, Criterion
from alphafair.criteria.gaps import FOUR_FIFTHS, GUARDED_TOLERANCE
from alphafair.model.storage import dumps
from alphafair.rates import Rate, favourable_rate
from alphafair.reports.audit.as_json import json_number
from alphafair.reports.audit.findings import Findings, RepairFindings
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.means import NO_CHANGE, Estimate, worst

RATIO = "impact_ratio"


class Alternative(NamedTuple):
    """One line of a menu. ``criteria`` hold its limits, and are empty for no repair."""

    file: str
    criteria: tuple[Criterion, ...]
    findings: Findings

    @property
    def repair(self) -> RepairFindings:
        return cast(RepairFindings, self.findings.repair)

    @property
    def reached(self) -> tuple[float | None, ...]:
        return self.repair.wrapper.fitted.reached

    @property
    def content(self) -> bytes:
        return dumps(self.repair.wrapper).encode()


@dataclass(frozen=True)
class Menu:
    """``findings`` are about the original scores. ``left_out`` says why a limit has no line."""

    findings: Findings
    criteria: tuple[Criterion, ...]
    alternatives: tuple[Alternative, ...]
    left_out: tuple[str, ...]
    features: tuple[str, ...]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The rows of frontier.csv. Users' scripts depend on these columns."""
        return [_row(self, each) for each in self.alternatives]

    @property
    def _bounded(self) -> dict[str, Constraint]:
        """The tightest constraint on each figure, by its column."""
        return {
            RATIO if each.kind == "ratio" else each.rate.name: each
            for criterion in self.criteria
            for each in criterion.constraints(True, self.findings.adverse)
        }

    @property
    def measures(self) -> dict[str, str]:
        """The title of each figure that the criteria bound, by its column."""
        return {
            name: "impact ratio" if name == RATIO else f"gap in {each.rate.title}"
            for name, each in self._bounded.items()
        }

    @property
    def shown_measures(self) -> dict[str, str]:
        """Whatever the criteria, a reviewer asks for the impact ratio."""
        return self.measures | {RATIO: "impact ratio"}

    @property
    def usual_limits(self) -> dict[str, float]:
        """Those of `fit`, or the menu's tightest where they are looser."""
        return {
            name: min(each.bound, FOUR_FIFTHS)
            if name == RATIO
            else max(each.bound, GUARDED_TOLERANCE)
            for name, each in self._bounded.items()
        }

    def limits(self, alternative: Alternative) -> dict[str, float]:
        """Each criterion's bound, by its column. With several gaps, each column names its own."""
        several = sum(each.name != RATIO for each in self.criteria) > 1
        bounds = {
            each.name: each.constraints(True, False)[0].bound for each in alternative.criteria
        }
        limits = {}
        for name in (each.name for each in self.criteria):
            tolerance = f"tolerance_{name}" if several else "tolerance"
            limits["min_ratio" if name == RATIO else tolerance] = bounds.get(name, np.nan)
        return limits

    def shortfall(self, line: int) -> float:
        """The most by which a line's held-out figures miss the `usual_limits`, or 0."""
        misses = [0.0]
        for name, limit in self.usual_limits.items():
            if (value := self.rows[line][name]) is None:
                return np.inf
            misses.append((limit - value if name == RATIO else value - limit) - ROUNDING)
        return max(misses)

    def is_free(self, line: int) -> bool:
        """Whether a line's cost is not clearly above that of no repair. That needs outcomes."""
        least = self.rows[line].get("cost_change_low")
        return least is not None and least <= 0

    @property
    def advised(self) -> int:
        """Of the lines without a shortfall, the tightest that is free, or else the loosest.

        Only lines that clearly help count. If all fall short, it is the one that comes nearest.
        """
        helpful = [at for at, row in enumerate(self.rows) if row["verdict"] in ("met", "improved")]
        enough = [line for line in (0, *helpful) if not self.shortfall(line)]
        if not enough:
            return min(helpful, key=self.shortfall, default=0)
        return max(filter(self.is_free, enough), default=enough[0])


def _figure(found: Estimates, rate: Rate, kind: str) -> Estimate:
    """Tiny groups count only if they clearly make it worse, or one person could set every line."""
    whole, large = (
        found.disparity(rate, found.sides[-1], kind, groups=x) for x in (None, found.large(rate))
    )
    worse = whole.low > large.value if kind == "gap" else whole.high < large.value
    return whole if worse or not large.defined else large


def _row(menu: Menu, alternative: Alternative) -> dict[str, Any]:
    findings, repair, first = alternative.findings, alternative.repair, alternative.findings.first
    side = first.sides[-1]
    figures = menu.limits(alternative) | {"volume": first.overall("volume", side).value}
    turned = first.values("raised", "change") + first.values("lowered", "change")
    figures["turned"] = turned.sum() / findings.rows if first.moved else 0.0
    estimates = {}
    if repair.price is not None:
        figures |= {name: first.overall(name, side).value for name in ("error", "auc", "cost")}
        estimates["cost_change"] = first.overall("cost", "change") if first.moved else NO_CHANGE
    for rate in first.rates:
        estimates[rate.name] = worst(
            _figure(each.judged, rate, "gap") for each in findings.attributes
        )
    favourable = favourable_rate(findings.adverse)
    ratios = (_figure(each.judged, favourable, "ratio") for each in findings.attributes)
    estimates[RATIO] = worst(ratios, np.min)
    for name, each in estimates.items():
        figures |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    wrapper = repair.wrapper
    trees = wrapper.labelled_trees if wrapper.changed else []
    return {
        "wrapper": alternative.file,
        "verdict": repair.verdict.outcome if alternative.criteria else "unrepaired",
        **{name: json_number(value) for name, value in figures.items()},
        "rules": sum(len(wrapper.trees[at].leaves) for at in trees),
        "held_out": repair.held_out,
        "checksum": hashlib.sha256(alternative.content).hexdigest(),
    }
