"""The baselines' answers on one fold, fitted at most once for any number of runs."""

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.baselines import Baseline, BaselineRows
from alphafair.core.correction import clip_scores
from alphafair.errors import AlphaFairError
from alphafair.experiment.blackbox import encoder_for, model_inputs
from alphafair.experiment.scoring import WRAPPER, Part, ScoredFold, labels_of
from alphafair.experiment.spec import Spec


def baseline_outputs(name: str, spec: Spec, fold: ScoredFold) -> list[Floats]:
    """A baseline's output on each of ``fold.parts``. Raises AlphaFairError if it declines."""
    baseline = spec.baselines[name]
    key = (name, spec.config["baselines"][name], fold.shift_identities)
    if baseline.uses_features:
        memo = fold.rows_memo.given(*key)
        return memo.remember("baselines", lambda: _in_processed(baseline, fold))
    clip = spec.settings.effective_clip if spec.clip_for_baselines else None
    memo = fold.scores_memo.given(*key, clip)
    return memo.remember("baselines", lambda: _post_processed(baseline, fold, clip))


def _post_processed(baseline: Baseline, fold: ScoredFold, clip: float | None) -> list[Floats]:
    """Fit on what the wrapper is fitted on, knowing of the groups what it knows."""
    # A proxy may never guess some group, and the baseline need not hear of one that has no rows.
    present = np.unique(fold.known_groups[WRAPPER])

    def seen(part: Part) -> BaselineRows:
        rows, known = fold.parts[part], fold.known_groups[part]
        if (unseen := np.setdiff1d(known, present)).size:
            raise AlphaFairError(
                f"The wrapper's rows have none of {fold.grouping.names[unseen[0]]}."
            )
        scores = rows.scores if clip is None else clip_scores(rows.scores, clip)
        return BaselineRows(scores, np.searchsorted(present, known), len(present), None)

    predict = baseline.fit(seen(WRAPPER), labels_of(fold.wrapper))
    return [predict(seen(part)) for part in fold.parts]


def _in_processed(baseline: Baseline, fold: ScoredFold) -> list[Floats]:
    """Fit on both halves of the training part, since it stands in for black box and wrapper."""
    training = np.union1d(fold.split.blackbox, fold.split.wrapper)
    inputs = fold.training_inputs(training)
    encoder = encoder_for(inputs).fit(inputs)

    def seen(features: Floats, groups: Ints) -> BaselineRows:
        no_scores = np.full(len(groups), 0.5)
        return BaselineRows(no_scores, groups, fold.n_groups, features)

    rows = seen(encoder.transform(inputs), fold.table.groups[training])
    predict = baseline.fit(rows, fold.table.labels[training])
    outputs = []
    for part, known in fold.known_groups.items():
        inputs = model_inputs(fold.parts[part].features, known, fold.n_groups)
        outputs.append(predict(seen(encoder.transform(inputs), known)))
    return outputs
