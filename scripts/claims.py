"""The paper's seven claims, each with a verdict and its cause."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from alphafair.core.paper import SCORINGS
from alphafair.errors import AlphaFairError, listing
from alphafair.reports.experiment.frame import first_run, recorded_frame, split_by
from alphafair.reports.experiment.names import measure_label
from alphafair.reports.markup import TextTable
from alphafair.results import CLIPPED, UNCLIPPED, Run
from scripts.claim_parts import ClaimPart, CriterionRuns, Support, sometimes

# The paper gives no figures for "much worse", "a large cost" or "on a par", so these are ours.
LARGE = 0.05
ON_A_PAR = 0.02

TEXT, CODE = "the paper's text", "the released code"
# What +experiment=released_code changes. SP's target is constant by default.
_RELEASED_SP = {"wrapper.edges": "released", "criterion.early_stop": False}
_RELEASED_EOO = _RELEASED_SP | {"criterion.target": "constant"}
_SP_BASELINES = ("dersp", "rto", "ost")


class ClaimVerdict(StrEnum):
    REPRODUCED = "reproduced"
    UNDER_SETTINGS = "reproduced only under stated settings"
    NOT_REPRODUCED = "not reproduced"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Reading:
    """One way to take a claim: under some settings, and on some measure. It needs every part."""

    settings: str
    measure: str
    parts: list[ClaimPart]

    @property
    def support(self) -> Support:
        return min((part.support for part in self.parts), key=lambda support: support.strength)

    def distance(self, other: "Reading") -> int:
        """How differently the parts of two readings of one claim went."""
        pairs = zip(self.parts, other.parts, strict=True)
        return sum(abs(ours.support.strength - theirs.support.strength) for ours, theirs in pairs)

    def __str__(self) -> str:
        where = f"Under {self.settings}" + (f", on {self.measure}" if self.measure else "")
        unmet = [part for part in self.parts if part.support is not Support.HOLDS]
        if not unmet:
            return f"{where}, every part holds."
        # Of a claim with two parts, the one that holds is half of the story.
        shown = self.parts if len(self.parts) == 2 else unmet
        parts = "; ".join(f"“{part.statement}” {_outcome(part)}" for part in shown)
        return " ".join([f"{where}: {parts}.", *{part.stall for part in unmet} - {""}])


@dataclass(frozen=True)
class Claim:
    """The first of the ``readings`` is the paper's own, and decides whether it is reproduced."""

    text: str
    readings: list[Reading]

    @property
    def verdict(self) -> ClaimVerdict:
        first, *others = (reading.support for reading in self.readings)
        if first is Support.NOT_RUN:
            return ClaimVerdict.NOT_RUN
        if first is Support.HOLDS:
            return ClaimVerdict.REPRODUCED
        return (
            ClaimVerdict.UNDER_SETTINGS if Support.HOLDS in others else ClaimVerdict.NOT_REPRODUCED
        )

    @property
    def cause(self) -> str:
        """How the paper's own reading went, and the other that went most differently."""
        first, *others = self.readings
        ran = [reading for reading in others if reading.support is not Support.NOT_RUN]
        other = max(ran, key=first.distance, default=first)
        return f"{first} {other}" if first.distance(other) else str(first)


def check_claims(runs: Sequence[Run]) -> list[Claim]:
    """The seven claims, in the paper's order. Only the default and the released settings count.

    The paper compares the MD and the gaps in scores of baselines that decide at random, so claims
    4 and 6 read those recorded values, which `alphafair plot` leaves out.
    """
    kept = [run for run in runs if not (run.config["wrapper"]["proxy"] or run.info["shifts"])]
    plain = list(split_by(recorded_frame(kept), "study").values()) if kept else []
    two, three = _paper_study(plain, groups=2), _paper_study(plain, groups=3)
    return [*_cvar_claims(two, three), *_eoo_claims(two), _sp_claim(two), _exceptions(plain)]


def claims_tables(claims: Sequence[Claim]) -> list[TextTable]:
    """The verdicts; the paper's text beside its code; and every comparison behind them."""
    verdicts, side_by_side = [], []
    evidence: list[Sequence[str]] = []
    for number, claim in enumerate(claims, start=1):
        verdicts.append([str(number), claim.text, claim.verdict, claim.cause])
        text, code = (
            {p.statement: p for r in claim.readings if r.settings == settings for p in r.parts}
            for settings in (TEXT, CODE)
        )
        side_by_side += [
            [str(number), needs, _outcome(text[needs]), _outcome(part)]
            for needs, part in code.items()
            if needs in text
        ]
        rows = (
            (str(number), reading.settings, each.statement, each.support, each.figures)
            for reading in claim.readings
            for part in reading.parts
            for each in (part, *part.cases)
        )
        evidence += dict.fromkeys(rows)
    return [
        TextTable("The paper's claims", ["", "claim", "verdict", "cause"], verdicts, 4),
        TextTable(
            "Claims 4 to 6 under the paper's text, and under +experiment=released_code",
            ["", "what the claim needs", TEXT, CODE],
            side_by_side,
            4,
        ),
        TextTable(
            "The evidence: means over folds on test rows, and a 95% interval of the difference. "
            "Claim 7 needs only one case of each kind, so its intervals hold jointly.",
            ["", "settings", "what the claim needs", "outcome", "figures"],
            evidence,
            5,
        ),
    ]


