"""The American Community Survey under folktables' tasks: the Census's files, and a sample."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import folktables
import numpy as np
import pandas as pd
from folktables import state_list

from alphafair import __version__
from alphafair.arrays import Array
from alphafair.atomic import atomic_path
from alphafair.data.values import Blanks, read_labels, read_numbers
from alphafair.datasets.census_codes import SUCCESSORS, in_words
from alphafair.datasets.dataset import (
    AGE_CUTS,
    BUNDLED,
    Dataset,
    group_columns,
    local_title,
    make_dataset,
    with_four_races,
)
from alphafair.datasets.download import cached_download, local_file, open_member, unpacked
from alphafair.errors import AlphaFairError, require_choice, warn
from alphafair.files import Chunk, ReadOptions, Table, open_table

URL = "https://www2.census.gov/programs-surveys/acs/data/pums/{year}/1-Year/csv_p{state}.zip"
_PAPERS_STATE, _PAPERS_YEAR = "CA", 2015
_STATES = sorted({*state_list, "DC"})  # the Census publishes DC, which folktables leaves out
_FIRST_YEAR = 2014
_RACES = ("White", "Black", "Asian")


def load_acs(
    *,
    task: str = "income",
    state: str = _PAPERS_STATE,
    year: int = _PAPERS_YEAR,
    path: str | Path | None = None,
    groups: Sequence[str] = ("age",),
    age_cuts: Sequence[float] = AGE_CUTS,
) -> Dataset:
    """One state and year of the American Community Survey.

    The defaults are the paper's data. The Census Bureau's file is downloaded once.

    Parameters
    ----------
    task : str
        One of folktables' tasks, which chooses the rows, the features and the label.
    state, year
        A two-letter code, and a year from 2014.
    path : path, optional
        A raw person file or an extract of one, used in place of ``state`` and ``year``.
    groups, age_cuts
        The sensitive columns, such as ``["sex", "age"]``, and the ages at which a band begins.
    """
    task, state = task.lower(), state.upper()
    require_choice("dataset.task", task, tuple(TASKS))
    require_choice("dataset.state", state, _STATES)
    columns = group_columns(groups, age_cuts)
    subject = f"ACS {task.replace('_', ' ').title()}"
    title = f"{subject}, {state} {year}"
    if path is not None:
        # Nothing proves which state and year a local file holds, so its title claims neither.
        title = local_title(subject, path)
        if (state, year) != (_PAPERS_STATE, _PAPERS_YEAR):
            warn(
                "dataset.state and dataset.year have no effect: every row of dataset.path is used."
            )
        codes, labels = _read(local_file(path), r".*\.csv", task)
    else:
        member = _member_name(state, year)
        file = cached_download(
            URL.format(year=year, state=state.lower()),
            f"acs/{year}/csv_p{state.lower()}.zip",
            partial(_check_archive, member=member),
        )
        codes, labels = _read_once(file, member, task)
    # The paper's code takes the relationship for a number.
    features = in_words(codes, keep_numeric=["RELP"] if task == "income" else [])
    asked = {column.name for column in columns}
    features = features.rename(
        columns={old: new for old, new in _PLAIN_NAMES.items() if new in asked}
    )
    return make_dataset("acs", title, with_four_races(features, columns, _RACES), labels, columns)


def _read_once(archive: Path, member: str, task: str) -> tuple[pd.DataFrame, Array]:
    """Keep the task's rows beside the archive, whose table takes seconds to parse."""
    # Another archive, or another release's parsing, must not be answered from this copy.
    status = archive.stat()
    stamp = f"{__version__}-{status.st_size}-{status.st_mtime_ns}"
    parsed = archive.with_name(f"{archive.stem}-{task}-{stamp}.parquet")
    with suppress(OSError, ValueError):  # there is no copy yet, or it is damaged
        rows = pd.read_parquet(parsed, page_checksum_verification=True)
        return rows.drop(columns="label"), rows["label"].to_numpy()
    codes, labels = _read(archive, member, task)
    # A cache that is full or read-only costs only time.
    with suppress(AlphaFairError), atomic_path(parsed) as scratch:
        codes.assign(label=labels).to_parquet(scratch, write_page_checksum=True)
    return codes, labels


