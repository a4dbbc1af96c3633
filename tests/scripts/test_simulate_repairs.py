import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "simulate_repairs.py"
simulation = SimpleNamespace(**runpy.run_path(str(SCRIPT)))

pytestmark = pytest.mark.filterwarnings("ignore::alphafair.AlphaFairWarning")


def test_the_simulations_truth_is_what_an_audit_of_its_population_measures():
    world = simulation.draw_world(
        np.random.default_rng(0), "decile", "common", repeated=False, gap=True
    )
    job = {"criterion": "equalized_odds", "iterations": 0}
    found = world.repair(job, world.population).to_dict()
    scores = world.unit_scores(world.population)
    for each in found["constraints"]:
        assert (
            each["before"]["low"]
            < simulation.true_figure(world, each, scores)
            < each["before"]["high"]
        )
    assert simulation.true_cost(world, found["price"], scores) == pytest.approx(
        found["cost"], abs=0.006
    )


def test_a_class_weighted_repair_of_repeated_people_is_as_its_verdict_says():
    world = simulation.draw_world(
        np.random.default_rng(0), "class-weighted", "rare", repeated=True, gap=True
    )
    answers = dict(simulation.verdict_trials(world, {"criterion": "selection_rate"}))
    assert not answers["1. clearly worse than the verdict said"]
    assert answers["2. the volume is between the groups' old ones"]
