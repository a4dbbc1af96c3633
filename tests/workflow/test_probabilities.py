"""Groups that are known only as probabilities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import alphafair
from alphafair import AlphaFairError, AlphaFairWarning
from alphafair.core.chances import Chances

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")

NAMES = ["a", "b", "c"]
COLUMNS = {"score": "score", "label": "y", "probabilities": "a,b,c", "place": "zip"}


def applicants(count=3_000, gap=1.0, seed=0):
    random = np.random.default_rng(seed)
    place = random.integers(0, 40, count)
    chances = random.dirichlet([4, 3, 2], 40)[place] * random.dirichlet([0.4] * 3, count)
    chances /= chances.sum(axis=1, keepdims=True)
    group = (random.random((count, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    logits = random.normal(0, 0.3, 40)[place] + random.normal(size=count) - gap * (group == 1)
    return pd.DataFrame(chances, columns=NAMES).assign(
        zip=[f"{2100 + each:05d}" for each in place],
        score=expit(logits),
        y=1.0 * (random.random(count) < expit(logits)),
        g=np.array(NAMES)[group],
        x=(group == 1) + random.normal(0, 0.3, count),
        w=random.integers(1, 4, count),
        half=random.choice(["H1", "H2"], count),
    )


FRAME = applicants()


def audited(frame=FRAME, **options):
    return alphafair.audit(frame, **COLUMNS | options).to_dict()


def figures(found, key="impact_ratio", estimator="within_place"):
    """A row for each group: the value, and the interval's ends."""
    return np.array([list(x["estimators"][estimator][key].values()) for x in found["groups"]])


def naive(frame, values, estimator, weights=1.0):
    """Each group's mean: every row's value, moved to what it would be in that group."""
    chances, weights = frame[NAMES].to_numpy(), weights * np.ones(len(frame))
    slopes = np.zeros(3)
    if estimator == "linear":
        slopes = sm.WLS(values, chances, weights).fit().params
    if estimator == "within_place":
        design = np.c_[chances[:, 1:], pd.get_dummies(frame.zip).to_numpy(float)]
        slopes[1:] = sm.WLS(values, design, weights).fit().params[:2]
    moved = [values + slopes[k] - chances @ slopes for k in range(3)]
    return np.array([np.average(moved[k], weights=weights * chances[:, k]) for k in range(3)])


@pytest.mark.parametrize("estimator", ["within_place", "linear", "weighted"])
def test_rates_are_those_of_a_regression_and_never_subset_on_the_outcome(estimator):
    frame = FRAME.assign(y=FRAME.y.where(FRAME.half == "H1"), w=FRAME.w * 0.7)
    found, decided = audited(frame, weight="w"), (frame.score > 0.5).to_numpy(float)

    def mean(values):
        return naive(frame, values, estimator, frame.w.to_numpy())

    expected = {"selection_rate": mean(decided), "mean_score": mean(frame.score.to_numpy())}
    for key, outcome in {"tpr": 1, "fpr": 0}.items():
        counted = (frame.y == outcome).to_numpy(float)
        expected[key] = mean(decided * counted) / mean(counted)
    for key, values in expected.items():
        assert figures(found, key, estimator)[:, 0] == pytest.approx(values, abs=1e-9)


def test_errors_are_statsmodels_for_the_regression_and_the_jackknife_within_place():
    frame = applicants(600)
    chances, decided = frame[NAMES].to_numpy(), (frame.score > 0.5).to_numpy()
    places, ids = pd.factorize(frame.zip)[0] % 5, np.arange(600) // 2

    def covariance(estimator, ids=None):
        known = Chances(chances.T, places, ids=ids)
        errors = known.influence(known.estimators[estimator], decided.astype(float))
        means = known.estimators[estimator].shares @ decided
        errors -= means[:, None] * known.influence(known.estimators[estimator], np.ones(600))
        return known.by_person(errors) @ known.by_person(errors).T

    regression = sm.OLS(decided.astype(float), chances)
    assert covariance("linear") == pytest.approx(regression.fit(cov_type="HC0").cov_params())
    clustered = regression.fit(
        cov_type="cluster", cov_kwds={"groups": ids, "use_correction": False}
    )
    assert covariance("linear", ids) == pytest.approx(clustered.cov_params())
    whole, rows = Chances(chances.T, places), np.arange(600)
    left_out = [whole.take(rest := np.delete(rows, i)).lead.shares @ decided[rest] for i in rows]
    jackknife = 599 * np.cov(np.transpose(left_out), bias=True)
    assert covariance("within_place") == pytest.approx(jackknife, rel=0.06, abs=1e-5)


