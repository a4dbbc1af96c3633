"""The solver against exhaustive search, and a repair's bounds as properties."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from synthetic import fit, make_rows, naive_gap, output, stages

from alphafair.core.binning import BinnedTable
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.guarded.grower import Splitting
from alphafair.core.guarded.limits import Bounds
from alphafair.core.guarded.newton import IDENTITY
from alphafair.core.guarded.quadratic import constrained_step
from alphafair.core.guarded.scale import Scale
from alphafair.core.guarded.solver import Plan, Solver
from alphafair.core.sample import Sample
from alphafair.errors import AlphaFairError
from alphafair.rates import FALSE_POSITIVE, SELECTION, TRUE_POSITIVE

seeds = st.integers(0, 10**6)
PLAIN = Scale(IDENTITY, IDENTITY, 0.5, (-20.0, 20.0), True)
SHAPES = [{"method": "scorecard"}, {"iterations": 8}, {"trees": 3}]
JOBS = [("eoo", False), ("equalized_odds", False), ("selection_rate", True)]


def hinted(seed=0, n=2000, **options):
    rows = make_rows(seed, n, **options)
    rows.features["hint"] = (rows.groups + np.random.default_rng(seed).normal(0, 0.5, n)).round(1)
    return rows


def card(rows, criterion, **options):
    return fit(rows, criterion, "scorecard", staged=False, **options).wrapper


def moves(wrapper, rows):
    return logit(output(wrapper, rows)) - logit(rows.scores)


@given(seeds)
@settings(max_examples=10)
def test_a_step_agrees_with_a_general_solver(seed):
    random = np.random.default_rng(seed)
    root, gradient = random.normal(size=(6, 4)), random.normal(size=4)
    hessian, rows, excess = root.T @ root + np.eye(4), random.normal(size=(5, 4)), -random.random(5)
    others, prices = (np.ones(1), np.ones(1)), np.zeros(3)
    for _ in range(5):  # the prices settle
        soft = rows[:3], np.zeros((3, 1)), excess[:3], prices
        step, _, prices = constrained_step(
            (hessian, gradient), others, soft, (rows[3:], excess[3:]), 0.0
        )
    best = minimize(
        lambda x: x @ hessian @ x / 2 + gradient @ x,
        np.zeros(4),
        constraints={"type": "ineq", "fun": lambda x: -rows @ x - excess},
        tol=1e-12,
    )
    assert step == pytest.approx(best.x, abs=1e-4)


@pytest.mark.parametrize(
    "constraints",
    [
        [Constraint(TRUE_POSITIVE, 0.1)],
        [Constraint(TRUE_POSITIVE, 0.15), Constraint(FALSE_POSITIVE, 0.15)],
        [Constraint(SELECTION, 0.8, "ratio"), Constraint(TRUE_POSITIVE, 0.2)],
    ],
)
@settings(max_examples=6)
@given(seed=seeds, n_groups=st.integers(2, 3))
def test_on_tiny_cases_the_offsets_are_those_of_an_exhaustive_search(constraints, seed, n_groups):
    random, groups = np.random.default_rng(seed), np.arange(50 * n_groups) % n_groups
    logits = np.round((random.normal(size=len(groups)) + 0.4 * groups - 0.3) * 4) / 4 + 0.01
    chances = expit(logits)
    labels = random.random(len(groups)) < chances

    def outcomes(selected):
        """Whether each line of decisions keeps the limits and the band, and its expected cost."""
        kept = np.abs(selected.mean(axis=1) - np.mean(logits > 0)) <= 0.05 + 1e-9
        for each in constraints:
            among = {"positives": labels, "negatives": ~labels}.get(each.rate.among, True)
            rates = [selected[:, among & (groups == g)].mean(axis=1) for g in range(n_groups)]
            low, high = np.min(rates, axis=0), np.max(rates, axis=0)
            least = high * each.bound if each.kind == "ratio" else high - each.bound
            kept &= low >= least + 1e-8
        return kept, ((0.5 - chances) * selected).mean(axis=1)

    cuts = [np.r_[np.unique(logits[groups == g]), 99] for g in range(n_groups)]
    kept, costs = outcomes(logits >= np.array(list(itertools.product(*cuts)))[:, groups])
    sample = Sample([], labels, chances, groups, n_groups)
    plan = Plan(Bounds(band=True), margin=0, lines=40, trees=1, steps=40)
    problem = Problem(sample, [sample], constraints)
    solver = Solver(problem, Splitting(BinnedTable([]), 1_000), PLAIN, plan)
    growth = solver.under(constraints)
    selected = logits + growth.trees[0].offset[groups] > 0
    assert abs(selected.mean() - np.mean(logits > 0)) <= 0.05 + 1e-9
    if kept.any():
        assert not growth.conflict
        assert outcomes(selected[None])[1][0] <= costs[kept].min() + 0.003


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("criterion", "blind"), JOBS)
@settings(max_examples=2)
@given(seed=seeds, factor=st.floats(1.5, 3), threshold=st.floats(0.3, 0.7))
def test_features_and_volume_keep_their_bounds(shape, criterion, blind, seed, factor, threshold):
    rows = hinted(seed, bias=0.6)
    options = {"blind": blind, "max_move": factor, "threshold": threshold, "staged": False}
    fitted = fit(rows, criterion, **shape, **options)
    fair, before = output(fitted, rows), np.mean(rows.scores > threshold)
    assert abs(np.mean(fair > threshold) - before) <= min(0.05, before / 4, (1 - before) / 4) + 1e-9
    line = LogisticRegression(C=1e6).fit(logit(rows.scores)[:, None], rows.labels)
    moved = line.coef_[0, 0] * (logit(fair) - fitted.growth.slope * logit(rows.scores))
    assert fitted.growth.slope >= 0.5
    for own in [moved] if blind else [moved[rows.groups == group] for group in (0, 1)]:
        assert 0 < np.ptp(own) <= 2 * np.log(factor) * 1.01


def test_a_blind_scorecard_moves_nobody_beyond_the_bound():
    rows = hinted(blind=0, bias=0.6, n=6000)
    moved = moves(card(rows, "selection_rate", blind=True, max_move=2), rows)
    assert np.abs(moved).max() == pytest.approx(np.log(2), rel=0.1)


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=3)
@given(seed=seeds, job=st.sampled_from(JOBS), adverse=st.booleans())
def test_only_help_moves_no_score_the_wrong_way_even_on_new_rows(shape, seed, job, adverse):
    options = {"blind": job[1], "adverse": adverse, "only_help": True, "staged": False}
    fitted, new = fit(hinted(seed), job[0], **shape, **options), hinted(seed + 1)
    helped = moves(fitted, new) * (-1 if adverse else 1)
    assert helped.min() >= -1e-9
    assert helped.max() > 0.1


@settings(max_examples=5)
@given(seed=seeds, job=st.sampled_from(JOBS), lines=st.integers(2, 12))
def test_a_scorecard_keeps_its_lines_and_directions(seed, job, lines):
    rows = hinted(seed)
    # The truth rises with both.
    ways = {"income": "up", "hours": "down"}
    wrapper = card(rows, job[0], blind=job[1], lines=lines, monotone=ways)
    assert wrapper.is_scorecard
    assert 2 <= sum(len(tree.leaves) for tree in wrapper.trees[1:]) <= lines
    for name, sign in (("income", 1), ("hours", -1)):
        alike = rows.take(np.zeros(300, dtype=int))
        alike.features[name] = np.linspace(*rows.features[name].agg(["min", "max"]), 300)
        assert (sign * np.diff(output(wrapper, alike)) >= 0).all()


def test_points_turn_round_only_where_the_data_clearly_do():
    rows, random = make_rows(n=8000, blind=0), np.random.default_rng(1)
    income, alike = rows.features.income.to_numpy(), rows.take(np.zeros(200, dtype=int))
    alike.features["income"] = np.linspace(-2, 2, 200)
    for truth, signs in ((0.5 * income, {1}), (np.abs(income) - 0.8, {-1, 1})):
        labels = random.random(8000) < expit(logit(rows.scores) + truth)
        steps = np.diff(output(card(rows.but(labels=labels), "eoo"), alike))
        assert set(np.sign(steps[steps != 0])) == signs


@pytest.mark.parametrize("criterion", ["eoo", "impact_ratio"])
def test_a_black_box_that_misses_nothing_gets_offsets_alone(criterion):
    for seed in range(3):
        wrapper = card(make_rows(seed, 4000, blind=0), criterion)
        assert wrapper.fitted.tolerance_met
        assert not wrapper.features


@pytest.mark.parametrize("margin", [0, 1, 2])
def test_the_aim_is_so_many_standard_errors_inside_the_limit(margin):
    rows = make_rows(n=10_000, blind=0)
    fair = output(card(rows, "selection_rate", tolerance=0.05, margin=margin), rows)
    error = np.sqrt(0.25 * 2 / 5000)
    assert naive_gap("selection_rate", rows, fair) == pytest.approx(0.05 - margin * error, abs=1e-3)


def test_where_bounds_and_limits_conflict_the_notes_say_what_to_relax():
    rows = hinted(bias=2.5, blind=0)
    tight = card(rows, "selection_rate", blind=True, max_move=1.2).fitted
    assert tight.tolerance_met is False
    assert tight.gap < naive_gap("selection_rate", rows, rows.scores)
    assert f"{tight.gap:.4f}" in tight.notes[0]
    assert "--max-move" in tight.notes[1]
    assert card(rows, "selection_rate", blind=True, max_move=None).fitted.gap < tight.gap / 2


@pytest.mark.parametrize("shape", [*SHAPES, {"trees": 3, "max_move": None}])
def test_every_stage_meets_the_limits_and_staging_changes_nothing(shape):
    rows, options = hinted(n=1500), {"tolerance": 0.08, "lines": 40} | shape
    options |= {"lines": 6} if "method" in shape else {}
    staged = fit(rows, "selection_rate,eoo", **options)
    scores = stages(staged, rows)
    assert len(scores) == len(staged.steps) + 1 > 3
    assert max(naive_gap("selection_rate", rows, each) for each in scores[1:]) <= 0.08
    assert (
        scores[-1] == output(fit(rows, "selection_rate,eoo", staged=False, **options), rows)
    ).all()


@pytest.mark.parametrize(("criterion", "blind"), JOBS)
def test_rules_grown_on_some_rows_meet_the_limits_on_all(criterion, blind, monkeypatch):
    monkeypatch.setattr("alphafair.core.guarded.targets._ROWS_TO_GROW_ON", 2000)
    rows, weights = hinted(n=10_000), np.random.default_rng(0).uniform(1, 3, 10_000)
    wrapper = card(rows, criterion, blind=blind, weights=weights)
    for name in {"equalized_odds": ["eoo", "fpr"]}.get(criterion, [criterion]):
        assert naive_gap(name, rows, output(wrapper, rows), weights=weights) <= 0.02
    assert all(tree.rows[tree.leaves].sum() == 10_000 for tree in wrapper.trees)


def repeated(rows, times):
    people = np.repeat(np.arange(len(rows.scores)), times)
    return rows.take(people).but(ids=people)


@pytest.mark.parametrize("criterion", ["eoo", "equalized_odds"])
def test_a_persons_repeated_rows_count_in_the_rates_as_a_weight_does(criterion):
    rows, times = make_rows(), np.random.default_rng(0).integers(1, 5, 2000)
    rows = rows.but(features=rows.features[[]])
    options = {"margin": 0, "tolerance": 0.05}
    copied = output(card(repeated(rows, times), criterion, **options), rows)
    weighted = output(card(rows, criterion, weights=times * 1.0, **options), rows)
    assert np.mean((copied > 0.5) != (weighted > 0.5)) <= 0.005
    assert naive_gap("eoo", rows, copied, weights=times) <= 0.05


def test_copies_of_a_person_are_no_more_evidence_than_one_row():
    noise = repeated(make_rows(n=1000, blind=0), 8)
    assert not card(noise, "eoo").features
    assert card(noise.but(ids=None), "eoo").features
    rows = make_rows()
    once, copied = (output(card(each, "eoo", lines=6), rows) for each in (rows, repeated(rows, 3)))
    assert copied == pytest.approx(once, abs=1e-3)


def test_copies_of_a_person_leave_the_margin_inside_a_limit_as_it_was():
    rows = make_rows()
    rows = rows.but(features=rows.features[[]])
    once, copied = (card(each, "eoo", tolerance=0.1) for each in (rows, repeated(rows, 9)))
    assert copied.fitted.gap == pytest.approx(once.fitted.gap)
    assert (
        once.fitted.gap
        < 0.08
        < card(repeated(rows, 9).but(ids=None), "eoo", tolerance=0.1).fitted.gap
    )


def partly_known(rows):
    """Blank labels, mostly in one group, and the rows that still have one."""
    known = np.random.default_rng(0).random(len(rows.scores)) < 0.9 - 0.5 * rows.groups
    return rows.but(labels=rows.labels & known, known=known), rows.take(np.flatnonzero(known))


def test_rows_with_a_blank_label_teach_no_more_than_if_they_were_dropped():
    rows = make_rows(n=4000)
    blank, dropped = (output(fit(each, "cvar", iterations=5), rows) for each in partly_known(rows))
    assert blank == pytest.approx(dropped)
    # Their decisions still have a cost, which may move a group's offset, but no rule's points.
    blank, dropped = (moves(card(each, "eoo", lines=6), rows) for each in partly_known(rows))
    for group in (0, 1):
        assert np.ptp((blank - dropped)[rows.groups == group]) < 0.01 < 1 < np.ptp(blank)


def test_a_blank_label_counts_in_the_selection_rate_and_not_in_an_error_rate():
    rows, labelled = partly_known(make_rows(n=4000))
    wrapper = card(rows, "selection_rate,fpr", tolerance=0.05)
    gaps = [
        naive_gap(name, each, output(wrapper, each))
        for name, each in (("selection_rate", rows), ("fpr", labelled))
    ]
    assert wrapper.fitted.reached == pytest.approx(gaps)
    assert max(gaps) <= 0.05


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "cvar", "method": "scorecard"}, "cannot mend cvar"),
        ({"method": "scorecard", "trees": 2}, "lines, not trees"),
        ({"monotone": "income=up"}, "shape a scorecard"),
        ({"method": "scorecard", "monotone": "job=up"}, "categories"),
        ({"method": "scorecard", "monotone": "wage=up"}, "the features are"),
        ({"method": "scorecard", "monotone": "income"}, "a column and a direction"),
        ({"only_help": True, "costs": (1, 2)}, "only_help forbids"),
        ({"only_help": True, "method": "audacious"}, "cannot take only_help"),
        ({"max_move": 1}, "above 1"),
    ],
)
def test_a_bound_that_cannot_act_is_refused(options, message):
    with pytest.raises(AlphaFairError, match=message):
        fit(make_rows(n=200), **{"criterion": "eoo"} | options)
