"""However a table was saved, it reads as the clean file does, or is refused with the cause."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scored_files import scored_frame

from alphafair.data.values import read_features
from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.files import ReadOptions, delimited, open_table, writing

FRAME = scored_frame(20)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = FRAME.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


def read(path, **options):
    rows = open_table(path, list(FRAME), ReadOptions(**options)).read(FRAME)
    return {name: list(values) for name, values in read_features(rows, FRAME).items()}


def saved(tmp_path, content, name="scores.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in members:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=§\n" + CLEAN.replace(",", "§"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Scores; "March, by sex\n\n' + CLEAN,
    "title that names columns": "score;;;;\nsex;all\n;;;;\n" + EUROPEAN,
    "wrapped header cell": HEADER + ',"two,\nlines"\n' + BODY.replace("\n", ",1\n"),
    "header case and spaces": HEADER.upper().replace(",", " ,") + "\n" + BODY,
    "spaces round values": HEADER + "\n" + BODY.replace(",", " , "),
    "space before quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n", 3) + "  \n,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after the data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "pandas index": FRAME.to_csv(),
    "reordered": FRAME.iloc[:, ::-1].to_csv(index=False),
    "a column twice": FRAME[[*FRAME, "score"]].to_csv(index=False),
    "wrapped first header cell": '"two\nlines",'
    + HEADER
    + "\n"
    + "".join(f",{line}\n" for line in BODY.splitlines()),
    "utf-16, big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "unused duplicate names": HEADER + ",x,x\n" + BODY.replace("\n", ",1,2\n"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("scores.csv", "__MACOSX/._scores.csv"),
    "parquet": FRAME.to_parquet(),
    "narrow parquet": FRAME.astype(
        {"score": "float32", "age": "Int8", "sex": "category"}
    ).to_parquet(),
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_reads_as_the_clean_file(tmp_path, form):
    assert read(saved(tmp_path, SAME[form])) == FRAME.to_dict("list")


REFUSED = {
    "is empty": "",
    "a header but no rows": HEADER + "\n\n",
    "no column 'y', 'sex'. Its columns are .*'Y2'": CLEAN.replace("y,age,sex", "Y2,age,s"),
    "Columns 3 and 6 .* both named 'age'": HEADER + ",age\n" + BODY.replace("\n", ",1\n"),
    "Line 22 .* 6 cells .* 'cook' over": CLEAN + "0,5,1,30,F,cook\n",
    "quote in line 2 ": HEADER + '\n0.5,1,30,F,"cook\n' + BODY,
    "quote in line 22 ": CLEAN + '0.5,1,30,F,"cook\n',
    "quote in line 3 ": f'{HEADER}\n\n0.5,1,30,F,"cook\n{BODY}0.5,1,30,F,"clerk\n',
    "cut short": gzip.compress(CLEAN.encode())[:-20],
    "damaged": FRAME.to_parquet()[:-20],
    "several files": zipped("a.csv", "b.csv"),
    "as a workbook": zipped("[Content_Types].xml"),
    "CSV, TSV, Parquet and Excel": pa.ipc.serialize_pandas(FRAME).to_pybytes(),
    "--encoding": bytes(range(256)) * 4,
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, message):
    with pytest.raises(AlphaFairError, match=message):
        read(saved(tmp_path, REFUSED[message]))


def test_a_windows_accent_far_down_the_file_is_found(tmp_path):
    text = HEADER + "\n" + "0.5,1,30,F,cook\n" * 10_000 + "0.5,1,30,F,niñera\n"
    with pytest.warns(AlphaFairWarning, match="cp1252"):
        assert read(saved(tmp_path, text.encode("cp1252")))["job"][-1] == "niñera"


def test_an_accent_beyond_4_mib_is_utf8_or_refused(tmp_path):
    text = HEADER + "\n" + f"0.5,1,30,F,{'c' * 1000}\n" * 4_200 + "0.5,1,30,F,niñera\n"
    assert read(saved(tmp_path, text))["job"][-1] == "niñera"
    with pytest.raises(AlphaFairError, match="--encoding"):
        read(saved(tmp_path, text.encode("cp1252")))


@pytest.mark.parametrize("title", ["", "€ report\n"])
@pytest.mark.parametrize("word", ["é", "今喊浇碉", "≥25", "👩‍💻 ✅", "€"])
def test_utf8_is_not_taken_for_another_code_page(tmp_path, title, word):
    text = title + HEADER + "\n" + f"0.5,1,30,F,{word}\n" * 200
    assert set(read(saved(tmp_path, text))["job"]) == {word}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_a_long_file_of_wide_characters_is_read(tmp_path, encoding):
    word = "今" * 1_000
    text = HEADER + "\n" + f"0.5,1,30,F,{word}\n" * 2_200
    assert read(saved(tmp_path, text.encode(encoding)))["job"] == [word] * 2_200


def test_utf8_with_minus_signs_alone_is_utf8(tmp_path):
    text = HEADER + "\n" + "0.5,1,−1.8,F,cook\n" * 500
    assert set(read(saved(tmp_path, text))["age"]) == {-1.8}


def test_a_named_encoding_is_used_and_checked(tmp_path):
    path = saved(tmp_path, CLEAN.replace("médecin", "врач").encode("cp1251"))
    assert "врач" in read(path, encoding="cp1251")["job"]
    with pytest.raises(AlphaFairError, match="not utf-8 text"):
        read(path, encoding="utf-8")
    with pytest.raises(AlphaFairError, match="no encoding 'klingon'"):
        read(path, encoding="klingon")


def test_a_short_line_ends_in_blanks_unless_full_rows_are_required(tmp_path):
    path = saved(tmp_path, CLEAN + "0.5,1,30,F\n")
    with pytest.warns(AlphaFairWarning, match="Line 22 .* 4 cells"):
        assert pd.isna(read(path)["job"][-1])
    with pytest.raises(AlphaFairError, match="cut short"):
        read(path, full_rows=True)


@given(
    rows=st.lists(st.lists(st.text('ab ,"\n\r', max_size=4), max_size=3), max_size=12),
    block=st.integers(16, 60),
)
@pytest.mark.filterwarnings("ignore:Line .* cells")
def test_cells_and_lines_come_back_as_they_were_written(tmp_path_factory, rows, block):
    buffer = io.StringIO(newline="")
    writer, expected = csv.writer(buffer), []
    writer.writerow("pqr")
    for row in [("x", "y", "z"), *rows]:
        if "".join(row).strip():
            expected.append((len(buffer.getvalue().splitlines()) + 1, *[*row, "", ""][:2]))
        writer.writerow(row)
    path = saved(tmp_path_factory.mktemp("blocks"), buffer.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        chunk = open_table(path, "pq").read("pq")
    texts = (chunk[name].text.to_pylist() for name in "pq")
    assert list(zip(chunk.lines, *texts, strict=True)) == expected


def test_a_long_file_with_a_line_break_in_every_row_is_read(tmp_path):
    rows = open_table(saved(tmp_path, "p,q\n" + '1,"a\nb"\n' * 60_000), "pq").read("pq")
    assert rows["q"].text.to_pylist() == ["a\nb"] * 60_000
    assert rows.lines[-1] == 120_000


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    FRAME.to_parquet(tmp_path / "parts", partition_cols=["sex"], index=False)
    (tmp_path / "parts" / "_SUCCESS").touch()
    assert read(tmp_path / "parts") == FRAME.sort_values("sex", kind="stable").to_dict("list")
    FRAME[["score"]].to_parquet(tmp_path / "parts" / "other.parquet")
    with pytest.raises(AlphaFairError, match="same columns"):
        read(tmp_path / "parts")


def workbook(tmp_path, sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the score"])
    for name, frame in sheets.items():
        sheet = book.create_sheet(name)
        for row in [["A title"], [], [None, *frame], *([None, *row] for row in frame.values)]:
            sheet.append(row)
    book.save(tmp_path / "scores.xlsx")
    return tmp_path / "scores.xlsx"


def test_the_sheet_with_the_columns_is_read_with_numbers_stored_either_way(tmp_path):
    mixed = FRAME.astype({"age": object})
    mixed.loc[3, "age"] = str(mixed.loc[3, "age"])
    assert read(workbook(tmp_path, {"Data": mixed})) == FRAME.to_dict("list")


def test_several_fitting_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, {"May": FRAME, "June": FRAME[:5]})
    with pytest.raises(AlphaFairError, match=r"'May', 'June' .* --sheet"):
        read(path)
    assert read(path, sheet="june") == FRAME[:5].to_dict("list")
    with pytest.raises(AlphaFairError, match="no sheet 'July'"):
        read(path, sheet="July")


def test_cells_merged_down_a_column_all_have_the_value(tmp_path):
    book = openpyxl.Workbook()
    for row in [list(FRAME), *FRAME.values.tolist()]:
        book.active.append(row)
    book.active.merge_cells("C3:C5")
    book.save(tmp_path / "merged.xlsx")
    assert read(tmp_path / "merged.xlsx")["age"][:5] == FRAME["age"][[0, 1, 1, 1, 4]].tolist()


@pytest.mark.parametrize("title", ['"Scores for May', 'Scores,"as of May'])
def test_a_title_may_have_a_stray_quote(tmp_path, title):
    (tmp_path / "in.csv").write_text(f"{title}\n{FRAME.to_csv(index=False)}")
    assert read(tmp_path / "in.csv") == FRAME.to_dict("list")


def test_short_lines_keep_their_places_among_full_ones(tmp_path):
    (tmp_path / "in.csv").write_text("a,b,c\n1\n2,x,y\n\n3,x\n4,x,y,\n,\n5,x,y\n6")
    with pytest.warns(AlphaFairWarning, match="Line 2 "):
        rows = open_table(tmp_path / "in.csv", ["a"]).read(["a", "c"])
    assert rows["a"].text.to_pylist() == list("123456")
    assert rows["c"].text.to_pylist() == ["", "y", "", "y", "y", ""]
    assert rows.lines.tolist() == [2, 3, 5, 6, 8, 9]


@pytest.mark.parametrize("separator", [",", ";", "§"])
@pytest.mark.parametrize("odd", ["é", '"', "\n", "\r", ",", ";", "§"])
def test_one_cell_among_thousands_is_quoted_if_it_needs_it(separator, odd):
    rows = [["a", ""]] * 3_000 + [["b", f"x{odd}y"], ["c", "d"]]
    columns = [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
    text = writing._lines(columns, separator).to_pybytes().decode()
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter=separator)) == rows
    assert text.endswith(f"\nc{separator}d\n")
