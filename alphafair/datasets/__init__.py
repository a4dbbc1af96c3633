"""The datasets that an experiment runs on. See docs/reference/datasets.md."""

from alphafair.datasets.acs import load_acs
from alphafair.datasets.acs_sample import acs_sample_table, load_acs_sample
from alphafair.datasets.adult import load_adult
from alphafair.datasets.bank import load_bank
from alphafair.datasets.dataset import Dataset
from alphafair.datasets.german import load_german
from alphafair.datasets.shift import shifted_arguments
from alphafair.datasets.user_file import from_frame, load_file

__all__ = [
    "Dataset",
    "acs_sample_table",
    "from_frame",
    "load_acs",
    "load_acs_sample",
    "load_adult",
    "load_bank",
    "load_file",
    "load_german",
    "shifted_arguments",
]
