"""The paper's seven claims, each checked against saved runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from alphafair.errors import AlphaFairError, listing
from alphafair.reports.experiment.evidence import (
    Evidence,
    all_of,
    any_of,
    is_below,
    paired_interval,
)
from alphafair.reports.experiment.names import measure_label, method_label
from alphafair.reports.experiment.studies import ComparedRuns, Study
from alphafair.reports.markup import TextTable
from alphafair.results import Run

# The paper gives no figures for "much worse", "a large cost" or "on a par", so these are ours.
LARGE = 0.05
ON_A_PAR = 0.02

_SCORINGS = ("conservative", "audacious")
_SP_BASELINES = ("ost", "dersp", "rto")


@dataclass(frozen=True)
class ClaimPart:
    """One comparison that a claim rests on."""

    statement: str
    verdict: Evidence
    figures: str


@dataclass(frozen=True)
class Claim:
    text: str
    verdict: Evidence
    findings: list[ClaimPart]


def check_claims(studies: Sequence[Study]) -> list[Claim]:
    """The seven claims, in the paper's order. Only runs with the default settings count."""
    plain = [study for study in studies if not (study.uses_proxy or study.runs[0].info["shifts"])]
    two, three = _paper_study(plain, groups=2), _paper_study(plain, groups=3)
    cvar, eoo, sp = (_Results(two, criterion) for criterion in ("cvar", "eoo", "sp"))
    banded = [_Results(study, "cvar", named=True) for study in (two, three)]
    return [
        _claim(
            "Both scorings lower CVaR below the black box and below InCVaR.",
            [cvar.below(a, b, "cvar") for b in ("blackbox", "incvar") for a in _SCORINGS],
        ),
        _claim(
            "For CVaR, audacious beats conservative in CVaR and in MD, with two and three groups.",
            [r.below("audacious", "conservative", m) for r in banded for m in ("cvar", "md")],
        ),
        _claim(
            "For CVaR, only one group's tree grows in 32 iterations.",
            [cvar.one_tree_grows(scoring) for scoring in _SCORINGS],
        ),
        _claim(
            "For EOO, conservative ends with a lower gap than DerEOO, which has the better MD.",
            [eoo.below("conservative", "dereoo", "eoo"), eoo.below("dereoo", "conservative", "md")],
        ),
        _claim(
            "For EOO, audacious is less fair than conservative, and much worse in MD.",
            [
                eoo.below("conservative", "audacious", "eoo"),
                eoo.below("conservative", "audacious", "md", by=LARGE),
            ],
        ),
        _claim(
            "For SP, conservative is on a par with the baselines, at a large cost in MD.",
            [sp.below("conservative", name, "sp", by=-ON_A_PAR) for name in _SP_BASELINES]
            + [sp.below(name, "conservative", "md", by=LARGE) for name in _SP_BASELINES],
        ),
        _exceptions(plain),
    ]


def claims_tables(claims: Sequence[Claim]) -> list[TextTable]:
    """The verdicts, then the comparisons behind them."""
    numbered = [(str(number), claim) for number, claim in enumerate(claims, start=1)]
    return [
        TextTable(
            "The paper's claims",
            ["", "claim", "verdict"],
            [[number, claim.text, claim.verdict] for number, claim in numbered],
            text_columns=3,
        ),
        TextTable(
            "The evidence: means over folds on test rows, and a 95% interval of the difference. "
            "Claim 7 needs only one case of each kind, so its intervals hold jointly.",
            ["", "what the claim needs", "verdict", "figures"],
            [[n, f.statement, f.verdict, f.figures] for n, c in numbered for f in c.findings],
            text_columns=4,
        ),
    ]


def _claim(text: str, findings: list[ClaimPart]) -> Claim:
    return Claim(text, all_of(finding.verdict for finding in findings), findings)


def _exceptions(studies: Sequence[Study]) -> Claim:
    """Both halves say "sometimes", so one clear case among all those tried is enough."""
    three = [_Results(s, "cvar", named=True) for s in studies if _groups(s) == 3]
    tries = len(three) * len(_SCORINGS)
    wins = [r.below("incvar", name, "cvar", tries=tries) for r in three for name in _SCORINGS]
    german = [
        _Results(study, criterion, named=True)
        for study in studies
        if study.runs[0].config["dataset"]["name"] == "german"
        for criterion in ("cvar", "eoo", "sp")
    ]
    tries = len(german) * len(_SCORINGS)
    failures = [r.below("blackbox", a, r.criterion, tries=tries) for r in german for a in _SCORINGS]
    verdict = all_of(any_of(f.verdict for f in findings) for findings in (wins, failures))
    text = "With three groups InCVaR sometimes wins, and the method can fail on German Credit."
    return Claim(text, verdict, wins + failures)


