"""Wrappers with awkward rows, and what `apply` makes of them, to check their SQL against."""

import itertools
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd
from cards import capped_chain, scorecard
from scored_files import ROLES, chain_wrapper, clerks_are_men, make_wrapper, small_wrapper

from alphafair.cli.main import main
from alphafair.core.tree import Cap, Node, Question, Tree, category_question
from alphafair.data.features import Feature
from alphafair.data.grouping import GroupColumn, Grouping
from alphafair.model.storage import load_wrapper, save_wrapper

SAMPLES = Path(__file__).parent / "samples"
ODD = 'it\'s "odd" `%\\ ;--'
ADDED = ["fair_score", "fair_decision", "leaf"]


def grid(**columns):
    """Every combination of the cells, as text."""
    return pd.DataFrame(itertools.product(*columns.values()), columns=list(columns), dtype=object)


def stumps(features, questions):
    """A chain with a tree for each question."""
    nodes = [[Node(9, question=q, yes=1, no=2), Node(4, 0.9, 0.3), Node(5)] for q in questions]
    trees = tuple(Tree.from_nodes(each, [0]) for each in nodes)
    return replace(
        make_wrapper([Node(9)], [0], features), trees=trees, grouping=Grouping((), ((),))
    )


def cases():
    """By name: a wrapper, and rows whose cells are text or None."""
    people = grid(
        score=["0", "1", "0.5", "0.1234567890123", "0.9", "1e-12", None],
        sex=["F", " f", "M", "X", None],
        age=["30", "30.5", "46", None, "NA", "?"],
        job=["cook", "COOK ", "MÉDECIN", "médecin", "clerk", "pilot", None, "?"],
    )
    points = people.assign(
        score=np.resize(["300", "850", "575", "576", "-1", "412", "700"], len(people))
    )
    old = grid(
        score=["0", "80", "100"],
        age=["20", "25", "24.99", None],
        hours=["50", "39.5", "10", None],
        job=["Nurse", "smith", None],
        start=["2024-01-15", "2024-01-16", "2024-01-15 12:00:01", None],
    )
    labels = (ODD, "New York", "1", "38", "-0.5", "Straße")
    spelled = [ODD, ODD.upper(), "new  york", "1.00", "true", "038", "-.5x", "-0.50", "380"]
    words = (
        "night nurse",
        "İzmir",
        "izmir",
        "ılık",
        "ΝΟΣΟΚΌΜΟΣ",
        "Belén",
        "Belen",
        "Nan",
        "office",
        "Медсестра",
        "${env:x} 😀",
    )
    ways = (str, str.upper, str.lower, str.title, lambda word: normalize("NFD", word))
    written = [way(word) for word in words for way in ways]
    written += ["night\nnurse", "night \r\nnurse\t", "\xa0Belen", "ilik", "Bèlen", "Ofﬁce", "#REF!"]
    cuts = [20240131.0, 20240150.0, 20240229.093, 20235665.5]
    days = [
        "2024-01-31",
        "2024-01-31T00:00:01",
        "2024-02-01",
        "2024-02-29 09:30:00.5",
        "2023-12-31",
    ]
    crossed = Grouping(
        (GroupColumn("age", (30, 45)), GroupColumn(ODD)),
        (("age < 30", "0"), ("30 ≤ age < 45", "1"), ("age ≥ 45", "1")),
    )
    return {
        "one tree": (small_wrapper(), people),
        "chain": (chain_wrapper(), people),
        "blind": (chain_wrapper(blind=True), people),
        "proxy": (replace(chain_wrapper(), proxy=clerks_are_men()), people),
        "points": (
            small_wrapper(
                roles=replace(ROLES, score_range=(300.0, 850.0), missing=("-1", "46", "Cook"))
            ),
            points,
        ),
        "format 1": (load_wrapper(SAMPLES / "wrapper_v1.json"), old),
        "format 1 with a proxy": (
            load_wrapper(SAMPLES / "wrapper_v1_proxy.json"),
            old.assign(score="0.6"),
        ),
        "spellings": (
            stumps([Feature(ODD, labels)], [category_question(0, [c, c - 1]) for c in range(6)]),
            grid(score=["0.4"], **{ODD: [*spelled, "STRASSE", "straße", "1.2.3", None]}),
        ),
        "languages": (
            stumps(
                [Feature("job", words)], [category_question(0, [c]) for c in range(-1, len(words))]
            ),
            grid(score=["0.4"], job=written),
        ),
        "codes": (
            stumps([Feature("job", ("10", "20"))], [category_question(0, [c]) for c in (-1, 0, 1)]),
            grid(score=["0.4"], job=["10", "20.0", "10\t", "30", "100", "?", None]),
        ),
        "scorecard": (scorecard(), people),
        "only help": (scorecard(Cap(0.1, 0.0)), people),
        "capped chain": (capped_chain(), people),
        "dates": (
            stumps(
                [Feature("day", date=True)], [Question(0, c, missing_yes=c % 2 > 0) for c in cuts]
            ),
            grid(score=["0.4"], day=[*days, "2024-02-29 09:30:01", None]),
        ),
        "bands and codes": (
            replace(
                make_wrapper([Node(1, 1.0, at) for at in range(3)], range(3)), grouping=crossed
            ),
            grid(score=["0.4"], age=["29", "30", "45", None], **{ODD: ["0", "1.0", "True", "2"]}),
        ),
    }


def typed(rows):
    """The rows with numbers and dates as such, where a column holds nothing else."""
    rows = rows.replace(["NA", "?"], None)
    for name, cells in rows.items():
        numbers = pd.to_numeric(cells, errors="coerce")
        if numbers.count() == cells.count():
            rows[name] = cells.astype(float)
        elif name in ("day", "start"):
            rows[name] = pd.to_datetime(cells, format="ISO8601")
    return rows


def applied(wrapper, rows, folder, *options):
    """What the command writes, with blanks for the rows that it leaves unchanged as unknown."""
    paths = [str(folder / name) for name in ("w.json", "in.csv", "out.csv")]
    save_wrapper(wrapper, paths[0])
    rows.assign(row=range(len(rows))).to_csv(paths[1], index=False)
    assert main(["apply", *paths[:2], "--output", paths[2], "--keep-unknown", *options]) == 0
    result = pd.read_csv(paths[2], dtype={"leaf": str}).loc[:, "fair_score":]
    return result.where(result["leaf"] != "-1")


def assert_same(found, expected):
    found = found.sort_values("row")
    leaves = [None if pd.isna(leaf) else str(leaf).removesuffix(".0") for leaf in found["leaf"]]
    assert leaves == [None if pd.isna(leaf) else leaf for leaf in expected["leaf"]]
    numbers = found[ADDED[:2]].astype(float).to_numpy()
    np.testing.assert_allclose(
        numbers, expected[ADDED[:2]].to_numpy(float), rtol=1e-11, atol=1e-300
    )
