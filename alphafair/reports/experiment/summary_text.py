"""Results for the terminal: a run's table and what it means, or a row for each run of a sweep."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from alphafair.reports.experiment import frame
from alphafair.reports.experiment.names import (
    SCORE_MEASURES,
    group_readers,
    higher_is_better,
    is_blind,
    is_modern,
    measure_label,
    measure_of,
    other_tolerances,
    spell,
    wrapper_name,
)
from alphafair.reports.experiment.summary_tables import figure_text, paired_test, with_spread
from alphafair.reports.markup import TextTable, to_terminal
from alphafair.results import CLIPPED, UNCLIPPED, Run

MOST_EXTRA_ERROR = 0.05
# A smaller change would not show in three decimals.
_VISIBLE = 0.001


def describe(run: Run) -> str:
    """The summary table, how growth ended, and any warnings."""
    rows = frame.results_frame([run])
    summaries = frame.split_by(frame.summarise(rows).set_index("method"), "shift")
    summary = summaries[""]
    remarks = [*_contest_notes(run), *_skips(run)]
    if run.wrapper:
        own = [*_outcome(run, rows, summary), *_groups(run), *_shifts(run, summaries)]
        remarks = [*own, *_endings(run), *remarks]
    warnings = [f"Warning: {text}" for text in harms(run)]
    return "\n".join([to_terminal(_table(run, rows, summary)), "", *remarks, *warnings])


def _headline(run: Run, measure: str) -> tuple[str, str]:
    """The summary's least noisy column for a measure, and its name in words."""
    label, pooled = f"test {measure_label(measure, run)}", f"{measure}_pooled"
    return (pooled, f"pooled {label}") if pooled in run.summary else (measure, label)


def _beyond_noise(run: Run, harm: float, differences: pd.Series, tries: int = 1) -> bool:
    """Whether a harm is larger than the margin of error that the folds' differences give."""
    test = paired_test(differences, run.config["folds"], tries=tries)
    return harm >= _VISIBLE and harm > test.high - test.difference


def _is_clipped(run: Run) -> bool:
    return run.config["wrapper"]["clip"] is not None


def harms(run: Run) -> list[str]:
    """Say so if the wrapper clearly made its own criterion worse, or cost much accuracy."""
    if not run.wrapper:
        return []
    rows, summary = frame.results_frame([run]), run.summary.set_index("method")
    name, measure = wrapper_name(run), measure_of(run)
    column, label = _headline(run, measure)
    verdicts = {
        CLIPPED: ("made its own criterion worse", "it started from"),
        UNCLIPPED: ("does not make up for its clipping", "the unclipped black box has"),
    }
    found = []
    for method, (verdict, reference) in verdicts.items():
        before, after = summary[column][method], summary[column][name]
        harm = before - after if higher_is_better(measure) else after - before
        differences = frame.fold_values(rows, name, measure) - frame.fold_values(
            rows, method, measure
        )
        if _beyond_noise(run, harm, differences):
            found.append(
                f"{name} {verdict}: the {label} is {after:.3f}, and {reference} {before:.3f}."
            )
            break
    before, after = summary["error"][UNCLIPPED], summary["error"][name]
    if after - before > MOST_EXTRA_ERROR:
        found.append(
            f"{name} cost {100 * (after - before):.1f} points of error: "
            f"{after:.1%} of test decisions are wrong, against the black box's {before:.1%}."
        )
    return found


