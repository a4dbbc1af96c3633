"""Every option of the commands, the functions and the classes, with its default, check and help.

To add one, add a field here and read it where it acts. The commands' parsers, and the signatures
and docstrings of the functions and the classes, are made from these fields. Nothing heavy is
imported, so that `--help` is quick.
"""

import inspect
import math
import re
import textwrap
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any, Self

from alphafair.errors import AlphaFairError

METHODS = ("scorecard", "guarded", "conservative", "audacious")
DEFAULT_THRESHOLD = 0.5
OWN_SCALE = "score:"  # before a threshold
MAX_ITERATIONS = 4_096
MAX_TREES = 256
MAX_THRESHOLDS = 20
DEFAULT_LINES = 40

Names = str | Sequence[str] | None

# Who takes an option. A command and its function take the same ones; `repair` is "fit".
AUDIT, CLASSES = ("audit",), ("AlphaTree", "FairWrapper")
REPAIRS = ("fit", "frontier")
ANALYSES = (*AUDIT, *REPAIRS)
READERS = (*ANALYSES, "apply", "explain")


@dataclass(frozen=True)
class Check:
    """What a value must be: in words, as a test, and how to get one from the command line."""

    wanted: str
    holds: Callable[[Any], bool]
    parse: Callable[[str], Any] = str


def number(wanted: str, holds: Callable[[float], bool], parse: type = float) -> Check:
    """A number for which ``holds`` is true. NaN fails every comparison."""

    def test(value: object) -> bool:
        return isinstance(value, Real) and not isinstance(value, bool) and holds(float(value))

    return Check(wanted, test, parse)


def count(least: int, most: int) -> Check:
    wanted = f"a whole number from {least} to {most:,}"
    return number(wanted, lambda value: least <= value <= most and value.is_integer(), int)


def pair(wanted: str, holds: Callable[[float, float], bool]) -> Check:
    def test(value: Any) -> bool:
        is_pair = isinstance(value, Collection) and len(value) == 2
        return is_pair and all(map(FINITE.holds, value)) and holds(*value)

    return Check(wanted, test, _numbers)


def one_of(*choices: str) -> Check:
    return Check(f"one of {', '.join(choices)}", lambda value: value in choices, str.lower)


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


def _thresholds(text: str) -> Any:
    """One, or a tuple of several. If the first is on the file's own scale, all are."""
    own = text.startswith(OWN_SCALE)
    parts = (part.strip().removeprefix(OWN_SCALE if own else "") for part in text.split(","))
    found = tuple(OWN_SCALE + part if own else float(part) for part in parts)
    return found if len(found) > 1 else found[0]


def _are_thresholds(value: Any) -> bool:
    if isinstance(value, str) or not isinstance(value, Collection):
        return _is_threshold(value)
    return 0 < len(value) <= MAX_THRESHOLDS and all(map(_is_threshold, value))


def _is_threshold(value: object) -> bool:
    if isinstance(value, str):
        return re.fullmatch(rf"{OWN_SCALE}-?\d*\.?\d+(e-?\d+)?", value) is not None
    return FINITE.holds(value)


def directions(value: Any) -> dict[str, str]:
    """``monotone`` by column, from "COL=up", a list of those or of pairs, or a mapping."""
    items = (
        value.items()
        if isinstance(value, Mapping)
        else [value]
        if isinstance(value, str)
        else value
    )
    pairs = [item.rpartition("=")[::2] if isinstance(item, str) else item for item in items or ()]
    return {str(column).strip(): str(way).strip().lower() for column, way in pairs}


def _are_directions(value: object) -> bool:
    try:
        return all(column and way in ("up", "down") for column, way in directions(value).items())
    except (TypeError, ValueError):
        return False


_FACTOR = number("a number above 1, or none", lambda factor: 1 < factor < math.inf)
FACTOR_OR_NONE = Check(
    _FACTOR.wanted,
    lambda value: value in (None, "none") or _FACTOR.holds(value),
    lambda text: None if text.lower() == "none" else float(text),
)
FINITE = number("a number", math.isfinite)
FLAG = Check("True or False", lambda value: value in (True, False))
ANYTHING = Check("text", lambda _: True)
# The criteria check their own bounds, since a config or a criterion object can set those too.
BOUNDS = Check("a number such as 0.02, or several with commas between", lambda _: True, _numbers)


def option(
    takers: Sequence[str],
    metavar: str,
    help: str,
    check: Check = ANYTHING,
    *,
    default: object = None,
    repeatable: bool = False,
    open_in: Sequence[str] = (),
) -> Any:
    """A field that is an option. A repeatable one is a list in Python, or a single value.

    For the takers ``open_in`` its default is None, since they ask whether it was given.
    """
    about = {"takers": takers, "metavar": metavar, "help": help, "check": check, "open": open_in}
    return field(default=default, metadata=about | {"repeatable": repeatable})


