from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, xlogy
from sklearn.metrics import log_loss
from synthetic import Rows, fit, make_rows, naive_gap, output, stages

from alphafair.core import sample as row_sets
from alphafair.core.paper import SCORINGS, leaf_alpha, row_edges
from alphafair.criteria import CVaR, EqualOpportunity
from alphafair.metrics import evaluate

scorings = pytest.mark.parametrize("method", SCORINGS)


def tree_entropy(method, leaves, scores, target, clip=1):
    edges = np.array(row_edges(np.clip(logit(scores), -clip, clip) / clip, target))
    return sum(
        np.mean(leaves == leaf) * SCORINGS[method].entropy(*edges[:, leaves == leaf].mean(axis=1))
        for leaf in set(leaves)
    )


@scorings
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_a_grown_tree_has_the_leaves_and_the_bound_of_the_paper(method, seed):
    rows = make_rows(seed, n=800, n_groups=1)
    wrapper = fit(rows, method=method, iterations=8).wrapper
    leaves, tree = wrapper.leaves(rows.features, rows.groups)[:, 0], wrapper.trees[0]
    z = np.clip(logit(rows.scores), -1, 1)
    for leaf in tree.leaves:
        inside = leaves == leaf
        edges = np.mean(row_edges(z[inside], rows.labels[inside]), axis=1)
        assert tree.alpha[leaf] == pytest.approx(leaf_alpha(SCORINGS[method], *edges, 1))
        assert tree.rows[leaf] == inside.sum() >= 30
    inner = list(tree.questions)
    smaller = np.minimum(tree.rows[tree.yes[inner]], tree.rows[tree.no[inner]])
    assert len(inner) == 7
    assert (10 * smaller >= tree.rows[inner]).all()
    bound = tree_entropy(method, leaves, rows.scores, rows.labels)
    assert log_loss(rows.labels, output(wrapper, rows)) <= bound + 1e-3  # the cap costs 0.001


@scorings
def test_each_turn_goes_to_the_worst_group_and_its_heaviest_leaf(method):
    rows = make_rows(n=6000, n_groups=3, bias=0, blind=3)
    fitted = fit(rows, method=method, iterations=12)
    tree, open_leaves = fitted.growth.trees[0], {}
    for step, scores in zip(fitted.steps, stages(fitted, rows), strict=False):
        losses = [
            log_loss(rows.labels[rows.groups == g], scores[rows.groups == g]) for g in range(3)
        ]
        assert step.group == np.argmax(losses)
        assert step.kind == ("split" if step.group in open_leaves else "start")
        leaves = open_leaves.setdefault(step.group, {step.group})
        if step.kind == "split":
            assert tree.rows[step.node] == max(tree.rows[leaf] for leaf in leaves)
            leaves ^= {step.node, tree.yes[step.node], tree.no[step.node]}
    assert len(open_leaves) > 1


# Under limits, the solver paces itself by the iterations allowed: test_solver.py has its stages.
@pytest.mark.parametrize(
    ("method", "criterion"), [*product(SCORINGS, ["cvar", "eoo", "sp"]), ("guarded", "cvar")]
)
def test_a_replayed_iteration_is_the_tree_that_stops_there(method, criterion, monkeypatch):
    rows, new = make_rows(bias=2), make_rows(seed=1, n=300)
    replayed = stages(fit(rows, criterion, method, iterations=6), new)
    monkeypatch.setattr(row_sets, "BLOCK_ROWS", 257)  # blocks must not matter either
    for iterations, scores in enumerate(replayed):
        assert output(fit(rows, criterion, method, iterations=iterations), new) == pytest.approx(
            scores
        )
    assert len(replayed) > 1


@scorings
def test_theorem_3_entropy_falls_toward_zero_on_separable_rows(method):
    random = np.random.default_rng(0)
    x = random.integers(8, size=(4000, 2))
    labels = (x[:, 0] > 2) & (x[:, 1] > 3) | (x[:, 0] == 7)
    rows = Rows(
        pd.DataFrame(x, columns=["a", "b"]), labels, np.full(4000, 0.99), np.zeros(4000, int)
    )
    entropies = []
    for iterations in range(1, 8):
        leaves = fit(rows, method=method, iterations=iterations).wrapper.leaves(
            rows.features, rows.groups
        )[:, 0]
        entropies.append(tree_entropy(method, leaves, rows.scores, labels))
    assert entropies == sorted(entropies, reverse=True)
    assert entropies[0] > 0.6
    assert entropies[-1] < 1e-9


