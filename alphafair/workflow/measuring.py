"""From scored rows to findings: the steps that an audit, a check and a repair share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from alphafair.arrays import Floats
from alphafair.core.constraint import Constraint
from alphafair.core.sample import Sample
from alphafair.data.chances import UNNAMED
from alphafair.data.copies import repeated_people
from alphafair.data.grouping import Grouping, reference_groups
from alphafair.data.screening import warn_if_reversed
from alphafair.errors import AlphaFairError, warn
from alphafair.metrics import BETA
from alphafair.model.wrapper import Wrapper
from alphafair.rates import STANDARD_RATES
from alphafair.reader import listed
from alphafair.reports.audit.findings import Findings
from alphafair.statistics.adjusted import adjust
from alphafair.statistics.estimates import Estimates
from alphafair.statistics.folds import group_from_leaves
from alphafair.statistics.means import FEW_ROWS, joint_confidence
from alphafair.statistics.measure import compare, measure
from alphafair.workflow.inputs import Inputs

# Outcomes are lopsided if one decision has them at most this share as often as the other.
_LOPSIDED = 0.5


def samples_of(inputs: Inputs) -> list[Sample]:
    """The rows as arrays, once for each attribute."""
    rows, threshold = inputs.rows, inputs.threshold
    chances = rows.chances and replace(rows.chances, weights=rows.weights, ids=rows.ids)
    return [
        replace(rows.sample(groups, len(by.keys), threshold), chances=chances)
        for by, groups in rows.attributes
    ]


def joining_repeats(inputs: Inputs) -> Inputs:
    """Count identical rows as one person, where they look like copies and no id says otherwise."""
    rows = inputs.rows
    if rows.ids is not None or inputs.distinct:
        return inputs
    if (ids := repeated_people(rows, inputs.unread)) is None:
        return inputs
    warn(
        f"Identical rows look like copies, so the {len(ids):,} rows count as {ids.max() + 1:,} "
        "people.",
        "Use --id to say who is who, or --id none if every row is a different person.",
    )
    return replace(inputs, rows=replace(rows, ids=ids))


def measure_rows(
    inputs: Inputs, goals: Sequence[Constraint], beta: float = BETA, price: float | None = None
) -> Findings:
    """Measure every attribute on the standard rates, and on any other that a goal names.

    Without a ``price``, the scores are taken for probabilities, and the threshold is the price.
    """
    rows = inputs.rows
    if rows.chances and any(goal.is_loss for goal in goals):
        raise AlphaFairError(
            "Calibration and cvar need each row's own group, which --probabilities does not give. "
            "Judge a gap or a ratio, as with --min-ratio 0.8."
        )
    if (seen := rows.with_outcomes()).labels is not None and inputs.scored:
        warn_if_reversed(seen.labels, seen.scores)
    if lopsided := _lopsided_outcomes(inputs):
        warn(lopsided)
    rates = dict.fromkeys((*STANDARD_RATES, *(goal.rate for goal in goals)))
    attributes = tuple(
        measure(
            sample,
            rates,
            decisions=inputs.decisions,
            scored=inputs.scored,
            name=_name(grouping),
            groups=grouping.names,
            unknown=unknown,
            lopsided=bool(lopsided),
            adverse=inputs.adverse,
            default_cut=inputs.default_cut,
            median=inputs.median,
            candidates=_candidates(inputs, grouping),
            beta=beta,
            confidence=joint_confidence(len(inputs.thresholds)),
            price=inputs.threshold if price is None else price,
        )
        for (grouping, _), sample, unknown in zip(
            rows.attributes, samples_of(inputs), inputs.unknown, strict=True
        )
    )
    return Findings(
        source=inputs.source,
        columns=_columns(inputs),
        threshold=inputs.threshold,
        dropped=inputs.dropped,
        attributes=_adjusted(inputs, attributes),
        score_range=inputs.roles.score_range,
        outcomes=inputs.label_values,
        negatives=inputs.negatives,
        score_span=(float(rows.scores.min()), float(rows.scores.max())),
        at_threshold=0 if inputs.decision else int((rows.scores == inputs.threshold).sum()),
    )


def _lopsided_outcomes(inputs: Inputs) -> str | None:
    """Say so if outcomes are known far more often after one decision than after the other."""
    rows = inputs.rows
    if rows.known is None or rows.labels is None:
        return None
    decided = rows.scores > inputs.threshold if inputs.decisions is None else inputs.decisions
    if min(sizes := np.bincount(decided, minlength=2)) < FEW_ROWS:
        return None
    shares = np.bincount(decided, rows.known) / sizes
    if shares.min() > _LOPSIDED * shares.max():
        return None
    # The favourable decision comes second.
    others, accepted = shares[::-1] if inputs.adverse else shares
    mostly = "accepted" if accepted > others else "refused"
    return (
        f"The rates that need outcomes rest on mostly {mostly} people: outcomes are known for "
        f"{accepted:.0%} of those accepted, and for {others:.0%} of the rest."
    )


def compare_rows(inputs: Inputs, findings: Findings, repaired: Floats) -> Findings:
    """The findings, with the rows for the repaired scores added to each attribute's table."""
    pairs = zip(samples_of(inputs), findings.attributes, strict=True)
    crude = tuple(compare(*pair, repaired) for pair in pairs)
    return replace(findings, attributes=_adjusted(inputs, crude, repaired))


