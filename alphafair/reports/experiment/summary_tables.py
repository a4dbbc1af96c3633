"""The results of many runs in one table: whole as CSV, and abridged for Markdown and LaTeX."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import stdtr, stdtrit

from alphafair.atomic import write_text
from alphafair.reports.experiment import frame, names
from alphafair.reports.experiment.frame import find_variants, shared_changes
from alphafair.reports.experiment.names import Look, spell
from alphafair.reports.markup import TextTable, to_csv, to_latex, to_markdown
from alphafair.results import CLIPPED, UNCLIPPED
from alphafair.statistics.means import CONFIDENCE

# With more swept keys than this, one column lists those that a row changes.
_MOST_KEY_COLUMNS = 3
_LATEX_PREAMBLE = "% Needs \\usepackage{booktabs,longtable}.\n"


class PairedTest(NamedTuple):
    """The mean of per-fold differences, its interval, and the two-sided p-value against 0."""

    difference: float
    low: float
    high: float
    p: float


def paired_test(differences: pd.Series, folds: int, *, tries: int = 1) -> PairedTest:
    """Nadeau and Bengio's corrected t test, for one or more seeds of ``folds`` folds each.

    Folds share training rows, so a plain t interval is too narrow, and would shrink to nothing
    with more seeds. The correction adds the ratio of test to training rows to the variance's 1/n.
    If the best of several ``tries`` will be reported, Bonferroni's correction widens the interval
    again. With fewer than two differences, all but their mean is NaN.
    """
    count, mean = int(differences.count()), float(differences.mean())
    if count < 2:
        return PairedTest(mean, math.nan, math.nan, math.nan)
    error = float(differences.std()) * math.sqrt(1 / count + 1 / (folds - 1))
    reach = -float(stdtrit(count - 1, (1 - CONFIDENCE) / 2 / tries)) * error
    # The floor keeps methods that agree but for rounding from differing "significantly".
    p = 2 * float(stdtr(count - 1, -abs(mean) / max(error, 1e-12)))
    return PairedTest(mean, mean - reach, mean + reach, p)


def figure_text(value: float) -> str:
    return "–" if pd.isna(value) else f"{value:.3f}"


def with_spread(row: Any, measure: str) -> str:
    mean, spread = row[measure], row[f"{measure}_std"]
    return figure_text(mean) if pd.isna(spread) else f"{mean:.3f} ± {spread:.3f}"


def write_tables(results: pd.DataFrame, look: Look, folder: Path) -> list[Path]:
    return write_three(folder / "summary", all_results(results, look), text_tables(results, look))


def write_three(stem: Path, whole: pd.DataFrame, tables: list[TextTable]) -> list[Path]:
    """The ``whole`` as CSV, and the ``tables`` as Markdown and LaTeX."""
    texts = {
        stem.with_suffix(".csv"): to_csv(whole),
        stem.with_suffix(".md"): "\n".join(map(to_markdown, tables)),
        stem.with_suffix(".tex"): _LATEX_PREAMBLE + "\n".join(map(to_latex, tables)),
    }
    for path, text in texts.items():
        write_text(path, text)
    return list(texts)


def all_results(results: pd.DataFrame, look: Look) -> pd.DataFrame:
    """A row for each method of each comparison, on its test rows and on any shifted data."""
    parts = []
    for study, criterion, rows in _criteria(results):
        run, summary = frame.first_run(rows), _tested_summary(rows, _reference(rows, look))
        columns = dict.fromkeys(name for each in frame.runs_in(rows) for name in each.summary)
        shown = [*columns, "seeds", *summary.loc[:, "against":]]
        about = {"study": study["study"].iloc[0], "data": run.info["data"]["title"]}
        about |= {"setting": frame.describe_setting(study), "criterion": criterion}
        for comparison in frame.split_by(summary, "comparison").values():
            about["settings"] = spell(frame.method_changes(*frame.runs_in(comparison)))
            for shift, title in _shifts(rows).items():
                table = frame.one_per_method(comparison[comparison["shift"] == shift])
                parts.append(
                    table.assign(**about, shifted_to=title)[[*about, "shifted_to", *shown]]
                )
    return pd.concat(parts, ignore_index=True)


def text_tables(results: pd.DataFrame, look: Look) -> list[TextTable]:
    """A table for each study and criterion, and another for each set of shifted data."""
    tables = []
    for study, criterion, rows in _criteria(results):
        if not (variants := look.shown(find_variants(rows))):
            continue
        shown = pd.concat(variants.values())[["config", "method", "settings", "changes"]]
        reference = _reference(rows, look)
        summaries = frame.split_by(shown.merge(_tested_summary(rows, reference)), "shift")
        subject = ", ".join(filter(None, (look.criterion(criterion), shared_changes(rows))))
        for shift, title in _shifts(rows).items():
            caption = (
                f"{frame.first_run(rows).info['data']['title']}. {frame.describe_setting(study)} "
                f"Criterion: {subject}. {f'Scored on {title}' if shift else 'Test rows'}; mean ± "
                f"standard deviation over all folds. {_test_note(reference, look)} "
                + look.random_decisions_note(rows)
            )
            tables.append(_table(caption.strip(), summaries[shift], rows, look))
    return tables


def _criteria(results: pd.DataFrame) -> list[tuple[pd.DataFrame, str, pd.DataFrame]]:
    """Each study's last iterations, with each of its criteria and that one's rows."""
    studies = frame.split_by(results[results["final"]], "study").values()
    return [
        (s, name, rows) for s in studies for name, rows in frame.split_by(s, "criterion").items()
    ]


def _shifts(rows: pd.DataFrame) -> dict[str, str]:
    """The title of each set of shifted data by its name, after "" for the test rows."""
    return {"": ""} | {each["name"]: each["title"] for each in frame.first_run(rows).info["shifts"]}


def _reference(rows: pd.DataFrame, look: Look) -> pd.Series | None:
    """What every row of a criterion's tables is tested against, if that method was run.

    It is the variant that changes the fewest settings; of several, the first with the most seeds.
    """
    found = find_variants(rows)
    found.setdefault(CLIPPED, found[UNCLIPPED])  # if no wrapper clips, the two are one
    if look.against not in found:
        return None
    variants = (variant for _, variant in found[look.against].iterrows())
    return min(variants, key=lambda each: (len(each["changes"]), -each["seeds"]))


def _tested(rows: pd.DataFrame) -> dict[str, str]:
    """The measures that get a paired test, each with the prefix of its columns in summary.csv."""
    own = names.measure_of(frame.first_run(rows))
    tested = {own: "criterion", "error": "error"}
    # Random decisions have no gap in scores, and can be compared only in decisions.
    if (in_decisions := frame.measure_in_decisions(rows)) != own:
        tested[in_decisions] = in_decisions
    return tested


def _tested_summary(rows: pd.DataFrame, reference: pd.Series | None) -> pd.DataFrame:
    """The summary of one criterion's rows, with the paired tests against the reference."""
    config, method, settings = (
        (None, "", {}) if reference is None else reference[["config", "method", "settings"]]
    )
    tested, folds = _tested(rows), frame.first_run(rows).config["folds"]
    values = rows.set_index(["shift", "seed", "fold"])
    theirs = values.loc[(values["config"] == config) & (values["method"] == method), list(tested)]
    tests = []
    for (_, name, _), ours in values.groupby(["config", "method", "shift"], sort=False):
        differences = ours[list(tested)] - theirs.reindex(ours.index)
        if name == method and not differences.any(axis=None):
            differences = differences[:0]  # the reference itself
        tests.append(
            {
                f"{prefix}_{field}": value
                for measure, prefix in tested.items()
                for field, value in paired_test(differences[measure], folds)._asdict().items()
            }
        )
    summary = frame.summarise(rows).assign(against=method, against_settings=spell(settings))
    return summary.join(pd.DataFrame(tests))


