"""Read a raw Census person file, or an extract of one, for a folktables task."""

from pathlib import Path
from typing import Any

import folktables
import numpy as np
import pandas as pd

from alphafair.arrays import Array
from alphafair.data.roles import Blanks, read_labels
from alphafair.data.values import read_numbers
from alphafair.datasets.census_codes import SUCCESSORS
from alphafair.errors import AlphaFairError
from alphafair.files import Chunk, ReadOptions, Table, open_table

TASKS: dict[str, Any] = {
    "income": folktables.ACSIncome,
    "employment": folktables.ACSEmployment,
    "employment_filtered": folktables.ACSEmploymentFiltered,
    "health_insurance": folktables.ACSHealthInsurance,
    "income_poverty_ratio": folktables.ACSIncomePovertyRatio,
    "mobility": folktables.ACSMobility,
    "public_coverage": folktables.ACSPublicCoverage,
    "travel_time": folktables.ACSTravelTime,
}
_WEIGHT = "PWGTP"  # every raw file has it, and no task keeps it
_FILTERED_BY = {"travel_time": ["ESR"]}  # what a task's filter reads besides its own columns


def read_task(file: Path, task: str) -> tuple[pd.DataFrame, Array]:
    """The task's features as Census codes, and its labels. As in folktables, a blank is 0."""
    table = open_table(file, TASKS[task].features, ReadOptions(spelling="dataset.", full_rows=True))
    if table.matching(_WEIGHT) and not table.matching("label"):
        return _read_raw(table, task)
    return _read_extract(table, task)


def _read_raw(table: Table, task: str) -> tuple[pd.DataFrame, Array]:
    problem = TASKS[task]
    # folktables' own loader parses all of some 280 columns, which takes gigabytes.
    names = [*problem.features, problem.target, problem.group, _WEIGHT, *_FILTERED_BY.get(task, [])]
    rows = table.read(_spelling(table, name) for name in names)
    features, labels, _ = problem.df_to_numpy(_codes(rows, names))
    return pd.DataFrame(features, columns=problem.features), labels


def _read_extract(table: Table, task: str) -> tuple[pd.DataFrame, Array]:
    """An extract is a task's rows as folktables hands them out: filtered, and labelled."""
    problem = TASKS[task]
    # A column called label could answer any question. Only the features tell which, and some
    # tasks have all the features of another.
    fitting = [
        name
        for name, other in TASKS.items()
        if all(table.matching(_spelling(table, feature)) for feature in other.features)
    ]
    held = max(fitting, key=lambda name: len(TASKS[name].features), default=task)
    if held != task:
        raise AlphaFairError(
            f"{table.path} is an extract of the {held} task, not of {task}. "
            f"Set dataset.task={held}, or name a raw Census person file."
        )
    # folktables' df_to_pandas names the label after the column that it came from.
    by_target = table.matching(problem.target) and not table.matching("label")
    label = problem.target if by_target else "label"
    rows = table.read([*(_spelling(table, name) for name in problem.features), label])
    try:
        labels = read_labels(rows[label])
    except AlphaFairError as error:
        fault = str(error).partition(". Name")[0].partition(".\n")[0]
        raise AlphaFairError(
            f"{fault}.\nAn extract's label is 0 or 1, and a raw Census file has {_WEIGHT} too. "
            "Use dataset=file for any other table."
        ) from error
    blanks = Blanks()
    blanks.find(rows, {label: np.isnan(labels)})
    blanks.refuse("Fill in or remove those rows.")
    return _codes(rows, problem.features).fillna(0), labels


def _spelling(table: Table, name: str) -> str:
    """The name under which this file has a column: its own, or its successor's."""
    if name in SUCCESSORS and not table.matching(name) and table.matching(SUCCESSORS[name][0]):
        return SUCCESSORS[name][0]
    return name


def _codes(rows: Chunk, names: list[str]) -> pd.DataFrame:
    codes = {}
    for name in names:
        spelling = _spelling(rows.table, name)
        column = rows[spelling]
        values = read_numbers(column)
        if (faulty := np.isinf(values) | (values > np.floor(values))).any():
            column.refuse(faulty, "where the Census has whole numbers", "Give unscaled values.")
        if name in ("AGEP", _WEIGHT) and (faulty := ~(values >= 0)).any():
            column.refuse(faulty, "where everybody has a value", "Fill in or remove those rows.")
        old_codes = {} if spelling == name else SUCCESSORS[name][1]
        codes[name] = pd.Series(values).replace(list(old_codes), list(old_codes.values()))
    return pd.DataFrame(codes)
