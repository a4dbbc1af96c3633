"""`alphafair apply`: write a file's rows with their repaired scores."""

import argparse

from alphafair.atomic import refuse_overwrite
from alphafair.cli.options import FILE_HELP, add_options, keywords_of
from alphafair.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Adds fair_score (from 0 to 1, whatever the scale of the scores), "
        "fair_decision (0 or 1) and leaf (the rule that `alphafair explain` shows). "
        "Example: alphafair apply wrapper.json new.csv --output fair.csv"
    )
    parser.add_argument("wrapper", metavar="W.json", help="a wrapper from `alphafair fit`")
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument(
        "--output",
        metavar="OUT",
        required=True,
        help="a .csv, .tsv, .csv.gz or .parquet file, or - for standard output",
    )
    add_options(parser, "apply")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.workflow.apply import Scorer, write_fair_scores

    refuse_overwrite([arguments.wrapper, arguments.file], [arguments.output])
    options = Options(**keywords_of("apply", arguments))
    scorer = Scorer(load_wrapper(arguments.wrapper), arguments.file, options)
    tally = write_fair_scores(scorer, arguments.output, options)
    print(
        f"Wrote {tally.rows:,} rows to {arguments.output}. Decisions changed: "
        f"{tally.raised:,} from 0 to 1, {tally.lowered:,} from 1 to 0."
    )
    return 0
