import numpy as np
import pandas as pd
import pytest

from alphafair.datasets import load_file
from alphafair.errors import AlphaFairError, AlphaFairWarning

RANDOM = np.random.default_rng(0)
JANUARY, FEBRUARY = pd.Timestamp("2024-01-02"), pd.Timestamp("2024-02-01")
LOANS = pd.DataFrame(
    {
        "repaid": RANDOM.choice(["yes", "no"], 200),
        "age": RANDOM.integers(18, 70, 200),
        "q:1": RANDOM.choice(["F", "M"], 200),
        "income": RANDOM.normal(30, 5, 200).round(2),
        "branch": RANDOM.integers(1, 4, 200),
    }
)


def load(table, folder, csv=None, **arguments):
    table.to_csv(folder / "loans.csv", index=False, **(csv or {}))
    defaults = {"label": "repaid", "groups": ["age:25", "q:1"]}
    return load_file(path=folder / "loans.csv", **defaults | arguments)


def test_columns_take_their_roles(tmp_path):
    dataset = load(LOANS, tmp_path, categorical=["branch"])
    assert dataset.title == "Local file loans.csv"
    assert dataset.features.dtypes.astype(str).to_dict() == {
        "branch": "category",
        "income": "float64",
    }
    assert (dataset.labels == (LOANS["repaid"] == "yes")).all()
    grouping, groups = dataset.grouping, dataset.groups
    assert grouping.names[0] == "age < 25 & q:1 = F"
    assert ((groups == 0) == ((LOANS["age"] < 25) & (LOANS["q:1"] == "F"))).all()


def test_the_checksum_follows_the_rows_and_not_the_file(tmp_path):
    clean = load(LOANS, tmp_path).checksum
    assert load(LOANS.iloc[:, ::-1], tmp_path, {"sep": ";", "decimal": ","}).checksum == clean
    assert load(LOANS.assign(income=LOANS["income"] + 1), tmp_path).checksum != clean
    assert load(LOANS, tmp_path, positive="no").checksum != clean


def test_columns_are_found_in_any_case_and_empty_ones_are_left_out(tmp_path):
    dataset = load(LOANS.assign(empty=""), tmp_path, label="REPAID", ignore=["Branch"])
    assert list(dataset.features) == ["income"]


@pytest.mark.parametrize(
    ("cells", "key", "values"),
    [
        (["1.234", "2.345"], "decimal", {"point": [1.234, 2.345], "comma": [1234, 2345]}),
        (
            ["01/02/2024", "02/01/2024"],
            "dates",
            {"day-first": [FEBRUARY, JANUARY], "month-first": [JANUARY, FEBRUARY]},
        ),
    ],
)
def test_a_key_settles_what_the_file_leaves_open(cells, key, values, tmp_path):
    table = LOANS.drop(columns="income").assign(x=cells * 100)
    with pytest.raises(AlphaFairError, match="Column 'x'"):
        load(table, tmp_path, {"sep": ";"})
    for choice, expected in values.items():
        dataset = load(table, tmp_path, {"sep": ";"}, **{key: choice})
        assert dataset.features["x"][:2].tolist() == expected


def test_a_sheet_is_chosen_by_the_key_that_the_error_names(tmp_path):
    arguments = {"path": tmp_path / "loans.xlsx", "label": "repaid", "groups": ["age:25"]}
    with pd.ExcelWriter(arguments["path"]) as workbook:
        LOANS[:60].to_excel(workbook, sheet_name="2023", index=False)
        LOANS[60:].to_excel(workbook, sheet_name="2024", index=False)
    with pytest.raises(AlphaFairError, match=r"dataset\.sheet=NAME"):
        load_file(**arguments)
    assert len(load_file(**arguments, sheet="2024").labels) == 140


def test_an_id_is_no_feature(tmp_path):
    with pytest.warns(AlphaFairWarning, match="'customer' looks like an ID"):
        assert "customer" not in load(LOANS.assign(customer=range(200)), tmp_path).features


@pytest.mark.parametrize("late", [LOANS["repaid"], LOANS["income"].where(LOANS["repaid"] == "no")])
def test_a_column_that_gives_the_label_away_stays_only_if_named(tmp_path, late):
    table = LOANS.assign(late=late)
    with pytest.warns(AlphaFairWarning, match="leave out 'late'.*dataset.keep"):
        assert load(table, tmp_path).checksum == load(LOANS, tmp_path).checksum
    with pytest.warns(AlphaFairWarning, match="'late' all but gives the label away"):
        assert "late" in load(table, tmp_path, keep=["LATE"]).features


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (LOANS, {"groups": []}, "dataset.groups"),
        (LOANS, {"groups": ["sex"]}, "no column 'sex'"),
        (LOANS, {"ignore": ["income", "branch"]}, "no column left"),
        (LOANS.replace({"branch": {3: np.inf}}), {}, "'branch' .* infinite"),
        (LOANS.assign(repaid="no"), {}, "200 rows .* 0 positives"),
    ],
)
def test_a_table_that_allows_no_experiment_is_refused(table, arguments, message, tmp_path):
    with pytest.raises(AlphaFairError, match=message):
        load(table, tmp_path, **arguments)
