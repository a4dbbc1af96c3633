import pytest
from constructed_runs import make_run as long_run

from alphafair.errors import AlphaFairWarning
from alphafair.reports.experiment.studies import find_studies


def make_run(*arguments, **options):
    return long_run(*arguments, iterations=1, **options)


def wrappers_of(study):
    return [list(comparison.wrappers) for comparison in study.comparisons]


def test_a_sweep_is_one_study_with_a_comparison_for_each_criterion():
    runs = [make_run(w, c) for c in ("sp", "cvar") for w in ("guarded", "audacious")]
    (study,) = find_studies(runs)
    assert study.name == "acs-rf"
    assert list(study.main_comparisons) == ["cvar", "sp"]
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
    first, second = find_studies([make_run("audacious"), make_run("conservative", **difference)])
    assert first.name != second.name
    assert len(first.runs) == len(second.runs) == 1


@pytest.mark.parametrize(
    "changes",
    [{"wrapper.clip": 3.0}, {"criterion.target": "constant"}, {"baselines.clipped": True}],
    ids=str,
)
def test_a_changed_setting_is_kept_apart_from_the_defaults(changes):
    runs = [make_run("conservative", "eoo", changes=changes), make_run("audacious", "eoo")]
    (study,) = find_studies(runs)
    assert wrappers_of(study) == [["audacious"], ["conservative"]]
    assert study.main_comparisons["eoo"].changes == {}
    assert study.comparisons[1].changes == changes


def test_a_tolerance_that_is_one_wrappers_default_still_joins_the_others():
    asked = make_run("audacious", "eoo", changes={"criterion.tolerance": 0.02})
    (study,) = find_studies([asked, make_run("guarded", "eoo")])
    assert wrappers_of(study) == [["audacious", "guarded"]]


def test_a_repeated_config_is_not_dropped():
    (study,) = find_studies([make_run(), make_run()])
    assert wrappers_of(study) == [["audacious"], ["audacious"]]


def test_the_clipped_level_comes_only_from_a_run_that_clips():
    guarded, audacious = make_run("guarded", results={"incvar": {}}), make_run("audacious")
    (alone,) = find_studies([guarded])
    assert list(alone.comparisons[0].levels) == ["unclipped", "incvar"]
    (both,) = find_studies([guarded, audacious])
    assert both.comparisons[0].levels["blackbox"].folder == audacious.folder


def test_mixed_versions_are_named():
    newer = make_run("guarded")
    newer.info["versions"]["alphafair"] = "2"
    with pytest.warns(AlphaFairWarning, match="different versions of 'alphafair'"):
        find_studies([make_run(), newer])


def test_names_and_captions_show_settings_but_no_private_folder():
    changes = {"dataset.path": "/home/me/rows.csv", "dataset.label": "../Paid?"}
    (study,) = find_studies([make_run(changes=changes)])
    assert study.name == "acs-rf-label_.._paid"
    assert "dataset.label=../Paid?" in study.subtitle
    assert "home" not in study.subtitle


def test_seeds_are_pooled_but_a_lone_seed_still_names_its_folder():
    runs = [make_run(changes={"seed": seed}) for seed in (3, 2)]
    assert find_studies(runs[:1])[0].name == "acs-rf-seed_3"
    (study,) = find_studies([*runs, make_run(), make_run("guarded")])
    assert (study.name, wrappers_of(study)) == ("acs-rf", [["audacious", "guarded"]])
    assert "seeds 1, 2, 3 (not all in each run)" in study.subtitle


def test_a_seed_that_is_handed_to_a_users_class_is_pooled_and_not_shown():
    keys = ("seed", "baselines.mine.seed", "blackbox.random_state")
    (study,) = find_studies([make_run(changes=dict.fromkeys(keys, seed)) for seed in (2, 3)])
    assert (study.name, len(study.runs), study.comparisons[0].changes) == ("acs-rf", 1, {})


def test_runs_from_two_versions_of_a_users_config_are_not_compared():
    runs = [make_run(w, changes={"baselines.mine.name": w}) for w in ("audacious", "guarded")]
    assert wrappers_of(*find_studies(runs)) == [["audacious"], ["guarded"]]
