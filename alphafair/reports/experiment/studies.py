"""Which runs may be shown together.

A *study* is the runs that share their rows, groups, number of folds and black box. Within it, runs
that differ only in their seed are pooled into one. A *comparison* is the runs of a study that share
a criterion and its settings, one run for each wrapper.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from alphafair.core.paper.leaves import SCORINGS
from alphafair.errors import listing, warn
from alphafair.options import METHODS
from alphafair.reports.experiment.names import (
    CLIPPED,
    CRITERIA,
    SCORE_MEASURES,
    UNCLIPPED,
    black_box_label,
    counterpart,
    rank,
)
from alphafair.reports.experiment.seeds import pool_seeds, seeds_of
from alphafair.results import Run, flattened

WRAPPERS = tuple(dict.fromkeys((*SCORINGS, *METHODS)))  # the paper's first
PROXY = "wrapper.proxy"
# These do not say what was run: the data's title and checksum stand for its places, which may name
# private folders; seeds are pooled; and the choice of baselines changes no one's results.
_INCIDENTAL = re.compile(r"dataset\.(path|shift_to)|seed|baselines\.(select|.+\.criteria)")
_METHOD_SECTIONS = ("wrapper.", "criterion.", "baselines.")


def settings(run: Run) -> dict[str, Any]:
    """A run's config under dotted keys, as they are typed on the command line."""
    return _telling(flattened(run.config), run)


def changes(run: Run) -> dict[str, Any]:
    """The settings that are not the defaults."""
    return _telling(run.info["changed"], run)


def _telling(values: Mapping[str, Any], run: Run) -> dict[str, Any]:
    """Without the incidental keys, and those that hand the run's seed to a user's own class."""
    return {
        key: value
        for key, value in values.items()
        if not _INCIDENTAL.fullmatch(key)
        and not (key.endswith((".seed", ".random_state")) and value == run.config["seed"])
    }


def is_method_key(key: str) -> bool:
    """Whether a setting leaves the rows and the black box's scores as they are."""
    return key.startswith(_METHOD_SECTIONS) and key != PROXY


def method_changes(run: Run) -> dict[str, Any]:
    return {key: value for key, value in changes(run).items() if is_method_key(key)}


def wrapper_name(run: Run) -> str:
    return str(run.config["wrapper"]["name"])


def criterion_name(run: Run) -> str:
    """A name for each measure: ``sp`` on the positive rows is not ``sp``, nor is CVaR at two β."""
    criterion = run.config["criterion"]
    if run.measure == "cvar" and "criterion.beta" in changes(run):
        return f"{criterion['name']}@{criterion['beta']}"
    return run.measure if criterion.get("positives_only") else str(criterion["name"])


def measure_of(run: Run) -> str:
    """What the run's criterion optimises, or the log-loss if the folder does not have that."""
    return run.measure if run.measure in run.summary else "log_loss"


def counterpart_of(runs: Iterable[Run]) -> str | None:
    """The runs' gap in decisions if theirs is in scores, and the reverse, if any run has it."""
    others = ((run, counterpart(measure_of(run))) for run in runs)
    return next((name for run, name in others if name and run.summary[name].notna().any()), None)


def levels_of(run: Run) -> list[str]:
    """The run's methods that have no iterations: the black box, and then the baselines."""
    # Without a clip, the scores that the wrapper sees are the unclipped ones again.
    black_boxes = [UNCLIPPED] if run.config["wrapper"]["clip"] is None else [UNCLIPPED, CLIPPED]
    others = (UNCLIPPED, CLIPPED, wrapper_name(run))
    return black_boxes + [method for method in run.summary["method"] if method not in others]


def is_randomised(run: Run, method: str) -> bool:
    """Whether a method gives the chance of a random decision, for which no run has a log-loss."""
    return bool(run.summary.set_index("method")["log_loss"].isna()[method])


def has_measure(run: Run, method: str, measure: str) -> bool:
    """Random decisions have no scores, so they must not stand among the measures of scores."""
    return not (measure in SCORE_MEASURES and is_randomised(run, method))


