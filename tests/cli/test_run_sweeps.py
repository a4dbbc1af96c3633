"""Sweeps, and what is reused or refused when a folder or the cache already holds work."""

import multiprocessing
import os
import shutil
import signal
import sys
from concurrent.futures import BrokenExecutor
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from experiment_runs import BARE, GERMAN, applicants, command, finished, on_file

from alphafair.baselines import OST
from alphafair.cli.main import main
from alphafair.experiment import runner
from alphafair.experiment.blackbox import BlackBox
from alphafair.experiment.memo import versions
from alphafair.reports.experiment.summary_text import harms
from alphafair.results import find_runs, load_run

SAMPLES = Path(__file__).parents[1] / "samples"
# The config of the two runs there that releases wrote. Never write them again.
RELEASED = ("dataset=german", "wrapper.iterations=3", "folds=2", "blackbox.n_estimators=4")
RELEASED += ("criterion=sp", "n_jobs=1")


@pytest.fixture
def trainings(tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFAIR_CACHE", str(tmp_path / "cache"))
    with mock.patch.object(BlackBox, "train", autospec=True, side_effect=BlackBox.train) as spy:
        yield spy


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("[!.]*") if p.is_file()}


def test_a_plain_run_leaves_one_folder_named_after_its_config(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "dataset=german", "blackbox=hgb", "folds=2", "n_jobs=1"]) == 0
    folder = "results/runs/german-hgb-audacious-cvar-folds_2"
    names = ["config.yaml", "figure.pdf", "figure.png", "groups.csv", "metrics.csv", "run.json"]
    names += ["summary.csv", "timings.csv", "wrappers/fold-0.json", "wrappers/fold-1.json"]
    assert sorted(p.as_posix() for p in files_in(tmp_path)) == [f"{folder}/{n}" for n in names]
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
    printed = capsys.readouterr()
    assert "unclipped" in printed.out and folder in printed.out
    assert printed.err == ""


def test_six_runs_train_five_forests_load_once_and_fit_each_baseline_once(tmp_path, trainings):
    grid = ("wrapper=conservative,audacious", "-m", "criterion=cvar,eoo,sp")
    with (
        mock.patch.object(runner, "load_data", wraps=runner.load_data) as loads,
        mock.patch.object(OST, "fit", autospec=True, side_effect=OST.fit) as fits,
    ):
        assert (
            command(
                *GERMAN, "folds=5", "blackbox.calibration_folds=0", *grid, f"output={tmp_path}/runs"
            )
            == 0
        )
    runs = find_runs(tmp_path / "runs")
    assert (
        len({(run.config["wrapper"]["name"], run.config["criterion"]["name"]) for run in runs}) == 6
    )
    assert (trainings.call_count, loads.call_count, fits.call_count) == (5, 1, 5)
    assert sum(run.info["blackboxes_trained"] for run in runs) == 5


def test_a_sweeps_table_and_folders_show_the_keys_that_vary(tmp_path, capsys):
    assert command(*BARE, "-m", "wrapper.clip=1,0.5", "seed=1,2", f"output={tmp_path}") == 0
    runs, printed = find_runs(tmp_path), capsys.readouterr().out.splitlines()
    for run in runs:
        clip, seed = run.config["wrapper"]["clip"], run.config["seed"]
        assert run.folder.name[:-9] == f"clip_{clip:g}-seed_{seed}"
        (row,) = (line for line in printed if f"wrapper.clip={clip:g} seed={seed}" in line)
        own = run.summary.set_index("method").loc["audacious"]
        assert f"{own['cvar']:.3f} {own['error']:.3f}" in row
        assert ("!" in row) == bool(harms(run))
    assert len(runs) == 4 and len(printed) < 15

    # Under another sweep these runs would have other names, and yet they are found.
    assert command(*BARE, "-m", "seed=1,2", f"output={tmp_path}") == 0
    assert "2 of them earlier" in capsys.readouterr().out


def test_broken_cells_are_each_reported_and_the_rest_finish(tmp_path, capsys):
    grid = ("-m", "criterion=fpr,cvar", "blackbox.calibration_folds=400,2")
    assert command(*GERMAN, *grid, f"output={tmp_path}") == 1
    assert [run.folder for run in find_runs(tmp_path)] == [
        p for p in tmp_path.iterdir() if p.is_dir()
    ]
    assert (tmp_path / "errors.log").read_text().count("== 2") == 3
    printed = capsys.readouterr()
    assert "1 of 4 runs finished" in printed.out
    errors = [line for line in printed.err.splitlines() if line.startswith("error: blackbox")]
    assert ["guarded" in line for line in errors] == [True, True, False]
    assert "needs 400" in errors[2]


