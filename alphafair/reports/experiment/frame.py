"""The one frame of results, from which every figure, table and summary selects.

It has the held-out rows of ``load_runs``, and these columns to group them by:

study
    The runs that share their rows, groups, number of folds and black box. It names a folder.
comparison
    A number for the runs of a study that share a criterion and its settings, one for each wrapper.
config
    A number for the runs that differ only in their seed. They are pooled; ``seeds`` counts them.
shift
    The name of the shifted data, or "" for the test rows.
source
    The ``Run`` of the config's lowest seed, which has its settings and trees.

Within a study, the runs that are nearest the defaults come first.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from alphafair.config_keys import defaults_for
from alphafair.errors import listing, warn
from alphafair.reports.experiment import names
from alphafair.reports.experiment.names import (
    PROXY,
    changes,
    is_method_key,
    measure_of,
    settings,
    spell,
    wrapper_name,
)
from alphafair.results import CLIPPED, UNCLIPPED, Run, metrics_of

# The columns that are the same in all rows of one method in one config.
_LABELS = ["comparison", "source", "seeds", "wrapper", "place", "randomised", "distinct"]
_SAID_IN_WORDS = ("dataset.age_cuts", "dataset.rows")


def results_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """The frame. Random decisions have no scores, so they have no value for a measure of scores."""
    rows = recorded_frame(runs)
    of_scores = rows.columns.str.removesuffix("_pooled").isin(names.SCORE_MEASURES)
    rows.loc[rows["randomised"], of_scores] = float("nan")
    return rows


def recorded_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """The frame with every value that the runs recorded, those of random decisions too."""
    metrics = metrics_of(runs).drop(columns="criterion").query("split in ('test', 'shift')")
    rows = _sort_runs(runs).merge(metrics, on="run")
    rows["shift"] = rows["shift"].where(rows["split"] == "shift", "").astype("str")
    method = rows["method"]
    # Methods are listed by place: the black box, the baselines, and then the wrappers.
    place = method.map({UNCLIPPED: -3, CLIPPED: -2}).fillna(-1)
    return rows.assign(
        place=place.mask(method == rows["wrapper"], rows["wrapper"].map(_wrapper_rank)),
        randomised=rows.groupby(["run", "method"])["log_loss"].transform("count") == 0,
        # Without a clip, the clipped black box only repeats the unclipped one.
        distinct=rows["clips"] | (method != CLIPPED),
    )


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each config, method and shift, with the columns of a run's summary.csv.

    Means and deviations are over every fold of every seed. A pooled gap is the seeds' mean.
    """
    keys, final = ["config", "method", "shift"], rows[rows["final"]]
    columns = dict.fromkeys(name for run in runs_in(rows) for name in run.summary.columns)
    measures = [name for name in columns if f"{name}_std" in columns]
    folds = final.groupby(keys, sort=False)
    seeds = final.drop_duplicates([*keys, "seed"]).groupby(keys, sort=False)
    parts = [
        folds[_LABELS].first(),
        folds[measures].mean(),
        folds[measures].std().add_suffix("_std"),
        seeds[[name for name in columns if name.endswith("_pooled")]].mean(),
        folds.size().to_frame("folds"),
    ]
    return pd.concat(parts, axis="columns").reset_index()


def fold_values(rows: pd.DataFrame, method: str, measure: str) -> pd.Series:
    """A method's last value on each fold's test rows. Two of these subtract fold by fold."""
    chosen = rows["final"] & (rows["method"] == method) & (rows["shift"] == "")
    return rows[chosen].set_index(["seed", "fold"])[measure]


def one_per_method(rows: pd.DataFrame) -> pd.DataFrame:
    """All runs of a comparison repeat the black box and baselines. Keep those with most seeds."""
    rows = rows[rows["distinct"]].sort_values(
        "wrapper", key=lambda w: w.map(_wrapper_rank), kind="stable"
    )
    rows = rows.sort_values("seeds", ascending=False, kind="stable")
    best = rows.groupby(["comparison", "method"])["config"].transform("first")
    return rows[rows["config"] == best].sort_values(["comparison", "place"])


def split_by(rows: pd.DataFrame, column: str) -> dict[Any, pd.DataFrame]:
    """The rows for each value of a column, in the frame's order."""
    return dict(iter(rows.groupby(column, sort=False)))


