"""Write every figure and table that a set of saved runs gives."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from alphafair.atomic import write_text
from alphafair.errors import AlphaFairError, warn
from alphafair.model.storage import load_wrapper
from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.progress_figure import column_of
from alphafair.reports.experiment.sheet import PAGE_WIDTH, fit_text
from alphafair.reports.experiment.studies import Study, describe_setting, safe_name
from alphafair.reports.experiment.study_figures import (
    NamedFigures,
    figures_across_studies,
    study_figures,
)
from alphafair.reports.experiment.summary_tables import all_results, study_tables
from alphafair.reports.explain.tree_drawing import draw_tree
from alphafair.reports.markup import to_csv, to_latex, to_markdown
from alphafair.reports.style import save_for_paper

_LATEX_PREAMBLE = "% Needs \\usepackage{booktabs,longtable}.\n"
_TREE_TITLE_POINTS = 9.0


def write_tables(studies: Sequence[Study], look: Look, folder: Path) -> list[Path]:
    tables = [table for study in studies for table in study_tables(study, look)]
    texts = {
        folder / "summary.csv": to_csv(all_results(studies, look)),
        folder / "summary.md": "\n".join(map(to_markdown, tables)),
        folder / "summary.tex": _LATEX_PREAMBLE + "\n".join(map(to_latex, tables)),
    }
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def write_figures(
    studies: Sequence[Study], look: Look, folder: Path
) -> Iterator[tuple[str, Path, list[str]]]:
    """Draw each study into a folder of its own. Yields a heading, the folder and the names."""

    def save(figures: NamedFigures, place: Path) -> list[str]:
        return [save_for_paper(figure, place, name)[0].stem for name, figure in figures]

    for study in studies:
        figures = chain(study_figures(study, studies, look), _trees(study, look))
        place = folder / study.name
        yield f"{study.title}\n{study.subtitle}", place, save(figures, place)
    yield "Across studies", folder, save(figures_across_studies(studies, look), folder)


def _trees(study: Study, look: Look) -> NamedFigures:
    """The first fold's tree of each wrapper in the study's Figure 5."""
    for criterion, comparison in study.main_comparisons.items():
        for method, run in look.shown(comparison.wrappers).items():
            heading = (
                f"{study.title}\n{describe_setting([run])}\n{column_of(comparison, look).title}: "
                f"{look.method(method)}, first fold of seed {run.config['seed']}."
            )
            title = None if look.bare else fit_text(heading, PAGE_WIDTH, _TREE_TITLE_POINTS)[0]
            try:
                figure = draw_tree(load_wrapper(run.wrapper_path(0)), title, footer=not look.bare)
            except AlphaFairError as reason:
                warn(f"The tree of {run.folder} is not drawn. {reason}")
            else:
                yield f"tree-{safe_name(criterion)}-{safe_name(method)}", figure