def _table(run: Run, rows: pd.DataFrame, summary: pd.DataFrame) -> TextTable:
    own = measure_of(run)
    fairness = filter(None, ("cvar", "eoo", "sp", own, frame.counterpart_of(rows)))
    columns = dict.fromkeys(
        (*fairness, "md", "error", "log_loss", "auc", "kl", _headline(run, own)[0])
    )
    cells = [
        [str(method), *(with_spread(row, c) if c == own else figure_text(row[c]) for c in columns)]
        for method, row in summary.loc[run.summary["method"]].iterrows()
        if method != UNCLIPPED or _is_clipped(run)
    ]
    chosen = {"wrapper": wrapper_name(run), "criterion": run.config["criterion"]["name"]}
    caption = (
        f"{run.info['data']['title']}\n{frame.describe_setting(rows)}\n"
        f"{spell(chosen | frame.method_changes(run))}. "
        "Test rows: mean over folds ± standard deviation."
    )
    return TextTable(caption, ["method", *columns], cells)


def _outcome(run: Run, rows: pd.DataFrame, summary: pd.DataFrame) -> list[str]:
    name = wrapper_name(run)

    def change(measure: str) -> tuple[str, float, float, float]:
        column, label = _headline(run, measure)
        return label, summary[column][CLIPPED], summary[column][name], summary[column][UNCLIPPED]

    label, before, after, unclipped = change(measure_of(run))
    if pd.isna(before) or pd.isna(after):
        return [f"The {label} is undefined on these rows."]
    lines = [f"With {name}, the {label} went from {before:.3f} to {after:.3f}."]
    gain, clipping = before - after, before - unclipped
    if min(gain, clipping) >= _VISIBLE:
        share = f"{clipping / gain:.0%}" if clipping < gain else "All"
        lines.append(
            f"{share} of that gain only undoes the clipping: "
            f"the unclipped black box has {unclipped:.3f}."
        )
    if other := frame.counterpart_of(rows):
        label, before, after, _ = change(other)
        lines.append(f"The {label}, which was not its aim, went from {before:.3f} to {after:.3f}.")
    return lines


def _groups(run: Run) -> list[str]:
    """The group with the highest log-loss, and each one whose log-loss clearly rose."""
    if run.groups.empty:
        return []
    name, rows = wrapper_name(run), run.groups.groupby("group")["rows"].sum()
    losses = run.groups.pivot(index="fold", columns=["method", "group"], values="log_loss")
    before, after = losses[UNCLIPPED], losses[name]
    black_box = "the unclipped black box" if _is_clipped(run) else "the black box"

    def figures(group: str) -> str:
        return (
            f"its test log-loss is {after[group].mean():.3f} with {name}, "
            f"and {before[group].mean():.3f} with {black_box}."
        )

    def named(group: str) -> str:
        return f"{group} ({rows[group] / rows.sum():.1%} of the rows)"

    worst = str(after.mean().idxmax())
    lines = [f"The worst-served group is {named(worst)}: {figures(worst)}"]
    for group in map(str, rows.index):
        rises = after[group] - before[group]
        if _beyond_noise(run, rises.mean(), rises, tries=len(rows)):
            lines.append(f"Warning: {named(group)} is clearly worse off: {figures(group)}")
    return lines


def _shifts(run: Run, summaries: dict[str, pd.DataFrame]) -> list[str]:
    own, lines = measure_of(run), []
    for shift in run.info["shifts"]:
        methods = summaries[shift["name"]].to_dict("index")
        before, after = methods[CLIPPED], methods[wrapper_name(run)]
        gap, error = (
            f"from {figure_text(before[measure])} to {figure_text(after[measure])}"
            for measure in (own, "error")
        )
        lines.append(
            f"Shifted to {shift['name']}, the mean {measure_label(own, run)} went {gap}, "
            f"and the error {error}."
        )
    return lines


def _tally(run: Run, texts: Iterable[str]) -> list[tuple[str, str]]:
    counts = Counter(text.rstrip(".") for text in texts).items()
    return [(text, f"in {count} of {run.config['folds']} folds") for text, count in counts]


