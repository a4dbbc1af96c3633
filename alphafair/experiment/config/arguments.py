"""Build what a section's ``_target_`` names.

A section's keys and types are those of its target's signature, so a new criterion, baseline or
dataset needs a YAML file and no schema of its own.
"""

import inspect
import logging
import traceback
from collections.abc import Callable, Collection
from typing import Any, get_type_hints

import msgspec
from hydra.utils import get_object

from alphafair.config_keys import NOT_SETTINGS, Config, install_command
from alphafair.errors import AlphaFairError
from alphafair.experiment.config.overrides import unknown_key

# get_object logs each failure besides raising it.
logging.getLogger("hydra.utils").disabled = True


def find_target(name: object, key: str) -> Callable[..., Any]:
    """The class or function that the ``_target_`` of the section ``key`` names."""
    wrong = f"{key}._target_ must name a class or function, not {name}"
    try:
        found: object = get_object(str(name))
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, ModuleNotFoundError) and cause.name == "lightgbm":
            raise AlphaFairError(f"{key} needs LightGBM: {install_command('compare')}.") from error
        if isinstance(cause, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}."):
            raise AlphaFairError(
                f"{wrong}: there is no {cause.name} in the current folder, in the config folder "
                "or among the installed packages."
            ) from error
        # A syntax error names its own place.
        frames = [f for f in traceback.extract_tb(cause.__traceback__) if f.name == "<module>"]
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        reason = f"{type(cause).__name__}: {cause}".partition("\n")[0]
        raise AlphaFairError(f"{key}: importing {name} failed{place}: {reason}") from error
    if not callable(found):
        raise AlphaFairError(f"{wrong}.")
    return found


def built(section: Config, key: str, typed: bool = True) -> tuple[Any, Config]:
    """The object, and the section with its values converted to the types that are declared."""
    target, values = find_target(section.get("_target_"), key), settings_of(section)
    arguments = arguments_for(target, values, f"{key}.", unchecked=() if typed else values)
    objects = {name: _with_objects(value, f"{key}.{name}") for name, value in arguments.items()}
    try:
        return target(**objects), {**section, **arguments}
    except (ValueError, TypeError) as error:
        raise AlphaFairError(str(error) if key in str(error) else f"{key}: {error}") from error


def _with_objects(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_with_objects(item, key) for item in value]
    return built(value, key)[0] if isinstance(value, dict) and "_target_" in value else value


def settings_of(section: Config) -> Config:
    return {k: v for k, v in section.items() if k not in NOT_SETTINGS}


def arguments_for(
    target: Callable[..., Any],
    values: Config,
    prefix: str,
    *,
    given: Collection[str] = (),
    unchecked: Collection[str] = (),
) -> Config:
    """``values`` as arguments of ``target``, converted to the types that it declares."""
    parameters = inspect.signature(target).parameters
    names = [n for n, p in parameters.items() if n not in given and p.kind is not p.VAR_POSITIONAL]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        if unknown := values.keys() - set(names):
            raise AlphaFairError(unknown_key(prefix + min(unknown), names))
        for name in names:
            if name not in values and parameters[name].default is inspect.Parameter.empty:
                raise AlphaFairError(f"The config needs {prefix}{name}.")
    try:
        hints = get_type_hints(target, include_extras=True)
    except (NameError, TypeError):
        # A user's annotation may name a type that is imported only for type checkers.
        hints = {}
    return {
        key: converted(value, hints[key], prefix + key)
        if key in hints and key not in unchecked and _is_plain(hints[key], value)
        else value
        for key, value in values.items()
    }


def _is_plain(kind: Any, value: object) -> bool:
    """Whether the value is of a kind that YAML can spell, and so can be checked."""
    try:
        info = msgspec.inspect.type_info(kind)
    except TypeError:
        return False
    options = info.types if isinstance(info, msgspec.inspect.UnionType) else [info]
    custom = any(isinstance(option, msgspec.inspect.CustomType) for option in options)
    return not custom and not isinstance(value, dict)


def converted(value: object, kind: Any, key: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        wanted = _words(msgspec.inspect.type_info(kind))
        raise AlphaFairError(f"{key} cannot be {value!r}; give {wanted}.") from error


def _words(kind: msgspec.inspect.Type) -> str:
    match kind:
        case msgspec.inspect.UnionType(types=options):
            return " or ".join(map(_words, options))
        case msgspec.inspect.LiteralType(values=values):
            return f"one of {', '.join(map(str, values))}"
        case msgspec.inspect.IntType(ge=low, le=high):
            limits = ("" if low is None else f" from {low}") + (f" up to {high}" if high else "")
            return f"a whole number{limits}"
        case msgspec.inspect.TupleType(item_types=items):
            return f"a list of {len(items)} in brackets, each item {_words(items[0])}"
        case msgspec.inspect.CollectionType(item_type=item):
            return f"a list in brackets, each item {_words(item)}"
    words = {"FloatType": "a number", "BoolType": "true or false", "NoneType": "null"}
    return words.get(type(kind).__name__, "a name")
