"""A prepared dataset, as every loader returns it, and a user's own table as one."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from alphafair.arrays import Array, Floats, Ints
from alphafair.data.eligibility import without_leaks
from alphafair.data.grouping import GroupColumn, Grouping, find_groups, parse_group
from alphafair.data.screening import leaks, screen_features
from alphafair.data.spelling import describe_rows
from alphafair.data.values import read_features
from alphafair.errors import AlphaFairError, listing
from alphafair.files import ReadOptions, Table
from alphafair.files.opening import frame_table
from alphafair.files.table import CellError
from alphafair.options import Options
from alphafair.reader import Reader, group_column, listed, open_data

BUNDLED = Path(__file__).with_name("bundled")
AGE_CUTS = (25,)
_NAME_GROUPS = "Name the sensitive columns, as in dataset.groups=[sex] or [age:25]."


@dataclass(frozen=True)
class Dataset:
    """Rows for an experiment.

    ``title`` goes on figures: it says when the rows are a sample or come from a local file.
    ``features`` has no sensitive column, label or score, and its categoricals have the category
    dtype. ``checksum`` covers the prepared rows, whatever file they came from. ``groups`` numbers
    each row's group in ``grouping``. ``shifts`` has the other data that a run only scores, by name.
    ``scores`` are those of an existing model, if the table has them.
    """

    name: str
    title: str
    features: pd.DataFrame
    labels: Ints
    sensitive: pd.DataFrame
    grouping: Grouping
    groups: Ints
    checksum: str
    shifts: dict[str, "Dataset"] = field(default_factory=dict)
    scores: Floats | None = None

    @property
    def identity(self) -> list[str]:
        """What tells this table from any other: its rows, and how they are grouped."""
        return [self.checksum, hashlib.sha256(self.groups.astype(np.int64).tobytes()).hexdigest()]

    def features_at(self, rows: Ints) -> pd.DataFrame:
        """Some rows' features, with no trace of categories that only other rows have."""
        part = self.features.iloc[rows].reset_index(drop=True)
        for name in part.select_dtypes("category"):
            part[name] = part[name].cat.remove_unused_categories()
        return part

    def sample(self, size: int | None) -> "Dataset":
        """At most ``size`` rows. They are the same for every seed, so that runs can be pooled."""
        if size is None or size >= len(self.labels):
            return self
        rows = np.sort(np.random.default_rng(0).permutation(len(self.labels))[:size])
        return replace(
            self,
            title=f"{self.title}, sample of {size:,} rows",
            features=self.features_at(rows),
            labels=self.labels[rows],
            sensitive=self.sensitive.iloc[rows].reset_index(drop=True),
            groups=self.groups[rows],
            checksum=hashlib.sha256(self.checksum.encode() + rows.tobytes()).hexdigest(),
            shifts={name: shifted.sample(size) for name, shifted in self.shifts.items()},
            scores=None if self.scores is None else self.scores[rows],
        )


def make_dataset(
    name: str,
    title: str,
    table: pd.DataFrame,
    labels: Array,
    groups: Sequence[GroupColumn],
    scores: Floats | None = None,
) -> Dataset:
    """Part ``table`` into the sensitive columns and the features."""
    outcomes = np.asarray(labels, dtype=np.int64)
    if len(np.unique(outcomes)) < 2:
        raise AlphaFairError(
            f"An experiment needs both positive and negative rows, but the {len(outcomes):,} "
            f"rows of '{title}' have {outcomes.sum():,} positives."
        )
    table = table.reset_index(drop=True)
    sensitive = list(dict.fromkeys(group.name for group in groups))
    if absent := [name for name in sensitive if name not in table]:
        raise AlphaFairError(
            f"dataset.groups: {title} has no column {listing(absent)}. "
            f"Choose from {listing(table.columns, 25)}."
        )
    digest = hashlib.sha256(repr(list(table.columns)).encode())
    digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    digest.update(outcomes.tobytes() + (b"" if scores is None else scores.tobytes()))
    features, checksum = table.drop(columns=sensitive), digest.hexdigest()
    grouping, codes = find_groups(table, groups)
    return Dataset(
        name, title, features, outcomes, table[sensitive], grouping, codes, checksum, scores=scores
    )


def group_columns(groups: Sequence[str], age_cuts: Sequence[float]) -> list[GroupColumn]:
    """A packaged dataset's ``dataset.groups``, in which a bare "age" is cut at ``age_cuts``."""
    ages, age = sorted({float(cut) for cut in age_cuts}), GroupColumn("age")
    if not ages or not np.isfinite(ages).all():
        raise AlphaFairError(
            f"dataset.age_cuts cannot be {list(age_cuts)}; give ages, as in [25,50]."
        )
    if not (columns := [parse_group(str(text)) for text in listed(groups)]):
        raise AlphaFairError(_NAME_GROUPS)
    if age not in columns and tuple(ages) != AGE_CUTS:
        raise AlphaFairError(
            "dataset.age_cuts needs age, with no cuts of its own, in dataset.groups."
        )
    return [GroupColumn("age", tuple(ages)) if column == age else column for column in columns]


