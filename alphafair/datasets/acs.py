"""The American Community Survey's person files, under folktables' tasks."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from folktables import state_list
from folktables.load_acs import _STATE_CODES

from alphafair.datasets.archives import local_file, open_member, unpacked
from alphafair.datasets.census_codes import in_words
from alphafair.datasets.census_files import TASKS, read_task
from alphafair.datasets.dataset import Dataset, age_bands, local_title, make_dataset
from alphafair.datasets.download import cached_download
from alphafair.errors import AlphaFairError, require_choice, warn

URL = "https://www2.census.gov/programs-surveys/acs/data/pums/{year}/1-Year/csv_p{state}.zip"
_PAPERS_STATE, _PAPERS_YEAR = "CA", 2015
_FIRST_YEAR = 2014


def load_acs(
    *,
    task: str = "income",
    state: str = _PAPERS_STATE,
    year: int = _PAPERS_YEAR,
    path: str | Path | None = None,
    age_cuts: Sequence[float] = (25,),
) -> Dataset:
    """One state and year, downloaded once, or else the raw file or extract at ``path``."""
    task, state = task.lower(), state.upper()
    require_choice("dataset.task", task, tuple(TASKS))
    require_choice("dataset.state", state, sorted(state_list))
    groups = age_bands(age_cuts)
    subject = f"ACS {task.replace('_', ' ').title()}"
    if path is None:
        member = _member_name(state, year)
        file = cached_download(
            URL.format(year=year, state=state.lower()),
            f"acs/{year}/csv_p{state.lower()}.zip",
            partial(_check_archive, member=member),
        )
        title = f"{subject}, {state} {year}"
    else:
        # Nothing proves which state and year a local file holds, so its title claims neither.
        file, member, title = local_file(path), r".*\.csv", local_title(subject, path)
        if (state, year) != (_PAPERS_STATE, _PAPERS_YEAR):
            warn(
                "dataset.state and dataset.year have no effect: every row of dataset.path is used."
            )
    with unpacked(file, member) as table:
        codes, labels = read_task(table, task)
    # The paper's code takes the relationship for a number.
    features = in_words(codes, keep_numeric=["RELP"] if task == "income" else [])
    return make_dataset("acs", title, features, labels, groups)


def _member_name(state: str, year: int) -> str:
    if year < _FIRST_YEAR or year == 2020:
        raise AlphaFairError(
            f"dataset.year cannot be {year}; choose {_FIRST_YEAR} or later, except 2020, for "
            "which the Census made no regular one-year release."
        )
    if year >= 2017:
        return re.escape(f"psam_p{_STATE_CODES[state]}.csv")
    return re.escape(f"ss{year % 100}p{state.lower()}.csv")


def _check_archive(archive: Path, member: str) -> None:
    # The Census publishes no checksums, so the archive's own CRC has to serve.
    with open_member(archive, member) as content:
        while content.read(2**20):
            pass
