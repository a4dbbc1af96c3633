"""Check the intervals of `audit` on files whose truth is known.

    python scripts/simulate_intervals.py [--files 250] [--seed 0] [--probabilities | --within]

A file has 2 to 8 groups of 3 to 3,000 rows. Within a group the true log-odds are normal, and the
scores are those log-odds plus a bias. A third of the files carry survey weights, which are larger
on positive rows. True values come from integrating over a fine grid.

With --probabilities, the groups are known only as chances from surname and place, as in BISG.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from alphafair.arrays import Bools, Floats, Ints
from alphafair.core.chances import Chances
from alphafair.core.constraint import Constraint, Problem
from alphafair.core.sample import Sample
from alphafair.metrics import calibration_errors, evaluate
from alphafair.rates import MEAN_SCORE, SELECTION, STANDARD_RATES, TRUE_POSITIVE, Rate
from alphafair.statistics.adjusted import adjust
from alphafair.statistics.estimates import Estimates, own
from alphafair.statistics.means import Estimate, means_by_group
from alphafair.statistics.measure import compare, measure
from alphafair.statistics.verdict import judge_limits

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
    worlds = (draw_world(random, gap=gap, smallest=smallest) for _ in range(files))
    return gathered(x for world in worlds for x in audit_trials(world, random, paired=paired))


FAULTS = ("none", "miscalibrated", "coarse place", "telling surname", "no place")
PLACES, SURNAMES, GROUP_SHARES = 200, 100, np.array([0.6, 0.15, 0.17, 0.08])


def draw_chances(random: np.random.Generator, fault: str) -> tuple[Sample, Floats, Floats]:
    """A file of 2,000 to 20,000 rows, and its groups' true selection and true-positive rates.

    Group and place both bear on the decision, and so does a place's share of group 0, either way.
    """
    count = len(GROUP_SHARES)
    mixes = random.dirichlet(3 * GROUP_SHARES, PLACES).T
    names = random.dirichlet(np.full(SURNAMES, 0.4), count)
    names[1] = (names[0] + names[1]) / 2  # two groups share many surnames
    # Axes: group, place, surname.
    joint = mixes[:, :, None] * names[:, None, :] / PLACES
    chances = joint / joint.sum(axis=0)
    by_group = -random.uniform(0, random.choice([0.3, 1.0]), count) * (np.arange(count) > 0)
    by_place = random.uniform(-1.5, 1.5) * (mixes[0] - 0.6) + random.normal(0, 0.3, PLACES)
    logits = np.add.outer(by_group, by_place)[:, :, None] + np.zeros(SURNAMES)
    if fault == "telling surname":
        logits += random.choice([-0.5, 0.5]) * (names[0] / names.sum(axis=0) - 0.25) / 0.25
    if fault == "miscalibrated":
        # Too sure or too unsure, and for a population with other shares of the groups.
        chances = chances ** random.choice([0.8, 1.25]) * random.lognormal(0, 0.3, (count, 1, 1))
        chances /= chances.sum(axis=0)
    positive, if_positive, if_negative = expit(logits), expit(logits + 1), expit(logits - 1)

    def mean(values: Floats) -> Floats:
        return np.asarray(np.average(values, axis=(1, 2), weights=joint))

    selected = mean(positive * if_positive + (1 - positive) * if_negative)
    rows = int(np.exp(random.uniform(np.log(2_000), np.log(20_000))))
    cells = np.unravel_index(random.choice(joint.size, rows, p=joint.ravel()), joint.shape)
    groups, places, surnames = cells
    labels = random.random(rows) < positive[cells]
    decided = random.random(rows) < np.where(labels, if_positive[cells], if_negative[cells])
    weights = random.lognormal(0, 0.7, rows) if random.random() < 1 / 3 else None
    given = {"coarse place": places // 20, "no place": None}.get(fault, places)
    known = Chances(chances[:, places, surnames], given, weights)
    sample = Sample((), labels, decided.astype(float), np.zeros_like(groups), count, weights)
    return replace(sample, chances=known), selected, mean(positive * if_positive) / mean(positive)


def chance_trials(random: np.random.Generator, fault: str) -> Iterator[Trial]:
    sample, selected, true_positive = draw_chances(random, fault)
    audit = measure(sample, (SELECTION, TRUE_POSITIVE), scored=False, candidates=(0,))
    for name in (*audit.estimators, "union"):
        ratios = audit.by_group("impact_ratio" if name == "union" else own(name, "impact_ratio"))
        rates = audit.by_group(TRUE_POSITIVE if name == "union" else own(name, TRUE_POSITIVE))
        for group in range(1, sample.n_groups):
            ratio = selected[group] / selected[0]
            yield f"covers an impact ratio: {name}", covers(ratios[group], ratio)
            yield f"covers a true-positive rate: {name}", covers(rates[group], true_positive[group])
    holds = judge_limits([Constraint(SELECTION, 0.8, "ratio")], [audit]).holds
    if selected.min() / selected.max() < 0.8:
        yield "a true ratio below 0.8 is said to hold", holds is True
        yield "a true ratio below 0.8 is said to break", holds is False
    else:
        yield "a true ratio of 0.8 or more is said to break", holds is False


def simulate_chances(files: int, seed: int, fault: str) -> dict[str, list[bool]]:
    random = np.random.default_rng([seed, FAULTS.index(fault)])
    return gathered(trial for _ in range(files) for trial in chance_trials(random, fault))


def gathered(trials: Iterator[Trial]) -> dict[str, list[bool]]:
    answers = defaultdict(list)
    for question, answer in trials:
        answers[question].append(bool(answer))
    return dict(answers)


def simulate_within(files: int, seed: int, strata: int, rows: int = 2_000) -> dict[str, list[bool]]:
    """Two to four groups, which favour different strata. The truth has each file's own weights."""
    random, answers = np.random.default_rng([seed, strata]), defaultdict(list)
    for _ in range(files):
        count, places = int(random.integers(2, 5)), random.integers(strata, size=rows)
        leanings = random.standard_normal((strata, count))
        groups = (leanings[places] + random.gumbel(size=(rows, count))).argmax(axis=1)
        biases, shifts = random.choice([0, 0.3]) * random.standard_normal((2, count))
        centres = leanings[places, 0] + biases[groups] + random.uniform(-2, 2)
        logits = centres + random.logistic(size=rows)
        weights = random.lognormal(0, 0.5, rows) if random.random() < 1 / 3 else np.ones(rows)
        sample = Sample((), None, expit(logits), groups, count, weights, strata=places)
        repaired, names = expit(logits + shifts[groups]), [""] * strata
        crude = compare(sample, measure(sample), repaired)
        found = adjust(sample, crude, ("",), names, None, repaired).judged
        problem = Problem(sample, [sample], ())
        for kind in ("gap", "ratio"):
            # A row's chance of being selected, as a score whose adjusted mean is the true rate.
            goal, chances = Constraint(MEAN_SCORE, 0, kind), (centres, centres + shifts[groups])
            old, new = (problem.reached(goal, expit(x)) for x in chances)
            before, _, change = found.trend(SELECTION, kind)
            answers[f"interval covers: {kind}"].append(covers(before, old))
            answers[f"paired interval covers: {kind}"].append(covers(change, new - old))
    return dict(answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=250, help="for each column")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--probabilities", action="store_true", help="groups known as chances")
    parser.add_argument("--within", action="store_true", help="figures adjusted for strata")
    arguments = parser.parse_args()
    files, seed = arguments.files, arguments.seed
    if arguments.probabilities:
        found = {fault: simulate_chances(files, seed, fault) for fault in FAULTS}
    elif arguments.within:
        found = {f"{count} strata": simulate_within(files, seed, count) for count in (5, 50, 500)}
    else:
        found = {
            f"{'gap' if gap else 'no gap'}, {smallest}+ rows": simulate(
                files, seed, gap=gap, smallest=smallest
            )
            for smallest in (3, 300)
            for gap in (False, True)
        }
    columns = {
        name: {
            question: f"{np.mean(each):.1%} of {len(each):,}" for question, each in answers.items()
        }
        for name, answers in found.items()
    }
    print(pd.DataFrame(columns).sort_index().fillna("").to_string())


if __name__ == "__main__":
    main()
