"""All that `audit` or `fit` found, as the terminal text, the JSON and the page present it."""

from dataclasses import dataclass

from alphafair.statistics.comparison import Comparison
from alphafair.statistics.measurement import Audit
from alphafair.statistics.verdict import SLACK, Verdict


@dataclass(frozen=True)
class Repair:
    """A repair that was judged: a saved one on new rows, or one just fitted, by cross-fitting.

    Attributes
    ----------
    comparison : None where no repair was tried.
    changed : whether the wrapper changes any score. One that was tried may have been dropped.
    folds : how many were used to cross-fit, or None for a saved wrapper.
    notes, cautions : further sentences for the reader, of which the cautions come first.
    """

    criterion: str
    tolerance: float | None
    method: str
    verdict: Verdict
    comparison: Comparison | None
    changed: bool
    folds: int | None = None
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()
    forced: bool = False


@dataclass(frozen=True)
class Findings:
    """``source`` is the file's name, and ``columns`` says which column had which role."""

    source: str
    columns: dict[str, str]
    names: tuple[str, ...]
    threshold: float
    dropped: int
    audit: Audit
    score_range: tuple[float, float] | None = None
    repair: Repair | None = None

    @property
    def rows(self) -> int:
        return int(self.audit.rows.sum())

    @property
    def comparison(self) -> Comparison | None:
        """The comparison, if it has anything to show."""
        comparison = self.repair.comparison if self.repair else None
        return comparison if comparison and comparison.moved else None

    @property
    def holds(self) -> bool | None:
        """Whether the rows show the repair to do its job, or to fail at it. None if neither."""
        repair = self.repair
        if repair is None or repair.comparison is None:
            return None
        if repair.verdict.outcome == "met":
            return True
        if repair.verdict.outcome == "worse":
            return False
        if repair.tolerance is None:
            return True if repair.verdict.outcome == "improved" else None
        gap = repair.comparison.after.gaps[repair.criterion]
        if repair.verdict.reason == "within_tolerance":
            return True if gap.high <= repair.tolerance + SLACK else None
        # An unchanged wrapper is held to the test by which `fit` would now change the scores.
        shown = gap.low if repair.changed else gap.clear
        return False if shown > repair.tolerance else None
