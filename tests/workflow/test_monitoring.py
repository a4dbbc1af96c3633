"""Checks of a saved wrapper on next year's rows, changed in known ways."""

import hashlib
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from audited_files import biased_frame, run, said, saved
from scored_files import staff

import alphafair
from alphafair import AlphaFairWarning, AlphaTree
from alphafair.criteria import StatisticalParity
from alphafair.datasets import acs_sample_table

TESTS = Path(__file__).parents[1]
ROLES = {"score": "score", "label": "y", "group": "sex"}


@pytest.fixture(scope="module")
def wrapper(tmp_path_factory):
    path = tmp_path_factory.mktemp("monitored") / "w.json"
    roles = {"score": "score", "label": "employed", "group": "age:25"}
    features = "relationship,schooling,moved"
    alphafair.repair(
        acs_sample_table(2015), criterion="eoo", features=features, blind=True, **roles
    ).save(path)
    return path


@pytest.fixture(scope="module")
def later():
    return acs_sample_table(2016)


def check(frame, wrapper, **options):
    with warnings.catch_warnings(action="ignore", category=AlphaFairWarning):
        return alphafair.audit(frame, wrapper=wrapper, **options).to_dict()


def changes(found):
    return {(each["kind"], each["subject"]): (each["then"], each["now"]) for each in found["drift"]}


def test_next_year_has_no_drift_and_the_check_names_its_wrapper(tmp_path, wrapper, later):
    code, text, _ = run("audit", saved(later, tmp_path), "--wrapper", wrapper, "--strict")
    assert code == 0 and "w.json" in text
    assert hashlib.sha256(wrapper.read_bytes()).hexdigest() in text
    found = check(later, wrapper)
    assert found["drift"] == []
    rules = [each for each in found["then_and_now"] if each["kind"] == "rule_share"]
    assert [sum(each[when] for each in rules) for when in ("then", "now")] == pytest.approx(
        [len(AlphaTree.load(wrapper).wrapper_.trees)] * 2, abs=1e-4
    )


def test_lost_positive_labels_are_reported(wrapper, later):
    frame = later.assign(employed=later.employed * (later.index % 2))
    found = check(frame, wrapper)
    errors = [((f.score > 0.5) != f.employed).mean() for f in (acs_sample_table(2015), frame)]
    assert changes(found)["error", None] == pytest.approx(errors, abs=1e-5)
    assert {kind for kind, _ in changes(found)} == {"error", "base_rate"}
    assert "changed since fitting" in found["summary"][0]


def test_a_younger_population_is_reported_without_labels(wrapper, later):
    frame = later[(later.age < 25) | (later.index % 6 == 0)].drop(columns="employed")
    found = check(frame, wrapper)
    assert changes(found)["group_share", "age < 25"] == pytest.approx((0.16, 0.53), abs=0.01)
    assert found["holds"] is None
    assert 'in "age < 25" was 16% at fitting, and is now 53%' in said(found)


@pytest.mark.parametrize("value", [None, "code 7"])
def test_a_blank_or_recoded_column_is_reported(wrapper, later, value):
    column = AlphaTree.load(wrapper).wrapper_.feature_columns[0]
    found = check(
        later.assign(**{column: 1e6 if value and column == "schooling" else value}), wrapper
    )
    assert any(column in text for text in found["warnings"])
    assert {"column", "rule_share"} <= {each["kind"] for each in found["drift"]}
    assert "changed since fitting" in found["summary"][0]


def test_a_gap_far_above_the_limit_is_no_pass(tmp_path, wrapper, later):
    file = saved(later.assign(score=later.score * np.where(later.age < 25, 0.65, 1)), tmp_path)
    found = check(file, wrapper)
    assert found["change"]["eoo"]["high"] < 0 and found["after"]["gaps"]["eoo"]["value"] > 0.2
    assert found["summary"][0].startswith("The repair no longer holds")
    assert run("audit", file, "--wrapper", wrapper, "--strict")[0] == 3
    assert run("audit", file, "--wrapper", wrapper, "--strict", "--tolerance", 0.6)[0] == 0


def test_only_the_month_that_changed_is_named(wrapper, later):
    month = later.index % 3 + 1
    frame = later.assign(month=month, score=later.score.mask((month == 2) & (later.age < 25), 0.1))
    found = check(frame, wrapper, by="month")
    assert [each["holds"] is False for each in found["periods"]] == [False, True, False]
    assert [bool(each["drift"]) for each in found["periods"]] == [False, True, False]
    assert found["holds"] is False


