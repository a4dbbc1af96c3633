"""What users type after `alphafair run`: mistakes, awkward values, and configs of their own."""

import re
from pathlib import Path

import pytest
import yaml
from experiment_runs import applicants, command, on_file
from hydra.core.override_parser.overrides_parser import OverridesParser

from alphafair.config_keys import flattened
from alphafair.experiment.config.overrides import protect

MISTAKES = {
    "wraper=guarded": "Did you mean wrapper?",
    "wrapper=audacous": "choose from audacious, conservative, guarded",
    "wrapper.iteration=3": "Did you mean wrapper.iterations?",
    "criterion.tolerance=0.1": "criterion=cvar has no key criterion.tolerance",
    "iterations=3": "Did you mean wrapper.iterations with wrapper=audacious",
    "wrapper.tolerance=0.1": "Did you mean criterion.tolerance with criterion=eoo or",
    "dataset.state=MI": "It goes with dataset=acs.",
    "baselines=[ost,rto]": "baselines.select=[ost,rto]",
    "criterion=mine": "add --config-dir",
    "blackbox.name=mlp": "Choose with blackbox=NAME",
    "wrapper.clip=null": "wrapper=audacious always clips",
    "blackbox.min_samples_leaf=3": "+blackbox.min_samples_leaf=VALUE",
    "+typo=3": "no key typo",
    "+blackbox.depth=3": "Did you mean blackbox.max_depth?",
    "folds=1": "folds cannot be 1; give a whole number from 2",
    "n_jobs=0": "n_jobs cannot be 0",
    "wrapper.iterations=many": "iterations must be a whole number",
    "wrapper.proxy=maybe": "True or False",
    "wrapper.clip=nan": "wrapper.clip cannot be nan",
    "blackbox.max_depth=-1": "'max_depth'",
    "criterion=eoo criterion.target=up": "pushup_blackbox",
    "criterion=fpr": "guarded",
    "baselines.rto.gamma=0": "gamma must be a number above 0",
    "baselines.select=[rot]": "choose from auto, modern, all, none, incvar",
    "dataset.year=2001": "2015",
    "dataset=file": "needs dataset.groups=... dataset.label=... dataset.path=...",
    "dataset=german dataset.path=absent.data": "no file 'absent.data'",
    "seed=1,2": "Add -m",
    "seed=[1": "Cannot read 'seed=[1'",
    "hydra/sweeper=basic": "not supported",
    "-m hydra.sweep.dir=a output=b": "Name only one",
    "-cd absent": "absent' not found",
    "-cn absent": "Cannot find primary config 'absent'",
    "--resolve": "--cfg",
    "--cfg job --cfg all": "given twice",
    "wrapper=guarded wrapper.costs=[1]": "two prices",
    "wrapper.blind=true": "It goes with wrapper=guarded",
    "+baselines.blackbox._target_=alphafair.baselines.OST": "cannot be named blackbox",
    "engine.address=x": "engine=local has no key engine.address",
    "blackbox._target_=sklearn.Forest": "must name a class",
    "german": "not KEY=VALUE",
    "output=${absent}": "'absent' not found",
    "-m seed=1,2 fold=3": "Did you mean folds?",
    "-m seed=range(0,1000000000)": "10,000 runs",
    "-m engine=dask hydra/launcher=submitit_local": "Choose one",
}


@pytest.mark.parametrize(("typed", "said"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_is_one_line_and_leaves_nothing(tmp_path, monkeypatch, capsys, typed, said):
    monkeypatch.chdir(tmp_path)
    assert command(*typed.split()) == 2
    printed = capsys.readouterr()
    assert said in printed.err
    assert (printed.out, printed.err.count("\n"), list(tmp_path.iterdir())) == ("", 1, [])


def parsed(override, sweep=False):
    item = OverridesParser.create().parse_override(protect(override, sweep))
    if item.is_sweep_override():
        return [parsed(f"key={value}") for value in item.sweep_string_iterator()]
    return item.value()


@pytest.mark.parametrize(
    "text",
    ["a b", "~/x", "a=b", "a,b", "données/年", "2024.10", "it's (1)", "[old]", "C:\\data\\", "1"],
)
def test_paths_and_names_arrive_as_typed(text):
    for key in ("output", "dataset.path", "dataset.label", "dataset.positive", "dataset.sheet"):
        assert parsed(f"{key}={text}") == text
    assert parsed(f"output={text}", sweep=True) == text


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("dataset.groups=sex", ["sex"]),
        ("dataset.groups=age:25,50", ["age:25,50"]),
        ("dataset.groups=[âge:25,50.5, marital status]", ["âge:25,50.5", "marital status"]),
        ("dataset.groups=[age:25,2nd language]", ["age:25", "2nd language"]),
        ("dataset.groups=['age:25,50', \"a,b\"]", ["age:25,50", "a,b"]),
        ("dataset.ignore=[]", []),
        ("dataset.ignore=[id,owner's name,null]", ["id", "owner's name", "null"]),
        ("dataset.shift_to=[~/a b.csv,MI:2018]", ["~/a b.csv", "MI:2018"]),
        ("dataset.age_cuts=25,50", [25, 50]),
        ("dataset.path='a,b'", "a,b"),
        ("dataset.path=null", None),
    ],
)
def test_lists_arrive_as_meant(typed, meant):
    assert parsed(typed) == meant


