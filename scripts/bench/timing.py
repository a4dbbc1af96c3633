"""Time several ways to do one job, in turns."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from alphafair import AlphaFairError

Timer = Callable[[], tuple[float, float]]  # seconds, and peak MB or 0 if that is not measured
Lines = Iterator[list[str]]

HEADER = ["job", "done by", "seconds", "× floor", "peak MB"]
MOST_TURNS = 3
ENOUGH_SECONDS = 15  # no further turn begins after this long

# Linux's own figure, since getrusage would count the parent's memory too.
_PRINT_PEAK = """
import atexit, pathlib, re, sys
status = pathlib.Path("/proc/self/status")
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else 0
atexit.register(lambda: print("", peak(), file=sys.stderr))
"""


def in_turns(job: str, timers: Mapping[str, Timer]) -> Lines:
    """A line for each timer's best turn. The first timer is the floor.

    Taking turns keeps a slow spell of the machine from falling on one of them alone.
    """
    start, turns = time.perf_counter(), list[list[tuple[float, float]]]()
    while len(turns) < MOST_TURNS and time.perf_counter() - start < ENOUGH_SECONDS:
        turns.append([timer() for timer in timers.values()])
    best = [min(each) for each in zip(*turns, strict=True)]
    for number, (name, (seconds, mb)) in enumerate(zip(timers, best, strict=True)):
        figures = f"{seconds:.3f}", f"{seconds / best[0][0]:.2f}", f"{mb:,.0f}" if mb else ""
        yield ["", name, *figures] if number else [job, f"floor: {name}", *figures]


def call(function: Callable[[], object], memory: bool = False) -> Timer:
    """A call on one thread. Its memory is traced in a call of its own, since tracing is slow."""

    @cache
    def peak() -> float:
        tracemalloc.start()
        function()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most / 2**20

    def timer() -> tuple[float, float]:
        with threadpool_limits(1):
            mb, start = peak() if memory else 0, time.perf_counter()
            function()
            return time.perf_counter() - start, mb

    return timer


def process(folder: Path, code: str, *arguments: str) -> Timer:
    """A new Python process from start to end, with an empty cache."""

    def timer() -> tuple[float, float]:
        with TemporaryDirectory() as empty:
            start = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-c", _PRINT_PEAK + code, *arguments],
                cwd=folder,
                env=os.environ | {"ALPHAFAIR_CACHE": empty},
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise AlphaFairError(f"A process failed: {' '.join(arguments)}\n{done.stderr}")
            return time.perf_counter() - start, float(done.stderr.split()[-1]) / 1024

    return timer
