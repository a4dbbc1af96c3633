import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def census_file(tmp_path_factory):
    """An extract of the income task, with made-up people."""
    random, size = np.random.default_rng(0), 625
    last_codes = {"COW": 8, "SCHL": 24, "MAR": 5, "OCCP": 9800, "POBP": 500, "RELP": 17}
    last_codes |= {"WKHP": 60, "SEX": 2, "RAC1P": 9}
    people = pd.DataFrame(
        {name: random.integers(last, size=size) + 1 for name, last in last_codes.items()}
    )
    people["AGEP"] = random.integers(17, 75, size)
    people["label"] = (people["AGEP"] + people["WKHP"] + random.normal(0, 20, size) > 80).astype(
        int
    )
    path = tmp_path_factory.mktemp("census") / "few.csv"
    people.to_csv(path, index=False)
    return str(path)
