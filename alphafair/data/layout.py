"""Match new rows' columns to those of the fit: by name if both have names, else by position."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from alphafair.data.arguments import UNNAMED_GROUP, as_frame, has_names, sensitive_frame
from alphafair.data.grouping import Grouping
from alphafair.errors import AlphaFairError


@dataclass(frozen=True)
class Layout:
    """How ``fit`` was called. The default is for a wrapper from a file, which knows only names."""

    columns: tuple[str, ...] | None = None
    named: bool = True
    separate_groups: tuple[str, ...] = ()  # the columns of sensitive_features, if it was given

    def features(self, X: Any, n_rows: int) -> pd.DataFrame:
        frame = as_frame(X, n_rows)
        if X is None or not self.columns or (self.named and has_names(X)):
            return frame
        return _by_position(frame, self.columns, "X")

    def sensitive(self, features: pd.DataFrame, given: Any, grouping: Grouping) -> pd.DataFrame:
        """The frame that holds the group columns."""
        names = tuple(column.name for column in grouping.columns)
        if given is None:
            # Groups given apart may be derived from X's column of that name, and differ from it.
            if self.separate_groups or not set(names) <= set(features.columns):
                in_x = "" if self.separate_groups else f", or an X with {', '.join(names)}"
                raise AlphaFairError(
                    f"The tree needs each row's group: pass sensitive_features={in_x}."
                )
            return features
        frame = sensitive_frame(given, len(features))
        if has_names(given) and not all(name.startswith(UNNAMED_GROUP) for name in names):
            return frame
        return _by_position(frame, self.separate_groups or names, "sensitive_features")


def _by_position(frame: pd.DataFrame, fitted: tuple[str, ...], name: str) -> pd.DataFrame:
    if frame.shape[1] != len(fitted):
        raise AlphaFairError(
            f"{name} has {frame.shape[1]} columns, but the tree was fitted on {len(fitted)}."
        )
    return frame.set_axis(list(fitted), axis=1)
