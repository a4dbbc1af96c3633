"""Notice the tested columns that are broken in new rows, or have shifted, since fitting.

A batch may be any slice of the population, so a column counts as broken only if it holds what
hardly any fitting row did. A mere change of mix is at most a shift.
"""

import unicodedata
import zlib
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from alphafair.core.sample import FEWEST_PEOPLE
from alphafair.data.features import Feature, find_features
from alphafair.data.notation import date_text
from alphafair.data.spelling import find_labels, is_number, key_of
from alphafair.data.values import numbers_of
from alphafair.errors import AlphaFairError, listing, warn
from alphafair.model.wrapper import Profile, Wrapper

# The most categories that are remembered from fitting, and the most unknown ones from new rows.
_MOST_KNOWN, _MOST_STRANGE = 500, 20
# Fewer rows than this prove no column broken, and fewer than the second show no shift.
_FEWEST_ODD, _FEWEST_FOR_SHIFT = 3, 20
# A number is odd this many times beyond the range at fitting, or below its small values.
_BEYOND_RANGE, _BELOW_SMALL = 3, 5
_SHIFT_FACTOR = 1.5
# Where more of the fitting rows were blank, or of rare categories, a batch may be just those.
_SELDOM_BLANK, _SELDOM_RARE = 0.1, 0.01


class Change(NamedTuple):
    text: str
    broken: bool


def profile_of(feature: Feature, values: "pd.Series[Any]") -> Profile:
    """What to remember of a column's fitting rows."""
    blank = _short(values.isna().mean())
    if feature.categories is not None:
        counts = _category_counts(values, feature)
        common = sorted((-count, _checksum(label)) for label, count in counts.items())
        shares = tuple(
            (checksum, float(f"{-count / counts.total():.4g}"))
            for count, checksum in common[:_MOST_KNOWN]
            if -count >= FEWEST_PEOPLE
        )
        return Profile(feature.name, blank, shares)
    sizes = np.abs(feature.encode(values).values, dtype=np.float64)
    if feature.date or len(sizes := sizes[sizes > 0]) < _FEWEST_FOR_SHIFT:
        return Profile(feature.name, blank)
    small, typical = np.quantile(sizes, 0.05), np.exp(np.log(sizes).mean())
    return Profile(feature.name, blank, (), _short(small), _short(typical))


def with_others(feature: Feature, values: "pd.Series[Any]") -> Feature:
    """The feature, naming its untested categories where that is shorter than listing the tested."""
    if not (tested := feature.categories):
        return feature
    counts = _category_counts(values, feature)
    others = [name for name, n in counts.items() if n >= FEWEST_PEOPLE and name not in tested]
    return replace(feature, others=tuple(sorted(others))) if len(others) <= len(tested) else feature


def feature_profiles(wrapper: Wrapper, frame: pd.DataFrame) -> tuple[Profile, ...]:
    tested = {feature.name: feature for feature in wrapper.all_features}
    return tuple(profile_of(feature, frame[name]) for name, feature in tested.items())


def band_profiles(wrapper: Wrapper, groups: pd.DataFrame) -> list[Profile]:
    """What to remember of the group columns that are cut into bands, whose unit matters too."""
    banded = groups[list({column.name: 0 for column in wrapper.group_columns if column.cuts})]
    numbers = pd.DataFrame({name: numbers_of(values) for name, values in banded.items()})
    numbers = numbers.where(np.isfinite(numbers))  # a band, unlike a feature, may hold infinity
    return [
        replace(profile_of(each, numbers[each.name]), range=each.range)
        for each in find_features(numbers)[0]
    ]


class Watch:
    """What the tested columns have held, over any number of chunks of new rows."""

    def __init__(self, wrapper: Wrapper) -> None:
        profiles = (
            {each.name: each for each in wrapper.snapshot.columns} if wrapper.snapshot else {}
        )
        self._columns = [
            (_Numbers if each.categories is None else _Categories)(each, profiles.get(each.name))
            for each in wrapper.all_features
        ]
        self._columns += [
            _Bands(Feature(each.name, range=each.range), each)
            for each in profiles.values()
            if each.range
        ]

    def add(self, frame: pd.DataFrame, groups: pd.DataFrame | None = None) -> "Watch":
        """``groups`` holds the group columns, if ``frame`` does not."""
        for column in self._columns:
            source = groups if groups is not None and isinstance(column, _Bands) else frame
            values = source[column.feature.name]
            column.rows += len(values)
            if filled := int(values.count()):
                column.filled += filled
                column.add(values)
        return self

    def changes(self) -> list[Change]:
        found = (change for each in self._columns for change in (each.blanks(), each.change()))
        return list(dict.fromkeys(filter(None, found)))

    def report(self, accept: bool, option: str) -> None:
        """Refuse a broken column unless the user would ``accept`` it, and warn of the rest."""
        changes = self.changes()
        if not accept and (broken := [each.text for each in changes if each.broken]):
            fix = f"The rules would misread this. Mend it or, if it is right, give {option}."
            raise AlphaFairError("\n".join([*broken, fix]))
        for change in changes:
            warn(change.text)


