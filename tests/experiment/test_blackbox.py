import pickle

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from alphafair.experiment.blackbox import BlackBox, model_inputs


def test_rows_in_date_order_do_not_reverse_the_calibrated_scores():
    # As the rate drifts, an unshuffled fold holds out one period's negatives, another's positives.
    inputs = pd.DataFrame({"day": np.linspace(0, 1, 1000)})
    labels = (np.random.default_rng(0).random(1000) < 0.1 + 0.7 * inputs["day"]).to_numpy(int)
    forest = pickle.dumps(RandomForestClassifier(5, max_depth=4))
    model = BlackBox(forest, 5).train(inputs, labels, seed=1)
    assert roc_auc_score(labels, model.predict_proba(inputs)[:, 1]) > 0.7


def test_a_model_sees_dates_as_days_and_a_blank_as_missing():
    dates = pd.to_datetime(["2023-12-31 00:00", "2024-01-01 00:00", "2024-02-01 12:00", None])
    features = pd.DataFrame({"applied": dates.as_unit("s")})
    days = model_inputs(features, None, 0)["x0"]
    np.testing.assert_array_equal(days - days[0], [0, 1, 32.5, np.nan])
    assert features["applied"].dtype.kind == "M"
