"""Run the paper's whole grid, check its seven claims, and write the main figures and tables.

The paper's ACS data is downloaded, unless --acs names a copy. So are Bank and the later years of
ACS, which are left out if they cannot be had. Finished runs are kept, so an interrupted grid goes
on where it stopped.
"""

import argparse
import hashlib
import shutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from PIL import Image

from alphafair.atomic import atomic_path, write_text
from alphafair.cli.main import main as alphafair
from alphafair.datasets import load_acs, load_bank
from alphafair.errors import AlphaFairError
from alphafair.experiment.config.overrides import literal, quoted
from alphafair.reports.markup import markdown_text, to_markdown, wrap
from alphafair.results import find_runs
from scripts.claims import check_claims, claims_tables

WRAPPERS_AND_CRITERIA = ["wrapper=conservative,audacious,guarded", "criterion=cvar,eoo,sp"]
GRID = ["dataset.age_cuts=[25],[25,50]", "blackbox=rf,mlp", *WRAPPERS_AND_CRITERIA]
RELEASED_CODE = ["+experiment=released_code", "wrapper=conservative,audacious", "criterion=eoo,sp"]
# One change at a time, to show why the paper's recipe stalls. No verdict rests on these.
EOO_CHANGES = (
    "criterion.target=pushup_blackbox,constant",
    "wrapper.min_leaf=5",
    "criterion.k=1.25",
    "criterion.posterior._target_=sklearn.ensemble.HistGradientBoostingClassifier",
)
LATER_YEARS = (2016, 2017, 2018)
LABEL = "guarded=guarded (not in the paper)"
TOLERANCES = "criterion.tolerance=0.005,0.05,0.1,0.2,0.3"

TABLES = ("summary.csv", "summary.tex")
MAIN_FIGURES = (
    "acs-rf/figure5",
    "acs-rf/settings-eoo",
    "acs-rf/settings-eoo-2",
    "acs-rf/frontier-eoo",
    "acs-rf/frontier-sp",
    "acs-rf/tree-cvar-audacious",
    "acs-rf-age_cuts_25_50/figure5",
    "acs-rf-proxy/proxy-cvar",
    "acs-rf-shift/shift-cvar",
    "acs-mlp/figure5",
    "bank-rf/figure5",
    "german-rf/figure5",
)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--acs", type=_file, metavar="PATH", help="a local ACS file (default: download CA 2015)")
    add("--bank", type=_file, metavar="PATH", help="a local Bank zip or CSV (default: download)")
    add(
        "--shift",
        type=_file,
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="local ACS files to shift to (default: download 2016 to 2018, or none with --acs)",
    )
    add("--output", type=_path, default="results/paper", metavar="DIR", help="(%(default)s)")
    add(
        "--runs",
        type=_path,
        default="results/paper-runs",
        metavar="DIR",
        help="where the runs and all their figures are kept (%(default)s)",
    )
    return parser.parse_args(argv)


def sweeps(
    acs_file: Path | None, bank_file: Path | None, shift: list[Path]
) -> dict[str, list[str]]:
    """Each sweep's overrides, under its name."""
    acs, bank = _dataset("acs", acs_file), _dataset("bank", bank_file)
    eoo = [*acs, "wrapper=conservative", "criterion=eoo"]
    found = {
        "ACS": [*acs, *GRID],
        "released code": [*acs, *RELEASED_CODE],
        **{change: [*eoo, change] for change in EOO_CHANGES},
        "tolerances": [*acs, "wrapper=guarded", "criterion=eoo,sp", TOLERANCES],
        "proxy groups": [*acs, "wrapper.proxy=true", *WRAPPERS_AND_CRITERIA],
    }
    if shift or acs_file is None:
        targets = ",".join(map(_value, shift) if shift else map(str, LATER_YEARS))
        found["shift"] = [*acs, f"dataset.shift_to=[{targets}]", *WRAPPERS_AND_CRITERIA]
    return found | {
        "Bank": [*bank, *GRID],
        "German": ["dataset=german", *GRID],
        "German, the authors' label": [
            "dataset=german",
            "dataset.positive=bad",
            *WRAPPERS_AND_CRITERIA,
        ],
    }