@dataclass
class _Column:
    feature: Feature
    profile: Profile | None  # None for a wrapper from before format 3
    rows: int = 0
    filled: int = 0

    def blanks(self) -> Change | None:
        blank, then = self.rows - self.filled, self.profile.blank if self.profile else 0.0
        # Three standard errors and 20 points above the share at fitting, if that is known.
        usual = then + 3 * np.sqrt(then / max(self.rows, 1)) + 0.2 if self.profile else 0.95
        if blank < 2 or (self.filled and blank <= usual * self.rows):
            return None
        text = f"Column {self.feature.name!r} is blank in {blank:,} of {self.rows:,} rows"
        text += f", against {then:.0%} at fitting." if self.profile else "."
        mostly = blank > (0.5 if then < _SELDOM_RARE else 0.9) * self.rows
        return Change(text, then < _SELDOM_BLANK and mostly and blank >= _FEWEST_ODD)


@dataclass
class _Categories(_Column):
    seen: set[int] = field(default_factory=set)  # the checksums of known ones that some row has
    strange: Counter[str] = field(default_factory=Counter)  # a few values unknown at fitting
    unknown: int = 0
    words: bool = False  # whether any value is no number

    def add(self, values: "pd.Series[Any]") -> None:
        counts = _category_counts(values, self.feature)
        known = set(map(_checksum, self.feature.categories or ()))
        known.update(dict(self.profile.categories if self.profile else ()))
        self.seen |= known & set(map(_checksum, counts))
        self.words = self.words or not all(is_number(key_of(label)) for label in counts)
        strange = Counter({name: n for name, n in counts.items() if _checksum(name) not in known})
        self.unknown += strange.total()
        self.strange = Counter(dict((self.strange + strange).most_common(_MOST_STRANGE)))

    def change(self) -> Change | None:
        name, tested = self.feature.name, self.feature.categories or ()
        if not self.unknown:
            return None
        lost = [label for label in tested if _checksum(label) not in self.seen]
        text = f"Column {name!r} holds {listing(sorted(self.strange), 3)}"
        text += f", and never {listing(lost, 3)}, which the rules test." if lost else "."
        text += " Check that it is coded as it was at fitting."
        enough = self.unknown >= _FEWEST_ODD
        if self.profile is None:  # so any untested category looks unknown
            recoded = not self.words and not any(is_number(key_of(label)) for label in tested)
            missed = not self.seen and self.filled >= 2 * _FEWEST_FOR_SHIFT
            return Change(text, recoded and enough) if tested and (recoded or missed) else None
        shares = dict(self.profile.categories)
        rare = max(1 - sum(shares.values()), 0.0)  # their share at fitting: they look unknown too
        broken = self._is_recoded(shares, rare, lost)
        if broken or self.unknown > (0.1 + 2 * rare) * self.filled + 10 * rare:
            return Change(text, broken and enough)
        spellings = set(map(_letters, tested))
        slips = [each for each in self.strange if _letters(each) in spellings]
        text = (
            f"Column {name!r} holds {listing(slips, 3)}, which the rules take for a new category."
        )
        return Change(f"{text} Check its spelling.", False) if slips else None

    def _is_recoded(self, shares: dict[int, float], rare: float, lost: list[str]) -> bool:
        """Whether unknown values have taken the place of ``lost`` ones, which the rules test."""
        # The rows that the commonest of those should have had.
        expected = self.filled * max((shares.get(_checksum(each), 0.0) for each in lost), default=0)
        if rare < _SELDOM_RARE:
            replaced = expected >= 5 and self.unknown > max(expected / 3, 20 * rare * self.filled)
            return replaced or (self.unknown >= _FEWEST_ODD and bool(lost) and not self.seen)
        # Where rare values abound, a single one must stand in, and the batch must be no slice.
        absent = sum(share for each, share in shares.items() if each not in self.seen)
        whole = absent < expected / self.filled + 0.2
        replaced = whole and expected >= 10 and max(self.strange.values()) > expected / 2
        return replaced or (not self.seen and rare < 0.5 and len(self.strange) == _MOST_STRANGE)


