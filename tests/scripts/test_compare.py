import importlib
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from alphafair.metrics import evaluate


@pytest.fixture
def compare(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    return importlib.import_module("compare")


@pytest.mark.parametrize("criterion", ["eoo", "selection_rate"])
def test_scores_match_the_metrics_and_a_paired_t_test(criterion, compare):
    random = np.random.default_rng(0)
    labels, groups = random.integers(2, size=(2, 1000))
    folds = np.arange(1000) % 5
    slips = {"guarded": 0.4, "worse": 0.6, "alike": 0.4, "better": 0.2}
    chances = {name: np.abs(labels - slip * random.random(1000)) for name, slip in slips.items()}
    ours, *others = compare.score_methods(chances, labels, groups, folds, criterion)

    expected = evaluate(labels, chances["guarded"], groups, 2, randomised=True)
    assert (ours["gap"], ours["error"]) == pytest.approx((expected[criterion], expected["error"]))
    assert [other["error_verdict"] for other in others] == ["win", "tie", "loss"]
    errors = pd.DataFrame(chances).sub(labels, axis="index").abs().groupby(folds).mean()
    for other in others:
        low, high = ttest_rel(errors["guarded"], errors[other["method"]]).confidence_interval()
        assert other["error_difference"] == pytest.approx((low + high) / 2)
        assert other["error_difference_margin"] == pytest.approx((high - low) / 2)


def test_german_against_fairlearn_from_folds_to_page(compare, monkeypatch, tmp_path):
    """fairlearn is installed for the tests, so this interpreter can be its environment."""
    peers, asked = compare.compare_peers, []
    for name in ("OxonFair", "error-parity"):
        monkeypatch.delitem(peers.PEERS, name)
    monkeypatch.setattr(peers, "environment", lambda *_: asked.append(1) or sys.executable)
    monkeypatch.setattr(compare, "SETTINGS", [("eoo", 0.02), ("selection_rate", 0.02)])
    records = compare.compare_on("german", None, "hgb", "unused")
    folds = compare.scored_folds(["dataset=german", "blackbox=hgb"])
    peers.ask("fairlearn", folds, compare.SETTINGS, "unused")
    assert len(asked) == 1
    assert "test_labels" not in peers.pose(folds, compare.SETTINGS)

    results = pd.DataFrame(records)
    errors = results.set_index(["criterion", "method"])["error"]
    assert errors["eoo", "fairlearn"] == pytest.approx(errors["eoo", "dereoo"], abs=0.005)
    page = tmp_path / "page.md"
    page.write_text("Above\n<!-- results -->\nstale\n<!-- end of results -->\nBelow\n")
    compare.publish(results, tmp_path / "out", page)
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == [
        *("compare.csv", "compare.md", "compare.tex"),
        *("compare_frontier.pdf", "compare_frontier.png"),
    ]
    text = page.read_text("utf-8")
    assert f"/ {errors['eoo', 'guarded']:.4f}" in text
    assert "stale" not in text
    assert (text[:5], text[-6:]) == ("Above", "Below\n")


def test_a_missing_file_is_refused_in_the_scripts_own_terms(compare, capsys, tmp_path):
    assert compare.main(["--acs", str(tmp_path / "absent.csv"), "--output", str(tmp_path)]) == 2
    assert "--acs or --bank" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
