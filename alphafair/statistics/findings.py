"""All that an audit or a repair found. The terminal text, the JSON and the page present this."""

from dataclasses import dataclass

from alphafair.statistics.comparison import BeforeAfter
from alphafair.statistics.measurement import Measurement
from alphafair.statistics.verdict import RepairVerdict


@dataclass(frozen=True)
class AttributeFindings:
    """One way of dividing the rows into groups.

    Attributes
    ----------
    name, groups : what the attribute and its groups are called.
    measured : the original scores.
    compared : those against the repaired ones, or None where no repair was tried.
    """

    name: str
    groups: tuple[str, ...]
    measured: Measurement
    compared: BeforeAfter | None = None

    @property
    def moved(self) -> BeforeAfter | None:
        """The comparison, if any score changed."""
        return self.compared if self.compared and self.compared.moved else None


@dataclass(frozen=True)
class RepairFindings:
    """A repair that was judged: a saved one on new rows, or one just fitted, by cross-fitting.

    Attributes
    ----------
    criterion, tolerance : the criteria's names, and the bound on the first gap.
    changed : whether the wrapper changes any score. One that was tried may have been dropped.
    folds : how many were used to cross-fit, or None for a saved wrapper.
    notes, cautions : further sentences for the reader, of which the cautions come first.
    """

    criterion: str
    tolerance: float | None
    method: str
    verdict: RepairVerdict
    changed: bool
    folds: int | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    forced: bool = False


@dataclass(frozen=True)
class Findings:
    """The result of an audit, a check or a repair.

    Attributes
    ----------
    source : the file's name.
    columns : which column had which role, as text for the reader.
    threshold : on the scale from 0 to 1, onto which ``score_range`` is mapped.
    dropped : the rows left out for blanks.
    attributes : the intersection of the group columns, if any, then each one taken on its own.
    adverse : whether a positive decision is the bad one for the person.
    outcomes : the negative and the positive label as the file spells them, or "" if absent.
    """

    source: str
    columns: dict[str, str]
    threshold: float
    dropped: int
    attributes: tuple[AttributeFindings, ...]
    score_range: tuple[float, float] | None = None
    adverse: bool = False
    outcomes: tuple[str, str] = ("", "")
    repair: RepairFindings | None = None
    warnings: tuple[str, ...] = ()

    @property
    def first(self) -> AttributeFindings:
        """Figures over all the rows are the same for every attribute, so they are read here."""
        return self.attributes[0]

    @property
    def rows(self) -> int:
        return int(self.first.measured.rows.sum())
