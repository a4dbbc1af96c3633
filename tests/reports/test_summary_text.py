from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from constructed_runs import make_run

from alphafair.reports.experiment.summary_text import describe


def text_of(wrapper, criterion, results, **options):
    return describe(make_run(wrapper, criterion, results, iterations=1, **options))


@pytest.mark.parametrize(("after", "share"), [(0.4, "80%"), (0.45, "All")])
def test_it_says_how_much_of_a_gain_only_undoes_the_clipping(after, share):
    text = text_of("audacious", "cvar", {"audacious": {"cvar": after}, "unclipped": {"cvar": 0.42}})
    assert f"went from 0.500 to {after:.3f}" in text
    assert f"{share} of that gain only undoes the clipping" in text
    assert ("Warning" in text) == (share == "All")


def test_worse_than_the_unclipped_black_box_alone_is_a_warning():
    text = text_of("audacious", "cvar", {"audacious": {"cvar": 0.45}, "unclipped": {"cvar": 0.42}})
    assert "clipping: the test CVaR is 0.450, and the unclipped black box has 0.420" in text
    assert "made its own criterion worse" not in text


def test_a_worse_gap_is_one_warning_when_clipping_does_not_move_it():
    text = text_of("audacious", "eoo", {"audacious": {"eoo": 0.7, "eoo_pooled": 0.6}})
    assert text.count("Warning") == 1
    assert "the pooled test gap in true-positive rate is 0.600, and it started from 0.500" in text


def test_a_gap_is_judged_by_its_pooled_value_alone():
    text = text_of("audacious", "eoo", {"audacious": {"eoo": 0.7, "eoo_pooled": 0.4}})
    assert "went from 0.500 to 0.400" in text and "Warning" not in text


@pytest.mark.parametrize(("spread", "warned"), [(0.01, True), (0.1, False)])
def test_a_worse_criterion_is_a_warning_only_beyond_noise(spread, warned):
    gaps = 0.55 + spread * np.array([1, -1, 0, 1, -1])
    text = text_of("audacious", "eoo", {"audacious": {"eoo": gaps}})
    assert "went from 0.500 to 0.550" in text
    assert ("made its own criterion worse" in text) == warned


def test_the_worst_served_group_is_named_and_each_that_is_clearly_worse_off():
    wobble = np.array([1, -1, 0, 1, -1])
    groups = {
        "old": (160, 0.5, 0.48 + 0.001 * wobble),
        "young": (30, 0.1, 0.34 + 0.01 * wobble),
        "noisy": (10, 0.2, 0.3 + 0.2 * wobble),
        "absent": (0, np.nan, np.nan * wobble),
    }
    records = [
        (method, fold, group, rows, loss)
        for group, (rows, before, after) in groups.items()
        for fold in range(5)
        for method, loss in {"unclipped": before, "blackbox": 0.6, "audacious": after[fold]}.items()
    ]
    table = pd.DataFrame(records, columns=["method", "fold", "group", "rows", "log_loss"])
    lines = describe(replace(make_run(iterations=1), groups=table)).splitlines()
    worst, harmed = (line for line in lines if "of the rows" in line)
    assert worst.startswith("The worst-served group is old (80.0% of the rows)")
    assert "0.480 with audacious, and 0.500 with the unclipped black box" in worst
    assert harmed.startswith("Warning: young (15.0% of the rows) is clearly worse off")
    assert "0.340 with audacious, and 0.100 with the unclipped black box" in harmed


@pytest.mark.parametrize(("error", "warned"), [(0.549, False), (0.551, True), (0.3, False)])
def test_more_than_five_points_of_error_is_a_warning(error, warned):
    text = text_of("guarded", "sp", {"guarded": {"sp": 0.1, "error": error}})
    assert ("cost 5.1 points of error" in text) == warned
    assert ("Warning" in text) == warned


def test_the_table_has_a_row_for_each_method_and_no_zero_for_undefined():
    text = text_of("guarded", "fpr", {"dereoo": {"cvar": np.nan, "md": 0.25}})
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert {"blackbox", "guarded"} < set(rows) and "unclipped" not in rows
    assert "fpr_pooled" in rows["method"]
    assert rows["dereoo"][0] == "–"
    assert "0.250" in rows["dereoo"]


def test_endings_and_skips_are_counted():
    run = make_run(
        "guarded", "eoo", {"guarded": {"eoo": np.nan}}, iterations=1, tolerance_met=False
    )
    run.info["skips"] = [{"method": "dereoo", "fold": k, "reason": "No positives."} for k in (0, 3)]
    text = describe(run)
    assert "gap in true-positive rate is undefined" in text
    assert "Growth ended in 5 of 5 folds: it was told to." in text
    assert "not met on the fitting rows in 5 of 5 folds" in text
    assert "Skipped in 2 of 5 folds, dereoo: No positives." in text


def test_each_shift_target_is_reported():
    results = {"audacious": {"cvar": 0.4, "error": 0.45}}
    text = describe(make_run(results=results, iterations=1, shifts={"2016": 0.1, "MI": 0.2}))
    assert "2016, the mean CVaR went from 0.600 to 0.500, and the error from 0.600 to 0.550" in text
    assert "Shifted to MI, the mean CVaR went from 0.700 to 0.600" in text


def test_a_folds_notes_say_why_the_tolerance_was_missed():
    run = make_run("guarded", "eoo", iterations=1, tolerance_met=False)
    for number, fold in enumerate(run.info["folds"][:2]):
        fold["notes"] = [
            f"It is unreachable. The gap on the fitting rows is 0.{number}.",
            f"It was not met, as {fold['stop_reason']}.",
        ]
    (note,) = [line for line in describe(run).splitlines() if line.startswith("Note")]
    assert "in 2 of 5 folds" in note and note.endswith(run.info["folds"][0]["notes"][0])


def test_random_decisions_have_no_measure_of_scores():
    values = {"log_loss": np.nan, "sp": 0.111, "md": 0.222, "selection_rate": 0.333}
    (row,) = (
        line for line in text_of("guarded", "sp", {"dersp": values}).splitlines() if "dersp" in line
    )
    assert "0.333" in row and "0.111" not in row and "0.222" not in row


def test_a_closed_gap_in_scores_is_shown_with_the_gap_in_decisions():
    text = text_of("audacious", "sp", {"audacious": {"sp": 0.01}})
    assert "gap in mean score went from 0.500 to 0.010" in text
    assert "gap in selection rate, which was not its aim, went from 0.500 to 0.500" in text


def test_positives_only_reports_the_measure_that_it_optimises():
    results = {"audacious": {"eoo_score": 0.01, "sp": 0.7}}
    text = text_of("audacious", "sp", results, changes={"criterion.positives_only": True})
    assert "gap in mean score among positives went from 0.500 to 0.010" in text
    assert "Warning" not in text


@pytest.mark.parametrize(("ratio", "warned"), [(0.8, False), (0.4, True)])
def test_a_higher_impact_ratio_is_better(ratio, warned):
    text = text_of("guarded", "impact_ratio", {"guarded": {"impact_ratio": ratio}})
    assert ("Warning" in text) == warned
