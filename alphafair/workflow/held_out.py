"""Score each row by a repair that was fitted without it, and fit the repair that is saved."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from alphafair.arrays import Floats, Ints
from alphafair.core.criterion import Criterion
from alphafair.core.sample import Sample
from alphafair.data.repeats import fingerprints
from alphafair.data.rows import ScoredRows
from alphafair.model.fitting import Fitter
from alphafair.model.settings import Settings
from alphafair.model.wrapper import Wrapper
from alphafair.statistics.folds import assign_folds

# On fewer rows a fit is mostly Python, which threads do not speed up.
_ROWS_FOR_THREADS = 50_000


class CrossFitted(NamedTuple):
    """The wrapper fitted on all the rows, its scores for them, and their held-out scores."""

    wrapper: Wrapper
    own: Floats
    held_out: Floats


class CrossFitter:
    """Fits on all the rows and on each fold's complement. What they grow is kept for the next."""

    def __init__(self, rows: ScoredRows, sample: Sample, settings: Settings) -> None:
        self._scores, self._fitter = rows.scores, Fitter(rows, settings)
        folds = assign_folds(sample, fingerprints(rows))
        counted = np.ones(len(folds), dtype=bool) if rows.weights is None else rows.weights > 0
        self._parts: list[tuple[Fitter, Ints | slice]] = [(self._fitter, slice(None))]
        for fold in np.flatnonzero(np.bincount(folds)):
            if len(fitting := np.flatnonzero((folds != fold) & counted)):
                self._parts.append((self._fitter.on(fitting), np.flatnonzero(folds == fold)))

    def fit(self, criteria: tuple[Criterion, ...], done: Callable[[], object]) -> CrossFitted:
        """``done`` is called after each fit. The fits share nothing that they change."""
        many = len(self._scores) >= _ROWS_FOR_THREADS
        workers = ThreadPoolExecutor(os.cpu_count() if many else 1)
        try:
            fits = workers.map(partial(self._fit_part, criteria, done), self._parts)
            (wrapper, own), *others = fits
        finally:
            workers.shutdown(wait=False, cancel_futures=True)
        held_out = self._scores.astype(np.float64)
        for (_, rows), (_, scores) in zip(self._parts[1:], others, strict=True):
            held_out[rows] = scores
        return CrossFitted(wrapper, own, held_out)

    def _fit_part(
        self,
        criteria: tuple[Criterion, ...],
        done: Callable[[], object],
        part: tuple[Fitter, Ints | slice],
    ) -> tuple[Wrapper, Floats]:
        fitter, scored = part
        fit = fitter.fit(criteria)
        done()
        return fit.wrapper, self._fitter.scores(fit, scored)
