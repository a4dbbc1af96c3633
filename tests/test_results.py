import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.model.storage import load_wrapper
from alphafair.results import find_runs, load_run, table_text

# Written by release 0.1.0. Never write it again: every later release must open it as it is.
VERSION_1 = Path(__file__).parent / "samples/run-format-1"


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copytree(VERSION_1, tmp_path / "sweep/run"))


def test_a_folder_of_format_1_opens():
    run = load_run(VERSION_1)
    assert (run.info["format_version"], run.config["dataset"]["name"]) == (1, "german")
    assert run.summary["method"].tolist() == ["blackbox", "unclipped", "audacious", "incvar"]
    last = run.metrics.query("split == 'test' and method == 'audacious'").groupby("fold").last()
    assert last["cvar"].mean() == pytest.approx(run.summary["cvar"][2])
    assert load_wrapper(run.wrapper_path(1)).grouping.names == tuple(run.info["data"]["groups"])


def test_metrics_that_a_folder_lacks_are_undefined():
    run = load_run(VERSION_1)
    assert run.metrics[["eoo_score", "bound"]].isna().all(axis=None)
    assert run.summary[["eoo_score_pooled", "impact_ratio"]].isna().all(axis=None)
    assert run.measure == "cvar"


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_older_folder_loses_only_the_auc_of_its_randomised_baselines(release):
    run = load_run(VERSION_1.with_name(f"run-release-{release}"))
    for name, table in {"metrics.csv": run.metrics, "summary.csv": run.summary}.items():
        stored = pd.read_csv(run.folder / name).select_dtypes("number").dropna(axis=1, how="all")
        assert stored["auc"].notna().all()
        stored.loc[table["method"].isin(["dersp", "rto"]), stored.filter(like="auc").columns] = None
        pd.testing.assert_frame_equal(table[stored.columns], stored)


def test_a_later_format_is_refused(copy):
    (copy / "run.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(AlphaFairError, match="Upgrade"):
        load_run(copy)


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "metrics.csv", "summary.csv"])
@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[1",
        b'{"format_version": 1}',
        b"a,b\n1,2\n",
        b"\xff\xfe\x00",
        pytest.param(b"[" * 5000, id="nested"),
    ],
)
def test_a_damaged_file_is_named(copy, name, content):
    (copy / name).write_bytes(content)
    with pytest.raises(AlphaFairError, match="damaged"):
        load_run(copy)


@pytest.mark.parametrize("method", ["Total", "incvar", ""])
def test_a_row_added_to_the_summary_is_not_taken_for_a_method(copy, method):
    with (copy / "summary.csv").open("a") as summary:
        summary.write(method + ",1" * 25 + "\n")
    with pytest.raises(AlphaFairError, match=r"damaged.*summary\.csv"):
        load_run(copy)


def test_a_table_that_was_cut_short_is_noticed_but_other_line_ends_are_not(copy):
    lines = (copy / "metrics.csv").read_bytes().splitlines()
    (copy / "metrics.csv").write_bytes(b"".join(line + b"\r\n" for line in lines))
    assert len(load_run(copy).metrics) == len(lines) - 1
    (copy / "metrics.csv").write_bytes(b"".join(line + b"\n" for line in lines[:-1]))
    with pytest.raises(AlphaFairError, match=r"metrics\.csv has changed"):
        load_run(copy)


def test_only_finished_runs_are_found(copy, tmp_path):
    shutil.copytree(copy, tmp_path / "unfinished", ignore=shutil.ignore_patterns("run.json"))
    (tmp_path / "run.json").write_text("{}")
    assert [run.folder for run in find_runs(tmp_path)] == [copy]


def test_a_damaged_run_is_named_and_hides_no_other(copy, tmp_path):
    broken = Path(shutil.copytree(copy, tmp_path / "broken"))
    (broken / "summary.csv").write_text("")
    with pytest.warns(AlphaFairWarning, match="left out.*broken is damaged"):
        assert [run.folder for run in find_runs(tmp_path)] == [copy]
    with pytest.raises(AlphaFairError, match="damaged"):
        find_runs(broken)


@pytest.mark.parametrize("name", ["=1+1", "-x", "@a", "'quoted'", "NA", "null", "2016", 'a,"b"'])
def test_users_text_starts_no_formula_and_is_read_back_as_it_was(copy, name):
    text = table_text(load_run(copy).metrics.assign(group=name, shift=name))
    assert not any(start in text for start in (",=", ",-x", ",@"))
    (copy / "metrics.csv").write_text(text, encoding="utf-8")
    info = json.loads((copy / "run.json").read_bytes())
    (copy / "run.json").write_text(json.dumps({**info, "files": {}}))
    assert (load_run(copy).metrics[["group", "shift"]] == name).all(axis=None)
