"""`alphafair sample`: write a year of the bundled scores, to try the other commands on."""

import argparse

from alphafair.atomic import is_stream, write_text
from alphafair.errors import AlphaFairError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A sample of the US Census Bureau's American Community Survey for Massachusetts, "
        "with NannyML's predictions of who is employed. "
        "Example: alphafair sample --year 2016 --output 2016.csv"
    )
    parser.add_argument("--year", type=int, default=2015, help="2015 (the default) to 2018")
    parser.add_argument(
        "--output", metavar="OUT.csv", required=True, help="the file to write, or - to print it"
    )


def main(arguments: argparse.Namespace) -> int:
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
