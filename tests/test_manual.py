import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from experiment_runs import QUICK, command

from alphafair.cli.main import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md"]
PAGES += sorted(page for folder in ("docs", "results") for page in (ROOT / folder).rglob("*.md"))
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
LINK = r'(?:\]\(|src=")(?!http)([^)#"]*)#?([^)"]*)[)"]'


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["alphafair"]]


def in_process(words):
    """The guides plot their sweeps, so each run's own figure is left out."""
    return command(*words[1:]) if words[:2] == ["run", "-m"] else main(words)


def test_the_walk_through_and_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    steps = commands(blocks(README.partition("<!-- walk-through -->")[2], "sh")[0])
    assert [main(arguments) for arguments in steps] == [0] * 5
    capsys.readouterr()
    main(["audit", "2016.csv", "--wrapper", "wrapper.json", "--json"])
    audit = json.loads(capsys.readouterr().out)
    before, after = (part["gaps"]["eoo"]["value"] for part in (audit, audit["after"]))
    assert f"the gap falls from {before:.3f} to {after:.3f}" in README
    rows = pd.read_csv("2016-fair.csv")
    errors = [
        (decided != rows.employed).mean() for decided in (rows.score > 0.5, rows.fair_decision)
    ]
    assert "the error rises from {:.3f} to {:.3f}".format(*errors) in README

    exec("\n".join(blocks(README, "python")), {})
    assert capsys.readouterr().out == "met True\n"

    names, page = {}, (ROOT / "docs/reference/python-api.md").read_text(encoding="utf-8")
    exec("\n".join(blocks(page, "python")), names)
    found = pd.Series(names["fair"] > 0.5)[rows.employed == 1].groupby(rows.age < 25).mean()
    assert found.max() - found.min() < 0.05


def test_the_readmes_experiments_are_valid(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs = [
        words for block in blocks(README, "sh") for words in commands(block) if words[0] == "run"
    ]
    single, sweep = runs
    assert main([*single, "--cfg", "job"]) == 0  # the run itself downloads
    assert "name: acs\n" in capsys.readouterr().out
    sweep[sweep.index("dataset=acs")] = "dataset=german"  # which needs no download
    assert command(*sweep[1:], *QUICK, "wrapper.iterations=2") == 0
    assert len(list(Path("results/runs").glob("*/metrics.csv"))) == 6


@pytest.mark.parametrize("guide", GUIDES, ids=lambda page: page.name)
def test_a_guide_runs_as_typed(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    pattern = r"(?<!<!-- not run -->\n)^```(sh|python)\n(.*?)^```"
    steps = re.findall(pattern, guide.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert steps
    names = {}
    for language, block in steps:
        if language == "python":
            exec(block, names)
        elif re.fullmatch(r"(alphafair [\w ,.:=/-]+\n)+", block.replace("\\\n", " ")):
            # These need no shell, and in a new process the imports would cost more than the run.
            assert not any(map(in_process, commands(block)))
        else:
            done = subprocess.run(["sh", "-ec", block], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(LINK, page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_page_of_options_is_current():
    script = runpy.run_path(str(ROOT / "scripts/document_options.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run scripts/document_options.py"
