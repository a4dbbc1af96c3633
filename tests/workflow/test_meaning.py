"""What a file means: blank labels, counts, named values, codes, thresholds and people's keys."""

import numpy as np
import pandas as pd
import pytest
from audited_files import run, run_json, saved
from scipy.special import expit, logit

import alphafair
from alphafair import AlphaFairError, AlphaFairWarning

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")

COLUMNS = {"score": "score", "label": "y", "group": "g"}


def people(count=3_000, seed=0, gap=1.0):
    random = np.random.default_rng(seed)
    group, skill = random.choice(["a", "b"], count), random.normal(size=count)
    outcome = random.random(count) < expit(1.5 * skill)
    score = expit(1.5 * skill - gap * (group == "b"))
    month = random.choice(["Jan", "Feb", "Mar", "Apr"], count)
    return pd.DataFrame({"g": group, "y": 1.0 * outcome, "score": score, "month": month})


def audited(frame, **options):
    return alphafair.audit(frame, **COLUMNS | options).to_dict()


def column(found, key):
    return [group[key] for group in found["groups"]]


def blanked(frame, how):
    chance = np.random.default_rng(1).random(len(frame))
    known = {
        "at random": chance < 0.4,
        "by decision": (frame.score > 0.5) | (chance < 0.05),
        "by date": frame.month.isin(["Jan", "Feb"]),
    }[how]
    return frame.assign(y=frame.y.where(known))


@pytest.mark.parametrize("how", ["at random", "by decision", "by date"])
def test_each_figure_uses_all_the_rows_that_can_give_it(how):
    whole = people()
    partial = blanked(whole, how)
    found = audited(partial, drop_blanks=True)
    every, labelled = audited(whole), audited(partial.dropna())
    assert (found["rows"], found["without_outcome"]) == (len(whole), partial.y.isna().sum())
    for key in ("rows", "selection_rate", "impact_ratio", "mean_score", "scoring_ratio", "smd"):
        assert column(found, key) == column(every, key)
    for key in ("tpr", "fpr", "base_rate", "calibration", "observed_over_expected", "log_loss"):
        assert column(found, key) == column(labelled, key)
    for key in ("error", "auc", "log_loss", "cvar"):
        assert found[key] == labelled[key]
    assert found["gaps"]["eoo"] == labelled["gaps"]["eoo"]
    assert ("mostly accepted" in str(found["warnings"])) == (how == "by decision")


def test_outcomes_of_the_accepted_alone_cannot_show_that_a_limit_is_kept():
    frame = people()
    found = audited(frame.assign(y=frame.y.where(frame.score > 0.5)), criterion="eoo")
    assert found["gaps"]["eoo"]["value"] == 0 and found["holds"] is None
    assert audited(frame, criterion="eoo")["holds"] is False


@pytest.mark.parametrize("features", [None, "month"])
@pytest.mark.parametrize("criterion", ["selection_rate", "eoo", "equalized_odds"])
def test_a_fit_meets_each_limit_on_the_rows_that_count_for_it(criterion, features):
    frame = people()
    # Outcomes are known for unusual people, and in one group chiefly, so the wrong rows would show.
    frame = frame.assign(y=frame.y.mask((frame.g == "b") & frame.score.between(0.15, 0.4)))
    options = {"criterion": criterion, "features": features, "tolerance": 0.05, "force": True}
    tree = alphafair.repair(frame, **COLUMNS, **options).tree
    selected = pd.Series(tree.transform(frame, scores=frame.score) > 0.5)
    counted = frame.index if criterion == "selection_rate" else frame.y == 1
    assert np.ptp(selected[counted].groupby(frame.g).mean()) <= 0.05


