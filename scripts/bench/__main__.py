"""Measure alphafair's time and memory, each as a ratio to a floor. Prints Markdown."""

import argparse
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from alphafair import AlphaFairError
from alphafair.atomic import write_text
from alphafair.reports.markup import TextTable, markdown_text, to_markdown

from . import commands, fits, growth
from .data import Source
from .timing import HEADER, Line

# The experiments come first, as they leave in the cache the forests that score the others' rows.
PARTS = {
    "experiments": ("The experiment, on the real rows", commands.experiments),
    "commands": ("The commands, on {:,} rows", commands.file_commands),
    "fits": ("Fits in memory, on {:,} rows", fits.in_memory),
    "sql": ("The exported SQL, on {:,} rows", fits.exported_sql),
    "growth": ("Ten times the job", growth.ten_times),
}
HEADLINES = (
    "audit",
    "audit of 2,000 rows",
    "fit, with its verdict",
    "apply to CSV",
    "the scorecard's SQL",
    "the paper's tree",
    "scorecard, one gap",
    "run, with black boxes and baselines cached",
)
ROOT = Path(__file__).parents[2]
RESULTS, PAGE = "results/benchmarks.md", "docs/reference/evidence.md"
_GENERATED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.bench", description=__doc__)
    parser.add_argument("--acs", metavar="PATH", help="an ACS file (default: download CA 2015)")
    parser.add_argument("--max-rows", type=int, default=10**7, metavar="N", help="(%(default)s)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="the tables to make")
    add("--write", action="store_true", help=f"update {RESULTS} and {PAGE}")
    arguments = parser.parse_args(argv)
    if arguments.max_rows < 20_000:
        parser.error("--max-rows must be at least 20000")
    return arguments


def _table(title: str, lines: Iterable[Line]) -> str:
    return to_markdown(TextTable(title, HEADER, [line.cells() for line in lines], 2))


def _setting(source: Source) -> str:
    names = "numpy", "pandas", "pyarrow", "lightgbm", "duckdb"
    libraries = ", ".join(f"{name} {version(name)}" for name in names)
    data = f"{source.census.title}, {len(source.census.labels):,} people"
    machine = f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}"
    return markdown_text(f"Data: {data}. Machine: {machine}.") + "\n"


def _fill(page: str, tables: str) -> None:
    text = (ROOT / page).read_text("utf-8")
    write_text(ROOT / page, _GENERATED.sub(lambda _: f"\n{tables}\n", text))


def _measure(source: Source, parts: Iterable[str], write: bool) -> None:
    pieces, measured = [setting := _setting(source)], dict[str, Line]()
    print(setting, flush=True)
    for title, measure in (PARTS[name] for name in parts):
        lines = list(measure(source))
        measured |= {line.job: line for line in lines}
        pieces.append(_table(title.format(source.size), lines))
        print(pieces[-1], flush=True)
    if write:
        _fill(RESULTS, "\n".join(pieces))
        title = f"On {source.size:,} rows, but for the small audit and the run"
        _fill(PAGE, f"{_table(title, (measured[job] for job in HEADLINES))}\n{setting}")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    # A cache of its own, which a cold run may empty.
    with TemporaryDirectory() as cache, patch.dict(os.environ, ALPHAFAIR_CACHE=cache):
        try:
            _measure(Source(arguments.acs, arguments.max_rows), arguments.only, arguments.write)
        except AlphaFairError as error:
            advice = re.sub(r"dataset\.path(=FILE)?", "--acs", str(error))
            advice = re.sub(r", or choose other data that is bundled.*", ".", advice)
            print(f"error: {advice}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
