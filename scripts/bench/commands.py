"""The commands, each timed from start to end."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from alphafair.cache import clear_experiments

from .data import Source
from .timing import Lines, Timer, beside, process

_COLUMNS = ["--score", "score", "--label", "label", "--group", "young"]
_READ = "import pyarrow.csv as csv; table = csv.read_csv('in.csv')"
_COPY = {
    "CSV": f"{_READ}; csv.write_csv(table, 'out')",
    "Parquet": "from pyarrow.parquet import *; write_table(read_table('in.parquet'), 'out')",
}


def alphafair(folder: Path, *arguments: str) -> Timer:
    return process(folder, "from alphafair.cli.main import main; sys.exit(main())", *arguments)


def audit(folder: Path, file: str) -> Timer:
    return alphafair(folder, "audit", file, *_COLUMNS)


def fit(folder: Path, file: str) -> Timer:
    repair = "--criterion", "eoo", "--features", "all", "--output", "w.json"
    return alphafair(folder, "fit", file, *_COLUMNS, *repair)


def apply(folder: Path, file: str) -> Timer:
    """With the wrapper that `fit` has left in the folder."""
    return alphafair(folder, "apply", "w.json", file, "--output", f"out{Path(file).suffix}")


def file_commands(source: Source) -> Lines:
    table = pa.table(source.rows(source.size))
    with TemporaryDirectory() as name:
        work = Path(name)
        pa.csv.write_csv(table[:2000], work / "small.csv")
        pa.csv.write_csv(table, work / "in.csv")
        pa.parquet.write_table(table, work / "in.parquet")
        small = {"audit of 2,000 rows": audit(work, "small.csv")}
        yield from beside("import pandas", process(work, "import pandas"), small)
        for job, command in ("audit", audit), ("fit, with its verdict", fit):
            timers = {job: command(work, "in.csv")}
            yield from beside("Arrow reads the file", process(work, _READ), timers)
        for kind, copy in _COPY.items():
            timers = {f"apply to {kind}": apply(work, f"in.{kind.lower()}")}
            yield from beside("Arrow reads and writes it", process(work, copy), timers)


def experiments(source: Source) -> Lines:
    with TemporaryDirectory() as name:

        def run(*overrides: str, cold: bool = True) -> Timer:
            command = alphafair(Path(name), "run", *source.overrides, "overwrite=true", *overrides)

            def timer() -> tuple[float, float]:
                if cold:
                    clear_experiments()
                return command()[0], 0  # the peak would leave out the workers

            return timer

        sweep = run("-m", "wrapper=conservative,audacious", "criterion=cvar,eoo,sp")
        runs = {"run, with black boxes and baselines cached": run(cold=False)}
        yield from beside("a cold run", run(), runs | {"a cold sweep of six runs": sweep})
