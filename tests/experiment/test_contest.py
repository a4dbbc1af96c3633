"""baselines=modern, timings.csv, and the black boxes that a comparison needs."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from experiment_runs import BARE, applicants, command, finished, on_file

from alphafair.cli.main import main
from alphafair.experiment import scored_folds
from alphafair.experiment.scoring import split_rows
from alphafair.model.storage import load_wrapper

MODERN = ("baselines=modern", "criterion=eoo", "baselines.fairlearn_reduction.max_iter=2")
CAN_BE_BLIND = {"guarded", "linearpost", "fairlearn_reduction", "oxonfair"}


def scored(rows=600):
    table = applicants(rows)
    return table.assign(score=1 / (1 + np.exp(-2 * table["skill"] - table["height"] / 9 + 19)))


def given(table, path):
    keys = [key for key in on_file(table, path) if not key.startswith("blackbox")]
    return (*keys, "blackbox=given", "dataset.score=score")


def test_one_tolerance_for_all_and_a_run_without_a_wrapper(tmp_path, capsys):
    keys = (*given(scored(), tmp_path / "a.csv"), *MODERN, "wrapper=none")
    assert main(["run", *keys, "criterion.tolerance=0.03", f"output={tmp_path}/run"]) == 0
    assert "calibrated_odds has no tolerance" in capsys.readouterr().out
    timings = pd.read_csv(tmp_path / "run/timings.csv", index_col="method")
    assert len(timings) == 7 * 2 and (timings[["fit_seconds", "size"]] > 0).all(axis=None)
    assert set(timings["tolerance"].drop("calibrated_odds")) == {0.03}
    assert not (tmp_path / "run/wrappers").exists()
    assert main(["plot", f"{tmp_path}/run"]) == 0
    assert "warning" not in capsys.readouterr().err


def test_in_a_blind_run_only_the_marked_methods_follow_a_test_rows_group(tmp_path, capsys):
    table, test = scored(), split_rows(600, 2, 1, 0).test
    swapped = table.copy()
    swapped.loc[test, "sex"] = table.loc[test, "sex"].map({"F": "M", "M": "F"})
    blind = (*MODERN, "wrapper=guarded", "wrapper.blind=true", "save_predictions=true")
    outputs = []
    for name, rows in {"true": table, "swapped": swapped}.items():
        run = finished(tmp_path / name, *given(rows, tmp_path / f"{name}.csv"), *blind)
        outputs.append(pd.read_parquet(run.folder / "predictions.parquet").query("fold == 0"))
    timings = run.timings.query("fold == 0").set_index("method")
    moved = {name for name in timings.index if not outputs[0][name].equals(outputs[1][name])}
    assert moved == set(timings.index[timings["reads_group"]]) == set(timings.index) - CAN_BE_BLIND
    assert "these read the group: dereoo, reject_option" in capsys.readouterr().out
    assert timings["size"]["guarded"] == len(load_wrapper(run.wrapper_path(0)).trees[0].leaves)
    assert timings["size"]["oxonfair"] > 100  # with the model that guesses the groups
    assert not [key for key in run.info["changed"] if key.endswith(("tolerance", "criterion"))]


def test_a_missing_library_is_skipped_until_it_is_installed(tmp_path):
    keys = (*BARE, "criterion=eoo", "baselines.select=oxonfair")
    with (
        mock.patch("alphafair.experiment.contest.find_spec", return_value=None),
        mock.patch("alphafair.experiment.memo.distributions", return_value=[]),
    ):
        assert "pip install '.[compare]'" in finished(tmp_path, *keys).info["skips"][0]["reason"]
    assert "oxonfair" in set(finished(tmp_path, *keys).summary["method"])


def test_given_scores_need_no_features_and_all_other_rows_fit_the_methods(tmp_path, capsys):
    table = scored()[["sex", "hired", "score"]]
    deciles = table.assign(score=(table["score"] * 10).round())
    keys = (*given(deciles, tmp_path / "a.csv"), "dataset.score_range=0,10")
    assert command(*keys[:-1], f"output={tmp_path}/run") == 2
    assert keys[-1] in capsys.readouterr().err
    fold = scored_folds([*keys, "folds=3"])[0]
    assert (len(fold.wrapper.scores), len(fold.test.scores)) == (400, 200)
    np.testing.assert_allclose(fold.test.scores, deciles["score"][fold.split.test] / 10)
    run = finished(tmp_path / "run", *keys, *MODERN, "wrapper=guarded", "wrapper.blind=true")
    assert not run.info["skips"]


@pytest.mark.parametrize("only", ["blackbox=given", "dataset.score=score"])
def test_scores_are_never_ignored_or_made_up(tmp_path, capsys, only):
    keys = given(scored(), tmp_path / "a.csv")[:-2]
    assert command(*keys, only, f"output={tmp_path}/run") == 2
    assert "go together" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["linear", "lightgbm"])
def test_a_black_box_that_does_not_see_the_group_ignores_it(tmp_path, preset):
    table = applicants(400)
    other = table.assign(sex=np.random.default_rng(0).permutation([*table["sex"]]))

    def scores(rows, sees):
        keys = given(rows, tmp_path / "a.csv")[:-2]
        fold = scored_folds([*keys, f"blackbox={preset}", f"blackbox.sees_group={sees}"])[0]
        return fold.test.scores.tolist()

    assert scores(table, False) == scores(other, False) != scores(table, True)


OWN = """
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

