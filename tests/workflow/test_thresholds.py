"""An audit, and a check of a repair, at several thresholds."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import alphafair
from alphafair.errors import AlphaFairError
from alphafair.options import options_of

COLUMNS = {"score": "score", "group": "sex"}
CUTS = [0.2, 0.5, 0.8]


def scored(seed=0, shift=0.0, rows=8_000):
    """One group's scores are spread more widely, so the gap depends on the threshold."""
    random = np.random.default_rng(seed)
    sex = random.integers(2, size=rows)
    logits = random.normal(size=rows) * (1 + sex) - shift * sex
    return pd.DataFrame({"score": expit(logits), "sex": np.array(["m", "f"])[sex]})


def test_each_threshold_has_its_own_figures_with_wider_intervals():
    frame = scored()
    found = alphafair.audit(frame, **COLUMNS, threshold=CUTS[::-1]).to_dict()
    assert [each["threshold"] for each in found["thresholds"]] == CUTS
    for each in found["thresholds"]:
        shares = (frame.score > each["threshold"]).groupby(frame.sex).mean()
        alone = alphafair.audit(frame, **COLUMNS, threshold=each["threshold"]).to_dict()
        gap, plain = (x["gaps"]["selection_rate"] for x in (each, alone))
        assert gap["value"] == pytest.approx(np.ptp(shares))
        # The normal quantiles for 95% and for 95% over three.
        widths = [x["high"] - x["value"] for x in (gap, plain)]
        assert widths[0] / widths[1] == pytest.approx(2.394 / 1.96, abs=0.02)


def test_a_figure_that_leaves_out_a_tiny_group_says_so():
    frame = scored()
    frame.loc[:9, "sex"] = "x"
    result = alphafair.audit(frame, **COLUMNS, criterion="selection_rate", threshold=CUTS)
    assert "Gap in selection rate, without tiny groups: " in " ".join(result.to_dict()["summary"])


def test_a_limit_holds_only_if_it_does_at_every_threshold():
    assert alphafair.audit(scored(), **COLUMNS, min_ratio=0.8, threshold=[0.45, 0.5]).holds
    with pytest.raises(AlphaFairError, match=r"broken at 0\.8") as caught:
        alphafair.audit(scored(), **COLUMNS, min_ratio=0.8, threshold=[0.5, 0.8], strict=True)
    found = caught.value.result.to_dict()
    assert [each["holds"] for each in found["thresholds"]] == [True, False]
    assert found["confidence"] == pytest.approx(0.975)


def test_a_repair_at_one_threshold_is_checked_at_the_others():
    limit = {"criterion": "selection_rate", "tolerance": 0.05}
    tree, new = alphafair.repair(scored(shift=1), **COLUMNS, **limit).tree, scored(1, shift=1)
    assert alphafair.audit(new, wrapper=tree).holds is not False
    check = alphafair.audit(new, wrapper=tree, threshold=CUTS)
    fair = pd.Series(tree.transform(new, scores=new.score))
    for cut, each in zip(CUTS, check.to_dict()["thresholds"], strict=True):
        gap = np.ptp((fair > cut).groupby(new.sex).mean())
        assert each["constraints"][0]["after"]["value"] == pytest.approx(gap)
    assert check.holds is False and "threshold 0.2" in check.to_html()


@pytest.mark.parametrize("function", [alphafair.repair, alphafair.frontier])
def test_a_repair_is_for_one_threshold(function):
    with pytest.raises(AlphaFairError, match="one threshold"):
        function(scored(), **COLUMNS, criterion="selection_rate", threshold=CUTS)


def test_the_first_threshold_can_put_all_on_the_files_scale():
    parse = options_of("audit")["threshold"].metadata["check"].parse
    assert parse("score:0.5, 2") == ("score:0.5", "score:2") and parse("0.2,0.5") == (0.2, 0.5)
