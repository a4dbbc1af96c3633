"""Each job beside itself with a tenth of the rows, groups, strata or columns of probabilities."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import alphafair

from . import commands
from .data import Source
from .fits import PAPER, SCORECARD, fit
from .timing import Lines, Timer, beside, call


def _tenfold(job: str, count: int, unit: str, timer_for: Callable[[int], Timer]) -> Lines:
    larger = {f"{job}, {count:,} {unit}": timer_for(count)}
    return beside(f"{count // 10:,} {unit}", timer_for(count // 10), larger)


def _by_rows(source: Source) -> Lines:
    most = min(10 * source.size, source.max_rows)
    table = pa.concat_tables([pa.table(source.rows(source.size))] * 10)
    with TemporaryDirectory() as name:

        def on_file(command: Callable[[Path, str], Timer], size: int) -> Timer:
            if not (file := Path(name, f"{size}.csv")).exists():
                pa.csv.write_csv(table[:size], file)
            return command(file.parent, file.name)

        yield from _tenfold("fit", source.size, "rows", partial(on_file, commands.fit))
        yield from _tenfold("audit", source.size, "rows", partial(on_file, commands.audit))
        yield from _tenfold("apply", most, "rows", partial(on_file, commands.apply))


def ten_times(source: Source) -> Lines:
    def tree(size: int) -> Timer:
        return call(partial(fit, source.rows(size), **PAPER))

    def by_groups(count: int) -> Timer:
        races = source.rows(source.size, "race")
        cut = races["race"] + 4 * (races.index % (count // 4))
        return call(partial(fit, races.assign(race=cut), **SCORECARD))

    rows, columns = source.rows(source.size // 5), {"score": "score", "label": "label"}

    def by_strata(work: Callable[..., object], count: int) -> Timer:
        table = rows.assign(stratum=rows.index % count)
        return call(partial(work, table, **columns, group="young", within="stratum"))

    def by_chances(count: int) -> Timer:
        drawn = np.random.default_rng(0).dirichlet(np.full(count, 1 / count), len(rows))
        chances = pd.DataFrame(drawn).add_prefix("chance")
        table = rows.join(chances).assign(place=rows.index % 100)
        options = columns | {"probabilities": list(chances), "place": "place"}
        return call(partial(alphafair.audit, table, **options))

    yield from _by_rows(source)
    yield from _tenfold("the paper's tree", source.size, "rows", tree)
    yield from _tenfold("scorecard", 40, "groups", by_groups)
    repair = partial(alphafair.repair, criterion="eoo", features="all")
    for name, work in ("audit", alphafair.audit), ("fit", repair):
        yield from _tenfold(f"{name} of {len(rows):,} rows", 50, "strata", partial(by_strata, work))
    yield from _tenfold(f"audit of {len(rows):,} rows", 20, "probabilities", by_chances)
