"""AlphaTree in memory on one thread, beside one LightGBM tree."""

import warnings
from functools import partial
from typing import Any

import lightgbm
import numpy as np

from alphafair import AlphaFairWarning, AlphaTree

from .data import Rows, Source, continuous, first_fold, fitting_rows, widened
from .timing import Lines, Timer, call, in_turns

Fits = dict[str, dict[str, Any]]  # AlphaTree's arguments, under a name

_GUARDED: Fits = {"guarded, eoo": {"criterion": "eoo"}}
_TWO: Fits = {"audacious, cvar": {"method": "audacious"}, **_GUARDED}
_FOUR: Fits = {"conservative, cvar": {"method": "conservative"}, **_TWO, "guarded, cvar": {}}


def fit(rows: Rows, criterion: str = "cvar", **options: Any) -> AlphaTree:
    tree = AlphaTree(criterion, each=list(rows.groups.columns), **options)
    with warnings.catch_warnings(action="ignore", category=AlphaFairWarning):
        return tree.fit(
            rows.features, rows.labels, scores=rows.scores, sensitive_features=rows.groups
        )


def transform(tree: AlphaTree, rows: Rows) -> Timer:
    return call(
        lambda: tree.transform(rows.features, scores=rows.scores, sensitive_features=rows.groups)
    )


def lightgbm_tree(rows: Rows, leaves: int = 33) -> Any:
    options = {"objective": "binary", "num_leaves": leaves, "num_threads": 1, "verbose": -1}
    return lightgbm.train(options, lightgbm.Dataset(rows.features, rows.labels), num_boost_round=1)


def beside_lightgbm(
    job: str, rows: Rows, fits: Fits, leaves: int = 33, memory: bool = False
) -> Lines:
    timers = {name: call(partial(fit, rows, **options), memory) for name, options in fits.items()}
    return in_turns(job, {"one LightGBM tree": call(partial(lightgbm_tree, rows, leaves))} | timers)


def by_size(source: Source) -> Lines:
    for size in sorted({min(10**power, source.max_rows) for power in range(4, 8)}):
        fits = _FOUR if size == source.size else _TWO
        yield from beside_lightgbm(f"fit {size:,} rows", source.rows(size), fits, memory=True)
    rows = source.rows(source.size)
    timers = {
        "one LightGBM tree": call(
            partial(lightgbm_tree(rows).predict, rows.features, num_threads=1)
        ),
        **{name: transform(fit(rows, **options), rows) for name, options in _TWO.items()},
    }
    yield from in_turns(f"transform {source.size:,} rows", timers)
    if "bank" in source.paths:
        rows = fitting_rows(first_fold("bank", source.paths["bank"]))
        yield from beside_lightgbm(f"fit one fold of Bank, {len(rows.labels):,} rows", rows, _FOUR)


def by_shape(source: Source) -> Lines:
    rows = source.rows(source.size)
    yield from beside_lightgbm("100 features", widened(rows, 100), _TWO)
    yield from beside_lightgbm("continuous features", continuous(rows), _TWO)
    longer = {name: options | {"iterations": 256} for name, options in _TWO.items()}
    yield from beside_lightgbm("256 iterations", rows, longer, leaves=257)


def by_constraint(source: Source) -> Lines:
    def beside(job: str, criterion: str, attributes: list[str], fits: Fits) -> Lines:
        fits = {name: {"criterion": criterion, **options} for name, options in fits.items()}
        return beside_lightgbm(job, source.rows(source.size, *attributes), fits)

    chain: Fits = {"one tree": {}, "16 trees": {"trees": 16}}
    blind: Fits = {"one tree, blind": {"blind": True}}
    yield from beside("equal opportunity by age", "eoo", ["young"], chain | blind)
    job = "four constraints: equalised odds by sex and by race"
    yield from beside(job, "equalized_odds", ["sex", "race"], {"one tree": {}, **blind})
    yield from beside("calibration in 12 groups", "calibration", ["sex", "race", "age"], chain)

    rows = source.rows(source.size, "race")
    tenths = np.arange(source.size)[:, None] % 10
    more = rows._replace(groups=10 * rows.groups + tenths)
    timers = {
        "4 groups": call(partial(fit, rows, "eoo")),
        "40 groups": call(partial(fit, more, "eoo")),
    }
    yield from in_turns("equal opportunity, ten times the groups", timers)