def test_a_comma_sweeps_paths_unless_the_file_has_it_in_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert parsed("dataset.path=é.csv,b c.csv", sweep=True) == ["é.csv", "b c.csv"]
    assert parsed("dataset.groups=[sex],[age:25,50]", sweep=True) == [["sex"], ["age:25,50"]]
    Path("é.csv,b c.csv").touch()
    assert parsed("dataset.path=é.csv,b c.csv", sweep=True) == "é.csv,b c.csv"


def test_a_sweep_on_awkward_paths_and_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    name = "l'été a=b, ${c} (1).csv"
    table = applicants(300).rename(columns={"sex": "=sex"})
    table["hired"] = table["hired"].map({1: ">50K", 0: "<=50K"})
    overrides = on_file(table, tmp_path / name)
    typed = (f"dataset.path=~/{name}", "dataset.groups=[=sex]", "dataset.positive=>50K")
    assert command("-m", *overrides, *typed, "output=~/résultats, x=1") == 0
    (metrics,) = (tmp_path / "résultats, x=1").glob("*/metrics.csv")
    assert ",'=sex" in metrics.read_text(encoding="utf-8")
    assert ",=sex" not in metrics.read_text(encoding="utf-8")


def test_a_users_own_black_box_and_sweep(tmp_path):
    (tmp_path / "blackbox").mkdir()
    (tmp_path / "blackbox/linear.yaml").write_text(
        "name: linear\n_target_: sklearn.linear_model.LogisticRegression\n"
    )
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/mine.yaml").write_text(
        "# @package _global_\n"
        "defaults: [override /blackbox: linear, override /dataset: german]\n"
        "folds: 2\n"
        "hydra: {mode: MULTIRUN, sweeper: {params: {seed: '1,2'}}}\n"
    )
    mine = ("--config-dir", tmp_path, "+experiment=mine", "n_jobs=1", f"output={tmp_path}/runs")
    assert command(*mine, "baselines=none", "wrapper.iterations=1") == 0
    assert sorted(path.name[:-9] for path in (tmp_path / "runs").iterdir()) == ["seed_1", "seed_2"]


def test_too_few_rows_are_refused(tmp_path, capsys):
    assert command(*on_file(applicants(12), tmp_path / "a.csv"), f"output={tmp_path}/run") == 2
    assert "Use more rows" in capsys.readouterr().err


def test_the_manual_has_every_key():
    root = Path(__file__).parents[2]
    manual, baselines = (
        (root / f"docs/reference/{page}.md").read_text(encoding="utf-8")
        for page in ("experiments", "baselines")
    )
    keys = {"folds", "seed", "n_jobs", "output", "overwrite", "save_predictions"}
    for path in set(root.glob("conf/*/*.yaml")) - set(root.glob("conf/experiment/*")):
        group = path.parent.name
        keys |= {f"{group}.{key}" for key in flattened(yaml.safe_load(path.read_bytes()))}
    # One sentence covers the keys by which the newer baselines follow the run.
    auto = flattened(yaml.safe_load((root / "conf/baselines/auto.yaml").read_bytes()), "baselines.")
    keys -= {key for key, value in auto.items() if value is None and not key.endswith("rho")}
    # And one covers the arguments of a black box's class.
    ours = {"blackbox.sees_group", "blackbox.calibration_folds"}
    keys -= {key for key in keys if key.startswith("blackbox.")} - ours

    def described(key):
        if key.startswith("baselines.") and key.count(".") == 2:
            return all(re.search(f"`{part}[`=]", baselines) for part in key.split(".")[1:])
        return re.search(f"`{re.escape(key)}[`=]", manual)

    internal = ("name", "_target_", "criteria", "defaults")
    assert [key for key in keys if not key.endswith(internal) and not described(key)] == []
