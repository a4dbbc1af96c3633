"""A frontier's menu in sentences and tables, which its terminal output, page and JSON share."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from alphafair.errors import Note
from alphafair.rates import SELECTION
from alphafair.reports.audit.as_json import json_number
from alphafair.reports.audit.findings import group_labels
from alphafair.reports.audit.menu import RATIO, Alternative, Menu
from alphafair.reports.audit.repair_words import blind_sentence, cautions, reads_sentence
from alphafair.reports.audit.summary import CAUTIONS, first_screen
from alphafair.reports.audit.verdict_words import fit_headline
from alphafair.reports.markup import (
    TextTable,
    joined,
    number,
    percent,
    plural,
    quoted,
    series,
    to_terminal,
)
from alphafair.reports.wrapper.card import harshest_sentences, offsets_sentences
from alphafair.statistics.means import FEW_ROWS

_CHECKSUM_SHOWN = 12


def menu_points(menu: Menu) -> dict[str, list[Note]]:
    """The opening, under its titles. Its cautions are those of the line to take."""
    count, taken = len(menu.alternatives) - 1, menu.alternatives[menu.advised]
    search = [
        f"Beside no repair, the menu has {count} {plural('repair', count)}.",
        "Each is judged on rows held out from its fitting. The line that looks best may be a "
        "little lucky, so check your choice on new rows.",
    ]
    points: dict[str, Iterable[str]] = {
        "Which to take": _advice(menu) if count else ["There is no repair to offer."],
        "Who is compared": _compared(menu),
        "The search": [*(search if count else []), *menu.left_out],
    }
    shown = {title: list(map(Note, texts)) for title, texts in points.items()}
    shown[CAUTIONS] = cautions(taken.findings) if menu.advised else []
    return {title: notes for title, notes in shown.items() if notes}


def _advice(menu: Menu) -> Iterator[str]:
    line, rows = menu.advised, menu.rows
    usual = joined([f"{bound:g}" for bound in dict.fromkeys(menu.usual_limits.values())])
    limit = f"the {plural('limit', len(set(menu.usual_limits.values())))} of {usual}"
    if menu.shortfall(line):
        why = f"No line keeps {limit}, and " + (
            "this comes nearest." if line else "none clearly helps."
        )
    elif not line:
        why = f"The scores already keep {limit}, and no line is clearly fairer at the same cost."
    elif menu.is_free(line):
        why = f"It is the tightest whose cost is not clearly above no repair's, and keeps {limit}."
    else:
        why = f"It is the loosest that keeps {limit}."
    yield f"Line {line}, {rows[line]['wrapper'] if line else 'no repair'}. {why}"
    if line:
        figures = {title: _column(menu, name) for name, title in menu.measures.items()}
        moves = [f"the {title} from {each[0]} to {each[line]}" for title, each in figures.items()]
        turned = percent(rows[line]["turned"], 1)
        yield f"It takes {joined(moves)}, and changes {turned} of decisions."


def _compared(menu: Menu) -> Iterator[str]:
    """Every attribute's groups, the least favoured first and the tiny ones last."""
    for attribute in menu.findings.attributes:
        shares, rows = attribute.values(SELECTION), attribute.counts()
        groups = [
            f"{quoted(attribute.groups[at])} ({rows[at]:,} {plural('row', rows[at])}, "
            f"{percent(shares[at])} {menu.findings.selected})"
            for at in np.lexsort((-shares if attribute.adverse else shares, attribute.small()))
        ]
        yield f"{series(groups)}."
    if adjusted := menu.findings.first.adjusted:
        yield (
            f"These are crude shares, of all a group's rows. Every gap and ratio is taken"
            f"{menu.findings.within}, which loses {percent(adjusted.lost[SELECTION])} of the rows."
        )


def line_sentences(alternative: Alternative) -> list[Note]:
    """An alternative's verdict, and what else a reader should know before choosing it."""
    if not alternative.criteria:
        return [Note("No repair: every score stays as it is.")]
    findings, repair = alternative.findings, alternative.repair
    rules = [*offsets_sentences(repair.wrapper), *harshest_sentences(repair.wrapper)]
    return [
        Note(fit_headline(findings, repair)),
        *cautions(findings),
        *map(Note, [reads_sentence(repair), *rules]),
        *([Note(blind_sentence(findings, repair))] if repair.wrapper.fitted.blind else []),
        *repair.notes,
    ]


def notes_by_lines(menu: Menu) -> dict[str, list[Note]]:
    """Each sentence once, under the lines that it is true of. Those of all lines come first."""
    lines: dict[Note, list[str]] = {}
    for line, alternative in enumerate(menu.alternatives[1:], 1):
        for note in dict.fromkeys(line_sentences(alternative)):
            lines.setdefault(note, []).append(str(line))
    grouped: dict[str, list[Note]] = {}
    for note, numbers in sorted(lines.items(), key=lambda item: (-len(item[1]), item[1])):
        grouped.setdefault(f"{plural('Line', len(numbers))} {joined(numbers)}", []).append(note)
    return grouped


