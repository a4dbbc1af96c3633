"""One fold, as a function from spec and data to records. It runs in a worker and prints nothing."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from alphafair.arrays import Floats, Ints
from alphafair.core.correction import clip_scores
from alphafair.data.rows import ScoredRows
from alphafair.data.scores import selecting_threshold
from alphafair.datasets import Dataset
from alphafair.errors import AlphaFairError
from alphafair.experiment.comparison import BrokenContractError, baseline_outputs
from alphafair.experiment.memo import Memo
from alphafair.experiment.scoring import Part, ScoredFold, groups_of, labels_of
from alphafair.experiment.spec import Spec
from alphafair.metrics import RunningMetrics, evaluate
from alphafair.model.fitting import Fit, fit_wrapper
from alphafair.model.storage import dumps


@dataclass
class FoldResult:
    """``records`` are rows of metrics.csv; ``test_outputs`` has each method's final output."""

    fold: int
    threshold: float
    test_rows: Ints
    test_labels: Ints
    test_groups: Ints
    test_outputs: dict[str, Floats] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)
    wrapper_json: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)


def run_fold(
    spec: Spec, memo: Memo, data: Dataset, fold: int
) -> tuple[int, FoldResult | AlphaFairError]:
    """An error is returned: joblib would restart its workers, and raise whichever came first."""
    # One thread: the workers already fill the cores, and a sum that is split between threads
    # would make the last digits depend on n_jobs.
    with (
        threadpool_limits(1),
        # Or scikit-learn would send its own tasks to Dask, to queue behind folds that await them.
        joblib.parallel_config("sequential", n_jobs=1),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        try:
            result = _Recorder(spec, data, fold, memo).run()
        except AlphaFairError as error:
            return fold, error
    result.warnings = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]
    return fold, result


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
        self.result = FoldResult(
            fold,
            self.settings.threshold,
            scored.split.test,
            labels_of(scored.test),
            groups_of(scored.test),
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
        scored, rows = self.scored, self.scored.wrapper
        proxy = scored.proxy_for(self.settings)
        with self._timed("growing"):
            fit = fit_wrapper(rows, self.settings, proxy=proxy, staged=True)
        with self._timed("logging"):
            self._log_method("blackbox", self.clipped)
            self._log_method("unclipped", [part.scores for part in scored.parts.values()])
            for (part, rows), reference in zip(scored.parts.items(), self.clipped, strict=True):
                self._log_iterations(fit, part, rows, reference)
        with self._timed("baselines"):
            for name, baseline in self.spec.baselines.items():
                try:
                    outputs = baseline_outputs(name, self.spec, scored)
                except BrokenContractError:
                    raise
                except AlphaFairError as reason:
                    self.result.skips[name] = str(reason)
                else:
                    self._log_method(name, outputs, baseline.randomised)
        self.result.wrapper_json = dumps(fit.wrapper)
        self.result.facts = self._facts(fit)
        return self.result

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
            self.result.test_outputs[method] = output

    def _facts(self, fit: Fit) -> dict[str, Any]:
        scored, rows, fitted = self.scored, self.scored.wrapper, fit.wrapper.fitted
        proxy, test = fit.wrapper.proxy, scored.test
        guessed_right = proxy and float(np.mean(proxy.predict(test.features) == groups_of(test)))
        positives = groups_of(rows)[labels_of(rows) == 1]
        return {
            "fold": self.result.fold,
            "iterations": len(fit.steps),
            "stop_reason": fitted.stop_reason,
            "tolerance_met": fitted.tolerance_met,
            "threshold": self.settings.threshold,
            "notes": list(fitted.notes),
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
