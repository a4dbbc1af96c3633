"""A run's folder: what it holds, and how to read it. See docs/reference/run-folder.md."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from alphafair.config_keys import flattened, wrapper_of
from alphafair.errors import AlphaFairError, first_line, listing, warn
from alphafair.metrics import MEASURED_RATES

FORMAT_VERSION = 1

CONFIG_FILE = "config.yaml"
METRICS_FILE = "metrics.csv"
SUMMARY_FILE = "summary.csv"
GROUPS_FILE = "groups.csv"
TIMINGS_FILE = "timings.csv"
PREDICTIONS_FILE = "predictions.parquet"
WRAPPERS_FOLDER = "wrappers"
FIGURE_FILES = ("figure.pdf", "figure.png")
# Written last, so a folder without it holds no finished run.
INFO_FILE = "run.json"

# Every run measures the black box under these two names, as if they were methods.
CLIPPED, UNCLIPPED = "blackbox", "unclipped"

GAPS = (*(rate.name for rate in MEASURED_RATES), "equalized_odds")
# A comparison of groups is noisy on one fold, so these are also measured on all folds at once.
POOLED = (*GAPS, "impact_ratio", "calibration")

# Every folder has the first columns. Later ones come after them, and read as NaN where absent.
_FIRST = ("cvar", "eoo", "sp", "md", "error", "log_loss", "kl", "auc", "selection_rate", "fpr")
_LATER = tuple(name for name in (*POOLED, "bound") if name not in _FIRST)
_FIRST_METRICS_COLUMNS = (
    *("dataset", "blackbox", "criterion", "method", "fold", "iteration", "split"),
    *_FIRST,
    *("group", "step", "shift"),
)
_FIRST_SUMMARY_COLUMNS = (
    "method",
    *(name + suffix for name in _FIRST for suffix in ("", "_std")),
    *(f"{name}_pooled" for name in POOLED if name in _FIRST),
    "folds",
)
METRICS = (*_FIRST, *_LATER)
METRICS_COLUMNS = (*_FIRST_METRICS_COLUMNS, *_LATER)
SUMMARY_COLUMNS = (
    *_FIRST_SUMMARY_COLUMNS,
    *(name + suffix for name in _LATER for suffix in ("", "_std")),
    *(f"{name}_pooled" for name in _LATER if name in POOLED),
)
GROUPS_COLUMNS = (
    *("method", "fold", "group", "rows"),
    *("log_loss", "error", "tpr", "fpr", "selection_rate", "mean_score"),
)
TIMINGS_COLUMNS = (
    *("method", "fold", "fit_seconds", "predict_seconds"),
    *("size", "reads_group", "tolerance"),
)
# Older folders lack these files.
LATER_TABLES = {GROUPS_FILE: GROUPS_COLUMNS, TIMINGS_FILE: TIMINGS_COLUMNS}

_TEXT_COLUMNS = ("dataset", "blackbox", "criterion", "method", "split", "group", "step", "shift")
# A spreadsheet would run a cell that starts so; the apostrophe is here to keep escaping reversible.
_FORMULA_START = r"^([=+\-@\t\r'])"


class _Named(msgspec.Struct):
    name: str


class _Config(msgspec.Struct):
    """The keys that readers may count on. Here and below, any others are let through."""

    dataset: _Named
    blackbox: _Named
    wrapper: _Named
    criterion: _Named
    baselines: dict[str, Any]
    folds: int
    seed: int


class _Rows(msgspec.Struct):
    title: str
    checksum: str
    rows: int


class _Data(_Rows):
    groups: list[str]


class _Shift(_Rows):
    name: str
    same_data: bool


class _Fold(msgspec.Struct):
    fold: int
    iterations: int
    stop_reason: str
    tolerance_met: bool | None
    notes: list[str]
    group_rows: list[int]
    group_positives: list[int]


class _Skip(msgspec.Struct):
    method: str
    fold: int
    reason: str


class _Info(msgspec.Struct):
    versions: dict[str, str]
    data: _Data
    shifts: list[_Shift]
    changed: dict[str, Any]
    folds: list[_Fold]
    skips: list[_Skip]
    rates: dict[str, str] = {}
    files: dict[str, str] = {}
    measure: str = ""


@dataclass(frozen=True)
class Run:
    """One finished run. docs/reference/run-folder.md lists the keys and columns.

    Attributes
    ----------
    config, info
        The contents of config.yaml and run.json.
    metrics
        A row for each method, fold, iteration and set of rows.
    summary
        A row for each method, on the test rows at its last iteration.
    groups
        The same for each method, fold and group. Empty if the folder has no groups.csv.
    timings
        A row for each fitted method and fold. Empty if the folder has no timings.csv.
    """

    folder: Path
    config: dict[str, Any]
    info: dict[str, Any]
    metrics: pd.DataFrame
    summary: pd.DataFrame
    groups: pd.DataFrame = field(default_factory=pd.DataFrame)
    timings: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def wrapper(self) -> str | None:
        """The wrapper's name, or None if only baselines ran."""
        return wrapper_of(self.config)

    @property
    def measure(self) -> str:
        """The column that the run's criterion optimises."""
        return str(self.info.get("measure") or self.config["criterion"]["name"])

    @property
    def own_rates(self) -> dict[str, str]:
        """The column and the title of each rate that a criterion of the user's own added."""
        return dict(self.info.get("rates", {}))

    def wrapper_path(self, fold: int) -> Path:
        """The wrapper fitted in a fold, counting from 0."""
        return wrapper_path(self.folder, fold)


