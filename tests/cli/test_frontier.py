import hashlib
import re

import numpy as np
import pandas as pd
import pytest
from audited_files import COLUMNS, biased_frame, run, run_json, said, saved

import alphafair
from alphafair import AlphaTree
from alphafair.workflow.frontier import _ladder

FRAME = biased_frame()
KEYWORDS = {"score": "score", "label": "y", "group": "sex"}


@pytest.fixture(scope="module")
def menu():
    return alphafair.frontier(FRAME, **KEYWORDS, criterion="selection_rate")


@pytest.fixture
def _undrawn(menu, monkeypatch):
    """For tests of which files are written, whatever they show."""
    monkeypatch.setattr("alphafair.reports.audit.menu_page.menu_picture", lambda _: b"picture")
    monkeypatch.setattr(type(menu), "to_html", lambda *_, **__: "page")


def test_the_menu_runs_from_no_repair_to_the_tightest_and_each_keeps_its_limit(menu):
    table = menu.table
    assert table.error[0] == pytest.approx(((FRAME.score > 0.5) != FRAME.y).mean())
    assert table.tolerance.tolist()[-2:] == [0.02, 0.01]
    assert table.selection_rate[:-1].is_monotonic_decreasing
    assert np.array_equal(menu.trees[0].transform(FRAME, scores=FRAME.score), FRAME.score)
    for tree, tolerance in zip(menu.trees[1:], table.tolerance[1:], strict=True):
        chosen = pd.Series(tree.transform(FRAME, scores=FRAME.score) > 0.5)
        assert np.ptp(chosen.groupby(FRAME.sex).mean()) <= tolerance + 1e-9


def test_one_person_in_a_group_of_their_own_moves_no_step(menu):
    frame = pd.concat([FRAME, FRAME[:1].assign(sex="other", score=0.01)], ignore_index=True)
    table = alphafair.frontier(frame, **KEYWORDS, criterion="selection_rate").table
    assert table.tolerance.tolist()[1:] == menu.table.tolerance.tolist()[1:]


def test_a_line_is_what_fit_gives_at_its_limit(menu):
    line = menu.table.iloc[-2]
    options = {"criterion": "selection_rate", "tolerance": line.tolerance}
    alone = alphafair.repair(FRAME, **KEYWORDS, **options)
    after = alone.to_dict()["after"]
    assert line.verdict == alone.verdict
    assert [line.error, line.cost, line.volume] == [after[k] for k in ("error", "cost", "volume")]
    assert line.eoo_high == after["gaps"]["eoo"]["high"]
    scores = (each.transform(FRAME, scores=FRAME.score) for each in (alone.tree, menu.trees[-2]))
    assert np.array_equal(*scores)


def test_the_folder_holds_one_menu_and_keeps_other_files(menu, tmp_path):
    folder = tmp_path / "menu"
    menu.save(folder)
    (folder / "mine.txt").write_text("mine")
    table = pd.read_csv(folder / "frontier.csv")
    np.testing.assert_allclose(table.error, menu.table.error, rtol=1e-5)
    assert AlphaTree.load(folder / table.wrapper.iloc[-1]).wrapper_.fitted.tolerance == 0.01
    assert (folder / "frontier.png").read_bytes().startswith(b"\x89PNG")
    assert table.wrapper.iloc[-1] in (folder / "frontier.html").read_text()

    fair = saved(biased_frame(bias=0), tmp_path)
    found = run_json("frontier", fair, *COLUMNS, "--criterion", "eoo", "--output", folder)
    assert [each["verdict"] for each in found["alternatives"]] == ["unrepaired"]
    assert "no repair to offer" in said(found)
    assert {path.name for path in folder.iterdir()} == {
        *("frontier.csv", "frontier.png", "frontier.html", "wrapper-0.json", "mine.txt")
    }


@pytest.mark.usefixtures("_undrawn")
def test_only_files_that_an_earlier_menu_lists_are_replaced(menu, tmp_path):
    fair = alphafair.frontier(biased_frame(bias=0), **KEYWORDS, criterion="eoo")
    (tmp_path / "wrapper-2.json").write_text("mine")
    with pytest.raises(alphafair.AlphaFairError, match=r"wrapper-2\.json"):
        menu.save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["wrapper-2.json"]
    fair.save(tmp_path)
    (tmp_path / "wrapper-2.json").rename(tmp_path / "kept")
    menu.save(tmp_path)
    (tmp_path / "kept").replace(tmp_path / "wrapper-2.json")
    fair.save(tmp_path)
    assert {path.name for path in tmp_path.glob("*.json")} == {"wrapper-0.json", "wrapper-2.json"}
    assert (tmp_path / "wrapper-2.json").read_text() == "mine"


def test_the_page_is_a_record_that_says_nothing_twice(menu, tmp_path):
    menu.save(tmp_path)
    page = (tmp_path / "frontier.html").read_text(encoding="utf-8")
    for name in menu.table.wrapper:
        checksum = hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
        assert checksum in page and checksum[:12] in str(menu)
    paragraphs = re.findall("<dd>(.*?)</dd>", page.split('id="lines"')[1].split("</section>")[0])
    assert len(set(paragraphs)) == len(paragraphs) > 0
    taken = menu.table.set_index("wrapper").loc[menu.to_dict()["take"]]
    assert taken.selection_rate <= 0.02 < menu.table.selection_rate[0]


@pytest.mark.parametrize(
    ("today", "tightest", "steps"),
    [
        (0.053, 0.01, [0.04, 0.03, 0.02, 0.01]),
        (0.012, 0.01, [0.01]),
        (0.0042, 0.002, [0.003, 0.002]),
    ],
)
def test_no_step_is_too_small_to_matter(today, tightest, steps):
    assert list(dict.fromkeys(_ladder(today, tightest, 0.2))) == steps


@pytest.mark.usefixtures("_undrawn")
def test_a_failed_write_replaces_no_file(menu, tmp_path):
    (tmp_path / "frontier.csv").write_text("wrapper,verdict,last month's")
    (tmp_path / "frontier.html").mkdir()
    with pytest.raises(alphafair.AlphaFairError, match="Cannot write"):
        menu.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"frontier.csv", "frontier.html"}
    assert (tmp_path / "frontier.csv").read_text().endswith("last month's")


def test_without_outcomes_a_ratio_is_set_against_the_decisions_that_change():
    found = alphafair.frontier(
        FRAME, score="score", group="sex", criterion="impact_ratio", margin=0
    )
    table = found.table
    assert "error" not in table
    assert {0.8, 0.99} <= set(table.min_ratio)
    assert table.turned.is_monotonic_increasing
    assert table.impact_ratio[1:].tolist() == pytest.approx(table.min_ratio[1:].tolist(), abs=0.03)
    assert "decisions changed" in found.to_html()


@pytest.mark.parametrize(
    ("criterion", "output", "words"),
    [
        ("cvar", "menu", "no limit to tighten"),
        ("eoo", "frontier.csv", "Name a folder"),
        ("eoo", ".", "also an input"),
    ],
)
def test_a_mistake_writes_nothing(tmp_path, criterion, output, words):
    file = saved(FRAME[:60], tmp_path, "frontier.csv")
    options = ("--criterion", criterion, "--output", tmp_path / output)
    code, out, err = run("frontier", file, *COLUMNS, *options)
    assert (code, out, list(tmp_path.iterdir())) == (2, "", [file])
    assert words in err
