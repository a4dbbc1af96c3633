"""`alphafair.frontier`: a menu of repairs, from none to parity, each judged as a fit is."""

import hashlib
import math
import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from alphafair.atomic import Destination, atomic_path, refuse_overwrite
from alphafair.core.constraint import Criterion
from alphafair.criteria import Criteria, Gap, ImpactRatio, parse_criteria
from alphafair.criteria.gaps import FOUR_FIFTHS, GUARDED_TOLERANCE
from alphafair.errors import AlphaFairError, listing
from alphafair.options import Options, show_options, with_defaults
from alphafair.reports.audit.findings import Findings
from alphafair.reports.audit.menu import Alternative, Menu
from alphafair.reports.audit.menu_words import menu_json, menu_text
from alphafair.reports.audit.verdict_words import fit_headline
from alphafair.reports.markup import to_csv
from alphafair.workflow.repair import Repairer, read_for_fit
from alphafair.workflow.result import AuditResult, collected_warnings

if TYPE_CHECKING:
    from alphafair.alpha_tree import AlphaTree

STEPS = 7
# Parity, to within a point. Nobody can act on a smaller step either.
TIGHTEST_TOLERANCE = 0.01
TIGHTEST_RATIO = 1 - TIGHTEST_TOLERANCE
_TABLE, _PLOT, _PAGE = "frontier.csv", "frontier.png", "frontier.html"
_WRAPPERS = [f"wrapper-{line}.json" for line in range(STEPS + 1)]
_FILES = [*_WRAPPERS, _TABLE, _PLOT, _PAGE]


@dataclass(frozen=True, eq=False, repr=False)
class FrontierResult(AuditResult):
    """A menu of repairs. ``groups`` describes the original scores."""

    _menu: Menu

    @property
    def table(self) -> pd.DataFrame:
        """What frontier.csv holds: a row for each alternative, the first being no repair."""
        return pd.DataFrame(self._menu.rows)

    @cached_property
    def trees(self) -> "list[AlphaTree]":
        """Each row's repair, fitted on all the rows."""
        from alphafair.alpha_tree import AlphaTree

        return [AlphaTree.from_wrapper(each.repair.wrapper) for each in self._menu.alternatives]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--json``."""
        return super().to_dict() | menu_json(self._menu)

    def to_html(self, *, owner: str | None = None, purpose: str | None = None) -> str:
        """The text of frontier.html."""
        from alphafair.reports.audit.menu_page import menu_page

        return menu_page(self._menu, owner, purpose)

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        owner: str | None = None,
        purpose: str | None = None,
    ) -> None:
        """Write the table, the plot, the page and the wrappers, in place of any earlier menu's."""
        from alphafair.reports.audit.menu_page import menu_picture

        files = {each.file: each.content for each in self._menu.alternatives}
        files |= {
            _TABLE: to_csv(self.table).encode(),
            _PLOT: menu_picture(self._menu),
            _PAGE: self.to_html(owner=owner, purpose=purpose).encode(),
        }
        folder = Path(folder).expanduser()
        earlier = _earlier_files(folder, files)
        # No file is replaced until all are written.
        with ExitStack() as stack:
            for name, content in files.items():
                stack.enter_context(atomic_path(folder / name)).write_bytes(content)
        for name in earlier - set(files):
            (folder / name).unlink(missing_ok=True)

    def __repr__(self) -> str:
        return menu_text(self._menu)


def _earlier_files(folder: Path, to_write: Iterable[str]) -> set[str]:
    """The files that an earlier menu's table lists as its own. Any other in the way is refused."""
    found = {name: path for name in _FILES if (path := folder / name).is_file()}
    table = found[_TABLE].read_text("utf-8-sig", "replace") if _TABLE in found else ""
    own: set[str] = set()
    # Any separator will do, since a spreadsheet may have saved the table again.
    if re.match(r"\W?wrapper\W+verdict\W", table):
        own = {_TABLE, _PLOT, _PAGE}
        for name in found.keys() & re.findall(r"wrapper-\d+\.json", table):
            checksum = hashlib.sha256(found[name].read_bytes()).hexdigest()
            if checksum in table or "checksum" not in table:
                own.add(name)
    if others := sorted((found.keys() & to_write) - own):
        raise AlphaFairError(
            f"{folder} holds {listing(others)}, which no earlier menu lists as its own. "
            "Move what is yours, or name another folder."
        )
    return own


