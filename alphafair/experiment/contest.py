"""Fit a baseline on one fold: show it only what it may see, and check and time what it gives."""

import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.baselines import Baseline, BaselineRows, Fitted
from alphafair.baselines.linearpost import fit_chances
from alphafair.config_keys import install_command
from alphafair.core.correction import clip_scores
from alphafair.errors import AlphaFairError
from alphafair.experiment.blackbox import encoder_for, model_inputs
from alphafair.experiment.peers import quiet_logging
from alphafair.experiment.scoring import TEST, WRAPPER, Part, ScoredFold, labels_of
from alphafair.experiment.spec import Spec

# An output may pass 0 or 1 by this much, as rounding makes it do.
_ROUNDING = 1e-9


class BrokenContractError(AlphaFairError):
    """A method gave what no method may. Unlike its declining to fit, this fails the run."""


@dataclass(frozen=True)
class Answer:
    """A method's output on each of a fold's parts, and its columns of timings.csv."""

    outputs: list[Floats]
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    size: float = 0.0


def reads_group(baseline: Baseline) -> bool:
    return bool(getattr(baseline, "reads_group", True))


def answer_of(name: str, spec: Spec, fold: ScoredFold) -> Answer | str:
    """A baseline's answer, or its reason to decline, computed once for any number of runs."""
    # A copy, or what a method keeps from one fold would reach the next, whose test rows it saw.
    baseline, code = deepcopy(spec.baselines[name]), spec.code.get(f"baselines.{name}")
    library = getattr(baseline, "library", None)
    if library and not find_spec(package := library.partition(".")[0]):
        return f"It needs {package}: {install_command('compare')}."
    key = (name, spec.config["baselines"][name], code, fold.shift_identities)
    clip = spec.settings.effective_clip if spec.config["baselines"]["clipped"] else None
    replaces = getattr(baseline, "replaces_blackbox", False)

    def answer() -> Answer | str:
        if library:
            import_module(library)  # before the clock starts
        guess: Answer | str = Answer([])
        if getattr(baseline, "uses_chances", False):
            memo = fold.scores_memo.given(clip, fold.shift_identities)
            guess = memo.remember("chances", lambda: _guess(fold, clip))
        if isinstance(guess, str):
            return guess
        try:
            if replaces:
                return _fit(name, baseline, *_unscored_rows(fold, reads_group(baseline)), guess)
            shown = _scored_rows(fold, clip, baseline.uses_features, guess.outputs)
            return _fit(name, baseline, *shown, guess)
        except BrokenContractError:
            raise
        except AlphaFairError as reason:
            return str(reason)

    memo = fold.rows_memo.given(*key) if replaces else fold.scores_memo.given(*key, clip)
    with quiet_logging():
        return memo.remember("baselines", answer, renew=spec.overwrite and code is not None)


# Each part of a fold, as a baseline is asked about it.
Asked = Iterator[tuple[Part, BaselineRows]]


def _fit(
    name: str, baseline: Baseline, rows: BaselineRows, labels: Ints, asked: Asked, guess: Answer
) -> Answer:
    """A method that uses the ``guess`` of the groups is charged with its time and its size."""
    start = time.process_time()
    predict: object = baseline.fit(rows, labels)
    fitting = time.process_time() - start + guess.fit_seconds
    if not callable(predict):
        raise BrokenContractError(
            f"baselines.{name}: fit must return a function from rows to outputs, "
            f"not {type(predict).__name__}."
        )
    outputs, seconds = [], {}
    for part, new in asked:
        if not reads_group(baseline):
            new = replace(new, groups=np.zeros_like(new.groups))
        start = time.process_time()
        outputs.append(_checked(name, predict(new), len(new.groups)))
        seconds[part] = time.process_time() - start
    size = predict.size + guess.size if isinstance(predict, Fitted) else np.nan
    return Answer(outputs, fitting, seconds[TEST] + guess.predict_seconds, size)


def _guess(fold: ScoredFold, clip: float | None) -> Answer | str:
    """Each part's ``chances``. They depend on no tolerance, so a whole sweep shares them."""
    try:
        rows, labels, asked = _scored_rows(fold, clip, True, [])
        start = time.process_time()
        unseen, predict = fit_chances(rows, labels)
        fitting, outputs, seconds = time.process_time() - start, [], {}
        for part, new in asked:
            start = time.process_time()
            outputs.append(unseen if part == WRAPPER else predict(new))
            seconds[part] = time.process_time() - start
    except AlphaFairError as reason:
        return str(reason)
    return Answer(outputs, fitting, seconds[TEST], predict.size)


def _scored_rows(
    fold: ScoredFold, clip: float | None, with_features: bool, chances: list[Floats]
) -> tuple[BaselineRows, Ints, Asked]:
    """A post-processor gets the wrapper's rows, and knows of the groups what the wrapper knows."""
    # A proxy may never guess some group, and the baseline need not hear of one that has no rows.
    present, encoder = np.unique(fold.known_groups[WRAPPER]), None
    chances_of = dict(zip(fold.parts, chances, strict=False))
    if with_features:
        inputs = model_inputs(fold.wrapper.features, None, 0)
        encoder = encoder_for(inputs).fit(inputs)

    def shown(part: Part) -> BaselineRows:
        rows, known = fold.parts[part], fold.known_groups[part]
        if (unseen := np.setdiff1d(known, present)).size:
            raise AlphaFairError(
                f"The wrapper's rows have none of {fold.data.grouping.names[unseen[0]]}."
            )
        # A copy, so that a method that works in place changes no other's scores.
        scores = rows.scores.copy() if clip is None else clip_scores(rows.scores, clip)
        features = (
            None if encoder is None else encoder.transform(model_inputs(rows.features, None, 0))
        )
        groups = np.searchsorted(present, known)
        return BaselineRows(scores, groups, len(present), features, chances_of.get(part))

    return shown(WRAPPER), labels_of(fold.wrapper), ((part, shown(part)) for part in fold.parts)


def _unscored_rows(fold: ScoredFold, with_group: bool) -> tuple[BaselineRows, Ints, Asked]:
    """A method that stands in for black box and wrapper gets the rows of both."""

    def inputs(features: pd.DataFrame, known: Ints) -> pd.DataFrame:
        return model_inputs(features, known if with_group else None, fold.n_groups)

    def shown(inputs: pd.DataFrame, groups: Ints) -> BaselineRows:
        no_scores = np.full(len(groups), np.nan)
        return BaselineRows(no_scores, groups.copy(), fold.n_groups, encoder.transform(inputs))

    training = np.union1d(fold.split.blackbox, fold.split.wrapper)
    fitting = inputs(*fold.known_at(training))
    encoder = encoder_for(fitting).fit(fitting)
    asked = (
        (part, shown(inputs(fold.parts[part].features, known), known))
        for part, known in fold.known_groups.items()
    )
    return shown(fitting, fold.data.groups[training]), fold.data.labels[training], asked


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
