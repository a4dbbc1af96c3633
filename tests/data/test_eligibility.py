import json

import numpy as np
import pytest
from scipy.special import expit
from scored_files import staff

import alphafair
from alphafair import AlphaFairError, AlphaFairWarning, AlphaTree
from alphafair.criteria import parse_criteria
from alphafair.options import Options
from alphafair.workflow.repair import read_for_fit

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")
STAFF, RANDOM = staff(1_500, 0), np.random.default_rng(0)
ROLES = {"score": "score", "label": "y", "group": "g"}


def offered(frame, features="all", **keywords):
    options = Options(**ROLES | keywords, features=features)
    return set(read_for_fit(frame, parse_criteria("eoo"), options).inputs.rows.features)


def test_all_leaves_out_protected_names_and_naming_one_takes_it():
    protected = ["sex", "applicantRace", "AGE_2", "date_of_birth", "MaritalStatus", "is_disabled"]
    plain = ["wage", "mortgage", "account_age", "traces", "Essex"]
    frame = STAFF.assign(**{name: RANDOM.integers(3, size=1_500) for name in protected + plain})
    with pytest.warns(AlphaFairWarning, match="'applicantRace'.*'sex', whose names"):
        assert offered(frame) == {"income", "job", *plain}
    assert offered(frame, "all,sex") == {"income", "job", "sex", *plain}
    assert offered(frame, "sex,job") == {"sex", "job"}


def test_no_rule_reads_a_column_that_the_user_protects():
    assert offered(STAFF, protected="Job") == offered(STAFF, "job,income", protected="job")
    assert offered(STAFF, protected="job,g", blind=True) == {"income"}
    for names, message in [("jbo", "no column 'jbo'"), ("g", "--blind")]:
        with pytest.raises(AlphaFairError, match=message):
            offered(STAFF, protected=names)
    tree = AlphaTree(sensitive="g", protected="job")
    tree.fit(STAFF[["g", "job", "income"]], STAFF.y, scores=STAFF.score)
    assert tree.wrapper_.feature_columns == ("income",)
    assert tree.wrapper_.fitted.protected == ("job",)


def test_a_column_that_gives_a_group_away_is_left_out():
    woman, place = STAFF.g == "F", RANDOM.choice(list("abcd"), 1_500)
    frame = STAFF.assign(
        title=np.where(woman ^ (RANDOM.random(1_500) < 0.02), "Ms", "Mr"),
        height=RANDOM.normal(size=1_500) - 4 * woman,
        weight=RANDOM.normal(size=1_500) - woman,
        place=place,
        in_c=(place == "c") * 1,
    )
    kept, both = {"income", "job", "weight"}, ["g", "place"]
    assert offered(frame, group=both) == offered(frame, "all,title", group=both, blind=True) == kept
    assert "title" in offered(frame, proxy=True)


def test_a_column_that_gives_the_outcome_away_is_taken_only_by_name():
    frame = STAFF.assign(status=np.where(STAFF.y ^ (RANDOM.random(1_500) < 0.03), "shut", "open"))
    assert offered(frame) == {"income", "job"}
    assert "status" in offered(frame, "all,status")


@pytest.mark.parametrize("with_id", [None, "person"])
@pytest.mark.parametrize("spelling", ["p{}@example.org", "Smith {}"])
def test_no_rule_is_about_one_person(with_id, spelling):
    who = np.repeat(np.arange(60), 40)
    frame = staff(2_400, 1).assign(g=np.where(who % 2, "F", "M"), person=who)
    frame["handle"] = frame.person.map(spelling.format)
    assert offered(frame, "handle,job", id=with_id) == {"job"}


@pytest.mark.parametrize("one_in", [2, 20])
def test_a_key_is_told_from_a_team_however_small_a_group_is(one_in):
    who = np.repeat(np.arange(60), 40)
    frame = staff(2_400, 1).assign(g=np.where(who % one_in, "F", "M"))
    frame["handle"] = [f"Smith {number}" for number in who]
    frame["team"] = [f"team {number}" for number in np.random.default_rng(0).permutation(who)]
    assert offered(frame, "handle,team", id="none") == {"team"}


def test_the_classes_know_a_key_by_the_same_names_as_the_commands():
    who = np.repeat(np.arange(60), 40)
    frame = staff(2_400, 1).assign(g=np.where(who % 2, "F", "M"), customer_no=who)
    tree = AlphaTree("eoo", sensitive="g")
    with pytest.warns(AlphaFairWarning, match="'customer_no', by which a rule would be about one"):
        tree.fit(frame[["g", "customer_no"]], frame.y, scores=frame.score)


@pytest.mark.parametrize("shape", [{}, {"trees": 2}])
def test_one_persons_category_and_income_are_not_stored(tmp_path, shape):
    frame = STAFF.assign(person=np.maximum(np.arange(1_500), 39))
    frame.loc[:39, ["g", "job"]] = "F", "astronaut"
    frame.loc[:39, "y"], frame.loc[:39, "score"] = 1, expit(RANDOM.normal(-2, 0.3, 40))
    frame.loc[200, "income"] = 9_876_543
    keywords = {"features": "all", "id": "person", "force": True, "output": tmp_path / "w.json"}
    alphafair.repair(frame, criterion="eoo", **shape, **ROLES, **keywords)
    text = keywords["output"].read_text()
    ranges = {each["name"]: each.get("range") for each in json.loads(text)["features"]}
    assert "job" in ranges
    assert "astronaut" not in text
    assert frame.income.quantile(0.99) < ranges["income"][1] < 400_000
    assert not frame.income.isin(ranges["income"]).any()
