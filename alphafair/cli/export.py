"""`alphafair export`: a wrapper as one SQL SELECT."""

import argparse
import io
import sys

from alphafair.cli.options import add_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: alphafair export w.json --dialect postgres --table risk.scores"
    parser.add_argument("wrapper", metavar="W.json", help="a wrapper from `fit`, a run or Python")
    query = parser.add_argument_group("the query")
    query.add_argument(
        "--dialect",
        default="duckdb",
        help="duckdb (the default), sqlite, postgres, spark, or another of sqlglot's",
    )
    query.add_argument("--table", default="scores", help="the table or view (default: scores)")
    add_options(parser, "export")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.reports.export.sql import wrapper_sql

    options = (arguments.dialect, arguments.table, arguments.score, arguments.score_range)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # In a narrower encoding, a category's letters would become escapes, and match no row.
        sys.stdout.reconfigure(encoding="utf-8")
    print(wrapper_sql(load_wrapper(arguments.wrapper), *options))
    return 0
