"""A wrapper as one SELECT, which gives what `apply` gives.

The query is a list of steps, each of which adds columns: the inputs, the group, the leaves, and
the logit after every few trees. A tree names the logit before it only once, so that the query stays
linear in the chain even where a database writes the steps into each other.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from alphafair.core.chain import runs
from alphafair.core.sample import MISSING
from alphafair.core.tree import Cap, Correction, Question, Tree
from alphafair.data.features import Feature
from alphafair.model.wrapper import Wrapper
from alphafair.options import Options
from alphafair.reader import REASON_COLUMNS, WITH_REASONS
from alphafair.reports.wrapper.reasons import reason_lines, reason_words
from alphafair.reports.wrapper.rules import scale_digits
from alphafair.reports.wrapper.sql_columns import SqlColumns
from alphafair.reports.wrapper.sql_dialects import Dialect, find_dialect
from alphafair.reports.wrapper.sql_steps import Steps, first, number

# Stands for the infinite logit of a score of 0 or 1, and is beyond every leaf's clip.
_ENDLESS = 1e99
_UNTOUCHED = Correction(low=-_ENDLESS, high=_ENDLESS)
# PostgreSQL's EXP fails beyond about 709.
_LARGEST_EXPONENT = 700
# DuckDB is slow to plan many steps, and SQLite cannot parse a deeply nested one.
_TREES_IN_A_STEP = 6


def wrapper_sql(
    wrapper: Wrapper,
    dialect: str = "duckdb",
    table: str = "scores",
    score: str | None = None,
    **keywords: Any,
) -> str:
    """Write a SELECT of a table's columns, and of those that `apply` adds under these options.

    The new ones are NULL for a row that `apply` would refuse, such as one of an unknown group.
    """
    options, roles = Options(score=score, **keywords), wrapper.columns
    steps = Steps(find_dialect(dialect))
    columns = SqlColumns(steps, roles.missing if roles else ())
    raw = columns.number(options.score or (roles.score if roles else "score"))
    low, high = options.score_range or (roles and roles.score_range) or (0.0, 1.0)
    scaled = f"({raw} - {number(low)}) / {number(high - low)}"
    steps.add("af_score", raw if (low, high) == (0, 1) else scaled)
    steps.add("af_group", _group(wrapper, columns))
    leaves = [
        steps.add(f"af_leaf_{at}", first(*_routes(tree, wrapper.features, columns)))
        for at, tree in enumerate(wrapper.trees, 1)
    ]
    usable = f"{raw} BETWEEN {number(low)} AND {number(high)} AND af_group IS NOT NULL"
    refusals = [(wrong, "0") for wrong in columns.unreadable]
    steps.add("af_usable", first(*refusals, (usable, "1"), ("", "0")))
    steps.add("af_fair", _fair_score(wrapper.trees, leaves, steps))
    labelled = [leaves[at] for at in wrapper.labelled_trees]
    results = {
        "fair_score": "af_fair",
        "fair_decision": _decision("af_fair", wrapper),
        "leaf": steps.dialect.dashed(labelled) if len(leaves) > 1 else leaves[0],
    }
    if options.original_scale and (low, high) != (0, 1):
        # Rounded as by `on_scale`. PostgreSQL's ROUND takes no number of digits for a double.
        shift = number(10.0 ** scale_digits((low, high)))
        own = f"{number(low)} + af_fair * {number(high - low)}"
        results["fair_score"] = f"ROUND(({own}) * {shift}) / {shift}"
    if options.reasons:
        values = [_decision("af_score", wrapper), *_reasons(wrapper, steps)]
        results |= dict(zip(WITH_REASONS, values, strict=True))
    named = {
        steps.dialect.column(options.prefix + name): first(("af_usable = 1", value))
        for name, value in results.items()
    }
    return f"-- {steps.dialect.checked}\n{steps.query(table, named)}{steps.dialect.settings}"


def _decision(score: str, wrapper: Wrapper) -> str:
    return first((f"{score} > {number(wrapper.threshold)}", "1"), ("", "0"))


def _reasons(wrapper: Wrapper, steps: Steps) -> list[str]:
    """The words of a row's harshest lines. Lines are ranked, and the last rank means no reason."""
    rules, dialect = reason_lines(wrapper), steps.dialect
    by_tree: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
    for rank, rule in enumerate(rules, 1):
        by_tree[rule.tree].append((f"af_leaf_{rule.tree} = {rule.leaf}", str(rank)))
    last = str(len(rules) + 1)
    ranks = [steps.add(f"af_rank_{at}", first(*by_tree[at], ("", last))) for at in sorted(by_tree)]
    words, left = [], ranks
    # A tree gives a row one reason at most.
    for place in range(1, min(len(ranks), len(REASON_COLUMNS)) + 1):
        harshest = steps.add(f"af_reason_{place}", dialect.least(left))
        left = [first((f"{rank} > {harshest}", rank), ("", last)) for rank in ranks]
        ranked = enumerate((dialect.literal(reason_words(rule, wrapper)) for rule in rules), 1)
        words.append(first(*((f"{harshest} = {rank}", text) for rank, text in ranked)))
    # NULL, but of the type text.
    return words + ["NULLIF('', '')"] * (len(REASON_COLUMNS) - len(words))


