"""Between what users type and Hydra: quote it on the way in, and explain Hydra's errors.

Unquoted, a path or a column name is refused for a ``~``, ``=``, ``(`` or an accent, swept at a
comma, and turned from ``2024.10`` into ``2024.1``.
"""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from alphafair.config_keys import CHOICES, NOT_SETTINGS, install_command, packaged
from alphafair.errors import AlphaFairError

_TEXT_KEYS = ("dataset.path", "dataset.label", "dataset.score", "dataset.positive", "dataset.sheet")
_TEXT_LIST_KEYS = (
    "dataset.groups",
    "dataset.categorical",
    "dataset.ignore",
    "dataset.keep",
    "dataset.shift_to",
    "wrapper.monotone",
    "wrapper.protected",
)
_LIST_KEYS = (*_TEXT_LIST_KEYS, "dataset.age_cuts", "dataset.score_range")

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ITEM = re.compile(rf"\s*(?:(?P<quoted>{_QUOTED})\s*(?![^,\]])|(?P<bare>[^,\[\]]+))")
# In age:25,50 the comma parts two cuts, not two groups.
_NUMBER = r"\s*-?\d+(?:\.\d+)?\s*"
_GROUP_ITEM = re.compile(
    _ITEM.pattern.replace("<bare>", rf"<bare>[^,\[\]]+:{_NUMBER}(?:,{_NUMBER})+(?![^,\]])|")
)


def protect(override: str, sweep: bool) -> str:
    """Quote the value of a key that takes a user's own text, and bracket a bare list."""
    key, equals, value = override.partition("=")
    name = key.lstrip("+")
    if not name or not (equals or key.startswith("~")):
        raise AlphaFairError(
            f"{override!r} is not KEY=VALUE. Put no spaces round = or after a comma, "
            "or quote the whole argument."
        )
    group, _, setting = name.partition(".")
    if group in CHOICES and setting == "name":
        # It would relabel the results and change nothing else.
        raise AlphaFairError(f"{name} is only a label. Choose with {group}=NAME.")
    if name == "baselines.select" and re.search(r"\bmodern\b", value):
        raise AlphaFairError("Give baselines=modern, which also sets every method's tolerance.")
    if name == "hydra/sweeper":
        raise AlphaFairError(f"{override} is not supported. Sweep with -m KEY=A,B,C.")
    if value == "null" or key.startswith("~"):
        return override
    if name in ("dataset.path", "dataset.shift_to") and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
        return f"{key}={quoted(literal(value))}"
    if name == "output" or (name in _TEXT_KEYS and not (sweep and "," in value)):
        return override if re.fullmatch(_QUOTED, value) else f"{key}={quoted(value)}"
    if name in _TEXT_KEYS or name in _TEXT_LIST_KEYS:
        value = (_GROUP_ITEM if name == "dataset.groups" else _ITEM).sub(_quoted_item, value)
    if name in _LIST_KEYS and not sweep and not value.startswith(("[", "$")):
        value = f"[{value}]"
    return f"{key}={value}"


def quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def literal(text: str) -> str:
    """Escape what OmegaConf would take for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quoted_item(match: re.Match[str]) -> str:
    text = (match["bare"] or "").strip()
    return match["quoted"] or (text and quoted(text))


_EXTRAS = {"submitit": "slurm", "joblib": "joblib"}
_NEVER_SUGGESTED = (*NOT_SETTINGS, "hydra")


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except AlphaFairError:
        raise
    except SystemExit as error:
        raise AlphaFairError("Hydra stopped, for the reason above.") from error
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        raise AlphaFairError(_explained(error)) from error


def unknown_key(key: str, choices: Collection[str], where: str = "") -> str:
    name = key.rpartition(".")[2]
    close = difflib.get_close_matches(name, list(choices), n=1)
    guess = f" Did you mean {key.removesuffix(name)}{close[0]}?" if close else ""
    subject = f"{where} has no key" if where else "There is no key"
    offer = f" Choose from {', '.join(choices)}." if choices else ""
    return f"{subject} {key}.{guess}{offer}"


def _explained(error: Exception) -> str:
    cause = error.__cause__ or error
    if isinstance(error, MissingConfigException):
        return _unknown_choice(error)
    if isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}. Write KEY=VALUE or KEY=[A,B], and put a value "
            "with unusual characters in quotes that reach alphafair: \"KEY='VALUE'\"."
        )
    key = getattr(cause, "full_key", None)
    if (typed := re.match(r"Could not override '([^']*)'", str(error))) and key:
        return _misplaced(typed[1], key, getattr(cause, "parent_node", None) or {})
    lines = str(cause).strip().splitlines() or [type(cause).__name__]
    text = " ".join(" ".join(lines).split()) if isinstance(cause, YAMLError) else lines[0]
    return f"{key}: {text}" if key else text


def _unknown_choice(error: MissingConfigException) -> str:
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    if not group:
        return f"{str(error).splitlines()[0]} Name its folder with --config-dir."
    message = f"{group} cannot be {name!r}"
    message += f"; choose from {', '.join(error.options)}." if error.options else "."
    if extra := _EXTRAS.get(name.partition("_")[0]):
        message += f" This one needs {install_command(extra)}."
    if group == "baselines":
        message += " Name single ones as in baselines.select=[ost,rto]."
    return message if extra else f"{message} For a config of your own, add --config-dir DIR."


def _misplaced(typed: str, absent: str, section: "dict[str, object]") -> str:
    """``absent`` is the first part of the ``typed`` key that its ``section`` lacks."""
    own, _, setting = typed.rpartition(".")
    where = f"{own}={section['name']}" if own in CHOICES and "name" in section else ""
    if own == "engine" and not section.keys() - {"_target_"}:
        return f"engine=local has no key {typed}. It goes with engine=dask."
    if own in ("", "dataset", "wrapper", "criterion") and setting not in _NEVER_SUGGESTED:
        for group in sorted(CHOICES, key=lambda group: group != own):
            owners = [name for name, settings in packaged(group).items() if setting in settings]
            in_all = packaged(group).keys() <= {*owners, "none", "given"}
            needs = "" if in_all else f" with {group}={' or '.join(owners)}"
            if owners and group != own:
                return f"There is no key {typed}. Did you mean {group}.{setting}{needs}?"
            if owners and needs:
                return f"{where} has no key {typed}. It goes{needs}."
    known = [str(name) for name in section if name not in _NEVER_SUGGESTED]
    plus = f" A plus adds another of its class's: +{typed}=VALUE." if own == "blackbox" else ""
    return unknown_key(absent, known, where) + plus