def short_key(key: str) -> str:
    """``clip`` for ``wrapper.clip``: no two of the methods' sections share a key."""
    key = key.removesuffix("._target_")
    return key.partition(".")[2] if key.startswith(_METHOD_SECTIONS) else key


def spell(values: Mapping[str, Any], short: bool = False) -> str:
    """Settings as they would be typed or, if ``short``, as they fit in a heading."""
    if short:
        return ", ".join(f"{short_key(k)}={short_value(k, v)}" for k, v in values.items())
    return ", ".join(f"{key}={_spell_value(value)}" for key, value in values.items())


def short_value(key: str, value: Any) -> str:
    return str(value).rpartition(".")[2] if key.endswith("_target_") else _spell_value(value)


@dataclass(frozen=True)
class ComparedRuns:
    """A comparison: one run for each wrapper, under one criterion and the same settings."""

    runs: list[Run]

    @property
    def criterion(self) -> str:
        return criterion_name(self.runs[0])

    @property
    def changes(self) -> dict[str, Any]:
        return {key: value for run in self.runs for key, value in method_changes(run).items()}

    @property
    def wrappers(self) -> dict[str, Run]:
        ordered = sorted(self.runs, key=lambda run: rank(wrapper_name(run), WRAPPERS))
        return {wrapper_name(run): run for run in ordered}

    @property
    def levels(self) -> dict[str, Run]:
        """The black box and the baselines, each with the run that has it for the most seeds."""
        found: dict[str, Run] = {}
        for run in sorted(self.wrappers.values(), key=lambda run: -len(seeds_of(run))):
            found |= {method: run for method in levels_of(run) if method not in found}
        return found

    @property
    def methods(self) -> dict[str, Run]:
        return self.levels | self.wrappers


@dataclass(frozen=True)
class Study:
    """``name`` is unique among the studies found together, and safe as a folder's name."""

    name: str
    comparisons: list[ComparedRuns]

    @property
    def runs(self) -> list[Run]:
        return [run for comparison in self.comparisons for run in comparison.runs]

    @property
    def title(self) -> str:
        return str(self.runs[0].info["data"]["title"])

    @property
    def subtitle(self) -> str:
        return describe_setting(self.runs)

    @property
    def main_comparisons(self) -> dict[str, ComparedRuns]:
        """For each criterion, the comparison that is nearest to the defaults."""
        found: dict[str, ComparedRuns] = {}
        for comparison in self.comparisons:
            found.setdefault(comparison.criterion, comparison)
        return found

    @property
    def uses_proxy(self) -> bool:
        return bool(settings(self.runs[0])[PROXY])

    def runs_for(self, criterion: str) -> list[Run]:
        return [run for run in self.runs if criterion_name(run) == criterion]

    def is_proxy_of(self, other: "Study") -> bool:
        """Whether this is ``other`` again, but with predicted groups."""
        wanted = _identity(other.runs[0]) | {PROXY: True}
        return not other.uses_proxy and _identity(self.runs[0]) == wanted


def describe_setting(runs: list[Run]) -> str:
    """The folds, seeds, black box, groups and any unusual setting that a study's runs share."""
    run = runs[0]
    groups = run.info["data"]["groups"]
    shown = f"Groups: {', '.join(groups)}" if len(groups) <= 4 else f"{len(groups)} groups"
    if settings(run)[PROXY]:
        shown += " (predicted from the features; measured on the true groups)"
    unusual = spell(_study_changes(run, skip=("dataset.age_cuts", "folds", PROXY)))
    return (
        f"{run.info['data']['rows']:,} rows, {run.config['folds']} folds, {describe_seeds(runs)}. "
        f"Black box: {black_box_label(run.config['blackbox']['name'])}. {shown}."
        + (f" With {unusual}." if unusual else "")
    )


def describe_seeds(runs: list[Run]) -> str:
    seeds = sorted({seed for run in runs for seed in seeds_of(run)})
    listed = f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"
    text = listed if len(seeds) <= 5 else f"{len(seeds)} seeds"
    return text if all(seeds_of(run) == seeds for run in runs) else f"{text} (not all in each run)"


