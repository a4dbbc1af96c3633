"""`alphafair frontier`: a menu of repairs, from none to the tightest."""

import argparse
from pathlib import Path

from alphafair.cli.audit import print_result
from alphafair.cli.fit import add_repair_arguments, repair_keywords
from alphafair.cli.options import add_column_arguments, input_keywords


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: alphafair frontier scores.csv --score score --label y --group sex "
        "--criterion impact_ratio --blind --features all --output menu"
    )
    add_column_arguments(parser)
    add_repair_arguments(parser, menu=True)
    options = parser.add_argument_group("output")
    options.add_argument(
        "--output",
        metavar="DIR",
        required=True,
        help="a folder for frontier.csv, a plot, a page and the wrappers",
    )
    options.add_argument("--json", action="store_true", help="print one JSON object, not text")
    options.add_argument("--owner", metavar="NAME", help="for the page: who answers for the scores")
    options.add_argument("--purpose", metavar="TEXT", help="for the page: what they are used for")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.frontier import frontier

    options = repair_keywords(arguments) | input_keywords(arguments)
    folder = Path(arguments.output).expanduser()
    result = frontier(
        arguments.file, output=folder, owner=arguments.owner, purpose=arguments.purpose, **options
    )
    print_result(
        result,
        arguments.json,
        f"{folder / 'frontier.html'}, and beside it the table, the plot and the wrappers",
    )
    return 0
