"""Draw a wrapper's tree, growing from left to right into a table of its leaves.

Every leaf has a row of its own, and every test sits between its two subtrees. So nothing can
overlap, and a deep tree needs little more width than a shallow one. All lengths are in points.
"""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path

from alphafair.core.chain import runs
from alphafair.core.tree import Correction, Tree
from alphafair.errors import AlphaFairError
from alphafair.model.wrapper import Wrapper
from alphafair.reports.markup import printable
from alphafair.reports.style import GREY, INK, LIGHT_GREY, SKY, figure_style
from alphafair.reports.wrapper.rules import (
    ALL_ROWS,
    EFFECTS,
    Rule,
    constant_decision,
    count_text,
    leaf_rules,
    pass_mark,
    question_text,
    root_names,
)

# More would pass the 200 inches that a PDF page may have.
MAX_DRAWN_LEAVES = 600

# Fill and ink. The fills also differ in lightness, and each leaf names its effect.
_COLOURS = {
    "sharpens": (SKY, INK),
    "dampens": ("#FBD07A", INK),
    "reverses": ("#8A2B00", "white"),
    "shifts": ("#DFF3EA", INK),
    "clips": ("white", GREY),
    "unchanged": ("white", GREY),
}
_FONT, _SMALL_FONT = 7.5, 6.5
_ROW, _BOX, _PAD, _MARGIN = 20.0, 11.5, 4.0, 8.0
_LEAF_WIDTH, _COLUMN_GAP = 50.0, 12.0
_SHORTEST_STEP, _LONGEST_STEP, _TREE_WIDTH = 23.0, 44.0, 170.0
_MOST_LETTERS, _MOST_LETTERS_OF_A_NAME = 70, 44


# A node of a chain: the number of its tree, from 1, and its own.
_NodeKey = tuple[int, int]


@dataclass(frozen=True)
class _Layout:
    places: dict[_NodeKey, tuple[int, float]]  # each node's depth and height on the page
    headings: list[tuple[str, float]]
    bottom: float


def draw_tree(wrapper: Wrapper, title: str | None = None, footer: bool = True) -> Figure:
    """Draw every tree of a wrapper, one below the other."""
    if (count := sum(len(tree.leaves) for tree in wrapper.trees)) > MAX_DRAWN_LEAVES:
        raise AlphaFairError(
            f"A drawing holds {MAX_DRAWN_LEAVES} leaves, and this wrapper has {count:,}. "
            "Read its rules instead."
        )
    rules = {(rule.tree, rule.leaf): rule for rule in leaf_rules(wrapper)}
    lines = [printable(line) for line in (title or "").splitlines()]
    title_lines = list(map(shortened(lines, 2 * _MOST_LETTERS).__getitem__, lines))
    top = _ROW * 0.75 * len(title_lines) + _ROW / 2
    layout = _lay_out(wrapper, top + _ROW)
    with figure_style():
        figure = Figure()
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        right = [
            _write(axes, 0, _ROW * (0.3 + 0.75 * number), line, size=9)
            for number, line in enumerate(title_lines)
        ]
        leaves_at = _draw_branches(axes, wrapper, layout)
        right.append(_draw_leaves(axes, wrapper, layout, rules, leaves_at, top))
        notes = _notes(wrapper, list(rules.values())) if footer else []
        bottom = layout.bottom + 1.5 * _SMALL_FONT * len(notes)
        for number, note in enumerate(notes):
            height = layout.bottom + 1.5 * _SMALL_FONT * number
            right.append(_write(axes, 0, height, note, size=_SMALL_FONT, color=GREY))
        axes.set(xlim=(-_MARGIN, max(right) + _MARGIN), ylim=(bottom, -_MARGIN))
        figure.set_size_inches((max(right) + 2 * _MARGIN) / 72, (bottom + _MARGIN) / 72)
    return figure


def _lay_out(wrapper: Wrapper, height: float) -> _Layout:
    places, headings = {}, []
    short = shortened(wrapper.grouping.names, _MOST_LETTERS)
    for number, tree in enumerate(wrapper.trees, 1):
        for root, name in root_names(wrapper, tree).items():
            predicted = "predicted " if wrapper.proxy and name != ALL_ROWS else ""
            place = f"tree {number}: " if len(wrapper.trees) > 1 else ""
            headings.append((place + predicted + printable(short.get(name, name)), height))
            split = root in tree.questions
            height += 0.75 * _ROW if split else 0.0
            for node, depth in _top_to_bottom(tree, root):
                places[number, node] = (depth, height)
                height += _ROW / 2
            height += _ROW * (0.65 if split else 0.5)
    return _Layout(places, headings, height)