def wrapper_path(folder: Path, fold: int) -> Path:
    return folder / WRAPPERS_FOLDER / f"fold-{fold}.json"


def load_run(folder: str | os.PathLike[str]) -> Run:
    """Read a run's folder, refusing one that is unfinished, damaged or from a later release."""
    path = Path(folder).expanduser()
    if not (path / INFO_FILE).is_file():
        raise AlphaFairError(f"{folder} holds no finished run: it has no {INFO_FILE}.")
    try:
        info = json.loads((path / INFO_FILE).read_bytes())
        if info["format_version"] > FORMAT_VERSION:
            raise AlphaFairError(
                f"The run in {folder} has format {info['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade alphafair."
            )
        metrics = _read_table(path / METRICS_FILE, _FIRST_METRICS_COLUMNS, METRICS_COLUMNS)
        summary = _read_table(path / SUMMARY_FILE, _FIRST_SUMMARY_COLUMNS, SUMMARY_COLUMNS)
        config = read_config(path)
        msgspec.convert(info, _Info)
        msgspec.convert(config, _Config)
        methods = {*metrics["method"], CLIPPED, UNCLIPPED, wrapper_of(config) or CLIPPED}
        if not methods == set(metrics["method"]) == set(summary["method"]):
            raise ValueError(f"{METRICS_FILE} and {SUMMARY_FILE} do not list the run's methods")
        if len(summary) > len(methods):
            raise ValueError(f"{SUMMARY_FILE} lists a method twice")
        tables = {METRICS_FILE: metrics, SUMMARY_FILE: summary}
        # In a folder that does not list it, a file of such a name is the user's.
        for name in LATER_TABLES.keys() & info.get("files", {}):
            tables[name] = _read_table(path / name, LATER_TABLES[name], LATER_TABLES[name])
        for name in tables:
            content, recorded = (path / name).read_bytes(), info.get("files", {}).get(name)
            # git may have given the file Windows's line ends.
            if recorded not in (None, *map(checksum, (content, content.replace(b"\r\n", b"\n")))):
                raise ValueError(f"{name} has changed since {INFO_FILE} recorded its checksum")
        later = (tables.get(name, pd.DataFrame()) for name in LATER_TABLES)
        return Run(path, config, info, metrics, summary, *later)
    except AlphaFairError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError, msgspec.DecodeError) as error:
        raise AlphaFairError(
            f"The run in {folder} is damaged ({first_line(error)}). "
            "Run it again, or remove the folder."
        ) from error


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_config(folder: Path) -> dict[str, Any]:
    return msgspec.yaml.decode((folder / CONFIG_FILE).read_bytes(), type=dict[str, Any])


