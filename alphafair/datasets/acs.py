"""The American Community Survey's person files, under folktables' tasks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import pandas as pd
from folktables import state_list

from alphafair import __version__
from alphafair.arrays import Array
from alphafair.atomic import atomic_path
from alphafair.datasets.archives import local_file, open_member, unpacked
from alphafair.datasets.census_codes import in_words
from alphafair.datasets.census_files import TASKS, read_task
from alphafair.datasets.dataset import Dataset, age_bands, local_title, make_dataset
from alphafair.datasets.download import cached_download
from alphafair.errors import AlphaFairError, require_choice, warn

URL = "https://www2.census.gov/programs-surveys/acs/data/pums/{year}/1-Year/csv_p{state}.zip"
_PAPERS_STATE, _PAPERS_YEAR = "CA", 2015
_STATES = sorted({*state_list, "DC"})  # the Census publishes DC, which folktables leaves out
_FIRST_YEAR = 2014


def load_acs(
    *,
    task: str = "income",
    state: str = _PAPERS_STATE,
    year: int = _PAPERS_YEAR,
    path: str | Path | None = None,
    age_cuts: Sequence[float] = (25,),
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
    age_cuts : sequence of float
        The ages at which a new group begins.
    """
    task, state = task.lower(), state.upper()
    require_choice("dataset.task", task, tuple(TASKS))
    require_choice("dataset.state", state, _STATES)
    groups = age_bands(age_cuts)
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
    return make_dataset("acs", title, features, labels, groups)


def _read(file: Path, member: str, task: str) -> tuple[pd.DataFrame, Array]:
    with unpacked(file, member) as table:
        return read_task(table, task)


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
