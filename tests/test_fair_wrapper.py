import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import issparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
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
