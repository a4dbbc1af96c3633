"""`alphafair plot`: figures and tables from saved runs. It never trains."""

import argparse
from pathlib import Path

from alphafair.errors import AlphaFairError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", metavar="DIR", help="a run's folder, or any folder above runs")
    parser.add_argument(
        "--output",
        metavar="DIR",
        help="where to write (default: results/figures for results/runs, otherwise DIR/figures)",
    )


def main(arguments: argparse.Namespace) -> int:
    from tqdm import tqdm

    from alphafair.reports.experiment.gallery import write_figures, write_tables, write_trees
    from alphafair.reports.experiment.studies import find_studies
    from alphafair.results import find_runs

    directory = Path(arguments.directory).expanduser()
    runs = find_runs(directory)
    if not runs:
        raise AlphaFairError(
            f"There is no finished run in or below {directory}. Make one with `alphafair run`."
        )
    output = Path(arguments.output or _default_output(directory)).expanduser()
    _check_output(output)

    studies = find_studies(runs)
    tables = write_tables(studies, output)
    for study in tqdm(studies, desc="drawing", unit="study", leave=False, disable=None):
        paths = [*write_figures(study, studies, output), *write_trees(study, output)]
        names = ", ".join(dict.fromkeys(path.stem for path in paths))
        tqdm.write(
            f"{study.title}\n{study.subtitle}\nPDF and PNG in {output / study.name}: {names}\n"
        )
    print(f"Tables: {', '.join(map(str, tables))}")
    return 0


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
