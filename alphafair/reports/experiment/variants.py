"""The distinct results of each method in some runs, and the settings that tell them apart.

A sweep repeats the black box and the baselines in every run. Here each stands once, unless a swept
key changed its results.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from alphafair.reports.experiment.seeds import seeds_of
from alphafair.reports.experiment.studies import (
    changes,
    is_method_key,
    levels_of,
    measure_of,
    settings,
    spell,
    wrapper_name,
)
from alphafair.results import Run


@dataclass(frozen=True)
class Variant:
    """A method under some ``settings``, and a run that holds its results."""

    method: str
    settings: dict[str, Any]
    run: Run

    @property
    def summary(self) -> pd.Series:
        return self.run.summary.set_index("method").loc[[self.method]].iloc[0]

    @property
    def changes(self) -> dict[str, Any]:
        """Those of the settings that are not defaults."""
        return {key: value for key, value in self.settings.items() if key in changes(self.run)}


def swept_keys(runs: Sequence[Run]) -> list[str]:
    """The keys that the user varied: not those in which only the wrappers' defaults differ."""
    values: dict[str, dict[str, set[str]]] = {}
    changed = dict.fromkeys(key for run in runs for key in changes(run))
    for run in runs:
        # A run may lack a key that another changed, if it is older or has another wrapper.
        for key, value in (changed | settings(run)).items():
            values.setdefault(key, {}).setdefault(wrapper_name(run), set()).add(repr(value))
    return [
        key
        for key, by_wrapper in values.items()
        if any(len(found) > 1 for found in by_wrapper.values())
        or (key in changed and len(set().union(*by_wrapper.values())) > 1)
    ]


def find_variants(runs: Sequence[Run]) -> dict[str, list[Variant]]:
    """Each method's variants, in the order of the runs."""
    keys = swept_keys(runs)
    repeats: dict[str, dict[str, list[Run]]] = {}
    for run in runs:
        measures = [measure_of(run), "md", "error", "log_loss", "folds"]
        results = run.summary.set_index("method")[measures].round(9)
        for method in (*levels_of(run), wrapper_name(run)):
            own = {k: v for k, v in settings(run).items() if k in keys and _is_own(k, method, run)}
            identity = f"{spell(own)} {results.loc[method].to_numpy().tolist()}"
            repeats.setdefault(method, {}).setdefault(identity, []).append(run)
    return {method: _variants(method, [*sets.values()], keys) for method, sets in repeats.items()}


def default_variant(variants: Sequence[Variant]) -> Variant:
    """The one that changes the fewest settings; of several, the first with the most seeds."""
    return min(variants, key=lambda each: (len(each.changes), -len(seeds_of(each.run))))


def _is_own(key: str, method: str, run: Run) -> bool:
    """Whether a key is one of this method's settings, or of the rows and scores that all share."""
    if key.startswith("baselines."):
        return key.startswith(f"baselines.{method}.")
    return method == wrapper_name(run) or not is_method_key(key)


def _variants(method: str, repeats: list[list[Run]], keys: list[str]) -> list[Variant]:
    """``repeats`` has, for each variant, the runs that agree on it."""

    def tells_apart(key: str) -> bool:
        values = [{repr(settings(run).get(key)) for run in runs} for runs in repeats]
        return all(len(each) == 1 for each in values) and len(set().union(*values)) > 1

    firsts = [(runs[0], settings(runs[0])) for runs in repeats]
    shown = [key for key in keys if _is_own(key, method, repeats[0][0])]
    # Another's key may only have moved along, so it is named only where the method's own fail.
    if len({repr([of.get(key) for key in shown]) for _, of in firsts}) < len(repeats):
        shown = [key for key in keys if key in shown or tells_apart(key)]
    return [Variant(method, {k: of[k] for k in shown if k in of}, run) for run, of in firsts]