def model():
    columns = make_column_transformer((OneHotEncoder(), ["sex", "town"]))
    return make_pipeline(columns, LogisticRegression())
"""


def test_an_own_estimator_gets_columns_by_name_and_hides_a_preset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf/blackbox").mkdir(parents=True)
    Path("conf/named.py").write_text(OWN)
    Path("conf/blackbox/linear.yaml").write_text(
        "{name: linear, _target_: named.model, by_name: true}"
    )
    table = applicants(400)
    keys = (*given(table, tmp_path / "a.csv")[:-2], "blackbox=linear", "save_predictions=true")
    finished("run", "-cd", "conf", *keys, "wrapper=none", "baselines=none")
    rows = pd.read_parquet("run/predictions.parquet").join(table).query("fold == 0")
    assert rows["blackbox"].nunique() == 6
    assert (rows.groupby(["sex", "town"])["blackbox"].nunique() == 1).all()


def test_a_sample_of_shifted_training_data_scores_only_test_rows(tmp_path):
    table = applicants(400)
    table[::-1].to_csv(tmp_path / "b.csv", index=False)
    keys = (*on_file(table, tmp_path / "a.csv"), f"dataset.shift_to={tmp_path}/b.csv")
    fold = scored_folds([*keys, "dataset.rows=200"])[0]
    assert len(fold.test.scores) == 100
    np.testing.assert_array_equal(fold.parts["shift", "b.csv"].scores, fold.test.scores)


def test_a_scorecard_keeps_its_controls_and_guarded_has_none(tmp_path, capsys):
    keys = (*given(scored(), tmp_path / "a.csv"), "criterion=eoo", "baselines=none")
    controls = ("wrapper.blind=true", "wrapper.protected=height", "wrapper.monotone=skill=up")
    run = finished(tmp_path / "card", *keys, "wrapper=scorecard", *controls, "wrapper.max_move=2")
    card = load_wrapper(run.wrapper_path(0))
    assert card.is_scorecard and set(card.required_columns) <= {"skill", "town"}
    assert (card.fitted.max_move, card.fitted.protected) == (2, ("height",))
    test = scored_folds(keys)[0].test
    error = np.mean((card.transform(test.features, test.scores, None) > 0.5) != test.labels)
    logged = run.metrics.query("method == 'scorecard' and fold == 0 and split == 'test'")
    assert logged["error"].iloc[-1] == pytest.approx(error)

    guarded = finished(tmp_path / "guarded", *keys, "wrapper=guarded")
    assert load_wrapper(guarded.wrapper_path(0)).fitted.max_move is None
    assert command(*keys, "wrapper=scorecard", "wrapper.protected=sex", f"output={tmp_path}/x") == 2
    assert "wrapper.blind=true" in capsys.readouterr().err
