"""What a reviewer reads, and what a gate lets through."""

import warnings

import numpy as np
import pandas as pd
import pytest
from audited_files import run, saved
from scored_files import staff

import alphafair
from alphafair import AlphaFairError, AlphaTree

ROLES = {"score": "score", "label": "y", "group": "g"}
pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")


def test_a_gate_that_could_measure_nothing_fails():
    rows = staff(600, 0)
    accepted_only = rows.assign(y=rows.y.where(rows.score > 0.5))
    for unmeasurable in (accepted_only, rows.assign(g="F")):
        assert alphafair.audit(unmeasurable, **ROLES, criterion="eoo").holds is None
        with pytest.raises(AlphaFairError, match=r"cannot be (judged|measured)"):
            alphafair.audit(unmeasurable, **ROLES, criterion="eoo", strict=True)


def test_scores_no_better_than_a_coin_are_not_called_reversed():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"score": random.random(2_000), "y": [0, 1] * 1_000, "g": [*"aabb"] * 500})
    with warnings.catch_warnings(action="error"):
        areas = [
            alphafair.audit(rows.assign(y=y), **ROLES).to_dict()["auc"]
            for y in (rows.y, 1 - rows.y)
        ]
    assert min(areas) < 0.5


@pytest.mark.parametrize(
    ("kinds", "rest"),
    [(1, "job is nurse (or is missing, rare or new)"), (9, "job is anything else")],
)
def test_a_scorecard_names_the_remaining_categories_if_they_are_few(tmp_path, kinds, rest):
    rows = staff(3_000, 1).replace({"job": {"cook": "not applicable"}})
    clerks = "clerk_" + (rows.index % kinds).astype(str)
    rows["job"] = rows.job.mask(rows.job.isin(["clerk", "driver"]), clerks)
    rows.loc[:2, "job"] = "astronaut"
    tree = AlphaTree("eoo", method="scorecard", sensitive="g")
    tree.fit(rows[["g", "job"]], rows.y, scores=rows.score).save(path := tmp_path / "w.json")
    text = " ".join(AlphaTree.load(path).rules().split())
    assert text.index('job is "not applicable"') < text.index(rest)
    assert "astronaut" not in path.read_text("utf-8")


def test_a_blind_scorecard_claims_only_what_is_true_and_has_no_idle_line():
    rows = staff(3_000, 1)
    tree = AlphaTree("eoo", method="scorecard", sensitive="g", blind=True, tolerance=0.3)
    text = " ".join(tree.fit(rows[["g", "job"]], rows.y, scores=rows.score).rules().split())
    assert "may still predict" in text
    assert "Points for everybody" not in text
    assert "trees 2 to 2" not in text


def test_a_banded_group_column_in_another_unit_is_refused_but_one_band_is_not(tmp_path):
    rows = staff(2_000, 2)
    rows["age"] = np.where(rows.g == "F", 18, 25) + rows.index % np.where(rows.g == "F", 7, 50)
    repaired = alphafair.repair(rows, **ROLES | {"group": "age:25"}, criterion="eoo").tree
    fitted = AlphaTree("eoo", sensitive="age:25").fit(rows[["age"]], rows.y, scores=rows.score)
    months, young = rows.assign(age=12 * rows.age), rows[rows.age < 25]
    for tree in (repaired, fitted):
        with pytest.raises(AlphaFairError, match=r"'age'.* unit"):
            tree.predict(months[["age"]], scores=months.score)
        with warnings.catch_warnings(action="error"):
            tree.predict(young[["age"]], scores=young.score)
    repaired.save(wrapper := tmp_path / "w.json")
    code, _, error = run("apply", wrapper, saved(months, tmp_path), "--output", tmp_path / "o.csv")
    assert (code, "unit" in error) == (2, True)
