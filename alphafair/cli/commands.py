"""Every command but `run` and `plot`: its arguments, and what it prints.

Each imports its work only when it runs, so that `--help` is quick.
"""

import argparse
import io
import json
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphafair.atomic import is_stdout, is_stream, refuse_overwrite, write_text
from alphafair.errors import AlphaFairError
from alphafair.options import BOUNDS, FLAG, SECTIONS, Check, Options, options_of

if TYPE_CHECKING:
    from alphafair.workflow.result import AuditResult

LIMIT_BROKEN = 3
_FILE_HELP = "CSV or TSV (also compressed), Parquet or xlsx"
_VERBOSE_HELP = "Print every note and table, and not only the summary."
_WRAPPER_HELP = "a wrapper from `fit`, a run or Python"


def _audit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair audit scores.csv --score score --label y --group age:25"
    _add_file(parser)
    parser.add_argument("--verbose", action="store_true", help=_VERBOSE_HELP)


def _audit(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.audit import LimitBrokenError, audit

    try:
        result, code = audit(arguments.file, **keywords_of(arguments)), 0
    except LimitBrokenError as broken:
        result, code = broken.result, LIMIT_BROKEN
    _print_result(result, arguments, arguments.report)
    return code


def _fit_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Example: alphafair fit scores.csv --score score --label y --group age:25 "
        "--criterion eoo --output wrapper.json"
    )
    parser.add_argument("--output", metavar="W.json", required=True, help="The wrapper's file.")
    _add_file(parser)
    parser.add_argument("--verbose", action="store_true", help=_VERBOSE_HELP)


def _fit(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.repair import repair

    result = repair(arguments.file, output=arguments.output, **keywords_of(arguments))
    _print_result(result, arguments, arguments.output, arguments.report)
    return 0


def _frontier_arguments(parser: argparse.ArgumentParser) -> None:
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
    _add_file(parser)


def _frontier(arguments: argparse.Namespace) -> int:
    from alphafair.workflow.frontier import frontier

    folder = Path(arguments.output).expanduser()
    result = frontier(arguments.file, output=folder, **keywords_of(arguments))
    written = f"{folder / 'frontier.html'}, and beside it the table, the plot and the wrappers"
    _print_result(result, arguments, written)
    return 0


def _apply_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Adds fair_score (from 0 to 1, unless --original-scale is given), "
        "fair_decision (0 or 1) and leaf (the rule that `alphafair explain` shows). "
        "Example: alphafair apply wrapper.json new.csv --output fair.csv"
    )
    parser.add_argument("wrapper", metavar="W.json", help=_WRAPPER_HELP)
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    parser.add_argument(
        "--output",
        metavar="OUT",
        required=True,
        help="a .csv, .tsv, .csv.gz or .parquet file, or - for standard output",
    )


