import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from synthetic import make_rows, naive_gap

from alphafair import AlphaFairError, AlphaFairWarning, AlphaTree
from alphafair.criteria import CVaR, StatisticalParity

ROWS = make_rows(n=3000, bias=2)
X, Y, SCORES = ROWS.features, ROWS.labels, ROWS.scores
SEX = np.array(["F", "M"])[ROWS.groups]
GIVEN = {"scores": SCORES, "sensitive_features": SEX}


def repaired(X=X, y=Y, options=(), sample_weight=None, **changes):
    given = GIVEN | changes
    tree = AlphaTree("eoo", **dict(options)).fit(X, y, sample_weight=sample_weight, **given)
    return tree.transform(X, **given)


@pytest.fixture(scope="module")
def tree():
    return AlphaTree(criterion="eoo").fit(X, Y, **GIVEN)


@pytest.fixture(scope="module")
def fair(tree):
    return tree.transform(X, **GIVEN)


def test_fit_transform_save_and_load(tree, fair, tmp_path):
    assert fair.shape == (3000,)
    assert tree.gap_ == pytest.approx(naive_gap("eoo", ROWS, fair))
    assert tree.gap_ <= 0.02
    assert (tree.predict(X, **GIVEN) == (fair > 0.5)).all()
    tree.save(tmp_path / "w.json")
    for twin in (AlphaTree.load(tmp_path / "w.json"), pickle.loads(pickle.dumps(tree))):
        assert (twin.transform(X, **GIVEN) == fair).all()
        assert twin.rules() == tree.rules()
    assert "nurse" in tree.rules()


def test_a_row_gets_the_same_score_alone_shuffled_and_with_other_columns(tree, fair):
    order = np.random.default_rng(0).permutation(3000)
    shuffled = X.iloc[order, ::-1].assign(extra=1)
    found = tree.transform(shuffled, scores=SCORES[order], sensitive_features=SEX[order])
    assert (found == fair[order]).all()
    for i in range(20):
        alone = tree.transform(X[i : i + 1], scores=SCORES[[i]], sensitive_features=SEX[[i]])
        assert alone[0] == fair[i]
    assert len(tree.transform(X[:0], scores=[], sensitive_features=[])) == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"y": np.where(Y, "Yes", "no")},
        {"y": np.where(Y, 1, -1)},
        {"y": Y.astype(float).tolist()},
        {"y": np.where(Y, "hired", "rejected"), "options": {"positive": "hired"}},
        {"sensitive_features": pd.Series(SEX, dtype="category", name="sex")},
        {"sensitive_features": pd.array(1 - ROWS.groups, dtype="Int64")},
        {"X": X.assign(sex=SEX), "sensitive_features": None, "options": {"sensitive": "sex"}},
        {
            "X": X.assign(age=20 + 9 * ROWS.groups),
            "sensitive_features": None,
            "options": {"sensitive": "age:25"},
        },
        {"X": X.to_numpy()},
        {"X": X.astype({"hours": "Int64", "job": "category"})},
        {"X": X.assign(job=pd.factorize(X.job, sort=True)[0]), "options": {"categorical": "job"}},
        {"X": X.assign(hours=pd.Timestamp("2024-01-01") + pd.to_timedelta(X.hours, unit="D"))},
        {"X": X.assign(hours=X.hours.astype(object).fillna("?"), income=X.income.astype(str))},
        {"X": X.assign(hours=pd.to_timedelta(X.hours, unit="h"))},
        {"X": {"hours": X.hours.set_axis(X.index[::-1]), "income": X.income, "job": X.job}},
        {"X": X.to_dict("records"), "options": {"categorical": [False, False, True]}},
        {"scores": SCORES[:, None]},
        {"scores": SCORES.astype(np.float32)},
        {"sample_weight": np.full(3000, 100.0)},
    ],
    ids=lambda changes: ",".join(changes),
)
def test_other_spellings_of_the_same_data_give_the_same_result(changes, fair):
    assert repaired(**changes) == pytest.approx(fair, abs=1e-5)


