"""The figures of a study: Figure 5, the cost of fairness, other settings, shifts and proxies."""

from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from alphafair.reports.experiment.frontier import frontier_figure
from alphafair.reports.experiment.look import Look
from alphafair.reports.experiment.progress_figure import FigureColumn, column_of, progress_figure
from alphafair.reports.experiment.sheet import columns_that_fit
from alphafair.reports.experiment.studies import (
    ComparedRuns,
    Study,
    describe_seeds,
    is_method_key,
    safe_name,
    settings,
    spell,
)
from alphafair.reports.experiment.variants import swept_keys

_MOST_COLUMNS = 5

NamedFigures = Iterator[tuple[str, Figure]]


def study_figures(study: Study, studies: Sequence[Study], look: Look) -> NamedFigures:
    """Each figure with its file's stem. A criterion with none of the chosen methods is left out."""
    mains = {name: main for name, main in study.main_comparisons.items() if _shown(main, look)}
    columns = [column_of(main, look) for main in mains.values()]
    yield from _pages("figure5", study.title, study.subtitle, columns, look, share_y=False)
    for criterion, main in mains.items():
        subtitle = f"{study.subtitle}\nCriterion: {look.criterion(criterion)}."
        runs, name = study.runs_for(criterion), safe_name(criterion)
        keys = swept_keys(runs)
        shared = spell({k: v for k, v in main.changes.items() if k not in keys}, short=True)
        subtitle += f" With {shared}." if shared else ""
        yield f"frontier-{name}", frontier_figure(study.title, subtitle, runs, look)
        columns = _settings_columns(study, main, keys, look)
        yield from _pages(f"settings-{name}", study.title, subtitle, columns, look)
        if study.runs[0].info["shifts"]:
            yield from _shift_figures(study, main, look)
        for twin in filter(study.is_proxy_of, studies):
            yield from _proxy_figures(main, twin, look)


def figures_across_studies(studies: Sequence[Study], look: Look) -> NamedFigures:
    """A swept key of the data or the black box makes several studies. Join their points too."""
    families: dict[tuple[str, str], list[Study]] = {}
    for study in studies:
        config = study.runs[0].config
        if not (study.uses_proxy or study.runs[0].info["shifts"]):
            name = "-".join(safe_name(config[part]["name"]) for part in ("dataset", "blackbox"))
            for criterion, main in study.main_comparisons.items():
                if _shown(main, look):
                    families.setdefault((name, criterion), []).append(study)
    for (name, criterion), members in families.items():
        runs = [run for study in members for run in study.main_comparisons[criterion].runs]
        if swept := [key for key in swept_keys(runs) if not is_method_key(key)]:
            title = "; ".join(dict.fromkeys(study.title for study in members))
            subtitle = (
                f"Across {', '.join(swept)}; {describe_seeds(runs)}. "
                f"Criterion: {look.criterion(criterion)}."
            )
            figure = frontier_figure(title, subtitle, runs, look)
            yield f"{name}-across-{safe_name(criterion)}", figure


def _shown(comparison: ComparedRuns, look: Look) -> bool:
    return bool(look.shown(comparison.methods))


def _settings_columns(
    study: Study, main: ComparedRuns, keys: list[str], look: Look
) -> list[FigureColumn]:
    """A column for each setting of the criterion, if there are several."""

    def shaping(comparison: ComparedRuns) -> dict[str, object]:
        # A tolerance or a baseline's setting is better seen on the frontier.
        skipped = ("criterion.tolerance", "baselines.")
        return {k: v for k, v in comparison.changes.items() if not k.startswith(skipped)}

    others = [
        each
        for each in study.comparisons
        if each.criterion == main.criterion
        and shaping(each) != shaping(main)
        and _shown(each, look)
    ]
    if not others:
        return []
    varied = {name for each in others for name in each.wrappers}
    first = ComparedRuns(
        [run for name, run in main.wrappers.items() if name in varied] or main.runs
    )

    def title(comparison: ComparedRuns) -> str:
        # With many keys, a column shows only those that it changes.
        values = settings(comparison.runs[0]) if len(keys) <= 2 else comparison.changes
        return spell({key: values[key] for key in keys if key in values}, short=True) or "defaults"

    comparisons = [first, *others]
    titles = list(map(title, comparisons))
    return [
        # Repeats of one config can only be told apart by where they are.
        FigureColumn(text if titles.count(text) == 1 else f"{text} {_place(each)}", each)
        for text, each in zip(titles, comparisons, strict=True)
    ]


def _place(comparison: ComparedRuns) -> str:
    folder = comparison.runs[0].folder
    return f"in {folder.parent.name}/ {folder.name}"


def _shift_figures(study: Study, comparison: ComparedRuns, look: Look) -> NamedFigures:
    shifts = study.runs[0].info["shifts"]
    columns = [FigureColumn("no shift", comparison)]
    columns += [FigureColumn(shift["title"], comparison, shift["name"]) for shift in shifts]
    subtitle = f"{study.subtitle}\nCriterion: {column_of(comparison, look).title}."
    stem = f"shift-{safe_name(comparison.criterion)}"
    yield from _pages(stem, f"Fitted on {study.title}", subtitle, columns, look)


def _proxy_figures(predicted: ComparedRuns, twin: Study, look: Look) -> NamedFigures:
    wanted = (predicted.criterion, predicted.changes)
    true = next((c for c in twin.comparisons if (c.criterion, c.changes) == wanted), None)
    if true is None:
        return
    folds = predicted.runs[0].info["folds"]
    accuracy = sum(fold["proxy_accuracy"] for fold in folds) / len(folds)
    columns = [
        FigureColumn("true groups", true),
        FigureColumn(f"predicted groups ({accuracy:.1%} right)", predicted),
    ]
    subtitle = (
        f"{twin.subtitle}\nCriterion: {column_of(true, look).title}. On the right the black box "
        "too sees only predicted groups. Both sides are measured on the true ones."
    )
    yield from _pages(f"proxy-{safe_name(true.criterion)}", twin.title, subtitle, columns, look)


def _pages(
    stem: str,
    title: str,
    subtitle: str,
    columns: list[FigureColumn],
    look: Look,
    share_y: bool = True,
) -> NamedFigures:
    """Columns side by side, over as many pages as they need."""
    most = _MOST_COLUMNS if look.width is None else columns_that_fit(look.width, share_y)
    for page, start in enumerate(range(0, len(columns), most), start=1):
        figure = progress_figure(
            title, subtitle, columns[start : start + most], look, share_y=share_y
        )
        yield stem if page == 1 else f"{stem}-{page}", figure
