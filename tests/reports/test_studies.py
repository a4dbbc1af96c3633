import pytest
from constructed_runs import make_run as long_run

from alphafair.errors import AlphaFairWarning
from alphafair.reports.experiment.frame import (
    describe_setting,
    first_run,
    main_comparison,
    method_changes,
    one_per_method,
    results_frame,
    runs_in,
    split_by,
)


def make_run(*arguments, **options):
    return long_run(*arguments, iterations=1, **options)


def wrappers_of(study):
    wrappers = one_per_method(study).query("method == wrapper")
    return [list(rows["method"].unique()) for rows in split_by(wrappers, "comparison").values()]


def name_of(study):
    (name,) = study["study"].unique()
    return name


def changes_of(study):
    return [method_changes(*runs_in(rows)) for rows in split_by(study, "comparison").values()]


def test_a_sweep_is_one_study_with_a_comparison_for_each_criterion():
    runs = [make_run(w, c) for c in ("sp", "cvar") for w in ("guarded", "audacious")]
    study = results_frame(runs)
    assert name_of(study) == "acs-rf"
    assert list(main_comparison(study)["criterion"].unique()) == ["cvar", "sp"]
    assert wrappers_of(study) == [["audacious", "guarded"]] * 2


@pytest.mark.parametrize(
    "difference",
    [
        {"checksum": "other rows"},
        {"dataset": "bank"},
        {"groups": ("a", "b", "c")},
        {"shifts": {"2016": 0.1}},
        {"changes": {"folds": 3}},
        {"changes": {"blackbox.name": "mlp"}},
        {"changes": {"blackbox.max_depth": 9}},
        {"changes": {"wrapper.proxy": True}},
    ],
    ids=str,
)
def test_runs_on_other_rows_or_scores_get_a_study_and_a_name_of_their_own(difference):
    rows = results_frame([make_run("audacious"), make_run("conservative", **difference)])
    assert list(rows.groupby("study")["run"].nunique()) == [1, 1]


@pytest.mark.parametrize(
    "changes",
    [{"wrapper.clip": 3.0}, {"criterion.target": "constant"}, {"baselines.clipped": True}],
    ids=str,
)
def test_a_changed_setting_is_kept_apart_from_the_defaults(changes):
    runs = [make_run("conservative", "eoo", changes=changes), make_run("audacious", "eoo")]
    study = results_frame(runs)
    assert wrappers_of(study) == [["audacious"], ["conservative"]]
    assert changes_of(main_comparison(study)) == [{}]
    assert changes_of(study) == [{}, changes]


def test_a_tolerance_that_is_one_wrappers_default_still_joins_the_others():
    asked = make_run("audacious", "eoo", changes={"criterion.tolerance": 0.02})
    study = results_frame([asked, make_run("guarded", "eoo")])
    assert wrappers_of(study) == [["audacious", "guarded"]]


def test_a_repeated_config_is_not_dropped():
    study = results_frame([make_run(), make_run()])
    assert wrappers_of(study) == [["audacious"], ["audacious"]]


def test_the_clipped_level_comes_only_from_a_run_that_clips():
    guarded, audacious = make_run("guarded", results={"incvar": {}}), make_run("audacious")
    alone = results_frame([guarded])
    assert list(one_per_method(alone)["method"].unique()) == ["unclipped", "incvar", "guarded"]
    both = results_frame([guarded, audacious])
    assert first_run(one_per_method(both).query("method == 'blackbox'")).folder == audacious.folder


def test_mixed_versions_are_named():
    newer = make_run("guarded")
    newer.info["versions"]["alphafair"] = "2"
    with pytest.warns(AlphaFairWarning, match="different versions of 'alphafair'"):
        results_frame([make_run(), newer])


def test_names_and_captions_show_settings_but_no_private_folder():
    changes = {"dataset.path": "/home/me/rows.csv", "dataset.label": "../Paid?"}
    study = results_frame([make_run(changes=changes)])
    assert name_of(study) == "acs-rf-label_.._paid"
    assert "dataset.label=../Paid?" in describe_setting(study)
    assert "home" not in describe_setting(study)


def test_seeds_are_pooled_but_a_lone_seed_still_names_its_folder():
    runs = [make_run(changes={"seed": seed}) for seed in (3, 2)]
    assert name_of(results_frame(runs[:1])) == "acs-rf-seed_3"
    study = results_frame([*runs, make_run(), make_run("guarded")])
    assert (name_of(study), wrappers_of(study)) == ("acs-rf", [["audacious", "guarded"]])
    assert "seeds 1, 2, 3 (not all in each run)" in describe_setting(study)


def test_a_seed_that_is_handed_to_a_users_class_is_pooled_and_not_shown():
    keys = ("seed", "baselines.mine.seed", "blackbox.random_state")
    study = results_frame([make_run(changes=dict.fromkeys(keys, seed)) for seed in (2, 3)])
    assert (name_of(study), len(runs_in(study)), changes_of(study)) == ("acs-rf", 1, [{}])


def test_runs_from_two_versions_of_a_users_config_are_not_compared():
    runs = [make_run(w, changes={"baselines.mine.name": w}) for w in ("audacious", "guarded")]
    assert wrappers_of(results_frame(runs)) == [["audacious"], ["guarded"]]