@pytest.mark.parametrize("criterion", ["calibration", "cvar"])
def test_a_loss_is_fitted_on_the_rows_with_an_outcome(criterion):
    frame = blanked(people(), "at random")
    options = COLUMNS | {"criterion": criterion, "force": True}
    one, other = (alphafair.repair(rows, **options).tree for rows in (frame, frame.dropna()))
    fair = [tree.transform(frame, scores=frame.score) for tree in (one, other)]
    assert np.allclose(*fair) and not np.allclose(fair[0], frame.score)


def test_the_papers_parity_counts_rows_without_an_outcome():
    whole, options = people(), {"criterion": "sp", "method": "conservative", "force": True}
    fair = [
        alphafair.repair(rows, **COLUMNS, **options).tree.transform(whole, scores=whole.score)
        for rows in (whole, blanked(whole, "by decision"))
    ]
    assert np.array_equal(*fair)


def test_months_without_outcomes_are_checked_and_come_in_order(tmp_path):
    tree = alphafair.repair(people(seed=2), **COLUMNS, criterion="selection_rate").tree
    frame = blanked(people(), "by date")
    frame.loc[(frame.month == "Apr") & (frame.g == "b"), "score"] *= 0.3
    result = alphafair.audit(frame, wrapper=tree, by="month", drop_blanks=True)
    periods = result.to_dict()["periods"]
    assert [each["period"] for each in periods] == ["Jan", "Feb", "Mar", "Apr"]
    assert [each["holds"] is False for each in periods] == [False, False, False, True]
    assert "Apr" in result.to_html()
    by_month = alphafair.audit(frame, **COLUMNS, by="month", criterion="eoo")
    assert "Mar" in by_month.to_html() and by_month.to_dict()["periods"][2].get("holds") is None


@pytest.mark.parametrize(
    "names",
    [
        ["March", "April", "October"],
        ["Nov-23", "Dec-23", "Jan-24"],
        ["Q4 2023", "Q1 2024", "Q2 2024"],
        ["Q4 23", "Q1 24", "Q2 24"],
        ["Week 2", "Week 10", "Week 11"],
    ],
)
def test_periods_come_in_order_of_time(names):
    frame = people(90).assign(month=names[::-1] * 30)
    assert [each["period"] for each in audited(frame, by="month")["periods"]] == names


COUNTS = pd.DataFrame(
    [("a", 1, 1400), ("a", 0, 1100), ("b", 1, 750), ("b", 0, 1450), ("c", 1, 0)],
    columns=["g", "hired", "heads"],
)


def test_counts_break_a_limit_that_weights_would_hide(tmp_path):
    command = ["audit", saved(COUNTS, tmp_path), "--decision", "hired", "--group", "g"]
    found = run_json(*command, "--count", "heads")
    assert found["rows"] == 4_700
    assert column(found, "impact_ratio")[1]["value"] == pytest.approx(750 / 2200 / (1400 / 2500))
    gate = [*command, "--min-ratio", 0.8, "--strict"]
    assert run(*gate, "--count", "heads")[0] == 3
    code, _, message = run(*gate, "--weight", "heads")
    assert code == 2 and "--count heads" in message


def test_a_total_below_the_counts_is_named():
    total = pd.DataFrame({"g": ["Total"], "heads": [4_700]})
    with pytest.raises(AlphaFairError, match="like a total"):
        alphafair.audit(pd.concat([COUNTS, total]), decision="hired", group="g", count="heads")


def test_a_fit_on_counts_equals_that_on_the_expanded_rows():
    whole = people().drop(columns="month").round({"score": 2})
    table = whole.value_counts().reset_index()
    one, other = (
        alphafair.repair(rows, **COLUMNS, criterion="eoo", count=count).to_dict()
        for rows, count in ((table, "count"), (whole, None))
    )
    assert one == other and one["changed"]


def test_an_audit_of_counts_equals_that_of_the_expanded_rows():
    table = people(300).assign(n=np.arange(300) % 4, income=range(1_000, 1_300))
    assert audited(table, count="n") == audited(table.loc[table.index.repeat(table.n)])


