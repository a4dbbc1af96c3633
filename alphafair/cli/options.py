"""Turn the options into a command's arguments, and print a result. Nothing heavy is imported."""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alphafair.atomic import is_stdout
from alphafair.options import BOUNDS, FLAG, SECTIONS, Check, options_of

if TYPE_CHECKING:
    from alphafair.workflow.result import AuditResult

FILE_HELP = "CSV or TSV (also compressed), Parquet or xlsx"


def add_options(parser: argparse.ArgumentParser, command: str) -> None:
    """Add every option that ``command`` takes, section by section."""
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


def add_analysis_arguments(parser: argparse.ArgumentParser, command: str) -> None:
    """What `audit`, `fit` and `frontier` have in common."""
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    parser.add_argument("--json", action="store_true", help="Print one JSON object, not text.")
    add_options(parser, command)


def keywords_of(command: str, arguments: argparse.Namespace) -> dict[str, Any]:
    """The parsed options, as the command's function takes them."""
    return {name: getattr(arguments, name) for name in options_of(command)}


def print_result(result: "AuditResult", as_json: bool, *written: str | None) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        names = " and ".join(filter(None, written))
        print(f"{result}\n\nWrote {names}." if names else result)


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
