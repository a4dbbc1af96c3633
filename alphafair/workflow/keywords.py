"""Check the keywords of `audit`, `repair` and `frontier` before any work is done."""

import inspect
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from alphafair.errors import AlphaFairError
from alphafair.workflow.inputs import read_inputs

_SET_BY_THE_WORKFLOW = {"data", "wrapper", "keep_partly_known", "hide_groups"}
_FILE_KEYWORDS = set(inspect.signature(read_inputs).parameters) - _SET_BY_THE_WORKFLOW


def refuse_unknown(function: str, keywords: Iterable[str], barred: Collection[str] = ()) -> None:
    """Allow only the keywords that say how to read the rows, less the ``barred`` ones."""
    known = _FILE_KEYWORDS.difference(barred)
    for name in keywords:
        if name == "json":
            raise AlphaFairError("Leave out json, and call the result's to_dict().")
        if name not in known:
            close = get_close_matches(name, known, n=1, cutoff=0.8)
            advice = f"Did you mean {close[0]}?" if close else "Leave it out."
            raise AlphaFairError(f"alphafair.{function} has no keyword {name}. {advice}")


def require_page(page: object, owner: str | None, purpose: str | None, option: str) -> None:
    """Refuse a heading where no page is written. ``option`` is how to ask for one."""
    if page is None and (owner or purpose):
        raise AlphaFairError(f"--owner and --purpose head the page. Add {option}.")
