"""Check what `fit` does and says, on made-up files whose truth is known.

    python scripts/simulate_repairs.py [--rounds 24] [--seed 0] [--reading]

A round has a file of every kind: six kinds of score, a rare or a common outcome, and people who
appear once or several times. A file has 1,500 to 8,000 people, in two or three groups. The truth
comes from 60,000 more people, each counted by the chance of a positive outcome.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

import alphafair
from alphafair.arrays import Floats

POPULATION = 60_000
# How far beyond its interval a true gap or ratio, and a true change in cost, is "clearly" worse.
CLEARLY = {"gap": 0.01, "ratio": 0.01, "cost": 0.005}
OUTCOMES = {"rare": -2.8, "common": -0.2}
# From a model's log-odds, less their mean, and that mean: the scores, and their range.
SCORES: dict[str, tuple[Callable[[Floats, float], Floats], tuple[float, float]]] = {
    "calibrated": (lambda z, mean: expit(z + mean), (0, 1)),
    "class-weighted": (lambda z, _: expit(z), (0, 1)),
    "narrow": (lambda z, _: 0.047 + 0.002 * z, (0, 1)),
    "decile": (lambda z, _: np.ceil(10 * ndtr(z / 1.2)).clip(1), (1, 10)),
    "points": (lambda z, _: (600 + 45 * z).round().clip(300, 850), (300, 850)),
    "0/1": (lambda z, _: np.where(z > 0.4, 1.0, 0.0), (0, 1)),
}
COARSE = ("decile", "points", "0/1")
FEATURES = ["income", "job", "noise"]
JOBS: list[dict[str, Any]] = [
    {"criterion": "selection_rate"},
    {"criterion": "eoo", "features": FEATURES},
    {"criterion": "impact_ratio"},
    {"criterion": "fpr"},
    {"criterion": "selection_rate", "features": FEATURES, "each": "sex"},
    {"criterion": "eoo"},
    {"criterion": "impact_ratio", "features": FEATURES, "blind": True},
    {"criterion": "equalized_odds", "features": FEATURES},
    {"criterion": "selection_rate"},
    {"criterion": "sp", "features": FEATURES},
    {"criterion": "selection_rate", "features": FEATURES},
]
# Only calibrated scores leave these nothing to mend.
LOSS_JOBS = [{"criterion": name, "features": ["noise"]} for name in ("cvar", "calibration")]
RESCALINGS: dict[str, Callable[[Any], Any]] = {
    "squeezed into 0.04 to 0.06": lambda scores: 0.04 + 0.02 * scores,
    "odds times 10": lambda scores: expit(logit(scores) + np.log(10)),
    "cubed": lambda scores: scores**3,
}

WITHOUT_OUTCOMES = ("rows", "selection_rate", "impact_ratio", "mean_score", "scoring_ratio")

# A question, and its answer for one file.
Trial = tuple[str, float]


@dataclass(frozen=True)
class World:
    """``options`` say what the file's columns mean. ``threshold`` is from 0 to 1."""

    file: pd.DataFrame
    population: pd.DataFrame
    options: dict[str, Any]
    threshold: float
    coarse: bool

    def unit_scores(self, rows: pd.DataFrame) -> Floats:
        low, high = self.options["score_range"]
        return np.asarray((rows["score"] - low) / (high - low))

    def repair(self, job: dict[str, Any], file: pd.DataFrame | None = None, **changes: Any) -> Any:
        """Copies are left for `repair` to find, unless coarse scores are all that it reads."""
        person = "person" if self.coarse and "features" not in job else None
        options: dict[str, Any] = self.options | job | {"id": person} | changes
        return alphafair.repair(self.file if file is None else file, **options)


