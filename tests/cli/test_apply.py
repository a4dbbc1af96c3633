import errno
import io
import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from scored_files import (
    ROLES,
    by_hand,
    chain_wrapper,
    clerks_are_men,
    make_wrapper,
    scored_frame,
    small_wrapper,
    staff,
)

from alphafair import AlphaTree
from alphafair.atomic import atomic_path
from alphafair.cli.main import main
from alphafair.core.tree import Node, Question
from alphafair.data.features import Feature
from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.files import delimited, opening
from alphafair.model.storage import load_wrapper, save_wrapper
from alphafair.workflow import apply

FRAME = scored_frame()
NEW = ["fair_score", "fair_decision", "leaf"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run `apply` on a frame or on a file's bytes, and give the exit code."""
    monkeypatch.chdir(tmp_path)

    def run(data, *options, wrapper=None, output="out.csv"):
        save_wrapper(wrapper or small_wrapper(), "w.json")
        content = data if isinstance(data, bytes) else data.to_csv(index=False).encode()
        Path("in").write_bytes(content)
        return main(["apply", "w.json", "in", "--output", output, *options])

    return run


@pytest.fixture
def results(run):
    def results(*arguments, **keywords):
        assert run(*arguments, **keywords) == 0
        return pd.read_csv("out.csv")[NEW]

    return results


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 100)
    monkeypatch.setattr(opening, "BATCH_CELLS", 56)


def check(found, frame=FRAME):
    expected = [by_hand(*row) for row in frame[["score", "sex", "age", "job"]].values]
    leaves, fair = np.array(expected).T
    assert found["leaf"].tolist() == leaves.tolist()
    np.testing.assert_allclose(found["fair_score"], fair, rtol=1e-12)
    assert found["fair_decision"].tolist() == (fair > 0.5).tolist()


def test_results_are_the_same_shuffled_row_by_row_and_twice(results):
    whole = results(FRAME)
    check(whole)
    assert results(Path("out.csv").read_bytes()).equals(whole)
    assert list(pd.read_csv("out.csv")) == [*FRAME, *NEW]
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert results(shuffled).set_index(shuffled.index).sort_index().equals(whole)
    for row in range(4):
        assert results(FRAME[row : row + 1]).iloc[0].equals(whole.iloc[row])


@pytest.mark.parametrize(
    "data",
    [
        FRAME.drop(columns="y").iloc[:, ::-1].rename(columns=str.upper),
        FRAME.assign(sex=" " + FRAME["sex"].str.lower(), age=FRAME["age"] * 1.0),
        FRAME.astype({"score": "float32", "sex": "category", "age": "Int64"}).to_parquet(),
    ],
    ids=["columns", "values", "parquet"],
)
def test_other_spellings_in_small_chunks_give_the_same_results(results, tiny_chunks, data):
    check(results(data))


@pytest.mark.parametrize("kind", ["str", "float64", "Int64", "category"])
def test_a_groups_code_may_have_any_type(results, kind):
    frame = FRAME.assign(sex=(FRAME["sex"] == "M") + 1).astype({"sex": kind})
    check(results(frame.to_parquet(), wrapper=small_wrapper(groups=("1", "2"))))


def test_every_cell_is_written_as_it_was(run):
    lines = [
        "id,Score ,sex,age,job,note,note",
        '007,0.50, M ,1e1,NA,"a, ""b""\nc",=1+1',
        "12345678901234567890,.25,m,,cook,01/02/2024,",
    ]
    assert run("\n".join(lines).encode()) == 0
    ends = [",fair_score,fair_decision,leaf\n", ",0.5,0,1\n", ",0.25,0,1\n"]
    assert Path("out.csv").read_text() == "".join(map(str.__add__, lines, ends))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_the_output_is_saved_as_the_input_was(run, tiny_chunks, encoding):
    text = "A title\n\n" + FRAME.to_csv(index=False, sep=";", decimal=",") + ";;;;\n"
    assert run(text.encode(encoding)) == 0
    found = pd.read_csv("out.csv", sep=";", decimal=",", encoding=encoding)
    assert found[list(FRAME)].equals(FRAME)
    check(found)


def test_other_formats_keep_the_cells(run, tiny_chunks):
    frame = FRAME.assign(when=pd.Timestamp("2024-01-31"), tags=[[1, 2]] * len(FRAME))
    source = frame.astype({"sex": "category", "score": "float32"}).to_parquet()
    assert run(source, output="out.parquet") == 0
    written, read = pq.read_table("out.parquet"), pq.read_table(io.BytesIO(source))
    assert written.drop_columns(NEW).to_pylist() == read.to_pylist()
    assert written.drop_columns(NEW).schema.types == read.schema.types
    check(written.to_pandas())
    assert run(FRAME, output="out.tsv.gz") == 0
    check(pd.read_csv("out.tsv.gz", sep="\t"))
    assert run(FRAME, output="text.parquet") == 0
    assert pd.read_parquet("text.parquet")[list(FRAME)].equals(FRAME.astype(str))