def flag(takers: Sequence[str], help: str) -> Any:
    return option(takers, "", help, FLAG, default=False)


@dataclass(frozen=True, kw_only=True)
class Section:
    """Options that belong together. The first line of a docstring is the title in `--help`."""

    def __post_init__(self) -> None:
        for each in fields(self):
            check, value = each.metadata.get("check"), getattr(self, each.name)
            unset = value is each.default or (value is None and each.metadata.get("open"))
            if check and not (unset or check.holds(value)):
                raise AlphaFairError(f"{each.name} must be {check.wanted}, not {value!r}.")

    @classmethod
    def taken_from(cls, source: object, **changes: Any) -> Self:
        """An instance with the options that ``source`` has set, and with these ``changes``."""
        found = {
            each.name: value
            for each in fields(cls)
            if (value := getattr(source, each.name, each.default)) is not None
            or each.metadata.get("check") is FACTOR_OR_NONE
        }
        return cls(**found | changes)


@dataclass(frozen=True, kw_only=True)
class ColumnOptions(Section):
    """Columns"""

    score: str | None = option((*READERS, "export"), "COL", "The model's score.")
    score_range: tuple[float, float] | None = option(
        (*READERS, "export"),
        "LO,HI",
        "The scores' scale, if it is not 0,1. Write a negative one as --score-range=-1,1.",
        pair("two numbers with the lower one first, such as 0,100", lambda low, high: low < high),
    )
    label: str | None = option(ANALYSES, "COL", "The true outcome. A blank is one not yet known.")
    positive: object = option(
        (*ANALYSES, *CLASSES),
        "VALUE",
        "A label that a high score predicts. 1, yes and true need no naming.",
        repeatable=True,
    )
    decision: str | None = option(AUDIT, "COL", "The decisions that were actually made.")
    selected: object = option(
        AUDIT, "VALUE", "A decision that selects. By default as --positive.", repeatable=True
    )
    by: str | None = option(AUDIT, "COL", "Also give a result for each period. Dates go by month.")
    group: Names = option(
        ANALYSES,
        "COL[:CUT,CUT]",
        "A sensitive column; age:25 makes bands. Several intersect.",
        repeatable=True,
    )
    sensitive: Any = option(
        CLASSES,
        "",
        'The columns of X, by name or position, whose intersections are the groups; "age:25,50" '
        "makes bands. They are not used as features.",
    )
    each: Any = option(
        (*ANALYSES, *CLASSES),
        "COL[:CUT,CUT]",
        "A sensitive column that is taken on its own, and not intersected with the others.",
        repeatable=True,
    )
    reference: Names | Mapping[str, object] = option(
        ANALYSES,
        "COL=VALUE",
        "The group that ratios are taken against. By default the most favoured.",
        repeatable=True,
    )
    probabilities: Names = option(
        ANALYSES,
        "A,B",
        "For an audit only, in place of --group: columns with each row's chance of being in each "
        "group, as from surname and address (BISG).",
        repeatable=True,
    )
    place: str | None = option(
        ANALYSES, "COL", "The geography that those chances were built from, such as the tract."
    )
    within: Names = option(
        ANALYSES,
        "COL[:CUT,CUT]",
        "Compare like with like: only within each value of this column, such as a job or a "
        "product. Limits then bind the adjusted figures. Several intersect.",
        repeatable=True,
    )
    weight: str | None = option(ANALYSES, "COL", "Survey weights.")
    count: str | None = option(ANALYSES, "COL", "How many people each row stands for.")
    id: str | None = option(
        ANALYSES, "COL", "The column that marks one person's rows, or none. By default it is found."
    )
    features: Names = option(
        REPAIRS,
        "A,B",
        "The columns that the rules may test. all takes those that are safe, and all,A adds one "
        "that it leaves out. By default each group gets one rule.",
        repeatable=True,
    )
    ignore: Names = option(REPAIRS, "A,B", "Columns to leave out of the features.", repeatable=True)
    protected: Any = option(
        (*REPAIRS, *CLASSES), "A,B", "Columns that no rule may read.", repeatable=True
    )
    categorical: Any = option(
        (*REPAIRS, *CLASSES), "A,B", "Features whose numbers are codes.", repeatable=True
    )
    drop_blanks: bool = flag(ANALYSES, "Leave out rows with a blank score, group or weight.")
    accept_changes: bool = flag(
        ("apply",), "Score the rows although a column that the rules test seems broken."
    )
    keep_unknown: bool = flag(
        ("audit", "apply"),
        "Leave unchanged the rows of groups that the wrapper does not know. `apply` does the same "
        "for a blank group or score, and gives such rows leaf -1.",
    )