def _fair_score(trees: Sequence[Tree], leaves: Sequence[str], steps: Steps) -> str:
    """`chain.correct`, for the trees' leaves in these columns."""
    dialect = steps.dialect
    logit = first(
        ("af_score <= 0", number(-_ENDLESS)),
        ("af_score >= 1", number(_ENDLESS)),
        ("", "LN(af_score / (1 - af_score))"),
    )
    logit, unmoved = steps.add("af_logit_0", logit), []
    for cap, positions in runs(trees):
        if cap:
            move = _move(cap, {at + 1: trees[at] for at in positions}, steps)
            logit = steps.add(f"af_logit_{positions[-1] + 1}", f"{logit} + {move}")
            unmoved.append(f"{move} = 0")
            continue
        for at in positions:
            logit = _corrected(logit, trees[at], leaves[at], dialect)
            if (at + 1) % _TREES_IN_A_STEP == 0 or at == positions[-1]:
                logit = steps.add(f"af_logit_{at + 1}", logit)
            same = [leaf for leaf in trees[at].leaves if not trees[at].correction(leaf).changes]
            unmoved.append(_is_in(leaves[at], same) if same else "")
    bounded = dialect.clipped(logit, number(-_LARGEST_EXPONENT), number(_LARGEST_EXPONENT))
    # A round trip through the logit would move the last digits of an untouched score.
    untouched = [(" AND ".join(unmoved), "af_score")] if all(unmoved) else []
    return first(*untouched, ("", f"1 / (1 + EXP(-{bounded}))"))


def _move(cap: Cap, trees: Mapping[int, Tree], steps: Steps) -> str:
    """The capped sum of the points in a run of trees, which are given by their numbers."""
    points = [
        steps.add(
            f"af_points_{at}",
            _by_leaf(f"af_leaf_{at}", {leaf: tree.offset[leaf] for leaf in tree.leaves.tolist()}),
        )
        for at, tree in trees.items()
    ]
    low, high = number(max(cap.low, -_ENDLESS)), number(min(cap.high, _ENDLESS))
    total = f"{number(cap.base)} + ({' + '.join(points)})"
    return steps.add(f"af_move_{max(trees)}", steps.dialect.clipped(total, low, high))


def _group(wrapper: Wrapper, columns: SqlColumns) -> str:
    """A row's position among the groups, or NULL if it is in none."""
    if proxy := wrapper.proxy:
        routes = _routes(proxy.tree, proxy.features, columns)
        return first(*((when, str(proxy.group_of_node[int(leaf)])) for when, leaf in routes))
    keys = wrapper.grouping.keys
    tests: list[Mapping[str, str]] = []
    for column, labels in zip(wrapper.grouping.columns, zip(*keys, strict=True), strict=True):
        if not column.cuts:
            tests.append({each: columns.is_among(column.name, [each], labels) for each in labels})
            continue
        value, cuts = columns.number(column.name), list(map(number, column.cuts))
        inner = [f"{value} >= {low} AND {value} < {high}" for low, high in pairwise(cuts)]
        bands = [f"{value} < {cuts[0]}", *inner, f"{value} >= {cuts[-1]}"]
        tests.append(dict(zip(column.bands, bands, strict=True)))
    return first(
        *[
            (" AND ".join(test[label] for test, label in zip(tests, key, strict=True)), str(group))
            for group, key in enumerate(keys)
        ]
    )


def _routes(tree: Tree, features: Sequence[Feature], columns: SqlColumns) -> list[tuple[str, str]]:
    """Each leaf's condition and number, in an order in which the first that holds is the row's.

    The yes side comes first, so a leaf needs only the tests that it passed. Nested CASEs would be
    as short, but SQLite's parser allows few levels.
    """
    routes = []
    for position, root in enumerate(tree.roots.tolist()):
        placed = [f"af_group = {position}"] if len(tree.roots) > 1 else []
        for leaf, path in tree.paths(root):
            tests = [_test(asked, features[asked.feature], columns) for asked, yes in path if yes]
            routes.append((" AND ".join([*placed, *tests]), str(leaf)))
    return routes


def _test(question: Question, feature: Feature, columns: SqlColumns) -> str:
    """A condition that holds where the answer is yes, and is false or NULL elsewhere."""
    name, categories, tests = feature.name, feature.categories, []
    if categories is not None:
        if labels := [categories[code] for code in question.codes if code != MISSING]:
            tests.append(columns.is_among(name, labels, categories))
        if question.takes_missing:
            tests.append(columns.is_blank(name, categories))
    else:
        value = columns.date(name) if feature.date else columns.number(name)
        if question.cut < math.inf:
            cut = question.cut
            tests.append(
                columns.is_after(name, cut) if feature.date else f"{value} > {number(cut)}"
            )
        if question.takes_missing:
            tests.append(f"{value} IS NULL")
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _corrected(logit: str, tree: Tree, column: str, dialect: Dialect) -> str:
    """The logit after a tree, whose leaf is in ``column``."""
    leaves = {leaf: tree.correction(leaf) for leaf in tree.leaves.tolist()}
    rows = [each if each.changes else _UNTOUCHED for each in leaves.values()]
    alpha, offset, low, high = (
        _by_leaf(column, dict(zip(leaves, values, strict=True)))
        for values in zip(*rows, strict=True)
    )
    return f"{alpha} * {dialect.clipped(logit, low, high)} + {offset}"


def _by_leaf(column: str, values: Mapping[int, float]) -> str:
    leaves: dict[float, list[int]] = {}
    for leaf, value in values.items():
        leaves.setdefault(value, []).append(leaf)
    *others, commonest = sorted(leaves, key=lambda value: len(leaves[value]))
    cases = [(_is_in(column, leaves[value]), number(value)) for value in others]
    return first(*cases, ("", number(commonest)))


def _is_in(column: str, leaves: Sequence[int]) -> str:
    listed = ", ".join(map(str, leaves))
    return f"{column} IN ({listed})" if len(leaves) > 1 else f"{column} = {listed}"
