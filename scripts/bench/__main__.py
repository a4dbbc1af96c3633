"""Measure alphafair's time and memory, each as a ratio to a floor. Prints Markdown."""

import argparse
import os
import platform
import sys
from collections.abc import Sequence
from importlib.metadata import version

from alphafair import AlphaFairError
from alphafair.reports.markup import TextTable, markdown_text, to_markdown

from . import commands, fits
from .data import Source
from .options import add_file_options, available_data, refusal, update_page
from .timing import HEADER

PARTS = {
    "commands": ("The commands", commands.file_commands),
    "sizes": ("AlphaTree, by size", fits.by_size),
    "constraints": ("Guarded fits of {size:,} rows, by constraint", fits.by_constraint),
    "shapes": ("Fits of {size:,} rows, by shape", fits.by_shape),
    "sql": ("The exported SQL", commands.exported_sql),
    "experiments": ("Experiments", commands.experiments),
}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.bench", description=__doc__)
    add_file_options(parser)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the tables to make")
    add("--max-rows", type=int, default=10**7, metavar="N", help="(%(default)s)")
    arguments = parser.parse_args(argv)
    if arguments.max_rows < 2000:
        parser.error("--max-rows must be at least 2000")
    return arguments


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    try:
        paths = available_data(arguments.acs, arguments.bank, with_bank="sizes" in arguments.only)
        source = Source(paths, arguments.max_rows)
        names = "numpy", "pandas", "pyarrow", "lightgbm", "duckdb"
        libraries = ", ".join(f"{name} {version(name)}" for name in names)
        machine = f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"
        pieces = [markdown_text(f"Data: {source.census.title}. Machine: {machine}.") + "\n"]
        print(pieces[0], flush=True)
        for title, measure in (PARTS[name] for name in arguments.only):
            lines = list(measure(source))
            width = len(HEADER) if any(line[-1] for line in lines) else -1
            lines = [line[:width] for line in lines]
            table = TextTable(title.format(size=source.size), HEADER[:width], lines, 2)
            pieces.append(to_markdown(table))
            print(pieces[-1], flush=True)
        if arguments.page:
            update_page(arguments.page, "\n".join(pieces))
    except AlphaFairError as error:
        return refusal(error)
    return 0


if __name__ == "__main__":
    sys.exit(main())
