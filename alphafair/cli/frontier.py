"""`alphafair frontier`: a menu of repairs, from none to the tightest."""

import argparse
from pathlib import Path

from alphafair.cli.options import add_analysis_arguments, keywords_of, print_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: alphafair frontier scores.csv --score score --label y --group sex "
        "--criterion impact_ratio --blind --features all --output menu"
    )
    parser.add_argument(
        "--output",
        metavar="DIR",
        required=True,
        help="A folder for frontier.csv, a plot, a page and the wrappers.",
    )
    add_analysis_arguments(parser, "frontier")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.frontier import frontier

    folder = Path(arguments.output).expanduser()
    result = frontier(arguments.file, output=folder, **keywords_of("frontier", arguments))
    written = f"{folder / 'frontier.html'}, and beside it the table, the plot and the wrappers"
    print_result(result, arguments.json, written)
    return 0