def test_a_ratios_interval_is_fiellers_for_correlated_rates():
    frame = applicants(20_000, gap=0.3)
    fit = sm.OLS(1.0 * (frame.score > 0.5), frame[NAMES]).fit(cov_type="HC0")
    (a, b, _), spread = fit.params, 1.96**2 * fit.cov_params().to_numpy()
    ends = np.roots([a * a - spread[0, 0], -2 * (a * b - spread[0, 1]), b * b - spread[1, 1]])
    found = figures(audited(frame, reference="a"), estimator="linear")[1]
    assert found[1:] == pytest.approx(np.sort(ends), abs=0.001)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "id": "who"}, {"adverse": True}])
def test_certain_chances_give_the_plain_audit(options):
    frame = FRAME.head(400).assign(**pd.get_dummies(FRAME.g).astype(int), w=FRAME.w * 0.7)
    frame = frame.assign(who=frame.g + frame.zip, y=frame.y.where(frame.index % 5 > 0))
    found = audited(frame, **options, min_ratio=0.8)
    plain = audited(frame, **options, min_ratio=0.8, probabilities=None, place=None, group="g")
    for mine, theirs in zip(found["groups"], plain["groups"], strict=True):
        for key in ("rows", "selected", "positives", "effective_rows", "base_rate", "tpr", "smd"):
            assert mine[key] == pytest.approx(theirs[key])
        assert mine["union"]["impact_ratio"] == pytest.approx(theirs["impact_ratio"])
    mine, theirs = (pd.json_normalize(x["gaps"]).iloc[0].to_dict() for x in (found, plain))
    assert mine == pytest.approx(theirs)
    assert found["holds"] == plain["holds"]


def test_within_place_leads_and_the_union_judges():
    found = audited(min_ratio=0.6, reference="a")
    group, each = found["groups"][1], found["groups"][1]["estimators"]
    ratios = [each[name]["impact_ratio"] for name in ("within_place", "linear", "weighted")]
    assert (group["name"], found["estimator"]) == ("b", "within_place")
    assert group["impact_ratio"] == ratios[0]
    assert group["selection_rate"] == each["within_place"]["selection_rate"]["value"]
    assert group["union"]["impact_ratio"]["low"] == min(x["low"] for x in ratios)
    assert group["union"]["impact_ratio"]["high"] == max(x["high"] for x in ratios)
    assert ratios[0]["high"] < 0.6 < ratios[2]["high"]
    assert found["holds"] is None
    assert audited(min_ratio=0.8)["holds"] is False
    assert sum(x["rows"] for x in found["groups"]) == found["rows"] == len(FRAME)


def test_no_limit_holds_without_the_place():
    frame = applicants(8_000, gap=0.0)
    assert audited(frame, min_ratio=0.8)["holds"] is True
    found = audited(frame, min_ratio=0.8, place=None, by="half")
    assert [x["holds"] for x in (found, *found["periods"])] == [None] * 3
    assert list(found["groups"][0]["estimators"]) == ["linear", "weighted"]
    assert "--place" in " ".join(found["summary"])


def test_counts_copies_and_periods():
    copies = FRAME.loc[FRAME.index.repeat(FRAME.w)]
    assert figures(audited(count="w")) == pytest.approx(figures(audited(copies, id="none")))
    thrice = pd.concat([FRAME.assign(who=FRAME.index)] * 3)
    assert figures(audited(thrice, id="who")) == pytest.approx(figures(audited()), abs=0.005)
    first = audited(by="half")["periods"][0]
    assert figures(first) == pytest.approx(figures(audited(FRAME[FRAME.half == "H1"])))


def test_a_group_that_the_chances_say_little_of_never_leads():
    faint = np.random.default_rng(0).uniform(0, 0.06, len(FRAME))
    frame = FRAME.assign(**FRAME[NAMES].mul(1 - faint, axis=0), d=faint)
    found = audited(frame, probabilities="a,b,c,d", min_ratio=0.3)
    assert found["groups"][3]["effective_rows"] < 5 < 60 < found["groups"][3]["rows"]
    assert found["reference"] != "d"
    assert found["holds"] is None


def test_a_dozen_rows_break_no_limit():
    for start in range(0, 120, 12):
        frame = applicants(120, gap=0.0).iloc[start : start + 12]
        frame = frame.assign(d=0.01 * frame.a, a=0.99 * frame.a)
        found = audited(frame, probabilities="a,b,c,d", place=None, min_ratio=0.8)
        assert found["holds"] is None
        assert found["groups"][3]["selection_rate"] is None


