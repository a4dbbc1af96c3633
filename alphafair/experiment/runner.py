"""Carry out runs one after another, and join each one's folds into its files."""

import json
import time
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from alphafair import results
from alphafair.atomic import write_text
from alphafair.datasets import Dataset
from alphafair.errors import AlphaFairError, warn
from alphafair.experiment.engines import Engine, FoldMap
from alphafair.experiment.fold import FoldResult, run_fold
from alphafair.experiment.folder import (
    archive,
    check_folder,
    checksums,
    reason_to_redo,
    receive,
)
from alphafair.experiment.memo import Memo, versions
from alphafair.experiment.scoring import load_data
from alphafair.experiment.spec import DataSource, Spec, aimed_column, own_rates, without_folders
from alphafair.metrics import evaluate, group_means, row_losses
from alphafair.reports.experiment.progress_figure import draw_run
from alphafair.results import METRICS, METRICS_COLUMNS, POOLED, SUMMARY_COLUMNS


@dataclass(frozen=True)
class Outcome:
    """The ``folder`` of a finished run, or else its ``failure``.

    ``is_mistake`` says that the failure lies in the command or the data.
    """

    folder: Path | None = None
    reused: bool = False
    failure: str = ""
    is_mistake: bool = False
    warnings: tuple[str, ...] = ()


class Runner(ExitStack):
    """Use it in a ``with`` block. ``on_fold`` is called as each fold ends."""

    def __init__(self, on_fold: Callable[[], object] = lambda: None) -> None:
        super().__init__()
        self._on_fold = on_fold
        self._engine: tuple[Engine, FoldMap] | None = None
        # Only the latest data is held, so that a sweep needs no more memory than its largest run.
        self._loaded: tuple[DataSource, Dataset | AlphaFairError] | None = None

    def run(self, spec: Spec) -> bool:
        """Return whether the run was found finished."""
        start, folder = time.perf_counter(), spec.folder
        check_folder(spec)
        data = self._data(spec.source)
        provenance = _provenance(data)
        if not spec.overwrite and (folder / results.INFO_FILE).exists():
            if not (reason := reason_to_redo(spec, provenance)):
                return True
            kept = f"The earlier one is kept there, in {archive(folder).name}."
            warn(f"Redoing the run in {folder}, as {reason}. {kept}")
        folds = self._folds(spec, data)
        info = _info(spec, provenance, folds)
        info["timings"]["elapsed"] = round(time.perf_counter() - start, 3)
        for message in info["warnings"]:
            warn(message)
        with TemporaryDirectory(prefix="alphafair-") as name:
            scratch = Path(name)
            _write(scratch, spec, folds, info)
            # Drawn from the saved files, as `alphafair plot` would draw it.
            draw_run(results.load_run(scratch))
            _write_info(scratch, {**info, "files": checksums(scratch)})
            with Memo(None, (str(folder.resolve()),)).lock("outputs"):
                # Another process may have taken the folder meanwhile.
                check_folder(spec)
                receive(folder, scratch)
        return False

    def _data(self, source: DataSource) -> Dataset:
        if self._loaded is None or self._loaded[0] != source:
            self._loaded = None
            try:
                self._loaded = (source, load_data(source))
            except AlphaFairError as error:
                # Remembered, so that a sweep waits for a failing download only once.
                self._loaded = (source, error)
        if isinstance(self._loaded[1], AlphaFairError):
            raise self._loaded[1]
        return self._loaded[1]

    def _folds(self, spec: Spec, data: Dataset) -> list[FoldResult]:
        if self._engine is None or self._engine[0] != spec.engine:
            self._engine = None
            self.close()
            self._engine = (spec.engine, self.enter_context(spec.engine.started()))
        memo = Memo(spec.engine.cache(), (versions(),))
        fold_map, outcomes = self._engine[1], {}
        for fold, outcome in fold_map(partial(run_fold, spec, memo), data, spec.folds):
            outcomes[fold] = outcome
            self._on_fold()
        folds = [outcomes[fold] for fold in sorted(outcomes)]
        for outcome in folds:
            if isinstance(outcome, AlphaFairError):
                raise outcome
        return folds


def attempt(spec: Spec, runner: Runner | None = None) -> Outcome:
    """Do a run. A failure is returned and not raised, so that it stops no other run."""
    with warnings.catch_warnings(record=True) as caught, Runner() as own:
        try:
            reused = (runner or own).run(spec)
            outcome = Outcome(spec.folder, reused)
        except (AlphaFairError, OSError) as error:
            outcome = Outcome(failure=str(error), is_mistake=True)
        except BrokenExecutor:
            killed = "A worker process was killed, most likely for lack of memory. Lower n_jobs."
            outcome = Outcome(failure=killed)
        except Exception as error:
            # submitit's signal handler raises this at the time limit, and must see it again.
            if type(error).__name__ == "UncompletedJobError":
                raise
            outcome = Outcome(failure=traceback.format_exc().rstrip())
    return replace(outcome, warnings=tuple(str(item.message) for item in caught))


