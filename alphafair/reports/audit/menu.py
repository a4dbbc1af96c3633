"""A frontier's menu of repairs: its table, for a file, for JSON and for the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import numpy as np

from alphafair.core.constraint import Criterion
from alphafair.errors import Note
from alphafair.rates import SELECTION
from alphafair.reports.audit.as_json import json_number
from alphafair.reports.audit.findings import Findings, RepairFindings
from alphafair.reports.audit.repair_words import (
    cautions,
    price_clause,
    reads_sentence,
)
from alphafair.reports.audit.summary import about_the_rows
from alphafair.reports.audit.verdict_words import fit_headline
from alphafair.reports.markup import TextTable, joined, number, percent, plural, to_terminal, wrap
from alphafair.statistics.gaps import lowest_ratio
from alphafair.statistics.means import NO_CHANGE, worst

RATIO = "impact_ratio"


class Alternative(NamedTuple):
    """One line of a menu. ``criteria`` hold its limits, and are empty for no repair."""

    file: str
    criteria: tuple[Criterion, ...]
    findings: Findings

    @property
    def repair(self) -> RepairFindings:
        return cast(RepairFindings, self.findings.repair)

    @property
    def reached(self) -> tuple[float | None, ...]:
        return self.repair.wrapper.fitted.reached


@dataclass(frozen=True)
class Menu:
    """``findings`` are about the original scores. ``left_out`` says why a limit has no line."""

    findings: Findings
    criteria: tuple[Criterion, ...]
    alternatives: tuple[Alternative, ...]
    left_out: tuple[str, ...]

    @property
    def measures(self) -> dict[str, str]:
        """The title of each figure that the criteria bound, by its column."""
        return dict(
            (RATIO, "impact ratio")
            if each.kind == "ratio"
            else (each.rate.name, f"gap in {each.rate.title}")
            for criterion in self.criteria
            for each in criterion.constraints(True, self.findings.adverse)
        )


def menu_rows(menu: Menu) -> list[dict[str, Any]]:
    """The rows of frontier.csv. Users' scripts depend on these columns."""
    return [_row(menu, each) for each in menu.alternatives]


def _row(menu: Menu, alternative: Alternative) -> dict[str, Any]:
    findings, repair, first = alternative.findings, alternative.repair, alternative.findings.first
    side = first.sides[-1]
    figures = _limits(menu, alternative) | {"volume": first.overall("volume", side).value}
    turned = first.values("raised", "change") + first.values("lowered", "change")
    figures["turned"] = turned.sum() / findings.rows if first.moved else 0.0
    estimates = {}
    if repair.price is not None:
        figures |= {name: first.overall(name, side).value for name in ("error", "auc", "cost")}
        estimates["cost_change"] = first.overall("cost", "change") if first.moved else NO_CHANGE
    for rate in first.rates:
        estimates[rate.name] = worst(each.gap(rate, side) for each in findings.attributes)
    selection = [each.means[SELECTION, side] for each in findings.attributes]
    favourable = [each.complement() for each in selection] if findings.adverse else selection
    estimates[RATIO] = worst(map(lowest_ratio, favourable), np.min)
    for name, each in estimates.items():
        figures |= {name: each.value, f"{name}_low": each.low, f"{name}_high": each.high}
    wrapper = repair.wrapper
    return {
        "wrapper": alternative.file,
        "verdict": repair.verdict.outcome if alternative.criteria else "unrepaired",
        **{name: json_number(value) for name, value in figures.items()},
        "rules": sum(len(tree.leaves) for tree in wrapper.trees) if wrapper.changed else 0,
        "held_out": repair.held_out,
    }


def _limits(menu: Menu, alternative: Alternative) -> dict[str, float]:
    """Each criterion's bound, by its column. With several gaps, each column names its own."""
    several = sum(each.name != RATIO for each in menu.criteria) > 1
    bounds = {each.name: each.constraints(True, False)[0].bound for each in alternative.criteria}
    limits = {}
    for name in (each.name for each in menu.criteria):
        tolerance = f"tolerance_{name}" if several else "tolerance"
        limits["min_ratio" if name == RATIO else tolerance] = bounds.get(name, np.nan)
    return limits


