import folktables
import numpy as np
import pandas as pd
import pytest
from census_people import raw_people, raw_text

from alphafair.datasets import load_acs
from alphafair.datasets.acs import TASKS
from alphafair.datasets.census_codes import WORDS
from alphafair.errors import AlphaFairError, AlphaFairWarning


@pytest.fixture(scope="module")
def folktables_rows(tmp_path_factory):
    root = tmp_path_factory.mktemp("folktables")
    (root / "2015" / "1-Year").mkdir(parents=True)
    (root / "2015" / "1-Year" / "ss15pca.csv").write_text(raw_text())
    source = folktables.ACSDataSource("2015", "1-Year", "person", root_dir=str(root))
    return source.get_data(states=["CA"], download=False)


@pytest.fixture
def extract(folktables_rows):
    features, labels, _ = folktables.ACSIncome.df_to_pandas(folktables_rows)
    return features.astype(int).assign(label=labels["PINCP"].astype(int))


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def as_codes(dataset):
    table = dataset.features.assign(AGEP=dataset.sensitive["age"])
    for name in table.select_dtypes("category"):
        codes = {"not applicable": 0} | {word: code for code, word in WORDS[name].items()}
        table[name] = table[name].astype(str).map(codes)
    return table


@pytest.mark.parametrize("task", TASKS)
def test_a_download_gives_the_rows_of_folktables_own_loader(
    task, publisher, zipped, folktables_rows
):
    archive = zipped({"ss15pmi.csv": raw_text(), "ACS2015_PUMS_README.pdf": "%PDF"})
    publisher.files["/2015/csv_pmi.zip"] = archive
    features, labels, _ = TASKS[task].df_to_numpy(folktables_rows)
    dataset = load_acs(task=task, state="MI")
    assert dataset.features.shape[1] == features.shape[1] - 1
    np.testing.assert_array_equal(as_codes(dataset)[TASKS[task].features], features)
    np.testing.assert_array_equal(dataset.labels, labels)


def test_income_has_the_papers_columns(extract, tmp_path):
    features = load_acs(path=saved(extract, tmp_path / "a.csv")).features
    assert list(features.select_dtypes("category")) == ["COW", "MAR", "SEX", "RAC1P"]
    assert list(features.select_dtypes("number")) == ["SCHL", "OCCP", "POBP", "RELP", "WKHP"]


@pytest.mark.parametrize(("year", "member"), [(2016, "ss16pdc.csv"), (2017, "psam_p11.csv")])
def test_other_states_and_years(year, member, publisher, zipped):
    publisher.files[f"/{year}/csv_pdc.zip"] = zipped({member: raw_text()})
    assert load_acs(state="dc", year=year).title == f"ACS Income, DC {year}"


def test_renamed_columns_keep_their_meaning(publisher, zipped):
    people = raw_people()
    later = people.drop(columns=["RELP", "JWTR", "ST"]).assign(
        RELSHIPP=np.resize([20, 23, 24, 25, 34, 38], len(people)),
        JWTRNS=np.resize([1, 3, 4, 5, 11, 12], len(people)),
        STATE="06",
    )
    publisher.files["/2023/csv_pca.zip"] = zipped({"psam_p06.csv": later.to_csv(index=False)})
    features = load_acs(task="travel_time", year=2023).features
    assert set(zip(features["RELP"], features["JWTR"], strict=True)) == {
        ("householder", "car"),
        ("spouse", "subway"),
        ("partner", "railroad"),
        ("child", "streetcar"),
        ("housemate", "works at home"),
        ("in other group quarters", "other"),
    }
    assert set(load_acs(year=2023).features["RELP"]) == {0, 1, 13, 2, 12, 17}


def test_every_kind_of_local_copy_gives_the_same_rows(extract, zipped, tmp_path):
    (tmp_path / "raw.zip").write_bytes(zipped({"psam_p06.csv": raw_text(), "README.pdf": ""}))
    (tmp_path / "resaved.csv").write_text(
        "My extract\n\n" + extract.rename(columns=str.lower).to_csv(sep=";"), encoding="utf-16"
    )
    copies = [
        tmp_path / "raw.zip",
        tmp_path / "resaved.csv",
        saved(raw_people(), tmp_path / "raw.csv"),
        saved(extract, tmp_path / "extract.csv.gz"),
        saved(extract.assign(PINCP=extract.pop("label") == 1), tmp_path / "df_to_pandas.csv"),
    ]
    assert len({load_acs(path=copy).checksum for copy in copies}) == 1


