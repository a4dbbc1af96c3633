import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from synthetic import fit, make_rows, naive_gap, output

from alphafair.criteria import parse_criteria
from alphafair.data.grouping import Attribute, Grouping
from alphafair.data.rows import ScoredRows
from alphafair.metrics import inward_bounds
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings

RESCALINGS = {
    "class-weighted": lambda scores: expit(logit(scores) + 2),
    "narrow": lambda scores: 0.04 + 0.015 * scores,
    "overconfident": lambda scores: expit(4 * logit(scores)),
    "squared": np.square,
}


def plain_rows(**options):
    rows = make_rows(n=8000, blind=0, **options)
    return rows.but(features=rows.features[[]])


@pytest.mark.parametrize("name", RESCALINGS)
@pytest.mark.parametrize("criterion", ["selection_rate", "eoo"])
def test_an_increasing_rescaling_changes_few_decisions(name, criterion):
    rows, rescale = plain_rows(), RESCALINGS[name]
    other, threshold = rows.but(scores=rescale(rows.scores)), float(rescale(0.6))
    first = output(fit(rows, criterion, threshold=0.6, staged=False), rows) > 0.6
    second = output(fit(other, criterion, threshold=threshold, staged=False), other) > threshold
    assert np.mean(first != second) < 0.04
    low, high = sorted(np.mean(rows.scores[rows.groups == group] > 0.6) for group in (0, 1))
    assert low < second.mean() < high


def test_the_price_is_a_logistic_regressions_chance_at_the_threshold():
    rows = plain_rows()
    rows = rows.but(scores=RESCALINGS["class-weighted"](rows.scores))
    peer = LogisticRegression(C=1e6).fit(logit(rows.scores)[:, None], rows.labels)
    price = fit(rows, "eoo", staged=False).wrapper.fitted.price
    assert price == pytest.approx(peer.predict_proba([[0.0]])[0, 1], abs=2e-3)


def test_stated_costs_decide_as_bayes_would():
    rows = plain_rows(bias=0)
    weighted = rows.but(scores=RESCALINGS["class-weighted"](rows.scores))
    fair = output(fit(weighted, "eoo", tolerance=0.1, costs=(3, 1), staged=False), weighted)
    assert np.mean((fair > 0.5) != (rows.scores > 0.75)) < 0.02


def test_with_nothing_to_repair_every_score_stays():
    rows = plain_rows(bias=0)
    deciles = rows.but(scores=np.floor(rows.scores * 10) / 9)
    fitted = fit(deciles, "selection_rate", tolerance=0.1, threshold=3 / 9, staged=False)
    assert (output(fitted, deciles) == deciles.scores).all()


def test_the_ends_of_a_scale_are_no_certainties():
    assert inward_bounds(np.arange(10) / 9, 0.4) == pytest.approx((0.5 / 9, 8.5 / 9))
    assert inward_bounds(np.array([0.0, 1.0]), 0.5) == (0.25, 0.75)
    assert inward_bounds(np.array([0.1, 0.9]), 0.5) == (0.0, 1.0)
    rows = plain_rows(bias=2)
    deciles = rows.but(scores=np.floor(rows.scores * 10) / 9)
    fair = output(fit(deciles, "fpr", tolerance=0.1, staged=False), deciles)
    assert naive_gap("fpr", deciles, fair) <= 0.1
    assert ((fair > 0.005) & (fair < 0.995)).all()


def test_one_persons_rows_count_once_against_noise():
    def changed(seed, ids):
        rows = make_rows(seed, n=400, bias=0, blind=0).take(np.repeat(np.arange(400), 10))
        everybody = Attribute(Grouping((), ((),)), np.zeros(4000, dtype=int))
        scored = ScoredRows(rows.features, rows.scores, rows.labels, (everybody,), ids=ids)
        return fit_wrapper(scored, Settings(parse_criteria("cvar"), iterations=2)).wrapper.changed

    assert np.mean([changed(seed, np.repeat(np.arange(400), 10)) for seed in range(30)]) <= 0.1
    assert np.mean([changed(seed, None) for seed in range(5)]) == 1
