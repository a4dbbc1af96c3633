"""Hydra's habits, on `alphafair run`."""

import logging
from pathlib import Path

import pytest
from experiment_runs import BARE, command

from alphafair.cli.main import main
from alphafair.results import find_runs, load_run


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # --info leaves a handler behind.
    monkeypatch.setattr(logging.getLogger(), "handlers", [])


SHOWN = {
    "criterion.beta=0.7 --cfg job -p baselines.incvar --resolve": "beta: 0.7",
    "--cfg all": "hydra:\n",
    "--info defaults-tree": "dataset: acs_sample",
    "--hydra-help": "hydra/launcher: basic",
    "-sc install=bash": "hydra_bash_completion alphafair",
    "-cd . -cn study -c job": "name: guarded",
    "-cp . -cn study -c job": "name: guarded",
    "-m wrapper.clip=2,3 --cfg job -p wrapper": "edges: paper\n---\n# @package wrapper",
}


@pytest.mark.parametrize(("typed", "said"), SHOWN.items(), ids=list(SHOWN))
def test_a_flag_shows_and_runs_nothing(capsys, typed, said):
    defaults = "defaults: [config, _self_, override wrapper: guarded]"
    Path("study.yaml").write_text("name: guarded" if "-cp" in typed else defaults)
    assert command(*typed.split()) == 0
    assert said in capsys.readouterr().out
    assert [path.name for path in Path().iterdir()] == ["study.yaml"]


@pytest.mark.parametrize(
    ("line", "offered"),
    [("alphafair run -m wrapper=g", "wrapper=guarded"), ("alphafair fit w", "")],
)
def test_tab_completes_only_after_run(monkeypatch, capsys, line, offered):
    monkeypatch.setenv("COMP_LINE", line)
    assert main(["-sc", "query=bash"]) == 0
    assert capsys.readouterr().out.strip() == offered


def test_hydras_folders_and_interpolations_are_used():
    assert command(*BARE, "hydra.run.dir=one/${hydra:job.name}") == 0
    assert load_run("one/alphafair").config["seed"] == 1
    folders = ("hydra.sweep.dir=many", "hydra.sweep.subdir=${hydra.job.num}")
    assert command("-m", *BARE, "wrapper.clip=1,2", "seed=${hydra:job.num}", *folders) == 0
    assert [(run.folder.name, run.config["seed"]) for run in find_runs("many")] == [
        ("0", 0),
        ("1", 1),
    ]
    assert sorted(path.name for path in Path().iterdir()) == ["many", "one"]
