"""From a composed config to a spec, checking every value before any work starts."""

import inspect
import math
import os
import pickle
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, get_type_hints

import joblib
import msgspec

from alphafair.baselines import Baseline
from alphafair.config_keys import CHOICES, Config, defaults_for, flattened, packaged
from alphafair.criteria import Criterion, Gap
from alphafair.errors import AlphaFairError, require_choice
from alphafair.experiment.blackbox import BlackBox
from alphafair.experiment.config.arguments import (
    arguments_for,
    built,
    converted,
    find_target,
    settings_of,
)
from alphafair.experiment.config.overrides import unknown_key
from alphafair.experiment.memo import Memo, code_digests, packages_in, versions
from alphafair.experiment.scoring import MIN_ROWS
from alphafair.experiment.spec import DataSource, Spec, aimed_column
from alphafair.model.settings import Settings
from alphafair.options import METHODS
from alphafair.rates import Rate
from alphafair.reader import listed
from alphafair.results import CLIPPED, UNCLIPPED

SECTIONS = (*CHOICES, "baselines", "engine")
MAX_FOLDS = 1000
MAX_WORKERS = 1024

# Left to the loaders, which say more than a type can.
_COLUMN_LISTS = ("groups", "categorical", "ignore", "keep")
_TEXT_ARGUMENTS = ("path", "label", "score", "positive", *_COLUMN_LISTS)
_LISTS = ("age_cuts", "shift_to", *_COLUMN_LISTS)
_NAMED_SETS = ("auto", "modern", "all", "none")
# Other methods and the columns of predictions.parquet have these.
_TAKEN_NAMES = (CLIPPED, UNCLIPPED, "wrapper", "row", "fold", "label", "group")
_BASELINE_ATTRIBUTES = {
    "fit": "a method that takes rows and labels, and returns a function from rows to outputs",
    "randomised": "an attribute: True if it gives chances of a positive decision, False if scores",
    "uses_features": "an attribute: True if it reads rows.features, and otherwise False",
}


@dataclass(frozen=True)
class TopLevel:
    folds: Annotated[int, msgspec.Meta(ge=2, le=MAX_FOLDS)]
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
    n_jobs: Annotated[int, msgspec.Meta(le=MAX_WORKERS)] | None = None
    output: str | None = None
    overwrite: bool = False
    save_predictions: bool = False


def _top_level(config: Config) -> TopLevel:
    for key, value in flattened(config).items():
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, float) and not math.isfinite(item) for item in items):
            raise AlphaFairError(f"{key} cannot be {value}; give a finite number.")
    for section in SECTIONS:
        if not isinstance(config.get(section), dict):
            raise AlphaFairError(f"The config has no {section}. Choose one with {section}=NAME.")
        if section in CHOICES and not isinstance(config[section].get("name"), str):
            raise AlphaFairError(f"The config of this {section} needs a name.")
    values = {key: value for key, value in config.items() if key not in SECTIONS}
    top = TopLevel(**arguments_for(TopLevel, values, ""))
    if top.n_jobs == 0:
        raise AlphaFairError("n_jobs cannot be 0; give a number of processes, or -1 for all cores.")
    if top.output == "":
        raise AlphaFairError("output is empty. Name a folder, or leave it out.")
    return top


def build_spec(config: Config, own_folders: tuple[str, ...]) -> Spec:
    """The spec, whose ``config`` has one spelling for each value and only what the run uses."""
    top = _top_level(config)
    source, dataset = _source(config["dataset"])
    criterion, criterion_config = _criterion(config["criterion"])
    settings, wrapper = _wrapper(config["wrapper"], criterion, top.seed)
    if "tolerance" in criterion_config and settings.tolerance is not None:
        criterion_config["tolerance"] = settings.tolerance
    baselines, baselines_config = _baselines(config["baselines"], settings)
    resolved = {
        "dataset": dataset,
        "blackbox": config["blackbox"],
        "wrapper": wrapper,
        "criterion": {**criterion_config, "name": criterion.name},
        "baselines": baselines_config,
        "folds": top.folds,
        "seed": top.seed,
    }
    # Through JSON, so that it equals what is read back from the run's folder.
    plain = msgspec.json.decode(msgspec.json.encode(resolved))
    workers = min(joblib.effective_n_jobs(top.n_jobs or -1), top.folds)
    return Spec(
        plain,
        source,
        _blackbox(config["blackbox"]),
        settings,
        baselines,
        built({**config["engine"], "workers": workers}, "engine")[0],
        changed=_changed(plain, settings, config["baselines"]),
        code=code_digests(plain, baselines, own_folders),
        own_folders=own_folders,
        save_predictions=top.save_predictions,
        overwrite=top.overwrite,
    )


