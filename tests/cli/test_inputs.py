"""From a command's arguments to its rows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scored_files import ROLES, scored_frame, small_wrapper

from alphafair.atomic import refuse_overwrite
from alphafair.cli.commands import add_arguments, keywords_of
from alphafair.cli.main import _Parser, main
from alphafair.data.grouping import GroupColumn
from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.model.storage import load_wrapper
from alphafair.options import Options
from alphafair.workflow.inputs import read_inputs

FRAME = scored_frame()
COLUMNS = "--score score --label y --group sex"


@pytest.fixture
def load(tmp_path):
    def load(frame, options=COLUMNS, wrapper=None, keep_partly_known=False, **keywords):
        frame.to_csv(tmp_path / "in.csv", index=False)
        parser = _Parser()
        parser.set_defaults(command="audit")
        add_arguments(parser)
        arguments = parser.parse_args([str(tmp_path / "in.csv"), *options.split()])
        return read_inputs(
            arguments.file,
            Options(**keywords_of(arguments) | keywords),
            wrapper,
            keep_partly_known=keep_partly_known,
        )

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


@pytest.mark.parametrize("column", ["score", "sex"])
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
        (FRAME.assign(sex=""), COLUMNS + " --drop-blanks", {}, "No row .* is left"),
        (FRAME, "--score score", {}, "--group"),
        (FRAME, COLUMNS + " --group Y", {}, "named twice"),
        (FRAME, COLUMNS + " --threshold 0.4 --select 0.2", {}, "one of the two"),
        (FRAME, COLUMNS + " --select 20", {}, "top fifth"),
        (FRAME, COLUMNS + " --reference job=cook", {}, "with a group column"),
        (FRAME, COLUMNS, {"features": "sex", "blind": True}, "'sex' has another role"),
        (with_cells("y", {59: 31}).assign(sex=[*FRAME.sex[:-1], ""]), COLUMNS, {}, "like a total"),
        (FRAME, COLUMNS + " --threshold 50", {}, "between 0 and 1"),
        (FRAME, COLUMNS + " --threshold nan", {}, "not a number"),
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


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_is_read_as_its_file_is(load, library):
    frame = FRAME.assign(share=FRAME["age"].astype(str) + "%", old=FRAME["age"] > 40)
    in_file = load(frame, COLUMNS + " --each old", features="all").rows
    data = pytest.importorskip(library).DataFrame(frame.to_dict("list"))
    named = {"score": "score", "label": "y", "group": "sex", "each": "old", "features": "all"}
    in_frame = read_inputs(data, Options(**named)).rows
    pd.testing.assert_frame_equal(in_frame.features, in_file.features)
    np.testing.assert_equal(
        (in_frame.scores, in_frame.labels, in_frame.attributes),
        (in_file.scores, in_file.labels, in_file.attributes),
    )


def test_the_intersection_comes_first_and_then_each_attribute(load):
    found = load(FRAME, "--score score --each JOB --group sex --group job --each age:25")
    columns = [[column.name for column in each.grouping.columns] for each in found.rows.attributes]
    assert columns == [["sex", "job"], ["job"], ["age"]]
    assert found.rows.labels is None


def test_decisions_stand_in_for_absent_scores(load):
    frame = FRAME.assign(hired=np.where(FRAME["age"] > 40, "yes", "no"))
    alone, beside = (
        load(frame, f"--decision hired --group sex {more}") for more in ("", "--score score")
    )
    assert (alone.scored, beside.scored) == (False, True)
    for decisions in (alone.decisions, beside.decisions, alone.rows.scores > alone.threshold):
        assert decisions.tolist() == (FRAME["age"] > 40).tolist()


def test_select_finds_the_threshold_or_says_that_ties_prevent_it(load):
    frame = FRAME.assign(score=np.linspace(0, 1, 60), w=[3] * 20 + [1] * 40)
    assert np.sum(frame.score > load(frame, COLUMNS + " --select 0.2").threshold) == 12
    assert np.sum(frame.score > load(frame, COLUMNS + " --select 0.2 --weight w").threshold) == 20
    with pytest.warns(AlphaFairWarning, match=r"25.0% of the rows are selected, not 20%.* 15 rows"):
        assert (
            load(frame.assign(score=[0.2] * 45 + [0.4] * 15), COLUMNS + " --select 0.2").threshold
            < 0.4
        )


def test_ids_match_as_written_and_dates_go_by_month(load):
    frame = FRAME[:4].assign(who=["007", "7", "007", "x"], day=["3 Feb 2024", "31/12/2023"] * 2)
    found = load(frame, COLUMNS + " --id who --by day")
    assert found.rows.ids.tolist() == [0, 1, 0, 2]
    assert found.periods.grouping.keys == (("2023-12",), ("2024-02",))
    assert found.periods.groups.tolist() == [1, 0, 1, 0]


def test_a_row_of_unknown_job_still_counts_for_its_sex(load):
    frame = with_cells("job", {0: "", 1: ""})
    frame.loc[1, "sex"] = ""
    with pytest.warns(AlphaFairWarning, match="Dropped 1 row"):
        found = load(
            frame, "--score score --each sex --each job --drop-blanks", keep_partly_known=True
        )
    assert found.unknown == (1, 2)
    assert [int(np.sum(each.groups < 0)) for each in found.rows.attributes] == [0, 1]


@pytest.mark.parametrize(
    ("scores", "hint"),
    [
        (range(1, 11), "--score-range 1,10"),
        ([-1, *range(1, 10)], "--score-range 1,10 --missing=-1 --drop-blanks"),
        ([999, *np.arange(9) / 10], "--missing=999 --drop-blanks"),
        (np.arange(-5, 5) + 0.5, "--score-range=-5,5"),
        (range(400, 800, 40), "--score-range 300,850"),
    ],
)
@pytest.mark.filterwarnings("ignore:Dropped")
def test_the_hint_on_the_scale_works_when_pasted(load, scores, hint):
    frame = FRAME.assign(score=[*scores] * 6)
    with pytest.raises(AlphaFairError, match=f"(in|give) {hint}$"):
        load(frame)
    assert len(load(frame, f"{COLUMNS} {hint}").rows.scores) >= 54


def test_our_own_columns_are_no_features(load):
    frame = FRAME.assign(new_fair_score=0.5, new_fair_decision=1, new_leaf=2, leaf="oak")
    with pytest.warns(AlphaFairWarning, match="leave out 'new_fair_score'"):
        assert list(load(frame, features="all").rows.features) == ["age", "job", "leaf"]
    with pytest.warns(AlphaFairWarning, match="no spare column"):
        load(FRAME[["score", "y", "sex"]], features="all")


def test_an_option_that_cannot_repeat_is_refused_when_repeated(capsys):
    assert main(["audit", "in.csv", *COLUMNS.split(), "--label", "z"]) == 2
    assert "--label is given twice" in capsys.readouterr().err
