"""Made-up people in the layout of a raw Census person file."""

from functools import cache

import numpy as np
import pandas as pd

_LAST_CODES = {
    **dict.fromkeys(["DIS", "DEAR", "DEYE", "DREM", "FER", "GCL", "HINS2", "NATIVITY"], 2),
    **dict.fromkeys(["RACAIAN", "RACASN", "RACBLK", "RACNH", "RACPI", "RACSOR", "RACWHT"], 1),
    **{"PUBCOV": 2, "ANC": 4, "CIT": 5, "COW": 9, "ESP": 8, "ESR": 3, "JWMNP": 60, "JWTR": 12},
    **{"MAR": 5, "MIG": 3, "MIL": 4, "OCCP": 9800, "POBP": 500, "POVPIP": 501, "POWPUMA": 9000},
    **{"PUMA": 9000, "RAC1P": 9, "RELP": 17, "SCHL": 24, "SEX": 2, "WKHP": 99},
}


@cache
def raw_people(n_rows=300):
    """Text cells: codes padded with zeros, and blanks as the early files' single space."""
    random = np.random.default_rng(0)
    numbers = {name: random.integers(1, last + 1, n_rows) for name, last in _LAST_CODES.items()}
    numbers["PINCP"] = random.integers(-2_000, 90_000, n_rows)
    cells = pd.DataFrame(numbers).map("{:02d}".format)
    return cells.mask(random.random(cells.shape) < 0.1, " ").assign(
        RT="P",
        SERIALNO=[f"2018HU{row:07d}" for row in range(n_rows)],
        ST="06",
        PWGTP=random.integers(0, 20, n_rows).astype(str),
        AGEP=random.integers(0, 95, n_rows).astype(str),
        SOCP="1191XX",
    )


def raw_text():
    return raw_people().to_csv(index=False)
