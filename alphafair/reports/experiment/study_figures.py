"""The figures of a study: Figure 5, its other settings, shifted data and proxy groups."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from alphafair.reports.experiment.frontier import find_frontiers, frontier_figure
from alphafair.reports.experiment.names import criterion_label
from alphafair.reports.experiment.progress_figure import FigureColumn, progress_figure
from alphafair.reports.experiment.studies import ComparedRuns, Study, spell

_MOST_COLUMNS = 5

Named = Iterator[tuple[str, Figure]]


def column_of(comparison: ComparedRuns) -> FigureColumn:
    changes = spell(comparison.changes)
    label = criterion_label(comparison.criterion)
    return FigureColumn(f"{label}, {changes}" if changes else label, comparison)


def study_figures(study: Study, studies: Sequence[Study]) -> Named:
    """Each figure with its file's stem. Every run of the study is in at least one of them."""
    columns = [column_of(comparison) for comparison in study.main_comparisons.values()]
    yield "figure5", progress_figure(study.title, study.subtitle, columns)

    frontiers = find_frontiers(study)
    for frontier in frontiers:
        yield frontier.name, frontier_figure(study, frontier)
    on_frontier = {run.folder for frontier in frontiers for run in frontier.runs}

    for criterion, main in study.main_comparisons.items():
        others = [
            comparison
            for comparison in study.comparisons
            if comparison.criterion == criterion
            and comparison is not main
            and not all(run.folder in on_frontier for run in comparison.runs)
        ]
        if others:
            varied = {name for comparison in others for name in comparison.wrappers}
            shared = [run for name, run in main.wrappers.items() if name in varied]
            yield from _settings_figures(study, [ComparedRuns(shared or main.runs), *others])
        if study.runs[0].info["shifts"]:
            yield from _shift_figures(study, main)
    for twin in studies:
        if study.is_proxy_of(twin):
            yield from _proxy_figures(study, twin)


def _settings_figures(study: Study, comparisons: list[ComparedRuns]) -> Named:
    changed = {key for comparison in comparisons for key in comparison.changes}
    titles = [spell(comparison.settings(sorted(changed))) for comparison in comparisons]
    columns = [
        # Repeats of one config can only be told apart by where they are.
        FigureColumn(
            title if titles.count(title) == 1 else f"{title} {_place(comparison)}", comparison
        )
        for title, comparison in zip(titles, comparisons, strict=True)
    ]
    subtitle = f"{study.subtitle}\nCriterion: {criterion_label(comparisons[0].criterion)}."
    yield from _pages("settings", study.title, subtitle, columns)


def _place(comparison: ComparedRuns) -> str:
    folder = comparison.runs[0].folder
    return f"in {folder.parent.name}/{folder.name}"


def _shift_figures(study: Study, comparison: ComparedRuns) -> Named:
    shifts = study.runs[0].info["shifts"]
    columns = [FigureColumn("no shift", comparison)]
    columns += [FigureColumn(shift["title"], comparison, shift["name"]) for shift in shifts]
    subtitle = f"{study.subtitle}\nCriterion: {column_of(comparison).title}."
    yield from _pages("shift", f"Fitted on {study.title}", subtitle, columns)


def _proxy_figures(proxy: Study, twin: Study) -> Named:
    for predicted in proxy.main_comparisons.values():
        wanted = (predicted.criterion, predicted.changes)
        true = next((c for c in twin.comparisons if (c.criterion, c.changes) == wanted), None)
        if true is None:
            continue
        folds = predicted.runs[0].info["folds"]
        accuracy = sum(fold["proxy_accuracy"] for fold in folds) / len(folds)
        columns = [
            FigureColumn("true groups", true),
            FigureColumn(f"predicted groups ({accuracy:.1%} right)", predicted),
        ]
        subtitle = (
            f"{twin.subtitle}\nCriterion: {column_of(true).title}. On the right the black box "
            "too sees only predicted groups. Both sides are measured on the true ones."
        )
        yield from _pages("proxy", twin.title, subtitle, columns)


def _pages(kind: str, title: str, subtitle: str, columns: list[FigureColumn]) -> Named:
    """One criterion's columns on a shared scale, over as many pages as they need."""
    stem = f"{kind}-{columns[0].comparison.criterion}"
    for page, start in enumerate(range(0, len(columns), _MOST_COLUMNS), start=1):
        shown = columns[start : start + _MOST_COLUMNS]
        name = stem if page == 1 else f"{stem}-{page}"
        yield name, progress_figure(title, subtitle, shown, share_y=True)
