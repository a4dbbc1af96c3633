"""What cells mean: numbers, dates, categories and labels."""

import datetime
import itertools
from math import nan

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alphafair.data.arguments import as_labels, typed_features
from alphafair.data.notation import date_text
from alphafair.data.values import (
    numbers_of,
    read_dates,
    read_features,
    read_group,
    read_labels,
    read_numbers,
)
from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.files import ReadOptions, delimited, open_table


@pytest.fixture(scope="module")
def column(tmp_path_factory):
    path = tmp_path_factory.mktemp("values") / "cells.csv"

    def make(cells, beside="1", separator=";", **options):
        frame = pd.DataFrame({"x": cells, "other": beside})
        frame.to_csv(path, sep=separator, index=False)
        return open_table(path, ["x"], ReadOptions(**options)).read(["x"])["x"]

    return make


def feature(column, categorical=()):
    """The cells as a tree would get them."""
    values = read_features(column.chunk, ["x"], categorical)["x"]
    return numbers_of(pd.Series(values)) if values.dtype.kind == "M" else values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "1,234", "1,234,567", "12,34,567"], [1234.5, 1234, 1234567, 1234567]),
        (["1.234,5", "1.234", "0,125", "1,250"], [1234.5, 1234, 0.125, 1.25]),
        (["1\xa0234\xa0567,5", "1 234", "1'234"], [1234567.5, 1234, 1234]),
        (["29%", "7,5 %", "-3%"], [0.29, 0.075, -0.03]),
        (["(12.5)", "12-", "−3", "$1,200.50", "-€5", "5 €"], [-12.5, -12, -3, 1200.5, -5, 5]),
        (["１２", "1e-3", "+4", ".5", "2,5E-01"], [12, 0.001, 4, 0.5, 0.25]),
        (["0", "", "?", " ", "NA", "n/a", "#DIV/0!", "NaN", "-"], [0, *[nan] * 8]),
    ],
)
def test_numbers_in_any_notation(column, cells, values):
    np.testing.assert_array_equal(feature(column(cells)), values)


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=20), st.sampled_from(".,"))
def test_numbers_come_back_exactly(column, values, mark):
    cells = [repr(value).replace(".", mark) for value in [0.5, *values]]
    assert read_numbers(column(cells)).tolist() == [0.5, *values]


def test_the_file_or_the_user_settles_an_ambiguous_number(column):
    assert feature(column(["1.234"], beside="0,5")) == [1234]
    assert feature(column(["1.234"], beside="0.5")) == [1.234]
    assert feature(column(["1.234"], separator=",")) == [1.234]
    assert feature(column(["1.234"], decimal="comma")) == [1234]
    with pytest.raises(AlphaFairError, match=r"(?s)'1.234' in row 2 \(line 3\).*--decimal"):
        feature(column(["7", "1.234"]))


def test_a_later_chunk_settles_the_notation_of_an_earlier_one(column, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 16)
    table = column(["1.234", *["7"] * 9, "2,5"]).table
    assert read_numbers(next(table.chunks())["x"]).tolist() == [1234]


@pytest.mark.parametrize("stray", ["about 40", "4O", "1,2,3", "1 2", "1e1%"])
def test_one_stray_cell_does_not_make_numbers_categorical(column, stray):
    cells = column(["10", "20", stray, "30"])
    with pytest.raises(AlphaFairError, match=rf"(?s)'{stray}' in row 3 .*--categorical"):
        feature(cells)
    assert list(feature(cells, ["X"])) == ["10", "20", stray, "30"]


def test_much_text_among_numbers_makes_categories_with_a_warning(column):
    with pytest.warns(AlphaFairWarning, match=r"'x' is read as categories.*'3\+'"):
        assert set(feature(column(["0", "1", "2", "3+"] * 3))) == {"0", "1", "2", "3+"}


def test_na_is_a_name_among_names_and_a_blank_among_codes(column):
    names = read_group(column(["NA", "None", " EU ", "?", ""]), banded=False)
    assert list(names[:3]) == ["NA", "None", "EU"]
    assert names[3:].isna().all()
    assert read_group(column(["1", "NA", "2"]), banded=False).isna().tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"],
)
def test_dates_in_any_spelling(column, spelling):
    dates = [datetime.date(2024, 2, 1), datetime.date(1999, 12, 31)]
    values = feature(column([*(date.strftime(spelling) for date in dates), ""]))
    np.testing.assert_array_equal(values, [20240201, 19991231, nan])


def test_times_keep_their_order_and_an_impossible_day_is_refused(column):
    cells = ["2024-01-31T09:05:07Z", "1/31/2024 12:30 AM", "2024-01-31 13:00"]
    assert feature(column(cells)).tolist() == [20240131.090507, 20240131.003, 20240131.13]
    with pytest.raises(AlphaFairError, match="'2023-02-29' in row 4"):
        feature(column([*cells, "2023-02-29"]))


def test_the_order_of_day_and_month_is_never_guessed(column):
    with pytest.raises(AlphaFairError, match=r"(?s)'01/02/2024' in row 2 .*--dates"):
        feature(column(["01/01/2024", "01/02/2024"]))
    assert feature(column(["01/02/2024"], dates="day-first")) == [20240201]
    assert feature(column(["01/02/2024"], dates="month-first")) == [20240102]


