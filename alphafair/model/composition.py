"""One wrapper that does what two do in turn, though their features and groups may differ."""

from collections.abc import Sequence
from dataclasses import replace

from alphafair.core.chain import compose_trees
from alphafair.core.tree import Tree
from alphafair.data.features import Feature, keep_tested
from alphafair.data.grouping import MAX_GROUPS, Grouping, all_combinations
from alphafair.errors import AlphaFairError
from alphafair.model.storage import (
    MAX_NODES,
    build_trees,
    describe_features,
    describe_proxy,
    describe_trees,
)
from alphafair.model.wrapper import FitRecord, Snapshot, Wrapper


def compose(first: Wrapper, second: Wrapper) -> Wrapper:
    """``second`` applied to the output of ``first``. Decisions use the second's threshold.

    Two single trees are multiplied out into one, unless that would be too large. Otherwise the
    result is a chain of all their trees.
    """
    readers = [each for each in (first, second) if each.grouping.columns or each.proxy]
    proxy = next((each.proxy for each in readers if each.proxy), None)
    if proxy and any(
        describe_proxy(each.proxy) != describe_proxy(proxy) or each.grouping != readers[0].grouping
        for each in readers
    ):
        raise AlphaFairError(
            "A wrapper with proxy groups composes only with a blind one, or one that has the same "
            "proxy. Apply these two in turn instead."
        )
    grouping, pairs = _joint_grouping(first.grouping, second.grouping)
    # Read from their stored form together, both chains number features and categories alike.
    entries = [*describe_trees(first), *describe_trees(second)]
    both, features = build_trees(entries, describe_features(_joint_features(first, second)))
    trees = _joint_trees(both[: len(first.trees)], both[len(first.trees) :], pairs)
    record = _joint_record(first, second)
    # The record's constraints are the second's, and so are the attributes that they number.
    attributes = second.attributes if second.attributes[0].columns else first.attributes
    chain = keep_tested(trees, features)
    joint = Wrapper(*chain, grouping, proxy, second.threshold, record, first.columns, attributes)
    return replace(joint, snapshot=_joint_snapshot(first, second))


def _joint_snapshot(first: Wrapper, second: Wrapper) -> Snapshot:
    """What the columns held, so that a broken one is still refused. The figures no longer hold."""
    both = (each.snapshot or Snapshot() for each in (second, first))
    profiles = {column.name: column for snapshot in both for column in snapshot.columns}
    return Snapshot(columns=tuple(profiles.values()))


def _joint_record(first: Wrapper, second: Wrapper) -> FitRecord:
    """The second's, but claiming only the bounds that hold for both together."""
    one, other = first.fitted, second.fitted
    return replace(
        other,
        clip=one.clip,
        iterations=one.iterations + other.iterations,
        blind=one.blind and other.blind,
        only_help=one.only_help and other.only_help and one.adverse == other.adverse,
        max_move=one.max_move and other.max_move and one.max_move * other.max_move,
        monotone=tuple(each for each in other.monotone if each in one.monotone),
        protected=tuple(name for name in other.protected if name not in first.required_columns),
        notes=(
            f"Composed of a {one.method} wrapper for {one.criterion} and then a {other.method} "
            f"one for {other.criterion}, whose gap is the one given. A node that neither had on "
            "its own has no count of rows.",
        ),
    )


def _joint_trees(
    first: Sequence[Tree], second: Sequence[Tree], pairs: Sequence[tuple[int, int]]
) -> list[Tree]:
    if len(first) == len(second) == 1 and (
        single := compose_trees(first[0], second[0], pairs, MAX_NODES)
    ):
        return [single]
    return [
        _with_roots_for(tree, groups)
        for trees, groups in zip((first, second), zip(*pairs, strict=True), strict=True)
        for tree in trees
    ]


def _with_roots_for(tree: Tree, groups: Sequence[int]) -> Tree:
    """The tree with a copy of the right root for each joint group, given as its own ``groups``."""
    if len(tree.roots) == 1:
        return tree
    identity = Tree.unchanging([0])
    if copied := compose_trees(tree, identity, [(group, 0) for group in groups], MAX_NODES):
        return copied
    raise AlphaFairError(
        f"A composed tree would pass the limit of {MAX_NODES:,} nodes. "
        "Apply the two wrappers in turn instead."
    )


def _joint_grouping(first: Grouping, second: Grouping) -> tuple[Grouping, list[tuple[int, int]]]:
    """The groups of the composition, and for each its group in the first and in the second."""
    joint = all_combinations([first, second])
    if joint.cuts_a_column_twice:
        raise AlphaFairError(
            "The wrappers cut one column into different bands. Apply them in turn instead."
        )
    if not 0 < (count := len(joint.keys)) <= MAX_GROUPS:
        raise AlphaFairError(
            f"The wrappers have {count:,} groups in common, and need from 1 to {MAX_GROUPS}."
        )
    ones, others = (each.numbers_for(joint).tolist() for each in (first, second))
    return joint, list(zip(ones, others, strict=True))


def _joint_features(first: Wrapper, second: Wrapper) -> list[Feature]:
    joint: dict[str, Feature] = {}
    for feature in first.features + second.features:
        known = joint.setdefault(feature.name, replace(feature, others=()))
        if known.kind != feature.kind:
            raise AlphaFairError(
                f"One wrapper reads {feature.name!r} as a {known.kind}, "
                f"and the other as a {feature.kind}."
            )
    return list(joint.values())