def draw_world(
    random: np.random.Generator, kind: str, outcome: str, *, repeated: bool, gap: bool
) -> World:
    """Without a gap, every group has the same law, and the features add nothing to the score."""
    mean, shares = OUTCOMES[outcome], random.dirichlet(np.full(random.integers(2, 4), 4.0))
    levels, biases = random.normal(0, 0.4 * gap, (2, len(shares)))
    sex_bias, unused = random.normal(0, 0.3 * gap), gap * random.choice([0.0, 0.5])
    make_scores, score_range = SCORES[kind]

    def people(count: int) -> pd.DataFrame:
        group, sex = random.choice(len(shares), count, p=shares), random.integers(2, size=count)
        income = random.normal(size=count) + 1.5 * (levels + biases)[group]
        job, seen = random.integers(4, size=count), 1.1 * random.normal(size=count) + levels[group]
        chance = expit(mean + seen + unused * (np.tanh(income) + (job == 0) - 0.25))
        score = make_scores(seen + biases[group] + sex_bias * (sex - 0.5), mean)
        columns = {"group": group, "sex": sex, "income": income, "job": job, "chance": chance}
        drawn = {"noise": random.normal(size=count), "y": random.random(count) < chance}
        return pd.DataFrame(columns | drawn | {"score": score, "person": np.arange(count)})

    file = people(int(np.exp(random.uniform(np.log(1_500), np.log(8_000)))))
    if repeated:
        file = file.loc[file.index.repeat(random.integers(1, 8, len(file)))]
    cut = 0.5 if kind == "0/1" else float(make_scores(random.uniform(-0.3, 1.0, 1), mean)[0])
    threshold = (cut - score_range[0]) / (score_range[1] - score_range[0])
    options = {"score": "score", "label": "y", "group": "group", "score_range": score_range}
    population = people(POPULATION if gap else 0)
    return World(file, population, options | {"threshold": cut}, threshold, kind in COARSE)


def true_figure(world: World, constraint: dict[str, Any], scores: Floats) -> float:
    rows, rate = world.population, constraint["rate"]
    weights = {"eoo": rows["chance"], "fpr": 1 - rows["chance"]}.get(rate, np.ones(len(rows)))
    values = scores if rate == "sp" else scores > world.threshold
    groups = rows[constraint["attribute"]]
    rates = np.bincount(groups, weights * values) / np.bincount(groups, weights)
    return float(np.ptp(rates) if constraint["kind"] == "gap" else rates.min() / rates.max())


def true_cost(world: World, price: float, scores: Floats) -> float:
    chance = world.population["chance"].to_numpy()
    paid = np.where(scores > world.threshold, price * (1 - chance), (1 - price) * chance)
    return 2 * float(paid.mean())


def verdict_trials(world: World, job: dict[str, Any]) -> Iterator[Trial]:
    result = world.repair(job)
    found = result.to_dict()
    yield "with a gap, scores change", found["changed"]
    if not found["changed"]:
        return
    old = world.unit_scores(world.population)
    new = result.tree.transform(world.population, scores=world.population["score"])
    rise = true_cost(world, found["price"], new) - true_cost(world, found["price"], old)
    beyond, kept = [("cost", rise - found["change"]["cost"]["high"])], []
    for each in found["constraints"]:
        truth, told, kind = true_figure(world, each, new), each["after"], each["kind"]
        beyond.append((kind, truth - told["high"] if kind == "gap" else told["low"] - truth))
        # The verdict promises no more than these slacks.
        kept.append(
            truth <= each["bound"] + 0.03 if kind == "gap" else truth >= each["bound"] - 0.1
        )
    yield "1. clearly worse than the verdict said", any(by > CLEARLY[kind] for kind, by in beyond)
    yield "1. a gap or ratio is beyond its interval", any(by > 0 for _, by in beyond[1:])
    yield "1. the cost is beyond its interval", beyond[0][1] > 0
    yield "the figures are not held out", not found["held_out"]
    if found["verdict"] == "met":
        several = "several constraints" if len(kept) > 1 else f"one {kind}"
        yield f"met, and truly within the slack: {several}", all(kept)
    if job == {"criterion": "selection_rate"}:
        volumes = pd.Series(old > world.threshold).groupby(world.population["group"]).mean()
        between = volumes.min() - 0.03 <= (new > world.threshold).mean() <= volumes.max() + 0.03
        yield "2. the volume is between the groups' old ones", between


def rescaling_trials(world: World, job: dict[str, Any], name: str) -> Iterator[Trial]:
    decisions = []
    for rescale in (np.asarray, RESCALINGS[name]):
        scores, threshold = rescale(world.unit_scores(world.file)), float(rescale(world.threshold))
        file = world.file.assign(score=scores)
        tree = world.repair(job, file, score_range=None, threshold=threshold).tree
        decisions.append(tree.transform(file, scores=scores) > threshold)
    features = "with" if "features" in job else "without"
    yield (
        f"3. decisions that a rescaling changes, {features} features",
        np.not_equal(*decisions).mean(),
    )


