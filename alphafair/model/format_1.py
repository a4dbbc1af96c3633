"""Format 1 of the wrapper file, which held one tree and one criterion, and its migration."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from alphafair.core.constraint import Constraint
from alphafair.model import file_schema as schema
from alphafair.model.file_schema import Count, Part
from alphafair.model.wrapper import ColumnRoles, FitRecord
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


class _Columns(Part):
    score: str
    label: str
    positive: str | None
    weight: str | None
    score_range: tuple[float, float] | None


class _File(Part):
    format: str
    format_version: int
    written_by: str
    fitted: _Fitted
    columns: _Columns | None
    threshold: schema.Threshold
    group_columns: list[schema.GroupColumnEntry]
    groups: list[_Group]
    tree: schema.ProxyEntry  # like a proxy, it listed its own features
    proxy: schema.ProxyEntry | None


def migrate(text: str) -> schema.WrapperFile:
    """Read a file of format 1 as one of format 2."""
    old = msgspec.json.decode(text, type=_File)
    groups = [group.values for group in old.groups]
    grouping = schema.GroupingEntry(columns=old.group_columns, groups=groups)
    return schema.WrapperFile(
        format=old.format,
        format_version=2,
        written_by=old.written_by,
        fitted=_record(old.fitted),
        columns=ColumnRoles(**asdict(old.columns)) if old.columns else None,
        threshold=old.threshold,
        attributes=[grouping],
        grouping=grouping,
        features=old.tree.features,
        trees=[schema.TreeEntry(roots=[group.root for group in old.groups], nodes=old.tree.nodes)],
        proxy=old.proxy,
    )


def _record(old: _Fitted) -> FitRecord:
    kept = asdict(old)
    name, tolerance, gap = kept.pop("criterion"), kept.pop("tolerance"), kept.pop("gap")
    rate = next((rate for rate in STANDARD_RATES if rate.name == name), None)
    if rate is None or tolerance is None:
        return FitRecord({name: {}}, **kept)
    constraints = (Constraint(rate, tolerance),)
    criteria = {name: {"tolerance": tolerance}}
    return FitRecord(criteria, constraints=constraints, reached=(gap,), **kept)