@pytest.mark.parametrize("count", [-1, 2.5, 10**12, np.inf, None])
def test_a_count_is_a_whole_number_within_the_limit(count):
    with pytest.raises(AlphaFairError, match="heads"):
        frame = COUNTS.assign(heads=[count, 1, 1, 1, 1])
        alphafair.audit(frame, decision="hired", group="g", count="heads")


def test_positive_serves_the_decision_unless_that_goes_against_the_outcomes():
    frame = people()
    rates = (frame.score > 0.5).groupby(frame.g).mean().tolist()
    frame["y"] = np.where(frame.y == 1, "no", "yes")
    frame["refused"] = np.where(frame.score > 0.5, "no", "yes")
    frame["approved"] = np.where(frame.score > 0.5, "yes", "no")
    for decision, label in (("refused", None), ("refused", "y"), ("approved", "y")):
        found = audited(frame, decision=decision, label=label, positive="no")
        assert column(found, "selection_rate") == pytest.approx(rates)
    with pytest.raises(AlphaFairError, match="--selected"):
        audited(frame.assign(coin=["yes", "no"] * 1_500), decision="coin", positive="no")
    with pytest.raises(AlphaFairError, match="--label"):
        audited(frame, label=None, positive="no")


def test_several_values_can_select_and_the_rest_are_listed(tmp_path):
    results = ["offer", "offer if", "no offer", "withdrew", "withdrew"]
    frame = people(100).assign(result=results * 20, y=["Paid", "Late", "Unpaid", "PAID"] * 25)
    command = ["audit", saved(frame, tmp_path), "--decision", "result", "--group", "g"]
    assert "--selected" in run(*command)[2]
    command += ["--selected", "offer", "--selected", "offer if", "--label", "y"]
    assert "--positive" in run(*command)[2]
    assert "'Lat'" in run(*command, "--positive", "Paid", "--positive", "Lat")[2]
    command += ["--positive", "Paid", "--positive", "Late"]
    found, text = run_json(*command), run(*command)[1]
    assert found["volume"] == 0.4 and sum(column(found, "positives")) == 75
    assert found["negative_decisions"] == ["no offer", "withdrew"]
    assert '"no offer" and "withdrew"' in text and 'negative: "Unpaid"' in text


def test_a_wrapper_remembers_several_positive_labels(tmp_path):
    frame = people()
    frame["y"] = np.where(frame.y == 1, ["Paid", "Late"] * 1_500, "Unpaid")
    options = {"criterion": "eoo", "positive": ["Paid", "Late"], "output": tmp_path / "w.json"}
    alphafair.repair(frame, **COLUMNS, **options)
    for rows in (frame, frame[frame.y != "Late"]):
        found = alphafair.audit(rows, wrapper=tmp_path / "w.json").to_dict()
        assert sum(column(found, "positives")) == (rows.y != "Unpaid").sum()


@pytest.mark.parametrize("codes", [("038", "38"), ("1.10", "1.1"), ("250.0", "250.00")])
def test_two_spellings_of_a_number_are_not_one_group(codes):
    with pytest.raises(AlphaFairError, match="same number"):
        audited(people(90).assign(g=[*codes, "7"] * 30))


@pytest.mark.parametrize("option", ["group", "within", "by"])
@pytest.mark.parametrize("wide", ["\uff26", "\uff11"])  # F and 1, at full width
def test_a_value_in_two_widths_is_not_two_groups(option, wide):
    frame, roles = people(600), {"score": "score", "group": "g", option: "typed"}
    with pytest.raises(AlphaFairError, match="differ only in the width"):
        alphafair.audit(frame.assign(typed=[wide, "f", "1"] * 200), **roles)
    alone = alphafair.audit(frame.assign(typed=[wide, "x"] * 300), score="score", group="typed")
    assert alone.groups["rows"].tolist() == [300, 300]