def _write(folder: Path, spec: Spec, folds: list[FoldResult], info: dict[str, Any]) -> None:
    metrics, predictions = _metrics_table(spec, folds), pd.concat(fold.test for fold in folds)
    tables = {
        results.METRICS_FILE: metrics,
        results.SUMMARY_FILE: _summary_table(spec, folds, metrics, predictions),
        results.GROUPS_FILE: pd.concat(table for f in folds for table in _group_tables(spec, f)),
        results.TIMINGS_FILE: pd.DataFrame(
            [row for fold in folds for row in fold.timings], columns=results.TIMINGS_COLUMNS
        ).astype({"size": "Int64"}),
    }
    for name, table in tables.items():
        write_text(folder / name, results.table_text(table))
    write_text(folder / results.CONFIG_FILE, msgspec.yaml.encode(spec.config).decode())
    for fold in folds if spec.wrapper else ():
        write_text(results.wrapper_path(folder, fold.fold), fold.wrapper_json)
    if spec.save_predictions:
        predictions.sort_values("row").to_parquet(folder / results.PREDICTIONS_FILE, index=False)
    _write_info(folder, info)


def _write_info(folder: Path, info: dict[str, Any]) -> None:
    write_text(folder / results.INFO_FILE, json.dumps(info, indent=2, ensure_ascii=False) + "\n")


def _provenance(data: Dataset) -> dict[str, Any]:
    """The entries of run.json that tell a run's data from any other."""

    def described(table: Dataset) -> dict[str, Any]:
        return {"title": table.title, "checksum": table.checksum, "rows": len(table.labels)}

    return {
        "data": {**described(data), "groups": list(data.grouping.names)},
        "shifts": [
            {"name": name, **described(table), "same_data": table.checksum == data.checksum}
            for name, table in data.shifts.items()
        ],
    }


def _info(spec: Spec, provenance: dict[str, Any], folds: list[FoldResult]) -> dict[str, Any]:
    """The content of run.json."""
    seconds = {step: round(sum(f.seconds[step] for f in folds), 3) for step in folds[0].seconds}
    return {
        "format_version": results.FORMAT_VERSION,
        "versions": versions(),
        "code": spec.code,
        **provenance,
        "changed": without_folders(spec.changed),
        "measure": aimed_column(spec.settings),
        "rates": {rate.name: rate.title for rate in own_rates(spec.settings)},
        "randomised": spec.randomised,
        "folds": [fold.facts for fold in folds],
        "skips": [
            {"method": method, "fold": fold.fold, "reason": reason}
            for fold in folds
            for method, reason in fold.skips.items()
        ],
        "warnings": list(dict.fromkeys(message for fold in folds for message in fold.warnings)),
        "blackboxes_trained": sum(fold.seconds["training"] > 0 for fold in folds),
        "timings": seconds,
    }


def _metrics_table(spec: Spec, folds: Sequence[FoldResult]) -> pd.DataFrame:
    records = pd.DataFrame([record for fold in folds for record in fold.records])
    names = {key: spec.config[key]["name"] for key in ("dataset", "blackbox", "criterion")}
    own = [rate.name for rate in own_rates(spec.settings)]
    return records.assign(**names).reindex(columns=[*METRICS_COLUMNS, *own])


def _summary_table(
    spec: Spec, folds: Sequence[FoldResult], metrics: pd.DataFrame, predictions: pd.DataFrame
) -> pd.DataFrame:
    last = metrics[metrics["split"] == "test"].drop_duplicates(["method", "fold"], keep="last")
    own, rows = [rate.name for rate in own_rates(spec.settings)], []
    thresholds = np.array([fold.threshold for fold in folds])
    for method in (name for name in spec.methods if name in predictions):
        # A baseline has no output in a fold that it declined.
        values, tested = last[last["method"] == method], predictions.dropna(subset=method)
        pooled = evaluate(
            tested["label"].to_numpy(),
            tested[method].to_numpy(),
            tested["group"].cat.codes.to_numpy(np.int64),
            len(tested["group"].cat.categories),
            threshold=thresholds[tested["fold"]],
            randomised=method in spec.randomised,
            **spec.metric_options,
        )
        rows.append(
            {
                "method": method,
                **{name: values[name].mean() for name in (*METRICS, *own)},
                **{f"{name}_std": values[name].std() for name in (*METRICS, *own)},
                **{f"{name}_pooled": pooled[name] for name in (*POOLED, *own)},
                "folds": len(values),
            }
        )
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*SUMMARY_COLUMNS, *rows[0]])))


def _group_tables(spec: Spec, fold: FoldResult) -> Iterator[pd.DataFrame]:
    """For each method, a row for each group, on the test rows at the last iteration."""
    labels, group = fold.test["label"].to_numpy(np.float64), fold.test["group"].cat
    codes, names = group.codes.to_numpy(np.int64), group.categories
    mean = partial(group_means, groups=codes, n_groups=len(names))
    rows = np.bincount(codes, minlength=len(names))
    for method in (name for name in spec.methods if name in fold.test):
        output, randomised = fold.test[method].to_numpy(), method in spec.randomised
        selected = output if randomised else (output > fold.threshold).astype(np.float64)
        columns = {
            "log_loss": np.nan if randomised else mean(row_losses(labels, output)),
            "error": mean(np.abs(labels - selected)),
            "tpr": mean(selected, weights=labels),
            "fpr": mean(selected, weights=1.0 - labels),
            "selection_rate": mean(selected),
            "mean_score": mean(output),
        }
        where = {"method": method, "fold": fold.fold, "group": names, "rows": rows}
        yield pd.DataFrame(where | columns)
