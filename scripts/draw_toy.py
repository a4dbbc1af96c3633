"""Draw the manual's toy example, after Figure 2 of the paper, from a real fit.

    python scripts/draw_toy.py [docs/images/toy.png]

Everybody's true rate is 0.7, but the black box's score wrongly depends on age and on a feature that
is pure noise. Three leaves bring the log-loss close to the lowest possible, H(0.7) = 0.61.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import expit, logit

from alphafair import AlphaTree
from alphafair.arrays import Floats
from alphafair.core.tree import Correction
from alphafair.metrics import row_losses
from alphafair.reports import style
from alphafair.reports.wrapper.rules import effect_of

TRUE_RATE = 0.7
ROWS = 60_000
AGES = (18, 70)
# On this target, the paper's scorings sharpen only if the clip is below logit(0.7) = 0.85.
CLIP = 0.7


def black_box(people: pd.DataFrame) -> Floats:
    return np.asarray(expit((people["age"] - 36) / 8 + 4 * (people["noise"] - 0.5)))


def fit_tree() -> AlphaTree:
    random = np.random.default_rng(0)
    people = pd.DataFrame({"age": random.uniform(*AGES, ROWS), "noise": random.random(ROWS)})
    labels = random.random(ROWS) < TRUE_RATE
    # The first iteration labels the root, and the other two split.
    tree = AlphaTree("cvar", method="audacious", iterations=3, clip=CLIP)
    # The scores say nothing about the labels, by design.
    warnings.filterwarnings("ignore", "The scores point the wrong way")
    return tree.fit(people, labels, scores=black_box(people), sensitive_features=np.zeros(ROWS))


def draw(tree: AlphaTree) -> Figure:
    age, noise = np.meshgrid(np.linspace(*AGES, 200), np.linspace(0, 1, 200))
    grid = pd.DataFrame({"age": age.ravel(), "noise": noise.ravel()})
    before = black_box(grid)
    after = tree.transform(grid, scores=before, sensitive_features=np.zeros(len(grid)))
    clipped = np.clip(logit(before), -CLIP, CLIP)
    alphas = (logit(after) / clipped).round(4)

    def loss(scores: Floats) -> str:
        return f"{row_losses(np.full(len(grid), TRUE_RATE), scores).mean():.2f}"

    with style.figure_style():
        figure = Figure(figsize=(7, 2.5), layout="constrained")
        left, middle, right = figure.subplots(1, 3, sharey=True)
        place: dict[str, Any] = {"extent": (*AGES, 0, 1), "origin": "lower", "aspect": "auto"}
        for axes, scores in ((left, before), (right, after)):
            image = axes.imshow(scores.reshape(age.shape), vmin=0, vmax=1, cmap="RdBu", **place)
        bar = figure.colorbar(image, label="score", ticks=[0, 0.5, TRUE_RATE, 1])
        bar.set_ticklabels(["0", "0.5", f"{TRUE_RATE}, the truth", "1"])
        leaves = np.unique(alphas, return_inverse=True)[1].reshape(age.shape)
        middle.imshow(leaves, vmin=-0.5, vmax=8, cmap="Greys", interpolation="nearest", **place)
        for value in np.unique(alphas):
            x, y = grid[alphas == value].mean()
            effect = effect_of(Correction(value))
            middle.text(x, y, f"α = {value:.2f}\n{effect}", ha="center", va="center", size=7)
        losses = f"log-loss {loss(before)}; clipped, {loss(expit(clipped))}"
        left.set(title=f"The black box\n{losses}", ylabel="noise", xlabel="age")
        middle.set(title=f"The α-tree\naudacious, B = {CLIP}", xlabel="age")
        right.set(title=f"The wrapped black box\nlog-loss {loss(after)}", xlabel="age")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    default = Path(__file__).parents[1] / "docs" / "images" / "toy.png"
    parser.add_argument("output", nargs="?", type=Path, default=default)
    style.save_figure(draw(fit_tree()), parser.parse_args().output)


if __name__ == "__main__":
    main()
