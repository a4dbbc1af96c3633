"""The files that `make bench` reads and writes."""

import argparse
import re
import sys
from pathlib import Path

from alphafair import AlphaFairError
from alphafair.atomic import write_text
from alphafair.datasets import load_acs, load_bank

_GENERATED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--acs", metavar="PATH", help="an ACS file (default: download CA 2015)")
    parser.add_argument("--bank", metavar="PATH", help="a Bank zip or CSV (default: download)")
    parser.add_argument("--page", metavar="FILE", type=_page, help="a Markdown page to update")


def available_data(acs: str | None, bank: str | None, with_bank: bool) -> dict[str, str | None]:
    """Each dataset that can be had, with its local file. A file that was named must be good."""
    paths = {"acs": acs}
    load_acs(path=acs)
    if with_bank:
        try:
            load_bank(path=bank)
            paths["bank"] = bank
        except AlphaFairError as error:
            if bank:
                raise
            cause = str(error).splitlines()[0]
            print(f"warning: Bank is left out. {cause} BANK=FILE names a copy.", file=sys.stderr)
    return paths


def refusal(error: AlphaFairError) -> int:
    """Print the error in the scripts' own terms, and return the exit status."""
    advice = re.sub(r"dataset\.path(=FILE)?", "--acs or --bank", str(error))
    advice = re.sub(r", or choose other data that is bundled.*", ".", advice)
    print(f"error: {advice}", file=sys.stderr)
    return 2


def update_page(page: Path, markdown: str) -> None:
    write_text(page, _GENERATED.sub(lambda _: f"\n{markdown}\n", page.read_text("utf-8")))


def _page(name: str) -> Path:
    page = Path(name)
    if not (page.is_file() and _GENERATED.search(page.read_text("utf-8"))):
        raise argparse.ArgumentTypeError(
            f"{name} needs the lines <!-- results --> and <!-- end of results -->"
        )
    return page