def _groups(study: Study) -> int:
    return len(study.runs[0].info["data"]["groups"])


def _paper_study(studies: Sequence[Study], groups: int) -> Study | None:
    def matches(study: Study) -> bool:
        config = study.runs[0].config
        names = config["dataset"]["name"], config["blackbox"]["name"]
        return names == ("acs", "rf") and _groups(study) == groups

    found = list(filter(matches, studies))
    if len(found) > 1:
        raise AlphaFairError(
            f"The claims need one study of ACS with the forest and {groups} groups, but there "
            f"are {listing(study.name for study in found)}. Keep them in separate folders."
        )
    return found[0] if found else None


class _Results:
    """One criterion's runs in a study, any of which may be missing."""

    def __init__(self, study: Study | None, criterion: str, *, named: bool = False) -> None:
        self.criterion = criterion
        self._prefix = ""
        self._runs: dict[str, Run] = {}
        if study is None:
            return
        if named:
            config = study.runs[0].config
            names = f"{config['dataset']['name']}, {config['blackbox']['name']}"
            self._prefix = f"{names}, {_groups(study)} groups: "
        main: ComparedRuns | None = study.main_comparisons.get(criterion)
        if main is not None and not main.changes:
            self._runs = main.levels | main.wrappers

    def below(
        self, first: str, second: str, measure: str, *, by: float = 0.0, tries: int = 1
    ) -> ClaimPart:
        """Whether ``first`` is lower than ``second`` by more than ``by``."""
        relation = "below"
        if by:
            relation = f"more than {by:g} below" if by > 0 else f"less than {-by:g} above"
        statement = (
            f"{self._prefix}{measure_label(measure)} of {_name(first)} {relation} {_name(second)}"
        )
        if missing := [name for name in (first, second) if name not in self._runs]:
            return ClaimPart(statement, Evidence.TOO_LITTLE, f"no results for {_name(missing[0])}")
        ours, theirs = self._final(first, measure), self._final(second, measure)
        low, high = paired_interval(ours - theirs, tries=tries)
        figures = f"{ours.mean():.3f} against {theirs.mean():.3f} ({low:+.3f} to {high:+.3f})"
        if pd.isna(low):
            figures = "defined in fewer than two folds"
        if "blackbox" in (first, second) and measure == "cvar":
            figures += f"; unclipped {self._final('unclipped', measure).mean():.3f}"
        finding = ClaimPart(statement, is_below((low, high), -by), figures)
        return self._allowing_for_stalls(finding, (first, second))

    def one_tree_grows(self, scoring: str) -> ClaimPart:
        statement = f"one group's tree grows with {scoring}"
        if scoring not in self._runs:
            return ClaimPart(statement, Evidence.TOO_LITTLE, f"no results for {scoring}")
        run = self._runs[scoring]
        grown = self._rows(scoring).groupby("fold")["group"].nunique()
        figures = f"groups grown in each fold: {', '.join(map(str, grown))}"
        verdict = Evidence.NOISE
        if (grown > 1).all():
            verdict = Evidence.CONTRADICTED
        elif any(
            fold["iterations"] < run.config["wrapper"]["iterations"] for fold in run.info["folds"]
        ):
            verdict, figures = Evidence.TOO_LITTLE, f"{figures}; growth ended early"
        elif (grown == 1).all():
            verdict = Evidence.REPRODUCED
        return ClaimPart(statement, verdict, figures)

    def _allowing_for_stalls(self, finding: ClaimPart, methods: Sequence[str]) -> ClaimPart:
        """A tree that ran out of rows short of its tolerance is no evidence against the paper."""
        if finding.verdict is Evidence.REPRODUCED:
            return finding
        for method in (name for name in methods if name in _SCORINGS):
            run = self._runs[method]
            allowed = run.config["wrapper"]["iterations"]
            folds = run.info["folds"]
            stalled = [
                fold["iterations"]
                for fold in folds
                if fold["iterations"] < allowed and fold["tolerance_met"] is False
            ]
            if 2 * len(stalled) > len(folds):
                why = (
                    f"{method} could not grow past iteration {max(stalled)} "
                    f"in {len(stalled)} of {len(folds)} folds"
                )
                return replace(
                    finding, verdict=Evidence.TOO_LITTLE, figures=f"{finding.figures}; {why}"
                )
        return finding

    def _rows(self, method: str) -> pd.DataFrame:
        metrics = self._runs[method].metrics
        return metrics[(metrics["method"] == method) & (metrics["split"] == "test")]

    def _final(self, method: str, measure: str) -> pd.Series:
        rows = self._rows(method).sort_values("iteration")
        return rows.drop_duplicates("fold", keep="last").set_index("fold")[measure]


def _name(method: str) -> str:
    return "the clipped black box" if method == "blackbox" else method_label(method)
