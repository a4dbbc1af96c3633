"""The HTML pages of an audit, a check and a fit.

They have no scripts and nothing to fetch, and users' text stays text.
"""

import base64
import datetime
import hashlib
import io
import re
import warnings
from dataclasses import replace
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from alphafair import __version__
from alphafair.errors import Note
from alphafair.model.storage import dumps
from alphafair.model.wrapper import Wrapper
from alphafair.rates import SELECTION
from alphafair.reports.audit import charts, tables
from alphafair.reports.audit.findings import Findings, marked
from alphafair.reports.audit.repair_words import cautions
from alphafair.reports.audit.summary import CAUTIONS, about_the_rows, summarise
from alphafair.reports.audit.verdict_words import beyond_a_limit
from alphafair.reports.markup import TextTable
from alphafair.reports.style import figure_style
from alphafair.reports.wrapper import card, rules
from alphafair.reports.wrapper.arithmetic import formula_sentences, numbers_table
from alphafair.reports.wrapper.drawing import MAX_DRAWN_LEAVES, draw_tree
from alphafair.reports.wrapper.text import worked_example
from alphafair.statistics.goals import SLACK

_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
_RIGHT_TO_LEFT_RUN = re.compile(rf"([{_RIGHT_TO_LEFT}](?:[\s=\u200c\u200d]*[{_RIGHT_TO_LEFT}])*)")


def findings_page(findings: Findings, owner: str | None, purpose: str | None) -> str:
    repair, wrapper, summary = findings.repair, findings.wrapper, summarise(findings)
    title = "Fairness audit"
    if repair:
        title = "Fairness repair" if repair.folds else "Check of a fairness repair"
    checksum = findings.checked and findings.checked.checksum
    return render(
        "audit.html",
        title,
        findings.source,
        owner,
        purpose,
        findings=findings,
        repair=repair,
        compared=findings.first.moved,
        summary=summary,
        cautions_title=CAUTIONS,
        cautions=dict.fromkeys([*summary.points.get(CAUTIONS, ()), *findings.warnings]),
        tone=_tone(findings),
        about=about_the_rows(findings),
        selection=findings.rate_title(SELECTION),
        opening_chart=charts.opening_chart(findings),
        period_charts=charts.period_charts(findings),
        tables=tables.appendix(findings),
        calibration_charts=charts.calibration_charts(findings),
        fewest_in_bin=charts.FEWEST_IN_BIN,
        wrapper=wrapper,
        tree=wrapper and _tree(findings, wrapper),
        checksum=wrapper and (checksum or hashlib.sha256(dumps(wrapper).encode()).hexdigest()),
        slack=SLACK,
    )


def _tone(findings: Findings) -> str:
    """Only a result that holds, with nothing said against it, has the colour of a pass."""
    if findings.holds is False:
        return "fail"
    parts = (findings, *dict(findings.periods).values())
    if (
        cautions(findings)
        or findings.warnings
        or any(x.drifted or beyond_a_limit(x) for x in parts)
    ):
        return "caution"
    return "pass" if findings.holds else "plain"


def _tree(findings: Findings, wrapper: Wrapper) -> dict[str, Any]:
    leaves, example = rules.leaf_rules(wrapper), worked_example(wrapper)
    if example is None:
        return {"example": None}
    shown = []
    for group, table in card.card_tables(wrapper, findings.selected):
        tiny = findings.few_names
        rows = [[marked(when, when in tiny), *rest] for when, *rest in table.rows]
        caption = marked(table.caption, group in tiny)
        notes = findings.footnote([[caption], *rows])
        shown.append(replace(table, caption=caption, rows=rows, notes=notes))
    if predictions := rules.proxy_rules(wrapper):
        shown.append(TextTable("How the group is predicted", ["group", "when"], predictions, 2))
    drawn = len(leaves) <= MAX_DRAWN_LEAVES and not wrapper.is_scorecard
    said = findings.repair.notes if findings.repair else ()
    return {
        "lead": card.how_to_read(wrapper),
        "tables": shown,
        "notes": [note for note in rules.reading_notes(wrapper) if Note(note) not in said],
        "example": example,
        "formula": formula_sentences(wrapper),
        "numbers": numbers_table(wrapper),
        "drawing": _drawing(wrapper) if drawn else None,
    }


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


def render(
    template: str, title: str, source: str, owner: str | None, purpose: str | None, **context: Any
) -> str:
    """``template`` extends base.html, which heads the page with its source, date and owner."""
    environment = Environment(
        loader=PackageLoader("alphafair.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["isolated"] = _isolated
    environment.globals["flags"] = tables.FLAGS
    date = datetime.date.today().isoformat()
    stamp = {"Source": source, "Date": date, "Owner": owner, "Purpose": purpose}
    return environment.get_template(template).render(
        title=title, source=source, stamp=stamp, version=__version__, **context
    )


def _isolated(text: str) -> Markup:
    """Keep Persian, Arabic or Hebrew words from turning round the figures beside them."""
    parts = _RIGHT_TO_LEFT_RUN.split(str(text))
    return Markup().join(
        Markup("<bdi>{}</bdi>").format(part) if index % 2 else part
        for index, part in enumerate(parts)
    )
