"""Ranks, wins, ties and losses across studies. docs/reference/figures.md gives the rules.

A *contest* is one study, criterion and tolerance, with the groups read or blind.
"""

from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from alphafair.reports.experiment import frame, names
from alphafair.reports.experiment.names import Look
from alphafair.reports.experiment.noise import noise_of
from alphafair.reports.experiment.summary_tables import figure_text, paired_test, write_three
from alphafair.reports.markup import TextTable
from alphafair.results import CLIPPED, UNCLIPPED, Run
from alphafair.statistics.means import CONFIDENCE

_TABLE = ["criterion", "blind"]
_CONTEST = [*_TABLE, "study", "tolerance"]
_OUTCOMES = {"wins": 1, "ties": 0, "losses": -1}
_ROUNDING = 9  # methods that agree to this many decimals are equal


def write_ranks(results: pd.DataFrame, look: Look, folder: Path) -> list[Path]:
    """Writes nothing if no contest has two methods."""
    entries, pairs = standings(results, look)
    if entries.empty:
        return []
    tables = [_table(each, pairs, look) for _, each in entries.groupby(_TABLE, sort=False)]
    return write_three(folder / "ranks", entries.drop(columns=["contest", "values"]), tables)


def standings(results: pd.DataFrame, look: Look) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each contest and method, and one for each ordered pair, with its ``outcome``."""
    entries = _entries(results, look)
    if entries.empty:
        return entries, entries
    pairs = pd.concat(_pairs(each) for _, each in entries.groupby(_TABLE))
    # Those that missed share the last places.
    order = entries["values"].map(pd.Series.mean).round(_ROUNDING).mask(entries["missed"], np.inf)
    ranked = entries.assign(rank=order.groupby(entries["contest"]).rank())
    return ranked.join(_counts(pairs, ["contest", "method"]), on=["contest", "method"]), pairs


def _entries(results: pd.DataFrame, look: Look) -> pd.DataFrame:
    """Each method enters a contest once, at the settings nearest its defaults."""
    final = results[results["final"] & (results["shift"] == "")]
    found: dict[tuple[Any, ...], dict[str, Any]] = {}
    for rows in frame.split_by(final, "config").values():
        run, (study, criterion) = frame.first_run(rows), rows[["study", "criterion"]].iloc[0]
        tolerance = run.config["criterion"].get("tolerance")
        if tolerance is None and run.measure not in ("cvar", "calibration"):
            continue
        contest = dict(
            zip(_CONTEST, (criterion, names.is_blind(run), study, tolerance), strict=True)
        )
        for method, own in look.shown(frame.split_by(rows, "method")).items():
            key = (*contest.values(), method)
            if method != CLIPPED and key not in found and (entry := _entry(run, own, rows)):
                found[key] = contest | {"method": method} | entry
    if not found:
        return pd.DataFrame()
    entries = pd.DataFrame(found.values())
    entries["contest"] = entries.groupby(_CONTEST, sort=False, dropna=False).ngroup()
    rivals = entries.duplicated("contest", keep=False)
    return entries[rivals].sort_values("contest", kind="stable")


def _entry(run: Run, own: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any] | None:
    """One method's figures, from its ``own`` rows of a config's. None if some are undefined."""
    method, tolerance = own["method"].iloc[0], run.config["criterion"].get("tolerance")
    measure = frame.measure_in_decisions(rows)
    gap = own.get(f"{measure}_pooled", own[measure]).mean()
    values = frame.fold_values(own, method, measure if tolerance is None else "error")
    black_box = frame.fold_values(rows, UNCLIPPED, "error")
    if np.isnan(gap) or values.count() < len(black_box):
        return None
    margin = np.nan if tolerance is None else noise_of(run, method, measure).margin
    timings = run.timings.reindex(columns=["method", "fit_seconds", "size", "tolerance"])
    costs = timings[timings["method"] == method].drop(columns="method").mean()
    return {
        "folds": run.config["folds"],
        "measure": measure,
        "gap": gap,
        "margin": margin,
        "missed": tolerance is not None and bool(gap - margin > tolerance),
        "error": own["error"].mean(),
        "extra_error": own["error"].mean() - black_box.mean(),
        "reads_group": method in names.group_readers(run),
        "other_tolerance": method in names.other_tolerances(run),
        "seconds": costs["fit_seconds"],
        "size": costs["size"],
        "values": values,
    }


def _pairs(entries: pd.DataFrame) -> pd.DataFrame:
    """The ``outcome`` of every pair in one table's contests: 1, 0 or −1 for ``method``."""
    found = []
    for contest, entrants in entries.groupby("contest"):
        for a, b in combinations(entrants.to_dict("records"), 2):
            test = paired_test(a["values"] - b["values"], a["folds"])
            behind = (
                a["missed"] > b["missed"] if a["missed"] != b["missed"] else test.difference > 0
            )
            ahead, other = (b, a) if behind else (a, b)
            # A lower error that may have been bought with a wider gap is no win.
            allowed = np.inf if pd.isna(a["tolerance"]) else max(a["tolerance"], other["gap"])
            found.append(
                {
                    "contest": contest,
                    "method": ahead["method"],
                    "against": other["method"],
                    "p": np.nan if other["missed"] else test.p,
                    "only_other_missed": other["missed"] and not ahead["missed"],
                    "as_fair": round(ahead["gap"] - allowed, _ROUNDING) <= 0,
                }
            )
    pairs = pd.DataFrame(found)
    tested = pairs["p"].notna()
    pairs.loc[tested, "p"] = false_discovery_control(pairs["p"][tested])
    won = pairs["as_fair"] & (pairs["only_other_missed"] | (pairs["p"] < 1 - CONFIDENCE))
    pairs = pairs[["contest", "method", "against", "p"]].assign(outcome=won.astype(int))
    mirrored = pairs.rename(columns={"method": "against", "against": "method"})
    return pd.concat([pairs, mirrored.assign(outcome=-pairs["outcome"])], ignore_index=True)


