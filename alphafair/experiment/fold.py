"""One fold: fit the wrapper and the baselines, and measure them. It runs in a worker."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import joblib
import numpy as np
import pandas as pd

from alphafair.arrays import Floats
from alphafair.core.correction import clip_scores
from alphafair.criteria import EqualOpportunity
from alphafair.data.rows import ScoredRows
from alphafair.data.scores import selecting_threshold
from alphafair.datasets import Dataset
from alphafair.errors import AlphaFairError
from alphafair.experiment.contest import Answer, answer_of, reads_group
from alphafair.experiment.memo import Memo, one_thread, refusing_exits
from alphafair.experiment.scoring import Part, ScoredFold, groups_of, labels_of
from alphafair.experiment.spec import Spec
from alphafair.metrics import RunningMetrics, evaluate
from alphafair.model.fitting import Fit, fit_wrapper
from alphafair.model.new_rows import feature_profiles
from alphafair.model.settings import Settings
from alphafair.model.storage import dumps
from alphafair.model.wrapper import Snapshot
from alphafair.results import CLIPPED, UNCLIPPED


@dataclass
class FoldResult:
    """What one fold adds to a run's files.

    ``test`` has its rows of predictions.parquet, ``records`` those of metrics.csv, ``timings``
    those of timings.csv, and ``facts`` its entry in run.json.
    """

    fold: int
    threshold: float
    test: pd.DataFrame
    records: list[dict[str, Any]] = field(default_factory=list)
    timings: list[tuple[object, ...]] = field(default_factory=list)
    wrapper_json: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)


def run_fold(
    spec: Spec, memo: Memo, data: Dataset, fold: int
) -> tuple[int, FoldResult | AlphaFairError]:
    """An error is returned: joblib would restart its workers, and raise whichever came first."""
    with (
        one_thread(_library_of(spec.settings)),
        # Or scikit-learn would send its own tasks to Dask, to queue behind folds that await them.
        joblib.parallel_config("sequential", n_jobs=1),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        try:
            with refusing_exits():
                result = _Recorder(spec, data, fold, memo).run()
        except AlphaFairError as error:
            return fold, error
    result.warnings = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]
    return fold, result


def _library_of(settings: Settings) -> str:
    """What the wrapper's fit would import by itself, on its own clock."""
    if settings.guarded:
        return "scipy.optimize"
    return "sklearn.naive_bayes" if isinstance(settings.criteria[0], EqualOpportunity) else "numpy"


