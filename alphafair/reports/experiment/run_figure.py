"""The figure that a run leaves in its own folder."""

from pathlib import Path

from alphafair.reports.experiment.frame import describe_setting, results_frame
from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.progress_figure import heading_of, progress_figure
from alphafair.reports.style import save_for_paper
from alphafair.results import Run


def draw_run(run: Run) -> list[Path]:
    """Write figure.pdf and figure.png into the run's folder."""
    rows, look = results_frame([run]).query("shift == ''"), Look([run])
    columns = [(heading_of(rows, look), rows)]
    figure = progress_figure(run.info["data"]["title"], describe_setting(rows), columns, look)
    return save_for_paper(figure, run.folder, "figure")