def menu_json(menu: Menu) -> dict[str, Any]:
    alternatives = [
        row
        | {"summary": list(map(str, line_sentences(each))), "columns_read": list(each.repair.reads)}
        for row, each in zip(menu_rows(menu), menu.alternatives, strict=True)
    ]
    price = menu.alternatives[0].repair.price
    summary = [*menu_sentences(menu), *map(str, menu_cautions(menu))]
    return {"summary": summary, "price": price and json_number(price), "alternatives": alternatives}


def line_sentences(alternative: Alternative) -> list[Note]:
    """An alternative's verdict, and what else a reader should know before choosing it."""
    if not alternative.criteria:
        return [Note("No repair: every score stays as it is.")]
    findings, repair = alternative.findings, alternative.repair
    return [
        Note(fit_headline(findings, repair)),
        *cautions(findings),
        Note(reads_sentence(repair)),
        *repair.notes,
    ]


def menu_sentences(menu: Menu) -> Iterator[str]:
    """The first is the headline."""
    count = len(menu.alternatives) - 1
    if not count:
        yield "There is no repair to offer."
    else:
        yield f"Beside no repair, the menu has {count} {plural('repair', count)}."
        yield (
            "Each is judged on rows held out from its fitting. The line that looks best may be "
            "a little lucky, so check your choice on new rows."
        )
    for reason in menu.left_out:
        yield f"Some limits have no line. {reason}" if count else reason


def menu_cautions(menu: Menu) -> Iterator[Note]:
    """Each kind of caution once, with the lines that it concerns."""
    lines: dict[Note, list[str]] = {}
    for line, alternative in enumerate(menu.alternatives[1:], 1):
        for note in cautions(alternative.findings):
            lines.setdefault(note, []).append(str(line))
    for note, numbers in lines.items():
        yield Note(f"{plural('Line', len(numbers))} {joined(numbers)}. {note.fact}", note.advice)


def menu_table(menu: Menu) -> TextTable:
    findings, rows = menu.findings, menu_rows(menu)

    def column(name: str, text: Any = number) -> list[str]:
        return [text(np.nan if row[name] is None else row[name]) for row in rows]

    limits = (_limits(menu, each).values() for each in menu.alternatives[1:])
    columns = {
        "line": list(map(str, range(len(rows)))),
        "limit": ["none", *(", ".join(f"{bound:g}" for bound in each) for each in limits)],
        "verdict": column("verdict", str),
    }
    for name, title in menu.measures.items():
        ends = zip(*(column(name + end) for end in ("", "_low", "_high")), strict=True)
        columns[title] = ["{} ({} to {})".format(*each) for each in ends]
    notes = ["In brackets: the 95% interval."]
    if len(findings.attributes) > 1:
        notes.append("Each gap or ratio is that of the attribute for which it is worst.")
    shares = {findings.selected: "volume", "decisions changed": "turned", "error": "error"}
    for title, name in shares.items():
        if name in rows[0]:
            columns[title] = column(name, lambda share: percent(share, 1))
    if (price := menu.alternatives[0].repair.price) is not None:
        columns |= {"cost": column("cost"), "AUC": column("auc")}
        notes.append(f"The cost is that of wrong decisions, with {price_clause(price)}.")
        notes.append("The AUC is 1 for a perfect ranking, and 0.5 for a coin.")
    cells = list(zip(*columns.values(), strict=True))
    return TextTable("Line N is wrapper-N.json", list(columns), cells, notes=notes)


def menu_text(menu: Menu) -> str:
    headline, *sentences = menu_sentences(menu)
    points = [*(f"Caution: {text}" for text in menu_cautions(menu)), *sentences]
    opening = "\n".join([wrap(headline), *(wrap(text, "- ") for text in points)])
    return "\n\n".join(
        [wrap(about_the_rows(menu.findings)), opening, to_terminal(menu_table(menu))]
    )
