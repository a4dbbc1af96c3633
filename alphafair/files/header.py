"""Match column names as people type them, and find the header among a file's first rows."""

import unicodedata
from collections.abc import Collection, Sequence

MAX_ROWS_ABOVE_HEADER = 100


def tidy(text: str) -> str:
    """Remove what a reader cannot see: stray spaces, padding and decomposed accents."""
    return unicodedata.normalize("NFC", text.replace("\0", "").replace("\ufeff", "")).strip()


def name_key(name: str) -> str:
    return " ".join(tidy(name).split()).casefold()


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int, int]:
    """Choose the first row that holds most of the wanted names or, with none, the fullest.

    Returns
    -------
    The number of names that the row holds, its number of filled cells, and its index.
    """
    keys = {name_key(name) for name in wanted}
    ranks = [
        (len(keys & {name_key(cell) for cell in row}), sum(bool(cell.strip()) for cell in row))
        for row in rows
    ]
    best = max(ranks, default=(0, 0))
    return *best, ranks.index(best) if ranks else 0