def _member_name(state: str, year: int) -> str:
    if year < _FIRST_YEAR or year == 2020:
        raise AlphaFairError(
            f"dataset.year cannot be {year}; choose {_FIRST_YEAR} or later, except 2020, for "
            "which the Census made no regular one-year release."
        )
    if year >= 2017:
        return r"psam_p\d\d\.csv"  # the digits are the state's FIPS code
    return re.escape(f"ss{year % 100}p{state.lower()}.csv")


def _check_archive(archive: Path, member: str) -> None:
    # The Census publishes no checksums, so the archive's own CRC has to serve.
    with open_member(archive, member) as content:
        while content.read(2**20):
            pass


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


def _read(file: Path, member: str, task: str) -> tuple[pd.DataFrame, Array]:
    """The task's features as Census codes, and its labels. As in folktables, a blank is 0."""
    with unpacked(file, member) as path:
        options = ReadOptions(spelling="dataset.", full_rows=True)
        table = open_table(path, TASKS[task].features, options)
        is_raw = table.matching(_WEIGHT) and not table.matching("label")
        return _read_raw(table, task) if is_raw else _read_extract(table, task)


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


_SAMPLE_YEARS = (2015, 2016, 2017, 2018)
_PLAIN_NAMES = {
    "SCHL": "schooling",
    "MAR": "marital_status",
    "RELP": "relationship",
    "DIS": "disability",
    "ESP": "parents",
    "CIT": "citizenship",
    "MIG": "moved",
    "MIL": "military",
    "ANC": "ancestry",
    "NATIVITY": "nativity",
    "DEAR": "hearing_difficulty",
    "DEYE": "vision_difficulty",
    "DREM": "cognitive_difficulty",
    "SEX": "sex",
    "RAC1P": "race",
}


def acs_sample_table(year: int = 2015) -> pd.DataFrame:
    """One year's rows in plain words, with the label ``employed`` and a third party's ``score``."""
    if year not in _SAMPLE_YEARS:
        raise AlphaFairError(
            f"acs_sample has no year {year!r}; choose from {', '.join(map(str, _SAMPLE_YEARS))}. "
            "dataset=acs downloads other years."
        )
    codes = pd.read_csv(BUNDLED / f"acs_employment_MA_{year:.0f}.csv.gz")
    table = in_words(codes).astype({"age": "int64", "SCHL": "int64", "employed": "int64"})
    return table.rename(columns=_PLAIN_NAMES)


def load_acs_sample(
    *, year: int = 2015, groups: Sequence[str] = ("age",), age_cuts: Sequence[float] = AGE_CUTS
) -> Dataset:
    """15,000 people of 16 and over in Massachusetts. The label says who is employed."""
    columns = group_columns(groups, age_cuts)
    table = with_four_races(acs_sample_table(year), columns, _RACES)
    return make_dataset(
        "acs_sample",
        f"ACS Employment, Massachusetts {year}, bundled sample",
        table.drop(columns=["employed", "score"]),
        table["employed"].to_numpy(),
        columns,
    )


_PLACE_AND_TIME = re.compile(r"(?P<state>[A-Za-z]{2})(?::(?P<of_year>\d{4}))?|(?P<year>\d{4})")


def shifted_arguments(name: str, arguments: Mapping[str, Any], target: str | int) -> dict[str, Any]:
    """The arguments of dataset ``name``'s loader for a year, a state, "MI:2018" or a local file."""
    text = str(target).strip()
    match = _PLACE_AND_TIME.fullmatch(text)
    if name == "acs_sample":
        if not (match and match["year"]):
            raise AlphaFairError(
                f"acs_sample can shift only to its other years, not to {text!r}. "
                "dataset=acs takes states and local files."
            )
        return {**arguments, "year": int(text)}

    if name == "acs" and match:
        state, year = match["state"], match["year"] or match["of_year"]
        if arguments.get("path") is not None and not (state and year):
            raise AlphaFairError(
                f"dataset.shift_to={text} is ambiguous, since the state and year of dataset.path "
                "are unknown. Give both, as in MI:2018, or a local file."
            )
        changes = {"state": state and state.upper(), "year": year and int(year)}
        return {**arguments, "path": None} | {key: new for key, new in changes.items() if new}

    if not Path(text).expanduser().is_file():
        others = ", a year, a state, or both as in MI:2018" if name == "acs" else ""
        raise AlphaFairError(f"dataset.shift_to: {text} does not exist. Give a local file{others}.")
    kept = {key: value for key, value in arguments.items() if key not in ("state", "year")}
    return kept | {"path": text}
