"""Check the intervals of `audit` on files whose truth is known.

    python scripts/simulate_intervals.py [--files 250] [--seed 0]

A file has 2 to 8 groups of 3 to 3,000 rows. Within a group the true log-odds are normal, and the
scores are those log-odds plus a bias. A third of the files carry survey weights, which are larger
on positive rows. True values come from integrating over a fine grid.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.sample import Sample
from alphafair.metrics import calibration_errors, evaluate
from alphafair.rates import MEAN_SCORE, SELECTION, STANDARD_RATES, Rate
from alphafair.statistics.estimates import Estimates, compare, measure
from alphafair.statistics.means import Estimate, means_by_group

RATES = {rate.name: rate for rate in STANDARD_RATES}
SPREAD = 1.5
GRID = SPREAD * ndtri((np.arange(1_000) + 0.5) / 1_000)
POSITIVE_WEIGHT = 2.0

# A question, and its answer for one file.
Trial = tuple[str, bool]


@dataclass(frozen=True)
class Rows:
    """``logits`` are those of the scores."""

    logits: Floats
    labels: Ints
    groups: Ints
    weights: Floats | None


@dataclass(frozen=True)
class World:
    sample: Rows
    population: Rows
    biases: Floats

    def truth(self, scores: Floats) -> dict[str, float]:
        """``scores`` are for the population's rows."""
        rows = self.population
        return evaluate(rows.labels, scores, rows.groups, len(self.biases), weights=rows.weights)

    def true_rates(self, rate: Rate, scores: Floats, among: Bools) -> Floats:
        rows = self.as_sample(self.population)
        values = rate.values(scores, rows.labels, 0.5)
        return means_by_group(rows, values, rate.counted(rows.labels)).value[among]

    def true_gap(self, rate: Rate, scores: Floats, among: Bools) -> float:
        return float(np.ptp(self.true_rates(rate, scores, among)))

    def as_sample(self, rows: Rows) -> Sample:
        labels, scores = rows.labels == 1, expit(rows.logits)
        return Sample((), labels, scores, rows.groups, len(self.biases), rows.weights)


def draw_world(random: np.random.Generator, *, gap: bool, smallest: int = 3) -> World:
    """Without a gap, every group has the same law, and calibrated scores."""
    n_groups = int(random.integers(2, 9))
    sizes = np.exp(random.uniform(np.log(smallest), np.log(3_000), n_groups)).astype(int)
    # From rates near 0 to rates near 1, and from gaps lost in noise to gaps near a half.
    scale = random.choice([0.1, 0.3, 1.0]) if gap else 0.0
    centres = random.uniform(-3, 3) + scale / 2 * random.standard_normal(n_groups)
    biases = scale * random.standard_normal(n_groups)
    weighted = random.random() < 1 / 3

    groups = np.repeat(np.arange(n_groups), sizes)
    logits = centres[groups] + SPREAD * random.standard_normal(len(groups))
    labels = (random.random(len(groups)) < expit(logits)).astype(np.int64)
    weights = random.lognormal(0, 0.7, len(groups)) * POSITIVE_WEIGHT**labels if weighted else None
    # Weighting the positive rows raises the odds, and calibrated scores follow.
    added = biases + weighted * np.log(POSITIVE_WEIGHT)
    sample = Rows(logits + added[groups], labels, groups, weights)

    shares = np.bincount(groups, weights)
    groups, labels, points = np.indices((n_groups, 2, len(GRID))).reshape(3, -1)
    logits = centres[groups] + GRID[points]
    mass = expit((2 * labels - 1) * logits) * (POSITIVE_WEIGHT**labels if weighted else 1)
    mass *= (shares / np.bincount(groups, mass))[groups]
    return World(sample, Rows(logits + added[groups], labels, groups, mass), biases)


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def group_trials(world: World, audit: Estimates) -> Iterator[Trial]:
    """Each group's own figures. The reference is the group that looks most favoured."""
    rows = world.as_sample(world.population)
    everyone = np.ones(rows.n_groups, dtype=bool)
    selected, scores = (world.true_rates(r, rows.scores, everyone) for r in (SELECTION, MEAN_SCORE))
    truths = {
        "impact_ratio": selected / selected[audit.references["impact_ratio", "before"]],
        "calibration": calibration_errors(
            rows.labels, rows.scores, rows.groups, rows.n_groups, rows.weights
        ),
        "observed_over_expected": means_by_group(rows, rows.labels).value / scores,
    }
    for name, values in truths.items():
        for estimate, truth in zip(audit.by_group(name), values, strict=True):
            # The reference's own ratio is exactly 1.
            if estimate.low < estimate.high:
                yield f"interval covers: {name}", covers(estimate, truth)