def _outcome(part: ClaimPart) -> str:
    verb = part.support if part.support in (Support.HOLDS, Support.FAILS) else f"is {part.support}"
    return f"{verb}, {part.figures}".removesuffix(", ")


def _cvar_claims(two: pd.DataFrame | None, three: pd.DataFrame | None) -> list[Claim]:
    runs = CriterionRuns(two, "cvar")
    both = [CriterionRuns(study, "cvar", named=True) for study in (two, three)]
    lower = [
        Reading(
            TEXT,
            measure,
            [runs.below(a, b, "cvar") for b in (black_box, "incvar") for a in SCORINGS],
        )
        for measure, black_box in (("", CLIPPED), ("the black box before clipping", UNCLIPPED))
    ]
    wins = [r.below("audacious", "conservative", m) for r in both for m in ("cvar", "md")]
    return [
        Claim("Both scorings lower CVaR below the black box and below InCVaR.", lower),
        Claim(
            "For CVaR, audacious beats conservative in CVaR and in MD, with two and three groups.",
            [Reading(TEXT, "", wins)],
        ),
        Claim(
            "For CVaR, only one group's tree grows in 32 iterations.",
            [Reading(TEXT, "", [runs.one_tree_grows(scoring) for scoring in SCORINGS])],
        ),
    ]


def _eoo_claims(study: pd.DataFrame | None) -> list[Claim]:
    """The paper defines the gap in decisions. Its code also logs the gap in scores."""
    beats_dereoo, audacious_loses = [], []
    for settings, changes in ((TEXT, {}), (CODE, _RELEASED_EOO)):
        below = CriterionRuns(study, "eoo", changes).below
        for gap in ("eoo", "eoo_score"):
            measure = f"the {measure_label(gap)}"
            parts = [below("conservative", "dereoo", gap), below("dereoo", "conservative", "md")]
            beats_dereoo.append(Reading(settings, measure, parts))
            parts = [
                below("conservative", "audacious", gap),
                below("conservative", "audacious", "md", by=LARGE),
            ]
            audacious_loses.append(Reading(settings, measure, parts))
    return [
        Claim(
            "For EOO, conservative ends with a lower gap than DerEOO, which has the better MD. "
            + _at_random("DerEOO"),
            beats_dereoo,
        ),
        Claim(
            "For EOO, audacious is less fair than conservative, and much worse in MD.",
            audacious_loses,
        ),
    ]


def _sp_claim(study: pd.DataFrame | None) -> Claim:
    """The paper compares mean scores, but two of the baselines close the gap in decisions."""
    readings = []
    for settings, changes in ((TEXT, {}), (CODE, _RELEASED_SP)):
        below = CriterionRuns(study, "sp", changes).below
        costs = [below(name, "conservative", "md", by=LARGE) for name in _SP_BASELINES]
        for gap in ("sp", "selection_rate"):
            gaps = [below("conservative", name, gap, by=-ON_A_PAR) for name in _SP_BASELINES]
            readings.append(Reading(settings, f"the {measure_label(gap)}", gaps + costs))
    text = "For SP, conservative is on a par with the baselines, at a large cost in MD."
    return Claim(f"{text} {_at_random('DerSP and RTO')}", readings)


def _at_random(baselines: str) -> str:
    """The caution for a claim that sets scores beside random decisions, as the paper does."""
    return (
        f"(Not like for like: for the random decisions of {baselines}, MD is the expected error, "
        "and a gap in mean score is a gap in decisions. Conservative's are those of its scores.)"
    )


def _exceptions(studies: Sequence[pd.DataFrame]) -> Claim:
    """Both halves say "sometimes", so one clear case among all those tried is enough."""
    three = [CriterionRuns(s, "cvar", named=True) for s in studies if _groups(s) == 3]
    tries = len(three) * len(SCORINGS)
    wins = [r.below("incvar", name, "cvar", tries=tries) for r in three for name in SCORINGS]
    german = [
        CriterionRuns(study, criterion, named=True)
        for study in studies
        if first_run(study).config["dataset"]["name"] == "german"
        for criterion in ("cvar", "eoo", "sp")
    ]
    tries = len(german) * len(SCORINGS)
    failures = [r.below(CLIPPED, a, r.criterion, tries=tries) for r in german for a in SCORINGS]
    parts = [
        sometimes("InCVaR ahead of a scoring with three groups", wins),
        sometimes("a scoring worse than the clipped black box on German", failures),
    ]
    text = "With three groups InCVaR sometimes wins, and the method can fail on German Credit."
    return Claim(text, [Reading(TEXT, "", parts)])


def _groups(study: pd.DataFrame) -> int:
    return len(first_run(study).info["data"]["groups"])


def _paper_study(studies: Sequence[pd.DataFrame], groups: int) -> pd.DataFrame | None:
    def matches(study: pd.DataFrame) -> bool:
        config = first_run(study).config
        names = config["dataset"]["name"], config["blackbox"]["name"]
        return names == ("acs", "rf") and _groups(study) == groups

    found = list(filter(matches, studies))
    if len(found) > 1:
        raise AlphaFairError(
            f"The claims need one study of ACS with the forest and {groups} groups, but there "
            f"are {listing(each['study'].iloc[0] for each in found)}. Keep each in its own folder."
        )
    return found[0] if found else None
