"""All that an audit or a repair found. The terminal text, the JSON and the page present this."""

from dataclasses import dataclass
from typing import NamedTuple

from alphafair.errors import Note
from alphafair.statistics.drift import Shift
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.goals import Judgement
from alphafair.statistics.verdict import Verdict


@dataclass(frozen=True)
class RepairFindings:
    """A repair that was judged: a saved one on new rows, or one just fitted, by cross-fitting.

    Attributes
    ----------
    criterion, tolerance : the criteria's names, and the bound on the first gap.
    changed : whether the wrapper changes any score. One that was tried may have been dropped.
    folds : how many were used to cross-fit, or None for a saved wrapper.
    notes, cautions : further sentences for the reader, of which the cautions come first.
    price : a false positive's share of the two errors' prices, or None if nothing implies one.
    reads : the columns that the rules read.
    tied : whether many rows share one score, and the fitting rows miss a bound.
    own_rows : whether the folds' wrappers were so unlike the saved one that its own figures, on
        its fitting rows, stand in place of theirs.
    """

    criterion: str
    tolerance: float | None
    method: str
    verdict: Verdict
    changed: bool
    folds: int | None = None
    notes: tuple[Note, ...] = ()
    cautions: tuple[Note, ...] = ()
    forced: bool = False
    price: float | None = None
    reads: tuple[str, ...] = ()
    tied: bool = False
    own_rows: bool = False

    @property
    def held_out(self) -> bool:
        """Whether the figures after the repair come from cross-fitting."""
        return self.folds is not None and not self.own_rows


class CheckedWrapper(NamedTuple):
    """A wrapper's file name, or None if it was given in Python, and the SHA-256 of its text."""

    name: str | None
    checksum: str


@dataclass(frozen=True)
class Findings:
    """The result of an audit, a check or a repair.

    Attributes
    ----------
    source : the file's name.
    columns : which column had which role, as text for the reader.
    threshold : on the scale from 0 to 1, onto which ``score_range`` is mapped.
    dropped : the rows left out for blanks.
    attributes : a table for the group columns' intersection, if any, then for each one on its own.
    score_span, at_threshold : the lowest and highest score, and the rows exactly at the threshold.
    limits : the verdict on the limits that a plain audit was given.
    drift : in a check, every figure then and now. None if the wrapper remembers none.
    changed_columns : those of the warnings that say how a tested column has changed.
    by, periods : the column of periods, and each one's name and findings, in order.
    outcomes : the negative and the positive label as the file spells them, or "" if absent.
    """

    source: str
    columns: dict[str, str]
    threshold: float
    dropped: int
    attributes: tuple[Estimates, ...]
    score_range: tuple[float, float] | None = None
    outcomes: tuple[str, str] = ("", "")
    repair: RepairFindings | None = None
    warnings: tuple[Note, ...] = ()
    score_span: tuple[float, float] = (0.0, 1.0)
    at_threshold: int = 0
    limits: Verdict | None = None
    checked: CheckedWrapper | None = None
    drift: tuple[Shift, ...] | None = None
    changed_columns: tuple[str, ...] = ()
    by: str | None = None
    periods: tuple[tuple[str, "Findings"], ...] = ()

    @property
    def first(self) -> Estimates:
        """Figures over all the rows are the same for every attribute, so they are read here."""
        return self.attributes[0]

    @property
    def adverse(self) -> bool:
        return self.first.adverse

    @property
    def rows(self) -> int:
        return int(self.first.counts().sum()) + self.first.ungrouped

    @property
    def drifted(self) -> list[Shift]:
        return [shift for shift in self.drift or () if shift.changed]

    @property
    def verdict(self) -> Verdict | None:
        """On the repair, or else on any limits."""
        return self.repair.verdict if self.repair else self.limits

    @property
    def judgements(self) -> tuple[Judgement, ...]:
        return self.verdict.judgements if self.verdict else ()

    @property
    def holds(self) -> bool | None:
        """Whether the limits or the repair hold. False if they clearly do not in some period."""
        if any(each.holds is False for _, each in self.periods):
            return False
        return self.verdict.holds if self.verdict else None
