"""A user's own method, dataset and criterion, in a folder outside the package."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from experiment_runs import GERMAN, applicants, command, finished, on_file

import alphafair
from alphafair.cli.main import main
from alphafair.experiment import scored_folds

METHOD = """
import numpy as np

class Mine:
    randomised = False
    uses_features = True

    def fit(self, rows, labels):
        {fit}
"""
MINE = ("+baselines.mine._target_=mine.Mine", "baselines.select=mine")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Python would miss an edit that keeps a file's size within one second.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_a_method_gets_the_wrappers_rows_with_their_scores_and_features():
    keep = "np.savez('seen', scores=rows.scores, features=rows.features, labels=labels)"
    spoil = "rows.scores[:] = 0"
    write("mine.py", METHOD.format(fit=f"{keep}; {spoil}; return lambda new: new.scores"))
    overrides = on_file(applicants(300), Path("a.csv").resolve())
    summary = finished("run", *overrides, *MINE).summary.set_index("method")
    pd.testing.assert_series_equal(summary.loc["mine"], summary.loc["unclipped"], check_names=False)
    seen, rows = np.load("seen.npz"), scored_folds(overrides)[-1].wrapper
    np.testing.assert_array_equal([seen["scores"], seen["labels"]], [rows.scores, rows.labels])
    assert seen["features"].shape == (75, 5)  # height, skill and three towns
    assert np.corrcoef(seen["features"][:, 1], rows.features["skill"])[0, 1] == pytest.approx(1)


def test_a_method_keeps_nothing_from_one_fold_to_the_next():
    fit = "assert not vars(self); self.labels = labels; return lambda new: new.scores"
    write("mine.py", METHOD.format(fit=fit))
    assert finished("run", *GERMAN, *MINE).summary["folds"].iloc[-1] == 2


def test_an_edit_is_noticed_however_deep_and_costs_no_training(capsys):
    fit = "from parts.level import LEVEL; return lambda new: np.full(len(new.scores), LEVEL)"
    write("mine.py", METHOD.format(fit=fit))
    write("parts/level.py", "from .value import VALUE as LEVEL")

    def rerun(value, *more):
        write("parts/value.py", f"VALUE = {value}")
        run = finished("run", *GERMAN, *MINE, "blackbox.calibration_folds=0", *more)
        error = run.summary.set_index("method")["error"]["mine"]
        return round(error, 3), "Already done" in capsys.readouterr().out, run

    assert rerun(0.9)[:2] == (0.3, False)
    for name in ("notes.txt", "env/pyvenv.cfg", "env/lib/library.py", ".hidden/old.py"):
        write(name, "")
    assert rerun(0.9)[:2] == (0.3, True)
    error, reused, run = rerun(0.1)
    assert (error, reused, run.info["blackboxes_trained"]) == (0.7, False, 0)

    from_file = "float(open('level.txt').read())"
    for level, error in {"0.9": 0.3, "0.1": 0.7}.items():
        write("level.txt", level)
        assert rerun(from_file, "overwrite=true")[0] == error


def test_a_library_is_not_taken_for_the_users_code_wherever_it_is_installed(monkeypatch, capsys):
    monkeypatch.syspath_prepend(Path("user/site-packages").resolve())
    write("mine.py", METHOD.format(fit="return lambda new: new.scores; import library"))
    for source in ("", "# edited"):
        write("user/site-packages/library.py", source)
        finished("run", *GERMAN, *MINE)
    assert "Already done" in capsys.readouterr().out


def test_a_folder_too_large_to_watch_is_refused(monkeypatch, capsys):
    monkeypatch.setattr("alphafair.experiment.memo.MAX_SOURCES", 3)
    for name in ("mine.py", "a.py", "b.py"):
        write(name, METHOD.format(fit="pass"))
    assert command(*GERMAN, *MINE) == 2
    assert "a folder of its own" in capsys.readouterr().err


FAULTS = {
    "range": (METHOD.format(fit="return lambda new: new.scores * 0 - 2"), "values from -2 to -2"),
    "nan": (METHOD.format(fit="return lambda new: new.scores * np.nan"), "NaN for 250 of 250"),
    "shape": (METHOD.format(fit="return lambda new: new.features"), "the shape (250, "),
    "no function": (METHOD.format(fit="return self"), "fit must return a function"),
    "attribute": (METHOD.format(fit="pass").replace("randomised", "x"), "Mine needs randomised"),
    "import": ("\nimport absent_library", "line 2: ModuleNotFoundError: No module named 'absent_l"),
    "syntax": ("class Mine", "importing mine.Mine failed: SyntaxError"),
    "name": ("class Other: pass", "there is no mine.Mine"),
}


@pytest.mark.parametrize(("source", "said"), FAULTS.values(), ids=list(FAULTS))
def test_a_faulty_method_is_one_line_with_the_real_cause(capsys, source, said):
    write("mine.py", source)
    assert command(*GERMAN, *MINE, "output=run") == 2
    errors = capsys.readouterr().err
    assert said in errors and errors.count("\n") == 1
    assert not Path("run").exists()


def test_a_crash_leaves_its_traceback_on_disk():
    write("mine.py", METHOD.format(fit="1 / 0"))
    assert command(*GERMAN, *MINE, "output=run") == 1
    assert "mine.py" in Path("run/errors.log").read_text()


@pytest.mark.parametrize(
    ("section", "source", "said"),
    [
        ("dataset", "def made(): return []", "must return alphafair.datasets.from_frame"),
        ("criterion", "class made: pass", "Subclass alphafair.criteria.Gap"),
        ("criterion", "from alphafair.criteria import Gap\nclass made(Gap): pass", "rate = Rate"),
    ],
)
def test_a_faulty_dataset_or_criterion_is_named(capsys, section, source, said):
    write("conf/own.py", source)
    write(f"conf/{section}/own.yaml", "name: own\n_target_: own.made")
    assert command("-cd", "conf", *GERMAN, "wrapper=guarded", f"{section}=own") == 2
    assert said in capsys.readouterr().err


RATE = """
from alphafair.criteria import Gap, Rate

