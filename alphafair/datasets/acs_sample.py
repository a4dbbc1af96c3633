"""The bundled sample of ACS Employment, which needs no download."""

from collections.abc import Sequence

import pandas as pd

from alphafair.datasets.census_codes import in_words
from alphafair.datasets.dataset import BUNDLED, Dataset, age_bands, make_dataset
from alphafair.errors import AlphaFairError

YEARS = (2015, 2016, 2017, 2018)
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
    if year not in YEARS:
        raise AlphaFairError(
            f"acs_sample has no year {year!r}; choose from {', '.join(map(str, YEARS))}. "
            "dataset=acs downloads other years."
        )
    codes = pd.read_csv(BUNDLED / f"acs_employment_MA_{year:.0f}.csv.gz")
    table = in_words(codes).astype({"age": "int64", "SCHL": "int64", "employed": "int64"})
    return table.rename(columns=_PLAIN_NAMES)


def load_acs_sample(*, year: int = 2015, age_cuts: Sequence[float] = (25,)) -> Dataset:
    """15,000 people of 16 and over in Massachusetts. The label says who is employed."""
    table = acs_sample_table(year)
    return make_dataset(
        "acs_sample",
        f"ACS Employment, Massachusetts {year}, bundled sample",
        table.drop(columns=["employed", "score"]),
        table["employed"].to_numpy(),
        age_bands(age_cuts),
    )
