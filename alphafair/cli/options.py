"""The options that the commands on a user's file share. Nothing heavy is imported here."""

import argparse
import math
from typing import Any

_INPUT_OPTIONS = (
    *("score", "label", "decision", "group", "each", "reference", "positive", "weight", "id", "by"),
    *("missing", "score_range", "threshold", "select", "costs", "adverse", "drop_blanks"),
    *("features", "ignore", "categorical", "encoding", "sheet", "decimal", "dates"),
)


def input_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those of a command's options that say how to read its file, as keywords."""
    return {name: value for name, value in vars(arguments).items() if name in _INPUT_OPTIONS}


def add_column_arguments(parser: argparse.ArgumentParser, *, auditing: bool = False) -> None:
    """Add FILE and what `inputs.read_inputs` takes. An audit also has --decision and --by."""
    parser.add_argument(
        "file", metavar="FILE", help="CSV or TSV (also compressed), Parquet or xlsx"
    )
    columns = parser.add_argument_group("columns")
    add_score_arguments(columns)
    columns.add_argument("--label", metavar="COL", help="the true outcome, if it is known")
    if auditing:
        columns.add_argument("--decision", metavar="COL", help="the decisions actually made")
        columns.add_argument(
            "--by", metavar="COL", help="a result for each period; dates go by month"
        )
    columns.add_argument(
        "--group",
        metavar="COL[:CUT,CUT]",
        action="append",
        help="a sensitive column; age:25 makes bands; several intersect",
    )
    columns.add_argument(
        "--each",
        metavar="COL[:CUT,CUT]",
        action="append",
        help="a sensitive column that is taken on its own; repeatable",
    )
    columns.add_argument(
        "--reference",
        metavar="COL=VALUE",
        action="append",
        help="the group that ratios are taken against (default: the most favoured)",
    )
    columns.add_argument(
        "--positive",
        metavar="VALUE",
        help="the label that a high score predicts (1, yes and true are understood)",
    )
    columns.add_argument("--weight", metavar="COL", help="survey weights")
    columns.add_argument("--id", metavar="COL", help="marks the rows of one person")
    columns.add_argument(
        "--drop-blanks",
        action="store_true",
        help="leave out rows with a blank score, label, group or weight",
    )
    decisions = parser.add_argument_group("decisions")
    decisions.add_argument(
        "--threshold",
        type=float,
        help="a score above this is a positive decision (default: 0.5, the middle of the range)",
    )
    decisions.add_argument(
        "--select",
        metavar="SHARE",
        type=float,
        help="in place of --threshold: 0.2 gives the top fifth a positive decision",
    )
    decisions.add_argument(
        "--costs",
        metavar="FP,FN",
        type=_costs,
        help="prices of a false positive and a false negative, if not as the threshold implies",
    )
    decisions.add_argument(
        "--adverse",
        action="store_true",
        default=None,
        help="a positive decision is the bad one for the person, such as a predicted default",
    )
    add_file_arguments(parser)


def add_score_arguments(options: Any) -> None:
    """Add to a group of options, whose class argparse does not make public."""
    options.add_argument("--score", metavar="COL", help="the model's score")
    options.add_argument(
        "--score-range",
        metavar="LO,HI",
        type=_score_range,
        help="the scores' scale, if it is not 0,1; write a negative one as --score-range=-1,1",
    )


def add_file_arguments(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("reading the file (only where it is ambiguous)")
    options.add_argument(
        "--missing",
        metavar="VALUE",
        action="append",
        help="one more spelling of a blank, as in --missing=-1; repeatable",
    )
    options.add_argument("--encoding", metavar="NAME", help="such as utf-8, cp1252 or cp1251")
    options.add_argument("--sheet", metavar="NAME", help="the workbook's sheet")
    options.add_argument("--decimal", choices=["point", "comma"], help="how to read 1.234")
    options.add_argument(
        "--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024"
    )


def number_list(text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number such as 0.02, or several with commas between them"
        ) from None


def _two_numbers(text: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        return math.nan, math.nan
    return first, second


def _costs(text: str) -> tuple[float, float]:
    costs = _two_numbers(text)
    if not all(0 < cost < math.inf for cost in costs):
        raise argparse.ArgumentTypeError(f"{text!r} is not two prices above 0, such as 1,5")
    return costs


def _score_range(text: str) -> tuple[float, float]:
    low, high = _two_numbers(text)
    if not 0 < high - low < math.inf:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not two numbers with the lower one first, such as 0,100"
        )
    return low, high
