"""Set each group against a reference group: impact ratios, and differences in score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Bools, Floats
from alphafair.core.constraint import ROUNDING
from alphafair.criteria.gaps import FOUR_FIFTHS
from alphafair.rates import MEAN_SCORE, SELECTION
from alphafair.statistics.gaps import pair_limits
from alphafair.statistics.means import Estimate, Means, joint_confidence
from alphafair.statistics.measurement import Measurement
from alphafair.statistics.ratios import ratios_to


@dataclass(frozen=True)
class Impact:
    """Lists and arrays have an entry for each group. What needs scores is None without them.

    Attributes
    ----------
    rates : each group's rate of the favourable decision.
    ratios : each of those over the ``reference`` group's.
    smd : the mean score minus the reference's, in the two groups' pooled standard deviations.
    scoring_rates : the shares above the median of all the scores.
    scoring_ratios : the shares on the favourable side of that median, over that of
        ``scoring_reference``.
    """

    rates: Means
    reference: int
    ratios: list[Estimate]
    smd: Floats | None = None
    scoring_rates: Floats | None = None
    scoring_reference: int | None = None
    scoring_ratios: list[Estimate] | None = None

    @property
    def below(self) -> Bools:
        """The four-fifths flag. Like the rule, it goes by the ratio and not by its interval."""
        return np.array([ratio.value < FOUR_FIFTHS - ROUNDING for ratio in self.ratios])


def find_impact(measured: Measurement, adverse: bool, candidates: Sequence[int] = ()) -> Impact:
    """The reference is the most favoured of ``candidates``, or of all groups, that is not small."""
    groups = np.array(candidates or range(len(measured.rows)))
    for preferred in (measured.rates[SELECTION].defined, ~measured.small(SELECTION)):
        if preferred[groups].any():
            groups = groups[preferred[groups]]

    def against_reference(means: Means) -> tuple[int, list[Estimate]]:
        among = means.of(groups)
        # Of equal rates, the one that rests on more rows.
        best = int(np.lexsort((among.size, np.nan_to_num(among.value).round(12)))[-1])
        # Luck helps a group to come first, so the intervals allow for each that could have.
        rivals = np.count_nonzero(pair_limits(among, among.z)[0][best] <= 0) - 1
        reference = int(groups[best])
        return reference, ratios_to(means.at(joint_confidence(int(rivals))), reference)

    rates = measured.rates[SELECTION].complement() if adverse else measured.rates[SELECTION]
    reference, ratios = against_reference(rates)
    if (above := measured.above_median) is None:
        return Impact(rates, reference, ratios)
    smd = _standardised(measured, reference)
    scoring = against_reference(above.complement() if adverse else above)
    return Impact(rates, reference, ratios, smd, above.value, *scoring)


def _standardised(measured: Measurement, reference: int) -> Floats:
    """Cohen's d. It is NaN where neither group's scores vary."""
    scores, shares = measured.rates[MEAN_SCORE], measured.shares
    rows = measured.effective_rows["all"]
    squares, both = shares * scores.variance, rows + rows[reference]
    with np.errstate(divide="ignore", invalid="ignore"):
        pooled = (squares + squares[reference]) / (shares + shares[reference]) * both / (both - 2)
        deviation = np.sqrt(np.where(pooled > 1e-20, pooled, np.nan))
    return np.asarray((scores.value - scores.value[reference]) / deviation)