def _wrapper(section: Config, criterion: Criterion, seed: int) -> tuple[Settings, Config]:
    """``Settings`` checks the values, as it does for the commands and the classes."""
    # A file of the user's may lack a key, and a run's defaults are not those of `fit`.
    values = packaged("wrapper").get(section["name"], {}) | section
    method = values.pop("name")
    # Settings has no such key: a fit is simply not shown these columns.
    hidden = {"protected": listed(values.pop("protected"))} if "protected" in values else {}
    if values.get("max_move") == "none":
        values["max_move"] = None
    # Without a wrapper, the settings still hold the criterion, at guarded's tolerance.
    fitted = "guarded" if method == "none" else method
    fixed: Config = {"criteria": (criterion,), "method": fitted, "seed": seed, "random_state": None}
    arguments_for(Settings, values, "wrapper.", given=fixed, unchecked=values)
    try:
        settings = Settings(**fixed, **values)
    except AlphaFairError as error:
        raise AlphaFairError(f"wrapper={method}: {error}") from error
    if "clip" in values and settings.clip is None and not settings.guarded:
        # Settings would take None for the default, where the user meant no clipping.
        raise AlphaFairError(
            f"wrapper={method} always clips, so wrapper.clip cannot be null. "
            "Give a number, or use wrapper=guarded."
        )
    # One spelling for each value, so that 1 and 1.0 are the same run.
    types = get_type_hints(Settings)
    values = {key: msgspec.convert(values[key], types[key], strict=False) for key in values}
    settings = replace(settings, **values)
    implied = {"iterations": settings.steps, "clip": settings.effective_clip}
    return settings, {"name": method, **values, **hidden, **implied}


def _changed(config: Config, settings: Settings, baselines: Config) -> Config:
    """The values that are not the defaults of the chosen dataset, black box and so on."""
    usual = defaults_for(config)
    # These defaults depend on other settings.
    usual["wrapper.clip"] = replace(settings, clip=None).effective_clip
    usual["wrapper.iterations"] = replace(settings, iterations=None).steps
    if isinstance(criterion := settings.criteria[0], Gap) and not usual.get("criterion.tolerance"):
        default = replace(criterion, tolerance=None)
        usual["criterion.tolerance"] = default.allowed_gap(settings.guarded)
    if baselines.get("select") == "modern":
        usual["baselines.ost.of_gap"] = True
    # A value that only follows the run's is no change of its own.
    for key, value in flattened(baselines, "baselines.").items():
        if value is None and key.rpartition(".")[2] in _of_the_run(settings):
            usual[key] = flattened(config).get(key)
    labels = (".name", "._target_")
    return {
        key: value
        for key, value in flattened(config).items()
        if (value != usual[key] if key in usual else not key.endswith(labels))
        and not key.endswith(".criteria")
    }