def test_a_wrapper_of_the_first_format_cannot_tell():
    path = TESTS / "samples" / "wrapper_v1.json"
    fitted, some = AlphaTree.load(path).wrapper_, {"number": 40, "date": "2020-01-01"}
    frame = biased_frame(200).assign(
        **{each.name: some.get(each.kind, "cook") for each in fitted.features}
    )
    for column, label in zip(fitted.grouping.columns, fitted.grouping.keys[0], strict=True):
        frame[column.name] = 20 if column.cuts else label
    found = check(frame.assign(w=1), path, positive=1, score_range=(0, 1))
    assert found["drift"] is None and "cannot tell what changed" in said(found)


@pytest.mark.parametrize("options", [{"blind": True}, {"trees": 3}, {"proxy": True}])
def test_every_kind_of_wrapper_is_checked_without_labels(options):
    def rows(seed, bias):
        frame = biased_frame(2_000, bias, seed)
        return frame.assign(hint=(frame.sex == "F") ^ (frame.age % 9 == 0))

    fitting = {"criterion": "impact_ratio", "features": "hint,job", "score": "score"}
    tree = alphafair.repair(rows(0, 1.5), group="sex", **fitting, **options).tree
    same, worse = check(rows(1, 1.5), tree), check(rows(1, 4), tree)
    assert same["holds"] is not False and same["drift"] == []
    assert worse["holds"] is False and ("mean_score", "sex = F") in changes(worse)


def test_a_wrapper_for_the_positives_scores_is_judged_on_them():
    frame, new = biased_frame(), biased_frame(seed=1)
    tree = AlphaTree(criterion=StatisticalParity(positives_only=True), sensitive="sex")
    tree.fit(frame[["sex"]], frame.y, scores=frame.score)
    (judged,) = check(new, tree, score="score", label="y", tolerance=0.04)["constraints"]
    means = pd.Series(tree.transform(new[["sex"]], scores=new.score))[new.y == 1].groupby(new.sex)
    assert (judged["rate"], judged["bound"]) == ("eoo_score", 0.04)
    assert judged["after"]["value"] == pytest.approx(np.ptp(means.mean()))


def test_on_huge_files_a_trivial_change_is_no_drift():
    frame, new = biased_frame(60_000), biased_frame(200_000, seed=1)
    tree = AlphaTree(criterion="eoo", sensitive="sex").fit(
        frame[["sex"]], frame.y, scores=frame.score
    )
    assert check(new.eval("score = score * 0.98"), tree, **ROLES)["drift"] == []
    assert check(new.eval("score = score * 0.8"), tree, **ROLES)["drift"]


def test_a_remembered_reference_that_has_no_rows_gives_way():
    frame = biased_frame(groups=("F", "M", "X"))
    tree = alphafair.repair(frame, criterion="eoo", reference="sex=X", **ROLES).tree
    assert check(frame, tree)["reference"] == "sex = X"
    found = check(frame[frame.sex != "X"], tree)
    assert found["reference"] == "sex = M" and changes(found)["group_share", "sex = X"][1] == 0


def test_unchanged_weighted_and_repeated_people_seldom_raise_an_alarm():
    script = runpy.run_path(str(TESTS.parent / "scripts" / "simulate_drift.py"))
    assert sum(script["simulate"](8, 0, script["DESIGNS"]["both"])["same"]) <= 1


def test_a_broken_column_fails_a_strict_check_even_without_outcomes():
    tree = alphafair.repair(
        staff(2_000, 0), criterion="eoo", features="all", **ROLES | {"group": "g"}
    ).tree
    new = staff(500, 1).drop(columns="y")
    gate = {"strict": True, "min_ratio": 0.1}
    assert check(new, tree, **gate)["holds"] is not False
    with pytest.raises(alphafair.AlphaFairError, match="needs outcomes"):
        check(new, tree, strict=True)
    with pytest.raises(alphafair.AlphaFairError, match="column that the rules test is broken"):
        check(new.assign(income=new.income / 1000), tree, **gate)


def test_apply_seldom_refuses_unchanged_rows_or_a_slice_of_them():
    script = runpy.run_path(str(TESTS.parent / "scripts" / "simulate_drift.py"))
    refused = script["simulate_refusals"](6, 0)
    assert np.mean(refused["unchanged"] + refused["slice"]) < 0.01
    assert all(refused["another unit"])
