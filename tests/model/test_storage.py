import json
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from synthetic import fit, make_rows, output

from alphafair.cli.main import main
from alphafair.criteria import EqualOpportunity, StatisticalParity
from alphafair.errors import AlphaFairError
from alphafair.model.file_schema import FORMAT_VERSION, WrapperFile
from alphafair.model.storage import (
    MAX_FILE_BYTES,
    MAX_NODES,
    dumps,
    load_wrapper,
    loads,
    save_wrapper,
)
from alphafair.reports.wrapper.text import rules_text

SAMPLES = Path(__file__).parents[1] / "samples"
SAMPLE = (SAMPLES / "wrapper_v1.json").read_bytes()
SAMPLE_2 = (SAMPLES / "wrapper_v2.json").read_bytes()
PEOPLE = pd.DataFrame(
    {
        "age": [20, 25, 40, 40, 40, 40],
        "hours": [50, 50, np.nan, 10, 10, 10],
        "job": ["nurse", "nurse", "smith", "nurse", None, "new"],
        "start": "2024-01-16",
    }
)


@pytest.mark.parametrize("method", ["guarded", "audacious"])
@pytest.mark.parametrize("proxy", [False, True])
def test_a_saved_wrapper_gives_identical_scores(method, proxy, tmp_path):
    rows, new = make_rows(), make_rows(seed=1)
    rows.features.loc[rows.labels & (np.arange(2000) % 3 == 0), ["job", "income"]] = None
    wrapper = fit(rows, "cvar", method, proxy=proxy).wrapper
    save_wrapper(wrapper, tmp_path / "w.json")
    loaded = load_wrapper(tmp_path / "w.json")
    assert all((output(loaded, part) == output(wrapper, part)).all() for part in (rows, new))
    assert dumps(loaded) == dumps(wrapper)


def normalised(schema):
    if not isinstance(schema, dict):
        return schema
    if "anyOf" in schema:  # msgspec's versions order a union's members differently
        schema = schema | {"anyOf": sorted(schema["anyOf"], key=json.dumps)}
    # A field that is itself called "title" has a dict for its value, and stays.
    prose = [key for key in ("title", "description") if isinstance(schema.get(key), str)]
    return {key: normalised(value) for key, value in schema.items() if key not in prose}


def test_the_stored_layout_changes_only_with_the_format_version():
    """A field of FitRecord, ColumnRoles, Constraint, Rate or Snapshot is a field of the file."""
    layout = normalised(msgspec.json.schema(WrapperFile)["$defs"])
    for loss in ("cvar", "calibration"):  # an audit judges these, and `loads` refuses them
        layout["Constraint"]["properties"]["kind"]["enum"].remove(loss)
        with pytest.raises(AlphaFairError, match="has no bound"):
            loads(edited(["fitted", "constraints", 0, "kind"], loss, SAMPLE_2), "w.json")
    pinned = (SAMPLES / f"layout_v{FORMAT_VERSION}.json").read_text(encoding="utf-8")
    assert json.dumps(layout, indent=1) == json.dumps(normalised(json.loads(pinned)), indent=1)


def test_format_1_opens_whole():
    wrapper = loads(SAMPLE, "sample")
    groups = wrapper.grouping.encode(PEOPLE)
    assert wrapper.leaves(PEOPLE, groups)[:, 0].tolist() == [0, 2, 2, 4, 6, 8]
    z = logit(0.8)
    expected = expit([z + 0.5, 1.5 * z - 0.25, 1.5 * z - 0.25, -1.0, z, 0.5 * z])
    assert wrapper.transform(PEOPLE, np.full(6, 0.8), groups) == pytest.approx(expected)
    assert dumps(loads(dumps(wrapper).encode(), "new")) == dumps(wrapper)


def test_format_1_with_a_proxy_opens_whole():
    wrapper = load_wrapper(SAMPLES / "wrapper_v1_proxy.json")
    fair = wrapper.transform(PEOPLE[["hours"]], np.full(6, 0.6), None)
    assert fair == pytest.approx(expit(logit(0.6) * np.array([2, 2, 0.5, 0.5, 0.5, 0.5])))


def test_format_1_keeps_its_criterion_and_groups():
    wrapper, stored = loads(SAMPLE, "sample"), json.loads(SAMPLE)["fitted"]
    assert {name: getattr(wrapper.fitted, name) for name in stored} == stored | {
        "notes": tuple(stored["notes"])
    }
    assert wrapper.attributes == (wrapper.grouping,)


def test_format_2_opens_whole():
    wrapper = loads(SAMPLE_2, "sample")
    groups = wrapper.grouping.encode(PEOPLE)
    assert wrapper.leaf_labels(wrapper.leaves(PEOPLE, groups)).tolist() == [
        *("0-2-0", "2-2-1", "2-1-1", "4-2-1", "6-1-1", "8-2-1")
    ]
    z = logit(0.8)
    first = np.array([z + 0.5, 1.5 * z - 0.25, 1.5 * z - 0.25, -1.0, z, 0.5 * z])
    second = np.where([0, 0, 1, 0, 1, 0], 0.8 * first + 0.3, first)
    expected = expit(second + np.where(PEOPLE.age < 25, 0.25, 0))
    assert wrapper.transform(PEOPLE, np.full(6, 0.8), groups) == pytest.approx(expected)


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("wrapper_v[23]*.json")), ids=lambda p: p.stem)
def test_nothing_in_a_sample_is_lost(path):
    header = {"written_by", "format_version"}

    def keeps(new, old):
        if isinstance(old, dict):
            return all(keeps(new[key], old[key]) for key in old.keys() - header)
        if isinstance(old, list):
            return len(new) == len(old) and all(map(keeps, new, old))
        return new == old

    assert keeps(json.loads(dumps(load_wrapper(path))), json.loads(path.read_bytes()))