def test_a_crash_in_one_cell_stops_no_other(tmp_path, capsys):
    def crash_for_seed_one(spec, *rest, run_fold=runner.run_fold):
        return 1 / 0 if spec.seed == 1 else run_fold(spec, *rest)

    with mock.patch.object(runner, "run_fold", crash_for_seed_one):
        assert command(*BARE, "-m", "seed=1,2", f"output={tmp_path}") == 1
    assert [run.config["seed"] for run in find_runs(tmp_path)] == [2]
    assert "ZeroDivisionError" in capsys.readouterr().err
    assert "seed=1\nTraceback" in (tmp_path / "errors.log").read_text()


def test_a_killed_worker_is_a_failure_that_is_kept(tmp_path):
    with mock.patch.object(runner, "run_fold", side_effect=BrokenExecutor):
        assert command(*GERMAN, f"output={tmp_path}") == 1
    assert "Lower n_jobs" in (tmp_path / "errors.log").read_text()


def killed_while_saving_the_second_run(*overrides):
    copied, copyfile = [], shutil.copyfile

    def copy(source, target):
        copied.append(source.name)
        copyfile(source, target)
        if copied.count("summary.csv") == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    shutil.copyfile = copy
    command(*overrides)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork, which saves importing again")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_a_killed_sweep_resumes_to_the_same_results(tmp_path, monkeypatch, capsys):
    sweep = ("-m", *GERMAN, "blackbox.calibration_folds=0", "criterion=cvar,eoo,sp")
    assert command(*sweep, f"output={tmp_path}/whole") == 0
    monkeypatch.setenv("ALPHAFAIR_CACHE", str(tmp_path / "cache"))
    again = (*sweep, f"output={tmp_path}/killed")
    fork = multiprocessing.get_context("fork")
    killed = fork.Process(target=killed_while_saving_the_second_run, args=again)
    killed.start()
    killed.join()
    assert killed.exitcode == -signal.SIGKILL
    assert len(find_runs(tmp_path / "killed")) == 1

    assert command(*again) == 0
    assert "3 of 3 runs finished, 1 of them earlier" in capsys.readouterr().out
    whole, resumed = (files_in(tmp_path / name) for name in ("whole", "killed"))
    assert whole.keys() == resumed.keys()
    timed = ("run.json", "timings.csv")
    assert all(whole[path] == resumed[path] for path in whole if path.name not in timed)


def test_only_work_with_the_same_config_data_and_code_is_reused(tmp_path, trainings, capsys):
    table, path = applicants(300), tmp_path / "a.csv"

    def rerun(*more):
        trainings.reset_mock()
        overrides = (*on_file(table, path), "blackbox.calibration_folds=0", "wrapper.iterations=1")
        code = command("-m", *overrides, *more, f"output={tmp_path}/runs")
        printed = capsys.readouterr()
        assert code == 0
        return "Already done" in printed.out, trainings.call_count, printed.err

    assert rerun() == (False, 2, "")
    assert rerun("engine=local", "seed=1", "wrapper.clip=1") == (True, 0, "")
    assert rerun("wrapper.clip=2") == (False, 0, "")
    assert rerun("blackbox.max_depth=2") == (False, 2, "")
    table.loc[0, "skill"] += 1
    assert rerun()[:2] == (False, 2)
    with mock.patch.dict(versions(), source="edited"):
        reused, trained, warning = rerun()
    assert (reused, trained) == (False, 2)
    assert "code has changed" in warning


def test_other_age_bands_are_not_given_the_cached_black_box(tmp_path, trainings):
    assert command(*BARE, "-m", "dataset.age_cuts=[25],[30]", f"output={tmp_path}/runs") == 0
    assert trainings.call_count == 4


def test_damage_to_the_cache_or_the_folder_is_mended(tmp_path, trainings):
    metrics = finished(tmp_path / "run", *GERMAN).folder / "metrics.csv"
    whole = metrics.read_bytes()
    for path in [metrics, *(tmp_path / "cache").rglob("*.bin")]:
        lines = path.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[:-1]))
    finished(tmp_path / "run", *GERMAN)
    assert metrics.read_bytes() == whole
    assert trainings.call_count == 4