def _adjusted(
    inputs: Inputs, crude: tuple[Estimates, ...], repaired: Floats | None = None
) -> tuple[Estimates, ...]:
    if inputs.rows.strata is None:
        return crude
    strata = inputs.rows.strata.grouping
    about = tuple(column.name for column in strata.columns), strata.names, inputs.decisions
    pairs = zip(samples_of(inputs), crude, strict=True)
    return tuple(adjust(sample, found, *about, repaired) for sample, found in pairs)


def stand_in(inputs: Inputs, wrapper: Wrapper, features: pd.DataFrame) -> tuple[float, ...]:
    """How well the rules of a blind wrapper tell each attribute's groups apart, as an AUC."""
    if wrapper.grouping.columns or not wrapper.features or inputs.rows.chances:
        return ()
    leaves = wrapper.leaves(features, None)
    return tuple(group_from_leaves(sample, leaves) for sample in samples_of(inputs))


def _candidates(inputs: Inputs, grouping: Grouping) -> tuple[int, ...]:
    """A reference for columns with tables of their own binds an intersection only if whole."""
    named = {column for column, _ in inputs.roles.reference}
    own = {_name(each) for each, _ in inputs.rows.attributes}
    partial = any(column.name not in named for column in grouping.columns)
    pairs = [pair for pair in inputs.roles.reference if not (partial and pair[0] in own)]
    return reference_groups(grouping, pairs)


def _name(grouping: Grouping) -> str:
    if grouping.columns == (UNNAMED,):
        return "probabilities"
    return " & ".join(column.name for column in grouping.columns) or "all rows"


def _columns(inputs: Inputs) -> dict[str, str]:
    roles = inputs.roles
    columns = {
        "score": roles.score if inputs.scored else None,
        "score range": roles.score_range and "{:g} to {:g}".format(*roles.score_range),
        "decision": inputs.decision,
        "label": roles.label,
        "positive label": " or ".join(listed(roles.positive)),
        **{f"negative {role}": " or ".join(values) for role, values in inputs.negatives},
        "groups": ", ".join(_name(grouping) for grouping, _ in inputs.rows.attributes),
        "place": inputs.place,
        "within": ", ".join(roles.within),
        "weight": roles.weight,
        "count": roles.count,
        "id": roles.id or inputs.key,
    }
    return {role: name for role, name in columns.items() if name}
