import importlib.util
import math
from pathlib import Path

import pytest

from alphafair.experiment.config.app import with_plan

QUICK = ["dataset=german", "n_jobs=1", "baselines=none", "wrapper.iterations=1"]


@pytest.fixture
def paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(__file__).parents[2] / "scripts" / "paper.py"
    spec = importlib.util.spec_from_file_location("paper", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_grid_is_whole_and_takes_awkward_paths(paper, tmp_path):
    path = tmp_path / "a,b ${c} 'é'.csv"
    path.touch()
    sizes = {}
    for name, overrides in paper.sweeps(path, path, [path]).items():
        runs = with_plan(lambda plan: plan.runs, overrides, ["--multirun"])
        sizes[name], dataset = len(runs), runs[-1].job.spec.config["dataset"]
        assert dataset["path"] == (None if name == "German" else str(path))
        assert dataset["shift_to"] == [str(path)] * (name == "shift")
    grid = dict.fromkeys(("ACS", "Bank", "German"), math.prod((2, 2, 3, 3)))
    assert sizes == grid | {"EOO targets": 4, "tolerances": 10, "proxy groups": 9, "shift": 9}


def test_a_local_file_is_never_shifted_to_downloads(paper):
    assert "dataset.shift_to=[2016,2017,2018]" in paper.sweeps(None, None, [])["shift"]
    assert "shift" not in paper.sweeps(Path("acs.csv"), None, [])


def test_it_publishes_only_a_finished_grid_and_resumes(paper, monkeypatch, capsys):
    chosen = {"German": QUICK, "shift": ["dataset=no_such_data"]}
    monkeypatch.setattr(paper, "sweeps", lambda *_: chosen)
    monkeypatch.setattr(paper, "_fingerprint", lambda _: "same")
    assert paper.main([]) == 2
    assert "stopped at shift" in capsys.readouterr().err
    assert not Path("results/paper").exists()
    (metrics,) = Path("results/paper-runs").rglob("metrics.csv")
    written = metrics.stat().st_mtime_ns

    del chosen["shift"]
    assert paper.main([]) == 0
    assert metrics.stat().st_mtime_ns == written
    published = {path.name: path for path in Path("results/paper").iterdir()}
    figure = {"german-rf-figure5.pdf", "german-rf-figure5.png"}
    assert set(published) == {"claims.md", *paper.TABLES, *figure}
    assert "| 7 | With three groups" in published["claims.md"].read_text(encoding="utf-8")
    assert Path("results/paper-runs/same/.gitignore").read_text() == "*\n"
