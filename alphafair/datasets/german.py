"""Statlog German Credit (Hofmann, 1994), which is bundled."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from alphafair.datasets.aif360_preparation import prepare
from alphafair.datasets.archives import local_file, unpacked
from alphafair.datasets.dataset import BUNDLED, Dataset, age_bands, local_title, make_dataset
from alphafair.errors import AlphaFairError, require_choice

ROWS = 1_000
# AIF360's names, in the file's order. The file has no header.
_COLUMNS = {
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
_LABELS = {"good": 1, "bad": 2}
_MAX_BYTES = 2**20  # the published file has 79,793


def load_german(
    *, path: str | Path | None = None, age_cuts: Sequence[float] = (25,), positive: str = "good"
) -> Dataset:
    """1,000 applications for credit. ``positive`` says whether label 1 is good or bad credit."""
    positive = str(positive).lower()
    require_choice("dataset.positive", positive, tuple(_LABELS))
    groups = age_bands(age_cuts)
    rows = _read(BUNDLED / "german.data" if path is None else local_file(path))
    # Personal status includes sex, and the paper's code leaves both out.
    table = rows.drop(columns=["personal_status", "credit"])
    categorical = [name for name in table.columns if _COLUMNS[name] == "code"]
    title = "German Credit" if positive == "good" else "German Credit (1 = bad)"
    return make_dataset(
        "german",
        title if path is None else local_title(title, path),
        *prepare(table, rows["credit"] == _LABELS[positive], categorical),
        groups,
    )


def _read(file: Path) -> pd.DataFrame:
    def refusal(fault: str) -> AlphaFairError:
        return AlphaFairError(
            f"{file} is not UCI's german.data: {fault}. Leave out dataset.path for the bundled "
            "copy, or use dataset=file for another table."
        )

    with unpacked(file, r"german\.data") as table:
        if table.stat().st_size > _MAX_BYTES:
            raise refusal("it is far too large")
        lines = pd.Series(table.read_text("utf-8-sig", errors="replace").upper().splitlines())
    # No value holds a separator or a quote, so whatever a spreadsheet put between them can go.
    cells = lines.astype(str).str.findall(r'[^\s,;|"]+')
    cells = cells[cells.map(len) > 0]
    uneven = cells[cells.map(len) != len(_COLUMNS)]
    if len(uneven):
        raise refusal(f"line {uneven.index[0] + 1} does not have {len(_COLUMNS)} values")

    rows = pd.DataFrame(cells.tolist(), index=cells.index + 1, columns=list(_COLUMNS))
    for number, (name, kind) in enumerate(_COLUMNS.items(), 1):
        # The codes of attribute 4 are A40, A41 and so on.
        form = {"code": rf"A{number}\d\d?", "amount": r"\d+(\.0)?", "label": r"[12](\.0)?"}[kind]
        wrong = rows[name][~rows[name].str.fullmatch(form)]
        if len(wrong):
            raise refusal(f"line {wrong.index[0]} has {wrong.iloc[0][:40]!r} for {name}")
    if len(rows) != ROWS:
        raise refusal(f"it has {len(rows):,} rows instead of {ROWS:,}")
    return rows.astype({name: float for name, kind in _COLUMNS.items() if kind != "code"})
