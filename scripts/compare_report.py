"""The comparison's tables and its frontier figure."""

from typing import Any

import pandas as pd
from compare_peers import PEERS
from compare_scoring import MEASURES, OURS
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from alphafair.reports import style
from alphafair.reports.experiment.look import WRAPPER_LINES
from alphafair.reports.experiment.names import (
    black_box_label,
    criterion_label,
    measure_label,
)
from alphafair.reports.experiment.sheet import Captions, lay_out
from alphafair.reports.markup import TextTable, latex_text, markdown_text, to_latex, to_markdown

TOLERANCE = 0.02
BLACK_BOX = "black box"
_LABELS = {"dereoo": "DerEOO", "dersp": "DerSP", "ost": "OST", "rto": "RTO", "incvar": "InCVaR"}
_CASE = ["dataset", "blackbox"]
_VERDICTS = ("win", "tie", "loss")
_THIN = {"linewidth": 0.7, "markersize": 3.5, "markerfacecolor": "none", "markeredgewidth": 0.8}
_LOOKS: dict[str, dict[str, Any]] = {
    OURS: WRAPPER_LINES[-1] | {"linewidth": 1.3, "markersize": 3.5},
    "fairlearn": _THIN | {"color": style.VERMILION, "linestyle": (0, (4, 2)), "marker": "s"},
    "OxonFair": _THIN | {"color": style.ORANGE, "linestyle": "-", "marker": "D"},
    "error-parity": _THIN | {"color": style.PURPLE, "linestyle": (0, (1, 1)), "marker": "x"},
    "dereoo": _THIN | {"color": style.BLUE, "linestyle": (0, (5, 1.5, 1, 1.5)), "marker": "^"},
}
_BLACK_BOX_LOOK: dict[str, Any] = {"color": style.GREY, "linewidth": 0.8}


def tables(results: pd.DataFrame, criterion: str) -> list[TextTable]:
    """The methods' figures, then ours against each peer in error and in the gap."""
    rows = results[(results["criterion"] == criterion) & (results["tolerance"] == TOLERANCE)]
    subject = f"{criterion_label(criterion)} at tolerance {TOLERANCE}"

    def table(caption: str, methods: list[str], form: str) -> TextTable:
        body = [
            [
                str(dataset),
                black_box_label(str(black_box)),
                *(form.format(**case.set_index("method").loc[name]) for name in methods),
            ]
            for (dataset, black_box), case in rows.groupby(_CASE, sort=False)
        ]
        headings = [_LABELS.get(name, name) for name in methods]
        return TextTable(f"{subject}: {caption}", ["data", "model", *headings], body, 2)

    everyone = list(rows["method"].unique())
    found = [table("pooled test gap / test error", everyone, "{gap:.3f} / {error:.4f}")]
    for name, digits in (("error", 4), ("gap", 3)):
        interval = f"{{{name}_difference:+.{digits}f}} ± {{{name}_difference_margin:.{digits}f}}"
        form = f"{interval} {{{name}_verdict}}"
        found.append(table(f"guarded's {name} minus the peer's, 95% interval", [*PEERS], form))
    return found


def tally(results: pd.DataFrame) -> TextTable:
    rows = results[(results["tolerance"] == TOLERANCE) & results["method"].isin(PEERS)]
    body = [
        [
            criterion_label(str(criterion)),
            f"{peer} {PEERS[str(peer)]}",
            *(
                " / ".join(str((cases[f"{name}_verdict"] == word).sum()) for word in _VERDICTS)
                for name in reversed(MEASURES)
            ),
        ]
        for (criterion, peer), cases in rows.groupby(["criterion", "method"], sort=False)
    ]
    caption = f"Guarded's wins / ties / losses at tolerance {TOLERANCE}"
    return TextTable(caption, ["criterion", "against", "in error", "in gap"], body, 2)


def data_note(results: pd.DataFrame) -> str:
    sources = results.drop_duplicates("dataset")
    return " ".join(
        f"{source['dataset']}: {source['title']} ({source['rows']:,} rows)."
        for source in sources.to_dict("records")
    )


def markdown(results: pd.DataFrame, chosen: list[TextTable]) -> str:
    return "\n".join([markdown_text(data_note(results)), "", *map(to_markdown, chosen)])


def latex(results: pd.DataFrame, chosen: list[TextTable]) -> str:
    return "\n".join([latex_text(data_note(results)), "", *map(to_latex, chosen)])


def frontier(results: pd.DataFrame) -> Figure:
    """Test error against the pooled test gap in true-positive rate, as the tolerance varies."""
    rows = results[results["criterion"] == "eoo"]
    tolerances = ", ".join(f"{tolerance:g}" for tolerance in rows["tolerance"].unique())
    captions = Captions(
        "What equal opportunity costs, in alphafair and in other libraries",
        data_note(results),
        f"Lower and further left is better. Each line joins the tolerances {tolerances}. The "
        f"cross is guarded's 95% interval over folds at {TOLERANCE}; the tables have the paired "
        "differences. Random decisions are scored in expectation. fairlearn, error-parity and "
        "DerEOO solve the same problem, so their lines overlap. Each panel has its own scale.",
    )
    with style.figure_style():
        legend = [
            Line2D([], [], label=_LABELS.get(name, name), **look) for name, look in _LOOKS.items()
        ]
        legend.append(Line2D([], [], label="error of the black box", **_BLACK_BOX_LOOK))
        datasets, black_boxes = list(rows["dataset"].unique()), list(rows["blackbox"].unique())
        figure, panels = lay_out(
            captions, datasets, legend, rows=len(black_boxes), panel_height=1.7
        )
        for dataset, column in zip(datasets, panels, strict=True):
            for black_box, axes in zip(black_boxes, column, strict=True):
                if axes is not column[0]:
                    axes.sharex(column[0])
                _draw_case(
                    axes, rows[(rows["dataset"] == dataset) & (rows["blackbox"] == black_box)]
                )
                if column is panels[0]:
                    axes.set_ylabel(f"test error, {black_box_label(black_box)}")
            column[-1].set_xlabel(f"pooled test {measure_label('eoo')}")
            column[-1].set_xlim(left=0)
    return figure


def _draw_case(axes: Axes, rows: pd.DataFrame) -> None:
    axes.axhline(rows.loc[rows["method"] == BLACK_BOX, "error"].iloc[0], **_BLACK_BOX_LOOK)
    for method, look in _LOOKS.items():
        line = rows[rows["method"] == method]
        axes.plot(line["gap"], line["error"], zorder=4 if method == OURS else 3, **look)
    point = rows[(rows["method"] == OURS) & (rows["tolerance"] == TOLERANCE)]
    axes.errorbar(
        point["gap"],
        point["error"],
        xerr=point["gap_margin"],
        yerr=point["error_margin"],
        color=_LOOKS[OURS]["color"],
        linewidth=0.6,
        alpha=0.6,
    )
