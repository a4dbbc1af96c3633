"""What alphafair raises and warns with, and the wording that those messages share."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import NamedTuple


class AlphaFairError(ValueError):
    """A mistake that the user can fix. The message names the cause and the fix."""


class Note(NamedTuple):
    """Something to tell the user. The advice says what to type, so a page leaves it out."""

    fact: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}".rstrip()


class AlphaFairWarning(UserWarning):
    """The work went on, but the user should know something about the result."""

    note: Note


def warn(fact: str, advice: str = "") -> None:
    note = Note(fact, advice)
    warning = AlphaFairWarning(str(note))
    warning.note = note
    warnings.warn(warning, stacklevel=3)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(str(value)[:60]) for value in values]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def first_line(error: BaseException) -> str:
    """Of another library's message, which may run on for a page."""
    return str(error).strip().partition("\n")[0]


def require_choice(name: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise AlphaFairError(f"{name} cannot be {value!r}; choose from {', '.join(choices)}.")


def require_number(name: str, value: object, holds: Callable[[float], bool], wanted: str) -> None:
    """Refuse anything but a number for which ``holds`` is true. NaN fails every comparison."""
    if isinstance(value, bool) or not isinstance(value, Real) or not holds(float(value)):
        raise AlphaFairError(f"{name} must be {wanted}, not {value!r}.")