def _endings(run: Run) -> list[str]:
    folds = run.info["folds"]
    reasons = _tally(run, (fold["stop_reason"] for fold in folds))
    lines = [f"Growth ended {n}: {why}." for why, n in reasons]
    if missed := sum(fold["tolerance_met"] is False for fold in folds):
        lines.append(
            f"The tolerance was not met on the fitting rows in {missed} of {len(folds)} folds."
        )
    # Notes that differ only in their figures are one, and the first stands for all.
    alike: dict[str, list[str]] = {}
    for fold in folds:
        for note in fold["notes"]:
            if fold["stop_reason"] not in note:  # the lines above give that cause
                alike.setdefault(re.sub(r"\d+\.\d+", "", note), []).append(note)
    for notes in alike.values():
        example = ", as in the first of them" if len(set(notes)) > 1 else ""
        lines.append(f"Note, in {len(notes)} of {len(folds)} folds{example}: {notes[0]}")
    return lines


def _skips(run: Run) -> list[str]:
    skips = (f"{skip['method']}: {skip['reason']}" for skip in run.info["skips"])
    return [f"Skipped {n}, {why}." for why, n in _tally(run, skips)]


def _contest_notes(run: Run) -> list[str]:
    """Name the methods whose task differs from the run's."""
    notes, readers = [], ["the black box" if m == UNCLIPPED else m for m in group_readers(run)]
    if readers and is_blind(run):
        notes.append(f"The run is blind, but these read the group: {', '.join(readers)}.")
    if is_modern(run):
        for method, own in other_tolerances(run).items():
            has = "no tolerance" if pd.isna(own) else f"a tolerance of {own:g}"
            notes.append(f"Unlike the others, {method} has {has}.")
    return notes


_SWEEP_CAPTION = "Test rows. Each method's cell is its measure, then its error."


def describe_sweep(runs: Iterable[tuple[str, Run]]) -> str:
    """``runs`` come with their swept overrides. A baseline is shown if every run has it."""
    rows, titles, notes = [], [], Counter[str]()
    for label, run in runs:
        summary = frame.summarise(frame.results_frame([run]).query("shift == ''")).set_index(
            "method"
        )
        summary = summary.loc[run.summary["method"]].rename({wrapper_name(run): "wrapper"})
        measure = measure_of(run)
        values = summary.get(f"{measure}_pooled", summary[measure])
        if measure in SCORE_MEASURES and summary["randomised"].any():
            notes["– marks random decisions, which have no gap in scores."] += 1
        cells = {
            str(method): f"{figure_text(value)} {figure_text(error)}"
            for method, value, error in zip(summary.index, values, summary["error"], strict=True)
        }
        if harms(run):
            cells["wrapper"] = f"! {cells['wrapper']}"
            notes["marked !, the wrapper made its measure worse or cost much accuracy."] += 1
        rows.append((label, measure, cells))
        titles.append(run.info["data"]["title"])
        notes.update(_sweep_notes(run))
    methods = [name for name in rows[0][2] if all(name in cells for *_, cells in rows)]
    if all(cells[CLIPPED] == cells[UNCLIPPED] for *_, cells in rows):
        methods.remove(UNCLIPPED)
    table = TextTable(
        f"{'; '.join(dict.fromkeys(titles))}\n{_SWEEP_CAPTION}",
        ["run", "measure", *methods],
        [[label, measure, *(cells[name] for name in methods)] for label, measure, cells in rows],
        text_columns=2,
        notes=(
            "Gaps are pooled over the folds. `alphafair plot` has every method and measure.",
            *(f"In {count} of {len(rows)} runs, {note}" for note, count in notes.items()),
        ),
    )
    return to_terminal(table)


def _sweep_notes(run: Run) -> list[str]:
    notes = [f"{skip['method']} was skipped: {skip['reason']}" for skip in run.info["skips"]]
    if any(fold["tolerance_met"] is False for fold in run.info["folds"]):
        notes.append("the wrapper missed its tolerance on the fitting rows of some fold.")
    notes += [note[0].lower() + note[1:] for note in _contest_notes(run)]
    return list(dict.fromkeys(notes))
