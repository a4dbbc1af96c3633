"""`alphafair cache`: how large the cache is, and clearing it."""

import argparse

from alphafair.cache import cache_folder, clear_experiments, experiments_folder, size_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: alphafair cache --clear"
    parser.add_argument(
        "--clear",
        action="store_true",
        help="delete the trained black boxes and the methods' outputs; downloads and runs stay",
    )


def main(arguments: argparse.Namespace) -> int:
    if arguments.clear:
        print(f"Freed {clear_experiments() / 1e6:,.1f} MB.")
    whole, experiments = size_of(cache_folder()), size_of(experiments_folder())
    print(
        f"{cache_folder()} holds {experiments / 1e6:,.1f} MB from experiments "
        f"and {(whole - experiments) / 1e6:,.1f} MB of downloads."
    )
    return 0
