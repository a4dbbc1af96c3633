"""Logits, clips and log-losses: the numerics around the correction of equation (3).

These are written with ``np.exp`` and ``np.log``, which are vectorised, where scipy's
``expit`` and ``logit`` are not and take five to ten times as long.
"""

import numpy as np

from alphafair.arrays import Array, Floats

# Stands for "no clip": it only keeps the logits of the scores 0 and 1 finite.
NO_CLIP = 20.0
UNCLIPPED = (-NO_CLIP, NO_CLIP)


def logit(scores: Array | float) -> Floats:
    scores = np.asarray(scores, dtype=np.float64)
    with np.errstate(divide="ignore"):
        return np.log(scores / (1.0 - scores))


def sigmoid(logits: Array | float) -> Floats:
    with np.errstate(over="ignore"):
        return 1.0 / (1.0 + np.exp(-np.asarray(logits, dtype=np.float64)))


def softplus(logits: Floats) -> Floats:
    """ln(1 + e^x), which is the log-loss of a negative row with this logit."""
    result: Floats = np.maximum(logits, 0.0) + np.log1p(np.exp(-np.abs(logits)))
    return result


def added_loss(before: Floats, after: Floats) -> Floats:
    """The expected log-loss added by moving a calibrated logit from ``before`` to ``after``."""
    return softplus(after) - softplus(before) - sigmoid(before) * (after - before)


def clip_scores(scores: Floats, clip: float | None) -> Floats:
    """The scores as a wrapper sees them: within [σ(−B), σ(B)], for B = ``clip``."""
    if clip is None:
        return scores
    return np.clip(scores, sigmoid(-clip), sigmoid(clip))


def is_identity(
    alpha: Floats | float, offset: Floats | float, low: Floats | float, high: Floats | float
) -> Array:
    return np.asarray((alpha == 1) & (offset == 0) & (low <= -NO_CLIP) & (high >= NO_CLIP))