def with_four_races(
    table: pd.DataFrame, groups: Sequence[GroupColumn], largest: Sequence[str]
) -> pd.DataFrame:
    """As groups, all but the ``largest`` races are one: a gap to a dozen people is only noise."""
    if GroupColumn("race") not in groups or "race" not in table:
        return table
    race = table["race"].astype(str)
    return table.assign(race=race.where(race.isin(largest), "other").astype("category"))


def local_title(subject: str, path: str | Path) -> str:
    """Figures get published, so a title shows the file's name and never its folder."""
    return f"{subject}, local file {Path(path).name}"


# Scaling a feature sums its squares, which must stay finite.
MAX_MAGNITUDE = 1e100


def load_file(
    *,
    path: str | Path,
    label: str,
    groups: Sequence[str],
    positive: object = None,
    score: str | None = None,
    score_range: tuple[float, float] | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    dates: Literal["day-first", "month-first"] | None = None,
) -> Dataset:
    """Every column is a feature but the label, the groups, the score, those to ignore, and IDs.

    One that gives the label away is left out too, unless it is named in ``keep``.
    Each of ``groups`` is a column's name, with cuts if it is to be banded: "age:25,50".
    """
    reading = Options(encoding=encoding, sheet=sheet, decimal=decimal, dates=dates)
    options = replace(reading, label=label, positive=positive, group=groups)
    options = replace(options, score=score, score_range=score_range)
    table = open_data(path, options, spelling="dataset.")
    try:
        return _dataset(table, f"Local file {Path(path).name}", options, categorical, ignore, keep)
    except CellError as error:
        # The reader's advice on scores names the option of the other commands.
        raise AlphaFairError(
            re.sub("--score-range[ =]", "dataset.score_range=", str(error))
        ) from error


def from_frame(
    frame: Any,
    *,
    title: str,
    label: str,
    groups: Sequence[str],
    positive: object = None,
    score: str | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
) -> Dataset:
    """A table in memory as an experiment's dataset. It is read as a file with its cells would be.

    Parameters
    ----------
    frame : pandas or polars DataFrame
        Every column without another role is a feature.
    title : str
        What figures and tables call the data.
    label : str
        The column to predict. ``positive`` is its positive value, where that is not evident.
    groups : sequence of str
        The sensitive columns, each with cuts if it is to be banded: ``["sex", "age:25,50"]``.
    score : str, optional
        A column of an existing model's scores, from 0 to 1, for ``blackbox=given``.
    categorical, ignore : sequence of str
        Columns whose numbers are codes, and columns to leave out.
    keep : sequence of str
        Features that stay although they all but give the label away.
    """
    options = Options(label=label, positive=positive, group=groups, score=score)
    return _dataset(
        frame_table(frame, ReadOptions(), title), title, options, categorical, ignore, keep
    )


def _dataset(
    file: Table,
    title: str,
    options: Options,
    categorical: Sequence[str],
    ignore: Sequence[str],
    keep: Sequence[str],
) -> Dataset:
    if not (groups := [group_column(file, text) for text in listed(options.group)]):
        raise AlphaFairError(_NAME_GROUPS)
    reader = Reader(file, options, [groups])
    others = file.other_names([*reader.positions, *ignore])
    columns = reader.read_all(others, "Fill in or remove those rows.")
    labels, scores = columns.values["label"], columns.values.get("score")
    features = screen_features(columns.features(others, categorical))
    advice = "If such a column is known before the outcome, name it in dataset.keep."
    found = leaks(features, labels, scores)
    features, _ = without_leaks(features, found, file.other_names(keep), advice)
    if features.columns.empty and not options.score:
        raise AlphaFairError(
            f"{file.path} has no column left to train a black box on, besides its label and "
            "groups. Name a column of existing scores with dataset.score and blackbox=given."
        )
    for name, values in features.select_dtypes("number").items():
        if (huge := np.abs(values.to_numpy()) > MAX_MAGNITUDE).any():
            raise AlphaFairError(
                f"Column {name!r} of {file.path} is infinite or beyond {MAX_MAGNITUDE:g} in "
                f"{describe_rows(huge)}. A black box cannot train on that: leave such cells blank."
            )
    # Typed like the features, so that the checksum does not depend on how a code is spelled.
    sensitive = pd.DataFrame(read_features(columns.cells, reader.groups, categorical))
    table = sensitive.join(features)
    return make_dataset("file", title, table, labels, groups, scores)
