"""Run the paper's whole grid, check its seven claims, and write the main figures and tables.

Finished runs are kept, so an interrupted grid goes on where it stopped.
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
from alphafair.experiment.config.overrides import literal, quoted
from alphafair.reports.experiment.claims import check_claims, claims_tables
from alphafair.reports.experiment.studies import find_studies
from alphafair.reports.markup import to_markdown, to_terminal
from alphafair.results import find_runs

WRAPPERS_AND_CRITERIA = ["wrapper=conservative,audacious,guarded", "criterion=cvar,eoo,sp"]
GRID = ["dataset.age_cuts=[25],[25,50]", "blackbox=rf,mlp", *WRAPPERS_AND_CRITERIA]
TARGETS = "criterion.target=pushup_blackbox,constant"
TOLERANCES = "criterion.tolerance=0.005,0.05,0.1,0.2,0.3"

TABLES = ("summary.csv", "summary.md", "summary.tex")
MAIN_FIGURES = (
    "acs-rf/figure5",
    "acs-rf/settings-eoo",
    "acs-rf/frontier-eoo",
    "acs-rf/frontier-sp",
    "acs-rf/tree-cvar-audacious",
    "acs-rf-age_cuts_25_50/figure5",
    "acs-rf-proxy/proxy-cvar",
    "acs-rf-proxy/proxy-eoo",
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
    found = {
        "ACS": [*acs, *GRID],
        "EOO targets": [*acs, "wrapper=conservative,audacious", "criterion=eoo", TARGETS],
        "tolerances": [*acs, "wrapper=guarded", "criterion=eoo,sp", TOLERANCES],
        "proxy groups": [*acs, "wrapper.proxy=true", *WRAPPERS_AND_CRITERIA],
    }
    if shift or acs_file is None:
        targets = ",".join(map(_value, shift)) or "2016,2017,2018"
        found["shift"] = [*acs, f"dataset.shift_to=[{targets}]", *WRAPPERS_AND_CRITERIA]
    return found | {"Bank": [*bank, *GRID], "German": ["dataset=german", *GRID]}


def publish(runs: Path, figures: Path, output: Path) -> None:
    """Write the claims, and copy the tables and the main figures."""
    verdicts, evidence = claims_tables(check_claims(find_studies(find_runs(runs))))
    write_text(output / "claims.md", f"{to_markdown(verdicts)}\n{to_markdown(evidence)}")
    drawings = [name + suffix for name in MAIN_FIGURES for suffix in (".pdf", ".png")]
    for name in (*TABLES, *drawings):
        target = output / name.replace("/", "-")
        if (figures / name).exists():
            _copy(figures / name, target)
        elif target.exists():
            print(f"warning: {target} is from earlier runs, not these.", file=sys.stderr)
    print(f"\n{to_terminal(verdicts)}\n\nMain results: {output}\nAll figures: {figures}")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    chosen = sweeps(arguments.acs, arguments.bank, arguments.shift)
    if "shift" not in chosen:
        print("warning: with --acs, the shift experiment needs --shift files.", file=sys.stderr)
    folder = arguments.runs / _fingerprint(chosen)
    runs, figures = folder / "runs", folder / "figures"
    write_text(folder / ".gitignore", "*\n")

    steps = {
        name: ["run", "-m", *overrides, f"output={_value(runs)}"]
        for name, overrides in chosen.items()
    } | {"figures and tables": ["plot", str(runs), "--output", str(figures)]}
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
    publish(runs, figures, arguments.output)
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


def _fingerprint(chosen: dict[str, list[str]]) -> str:
    """Another choice of files gets another folder, so that a report never mixes two of them."""
    return hashlib.sha256(repr(chosen).encode()).hexdigest()[:8]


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
