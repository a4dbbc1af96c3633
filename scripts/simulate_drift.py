"""Count how often a check reports drift and `apply` refuses, where the truth is known.

    python scripts/simulate_drift.py [--wrappers 100] [--seed 0]

Each wrapper is fitted on 300 to 5,000 rows in 2 to 6 groups of unequal size, and is checked on
three new files: two of 50 to 5,000 rows from the same population, and one of 5,000 in which a
fifth of the positive outcomes have become negative.

For `apply`, each wrapper has a population of its own, with long tails, zeros, rare categories and
blanks. A batch has 1 to 5,000 rows. A slice is one category or group, or the top or bottom tenth of
a number. A broken batch has at least 20 rows.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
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
from alphafair.model.new_rows import Watch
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
    wrapper = with_snapshot(replace(wrapper, columns=inputs.roles), inputs.rows, inputs.banded)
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


def draw_population(random: np.random.Generator, rows: int = 20_000) -> pd.DataFrame:
    """Every column bears on the outcome, so that the rules have reason to test it."""

    def names(count: Any) -> Any:
        shares = np.arange(1, count + 1) ** -random.uniform(0, 2)
        return random.choice(count, rows, p=shares / shares.sum())

    job, town = names(random.integers(3, 13)), names(random.integers(20, 400))
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10, random.uniform(0.3, 2), rows).round(),
            "gains": (100 * random.pareto(1.5, rows) * (random.random(rows) < 0.2)).round(),
            "balance": random.normal(0, 500, rows),
            "share": random.random(rows),
            "visits": random.poisson(random.uniform(0.3, 8), rows),
        }
    )
    lift = 1.5 * (frame.rank(pct=True) - 0.5).sum(axis="columns") + (job % 2) - (town % 3 == 0)
    frame["income"] = frame.income.mask(random.random(rows) < random.choice([0, 0.03, 0.3]))
    frame["share"] = frame.share.mask(job == 0)  # it does not apply to one job
    g, logits = random.integers(2, size=rows), random.normal(size=rows)
    return frame.assign(
        job=pd.Categorical(job).rename_categories("job {}".format),
        town=pd.Categorical(town).rename_categories("town {}".format),
        g=pd.Categorical(g),
        score=expit(logits - g),
        y=random.random(rows) < expit(logits + lift),
    )


def draw_batches(
    random: np.random.Generator, people: pd.DataFrame, tree: alphafair.AlphaTree
) -> Iterator[tuple[str, pd.DataFrame]]:
    def some(rows: pd.DataFrame, fewest: int = 1) -> pd.DataFrame:
        size = int(np.exp(random.uniform(np.log(fewest), np.log(5_000))))
        return rows.sample(min(size, len(rows)), random_state=random)

    for name in people.columns.drop("y"):
        yield "unchanged", some(people)
        if (column := people[name]).dtype == "category":
            yield "slice", some(people[column == column.iloc[random.integers(len(people))]])
        else:
            ordered = people.sort_values(name, ascending=random.random() < 0.5)
            yield "slice", some(ordered[: len(people) // 10])
    for feature in tree.wrapper_.features:
        batch = some(people, 20)
        column = batch[feature.name]
        if feature.categories:
            kind, column = "renamed", column.cat.rename_categories({feature.categories[0]: "new"})
        else:
            kind, column = "another unit", column * random.choice([1e-3, 1e3])
        yield kind, batch.assign(**{feature.name: column})
        yield "blank", batch.assign(**{feature.name: np.nan})


def simulate_refusals(wrappers: int, seed: int) -> dict[str, list[bool]]:
    """Whether the check that `apply` makes refused, for each batch of each kind."""
    random, refused = np.random.default_rng(seed), defaultdict(list)
    with warnings.catch_warnings(action="ignore", category=alphafair.AlphaFairWarning):
        for _ in range(wrappers):
            people, size = draw_population(random), random.integers(300, 5_000)
            old, tree = people[:size], alphafair.AlphaTree("eoo", sensitive="g", trees=4)
            tree.fit(old.drop(columns=["y", "score"]), old.y, scores=old.score)
            for kind, batch in draw_batches(random, people[size:], tree):
                changes = Watch(tree.wrapper_).add(batch).changes()
                refused[kind].append(any(change.broken for change in changes))
    return dict(refused)


def report(title: str, found: dict[str, list[bool]]) -> None:
    counts = (f"{kind}: {sum(each)} of {len(each)}" for kind, each in found.items())
    print(title, *counts, sep="; ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--wrappers", type=int, default=100, help="for each way of drawing rows")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    report("refused by apply", simulate_refusals(arguments.wrappers, arguments.seed))
    for design, options in DESIGNS.items():
        report(design, simulate(arguments.wrappers, arguments.seed, options))


if __name__ == "__main__":
    main()
