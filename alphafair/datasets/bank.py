"""Bank Marketing (Moro, Cortez and Rita, 2014): who took a term deposit after a sales call."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from alphafair.data.roles import read_labels
from alphafair.data.values import read_categories, read_numbers
from alphafair.datasets.aif360_preparation import prepare
from alphafair.datasets.archives import local_file, open_member, unpacked
from alphafair.datasets.dataset import Dataset, age_bands, local_title, make_dataset
from alphafair.datasets.download import cached_download
from alphafair.errors import AlphaFairError
from alphafair.files import ReadOptions, open_table

URL = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"
SHA256 = "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8"
COMPLETE_ROWS = 30_488
FINGERPRINT = "e3e3ef0ab78a391f"  # of the complete rows

_MEMBER = r"bank-additional-full\.csv"
_INNER_ARCHIVE = r"bank-additional\.zip"  # UCI's zip holds this one, which it once served alone
_CLIENT = ["job", "marital", "education", "default", "housing", "loan"]
_CALL = ["contact", "month", "day_of_week"]
_CAMPAIGN = ["duration", "campaign", "pdays", "previous"]
_ECONOMY = ["emp.var.rate", "cons.price.idx", "cons.conf.idx", "euribor3m", "nr.employed"]
_COLUMNS = ["age", *_CLIENT, *_CALL, *_CAMPAIGN, "poutcome", *_ECONOMY]
_CATEGORICAL = [*_CLIENT, *_CALL, "poutcome"]


def load_bank(*, path: str | Path | None = None, age_cuts: Sequence[float] = (25,)) -> Dataset:
    """The 30,488 calls with nothing unknown, downloaded once or from the zip or CSV at ``path``."""
    groups = age_bands(age_cuts)
    title = "Bank Marketing"
    if path is None:
        file = cached_download(URL, "bank-additional.zip", _check_archive)
    else:
        file, title = local_file(path), local_title(title, path)
    with unpacked(file, _MEMBER, _INNER_ARCHIVE) as table:
        rows = _read(table)
    complete = rows.dropna()
    if len(complete) != COMPLETE_ROWS:
        raise AlphaFairError(
            f"{file} has {len(rows):,} rows, {len(complete):,} of them complete, where "
            f"bank-additional-full.csv has 41,188 and {COMPLETE_ROWS:,}.\nName that file, not the "
            "4,119-row sample beside it, or use dataset=file for another table."
        )
    if fingerprint(complete) != FINGERPRINT:
        raise AlphaFairError(
            f"Some values in {file} are not those of the published bank-additional-full.csv. "
            "Get it again, or use dataset=file for an edited table."
        )
    prepared = prepare(complete[_COLUMNS], complete["y"] == 1, _CATEGORICAL)
    return make_dataset("bank", title, *prepared, groups)


def fingerprint(rows: pd.DataFrame) -> str:
    """A checksum of the values alone, which a spreadsheet's saving or sorting leaves as it is."""
    lines = rows.to_csv(index=False, lineterminator="\n").split("\n")
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


def _read(file: Path) -> pd.DataFrame:
    names = [*_COLUMNS, "y"]
    rows = open_table(file, names, ReadOptions(spelling="dataset.", full_rows=True)).read(names)
    table = pd.DataFrame({"y": read_labels(rows["y"])})
    for name in _COLUMNS:
        if name in _CATEGORICAL:
            words = pd.Series(read_categories(rows[name])).str.lower()
            table[name] = words.mask(words == "unknown")
        else:
            table[name] = read_numbers(rows[name])
    return table


def _check_archive(archive: Path) -> None:
    with open_member(archive, _MEMBER, _INNER_ARCHIVE) as content:
        if hashlib.sha256(content.read()).hexdigest() != SHA256:
            raise AlphaFairError("its checksum is not that of the published table")