def _counts(pairs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    outcomes = {name: pairs["outcome"] == value for name, value in _OUTCOMES.items()}
    return pairs[keys].assign(**outcomes).groupby(keys).sum()


def _table(entries: pd.DataFrame, pairs: pd.DataFrame, look: Look) -> TextTable:
    criterion, blind = entries[_TABLE].iloc[0]
    by_method = frame.split_by(entries, "method")
    duels = _counts(pairs[pairs["contest"].isin(entries["contest"])], ["method", "against"])
    scores = {pair: " / ".join(map(str, counts)) for pair, counts in duels.iterrows()}
    chosen = names.WRAPPERS if look.against == UNCLIPPED else (look.against,)
    rivals, rows = [method for method in chosen if method in by_method], []
    for method, own in sorted(by_method.items(), key=lambda item: item[1]["rank"].mean()):
        marks = {"*": blind and own["reads_group"].any(), "†": own["other_tolerance"].any()}
        size = own["size"].median()
        rows.append(
            [
                " ".join([look.method(method), *filter(marks.get, marks)]),
                f"{own['rank'].mean():.1f}",
                f"{own['missed'].sum()} of {len(own)}",
                " / ".join(str(own[name].sum()) for name in _OUTCOMES),
                *(scores.get((method, rival), "–") for rival in rivals),
                f"{own['extra_error'].mean():+z.4f}",
                figure_text(own["gap"].median()),
                figure_text(own["seconds"].median()),
                "–" if pd.isna(size) else f"{size:,.0f}",
            ]
        )
    header = ["method", "mean rank", "missed", "against all"]
    header += [f"against {look.method(rival)}" for rival in rivals]
    measure = entries["measure"].iloc[0]
    tolerances = ", ".join(f"{value:g}" for value in sorted(set(entries["tolerance"].dropna())))
    header += ["extra error", "gap" if tolerances else names.measure_label(measure)]
    caption = (
        f"{look.criterion(criterion)}, {'blind' if blind else 'groups read'}"
        f"{f', at tolerance {tolerances}' if tolerances else ''}. "
        f"Studies: {entries['study'].nunique()}. The row's wins / ties / losses."
    )
    return TextTable(caption, [*header, "seconds", "size"], rows, notes=_notes(entries))


def _notes(entries: pd.DataFrame) -> list[str]:
    label = names.measure_label(entries["measure"].iloc[0])
    rule = (
        f"A method missed if its pooled test {label} is above the tolerance beyond noise; it then "
        "ranks last, and cannot win. Others rank by test error. To win, a method must be within "
        "the tolerance or no further out than its rival, which missed or has a clearly higher error"
        if entries["tolerance"].notna().any()
        else f"Methods rank by their test {label}. A win is a clearly lower one"
    )
    notes = [
        f"{rule} (corrected paired t test, at a false discovery rate of 5% over all pairs).",
        "Extra error is the mean rise over the black box's. The columns after it are medians: "
        "seconds to fit one fold, and size in leaves, lines, thresholds and weights to deploy.",
    ]
    if (entries["blind"] & entries["reads_group"]).any():
        notes.append(names.READS_GROUP_NOTE)
    if entries["other_tolerance"].any():
        notes.append("† Was given another tolerance, or takes none.")
    return notes
