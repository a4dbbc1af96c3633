import pytest

from alphafair.datasets import compas, load_compas
from alphafair.errors import AlphaFairError

# Made-up people. As in the published table, two columns are named priors_count.
PEOPLE = """\
name,sex,age,race,juv_fel_count,juv_misd_count,juv_other_count,priors_count,\
days_b_screening_arrest,c_charge_degree,is_recid,score_text,priors_count,two_year_recid
kept,Male,22,African-American,0,1,0,3,-30,F,1,High,3,1
kept,Female,41,Caucasian,0,0,0,0,30,M,0,Low,0,0
kept,Male,35,Asian,1,0,0,2,0,F,0,Medium,2,0
kept,Male,50,Other,0,0,2,7,-1,M,1,Low,7,1
late,Male,30,Hispanic,0,0,0,1,31,F,1,Low,1,1
no arrest,Male,30,Hispanic,0,0,0,1,,F,1,Low,1,1
no case,Male,30,Hispanic,0,0,0,1,0,F,-1,Low,1,0
traffic,Male,30,Hispanic,0,0,0,1,0,O,1,Low,1,1
no score,Male,30,Hispanic,0,0,0,1,0,F,1,N/A,1,1
"""


def test_the_usual_filter_keeps_no_name_and_no_outcome(publisher, monkeypatch):
    monkeypatch.setattr(compas, "KEPT_ROWS", 4)
    publisher.files["/compas.csv"] = PEOPLE.encode()
    load_compas()
    data = load_compas()
    assert publisher.requests == ["/compas.csv"]
    assert data.labels.tolist() == [1, 0, 0, 1]
    assert data.sensitive["race"].tolist() == ["African-American", "Caucasian", "other", "other"]
    assert data.features.iloc[3].tolist() == ["Male", "M", 50, 0, 0, 2, 7]


def test_a_download_with_other_rows_is_not_kept(publisher):
    publisher.files["/compas.csv"] = PEOPLE.encode()
    with pytest.raises(AlphaFairError, match="keeps 4 rows"):
        load_compas()
    assert not list(publisher.cache.rglob("*.csv"))


def test_a_local_file_is_named_and_a_blank_in_it_refused(tmp_path):
    (path := tmp_path / "mine.csv").write_text(PEOPLE)
    assert load_compas(path=path, groups=["sex"]).title == "COMPAS, local file mine.csv"
    path.write_text(PEOPLE.replace("Female,41", "Female,"))
    with pytest.raises(AlphaFairError, match="age"):
        load_compas(path=path)
