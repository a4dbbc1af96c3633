import socket
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import log_loss

from alphafair import AlphaFairError
from alphafair.datasets import load_acs
from alphafair.metrics import evaluate
from scripts import shared
from scripts.compare import __main__ as compare
from scripts.compare import methods, peers, report
from scripts.compare.jobs import CENSUS_JOBS, ONE_CONSTRAINT, Answer, Case, Job, Rows
from scripts.compare.scoring import kuiper, score_methods

JOBS = {job.name: job for job in CENSUS_JOBS}


def scored(job, outputs, labels, groups):
    """Five folds of equal size, each with the same rows for fitting and for the test."""
    parts = np.arange(len(labels)).reshape(5, -1)
    twice = np.c_[parts, parts]
    folds = [
        Rows(None, pd.DataFrame(groups).iloc[rows], np.zeros(len(rows)), labels[part])
        for part, rows in zip(parts, twice, strict=True)
    ]
    answers = {name: [Answer(each[rows]) for rows in twice] for name, each in outputs.items()}
    return list(score_methods(job, answers, folds, list(labels[parts])))


@pytest.fixture
def fairlearn_only(monkeypatch):
    """fairlearn is installed for the tests, so this interpreter can be its environment."""
    started = []
    monkeypatch.setattr(peers, "interpreter", lambda _: started.append(1) or Path(sys.executable))
    for module in (methods, report):
        monkeypatch.setattr(module, "THRESHOLD_PEERS", ("ThresholdOptimizer",))
    return started


@pytest.mark.parametrize("criterion", ["eoo", "selection_rate", "equalized_odds"])
def test_scores_match_the_metrics_and_a_paired_t_test(criterion):
    random = np.random.default_rng(0)
    labels, sex, race = random.integers([2, 2, 4], size=(1000, 3)).T
    slips = {"guarded": 0.4, "worse": 0.6, "alike": 0.4, "better": 0.2}
    chances = {name: np.abs(labels - slip * random.random(1000)) for name, slip in slips.items()}
    job = Job("", "", criterion, ("sex", "race"))
    ours, *others = scored(job, chances, labels, {"sex": sex, "race": race})

    def gap(rows):
        given = labels[rows], chances["guarded"][rows]
        return max(evaluate(*given, g[rows], 4, randomised=True)[criterion] for g in (sex, race))

    assert ours["gap"] == pytest.approx(gap(slice(None)))
    assert ours["fitting_gap"] == pytest.approx(max(map(gap, np.arange(1000).reshape(5, -1))))
    assert [other["error_verdict"] for other in others] == ["win", "tie", "loss"]
    errors = (
        pd.DataFrame(chances).sub(labels, axis="index").abs().groupby(lambda i: i // 200).mean()
    )
    assert ours["error"] == pytest.approx(errors["guarded"].mean())
    for other in others:
        low, high = ttest_rel(errors["guarded"], errors[other["method"]]).confidence_interval()
        assert other["error_difference"] == pytest.approx((low + high) / 2)
        assert other["error_difference_margin"] == pytest.approx((high - low) / 2)


def test_noise_excuses_a_gap_at_the_tolerance_but_not_a_wide_one():
    random = np.random.default_rng(0)
    labels, groups = np.ones(2000, int), np.arange(2000) % 2
    draws = {
        (gap, number): random.random(2000) < 0.5 + gap * groups
        for gap in (0.02, 0.15)
        for number in range(15)
    }
    found = pd.DataFrame(scored(JOBS["B"], draws, labels, {"young": groups}))
    assert found["within_noise"][:15].sum() >= 13
    assert not found["within_noise"][15:].any()
    assert found["gap_noise"][0] == pytest.approx(1.96 * np.sqrt(2 * 0.25 / 1000), rel=0.02)


def test_calibration_is_scored_by_the_worst_stretch_of_the_worst_group():
    random = np.random.default_rng(0)
    chances, groups = random.integers(1, 10, 1000) / 10, np.arange(1000) % 2
    labels = (random.random(1000) < chances + 0.2 * groups).astype(int)
    (found,) = scored(Job("", "", "calibration"), {"guarded": chances}, labels, {"young": groups})

    y, p = labels[groups == 1], chances[groups == 1]
    stretches = combinations(np.arange(0.05, 1, 0.1), 2)
    worst = max(abs((y - p)[(p > low) & (p < high)].sum()) for low, high in stretches)
    assert found["pooled_kuiper"] == pytest.approx(worst / np.sqrt((p * (1 - p)).sum()))
    assert found["pooled_kuiper"] > 3 * kuiper(labels[groups == 0], chances[groups == 0]) / 2
    assert found["log_loss"] == pytest.approx(log_loss(labels, chances))


def test_german_against_fairlearn_from_folds_to_page(fairlearn_only, monkeypatch, tmp_path):
    jobs = [ONE_CONSTRAINT[1]]
    monkeypatch.setattr(compare, "ONE_CONSTRAINT", jobs)
    results = pd.DataFrame(compare.compare_on("german", None, "hgb", compare.PARTS))
    folds = Case("german", None, "hgb").rows_for(jobs[0])
    peers.ask("ThresholdOptimizer", [methods.question(jobs[0], rows) for rows in folds])
    assert len(fairlearn_only) == 1
    assert (len(folds[0].labels), len(folds[0].scores)) == (400, 600)

    errors = results.set_index("method")["error"]
    assert errors["ThresholdOptimizer"] == pytest.approx(errors["DerEOO"], abs=0.005)
    page = tmp_path / "page.md"
    page.write_text("Above\n<!-- results -->\nstale\n<!-- end of results -->\nBelow\n")
    compare.publish(results, tmp_path / "out", page)
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        *("compare.csv", "compare.md", "compare.tex"),
        *("compare_frontier.pdf", "compare_frontier.png"),
    ]
    text = page.read_text("utf-8")
    assert f"/ {errors['guarded']:.4f}" in text
    assert "stale" not in text
    assert (text[:5], text[-6:]) == ("Above", "Below\n")


