"""ProPublica's COMPAS table (Angwin, Larson, Mattu and Kirchner, 2016).

It names real people and states no licence, so it is downloaded and never bundled.
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from alphafair.data.values import Blanks, read_categories, read_labels, read_numbers
from alphafair.datasets.dataset import (
    AGE_CUTS,
    Dataset,
    group_columns,
    local_title,
    make_dataset,
    with_four_races,
)
from alphafair.datasets.download import cached_download, local_file
from alphafair.errors import AlphaFairError
from alphafair.files import ReadOptions, open_table

URL = (
    "https://raw.githubusercontent.com/propublica/compas-analysis/"
    "bafff5da3f2e45eca6c2d5055faad269defd135a/compas-scores-two-years.csv"
)
KEPT_ROWS = 6_172  # of the published 7,214

_WORDS = ["sex", "race", "c_charge_degree"]
_AMOUNTS = ["age", "juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"]
_LABEL = "two_year_recid"


def load_compas(
    *,
    path: str | Path | None = None,
    groups: Sequence[str] = ("race",),
    age_cuts: Sequence[float] = AGE_CUTS,
) -> Dataset:
    """Defendants in Broward County. The label says who was charged again within two years."""
    columns = group_columns(groups, age_cuts)
    if path is None:
        file, title = cached_download(URL, "compas-scores-two-years.csv", _check), "COMPAS"
        _check(file)  # it may have been saved there by hand
    else:
        file, title = local_file(path), local_title("COMPAS", path)
    table = with_four_races(_read(file), columns, ("African-American", "Caucasian", "Hispanic"))
    labels = table[_LABEL].to_numpy()
    return make_dataset("compas", title, table.drop(columns=_LABEL), labels, columns)


def _read(file: Path) -> pd.DataFrame:
    """The rows that ProPublica's own analysis keeps."""
    names = [*_WORDS, *_AMOUNTS, _LABEL, "days_b_screening_arrest", "is_recid", "score_text"]
    rows = open_table(file, names, ReadOptions(spelling="dataset.", full_rows=True)).read(names)
    rows = rows.select(
        # A screening far from the arrest may be for another offence.
        (abs(read_numbers(rows["days_b_screening_arrest"])) <= 30)
        & (read_numbers(rows["is_recid"]) != -1)  # no case was found
        & (read_categories(rows["c_charge_degree"]) != "O")  # an ordinary traffic offence
        & pd.notna(score := read_categories(rows["score_text"]))
        & (score != "N/A")
    )
    table = pd.DataFrame({name: read_categories(rows[name]) for name in _WORDS})
    table = table.assign(**{name: read_numbers(rows[name]) for name in _AMOUNTS})
    table[_LABEL], blanks = read_labels(rows[_LABEL]), Blanks()
    blanks.find(
        rows, {name: table[name].isna().to_numpy() for name in (*_WORDS, *_AMOUNTS, _LABEL)}
    )
    if blanks.count:
        blanks.refuse("Fill in or remove those rows.")
    return table


def _check(file: Path) -> None:
    if (kept := len(_read(file))) != KEPT_ROWS:
        raise AlphaFairError(
            f"ProPublica's filter keeps {kept:,} rows of {file}, and {KEPT_ROWS:,} of the original."
        )
