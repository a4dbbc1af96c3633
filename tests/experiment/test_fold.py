"""What a run logs, checked against the saved wrappers and against other libraries."""

import numpy as np
import pandas as pd
import pytest
from experiment_runs import GERMAN, applicants, command, finished, on_file
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

from alphafair import AlphaFairError, AlphaTree
from alphafair.experiment import scored_folds
from alphafair.experiment.scoring import split_rows
from alphafair.model.storage import load_wrapper
from alphafair.results import METRICS, load_runs

BASELINES = ["incvar", "dereoo", "dersp", "ost", "rto", "derodds", "platt"]


def values(run, method, split="test"):
    chosen = run.metrics[(run.metrics["method"] == method) & (run.metrics["split"] == split)]
    return chosen.set_index(["fold", "iteration"])[list(METRICS)]


@pytest.fixture(scope="module")
def hiring(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hiring")
    overrides = [*on_file(applicants(), folder / "a.csv"), "baselines=all", "wrapper.iterations=5"]
    return finished(folder / "run", *overrides), scored_folds(overrides)


def test_every_method_is_logged_on_both_splits(hiring):
    run, _ = hiring
    methods = ["blackbox", "unclipped", "audacious", *BASELINES]
    assert run.summary["method"].tolist() == methods
    logged = set(zip(run.metrics["method"], run.metrics["split"], strict=True))
    assert logged == {(method, split) for method in methods for split in ("wrapper", "test")}


def test_iteration_zero_is_the_clipped_black_box(hiring):
    run, folds = hiring
    start = values(run, "audacious").xs(0, level="iteration", drop_level=False)
    pd.testing.assert_frame_equal(start, values(run, "blackbox"), atol=1e-12)
    test = folds[0].test
    clipped = np.clip(test.scores, 1 / (1 + np.e), np.e / (1 + np.e))
    assert start["log_loss"].iloc[0] == pytest.approx(log_loss(test.labels, clipped))
    unclipped = values(run, "unclipped")["log_loss"].iloc[0]
    assert unclipped == pytest.approx(log_loss(test.labels, test.scores))


def test_each_later_iteration_names_its_group_and_step(hiring):
    run, _ = hiring
    later = run.metrics["iteration"] > 0
    assert set(run.metrics.loc[later, "group"]) <= set(run.info["data"]["groups"])
    assert set(run.metrics.loc[later, "step"]) == {"start", "split"}
    assert run.metrics.loc[~later, ["group", "step"]].isna().all(axis=None)


def test_the_summary_is_what_the_saved_wrappers_do_to_the_test_rows(hiring):
    run, folds = hiring
    tests = [fold.test for fold in folds]
    fair = [
        load_wrapper(run.wrapper_path(k)).transform(
            rows.features, rows.scores, rows.attributes[0].groups
        )
        for k, rows in enumerate(tests)
    ]
    row = run.summary.set_index("method").loc["audacious"]
    for name, measure in {"log_loss": log_loss, "auc": roc_auc_score}.items():
        by_fold = [measure(rows.labels, scores) for rows, scores in zip(tests, fair, strict=True)]
        assert row[name] == pytest.approx(np.mean(by_fold))
        assert row[f"{name}_std"] == pytest.approx(np.std(by_fold, ddof=1))
    labels = np.concatenate([rows.labels for rows in tests])
    groups = {"sensitive_features": np.concatenate([rows.attributes[0].groups for rows in tests])}
    decisions = (np.concatenate(fair) > 0.5).astype(int)
    eoo = equal_opportunity_difference(labels, decisions, **groups)
    selection = demographic_parity_difference(labels, decisions, **groups)
    assert (row["eoo_pooled"], row["selection_rate_pooled"]) == pytest.approx((eoo, selection))


def test_a_saved_wrapper_refuses_a_renamed_category(tmp_path):
    people = applicants().drop(columns=["height", "skill"])
    people.loc[(people.town == "north") & (people.index % 5 > 0), "hired"] = 1
    run = finished(tmp_path / "run", *on_file(people, tmp_path / "a.csv"), "baselines=none")
    tree, scores = AlphaTree.load(run.wrapper_path(0)), np.full(len(people), 0.6)
    assert np.ptp(tree.transform(people, scores=scores)) > 0
    with pytest.raises(AlphaFairError, match="'town' holds 'upper', and never 'north'"):
        tree.transform(people.replace({"town": {"north": "upper"}}), scores=scores)


def test_randomised_baselines_are_scored_in_expectation(hiring):
    run, _ = hiring
    for method, gap in {"dereoo": "eoo", "dersp": "sp", "rto": "sp"}.items():
        fitted = values(run, method, "wrapper")
        assert fitted[gap].max() < 1e-8
        assert fitted[["cvar", "log_loss", "kl", "auc"]].isna().all(axis=None)
    stored = pd.read_csv(run.folder / "summary.csv", index_col="method")["auc"]
    assert set(stored.index[stored.isna()]) == {"dereoo", "dersp", "rto", "derodds"}


def test_each_groups_figures_are_those_of_the_saved_wrapper(hiring):
    run, folds = hiring
    test = folds[1].test
    codes = test.attributes[0].groups
    fair = load_wrapper(run.wrapper_path(1)).transform(test.features, test.scores, codes)
    stored = run.groups.query("method == 'audacious' and fold == 1").set_index("group")
    for code, group in enumerate(run.info["data"]["groups"]):
        labels, scores = test.labels[codes == code], fair[codes == code]
        (_, fpr), (_, tpr) = confusion_matrix(labels, scores > 0.5, normalize="true")
        expected = [len(labels), log_loss(labels, scores), np.mean(labels != (scores > 0.5))]
        expected += [tpr, fpr, np.mean(scores > 0.5), scores.mean()]
        assert stored.loc[group, "rows":].tolist() == pytest.approx(expected)


def test_every_methods_groups_add_up_to_its_metrics(hiring):
    run, _ = hiring
    for (method, fold), groups in run.groups.groupby(["method", "fold"]):
        whole = values(run, method).loc[fold].iloc[-1]
        found = [np.average(groups[name], weights=groups["rows"]) for name in ("log_loss", "error")]
        found += [np.ptp(groups[name]) for name in ("tpr", "fpr", "selection_rate", "mean_score")]
        expected = whole[["log_loss", "error", "eoo", "fpr", "selection_rate", "sp"]]
        assert found == pytest.approx(expected.tolist(), nan_ok=True)
    assert len(run.groups) == len(run.summary) * 2 * 2


def test_each_groups_rows_and_positives_are_recorded(hiring):
    run, folds = hiring
    facts, rows = run.info["folds"][1], applicants().iloc[folds[1].split.wrapper]
    assert facts["group_rows"] == rows.groupby("sex").size().tolist()
    assert facts["group_positives"] == rows.groupby("sex")["hired"].sum().tolist()


@pytest.mark.parametrize(
    "method",
    [
        ("wrapper=audacious", "criterion=eoo"),
        ("wrapper=guarded", "criterion=sp", "wrapper.proxy=true"),
    ],
)
def test_no_test_row_reaches_any_fitting(tmp_path, method):
    clean = applicants()
    test = split_rows(len(clean), 2, 1, 0).test
    poisoned = clean.copy()
    poisoned.loc[test, "hired"] = 1 - clean.loc[test, "hired"]
    poisoned.loc[test, "sex"] = clean.loc[test, "sex"].map({"F": "M", "M": "F"})
    poisoned.loc[test, ["skill", "height"]] *= -50
    poisoned.loc[test[::2], "town"] = "abroad"
    poisoned.loc[test[::9], "skill"] = np.nan

    first, second = (
        finished(
            tmp_path / name, *on_file(rows, tmp_path / f"{name}.csv"), *method, "baselines=all"
        )
        for name, rows in {"clean": clean, "poisoned": poisoned}.items()
    )
    assert first.wrapper_path(0).read_text() == second.wrapper_path(0).read_text()
    for name in ("unclipped", *BASELINES):
        fitted = [values(run, name, "wrapper").loc[0] for run in (first, second)]
        pd.testing.assert_frame_equal(*fitted, check_exact=True)
        assert values(first, name).loc[(0, 0), "md"] != values(second, name).loc[(0, 0), "md"]


def test_with_a_proxy_no_method_is_told_a_test_rows_group(tmp_path):
    table = applicants()
    swapped = table.copy()
    test = split_rows(len(table), 2, 1, 0).test
    swapped.loc[test, "sex"] = np.random.default_rng(0).permutation([*table.loc[test, "sex"]])
    proxy = ("wrapper.proxy=true", "baselines=all", "wrapper.iterations=3")
    first, second = (
        finished(tmp_path / name, *on_file(rows, tmp_path / f"{name}.csv"), *proxy)
        for name, rows in {"true": table, "swapped": swapped}.items()
    )
    for method in first.summary["method"]:
        one, other = (values(run, method).loc[0] for run in (first, second))
        assert one["md"].tolist() == pytest.approx(other["md"].tolist(), abs=1e-12)
        assert one["sp"].iloc[0] != other["sp"].iloc[0]
    assert first.info["folds"][0]["proxy_accuracy"] > 0.7


def test_shifted_data_is_scored_beside_the_test_rows_and_never_on_training_rows(tmp_path, hiring):
    table = applicants()
    overrides = on_file(table, tmp_path / "a.csv")
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "shuffled.csv", index=False)
    later = applicants(seed=5)
    later.to_csv(tmp_path / "later.csv", index=False)
    later.assign(town=later["town"].str.upper()).iloc[:, ::-1].to_csv(
        tmp_path / "retyped.csv", index=False
    )
    names = ["a.csv", "shuffled.csv", "later.csv", "retyped.csv"]
    targets = ",".join(str(tmp_path / name) for name in names)
    run = finished(
        tmp_path / "run",
        *overrides,
        *("baselines=all", "wrapper.iterations=5", f"dataset.shift_to=[{targets}]"),
    )

    def table_of(rows):
        return rows[["method", "fold", "iteration", *METRICS]].reset_index(drop=True)

    shifted = {name: table_of(rows) for name, rows in run.metrics.groupby("shift")}
    test = table_of(run.metrics.query("split == 'test'"))
    pd.testing.assert_frame_equal(test, table_of(hiring[0].metrics.query("split == 'test'")))
    pd.testing.assert_frame_equal(shifted["a.csv"], test)
    pd.testing.assert_frame_equal(shifted["shuffled.csv"], test)
    pd.testing.assert_frame_equal(shifted["retyped.csv"], shifted["later.csv"])
    assert (shifted["later.csv"]["md"] != test["md"]).all()
    assert [shift["same_data"] for shift in run.info["shifts"]] == [True, True, False, False]


