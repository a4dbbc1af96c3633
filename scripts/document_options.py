"""Write docs/reference/options.md from the options' one definition, in alphafair/options.py."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

from alphafair.options import CLASSES, SECTIONS

PAGE = Path(__file__).parents[1] / "docs/reference/options.md"
INTRODUCTION = """\
<!-- Written by `python scripts/document_options.py`. Edit alphafair/options.py instead. -->
# Options

In Python these are keywords, with underscores, and `fit` is `repair`. An option marked … can be
repeated, or takes a list. "The classes" are `AlphaTree` and `FairWrapper`. Each command's `--help`
adds a few for what it prints, such as `--output`, `--json`, `--verbose` and `--title`.\
"""


def takers(option: Field[Any]) -> str:
    names = ("the classes" if name in CLASSES else name for name in option.metadata["takers"])
    return ", ".join(dict.fromkeys(names))


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for section in SECTIONS:
        usual, _ = Counter(map(takers, fields(section))).most_common(1)[0]
        yield f"\n## {section.__doc__}\n\nUnless marked, these are for: {usual}.\n"
        yield "| option | meaning |\n|---|---|"
        for each in fields(section):
            about = each.metadata
            typed = f"--{each.name.replace('_', '-')} {about['metavar']}".strip()
            name = each.name if takers(each) == "the classes" else typed
            cells = (
                f"`{name}`" + (" …" if about["repeatable"] else ""),
                about["help"] + ("" if takers(each) == usual else f" *({takers(each)})*"),
            )
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
