"""The comparison's tables, and its figure."""

from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from alphafair.reports import style
from alphafair.reports.markup import TextTable

from .jobs import TOLERANCE
from .methods import BLACK_BOX, CHAIN, GUARDED, RESCORED, THRESHOLD_PEERS

Cell = str | Callable[[pd.DataFrame], str]

_THIN = {"linewidth": 0.7, "markersize": 3.5, "markerfacecolor": "none", "markeredgewidth": 0.8}
_LOOKS: dict[str, dict[str, Any]] = {
    GUARDED: {"color": style.GREEN, "marker": "o", "markersize": 3.5, "zorder": 4},
    "ThresholdOptimizer": _THIN | {"color": style.VERMILION, "linestyle": "--", "marker": "s"},
    "OxonFair": _THIN | {"color": style.ORANGE, "marker": "D"},
    "error-parity": _THIN | {"color": style.PURPLE, "linestyle": ":", "marker": "x"},
    "DerEOO": _THIN | {"color": style.BLUE, "linestyle": "-.", "marker": "^"},
}
_OVER = "† The pooled test gap is above the tolerance by more than its noise."
_DECISION_COLUMNS = {
    "test error": "{error:.4f}",
    "fitting gap": "{fitting_gap:.3f}",
    "test gap ± noise": "{gap:.3f} ± {gap_noise:.3f}{mark}",
    "random": "{random}",
}
_CALIBRATION_COLUMNS = {
    "log-loss": "{log_loss:.4f}",
    "Kuiper, mean of folds": "{kuiper:.1f}",
    "Kuiper, pooled": "{pooled_kuiper:.1f}",
}
_SIZE = "{trees:.0f} / {leaves:,.0f}"


def tables(results: pd.DataFrame) -> tuple[list[TextTable], list[TextTable]]:
    """The tables that sum up, and those that give the details."""
    flags = results.reindex(columns=["within_noise", "random"])  # calibration has neither
    results = results.assign(
        mark=flags["within_noise"].map({False: " †"}).fillna(""),
        random=flags["random"].map({True: "yes", False: "no"}),
    )
    one = results[(results["job"] == "one") & (results["tolerance"] == TOLERANCE)]
    by_criterion = [list(_one_constraint(rows)) for _, rows in one.groupby("task", sort=False)]
    jobs = results[results["job"] != "one"]
    by_job = {job: _job_table(rows) for job, rows in jobs.groupby("job")}
    decisions = jobs[jobs["criterion"] != "calibration"]
    main = list(_summary(decisions)) if len(decisions) else []
    main += [by_job.pop("F")] if "F" in by_job else []
    main += [_tally(one), by_criterion[0].pop(0)] if by_criterion else []
    return main, [*by_job.values(), *(table for each in by_criterion for table in each)]


def data_note(results: pd.DataFrame) -> str:
    sources = results.drop_duplicates("dataset").to_dict("records")
    return " ".join(
        f"{each['dataset']}: {each['title']} ({each['rows']:,} rows)." for each in sources
    )


def _table(
    caption: str, results: pd.DataFrame, keys: list[str], columns: dict[str, Cell]
) -> TextTable:
    """A line for each value of ``keys``. A cell is a function of its records, or a format."""
    body = [
        [
            *map(str, key),
            *(cell(rows) if callable(cell) else _text(cell, rows) for cell in columns.values()),
        ]
        for key, rows in results.groupby(keys, sort=False)
    ]
    header = [{"blackbox": "model"}.get(key, key) for key in keys]
    notes = [_OVER] if any("†" in cell for line in body for cell in line) else []
    return TextTable(caption, [*header, *columns], body, len(keys), notes)


def _text(form: str, rows: pd.DataFrame) -> str:
    """The first record in the given form, or nothing if it lacks a value."""
    try:
        return form.format_map(rows.iloc[0].dropna())
    except (KeyError, IndexError):
        return ""


def _of(method: str, form: str) -> Cell:
    return lambda rows: _text(form, rows[rows["method"] == method])


def _difference(name: str, digits: int = 4) -> str:
    margin = f"{{{name}_difference_margin:.{digits}f}}"
    return f"{{{name}_difference:+.{digits}f}} ± {margin} {{{name}_verdict}}"


def _best_peer(rescored: bool, form: str) -> Cell:
    """The lowest error among the peers that keep the tolerance, or else among all."""

    def cell(rows: pd.DataFrame) -> str:
        methods = rows["method"].str.removesuffix(RESCORED)
        peers = ~methods.isin([BLACK_BOX, GUARDED, CHAIN])
        chosen = rows.assign(method=methods)[peers & ((methods != rows["method"]) == rescored)]
        return _text(form, chosen.sort_values(["mark", "error"]))

    return cell