class EqualErrors(Gap):
    rate = Rate("{name}", "error rate", quantity="mistake")
"""


def uneven_errors():
    """Women's outcomes are harder to predict."""
    table = applicants(3000)
    flipped = (table["sex"] == "F") & (np.random.default_rng(1).random(len(table)) < 0.2)
    return table.assign(hired=table["hired"] ^ flipped)


def error_gap(rows, scores):
    return np.ptp(((scores > 0.5) != rows["hired"]).groupby(rows["sex"]).mean())


def test_a_new_rate_fits_saves_loads_and_audits(capsys):
    module = {}
    exec(RATE.format(name="error_rate"), module)
    rows = uneven_errors()
    rows["score"] = 1 / (1 + np.exp(-(2 * rows["skill"] + 1.5 * (rows["sex"] == "M") - 0.8)))
    criterion = module["EqualErrors"](tolerance=0.03)
    tree = alphafair.AlphaTree(criterion=criterion, sensitive="sex", max_move=None)
    tree.fit(rows[["sex", "height"]], rows["hired"], scores=rows["score"]).save("wrapper.json")
    loaded = alphafair.AlphaTree.load("wrapper.json")
    fair = loaded.transform(rows[["sex", "height"]], scores=rows["score"])
    before, after = error_gap(rows, rows["score"]), error_gap(rows, fair)
    assert before > 0.06 and after <= 0.03 + 1e-9

    # The command has no access to the class: the wrapper's file is enough.
    rows.to_csv("rows.csv", index=False)
    roles = ["--score", "score", "--label", "hired"]
    assert main(["audit", "rows.csv", "--wrapper", "wrapper.json", *roles, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    gaps = [part["gaps"]["error_rate"]["value"] for part in (found, found["after"])]
    assert gaps == pytest.approx([before, after])


@pytest.mark.parametrize(("name", "column"), [("error_rate", "error_rate"), ("error", "error_gap")])
def test_a_new_rate_runs_and_is_drawn(name, column):
    write("conf/own.py", RATE.format(name=name))
    write("conf/criterion/own.yaml", "name: own\n_target_: own.EqualErrors\ntolerance: 0.03")
    table = uneven_errors()
    overrides = (*on_file(table, Path("a.csv").resolve()), "wrapper=guarded", "criterion=own")
    assert main(["run", "-cd", "conf", *overrides, "save_predictions=true", "output=run"]) == 0
    fitted = alphafair.load_runs("run").query("final and split == 'wrapper'").groupby("method")
    assert fitted[column].max()["guarded"] <= 0.03 + 1e-9 < fitted[column].max()["blackbox"]
    outputs = pd.read_parquet("run/predictions.parquet")
    pooled = pd.read_csv("run/summary.csv", index_col="method")[f"{column}_pooled"]
    assert pooled["guarded"] == pytest.approx(error_gap(table, outputs["guarded"]))
