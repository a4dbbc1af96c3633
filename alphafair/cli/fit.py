"""`alphafair fit`: fit a wrapper that repairs a gap, and judge it on held-out rows."""

import argparse
from pathlib import Path

from alphafair.cli.audit import add_output_arguments
from alphafair.cli.options import add_column_arguments, input_keywords, refuse_overwrite
from alphafair.errors import AlphaFairError

_TABLES = {".csv", ".tsv", ".gz", ".parquet", ".xlsx"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_column_arguments(parser)
    repair = parser.add_argument_group("the repair")
    repair.add_argument(
        "--criterion",
        metavar="NAME",
        required=True,
        type=str.lower,
        help="the gap to close: eoo (true-positive rate), fpr (false-positive rate), "
        "selection_rate or sp (mean score); or cvar, to lower the worst groups' log-loss",
    )
    repair.add_argument("--tolerance", type=float, help="the gap allowed (guarded: 0.02)")
    repair.add_argument(
        "--method",
        default="guarded",
        type=str.lower,
        choices=["guarded", "conservative", "audacious"],
        help="the last two are the paper's (default: guarded)",
    )
    for option, meaning in {
        "--features": "columns that the tree may test, or all (default: one leaf per group)",
        "--ignore": "columns to leave out of --features all",
        "--categorical": "features whose numbers are codes",
    }.items():
        repair.add_argument(option, metavar="A,B", action="append", help=meaning)
    repair.add_argument(
        "--iterations", metavar="N", type=int, default=32, help="most steps of growth (default: 32)"
    )
    repair.add_argument(
        "--proxy",
        action="store_true",
        help="predict the group from the features, so that applying needs no group column",
    )
    repair.add_argument(
        "--force",
        action="store_true",
        help="repair even a gap that is within the tolerance or noise, whatever the verdict",
    )
    output = parser.add_argument_group("output")
    output.add_argument("--output", metavar="W.json", required=True, help="the wrapper's file")
    add_output_arguments(output)


def main(arguments: argparse.Namespace) -> int:
    from alphafair.atomic import atomic_path
    from alphafair.model.storage import save_wrapper
    from alphafair.workflow.audit import page, printed_form
    from alphafair.workflow.repair import repair_file

    refuse_overwrite([arguments.file], [arguments.output, arguments.report])
    if Path(arguments.output).suffix.lower() in _TABLES:
        raise AlphaFairError(
            f"Cannot write {arguments.output}: `fit` saves a wrapper, so end the name in .json. "
            "`alphafair apply` then writes the repaired scores."
        )
    wrapper, findings = repair_file(arguments, input_keywords(arguments))
    text = printed_form(findings, arguments)
    if arguments.report is None:
        save_wrapper(wrapper, arguments.output)
        written = arguments.output
    else:
        # Nested, so that neither file is replaced until both are written.
        with atomic_path(arguments.report) as scratch:
            scratch.write_text(page(findings, wrapper), encoding="utf-8", newline="\n")
            save_wrapper(wrapper, arguments.output)
        written = f"{arguments.output} and {arguments.report}"
    print(text if arguments.json else f"{text}\n\nWrote {written}.")
    return 0