def test_a_census_job_hides_its_attributes_and_keeps_rows_aligned(census_file):
    case, people = Case("acs", census_file, "hgb"), load_acs(path=census_file)
    by_age, by_sex, by_all = (case.rows_for(JOBS[name]) for name in "BCF")
    assert "AGEP" not in by_age[0].features
    assert "SEX" not in by_sex[0].features
    assert not {"AGEP", "SEX", "RAC1P"} & set(by_all[0].features)
    assert ((by_sex[0].features["AGEP"] >= 25) == by_age[0].groups["young"]).all()
    tested = pd.concat(rows.groups[len(rows.labels) :] for rows in by_all)
    assert tested.nunique().to_dict() == {"sex": 2, "race": 4, "age": 6}
    assert (tested["race"] == 1).sum() == (people.features["RAC1P"] == "White").sum()


def test_the_best_peer_is_one_that_keeps_the_tolerance():
    figures = {"black box": 0.1, "loose": 0.2, "tight": 0.3, "poor": 0.4, "poor, rescored": 0.25}
    results = pd.DataFrame({"method": list(figures), "error": list(figures.values())}).assign(
        job="A", task="", blackbox="forest", criterion="eoo", tolerance=0.02, random=False,
        within_noise=[False, False, True, True, False],
        error_verdict="win", chain_error_verdict="loss",
    )  # fmt: skip
    errors = report.tables(results)[0][0]
    assert errors.rows[0][-2:] == ["0.3000 win, loss", "0.2500 † win, loss"]


def test_without_bank_the_rest_is_done(census_file, monkeypatch, capsys):
    def unreachable(path):
        raise AlphaFairError("Cannot download it.\nSave that file.")

    monkeypatch.setattr(shared, "load_bank", unreachable)
    assert shared.available_data(census_file, None, with_bank=True) == {"acs": census_file}
    assert "Bank is left out. Cannot download it. BANK=" in capsys.readouterr().err


@pytest.mark.parametrize("option", ["--acs", "--bank"])
def test_a_missing_file_is_refused_in_the_scripts_own_terms(option, census_file, capsys, tmp_path):
    absent = str(tmp_path / "absent.csv")
    assert (
        compare.main(
            ["--acs", census_file, "--bank", absent, option, absent, "--output", str(tmp_path)]
        )
        == 2
    )
    assert "--acs or --bank" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_without_the_census_file_nothing_else_is_run(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("ALPHAFAIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/csv_pca.zip"
        monkeypatch.setattr("alphafair.datasets.acs.URL", url)
        assert compare.main(["--only", "A", "--output", str(tmp_path / "out")]) == 2
    assert capsys.readouterr().err.endswith("name a copy with --acs or --bank.\n")
    assert not (tmp_path / "out").exists()