def test_a_likely_slip_is_named_and_sets_no_headline():
    frame = people(gap=0).replace({"g": {"a": "female", "b": "male"}})
    frame.loc[0, ["g", "y", "score"]] = "male.", 1, 0.1
    found = audited(frame)
    assert "slip for 'male'" in str(found["warnings"])
    assert found["gaps"]["eoo"]["value"] < 0.1
    with pytest.raises(AlphaFairError, match="slip for 'Paid'"):
        audited(frame.assign(y=["Paid.", "Paid"] + ["Paid", "Unpaid"] * 1_499), positive="Paid")


def test_a_threshold_that_could_be_on_either_scale_is_refused(tmp_path):
    frame = people().assign(score=lambda rows: logit(rows.score))
    command = ["audit", saved(frame, tmp_path), "--score", "score", "--group", "g"]
    command += ["--score-range=-10,10", "--threshold"]
    code, _, message = run(*command, 0.5)
    assert code == 2 and "score:0.5" in message and "score:0." in message
    for cut in (0.5, 0):
        volume = run_json(*command, f"score:{cut}")["volume"]
        assert volume == pytest.approx((frame.score > cut).mean())
    points = people().assign(score=lambda rows: 100 * rows.score)
    assert audited(points, score_range=(0, 100), threshold=0.5)["threshold"] == 0.5


def visits(seed, key="customer"):
    """Each person has eight rows, with nearly one score. There is no true gap."""
    once = people(400, seed, gap=0).assign(**{key: [f"C{each}" for each in range(400)]})
    rows = once.loc[once.index.repeat(8)].sample(frac=1, random_state=seed)
    noise = np.random.default_rng(seed).normal(0, 0.01, len(rows))
    return rows.assign(score=(rows.score + noise).clip(0, 1))


@pytest.mark.parametrize("key", ["customer", "ref"])
def test_a_key_is_used_as_id_would_be(key):
    frame = visits(0, key)
    found, told, apart = (audited(frame, id=each) for each in (None, key, "none"))
    assert found["gaps"] == told["gaps"] != apart["gaps"]
    assert repr(key) in str(found["warnings"])


def test_repeated_people_with_no_gap_seldom_call_for_a_repair():
    broken = [audited(visits(seed), criterion="eoo")["holds"] is False for seed in range(40)]
    assert sum(broken) <= 2


def test_a_row_with_a_blank_id_is_a_person_of_its_own():
    frame = people(200).assign(who=None)
    assert audited(frame, id="who")["gaps"] == audited(frame)["gaps"]


def test_a_limit_on_decisions_never_leaves_out_the_unscored():
    frame = people().assign(hired=lambda rows: rows.score > 0.5)
    frame["score"] = frame.score.where(frame.hired)
    with pytest.raises(AlphaFairError, match="Leave out --score"):
        audited(frame, decision="hired", min_ratio=0.8, drop_blanks=True)


def test_columns_that_many_people_share_are_no_key():
    random, frame = np.random.default_rng(0), people()
    age = random.integers(18, 80, len(frame))
    frame = frame.assign(
        g=age < 40,
        birth_year=2024 - age,
        branch_id=random.integers(300, size=len(frame)),
        first_name=[f"{random.integers(150)}{young}" for young in age < 40],
        points=(1_000 * frame.score).round(),
        person_id=range(len(frame)),
    )
    assert not audited(frame)["warnings"]


@pytest.mark.parametrize(("option", "kind"), [("within", "stratum"), ("by", "period")])
def test_a_likely_slip_is_named_among_strata_and_periods_too(option, kind):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"score": random.random(600), "g": random.choice(["a", "b"], 600)})
    frame["term"] = ["spring.", *random.choice(["spring", "autumn"], 599)]
    with pytest.warns(AlphaFairWarning, match=f"slip for 'spring'. It is a {kind}"):
        alphafair.audit(frame, score="score", group="g", **{option: "term"})
    with pytest.warns(AlphaFairWarning, match="slip for 'spring'. It is a group"):
        alphafair.AlphaTree("sp", sensitive="term").fit(frame, scores=frame.score)
