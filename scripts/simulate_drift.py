"""Count how often `audit --wrapper` reports drift, where it is known whether anything changed.

    python scripts/simulate_drift.py [--wrappers 100] [--seed 0]

Each wrapper is fitted on 300 to 5,000 rows in 2 to 6 groups of unequal size, and is checked on
three new files: two of 50 to 5,000 rows from the same population, and one of 5,000 in which a
fifth of the positive outcomes have become negative.
"""

import argparse
import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import alphafair
from alphafair.arrays import Floats
from alphafair.criteria import parse_criteria
from alphafair.drift import with_snapshot
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings
from alphafair.options import Options
from alphafair.workflow.inputs import read_inputs

# How the rows are drawn, and the options that say so.
DESIGNS: dict[str, dict[str, str]] = {
    "independent rows": {},
    "survey weights": {"weight": "weight"},
    "repeated people": {"id": "person"},
    "both": {"weight": "weight", "id": "person"},
}


def draw_file(
    random: np.random.Generator, rows: int, shares: Floats, centres: Floats, repeated: bool
) -> pd.DataFrame:
    """A repeated person has 5 rows on average, with one outcome and slightly different scores."""
    people = rows // 5 if repeated else rows
    group = random.choice(len(shares), people, p=shares)
    job = random.choice(["cook", "clerk", "pilot"], people, p=[0.6, 0.3, 0.1])
    income = np.where(random.random(people) < 0.05, np.nan, random.lognormal(10, 1, people))
    logits = centres[group] + random.normal(0, 1.5, people)
    y = random.random(people) < expit(logits + 1.5 * (job == "cook") - (income < 15_000))
    weight = random.lognormal(0, 0.7, people) * (1 + y)
    columns = {"g": group, "job": job, "income": income, "y": y, "weight": weight}
    frame = pd.DataFrame(columns).assign(score=logits - (group == 0), person=range(people))
    if repeated:
        frame = frame.loc[frame.index.repeat(random.geometric(0.2, people))]
    return frame.assign(score=expit(frame.score + random.normal(0, 0.3, len(frame))))


def fitted_on(frame: pd.DataFrame, options: dict[str, str]) -> alphafair.AlphaTree:
    """What `fit --force` would save, without the time that its verdict takes."""
    roles: dict[str, Any] = {"score": "score", "label": "y", "group": "g", **options}
    inputs = read_inputs(frame, Options(features="job,income", **roles))
    wrapper = fit_wrapper(inputs.rows, Settings(parse_criteria("eoo"))).wrapper
    wrapper = with_snapshot(replace(wrapper, columns=inputs.roles), inputs.rows)
    return alphafair.AlphaTree.from_wrapper(wrapper)


def simulate(wrappers: int, seed: int, options: dict[str, str]) -> dict[str, list[bool]]:
    """Whether drift was reported, for each check of each kind."""
    random, alarms = np.random.default_rng(seed), defaultdict(list)

    def draw(fewest: int) -> pd.DataFrame:
        rows = int(np.exp(random.uniform(np.log(fewest), np.log(5_000))))
        return draw_file(random, rows, shares, centres, "id" in options)

    with warnings.catch_warnings(action="ignore", category=alphafair.AlphaFairWarning):
        for _ in range(wrappers):
            shares = random.dirichlet(np.full(random.integers(2, 7), 2.0))
            centres = random.uniform(-2, 1) + random.normal(0, 0.5, len(shares))
            tree = fitted_on(draw(300), options)
            changed = draw(5_000)
            lost = random.random(changed.person.max() + 1) < 0.2
            changed["y"] &= ~lost[changed.person]
            for kind, frame in (("same", draw(50)), ("same", draw(50)), ("changed", changed)):
                found = alphafair.audit(frame, wrapper=tree, keep_unknown=True).to_dict()
                alarms[kind].append(bool(found["drift"]))
    return dict(alarms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wrappers", type=int, default=100, help="for each way of drawing rows")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for design, options in DESIGNS.items():
        alarms = simulate(arguments.wrappers, arguments.seed, options)
        counts = (f"{kind}: {sum(each)} of {len(each)}" for kind, each in alarms.items())
        print(design, *counts, sep="; ", flush=True)


if __name__ == "__main__":
    main()