def audit_trials(world: World, random: np.random.Generator, *, paired: bool) -> Iterator[Trial]:
    """A group with no rate in the file is no part of that gap, in the truth either."""
    sample, population, n_groups = world.sample, world.population, len(world.biases)
    # The statistics are called directly, as the public functions take no hand-made wrapper.
    rows = world.as_sample(sample)
    audit = measure(rows)

    def truth(shifts: Floats) -> dict[str, float]:
        scores = expit(population.logits + shifts[population.groups])
        values = world.truth(scores)
        for name, rate in RATES.items():
            if 1 < (measured := audit.means[rate, "before"].defined).sum() < n_groups:
                values[name] = world.true_gap(rate, scores, measured)
        selected = world.true_rates(SELECTION, scores, audit.means[SELECTION, "before"].defined)
        return values | {"ratio": selected.min() / selected.max() if selected.any() else 1.0}

    before = truth(np.zeros(n_groups))
    estimates = {rate.name: audit.gap(rate) for rate in audit.rates}
    estimates |= {"ratio": audit.disparity(SELECTION, kind="ratio"), "cvar": audit.overall("cvar")}
    for name, estimate in estimates.items():
        if estimate.defined:
            yield f"interval covers: {name}", covers(estimate, before[name])
    yield from group_trials(world, audit)
    if paired:
        # A wrapper fixed in advance, which undoes none, half or all of the biases, and may err.
        shifts = -random.choice([0, 0.5, 1]) * world.biases + random.normal(0, 0.2)
        shifts += random.choice([0, 0.3]) * random.standard_normal(n_groups)
        repaired = expit(sample.logits + shifts[sample.groups])
        after = truth(shifts)
        compared = compare(rows, audit, repaired)
        trends = {name: compared.trend(rate) for name, rate in RATES.items()}
        trends |= {name: compared.overall_trend(name) for name in ("cvar", "error", "log_loss")}
        trends["ratio"] = compared.trend(SELECTION, "ratio")
        for name, (_, _, change) in trends.items():
            if change.defined:
                yield f"paired interval covers: {name}", covers(change, after[name] - before[name])


def simulate(
    files: int, seed: int, *, gap: bool, paired: bool = True, smallest: int = 3
) -> dict[str, list[bool]]:
    """Each question's answers, over so many files."""
    random = np.random.default_rng([seed, gap, smallest])
    answers = defaultdict(list)
    for _ in range(files):
        world = draw_world(random, gap=gap, smallest=smallest)
        for question, answer in audit_trials(world, random, paired=paired):
            answers[question].append(bool(answer))
    return dict(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=250, help="for each of the four columns")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    columns = {
        f"{'gap' if gap else 'no gap'}, {smallest}+ rows": {
            question: f"{np.mean(answers):.1%} of {len(answers):,}"
            for question, answers in simulate(
                arguments.files, arguments.seed, gap=gap, smallest=smallest
            ).items()
        }
        for smallest in (3, 300)
        for gap in (False, True)
    }
    print(pd.DataFrame(columns).sort_index().fillna("").to_string())


if __name__ == "__main__":
    main()
