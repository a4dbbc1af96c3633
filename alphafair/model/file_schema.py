"""The wrapper file's layout, format version 3. docs/reference/formats.md describes it.

Stored files must open in every later release: a change here needs a new version, a migration
in `MIGRATIONS`, and a sample in the tests. That holds for the dataclasses named below too, and
for those inside them. A test compares the whole layout with a stored copy.
"""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from alphafair.model.wrapper import ColumnRoles, FitRecord, Snapshot
from alphafair.rates import STANDARD_RATES

FORMAT = "alphafair wrapper"
FORMAT_VERSION = 3

Count = Annotated[int, Meta(ge=0, le=2**53)]
Bounded = Annotated[float, Meta(ge=-1e12, le=1e12)]
Threshold = Annotated[float, Meta(gt=0, lt=1)]


class Header(Struct):
    """What every version has, read first so that a newer file is not called damaged."""

    format: str
    format_version: int


class Part(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """Unknown fields are refused, since a misspelt one would silently change scores."""


class Above(Part, tag_field="test", tag="above"):
    feature: str
    value: float
    missing: Literal["yes", "no"]


class Equals(Part, tag_field="test", tag="equals"):
    feature: str
    value: str


class OneOf(Part, tag_field="test", tag="one_of"):
    feature: str
    values: Annotated[tuple[str, ...], Meta(min_length=1)]
    missing: Literal["yes", "no"]


class IsMissing(Part, tag_field="test", tag="is_missing"):
    feature: str


Ask = Above | Equals | OneOf | IsMissing


class NodeEntry(Part):
    """A question and two children; or a correction; or, in a proxy, a group."""

    id: Count
    rows: Count
    ask: Ask | None = None
    yes: Count | None = None
    no: Count | None = None
    alpha: Bounded | None = None
    offset: Bounded | None = None
    clip: tuple[Bounded, Bounded] | None = None
    group: Count | None = None


class FeatureEntry(Part):
    name: str
    kind: Literal["number", "date", "category"]
    range: tuple[float, float] | None = None
    others: tuple[str, ...] = ()


class CapEntry(Part):
    """A bound that is left out does not bind."""

    base: Bounded
    low: Bounded | None = None
    high: Bounded | None = None


class TreeEntry(Part, kw_only=True):
    cap: CapEntry | None = None
    roots: list[Count]
    nodes: list[NodeEntry]


class ProxyEntry(Part):
    features: list[FeatureEntry]
    nodes: list[NodeEntry]


class GroupColumnEntry(Part):
    name: str
    cuts: tuple[float, ...] = ()
    cut_belongs_to: Literal["upper band"] | None = None


class GroupingEntry(Part):
    columns: list[GroupColumnEntry]
    groups: list[tuple[str, ...]]


class WrapperFile(Part):
    format: str
    format_version: int
    written_by: str
    fitted: FitRecord
    columns: ColumnRoles | None
    threshold: Threshold
    attributes: Annotated[list[GroupingEntry], Meta(min_length=1)]
    grouping: GroupingEntry
    features: list[FeatureEntry]
    trees: Annotated[list[TreeEntry], Meta(min_length=1)]
    proxy: ProxyEntry | None
    snapshot: Snapshot | None = None


class _GroupV1(Part):
    values: tuple[str, ...]
    root: Count


class _FittedV1(Part):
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


class _FileV1(Part):
    """Format 1, which held one tree and one criterion."""

    format: str
    format_version: int
    written_by: str
    fitted: _FittedV1
    columns: dict[str, object] | None
    threshold: Threshold
    group_columns: list[GroupColumnEntry]
    groups: list[_GroupV1]
    tree: ProxyEntry  # like a proxy, it listed its own features
    proxy: ProxyEntry | None


def _from_format_1(text: str) -> str:
    """The text of a file of format 1, as one of format 2."""
    file = msgspec.to_builtins(msgspec.json.decode(text, type=_FileV1))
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


def _from_format_2(text: str) -> str:
    """Format 3 only added fields, whose defaults keep the meaning of format 2."""
    return text


# For each older format version, what turns a file's text into that of the next version.
MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
