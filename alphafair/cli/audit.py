"""`alphafair audit`: measure the gaps in a file of scores, or check a repair on new rows."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphafair.atomic import is_stdout
from alphafair.cli.options import add_column_arguments, input_keywords, number_list

if TYPE_CHECKING:
    from alphafair.workflow.result import AuditResult

LIMIT_BROKEN = 3
_AUDIT_OPTIONS = ("wrapper", "keep_unknown", "criterion", "tolerance", "min_ratio", "strict")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair audit scores.csv --score score --label y --group age:25"
    add_column_arguments(parser, auditing=True)
    repair = parser.add_argument_group("checking a repair")
    repair.add_argument(
        "--wrapper",
        metavar="W.json",
        help="compare the scores before and after this wrapper; the columns default to its own",
    )
    repair.add_argument(
        "--keep-unknown",
        action="store_true",
        help="audit groups that the wrapper does not know, with their scores unchanged",
    )
    limits = parser.add_argument_group("limits to judge by (with --wrapper, its own by default)")
    limits.add_argument(
        "--criterion",
        metavar="NAME",
        action="append",
        help="eoo, fpr, equalized_odds, selection_rate, sp or impact_ratio; repeatable",
    )
    limits.add_argument(
        "--tolerance",
        metavar="GAP",
        action="extend",
        type=number_list,
        help="the gap allowed: one for all, or one for each criterion (default: 0.02)",
    )
    limits.add_argument(
        "--min-ratio",
        metavar="RATIO",
        type=float,
        help="the lowest impact ratio allowed, such as 0.8",
    )
    limits.add_argument(
        "--strict",
        action="store_true",
        help=f"exit {LIMIT_BROKEN} if a limit is clearly broken, or the repair no longer holds",
    )
    add_output_arguments(parser)


def add_output_arguments(parser: argparse.ArgumentParser, *, wrapper: bool = False) -> None:
    options = parser.add_argument_group("output")
    if wrapper:
        options.add_argument("--output", metavar="W.json", required=True, help="the wrapper's file")
    options.add_argument("--json", action="store_true", help="print one JSON object, not text")
    options.add_argument(
        "--report", metavar="OUT.html", type=_page_name, help="also write a page for an auditor"
    )
    options.add_argument("--owner", metavar="NAME", help="for the page: who answers for the scores")
    options.add_argument("--purpose", metavar="TEXT", help="for the page: what they are used for")


def page_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("report", "owner", "purpose")}


def _page_name(name: str) -> str:
    if Path(name).suffix.lower() not in (".html", ".htm") and not is_stdout(name):
        raise argparse.ArgumentTypeError(
            f"the page is HTML, so end {name!r} in .html (a browser prints it to PDF)"
        )
    return name


def print_result(result: "AuditResult", as_json: bool, *written: str | None) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        names = " and ".join(filter(None, written))
        print(f"{result}\n\nWrote {names}." if names else result)


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.audit import LimitBrokenError, audit

    options = {name: getattr(arguments, name) for name in _AUDIT_OPTIONS} | page_keywords(arguments)
    try:
        result, code = audit(arguments.file, **options, **input_keywords(arguments)), 0
    except LimitBrokenError as broken:
        result, code = broken.result, LIMIT_BROKEN
    print_result(result, arguments.json, arguments.report)
    return code