def _column(menu: Menu, name: str, write: Callable[[float], str] = number) -> list[str]:
    return [write(np.nan if row[name] is None else row[name]) for row in menu.rows]


def _intervals(menu: Menu, name: str, write: Callable[[float], str] = number) -> list[str]:
    ends = (_column(menu, name + end, write) for end in ("", "_low", "_high"))
    return ["{} ({} to {})".format(*each) for each in zip(*ends, strict=True)]


def _table(
    menu: Menu, title: str, columns: dict[str, list[str]], words: bool, notes: Iterable[str] = ()
) -> TextTable:
    """With ``words``, the cells may wrap, so that many intervals fit on a narrow page."""
    lines = [f"{at} (take)" if at == menu.advised else str(at) for at in range(len(menu.rows))]
    cells = list(zip(lines, *columns.values(), strict=True))
    return TextTable(title, ["line", *columns], cells, len(cells[0]) if words else 1, list(notes))


def fairness_table(menu: Menu) -> TextTable:
    limits = (menu.limits(each).values() for each in menu.alternatives[1:])
    columns = {
        "limit": ["none", *(", ".join(f"{bound:g}" for bound in each) for each in limits)],
        "verdict": [row["verdict"] for row in menu.rows],
        **{title: _intervals(menu, name) for name, title in menu.measures.items()},
    }
    columns.setdefault("impact ratio", _column(menu, RATIO))
    notes = ["In brackets: the 95% interval. An impact ratio under 0.8 is below four fifths."]
    if len(menu.findings.attributes) > 1:
        notes.append("Each gap or ratio is that of the attribute for which it is worst.")
    if any(x.large(rate) is not None for x in menu.findings.attributes for rate in x.rates):
        notes.append(f"Groups with under {FEW_ROWS} rows for a rate count only if clearly worse.")
    title = f"Fairness{menu.findings.within}. Line N is wrapper-N.json"
    return _table(menu, title, columns, True, notes)


def price_table(menu: Menu, checksums: bool = False) -> TextTable:
    shares = {menu.findings.selected: "volume", "decisions changed": "turned", "error": "error"}
    columns = {
        title: _column(menu, name, lambda share: percent(share, 1))
        for title, name in shares.items()
        if name in menu.rows[0]
    }
    notes = []
    if (price := menu.alternatives[0].repair.price) is not None:
        columns["cost"] = _column(menu, "cost", lambda cost: f"{100 * cost:.1f}")
        changes = _intervals(menu, "cost_change", lambda cost: f"{100 * cost:+z.1f}")
        columns["change in cost"] = ["", *changes[1:]]
        notes.append(
            f"The cost is in wrong decisions per 100 people, where a false positive counts as "
            f"{2 * price:.3g} and a false negative as {2 - 2 * price:.3g}."
        )
    if checksums:
        columns["SHA-256 starts"] = [row["checksum"][:_CHECKSUM_SHOWN] for row in menu.rows]
    return _table(menu, "The price", columns, False, notes)


def files_table(menu: Menu) -> TextTable:
    columns = {
        "file": [row["wrapper"] for row in menu.rows],
        "rules": [str(row["rules"]) for row in menu.rows],
        "SHA-256 checksum": [row["checksum"] for row in menu.rows],
    }
    return _table(menu, "The files", columns, True)


def groups_table(menu: Menu) -> TextTable:
    rows = []
    for at, attribute in enumerate(menu.findings.attributes):
        sides = (each.findings.attributes[at] for each in menu.alternatives)
        shares = np.array([each.values(SELECTION, each.sides[-1]) for each in sides]).T
        groups = zip(group_labels(attribute), attribute.counts(), shares, strict=True)
        rows += [[name, f"{count:,}", *map(percent, own)] for name, count, own in groups]
    header = ["group", "rows", *(f"line {at}" for at in range(len(menu.rows)))]
    share = "crude share" if menu.findings.within else "share"
    title = f"The {share} of each group that is {menu.findings.selected}"
    return TextTable(title, header, rows, 1, menu.findings.footnote(rows))


def menu_json(menu: Menu) -> dict[str, Any]:
    alternatives = [
        row
        | {"summary": list(map(str, line_sentences(each))), "columns_read": list(each.repair.reads)}
        for row, each in zip(menu.rows, menu.alternatives, strict=True)
    ]
    price = menu.alternatives[0].repair.price
    return {
        "summary": [str(note) for notes in menu_points(menu).values() for note in notes],
        "price": price and json_number(price),
        "take": menu.rows[menu.advised]["wrapper"],
        "alternatives": alternatives,
    }


def menu_text(menu: Menu) -> str:
    tables = map(to_terminal, (fairness_table(menu), price_table(menu, checksums=True)))
    return first_screen(menu.findings, menu_points(menu)) + "\n" + "\n\n".join(tables)