def _top_to_bottom(tree: Tree, root: int) -> Iterator[tuple[int, int]]:
    """Each node with its depth: a test's yes side, the test itself, and then its no side."""
    waiting = [(root, 0, False)]
    while waiting:
        node, depth, opened = waiting.pop()
        if opened or node not in tree.questions:
            yield node, depth
        else:
            waiting.append((tree.child(node, False), depth + 1, False))
            waiting.append((node, depth, True))
            waiting.append((tree.child(node, True), depth + 1, False))


def _test_texts(wrapper: Wrapper) -> dict[_NodeKey, str]:
    """Each test in words, with long names cut short, and the members of a long set counted."""
    names = shortened((feature.name for feature in wrapper.features), _MOST_LETTERS_OF_A_NAME)
    features = []
    for feature in wrapper.features:
        short = shortened(feature.categories or (), _MOST_LETTERS_OF_A_NAME)
        labels = feature.categories and tuple(short[label] for label in feature.categories)
        features.append(replace(feature, name=names[feature.name], categories=labels))
    return {
        (number, node): question_text(question, features, _MOST_LETTERS_OF_A_NAME)
        for number, tree in enumerate(wrapper.trees, 1)
        for node, question in tree.questions.items()
    }


def shortened(texts: Iterable[str], most: int) -> dict[str, str]:
    """Cut the middle out of texts over ``most`` letters long, but not what tells them apart."""
    alike: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        alike.setdefault(_cut(text, most), []).append(text)
    short = {}
    for cut, members in alike.items():
        if len(members) == 1:
            short[members[0]] = cut
            continue
        # From a little before the first difference to a little after the last.
        start = max(_shared_start(members) - 8, 0)
        end = max(_shared_start([text[::-1] for text in members]) - 8, 0)
        kept = most // 4
        for text in members:
            stop = max(len(text) - end, start)
            short[text] = (
                _cut(text[:start], kept, kept) + text[start:stop] + _cut(text[stop:], kept, 0)
            )
    return short


def _shared_start(texts: Sequence[str]) -> int:
    """How many letters all the texts begin with alike."""
    differing = (
        at for at, letters in enumerate(zip(*texts, strict=False)) if len(set(letters)) > 1
    )
    return next(differing, min(map(len, texts)))


def _cut(text: str, most: int, head: int | None = None) -> str:
    """Keep ``most`` letters, ``head`` of them from the start and the rest from the end."""
    head = most // 2 if head is None else head
    return text if len(text) <= most + 1 else f"{text[:head]}…{text[len(text) - most + head :]}"


def _draw_branches(axes: Axes, wrapper: Wrapper, layout: _Layout) -> float:
    """Draw the groups' names and the tests, and say where the leaves can start."""
    deepest = max(1, *(depth for depth, _ in layout.places.values()))
    step = min(_LONGEST_STEP, max(_SHORTEST_STEP, _TREE_WIDTH / deepest))
    right = [_write(axes, 0, height, name, weight="bold") for name, height in layout.headings]
    tests = _test_texts(wrapper)
    for (number, node), test in tests.items():
        depth, height = layout.places[number, node]
        left = depth * step
        end = _write(axes, left + _PAD, height, test) + _PAD
        _box(axes, left, height, end - left, "#F4F4F4", GREY)
        count = count_text(int(wrapper.trees[number - 1].rows[node]))
        right.append(_write(axes, end + _PAD, height, count, size=_SMALL_FONT, color=GREY))
    leaves_at = max(right) + _COLUMN_GAP
    lines = []
    for number, node in tests:
        tree, (depth, height) = wrapper.trees[number - 1], layout.places[number, node]
        stem = depth * step + _PAD
        for answer, child in (("yes", int(tree.yes[node])), ("no", int(tree.no[node]))):
            level = layout.places[number, child][1]
            end = (depth + 1) * step if (number, child) in tests else leaves_at
            written = _write(axes, stem + _PAD, level - 0.4, answer, size=6, color=GREY)
            lines.append([(stem, height), (stem, level), (stem + _PAD - 1, level)])
            lines.append([(written + 1, level), (end, level)])
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, zorder=0))
    return leaves_at