def test_theorem_5_fitting_the_pushup_closes_the_gap():
    # Confident scores, and one true posterior for each kind of row, let the tree fit exactly.
    posterior = np.repeat([0.9, 0.4, 0.3, 0.1, 0.9, 0.1], [200, 200, 200, 400, 550, 450])
    groups = np.repeat([0, 1], 1000)
    rows = Rows(pd.DataFrame({"kind": posterior}), np.ones(2000, bool), posterior, groups)
    tolerance = 0.06
    criterion = EqualOpportunity(tolerance, target="pushup_blackbox", k=7, early_stop=False)
    fair = output(fit(rows, criterion, "conservative", clip=0.1), rows)
    target = np.repeat([0.9, 0.57, 0.57, 0.1], [200, 200, 200, 400])  # p = 0.56, δ = 0.07
    loss = -np.mean(xlogy(target, fair[:1000]) + xlogy(1 - target, 1 - fair[:1000]))
    entropy = -np.mean(xlogy(target, target) + xlogy(1 - target, 1 - target))
    assert naive_gap("eoo", rows, posterior) == pytest.approx(0.35)
    assert loss - entropy <= tolerance**4 / 2
    assert naive_gap("eoo", rows, fair) <= tolerance


def test_figure_2_three_leaves_dampen_reverse_and_sharpen():
    region = np.repeat([0, 1, 2], 1000)
    features = pd.DataFrame({"age": 20 + 30 * (region > 0), "noise": region % 2})
    labels = np.tile(np.arange(10) < 7, 300)
    rows = Rows(features, labels, expit(np.array([0.7, -1.5, 0.8])[region]), np.zeros(3000, int))
    fitted = fit(rows, method="conservative", clip=0.8, iterations=3)
    leaves = fitted.wrapper.leaves(features, rows.groups)[:, 0]
    dampening, reversing, sharpening = fitted.wrapper.trees[0].alpha[leaves[::1000]]
    assert reversing < 0 < dampening < 1 < sharpening
    losses = [
        [log_loss(labels[region == r], scores[region == r]) for r in range(3)]
        for scores in (rows.scores, output(fitted, rows))
    ]
    assert max(losses[0]) > 1
    assert max(losses[1]) == pytest.approx(0.611, abs=0.01)  # H(0.7)


@scorings
def test_weights_act_as_copies(method):
    rows = make_rows(n=1500, n_groups=1)
    weights = np.where(rows.features.job == "nurse", 3.0, 1.0)
    copied = rows.take(np.repeat(np.arange(1500), weights.astype(int)))
    weighted = fit(rows, method=method, weights=weights, iterations=1)
    assert output(weighted, rows) == pytest.approx(
        output(fit(copied, method=method, iterations=1), rows)
    )
    wrapper = fit(rows, method=method, weights=weights, iterations=4).wrapper
    inside = wrapper.leaves(rows.features, rows.groups)[:, 0] == wrapper.trees[0].leaves[-1]
    edges = row_edges(np.clip(logit(rows.scores[inside]), -1, 1), rows.labels[inside])
    expected = leaf_alpha(SCORINGS[method], *np.average(edges, 1, weights[inside]), 1)
    assert wrapper.trees[0].alpha[-1] == pytest.approx(expected)


def test_growth_stops_at_a_level_of_cvar():
    rows = make_rows()
    values = [
        evaluate(rows.labels, scores, rows.groups, 2)["cvar"]
        for scores in stages(fit(rows, method="audacious"), rows)
    ]
    level = values[10] + 1e-9
    record = fit(rows, CVaR(level=level), "audacious").wrapper.fitted
    assert record.iterations == np.argmax(np.array(values) <= level)
    assert "level" in record.stop_reason


