"""Write every figure and table that a set of saved runs gives."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from alphafair.atomic import write_text
from alphafair.errors import AlphaFairError, warn
from alphafair.model.storage import load_wrapper
from alphafair.reports.experiment.names import method_label
from alphafair.reports.experiment.sheet import wrap
from alphafair.reports.experiment.studies import Study
from alphafair.reports.experiment.study_figures import column_of, study_figures
from alphafair.reports.experiment.summary_tables import all_results, study_tables
from alphafair.reports.explain.tree_drawing import draw_tree
from alphafair.reports.markup import to_csv, to_latex, to_markdown
from alphafair.reports.style import save_for_paper

_LATEX_PREAMBLE = "% Needs \\usepackage{booktabs,longtable}.\n"
_TITLE_INCHES, _TITLE_POINTS = 7.0, 9.0


def write_tables(studies: Sequence[Study], folder: Path) -> list[Path]:
    tables = [table for study in studies for table in study_tables(study)]
    texts = {
        folder / "summary.csv": to_csv(all_results(studies)),
        folder / "summary.md": "\n".join(map(to_markdown, tables)),
        folder / "summary.tex": _LATEX_PREAMBLE + "\n".join(map(to_latex, tables)),
    }
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def write_figures(study: Study, studies: Sequence[Study], folder: Path) -> Iterator[Path]:
    """Draw into a folder of the study's own, yielding each file as it is written."""
    for name, figure in study_figures(study, studies):
        yield from save_for_paper(figure, folder / study.name, name)


def write_trees(study: Study, folder: Path) -> Iterator[Path]:
    """Draw the first fold's tree of each wrapper in the study's Figure 5."""
    for criterion, comparison in study.main_comparisons.items():
        for method, run in comparison.wrappers.items():
            lines = (
                study.title,
                study.subtitle,
                f"{column_of(comparison).title}: {method_label(method)}, first fold.",
            )
            title = "\n".join(wrap(line, _TITLE_INCHES, _TITLE_POINTS) for line in lines)
            try:
                figure = draw_tree(load_wrapper(run.wrapper_path(0)), title)
            except AlphaFairError as reason:
                warn(f"The tree of {run.folder} is not drawn. {reason}")
                continue
            yield from save_for_paper(figure, folder / study.name, f"tree-{criterion}-{method}")
