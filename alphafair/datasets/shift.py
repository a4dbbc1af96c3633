"""What an entry of ``dataset.shift_to`` stands for."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alphafair.errors import AlphaFairError

_PLACE_AND_TIME = re.compile(r"(?P<state>[A-Za-z]{2})(?::(?P<of_year>\d{4}))?|(?P<year>\d{4})")


def shifted_arguments(name: str, arguments: Mapping[str, Any], target: str | int) -> dict[str, Any]:
    """The arguments of dataset ``name``'s loader for a year, a state, "MI:2018" or a local file."""
    text = str(target).strip()
    match = _PLACE_AND_TIME.fullmatch(text)
    if name == "acs_sample":
        if not (match and match["year"]):
            raise AlphaFairError(
                f"acs_sample can shift only to its other years, not to {text!r}. "
                "dataset=acs takes states and local files."
            )
        return {**arguments, "year": int(text)}

    if name == "acs" and match:
        state, year = match["state"], match["year"] or match["of_year"]
        if arguments.get("path") is not None and not (state and year):
            raise AlphaFairError(
                f"dataset.shift_to={text} is ambiguous, since the state and year of dataset.path "
                "are unknown. Give both, as in MI:2018, or a local file."
            )
        changes = {"state": state and state.upper(), "year": year and int(year)}
        return {**arguments, "path": None} | {key: new for key, new in changes.items() if new}

    if not Path(text).expanduser().is_file():
        others = ", a year, a state, or both as in MI:2018" if name == "acs" else ""
        raise AlphaFairError(f"dataset.shift_to: {text} does not exist. Give a local file{others}.")
    kept = {key: value for key, value in arguments.items() if key not in ("state", "year")}
    return kept | {"path": text}
