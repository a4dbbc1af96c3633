import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import dok_array, issparse, lil_array
from scipy.special import expit
from sklearn.base import clone
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from synthetic import make_rows, naive_gap

from alphafair import AlphaFairError, AlphaTree, FairWrapper


class FirstColumn:
    """A black box with nothing but predict_proba, for tables of any width."""

    def __repr__(self):
        return "FirstColumn()"

    def predict_proba(self, X):
        table = X.toarray() if issparse(X) else np.asarray(X)
        scores = expit(np.nan_to_num(pd.to_numeric(table[:, 0], errors="coerce").astype(float)))
        return np.c_[1 - scores, scores]


@pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning", "ignore::RuntimeWarning")
@parametrize_with_checks([FairWrapper(FirstColumn())])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


ROWS = make_rows(n=3000, bias=2)
X = pd.DataFrame({"seen": np.log(ROWS.scores / (1 - ROWS.scores)), "income": ROWS.features.income})
WITH_SEX = X.assign(sex=ROWS.groups)
Y = np.where(ROWS.labels, "paid", "late")


class FittedOnce(LogisticRegression):
    def fit(self, X, y):
        assert not hasattr(self, "coef_"), "the black box was refitted"
        return super().fit(X, y)


@pytest.fixture(scope="module")
def model():
    return FittedOnce().fit(X, Y)


def test_it_is_an_alpha_tree_on_the_models_scores(model):
    wrapper = FairWrapper(model, criterion="eoo", sensitive="sex").fit(WITH_SEX, Y)
    given = {"scores": model.predict_proba(X)[:, 1], "sensitive_features": ROWS.groups}
    expected = AlphaTree("eoo").fit(X, ROWS.labels, **given).transform(X, **given)
    assert (wrapper.predict_proba(WITH_SEX.iloc[:, ::-1].assign(extra=0))[:, 1] == expected).all()
    assert naive_gap("eoo", ROWS, wrapper.predict(WITH_SEX) == "paid") <= 0.02


def test_decisions_follow_the_threshold(model):
    wrapper = FairWrapper(model, criterion="fpr", sensitive="sex", threshold=0.3).fit(WITH_SEX, Y)
    paid = wrapper.predict(WITH_SEX) == "paid"
    assert (paid == (wrapper.predict_proba(WITH_SEX)[:, 1] > 0.3)).all()
    assert naive_gap("fpr", ROWS, paid) <= 0.02


def test_clones_and_cross_validation_never_refit_the_model(model):
    wrapper = FairWrapper(model, criterion="eoo", sensitive="sex")
    assert clone(wrapper).model is model
    accuracy = cross_validate(wrapper, WITH_SEX, Y, cv=3, error_score="raise")["test_score"]
    assert accuracy.mean() == pytest.approx(wrapper.fit(WITH_SEX, Y).score(WITH_SEX, Y), abs=0.02)
    assert naive_gap("eoo", ROWS, cross_val_predict(wrapper, WITH_SEX, Y, cv=3) == "paid") < 0.06
    search = GridSearchCV(wrapper, {"tolerance": [0.01, 0.3]}, cv=2).fit(WITH_SEX, Y)
    assert search.best_params_ == {"tolerance": 0.3}


def test_in_a_pipeline_with_named_or_routed_groups():
    scaler = StandardScaler().set_output(transform="pandas")
    model = FittedOnce().fit(scaler.fit_transform(X), Y)
    named = make_pipeline(clone(scaler), FairWrapper(model, criterion="eoo", sensitive="sex"))
    expected = named.fit(WITH_SEX, Y).predict(WITH_SEX)
    with sklearn.config_context(enable_metadata_routing=True):
        wrapper = FairWrapper(model, criterion="eoo").set_fit_request(sensitive_features=True)
        routed = clone(make_pipeline(scaler, wrapper.set_predict_request(sensitive_features=True)))
        routed.fit(X, Y, sensitive_features=ROWS.groups)
        assert (routed.predict(X, sensitive_features=ROWS.groups) == expected).all()


def test_with_a_proxy_new_rows_need_no_sensitive_column(model):
    wrapper = FairWrapper(model, criterion="eoo", sensitive="sex", proxy=True).fit(WITH_SEX, Y)
    assert (wrapper.predict_proba(X) == wrapper.predict_proba(WITH_SEX)).all()


def test_a_model_that_does_not_fit_the_job_is_named(model):
    with pytest.raises(AlphaFairError, match="never refitted"):
        FairWrapper(model).set_params(model__C=0.001)
    with pytest.raises(AlphaFairError, match="use AlphaTree"):
        FairWrapper(object()).fit(X, Y)
    with pytest.raises(AlphaFairError, match="model's classes are 'late', 'paid'"):
        FairWrapper(model).fit(X, ROWS.labels)


