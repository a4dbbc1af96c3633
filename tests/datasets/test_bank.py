import zipfile

import pandas as pd
import pytest

from alphafair.datasets import load_bank, uci
from alphafair.errors import AlphaFairError

MEMBER = "bank-additional/bank-additional-full.csv"
CALLS = """\
age;job;marital;education;default;housing;loan;contact;month;day_of_week;duration;campaign;\
pdays;previous;poutcome;emp.var.rate;cons.price.idx;cons.conf.idx;euribor3m;nr.employed;y
24;student;single;basic.9y;no;no;no;cellular;may;mon;90;1;999;0;failure;1.1;93.994;-36.4;4.857;5191;yes
41;admin.;married;unknown;no;no;no;cellular;jun;tue;80;2;999;0;failure;1.4;93.918;-42.7;4.96;5228.1;yes
63;retired;married;basic.4y;no;yes;no;telephone;oct;fri;70;3;6;1;success;-3.4;92.431;-26.9;0.7;5017;no
"""


@pytest.mark.parametrize("nested", [False, True])
def test_the_table_is_found_in_either_of_ucis_archives(nested, zipped, tmp_path):
    content = zipped(
        {MEMBER: CALLS, "bank-additional/bank-additional.csv": "", f"__MACOSX/._{MEMBER}x": ""}
    )
    if nested:
        content = zipped({"bank.zip": zipped({"bank.csv": ""}), "bank-additional.zip": content})
    (tmp_path / "bank.zip").write_bytes(content)
    with pytest.raises(AlphaFairError, match="has 3 rows, 2 of them complete"):
        load_bank(path=tmp_path / "bank.zip")


def test_another_download_is_not_taken_for_the_published_one(publisher, zipped):
    publisher.files["/bank+marketing.zip"] = zipped({MEMBER: CALLS})
    with pytest.raises(AlphaFairError, match="checksum"):
        load_bank()
    assert not list(publisher.cache.rglob("*.zip"))


def test_edited_values_are_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(uci, "BANK_COMPLETE_ROWS", 2)
    (tmp_path / "bank.csv").write_text(CALLS)
    with pytest.raises(AlphaFairError, match="not those of the published"):
        load_bank(path=tmp_path / "bank.csv")


def test_the_published_file(publisher, real_data, zipped, tmp_path):
    archive = real_data("bank-additional.zip")
    publisher.files["/bank+marketing.zip"] = zipped({archive.name: archive.read_bytes()})
    dataset = load_bank()
    assert len(dataset.labels) == 30_488
    assert (dataset.sensitive["age"] < 25).sum() == 864
    assert pd.get_dummies(dataset.features).shape[1] + 1 == 57

    with zipfile.ZipFile(archive) as opened:
        full = opened.extract(MEMBER, tmp_path)
        small = opened.extract("bank-additional/bank-additional.csv", tmp_path)
    plain = pd.read_csv(full, sep=";", na_values="unknown").dropna(ignore_index=True)
    assert (dataset.features == plain.drop(columns=["age", "y"])).all(axis=None)
    assert (dataset.labels == (plain["y"] == "yes")).all()
    plain[::-1].to_csv(tmp_path / "resaved.csv", sep="\t", decimal=",")
    assert list(load_bank(path=tmp_path / "resaved.csv").labels) == list(dataset.labels[::-1])
    with pytest.raises(AlphaFairError, match="has 4,119 rows"):
        load_bank(path=small)