@dataclass
class _Numbers(_Column):
    low: float = np.inf
    high: float = -np.inf
    within: int = 0  # of the range at fitting
    sized: int = 0  # the numbers that are not zero, which are all that a unit changes
    huge: int = 0
    tiny: int = 0
    logs: float = 0.0
    squared_logs: float = 0.0

    def add(self, values: "pd.Series[Any]") -> None:
        if self.feature.range is None:
            return
        numbers, (low, high) = self.feature.encode(values).values, self.feature.range
        self.low = float(np.fmin(self.low, np.fmin.reduce(numbers)))
        self.high = float(np.fmax(self.high, np.fmax.reduce(numbers)))
        self.within += int(np.count_nonzero((numbers >= low) & (numbers <= high)))
        if self.feature.date:
            return
        sizes = np.abs(numbers, dtype=np.float64)
        logs = np.log(sizes := sizes.compress((sizes > 0) & (sizes < np.inf)))
        small = (self.profile and self.profile.small) or 0.0
        self.sized += len(sizes)
        self.huge += int(np.count_nonzero(sizes > _BEYOND_RANGE * max(-low, high)))
        self.tiny += int(np.count_nonzero(sizes < max(low / _BEYOND_RANGE, small / _BELOW_SMALL)))
        self.logs += float(logs.sum())
        self.squared_logs += float(np.square(logs).sum())

    def change(self) -> Change | None:
        feature, odd = self.feature, max(self.huge, self.tiny)
        if feature.range is None or self.low > self.high:
            return None
        # Odd numbers break a column from about 40%. From 1% huge or 10% tiny ones, it has shifted.
        broken = odd >= _FEWEST_ODD and odd >= 0.4 * self.sized + 1.5
        some_odd = self.huge >= 0.01 * self.sized + 0.99 or self.tiny >= 0.1 * self.sized + 0.9
        out_of_range = self.filled >= _FEWEST_FOR_SHIFT and self.within < self.filled / 2
        if not (broken or some_odd or out_of_range or self._shifted(max(map(abs, feature.range)))):
            return None
        show = date_text if feature.date else "{:.8g}".format
        now, then = (
            " to ".join(map(show, ends)) for ends in ((self.low, self.high), feature.range)
        )
        text = f"Column {feature.name!r} runs from {now}, against about {then} at fitting."
        if self.sized and self.profile and self.profile.typical:
            factor = _short(np.exp(self.logs / self.sized) / self.profile.typical)
            text += f" Its typical value is {factor:,g} times what it was."
        fix = (
            "Rules on it may no longer suit."
            if feature.date
            else "Check that its unit is the same."
        )
        return Change(f"{text} {fix}", broken)

    def _shifted(self, top: float) -> bool:
        if self.sized < _FEWEST_FOR_SHIFT:
            return False
        if not (self.profile and self.profile.typical):
            # The maximum of a long-tailed column varies a lot, so it must fall far.
            return self.sized >= 200 and max(-self.low, self.high) < top / 50
        mean = self.logs / self.sized
        noise = 3 * np.sqrt(max(self.squared_logs / self.sized - mean**2, 0) / self.sized)
        return bool(abs(mean - np.log(self.profile.typical)) > np.log(_SHIFT_FACTOR) + noise)


class _Bands(_Numbers):
    """A group column. A batch may well be one band, and a blank group has its own refusal."""

    def blanks(self) -> None:
        return None

    def change(self) -> Change | None:
        found = super().change()
        return found if found and found.broken else None


def _category_counts(values: "pd.Series[Any]", feature: Feature) -> Counter[str]:
    labels, codes = find_labels(values, feature.categories or ())
    counts = np.bincount(codes.compress(codes >= 0), minlength=len(labels))
    return Counter(dict(zip(labels, counts.tolist(), strict=True)))


def _letters(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(" .,;'\"")


def _checksum(label: str) -> int:
    """Stands for a category, so that a wrapper spells out only those that its rules test."""
    return zlib.crc32(key_of(label).encode())


def _short(number: float) -> float:
    return float(f"{number:.2g}")
