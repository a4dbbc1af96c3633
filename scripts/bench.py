"""Time and peak memory of alphafair beside LightGBM, on real rows resampled. Prints Markdown."""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from bench_commands import file_commands, run_commands

from alphafair.arrays import Array
from alphafair.experiment import scored_folds
from alphafair.experiment.config.overrides import literal, quoted
from alphafair.experiment.scoring import groups_of, labels_of

METHODS = [("conservative", "cvar"), ("audacious", "cvar"), ("guarded", "cvar")]
ROUNDS = 3
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
FIT_HEADER = ["rows", "method", "steps", "fit, s", "× LightGBM", "transform, s", "× LightGBM", "MB"]


@dataclass(frozen=True)
class Rows:
    features: pd.DataFrame
    labels: Array
    scores: Array
    groups: Array

    @classmethod
    def of_first_fold(cls, overrides: Sequence[str]) -> "Rows":
        rows = scored_folds(overrides)[0].wrapper
        return cls(rows.features, labels_of(rows), rows.scores, groups_of(rows))

    def resampled(self, size: int) -> "Rows":
        drawn = np.random.default_rng(0).integers(len(self.labels), size=size)
        features = self.features.iloc[drawn].reset_index(drop=True)
        return Rows(features, self.labels[drawn], self.scores[drawn], self.groups[drawn])

    def widened(self, width: int) -> "Rows":
        """The real features, then shuffled copies of them, up to ``width``."""
        random, real = np.random.default_rng(0), self.features
        columns = {str(name): real[name].array for name in real.columns[:width]}
        for extra in range(width - real.shape[1]):
            values = real.iloc[:, extra % real.shape[1]].array
            columns[f"shuffled{extra}"] = values.take(random.permutation(len(real)))
        return replace(self, features=pd.DataFrame(columns))

    def continuous(self) -> "Rows":
        """With every number jittered, so that no two are alike and binning must sort."""
        random, numbers = np.random.default_rng(0), self.features.select_dtypes("number")
        jittered = {str(name): numbers[name] + random.random(len(numbers)) for name in numbers}
        return replace(self, features=self.features.assign(**jittered))

    def save(self, folder: Path) -> None:
        kinds = {}
        for name, column in self.features.items():
            categorical = isinstance(column.dtype, pd.CategoricalDtype)
            kinds[name] = len(column.cat.categories) if categorical else 0
            np.save(folder / f"{name}.npy", column.cat.codes if categorical else column)
        for name in ("labels", "scores", "groups"):
            np.save(folder / f"{name}.npy", getattr(self, name))
        (folder / "columns.json").write_text(json.dumps(kinds))


def fits(
    name: str, rows: Rows, methods: Sequence[tuple[str, str]] = METHODS, iterations: int = 32
) -> Iterator[list[str]]:
    contenders = [("lightgbm", ""), *methods]
    script, environment = Path(__file__).with_name("bench_fit.py"), {**os.environ, **ONE_THREAD}
    measured = []
    with TemporaryDirectory() as folder:
        rows.save(Path(folder))
        # In turns, so that a slow spell of the machine does not fall on one method.
        for method, criterion in contenders * ROUNDS:
            command = [sys.executable, str(script), folder, method, criterion, str(iterations)]
            found = json.loads(subprocess.check_output(command, env=environment))
            measured.append({"label": f"{method}, {criterion}", **found})
    summary = {"fit": "min", "transform": "min", "mb": "max", "steps": "max"}
    best = pd.DataFrame(measured).groupby("label", sort=False).agg(summary)
    peer = best.iloc[0]
    for label, found in best.iterrows():
        times = [
            text
            for part in ("fit", "transform")
            for text in (f"{found[part]:.3f}", f"{found[part] / peer[part]:.2f}")
        ]
        ours = ["", str(label), f"{found['steps']:.0f}"]
        yield [
            *([name, "LightGBM", ""] if label == peer.name else ours),
            *times,
            f"{found['mb']:.0f}",
        ]


def show(title: str, header: Sequence[str], *parts: Iterable[Sequence[str]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for part in parts:
        for cells in part:
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--acs", help="a local ACS file, in place of the bundled sample")
    parser.add_argument("--bank", help="a local Bank file, to time one fold of it too")
    parser.add_argument("--max-rows", type=int, default=10**7)
    arguments = parser.parse_args()

    def local(name: str, path: str) -> list[str]:
        return [f"dataset={name}", f"dataset.path={quoted(literal(str(Path(path).resolve())))}"]

    dataset = local("acs", arguments.acs) if arguments.acs else ["dataset=acs_sample"]
    real = Rows.of_first_fold(dataset)
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "lightgbm"))
    print(f"Data: {Path(arguments.acs or 'acs_sample').name}, {real.features.shape[1]} features.")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}.")
    sizes = [size for size in (10**4, 10**5, 10**6, 10**7) if size <= arguments.max_rows]
    by_size = (fits(f"{size:,}", real.resampled(size)) for size in sizes)
    show("By size", FIT_HEADER, chain.from_iterable(by_size))
    ten = real.widened(10).resampled(sizes[-1])
    show("Ten features", FIT_HEADER, fits(f"{sizes[-1]:,}", ten, [METHODS[1], ("guarded", "eoo")]))
    del ten
    size = min(10**6, sizes[-1])
    rows, two = real.resampled(size), METHODS[1:]
    fifty = replace(rows, groups=25 * rows.groups + np.arange(size) % 25)
    gaps = [(method, name) for method in ("audacious", "guarded") for name in ("eoo", "sp")]
    show(
        f"Other shapes, on {size:,} rows",
        ["case", *FIT_HEADER[1:]],
        fits("other criteria", rows, gaps),
        fits("100 features", rows.widened(100), two),
        fits("continuous features", rows.continuous(), two),
        fits("50 groups", fifty, [*two, ("guarded", "eoo")]),
        fits("256 iterations", rows, two, iterations=256),
    )
    if arguments.bank:
        bank = Rows.of_first_fold(local("bank", arguments.bank))
        show("One fold of Bank", FIT_HEADER, fits(f"{len(bank.labels):,}", bank))
    scored = rows.features.assign(age=20 + 20 * rows.groups, label=rows.labels, score=rows.scores)
    with TemporaryDirectory() as work:
        header = ["command", "rows", "seconds", "peak MB"]
        large = [rows for rows in sizes if rows >= size]
        show("Commands", header, file_commands(Path(work), scored, large))
        header = ["cold cache", "seconds", "forests", "training", "trees and logging", "baselines"]
        show("Experiments", header, run_commands(Path(work), dataset))


if __name__ == "__main__":
    main()
