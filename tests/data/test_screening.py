import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from alphafair.data.screening import leaks, screen_features
from alphafair.errors import AlphaFairError

RANDOM = np.random.default_rng(0)
SIGNAL, CHANCE = RANDOM.normal(size=6_000), RANDOM.random(6_000)
LABELS = RANDOM.random(6_000) < expit(SIGNAL)
LEAKS = {
    "a later event": (LABELS | (CHANCE < 0.06)) * 1,
    "filled in after the outcome": np.where(LABELS & (CHANCE < 0.9), SIGNAL, np.nan),
    "a status code": np.where(LABELS, 2, np.where(CHANCE < 0.5, 1, 3)),
    "a status": np.where(LABELS ^ (CHANCE < 0.04), "closed", "open"),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_column_that_gives_the_label_away_is_named(name):
    features = pd.DataFrame({"honest": SIGNAL, name: LEAKS[name]})
    assert list(leaks(features, LABELS, expit(SIGNAL))) == [name]


def test_a_strong_column_is_no_leak_beside_scores_as_strong():
    labels = SIGNAL + CHANCE > 0.5
    assert not leaks(pd.DataFrame({"x": SIGNAL}), labels, expit(SIGNAL))


def test_small_categories_that_are_pure_by_chance_are_no_leak():
    towns = pd.DataFrame({"town": (CHANCE * 500).astype(int).astype(str)})
    assert not leaks(towns, np.arange(6_000) < 12, expit(SIGNAL))


def test_too_many_categories_are_counted_in_all_the_rows():
    with pytest.raises(AlphaFairError, match="10,500 categories"):
        screen_features(pd.DataFrame({"town": [f"t{row // 2}" for row in range(21_000)]}))
