"""Format 1 of the wrapper file, which held one tree and one criterion, and its migration."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from alphafair.model import file_schema as schema
from alphafair.model.file_schema import Count, Part
from alphafair.rates import STANDARD_RATES


class _Group(Part):
    values: tuple[str, ...]
    root: Count


class _Fitted(Part):
    criterion: Literal["cvar", "eoo", "sp", "selection_rate", "fpr"]
    method: Literal["guarded", "conservative", "audacious"]
    tolerance: Annotated[float, Meta(ge=0, lt=1)] | None
    clip: Annotated[float, Meta(gt=0)] | None
    rows: Count
    iterations: Count
    stop_reason: str
    gap: float | None
    tolerance_met: bool | None
    notes: tuple[str, ...]


class _File(Part):
    format: str
    format_version: int
    written_by: str
    fitted: _Fitted
    columns: dict[str, object] | None
    threshold: schema.Threshold
    group_columns: list[schema.GroupColumnEntry]
    groups: list[_Group]
    tree: schema.ProxyEntry  # like a proxy, it listed its own features
    proxy: schema.ProxyEntry | None


def migrate(text: str) -> str:
    """The text of a file of format 1, as one of format 2."""
    file = msgspec.to_builtins(msgspec.json.decode(text, type=_File))
    groups, tree, fitted = file.pop("groups"), file.pop("tree"), file["fitted"]
    grouping = {"columns": file.pop("group_columns"), "groups": [each["values"] for each in groups]}
    file |= {"attributes": [grouping], "grouping": grouping, "features": tree["features"]}
    file["trees"] = [{"roots": [each["root"] for each in groups], "nodes": tree["nodes"]}]
    name, tolerance, gap = fitted.pop("criterion"), fitted.pop("tolerance"), fitted.pop("gap")
    fitted["criteria"] = {name: {}}
    rate = next((rate for rate in STANDARD_RATES if rate.name == name), None)
    if rate is not None and tolerance is not None:
        fitted["criteria"][name]["tolerance"] = tolerance
        fitted |= {"constraints": [{"rate": rate, "bound": tolerance}], "reached": [gap]}
    return msgspec.json.encode(file | {"format_version": 2}).decode()
