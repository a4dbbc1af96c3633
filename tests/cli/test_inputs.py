"""From a command's arguments to its rows."""

import argparse
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scored_files import ROLES, scored_frame, small_wrapper

from alphafair.cli.main import main
from alphafair.cli.options import add_column_arguments, input_keywords, refuse_overwrite
from alphafair.data.grouping import GroupColumn
from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.model.storage import load_wrapper
from alphafair.workflow.inputs import read_inputs

FRAME = scored_frame()
COLUMNS = "--score score --label y --group sex"


@pytest.fixture
def load(tmp_path):
    def load(frame, options=COLUMNS, **keywords):
        frame.to_csv(tmp_path / "in.csv", index=False)
        parser = argparse.ArgumentParser()
        add_column_arguments(parser)
        arguments = parser.parse_args([str(tmp_path / "in.csv"), *options.split()])
        return read_inputs(arguments.file, **input_keywords(arguments), **keywords)

    return load


def with_cells(column, cells):
    frame = FRAME.astype(object)
    frame.loc[list(cells), column] = list(cells.values())
    return frame


def test_only_the_named_columns_are_read(load):
    rows = load(with_cells("age", {0: "unreadable"}))
    assert rows.rows.features.columns.empty
    assert rows.rows.scores.tolist() == FRAME["score"].tolist()
    assert rows.rows.labels.tolist() == FRAME["y"].tolist()


def test_all_features_are_the_columns_without_a_role(load):
    frame = FRAME.assign(w=2, note="x", empty="").iloc[:, ::-1]
    rows = load(frame, COLUMNS + " --weight W", features="all", ignore="NOTE", categorical=["age"])
    assert tuple(rows.rows.features) == ("age", "job")
    assert rows.rows.features["age"].dtype == "category"
    assert set(rows.rows.weights) == {2}


def test_names_with_commas_and_colons_are_found_whole(load):
    frame = FRAME.rename(columns={"job": "job,now", "sex": "q:1"})
    rows = load(frame, "--score score --label y --group Q:1 --group age:25", features="job,now")
    assert rows.rows.attributes[0].grouping.columns == (
        GroupColumn("Q:1"),
        GroupColumn("age", (25,)),
    )
    assert tuple(rows.rows.features) == ("job,now",)


def test_two_group_columns_are_not_joined_as_text(load):
    frame = FRAME[:2].assign(sex=["a,b", "a"], job=["c", "b,c"])
    rows = load(frame, COLUMNS + " --group job")
    assert set(rows.rows.attributes[0].grouping.keys) == {("a,b", "c"), ("a", "b,c")}


@pytest.mark.parametrize("column", ["score", "y", "sex"])
def test_blanks_are_counted_or_dropped(load, column):
    frame = with_cells(column, {4: "", 9: "?"})
    with pytest.raises(AlphaFairError, match=rf"(?s)'{column}' .* row 5 .* 2 rows.*--drop-blanks"):
        load(frame)
    with pytest.warns(AlphaFairWarning, match="Dropped 2 rows"):
        rows = load(frame, COLUMNS + " --drop-blanks", features="age")
    kept = FRAME.drop([4, 9])
    assert rows.dropped == 2
    assert rows.rows.scores.tolist() == kept["score"].tolist()
    assert rows.rows.features.to_dict("list") == kept[["age"]].to_dict("list")


@pytest.mark.parametrize("sign", ["", "%"])
def test_a_score_range_maps_scores_and_a_threshold(load, sign):
    frame = FRAME.assign(score=[f"{100 * score:.1f}{sign}" for score in FRAME["score"]])
    rows = load(frame, COLUMNS + " --score-range 0,100 --threshold 60")
    np.testing.assert_allclose(rows.rows.scores, FRAME["score"], rtol=1e-15)
    assert rows.threshold == 0.6
    assert load(frame, COLUMNS + " --score-range 0,100 --threshold 0.6").threshold == 0.6


@pytest.mark.parametrize(
    ("frame", "options", "keywords", "message"),
    [
        (FRAME.assign(score=FRAME["score"] * 100), COLUMNS, {}, "--score-range"),
        (with_cells("score", {2: "high"}), COLUMNS, {}, "'high' in row 3 .* not a number"),
        (with_cells("age", {2: -1}), COLUMNS + " --weight age", {}, "'-1' in row 3 .* weight"),
        (FRAME.assign(w=0), COLUMNS + " --weight w", {}, "Every weight"),
        (FRAME.assign(y=""), COLUMNS + " --drop-blanks", {}, "No row .* is left"),
        (FRAME, "--score score", {}, "--group"),
        (FRAME, COLUMNS + " --group Y", {}, "named twice"),
        (FRAME, COLUMNS + " --threshold 50", {}, "between 0 and 1"),
        (FRAME, COLUMNS + " --threshold nan", {}, "between 0 and 1"),
        (FRAME, COLUMNS, {"features": "age,y"}, "'y' has another role"),
        (FRAME, COLUMNS, {"features": "all", "ignore": "jbo"}, "no column 'jbo'"),
    ],
)
def test_mistakes_are_named(load, frame, options, keywords, message):
    with pytest.raises(AlphaFairError, match=message):
        load(frame, options, **keywords)


def test_columns_default_to_the_wrappers(load):
    wrapper = small_wrapper(roles=replace(ROLES, positive="0"))
    rows = load(FRAME.rename(columns={"score": "new"}), "--score new", wrapper=wrapper)
    assert set(rows.wrapper_columns) == {"sex", "age", "job"}
    assert rows.rows.labels.tolist() == (1 - FRAME["y"]).tolist()


def test_an_output_may_not_be_an_input_under_another_name(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "link.csv").hardlink_to(source)
    with pytest.raises(AlphaFairError, match="also an input"):
        refuse_overwrite([source, None], [tmp_path / "link.csv"])
    with pytest.raises(AlphaFairError, match="another output"):
        refuse_overwrite([source], [tmp_path / "a", None, tmp_path / "b/../a"])


def test_a_spreadsheets_export_gives_the_same_audit_and_wrapper(tmp_path, capsys):
    frame = scored_frame(400).assign(joined=pd.date_range("2024-01-01", periods=400))
    frame.to_csv(tmp_path / "clean.csv", index=False)
    table = frame.rename(columns=str.upper).to_csv(sep=";", decimal=",", date_format="%d/%m/%Y")
    (tmp_path / "saved.csv").write_text(f"Scores\n\n{table};;;;;;\n", encoding="utf-8-sig")
    fitting = "--features age,job,joined --criterion cvar --method audacious --force"
    outcomes = []
    for name in ("clean.csv", "saved.csv"):
        given = [str(tmp_path / name), *COLUMNS.split(), "--json"]
        assert main(["audit", *given]) == 0
        gaps = json.loads(capsys.readouterr().out)["gaps"]
        assert main(["fit", *given, *fitting.split(), "--output", str(tmp_path / "w.json")]) == 0
        capsys.readouterr()
        outcomes.append((gaps, (tmp_path / "w.json").read_text()))
    assert outcomes[0] == outcomes[1]
    kinds = {each.name: each.kind for each in load_wrapper(tmp_path / "w.json").features}
    assert kinds["joined"] == "date"
