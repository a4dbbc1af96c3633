"""What one run is asked to do, as validated objects that can be sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from alphafair.baselines import Baseline
from alphafair.config_keys import wrapper_of
from alphafair.datasets import Dataset
from alphafair.experiment.blackbox import BlackBox
from alphafair.experiment.engines import Engine
from alphafair.metrics import MEASURED_RATES
from alphafair.model.settings import Settings
from alphafair.rates import Rate
from alphafair.results import CLIPPED, METRICS_COLUMNS, SUMMARY_COLUMNS, UNCLIPPED

_PATH_KEYS = ("dataset.path", "dataset.shift_to")


@dataclass(frozen=True)
class DataSource:
    name: str
    loader: Callable[..., Dataset]
    arguments: dict[str, Any]
    shift_to: tuple[str | int, ...] = ()
    rows: int | None = None


@dataclass(frozen=True)
class Spec:
    """One run: what to compute, where to compute it and where to put it.

    Attributes
    ----------
    config
        The same in plain values.
    blackbox
        None where the data comes with its scores.
    changed
        Those of its values that are not defaults, by dotted key.
    code
        A digest of the user's own code, for each section of the config that names some.
    own_folders
        Where that code may be.
    overwrite
        Whether a run in ``folder`` is replaced, and the user's own methods are fitted again.
    """

    config: dict[str, Any]
    source: DataSource
    blackbox: BlackBox | None
    settings: Settings
    baselines: dict[str, Baseline]
    engine: Engine
    changed: dict[str, Any]
    code: dict[str, str]
    own_folders: tuple[str, ...]
    save_predictions: bool
    overwrite: bool
    folder: Path = Path()

    @property
    def folds(self) -> int:
        return int(self.config["folds"])

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def wrapper(self) -> str | None:
        return wrapper_of(self.config)

    @property
    def protected(self) -> tuple[str, ...]:
        """The columns that the wrapper's rules may not read."""
        return tuple(self.config["wrapper"].get("protected", ()))

    @property
    def methods(self) -> list[str]:
        """All that the run measures, in the order of its tables."""
        return [CLIPPED, UNCLIPPED, *filter(None, [self.wrapper]), *self.baselines]

    @property
    def randomised(self) -> list[str]:
        """The methods whose output is the chance of a positive decision."""
        return [name for name, baseline in self.baselines.items() if baseline.randomised]

    @property
    def metric_options(self) -> dict[str, Any]:
        """What every method's metrics take from the wrapper's settings."""
        options = {"adverse": self.settings.adverse, "rates": own_rates(self.settings)}
        beta = self.config["criterion"].get("beta") if self.settings.name == "cvar" else None
        return options if beta is None else {**options, "beta": beta}


def own_rates(settings: Settings) -> list[Rate]:
    """The criterion's rates that runs do not always measure, named as their columns are."""
    rates = [each.rate for each in settings.constraints() if each.kind == "gap"]
    taken = (*METRICS_COLUMNS, *SUMMARY_COLUMNS)
    return [
        replace(rate, name=f"{rate.name}_gap") if rate.name in taken else rate
        for rate in rates
        if rate not in MEASURED_RATES
    ]


def aimed_column(settings: Settings) -> str:
    """The column of metrics.csv that the criterion optimises."""
    gaps = [each.rate.name for each in settings.constraints() if each.kind == "gap"]
    if own := own_rates(settings):
        return own[0].name
    if len(gaps) != 1 and settings.name in METRICS_COLUMNS:
        return settings.name
    return gaps[0] if gaps else "log_loss"


def without_folders(settings: dict[str, Any]) -> dict[str, Any]:
    """Settings by dotted key, with files by their names alone, fit for a caption."""

    def short(value: Any) -> Any:
        if isinstance(value, list):
            return [short(item) for item in value]
        return PurePath(value).name if isinstance(value, str) else value

    return {key: short(value) if key in _PATH_KEYS else value for key, value in settings.items()}
