"""The baselines' answers on one fold, fitted at most once for any number of runs."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import pandas as pd

from alphafair.arrays import Floats, Ints
from alphafair.baselines import Baseline, BaselineRows
from alphafair.core.correction import clip_scores
from alphafair.errors import AlphaFairError
from alphafair.experiment.blackbox import encoder_for, model_inputs
from alphafair.experiment.scoring import WRAPPER, Part, ScoredFold, labels_of
from alphafair.experiment.spec import Spec

# An output may pass 0 or 1 by this much, as rounding makes it do.
_ROUNDING = 1e-9


class BrokenContractError(AlphaFairError):
    """A method gave what no method may. Unlike its declining to fit, this fails the run."""


def baseline_outputs(name: str, spec: Spec, fold: ScoredFold) -> list[Floats]:
    """A baseline's output on each of ``fold.parts``. Raises AlphaFairError if it declines."""
    code = spec.code.get(f"baselines.{name}")
    key = (name, spec.config["baselines"][name], code, fold.shift_identities)
    clip = spec.settings.effective_clip if spec.config["baselines"]["clipped"] else None
    # A copy, or what a method keeps from one fold would reach the next, whose test rows it saw.
    baseline = deepcopy(spec.baselines[name])
    replaces = getattr(baseline, "replaces_blackbox", False)

    def fit_and_predict() -> list[Floats]:
        predict, seen = (
            _in_processor(baseline, fold) if replaces else _post_processor(baseline, fold, clip)
        )
        if not callable(predict):
            raise BrokenContractError(
                f"baselines.{name}: fit must return a function from rows to outputs, "
                f"not {type(predict).__name__}."
            )
        return [
            _checked(name, predict(seen(part)), len(rows.scores))
            for part, rows in fold.parts.items()
        ]

    memo = fold.rows_memo.given(*key) if replaces else fold.scores_memo.given(*key, clip)
    return memo.remember("baselines", fit_and_predict, renew=spec.overwrite and code is not None)


Fitted = tuple[object, Callable[[Part], BaselineRows]]


def _post_processor(baseline: Baseline, fold: ScoredFold, clip: float | None) -> Fitted:
    """Fit on what the wrapper is fitted on, knowing of the groups what it knows."""
    # A proxy may never guess some group, and the baseline need not hear of one that has no rows.
    present = np.unique(fold.known_groups[WRAPPER])

    def inputs(part: Part) -> pd.DataFrame:
        whole = model_inputs(fold.parts[part].features, fold.known_groups[part], fold.n_groups)
        return whole.drop(columns="group")

    encoder = encoder_for(inputs(WRAPPER)).fit(inputs(WRAPPER)) if baseline.uses_features else None

    def seen(part: Part) -> BaselineRows:
        scores, known = fold.parts[part].scores, fold.known_groups[part]
        if (unseen := np.setdiff1d(known, present)).size:
            raise AlphaFairError(
                f"The wrapper's rows have none of {fold.data.grouping.names[unseen[0]]}."
            )
        # A copy, so that a method that works in place changes no other's scores.
        scores = scores.copy() if clip is None else clip_scores(scores, clip)
        features = None if encoder is None else encoder.transform(inputs(part))
        return BaselineRows(scores, np.searchsorted(present, known), len(present), features)

    return baseline.fit(seen(WRAPPER), labels_of(fold.wrapper)), seen


def _in_processor(baseline: Baseline, fold: ScoredFold) -> Fitted:
    """Fit on both halves of the training part, since it stands in for black box and wrapper."""
    training = np.union1d(fold.split.blackbox, fold.split.wrapper)
    inputs = fold.training_inputs(training)
    encoder = encoder_for(inputs).fit(inputs)

    def unscored(inputs: pd.DataFrame, groups: Ints) -> BaselineRows:
        no_scores = np.full(len(groups), np.nan)
        return BaselineRows(no_scores, groups.copy(), fold.n_groups, encoder.transform(inputs))

    def seen(part: Part) -> BaselineRows:
        known = fold.known_groups[part]
        return unscored(model_inputs(fold.parts[part].features, known, fold.n_groups), known)

    rows = unscored(inputs, fold.data.groups[training])
    return baseline.fit(rows, fold.data.labels[training]), seen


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