WORKED = {
    "conservative": (
        3.116153,
        1.103462,
        "SCHL",
        15.5,
        0.004971,
        0.526218,
        0.492958,
        0.523291,
        0.496184,
    ),
    "audacious": (
        3.349921,
        1.428039,
        "WKHP",
        39.5,
        0.003896,
        0.513903,
        0.483419,
        0.510193,
        0.485886,
    ),
}


@scorings
def test_worked_example_on_census_rows(method, real_data):
    young_alpha, old_alpha, feature, cut, gain, *cvars = WORKED[method]
    table = pd.read_csv(real_data("acsincome_CA_2018_scored.csv.gz"))
    table = table.astype(dict.fromkeys(["RAC1P", "COW", "MAR", "SEX"], "category"))
    features = table.drop(columns=["AGEP", "label", "score", "part"])
    everyone = Rows(
        features, *(c.to_numpy() for c in (table.label, table.score, 1 * (table.AGEP >= 25)))
    )
    rows, test = (everyone.take(np.flatnonzero(table.part == part)) for part in ("fit", "test"))
    fitted = fit(rows, method=method)
    tree = fitted.wrapper.trees[0]
    assert tree.alpha[:2] == pytest.approx([1, old_alpha], abs=1e-5)
    question = tree.questions[1]
    assert (fitted.wrapper.features[question.feature].name, question.cut) == (feature, cut)
    young, old = (rows.take(np.flatnonzero(rows.groups == group)) for group in (0, 1))
    alone = fit(young, method=method, iterations=1).wrapper.trees[0]
    assert alone.alpha[0] == pytest.approx(young_alpha, abs=1e-5)
    before, after = (
        tree_entropy(method, leaves, old.scores, old.labels)
        for leaves in (old.groups, (old.features[feature] > cut).to_numpy())
    )
    assert before - after == pytest.approx(gain, abs=1e-5)
    for part, expected in ((rows, [0.533226, *cvars[:2]]), (test, [0.530554, *cvars[2:]])):
        scores = stages(fitted, part)
        found = [evaluate(part.labels, scores[i], part.groups, 2)["cvar"] for i in (0, 1, 32)]
        assert found == pytest.approx(expected, abs=1e-5)


@scorings
@pytest.mark.parametrize("criterion", ["cvar", "sp"])
def test_each_step_reports_the_entropy_that_bounds_its_groups_loss(method, criterion):
    rows = make_rows(bias=2)
    fitted = fit(rows, criterion, method, iterations=6)
    clipped, *staged = stages(fitted, rows)
    target = rows.labels if criterion == "cvar" else np.full(2000, clipped[rows.groups == 1].mean())
    for step, scores in zip(fitted.steps, staged, strict=True):
        inside = rows.groups == step.group
        t, fair = 1.0 * target[inside], scores[inside]
        assert -np.mean(xlogy(t, fair) + xlogy(1 - t, 1 - fair)) <= step.bound + 1e-3
    leaves = fitted.wrapper.leaves(rows.features, rows.groups).ravel()[inside]
    assert step.bound == pytest.approx(tree_entropy(method, leaves, rows.scores[inside], t))


@pytest.mark.parametrize("min_leaf", [5, 200])
def test_min_leaf_is_the_floor_on_a_leafs_rows(min_leaf):
    rows = make_rows(n=600, n_groups=1)
    tree = fit(rows, method="audacious", iterations=200, min_leaf=min_leaf).growth.trees[0]
    assert min_leaf <= tree.rows[tree.leaves].min() < 2 * min_leaf


def test_the_released_edges_differ_only_for_audacious_scoring_of_a_soft_target():
    rows = make_rows(bias=2)
    for method, criterion, same in [
        ("audacious", "cvar", True),
        ("conservative", "sp", True),
        ("audacious", "sp", False),
    ]:
        paper, released = (
            output(fit(rows, criterion, method, iterations=4, edges=edges), rows)
            for edges in ("paper", "released")
        )
        assert np.allclose(paper, released) == same
    root = fit(rows, "sp", "audacious", iterations=1, edges="released").growth.trees[0].alpha[0]
    z = np.clip(logit(rows.scores), -1, 1)
    edge = (2 * expit(z[rows.groups == 1]).mean() - 1) * z[rows.groups == 0]
    assert root == pytest.approx(np.log(edge[edge > 0].sum() / -edge[edge < 0].sum()))
