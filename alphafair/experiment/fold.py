"""One fold: fit the wrapper and the baselines, and measure them. It runs in a worker."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from alphafair.arrays import Floats, Ints
from alphafair.baselines import BaselineRows
from alphafair.core.correction import clip_scores
from alphafair.data.rows import ScoredRows
from alphafair.data.scores import selecting_threshold
from alphafair.datasets import Dataset
from alphafair.errors import AlphaFairError
from alphafair.experiment.blackbox import encoder_for
from alphafair.experiment.memo import Memo, refusing_exits
from alphafair.experiment.scoring import WRAPPER, Part, ScoredFold, groups_of, labels_of
from alphafair.experiment.spec import Spec
from alphafair.metrics import RunningMetrics, evaluate
from alphafair.model.fitting import Fit, fit_wrapper
from alphafair.model.storage import dumps
from alphafair.results import CLIPPED, UNCLIPPED


@dataclass
class FoldResult:
    """What one fold adds to a run's files.

    ``test`` has its rows of predictions.parquet, ``records`` those of metrics.csv, and ``facts``
    its entry in run.json.
    """

    fold: int
    threshold: float
    test: pd.DataFrame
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
            with refusing_exits():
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
        self._run_wrapper()
        with self._timed("baselines"):
            for name in self.spec.baselines:
                self._run_baseline(name)
        return self.result

    def _run_wrapper(self) -> None:
        proxy = self.scored.proxy_for(self.settings)
        with self._timed("growing"):
            fit = fit_wrapper(self.scored.wrapper, self.settings, proxy=proxy, staged=True)
        with self._timed("logging"):
            for (part, rows), reference in zip(
                self.scored.parts.items(), self.clipped, strict=True
            ):
                self._log_iterations(fit, part, rows, reference)
        self.result.wrapper_json, self.result.facts = dumps(fit.wrapper), self._facts(fit)

    def _run_baseline(self, name: str) -> None:
        try:
            outputs = _baseline_outputs(name, self.spec, self.scored)
        except BrokenContractError:
            raise
        except AlphaFairError as reason:
            self.result.skips[name] = str(reason)
        else:
            self._log_method(name, outputs, name in self.spec.randomised)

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


# An output may pass 0 or 1 by this much, as rounding makes it do.
_ROUNDING = 1e-9


class BrokenContractError(AlphaFairError):
    """A method gave what no method may. Unlike its declining to fit, this fails the run."""


def _baseline_outputs(name: str, spec: Spec, fold: ScoredFold) -> list[Floats]:
    """A baseline's output on each of ``fold.parts``, computed once for any number of runs."""
    code = spec.code.get(f"baselines.{name}")
    key = (name, spec.config["baselines"][name], code, fold.shift_identities)
    clip = spec.settings.effective_clip if spec.config["baselines"]["clipped"] else None
    # A copy, or what a method keeps from one fold would reach the next, whose test rows it saw.
    baseline = deepcopy(spec.baselines[name])
    replaces = getattr(baseline, "replaces_blackbox", False)

    def fit_and_predict() -> list[Floats]:
        rows, labels, asked = (
            _unscored_rows(fold) if replaces else _scored_rows(fold, clip, baseline.uses_features)
        )
        predict: object = baseline.fit(rows, labels)
        if not callable(predict):
            raise BrokenContractError(
                f"baselines.{name}: fit must return a function from rows to outputs, "
                f"not {type(predict).__name__}."
            )
        return [_checked(name, predict(part), len(part.groups)) for part in asked]

    memo = fold.rows_memo.given(*key) if replaces else fold.scores_memo.given(*key, clip)
    return memo.remember("baselines", fit_and_predict, renew=spec.overwrite and code is not None)


# The rows that a baseline is fitted on, their labels, and each of the parts that it is asked about.
Shown = tuple[BaselineRows, Ints, Iterator[BaselineRows]]


def _scored_rows(fold: ScoredFold, clip: float | None, with_features: bool) -> Shown:
    """A post-processor gets the wrapper's rows, and knows of the groups what the wrapper knows."""
    # A proxy may never guess some group, and the baseline need not hear of one that has no rows.
    present = np.unique(fold.known_groups[WRAPPER])
    encoder = None
    if with_features:
        inputs = fold.inputs(WRAPPER).drop(columns="group")
        encoder = encoder_for(inputs).fit(inputs)

    def shown(part: Part) -> BaselineRows:
        scores, known = fold.parts[part].scores, fold.known_groups[part]
        if (unseen := np.setdiff1d(known, present)).size:
            raise AlphaFairError(
                f"The wrapper's rows have none of {fold.data.grouping.names[unseen[0]]}."
            )
        # A copy, so that a method that works in place changes no other's scores.
        scores = scores.copy() if clip is None else clip_scores(scores, clip)
        features = None
        if encoder is not None:
            features = encoder.transform(fold.inputs(part).drop(columns="group"))
        return BaselineRows(scores, np.searchsorted(present, known), len(present), features)

    return shown(WRAPPER), labels_of(fold.wrapper), map(shown, fold.parts)


def _unscored_rows(fold: ScoredFold) -> Shown:
    """A method that stands in for black box and wrapper gets the rows of both."""
    training = np.union1d(fold.split.blackbox, fold.split.wrapper)
    inputs = fold.training_inputs(training)
    encoder = encoder_for(inputs).fit(inputs)

    def shown(inputs: pd.DataFrame, groups: Ints) -> BaselineRows:
        no_scores = np.full(len(groups), np.nan)
        return BaselineRows(no_scores, groups.copy(), fold.n_groups, encoder.transform(inputs))

    asked = (shown(fold.inputs(part), fold.known_groups[part]) for part in fold.parts)
    return shown(inputs, fold.data.groups[training]), fold.data.labels[training], asked


def _checked(name: str, output: object, rows: int) -> Floats:
    wanted = f"baselines.{name} must give a number from 0 to 1 for each row, but gave"
    try:
        values = np.array(output, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise BrokenContractError(f"{wanted} a {type(output).__name__} of other things.") from error
    if values.shape != (rows,):
        given = "None" if output is None else f"the shape {values.shape}"
        raise BrokenContractError(f"{wanted} {given} for {rows:,} rows.")
    if missing := np.count_nonzero(np.isnan(values)):
        raise BrokenContractError(f"{wanted} NaN for {missing:,} of {rows:,} rows.")
    if values.min() < -_ROUNDING or values.max() > 1 + _ROUNDING:
        raise BrokenContractError(f"{wanted} values from {values.min():g} to {values.max():g}.")
    return values.clip(0, 1)
