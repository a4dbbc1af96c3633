"""AlphaTree in memory, beside one LightGBM tree, and its SQL, beside a copy of the table."""

from functools import partial
from typing import Any

import duckdb
import lightgbm
import pandas as pd

from alphafair import AlphaTree

from .data import Source, features_of, groups_of
from .timing import Lines, Timer, beside, call

PAPER: dict[str, Any] = {"criterion": "cvar", "method": "audacious"}
SCORECARD: dict[str, Any] = {"criterion": "eoo", "method": "scorecard"}


def fit(rows: pd.DataFrame, **options: Any) -> AlphaTree:
    groups = groups_of(rows)
    return AlphaTree(each=list(groups), **options).fit(
        features_of(rows), rows["label"], scores=rows["score"], sensitive_features=groups
    )


def _beside_lightgbm(rows: pd.DataFrame, fits: dict[str, dict[str, Any]]) -> Lines:
    def tree() -> None:
        options = {"objective": "binary", "num_leaves": 33, "num_threads": 1, "verbose": -1}
        lightgbm.train(options, lightgbm.Dataset(features_of(rows), rows["label"]), 1)

    timers = {job: call(partial(fit, rows, **options)) for job, options in fits.items()}
    return beside("one LightGBM tree", call(tree, memory=False), timers)


def in_memory(source: Source) -> Lines:
    rows = source.rows(source.size)
    yield from _beside_lightgbm(rows, {"the paper's tree": PAPER, "scorecard, one gap": SCORECARD})
    yield from _beside_lightgbm(rows, {"scorecard, one gap, blind": SCORECARD | {"blind": True}})
    four = {"scorecard, four constraints": SCORECARD | {"criterion": "equalized_odds"}}
    yield from _beside_lightgbm(source.rows(source.size, "sex", "race"), four)


def exported_sql(source: Source) -> Lines:
    rows, database = source.rows(source.size), duckdb.connect(config={"threads": 1})
    plain = rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))
    database.from_df(plain).create("scores")

    def query(select: str) -> Timer:
        sql = f"CREATE OR REPLACE TABLE result AS {select}"
        return call(partial(database.execute, sql), memory=False)

    repairs = {"the scorecard's SQL": SCORECARD, "the SQL of the paper's tree": PAPER}
    timers = {job: query(fit(rows[: 10**5], **each).to_sql()) for job, each in repairs.items()}
    copy = query("SELECT *, score > 0.5 AS decision FROM scores")
    return beside("DuckDB copies the table", copy, timers)
