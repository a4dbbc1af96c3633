import numpy as np
import pandas as pd
import pytest

from alphafair.data.grouping import all_combinations, find_groups, intersect, parse_group
from alphafair.errors import AlphaFairError


def groups_of(*specs, **columns):
    return find_groups(pd.DataFrame(columns), [parse_group(spec) for spec in specs])


def test_a_cut_belongs_to_the_upper_band():
    grouping, codes = groups_of("age:25,50", age=[24, 25, 25.5, 50])
    assert grouping.names == ("age < 25", "25 ≤ age < 50", "age ≥ 50")
    assert codes.tolist() == [0, 1, 1, 2]
    assert grouping.encode(pd.DataFrame({"age": ["60", "70"]})).tolist() == [2, 2]


@pytest.mark.parametrize(
    "values",
    [
        [10.0, 2.0],
        ["10", " 2.0"],
        ["010", "+2"],
        pd.array([10, 2], dtype="Int64"),
        pd.Categorical([10, 2], categories=[2, 7, 10]),
        np.array([10, 2], dtype=np.float32),
    ],
)
def test_a_code_is_the_same_however_it_arrives(values):
    grouping, _ = groups_of("g", g=[2, 10])
    assert grouping.encode(pd.DataFrame({"g": values})).tolist() == [1, 0]
    assert groups_of("g", g=values)[0] == grouping


def test_groupings_that_share_a_column_intersect_as_their_columns_do():
    random = np.random.default_rng(0)
    columns = {name: random.choice(list("xyz"), 20) for name in "abc"}
    parts = [groups_of("a", "b", **columns), groups_of("c", "b", **columns)]
    joint, codes = intersect(parts, 20)
    rows = list(zip(*columns.values(), strict=True))
    assert [joint.keys[code] for code in codes] == rows
    assert len(joint.keys) == len(set(rows))
    for grouping, groups in parts:
        assert (grouping.numbers_for(joint)[codes] == groups).all()
    first, second = (grouping for grouping, _ in parts)
    possible = [(a, b, c) for a, b in first.keys for c, also_b in second.keys if b == also_b]
    assert list(all_combinations([first, second]).keys) == possible


def test_case_and_spaces_do_not_make_a_group():
    grouping, codes = groups_of("sex", sex=["F", "f ", "F", "M"])
    assert (grouping.names, codes.tolist()) == (("sex = F", "sex = M"), [0, 0, 0, 1])


@pytest.mark.parametrize("glue", [",", " & b = "])
def test_intersections_are_never_confused(glue):
    grouping, codes = groups_of("a", "b", a=[f"x{glue}y", "x"], b=["z", f"y{glue}z"])
    assert len(set(codes)) == len(set(grouping.names)) == 2


def test_an_unknown_group_is_named_with_its_count_or_marked():
    grouping, _ = groups_of("sex", sex=["F", "M"])
    new = pd.DataFrame({"sex": ["X", "M", "X"]})
    with pytest.raises(AlphaFairError, match=r"'sex = X' \(2 rows\)"):
        grouping.encode(new)
    assert grouping.encode(new, allow_unknown=True).tolist() == [-1, 1, -1]


@pytest.mark.parametrize(
    ("spec", "values", "message"),
    [
        ("g", ["F", None, "", "M"], "blank in 2 rows, first in row 2"),
        ("g:25", [30, np.nan], "blank in row 2"),
        ("g:25", ["30", "old"], "'old' in row 2 .* not a number"),
        ("g:50,25", [1], "rising"),
        ("g:x", [1], "age:25,50"),
        ("h", [1], "Missing columns: 'h'"),
        ("g", np.arange(1000) % 50 + 18, "bands"),
        ("g", np.arange(1000) % 15 / 4, "bands"),
        ("g", [f"id{i}" for i in range(100)], "like an ID"),
        ("g", [f"town{i % 201}" for i in range(1000)], "limit is 200"),
    ],
)
def test_refusals(spec, values, message):
    with pytest.raises(AlphaFairError, match=message):
        groups_of(spec, g=values)


def test_fifty_states_under_their_codes_are_groups():
    assert len(groups_of("state", state=np.arange(1000) % 52 + 1)[0].keys) == 52