def _table(caption: str, summary: pd.DataFrame, rows: pd.DataFrame, look: Look) -> TextTable:
    run, tested = frame.first_run(rows), _tested(rows)
    texts = [("method", list(map(look.method, summary["method"]))), *_key_columns(summary).items()]
    figures = []
    if summary["seeds"].nunique() > 1:
        figures.append(("seeds", list(map(str, summary["seeds"]))))
    own = names.measure_of(run)
    measures = filter(None, (own, frame.counterpart_of(rows), "error", "md", "log_loss"))
    for measure in dict.fromkeys(measures):
        cells = [with_spread(row, measure) for _, row in summary.iterrows()]
        figures.append((look.measure(measure, run), cells))
        if measure in tested:
            ps = summary[f"{tested[measure]}_p"]
            figures.append(("p", ["< 0.001" if p < 0.001 else figure_text(p) for p in ps]))
        if measure == own and f"{own}_pooled" in summary and (summary["shift"] == "").all():
            figures.append(("pooled", list(map(figure_text, summary[f"{own}_pooled"]))))
    header, columns = zip(*texts, *figures, strict=True)
    return TextTable(caption, header, list(zip(*columns, strict=True)), len(texts))


def _test_note(reference: pd.Series | None, look: Look) -> str:
    if reference is None:
        return f"There is no p, as {look.method(look.against)} was not run for this criterion."
    setting = f" at {spell(reference['settings'], short=True)}" if reference["settings"] else ""
    return (
        "p is from the corrected paired t test of the column before it, against "
        f"{look.method(reference['method'])}{setting}."
    )


def _key_columns(variants: pd.DataFrame) -> dict[str, list[str]]:
    settings = variants["settings"]
    keys = dict.fromkeys(key for each in settings for key in each)
    if len(keys) > _MOST_KEY_COLUMNS:
        return {"settings": [spell(each, short=True) for each in variants["changes"]]}
    return {
        names.short_key(key): [names.short_value(key, s[key]) if key in s else "" for s in settings]
        for key in keys
    }
