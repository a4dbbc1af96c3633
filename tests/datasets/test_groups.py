"""dataset.groups and dataset.rows, on the bundled data."""

import numpy as np
import pandas as pd
import pytest

from alphafair.datasets import load_acs_sample, load_adult, load_german
from alphafair.datasets.dataset import BUNDLED
from alphafair.errors import AlphaFairError


def test_groups_intersect_and_the_other_columns_become_features():
    raw, data = pd.read_csv(BUNDLED / "adult.csv.gz"), load_adult(groups=["race", "age:40"])
    sizes = dict(zip(data.grouping.names, np.bincount(data.groups), strict=True))
    assert len(sizes) == 8
    rare = raw["race"].isin(["Other", "Amer-Indian-Eskimo"])
    assert sizes["race = other & age ≥ 40"] == (rare & (raw["age"] >= 40)).sum()
    assert {"sex", "race", "age"} & set(data.features) == {"sex"}


def test_german_has_a_sex_only_if_asked():
    data = load_german(groups=["sex"])
    assert data.sensitive["sex"].value_counts().to_dict() == {"male": 690, "female": 310}
    assert "age" in data.features and "sex" not in load_german().features


def test_a_bare_age_is_cut_at_the_age_cuts():
    bare = load_acs_sample(groups=["sex", "age"], age_cuts=[30, 50])
    assert bare.identity == load_acs_sample(groups=["sex", "age:30,50"]).identity


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"groups": ["race"]}, "no column 'race'"),
        ({"groups": []}, "Name the sensitive columns"),
        ({"groups": ["sex"], "age_cuts": [30]}, "age_cuts needs age"),
    ],
)
def test_groups_that_cannot_be_made_are_refused(keys, said):
    with pytest.raises(AlphaFairError, match=said):
        load_german(**keys)


def test_a_sample_keeps_rows_whole_and_says_what_it_is():
    whole = load_german()
    part = whole.sample(300)
    assert part.title == "German Credit, sample of 300 rows" and part.checksum != whole.checksum
    assert whole.sample(300).identity == part.identity and whole.sample(1000) is whole
    first, second = (
        set(zip(data.features["credit_amount"], data.labels, data.groups, strict=True))
        for data in (part, whole)
    )
    assert len(part.labels) == 300 and first < second
