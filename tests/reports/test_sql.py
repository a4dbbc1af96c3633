from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from cards import scorecard
from databases import ENGINES, require, run
from exported import ADDED, applied, assert_same, cases, grid, stumps, typed
from hypothesis import given, settings
from hypothesis import strategies as st
from scored_files import ROLES, chain_wrapper, make_wrapper, scored_frame, small_wrapper

from alphafair import AlphaTree
from alphafair.cli.main import main
from alphafair.core.tree import Cap, Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.model.storage import save_wrapper
from alphafair.options import MAX_TREES
from alphafair.reports.wrapper.sql import wrapper_sql

CASES = cases()
everywhere = pytest.mark.parametrize("dialect", ENGINES)


@everywhere
@pytest.mark.parametrize("name", CASES)
def test_the_query_gives_what_apply_gives_on_text_and_on_typed_columns(name, dialect, tmp_path):
    require(dialect)
    wrapper, rows = CASES[name]
    expected = applied(wrapper, rows, tmp_path)
    assert expected["leaf"].nunique() > 1
    query = wrapper_sql(wrapper, dialect)
    for table in (rows, typed(rows)):
        found = run(query, table, dialect)
        assert list(found.columns) == [*rows.columns, "row", *ADDED]
        assert_same(found, expected)


@everywhere
@pytest.mark.parametrize(
    "name", ["scorecard", "capped chain", "chain", "points", "spellings", "bands and codes"]
)
def test_reasons_and_the_original_scale_are_those_of_apply(name, dialect, tmp_path):
    require(dialect)
    wrapper, rows = CASES[name]
    # The trees of "spellings" raise scores, which harms only where a high score is bad news.
    wrapper = replace(wrapper, fitted=replace(wrapper.fitted, adverse=name == "spellings"))
    assert_same_reasons(wrapper, rows, dialect, tmp_path)


@everywhere
def test_the_four_harshest_of_many_reasons_come_in_order(dialect, tmp_path):
    harms = np.random.default_rng(0).permutation(20) / -50 - 0.01
    lines = [
        [Node(9, question=Question(0, float(cut)), yes=1, no=2), Node(4, offset=harm), Node(5)]
        for cut, harm in enumerate(harms)
    ]
    card = scorecard(roles=replace(ROLES, score_range=(300.0, 850.0)))
    card = replace(card, trees=(card.trees[0], *(Tree.from_nodes(n, [0], Cap()) for n in lines)))
    rows = grid(score=map(str, range(600, 620)), sex=["M"], age=["0", "2", "9", "30"], job=["cook"])
    found = assert_same_reasons(card, rows, dialect, tmp_path)
    assert found["reason_4"].nunique() == 2
    unmoved = found[found["age"] == "0"]
    assert list(unmoved["fair_score"]) == list(range(600, 620))


def assert_same_reasons(wrapper, rows, dialect, folder):
    query = wrapper_sql(wrapper, dialect, reasons=True, original_scale=True)
    found = run(query, rows, dialect).sort_values("row")
    expected = applied(wrapper, rows, folder, "--reasons", "--original-scale")
    assert list(found.columns) == [*rows.columns, "row", *expected.columns]
    assert_same(found, expected)
    for name in expected.loc[:, "old_decision":]:
        cells = ([None if pd.isna(c) else c for c in each[name]] for each in (found, expected))
        assert next(cells) == next(cells)
    return found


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


@settings(max_examples=8)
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


