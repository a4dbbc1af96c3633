import importlib.util
import re
from pathlib import Path

import pytest

from alphafair.errors import AlphaFairError
from alphafair.experiment.config.app import App

QUICK = [
    "dataset=german",
    "n_jobs=1",
    "baselines=none",
    "wrapper.iterations=1",
    "folds=2",
    "blackbox.n_estimators=2",
]


@pytest.fixture
def paper(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = Path(__file__).parents[2] / "scripts" / "paper.py"
    spec = importlib.util.spec_from_file_location("paper", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_each_sweep_is_a_valid_config_even_with_awkward_paths(paper, tmp_path):
    path = tmp_path / "a,b ${c} 'é'.csv"
    path.touch()
    for name, overrides in paper.sweeps(path, path, [path]).items():
        # The last cell of each, since composing the whole grid takes a minute.
        cell = [o if o.startswith("dataset") else re.sub("=.*,", "=", o) for o in overrides]
        with App(cell, multirun=True).planned() as plan:
            dataset = plan.specs[len(plan.overrides) - 1].config["dataset"]
        assert dataset["path"] == (None if "German" in name else str(path))
        assert dataset["shift_to"] == [str(path)] * (name == "shift")


def test_a_local_file_is_never_shifted_to_downloads(paper):
    assert "dataset.shift_to=[2016,2017,2018]" in paper.sweeps(None, None, [])["shift"]
    assert "shift" not in paper.sweeps(Path("acs.csv"), None, [])


def test_it_leaves_out_what_cannot_be_had_and_resumes_after_a_failure(paper, monkeypatch, capsys):
    def offline(**_):
        raise AlphaFairError("Cannot download it: there is no connection.\nSave that file.")

    never_run = ["dataset=no_such_data"]
    chosen = {"German": QUICK, "Bank": never_run, "shift": never_run, "broken": never_run}
    monkeypatch.setattr(paper, "sweeps", lambda *_: dict(chosen))
    study = "german-rf-n_estimators_2-folds_2"
    monkeypatch.setattr(paper, "MAIN_FIGURES", (f"{study}/figure5", "bank-rf/figure5"))
    monkeypatch.setattr(paper, "load_bank", offline)
    monkeypatch.setattr(paper, "load_acs", offline)
    monkeypatch.setattr("alphafair.experiment.runner.draw_run", lambda run: [])
    assert paper.main([]) == 2
    assert "stopped at broken" in capsys.readouterr().err
    assert not Path("results/paper").exists()
    (metrics,) = Path("results/paper-runs").rglob("metrics.csv")
    written = metrics.stat().st_mtime_ns

    del chosen["broken"]
    assert paper.main([]) == 0
    assert metrics.stat().st_mtime_ns == written
    published = {path.name: path for path in Path("results/paper").iterdir()}
    figure = {f"{study}-figure5.pdf", f"{study}-figure5.png"}
    assert set(published) == {"claims.md", "summary.md", *paper.TABLES, *figure}
    claims = published["claims.md"].read_text(encoding="utf-8")
    assert "| 7 | With three groups" in claims
    assert "local file," not in claims
    for told in (claims, capsys.readouterr().out):
        assert "The Bank runs are left out. Cannot download it" in told
        assert "The shift runs are left out" in told


def test_both_pages_name_a_local_acs_file_but_not_its_folder(paper, monkeypatch, tmp_path):
    def write_summary(command):
        if command[0] == "plot":
            paper.write_text(Path(command[3]) / "summary.md", "the tables\n")

    monkeypatch.setattr(paper, "alphafair", write_summary)
    monkeypatch.setattr(paper, "find_runs", lambda _: [])
    Path("copy.csv").touch()
    assert paper.main(["--acs", "copy.csv", "--bank", "copy.csv"]) == 0
    claims, summary = (page.read_text("utf-8") for page in sorted(Path().glob("*/paper/*.md")))
    for page in (claims, summary):
        assert page.startswith("The ACS rows came from a local file, copy.csv, and not from")
        assert tmp_path.name not in page
    assert summary.endswith("\n\nthe tables\n")
