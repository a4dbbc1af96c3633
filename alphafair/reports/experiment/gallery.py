"""Every figure that a set of runs gives: Figure 5, frontiers, settings, shifts, proxies, trees."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from alphafair.errors import AlphaFairError, warn
from alphafair.model.storage import load_wrapper
from alphafair.reports.experiment import frame, names, sheet
from alphafair.reports.experiment.frame import (
    describe_setting,
    first_run,
    runs_in,
    shared_changes,
    split_by,
    swept_keys,
)
from alphafair.reports.experiment.frontier import frontier_figure
from alphafair.reports.experiment.names import PROXY, Look, safe_name, settings, spell
from alphafair.reports.experiment.progress_figure import Column, heading_of, progress_figure
from alphafair.reports.style import save_for_paper
from alphafair.reports.wrapper.drawing import draw_tree

_MOST_COLUMNS = 5
_TREE_TITLE_POINTS = 9.0

NamedFigures = Iterator[tuple[str, Figure]]


def write_figures(
    results: pd.DataFrame, look: Look, folder: Path
) -> Iterator[tuple[str, Path, list[str]]]:
    """Draw each study into a folder of its own. Yields a heading, the folder and the names."""

    def save(figures: NamedFigures, place: Path) -> list[str]:
        return [save_for_paper(figure, place, name)[0].stem for name, figure in figures]

    for name, study in split_by(results, "study").items():
        figures = chain(study_figures(study, results, look), _trees(study, look))
        yield (
            f"{_title(study)}\n{describe_setting(study)}",
            folder / name,
            save(figures, folder / name),
        )
    yield "Across studies", folder, save(figures_across_studies(results, look), folder)


def study_figures(study: pd.DataFrame, results: pd.DataFrame, look: Look) -> NamedFigures:
    """Each figure with its file's stem. A criterion with none of the chosen methods is left out."""
    title, setting, run = _title(study), describe_setting(study), first_run(study)
    mains = split_by(frame.main_comparison(_shown_test_rows(study, look)), "criterion")
    columns = [(heading_of(main, look), main) for main in mains.values()]
    yield from _pages("figure5", title, setting, _growing(columns), look, share_y=False)
    for criterion, main in mains.items():
        rows, name = study[study["criterion"] == criterion], safe_name(criterion)
        subtitle = f"{setting}\nCriterion: {look.criterion(criterion)}."
        yield from _frontiers(f"frontier-{name}", title, subtitle, rows, look)
        subtitle = _with_changes(subtitle, rows)
        if len(columns := _growing(_settings_columns(rows, look))) > 1:
            yield from _pages(f"settings-{name}", title, subtitle, columns, look)
        if run.info["shifts"]:
            shifted = split_by(rows[rows["config"].isin(main["config"])], "shift")
            columns = [(each["title"], shifted[each["name"]]) for each in run.info["shifts"]]
            subtitle = f"{setting}\nCriterion: {heading_of(main, look)}."
            yield from _pages(
                f"shift-{name}",
                f"Fitted on {title}",
                subtitle,
                [("no shift", main), *columns],
                look,
            )
        if settings(run)[PROXY]:
            yield from _proxy_figures(main, results, look)


def _growing(columns: list[Column]) -> list[Column]:
    return [column for column in columns if any(map(names.has_curves, runs_in(column[1])))]


def _with_changes(subtitle: str, rows: pd.DataFrame) -> str:
    return f"{subtitle} With {shared}." if (shared := shared_changes(rows)) else subtitle


def _frontiers(
    stem: str, title: str, subtitle: str, rows: pd.DataFrame, look: Look
) -> NamedFigures:
    """Where all methods go blind together, that is another task, with a figure of its own."""
    blind = rows["source"].map(lambda run: names.is_modern(run) and names.is_blind(run))
    for name, part in ((stem, rows[~blind]), (f"{stem}-blind", rows[blind])):
        if not _shown_test_rows(part, look).empty:
            yield name, frontier_figure(title, _with_changes(subtitle, part), part, look)


def figures_across_studies(results: pd.DataFrame, look: Look) -> NamedFigures:
    """A swept key of the data or the black box makes several studies. Join their points too."""
    family = {
        study: "-".join(safe_name(run.config[part]["name"]) for part in ("dataset", "blackbox"))
        for study, run in results.groupby("study")["source"].first().items()
        if not (settings(run)[PROXY] or run.info["shifts"])
    }
    mains = frame.main_comparison(_shown_test_rows(results, look))
    for (name, criterion), rows in mains.groupby(
        [mains["study"].map(family), "criterion"], sort=False
    ):
        # Many methods in many studies are too much for one figure. The ranks sum them up.
        if names.is_modern(first_run(rows)):
            continue
        if swept := [key for key in swept_keys(rows) if not names.is_method_key(key)]:
            subtitle = (
                f"Across {', '.join(swept)}; {frame.describe_seeds(rows)}. "
                f"Criterion: {look.criterion(str(criterion))}."
            )
            figure = frontier_figure(_title(rows), subtitle, rows, look)
            yield f"{name}-across-{safe_name(str(criterion))}", figure