def test_a_shift_target_with_other_columns_is_refused(tmp_path, capsys):
    applicants().drop(columns="skill").to_csv(tmp_path / "b.csv", index=False)
    overrides = on_file(applicants(), tmp_path / "a.csv")
    assert command(*overrides, f"dataset.shift_to={tmp_path}/b.csv", f"output={tmp_path}/run") == 2
    assert "lacks the training data's columns 'skill'" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_bundled_years_three_bands_and_boosting(tmp_path):
    run = finished(
        tmp_path,
        *("blackbox=hgb", "blackbox.max_iter=5", "folds=2", "n_jobs=1", "baselines=none"),
        *("dataset.shift_to=[2018]", "dataset.age_cuts=[25,50]", "wrapper.iterations=2"),
    )
    assert len(run.info["data"]["groups"]) == 3
    assert "2018" in run.info["shifts"][0]["title"]
    assert set(run.metrics["shift"].dropna()) == {"2018"}
    assert values(run, "unclipped", "shift")["auc"].min() > 0.7


def test_the_network_learns_from_a_table_with_blanks(tmp_path):
    table = applicants(600)
    table.loc[::10, ["skill", "town"]] = None
    overrides = [o for o in on_file(table, tmp_path / "a.csv") if not o.startswith("blackbox")]
    network = ("blackbox=mlp", "blackbox.calibration_folds=2", "+blackbox.learning_rate_init=0.02")
    run = finished(tmp_path / "run", *overrides, *network, "wrapper.iterations=1")
    assert values(run, "unclipped")["auc"].min() > 0.75