def test_dates_stay_dates_in_rules_files_and_new_rows(fair, tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(X.hours, unit="D")
    AlphaTree("eoo").fit(X.assign(hours=days.dt.date), Y, **GIVEN).save(tmp_path / "w.json")
    tree = AlphaTree.load(tmp_path / "w.json")
    assert "hours is after 2024-01-3" in tree.rules()
    for spelled in (days, days.dt.strftime("%Y-%m-%d")):
        assert tree.transform(X.assign(hours=spelled), **GIVEN) == pytest.approx(fair)
    for unclear in ("01/02/2024", 45307, 2024):
        with pytest.raises(AlphaFairError, match=r"'hours' holds .* date"):
            tree.transform(X.assign(hours=unclear), **GIVEN)
    with pytest.raises(AlphaFairError, match="'income' holds dates"):
        tree.transform(X.assign(hours=days, income=days), **GIVEN)


def test_true_is_one_and_false_is_zero():
    flags = {"X": pd.DataFrame({"nurse": X.job == "nurse"}), "sensitive_features": SEX == "F"}
    numbers = {name: values.astype(float) for name, values in flags.items()}
    for fitted_on in (flags, numbers):
        tree = AlphaTree("eoo").fit(y=Y, scores=SCORES, **fitted_on)
        assert len(set(tree.apply(**flags))) == 4
        assert (tree.apply(**flags) == tree.apply(**numbers)).all()


def test_columns_really_named_x0_are_matched_by_name(fair):
    table = X.set_axis(["x0", "x1", "x2"], axis=1)
    tree = AlphaTree("eoo").fit(table, Y, **GIVEN)
    assert (tree.transform(table.iloc[:, ::-1], **GIVEN) == fair).all()


def test_groups_given_apart_are_not_reread_from_x():
    table = X.assign(sex=ROWS.groups)
    tree = AlphaTree("eoo").fit(table, Y, scores=SCORES, sensitive_features=1 - table.sex)
    with pytest.raises(AlphaFairError, match="pass sensitive_features="):
        tree.transform(table, scores=SCORES)


def test_a_float32_score_at_the_threshold_is_not_above_it():
    tree = AlphaTree(threshold=0.3, iterations=0).fit(None, Y, scores=SCORES)
    assert tree.predict(None, scores=np.float32([0.3, 0.31])).tolist() == [0, 1]


def test_a_recoded_category_is_refused_and_unnamed_groups_in_a_composition_are_warned_of(tree):
    with pytest.raises(AlphaFairError, match="'job' holds '1', and never"):
        tree.transform(X.assign(job=1), **GIVEN)
    with pytest.warns(AlphaFairWarning, match="same attribute"):
        tree.compose(AlphaTree().fit(X, Y, **GIVEN))


def test_a_composition_still_refuses_a_renamed_category(tree):
    renamed = X.assign(job=X.job.astype(str).replace("nurse", "carer"))
    with pytest.raises(AlphaFairError, match="'job' holds 'carer', and never 'nurse'"):
        tree.compose(tree).transform(renamed, **GIVEN)


def test_rows_of_weight_zero_play_no_part():
    tree = AlphaTree("eoo").fit(X, Y, sample_weight=np.arange(3000) < 2000, **GIVEN)
    fewer = AlphaTree("eoo").fit(
        X[:2000], Y[:2000], scores=SCORES[:2000], sensitive_features=SEX[:2000]
    )
    assert (tree.transform(X, **GIVEN) == fewer.transform(X, **GIVEN)).all()


def test_without_features_or_groups():
    by_group = AlphaTree("eoo").fit(None, Y, **GIVEN)
    assert set(by_group.apply(None, sensitive_features=SEX)) == {0, 1}
    assert AlphaTree().fit(X, Y, scores=SCORES).groups_ == ("all rows",)


def test_missing_is_not_zero_and_an_unseen_category_goes_with_the_rest():
    kind = np.arange(3000) % 3
    table = pd.DataFrame({"debt": np.array([0, np.nan, 5])[kind], "job": X.job})
    y = np.random.default_rng(0).random(3000) < np.where(kind == 1, 0.8, 0.2) + 0.19 * (
        X.job == "nurse"
    )
    tree = AlphaTree().fit(table, y, scores=np.full(3000, 0.5))
    new = pd.DataFrame({"debt": ["0", None, "?", "0"], "job": ["smith"] * 3 + ["pilot"]})
    zero, blank, question_mark, unseen = tree.transform(new, scores=np.full(4, 0.5))
    assert zero == unseen < 0.3 < 0.7 < blank == question_mark


def test_unknown_groups_can_be_left_unchanged_and_marked(tree):
    sex = np.where(np.arange(3000) < 5, "X", SEX)
    with pytest.raises(AlphaFairError, match=r"X' \(5 rows\)"):
        tree.transform(X, scores=SCORES, sensitive_features=sex)
    allowed = {"sensitive_features": sex, "allow_unknown_groups": True}
    assert (tree.transform(X, scores=SCORES, **allowed)[:5] == SCORES[:5]).all()
    assert ((tree.apply(X, **allowed) == -1) == (sex == "X")).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scores": SCORES * 100}, "--score-range"),
        ({"scores": np.r_[SCORES[:-1], np.nan]}, "missing in row 3,000"),
        ({"scores": np.c_[1 - SCORES, SCORES]}, r"\[:, 1\]"),
        ({"y": Y[1:]}, "2,999 rows"),
        ({"y": np.arange(3000) % 3}, "3 values: '0', '1', '2'"),
        ({"y": np.where(Y, 2, 1)}, "positive="),
        ({"y": np.r_[np.nan, Y[1:]]}, "missing in row 1"),
        ({"sample_weight": np.r_[-1, np.ones(2999)]}, "negative"),
        ({"X": X.assign(hours=np.inf)}, "'hours' is infinite"),
        ({"X": pd.concat([X, X.job], axis=1)}, "two columns named 'job'"),
        ({"X": np.zeros((3000, 2001), dtype=np.int8)}, "limit is 2,000"),
        ({"options": {"method": "bold"}}, "guarded, conservative, audacious"),
        ({"options": {"sensitive": "job"}}, "not both"),
        ({"X": None, "options": {"proxy": True}}, "predicted from features"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(AlphaFairError, match=message):
        repaired(**changes)


def test_too_many_categories_are_refused():
    towns = pd.DataFrame({"town": [f"t{i // 2}" for i in range(20_002)]})
    with pytest.raises(AlphaFairError, match="10,001 categories"):
        AlphaTree().fit(towns, np.arange(20_002) % 2, scores=np.full(20_002, 0.5))


def test_transform_says_what_it_lacks(tree):
    with pytest.raises(AlphaFairError, match="Missing columns: 'hours', 'job'"):
        tree.transform(X[["income"]], **GIVEN)
    with pytest.raises(AlphaFairError, match="sensitive_features="):
        tree.transform(X, scores=SCORES)
    with pytest.raises(NotFittedError):
        AlphaTree().transform(X, scores=SCORES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scores": 1 - SCORES}, "wrong way"),
        ({"X": X.assign(row=np.arange(3000))}, "'row' looks like an ID"),
        ({"X": X.assign(name=[f"p{i}" for i in range(3000)])}, "'name' looks like an ID"),
        ({"X": X.assign(paid=Y * SCORES)}, "'paid' all but gives the label away"),
        ({"X": X.assign(state=np.where(Y, "a", X.job))}, "'state' all but gives"),
    ],
)
def test_doubtful_input_is_warned_of(changes, message):
    with pytest.warns(AlphaFairWarning) as caught:
        repaired(**changes)
    assert any(message in str(warning.message) for warning in caught)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["guarded", "conservative", "audacious"])
