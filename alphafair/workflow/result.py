"""What `alphafair.audit` and `alphafair.repair` return, and what the commands print."""

import html
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from alphafair.atomic import write_text
from alphafair.errors import AlphaFairWarning, Note
from alphafair.model.storage import save_wrapper
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit.as_json import findings_json
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.summary import findings_text

if TYPE_CHECKING:
    from alphafair.alpha_tree import AlphaTree


@contextmanager
def collected_warnings() -> Iterator[list[Note]]:
    """Yield a list that, when the block ends, has its warnings. Each is raised then."""
    notes: list[Note] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", AlphaFairWarning)
            yield notes
    finally:
        # The fits of several folds may all give one warning.
        for text, each in {str(each.message): each for each in caught}.items():
            notes.append(getattr(each.message, "note", Note(text)))
            # Level 4 is the line that called the function in which the block stands.
            warnings.warn(each.message, stacklevel=4)


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult:
    """What an audit found. It prints as the command does, and a notebook shows its page."""

    _findings: Findings

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--json``."""
        return findings_json(self._findings)

    @property
    def holds(self) -> bool | None:
        """Whether the limits or the repair hold. None without any, or if the rows cannot tell."""
        return self._findings.holds

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each group of each attribute, with its figures under the original scores.

        The columns are ``attribute`` and the keys of a group in `to_dict`. An estimate has two
        more, ending in ``_low`` and ``_high``, for its interval.
        """
        rows = [
            {"attribute": attribute["name"], **_flattened(group)}
            for attribute in self.to_dict()["attributes"]
            for group in attribute["groups"]
        ]
        return pd.DataFrame(rows)

    def save_report(
        self, path: str | os.PathLike[str], *, owner: str | None = None, purpose: str | None = None
    ) -> None:
        """Write the page that ``--report`` writes: one HTML file, with nothing to fetch.

        Parameters
        ----------
        owner, purpose : str, optional
            Who answers for the scores, and what they are used for. Both head the page.
        """
        write_text(path, self.to_html(owner=owner, purpose=purpose))

    def to_html(self, *, owner: str | None = None, purpose: str | None = None) -> str:
        """The text of that page."""
        # Matplotlib takes longer to import than a small audit takes to run.
        from alphafair.reports.audit.page import findings_page

        return findings_page(self._findings, owner, purpose)

    def to_text(self, *, verbose: bool = False) -> str:
        """What the command prints: one screen, or with ``verbose`` every note and table."""
        return findings_text(self._findings, verbose)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's leave each other alone.
        return (
            f'<iframe title="alphafair report" sandbox srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 40em; border: 0; background: white"></iframe>'
        )


@dataclass(frozen=True, eq=False, repr=False)
class RepairResult(AuditResult):
    """A fitted repair, and what held-out rows say about it."""

    @property
    def _wrapper(self) -> Wrapper:
        return cast(Wrapper, self._findings.wrapper)

    @property
    def verdict(self) -> str:
        """One of "met", "improved", "inconclusive", "worse" and "not_needed"."""
        return str(self.to_dict()["verdict"])

    @cached_property
    def tree(self) -> "AlphaTree":
        """The repair, fitted on all the rows. It changes no score where none was called for."""
        # The commands never need this, nor scikit-learn with it.
        from alphafair.alpha_tree import AlphaTree

        return AlphaTree.from_wrapper(self._wrapper)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the wrapper's file, as ``fit --output`` does."""
        save_wrapper(self._wrapper, path)


def _flattened(group: dict[str, Any]) -> dict[str, Any]:
    cells = {}
    for key, value in group.items():
        if not isinstance(value, dict):
            cells[key] = float("nan") if value is None else value
        elif key == "adjusted":
            cells |= _flattened({f"adjusted_{name}": each for name, each in value.items()})
        elif "value" in value:
            ends = {key: value["value"], f"{key}_low": value["low"], f"{key}_high": value["high"]}
            cells |= _flattened(ends)
    return cells
