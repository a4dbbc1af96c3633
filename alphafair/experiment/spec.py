"""What one run is asked to do, as validated objects that can be sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from alphafair.baselines import Baseline
from alphafair.datasets import Dataset
from alphafair.experiment.blackbox import BlackBox
from alphafair.metrics import MEASURED_RATES
from alphafair.model.settings import Settings
from alphafair.rates import Rate
from alphafair.results import METRICS_COLUMNS, SUMMARY_COLUMNS


@dataclass(frozen=True)
class DataSource:
    name: str
    loader: Callable[..., Dataset]
    arguments: dict[str, Any]
    shift_to: tuple[str | int, ...] = ()


@dataclass(frozen=True)
class Spec:
    """One run.

    ``config`` says the same in plain values, and is the run's identity. ``changed`` has those
    that are not defaults, by dotted key.
    """

    config: dict[str, Any]
    source: DataSource
    blackbox: BlackBox
    settings: Settings
    baselines: dict[str, Baseline]
    clip_for_baselines: bool
    folds: int
    seed: int
    changed: dict[str, Any] = field(default_factory=dict)

    @property
    def own_rates(self) -> list[Rate]:
        """The criterion's rates that runs do not always measure, named as their columns are."""
        rates = [each.rate for each in self.settings.constraints() if each.kind == "gap"]
        taken = (*METRICS_COLUMNS, *SUMMARY_COLUMNS)
        return [
            replace(rate, name=f"{rate.name}_gap") if rate.name in taken else rate
            for rate in rates
            if rate not in MEASURED_RATES
        ]

    @property
    def metric_options(self) -> dict[str, Any]:
        """Every method is measured at the wrapper's threshold, and at its criterion's β."""
        options: dict[str, Any] = {
            "threshold": self.settings.threshold,
            "adverse": self.settings.adverse,
            "rates": self.own_rates,
        }
        if "beta" in self.config["criterion"]:
            options["beta"] = self.config["criterion"]["beta"]
        return options
