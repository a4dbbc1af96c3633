"""Time some jobs beside their floor, in turns."""

import subprocess
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from alphafair import AlphaFairError, AlphaFairWarning

Timer = Callable[[], tuple[float, float]]  # seconds, and peak MB or 0 if that is not measured

HEADER = ["job", "floor", "× floor", "seconds", "floor's seconds", "peak MB", "floor's MB"]
MOST_TURNS = 3
ENOUGH_SECONDS = 15  # no further turn begins after this long

# Linux's own figure, since getrusage would count the parent's memory too.
_PRINT_PEAK = """
import atexit, pathlib, re, sys
status = pathlib.Path("/proc/self/status")
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else 0
atexit.register(lambda: print("", peak(), file=sys.stderr))
"""


class Line(NamedTuple):
    job: str
    floor: str
    reading: tuple[float, float]
    floor_reading: tuple[float, float]

    def cells(self) -> list[str]:
        seconds, peaks = zip(self.reading, self.floor_reading, strict=True)
        times = (f"{each:.2f}" for each in (seconds[0] / seconds[1], *seconds))
        return [self.job, self.floor, *times, *(f"{mb:,.0f}" if mb else "" for mb in peaks)]


Lines = Iterator[Line]


def beside(floor: str, floor_timer: Timer, jobs: Mapping[str, Timer]) -> Lines:
    """A line for each job's best turn.

    Taking turns keeps a slow spell of the machine from falling on one of them alone.
    """
    start, turns = time.perf_counter(), list[list[tuple[float, float]]]()
    while len(turns) < MOST_TURNS and time.perf_counter() - start < ENOUGH_SECONDS:
        turns.append([timer() for timer in (floor_timer, *jobs.values())])
    least, *best = (min(each) for each in zip(*turns, strict=True))
    return (Line(job, floor, reading, least) for job, reading in zip(jobs, best, strict=True))


def call(function: Callable[[], object], memory: bool = True) -> Timer:
    """A call in this process. Its memory is traced in a call of its own, since tracing is slow."""

    @cache
    def peak() -> float:
        tracemalloc.start()
        function()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / 2**20

    def timer() -> tuple[float, float]:
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=AlphaFairWarning),
        ):
            mb, start = peak() if memory else 0, time.perf_counter()
            function()
            return time.perf_counter() - start, mb

    return timer


def process(folder: Path, code: str, *arguments: str) -> Timer:
    """A new Python process from start to end."""

    def timer() -> tuple[float, float]:
        start, command = time.perf_counter(), [sys.executable, "-c", _PRINT_PEAK + code, *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise AlphaFairError(f"A process failed: {' '.join(arguments)}\n{done.stderr}")
        return time.perf_counter() - start, float(done.stderr.split()[-1]) / 1024

    return timer
