"""The distinct results of each method in some runs, and the settings that tell them apart.

A sweep repeats the black box and the baselines in every run. Here each stands once, unless a swept
key changed its results.
"""

from typing import Any

import pandas as pd

from alphafair.reports.experiment.frame import (
    first_run,
    main_comparison,
    method_changes,
    runs_in,
    split_by,
    summarise,
)
from alphafair.reports.experiment.names import (
    changes,
    is_method_key,
    measure_of,
    settings,
    spell,
    wrapper_name,
)
from alphafair.results import Run


def swept_keys(rows: pd.DataFrame) -> list[str]:
    """The keys that the user varied: not those in which only the wrappers' defaults differ."""
    runs = runs_in(rows)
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


def shared_changes(rows: pd.DataFrame) -> str:
    """The settings that are neither swept nor the defaults, for a caption."""
    changed, swept = method_changes(*runs_in(main_comparison(rows))), swept_keys(rows)
    return spell({key: value for key, value in changed.items() if key not in swept}, short=True)


def find_variants(rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each method, the summary of its variants on the test rows.

    ``settings`` has the swept keys that tell a variant apart, and ``changes`` those of them that
    are not defaults.
    """
    keys, summary = swept_keys(rows), summarise(rows.query("distinct and shift == ''"))
    measures = list({measure_of(first_run(rows)), "md", "error", "log_loss", "folds"})
    found = {}
    for method, repeats in split_by(summary, "method").items():
        runs = list(repeats["source"])
        values = pd.DataFrame(
            [{key: repr(settings(run).get(key)) for key in keys} for run in runs],
            index=repeats.index,
        )
        shown = [key for key in keys if _is_own(key, method, runs[0])]
        identity = values[shown].join(repeats[measures].round(9), rsuffix="_measured")
        variant = identity.groupby(list(identity), dropna=False).ngroup()
        # Another method's key may only have been swept alongside. Name it only if that is needed.
        if variant.nunique() > (len(values[shown].drop_duplicates()) if shown else 1):
            telling = (values.groupby(variant).nunique() == 1).all() & (values.nunique() > 1)
            shown = [key for key in keys if key in shown or telling[key]]
        firsts = repeats[~variant.duplicated()]
        found[method] = firsts.assign(
            settings=[_select(settings(run), shown) for run in firsts["source"]],
            changes=[_select(changes(run), shown) for run in firsts["source"]],
        )
    return found


def _select(values: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}


def _is_own(key: str, method: str, run: Run) -> bool:
    """Whether a key is one of this method's settings, or of the rows and scores that all share."""
    if key.startswith("baselines."):
        return key.startswith(f"baselines.{method}.")
    return method == wrapper_name(run) or not is_method_key(key)
