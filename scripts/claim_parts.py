"""The single comparisons that the paper's claims are made of, each checked against saved runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pandas as pd

from alphafair.reports.experiment import frame
from alphafair.reports.experiment.names import measure_label, method_label
from alphafair.reports.experiment.summary_tables import paired_test
from alphafair.results import CLIPPED, UNCLIPPED


class Support(StrEnum):
    """How far the runs bear a statement out, from the least to the most."""

    NOT_RUN = "not run"
    FAILS = "fails"  # the means are not as stated
    UNCLEAR = "within the noise"  # the means are, but not the whole interval
    HOLDS = "holds"

    @property
    def strength(self) -> int:
        return list(Support).index(self)


@dataclass(frozen=True)
class ClaimPart:
    statement: str
    support: Support
    figures: str = ""
    stall: str = ""
    cases: Sequence["ClaimPart"] = ()


def sometimes(statement: str, cases: Sequence[ClaimPart]) -> ClaimPart:
    """A statement that needs only one of its cases."""
    found = [case.support for case in cases if case.support is not Support.NOT_RUN]
    clear, unclear = found.count(Support.HOLDS), found.count(Support.UNCLEAR)
    figures = (
        f"by the means in {clear + unclear} of {len(found)} cases, beyond the noise in {clear}"
    )
    best = max(found, key=lambda support: support.strength, default=Support.NOT_RUN)
    return ClaimPart(statement, best, figures if found else "", cases=cases)


class CriterionRuns:
    """A study's runs for one criterion under exactly these ``changes``. Any may be missing."""

    def __init__(
        self,
        study: pd.DataFrame | None,
        criterion: str,
        changes: Mapping[str, Any] | None = None,
        *,
        named: bool = False,
    ) -> None:
        self.criterion = criterion
        self._prefix = ""
        self._rows: dict[str, pd.DataFrame] = {}
        if study is None:
            return
        if named:
            self._prefix = f"{study['study'].iloc[0]}: "
        for rows in frame.split_by(study[study["criterion"] == criterion], "comparison").values():
            if frame.method_changes(*frame.runs_in(rows)) == (changes or {}):
                self._rows = frame.split_by(frame.one_per_method(rows), "method") | self._rows

    def below(
        self, first: str, second: str, measure: str, *, by: float = 0.0, tries: int = 1
    ) -> ClaimPart:
        """Whether ``first`` is lower than ``second`` by more than ``by``."""
        relation = "below"
        if by:
            relation = f"more than {by:g} below" if by > 0 else f"less than {-by:g} above"
        statement = (
            f"{self._prefix}{measure_label(measure)} of {self._name(first)} {relation} "
            f"{self._name(second)}"
        )
        if first not in self._rows or second not in self._rows:
            return ClaimPart(statement, Support.NOT_RUN)
        ours, theirs = (
            frame.fold_values(self._rows[name], name, measure) for name in (first, second)
        )
        test = paired_test(
            ours - theirs, frame.first_run(self._rows[first]).config["folds"], tries=tries
        )
        if (ours - theirs).count() < 2:
            return ClaimPart(statement, Support.NOT_RUN)
        figures = (
            f"{ours.mean():.3f} against {theirs.mean():.3f} ({test.low:+.3f} to {test.high:+.3f})"
        )
        if test.high < -by:
            return ClaimPart(statement, Support.HOLDS, figures)
        support = Support.UNCLEAR if test.difference < -by else Support.FAILS
        return ClaimPart(statement, support, figures, self._stall(first))

    def one_tree_grows(self, scoring: str) -> ClaimPart:
        statement = f"one group's tree grows with {scoring}, in every fold and for all iterations"
        if (rows := self._rows.get(scoring)) is None:
            return ClaimPart(statement, Support.NOT_RUN)
        grown = rows.groupby(["seed", "fold"])["group"].nunique()
        figures = f"groups grown in each fold: {', '.join(map(str, grown))}"
        if _stopped_early(rows):
            return ClaimPart(statement, Support.FAILS, f"{figures}; growth ended early")
        return ClaimPart(statement, Support.HOLDS if (grown == 1).all() else Support.FAILS, figures)

    def _stall(self, method: str) -> str:
        """Say so if, in most folds, a tree had no split left while short of its tolerance."""
        rows = self._rows[method]
        ends = [
            fold["iterations"] for fold in _stopped_early(rows) if fold["tolerance_met"] is False
        ]
        folds = len(frame.fold_records(rows))
        if method not in set(rows["wrapper"]) or 2 * len(ends) <= folds:
            return ""
        return (
            f"In {len(ends)} of {folds} folds, {method} has no split left by iteration {max(ends)}."
        )

    def _name(self, method: str) -> str:
        black_boxes = {CLIPPED: "the clipped black box", UNCLIPPED: "the unclipped black box"}
        if method in black_boxes or method not in self._rows:
            return black_boxes.get(method, method)
        return method_label(frame.first_run(self._rows[method]), method)


def _stopped_early(rows: pd.DataFrame) -> list[dict[str, Any]]:
    asked = frame.first_run(rows).config["wrapper"]["iterations"]
    return [fold for fold in frame.fold_records(rows) if fold["iterations"] < asked]