def main_comparison(rows: pd.DataFrame) -> pd.DataFrame:
    """For each study and criterion, the comparison that is nearest the defaults."""
    nearest = rows.groupby(["study", "criterion"])["comparison"].transform("min")
    return rows[rows["comparison"] == nearest]


def runs_in(rows: pd.DataFrame) -> list[Run]:
    """One run for each config."""
    return list(rows.drop_duplicates("config")["source"])


def first_run(rows: pd.DataFrame) -> Run:
    return runs_in(rows)[0]


def fold_records(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """What run.json says of each fold, for every seed."""
    return list(rows.drop_duplicates("run")["records"].explode())


def method_changes(*runs: Run) -> dict[str, Any]:
    """The settings of wrappers, criteria and baselines that are not the defaults."""
    return {k: v for run in runs for k, v in changes(run).items() if is_method_key(k)}


def counterpart_of(rows: pd.DataFrame) -> str | None:
    """The criterion's gap in decisions if its own is in scores, and the reverse, if measured."""
    other = names.COUNTERPARTS.get(measure_of(first_run(rows)))
    return other if other and rows[other].notna().any() else None


def measure_in_decisions(rows: pd.DataFrame) -> str:
    """The criterion's measure or, for a gap in scores, the same gap in decisions."""
    measure = measure_of(first_run(rows))
    return (counterpart_of(rows) if measure in names.SCORE_MEASURES else None) or measure


def describe_setting(rows: pd.DataFrame) -> str:
    """The folds, seeds, black box, groups and any unusual setting that a study's runs share."""
    run = first_run(rows)
    groups, black_box = run.info["data"]["groups"], run.config["blackbox"]["name"]
    shown = f"Groups: {', '.join(groups)}" if len(groups) <= 4 else f"{len(groups)} groups"
    if settings(run)[PROXY]:
        shown += " (predicted from the features; measured on the true groups)"
    unusual = spell(_study_changes(run, skip=(*_SAID_IN_WORDS, "folds", PROXY)))
    return (
        f"{run.info['data']['rows']:,} rows, {run.config['folds']} folds, {describe_seeds(rows)}. "
        f"Black box: {names.BLACK_BOXES.get(black_box, black_box)}. {shown}."
        + (f" With {unusual}." if unusual else "")
    )


def describe_seeds(rows: pd.DataFrame) -> str:
    seeds = sorted(rows["seed"].unique())
    listed = f"{'seeds' if len(seeds) > 1 else 'seed'} {', '.join(map(str, seeds))}"
    text = listed if len(seeds) <= 5 else f"{len(seeds)} seeds"
    return text if (rows["seeds"] == len(seeds)).all() else f"{text} (not all in each run)"


def study_identity(run: Run) -> dict[str, Any]:
    """What all runs of a study have in common."""
    # An older folder lacks the newer keys.
    values = defaults_for(run.config) | settings(run)
    shared = {key: value for key, value in values.items() if not is_method_key(key)}
    return shared | {"data": run.info["data"], "shifts": run.info["shifts"]}


def _sort_runs(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run, with its study, comparison and config."""
    table = pd.DataFrame(
        {
            "run": str(run.folder),
            "source": run,
            "identity": json.dumps(study_identity(run), sort_keys=True),
            "criterion": names.criterion_name(run),
            "wrapper": wrapper_name(run),
            "clips": run.config["wrapper"]["clip"] is not None,
            "seed": run.config["seed"],
            "records": run.info["folds"],
        }
        for run in sorted(runs, key=_distance_from_defaults)
    )
    table["study"] = table["identity"].map(_study_names(split_by(table, "identity")))
    table["config"] = _number_sets(table, _differ_only_in_seed)
    configs = table.sort_values("seed").groupby("config")
    table = table.assign(
        source=configs["source"].transform("first"), seeds=configs["seed"].transform("size")
    )
    firsts = table.drop_duplicates("config").set_index("config")
    table["comparison"] = table["config"].map(_number_sets(firsts, _may_be_compared))
    return table.sort_values(["study", "comparison", "config", "seed"])


def _distance_from_defaults(run: Run) -> tuple[Any, ...]:
    changed, criterion = method_changes(run), names.criterion_name(run)
    numbers = [value if isinstance(value, int | float) else 0 for value in changed.values()]
    rank = names.rank(criterion, names.CRITERIA)
    return rank, criterion, len(changed), [*changed], numbers, spell(changed)


def _wrapper_rank(wrapper: str) -> int:
    return names.rank(wrapper, names.WRAPPERS)


def _number_sets(table: pd.DataFrame, belong_together: Callable[[Run, Run], bool]) -> pd.Series:
    """Put each run in the first set of its study and criterion with all of whose runs it belongs.

    No key to group by could do this: a run may belong with two that do not belong together.
    """
    numbers: dict[Any, int] = {}
    for _, alike in table.groupby(["study", "criterion"], sort=False):
        sets: dict[int, list[Run]] = {}
        for index, run in alike["source"].items():
            homes = (n for n, runs in sets.items() if all(belong_together(run, r) for r in runs))
            numbers[index] = next(homes, len(numbers))
            sets.setdefault(numbers[index], []).append(run)
    return pd.Series(numbers)


def _differ_only_in_seed(run: Run, other: Run) -> bool:
    if run.config["seed"] == other.config["seed"] or changes(run) != changes(other):
        return False
    # An older folder lacks the newer keys.
    ours, theirs = settings(run), settings(other)
    return all(theirs.get(key, value) == value for key, value in ours.items())


def _may_be_compared(run: Run, other: Run) -> bool:
    """Each wrapper may keep its own defaults, the tolerance among them. All else must agree."""
    if wrapper_name(run) == wrapper_name(other):
        return False
    ours, theirs = settings(run), settings(other)
    own = ("wrapper.", "criterion.tolerance")
    shared = [key for key in ours if key in theirs and not key.startswith(own)]
    keys = (*shared, *method_changes(run, other))
    return all(ours.get(key) == theirs.get(key) for key in keys)


def _study_changes(run: Run, skip: tuple[str, ...]) -> dict[str, Any]:
    return {k: v for k, v in changes(run).items() if not is_method_key(k) and k not in skip}


def _study_names(studies: dict[str, pd.DataFrame]) -> dict[str, str]:
    """For each identity, a name that is unique among these studies, and safe for a folder."""
    found = {identity: _folder_name(list(rows["source"])) for identity, rows in studies.items()}
    uses = Counter(found.values())
    for identity, name in found.items():
        if uses[name] > 1:
            found[identity] += "-" + hashlib.sha256(identity.encode()).hexdigest()[:6]
        versions = pd.DataFrame(run.info["versions"] for run in studies[identity]["source"])
        if differing := sorted(versions.columns[versions.nunique(dropna=False) > 1]):
            warn(
                f"The runs of {found[identity]} were made with different versions of "
                f"{listing(differing)}. Run them again to compare like with like."
            )
    return found


def _folder_name(runs: list[Run]) -> str:
    run = runs[0]
    parts = [run.config["dataset"]["name"], run.config["blackbox"]["name"]]
    for key, value in _study_changes(run, skip=(PROXY,)).items():
        parts.append(f"{key.rpartition('.')[2]}_{names.spell_value(value)}")
    if "seed" in run.info["changed"] and len({each.config["seed"] for each in runs}) == 1:
        parts.append(f"seed_{run.config['seed']}")
    if settings(run)[PROXY]:
        parts.append("proxy")
    if run.info["shifts"]:
        parts.append("shift")
    return "-".join(map(names.safe_name, parts))[:100]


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
    """For each method, the summary of its distinct results on the test rows.

    A sweep repeats the black box and baselines. Each stands once, unless a swept key changed it.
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
        identity = values[shown].join(repeats[measures].round(9).add_suffix("_measured"))
        variant = identity.groupby(list(identity), dropna=False).ngroup()
        # Another method's key may only have been swept alongside. Name it only if that is needed.
        if variant.nunique() > (len(values[shown].drop_duplicates()) if shown else 1):
            telling = (values.groupby(variant).nunique() == 1).all() & (values.nunique() > 1)
            shown = [key for key in keys if key in shown or telling[key]]
        firsts, select = repeats[~variant.duplicated()], partial(_select, keys=shown)
        found[method] = firsts.assign(
            settings=firsts["source"].map(settings).map(select),
            changes=firsts["source"].map(changes).map(select),
        )
    return found


def _select(values: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    return {key: values[key] for key in keys if key in values}


def _is_own(key: str, method: str, run: Run) -> bool:
    """Whether a key is one of this method's settings, or of the rows and scores that all share."""
    if key.startswith("baselines."):
        return key.startswith(f"baselines.{method}.")
    return method == wrapper_name(run) or not is_method_key(key)
