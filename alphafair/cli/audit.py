"""`alphafair audit`: measure the gaps in a file of scores, or check a repair on new rows."""

import argparse

from alphafair.cli.options import add_analysis_arguments, keywords_of, print_result

LIMIT_BROKEN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair audit scores.csv --score score --label y --group age:25"
    add_analysis_arguments(parser, "audit")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.audit import LimitBrokenError, audit

    try:
        result, code = audit(arguments.file, **keywords_of("audit", arguments)), 0
    except LimitBrokenError as broken:
        result, code = broken.result, LIMIT_BROKEN
    print_result(result, arguments.json, arguments.report)
    return code
