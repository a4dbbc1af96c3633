"""`alphafair plot`: figures and tables from saved runs. It never trains."""

import argparse
from pathlib import Path

from alphafair.errors import AlphaFairError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "example: alphafair plot results/runs --bare --width 5.5 --methods audacious,incvar "
        "--label audacious=Ours"
    )
    parser.add_argument("directory", metavar="DIR", help="a run's folder, or any folder above runs")
    parser.add_argument(
        "--output",
        metavar="DIR",
        help="where to write (default: results/figures for results/runs, otherwise DIR/figures)",
    )
    add = parser.add_argument_group("for a paper").add_argument
    add("--bare", action="store_true", help="leave out the figures' titles and footers")
    add("--width", type=float, metavar="INCHES", help="the figures' width (default: 7 or more)")
    add(
        "--methods",
        action="append",
        metavar="A,B",
        help="the methods to show, in this order, by their names in summary.csv (default: all)",
    )
    add(
        "--label",
        action="append",
        metavar="NAME=TEXT",
        help="what to call a method, a measure or a criterion; repeatable",
    )
    add(
        "--against",
        default="unclipped",
        metavar="METHOD",
        help="the method that the tables test the others against (default: %(default)s)",
    )


def main(arguments: argparse.Namespace) -> int:
    from alphafair.reports.experiment.frame import results_frame
    from alphafair.reports.experiment.gallery import write_figures
    from alphafair.reports.experiment.names import Look
    from alphafair.reports.experiment.ranks import write_ranks
    from alphafair.reports.experiment.summary_tables import write_tables
    from alphafair.results import find_runs

    directory = Path(arguments.directory).expanduser()
    runs = find_runs(directory)
    if not runs:
        raise AlphaFairError(
            f"There is no finished run in or below {directory}. Make one with `alphafair run`."
        )
    output = Path(arguments.output or _default_output(directory)).expanduser()
    _check_output(output)
    methods = arguments.methods and ",".join(arguments.methods).replace(",", " ").split()
    labels = _labels(arguments.label or [])
    look = Look(runs, labels, methods, arguments.width, arguments.bare, arguments.against)

    results = results_frame(runs)
    tables = [*write_tables(results, look, output), *write_ranks(results, look, output)]
    for heading, folder, names in write_figures(results, look, output):
        if names:
            print(f"{heading}\nPDF and PNG in {folder}: {', '.join(names)}\n", flush=True)
    print(f"Tables: {', '.join(map(str, tables))}")
    return 0


def _labels(typed: list[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for entry in typed:
        name, _, text = (part.strip() for part in entry.partition("="))
        if not text:
            raise AlphaFairError(
                f"--label cannot be {entry!r}; give NAME=TEXT, as in guarded=Ours."
            )
        if labels.setdefault(name, text) != text:
            raise AlphaFairError(f"--label names {name} twice. Give it one text.")
    return labels


def _default_output(directory: Path) -> Path:
    if directory.parts[-2:] == ("results", "runs"):
        return directory.with_name("figures")
    return directory / "figures"


def _check_output(output: Path) -> None:
    from alphafair.results import INFO_FILE, METRICS_FILE

    if output.exists() and not output.is_dir():
        raise AlphaFairError(f"--output must be a folder, but {output} is a file.")
    if (output / INFO_FILE).exists() or (output / METRICS_FILE).exists():
        raise AlphaFairError(
            f"{output} holds a run, whose summary.csv would be replaced. Choose another --output."
        )
