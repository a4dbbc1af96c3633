"""The wrapper file's layout, format version 2. docs/reference/formats.md describes it.

Stored files must open in every later release: a change here needs a new version, a migration
like ``format_1``, and a sample in the tests. That holds for the dataclasses named below too, and
for those inside them. A test compares the whole layout with a stored copy.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from alphafair.model.snapshot import Snapshot
from alphafair.model.wrapper import ColumnRoles, FitRecord

FORMAT = "alphafair wrapper"
FORMAT_VERSION = 2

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


class TreeEntry(Part):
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