@everywhere
def test_a_long_chain_runs_and_its_query_grows_linearly(dialect, tmp_path):
    length = MAX_TREES if dialect in ("sqlite", "postgres", "mysql") else 64

    def chain(length):
        return stumps([Feature("x")], [Question(0, float(cut)) for cut in range(length)])

    rows, longest = grid(score=["0.2", "1"], x=["-1", "17", "999"]), chain(length)
    query = wrapper_sql(longest, dialect)
    assert len(query) < 17 * len(wrapper_sql(chain(length // 16), dialect))
    assert_same(run(query, rows, dialect), applied(longest, rows, tmp_path))


@everywhere
def test_an_untouched_score_comes_back_exactly(dialect):
    rows = scored_frame().assign(sex="M", job="clerk", score=np.random.default_rng(0).random(60))
    found = run(wrapper_sql(chain_wrapper(), dialect), rows, dialect)
    assert (found["fair_score"] == found["score"]).all()


@everywhere
def test_what_apply_would_refuse_gives_null_or_an_error(dialect):
    wrapper, _ = CASES["dates"]
    days = ["01/02/2024", "0000-00-00", "2024-31-01", "2024-01-31 09:30 PM", "2024-01-31 9:30"]
    rows = pd.DataFrame({"score": [1.5] + [0.5] * 5, "day": ["2024-01-01", *days]})
    assert run(wrapper_sql(wrapper, dialect), rows, dialect)[ADDED].isna().all(axis=None)
    query, rows = wrapper_sql(small_wrapper(), dialect), scored_frame()
    words = np.resize(["pending", "12 years", "0x1", "1_0", "1e", "+", "1,5", "5%"], len(rows))
    for column in ("age", "score"):
        assert run(query, rows.assign(**{column: words}), dialect)[ADDED].isna().all(axis=None)
    with pytest.raises(Exception, match="age"):
        run(query, rows.drop(columns="age"), dialect)


@everywhere
@pytest.mark.parametrize("stale", [ADDED, ["Fair_Decision"]])
def test_an_earlier_result_is_never_taken_for_the_new_one(dialect, stale, tmp_path):
    require(dialect)
    wrapper, rows = small_wrapper(), scored_frame()
    earlier = rows.assign(**dict.fromkeys(stale, 7.0))
    if stale == ADDED or dialect not in ("postgres", "clickhouse"):  # where case tells names apart
        with pytest.raises(Exception, match=r"(?i)ambiguous"):
            run(wrapper_sql(wrapper, dialect), earlier, dialect)
    found = run(wrapper_sql(wrapper, dialect, prefix="new "), earlier, dialect)
    found = found.drop(columns=stale).rename(columns=lambda name: name.removeprefix("new "))
    assert_same(found, applied(wrapper, rows, tmp_path))


@everywhere
def test_a_32_bit_number_is_read_as_it_is_written(dialect):
    if dialect == "sqlite":
        pytest.skip("SQLite has no such type")
    wrapper = replace(stumps([Feature("x")], [Question(0, 0.3)]), threshold=0.3)
    rows = pd.DataFrame({"score": [0.3], "x": [0.3]}, dtype="float32")
    found = run(wrapper_sql(wrapper, dialect), rows, dialect)
    assert found[ADDED].values.tolist() == [[0.3, 0, 2]]


@everywhere
def test_a_number_at_a_cut_is_not_above_it(dialect, tmp_path):
    cuts = np.random.default_rng(0).lognormal(0, 9, 24)
    wrapper = stumps([Feature("x")], [Question(0, cut) for cut in cuts])
    rows = grid(score=["0.4"], x=map(repr, np.r_[cuts, np.nextafter(cuts, np.inf)].tolist()))
    expected = applied(wrapper, rows, tmp_path)
    for table in (rows, typed(rows)):
        assert_same(run(wrapper_sql(wrapper, dialect), table, dialect), expected)


@everywhere
def test_rare_spaces_give_the_right_leaf_or_null(dialect, tmp_path):
    wrapper = stumps([Feature("job", ("night nurse",))], [category_question(0, [0])])
    spaces = [*filter(str.isspace, map(chr, range(0x3001))), " " * 9]
    rows = grid(score=["0.4"], job=[f"night{each}nurse{each}" for each in spaces])
    leaves = run(wrapper_sql(wrapper, dialect), rows, dialect)["leaf"]
    assert set(leaves.dropna() if dialect == "sqlite" else leaves) == {1}


@everywhere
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
    assert main(["export", path, "--dialect", "PostgreSQL", "--table", "risk.people"]) == 0
    assert capsys.readouterr().out == wrapper_sql(chain_wrapper(), "postgres", "risk.people") + "\n"
    assert main(["export", path, "--prefix", "new_", "--reasons", "--original-scale"]) == 0
    assert run(capsys.readouterr().out, scored_frame(), "duckdb").columns[-1] == "new_reason_4"
    for dialect in ("excel", "trino", "oracle", "tsql", "dax", "prql", "tableau"):
        assert main(["export", path, "--dialect", dialect]) == 2
        assert "choose from" in capsys.readouterr().err
