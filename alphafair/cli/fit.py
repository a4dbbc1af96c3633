"""`alphafair fit`: fit a wrapper that repairs a gap, and judge it on held-out rows."""

import argparse
from typing import Any

from alphafair.cli.audit import add_output_arguments, page_keywords, print_result
from alphafair.cli.options import add_column_arguments, input_keywords, number_list

_REPAIR_OPTIONS = (
    *("criterion", "tolerance", "min_ratio", "method", "iterations"),
    *("trees", "blind", "proxy", "force"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: alphafair fit scores.csv --score score --label y --group age:25 "
        "--criterion eoo --output wrapper.json"
    )
    add_column_arguments(parser)
    add_repair_arguments(parser)
    add_output_arguments(parser, wrapper=True)


def add_repair_arguments(parser: argparse.ArgumentParser, *, menu: bool = False) -> None:
    """For a ``menu``, the limits are those of its tightest repair."""
    repair = parser.add_argument_group("the repairs" if menu else "the repair")
    where = " by the tightest repair" * menu
    repair.add_argument(
        "--criterion",
        metavar="NAME",
        required=True,
        action="append",
        help="the gap to close: eoo (true-positive rate), fpr (false-positive rate), "
        "equalized_odds (both), selection_rate or sp (mean score); or impact_ratio. Several, "
        "repeated or with commas, hold at once"
        + ". To mend probabilities: calibration, or cvar (the worst groups' log-loss)"
        * (not menu),
    )
    repair.add_argument(
        "--tolerance",
        metavar="GAP",
        action="extend",
        type=number_list,
        help=f"the gap allowed{where}: one for all, or one for each criterion "
        f"(default: {0.01 if menu else 0.02})",
    )
    repair.add_argument(
        "--min-ratio",
        metavar="RATIO",
        type=float,
        help=f"the lowest impact_ratio allowed{where} (default: {0.95 if menu else 0.8})",
    )
    if not menu:
        repair.add_argument(
            "--method",
            default="guarded",
            type=str.lower,
            choices=["guarded", "conservative", "audacious"],
            help="the last two are the paper's, with its own tolerances (default: guarded)",
        )
    for option, meaning in {
        "--features": "columns that the tree may test, or all (default: one leaf per group)",
        "--ignore": "columns to leave out of --features all",
        "--categorical": "features whose numbers are codes",
    }.items():
        repair.add_argument(option, metavar="A,B", action="append", help=meaning)
    repair.add_argument(
        "--iterations",
        metavar="N",
        type=int,
        help="most steps of growth in a tree (default: 32; in a chain, 8)",
    )
    repair.add_argument(
        "--trees", metavar="N", type=int, default=1, help="a chain of at most N small trees"
    )
    repair.add_argument(
        "--blind",
        action="store_true",
        help="use the groups for fitting only: the wrapper neither reads nor predicts them",
    )
    repair.add_argument(
        "--proxy",
        action="store_true",
        help="predict the group from the features, to apply without it; see also --blind",
    )
    repair.add_argument(
        "--force",
        action="store_true",
        help="repair even a gap that is within the tolerance or chance, whatever the verdict",
    )


def repair_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in vars(arguments).items() if name in _REPAIR_OPTIONS}


def main(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.repair import repair

    options = repair_keywords(arguments) | input_keywords(arguments) | page_keywords(arguments)
    result = repair(arguments.file, output=arguments.output, **options)
    print_result(result, arguments.json, arguments.output, arguments.report)
    return 0
