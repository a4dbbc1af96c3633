from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from constructed_runs import FOLDS, make_run
from scipy import stats

from alphafair.reports.experiment.frame import results_frame
from alphafair.reports.experiment.names import Look
from alphafair.reports.experiment.noise import noise_of
from alphafair.reports.experiment.ranks import standings, write_ranks


def contest(methods, **options):
    """``methods`` have a gap and an error. The tolerance is 0.02, and the gaps' margin 0.0196."""
    results = {name: {"eoo": gap, "error": error} for name, (gap, error) in methods.items()}
    return make_run("guarded", "eoo", results, iterations=1, **options)


def ranked(runs, **options):
    return standings(results_frame(runs), Look(runs, **options))


def test_no_method_wins_by_missing_the_tolerance():
    methods = {
        "guarded": (0.02, 0.20),
        "twin": (0.01, 0.20),
        "costly": (0.0, 0.30),
        "near": (0.03, 0.15),
        "far": (0.1, 0.10),
    }
    entries, _ = ranked([contest(methods)])
    columns = ["missed", "rank", "wins", "ties", "losses"]
    assert entries.set_index("method")[columns].T.to_dict("list") == {
        "near": [False, 1, 2, 3, 0],
        "guarded": [False, 2.5, 3, 2, 0],
        "twin": [False, 2.5, 3, 2, 0],
        "costly": [False, 4, 2, 1, 2],
        "far": [True, 5.5, 0, 1, 4],
        "unclipped": [True, 5.5, 0, 1, 4],
    }


def test_wins_are_those_of_a_t_test_and_benjamini_and_hochbergs_steps_over_all_studies():
    random, names = np.random.default_rng(0), ["guarded", "a", "b", "c"]
    errors = 0.2 + np.arange(4)[:, None] * 0.008 + random.normal(0, 0.004, (5, 4, FOLDS))
    runs = [
        contest({name: (0.01, e) for name, e in zip(names, each, strict=True)}, dataset=f"d{i}")
        for i, each in enumerate(errors)
    ]
    tests = []
    for study, each in enumerate(errors):
        for a, b in combinations(range(4), 2):
            t = stats.ttest_rel(each[a], each[b]).statistic / np.sqrt(1 + FOLDS / (FOLDS - 1))
            pair = (a, b) if t < 0 else (b, a)
            tests.append((2 * stats.t.sf(abs(t), FOLDS - 1), study, *(names[i] for i in pair)))
    tests.sort()
    kept = max(i for i, (p, *_) in enumerate(tests, 1) if p <= 0.05 * i / len(tests))
    assert 0 < kept < sum(p < 0.05 for p, *_ in tests)

    entries, pairs = ranked(runs, methods=names)
    wins = pairs.query("outcome == 1")[["contest", "method", "against"]]
    assert set(wins.itertuples(index=False, name=None)) == {test[1:] for test in tests[:kept]}
    assert list(entries["rank"]) == list(stats.rankdata(errors.mean(axis=2), axis=1).ravel())


def test_a_method_meets_only_its_own_task_and_is_marked_if_it_had_another(tmp_path):
    methods = {"guarded": (0.01, 0.2), "a_b": (0.01, 0.3)}
    timings = {"method": [*methods], "fit_seconds": [1.5, 2], "size": [40, np.nan]}
    timings |= {"reads_group": [False, True], "tolerance": [0.02, 0.0]}
    runs = [
        contest(methods),
        contest(methods, changes={"criterion.tolerance": 0.1}),
        contest(methods | {"guarded": (0.01, 0.4)}, changes={"wrapper.iterations": 2}),
        replace(contest(methods, changes={"wrapper.blind": True}), timings=pd.DataFrame(timings)),
    ]
    paths = write_ranks(results_frame(runs), Look(runs, methods=[*methods]), tmp_path)
    ours = pd.read_csv(paths[0]).query("method == 'guarded'")
    assert sorted(ours[["blind", "tolerance", "error"]].to_numpy().tolist()) == [
        [False, 0.02, 0.2],
        [False, 0.1, 0.2],
        [True, 0.02, 0.2],
    ]
    markdown, latex = (path.read_text("utf-8") for path in paths[1:])
    assert "| guarded | 1.0 | 0 of 1 | 1 / 0 / 0 | – | -0.3000 | 0.010 | 1.500 | 40 |" in markdown
    assert "| a_b | 2.0 | 0 of 2 | 0 / 0 / 2 | 0 / 0 / 2 |" in markdown
    assert r"a\_b {*} † & 2.0 & 0 of 1" in latex


def test_without_a_tolerance_the_criterions_measure_ranks():
    results = {"audacious": {"cvar": 0.3, "error": 0.9}, "incvar": {"cvar": 0.4, "error": 0.1}}
    entries, _ = ranked([make_run(results=results, iterations=1)])
    assert list(entries.sort_values("rank")["method"]) == ["audacious", "incvar", "unclipped"]


@pytest.mark.parametrize(
    ("positives", "rates", "least", "most"),
    [
        ([400, 2000], [0.6, 0.62], 0.005, 0.06),
        ([20, 60, 100, 2000], [0.6, 0.62, 0.6, 0.62], 0, 0.06),
        ([400, 2000], [0.5, 0.62], 0.9, 1),
    ],
)
def test_chance_alone_seldom_makes_a_miss_and_a_real_one_is_found(positives, rates, least, most):
    random, positives, missed = np.random.default_rng(0), np.array(positives), []
    facts = {"folds": [{"group_positives": positives, "group_rows": 4 * positives}]}
    for found in random.binomial(positives, rates, (200, len(rates))) / positives:
        groups = {"method": "m", "group": range(len(rates)), "rows": 4 * positives, "tpr": found}
        noise = noise_of(SimpleNamespace(groups=pd.DataFrame(groups), info=facts), "m", "eoo")
        missed.append(np.ptp(found) - noise.margin > 0.02)
    assert least <= np.mean(missed) <= most
