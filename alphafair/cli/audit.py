"""`alphafair audit`: measure the gaps in a file of scores, or check a repair on new rows."""

import argparse
from pathlib import Path

from alphafair.cli.options import add_column_arguments, input_keywords, refuse_overwrite


def add_arguments(parser: argparse.ArgumentParser) -> None:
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
    add_output_arguments(parser.add_argument_group("output"))


def add_output_arguments(options: argparse._ActionsContainer) -> None:
    options.add_argument("--json", action="store_true", help="print one JSON object, not text")
    options.add_argument(
        "--report", metavar="OUT.html", type=_page_name, help="also write a page for an auditor"
    )


def _page_name(name: str) -> str:
    if Path(name).suffix.lower() not in (".html", ".htm"):
        raise argparse.ArgumentTypeError(
            f"the page is HTML, so end {name!r} in .html (a browser prints it to PDF)"
        )
    return name


def main(arguments: argparse.Namespace) -> int:
    from alphafair.atomic import write_text
    from alphafair.model.storage import load_wrapper
    from alphafair.workflow.audit import audit_rows, page, printed_form
    from alphafair.workflow.check import check_wrapper
    from alphafair.workflow.inputs import read_inputs

    refuse_overwrite([arguments.file, arguments.wrapper], [arguments.report])
    wrapper = None if arguments.wrapper is None else load_wrapper(arguments.wrapper)
    rows = read_inputs(arguments.file, wrapper=wrapper, **input_keywords(arguments))
    if wrapper:
        findings = check_wrapper(wrapper, rows, arguments)
    else:
        _, findings = audit_rows(rows)
    text = printed_form(findings, arguments)
    if arguments.report is not None:
        write_text(arguments.report, page(findings, wrapper))
        text += "" if arguments.json else f"\n\nWrote {arguments.report}."
    print(text)
    return 0