def _summary(jobs: pd.DataFrame) -> Iterator[TextTable]:
    def table(caption: str, columns: dict[str, Cell]) -> TextTable:
        return _table(caption, jobs, ["job", "blackbox"], columns)

    def everyone(form: str, more: str = "") -> dict[str, Cell]:
        return {
            **{method: _of(method, form) for method in (GUARDED, CHAIN)},
            "best peer, same scores": _best_peer(False, form + more),
            "best peer, rescored": _best_peer(True, form + more),
        }

    errors = everyone("{error:.4f}{mark}", " {error_verdict}, {chain_error_verdict}")
    yield table(
        "Test error, and after a peer's how guarded fares against it with one tree and with 16",
        {BLACK_BOX: _of(BLACK_BOX, "{error:.4f}"), **errors},
    )
    gaps = everyone("{fitting_gap:.3f} / {gap:.3f} ± {gap_noise:.3f}{mark}")
    yield table(
        "Gap on the fitting rows / pooled test gap ± its noise",
        {BLACK_BOX: _of(BLACK_BOX, "{gap:.3f}"), **gaps},
    )
    yield table("What must be deployed: trees / leaves", everyone(_SIZE, " {method}"))


def _job_table(rows: pd.DataFrame) -> TextTable:
    first = rows.iloc[0]
    calibrating = first["criterion"] == "calibration"
    loss = "log_loss" if calibrating else "error"
    columns: dict[str, Cell] = {
        **(_CALIBRATION_COLUMNS if calibrating else _DECISION_COLUMNS),
        "trees / leaves": _SIZE,
        "guarded minus it": _difference(loss),
        "16 trees minus it": _difference(f"chain_{loss}"),
    }
    return _table(f"Job {first['job']}: {first['task']}", rows, ["blackbox", "method"], columns)


def _one_constraint(rows: pd.DataFrame) -> Iterator[TextTable]:
    """The methods' figures, then ours against each peer in error and in the gap."""

    def table(caption: str, methods: Any, form: str) -> TextTable:
        caption = f"{rows['task'].iloc[0]} at tolerance {TOLERANCE}: {caption}"
        columns = {method: _of(method, form) for method in methods}
        return _table(caption, rows, ["dataset", "blackbox"], columns)

    yield table("pooled test gap / test error", rows["method"].unique(), "{gap:.3f} / {error:.4f}")
    for name, digits in (("error", 4), ("gap", 3)):
        caption = f"guarded's {name} minus the peer's, 95% interval"
        yield table(caption, THRESHOLD_PEERS, _difference(name, digits))


def _tally(one: pd.DataFrame) -> TextTable:
    def count(name: str) -> Cell:
        words = "win", "tie", "loss"
        return lambda rows: " / ".join(str((rows[name] == word).sum()) for word in words)

    return _table(
        f"One constraint: guarded's wins / ties / losses at tolerance {TOLERANCE}",
        one[one["method"].isin(THRESHOLD_PEERS)],
        ["task", "method"],
        {"in error": count("error_verdict"), "in gap": count("gap_verdict")},
    )


def frontier(results: pd.DataFrame) -> Figure:
    """Test error against the pooled test gap in true-positive rate, as the tolerance varies."""
    rows = results[(results["job"] == "one") & (results["criterion"] == "eoo")]
    tolerances = ", ".join(f"{tolerance:g}" for tolerance in rows["tolerance"].unique())
    shape = rows["dataset"].nunique(), rows["blackbox"].nunique()
    with style.figure_style():
        figure = Figure(figsize=(8.5, 4.8), layout="constrained")
        panels = figure.subplots(*shape[::-1], sharex="col", squeeze=False).T
        cases = rows.groupby(["dataset", "blackbox"], sort=False)
        for axes, ((dataset, black_box), case) in zip(panels.flat, cases, strict=True):
            lines = dict(list(case.groupby("method")))
            for method in filter(lines.__contains__, _LOOKS):
                axes.plot("gap", "error", data=lines[method], label=method, **_LOOKS[method])
            error = lines[BLACK_BOX]["error"].iloc[0]
            axes.axhline(error, color=style.GREY, linewidth=0.8, label="error of the black box")
            point = lines[GUARDED][lines[GUARDED]["tolerance"] == TOLERANCE]
            cross = (point[name] for name in ("gap", "error", "error_margin", "gap_margin"))
            axes.errorbar(*cross, color=style.GREEN, linewidth=0.6, alpha=0.6)
            axes.set_title(f"{dataset}, {black_box}", size=8)
        for column in panels:
            column[-1].set(xlim=(0, None), xlabel="pooled test gap")
        figure.supylabel("test error", size=8)
        figure.suptitle(
            "What equal opportunity costs: lower and further left is better.\nEach line joins the "
            f"tolerances {tolerances}. The cross is guarded's 95% interval at {TOLERANCE}.",
            size=8.5,
        )
        handles = panels[0, 0].get_legend_handles_labels()[0]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    return figure
