"""`alphafair apply`: write a file's rows with their repaired scores."""

import argparse

from alphafair.atomic import refuse_overwrite
from alphafair.cli.options import (
    add_file_arguments,
    add_score_arguments,
    input_keywords,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Adds fair_score (from 0 to 1, whatever the scale of the scores), "
        "fair_decision (0 or 1) and leaf (the rule that `alphafair explain` shows). "
        "Example: alphafair apply wrapper.json new.csv --output fair.csv"
    )
    parser.add_argument("wrapper", metavar="W.json", help="a wrapper from `alphafair fit`")
    parser.add_argument(
        "file", metavar="FILE", help="CSV or TSV (also compressed), Parquet or xlsx"
    )
    parser.add_argument(
        "--output",
        metavar="OUT",
        required=True,
        help="a .csv, .tsv, .csv.gz or .parquet file, or - for standard output",
    )
    parser.add_argument(
        "--keep-unknown",
        action="store_true",
        help="write rows with an unknown group, a blank group or a blank score unchanged, "
        "with leaf -1",
    )
    parser.add_argument("--prefix", default="", help="put this before the new columns' names")
    add_score_arguments(parser.add_argument_group("columns (default: those of the wrapper)"))
    add_file_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.workflow.apply import Scorer, write_fair_scores

    refuse_overwrite([arguments.wrapper, arguments.file], [arguments.output])
    scorer = Scorer(load_wrapper(arguments.wrapper), arguments.file, **input_keywords(arguments))
    tally = write_fair_scores(
        scorer, arguments.output, keep_unknown=arguments.keep_unknown, prefix=arguments.prefix
    )
    print(
        f"Wrote {tally.rows:,} rows to {arguments.output}. Decisions changed: "
        f"{tally.raised:,} from 0 to 1, {tally.lowered:,} from 1 to 0."
    )
    return 0