def test_a_local_title_claims_no_state_year_or_folder(extract, tmp_path):
    path = saved(extract, tmp_path / "people.csv")
    assert load_acs(path=path).title == "ACS Income, local file people.csv"
    with pytest.warns(AlphaFairWarning, match="no effect"):
        assert load_acs(path=path, state="TX").title == "ACS Income, local file people.csv"


def test_an_extract_of_another_task_is_refused(extract, folktables_rows, tmp_path):
    with pytest.raises(AlphaFairError, match="extract of the income task, not of employment"):
        load_acs(task="employment", path=saved(extract, tmp_path / "income.csv"))
    # This task has all the features of employment, and another label.
    features, labels, _ = folktables.ACSIncomePovertyRatio.df_to_pandas(folktables_rows)
    path = saved(features.assign(label=labels["POVPIP"]), tmp_path / "poverty.csv")
    with pytest.raises(AlphaFairError, match="task=income_poverty_ratio"):
        load_acs(task="employment", path=path)
    assert load_acs(task="income_poverty_ratio", path=path).labels.sum() == labels["POVPIP"].sum()


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("AGEP", "", "row 3 .* everybody has a value"),
        ("SEX", "Male", "'Male' in row 3 .* not a number"),
        ("WKHP", "0.37", "'0.37' in row 3 .* whole numbers"),
        ("label", "", "blank in row 3"),
        ("label", "52000", "label is 0 or 1"),
    ],
)
def test_a_bad_cell_is_named(column, value, message, extract, tmp_path):
    cells = extract.astype(str)
    cells.loc[2, column] = value
    with pytest.raises(AlphaFairError, match=message):
        load_acs(path=saved(cells, tmp_path / "extract.csv"))


def test_a_blank_weight_does_not_drop_its_row_silently(tmp_path):
    people = raw_people().copy()
    people.loc[4, "PWGTP"] = ""
    with pytest.raises(AlphaFairError, match=r"'PWGTP' .* row 5"):
        load_acs(path=saved(people, tmp_path / "raw.csv"))


def test_a_cut_off_local_file_is_noticed(zipped, tmp_path):
    (tmp_path / "raw.csv").write_text(raw_text()[:-40])
    (tmp_path / "inner.zip").write_bytes(zipped({"raw.csv": raw_text()[:-40]}))
    (tmp_path / "outer.zip").write_bytes(zipped({"raw.csv": raw_text()})[:-400])
    for name in ("raw.csv", "inner.zip", "outer.zip"):
        with pytest.raises(AlphaFairError, match=f"{name}.*cut short"):
            load_acs(path=tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "wealth"}, "choose from income, employment"),
        ({"state": "California"}, "choose from AK, AL"),
        ({"year": 2013}, "2014 or later"),
        ({"year": 2020}, "except 2020"),
        ({"age_cuts": []}, "age_cuts"),
        ({"path": "absent.csv"}, "absent.csv does not exist"),
        ({"path": "."}, "is a folder"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_download(arguments, message, publisher):
    with pytest.raises(AlphaFairError, match=message):
        load_acs(**arguments)
    assert not publisher.requests


def test_the_california_sample(real_data):
    path = real_data("acsincome_CA_2018_sample40.csv.gz")
    dataset, plain = load_acs(path=path), pd.read_csv(path)
    np.testing.assert_array_equal(dataset.labels, plain.pop("label"))
    np.testing.assert_array_equal(as_codes(dataset)[plain.columns], plain)


def test_the_papers_rows_are_folktables_of_the_whole_state(real_data, publisher, zipped):
    path = real_data("pums_CA_2015_12cols.csv.gz")
    people = pd.read_csv(path)
    publisher.files["/2015/csv_pca.zip"] = zipped({"ss15pca.csv": people.to_csv(index=False)})
    features, labels, _ = folktables.ACSIncome.df_to_numpy(people)
    dataset = load_acs()
    assert len(labels) == 187_475
    np.testing.assert_array_equal(as_codes(dataset)[folktables.ACSIncome.features], features)
    np.testing.assert_array_equal(dataset.labels, labels)
    assert dataset.checksum == load_acs().checksum == load_acs(path=path).checksum
