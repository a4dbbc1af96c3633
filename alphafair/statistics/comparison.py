"""Compare the scores before and after a repair, on the same rows."""

from dataclasses import dataclass

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.metrics import row_losses
from alphafair.statistics.gap_change import gap_change, pair_up
from alphafair.statistics.means import Estimate, overall_mean
from alphafair.statistics.measurement import Audit, measure
from alphafair.statistics.people import GAP_NAMES, People
from alphafair.statistics.tail import cvar_change

NO_CHANGE = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Comparison:
    """Changes are after minus before, with paired intervals.

    Attributes
    ----------
    changes : for each of `GAP_NAMES`, ``cvar``, ``error`` and ``log_loss``.
    changes_without_small : for the gaps that have an `Audit.gap_without_small`.
    raised, lowered : each group's rows whose decision became positive, and negative.
    moved : whether any score changed.
    """

    before: Audit
    after: Audit
    changes: dict[str, Estimate]
    changes_without_small: dict[str, Estimate]
    raised: Ints
    lowered: Ints
    moved: bool


def compare(people: People, before: Floats, after: Floats, audit: Audit) -> Comparison:
    """``audit`` is that of ``before``."""
    turned = people.decisions(after) - people.decisions(before)
    raised, lowered = (
        np.bincount(people.groups[turned == turn], minlength=people.n_groups) for turn in (1, -1)
    )
    if np.array_equal(before, after):
        changes = dict.fromkeys(("cvar", "error", "log_loss"), NO_CHANGE)
        changes |= {name: NO_CHANGE if gap.defined else gap for name, gap in audit.gaps.items()}
        return Comparison(audit, audit, changes, {}, raised, lowered, moved=False)
    losses = row_losses(people.labels, after) - row_losses(people.labels, before)
    widest = float(np.abs(losses).max(where=people.weights > 0, initial=1e-12))
    changes = {
        "cvar": cvar_change(people, before, after),
        "error": overall_mean(turned * (1 - 2 * people.labels), people.weights, (-1.0, 1.0)),
        "log_loss": overall_mean(losses, people.weights, (-widest, widest)),
    }
    without_small = {}
    for gap in GAP_NAMES:
        paired = pair_up(people, gap, before, after)
        changes[gap] = gap_change(paired)
        if audit.gap_without_small(gap):
            without_small[gap] = gap_change(paired.of(~audit.small(gap)))
    repaired = measure(people, after)
    return Comparison(audit, repaired, changes, without_small, raised, lowered, moved=True)