def test_a_workbook_gives_the_same_results(results):
    book = io.BytesIO()
    FRAME.assign(id=123456789012345).to_excel(book, index=False, startrow=2, startcol=1)
    check(results(book.getvalue()))
    assert pd.read_csv("out.csv")[list(FRAME)].equals(FRAME)
    assert Path("out.csv").read_text().count(",123456789012345,") == len(FRAME)


def test_missing_is_not_zero_and_a_new_category_takes_the_no_branch(results):
    frame = FRAME[:5].assign(sex="F", age=[0, "", "?", 0, 0], job=["cook"] * 3 + ["pilot", ""])
    assert results(frame)["leaf"].tolist() == [4, 2, 2, 5, 5]


def test_a_wrapper_with_no_record_of_its_rows_refuses_a_blank_or_recoded_column(run):
    assert run(FRAME.assign(job="")) == run(FRAME.assign(job=FRAME["job"].factorize()[0])) == 2
    assert run(FRAME.assign(job="pilot")) == 0


def test_a_line_that_lacks_a_tested_cell_is_refused(run, capsys):
    text = FRAME.assign(note="x").to_csv(index=False).encode()
    assert run(text + b"0.5,1,20,F,cook") == 0
    assert run(text + b"0.5,1,20,F") == 2
    assert (
        "Line 62 of in has 4 cells but the header has 6, so it lacks 'job'"
        in capsys.readouterr().err
    )
    assert run(text + b"0.5,1,20,F", "--accept-changes") == 0


def test_scores_of_zero_and_one_give_finite_results(results):
    found = results(FRAME.assign(score=FRAME["y"]))
    assert found["fair_score"].between(0, 1).all()


def test_unknown_groups_and_blanks_are_counted_or_marked(run, results, tiny_chunks, capsys):
    frame = FRAME.copy()
    frame.loc[[20, 40, 59], "sex"] = "X"
    assert run(frame) == 2
    assert "'sex = X' (3 rows), first met in row 21 " in capsys.readouterr().err
    frame.loc[30, "sex"], frame.loc[50, "score"] = "", np.nan
    assert run(frame) == 2
    assert "blank in row 31 (line 32) of in; in all, 2 rows" in capsys.readouterr().err
    assert not Path("out.csv").exists()

    found = results(frame, "--keep-unknown")
    marked = [20, 30, 40, 50, 59]
    assert found.index[found["leaf"] == -1].tolist() == marked
    np.testing.assert_array_equal(found["fair_score"][marked], frame["score"][marked])
    assert found.loc[50, ["fair_score", "fair_decision"]].isna().all()
    check(found.drop(marked), frame.drop(marked))


def test_fair_scores_are_probabilities_on_any_scale(run, results, capsys):
    points = FRAME.assign(score=(FRAME["score"] * 100).round(1))
    wide = small_wrapper(roles=replace(ROLES, score_range=(0.0, 100.0)))
    check(results(points, wrapper=wide))
    check(results(points, "--score-range", "0,100"))
    check(results(FRAME, "--score-range", "0,1", wrapper=wide))
    assert run(points) == run(FRAME, wrapper=wide) == 2
    assert capsys.readouterr().err.count("error: ") == 2


def test_a_proxy_wrapper_needs_no_group_column(results):
    found = results(FRAME.drop(columns="sex"), wrapper=small_wrapper(proxy=clerks_are_men()))
    check(found, FRAME.assign(sex=np.where(FRAME["job"] == "clerk", "M", "F")))


def test_dates_may_be_spelled_anew_but_not_as_serial_numbers(run, results, capsys):
    nodes = [Node(2, question=Question(0, 20240115.5), yes=1, no=2), Node(1), Node(1)]
    wrapper = make_wrapper(nodes, [0], [Feature("joined", date=True)], ["F"])
    frame = FRAME[:2].assign(sex="F", joined=["16/01/2024", "15 Jan 2024"])
    assert results(frame, wrapper=wrapper)["leaf"].tolist() == [1, 2]
    assert run(frame.assign(joined=45307), wrapper=wrapper) == 2
    assert "'45307' in row 1" in capsys.readouterr().err