class _Recorder:
    """Fits the wrapper and the baselines on one fold, and measures them on each of its parts."""

    def __init__(self, spec: Spec, data: Dataset, fold: int, memo: Memo) -> None:
        start = time.perf_counter()
        self.spec = spec
        self.scored = scored = ScoredFold(spec, data, fold, memo)
        self.settings = settings = spec.settings
        if settings.select is not None:
            threshold = selecting_threshold(settings.select, scored.wrapper.scores, None)
            self.settings = replace(settings, threshold=threshold)
        # Every method is measured at the wrapper's threshold.
        self.options = {**spec.metric_options, "threshold": self.settings.threshold}
        group = pd.Categorical.from_codes(groups_of(scored.test), pd.Index(data.grouping.names))
        test = {"row": scored.split.test, "fold": fold, "label": labels_of(scored.test)}
        self.result = FoldResult(
            fold, self.settings.threshold, pd.DataFrame(test | {"group": group})
        )
        self.result.seconds = {
            "training": scored.training_seconds,
            "scoring": time.perf_counter() - start - scored.training_seconds,
        }
        clip = spec.settings.effective_clip
        self.clipped = [
            rows.scores if clip is None else clip_scores(rows.scores, clip)
            for rows in scored.parts.values()
        ]

    def run(self) -> FoldResult:
        self._log_method(CLIPPED, self.clipped)
        self._log_method(UNCLIPPED, [part.scores for part in self.scored.parts.values()])
        self.result.facts = self._facts()
        if self.spec.wrapper:
            self._run_wrapper()
        with self._timed("baselines"):
            for name in self.spec.baselines:
                self._run_baseline(name)
        return self.result

    def _run_wrapper(self) -> None:
        proxy = self.scored.proxy_for(self.settings)
        rows = self.scored.wrapper
        rows = replace(rows, features=self.scored.readable(rows.features))
        start, test, blind = time.process_time(), self.scored.test, self.settings.blind
        with self._timed("growing"):
            fit = fit_wrapper(rows, self.settings, proxy=proxy, staged=True)
        fitted, wrapper = time.process_time(), fit.wrapper
        wrapper.transform(test.features, test.scores, None if blind else groups_of(test))
        size = sum(len(tree.leaves) for tree in wrapper.trees)
        cost = Answer([], fitted - start, time.process_time() - fitted, size)
        self._log_cost(self.settings.method, cost, not blind, self.settings.tolerance)
        with self._timed("logging"):
            for (part, rows), reference in zip(
                self.scored.parts.items(), self.clipped, strict=True
            ):
                self._log_iterations(fit, part, rows, reference)
        record = replace(wrapper.fitted, protected=self.spec.protected)
        snapshot = Snapshot(columns=feature_profiles(wrapper, self.scored.wrapper.features))
        self.result.wrapper_json = dumps(replace(wrapper, fitted=record, snapshot=snapshot))
        self.result.facts |= {
            "iterations": len(fit.steps),
            "stop_reason": wrapper.fitted.stop_reason,
            "tolerance_met": wrapper.fitted.tolerance_met,
            "notes": list(wrapper.fitted.notes),
        }

    def _run_baseline(self, name: str) -> None:
        answer, baseline = answer_of(name, self.spec, self.scored), self.spec.baselines[name]
        if isinstance(answer, str):
            self.result.skips[name] = answer
            return
        self._log_method(name, answer.outputs, name in self.spec.randomised)
        self._log_cost(name, answer, reads_group(baseline), getattr(baseline, "tolerance", None))

    def _log_cost(self, method: str, answer: Answer, reads: bool, tolerance: object) -> None:
        seconds = round(answer.fit_seconds, 4), round(answer.predict_seconds, 4)
        reads = reads and not self.settings.proxy
        gap = tolerance if isinstance(tolerance, Real) else None
        row = (method, self.result.fold, *seconds, answer.size, reads, gap)
        self.result.timings.append(row)

    def _log_method(self, method: str, outputs: list[Floats], randomised: bool = False) -> None:
        parts = self.scored.parts.items()
        for (part, rows), output, reference in zip(parts, outputs, self.clipped, strict=True):
            values = evaluate(
                labels_of(rows),
                output,
                groups_of(rows),
                self.scored.n_groups,
                reference=reference,
                randomised=randomised,
                **self.options,
            )
            self._record(method, part, 0, values, output)

    def _log_iterations(self, fit: Fit, part: Part, rows: ScoredRows, reference: Floats) -> None:
        running = RunningMetrics(
            labels_of(rows),
            groups_of(rows),
            self.scored.n_groups,
            reference=reference,
            **self.options,
        )
        names: dict[int | None, str] = dict(enumerate(fit.wrapper.grouping.names))
        steps: list[dict[str, Any]] = [{}] + [
            {"group": names.get(step.group), "step": step.kind, "bound": step.bound}
            for step in fit.steps
        ]
        groups = None if self.settings.blind else groups_of(rows)
        stages = fit.staged_scores(rows.features, rows.scores, groups)
        for iteration, (step, (changed, scores)) in enumerate(zip(steps, stages, strict=True)):
            values = {**running.update(changed, scores), **step}
            self._record(self.settings.method, part, iteration, values, scores)

    def _record(
        self, method: str, part: Part, iteration: int, values: dict[str, Any], output: Floats
    ) -> None:
        split, shift = part
        where = {"fold": self.result.fold, "iteration": iteration, "split": split, "shift": shift}
        self.result.records.append({"method": method, **where, **values})
        if split == "test":
            self.result.test[method] = output

    def _facts(self) -> dict[str, Any]:
        """The fold's entry in run.json, before any wrapper is fitted."""
        scored, rows, test = self.scored, self.scored.wrapper, self.scored.test
        proxy = scored.proxy_for(self.settings) if self.spec.wrapper else scored.proxy
        guessed_right = proxy and float(np.mean(proxy.predict(test.features) == groups_of(test)))
        positives = groups_of(rows)[labels_of(rows) == 1]
        return {
            "fold": self.result.fold,
            "iterations": 0,
            "stop_reason": "",
            "tolerance_met": None,
            "threshold": self.settings.threshold,
            "notes": [],
            "rows": {name: len(part) for name, part in vars(scored.split).items()},
            "group_rows": np.bincount(groups_of(rows), minlength=self.scored.n_groups).tolist(),
            "group_positives": np.bincount(positives, minlength=self.scored.n_groups).tolist(),
            "proxy_accuracy": guessed_right,
        }

    @contextmanager
    def _timed(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.result.seconds[step] = time.perf_counter() - start