def find_studies(runs: Iterable[Run]) -> list[Study]:
    """Sort runs into studies. Every run is in exactly one comparison of one study."""
    alike: dict[str, list[Run]] = {}
    for run in runs:
        alike.setdefault(json.dumps(_identity(run), sort_keys=True), []).append(run)
    names = {identity: _folder_name(members) for identity, members in alike.items()}
    uses = Counter(names.values())
    studies = []
    for identity, members in alike.items():
        name = names[identity]
        if uses[name] > 1:
            name += "-" + hashlib.sha256(identity.encode()).hexdigest()[:6]
        _warn_of_mixed_versions(name, members)
        members.sort(key=_nearest_the_defaults_first)
        pooled = [pool_seeds(repeats) for repeats in _gather(members, _differ_only_in_seed)]
        studies.append(Study(name, list(map(ComparedRuns, _gather(pooled, _may_be_compared)))))
    return sorted(studies, key=lambda study: study.name)


def _nearest_the_defaults_first(run: Run) -> tuple[Any, ...]:
    changed = method_changes(run)
    numbers = [value if isinstance(value, int | float) else 0 for value in changed.values()]
    criterion = criterion_name(run)
    return rank(criterion, CRITERIA), criterion, len(changed), [*changed], numbers, spell(changed)


def _gather(runs: list[Run], belong_together: Callable[[Run, Run], bool]) -> list[list[Run]]:
    """Put each run in the first set with all of whose members it belongs."""
    sets: list[list[Run]] = []
    for run in runs:
        home = next((s for s in sets if all(belong_together(run, other) for other in s)), None)
        if home is None:
            sets.append([run])
        else:
            home.append(run)
    return sets


def _differ_only_in_seed(run: Run, other: Run) -> bool:
    if run.config["seed"] == other.config["seed"] or changes(run) != changes(other):
        return False
    # An older folder lacks the newer keys.
    ours, theirs = settings(run), settings(other)
    return all(theirs.get(key, value) == value for key, value in ours.items())


def _may_be_compared(run: Run, other: Run) -> bool:
    """Each wrapper may keep its own defaults, the tolerance among them. All else must agree."""
    if wrapper_name(run) == wrapper_name(other) or criterion_name(run) != criterion_name(other):
        return False
    ours, theirs = settings(run), settings(other)
    own = ("wrapper.", "criterion.tolerance")
    shared = [key for key in ours if key in theirs and not key.startswith(own)]
    keys = (*shared, *method_changes(run), *method_changes(other))
    return all(ours.get(key) == theirs.get(key) for key in keys)


def _identity(run: Run) -> dict[str, Any]:
    shared = {key: value for key, value in settings(run).items() if not is_method_key(key)}
    return shared | {"data": run.info["data"], "shifts": run.info["shifts"]}


def _study_changes(run: Run, skip: tuple[str, ...]) -> dict[str, Any]:
    return {k: v for k, v in changes(run).items() if not is_method_key(k) and k not in skip}


def _folder_name(runs: list[Run]) -> str:
    run = runs[0]
    parts = [run.config["dataset"]["name"], run.config["blackbox"]["name"]]
    for key, value in _study_changes(run, skip=(PROXY,)).items():
        parts.append(f"{key.rpartition('.')[2]}_{_spell_value(value)}")
    if "seed" in run.info["changed"] and len({each.config["seed"] for each in runs}) == 1:
        parts.append(f"seed_{run.config['seed']}")
    parts += ["proxy"] * bool(settings(run)[PROXY]) + ["shift"] * bool(run.info["shifts"])
    return "-".join(map(safe_name, parts))[:100]


def safe_name(text: str) -> str:
    """A user's word, fit for the name of a file."""
    return re.sub(r"[^a-z0-9.]+", "_", text.lower()).strip("_.")


def _warn_of_mixed_versions(name: str, runs: list[Run]) -> None:
    versions = [run.info["versions"] for run in runs]
    packages = {package for version in versions for package in version}
    differing = sorted(p for p in packages if len({v.get(p) for v in versions}) > 1)
    if differing:
        warn(
            f"The runs of {name} were made with different versions of {listing(differing)}. "
            "Run them again to compare like with like."
        )


def _spell_value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_spell_value, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return value if isinstance(value, str) else json.dumps(value)