def test_certain_scores_and_a_nearly_unique_amount_pass_quietly(method):
    table = X.assign(pay=np.random.default_rng(0).integers(10**6, size=3000))
    given = GIVEN | {"scores": np.r_[0, 1, SCORES[2:]]}
    assert np.isfinite(
        AlphaTree(method=method).fit(table, Y, **given).transform(table, **given)
    ).all()


methods = st.sampled_from(["guarded", "conservative", "audacious"])


@settings(max_examples=10)
@given(methods, methods, st.sampled_from(["sex", "town"]), st.integers(0, 100))
def test_a_composed_tree_equals_the_two_in_turn(tmp_path_factory, one, other, sensitive, seed):
    rows, second_rows, new = (make_rows(seed + i, n=1500) for i in range(3))
    for part in (rows, second_rows, new):
        part.features["sex"], part.features["town"] = part.groups, np.arange(1500) % 3
    first = AlphaTree(method=one, iterations=8, sensitive="sex", categorical="town")
    first.fit(rows.features, rows.labels, scores=rows.scores)
    second = AlphaTree(method=other, iterations=8, sensitive=sensitive, categorical="town")
    second.fit(second_rows.features, second_rows.labels, scores=second_rows.scores)
    path = tmp_path_factory.mktemp("composed") / "w.json"
    first.compose(second).save(path)
    in_turn = second.transform(
        new.features, scores=first.transform(new.features, scores=new.scores)
    )
    assert AlphaTree.load(path).transform(new.features, scores=new.scores) == pytest.approx(in_turn)


def test_a_tree_composed_with_itself_asks_nothing_twice(tree):
    twice = tree.compose(tree)
    assert twice.rules().count("nurse") == tree.rules().count("nurse")
    assert (
        twice.apply(X, sensitive_features=SEX).max() == tree.apply(X, sensitive_features=SEX).max()
    )


@pytest.mark.parametrize("method", ["conservative", "audacious"])
def test_a_paper_form_tree_inverts_to_the_clipped_scores(method):
    tree = AlphaTree(method=method).fit(X, Y, **GIVEN)
    back = tree.inverse_transform(X, scores=tree.transform(X, **GIVEN), sensitive_features=SEX)
    assert back == pytest.approx(np.clip(SCORES, expit(-1), expit(1)))