def test_guarded_meets_each_criterion_at_a_threshold_of_its_own(tmp_path):
    overrides = on_file(applicants(), tmp_path / "a.csv")
    for criterion in ("eoo", "sp", "selection_rate", "fpr"):
        guarded = ("wrapper=guarded", "wrapper.threshold=0.4", "criterion.tolerance=0.04")
        guarded += ("baselines=none",)
        run = finished(tmp_path / criterion, *overrides, f"criterion={criterion}", *guarded)
        gaps = values(run, "guarded", "wrapper")[criterion].groupby("fold")
        assert gaps.first().max() > 0.04 + 1e-9 >= gaps.last().max()


def test_baselines_get_unclipped_scores_unless_asked(tmp_path):
    overrides = (*on_file(applicants(), tmp_path / "a.csv"), "criterion=sp")
    slack = ("baselines.select=ost", "baselines.ost.tolerance=1", "wrapper.iterations=1")
    for clipped, given in {"false": "unclipped", "true": "blackbox"}.items():
        run = finished(tmp_path / clipped, *overrides, *slack, f"baselines.clipped={clipped}")
        pd.testing.assert_frame_equal(values(run, "ost"), values(run, given), atol=1e-5)


def test_a_baseline_that_declines_is_recorded_and_the_rest_go_on(tmp_path):
    table = applicants()
    table.loc[table["sex"] == "F", "hired"] = 0
    overrides = on_file(table, tmp_path / "a.csv")
    run = finished(tmp_path / "run", *overrides, "baselines=all", "wrapper.iterations=1")
    assert [skip["fold"] for skip in run.info["skips"] if skip["method"] == "dereoo"] == [0, 1]
    assert {"dersp", "dereoo"} & set(run.summary["method"]) == {"dersp"}
    assert run.summary["eoo_pooled"].isna().all()