def _title(rows: pd.DataFrame) -> str:
    return "; ".join(dict.fromkeys(run.info["data"]["title"] for run in runs_in(rows)))


def _shown_test_rows(rows: pd.DataFrame, look: Look) -> pd.DataFrame:
    """The test rows of the comparisons that have any of the chosen methods."""
    shown = rows.loc[rows["distinct"] & rows["method"].isin(look.methods), "comparison"]
    return rows[rows["comparison"].isin(shown) & (rows["shift"] == "")]


def _settings_columns(rows: pd.DataFrame, look: Look) -> list[Column]:
    """A column for each setting of one criterion, if there are several."""

    def shaping(comparison: pd.DataFrame) -> dict[str, object]:
        # A tolerance or a baseline's setting is better seen on the frontier.
        skipped = ("criterion.tolerance", "baselines.")
        changes = frame.method_changes(*runs_in(comparison))
        return {key: value for key, value in changes.items() if not key.startswith(skipped)}

    def heading(comparison: pd.DataFrame) -> str:
        # With many keys, a column shows only those that it changes.
        runs = runs_in(comparison)
        values = settings(runs[0]) if len(keys) <= 2 else frame.method_changes(*runs)
        return spell({key: values[key] for key in keys if key in values}, short=True) or "defaults"

    keys = swept_keys(rows)
    main, *rest = split_by(_shown_test_rows(rows, look), "comparison").values()
    if not (others := [each for each in rest if shaping(each) != shaping(main)]):
        return []
    varied = main["wrapper"].isin(pd.concat(others)["wrapper"])
    comparisons = [main[varied] if varied.any() else main, *others]
    headings, columns = list(map(heading, comparisons)), []
    for text, comparison in zip(headings, comparisons, strict=True):
        # Repeats of one config can only be told apart by where they are.
        folder = first_run(comparison).folder
        place = f" in {folder.parent.name}/ {folder.name}" if headings.count(text) > 1 else ""
        columns.append((text + place, comparison))
    return columns


def _proxy_figures(predicted: pd.DataFrame, results: pd.DataFrame, look: Look) -> NamedFigures:
    """A comparison on predicted groups beside the same on the true groups, if that was run."""
    runs, criterion = runs_in(predicted), predicted["criterion"].iloc[0]
    wanted = frame.study_identity(runs[0]) | {PROXY: False}, frame.method_changes(*runs)
    candidates = results[(results["criterion"] == criterion) & (results["shift"] == "")]
    for true in split_by(candidates, "comparison").values():
        if (frame.study_identity(first_run(true)), frame.method_changes(*runs_in(true))) == wanted:
            folds = pd.DataFrame(frame.fold_records(predicted))
            heading = f"predicted groups ({folds['proxy_accuracy'].mean():.1%} right)"
            subtitle = (
                f"{describe_setting(true)}\nCriterion: {heading_of(true, look)}. On the right the "
                "black box too sees only predicted groups. Both sides are measured on the true "
                "ones."
            )
            columns = [("true groups", true), (heading, predicted)]
            yield from _pages(
                f"proxy-{safe_name(criterion)}", _title(true), subtitle, columns, look
            )
            return


def _pages(
    stem: str, title: str, subtitle: str, columns: list[Column], look: Look, share_y: bool = True
) -> NamedFigures:
    """Columns side by side, over as many pages as they need."""
    most = _MOST_COLUMNS if look.width is None else sheet.columns_that_fit(look.width, share_y)
    for page, start in enumerate(range(0, len(columns), most), start=1):
        figure = progress_figure(
            title, subtitle, columns[start : start + most], look, share_y=share_y
        )
        yield stem if page == 1 else f"{stem}-{page}", figure


def _trees(study: pd.DataFrame, look: Look) -> NamedFigures:
    """The first fold's tree of each wrapper in the study's Figure 5, if it took a step."""
    for criterion, main in split_by(frame.main_comparison(study), "criterion").items():
        for method, rows in look.shown(split_by(main, "wrapper")).items():
            run = first_run(rows)
            if not (names.has_curves(run) and run.info["folds"][0]["iterations"]):
                continue
            heading = (
                f"{_title(rows)}\n{describe_setting(rows)}\n{heading_of(main, look)}: "
                f"{look.method(method)}, first fold of seed {run.config['seed']}."
            )
            title = (
                None
                if look.bare
                else sheet.fit_text(heading, sheet.PAGE_WIDTH, _TREE_TITLE_POINTS)[0]
            )
            try:
                figure = draw_tree(load_wrapper(run.wrapper_path(0)), title, footer=not look.bare)
            except AlphaFairError as reason:
                warn(f"The tree of {run.folder} is not drawn. {reason}")
            else:
                yield f"tree-{safe_name(criterion)}-{safe_name(method)}", figure
