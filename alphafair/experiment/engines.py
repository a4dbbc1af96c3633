"""Where folds are computed: in this machine's processes, or on a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib

from alphafair.cache import cache_folder
from alphafair.config_keys import install_command
from alphafair.errors import AlphaFairError
from alphafair.experiment.memo import versions

# Given a function, its large argument and a count, this yields function(argument, k) for each k
# below the count, in any order.
FoldMap = Callable[[Callable[[Any, int], Any], Any, int], Iterator[Any]]


@dataclass(frozen=True)
class LocalEngine:
    """joblib's processes, which stay alive from one run of a sweep to the next."""

    workers: int

    def cache(self) -> Path | None:
        # Named here, since a worker that is reused keeps the environment it started with.
        return cache_folder().resolve()

    @contextmanager
    def started(self) -> Iterator[FoldMap]:
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            parallel = joblib.Parallel(
                self.workers,
                return_as="generator_unordered",
                batch_size=1,
                pre_dispatch="all",
                max_nbytes=None,
            )
        yield lambda work, data, n: parallel(joblib.delayed(work)(data, k) for k in range(n))


@dataclass(frozen=True)
class DaskEngine:
    """The scheduler at ``address``, or else a cluster of ``workers`` processes on 127.0.0.1."""

    workers: int
    address: str | None = None
    timeout: float = 10.0

    def __post_init__(self) -> None:
        if find_spec("distributed") is None:
            raise AlphaFairError(f"engine=dask needs Dask: {install_command('dask')}.")

    def cache(self) -> Path | None:
        # Another machine may have no such folder.
        return None if self.address else cache_folder().resolve()

    @contextmanager
    def started(self) -> Iterator[FoldMap]:
        distributed = import_module("distributed")
        with ExitStack() as stack:
            scheduler = self.address or stack.enter_context(
                distributed.LocalCluster(
                    n_workers=self.workers,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.ERROR,
                )
            )
            try:
                client = distributed.Client(scheduler, timeout=self.timeout)
            except (OSError, ValueError) as error:
                raise AlphaFairError(
                    f"No Dask scheduler answered at {self.address}. Check engine.address, "
                    "or leave it out to start a cluster on this machine."
                ) from error
            stack.enter_context(client)
            try:
                client.wait_for_workers(1, timeout=self.timeout)
            except TimeoutError as error:
                raise AlphaFairError(
                    f"The Dask scheduler had no worker after {self.timeout:g} seconds. "
                    "Start one, or raise engine.timeout."
                ) from error
            if self.address:
                _require_same_code(client.run(versions, on_error="return"))

            def fold_map(work: Callable[[Any, int], Any], data: Any, count: int) -> Iterator[Any]:
                # Sent to each worker once, and not inside each task.
                shared = client.scatter(data, broadcast=True, hash=False)
                tasks = [client.submit(work, shared, k, pure=False) for k in range(count)]
                return (task.result() for task in distributed.as_completed(tasks))

            yield fold_map


Engine = LocalEngine | DaskEngine


def _require_same_code(workers: dict[str, object]) -> None:
    for address, theirs in workers.items():
        if theirs != versions():
            raise AlphaFairError(
                f"The Dask worker at {address} runs other code: it has {theirs}, "
                f"and this machine {versions()}. Install the same versions on both."
            )
