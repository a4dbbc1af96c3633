"""What the Census's codes mean, in short words, after the ACS PUMS data dictionary."""

from collections.abc import Collection

import numpy as np
import pandas as pd


def _numbered(*words: str, first: int = 1) -> dict[int, str]:
    return dict(enumerate(words, first))


_YES_NO = _numbered("yes", "no")
_FLAG = _numbered("no", "yes", first=0)

# The nominal columns. The others are amounts, or codes with too many values to list.
WORDS: dict[str, dict[int, str]] = {
    "ANC": _numbered("single", "multiple", "unclassified", "not reported") | {8: "suppressed"},
    "CIT": _numbered(
        "born in the US", "born in a territory", "US parents", "naturalised", "not a citizen"
    ),
    "COW": _numbered(
        "for-profit",
        "non-profit",
        "local government",
        "state government",
        "federal government",
        "self-employed",
        "own corporation",
        "unpaid family work",
        "long unemployed",
    ),
    "ESP": _numbered(
        "two, both in labour force",
        "two, father in labour force",
        "two, mother in labour force",
        "two, neither in labour force",
        "father, in labour force",
        "father, not in labour force",
        "mother, in labour force",
        "mother, not in labour force",
    ),
    "ESR": _numbered(
        "at work",
        "has a job, absent",
        "unemployed",
        "armed forces, at work",
        "armed forces, absent",
        "not in labour force",
    ),
    "JWTR": _numbered(
        "car",
        "bus",
        "streetcar",
        "subway",
        "railroad",
        "ferry",
        "taxi",
        "motorcycle",
        "bicycle",
        "walks",
        "works at home",
        "other",
    ),
    "MAR": _numbered("married", "widowed", "divorced", "separated", "never married"),
    "MIG": _numbered("same home", "from abroad", "within the US"),
    "MIL": _numbered("on active duty", "veteran", "training only", "never served"),
    "NATIVITY": _numbered("native", "foreign-born"),
    "RAC1P": _numbered(
        "White",
        "Black",
        "American Indian",
        "Alaska Native",
        "other Native American",
        "Asian",
        "Pacific Islander",
        "other race",
        "two or more races",
    ),
    "RELP": _numbered(
        "householder",
        "spouse",
        "child",
        "adopted child",
        "stepchild",
        "sibling",
        "parent",
        "grandchild",
        "parent-in-law",
        "child-in-law",
        "other relative",
        "boarder",
        "housemate",
        "partner",
        "foster child",
        "other non-relative",
        "in an institution",
        "in other group quarters",
        first=0,
    ),
    "SEX": _numbered("male", "female"),
    **dict.fromkeys(("DEAR", "DEYE", "DIS", "DREM", "FER", "GCL"), _YES_NO),
    **dict.fromkeys(("RACAIAN", "RACASN", "RACBLK", "RACNH", "RACPI", "RACSOR", "RACWHT"), _FLAG),
}

# Columns that the Census replaced, under the names that folktables' tasks know: the new name,
# and the old code for each new one that differs. Mapping back keeps years comparable.
SUCCESSORS: dict[str, tuple[str, dict[int, int]]] = {
    "RELP": (
        "RELSHIPP",
        dict(enumerate((0, 1, 13, 1, 13, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 15, 16, 17), 20)),
    ),
    "JWTR": ("JWTRNS", {3: 4, 4: 5, 5: 3}),
    "ST": ("STATE", {}),
}


def in_words(codes: pd.DataFrame, keep_numeric: Collection[str] = ()) -> pd.DataFrame:
    """Turn the nominal columns into categories, and call AGEP "age"."""
    table = codes.astype(np.float64)
    for column in table.columns:
        if column in WORDS and column not in keep_numeric:
            # folktables puts 0 where the Census leaves a question blank.
            words = {0: "not applicable"} | WORDS[column]
            present, positions = np.unique(table[column], return_inverse=True)
            names = [words.get(code, f"code {code:g}") for code in present]
            table[column] = pd.Categorical.from_codes(positions, pd.Index(names))
    return table.rename(columns={"AGEP": "age"})
