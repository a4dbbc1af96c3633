import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from synthetic import fit, make_rows, naive_gap, output

from alphafair.core import sample as row_sets
from alphafair.core.sample import Sample
from alphafair.criteria import CVaR, EqualOpportunity, SelectionRate, StatisticalParity
from alphafair.criteria.recipes import estimate_posterior, pushup, transport
from alphafair.data.features import find_features
from alphafair.errors import AlphaFairError
from alphafair.model.settings import Settings

POSTERIOR = np.array([0.9, 0.55, 0.45, 0.3, 0.2, 0.1])


def target_for(criterion, start):
    sample = Sample([], np.ones(6, bool), POSTERIOR, np.zeros(6, int), 2)
    return criterion.targets(sample, 1.0, np.array(start))(np.arange(6))


def test_worked_pushup():
    found = target_for(EqualOpportunity(0.05, target="pushup_blackbox"), [0.3, 0.55])
    assert found == pytest.approx([0.9, 0.6, 0.6, 0.6, 0.2, 0.1])


def test_the_mirror_pushes_the_lowest_rows_down():
    criterion = EqualOpportunity(0.05, target="pushup_blackbox", direction="lower")
    # The lowest 1 − 0.3 + 0.05 of six rows is five of them.
    assert target_for(criterion, [0.9, 0.3]) == pytest.approx([0.9, 0.4, 0.4, 0.3, 0.2, 0.1])


@pytest.mark.parametrize(("direction", "target"), [("raise", 0.6), ("lower", 0.4)])
def test_the_constant_target(direction, target):
    criterion = EqualOpportunity(target="constant", direction=direction)
    assert target_for(criterion, [0.3, 0.55]) == pytest.approx([target] * 6)


def test_pushup_takes_ties_together_and_no_row_for_rounding():
    assert pushup(np.array([0.4, 0.3, 0.3, 0.1]), 0.5, 0.1).tolist() == [0.6, 0.6, 0.6, 0.1]
    assert (pushup(np.linspace(0, 0.4, 10), 0.55 + 0.05, 0.1) > 0.5).sum() == 6


def test_worked_transport():
    found = transport(np.array([0.3, 0.3, 0.4, 0.6]), np.array([0.4, 0.5, 0.7]))
    assert found == pytest.approx([0.433333, 0.433333, 0.566667, 0.7], abs=1e-5)


@given(*[st.lists(st.integers(0, 10), min_size=1, max_size=9)] * 2)
def test_transport_equals_matching_sorted_copies(low, high):
    low, high = np.array(low) / 10, np.array(high) / 10
    copies, matched = np.sort(np.repeat(low, len(high))), np.sort(np.repeat(high, len(low)))
    assert transport(low, high) == pytest.approx([matched[copies == v].mean() for v in low])


def test_the_posterior_is_scikit_learns_naive_bayes(monkeypatch):
    monkeypatch.setattr(row_sets, "BLOCK_ROWS", 300)
    rows = make_rows(n=1000)
    sample = Sample(find_features(rows.features)[1], rows.labels, rows.scores, rows.groups, 2)
    design = pd.get_dummies(rows.features.assign(group=rows.groups.astype(str)), dtype=float)
    design = design.fillna(design.mean())
    expected = GaussianNB().fit(design, rows.labels).predict_proba(design)[:, 1]
    assert estimate_posterior(sample)(np.arange(1000)) == pytest.approx(expected)
    exact = LogisticRegression(solver="newton-cholesky")
    found = estimate_posterior(sample, exact)(np.arange(1000))
    assert found == pytest.approx(exact.fit(design, rows.labels).predict_proba(design)[:, 1])


def test_any_classifier_can_estimate_the_posterior_and_gives_the_same_fit_twice():
    rows, forest = make_rows(bias=2), RandomForestClassifier(5, max_depth=3)
    usual, first, second = (
        output(fit(rows, EqualOpportunity(posterior=model), "conservative"), rows)
        for model in (None, forest, forest)
    )
    assert (first == second).all()
    assert not np.allclose(first, usual)
    assert not hasattr(forest, "estimators_")
    with pytest.raises(AlphaFairError, match="predict_proba"):
        EqualOpportunity(posterior=LinearSVC())
    with pytest.raises(AlphaFairError, match="LogisticRegression could not be fitted"):
        fit(rows, EqualOpportunity(posterior=LogisticRegression(C=-1)), "conservative")


@pytest.mark.parametrize("method", ["conservative", "audacious"])
@pytest.mark.parametrize(("direction", "reference"), [("raise", 2), ("lower", 0)])
@pytest.mark.parametrize(
    "options", [{}, {"target": "transport"}, {"positives_only": True}], ids=str
)
def test_parity_moves_the_others_toward_the_reference(method, direction, reference, options):
    # A leaf reaches its target only where the scores are at the clip and of one sign.
    rows = make_rows(n=3000, n_groups=3)
    high = np.random.default_rng(0).random(3000) < 0.3 + 0.2 * rows.groups
    rows = rows.but(scores=np.where(high, 0.9, 0.1), features=pd.DataFrame({"high": high}))
    criterion = StatisticalParity(direction=direction, **options)
    fair = output(fit(rows, criterion, method), rows)
    clipped, fixed = np.clip(rows.scores, expit(-1), expit(1)), rows.groups == reference
    assert fair[fixed] == pytest.approx(clipped[fixed])
    counted = np.flatnonzero(rows.labels | (not criterion.positives_only))
    before, after = (naive_gap("sp", rows.take(counted), s[counted]) for s in (clipped, fair))
    assert before > 0.15
    assert after <= 0.02  # each group is within 0.01 of the reference


def test_eoo_grows_on_the_positive_rows_of_the_worst_group_and_says_why_it_stopped():
    rows = make_rows(bias=2)
    fitted = fit(rows, "eoo", "conservative")
    assert {step.group for step in fitted.steps} == {0}
    assert fitted.wrapper.trees[0].rows[0] == (rows.labels & (rows.groups == 0)).sum()
    assert "no group in need has a leaf left" in fitted.wrapper.fitted.stop_reason
    rows.features["high"] = rows.scores > 0.5
    within = fit(rows, EqualOpportunity(0.2, target="constant"), "conservative").wrapper.fitted
    assert within.gap <= 0.2 < naive_gap("eoo", rows, rows.scores)
    assert within.stop_reason == "the gap is within the tolerance"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: CVaR(beta=1), "beta must be"),
        (lambda: EqualOpportunity(float("nan")), "tolerance must be"),
        (lambda: EqualOpportunity(target="x"), "choose from pushup"),
        (lambda: EqualOpportunity(k=1), "above 1"),
        (lambda: StatisticalParity(direction="up"), "raise, lower"),
        (lambda: Settings((SelectionRate(),), method="audacious"), "Use guarded"),
        (lambda: Settings((EqualOpportunity(0.25),), method="audacious"), "below 0.25"),
        (
            lambda: Settings((EqualOpportunity(),), method="audacious", threshold=0.3),
            "decides at 0.5",
        ),
        (lambda: Settings((CVaR(),), iterations=2.5), "whole number"),
        (lambda: Settings((CVaR(),), clip=0), "clip must be"),
        (lambda: Settings((CVaR(),), threshold="0.5"), "threshold must be"),
    ],
)
def test_wrong_settings_are_named(make, message):
    with pytest.raises(AlphaFairError, match=message):
        make()
