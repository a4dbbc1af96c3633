"""One wrapper that does what two do in turn, though their features and groups may differ."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from alphafair.core.composition import compose_trees
from alphafair.core.tree import Tree
from alphafair.data.features import Feature, keep_tested
from alphafair.data.grouping import MAX_GROUPS, Grouping
from alphafair.data.spelling import key_of
from alphafair.errors import AlphaFairError
from alphafair.model.storage import describe_proxy
from alphafair.model.tree_entries import MAX_NODES
from alphafair.model.wrapper import Wrapper


def compose(first: Wrapper, second: Wrapper) -> Wrapper:
    """``second`` applied to the output of ``first``. Decisions use the second's threshold."""
    if describe_proxy(first.proxy) != describe_proxy(second.proxy) or (
        first.proxy and first.grouping != second.grouping
    ):
        raise AlphaFairError(
            "Wrappers with proxy groups compose only if both have the same proxy. "
            "Apply these two in turn instead."
        )
    grouping, pairs = _joint_grouping(first.grouping, second.grouping)
    features = _joint_features([*first.features, *second.features])
    tree = compose_trees(
        _renumbered(first, features), _renumbered(second, features), pairs, MAX_NODES
    )
    record = replace(
        second.fitted,
        clip=first.fitted.clip,
        iterations=first.fitted.iterations + second.fitted.iterations,
        notes=(
            f"Composed of a {first.fitted.method} wrapper for {first.fitted.criterion} and then "
            f"a {second.fitted.method} one for {second.fitted.criterion}, whose gap is the one "
            "given. Where both trees' tests lead to a node, its rows were not counted.",
        ),
    )
    return Wrapper(
        *keep_tested([tree], features),
        grouping,
        first.proxy,
        second.threshold,
        record,
        first.columns,
    )


def _joint_grouping(first: Grouping, second: Grouping) -> tuple[Grouping, list[tuple[int, int]]]:
    """Every pair of groups that agree on the columns they share."""
    columns = tuple(dict.fromkeys(first.columns + second.columns))
    if len({column.name for column in columns}) < len(columns):
        raise AlphaFairError(
            "The wrappers cut one column into different bands. Apply them in turn instead."
        )
    keys, pairs = [], []
    for (one, one_key), (other, other_key) in product(
        enumerate(first.keys), enumerate(second.keys)
    ):
        labels = dict(zip(first.columns, one_key, strict=True))
        if all(
            key_of(labels.setdefault(column, label)) == key_of(label)
            for column, label in zip(second.columns, other_key, strict=True)
        ):
            keys.append(tuple(labels[column] for column in columns))
            pairs.append((one, other))
    if not 0 < len(keys) <= MAX_GROUPS:
        raise AlphaFairError(
            f"The wrappers have {len(keys):,} groups in common, and need from 1 to {MAX_GROUPS}."
        )
    return Grouping(columns, tuple(keys)), pairs


def _joint_features(features: Sequence[Feature]) -> list[Feature]:
    joint: dict[str, Feature] = {}
    for feature in features:
        known = joint.setdefault(feature.name, feature)
        if known.kind != feature.kind:
            raise AlphaFairError(
                f"One wrapper reads {feature.name!r} as a {known.kind}, "
                f"and the other as a {feature.kind}."
            )
        if known.categories is not None and feature.categories is not None:
            labels = {key_of(label): label for label in known.categories + feature.categories}
            joint[feature.name] = Feature(feature.name, tuple(labels.values()))
    return list(joint.values())


def _renumbered(wrapper: Wrapper, joint: Sequence[Feature]) -> Tree:
    position = {feature.name: index for index, feature in enumerate(joint)}
    index, codes = {}, {}
    for old, feature in enumerate(wrapper.features):
        index[old] = position[feature.name]
        new = {key_of(label): code for code, label in enumerate(joint[index[old]].categories or ())}
        codes[old] = dict(enumerate(new[key_of(label)] for label in feature.categories or ()))
    return wrapper.trees[0].renumbered(index, codes)
