import numpy as np
import pytest
from scipy.stats import norm

from alphafair.statistics.comparison import compare
from alphafair.statistics.measurement import measure
from alphafair.statistics.people import People
from alphafair.statistics.sample_size import rows_to_detect
from alphafair.statistics.verdict import judge, reason_to_leave, worth_keeping


def selecting(rates, sizes):
    """Scores that select exactly these shares of groups of these sizes."""
    ranks = [(np.arange(size) + 0.5) / size for size in sizes]
    return np.where(np.concatenate(ranks) < np.repeat(rates, sizes), 0.8, 0.2)


def audited(rates, sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    people = People.of(np.arange(len(groups)) % 2, groups, len(sizes))
    return people, measure(people, selecting(rates, sizes))


def judged(before, after, sizes, criterion="selection_rate"):
    people, audit = audited(before, sizes)
    comparison = compare(people, selecting(before, sizes), selecting(after, sizes), audit)
    return judge(comparison, criterion, 0.02)


@pytest.mark.parametrize(
    ("before", "after", "sizes", "outcome", "reason"),
    [
        ((0.2, 0.6), (0.575, 0.6), (9_000, 9_000), "met", "at_tolerance"),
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
    assert (verdict.outcome, verdict.reason) == (outcome, reason)
    assert worth_keeping(verdict, "selection_rate") == (outcome != "worse")


@pytest.mark.parametrize(
    ("after", "criterion", "effects"),
    [
        ((0.4, 0.4), "selection_rate", {}),
        ((0.2, 0.2), "selection_rate", {"levels_down": [1]}),
        ((0.6, 0.6), "selection_rate", {}),
        ((0.6, 0.6), "fpr", {"levels_down": [0]}),
        ((1.0, 1.0), "eoo", {"selects_everybody": []}),
        ((0.0, 0.0), "fpr", {"selects_nobody": []}),
        ((1.0, 0.6), "eoo", {"selects_everybody": [0]}),
    ],
)
def test_side_effects(after, criterion, effects):
    assert judged((0.2, 0.6), after, (500, 500), criterion).side_effects == effects


def test_a_rare_outcome_is_not_mistaken_for_selecting_nobody():
    assert judged((0.004, 0.012), (0.008, 0.008), (5_000, 5_000)).side_effects == {}


def test_a_real_but_tolerable_gap_and_a_tiny_groups_noise_do_not_add_up_to_a_repair():
    _, audit = audited((0.5, 0.515, 0.0), (50_000, 50_000, 3))
    assert audit.gaps["selection_rate"].low > 0
    assert reason_to_leave(audit, "selection_rate", 0.02).reason == "noise"
    assert reason_to_leave(audit, "selection_rate", 0.01) is None


def test_rows_needed_follow_the_textbook_power_formula():
    _, audit = audited((0.4, 0.5), (100, 100))
    textbook = (norm.ppf(0.975) + norm.ppf(0.8)) ** 2 * (0.24 + 0.25) / 0.1**2
    needed = rows_to_detect(audit, "selection_rate", 0.1)
    assert list(needed.values()) == pytest.approx([textbook] * 2, rel=0.05)

    _, audit = audited((0.4, 0.5), (100, 50_000))
    one_sample = (norm.ppf(0.975) + norm.ppf(0.8)) ** 2 * 0.24 / 0.1**2
    assert rows_to_detect(audit, "selection_rate", 0.1) == {0: pytest.approx(one_sample, rel=0.07)}
