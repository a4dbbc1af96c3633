"""From a composed config to a job, checking every value before any work starts.

A section's keys and types are those of its ``_target_``'s signature, so a new criterion, baseline
or dataset needs a YAML file and no schema of its own.
"""

import difflib
import inspect
import math
import os
import pkgutil
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import joblib
import msgspec

from alphafair.baselines import Baseline
from alphafair.errors import AlphaFairError, require_choice
from alphafair.experiment.blackbox import BlackBox
from alphafair.experiment.engines import Engine
from alphafair.experiment.spec import DataSource, Spec
from alphafair.model.settings import Settings
from alphafair.results import flattened

Config = dict[str, Any]

SECTIONS = ("dataset", "blackbox", "wrapper", "criterion", "baselines")
MAX_FOLDS = 1000
MAX_WORKERS = 1024

# Left to the loaders, which say more than a type can.
_TEXT_ARGUMENTS = ("path", "label", "positive", "groups", "categorical", "ignore")
_LISTS = ("age_cuts", "shift_to", "groups", "categorical", "ignore")


@dataclass(frozen=True)
class TopLevel:
    folds: Annotated[int, msgspec.Meta(ge=2, le=MAX_FOLDS)]
    seed: Annotated[int, msgspec.Meta(ge=0, le=2**32 - 1)]
    n_jobs: Annotated[int, msgspec.Meta(le=MAX_WORKERS)] | None
    output: str | None
    overwrite: bool


def read_top_level(config: Config) -> TopLevel:
    for key, value in flattened(config).items():
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, float) and not math.isfinite(item) for item in items):
            raise AlphaFairError(f"{key} cannot be {value}; give a finite number.")
    for section in (*SECTIONS, "engine"):
        if not isinstance(config.get(section), dict):
            raise AlphaFairError(f"The config has no {section}. Choose one with {section}=NAME.")
    values = {key: value for key, value in config.items() if key not in (*SECTIONS, "engine")}
    top = TopLevel(**_arguments(TopLevel, values, ""))
    if top.n_jobs == 0:
        raise AlphaFairError("n_jobs cannot be 0; give a number of processes, or -1 for all cores.")
    if top.output == "":
        raise AlphaFairError("output is empty. Name a folder, or leave it out.")
    return top


def build_engine(config: Config, top: TopLevel) -> Engine:
    asked = -1 if top.n_jobs is None else top.n_jobs
    # joblib's convention: -1 is all cores, -2 all but one.
    workers = asked if asked > 0 else max(joblib.cpu_count() + 1 + asked, 1)
    section = {**config["engine"], "workers": min(workers, top.folds)}
    engine: Engine = _built(section, "engine")[0]
    return engine


def build_spec(config: Config, top: TopLevel) -> Spec:
    """The spec, whose ``config`` has one spelling for each value and only what the run uses."""
    source, dataset = _source(config["dataset"])
    criterion, criterion_config = _built(config["criterion"], "criterion")
    wrapper = dict(config["wrapper"])
    method = wrapper.pop("name", None)
    fixed = {"criteria": (criterion,), "method": method, "seed": top.seed}
    wrapper = _arguments(Settings, wrapper, "wrapper.", given=fixed)
    try:
        settings = Settings(**fixed, **wrapper)
    except AlphaFairError as error:
        raise AlphaFairError(f"wrapper={method}: {error}") from error
    if "clip" in wrapper and settings.clip is None and not settings.guarded:
        # Settings would take None for the default, where the user meant no clipping.
        raise AlphaFairError(
            f"wrapper={method} always clips, so wrapper.clip cannot be null. "
            "Give a number, or use wrapper=guarded."
        )
    if "tolerance" in criterion_config:
        criterion_config["tolerance"] = settings.tolerance
    baselines, baselines_config = _baselines(config["baselines"], criterion.name)
    resolved = {
        "dataset": dataset,
        "blackbox": config["blackbox"],
        "wrapper": {"name": method, **wrapper, "clip": settings.effective_clip},
        "criterion": {**criterion_config, "name": criterion.name},
        "baselines": baselines_config,
        "folds": top.folds,
        "seed": top.seed,
    }
    # Through JSON, so that it equals what is read back from the run's folder.
    plain = msgspec.json.decode(msgspec.json.encode(resolved))
    blackbox, clipped = _blackbox(config["blackbox"]), baselines_config["clipped"]
    return Spec(plain, source, blackbox, settings, baselines, clipped, top.folds, top.seed)


def unknown_key(key: str, choices: Collection[str], where: str = "") -> AlphaFairError:
    name = key.rpartition(".")[2]
    close = difflib.get_close_matches(name, list(choices), n=1)
    guess = f" Did you mean {key.removesuffix(name)}{close[0]}?" if close else ""
    subject = f"{where} has no key" if where else "There is no key"
    offer = f" Choose from {', '.join(choices)}." if choices else ""
    return AlphaFairError(f"{subject} {key}.{guess}{offer}")