def test_a_flat_leaf_cannot_be_inverted():
    scores = np.full(100, 0.9)
    tree = AlphaTree(method="audacious").fit(None, np.arange(100) % 2, scores=scores)
    with pytest.raises(AlphaFairError, match="α = 0"):
        tree.inverse_transform(None, scores=scores)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_in_a_pipeline_with_set_output(fair, output):
    pytest.importorskip(output)
    tree = AlphaTree("eoo", sensitive="sex")
    table = X.assign(sex=SEX)
    with sklearn.config_context(enable_metadata_routing=True):
        tree.set_fit_request(scores=True).set_transform_request(scores=True)
        pipeline = make_pipeline("passthrough", tree).set_output(transform=output)
        found = pipeline.fit_transform(table, Y, scores=SCORES)
        assert list(found.columns) == ["fair_score"]
        assert (found["fair_score"].to_numpy() == fair).all()
        assert pipeline.transform(table, scores=SCORES).equals(found)
    assert tree.predict(table, scores=SCORES).shape == (3000,)
    assert (tree.n_features_in_, list(tree.feature_names_in_)) == (4, list(table.columns))


RACE = np.where((X.income > 0) ^ (np.arange(3000) % 4 == 0), "a", "b")
WITH_GROUPS = X.assign(sex=SEX, race=RACE)


def spread(decisions, groups, among=slice(None)):
    return np.ptp(pd.Series(decisions[among]).groupby(groups[among]).mean().to_numpy())


def test_several_criteria_hold_for_each_attribute_however_the_groups_are_given():
    tree = AlphaTree(["eoo", "fpr"], tolerance=[0.03, 0.06], each=["sex", "race"], trees=3)
    decisions = tree.fit(WITH_GROUPS, Y, scores=SCORES).predict(WITH_GROUPS, scores=SCORES)
    for groups in (SEX, RACE):
        assert spread(decisions, groups, Y) <= 0.03
        assert spread(decisions, groups, ~Y) <= 0.06
    assert tree.apply(WITH_GROUPS).shape == (3000, len(tree.wrapper_.trees))
    # Unnamed, and in another order than that of the attributes.
    given = {"scores": SCORES, "sensitive_features": np.c_[RACE, SEX]}
    apart = clone(tree).set_params(each=0).fit(X, Y, **given)
    assert (apart.predict(X, **given) == decisions).all()


def test_a_blind_tree_needs_no_groups_and_no_labels(tmp_path):
    tree = AlphaTree("selection_rate", tolerance=0.05, sensitive="race", blind=True)
    tree.fit(X.assign(race=RACE), scores=expit(logit(SCORES) + X.income)).save(tmp_path / "w.json")
    for each in (tree, AlphaTree.load(tmp_path / "w.json")):
        assert spread(each.predict(X, scores=expit(logit(SCORES) + X.income)), RACE) <= 0.05
    with pytest.raises(AlphaFairError, match="needs outcomes"):
        AlphaTree("eoo").fit(X, **GIVEN)


def test_select_sets_the_threshold_and_the_ratio_follows_who_is_harmed():
    tree = AlphaTree("impact_ratio", select=0.7, min_ratio=0.9, adverse=True).fit(X, Y, **GIVEN)
    decisions = tree.predict(X, **GIVEN)
    assert (tree.threshold_ < SCORES).mean() == 0.7
    assert decisions.mean() == pytest.approx(0.7, abs=0.0025)
    spared = pd.Series(1 - decisions).groupby(SEX).mean()
    assert spared.min() / spared.max() >= 0.9
    with pytest.raises(AlphaFairError, match="only one of the two"):
        AlphaTree("eoo", select=0.7, threshold=0.3).fit(X, Y, **GIVEN)


def test_costly_false_positives_select_fewer(fair):
    assert (repaired(options={"costs": (4, 1)}) > 0.5).mean() < (fair > 0.5).mean() - 0.1


@pytest.mark.parametrize(
    "parameters",
    [
        {"criterion": "eoo,fpr", "tolerance": [0.03, 0.05], "iterations": 3, "costs": (1.0, 2.0)},
        {"criterion": "impact_ratio", "min_ratio": 0.9, "select": 0.3, "adverse": True},
        {"criterion": CVaR(beta=0.5), "trees": 2, "blind": True, "threshold": 0.4},
        {"criterion": StatisticalParity(0.03, positives_only=True), "clip": 2.0},
    ],
)
def test_a_loaded_tree_has_the_parameters_that_it_was_saved_with(parameters, tmp_path):
    tree = AlphaTree(**parameters).fit(X[["job"]], Y, **GIVEN)
    tree.save(tmp_path / "w.json")
    assert AlphaTree.load(tmp_path / "w.json").get_params() == tree.get_params()
