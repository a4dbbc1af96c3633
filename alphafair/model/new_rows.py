"""Notice the columns of new rows that have changed since a wrapper was fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from alphafair.data.features import Feature
from alphafair.data.notation import date_text
from alphafair.data.spelling import is_number, key_of
from alphafair.data.values import holds_numbers
from alphafair.errors import listing
from alphafair.model.wrapper import Wrapper

# If at least this many rows are expected to have a tested category, its absence is no accident.
_MIN_EXPECTED_ROWS = 8
# The rows needed to judge that most values have left the old range, and that the maximum fell.
_MIN_ROWS_FOR_RANGE = 20
_MIN_ROWS_FOR_MAXIMUM = 200
# Values this many times above or below all those at fitting suggest another unit.
_FAR = 10
# The maximum of a long-tailed column varies a lot, so it must fall by a larger factor.
_FAR_BELOW_MAXIMUM = 50


def feature_cautions(
    wrapper: Wrapper, frame: pd.DataFrame, watches: "list[FeatureWatch] | None" = None
) -> list[str]:
    """A sentence for each tested column that is now blank, recoded or on another scale.

    For rows that arrive in chunks, pass the same ``watches`` with each: the answer covers them all.
    """
    watches = watches or watch_features(wrapper)
    for watch in watches:
        watch.add(frame[watch.feature.name])
    return list(dict.fromkeys(filter(None, (watch.caution() for watch in watches))))


def watch_features(wrapper: Wrapper) -> "list[FeatureWatch]":
    watches = {feature: FeatureWatch(feature) for feature in wrapper.all_features}
    proxy = [(wrapper.proxy.tree, wrapper.proxy.features)] if wrapper.proxy else []
    for tree, features in [*((tree, wrapper.features) for tree in wrapper.trees), *proxy]:
        for node, question in tree.questions.items():
            if question.codes and min(question.codes) >= 0:
                watch = watches[features[question.feature]]
                share = tree.rows[tree.yes[node]] / max(wrapper.fitted.rows, 1)
                watch.share_at_fitting = max(watch.share_at_fitting, share)
    return list(watches.values())


@dataclass
class FeatureWatch:
    """What one feature has held in the new rows so far."""

    feature: Feature
    share_at_fitting: float = 0.0  # at least this share of rows had a tested category
    rows: int = 0
    filled: int = 0
    familiar: int = 0  # a tested category, or a number within the range at fitting
    far: int = 0
    low: float = np.inf
    high: float = -np.inf
    numbers_for_words: bool = False

    def add(self, values: "pd.Series[Any]") -> None:
        feature, filled = self.feature, int(values.count())
        self.rows += len(values)
        self.filled += filled
        if feature.categories and filled and not self.familiar:
            self.familiar = int(np.sum(feature.encode(values).values >= 0))
            words = not any(is_number(key_of(label)) for label in feature.categories)
            self.numbers_for_words = words and holds_numbers(values)
        elif feature.range and filled:
            numbers, (low, high) = feature.encode(values).values, feature.range
            self.low = float(np.fmin(self.low, np.fmin.reduce(numbers)))
            self.high = float(np.fmax(self.high, np.fmax.reduce(numbers)))
            self.familiar += int(np.count_nonzero((numbers >= low) & (numbers <= high)))
            top = _FAR * max(-low, high)
            self.far += int(np.count_nonzero((numbers > top) | (numbers < -top)))

    def caution(self) -> str | None:
        feature = self.feature
        if not self.filled:
            blank = f"No row has a value in {feature.name!r}, so all took the branch for blanks."
            return blank if self.rows > 1 else None
        missed = self.share_at_fitting * self.rows >= _MIN_EXPECTED_ROWS
        if feature.categories and not self.familiar and (missed or self.numbers_for_words):
            return (
                f"No row has {listing(feature.categories)} in {feature.name!r}, which the "
                "wrapper tests for. Check that the column is coded as it was at fitting."
            )
        if feature.range and self.low <= self.high and self._moved(*feature.range):
            show = date_text if feature.date else "{:.8g}".format
            now, then = (
                " to ".join(map(show, ends)) for ends in ((self.low, self.high), feature.range)
            )
            fix = "Check that its unit is the same."
            if feature.date:
                fix = "Rules on it may no longer suit."
            return f"Column {feature.name!r} runs from {now}, far from {then} at fitting. {fix}"
        return None

    def _moved(self, low: float, high: float) -> bool:
        top = max(-self.low, self.high)
        return (
            (self.filled >= _MIN_ROWS_FOR_RANGE and self.familiar < self.filled / 2)
            or self.far > self.filled / 100
            or 0 < top < low / _FAR
            or (
                self.filled >= _MIN_ROWS_FOR_MAXIMUM
                and 0 < top < max(-low, high) / _FAR_BELOW_MAXIMUM
            )
        )
