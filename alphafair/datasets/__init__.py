"""The datasets that an experiment runs on. See docs/reference/datasets.md."""

from alphafair.datasets.acs import acs_sample_table, load_acs, load_acs_sample, shifted_arguments
from alphafair.datasets.compas import load_compas
from alphafair.datasets.dataset import Dataset, from_frame, load_file
from alphafair.datasets.uci import load_adult, load_bank, load_german

__all__ = [
    "Dataset",
    "acs_sample_table",
    "from_frame",
    "load_acs",
    "load_acs_sample",
    "load_adult",
    "load_bank",
    "load_compas",
    "load_file",
    "load_german",
    "shifted_arguments",
]
