"""The commands' part of `bench.py`: each is timed end to end, start-up included."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

# The command, with the peak memory of its own process written last.
_MEASURED = """
import sys
from alphafair.cli.main import main
try:
    sys.exit(main())
finally:
    try:
        print([line for line in open("/proc/self/status") if "VmHWM" in line][0], file=sys.stderr)
    except OSError:
        print("nan kB", file=sys.stderr)
"""


def timed(work: Path, *arguments: str) -> tuple[float, float]:
    """Seconds and peak MB of one command."""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED, *arguments],
        cwd=work,
        env={**os.environ, "ALPHAFAIR_CACHE": str(work / "cache")},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"alphafair {' '.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start, float(done.stderr.split()[-2]) / 1024


def file_commands(work: Path, scored: pd.DataFrame, sizes: Sequence[int]) -> Iterator[list[str]]:
    """``scored`` has the columns score, label and age. ``sizes`` are multiples of its length."""

    def row(name: str, rows: int | None, measured: tuple[float, float]) -> list[str]:
        return [name, f"{rows:,}" if rows else "", f"{measured[0]:.2f}", f"{measured[1]:.0f}"]

    yield row("`--help`", None, min(timed(work, "--help") for _ in range(5)))
    table = pa.Table.from_pandas(scored, preserve_index=False)
    columns = ["--score", "score", "--label", "label", "--group", "age:25"]
    for size in sizes:
        copies = pa.concat_tables([table] * (size // len(table)))
        pa.csv.write_csv(copies, work / "in.csv")
        pa.parquet.write_table(copies, work / "in.parquet")
        if size == sizes[0]:
            yield row("`audit`, CSV", size, timed(work, "audit", "in.csv", *columns))
            options = ["--criterion", "eoo", "--features", "all", "--output", "w.json"]
            yield row("`fit`, CSV", size, timed(work, "fit", "in.csv", *columns, *options))
        for name, suffix in (("CSV", "csv"), ("Parquet", "parquet")):
            files = ["w.json", f"in.{suffix}", "--output", f"out.{suffix}"]
            yield row(f"`apply`, {name}", size, timed(work, "apply", *files))


def run_commands(work: Path, dataset: Sequence[str]) -> Iterator[list[str]]:
    """One run and the six-run sweep, each from a cold cache."""
    sweep = ["-m", "wrapper=conservative,audacious", "criterion=cvar,eoo,sp"]
    for name, arguments in (("one run", []), ("six-run sweep", sweep)):
        for folder in ("cache", "runs"):
            shutil.rmtree(work / folder, ignore_errors=True)
        seconds, _ = timed(work, "run", *dataset, *arguments, "output=runs")
        runs = [json.loads(path.read_text()) for path in (work / "runs").rglob("run.json")]
        spent = pd.DataFrame([run["timings"] for run in runs]).sum()
        forests = sum(run["blackboxes_trained"] for run in runs)
        parts = (spent["training"], spent["growing"] + spent["logging"], spent["baselines"])
        yield [name, f"{seconds:.1f}", str(forests), *(f"{part:.2f}" for part in parts)]
