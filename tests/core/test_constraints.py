import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from synthetic import fit, make_rows, naive_gap, output

from alphafair.criteria import Gap, ImpactRatio, Rate, parse_criteria
from alphafair.data.grouping import Attribute, GroupColumn, Grouping
from alphafair.data.rows import ScoredRows
from alphafair.errors import AlphaFairError
from alphafair.model.fitting import Fitter, fit_wrapper
from alphafair.model.settings import Settings

seeds = st.integers(0, 10**6)


def hinted(seed=0, n=4000, **options):
    """Rows with a feature that says something about the group."""
    rows = make_rows(seed, n, bias=1.5, **options)
    rows.features["hint"] = (rows.groups + np.random.default_rng(seed).normal(0, 0.5, n)).round(1)
    return rows


def attribute(name, groups):
    keys = tuple((str(group),) for group in range(groups.max() + 1))
    return Attribute(Grouping((GroupColumn(name),), keys), groups)


def naive_rates(selected, groups, among):
    return np.array([selected[among & (groups == group)].mean() for group in np.unique(groups)])


@pytest.mark.parametrize("blind", [False, True])
@settings(max_examples=4)
@given(seed=seeds, trees=st.sampled_from([1, 4]), weighted=st.booleans())
def test_both_error_rates_are_equalised_on_the_fitting_rows(blind, seed, trees, weighted):
    rows = hinted(seed)
    weights = np.random.default_rng(seed).uniform(1, 3, 4000) if weighted else None
    options = {"blind": blind, "trees": trees, "iterations": 8}
    wrapper = fit(rows, "equalized_odds", weights=weights, staged=False, **options).wrapper
    fair = output(wrapper, rows)
    gaps = [naive_gap(name, rows, fair, weights=weights) for name in ("eoo", "fpr")]
    assert max(gaps) <= 0.02 + 1e-9
    assert wrapper.fitted.reached == pytest.approx(gaps)
    assert len(wrapper.trees) <= trees
    assert ("group" not in wrapper.required_columns) == blind


def test_attributes_are_met_each_on_its_own_and_at_a_fixed_volume():
    rows, other = hinted(), np.random.default_rng(5).integers(3, size=4000)
    scores = expit(logit(rows.scores) + 0.4 * other)
    attributes = (attribute("group", rows.groups), attribute("other", other))
    scored = ScoredRows(rows.features, scores, rows.labels, attributes)
    chosen = Settings(
        parse_criteria("impact_ratio"), threshold=np.quantile(scores, 0.7), select=0.3, margin=0
    )
    fitter = Fitter(scored, chosen)
    selected = fitter.scores(fitter.fit(), np.arange(4000)) > chosen.threshold
    assert selected.mean() == pytest.approx(0.3, abs=0.0025)
    for groups in (rows.groups, other):
        rates = naive_rates(selected, groups, True)
        assert 0.8 <= rates.min() / rates.max() < 0.86


def test_where_a_decision_is_adverse_the_ratio_is_of_those_spared():
    rows = hinted()
    selected = (
        output(fit(rows, ImpactRatio(0.9), adverse=True, threshold=0.7, staged=False), rows) > 0.7
    )
    spared, flagged = (
        naive_rates(~selected, rows.groups, True),
        naive_rates(selected, rows.groups, True),
    )
    assert spared.min() / spared.max() >= 0.9
    assert flagged.min() / flagged.max() < 0.85


def test_a_rate_of_mistakes_can_be_constrained():
    class EqualErrors(Gap):
        rate = Rate("errors", "error rate", "mistake")

    rows = make_rows(n=6000, blind=0)
    rows = rows.but(
        labels=np.where(rows.groups & (rows.features.income > 1), rows.scores > 0.5, rows.labels)
    )
    wrong = (output(fit(rows, EqualErrors(0.01), staged=False), rows) > 0.5) != rows.labels
    assert np.ptp(naive_rates(wrong, rows.groups, True)) <= 0.01


def test_constraints_that_cannot_hold_together_are_named():
    rows = make_rows(n=6000, bias=4, blind=0)
    record = fit(rows, "selection_rate,eoo,fpr", tolerance=0.005, staged=False).wrapper.fitted
    assert record.tolerance_met is False
    assert any("could not be met together with" in note for note in record.notes)


def test_a_blind_wrapper_without_a_clue_does_not_select_nobody():
    rows = make_rows(bias=3, blind=0)
    wrapper = fit(rows, "selection_rate", blind=True, staged=False).wrapper
    assert 0.1 < np.mean(output(wrapper, rows) > 0.5) < 0.9
    assert "without reading the group" in wrapper.fitted.notes[0]


def test_a_blind_repair_holds_on_new_rows_and_beats_a_shared_threshold():
    wrapper, new = fit(hinted(n=12_000), "eoo", blind=True, staged=False).wrapper, hinted(1, 30_000)
    fair = wrapper.transform(new.features, new.scores, None)
    assert naive_gap("eoo", new, fair) < 0.06 < 0.15 < naive_gap("eoo", new, new.scores)
    assert np.mean((fair > 0.5) != new.labels) < np.mean((new.scores > 0.5) != new.labels)


