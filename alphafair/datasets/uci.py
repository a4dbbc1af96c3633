"""Three datasets from the UCI Machine Learning Repository.

Adult (Becker and Kohavi, 1996) and Statlog German Credit (Hofmann, 1994) are bundled. Bank
Marketing (Moro, Cortez and Rita, 2014) is downloaded.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from alphafair.arrays import Ints
from alphafair.data.grouping import GroupColumn
from alphafair.data.values import read_categories, read_labels, read_numbers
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
from alphafair.errors import AlphaFairError, require_choice
from alphafair.files import ReadOptions, open_table


def load_adult(
    *, groups: Sequence[str] = ("sex",), age_cuts: Sequence[float] = AGE_CUTS
) -> Dataset:
    """48,842 people. The label says who earns more than $50,000.

    The default groups are the sexes, since only 93 people under 25 earn that much.
    """
    rows = pd.read_csv(BUNDLED / "adult.csv.gz")
    # fnlwgt is the survey's weight, which says nothing about the person.
    table = rows.drop(columns=["fnlwgt", "income"]).replace("?", "unknown")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    labels = (rows["income"] == ">50K").to_numpy()
    columns = group_columns(groups, age_cuts)
    table = with_four_races(table, columns, ("White", "Black", "Asian-Pac-Islander"))
    return make_dataset("adult", "Adult", table, labels, columns)


_GERMAN_ROWS = 1_000
# AIF360's names, in the file's order. The file has no header.
_GERMAN_COLUMNS = {
    "status": "code",
    "month": "amount",
    "credit_history": "code",
    "purpose": "code",
    "credit_amount": "amount",
    "savings": "code",
    "employment": "code",
    "investment_as_income_percentage": "amount",
    "personal_status": "code",
    "other_debtors": "code",
    "residence_since": "amount",
    "property": "code",
    "age": "amount",
    "installment_plans": "code",
    "housing": "code",
    "number_of_credits": "amount",
    "skill_level": "code",
    "people_liable_for": "amount",
    "telephone": "code",
    "foreign_worker": "code",
    "credit": "label",
}
_GERMAN_LABELS = {"good": 1, "bad": 2}
_GERMAN_WOMEN = ("A92", "A95")  # codes of personal_status
_MAX_GERMAN_BYTES = 2**20  # the published file has 79,793


def load_german(
    *,
    path: str | Path | None = None,
    groups: Sequence[str] = ("age",),
    age_cuts: Sequence[float] = AGE_CUTS,
    positive: str = "good",
) -> Dataset:
    """1,000 applications for credit. ``positive`` says whether label 1 is good or bad credit."""
    positive = str(positive).lower()
    require_choice("dataset.positive", positive, tuple(_GERMAN_LABELS))
    columns = group_columns(groups, age_cuts)
    rows = _read_german(BUNDLED / "german.data" if path is None else local_file(path))
    # Personal status includes sex, and the paper's code leaves both out.
    table = rows.drop(columns=["personal_status", "credit"])
    categorical = [name for name in table.columns if _GERMAN_COLUMNS[name] == "code"]
    title = "German Credit" if positive == "good" else "German Credit (1 = bad)"
    title = title if path is None else local_title(title, path)
    table, labels = prepare(table, rows["credit"] == _GERMAN_LABELS[positive], categorical)
    if GroupColumn("sex") in columns:
        is_woman = rows["personal_status"].isin(_GERMAN_WOMEN)
        table = table.assign(sex=pd.Categorical(np.where(is_woman, "female", "male")))
    return make_dataset("german", title, table, labels, columns)


def _read_german(file: Path) -> pd.DataFrame:
    def refusal(fault: str) -> AlphaFairError:
        return AlphaFairError(
            f"{file} is not UCI's german.data: {fault}. Leave out dataset.path for the bundled "
            "copy, or use dataset=file for another table."
        )

    with unpacked(file, r"german\.data") as table:
        if table.stat().st_size > _MAX_GERMAN_BYTES:
            raise refusal("it is far too large")
        lines = pd.Series(table.read_text("utf-8-sig", errors="replace").upper().splitlines())
    # No value holds a separator or a quote, so whatever a spreadsheet put between them can go.
    cells = lines.astype(str).str.findall(r'[^\s,;|"]+')
    cells = cells[cells.map(len) > 0]
    uneven = cells[cells.map(len) != len(_GERMAN_COLUMNS)]
    if len(uneven):
        raise refusal(f"line {uneven.index[0] + 1} does not have {len(_GERMAN_COLUMNS)} values")

    rows = pd.DataFrame(cells.tolist(), index=cells.index + 1, columns=list(_GERMAN_COLUMNS))
    for number, (name, kind) in enumerate(_GERMAN_COLUMNS.items(), 1):
        # The codes of attribute 4 are A40, A41 and so on.
        form = {"code": rf"A{number}\d\d?", "amount": r"\d+(\.0)?", "label": r"[12](\.0)?"}[kind]
        wrong = rows[name][~rows[name].str.fullmatch(form)]
        if len(wrong):
            raise refusal(f"line {wrong.index[0]} has {wrong.iloc[0][:40]!r} for {name}")
    if len(rows) != _GERMAN_ROWS:
        raise refusal(f"it has {len(rows):,} rows instead of {_GERMAN_ROWS:,}")
    return rows.astype({name: float for name, kind in _GERMAN_COLUMNS.items() if kind != "code"})


BANK_URL = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"
BANK_SHA256 = "74adfc578bf77a7ff4bb1ba4a9f8709d9e3c6907342959c2c8416847e0afb4d8"
BANK_COMPLETE_ROWS = 30_488
BANK_FINGERPRINT = "e3e3ef0ab78a391f"  # of the complete rows

_MEMBER = r"bank-additional-full\.csv"
_INNER_ARCHIVE = r"bank-additional\.zip"  # UCI's zip holds this one, which it once served alone
_CLIENT = ["job", "marital", "education", "default", "housing", "loan"]
_CALL = ["contact", "month", "day_of_week"]
_CAMPAIGN = ["duration", "campaign", "pdays", "previous"]
_ECONOMY = ["emp.var.rate", "cons.price.idx", "cons.conf.idx", "euribor3m", "nr.employed"]
_BANK_COLUMNS = ["age", *_CLIENT, *_CALL, *_CAMPAIGN, "poutcome", *_ECONOMY]
_CATEGORICAL = [*_CLIENT, *_CALL, "poutcome"]


def load_bank(
    *,
    path: str | Path | None = None,
    groups: Sequence[str] = ("age",),
    age_cuts: Sequence[float] = AGE_CUTS,
) -> Dataset:
    """The 30,488 calls with nothing unknown, downloaded once or from the zip or CSV at ``path``."""
    columns = group_columns(groups, age_cuts)
    title = "Bank Marketing"
    if path is None:
        file = cached_download(BANK_URL, "bank-additional.zip", _check_archive)
    else:
        file, title = local_file(path), local_title(title, path)
    with unpacked(file, _MEMBER, _INNER_ARCHIVE) as table:
        rows = _read_bank(table)
    complete = rows.dropna()
    if len(complete) != BANK_COMPLETE_ROWS:
        raise AlphaFairError(
            f"{file} has {len(rows):,} rows, {len(complete):,} of them complete, where "
            f"bank-additional-full.csv has 41,188 and {BANK_COMPLETE_ROWS:,}.\nName that file, "
            "not the 4,119-row sample beside it, or use dataset=file for another table."
        )
    if fingerprint(complete) != BANK_FINGERPRINT:
        raise AlphaFairError(
            f"Some values in {file} are not those of the published bank-additional-full.csv. "
            "Get it again, or use dataset=file for an edited table."
        )
    prepared = prepare(complete[_BANK_COLUMNS], complete["y"] == 1, _CATEGORICAL)
    return make_dataset("bank", title, *prepared, columns)


def fingerprint(rows: pd.DataFrame) -> str:
    """A checksum of the values alone, which a spreadsheet's saving or sorting leaves as it is."""
    lines = rows.to_csv(index=False, lineterminator="\n").split("\n")
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]


