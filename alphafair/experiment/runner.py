"""Carry out runs one after another, sharing data and workers between them."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec

from alphafair import results
from alphafair.atomic import write_text
from alphafair.errors import AlphaFairError, warn
from alphafair.experiment.data import GroupedDataset, RunData, load_data
from alphafair.experiment.engines import Engine, FoldMap
from alphafair.experiment.fold import FoldResult, run_fold
from alphafair.experiment.folder import Destination, checksums
from alphafair.experiment.memo import Memo
from alphafair.experiment.spec import DataSource, Spec, measure_of, own_rates, without_folders
from alphafair.experiment.summary import (
    groups_table,
    metrics_table,
    predictions_table,
    summary_table,
)
from alphafair.experiment.versions import versions


@dataclass(frozen=True)
class Job:
    """What to compute, where to compute it and where to put it."""

    spec: Spec
    engine: Engine
    destination: Destination


class Runner(ExitStack):
    """Use it in a ``with`` block. ``on_fold`` is called as each fold ends."""

    def __init__(self, on_fold: Callable[[], object] = lambda: None) -> None:
        super().__init__()
        self._on_fold = on_fold
        self._engine: tuple[Engine, FoldMap] | None = None
        # Only the latest data is held, so that a sweep needs no more memory than its largest run.
        self._loaded: tuple[DataSource, RunData | AlphaFairError] | None = None

    def run(self, job: Job, draw: Callable[[results.Run], object]) -> bool:
        """Return whether the run was found finished. ``draw`` adds a figure to a run's folder."""
        start, spec, destination = time.perf_counter(), job.spec, job.destination
        destination.check(spec)
        data = self._data(spec.source)
        info = _provenance(spec, data)
        if not destination.overwrite and (destination.folder / results.INFO_FILE).exists():
            if not (reason := _reason_to_redo(job, info)):
                return True
            archive = destination.archive_other_release()
            kept = f" The earlier one is kept there, in {archive.name}." if archive else ""
            warn(f"Redoing the run in {destination.folder}, as {reason}.{kept}")
        folds = self._folds(job, data)
        info |= _findings(spec, folds)
        info["timings"]["elapsed"] = round(time.perf_counter() - start, 3)
        for message in info["warnings"]:
            warn(message)
        with TemporaryDirectory(prefix="alphafair-") as name:
            scratch = Path(name)
            _write(scratch, spec, folds, info)
            # Drawn from the saved files, as `alphafair plot` would draw it.
            draw(results.load_run(scratch))
            _write_info(scratch, {**info, "files": checksums(scratch)})
            with Memo(None, (str(destination.folder.resolve()),)).lock("outputs"):
                # Another process may have taken the folder meanwhile.
                destination.check(spec)
                destination.receive(scratch)
        return False

    def _data(self, source: DataSource) -> RunData:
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

    def _folds(self, job: Job, data: RunData) -> list[FoldResult]:
        if self._engine is None or self._engine[0] != job.engine:
            self._engine = None
            self.close()
            self._engine = (job.engine, self.enter_context(job.engine.started()))
        memo = Memo(job.engine.cache(), (versions(),))
        fold_map, outcomes = self._engine[1], {}
        for fold, outcome in fold_map(partial(_attempt, job.spec, memo), data, job.spec.folds):
            outcomes[fold] = outcome
            self._on_fold()
        folds = [outcomes[fold] for fold in sorted(outcomes)]
        for outcome in folds:
            if isinstance(outcome, AlphaFairError):
                raise outcome
        return folds


def _reason_to_redo(job: Job, info: dict[str, Any]) -> str:
    """Why the run in the job's folder cannot be reused, or else ""."""
    spec, earlier = job.spec, job.destination.finished_run(job.spec.config)
    if earlier is None:
        return "its files have changed"
    if any(earlier.info[key] != info[key] for key in ("data", "shifts")):
        return "its data has changed"
    if spec.save_predictions and results.PREDICTIONS_FILE not in earlier.info["files"]:
        return "it kept no predictions"
    if earlier.info.get("code", {}) != spec.code:
        return "your code has changed"
    if earlier.info["versions"] != versions():
        return "its code has changed"
    if earlier.config != spec.config:
        return "its config has changed"
    return ""


def _write(folder: Path, spec: Spec, folds: list[FoldResult], info: dict[str, Any]) -> None:
    groups = info["data"]["groups"]
    metrics = metrics_table(spec, folds)
    summary = summary_table(spec, folds, metrics, len(groups))
    write_text(folder / results.CONFIG_FILE, msgspec.yaml.encode(spec.config).decode())
    write_text(folder / results.METRICS_FILE, results.table_text(metrics))
    write_text(folder / results.SUMMARY_FILE, results.table_text(summary))
    write_text(folder / results.GROUPS_FILE, results.table_text(groups_table(spec, folds, groups)))
    for fold in folds:
        write_text(results.wrapper_path(folder, fold.fold), fold.wrapper_json)
    if spec.save_predictions:
        predictions_table(folds, groups).to_parquet(folder / results.PREDICTIONS_FILE, index=False)
    _write_info(folder, info)


def _attempt(
    spec: Spec, memo: Memo, data: RunData, fold: int
) -> tuple[int, FoldResult | AlphaFairError]:
    # Returned, not raised: joblib would restart its workers, and report whichever fold came first.
    try:
        return fold, run_fold(spec, data, fold, memo)
    except AlphaFairError as error:
        return fold, error


def _write_info(folder: Path, info: dict[str, Any]) -> None:
    write_text(folder / results.INFO_FILE, json.dumps(info, indent=2, ensure_ascii=False) + "\n")


def _provenance(spec: Spec, data: RunData) -> dict[str, Any]:
    """What must be unchanged, besides the config, for a finished run to be reused."""

    def described(table: GroupedDataset) -> dict[str, Any]:
        return {"title": table.title, "checksum": table.checksum, "rows": len(table.labels)}

    return {
        "format_version": results.FORMAT_VERSION,
        "versions": versions(),
        "code": spec.code,
        "data": {**described(data.table), "groups": list(data.grouping.names)},
        "shifts": [
            {"name": name, **described(table), "same_data": table.checksum == data.table.checksum}
            for name, table in data.shifts.items()
        ],
    }


def _findings(spec: Spec, folds: list[FoldResult]) -> dict[str, Any]:
    seconds = {step: round(sum(f.seconds[step] for f in folds), 3) for step in folds[0].seconds}
    return {
        "changed": without_folders(spec.changed),
        "measure": measure_of(spec.settings),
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