def test_a_chain_leaves_a_strong_black_box_alone():
    rows = (make_rows(seed, n=3000, bias=0, blind=0) for seed in range(30))
    assert np.mean([fit(each, "calibration", trees=8).wrapper.changed for each in rows]) <= 0.15


def test_a_chain_finds_a_set_of_categories():
    rows, random = make_rows(n=8000, blind=0), np.random.default_rng(1)
    codes = random.integers(12, size=8000)
    labels = random.random(8000) < expit(logit(rows.scores) + 1.5 * np.isin(codes, [1, 4, 7, 9]))
    features = rows.features[[]].assign(code=[f"c{code}" for code in codes])
    wrapper = fit(rows.but(features=features, labels=labels), "calibration", trees=2).wrapper
    names = wrapper.features[0].categories
    assert {names[code] for code in wrapper.trees[0].questions[0].codes} == {"c1", "c4", "c7", "c9"}


def test_calibration_mends_every_group_of_every_attribute():
    rows, other = make_rows(n=20_000, blind=0), np.random.default_rng(5).integers(3, size=20_000)
    scores = expit((1 + rows.groups) * logit(rows.scores) + 0.5 * other)
    attributes = (attribute("group", rows.groups), attribute("other", other))
    scored = ScoredRows(rows.features[[]], scores, rows.labels, attributes)
    fitter = Fitter(scored, Settings(parse_criteria("calibration")))
    fair = fitter.scores(fitter.fit(), np.arange(20_000))
    for groups in (rows.groups, other):
        assert naive_rates(np.abs(fair - rows.scores), groups, True).max() < 0.03


def test_without_labels_only_rates_that_need_none_are_served():
    rows = hinted()
    scored = ScoredRows(rows.features, rows.scores, None, (attribute("group", rows.groups),))
    for name, blind in itertools.product(["selection_rate", "sp"], [False, True]):
        wrapper = fit_wrapper(scored, Settings(parse_criteria(name), blind=blind)).wrapper
        assert naive_gap(name, rows, output(wrapper, rows)) <= 0.02
    with pytest.raises(AlphaFairError, match="needs outcomes"):
        fit_wrapper(scored, Settings(parse_criteria("eoo")))


@settings(max_examples=3)
@given(seeds)
def test_shuffling_and_renaming_change_no_blind_decision(seed):
    rows, order = hinted(seed, 2000), np.random.default_rng(seed).permutation(2000)
    other = rows.but(groups=1 - rows.groups).take(order)
    first, second = (
        fit(each, "eoo", blind=True, iterations=6, staged=False) for each in (rows, other)
    )
    assert output(second, other) == pytest.approx(output(first, rows)[order], abs=1e-6)


@pytest.mark.parametrize("seed", [0, 3])
def test_mean_scores_are_brought_within_the_tolerance_though_they_are_tied(seed):
    rows = hinted(seed, 1000)
    rows = rows.but(scores=np.where(rows.scores > 0.5, 0.7, 0.3))
    wrapper = fit(rows, "sp", proxy=True, iterations=2, staged=False).wrapper
    assert naive_gap("sp", rows, output(wrapper, rows)) <= 0.02 + 1e-9


def test_a_volume_is_kept_however_few_the_rows():
    rows = make_rows(n=8)
    wrapper = fit(rows, "eoo", select=0.25, threshold=0.01, blind=True, staged=False).wrapper
    assert np.sum(output(wrapper, rows) > 0.01) == 2


def test_a_gap_that_is_closed_by_one_decision_for_all_has_a_note():
    rows = make_rows(blind=0)
    wrapper = fit(rows, "selection_rate", clip=0.01, iterations=0, threshold=0.6).wrapper
    assert not (output(wrapper, rows) > 0.6).any()
    assert "gives no fitting row a positive decision" in wrapper.fitted.notes[0]


def test_both_error_rates_are_equalised_for_many_groups():
    rows = make_rows(n=4200)
    groups = np.arange(4200) % 21
    scores = expit(logit(rows.scores) + 0.04 * groups)
    scored = ScoredRows(rows.features, scores, rows.labels, (attribute("group", groups),))
    fitter = Fitter(scored, Settings(parse_criteria("equalized_odds", 0.15), iterations=4))
    selected = fitter.scores(fitter.fit(), slice(None)) > 0.5
    for among in (rows.labels, ~rows.labels):
        assert np.ptp(naive_rates(selected, groups, among)) <= 0.15


def test_a_blind_wrapper_for_many_groups_does_not_select_everybody():
    random, groups = np.random.default_rng(0), np.arange(12_000) % 200
    scores = expit(random.normal(size=12_000) + np.linspace(-0.7, 0.7, 200)[groups])
    labels, features = random.random(12_000) < scores, make_rows(n=12_000).features[[]]
    scored = ScoredRows(features, scores, labels, (attribute("group", groups),))
    wrapper = fit_wrapper(scored, Settings(parse_criteria("eoo"), blind=True)).wrapper
    assert 0.1 < np.mean(wrapper.transform(features, scores, None) > 0.5) < 0.9
    assert "without reading the group" in wrapper.fitted.notes[0]
