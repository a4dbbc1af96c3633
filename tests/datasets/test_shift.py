import pytest

from alphafair.datasets import shifted_arguments
from alphafair.errors import AlphaFairError

ACS = {"task": "mobility", "state": "TX", "year": 2016, "path": None}
LOCAL = ACS | {"path": "people.csv"}


@pytest.mark.parametrize(
    ("name", "arguments", "target", "expected"),
    [
        ("acs", ACS, 2018, ACS | {"year": 2018}),
        ("acs", ACS, "mi", ACS | {"state": "MI"}),
        ("acs", LOCAL, "MI:2018", ACS | {"state": "MI", "year": 2018}),
        ("acs", ACS, __file__, {"task": "mobility", "path": __file__}),
        ("acs_sample", {"year": 2015}, "2017", {"year": 2017}),
        ("file", {"path": "a.csv", "label": "y"}, __file__, {"path": __file__, "label": "y"}),
    ],
)
def test_targets(name, arguments, target, expected):
    assert shifted_arguments(name, arguments, target) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "target", "message"),
    [
        ("acs", LOCAL, 2018, "ambiguous"),
        ("acs", ACS, "Michigan", "a year, a state"),
        ("acs_sample", {}, "MI", "only to its other years"),
        ("bank", {}, 2018, "Give a local file"),
    ],
)
def test_a_target_that_would_be_a_guess_is_refused(name, arguments, target, message):
    with pytest.raises(AlphaFairError, match=message):
        shifted_arguments(name, arguments, target)
