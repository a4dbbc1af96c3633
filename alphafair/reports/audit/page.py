"""An audit or a fit as one HTML page, with no scripts and nothing to fetch."""

import base64
import hashlib
import io
import warnings
from typing import Any

import matplotlib
from jinja2 import Environment, PackageLoader, StrictUndefined

from alphafair import __version__
from alphafair.model.storage import dumps
from alphafair.model.wrapper import Wrapper
from alphafair.reports.audit import charts as audit_charts
from alphafair.reports.audit import tables as audit_tables
from alphafair.reports.audit.summary import about_the_rows, opening
from alphafair.reports.explain import rules
from alphafair.reports.explain.tree_drawing import MAX_DRAWN_LEAVES, draw_tree
from alphafair.reports.style import figure_style
from alphafair.statistics.findings import Findings
from alphafair.statistics.goals import SLACK


def findings_page(findings: Findings, wrapper: Wrapper | None = None) -> str:
    environment = Environment(
        loader=PackageLoader("alphafair.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    words = opening(findings)
    return environment.get_template("audit.html").render(
        findings=findings,
        repair=findings.repair,
        compared=findings.first.moved is not None,
        quality=findings.first.measured.quality,
        summary=about_the_rows(findings),
        words=words,
        tone="caution" if words.cautions else _tone(findings),
        group_tables=audit_tables.group_tables(findings),
        gap_tables=audit_tables.gap_tables(findings),
        gap_charts=audit_charts.gap_charts(findings),
        rate_charts=audit_charts.rate_charts(findings),
        calibration_charts=audit_charts.calibration_charts(findings),
        fewest_in_bin=audit_charts.FEWEST_IN_BIN,
        tree=_tree(wrapper) if wrapper else None,
        slack=SLACK,
        version=__version__,
    )


def _tone(findings: Findings) -> str:
    if findings.repair is None:
        return "plain"
    return {True: "good", False: "caution", None: "plain"}[findings.repair.verdict.holds]


def _tree(wrapper: Wrapper) -> dict[str, Any]:
    leaves = rules.leaf_rules(wrapper)
    drawn = wrapper.changed and len(leaves) <= MAX_DRAWN_LEAVES
    return {
        "wrapper": wrapper,
        "checksum": hashlib.sha256(dumps(wrapper).encode()).hexdigest(),
        "rules": [(rule, rules.decision_text(rule, wrapper)) for rule in leaves],
        "proxy_rules": rules.proxy_rules(wrapper),
        "branch_note": rules.BRANCH_NOTE,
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