def absolute(path: str) -> Path:
    """A typed path, fit for a worker in another folder. Links are left as the user named them."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _source(section: Config) -> tuple[DataSource, Config]:
    values = settings_of(section)
    for key in _LISTS:
        if key in values and not isinstance(values[key], list):
            values[key] = [] if values[key] is None else [values[key]]
    shift_to = [_shift_target(str(target)) for target in values.pop("shift_to", [])]
    if values.get("path") is not None:
        path = absolute(str(values["path"]))
        if not values["path"] or not os.path.exists(path):  # noqa: PTH110
            raise AlphaFairError(f"dataset.path: there is no file {str(values['path'])!r}.")
        values["path"] = str(path)
    loader = find_target(section.get("_target_"), "dataset")
    # A user's own loader may have an argument of this name, and then gets it.
    size = None if "rows" in inspect.signature(loader).parameters else values.pop("rows", None)
    size = converted(size, Annotated[int, msgspec.Meta(ge=MIN_ROWS)] | None, "dataset.rows")
    arguments = arguments_for(loader, values, "dataset.", unchecked=_TEXT_ARGUMENTS)
    source = DataSource(section["name"], loader, arguments, tuple(dict.fromkeys(shift_to)), size)
    return source, {**section, **arguments, "shift_to": source.shift_to}


def _shift_target(text: str) -> str | int:
    if os.path.isfile(absolute(text)):  # noqa: PTH113
        return str(absolute(text))
    return int(text) if text.isdecimal() else text


def _criterion(section: Config) -> tuple[Criterion, Config]:
    criterion, config = built(section, "criterion")
    kind = type(criterion).__name__
    if isinstance(criterion, Gap) and type(criterion).constraints is Gap.constraints:
        if not isinstance(getattr(criterion, "rate", None), Rate):
            raise AlphaFairError(f"criterion: {kind} needs the attribute rate = Rate(...).")
    elif not isinstance(criterion, Criterion):
        raise AlphaFairError(f"criterion: {kind} is none. Subclass alphafair.criteria.Gap.")
    return criterion, config


def _blackbox(section: Config) -> BlackBox | None:
    if section == packaged("blackbox")["given"]:
        return None
    # Remembered, since the check imports scikit-learn. A user's own code may build another now.
    memo, is_own = Memo(None, (versions(), repr(section))), any(packages_in(section))
    return memo.remember("estimators", lambda: _checked_blackbox(section), renew=is_own)


def _checked_blackbox(section: Config) -> BlackBox:
    values = dict(section)
    kinds = {"calibration_folds": int, "sees_group": bool, "by_name": bool}
    ours = {k: converted(values.pop(k), kinds[k], f"blackbox.{k}") for k in kinds if k in values}
    estimator = built(values, "blackbox", typed=False)[0]
    if missing := [name for name in ("fit", "get_params") if not hasattr(estimator, name)]:
        raise AlphaFairError(
            f"blackbox: {type(estimator).__name__} has no {missing[0]}. "
            "A black box must be a scikit-learn classifier."
        )
    if not hasattr(estimator, "predict_proba") and not ours.get("calibration_folds"):
        raise AlphaFairError("This black box gives no probabilities. Set calibration_folds to 5.")
    try:
        # scikit-learn's private check: its public one is ``fit``, which comes after a download.
        if hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
            estimator._validate_params()
        pickled = pickle.dumps(estimator)
    except (ValueError, TypeError, AttributeError, pickle.PicklingError) as error:
        raise AlphaFairError(f"blackbox: {error}") from error
    return BlackBox(pickled, **ours)


def _of_the_run(settings: Settings) -> Config:
    """What null stands for, under these keys of a baseline."""
    return {
        "criterion": aimed_column(settings),
        "tolerance": settings.tolerance or 0.0,
        "blind": settings.blind,
        "seed": settings.seed,
    }


def _baselines(section: Config, settings: Settings) -> tuple[dict[str, Baseline], Config]:
    offered = {name: entry for name, entry in section.items() if isinstance(entry, dict)}
    if unknown := section.keys() - {"select", "clipped", *offered}:
        choices = ["select", "clipped", *offered]
        raise AlphaFairError(unknown_key(f"baselines.{min(unknown)}", choices))
    if taken := offered.keys() & {*_TAKEN_NAMES, *METHODS, *_NAMED_SETS}:
        raise AlphaFairError(f"A baseline cannot be named {min(taken)}. Give yours another name.")
    shared, made = _of_the_run(settings), {}
    for name, entry in offered.items():
        filled = {key: shared.get(key) if value is None else value for key, value in entry.items()}
        made[name] = built(filled, f"baselines.{name}")
    select, measure = section.get("select", "auto"), aimed_column(settings)
    auto = [name for name, entry in offered.items() if measure in entry.get("criteria", [measure])]
    every = [name for name, entry in offered.items() if entry.get("criteria") != []]
    named_sets = dict(zip(_NAMED_SETS, (auto, auto, every, []), strict=True))
    asked = []
    for name in select if isinstance(select, list) else [select]:
        require_choice("baselines.select", name, [*named_sets, *offered])
        asked += named_sets.get(name, [name])
    chosen = {name: made[name][0] for name in offered if name in asked}
    for name, baseline in chosen.items():
        for attribute, meaning in _BASELINE_ATTRIBUTES.items():
            if not hasattr(baseline, attribute):
                kind = type(baseline).__name__
                raise AlphaFairError(f"baselines.{name}: {kind} needs {attribute}, {meaning}.")
    clipped = converted(section.get("clipped", False), bool, "baselines.clipped")
    entries = {name: made[name][1] for name in chosen}
    return chosen, {"select": select, "clipped": clipped, **entries}
