"""The figure that a run leaves in its own folder."""

from pathlib import Path

from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.progress_figure import column_of, progress_figure
from alphafair.reports.experiment.studies import ComparedRuns, describe_setting
from alphafair.reports.style import save_for_paper
from alphafair.results import Run


def draw_run(run: Run) -> list[Path]:
    """Write figure.pdf and figure.png into the run's folder."""
    look = Look([run])
    column = column_of(ComparedRuns([run]), look)
    figure = progress_figure(run.info["data"]["title"], describe_setting([run]), [column], look)
    return save_for_paper(figure, run.folder, "figure")
