import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from exported import ADDED, applied, assert_same, cases, grid, stumps, typed
from hypothesis import given, settings
from hypothesis import strategies as st
from scored_files import chain_wrapper, make_wrapper, scored_frame, small_wrapper

from alphafair import AlphaTree
from alphafair.cli.main import main
from alphafair.core.tree import Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.model.storage import save_wrapper
from alphafair.options import MAX_TREES
from alphafair.reports.wrapper.sql import wrapper_sql

CASES = cases()
both_databases = pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])


def run(query, rows, dialect, table="scores"):
    rows = rows.assign(row=range(len(rows)))
    if dialect == "duckdb":
        with duckdb.connect() as database:
            found = database.register(table, rows).sql(query).df()
    else:
        with closing(sqlite3.connect(":memory:")) as database:
            rows.to_sql(table, database, index=False)
            found = pd.read_sql(query, database)
    assert list(found.columns) == [*rows.columns, *ADDED]
    return found


@pytest.mark.parametrize("name", CASES)
def test_the_query_gives_what_apply_gives_on_text_and_on_typed_columns(name, tmp_path):
    wrapper, rows = CASES[name]
    expected = applied(wrapper, rows, tmp_path)
    assert expected["leaf"].nunique() > 1
    for dialect in ("duckdb", "sqlite"):
        query = wrapper_sql(wrapper, dialect)
        assert_same(run(query, rows, dialect), expected)
        assert_same(run(query, typed(rows), dialect), expected)


questions = st.one_of(
    st.builds(Question, st.just(0), st.sampled_from([-1, 0.1, 2.5]), missing_yes=st.booleans()),
    st.just(Question(0, np.inf, missing_yes=True)),
    st.builds(category_question, st.just(1), st.sets(st.integers(-1, 2), min_size=1)),
)


@st.composite
def trees(draw):
    nodes = [Node(1) for _ in range(draw(st.integers(1, 2)))]
    roots = range(len(nodes))
    for position, node in enumerate(nodes):
        if position < 6 and draw(st.booleans()):
            node.question, node.yes, node.no = draw(questions), len(nodes), len(nodes) + 1
            nodes += [Node(1), Node(1)]
        elif draw(st.integers(0, 3)):
            node.alpha = draw(st.sampled_from([-1.5, 0.0, 0.31, 1.0, 60.0]))
            node.offset = draw(st.sampled_from([-3.3, 0.0, 0.77]))
            node.low, node.high = draw(st.sampled_from([(-20.0, 20.0), (-1.0, 0.5)]))
    return Tree.from_nodes(nodes, roots)


@settings(max_examples=15)
@given(st.lists(trees(), min_size=1, max_size=4))
def test_any_chains_query_gives_what_apply_gives(tmp_path_factory, chain):
    features = [Feature("x"), Feature("kind", ("a", "o'b", "7"))]
    wrapper = replace(make_wrapper([Node(1), Node(1)], [0, 1], features), trees=tuple(chain))
    rows = grid(
        score=["0", "0.3", "1"],
        sex=["F", "m", "X"],
        x=["-1", "0.1", "1", "3", None],
        kind=["A", "o'b", "7.0", "new", None],
    )
    expected = applied(wrapper, rows, tmp_path_factory.mktemp("chain"))
    for dialect in ("duckdb", "sqlite"):
        assert_same(run(wrapper_sql(wrapper, dialect), rows, dialect), expected)


@pytest.mark.parametrize(("dialect", "length"), [("duckdb", 64), ("sqlite", MAX_TREES)])
def test_a_long_chain_runs_and_its_query_grows_linearly(dialect, length, tmp_path):
    def chain(length):
        return stumps([Feature("x")], [Question(0, float(cut)) for cut in range(length)])

    rows, longest = grid(score=["0.2", "1"], x=["-1", "17", "999"]), chain(length)
    query = wrapper_sql(longest, dialect)
    assert len(query) < 17 * len(wrapper_sql(chain(length // 16), dialect))
    assert_same(run(query, rows, dialect), applied(longest, rows, tmp_path))


@both_databases
def test_an_untouched_score_comes_back_exactly(dialect):
    rows = scored_frame().assign(sex="M", job="clerk", score=np.random.default_rng(0).random(60))
    found = run(wrapper_sql(chain_wrapper(), dialect), rows, dialect)
    assert (found["fair_score"] == found["score"]).all()


@both_databases
def test_what_apply_would_refuse_gives_null_or_an_error(dialect):
    wrapper, _ = CASES["dates"]
    rows = pd.DataFrame({"score": [1.5, 0.5], "day": ["2024-01-01", "01/02/2024"]})
    assert run(wrapper_sql(wrapper, dialect), rows, dialect)[ADDED].isna().all(axis=None)
    query, rows = wrapper_sql(small_wrapper(), dialect), scored_frame()
    if dialect == "sqlite":  # it would read the word as 0
        assert run(query, rows.assign(age="old"), dialect)[ADDED].isna().all(axis=None)
    with pytest.raises((duckdb.Error, pd.errors.DatabaseError), match="age"):
        run(query, rows.drop(columns="age"), dialect)


@both_databases
@pytest.mark.parametrize("table", ["step_1", "my scores", 'a"b; DROP TABLE c'])
def test_any_name_of_a_table_stays_a_name(dialect, table):
    assert (
        len(run(wrapper_sql(small_wrapper(), dialect, table), scored_frame(), dialect, table)) == 60
    )


def test_a_tree_fitted_in_python_is_exported():
    rows = scored_frame(2000).rename(columns={"score": "p"})
    X = rows[["age", "job", "sex"]]
    tree = AlphaTree("sp", tolerance=0, sensitive="sex").fit(X, rows.y, scores=rows.p)
    found = run(tree.to_sql(table="main.people", score="p"), rows, "duckdb", "people")
    assert found["fair_score"].to_numpy() == pytest.approx(tree.transform(X, scores=rows.p))


def test_the_command_prints_one_select_and_names_a_mistake(tmp_path, capsys):
    path = str(tmp_path / "w.json")
    save_wrapper(chain_wrapper(), path)
    for dialect in ("postgres", "spark", "snowflake", "bigquery", "mysql"):
        assert main(["export", path, "--dialect", dialect, "--table", "risk.people"]) == 0
        text = capsys.readouterr().out
        (query,) = sqlglot.parse(text, dialect)
        assert query.named_selects[-3:] == ADDED
        assert "FROM risk.people AS t" in text
    assert main(["export", path, "--dialect", "excel"]) == 2
    assert "choose from" in capsys.readouterr().err
