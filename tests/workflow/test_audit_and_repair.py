"""`alphafair.audit` and `alphafair.repair`, and the kinds of rows that they take."""

import subprocess
import sys
import warnings

import audited_files as commands
import numpy as np
import pandas as pd
import pytest

import alphafair
from alphafair import AlphaFairError, AlphaFairWarning
from alphafair.criteria import Gap, Rate, StatisticalParity

FRAME = commands.biased_frame()
COLUMNS = {"score": "score", "label": "y", "group": "sex"}


def test_the_functions_give_what_the_commands_give(tmp_path):
    assert alphafair.audit(FRAME, **COLUMNS).to_dict() == commands.audit(FRAME, tmp_path)
    fixed = alphafair.repair(FRAME, **COLUMNS, criterion="eoo", features="all")
    assert fixed.to_dict() == commands.fit(FRAME, tmp_path, "--features", "all")
    assert fixed.verdict == fixed.to_dict()["verdict"]
    fixed.tree.save(tmp_path / "tree.json")
    assert (tmp_path / "tree.json").read_text() == (tmp_path / "w.json").read_text()

    new = commands.biased_frame(seed=1)
    path = commands.saved(new, tmp_path)
    printed = commands.run_json("audit", path, "--wrapper", tmp_path / "w.json")
    assert alphafair.audit(new, wrapper=fixed.tree).to_dict() == printed
    assert alphafair.audit(path, wrapper=tmp_path / "w.json").to_dict() == printed


def test_each_attribute_is_audited_as_if_alone():
    found = alphafair.audit(FRAME, score="score", label="y", each=["sex", "age:30"])
    result = found.to_dict()
    for attribute, group in zip(result["attributes"], ["sex", "age:30"], strict=True):
        alone = alphafair.audit(FRAME, **COLUMNS | {"group": group}).to_dict()
        assert (attribute["groups"], attribute["gaps"]) == (alone["groups"], alone["gaps"])
    assert result["groups"] == result["attributes"][0]["groups"]
    assert list(found.groups["attribute"]) == ["sex", "sex", "age", "age"]
    expected = (FRAME.score > 0.5).groupby(FRAME.age >= 30).mean()
    np.testing.assert_allclose(found.groups["selection_rate"][2:], expected)
    assert "Decisions by age" in found.to_text(verbose=True)


def test_without_labels_or_scores_the_rest_is_the_same():
    whole = alphafair.audit(FRAME, **COLUMNS).to_dict()
    decided = FRAME.assign(hired=FRAME.score > 0.5)
    for options, gaps in [
        ({"score": "score"}, {"sp", "selection_rate"}),
        ({"decision": "hired"}, {"selection_rate"}),
        ({"decision": "hired", "label": "y"}, {"selection_rate", "eoo", "fpr"}),
    ]:
        found = alphafair.audit(decided, group="sex", **options)
        assert found.to_dict()["gaps"] == {name: whole["gaps"][name] for name in gaps}
        assert "auc" not in found.to_dict()
        assert "log-loss" not in str(found)
        assert 'id="calibration"' not in found.to_html()


def test_decisions_that_were_made_replace_those_of_the_threshold():
    frame = FRAME.assign(hired=FRAME.age > 40)
    found = alphafair.audit(frame, **COLUMNS, decision="hired").groups
    np.testing.assert_allclose(found["selection_rate"], frame.groupby("sex").hired.mean())
    np.testing.assert_allclose(found["mean_score"], frame.groupby("sex").score.mean())


def test_a_check_without_labels_judges_only_what_needs_none():
    new = commands.biased_frame(seed=1).drop(columns="y")
    for criterion, judged in (("eoo", False), ("selection_rate", True)):
        tree = alphafair.repair(FRAME, **COLUMNS, criterion=criterion).tree
        with pytest.warns(AlphaFairWarning, match="outcomes"):
            found = alphafair.audit(new, wrapper=tree)
        result = found.to_dict()
        assert (result["constraints"][0]["after"] is not None) == judged
        assert result["change"]["selection_rate"]["high"] < 0
        assert result["summary"][0] in found.to_html()


def test_the_rows_of_one_person_count_once():
    copies = pd.concat([FRAME.assign(person=range(len(FRAME)))] * 4)
    once = alphafair.audit(FRAME, **COLUMNS).to_dict()["gaps"]["eoo"]
    found = alphafair.audit(copies, **COLUMNS, id="person").to_dict()["gaps"]["eoo"]
    assert found == pytest.approx(once)


