"""A scorecard as it grows: for each feature a few lines, whose points are alike for every group."""

from collections.abc import Iterator, Mapping
from itertools import islice, pairwise

import numpy as np

from alphafair.arrays import Array, Floats, Ints
from alphafair.core.binning import BinnedTable
from alphafair.core.growth import GrowthStep
from alphafair.core.guarded.grower import Splitting
from alphafair.core.guarded.shapes import Pull, Shape
from alphafair.core.sample import Sample, blocks
from alphafair.core.splitting import Split
from alphafair.core.tree import Node, Question, Tree, category_question

# A cut at which a feature's points turn round counts for this share of its gain.
_AGAINST_THE_TREND = 0.25
# Neighbouring lines whose points are closer than this, in logits, become one.
_LEAST_STEP = 0.02
# A card's lines are divided by this to give the most splits between two Newton steps.
_ROUNDS = 20


class _Lines:
    """One feature's lines, which are numbered as they arise.

    Attributes
    ----------
    terms, of_bin
        Each line's terms, and each bin's line. Line 0 keeps the categories that no rule names.
    rising, cuts, signs
        For a number: its lines from the lowest values up, the cuts between those, and whether the
        points rise (1) or fall (−1) at each. A line of blanks alone is not among them.
    """

    def __init__(self, feature: int, table: BinnedTable, direction: int) -> None:
        self.feature, self.direction = feature, direction
        self.slots = slice(table.starts[feature], table.ends[feature])
        self.bins = table.columns[feature]
        self.terms: list[list[int]] = [[]]
        self.of_bin = np.zeros(self.bins.n_bins, dtype=np.int16)
        self.rising = [0]
        self.cuts: list[float] = []
        self.signs: list[int] = []

    @property
    def trend(self) -> int:
        """The way in which the points are to go, or so far all go; otherwise 0."""
        return self.direction or (self.signs[0] if len(set(self.signs)) == 1 else 0)

    def split(self, line: int, question: Question, term: int, side: bool, rises: bool) -> None:
        """The yes side becomes a new line. The rows that answer ``side`` take the term."""
        new = len(self.terms)
        self.terms.append([*self.terms[line]])
        self.terms[new if side else line].append(term)
        self.of_bin[(self.of_bin == line) & question.ask(self.bins.lowest)] = new
        if question.cut < np.inf:
            position = self.rising.index(line)
            self.rising.insert(position + 1, new)
            self.cuts.insert(position, question.cut)
            self.signs.insert(position, 1 if rises else -1)

    def place(self, values: Array) -> Ints:
        """Each value's line."""
        if self.bins.categorical:
            return self.of_bin.take(values.astype(np.intp) + 1)
        position = np.zeros(len(values), dtype=np.int16)
        for cut in self.cuts:
            position += Question(self.feature, cut).ask(values)
        position[np.isnan(values)] = len(self.rising)
        return np.array([*self.rising, self.of_bin[0]], dtype=np.int16).take(position)

    def points(self, values: Floats) -> Floats:
        points = np.array([values[terms].sum() for terms in self.terms])
        for (below, above), sign in zip(pairwise(self.rising), self.signs, strict=True):
            if sign * (points[above] - points[below]) < _LEAST_STEP:
                points[above] = points[below]
        return points

    def tree(self, points: Floats, rows: Ints) -> Tree:
        """A tree that asks for one line after another."""
        nodes: list[Node] = []
        left = int(rows.sum())
        for question, lines in self._asked(points):
            count, first = int(rows[lines].sum()), len(nodes)
            nodes.append(Node(left, question=question, yes=first + 1, no=first + 2))
            nodes.append(Node(count, offset=float(points[lines[0]])))
            left -= count
        return Tree.from_nodes([*nodes, Node(left, offset=float(points[0]))], [0])

    def _asked(self, points: Floats) -> Iterator[tuple[Question, list[int]]]:
        """A question for each line but line 0. Neighbours with equal points share theirs."""
        if self.bins.categorical:
            for line in range(1, len(self.terms)):
                codes = self.bins.lowest[self.of_bin == line].astype(int).tolist()
                yield category_question(self.feature, codes), [line]
            return
        blank, lines = int(self.of_bin[0]), []
        if blank not in self.rising:
            yield Question(self.feature, missing_yes=True), [blank]
        for (below, above), cut in [*zip(pairwise(self.rising), self.cuts, strict=True)][::-1]:
            lines.append(above)
            if points[above] != points[below]:
                yield Question(self.feature, cut, blank in lines), lines
                lines = []