def test_another_seed_gives_other_folds():
    first, second = (scored_folds([*GERMAN, f"seed={seed}"])[0] for seed in (1, 2))
    assert first.split.test.tolist() != second.split.test.tolist()


def test_california_reaches_the_cvar_of_the_authors_code(tmp_path, real_data):
    data = ("dataset=acs", f"dataset.path={real_data('acsincome_CA_2018_sample40.csv.gz')}")
    for method, expected in {"audacious": 0.487, "conservative": 0.497}.items():
        run = finished(tmp_path / method, *data, f"wrapper={method}", "baselines=none", "n_jobs=1")
        cvar = run.summary.set_index("method")["cvar"]
        assert (cvar["blackbox"], cvar[method]) == pytest.approx((0.533, expected), abs=0.004)


def test_saved_predictions_and_loaded_runs_agree(tmp_path):
    table = applicants(300)
    overrides = (*on_file(table, tmp_path / "a.csv"), "wrapper.iterations=3")
    finished(tmp_path / "run", *overrides)
    finished(tmp_path / "run", *overrides, "save_predictions=true")
    rows = pd.read_parquet(tmp_path / "run/predictions.parquet")
    assert rows["label"].tolist() == table["hired"].tolist()
    assert [name[-1] for name in rows["group"]] == table["sex"].tolist()
    logged = load_runs(tmp_path).query("final and split == 'test'")
    assert set(logged["dataset.groups"]) == {("sex",)} and len(logged) == 2 * 4
    assert set(logged["wrapper"]) == {"audacious"}
    for method, fold, loss in logged[["method", "fold", "log_loss"]].to_numpy():
        part = rows[rows["fold"] == fold]
        assert loss == pytest.approx(log_loss(part["label"], part[method]))


@pytest.mark.parametrize(
    ("asked", "measure", "baselines", "holds"),
    [
        ("criterion=equalized_odds", "equalized_odds", ["derodds"], (0, 0.02)),
        ("criterion=impact_ratio wrapper.adverse=true", "impact_ratio", ["dersp", "rto"], (0.8, 1)),
        ("criterion=calibration", "calibration", ["platt"], (0, 0.08)),
        ("criterion=sp criterion.positives_only=true", "eoo_score", ["dereoo"], (0, 0.02)),
    ],
)
def test_a_run_reports_what_its_criterion_optimises(tmp_path, asked, measure, baselines, holds):
    overrides = on_file(applicants(3000), tmp_path / "a.csv")
    run = finished(tmp_path / "run", *overrides, "wrapper=guarded", *asked.split())
    assert (run.measure, run.summary["method"].tolist()[3:]) == (measure, baselines)
    for method in ("guarded", *baselines):
        reached = values(run, method, "wrapper")[measure].groupby("fold").last()
        assert reached.between(holds[0] - 1e-9, holds[1] + 1e-9).all()


def test_a_blind_chain_reads_no_group_and_keeps_the_volume(tmp_path):
    overrides = [*on_file(applicants(3000), tmp_path / "a.csv"), "criterion=selection_rate"]
    overrides += ["wrapper=guarded", "wrapper.blind=true", "wrapper.trees=3", "wrapper.select=0.3"]
    run = finished(tmp_path / "run", *overrides, "save_predictions=true")
    assert (
        run.config["wrapper"]["iterations"] == 8 and "wrapper.iterations" not in run.info["changed"]
    )
    wrapper, fold = load_wrapper(run.wrapper_path(0)), scored_folds(overrides)[0]
    assert wrapper.changed and "sex" not in wrapper.required_columns
    fitting, test = (
        wrapper.transform(r.features, r.scores, None) for r in (fold.wrapper, fold.test)
    )
    assert np.mean(fitting > wrapper.threshold) == pytest.approx(0.3, abs=0.003)
    saved = pd.read_parquet(tmp_path / "run/predictions.parquet").query("fold == 0")
    np.testing.assert_allclose(saved["guarded"], test)
    error = np.mean((test > wrapper.threshold) != fold.test.labels)
    assert values(run, "guarded")["error"][0].iloc[-1] == pytest.approx(error)
