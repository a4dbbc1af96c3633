"""The commands, each timed from start to end, and the exported SQL."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .data import Source, as_table
from .fits import Fits, fit, transform
from .timing import Lines, Timer, call, in_turns, process

_COLUMNS = ["--score", "score", "--label", "label", "--group", "young"]
_REPAIR = ["in.csv", *_COLUMNS, "--criterion", "eoo", "--features", "all"]
_READ = "import pyarrow.csv as csv; table = csv.read_csv('in.csv')"
_COPY = {
    "csv": f"{_READ}; csv.write_csv(table, 'out')",
    "parquet": "from pyarrow.parquet import *; write_table(read_table('in.parquet'), 'out')",
}
_METRIC_FRAME = """
import pandas, fairlearn.metrics as m
rows = pandas.read_csv("in.csv", engine="pyarrow")
rates = {f.__name__: f for f in (m.selection_rate, m.true_positive_rate, m.false_positive_rate)}
m.MetricFrame(metrics=rates, y_true=rows.label, y_pred=rows.score > 0.5,
              sensitive_features=rows.young).difference()
"""


def alphafair(folder: Path, *arguments: str) -> Timer:
    return process(folder, "from alphafair.cli.main import main; sys.exit(main())", *arguments)


def file_commands(source: Source) -> Lines:
    size = source.size
    table = pa.Table.from_pandas(as_table(source.rows(size)), preserve_index=False)
    with TemporaryDirectory() as name:
        work = Path(name)
        audit = {
            "alphafair audit": alphafair(work, "audit", "in.csv", *_COLUMNS),
            "fairlearn's MetricFrame": process(work, _METRIC_FRAME),
        }
        pa.csv.write_csv(table[:2000], work / "in.csv")
        start = {"import pandas": process(work, "import pandas")}
        start["alphafair --help"] = alphafair(work, "--help")
        yield from in_turns("audit 2,000 rows", start | audit)

        pa.csv.write_csv(table, work / "in.csv")
        read = {"Arrow reads it": process(work, _READ)}
        yield from in_turns(f"audit {size:,} rows of CSV", read | audit)
        for command, output in (("fit", "w.json"), ("frontier", "menu")):
            timer = alphafair(work, command, *_REPAIR, "--output", output)
            yield from in_turns(f"{command}, the same file", read | {f"alphafair {command}": timer})

        pa.parquet.write_table(table, work / "in.parquet")
        larger = [("CSV", 10)] if 10 * size <= source.max_rows else []
        for kind, copies in [("CSV", 1), ("Parquet", 1), *larger]:
            if copies > 1:
                pa.csv.write_csv(pa.concat_tables([table] * copies), work / "in.csv")
            files = f"in.{kind.lower()}", "--output", f"out.{kind.lower()}"
            timers = {
                "Arrow reads and writes it": process(work, _COPY[kind.lower()]),
                "alphafair apply": alphafair(work, "apply", "w.json", *files),
            }
            yield from in_turns(f"apply to {copies * size:,} rows of {kind}", timers)


def exported_sql(source: Source) -> Lines:
    rows, fitting = source.rows(source.size), source.rows(min(source.size, 10**5))
    table = as_table(rows)
    database = duckdb.connect(config={"threads": 1})
    database.from_df(table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))).create(
        "scores"
    )

    def query(select: str) -> Timer:
        return call(lambda: database.execute(f"CREATE OR REPLACE TABLE result AS {select}"))

    timers = {"DuckDB copies the table": query("SELECT *, score > 0.5 AS decision FROM scores")}
    repairs: Fits = {"scorecard": {"method": "scorecard"}, "one tree": {}, "chain": {"trees": 16}}
    for name, options in repairs.items():
        tree = fit(fitting, "eoo", **options)
        timers[f"{name}, SQL"] = query(tree.to_sql())
        timers[f"{name}, AlphaTree.transform"] = transform(tree, rows)
    yield from in_turns(f"score {source.size:,} rows", timers)


def experiments(source: Source) -> Lines:
    path = source.paths["acs"]
    local = [f"dataset.path={Path(path).expanduser().resolve()}"] if path else []
    run = "run", "dataset=acs", *local, "overwrite=true"
    sweep = "-m", "wrapper=conservative,audacious", "criterion=cvar,eoo,sp"
    with TemporaryDirectory() as name:
        timers = {
            "one run": alphafair(Path(name), *run),
            "a sweep of six runs": alphafair(Path(name), *run, *sweep),
        }
        yield from in_turns("alphafair run on ACS", timers)