def test_a_wrapper_is_judged_on_its_own_rate(tmp_path):
    class NegativesScore(Gap):
        rate = Rate("negatives_score", "mean score among negatives", "score", "negatives")

    for criterion, label in ((NegativesScore(), 0), (StatisticalParity(positives_only=True), 1)):
        alphafair.repair(FRAME, **COLUMNS, criterion=criterion).save(tmp_path / "w.json")
        result = alphafair.audit(FRAME, wrapper=tmp_path / "w.json").to_dict()
        (judged,) = result["constraints"]
        expected = np.ptp(FRAME[FRAME.y == label].groupby("sex").score.mean())
        assert judged["before"]["value"] == pytest.approx(expected)
        assert judged["after"]["value"] <= 0.02
        assert result["gaps"][judged["rate"]] == judged["before"]


def test_a_warning_is_raised_and_kept(tmp_path):
    frame = FRAME.assign(score=FRAME.score.mask(FRAME.index < 3))
    with pytest.warns(AlphaFairWarning, match="Dropped") as raised:
        found = alphafair.audit(frame, **COLUMNS, drop_blanks=True)
    assert found.to_dict()["warnings"] == [str(each.message) for each in raised]
    assert raised[0].filename == __file__
    found.save_report(tmp_path / "page.html")
    assert "Dropped" in (tmp_path / "page.html").read_text()
    assert "Dropped" in found._repr_html_()
    with warnings.catch_warnings(action="ignore"):
        assert alphafair.audit(frame, **COLUMNS, drop_blanks=True).to_dict() == found.to_dict()


def test_mistakes_name_their_cause():
    with pytest.raises(AlphaFairError, match="needs outcomes"):
        alphafair.repair(FRAME, score="score", group="sex", criterion="eoo")
    with pytest.raises(AlphaFairError, match="fitted AlphaTree"):
        alphafair.audit(FRAME, **COLUMNS, wrapper=alphafair.AlphaTree("eoo"))


def test_an_audit_loads_no_heavy_library(tmp_path):
    code = (
        "import sys, alphafair;"
        "str(alphafair.audit(sys.argv[1], score='score', label='y', group='age:30,50'));"
        "sys.exit(str({'scipy.stats', 'sklearn', 'matplotlib'} & sys.modules.keys() or '') or 0)"
    )
    subprocess.run([sys.executable, "-c", code, commands.saved(FRAME, tmp_path)], check=True)


def test_the_keywords_for_files_write_what_the_results_would(tmp_path):
    page, heading = tmp_path / "page.html", {"owner": "Model risk", "purpose": "Hiring"}
    fixed = alphafair.repair(
        FRAME, **COLUMNS, criterion="eoo", output=tmp_path / "w.json", report=page, **heading
    )
    assert page.read_text(encoding="utf-8") == fixed.to_html(**heading)
    fixed.save(tmp_path / "again.json")
    assert (tmp_path / "w.json").read_bytes() == (tmp_path / "again.json").read_bytes()
    with pytest.raises(AlphaFairError, match="also an input"):
        alphafair.audit(FRAME, wrapper=tmp_path / "w.json", report=tmp_path / "w.json")


def test_strict_raises_on_a_broken_limit_once_the_page_is_written(tmp_path):
    limit = {**COLUMNS, "criterion": "eoo", "strict": True}
    assert alphafair.audit(FRAME, **limit, tolerance=0.9).holds
    with pytest.raises(AlphaFairError, match="A limit is broken"):
        alphafair.audit(FRAME, **limit, report=tmp_path / "page.html")
    assert "A limit is broken" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        ("audit", {"weights": "age"}, "no keyword weights. Did you mean weight"),
        ("audit", {"features": "all"}, "no keyword features"),
        ("audit", {"json": True}, "to_dict"),
        ("audit", {"strict": True, "keep_unknown": True}, "no limit to judge by"),
        ("repair", {"criterion": "eoo", "hide_groups": True}, "no keyword hide_groups"),
        ("frontier", {"criterion": "eoo", "owner": "Model risk"}, "Add --output"),
    ],
)
def test_a_keyword_that_cannot_work_is_refused_by_name(function, keywords, message):
    with pytest.raises(AlphaFairError, match=message):
        getattr(alphafair, function)(FRAME, **COLUMNS, **keywords)
