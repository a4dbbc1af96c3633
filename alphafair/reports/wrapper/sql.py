"""A wrapper as one SELECT, which gives what `apply` gives.

The query is a list of steps, each of which adds columns: the inputs, the group, the leaves, and
the logit after every few trees. A tree names the logit before it only once, so that the query stays
linear in the chain even where a database writes the steps into each other.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise

import sqlglot
from sqlglot import exp

from alphafair.core.sample import MISSING
from alphafair.core.tree import Correction, Question, Tree
from alphafair.data.features import Feature
from alphafair.errors import AlphaFairError, require_choice
from alphafair.model.wrapper import Wrapper
from alphafair.reports.wrapper.sql_columns import SqlColumns, number

# How a dialect leaves the steps' columns out of the result. In any other, they stay in it.
_BY_EXCEPT = ("duckdb", "spark", "databricks", "snowflake", "bigquery", "clickhouse")
_BY_SUBQUERY = ("sqlite", "postgres")
# Stands for the infinite logit of a score of 0 or 1, and is beyond every leaf's clip.
_ENDLESS = 1e99
_UNTOUCHED = Correction(low=-_ENDLESS, high=_ENDLESS)
# PostgreSQL's EXP fails beyond about 709.
_LARGEST_EXPONENT = 700
# DuckDB is slow to plan many steps, and SQLite cannot parse a deeply nested one.
_TREES_IN_A_STEP = 6

Step = dict[str, str]


def wrapper_sql(
    wrapper: Wrapper,
    dialect: str = "duckdb",
    table: str = "scores",
    score: str | None = None,
    score_range: tuple[float, float] | None = None,
) -> str:
    """Write a SELECT of a table's columns, ``fair_score``, ``fair_decision`` and ``leaf``.

    All three are NULL for a row that `apply` would refuse, such as one of an unknown group.

    Parameters
    ----------
    dialect
        One of sqlglot's.
    table
        The table or view, perhaps with its schema.
    score, score_range
        The score's column and scale. By default the wrapper's own, or else "score" from 0 to 1.
    """
    dialect = {"postgresql": "postgres"}.get(dialect.lower(), dialect.lower())
    require_choice("dialect", dialect, [each.value for each in sqlglot.Dialects if each.value])
    roles = wrapper.columns
    columns = SqlColumns(roles.missing if roles else (), lenient_casts=dialect == "sqlite")
    raw = columns.number(score or (roles.score if roles else "score"))
    scale = score_range or (roles and roles.score_range) or (0.0, 1.0)
    steps = _steps(wrapper, columns, raw, scale)
    query = sqlglot.parse_one(_assembled(steps, _results(wrapper), dialect))
    for source in query.find_all(exp.Table):
        if source.alias == "t":
            source.replace(exp.alias_(_table(table, dialect), "t", table=True))
    # Keep each dialect's own handling of NULL in LEAST and GREATEST. No result depends on it, and
    # sqlglot would repeat the arguments to emulate another.
    native = (
        dialect != "sqlite" and sqlglot.Dialect.get_or_raise(dialect).LEAST_GREATEST_IGNORES_NULLS
    )
    for call in query.find_all(exp.Least, exp.Greatest):
        call.set("ignore_nulls", native)
    return query.sql(dialect, pretty=True, copy=False, max_text_width=120)


def _table(name: str, dialect: str) -> exp.Table:
    """A name in the dialect's own spelling, such as risk.scores. Anything else is put in quotes."""
    if not name.strip():
        raise AlphaFairError("The table's name is empty. Name the table that holds the scores.")
    try:
        parts = sqlglot.parse_one(name, into=exp.Table, dialect=dialect).parts
    except sqlglot.errors.SqlglotError:
        parts = []
    if not 0 < len(parts) <= 3 or ".".join(part.sql(dialect) for part in parts) != name:
        parts = [exp.to_identifier(name, quoted=True)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))