def left_out(arguments: argparse.Namespace) -> dict[str, str]:
    """The sweeps whose data cannot be had, each with the reason. This fetches what can be."""
    reasons = {}
    if not arguments.bank:
        try:
            load_bank()
        except AlphaFairError as error:
            reasons["Bank"] = f"{str(error).splitlines()[0]} --bank (BANK=) takes a local copy."
    if arguments.acs and not arguments.shift:
        reasons["shift"] = "With --acs it needs --shift files."
    elif not arguments.shift:
        try:
            for year in LATER_YEARS:
                load_acs(year=year)
        except AlphaFairError as error:
            reasons["shift"] = f"{str(error).splitlines()[0]} --shift takes local files."
    return reasons


def publish(runs: Path, figures: Path, output: Path, notes: list[str]) -> None:
    """Write the claims, and copy the tables and the main figures. ``notes`` head both pages."""
    claims = check_claims(find_runs(runs))
    paragraphs = [f"{markdown_text(note)}\n" for note in notes]
    write_text(
        output / "claims.md", "\n".join([*paragraphs, *map(to_markdown, claims_tables(claims))])
    )
    drawings = [name + suffix for name in MAIN_FIGURES for suffix in (".pdf", ".png")]
    for name in (*TABLES, *drawings):
        target = output / name.replace("/", "-")
        if (figures / name).exists():
            _copy(figures / name, target)
        elif target.exists():
            print(f"warning: {target} is from earlier runs, not these.", file=sys.stderr)
    summary = (figures / "summary.md").read_text(encoding="utf-8")
    write_text(output / "summary.md", "\n".join([*paragraphs, summary]))
    for number, claim in enumerate(claims, start=1):
        print(f"\n{wrap(claim.text, f'{number}. ')}\n   {claim.verdict.upper()}")
        print(wrap(claim.cause, "   "))
    print("", *map(wrap, notes), f"Main results: {output}", f"All figures: {figures}", sep="\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    chosen = sweeps(arguments.acs, arguments.bank, arguments.shift)
    folder = arguments.runs / _fingerprint([arguments.acs, arguments.bank, arguments.shift])
    notes = []
    if arguments.acs:
        # The name alone, since the pages are committed.
        notes.append(
            f"The ACS rows came from a local file, {arguments.acs.name}, and not from the Census "
            "Bureau's download."
        )
    for name, reason in left_out(arguments).items():
        chosen.pop(name, None)
        notes.append(f"The {name} runs are left out. {reason}")
        print(f"warning: {notes[-1]}", file=sys.stderr)
    runs, figures = folder / "runs", folder / "figures"
    write_text(folder / ".gitignore", "*\n")

    steps = {
        name: ["run", "-m", *overrides, f"output={_value(runs)}"]
        for name, overrides in chosen.items()
    } | {"figures and tables": ["plot", str(runs), "--output", str(figures), "--label", LABEL]}
    with (folder / "log.txt").open("w", encoding="utf-8") as log:
        for number, (name, command) in enumerate(steps.items(), start=1):
            print(f"[{number}/{len(steps)}] {name}", flush=True)
            with redirect_stdout(log):
                status = alphafair(command)
            if status:
                print(
                    f"error: stopped at {name}, leaving {arguments.output} as it was. Run this "
                    "again to go on; --acs, --bank and --shift take local files.",
                    file=sys.stderr,
                )
                return status
    publish(runs, figures, arguments.output, notes)
    return 0


def _copy(source: Path, target: Path) -> None:
    with atomic_path(target) as scratch:
        if source.suffix == ".png":
            # These are committed, and a palette makes them a third of the size.
            with Image.open(source) as image:
                colours = image.convert("RGB")
            colours.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(scratch)
        else:
            shutil.copyfile(source, scratch)


def _fingerprint(files: list[object]) -> str:
    """Another choice of files gets another folder, so that a report never mixes two of them."""
    return hashlib.sha256(repr(files).encode()).hexdigest()[:8]


def _dataset(name: str, path: Path | None) -> list[str]:
    return [f"dataset={name}", *([f"dataset.path={_value(path)}"] if path else [])]


def _value(path: Path) -> str:
    return quoted(literal(str(path)))


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _file(text: str) -> Path:
    if not _path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return _path(text).resolve()


if __name__ == "__main__":
    sys.exit(main())