def absolute(path: str) -> Path:
    """A typed path, fit for a worker in another folder. Links are left as the user named them."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def _source(section: Config) -> tuple[DataSource, Config]:
    values = _settings_of(section)
    for key in _LISTS:
        if key in values and not isinstance(values[key], list):
            values[key] = [] if values[key] is None else [values[key]]
    shift_to = [_shift_target(str(target)) for target in values.pop("shift_to", [])]
    if values.get("path") is not None:
        path = absolute(str(values["path"]))
        if not values["path"] or not os.path.exists(path):  # noqa: PTH110
            raise AlphaFairError(f"dataset.path: there is no file {str(values['path'])!r}.")
        values["path"] = str(path)
    loader = _target(section, "dataset")
    arguments = _arguments(loader, values, "dataset.", unchecked=_TEXT_ARGUMENTS)
    source = DataSource(section["name"], loader, arguments, tuple(dict.fromkeys(shift_to)))
    return source, {**section, **arguments, "shift_to": source.shift_to}


def _shift_target(text: str) -> str | int:
    if os.path.isfile(absolute(text)):  # noqa: PTH113
        return str(absolute(text))
    return int(text) if text.isdecimal() else text


def _blackbox(section: Config) -> BlackBox:
    values = _settings_of(section)
    folds = _converted(values.pop("calibration_folds", 0), int, "blackbox.calibration_folds")
    target = _target(section, "blackbox")
    estimator = target(**_arguments(target, values, "blackbox.", unchecked=values))
    if not hasattr(estimator, "predict_proba") and not folds:
        raise AlphaFairError("This black box gives no probabilities. Set calibration_folds to 5.")
    _check_parameters(estimator)
    return BlackBox(estimator, folds)


def _check_parameters(estimator: Any) -> None:
    """By scikit-learn's private check: its public one is ``fit``, which comes after a download."""
    if hasattr(estimator, "_parameter_constraints") and hasattr(estimator, "_validate_params"):
        try:
            estimator._validate_params()
        except ValueError as error:
            raise AlphaFairError(f"blackbox: {error}") from error


def _baselines(section: Config, criterion: str) -> tuple[dict[str, Baseline], Config]:
    offered = {name: entry for name, entry in section.items() if isinstance(entry, dict)}
    for key in section.keys() - offered.keys() - {"select", "clipped"}:
        raise unknown_key(f"baselines.{key}", ["select", "clipped", *offered])
    built = {name: _built(entry, f"baselines.{name}") for name, entry in offered.items()}
    select = section.get("select", "auto")
    named_sets = {
        "auto": [name for name, entry in offered.items() if criterion in entry.get("criteria", ())],
        "all": list(offered),
        "none": [],
    }
    asked = []
    for name in select if isinstance(select, list) else [select]:
        require_choice("baselines.select", name, [*named_sets, *offered])
        asked += named_sets.get(name, [name])
    chosen = [name for name in offered if name in asked]
    clipped = _converted(section.get("clipped", False), bool, "baselines.clipped")
    config = {"select": select, "clipped": clipped, **{name: built[name][1] for name in chosen}}
    return {name: built[name][0] for name in chosen}, config


def _built(section: Config, key: str) -> tuple[Any, Config]:
    target = _target(section, key)
    arguments = _arguments(target, _settings_of(section), f"{key}.")
    nested = {
        name: _built(value, f"{key}.{name}")[0]
        for name, value in arguments.items()
        if isinstance(value, dict) and "_target_" in value
    }
    try:
        return target(**arguments | nested), {**section, **arguments}
    except AlphaFairError as error:
        raise AlphaFairError(str(error) if key in str(error) else f"{key}: {error}") from error


def _settings_of(section: Config) -> Config:
    return {k: v for k, v in section.items() if k not in ("name", "_target_", "criteria")}


def _target(section: Config, key: str) -> Callable[..., Any]:
    if key in SECTIONS and not isinstance(section.get("name"), str):
        raise AlphaFairError(f"The config of this {key} needs a name.")
    try:
        target: Callable[..., Any] = pkgutil.resolve_name(str(section["_target_"]))
    except (KeyError, ImportError, AttributeError, ValueError) as error:
        named = section.get("_target_")
        raise AlphaFairError(
            f"{key}._target_ must name a class or function, not {named}."
        ) from error
    return target


def _arguments(
    target: Callable[..., Any],
    values: Config,
    prefix: str,
    *,
    given: Collection[str] = (),
    unchecked: Collection[str] = (),
) -> Config:
    """``values`` as arguments of ``target``, converted to the types that it declares."""
    parameters = inspect.signature(target).parameters
    names = [name for name in parameters if name not in given]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for key in sorted(values.keys() - set(names)):
            raise unknown_key(prefix + key, names)
        for name in names:
            if name not in values and parameters[name].default is inspect.Parameter.empty:
                raise AlphaFairError(f"The config needs {prefix}{name}.")
    typed = values.keys() - set(unchecked)
    hints = get_type_hints(target, include_extras=True) if typed else {}
    return {
        key: _converted(value, hints.get(key, Any), prefix + key) if key in typed else value
        for key, value in values.items()
    }


def _converted(value: object, kind: Any, key: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise AlphaFairError(f"{key} cannot be {value!r}; give {_described(kind)}.") from error


def _described(kind: Any) -> str:
    return _words(msgspec.inspect.type_info(kind))


def _words(kind: msgspec.inspect.Type) -> str:
    match kind:
        case msgspec.inspect.UnionType(types=options):
            return " or ".join(map(_words, options))
        case msgspec.inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case msgspec.inspect.IntType(ge=low, le=high):
            limits = ("" if low is None else f" from {low}") + (f" up to {high}" if high else "")
            return f"a whole number{limits}"
        case msgspec.inspect.CollectionType(item_type=item):
            return f"a list in brackets, each item {_words(item)}"
    words = {"FloatType": "a number", "BoolType": "true or false", "NoneType": "null"}
    return words.get(type(kind).__name__, "a name")