WRITTEN = {
    "percent": lambda f: f.assign(**100 * f[NAMES]),
    "percent signs": lambda f: f.assign(**f[NAMES].map("{:.4%}".format)),
    "lost zeros": lambda f: f.assign(zip=f.zip.where(f.half == "H1", f.zip.str.lstrip("0"))),
    "empty for 0": lambda f: f.assign(**f[NAMES].mask(f[NAMES] < 1e-6)),
    "whole percent": lambda f: f.assign(**(100 * f[NAMES]).round()),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_chances_as_users_write_them(form, tmp_path):
    WRITTEN[form](FRAME).to_csv(tmp_path / "a.csv", index=False)
    found, slack = audited(tmp_path / "a.csv"), 2e-3 if form == "whole percent" else 1e-5
    assert figures(found) == pytest.approx(figures(audited()), abs=slack)
    assert not found["warnings"]


def test_what_the_columns_leave_over_is_a_group():
    with pytest.warns(AlphaFairWarning, match="all others"):
        found = audited(probabilities=["a", "b"])
    assert found["groups"][2]["name"] == "all others"
    assert figures(found) == pytest.approx(figures(audited()))


def changed(**cells):
    frame = FRAME.copy()
    frame.loc[6, list(cells)] = list(cells.values())
    return frame


@pytest.mark.parametrize("cells", [{"a": np.nan}, {"zip": ""}, {"a": 0, "b": 0, "c": 0}])
def test_rows_without_chances_are_refused_or_dropped(cells):
    frame = changed(**{"a": 0.8, "b": 0.1, "c": 0.1} | cells)
    with pytest.raises(AlphaFairError, match=r"(?s)row 7.*--drop-blanks"):
        audited(frame)
    found = audited(frame, drop_blanks=True)
    assert figures(found) == pytest.approx(figures(audited(FRAME.drop(6))))


@pytest.mark.parametrize(
    ("frame", "options", "cause"),
    [
        (changed(a=45), {}, "'45' in row 7.*no chance"),
        (changed(a=0.9, b=0.9, c=0), {}, "add up to 1.8"),
        (changed(a=0.002, b=0.003, c=0.005).pipe(WRITTEN["percent"]), {}, "all in percent"),
        (changed(zip="2.5025E+10"), {}, "cut short"),
        (FRAME.assign(zip="MA"), {}, "one place only"),
        (FRAME.assign(zip=FRAME.index), {}, "do not vary enough"),
        (FRAME.assign(**FRAME.groupby("zip")[NAMES].transform("mean")), {}, "do not vary enough"),
        (FRAME, {"reference": "z"}, "one of 'a', 'b', 'c'"),
        (FRAME, {"each": "half"}, "a run of their own"),
        (FRAME, {"within": "half"}, "--within"),
        (FRAME, {"criterion": "calibration"}, "own group"),
        (FRAME, {"probabilities": None, "group": "g"}, "Add --probabilities"),
        (FRAME, {"probabilities": "a,a,b"}, "named twice"),
    ],
)
def test_refusals_name_the_cause(frame, options, cause):
    with pytest.raises(AlphaFairError, match=cause):
        audited(frame, **options)


@pytest.mark.parametrize("work", [alphafair.repair, alphafair.frontier])
def test_no_repair_is_fitted_on_chances(work):
    with pytest.raises(AlphaFairError, match="true group"):
        work(FRAME, criterion="impact_ratio", **COLUMNS)


def test_a_blind_wrapper_is_checked_and_one_that_reads_groups_or_chances_is_not():
    def fitted(**options):
        columns = {"score": "score", "label": "y", "group": "g", "lines": 6, "force": True}
        return alphafair.repair(FRAME, criterion="selection_rate", **columns, **options).tree

    new, tree = applicants(seed=1).drop(columns="g"), fitted(blind=True, features="x")
    result = alphafair.audit(new, **COLUMNS, wrapper=tree)
    found = result.to_dict()
    repaired = new.assign(score=tree.wrapper_.transform(new[["x"]], new.score.to_numpy(), None))
    assert figures(found["after"], "tpr") == pytest.approx(figures(audited(repaired), "tpr"))
    change = found["change"]["selection_rate"]
    true = alphafair.audit(applicants(seed=1), wrapper=tree).to_dict()["change"]["selection_rate"]
    assert change["low"] < true["value"] < change["high"]
    gaps = [side["gaps"]["selection_rate"]["value"] for side in (found, found["after"])]
    assert change["value"] == pytest.approx(gaps[1] - gaps[0])
    assert "within-place" in result.to_html()
    with pytest.raises(AlphaFairError, match="reads each row's group"):
        audited(new, wrapper=fitted())
    with pytest.raises(AlphaFairError, match="rules read these chances"):
        audited(new, wrapper=fitted(blind=True, features="b"))


def test_each_threshold_has_its_own_estimates():
    cuts = audited(threshold=[0.3, 0.5])["thresholds"]
    wide, usual = figures(cuts[1], "selection_rate"), figures(audited(), "selection_rate")
    assert wide[:, 0] == pytest.approx(usual[:, 0])
    assert (wide[:, 1] < usual[:, 1]).all()
