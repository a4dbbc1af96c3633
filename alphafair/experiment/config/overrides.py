"""Make what users type into overrides that Hydra's grammar reads as they meant it.

Unquoted, a path or a column name is refused for a ``~``, ``=``, ``(`` or an accent, swept at a
comma, and turned from ``2024.10`` into ``2024.1``.
"""

import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

from alphafair.config_keys import CHOICES
from alphafair.errors import AlphaFairError

_TEXT_KEYS = ("dataset.path", "dataset.label", "dataset.positive", "dataset.sheet")
_TEXT_LIST_KEYS = ("dataset.groups", "dataset.categorical", "dataset.ignore", "dataset.shift_to")
_LIST_KEYS = (*_TEXT_LIST_KEYS, "dataset.age_cuts")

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
