import pandas as pd
import pytest

from alphafair.datasets.acs import PAPERS_ROWS


@pytest.fixture(scope="session")
def census_file(tmp_path_factory):
    """A few of the bundled California rows."""
    path = tmp_path_factory.mktemp("census") / "few.csv"
    pd.read_csv(PAPERS_ROWS)[::300].to_csv(path, index=False)
    return str(path)