def test_a_wrapper_fitted_on_dates_in_python_takes_them_from_a_file(run, results, capsys):
    frame = scored_frame(200).assign(joined=pd.date_range("2023-12-01", periods=200, freq="7h"))
    tree = AlphaTree(criterion="cvar", method="audacious")
    tree.fit(frame[["joined"]], frame.y, scores=frame.score).save("dated.json")
    wrapper = load_wrapper("dated.json")
    expected = tree.transform(frame[["joined"]], scores=frame.score)
    european = frame.assign(joined=frame.joined.dt.strftime("%d/%m/%Y %H:%M"))
    for data in (frame, european, frame.to_parquet()):
        found = results(data, wrapper=wrapper)
        assert found["leaf"].nunique() > 1
        np.testing.assert_allclose(found["fair_score"], expected, rtol=1e-12)
    assert not capsys.readouterr().err
    assert run(frame.assign(joined=45307), wrapper=wrapper) == 2
    assert "which is not a date" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("frame", "output", "message"),
    [
        (FRAME[["score", "y"]], "out.csv", "no column 'sex', 'age', 'job'"),
        (FRAME.assign(leaf="oak"), "out.csv", "--prefix"),
        (FRAME.assign(score=[0.5] * 59 + [55]), "out.csv", "--score-range"),
        (FRAME.assign(age=[20] * 59 + ["old"]), "out.csv", "'old' in row 60"),
        (FRAME.assign(age="2024-01-31"), "out.csv", "not a number"),
        (FRAME, "./in", "also an input"),
        (FRAME, "w.json", "also an input"),
        (FRAME, "out.xlsx", "end the name in .csv"),
    ],
)
def test_a_refusal_leaves_every_file_as_it_was(run, tiny_chunks, capsys, frame, output, message):
    Path("out.csv").write_text("earlier")
    assert run(frame, output=output) == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out.csv", "w.json"]
    assert Path("out.csv").read_text() == "earlier"
    assert Path("in").read_bytes() == frame.to_csv(index=False).encode()


def test_a_prefix_keeps_a_column_of_the_same_name(run):
    assert run(FRAME.assign(leaf="oak"), "--prefix", "new_") == 0
    assert list(pd.read_csv("out.csv"))[-4:] == ["leaf", *(f"new_{name}" for name in NEW)]


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_added_to_and_holds_only_the_rows(run, capfd, name):
    assert run(FRAME) == 0
    capfd.readouterr()
    os.write(1, b"earlier\n")
    assert run(FRAME, output=name) == 0
    out, err = capfd.readouterr()
    assert out == "earlier\n" + Path("out.csv").read_text()
    assert "Wrote 60 rows" in err
    assert run(FRAME.assign(score=[0.5] * 59 + [55]), output=name) == 2
    assert not capfd.readouterr().out
    assert sorted(path.name for path in Path().iterdir()) == ["in", "out.csv", "w.json"]


def test_a_file_that_the_shell_opened_is_not_replaced(run):
    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("a") as opened:
        assert run(FRAME, output=f"/dev/fd/{opened.fileno()}") == 0
    assert Path("all.csv").read_text().startswith("earlier\nscore,")


