"""Which columns a rule may read: none that is protected, or that gives a group or a person away."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from alphafair.arrays import Bools, Ints
from alphafair.core.sample import FEWEST_PEOPLE
from alphafair.data.features import MAX_CATEGORIES
from alphafair.data.people import FEWEST_KEYS, KEY_NAME, group_mixing
from alphafair.data.rows import ScoredRows
from alphafair.data.screening import leaks, predictors
from alphafair.data.spelling import find_labels, require_columns
from alphafair.data.values import holds_numbers
from alphafair.errors import AlphaFairError, Note, listing, warn

# Whole words of a name. The short ones are those of the US census.
_PROTECTED = re.compile(
    r"\b(sex|sexual|gender|transgender|(fe)?male|wom[ae]n|pregnan\w+|race|racial|ethnic\w*|hispanic"
    r"|latin[oax]|caste|tribe|indigenous|minority|skin|ancestry|aged?|dob|yob|born|birth\w*"
    r"|religio\w+|faith|creed|disab\w+|handicap\w*|marital\w*|married|(civil|famil\w+) status"
    r"|nationality|nativity|(national|country of) origin|native (country|language)|citizen\w*"
    r"|foreign worker|immigra\w+|veteran|genetic|age(group|band|range)|dateofbirth"
    r"|military|(hearing|vision|cognitive|ambulatory) (difficulty|impair\w+)"
    r"|agep|rac p|hisp|cit|pobp)\b|^(mar|dis|anc|black|white|asian)$"
)
# The age of a thing is no person's.
_AGE_OF_THING = re.compile(
    r"\b(account|loan|credit|vehicle|car|property|building|house|business|company|file) age\b"
    r"|\bage of (?!applicant|borrower|customer|client|person|employee|patient)"
)
_PERSONAL = re.compile(
    r"\b(e ?mail( address)?|(tele)?phone( number)?|ssn|passport|iban|surname|username"
    r"|(first|last|full|given|family) ?name)$|^(name|address)$"
)
_GIVES_GROUP_AUC = 0.95
_LARGEST_GROUPS, _FEWEST_MEMBERS = 20, 30
# Less than a key may have, since a segregated district is no person.
_MOST_MIXING = 0.05


def eligible_rows(
    rows: ScoredRows, unnamed: Collection[str], blind: bool, proxy: bool
) -> tuple[ScoredRows, tuple[Note, ...]]:
    """The rows with only the features that rules may read, and cautions about some that stay.

    The ``unnamed`` came with "all". Any other stays, unless it marks people or undoes ``blind``.
    """

    def leave_out(names: Collection[str], why: str, advice: str) -> None:
        nonlocal rows
        rows = replace(rows, features=_without(rows.features, names, why, advice))

    take = "To use such a column, name it, as in --features all,NAME."
    protected = [name for name in rows.features.columns if _is_protected(name) and name in unnamed]
    leave_out(protected, "whose names say that they are protected", take)
    masked = {name: _without_persons(rows.features[name], rows) for name in rows.features.columns}
    personal = [name for name, column in masked.items() if column is None]
    leave_out(personal, "by which a rule would be about one person", "")
    kept = {name: masked[name] for name in rows.features.columns}
    rows = replace(rows, features=pd.DataFrame(kept, rows.features.index, copy=False))
    if not proxy:  # whose very job is to predict the group
        suspects = rows.features[[name for name in kept if blind or name in unnamed]]
        copies = {
            name
            for members in _memberships(rows)
            for name, area in predictors(suspects, members).items()
            if area > _GIVES_GROUP_AUC
        }
        leave_out(sorted(copies), "from which the group can all but be told", "" if blind else take)
    judged = rows.with_outcomes()
    found = leaks(judged.features, judged.labels, judged.scores)
    features, cautions = without_leaks(rows.features, found, unnamed, take)
    return replace(rows, features=features), cautions


def without_leaks(
    features: pd.DataFrame, found: dict[str, str], unnamed: Collection[str], advice: str
) -> tuple[pd.DataFrame, tuple[Note, ...]]:
    """Leave out the `leaks` that were ``found``. One that the user named stays, with a caution."""
    why = "from which the outcome can all but be told, as if it were filled in afterwards"
    features = _without(features, [name for name in found if name in unnamed], why, advice)
    cautions = tuple(Note(caution) for name, caution in found.items() if name not in unnamed)
    for caution in cautions:
        warn(*caution)
    return features, cautions


def _without(features: pd.DataFrame, names: Collection[str], why: str, advice: str) -> pd.DataFrame:
    if names:
        warn(f"The features leave out {listing(names, len(names))}, {why}.", advice)
    return features.drop(columns=list(names)) if names else features


def without_protected(
    features: pd.DataFrame, protected: list[str], groups: list[str], reads_groups: bool, how: str
) -> pd.DataFrame:
    """The features that rules may read: neither the ``protected`` columns nor the groups'."""
    require_columns(features, [name for name in protected if name not in groups])
    if reads_groups:
        refuse_protected_groups([name for name in protected if name in groups], how)
    return features.drop(columns=groups + protected, errors="ignore")