def _draw_leaves(
    axes: Axes,
    wrapper: Wrapper,
    layout: _Layout,
    rules: dict[_NodeKey, Rule],
    left: float,
    top: float,
) -> float:
    """Draw the table of leaves, and give its right edge."""
    heights = [layout.places[leaf][1] for leaf in rules]
    for rule, height in zip(rules.values(), heights, strict=True):
        fill, ink = _COLOURS[rule.effect]
        _box(axes, left, height, _LEAF_WIDTH, fill, GREY if fill == "white" else fill)
        _write(axes, left + _LEAF_WIDTH / 2, height, rule.effect, color=ink, ha="center")
    corrections = [rule.correction for rule in rules.values()]
    columns = {"α": [_decimals(each.alpha) for each in corrections]}
    if any(each.offset for each in corrections):
        columns["offset"] = [_decimals(each.offset) for each in corrections]
    if _has_pass_marks(wrapper):
        columns["pass mark"] = [_mark(each, wrapper) for each in corrections]
    columns["rows"] = [count_text(rule.rows) for rule in rules.values()]
    columns["leaf"] = [str(leaf) for _, leaf in rules]
    edge = left + _LEAF_WIDTH
    for name, cells in columns.items():
        edge += _COLUMN_GAP + max(_width(cell, _FONT, "bold") for cell in {name, *cells})
        _write(axes, edge, top, name, ha="right", weight="bold")
        for cell, height in zip(cells, heights, strict=True):
            _write(axes, edge, height, cell, ha="right", color=GREY if name == "leaf" else INK)
    rulers = [height - _ROW / 2 for _, height in layout.headings]
    axes.hlines(rulers, 0, edge, colors=LIGHT_GREY, linewidth=0.5, zorder=0)
    return edge


def _notes(wrapper: Wrapper, rules: list[Rule]) -> list[str]:
    clipped = "clipped " if any(rule.correction.clipped for rule in rules) else ""
    offset = " + offset" if any(rule.correction.offset for rule in rules) else ""
    effects = {rule.effect for rule in rules}
    formula = f"logit(fair score) = α × {clipped}logit(score){offset}."
    if len(wrapper.trees) > 1:
        formula = f"From logit(score), each tree in turn takes α × {clipped}logit{offset}."
    notes = [
        f"{formula} Counts are of the fitting rows.",
        "; ".join(f"{name}: {meaning}" for name, meaning in EFFECTS.items() if name in effects)
        + ".",
    ]
    for cap, positions in runs(wrapper.trees):
        if cap:
            base, low, high = map(_decimals, cap)
            notes.append(
                f"The offsets of trees {positions[0] + 1} to {positions[-1] + 1} are first summed "
                f"with {base}, and the sum is kept within [{low}, {high}]."
            )
    bounds = {rule.correction[2:] for rule in rules}
    if clipped and len(bounds) == 1:
        notes.append("The logit is clipped to [{}, {}].".format(*map(_decimals, bounds.pop())))
    if _has_pass_marks(wrapper):
        before = pass_mark(Correction(), wrapper)
        notes.append(f"Pass mark: the original scores that get decision 1. It was > {before}.")
    if wrapper.features:
        notes.append('New categories take "no". So do missing values, unless the test names them.')
    if wrapper.proxy:
        notes.append(
            "Groups are predicted from the features, by the conditions listed in the rules."
        )
    return notes


def _has_pass_marks(wrapper: Wrapper) -> bool:
    """Not in a chain, where no one leaf sets them, nor in the paper's own figures."""
    return len(wrapper.trees) == 1 and wrapper.fitted.method in ("guarded", "scorecard")


def _mark(correction: Correction, wrapper: Wrapper) -> str:
    if (mark := pass_mark(correction, wrapper)) is None:
        return f"always {constant_decision(correction, wrapper.threshold)}"
    return f"{'>' if correction.alpha > 0 else '<'} {mark}"


def _decimals(value: float) -> str:
    return f"{value:z.2f}".replace("-", "−")


def _width(text: str, size: float, weight: str) -> float:
    font = FontProperties(size=size, weight=weight)
    with warnings.catch_warnings():
        # Missing glyphs are reported once, when the figure is saved.
        warnings.filterwarnings("ignore", "Glyph")
        return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def _write(
    axes: Axes,
    x: float,
    y: float,
    text: str,
    size: float = _FONT,
    weight: str = "normal",
    **style: Any,
) -> float:
    """Write one line centred on height ``y``, and give the right end of left-aligned text."""
    axes.text(x, y + 0.34 * size, text, size=size, weight=weight, parse_math=False, **style)
    return x if "ha" in style else x + _width(text, size, weight)


def _box(axes: Axes, left: float, height: float, width: float, fill: str, edge: str) -> None:
    corner = (left, height - _BOX / 2)
    axes.add_artist(Rectangle(corner, width, _BOX, facecolor=fill, edgecolor=edge, linewidth=0.5))
