"""`alphafair fit`: fit a wrapper that repairs a gap, and judge it on held-out rows."""

import argparse

from alphafair.cli.options import add_analysis_arguments, keywords_of, print_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: alphafair fit scores.csv --score score --label y --group age:25 "
        "--criterion eoo --output wrapper.json"
    )
    parser.add_argument("--output", metavar="W.json", required=True, help="The wrapper's file.")
    add_analysis_arguments(parser, "fit")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.repair import repair

    result = repair(arguments.file, output=arguments.output, **keywords_of("fit", arguments))
    print_result(result, arguments.json, arguments.output, arguments.report)
    return 0