def test_termination_leaves_no_scratch_file(run, monkeypatch):
    monkeypatch.setattr(apply, "check_scale", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert run(FRAME) == 143
    assert sorted(path.name for path in Path().iterdir()) == ["in", "w.json"]


def test_a_killed_runs_partial_copy_is_removed_but_not_a_running_ones(run, tmp_path):
    with atomic_path(tmp_path / "other.csv") as running:
        running.write_text("rows")
        abandoned = running.with_name(running.name + "x")
        abandoned.write_text("rows")
        assert run(FRAME) == 0
        assert running.exists() and not abandoned.exists()


def test_a_workbooks_cells_stay_as_shown_and_a_formula_needs_its_value(run, capsys):
    book = openpyxl.Workbook()
    book.active.append(["score", "sex", "age", "job", "zip", "ssn", "lookup"])
    book.active.append([0.5, "F", 20, "cook", 2134, 1234567, "#N/A"])
    book.active.append([0.5, "F", None, "cook", None, None, 1.5])
    book.active["E2"].number_format, book.active["F2"].number_format = "00000", r"000\-00\-0000"
    book.active["C3"].number_format = "0.0"
    book.save("book.xlsx")
    assert run(Path("book.xlsx").read_bytes()) == 0
    assert "0.5,F,20,cook,02134,001-23-4567,#N/A," in Path("out.csv").read_text()
    for cell in ("G3", "C3"):
        book.active[cell] = "=20*2"
        book.save("book.xlsx")
        assert run(Path("book.xlsx").read_bytes()) == 2
        assert f"Cell {cell} of in is a formula" in capsys.readouterr().err


def test_a_failed_write_names_the_file(tmp_path):
    with (
        pytest.raises(AlphaFairError, match=r"out\.csv: No space"),
        atomic_path(tmp_path / "out.csv"),
    ):
        raise OSError(errno.ENOSPC, "full")
    assert not list(tmp_path.iterdir())


def test_blank_columns_at_the_end_go_into_parquet(run):
    text = FRAME.to_csv(index=False, lineterminator="\n").replace("\n", ",,\n")
    assert run(text.encode(), output="out.parquet") == 0
    check(pd.read_parquet("out.parquet"))


def test_a_workbooks_long_numbers_keep_their_digits(run):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append([*FRAME, "amount"])
    for row, amount in zip(FRAME.values.tolist(), [1.5, 123456789012], strict=False):
        book.active.append([*row, amount])
    book.save(content)
    assert run(content.getvalue()) == 0
    assert pd.read_csv("out.csv", dtype=str)["amount"].tolist() == ["1.5", "123456789012"]


NEW_STAFF = staff(400, 1)
BROKEN = {
    "thousands": NEW_STAFF.assign(income=NEW_STAFF.income / 1000),
    "cents": NEW_STAFF.assign(income=NEW_STAFF.income * 100),
    "monthly": NEW_STAFF.assign(income=NEW_STAFF.income / 12),
    "blank": NEW_STAFF.assign(income=NEW_STAFF.income[:1]),
    "recoded": NEW_STAFF.assign(job=NEW_STAFF.job.factorize()[0]),
    "renamed": NEW_STAFF.replace({"job": {"nurse": "RN"}}),
}


@pytest.fixture(scope="module")
def staff_tree():
    old = staff(2_000, 0)
    old.loc[::20, "income"] = 0  # so that the range alone cannot show a smaller unit
    return AlphaTree("eoo", sensitive="g").fit(old[["g", "job", "income"]], old.y, scores=old.score)


@pytest.mark.parametrize("kind", BROKEN)
def test_a_broken_column_is_refused_unless_accepted(run, monkeypatch, capsys, staff_tree, kind):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 8_000)
    frame = BROKEN[kind]
    assert run(frame, wrapper=staff_tree.wrapper_) == 2
    assert "--accept-changes" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["in", "w.json"]
    assert run(frame, "--accept-changes", wrapper=staff_tree.wrapper_) == 0
    with pytest.raises(AlphaFairError, match="accept_changes=True"):
        staff_tree.predict(frame, scores=frame.score)
    with pytest.warns(AlphaFairWarning):
        fair = staff_tree.transform(frame, scores=frame.score, accept_changes=True)
    np.testing.assert_allclose(pd.read_csv("out.csv")["fair_score"], fair)


def test_a_slice_passes_and_a_shift_is_only_pointed_out(run, capsys, staff_tree):
    nurses = NEW_STAFF.job == "nurse"
    for frame in (NEW_STAFF, NEW_STAFF[:1], NEW_STAFF[nurses], NEW_STAFF[~nurses]):
        assert run(frame, wrapper=staff_tree.wrapper_) == 0
    assert not capsys.readouterr().err
    assert run(NEW_STAFF.assign(income=NEW_STAFF.income / 2), wrapper=staff_tree.wrapper_) == 0
    assert "warning: Column 'income'" in capsys.readouterr().err
    slip = NEW_STAFF.assign(job=["nurse.", *NEW_STAFF.job[1:]])
    assert run(slip, wrapper=staff_tree.wrapper_) == 0
    assert "holds 'nurse.'" in capsys.readouterr().err


def test_a_remembered_blank_holds_in_files_and_frames(results):
    wrapper = small_wrapper(roles=replace(ROLES, missing=("-1",)))
    coded = FRAME.assign(age=FRAME["age"].mask(FRAME.index % 2 == 0, -1))
    found = results(coded, wrapper=wrapper)
    assert found.equals(results(coded.replace({"age": {-1: np.nan}})))
    assert not found.equals(results(coded))
    fair = AlphaTree.from_wrapper(wrapper).transform(coded, scores=coded.score)
    np.testing.assert_allclose(fair, found["fair_score"], rtol=1e-12)


def test_a_chain_has_one_leaf_in_each_tree(results):
    wrapper = chain_wrapper()
    leaves = AlphaTree.from_wrapper(wrapper).apply(FRAME)
    expected = ["-".join(map(str, row)) for row in leaves]
    assert results(FRAME, wrapper=wrapper)["leaf"].tolist() == expected
