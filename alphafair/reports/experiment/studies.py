"""Which runs may be shown together.

A *study* is the runs that share their rows, groups, folds and black box. A *comparison* is the
runs of a study that share a criterion and its settings, one run for each wrapper.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from alphafair.errors import listing, warn
from alphafair.reports.experiment.names import BASELINES, CRITERIA, WRAPPERS, black_box_label, rank
from alphafair.results import Run, flattened

PROXY = "wrapper.proxy"
SHIFT = "dataset.shift_to"
TOLERANCE = "criterion.tolerance"
# The data's title and checksum stand for these, which may name a user's private folders.
_LOCATIONS = ("dataset.path", SHIFT)
# This decides which baselines are there, and changes no one's results.
_SELECTION = "baselines.select"


def settings(run: Run) -> dict[str, Any]:
    """A run's config under dotted keys, as they are typed on the command line."""
    return flattened(run.config)


def wrapper_name(run: Run) -> str:
    return str(run.config["wrapper"]["name"])


def criterion_name(run: Run) -> str:
    return str(run.config["criterion"]["name"])


def _is_clipped(run: Run) -> bool:
    return run.config["wrapper"]["clip"] is not None


def method_changes(run: Run) -> dict[str, Any]:
    """The settings of the wrapper, criterion and baselines that are not the defaults."""
    changes = run.info["changed"].items()
    return {key: value for key, value in changes if _is_method_key(key) and key != _SELECTION}


def spell(changes: Mapping[str, Any]) -> str:
    """Settings as they would be typed."""
    return ", ".join(f"{key}={_spell_value(value)}" for key, value in changes.items())


@dataclass(frozen=True)
class ComparedRuns:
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
        """The black box and the baselines, each with a run that holds its results."""
        found: dict[str, Run] = {}
        for run in self.wrappers.values():
            others = set(run.summary["method"]) - {wrapper_name(run)}
            # Without a clip, the scores that the wrapper sees are the unclipped ones again.
            for method in others if _is_clipped(run) else others - {"blackbox"}:
                found.setdefault(method, run)
        order = ("unclipped", "blackbox", *BASELINES)
        return {name: found[name] for name in sorted(found, key=lambda m: (rank(m, order), m))}

    def settings(self, keys: Iterable[str]) -> dict[str, Any]:
        """These settings' values, for the first of the wrappers."""
        values = settings(next(iter(self.wrappers.values())))
        return {key: values.get(key) for key in keys}

    def admits(self, run: Run) -> bool:
        return all(_may_be_compared(run, member) for member in self.runs)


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
        return describe_setting(self.runs[0])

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

    def is_proxy_of(self, other: "Study") -> bool:
        """Whether this is ``other`` again, but with predicted groups."""
        wanted = _identity(other.runs[0]) | {PROXY: True}
        return not other.uses_proxy and _identity(self.runs[0]) == wanted


def describe_setting(run: Run) -> str:
    """The black box, groups, folds and any unusual setting that a study's runs share."""
    groups = run.info["data"]["groups"]
    shown = f"Groups: {', '.join(groups)}" if len(groups) <= 4 else f"{len(groups)} groups"
    if settings(run)[PROXY]:
        shown += " (predicted from the features; measured on the true groups)"
    unusual = spell(_study_changes(run, skip=("dataset.age_cuts", "folds", "seed", PROXY)))
    return (
        f"{run.info['data']['rows']:,} rows, {run.config['folds']} folds, "
        f"seed {run.config['seed']}. "
        f"Black box: {black_box_label(run.config['blackbox']['name'])}. {shown}."
        + (f" With {unusual}." if unusual else "")
    )


def find_studies(runs: Iterable[Run]) -> list[Study]:
    """Sort runs into studies. Every run is in exactly one comparison of one study."""
    alike: dict[str, list[Run]] = {}
    for run in runs:
        alike.setdefault(json.dumps(_identity(run), sort_keys=True), []).append(run)
    names = {identity: _folder_name(members[0]) for identity, members in alike.items()}
    uses = Counter(names.values())
    studies = []
    for identity, members in alike.items():
        name = names[identity]
        if uses[name] > 1:
            name += "-" + hashlib.sha256(identity.encode()).hexdigest()[:6]
        _warn_of_mixed_versions(name, members)
        studies.append(Study(name, _find_comparisons(members)))
    return sorted(studies, key=lambda study: study.name)


def _find_comparisons(runs: list[Run]) -> list[ComparedRuns]:
    def order(run: Run) -> tuple[int, int, str]:
        changes = method_changes(run)
        return rank(criterion_name(run), CRITERIA), len(changes), spell(changes)

    comparisons: list[ComparedRuns] = []
    for run in sorted(runs, key=order):
        home = next((comparison for comparison in comparisons if comparison.admits(run)), None)
        if home is None:
            comparisons.append(ComparedRuns([run]))
        else:
            home.runs.append(run)
    return comparisons


def _may_be_compared(run: Run, other: Run) -> bool:
    """Wrappers have defaults of their own, so only a setting that one has changed must agree."""
    if criterion_name(run) != criterion_name(other) or wrapper_name(run) == wrapper_name(other):
        return False
    ours, theirs = settings(run), settings(other)
    changed = method_changes(run) | method_changes(other)
    return all(ours.get(key) == theirs.get(key) for key in changed)


def _is_method_key(key: str) -> bool:
    return key.startswith(("wrapper.", "criterion.", "baselines.")) and key != PROXY


def _identity(run: Run) -> dict[str, Any]:
    shared = {
        key: value
        for key, value in settings(run).items()
        if not _is_method_key(key) and key not in _LOCATIONS
    }
    return shared | {"data": run.info["data"], "shifts": run.info["shifts"]}


def _study_changes(run: Run, skip: tuple[str, ...]) -> dict[str, Any]:
    return {
        key: value
        for key, value in run.info["changed"].items()
        if not _is_method_key(key) and key not in (*_LOCATIONS, *skip)
    }


def _folder_name(run: Run) -> str:
    parts = [run.config["dataset"]["name"], run.config["blackbox"]["name"]]
    for key, value in _study_changes(run, skip=(PROXY,)).items():
        parts.append(f"{key.rpartition('.')[2]}_{_spell_value(value)}")
    parts += ["proxy"] * bool(settings(run)[PROXY]) + ["shift"] * bool(run.info["shifts"])
    words = (re.sub(r"[^a-z0-9.]+", "_", part.lower()).strip("_.") for part in parts)
    return "-".join(words)[:100]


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