def _read_bank(file: Path) -> pd.DataFrame:
    names = [*_BANK_COLUMNS, "y"]
    rows = open_table(file, names, ReadOptions(spelling="dataset.", full_rows=True)).read(names)
    table = pd.DataFrame({"y": read_labels(rows["y"])})
    for name in _BANK_COLUMNS:
        if name in _CATEGORICAL:
            words = pd.Series(read_categories(rows[name])).str.lower()
            table[name] = words.mask(words == "unknown")
        else:
            table[name] = read_numbers(rows[name])
    return table


def _check_archive(archive: Path) -> None:
    with open_member(archive, _MEMBER, _INNER_ARCHIVE) as content:
        if hashlib.sha256(content.read()).hexdigest() != BANK_SHA256:
            raise AlphaFairError("its checksum is not that of the published table")


_LABEL = "label"


def prepare(
    table: pd.DataFrame, favourable: "pd.Series[bool]", categorical: Sequence[str]
) -> tuple[pd.DataFrame, Ints]:
    """The complete rows of ``table``, and their labels. Age stays in years."""
    from aif360.datasets import StandardDataset  # slow to import

    # StandardDataset would drop these rows too, but reports that through the root logger.
    rows = table.assign(**{_LABEL: favourable.astype(np.float64)}).dropna()
    standard = StandardDataset(
        rows,
        label_name=_LABEL,
        favorable_classes=lambda label: label,
        protected_attribute_names=["age"],
        privileged_classes=[sorted(set(rows["age"][rows["age"] >= 25]))],
        instance_weights_name=None,
        categorical_features=list(categorical),
    )
    encoded = pd.DataFrame(standard.features, columns=standard.feature_names)
    # The tree tests a category by its name, so the one-hot columns are folded back.
    dummies = encoded.filter(like="=")
    categories = pd.from_dummies(dummies, sep="=").astype(str).astype("category")
    prepared = pd.concat([encoded.drop(columns=dummies.columns), categories], axis="columns")
    return prepared[table.columns], standard.labels.ravel().astype(np.int64)