@dataclass(frozen=True, kw_only=True)
class DecisionOptions(Section):
    """Decisions"""

    threshold: Any = option(
        (*ANALYSES, *CLASSES),
        "T",
        "A score above this is a positive decision. By default the middle of the scale. "
        "score:T is on the file's own scale, whatever T is. An audit takes several: T1,T2.",
        Check(
            f"a number, such as 0.5 or score:0.5, or for an audit up to {MAX_THRESHOLDS} of them",
            _are_thresholds,
            _thresholds,
        ),
    )
    select: float | None = option(
        (*ANALYSES, *CLASSES),
        "SHARE",
        "In place of a threshold: the top share that gets a positive decision.",
        number("a share between 0 and 1 (0.2 is the top fifth)", lambda share: 0 < share < 1),
    )
    costs: tuple[float, float] | None = option(
        (*ANALYSES, *CLASSES),
        "FP,FN",
        "The prices of a false positive and a false negative. By default, those that the "
        "threshold implies.",
        pair("two prices above 0, such as 1,5", lambda *prices: min(prices) > 0),
    )
    adverse: bool = flag(
        (*ANALYSES, *CLASSES),
        "A positive decision is the bad one for the person, such as a predicted default.",
    )


@dataclass(frozen=True, kw_only=True)
class LimitOptions(Section):
    """Limits"""

    criterion: Any = option(
        (*ANALYSES, *CLASSES),
        "NAME",
        "What must hold. A gap: eoo (true-positive rate), fpr (false-positive rate), "
        "equalized_odds (both), selection_rate or sp (mean score); or impact_ratio. Several hold "
        "at once. A fit can mend probabilities instead: calibration, or cvar (the worst groups' "
        "log-loss).",
        repeatable=True,
    )
    tolerance: float | Sequence[float] | None = option(
        (*ANALYSES, *CLASSES),
        "GAP",
        "The gap allowed: one for all criteria, or one for each. By default 0.02. A menu tightens "
        "as far as this, by default 0.01.",
        BOUNDS,
        repeatable=True,
    )
    min_ratio: float | None = option(
        (*ANALYSES, *CLASSES),
        "RATIO",
        "The lowest impact ratio allowed. By default 0.8. A menu tightens as far as this, by "
        "default 0.99.",
        FINITE,
    )
    wrapper: Any = option(
        AUDIT,
        "W.json",
        "A repair to check on these rows, or in Python also a fitted AlphaTree. The columns and "
        "the limits then default to its own.",
    )
    strict: bool = flag(
        AUDIT,
        "Fail if a limit is clearly broken, none can be measured, or the repair no longer holds: "
        "exit 3, or in Python raise AlphaFairError, after writing any report.",
    )
    force: bool = flag(
        REPAIRS, "Repair even a gap that is within the tolerance or chance, whatever the verdict."
    )


@dataclass(frozen=True, kw_only=True)
class FitOptions(Section):
    """The repair"""

    method: str = option(
        (*REPAIRS, *CLASSES),
        "NAME",
        "scorecard: points for features, alike for every group. guarded: trees of rules. Or the "
        "paper's conservative or audacious, which take one of cvar, eoo and sp, and have their own "
        "tolerances. By default guarded for the classes, for criteria on scores, and with trees, "
        "iterations or proxy; otherwise scorecard.",
        one_of(*METHODS),
        default="guarded",
        open_in=REPAIRS,
    )
    max_move: float | None = option(
        (*REPAIRS, *CLASSES),
        "F",
        "Features may multiply or divide a person's odds by at most this: 3, or none.",
        FACTOR_OR_NONE,
        default=3.0,
    )
    lines: int = option(
        (*REPAIRS, *CLASSES),
        "N",
        f"The most lines in a scorecard. By default {DEFAULT_LINES}.",
        count(2, 500),
        default=DEFAULT_LINES,
    )
    monotone: Any = option(
        (*REPAIRS, *CLASSES),
        "COL=up|down",
        "A scorecard's points never fall (up), or never rise (down), as this column grows.",
        Check("a column and a direction, such as income=up or debt=down", _are_directions),
        repeatable=True,
    )
    only_help: bool = flag((*REPAIRS, *CLASSES), "Make nobody's decision worse.")
    margin: float = option(
        (*REPAIRS, *CLASSES),
        "K",
        "Aim this many standard errors inside each limit. By default 1.",
        number("from 0 to 10", lambda margin: 0 <= margin <= 10),
        default=1.0,
    )
    iterations: int | None = option(
        (*REPAIRS, *CLASSES),
        "N",
        "The most steps of growth in a tree. By default 32, or 8 in a chain.",
        count(0, MAX_ITERATIONS),
    )
    trees: int = option(
        (*REPAIRS, *CLASSES),
        "N",
        "The most trees in a chain.",
        count(1, MAX_TREES),
        default=1,
        open_in=REPAIRS,
    )
    blind: bool = flag(
        (*REPAIRS, *CLASSES),
        "Use the groups for fitting only. The rules read none, but their columns may predict one.",
    )
    proxy: bool = flag(
        (*REPAIRS, *CLASSES),
        "Predict the group from the features, so that new rows need not state it.",
    )
    clip: float | None = option(
        CLASSES,
        "B",
        "The paper's B, the bound on the black box's logits. By default 1 for the paper's "
        "methods, and none for guarded.",
        number("from 0.001 to 20", lambda clip: 0.001 <= clip <= 20),
    )
    random_state: Any = option(
        CLASSES, "", "Breaks ties in the proxy's tree. Nothing else is random, and None acts as 0."
    )

    @property
    def hides_groups(self) -> bool:
        """Whether the rules may not read the true groups."""
        return self.blind or self.proxy


