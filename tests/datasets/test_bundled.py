import hashlib

import pandas as pd
import pytest

from alphafair.datasets import acs_sample_table, load_acs_sample, load_adult, load_german
from alphafair.datasets.dataset import BUNDLED
from alphafair.errors import AlphaFairError

GERMAN = (BUNDLED / "german.data").read_text()


@pytest.fixture(scope="module")
def german():
    return load_german()


def test_the_bundle_is_small_and_german_is_as_published():
    assert sum(file.stat().st_size for file in BUNDLED.iterdir()) < 1_500_000
    checksum = hashlib.sha256(GERMAN.encode()).hexdigest()
    assert checksum == "b21f3d81db8071257d5ff1deaeba1fd4303b62712e6fcc9715c7a86202cb5871"


def test_german(german):
    assert (len(german.labels), german.labels.sum()) == (1000, 700)
    assert (german.sensitive["age"] < 25).sum() == 149
    assert pd.get_dummies(german.features).shape[1] + 1 == 57
    plain = pd.read_csv(BUNDLED / "german.data", sep=" ", header=None)
    assert (german.features.to_numpy() == plain.drop(columns=[8, 12, 20]).to_numpy()).all()


def test_bad_credit_can_be_the_positive_label(german):
    flipped = load_german(positive="bad")
    assert (flipped.labels == 1 - german.labels).all()
    assert flipped.checksum != german.checksum
    assert "bad" in flipped.title


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (GERMAN.replace(" ", ";").replace("\n", "\r\n"), "utf-8-sig"),
        (GERMAN.replace(" ", ",").lower() + ",,,\n\n", "utf-8"),
    ],
    ids=["semicolons", "commas"],
)
def test_a_resaved_german_file_is_the_same(text, encoding, german, tmp_path):
    (tmp_path / "credit.csv").write_bytes(text.encode(encoding))
    dataset = load_german(path=tmp_path / "credit.csv")
    assert dataset.checksum == german.checksum
    assert dataset.title == "German Credit, local file credit.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GERMAN[:-20], "line 1000 does not have 21 values"),
        ("\n".join(GERMAN.splitlines()[:900]), "900 rows"),
        (GERMAN.replace("A34 A43", "A43 A34", 1), "line 1 has 'A43' for credit_history"),
        ("", "0 rows"),
    ],
    ids=["cut off", "short", "swapped", "empty"],
)
def test_a_damaged_german_file_is_refused(text, message, tmp_path):
    (tmp_path / "german.data").write_text(text)
    with pytest.raises(AlphaFairError, match=message):
        load_german(path=tmp_path / "german.data")


def test_adult_has_the_published_counts_and_is_grouped_by_sex():
    adult = load_adult()
    assert (adult.title, len(adult.labels), adult.labels.sum()) == ("Adult", 48_842, 11_687)
    assert adult.sensitive["sex"].value_counts().to_dict() == {"Male": 32_650, "Female": 16_192}
    assert not {"sex", "income", "fnlwgt"} & set(adult.features)
    assert (adult.features != "unknown").all(axis="columns").sum() == 45_222


def test_each_year_of_the_sample_has_its_own_rows_and_no_score():
    years = {year: load_acs_sample(year=year) for year in range(2015, 2019)}
    assert len({dataset.checksum for dataset in years.values()}) == 4
    for year, dataset in years.items():
        assert dataset.title == f"ACS Employment, Massachusetts {year}, bundled sample"
        assert dataset.features.shape == (15_000, 15)
        assert not {"score", "employed", "age"} & set(dataset.features)
        assert dataset.sensitive["age"].min() == 16
    with pytest.raises(AlphaFairError, match="choose from 2015, 2016, 2017, 2018"):
        load_acs_sample(year=2019)


def test_the_third_partys_scores_miss_young_workers():
    workers = acs_sample_table(2015).query("employed == 1")
    rates = (workers["score"] > 0.5).groupby(workers["age"] < 25).mean()
    # The rates in all the rows that the sample was drawn from.
    assert rates.to_dict() == pytest.approx({True: 0.69, False: 0.90}, abs=0.03)
