"""Adult (Becker and Kohavi, 1996), which is bundled: incomes in the US in 1994."""

import pandas as pd

from alphafair.data.grouping import GroupColumn
from alphafair.datasets.dataset import BUNDLED, Dataset, make_dataset


def load_adult() -> Dataset:
    """48,842 people. The label says who earns more than $50,000.

    The groups are the sexes. Bands of age would not do: only 93 people under 25 earn that much.
    """
    rows = pd.read_csv(BUNDLED / "adult.csv.gz")
    # fnlwgt is the survey's weight, which says nothing about the person.
    table = rows.drop(columns=["fnlwgt", "income"]).replace("?", "unknown")
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    labels = (rows["income"] == ">50K").to_numpy()
    return make_dataset("adult", "Adult", table, labels, [GroupColumn("sex")])
