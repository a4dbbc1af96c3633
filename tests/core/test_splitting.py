import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alphafair.core import sample as row_sets
from alphafair.core.binning import QUANTILE_BINS, BinnedTable, bin_column
from alphafair.core.paper import SCORINGS, row_edges
from alphafair.core.sample import Column
from alphafair.core.splitting import best_split, histogram, midpoint
from alphafair.core.tree import Question


def every_test(columns):
    for values, n_categories in columns:
        if n_categories:
            yield from (values == code for code in range(-1, n_categories))
            continue
        missing = np.isnan(values)
        yield missing
        for cut in np.unique(values[~missing]):
            yield values > cut
            yield (values > cut) | missing


@pytest.mark.parametrize("scoring", SCORINGS.values())
@given(st.integers(0, 10**6), st.integers(1, 25))
def test_histogram_search_equals_a_naive_search(scoring, seed, min_rows):
    random = np.random.default_rng(seed)
    n = 90
    gappy = np.where(random.random(n) < 0.3, np.nan, random.normal(size=n).round(1))
    columns = [
        Column(gappy),
        Column(random.integers(-3, 9, n)),
        Column(random.integers(-1, 4, n), 4),
    ]
    edges = np.array(row_edges(random.uniform(-1, 1, n), random.random(n)))
    rows = np.flatnonzero(random.random(n) < 0.8)

    def entropy(members):
        return len(members) * scoring.entropy(*edges[:, members].mean(axis=1))

    def gain(answers):
        yes, no = rows[answers[rows]], rows[~answers[rows]]
        if min(len(yes), len(no)) < min_rows:
            return -np.inf
        return entropy(rows) - entropy(yes) - entropy(no)

    table = BinnedTable(columns)
    sums = histogram(table, rows, lambda block: edges[:, rows[block]])
    split = best_split(table, sums, lambda s: -s[0] * scoring.entropy(*(s[1:] / s[0])), min_rows)
    best = max(map(gain, every_test(columns)))
    assert split.gain == pytest.approx(best)
    assert gain(split.question.ask(columns[split.question.feature].values)) == pytest.approx(best)


def test_bundled_features_have_the_histograms_that_they_would_have_alone():
    random = np.random.default_rng(0)
    columns = [Column(random.integers(size, size=40_000)) for size in (3, 300, 2, 20, 5, 1, 40)]
    rows, values = np.arange(0, 40_000, 3), random.random(40_000)
    table = BinnedTable(columns)
    expected = [
        np.hstack([np.bincount(column.values[rows] + 1, weights) for column in columns])
        for weights in (None, values[rows])
    ]
    assert len(table.bundles) < 5
    assert histogram(table, rows, lambda block: [values[rows[block]]]) == pytest.approx(
        np.array(expected)
    )


def test_a_cut_is_midway_between_the_values_in_the_leaf():
    table = BinnedTable([Column(np.array([1, 1, 1, 2, 9, 9]))])
    rows, signal = np.array([0, 1, 2, 4, 5]), np.array([0.0, 0, 0, 1, 1])
    sums = histogram(table, rows, lambda block: [signal[block]])
    question = best_split(table, sums, lambda s: s[1] ** 2 / s[0], 1).question
    assert question == Question(0, 5.0, missing_yes=False)  # missing follows the larger side


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).normal(size=5000),
        np.random.default_rng(0).normal(size=5000).astype(np.float32),
        np.random.default_rng(0).integers(-3000, 3000, 5000),
        np.random.default_rng(0).integers(0, 2**50, 5000),
        np.r_[np.arange(700.0), np.nan],
        np.array([-128, 127, 0], dtype=np.int8),
        np.array([-0.5, 0.5]),
        np.full(3, np.nan),
        np.array([7.0]),
    ],
)
def test_every_value_lies_in_its_bin(values, monkeypatch):
    monkeypatch.setattr(row_sets, "BLOCK_ROWS", 999)
    (bins, column), missing = bin_column(Column(values)), np.isnan(values)
    assert (bins[missing] == 0).all()
    bins = bins[~missing]
    assert (
        (column.lowest[bins] <= values[~missing]) & (values[~missing] <= column.highest[bins])
    ).all()
    assert (column.highest[1:-1] < column.lowest[2:]).all()
    distinct = len(np.unique(values[~missing]))
    assert column.n_bins - 1 == (distinct if distinct < 1000 else QUANTILE_BINS)


@given(st.floats(allow_nan=False, allow_infinity=False), st.floats(0, 1e-9))
def test_a_midpoint_separates_even_neighbouring_numbers(below, distance):
    below = min(below, 1e308)
    above = np.nextafter(below + distance, np.inf)
    assert below <= midpoint(below, above) < above


def test_float32_values_meet_an_unrounded_cut():
    low = np.float32(1.0000001)
    values = np.array([low, np.nextafter(low, np.float32(2))])
    assert Question(0, midpoint(*values.tolist())).ask(values).tolist() == [False, True]


@given(st.integers(1, 20), st.integers(0, 100))
def test_rows_by_group_for_few_and_many_groups(n_groups, seed):
    random = np.random.default_rng(seed)
    groups, among = random.integers(-1, n_groups, 50), random.random(50) < 0.5
    found = row_sets.rows_by_group(groups, n_groups, among)
    expected = [[i for i in range(50) if groups[i] == g and among[i]] for g in range(n_groups)]
    assert [rows.tolist() for rows in found] == expected
