import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from experiment_runs import command

from alphafair.cli.main import main
from alphafair.experiment.blackbox import BlackBox
from alphafair.reports.experiment import frame
from alphafair.results import find_runs, load_runs

QUICK = ["dataset=german", "folds=2", "n_jobs=1", "blackbox.n_estimators=5", "criterion=eoo"]


@pytest.fixture(scope="module")
def saved_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    sweep = ["wrapper=audacious,guarded", "wrapper.iterations=2"]
    assert main(["run", "-m", *QUICK, *sweep, f"output={folder}"]) == 0
    return folder


@pytest.fixture
def runs(saved_runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(BlackBox, "train")
    return Path(shutil.copytree(saved_runs, "results/runs"))


def test_a_sweep_becomes_figures_trees_and_tables_beside_the_runs(runs, capsys):
    assert main(["plot", "results/runs"]) == 0
    figures = Path("results/figures")
    drawn = {path.name for path in (figures / "german-rf-n_estimators_5-folds_2").iterdir()}
    stems = ("figure5", "frontier-eoo", "tree-eoo-guarded")  # audacious took no step in fold 0
    assert drawn == {stem + suffix for stem in stems for suffix in (".pdf", ".png")}
    assert "German" in capsys.readouterr().out

    table = pd.read_csv(figures / "summary.csv", index_col="method")
    assert list(table.index) == ["unclipped", "blackbox", "dereoo", "audacious", "guarded"]
    for wrapper in ("audacious", "guarded"):
        (path,) = runs.glob(f"*{wrapper}*/summary.csv")
        error = pd.read_csv(path, index_col="method")["error"][wrapper]
        assert table["error"][wrapper] == pytest.approx(error, abs=1e-6)
        assert f"{error:.3f}" in (figures / "summary.md").read_text(encoding="utf-8")
        assert f"{error:.3f}" in (figures / "summary.tex").read_text(encoding="utf-8")

    loaded = load_runs(runs).query("method == 'guarded'").dropna(subset="eoo_pooled")
    assert loaded[["split", "final"]].to_numpy().tolist() == [["test", True]] * 2
    assert list(loaded["eoo_pooled"]) == pytest.approx([table["eoo_pooled"]["guarded"]] * 2, 1e-5)
    ranks = pd.read_csv(figures / "ranks.csv", index_col="method")
    assert ranks["error"]["guarded"] == table["error"]["guarded"]


def test_the_comparison_sets_every_method_one_task(capsys):
    assert main(["run", "-m", "+experiment=compare", "wrapper=guarded", "--cfg", "job"]) == 0
    configs = list(yaml.safe_load_all(capsys.readouterr().out))
    assert [config["blackbox"]["name"] for config in configs] == ["rf", "hgb"]
    for config in configs:
        assert (config["baselines"]["select"], config["criterion"]["tolerance"]) == ("modern", 0.02)
        assert config["blackbox"]["sees_group"] is False


def test_one_run_is_drawn_inside_its_folder_even_without_its_trees(runs, capsys):
    (run,) = runs.glob("*guarded*")
    assert (run / "figure.pdf").exists()
    assert (run / "figure.png").exists()
    shutil.rmtree(run / "wrappers")
    assert main(["plot", str(run)]) == 0
    assert {path.stem for path in run.glob("figures/*/*.png")} == {"figure5", "frontier-eoo"}
    assert "is not drawn" in capsys.readouterr().err


def test_adult_is_named_as_such_and_by_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = ["blackbox.n_estimators=1", "wrapper=audacious", "wrapper.iterations=1"]
    assert command("dataset=adult", "folds=2", "n_jobs=1", "baselines=none", *quick) == 0
    (folder,) = Path("results/runs").glob("adult-*")
    assert "shift_to" not in folder.name
    (run,) = find_runs(folder)
    assert run.info["data"]["title"] == "Adult"


def test_the_values_in_a_users_configs_are_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "baselines/mine": "mine: {_target_: alphafair.baselines.OST, tolerance: 0.5}",
        "blackbox/tree": "{name: tree, _target_: sklearn.tree.DecisionTreeClassifier,max_depth: 2}",
    }.items():
        path = Path(f"conf/{name}.yaml")
        path.parent.mkdir(parents=True)
        path.write_text(text, encoding="utf-8")
    run = ["--config-dir", "conf", "baselines=mine", "blackbox=tree", "dataset=german"]
    run += ["folds=2", "n_jobs=1", "wrapper=guarded", "criterion=sp"]
    assert command(*run) == 0
    assert Path("results/runs/german-tree-guarded-sp-mine-folds_2").is_dir()
    assert command(*run, "-m", "baselines.mine.tolerance=0.01,0.5", "output=sweep") == 0
    rows = frame.results_frame(find_runs(Path("sweep")))
    assert set(rows["study"]) == {"german-tree-folds_2"}
    assert "max_depth" not in frame.describe_setting(rows)
    default, other = frame.runs_in(rows)
    assert frame.method_changes(default) == {}
    assert frame.method_changes(other) == {"baselines.mine.tolerance": 0.01}
    assert default.config["baselines"]["mine"]["tolerance"] == 0.5


def test_mistakes_name_their_cause_and_write_nothing(runs, capsys):
    (run,) = runs.glob("*guarded*")
    Path("empty").mkdir()
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    for arguments, cause in [
        (["missing"], "no folder missing"),
        (["empty"], "no finished run"),
        (["results/runs", "--output", str(run)], "holds a run"),
        (["results/runs", "--output", str(run / "summary.csv")], "is a file"),
        (["results/runs", "--methods", "guarded,incvar"], "incvar"),
        (["results/runs", "--label", "guarded"], "NAME=TEXT"),
        (["results/runs", "--width", "500"], "inches"),
    ]:
        assert main(["plot", *arguments]) == 2
        assert cause in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before