def _assembled(steps: Sequence[Step], results: Step, dialect: str) -> str:
    # An OFFSET keeps these databases from computing a step's column again wherever it is used.
    fence = " OFFSET 0" if dialect in _BY_SUBQUERY else ""

    def chained(first: str) -> str:
        later = [
            f"step_{at + 1} AS (SELECT *, {_listed(step)} FROM step_{at}{fence})"
            for at, step in enumerate(steps[1:], 1)
        ]
        return ", ".join([f"WITH step_1 AS ({first}{fence})", *later])

    last, inputs = f"step_{len(steps)}", _listed(steps[0])
    if dialect in _BY_SUBQUERY:
        work = chained(f"SELECT {inputs}")
        each = {name: f"({work} SELECT {value} FROM {last})" for name, value in results.items()}
        return f"SELECT t.*, {_listed(each)} FROM scores AS t"
    helpers = ", ".join(name for step in steps for name in step)
    kept = f"* EXCEPT ({helpers})" if dialect in _BY_EXCEPT else "*"
    work = chained(f"SELECT t.*, {inputs} FROM scores AS t")
    return f"{work} SELECT {kept}, {_listed(results)} FROM {last}"


def _listed(step: Step) -> str:
    return ", ".join(f"{value} AS {name}" for name, value in step.items())


def _steps(
    wrapper: Wrapper, columns: SqlColumns, raw: str, scale: tuple[float, float]
) -> list[Step]:
    """af_group is NULL for a row that cannot be scored, and then so is every leaf."""
    group = _group(wrapper, columns)
    leaves = {
        f"af_leaf_{at}": _first(_routes(tree, wrapper.features, columns, "af_group"))
        for at, tree in enumerate(wrapper.trees, 1)
    }
    low, high = map(number, scale)
    usable = f"{raw} BETWEEN {low} AND {high}"
    inputs = dict(columns.definitions)
    if columns.unreadable:
        inputs["af_unreadable"] = _first([(wrong, "1") for wrong in columns.unreadable])
        usable += " AND af_unreadable IS NULL"
    score = raw if scale == (0, 1) else f"({raw} - {low}) / {number(scale[1] - scale[0])}"
    logit = (
        f"CASE WHEN af_score <= 0 THEN {number(-_ENDLESS)} WHEN af_score >= 1 "
        f"THEN {number(_ENDLESS)} ELSE LN(af_score / (1 - af_score)) END"
    )
    steps = [
        inputs,
        {"af_score": score, "af_group": f"CASE WHEN {usable} THEN {group} END"},
        {**leaves, "af_logit_0": logit},
    ]
    logit = "af_logit_0"
    for at, tree in enumerate(wrapper.trees, 1):
        logit = _corrected(logit, tree, f"af_leaf_{at}")
        if at % _TREES_IN_A_STEP == 0 or at == len(leaves):
            steps.append({f"af_logit_{at}": logit})
            logit = f"af_logit_{at}"
    bounded = _clipped(logit, str(-_LARGEST_EXPONENT), str(_LARGEST_EXPONENT))
    cases = [("af_group IS NULL", "NULL"), *_untouched(wrapper), ("", f"1 / (1 + EXP(-{bounded}))")]
    return [*steps, {"af_fair": _first(cases)}]


def _results(wrapper: Wrapper) -> Step:
    leaves = [f"af_leaf_{at}" for at in range(1, len(wrapper.trees) + 1)]
    texts = [f"CAST({leaf} AS TEXT)" for leaf in leaves]
    # In brackets of 16, since SQLite limits an expression's depth.
    parts = [" || '-' || ".join(texts[at : at + 16]) for at in range(0, len(texts), 16)]
    joined = " || '-' || ".join(f"({part})" for part in parts)
    selected = f"af_fair > {number(wrapper.threshold)}"
    return {
        "fair_score": "af_fair",
        "fair_decision": _first([("af_group IS NULL", "NULL"), (selected, "1"), ("", "0")]),
        "leaf": joined if len(leaves) > 1 else leaves[0],
    }


