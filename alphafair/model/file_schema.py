"""The wrapper file's layout, format version 1. docs/reference/formats.md describes it.

Stored files must open in every later release: a change here needs a new version, a migration
in ``storage``, and a sample in the tests.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = "alphafair wrapper"
FORMAT_VERSION = 1

Count = Annotated[int, Meta(ge=0, le=2**53)]
Bounded = Annotated[float, Meta(ge=-1e12, le=1e12)]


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


class IsMissing(Part, tag_field="test", tag="is_missing"):
    feature: str


class NodeEntry(Part):
    """A question and two children; or a correction; or, in a proxy, a group."""

    id: Count
    rows: Count
    ask: Above | Equals | IsMissing | None = None
    yes: Count | None = None
    no: Count | None = None
    alpha: Bounded | None = None
    offset: Bounded | None = None
    clip: tuple[Bounded, Bounded] | None = None
    group: Count | None = None


class FeatureEntry(Part):
    name: str
    kind: Literal["number", "date", "category"]


class TreeEntry(Part):
    features: list[FeatureEntry]
    nodes: list[NodeEntry]


class GroupColumnEntry(Part):
    name: str
    cuts: tuple[float, ...] = ()
    cut_belongs_to: Literal["upper band"] | None = None


class GroupEntry(Part):
    values: tuple[str, ...]
    root: Count


class FittedEntry(Part):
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


class ColumnsEntry(Part):
    score: str
    label: str
    positive: str | None
    weight: str | None
    score_range: tuple[float, float] | None


class WrapperFile(Part):
    format: str
    format_version: int
    written_by: str
    fitted: FittedEntry
    columns: ColumnsEntry | None
    threshold: Annotated[float, Meta(gt=0, lt=1)]
    group_columns: list[GroupColumnEntry]
    groups: list[GroupEntry]
    tree: TreeEntry
    proxy: TreeEntry | None