def frontier(
    data: Any, *, criterion: Criteria, output: Destination | None = None, **keywords: Any
) -> FrontierResult:
    """Fit repairs under ever tighter limits, and judge each on held-out rows.

    Parameters
    ----------
    data, criterion
        As for `alphafair.repair`. The criteria must bound a gap or a ratio.
    output : path, optional
        A folder to save the menu in.
    **options

    Returns
    -------
    FrontierResult

    Examples
    --------
    ::

        menu = alphafair.frontier(frame, score="score", label="y", group="sex", criterion="eoo")
        menu.table, menu.trees[3]
    """
    options = Options(**with_defaults("frontier", keywords | {"criterion": criterion}))
    options.require_page(output, "--output DIR")
    if output is not None:
        folder = Path(output).expanduser()
        if folder.exists() and not folder.is_dir():
            raise AlphaFairError(f"Cannot write into {output}: it is a file. Name a folder.")
        refuse_overwrite([data], [folder / name for name in _FILES])
        _earlier_files(folder, [_WRAPPERS[0], _TABLE, _PLOT, _PAGE])
    with collected_warnings() as warnings:
        criteria = parse_criteria(criterion, options.tolerance, options.min_ratio)
        usual_ratio = options.min_ratio is None and not any(
            isinstance(each, ImpactRatio) for each in np.ravel([criterion])
        )
        tightest = tuple(_tightest(each, usual_ratio) for each in criteria)
        repairer = read_for_fit(data, tightest, options)
        start = repairer.unrepaired()
        alternatives, left_out = [Alternative(_WRAPPERS[0], (), start)], {}
        for step in _steps(repairer, start):
            name = _WRAPPERS[len(alternatives)]
            line = Alternative(name, step, repairer.repair(step, options.force))
            if not line.repair.changed:
                limits = ", ".join(f"{each.constraints(True, False)[0].bound:g}" for each in step)
                why = fit_headline(line.findings, line.repair)
                left_out[line.repair.verdict.lead.reason] = f"The limit {limits} has no line. {why}"
            elif line.reached != alternatives[-1].reached or step == tightest:
                alternatives.append(line)
    findings = replace(repairer.findings, warnings=tuple(warnings))
    features = tuple(repairer.inputs.rows.features.columns)
    menu = Menu(findings, tightest, tuple(alternatives), tuple(left_out.values()), features)
    result = FrontierResult(findings, menu)
    if output is not None:
        result.save(output, owner=options.owner, purpose=options.purpose)
    return result


show_options("frontier", frontier)


def _tightest(criterion: Criterion, usual_ratio: bool) -> Criterion:
    if isinstance(criterion, ImpactRatio):
        return ImpactRatio(TIGHTEST_RATIO) if usual_ratio else criterion
    if not isinstance(criterion, Gap):
        raise AlphaFairError(
            f"{criterion.name} has no limit to tighten, so there is no menu. Use `fit` for it, "
            "or choose a gap or impact_ratio."
        )
    unset = criterion.tolerance is None
    return replace(criterion, tolerance=TIGHTEST_TOLERANCE) if unset else criterion


def _steps(repairer: Repairer, start: Findings) -> list[tuple[Criterion, ...]]:
    """The criteria at each step, which all tighten together."""
    ladders: list[list[Criterion]] = []
    # Without tiny groups, one of which could put most of the steps where nothing needs repair.
    figures = [(x.goal, (start.among_large(x) or x.figures).before.value) for x in start.judgements]
    for criterion in repairer.settings.criteria:
        own = criterion.constraints(True, repairer.settings.adverse)
        bounded, tightest = {(each.rate, each.kind) for each in own}, own[0].bound
        today = [tightest, *(value for goal, value in figures if (goal.rate, goal.kind) in bounded)]
        if isinstance(criterion, Gap):
            bounds = _ladder(float(np.nanmax(today)), tightest, GUARDED_TOLERANCE)
            ladders.append([replace(criterion, tolerance=bound) for bound in bounds])
        else:
            short = _ladder(1 - float(np.nanmin(today)), 1 - tightest, 1 - FOUR_FIFTHS)
            ladders.append([ImpactRatio(round(1 - bound, 12)) for bound in short])
    steps = list(zip(*ladders, strict=True))
    return [step for index, step in enumerate(steps) if step not in steps[:index]]


def _ladder(today: float, tightest: float, usual: float) -> list[float]:
    """Nearly even steps down to ``tightest``, as distances from parity. Some may repeat.

    They are whole points, unless ``tightest`` is under one. One is ``usual``, if it is on the way.
    """
    knots = {0: today, STEPS: tightest}
    if tightest < usual < today:
        step = round(STEPS * (today - usual) / (today - tightest))
        knots[min(max(step, 1), STEPS - 1)] = usual
    bounds = np.interp(range(1, STEPS), sorted(knots), [knots[step] for step in sorted(knots)])
    digits = max(2, -math.floor(math.log10(round(tightest, 12) or 1)))
    loosest = max(today - 10.0**-digits, usual if usual < today else 0)
    return [*np.maximum(np.minimum(bounds, loosest).round(digits), tightest).tolist(), tightest]
