"""Scores on the vendor's scale, and the threshold that turns them into decisions."""

import math

import numpy as np

from alphafair.arrays import Floats
from alphafair.data.spelling import label_of
from alphafair.data.values import read_numbers
from alphafair.errors import AlphaFairError, warn
from alphafair.files import Cells
from alphafair.options import OWN_SCALE

ScoreRange = tuple[float, float]

_USUAL_SCALES = ((0, 1), (-1, 1), (1, 5), (1, 10), (0, 10), (0, 100), (300, 850), (0, 1000))
# With this many scores, and all in the lowest tenth of their range, the scale must have changed.
_ROWS_THAT_SHOW_A_SCALE = 20
# On a wide scale, a threshold under 1 is hardly meant as a score if only this share is below it.
_FEW_BELOW = 0.05


def read_raw_scores(column: Cells, score_range: ScoreRange) -> Floats:
    """Read scores on their own scale. On one that goes past 1, "25%" is 25 rather than 0.25."""
    return read_numbers(column, percent_as_fraction=score_range[1] <= 1)


def read_scores(column: Cells, score_range: ScoreRange | None, pass_blanks: str) -> Floats:
    """Read scores from 0 to 1. ``pass_blanks`` is the command's option for rows with a blank."""
    low, high = score_range or (0.0, 1.0)
    scores = read_raw_scores(column, (low, high))
    if (outside := (scores < low) | (scores > high)).any():
        fix = _advice(np.unique(scores[~np.isnan(scores)]), (low, high), pass_blanks)
        column.refuse(outside, f"outside {low:g} to {high:g}", fix)
    return scores if score_range is None else (scores - low) / (high - low)


def _advice(values: Floats, scale: ScoreRange, pass_blanks: str) -> str:
    """Options under which these sorted, distinct scores could be read."""
    if np.isinf(values).any():
        return "Correct such cells, or leave them blank."
    start = f"The scores run from {values[0]:g} to {values[-1]:g}. Correct such cells, or"
    options, code = [], None
    if len(values) > 3 and values[0] < 0 <= values[1] and values[0] % 1 == 0:
        code, values = label_of(values[0]), values[1:]
    elif len(values) > 3 and set(label_of(values[-1])) == {"9"} and values[-1] > 5 * values[-2]:
        code, values = label_of(values[-1]), values[:-1]
    scales = (scale, *_USUAL_SCALES, (math.floor(values[0]), math.ceil(values[-1])))
    low, high = next(each for each in scales if each[0] <= values[0] and values[-1] <= each[1])
    if (low, high) != scale:
        options.append(f"--score-range{'=' if low < 0 else ' '}{label_of(low)},{label_of(high)}")
    if code is None:
        return f"{start} give their scale, as in {options[0]}"
    options += [f"--missing={code}", pass_blanks]
    return f"{start}, if {code} means not scored, give {' '.join(options)}"


def check_scale(
    score_range: ScoreRange | None, stated: bool, top: float, rows: int, fix: str = ""
) -> None:
    """Notice probabilities where a wider scale is expected.

    ``stated`` says that the range was given now, not remembered. ``top`` is the top mapped score.
    ``fix`` takes the place of the advice on options.
    """
    low, high = score_range or (0.0, 1.0)
    if high < 10 or low + top * (high - low) > 1:
        return
    fact = f"No score is above 1, yet their range is taken to be {low:g} to {high:g}."
    advice = "If they are probabilities, give --score-range 0,1"
    if not stated and rows >= _ROWS_THAT_SHOW_A_SCALE:
        fix = fix or f"{advice}; if not, --score-range={low:g},{high:g}."
        raise AlphaFairError(f"{fact} {fix}")
    warn(fact, fix or f"{advice}.")


def scaled_threshold(given: float | str, score_range: ScoreRange | None, scores: Floats) -> float:
    """Take a plain threshold between 0 and 1 as a share of the range, and any other as a score.

    ``scores`` are from 0 to 1, and show whether the first kind could be meant as a score too.
    """
    low, high = score_range or (0.0, 1.0)
    number = float(given.removeprefix(OWN_SCALE) if isinstance(given, str) else given)
    as_score = (number - low) / (high - low)
    if 0 < number < 1 and not isinstance(given, str):
        plausible = high <= 10 or np.mean(scores <= as_score) > _FEW_BELOW
        if 0 < as_score < 1 and not math.isclose(as_score, number) and plausible:
            raise AlphaFairError(
                f"On a scale from {low:g} to {high:g}, --threshold {number:g} is ambiguous. For "
                f"that score, write --threshold {OWN_SCALE}{number:g}. For that share of the "
                f"scale, write --threshold {OWN_SCALE}{low + number * (high - low):.10g}."
            )
        return number
    if not low < number < high:
        raise AlphaFairError(
            f"--threshold must lie between {low:g} and {high:g}, not at {number:g}."
        )
    return as_score


def selecting_threshold(share: float, scores: Floats, weights: Floats | None) -> float:
    """The threshold, midway between two scores, that comes nearest to selecting ``share``."""
    values, ranks, counts = np.unique(scores, return_inverse=True, return_counts=True)
    if len(values) < 2:
        raise AlphaFairError("Every score is the same, so --select cannot choose among the rows.")
    mass = np.bincount(ranks, weights)
    above = 1 - np.cumsum(mass)[:-1] / mass.sum()
    cut = int(np.abs(above - share).argmin())
    tied = cut + int(above[cut] > share)
    if counts[tied] > 1 and abs(above[cut] - share) > max(0.0005, 1 / len(scores)):
        warn(
            f"{above[cut]:.1%} of the rows are selected, not {100 * share:g}%: no nearer share "
            f"keeps together the {counts[tied]:,} rows with one and the same score."
        )
    middle = (values[cut] + values[cut + 1]) / 2
    return float(middle if middle < values[cut + 1] else values[cut])