def _first(cases: Sequence[tuple[str, str]]) -> str:
    """The value of the first condition that holds. An empty one always does, and comes last."""
    if not cases[0][0]:
        return cases[0][1]
    parts = (f"WHEN {when} THEN {value}" if when else f"ELSE {value}" for when, value in cases)
    return f"CASE {' '.join(parts)} END"


def _group(wrapper: Wrapper, columns: SqlColumns) -> str:
    """A row's position among the groups, or NULL if it is in none."""
    if proxy := wrapper.proxy:
        routes = _routes(proxy.tree, proxy.features, columns)
        return _first([(when, str(proxy.group_of_node[int(leaf)])) for when, leaf in routes])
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
    return _first(
        [
            (" AND ".join(test[label] for test, label in zip(tests, key, strict=True)), str(group))
            for group, key in enumerate(keys)
        ]
    )


def _routes(
    tree: Tree, features: Sequence[Feature], columns: SqlColumns, group: str | None = None
) -> list[tuple[str, str]]:
    """Each leaf's condition and number, in an order in which the first that holds is the row's.

    The yes side comes first, so a leaf needs only the tests that it passed. Nested CASEs would be
    as short, but SQLite's parser allows few levels.
    """
    routes = []
    for position, root in enumerate(tree.roots.tolist()):
        placed = f"{group} = {position}" if len(tree.roots) > 1 else f"{group} >= 0"
        for leaf, path in tree.paths(root):
            tests = [_test(asked, features[asked.feature], columns) for asked, yes in path if yes]
            routes.append((" AND ".join([placed, *tests] if group else tests), str(leaf)))
    return routes


def _test(question: Question, feature: Feature, columns: SqlColumns) -> str:
    """A condition that holds where the answer is yes, and is false or NULL elsewhere."""
    name, categories, tests = feature.name, feature.categories, []
    if categories is not None:
        if labels := [categories[code] for code in question.codes if code != MISSING]:
            tests.append(columns.is_among(name, labels, categories))
        if question.takes_missing:
            tests.append(f"{columns.category(name, categories)} IS NULL")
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


def _corrected(logit: str, tree: Tree, column: str) -> str:
    """The logit after a tree, whose leaf is in ``column``."""
    leaves = {leaf: tree.correction(leaf) for leaf in tree.leaves.tolist()}
    rows = [each if each.changes else _UNTOUCHED for each in leaves.values()]
    alpha, offset, low, high = (
        _by_leaf(column, dict(zip(leaves, values, strict=True)))
        for values in zip(*rows, strict=True)
    )
    return f"{alpha} * {_clipped(logit, low, high)} + {offset}"


def _by_leaf(column: str, values: Mapping[int, float]) -> str:
    leaves: dict[float, list[str]] = {}
    for leaf, value in values.items():
        leaves.setdefault(value, []).append(str(leaf))
    *others, commonest = sorted(leaves, key=lambda value: len(leaves[value]))
    cases = [(f"{column} IN ({', '.join(leaves[value])})", number(value)) for value in others]
    return _first([*cases, ("", number(commonest))])


def _clipped(value: str, low: str, high: str) -> str:
    return f"LEAST(GREATEST({value}, {low}), {high})"


def _untouched(wrapper: Wrapper) -> list[tuple[str, str]]:
    """The case of a score that meets only leaves that change nothing, if there can be one."""
    tests = []
    for at, tree in enumerate(wrapper.trees, 1):
        leaves = [str(leaf) for leaf in tree.leaves if not tree.correction(leaf).changes]
        if not leaves:
            return []
        tests.append(f"af_leaf_{at} IN ({', '.join(leaves)})")
    return [(" AND ".join(tests), "af_score")]