class Card(Shape):
    """At most ``lines`` lines from at most ``splits`` splits.

    ``monotone`` has 1 for a feature whose points may never fall as it grows, and −1 for never rise.
    """

    def __init__(
        self,
        sample: Sample,
        splitting: Splitting,
        lines: int,
        splits: int,
        monotone: Mapping[int, int],
    ) -> None:
        super().__init__(sample, splitting)
        self._most_lines, self._most_splits, table = lines, splits, splitting.table
        self._features = [_Lines(j, table, monotone.get(j, 0)) for j in range(len(table.columns))]

    @property
    def _used(self) -> list[_Lines]:
        return [each for each in self._features if len(each.terms) > 1]

    @property
    def _room(self) -> int:
        return self._most_lines - sum(len(each.terms) for each in self._used)

    @property
    def progress(self) -> float:
        return 1.0 if self.splits >= self._most_splits else 1 - self._room / self._most_lines

    def _split(self, pull: Pull) -> None:
        found = self._best_splits(pull)
        first = None
        for each, line, split in islice(found, -(-self._most_lines // _ROUNDS)):
            # Features overlap, so after the best split only those nearly as good are taken.
            first = first or split.gain
            if split.gain < first / 2 or not self._has_room(each):
                break
            values, question = self.sample.columns[each.feature].values, split.question
            # Either of two categories may be asked for. The rarer takes the term, whichever it is.
            side = not question.codes or bool(split.yes[0] <= split.no[0])
            term = self._term((each.place(values) == line) & (question.ask(values) == side))
            rises = bool(pull.step(split.yes) > pull.step(split.no))
            each.split(line, question, term, side, rises)
            self.splits += 1
            self._log(GrowthStep("split"))

    def _has_room(self, feature: _Lines) -> bool:
        """A feature's first split makes two lines."""
        return self.progress < 1 and self._room > (len(feature.terms) == 1)

    def _best_splits(self, pull: Pull) -> Iterator[tuple[_Lines, int, Split]]:
        """The best split of one feature after another, as long as they are worth making."""
        by_bin = pull.sums(self.splitting, np.arange(len(self.sample.scores)))
        wanted = self._features if self._room > 1 else self._used
        # All lines are searched at once, each as if it were a feature of its own.
        lines = [(each, line) for each in wanted for line in range(len(each.terms))]
        features = np.array([each.feature for each, _ in lines])
        table = self.splitting.table.slots_of(features.tolist())
        sums = np.hstack([by_bin[:, each.slots] * (each.of_bin == line) for each, line in lines])
        trends = np.array([each.trend for each, _ in lines])
        against = np.array([0.0 if each.direction else _AGAINST_THE_TREND for each, _ in lines])

        def share(at: Ints, above: Floats, below: Floats) -> Floats:
            return np.where(
                trends[at] * (pull.step(above) - pull.step(below)) < 0, against[at], 1.0
            )

        while split := pull.best(table, sums, sets=True, share=share):
            each, line = lines[split.question.feature]
            yield each, line, split._replace(question=split.question._replace(feature=each.feature))
            sums[:, features[table.feature_of_slot] == each.feature] = 0

    def floors(self) -> tuple[Floats, Floats]:
        rows = []
        for each in self._used:
            for (below, above), sign in zip(pairwise(each.rising), each.signs, strict=True):
                rows.append(np.zeros(self._n_terms))
                rows[-1][each.terms[above]] += sign
                rows[-1][each.terms[below]] -= sign
        return np.reshape(rows, (len(rows), self._n_terms)), np.zeros(len(rows))

    def places(self, sample: Sample) -> list[Ints]:
        return [each.place(sample.columns[each.feature].values) for each in self._used]

    def effect(self, values: Floats, places: list[Ints], margins: Floats) -> Floats | float:
        tables, total = [each.points(values) for each in self._used], np.zeros(len(margins))
        for block in blocks(len(total)):
            for points, lines in zip(tables, places, strict=True):
                total[block] += points.take(lines[block])
        return total

    def trees(self, values: Floats, places: list[Ints]) -> list[Tree]:
        return [
            each.tree(each.points(values), np.bincount(lines, minlength=len(each.terms)))
            for each, lines in zip(self._used, places, strict=True)
        ]