@dataclass(frozen=True, kw_only=True)
class FileOptions(Section):
    """Reading the file (only where it is ambiguous)"""

    missing: Any = option(
        READERS, "VALUE", "One more spelling of a blank, as in --missing=-1.", repeatable=True
    )
    encoding: str | None = option(READERS, "NAME", "Such as utf-8, cp1252 or cp1251.")
    sheet: str | None = option(READERS, "NAME", "The workbook's sheet.")
    decimal: str | None = option(
        READERS, "point|comma", "How to read 1.234.", one_of("point", "comma")
    )
    dates: str | None = option(
        READERS,
        "day-first|month-first",
        "How to read 01/02/2024.",
        one_of("day-first", "month-first"),
    )


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Section):
    """Output"""

    report: Any = option(("audit", "fit"), "OUT.html", "Also write a page for an auditor.")
    owner: str | None = option(ANALYSES, "NAME", "For the page: who answers for the scores.")
    purpose: str | None = option(ANALYSES, "TEXT", "For the page: what the scores are used for.")
    reasons: bool = flag(
        ("apply", "export"),
        "Add old_decision, and reason_1 to reason_4: the lines that moved the person furthest "
        "toward the unfavourable decision.",
    )
    original_scale: bool = flag(
        ("apply", "export"), "Give fair_score on the scale of the file's scores, not from 0 to 1."
    )
    prefix: str = option(
        ("apply", "export"), "TEXT", "Put this before the new columns' names.", default=""
    )

    def require_page(self, page: object, how: str) -> None:
        """Refuse a heading where no ``page`` is written. ``how`` is the way to ask for one."""
        if page is None and (self.owner or self.purpose):
            raise AlphaFairError(f"--owner and --purpose head the page. Add {how}.")


SECTIONS = (ColumnOptions, DecisionOptions, LimitOptions, FitOptions, FileOptions, OutputOptions)


@dataclass(frozen=True, kw_only=True)
class Options(OutputOptions, FileOptions, FitOptions, LimitOptions, DecisionOptions, ColumnOptions):
    """All that a user has asked for in one call."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and self.select is not None:
            raise AlphaFairError("select sets the threshold. Give only one of the two.")


def options_of(taker: str, section: type[Section] = Options) -> dict[str, Any]:
    """The fields that a command, a function or a class takes, by name."""
    taken = {each.name: copy(each) for each in fields(section) if taker in each.metadata["takers"]}
    for each in taken.values():
        each.default = None if taker in each.metadata["open"] else each.default
    return taken


def with_defaults(taker: str, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Every option of ``taker``. A keyword that is none of them is refused."""
    known = options_of(taker)
    for name in keywords.keys() - known.keys():
        close = get_close_matches(name, known, n=1, cutoff=0.8)
        advice = f"Did you mean {close[0]}?" if close else "Leave it out."
        if name == "json":
            advice = "Call the result's to_dict()."
        raise AlphaFairError(f"There is no keyword {name}. {advice}")
    return {name: keywords.get(name, each.default) for name, each in known.items()}


def show_options(taker: str, function: Callable[..., Any], documented: Any = None) -> None:
    """Spell out a function's ``**options`` in its signature, and in its own or another docstring.

    scikit-learn finds an estimator's parameters in that signature.
    """
    signature, documented = inspect.signature(function), documented or function
    *own, _ = signature.parameters.values()
    added = [each for name, each in options_of(taker).items() if name not in signature.parameters]
    keywords = [
        inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
        for each in added
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    entries = (
        each.name + "\n" + textwrap.indent(textwrap.fill(each.metadata["help"], 92), "    ")
        for each in added
    )
    documented.__doc__ = (inspect.getdoc(documented) or "").replace("**options", "\n".join(entries))