def null_trials(world: World, job: dict[str, Any], repeated: bool) -> Iterator[Trial]:
    yield "4. with no gap, scores change", world.repair(job).to_dict()["changed"]
    if repeated and world.coarse and "features" not in job:
        bare = world.file[["score", "y", "group"]]
        for name, file in (("all the columns", world.file), ("only coarse columns", bare)):
            changed = world.repair(job, file, id=None).to_dict()["changed"]
            yield f"4. the same for coarse copies with no --id, in a file of {name}", changed


def reading_trials(
    world: World, job: dict[str, Any], random: np.random.Generator, repeated: bool
) -> Iterator[Trial]:
    """On a file with no gap: outcomes that are missing, or people whom only a key joins."""
    file = world.file
    if repeated:
        # A fifth of the rows get another score, and all get other noise, so that none is a copy.
        rescored = random.random(len(file)) < 0.2
        scores = np.where(rescored, random.permutation(file["score"]), file["score"])
        file = file.assign(score=scores, noise=random.normal(size=len(file)))
        changed = world.repair(job, file, id=None).to_dict()["changed"]
        yield "5. with no gap, and a key but no --id, scores change", changed
        return

    def figures(rows: pd.DataFrame) -> list[Any]:
        groups = alphafair.audit(rows, **world.options).to_dict()["groups"]
        return [group[key] for group in groups for key in WITHOUT_OUTCOMES]

    whole = figures(file)
    known = {
        "at random": random.random(len(file)) < 0.5,
        "by decision": world.unit_scores(file) > world.threshold,
        "by date": np.arange(len(file)) < len(file) / 2,
    }
    for how, rows in known.items():
        same = figures(file.assign(y=file["y"].astype(float).where(rows))) == whole
        yield f"6. outcomes missing {how}: the figures that need none are the same", same


def simulate(rounds: int, seed: int, reading: bool = False) -> Iterator[dict[str, Any]]:
    """Each trial, with the kind of file that it was made on."""
    kinds = list(product(SCORES, OUTCOMES, (False, True)))
    for index, (kind, outcome, repeated) in enumerate(kinds * rounds):
        random, job = np.random.default_rng([seed, index]), JOBS[index % len(JOBS)]
        with warnings.catch_warnings(action="ignore", category=alphafair.AlphaFairWarning):
            world = draw_world(random, kind, outcome, repeated=repeated, gap=not reading)
            if reading:
                trials = list(reading_trials(world, job, random, repeated))
            else:
                trials = list(verdict_trials(world, job))
                if job["criterion"] in ("selection_rate", "eoo") and index % 5 < 2:
                    trials += rescaling_trials(world, job, str(random.choice(list(RESCALINGS))))
                for each in [job, JOBS[index % 7], *LOSS_JOBS * (kind == "calibrated")]:
                    fair = draw_world(random, kind, outcome, repeated=repeated, gap=False)
                    trials += null_trials(fair, each, repeated)
        about = {"score": kind, "outcome": outcome, "people": "repeated" if repeated else "once"}
        for question, answer in trials:
            yield about | {"file": index, "question": question, "answer": float(answer)}


def report(trials: pd.DataFrame) -> str:
    answers = trials.groupby("question")["answer"]
    parts = (trials.pivot_table("answer", "question", by) for by in ("score", "outcome", "people"))
    table = pd.concat([answers.mean().rename("all"), *parts], axis="columns")
    means = table.map("{:.1%}".format, na_action="ignore").assign(fits=answers.size())
    spread = answers.quantile(np.array([0.5, 0.95, 1.0])).unstack().filter(like="3.", axis="index")
    if spread.empty:
        return means.to_string()
    return f"{means.to_string()}\n\nQuantiles:\n{spread.map('{:.1%}'.format).to_string()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=24, help="of 24 kinds of file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--reading", action="store_true", help="try blank labels and keys instead")
    arguments = parser.parse_args()
    print(report(pd.DataFrame(simulate(arguments.rounds, arguments.seed, arguments.reading))))


if __name__ == "__main__":
    main()