def refuse_protected_groups(read: Collection[str], how: str) -> None:
    """``read`` are the protected columns by which a wrapper would choose each row's rules."""
    if read:
        raise AlphaFairError(
            f"No rule may read {listing(read)}, yet each group would get rules of its own. "
            f"To use the groups for fitting only, give {how}."
        )


def _words(name: object) -> str:
    """A column's name as lower-case words: applicantSex and APPLICANT_SEX are "applicant sex"."""
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(name))).lower()


def _is_protected(name: str) -> bool:
    return bool(_PROTECTED.search(_AGE_OF_THING.sub("", _words(name))))


def _memberships(rows: ScoredRows) -> Iterator[Bools]:
    """Who is in each of the larger groups, for each group column on its own."""
    for grouping, groups in rows.attributes:
        for values in zip(*grouping.keys, strict=True):
            codes = np.unique(values, return_inverse=True)[1].take(groups)
            sizes = np.bincount(codes)
            for code in np.argsort(-sizes)[: 1 if len(sizes) == 2 else _LARGEST_GROUPS]:
                if _FEWEST_MEMBERS <= sizes[code] <= len(codes) - _FEWEST_MEMBERS:
                    yield codes == code


def _without_persons(column: "pd.Series[Any]", rows: ScoredRows) -> "pd.Series[Any] | None":
    """The column with no category that is a few people's, or None if it is mostly about persons."""
    called_personal = bool(_PERSONAL.search(_words(column.name)))
    if holds_numbers(column):
        if called_personal or KEY_NAME.search(str(column.name)):
            codes: Ints = pd.factorize(column)[0]
            if codes.max() >= FEWEST_KEYS and _keeps_to_one_group(codes, rows):
                return None
        return column
    labels, codes = find_labels(column)
    addresses = any(re.fullmatch(r"\S+@\S+\.\w+", label) for label in labels)
    many = len(labels) >= FEWEST_KEYS
    if addresses or (many and called_personal):
        return None
    if rows.ids is None:
        return None if many and _keeps_to_one_group(codes, rows) else column
    few = _distinct_within(codes, rows.ids) < FEWEST_PEOPLE
    few &= _repeated(codes)
    if few.sum() > min(len(codes) / 2, MAX_CATEGORIES - len(labels)):
        return None
    if not few.any():
        return column
    # No rule is made for a category of one row, so these rows answer no, as they will in use.
    own = "row " + pd.Series(range(len(few)), column.index).astype(str)
    return column.astype(object).mask(few, own)


def _keeps_to_one_group(codes: Ints, rows: ScoredRows) -> bool:
    """Whether most rows share their value with others, but only with those of their group."""
    if (repeated := _repeated(codes)).mean() < 0.5:
        return False
    groups = max((each.groups for each in rows.attributes), key=np.max)
    return group_mixing(np.where(repeated, codes, -1), groups + 1) < _MOST_MIXING


def _distinct_within(codes: Ints, values: Ints) -> Ints:
    """For each row, how many different ``values`` the rows of its code have."""
    shifted, span = codes.astype(np.int64) + 1, int(values.max()) + 1
    return np.bincount(pd.unique(shifted * span + values) // span).take(shifted)


def _repeated(codes: Ints) -> Bools:
    """The rows whose value, which is no blank, several rows have."""
    shifted = codes.astype(np.intp) + 1
    return np.asarray((shifted > 0) & (np.bincount(shifted).take(shifted) >= FEWEST_PEOPLE))
