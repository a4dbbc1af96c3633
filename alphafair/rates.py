"""The rates on which groups are compared. Criteria, metrics, audits and reports all use these."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from alphafair.arrays import Array, Bools, Floats
from alphafair.errors import require_choice

Quantity = Literal["decision", "no_decision", "mistake", "score"]
Among = Literal["all", "positives", "negatives"]


@dataclass(frozen=True)
class Rate:
    """A group's mean of some quantity, over all of its rows or over those with one label.

    A rate is plain data, so a wrapper file can store it and be audited without its author's code.

    Parameters
    ----------
    name : str
        What the gap between groups is called in tables and JSON, such as "eoo".
    title : str
        The rate in words, such as "true-positive rate".
    quantity : {"decision", "no_decision", "mistake", "score"}
        What is averaged: a positive decision, a negative one, a wrong one, or the score.
    among : {"all", "positives", "negatives"}
        The rows that count, by their label.
    key : str, optional
        What one group's own rate is called in JSON, such as "tpr". By default ``name``.
    """

    name: str
    title: str
    quantity: Quantity = "decision"
    among: Among = "all"
    key: str = ""

    def __post_init__(self) -> None:
        require_choice("quantity", self.quantity, get_args(Quantity))
        require_choice("among", self.among, get_args(Among))
        object.__setattr__(self, "key", self.key or self.name)

    @property
    def needs_labels(self) -> bool:
        return self.among != "all" or self.quantity == "mistake"

    @property
    def counted_rows(self) -> str:
        """The rows that count, in words."""
        return "rows" if self.among == "all" else f"{self.among.removesuffix('s')} rows"

    def harm(self, adverse: bool) -> int:
        """The direction in which the rate is worse for a group's people: 1 for up, −1 for down.

        A positive decision, or a high score, is a benefit, unless it is ``adverse``. That holds
        for a false positive too: a loan that is granted by mistake is no harm to the applicant's
        group. A rate of all mistakes is always a harm.
        """
        if self.quantity == "mistake":
            return 1
        return 1 if adverse != (self.quantity == "no_decision") else -1

    def counted(self, labels: Array | None) -> Bools | None:
        """Which rows count, or None for all."""
        if self.among == "all":
            return None
        positive = np.asarray(labels, dtype=bool)
        return positive if self.among == "positives" else ~positive

    def values(self, scores: Array, labels: Array | None, threshold: float) -> Floats:
        """Each row's quantity, of shape (n,), whether or not the row counts."""
        if self.quantity == "score":
            return scores
        selected = scores > threshold
        if self.quantity == "mistake":
            selected = selected != np.asarray(labels, dtype=bool)
        return (~selected if self.quantity == "no_decision" else selected).astype(np.float64)

    def coefficients(self) -> Floats:
        """The rate as a linear form, of shape (3, 2), with a column for each label, 0 and 1.

        The rows are ``counts``, ``constant`` and ``slope``. A row adds ``counts`` to the rate's
        denominator, and ``constant + slope · output`` to its numerator, where the output is the
        score for that quantity and otherwise the decision.
        """
        counts = np.array([self.among != "positives", self.among != "negatives"], dtype=np.float64)
        constant = {"no_decision": [1.0, 1.0], "mistake": [0.0, 1.0]}.get(self.quantity, [0.0, 0.0])
        return np.array([counts, counts * constant, counts * (1 - 2 * np.array(constant))])


TRUE_POSITIVE = Rate("eoo", "true-positive rate", among="positives", key="tpr")
FALSE_POSITIVE = Rate("fpr", "false-positive rate", among="negatives")
FALSE_NEGATIVE = Rate("fnr", "false-negative rate", "no_decision", "positives")
SELECTION = Rate("selection_rate", "selection rate")
# Where a positive decision is the bad one, this is the share that gets the favourable decision.
NON_SELECTION = Rate("non_selection_rate", "share not selected", "no_decision")
MEAN_SCORE = Rate("sp", "mean score", "score", key="mean_score")
POSITIVES_SCORE = Rate("eoo_score", "mean score among positives", "score", "positives")

# The gaps that every audit and every run reports, whatever the criterion.
STANDARD_RATES = (TRUE_POSITIVE, MEAN_SCORE, SELECTION, FALSE_POSITIVE)


def favourable_rate(adverse: bool) -> Rate:
    """The rate that an impact ratio compares."""
    return NON_SELECTION if adverse else SELECTION
