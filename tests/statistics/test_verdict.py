import numpy as np
import pytest
from scipy.stats import norm

from alphafair.core.constraint import Constraint
from alphafair.core.sample import Sample
from alphafair.rates import FALSE_POSITIVE, SELECTION, STANDARD_RATES
from alphafair.statistics.measure import compare, measure
from alphafair.statistics.power import rows_to_detect
from alphafair.statistics.verdict import judge_repair, judge_scores

GAPS = {rate.name: Constraint(rate, 0.02) for rate in STANDARD_RATES}
RATIO = Constraint(SELECTION, 0.8, "ratio")


def selecting(rates, sizes):
    """Scores that select exactly these shares of groups of these sizes."""
    ranks = [(np.arange(size) + 0.5) / size for size in sizes]
    return np.where(np.concatenate(ranks) < np.repeat(rates, sizes), 0.8, 0.2)


def audited(rates, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    rows = Sample((), np.arange(len(groups)) % 2 == 1, selecting(rates, sizes), groups, len(sizes))
    return rows, measure(rows)


def compared(before, after, sizes):
    return compare(*audited(before, sizes), selecting(after, sizes))


def judged(before, after, sizes, goal=GAPS["selection_rate"]):
    return judge_repair([goal], [compared(before, after, sizes)])


def effects_of(verdict):
    others = ("widens", "moves_volume")
    return {
        each.kind: list(each.groups) for each in verdict.side_effects if each.kind not in others
    }


@pytest.mark.parametrize(
    ("before", "after", "sizes", "outcome", "reason"),
    [
        ((0.2, 0.6), (0.58, 0.6), (9_000, 9_000), "met", "at_tolerance"),
        ((0.2, 0.6), (0.575, 0.6), (9_000, 9_000), "improved", "near_tolerance"),
        ((0.2, 0.6), (0.58, 0.6), (200, 200), "improved", "near_tolerance"),
        ((0.2, 0.6), (0.5, 0.6), (9_000, 9_000), "improved", "above_tolerance"),
        ((0.2, 0.6, 0.3), (0.6, 0.6, 0.3), (900, 900, 3), "improved", "large_groups_only"),
        ((0.4, 0.6), (0.42, 0.6), (50, 50), "inconclusive", "change_unclear"),
        ((0.4, 0.6), (0.3, 0.6), (900, 900), "worse", "higher"),
        ((0.4, 0.6), (0.1, 0.8), (900, 900), "worse", "higher"),
    ],
)
def test_outcomes(before, after, sizes, outcome, reason):
    verdict = judged(before, after, sizes)
    assert (verdict.outcome, verdict.lead.reason) == (outcome, reason)
    assert verdict.worth_keeping == (outcome in ("met", "improved"))


@pytest.mark.parametrize(
    ("after", "criterion", "effects"),
    [
        ((0.4, 0.4), "selection_rate", {}),
        ((0.2, 0.2), "selection_rate", {"levels_down": [1]}),
        ((0.6, 0.6), "selection_rate", {}),
        ((0.2, 0.2), "fpr", {"levels_down": [1]}),
        ((1.0, 1.0), "eoo", {"selects_everybody": []}),
        ((0.0, 0.0), "fpr", {"selects_nobody": [], "levels_down": [0, 1]}),
        ((1.0, 0.6), "eoo", {"selects_everybody": [0]}),
    ],
)
def test_side_effects(after, criterion, effects):
    assert effects_of(judged((0.2, 0.6), after, (500, 500), GAPS[criterion])) == effects


@pytest.mark.parametrize(
    ("before", "after", "large"),
    [
        ((0.2, 0.6), (0.44, 0.44), False),
        ((0.2, 0.6), (0.46, 0.46), True),
        ((0.02, 0.06), (0.045, 0.045), False),
        ((0.02, 0.06), (0.06, 0.06), True),
    ],
)
def test_a_move_in_volume_is_large_in_points_or_beside_a_rare_decision(before, after, large):
    effects = judged(before, after, (5_000, 5_000)).side_effects
    assert any(each.kind == "moves_volume" for each in effects) == large


@pytest.mark.parametrize("after", [(1.0, 1.0), (0.004, 0.004)])
def test_equal_rates_by_selecting_everybody_or_nobody_are_not_met(after):
    verdict = judged((0.2, 0.6), after, (9_000, 9_000))
    assert (verdict.outcome, verdict.holds, verdict.worth_keeping) == ("worse", False, False)


def test_a_rare_outcome_is_not_mistaken_for_selecting_nobody():
    assert effects_of(judged((0.004, 0.012), (0.008, 0.008), (5_000, 5_000))) == {}


def test_a_real_but_tolerable_gap_and_a_tiny_groups_noise_do_not_add_up_to_a_repair():
    _, audit = audited((0.5, 0.515, 0.0), (50_000, 50_000, 3))
    assert audit.gap(SELECTION).low > 0
    assert judge_scores([Constraint(SELECTION, 0.02)], [audit]).lead.reason == "noise"
    assert judge_scores([Constraint(SELECTION, 0.01)], [audit]).calls_for_repair


def test_rows_needed_follow_the_textbook_power_formula():
    _, audit = audited((0.4, 0.5), (100, 100))
    textbook = (norm.ppf(0.975) + norm.ppf(0.8)) ** 2 * (0.24 + 0.25) / 0.1**2
    needed = rows_to_detect(audit.means[SELECTION, "before"], audit.counts(), 0.1)
    assert list(needed.values()) == pytest.approx([textbook] * 2, rel=0.05)

    _, audit = audited((0.4, 0.5), (100, 50_000))
    one_sample = (norm.ppf(0.975) + norm.ppf(0.8)) ** 2 * 0.24 / 0.1**2
    assert rows_to_detect(audit.means[SELECTION, "before"], audit.counts(), 0.1) == {
        0: pytest.approx(one_sample, rel=0.07)
    }


@pytest.mark.parametrize(
    ("after", "outcome", "holds"),
    [
        ((0.48, 0.6), "met", True),
        ((0.476, 0.6), "improved", None),
        ((0.4, 0.6), "improved", False),
        ((0.2, 0.6), "worse", False),
    ],
)
def test_a_ratio_is_judged_upward(after, outcome, holds):
    verdict = judged((0.3, 0.6), after, (9_000, 9_000), RATIO)
    assert (verdict.outcome, verdict.holds) == (outcome, holds)
    assert verdict.lead.trend.change.value == pytest.approx(after[0] / 0.6 - 0.5)


@pytest.mark.parametrize(
    ("second", "sizes", "outcomes", "overall"),
    [
        ((0.5, 0.519), (90_000, 90_000), ["met", "met"], "met"),
        ((0.5, 0.523), (9_000, 9_000), ["met", "not_needed"], "improved"),
        ((0.5, 0.52), (50, 50), ["met", "not_needed"], "improved"),
        ((0.5, 0.7), (9_000, 9_000), ["met", "worse"], "worse"),
    ],
)
def test_a_repair_may_use_another_constraints_room_but_no_more(second, sizes, outcomes, overall):
    comparisons = [
        compared((0.2, 0.6), (0.59, 0.6), (9_000, 9_000)),
        compared((0.5, 0.5), second, sizes),
    ]
    goals = [Constraint(SELECTION, 0.02, attribute=index) for index in range(2)]
    verdict = judge_repair(goals, comparisons)
    assert [each.outcome for each in verdict.judgements] == outcomes
    assert verdict.outcome == overall


def test_a_clear_gain_on_one_constraint_is_not_hidden_by_doubt_about_another():
    comparisons = [
        compared((0.2, 0.6), (0.59, 0.6), (9_000, 9_000)),
        compared((0.45, 0.6), (0.45, 0.59), (200, 200)),
    ]
    goals = [Constraint(SELECTION, 0.05, attribute=index) for index in range(2)]
    verdict = judge_repair(goals, comparisons)
    assert [each.outcome for each in verdict.judgements] == ["met", "inconclusive"]
    assert (verdict.outcome, verdict.holds) == ("improved", None)


def test_among_several_a_small_gap_that_ends_within_its_limit_is_met():
    comparisons = [
        compared((0.2, 0.6), (0.59, 0.6), (9_000, 9_000)),
        compared((0.5, 0.523), (0.519, 0.5), (9_000, 9_000)),
    ]
    goals = [Constraint(SELECTION, 0.02, attribute=index) for index in range(2)]
    verdict = judge_repair(goals, comparisons)
    assert verdict.judgements[1].trend.change.high > 0
    assert verdict.outcome == "met"


def test_a_volume_that_moves_spoils_a_gap_that_is_met():
    comparison = compared((0.2, 0.6), (0.4, 0.4), (9_000, 9_000))
    moved = compared((0.2, 0.6), (0.6, 0.6), (9_000, 9_000))
    goals = [GAPS["selection_rate"], Constraint(SELECTION, 0.4, "volume")]
    assert judge_repair(goals, [comparison]).outcome == "met"
    assert judge_repair(goals, [moved]).outcome == "worse"


def test_the_test_of_noise_allows_for_the_number_of_constraints():
    _, audit = audited((0.45, 0.52), (500, 500))
    assert judge_scores([GAPS["selection_rate"]], [audit]).calls_for_repair
    goals = [GAPS["selection_rate"], GAPS["eoo"], Constraint(FALSE_POSITIVE, 0.02), RATIO]
    assert not judge_scores(goals, [audit]).calls_for_repair
