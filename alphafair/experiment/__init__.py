"""The paper's experiment. Only ``config`` knows of Hydra."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from alphafair.errors import AlphaFairError

if TYPE_CHECKING:
    from alphafair.experiment.scoring import ScoredFold

__all__ = ["scored_folds"]


def scored_folds(overrides: Sequence[str]) -> list["ScoredFold"]:
    """Each fold's rows with the black box's scores, exactly as `alphafair run` has them.

    Parameters
    ----------
    overrides : sequence of str
        What would follow `alphafair run`, such as ``["dataset=german", "blackbox=hgb"]``.

    Returns
    -------
    list of ScoredFold
        Each has ``wrapper``, the rows to fit a method on, and ``test``.
    """
    # Imported here, so that a worker process need not load Hydra.
    from alphafair.experiment.config.app import App
    from alphafair.experiment.scoring import score_folds

    with App(overrides).planned() as plan:
        if len(plan.overrides) > 1:
            raise AlphaFairError("These overrides ask for a sweep. Give those of one run.")
        return score_folds(plan.specs[0])