def _apply(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.workflow.apply import Scorer

    refuse_overwrite([arguments.wrapper, arguments.file], [arguments.output])
    options = Options(**keywords_of(arguments))
    scorer = Scorer(load_wrapper(arguments.wrapper), arguments.file, options)
    raised, lowered = scorer.write(arguments.output)
    print(
        f"Wrote {scorer.rows:,} {'row' if scorer.rows == 1 else 'rows'} to {arguments.output}. "
        f"Decisions changed: {raised:,} from 0 to 1, {lowered:,} from 1 to 0."
    )
    return 0


def _explain_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair explain w.json --data scores.csv --row 7"
    parser.add_argument("wrapper", metavar="W.json", help=_WRAPPER_HELP)
    drawing = parser.add_argument_group("a drawing")
    drawing.add_argument("--output", metavar="TREE", help="draw the trees to a .svg, .png or .pdf")
    drawing.add_argument("--title", help="the drawing's title")
    row = parser.add_argument_group("one row, in place of the rules")
    row.add_argument("--data", metavar="FILE", help="the file that holds the row")
    row.add_argument("--row", metavar="N", type=int, help="1 is the first row below the header")


def _explain(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.reports.wrapper.text import rules_text

    if (arguments.data is None) != (arguments.row is None):
        raise AlphaFairError("To explain a row, give both --data FILE and --row N.")
    if arguments.row is not None and arguments.row < 1:
        raise AlphaFairError("--row counts from 1, the first row below the header.")
    refuse_overwrite([arguments.wrapper, arguments.data], [arguments.output])
    wrapper = load_wrapper(arguments.wrapper)
    if arguments.data is None:
        text = rules_text(wrapper)
    else:
        from alphafair.workflow.apply import Scorer

        scorer = Scorer(wrapper, arguments.data, Options(**keywords_of(arguments)))
        text = scorer.explain(arguments.row)
    if arguments.output is not None:
        from alphafair.reports.style import save_figure
        from alphafair.reports.wrapper.drawing import draw_tree

        save_figure(draw_tree(wrapper, arguments.title), arguments.output)
        text += f"\n\nDrew the tree in {arguments.output}."
    print(text)
    return 0


def _export_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair export w.json --dialect postgres --table risk.scores"
    parser.add_argument("wrapper", metavar="W.json", help=_WRAPPER_HELP)
    query = parser.add_argument_group("the query")
    query.add_argument(
        "--dialect",
        default="duckdb",
        help="duckdb (the default), sqlite, postgres, mysql, clickhouse or spark",
    )
    query.add_argument("--table", default="scores", help="the table or view (default: scores)")


def _export(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.reports.wrapper.sql import wrapper_sql

    if isinstance(sys.stdout, io.TextIOWrapper):
        # In a narrower encoding, a category's letters would become escapes, and match no row.
        sys.stdout.reconfigure(encoding="utf-8")
    wrapper = load_wrapper(arguments.wrapper)
    print(wrapper_sql(wrapper, arguments.dialect, arguments.table, **keywords_of(arguments)))
    return 0


def _sample_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A sample of the US Census Bureau's American Community Survey for Massachusetts, "
        "with NannyML's predictions of who is employed. "
        "Example: alphafair sample --year 2016 --output 2016.csv"
    )
    parser.add_argument("--year", type=int, default=2015, help="2015 (the default) to 2018")
    parser.add_argument(
        "--output", metavar="OUT.csv", required=True, help="the file to write, or - to print it"
    )


def _sample(arguments: argparse.Namespace) -> int:
    from alphafair.datasets import acs_sample_table

    if not arguments.output.lower().endswith(".csv") and not is_stream(arguments.output):
        raise AlphaFairError(f"Cannot write {arguments.output}: end the name in .csv.")
    table = acs_sample_table(arguments.year)
    write_text(arguments.output, table.to_csv(index=False, lineterminator="\n"))
    print(
        f"Wrote a sample of {len(table):,} rows from {arguments.year} to {arguments.output}.\n"
        f"Columns: {', '.join(table.columns)}."
    )
    return 0


def _cache_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Example: alphafair cache --clear"
    parser.add_argument(
        "--clear",
        action="store_true",
        help="delete the trained black boxes and the methods' outputs; downloads and runs stay",
    )


def _cache(arguments: argparse.Namespace) -> int:
    from alphafair.cache import cache_folder, clear_experiments, experiments_folder, size_of

    if arguments.clear:
        print(f"Freed {clear_experiments() / 1e6:,.1f} MB.")
    whole, experiments = size_of(cache_folder()), size_of(experiments_folder())
    print(
        f"{cache_folder()} holds {experiments / 1e6:,.1f} MB from experiments "
        f"and {(whole - experiments) / 1e6:,.1f} MB of downloads."
    )
    return 0


COMMANDS = {
    "audit": (_audit_arguments, _audit),
    "fit": (_fit_arguments, _fit),
    "frontier": (_frontier_arguments, _frontier),
    "apply": (_apply_arguments, _apply),
    "explain": (_explain_arguments, _explain),
    "export": (_export_arguments, _export),
    "sample": (_sample_arguments, _sample),
    "cache": (_cache_arguments, _cache),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's own arguments, and then the options that it takes, section by section."""
    command = parser.get_default("command")
    COMMANDS[command][0](parser)
    for section in SECTIONS:
        group = parser.add_argument_group(section.__doc__)
        for name, each in options_of(command, section).items():
            about, check = each.metadata, each.metadata["check"]
            keywords: dict[str, Any] = {"help": about["help"], "default": each.default}
            if check is FLAG:
                keywords["action"] = "store_true"
            else:
                keywords["metavar"] = about["metavar"]
                keywords["type"] = _page_name if name == "report" else partial(_parsed, check)
                keywords["required"] = name == "criterion" and command != "audit"
            if about["repeatable"]:
                keywords["action"] = "extend" if check is BOUNDS else "append"
            group.add_argument("--" + name.replace("_", "-"), **keywords)


def main(arguments: argparse.Namespace) -> int:
    return COMMANDS[arguments.command][1](arguments)


def keywords_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """The parsed options, as the command's function takes them."""
    return {name: getattr(arguments, name) for name in options_of(arguments.command)}


def _add_file(parser: argparse.ArgumentParser) -> None:
    """What `audit`, `fit` and `frontier` have in common."""
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    parser.add_argument("--json", action="store_true", help="Print one JSON object, not text.")


def _print_result(
    result: "AuditResult", arguments: argparse.Namespace, *written: str | None
) -> None:
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        names = " and ".join(filter(None, written))
        text = result.to_text(verbose=True) if vars(arguments).get("verbose") else str(result)
        print(f"{text}\nWrote {names}." if names else text)


def _parsed(check: Check, text: str) -> Any:
    try:
        if check.holds(value := check.parse(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not {check.wanted}")


def _page_name(name: str) -> str:
    if Path(name).suffix.lower() not in (".html", ".htm") and not is_stdout(name):
        raise argparse.ArgumentTypeError(
            f"the page is HTML, so end {name!r} in .html (a browser prints it to PDF)"
        )
    return name
