"""Hydra's errors, cut to one line that names the fix."""

import difflib
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from alphafair.config_keys import CHOICES, NOT_SETTINGS
from alphafair.errors import AlphaFairError
from alphafair.experiment.defaults import packaged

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
        return f"{str(error).partition(chr(10))[0]} Name its folder with --config-dir."
    message = f"{group} cannot be {name!r}"
    message += f"; choose from {', '.join(error.options)}." if error.options else "."
    if extra := _EXTRAS.get(name.partition("_")[0]):
        message += f" This one needs pip install 'alphafair[{extra}]'."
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
            in_all = len(owners) == len(packaged(group))
            needs = "" if in_all else f" with {group}={' or '.join(owners)}"
            if owners and group != own:
                return f"There is no key {typed}. Did you mean {group}.{setting}{needs}?"
            if owners and needs:
                return f"{where} has no key {typed}. It goes{needs}."
    known = [str(name) for name in section if name not in _NEVER_SUGGESTED]
    plus = f" A plus adds another of its class's: +{typed}=VALUE." if own == "blackbox" else ""
    return unknown_key(absent, known, where) + plus