@pytest.mark.parametrize(
    ("cut", "text"),
    [
        (20240131, "2024-01-31"),
        (20240131.0905075, "2024-01-31 09:05:07"),
        (20240115.5, "2024-01-15 23:59:59"),
        (20240265, "2024-02-29 23:59:59"),
        (20240300, "2024-02-29 23:59:59"),
        (20235666, "2023-12-31 23:59:59"),
        (20240050, "2023-12-31 23:59:59"),
    ],
)
def test_a_cut_between_dates_is_shown_as_the_last_moment_before_it(cut, text):
    assert date_text(cut) == text


@pytest.mark.parametrize(
    ("cells", "positive"),
    [
        (["yes", "No", " YES"], None),
        (["True", "FALSE", "true"], None),
        (["1", "-1", "+1"], None),
        (["1", "false", "true"], None),
        (["1,0", "0", "1.0"], None),
        (["good", "bad", "Good"], "GOOD"),
        (["2.0", "1", "2"], 2),
        (["0", "1", "0"], "0"),
        (["fraud", "None", "fraud"], "fraud"),
    ],
)
def test_labels(column, cells, positive):
    np.testing.assert_array_equal(read_labels(column([*cells, ""]), positive), [1, 0, 1, nan])


@pytest.mark.parametrize(
    ("cells", "positive", "message"),
    [
        (["good", "bad"], None, "'bad', 'good'.*--positive"),
        (["1", "2"], None, "'1', '2'.*--positive"),
        (["good", "bad"], "fine", "is 'fine': they are 'bad', 'good'"),
        (["no", "maybe", "yes", "no", "yes"], None, "'maybe' in row 2 .*'maybe', 'no', 'yes'"),
    ],
)
def test_labels_that_need_the_user(column, cells, positive, message):
    with pytest.raises(AlphaFairError, match=message):
        read_labels(column(cells), positive)


@pytest.mark.parametrize(
    "cells",
    [["5%", "10%"], ["1", "-", "3"], ["2024-01-31", "1/30/2024"], ["a", "nan", "#N/A", "NA"]],
)
def test_a_column_means_the_same_in_a_file_and_a_frame(column, cells):
    in_file = pd.Series(read_features(column(cells).chunk, ["x"])["x"], name="x")
    for kind in (object, "str"):
        in_frame = typed_features(pd.DataFrame({"x": cells}, dtype=kind), None)["x"]
        pd.testing.assert_series_equal(in_frame, in_file)


def test_mixed_spellings_of_labels_are_read_in_python_too():
    assert as_labels([1, 0, "true", False], 4).tolist() == [True, False, True, False]


def test_a_frames_numbers_are_not_copied():
    frame = pd.DataFrame({"x": np.arange(5.0), "n": np.arange(5), "job": list("abcab")})
    typed = typed_features(frame, None)
    assert all(np.shares_memory(numbers_of(typed[name]), frame[name].values) for name in "xn")


def test_a_duration_is_in_days_wherever_it_comes_from(tmp_path):
    frame = pd.DataFrame({"x": pd.to_timedelta([36, 6, None], unit="h"), "other": 1})
    book = openpyxl.Workbook()
    for row in (
        ["x", "other"],
        [datetime.timedelta(hours=36), 1],
        [datetime.timedelta(hours=6), 1],
        [None, 1],
    ):
        book.active.append(row)
    book.save(tmp_path / "x.xlsx")
    for unit in ("ns", "s"):
        frame.astype({"x": f"m8[{unit}]"}).to_parquet(tmp_path / f"{unit}.parquet")
    found = [feature(open_table(path, "x").read("x")["x"]) for path in tmp_path.iterdir()]
    np.testing.assert_array_equal(
        [*found, typed_features(frame, None)["x"]], [[1.5, 0.25, nan]] * 4
    )


def test_years_are_as_written_or_follow_the_range_at_fitting(column):
    assert feature(column(["0001-01-01", "0055-02-03"])).tolist() == [10101, 550203]
    short = column(["1/31/68", "1/31/90"])
    assert read_dates(short, (19450101, 19920101)).astype("M8[Y]").astype(str).tolist() == [
        "1968",
        "1990",
    ]
    with pytest.warns(AlphaFairWarning, match="two-digit years"):
        assert feature(short).tolist() == [20680131, 19900131]


def test_none_is_a_group_beside_other_words_in_any_order(column):
    for cells in itertools.permutations(["None", "1", "3+"]):
        assert tuple(read_group(column(list(cells)), banded=False)) == cells


def test_a_declared_blank_is_blank_in_every_kind_of_column_but_is_no_label(column):
    missing = {"missing": ("-1", "unknown")}
    for cells in (
        ["3", "-1.0", "Unknown"],
        ["a", "-1", "unknown"],
        ["2024-01-31", "-1", "unknown"],
    ):
        assert pd.isna(feature(column(cells, **missing))).tolist() == [False, True, True]
    np.testing.assert_array_equal(read_labels(column(["1", "0", "-1"], **missing)), [1, 0, nan])
    np.testing.assert_array_equal(read_labels(column(["1", "-1"], **missing)), [1, 0])
