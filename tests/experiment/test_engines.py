"""Wherever the folds are computed, each time from an empty cache, the files are the same."""

import socket
import threading

import pytest
from distributed import LocalCluster
from experiment_runs import GERMAN, command, finished

from alphafair.cli.main import main
from alphafair.experiment import engines
from alphafair.experiment.blackbox import BlackBox
from alphafair.results import find_runs

RUN = (*GERMAN, "baselines=all", "criterion=sp")


def contents(run):
    paths = [run.folder / "metrics.csv", run.folder / "summary.csv", run.wrapper_path(1)]
    return [path.read_bytes() for path in paths]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return contents(finished(tmp_path_factory.mktemp("serial"), *RUN))


@pytest.fixture(autouse=True)
def _empty_cache(expected, tmp_path, monkeypatch):
    monkeypatch.setenv("ALPHAFAIR_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("engine", [("n_jobs=2",), ("engine=dask", "n_jobs=1")])
def test_worker_processes_give_the_same_files(tmp_path, expected, engine, monkeypatch):
    monkeypatch.setattr(BlackBox, "train", None)  # in this process only
    run = finished(tmp_path / "run", *RUN, *engine)
    assert run.info["blackboxes_trained"] == 2
    assert contents(run) == expected


@pytest.fixture
def cluster():
    private = {"dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1,
        threads_per_worker=2,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=private,
    ) as started:
        yield started


def test_a_scheduler_gets_only_whole_folds_and_gives_the_same_files(tmp_path, expected, cluster):
    """scikit-learn's own tasks would queue behind folds that wait for them, for ever."""
    run = finished(
        tmp_path / "run", *RUN, "engine=dask", f"engine.address={cluster.scheduler_address}"
    )
    assert contents(run) == expected
    computed = [
        prefix
        for prefix in cluster.scheduler.task_prefixes.values()
        if prefix.duration_average >= 0
    ]
    assert sum(prefix.state_counts["memory"] for prefix in computed) == 2


def test_a_cluster_with_other_code_or_no_workers_is_refused(tmp_path, cluster, capsys, monkeypatch):
    remote = (
        "engine=dask",
        f"engine.address={cluster.scheduler_address}",
        f"output={tmp_path}/run",
    )
    # A function that answers differently when the worker calls it.
    monkeypatch.setattr(engines, "versions", threading.get_ident)
    assert command(*RUN, *remote) == 2
    assert "runs other code" in capsys.readouterr().err
    cluster.scale(0)
    cluster.sync(cluster._correct_state)
    assert command(*RUN, *remote, "engine.timeout=0.3") == 2
    assert "no worker" in capsys.readouterr().err


def test_a_scheduler_that_does_not_answer_is_a_short_error(tmp_path, capsys):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"engine.address=tcp://127.0.0.1:{closed.getsockname()[1]}"
        code = command(*RUN, "engine=dask", address, "engine.timeout=0.2", f"output={tmp_path}/run")
    assert code == 2
    assert "No Dask scheduler answered" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_submitit_gives_the_same_files_and_reports_a_broken_cell(
    tmp_path, expected, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    broken = "blackbox.calibration_folds=2,400"
    assert main(["run", "-m", *RUN, broken, "hydra/launcher=submitit_local", "output=a b"]) == 1
    (run,) = find_runs(tmp_path / "a b")
    assert contents(run) == expected
    assert "calibration_folds=400: The black box's training rows" in capsys.readouterr().err
    assert len(list(tmp_path.glob("a b/.launcher/.submitit/*/*_result.pkl"))) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a b", "cache"]


def test_the_joblib_launcher_gives_the_same_files(tmp_path, expected):
    launcher = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    assert main(["run", "-m", *RUN, "seed=1,2", *launcher, f"output={tmp_path}/runs"]) == 0
    first, second = find_runs(tmp_path / "runs")
    assert contents(first) == expected != contents(second)