def test_another_configs_folder_is_refused_unless_overwritten(tmp_path, capsys):
    finished(tmp_path, *BARE, "folds=3")
    (tmp_path / "notes.txt").write_text("mine")
    before = files_in(tmp_path)
    assert command(*BARE, f"output={tmp_path}") == 2
    assert "differs in 'folds'. Choose another output, or pass overwrite" in capsys.readouterr().err
    assert files_in(tmp_path) == before
    run = finished(tmp_path, *BARE, "overwrite=true")
    assert run.config["folds"] == 2 and not run.wrapper_path(2).exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_folder_taken_while_the_run_was_computed_is_left_alone(tmp_path, capsys):
    other = finished(tmp_path / "other", *BARE, "seed=2").folder
    drawing = "alphafair.experiment.runner.draw_run"
    with mock.patch(drawing, lambda run: other.rename(tmp_path / "run")):
        assert main(["run", *BARE, f"output={tmp_path}/run"]) == 2
    assert "another config's run" in capsys.readouterr().err
    assert load_run(tmp_path / "run").config["seed"] == 2


@pytest.mark.parametrize("name", ["metrics.csv", "figure.png", "config.yaml"])
def test_a_users_own_file_is_not_replaced(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert command(*GERMAN, f"output={tmp_path}") == 2
    assert name in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_a_users_predictions_file_is_in_the_way_only_of_predictions(tmp_path):
    (tmp_path / "predictions.parquet").write_text("mine")
    assert command(*GERMAN, "save_predictions=true", f"output={tmp_path}") == 2
    finished(tmp_path, *BARE)
    finished(tmp_path, *BARE, "overwrite=true")
    assert (tmp_path / "predictions.parquet").read_text() == "mine"


def test_an_input_is_not_replaced_even_with_overwrite(tmp_path, capsys):
    overrides = on_file(applicants(100), tmp_path / "metrics.csv")
    before = files_in(tmp_path)
    assert command(*overrides, f"output={tmp_path}", "overwrite=true") == 2
    assert command(*overrides, f"output={tmp_path}/metrics.csv") == 2
    assert "would replace its input" in capsys.readouterr().err
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_releases_run_is_kept_and_redone_with_the_same_results(tmp_path, capsys, release):
    sample = SAMPLES / f"run-release-{release}"
    old = Path(shutil.copytree(sample, tmp_path / "runs/x"))
    assert command("-m", *RELEASED, f"output={old.parent}") == 0
    assert f"kept there, in release-{release}.zip" in capsys.readouterr().err
    shutil.unpack_archive(old / f"release-{release}.zip", tmp_path / "kept")
    assert files_in(tmp_path / "kept") == files_in(sample)
    stored, redone = load_run(sample), load_run(old)
    assert stored.groups.empty and not redone.groups.empty

    then, now = (run.info["versions"]["scikit-learn"].split(".")[:2] for run in (stored, redone))
    if then != now:
        pytest.skip("another scikit-learn trains another black box than the sample's")
    known = stored.metrics.dropna(axis="columns", how="all")
    pd.testing.assert_frame_equal(redone.metrics[known.columns], known, atol=1e-6)


def test_a_users_groups_file_beside_an_older_run_is_neither_read_nor_replaced(tmp_path, capsys):
    old = Path(shutil.copytree(SAMPLES / "run-release-0.2.0", tmp_path / "old"))
    (old / "groups.csv").write_text("mine")
    before = files_in(old)
    assert load_run(old).groups.empty
    assert command(*RELEASED, f"output={old}") == 2
    assert "'groups.csv', which a run would replace" in capsys.readouterr().err
    assert files_in(old) == before


def test_clearing_the_cache_spares_downloads(tmp_path, trainings, capsys):
    finished(tmp_path / "first", *BARE)
    (tmp_path / "cache/download.bin").write_bytes(bytes(300_000))
    assert main(["cache", "--clear"]) == 0
    assert "0.0 MB from experiments and 0.3 MB of downloads" in capsys.readouterr().out
    finished(tmp_path / "second", *BARE)
    assert trainings.call_count == 4
