import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier
from synthetic import fit, make_rows


def test_the_proxy_predicts_as_scikit_learns_tree_does():
    rows = make_rows(n=3000)
    hours, income, job = (rows.features[name] for name in ("hours", "income", "job"))
    groups = np.where(hours.isna() | (job == "nurse"), 2, (income > 0.2) & (hours > 30))
    wrapper = fit(rows.but(groups=groups), method="audacious", proxy=True, iterations=1).wrapper
    peer = DecisionTreeClassifier(max_depth=8).fit(pd.get_dummies(rows.features), groups)
    new = make_rows(seed=1).features
    assert (wrapper.proxy.predict(new) == peer.predict(pd.get_dummies(new))).all()
    assert "group" not in wrapper.required_columns


def test_the_proxy_tells_neighbouring_dates_apart():
    rows = make_rows(n=620)
    days = pd.Series(pd.date_range("2020-03-01", "2020-03-31")).repeat(20).reset_index(drop=True)
    for first in range(11, 15):
        dated = rows.but(
            features=days.to_frame("day"), groups=1 * (days.dt.day >= first).to_numpy()
        )
        proxy = fit(dated, proxy=True, iterations=0).wrapper.proxy
        assert (proxy.predict(dated.features) == dated.groups).all()