@pytest.mark.parametrize(
    "tuned",
    [
        TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2),
        make_pipeline(
            StandardScaler(), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
        ),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2, pos_label=False),
        FixedThresholdClassifier(
            LogisticRegression(), threshold=-1.0, response_method="decision_function"
        ),
        FixedThresholdClassifier(KNeighborsClassifier(5), threshold=0.4),
    ],
    ids=["tuned", "in a pipeline", "for the other class", "on a decision function", "at a tie"],
)
def test_a_tuned_model_keeps_its_own_decisions_unless_a_threshold_is_given(tuned):
    tuned = FrozenEstimator(clone(tuned).fit(X, ROWS.labels))
    wrapper = FairWrapper(tuned, iterations=0, sensitive="sex").fit(WITH_SEX, ROWS.labels)
    assert (wrapper.predict(WITH_SEX) == tuned.predict(X)).all()
    halves = wrapper.set_params(threshold=0.5).fit(WITH_SEX, ROWS.labels).predict(WITH_SEX)
    assert (halves == (tuned.predict_proba(X)[:, 1] > 0.5)).all()
    assert (halves != tuned.predict(X)).any()


@pytest.mark.parametrize("container", [list, np.array, pd.Series])
def test_round_a_text_pipeline(container):
    texts = container([f"grade{round(seen * 5) + 50} word" for seen in X.seen])
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, Y)
    given = {"sensitive_features": ROWS.groups}
    wrapper = FairWrapper(model, criterion="sp").fit(texts, Y, **given)
    assert naive_gap("sp", ROWS, model.predict_proba(texts)[:, 1]) > 0.1
    assert naive_gap("sp", ROWS, wrapper.predict_proba(texts, **given)[:, 1]) <= 0.0201


def test_polars_frames_and_sparse_arrays_give_what_pandas_gives(model):
    polars = pytest.importorskip("polars")
    wrapper = FairWrapper(model, criterion="eoo", sensitive="sex")
    expected = wrapper.fit(WITH_SEX, Y).predict_proba(WITH_SEX)
    frame = polars.from_pandas(WITH_SEX)
    found = wrapper.fit(frame, Y).predict_proba(frame[["sex", "income", "seen"]])
    assert found == pytest.approx(expected)
    given = {"sensitive_features": ROWS.groups}
    wrapper = FairWrapper(LogisticRegression().fit(X.to_numpy(), Y), criterion="eoo")
    for sparse in (dok_array(X.to_numpy()), lil_array(X.to_numpy())):
        found = wrapper.fit(sparse, Y, **given).predict_proba(sparse, **given)
        assert found == pytest.approx(expected)


def test_its_own_parameters_can_be_set_again(model):
    wrapper = FairWrapper(make_pipeline(StandardScaler(), model), criterion="eoo")
    assert wrapper.set_params(**wrapper.get_params()) is wrapper
    assert FairWrapper(None).set_params(**wrapper.get_params()).model is wrapper.model


def test_a_global_choice_of_output_leaves_it_alone(model):
    with sklearn.config_context(transform_output="pandas"):
        fitted = FairWrapper(model, sensitive="sex").fit(WITH_SEX, Y)
        assert type(fitted.predict(WITH_SEX)) is np.ndarray


def test_without_labels_a_share_is_selected_from_each_group(model):
    wrapper = FairWrapper(model, criterion="selection_rate", each="sex", select=0.2).fit(WITH_SEX)
    paid = wrapper.predict(WITH_SEX) == "paid"
    assert paid.mean() == pytest.approx(0.2, abs=0.0025)
    assert naive_gap("selection_rate", ROWS, paid) <= 0.02


@pytest.mark.parametrize("kind", ["fixed", "tuned", "named"])
def test_the_first_class_can_be_the_positive_one(kind):
    random = np.random.default_rng(0)
    group, ill = random.integers(2, size=3_000), random.random(3_000) < 0.3
    X, y = (random.normal(size=3_000) + ill * (1 + group))[:, None], np.where(ill, "ill", "well")
    model, keywords = LogisticRegression(), {}
    if kind == "fixed":
        model = FixedThresholdClassifier(model, threshold=0.3, pos_label="ill")
    elif kind == "tuned":
        model = TunedThresholdClassifierCV(
            model, scoring=make_scorer(f1_score, pos_label="ill"), cv=2, thresholds=10
        )
    else:
        keywords = {"positive": "ill"}
    fair = FairWrapper(model.fit(X, y), criterion="eoo", **keywords)
    found = fair.fit(X, y, sensitive_features=group).predict(X, sensitive_features=group) == "ill"
    assert np.ptp([found[ill & (group == each)].mean() for each in (0, 1)]) <= 0.02
    chances = fair.predict_proba(X, sensitive_features=group)[:, 0]
    assert np.array_equal(chances > fair.tree_.threshold_, found)


@pytest.mark.parametrize("kind", ["dicts", "tokens"])
def test_a_pipeline_may_take_dicts_or_tokens(kind):
    random = np.random.default_rng(0)
    group, y = random.integers(2, size=(2, 600))
    levels = random.poisson(2 + y * (2 + 2 * group))
    X, reader = [["word"] * (1 + level) for level in levels], CountVectorizer(analyzer=list)
    if kind == "dicts":
        X, reader = [{"level": n, f"tag{n % 3}": 1} for n in levels], DictVectorizer()
    model = make_pipeline(reader, LogisticRegression()).fit(X, y)
    fair = FairWrapper(model, criterion="sp").fit(X, y, sensitive_features=group)
    chances = fair.predict_proba(X, sensitive_features=group)
    assert abs(chances[group == 0, 1].mean() - chances[group == 1, 1].mean()) <= 0.021
    assert np.allclose(fair.predict_proba(X[:1], sensitive_features=group[:1]), chances[:1])