def find_runs(directory: str | os.PathLike[str]) -> list[Run]:
    """Every finished run in or below a folder, in the order of their paths.

    One that cannot be read is left out with a warning, as long as there is another.
    """
    root = Path(directory).expanduser()
    if not root.is_dir():
        raise AlphaFairError(f"There is no folder {directory}. Name one that holds runs.")
    folders = sorted(marker.parent for marker in root.rglob(INFO_FILE))
    # Other tools write files named run.json too.
    ours = [f for f in folders if (f / METRICS_FILE).exists() or (f / WRAPPERS_FOLDER).exists()]
    runs, faults = [], []
    for folder in ours:
        try:
            runs.append(load_run(folder))
        except AlphaFairError as fault:
            faults.append(fault)
    if faults and not runs:
        raise faults[0]
    for reason in faults:
        warn(f"A run is left out. {reason}")
    return runs


def load_runs(folder: str | os.PathLike[str]) -> pd.DataFrame:
    """Every finished run in or below a folder, as one table.

    Parameters
    ----------
    folder : str or path
        A run's folder, or one that holds runs at any depth.

    Returns
    -------
    DataFrame
        The rows of every metrics.csv. ``run`` is the run's folder, and ``final`` marks each
        method's last iteration. Its test rows have the gaps of all folds together, such as
        ``eoo_pooled``. Each config key has a column, such as ``seed`` or ``wrapper.clip``, which
        is missing for a run without that key. Lists become tuples, so that rows can be grouped by
        them.
    """
    if not (runs := find_runs(folder)):
        raise AlphaFairError(f"{folder} holds no finished run.")
    settings = pd.DataFrame(
        [{key: _hashable(value) for key, value in flattened(run.config).items()} for run in runs],
        index=[str(run.folder) for run in runs],
    )
    settings["wrapper"] = settings["wrapper.name"]
    return metrics_of(runs).join(settings, on="run")


def metrics_of(runs: Sequence[Run]) -> pd.DataFrame:
    """The table of ``load_runs``, without the columns of config keys."""
    rows = pd.concat([run.metrics.assign(run=str(run.folder)) for run in runs], ignore_index=True)
    last = rows.groupby(["run", "method", "fold"])["iteration"].transform("max")
    pooled = pd.concat(
        run.summary.filter(regex="^method$|_pooled$").assign(run=str(run.folder)) for run in runs
    )
    return rows.assign(final=rows["iteration"] == last).merge(
        pooled.assign(split="test", final=True), how="left", on=["run", "method", "split", "final"]
    )


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        value = list(value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value


def table_text(table: pd.DataFrame) -> str:
    """A table as the CSV text that ``load_run`` reads."""
    escaped = {
        name: table[name].astype("str").str.replace(_FORMULA_START, r"'\1", regex=True)
        for name in _TEXT_COLUMNS
        if name in table
    }
    return table.assign(**escaped).to_csv(index=False, lineterminator="\n")


def _read_table(path: Path, required: tuple[str, ...], columns: tuple[str, ...]) -> pd.DataFrame:
    kinds = dict.fromkeys(columns, "float64")
    kinds |= dict.fromkeys(_TEXT_COLUMNS, "str")
    kinds |= dict.fromkeys(("fold", "folds", "iteration", "rows"), "int64") | {
        "reads_group": "bool"
    }
    table = pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=[""])
    if missing := [name for name in required if name not in table]:
        raise ValueError(f"{path.name} lacks the columns {listing(missing, 3)}")
    for name in _TEXT_COLUMNS:
        if name in table:
            table[name] = table[name].str.removeprefix("'")
    # Older folders hold an AUC for randomised methods, which are those without a log-loss.
    if "auc" in table:
        table.loc[table["log_loss"].isna(), table.columns.isin(["auc", "auc_std"])] = float("nan")
    return table.reindex(columns=list(dict.fromkeys([*columns, *table])))