def test_a_criterions_parameters_are_stored_and_a_classifier_by_its_description():
    def stored(criterion, method):
        return loads(dumps(fit(make_rows(), criterion, method).wrapper).encode(), "new").fitted

    record = stored(StatisticalParity(0.03, positives_only=True), "guarded")
    assert record.criteria["sp"]["positives_only"] is True
    assert [(each.rate.among, each.bound) for each in record.constraints] == [("positives", 0.03)]
    record = stored(EqualOpportunity(posterior=LogisticRegression(C=0.5)), "conservative")
    assert record.criteria["eoo"]["posterior"] == "LogisticRegression(C=0.5)"


def edited(path, value, sample=SAMPLE):
    document = place = json.loads(sample)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return json.dumps(document).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (edited(["format_version"], FORMAT_VERSION + 1), "Upgrade alphafair"),
        (edited(["tree", "nodes", 3, "yes"], 1), "cycle"),
        (edited(["tree", "nodes", 1, "yes"], 3), "exactly once"),
        (edited(["tree", "nodes", 1, "yes"], 99), "exactly once"),
        (edited(["tree", "nodes", 0, "alpha"], float("nan")), "damaged"),
        (edited(["tree", "nodes", 0, "alpha"], None), "must have just alpha, offset"),
        (edited(["tree", "nodes", 0, "ofset"], 1), "unknown field"),
        (edited(["group_columns", 0, "cuts"], [30]), "does not fit 'age'"),
        (edited(["tree", "nodes"], [{"id": 0, "rows": 0}] * (MAX_NODES + 1)), "limit of 50,000"),
        (edited(["groups", 0, "values"], ["0" * 10**6 + "x"]), "does not fit 'age'"),
        (edited(["columns", "score_rang"], [0, 9], SAMPLE_2), "unknown field 'score_rang'"),
        (edited(["trees", 2, "roots"], [0, 1, 2], SAMPLE_2), "one root, or one for each group"),
        (edited(["trees"], [], SAMPLE_2), "damaged"),
        (edited(["fitted", "constraints", 0, "attribute"], 2, SAMPLE_2), "attribute that it lacks"),
        (edited(["fitted", "constraints", 0, "rate", "among"], "x", SAMPLE_2), "damaged"),
        (b" " * (MAX_FILE_BYTES + 1), "over 16 MB"),
        (b'{"a":' + b"[" * 100_000, "damaged"),
        (b"cos\nsystem\n(S'true'\ntR.", "not a wrapper file"),
        (SAMPLE[:-20], "damaged"),
        (b"", "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(content, message):
    with pytest.raises(AlphaFairError, match=message):
        loads(content, "w.json")


def paths(value, path=()):
    children = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, list)
        else ()
    )
    for key, child in children:
        yield (*path, key)
        yield from paths(child, (*path, key))


def refused_or_usable(content):
    try:
        wrapper = loads(content, "w.json")
        groups = wrapper.grouping.encode(PEOPLE, allow_unknown=True)
        fair = wrapper.transform(PEOPLE, np.linspace(0, 1, 6), groups)
        rules_text(wrapper)
    except AlphaFairError as error:
        return "\n" not in str(error)
    return ((fair >= 0) & (fair <= 1)).all()


junk = st.one_of(
    st.none(), st.booleans(), st.integers(), st.integers(-1, 9), st.floats(), st.text(max_size=3)
)


places = [(path, sample) for sample in (SAMPLE, SAMPLE_2) for path in paths(json.loads(sample))]


@settings(max_examples=300)
@given(st.integers(0, len(places) - 1), junk | st.lists(junk, max_size=2))
def test_any_changed_value_is_refused_or_harmless(place, value):
    path, sample = places[place]
    assert refused_or_usable(edited(path, value, sample))


@settings(max_examples=200)
@given(st.integers(0, len(SAMPLE)), st.integers(0, 3), st.binary(max_size=3))
def test_any_changed_bytes_are_refused_or_harmless(start, length, replacement):
    assert refused_or_usable(SAMPLE[:start] + replacement + SAMPLE[start + length :])


def test_format_1_refuses_durations_as_its_cuts_may_not_be_in_days(tmp_path, capsys):
    people = PEOPLE.assign(hours=pd.to_timedelta(PEOPLE.hours, unit="D"))
    wrapper = loads(SAMPLE, "sample")
    with pytest.raises(AlphaFairError, match="'hours' holds durations"):
        wrapper.leaves(people, wrapper.grouping.encode(people))
    people.assign(score=0.5).to_parquet(tmp_path / "in.parquet")
    files = [SAMPLES / "wrapper_v1.json", tmp_path / "in.parquet", "--output", tmp_path / "out.csv"]
    assert main(["apply", *map(str, files), "--score", "score", "--score-range", "0,1"]) == 2
    assert capsys.readouterr().err.count("'hours' holds durations") == 1
