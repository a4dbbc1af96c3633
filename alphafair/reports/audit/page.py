"""An audit, a check or a fit as one HTML page."""

import base64
import hashlib
import io
import warnings
from itertools import groupby
from typing import Any

import matplotlib

from alphafair.core.tree import Correction
from alphafair.errors import Note
from alphafair.model.storage import dumps
from alphafair.model.wrapper import Wrapper
from alphafair.rates import SELECTION
from alphafair.reports import pages
from alphafair.reports.audit import charts, group_tables, periods, tables
from alphafair.reports.audit.summary import Summary, about_the_rows, decided, summarise
from alphafair.reports.audit.words import (
    few_names,
    few_note,
    marked,
    outcome,
    rate_title,
    selected,
)
from alphafair.reports.markup import TextTable
from alphafair.reports.style import figure_style
from alphafair.reports.wrapper import rules
from alphafair.reports.wrapper.drawing import MAX_DRAWN_LEAVES, draw_tree
from alphafair.reports.wrapper.text import worked_example
from alphafair.statistics.findings import Findings
from alphafair.statistics.goals import SLACK


def findings_page(
    findings: Findings, wrapper: Wrapper | None, owner: str | None, purpose: str | None
) -> str:
    repair, summary = findings.repair, summarise(findings, wrapper)
    title = "Fairness audit"
    if repair:
        title = "Fairness repair" if repair.folds else "Check of a fairness repair"
    checksum = findings.checked and findings.checked.checksum
    return pages.render(
        "audit.html",
        title,
        findings.source,
        owner,
        purpose,
        findings=findings,
        repair=repair,
        compared=findings.first.moved,
        summary=summary,
        tone=_tone(findings, summary),
        about=about_the_rows(findings, wrapper),
        selected=selected(findings),
        positive=outcome(findings, True),
        terms=_terms(findings),
        opening_chart=charts.opening_chart(findings),
        period_charts=periods.period_charts(findings),
        period_tables=periods.period_tables(findings),
        gap_tables=tables.gap_tables(findings) + tables.overall_tables(findings),
        drift_tables=tables.drift_tables(findings),
        group_tables=group_tables.group_tables(findings),
        rate_charts=charts.rate_charts(findings),
        calibration_charts=charts.calibration_charts(findings),
        calibration_tables=[
            group_tables.calibration_table(findings, each)
            for each in findings.attributes
            if each.bins
        ],
        fewest_in_bin=charts.FEWEST_IN_BIN,
        wrapper=wrapper,
        tree=wrapper and _tree(findings, wrapper),
        checksum=wrapper and (checksum or hashlib.sha256(dumps(wrapper).encode()).hexdigest()),
        slack=SLACK,
    )


def _tone(findings: Findings, summary: Summary) -> str:
    """Only a result that holds, with nothing said against it, has the colour of a pass."""
    if findings.holds is False:
        return "fail"
    drifted = any(each.drifted for each in (findings, *dict(findings.periods).values()))
    if summary.cautions or findings.warnings or drifted:
        return "caution"
    return "pass" if findings.holds else "plain"


def _terms(findings: Findings) -> dict[str, str]:
    """What the columns of the groups' tables mean, for those that these rows give."""
    done = selected(findings)
    terms = {
        rate_title(findings, SELECTION): f"The share of the group that is {done}.",
        "four fifths": "An impact ratio below 0.8 is a common sign to look closer. It is no "
        "legal finding.",
    }
    if "base_rate" in findings.first:
        yes, no = outcome(findings, True), outcome(findings, False)
        terms |= {
            "base rate": f"The share of the group with {yes}.",
            "true-positive rate": f"Of people with {yes}, the share {done}. The rest are the "
            "false-negative rate.",
            "false-positive rate": f"Of people with {no}, the share {done}.",
        }
    if "smd" in findings.first:
        terms |= {
            "standardised difference": "The group's mean score minus the reference group's, in "
            "standard deviations.",
            "scoring rate": "The share of the group that scores above the median of everybody.",
        }
    return terms


def _tree(findings: Findings, wrapper: Wrapper) -> dict[str, Any]:
    leaves, example = rules.leaf_rules(wrapper), worked_example(wrapper)
    if example is None:
        return {"example": None}
    header = ["when", f"{selected(findings)} with", "rows", "α", "offset", "rule"]
    shown = []
    for (number, group), members in groupby(leaves, lambda rule: (rule.tree, rule.group)):
        title = f"People {'predicted to have' if wrapper.proxy else 'with'} {group}"
        title = "Everybody" if group == rules.ALL_ROWS else title
        if len(wrapper.trees) > 1:
            title = f"Tree {number}. {title}"
        few = [few_note(findings)] if group in few_names(findings) else []
        rows = [_rule_cells(rule, wrapper) for rule in members]
        shown.append(TextTable(marked(title, few), header, rows, 2, few))
    if predictions := rules.proxy_rules(wrapper):
        shown.append(TextTable("How the group is predicted", ["group", "when"], predictions, 2))
    notes = [rules.BRANCH_NOTE if wrapper.feature_columns else None, rules.ranking_note(wrapper)]
    said = findings.repair.notes if findings.repair else ()
    return {
        "old_mark": rules.pass_mark(Correction(), wrapper),
        "tables": shown,
        "notes": [note for note in notes if note and Note(note) not in said],
        "example": example,
        "drawing": _drawing(wrapper) if len(leaves) <= MAX_DRAWN_LEAVES else None,
    }


def _rule_cells(rule: rules.Rule, wrapper: Wrapper) -> list[str]:
    clipped = f" (logit first kept within {rule.low:g} to {rule.high:g})" if rule.clipped else ""
    return [
        rule.when,
        decided(rule.correction, wrapper) + clipped,
        f"{rule.rows:,}" if rule.rows else "–",
        f"{rule.alpha:.4f}",
        f"{rule.offset:z.4f}",
        str(rule.leaf),
    ]


def _drawing(wrapper: Wrapper) -> str:
    """The tree as base64 SVG. Its text stays text, so the browser's fonts supply every script."""
    svg = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = draw_tree(wrapper)
        with figure_style(), matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    text = svg.getvalue().replace("'DejaVu Sans'", "'DejaVu Sans', Verdana, sans-serif")
    return base64.b64encode(text.encode()).decode()
