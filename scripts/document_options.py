"""Write docs/reference/options.md from the options' one definition, in alphafair/options.py."""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from alphafair.options import CLASSES, SECTIONS

PAGE = Path(__file__).parents[1] / "docs/reference/options.md"
INTRODUCTION = """\
<!-- Written by `python scripts/document_options.py`. Edit alphafair/options.py instead. -->
# Options

In Python these are keywords, with underscores, and `fit` is `repair`. An option marked … can be
repeated, or takes a list. "Classes" are `AlphaTree` and `FairWrapper`. Each command's `--help` adds
the few that only say what it prints and where, such as `--output`, `--json` and `--verbose`.\
"""


def lines() -> Iterator[str]:
    yield INTRODUCTION
    for section in SECTIONS:
        yield f"\n## {section.__doc__}\n\n| option | for | meaning |\n|---|---|---|"
        for each in fields(section):
            about = each.metadata
            commands = [taker for taker in about["takers"] if taker not in CLASSES]
            takers = commands if len(commands) == len(about["takers"]) else [*commands, "classes"]
            typed = f"--{each.name.replace('_', '-')} {about['metavar']}" if commands else each.name
            name = f"`{typed.strip()}`" + (" …" if about["repeatable"] else "")
            cells = (name, ", ".join(takers), about["help"])
            yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def page() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
