"""Compare the guarded wrapper with fairlearn, OxonFair and error-parity. See docs/reference/comparison.md."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import compare_peers
import compare_report as report
import numpy as np
import pandas as pd
from compare_peers import PEERS, Setting
from compare_scoring import OURS, score_methods
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from alphafair.arrays import Floats
from alphafair.atomic import write_text
from alphafair.baselines import BaselineRows, DerEOO, DerSP
from alphafair.criteria import parse_criteria
from alphafair.data.screening import warn_if_reversed
from alphafair.datasets import load_acs, load_bank
from alphafair.errors import AlphaFairError
from alphafair.experiment import scored_folds
from alphafair.experiment.scoring import ScoredFold, groups_of, labels_of
from alphafair.model.fitting import fit_wrapper
from alphafair.model.settings import Settings
from alphafair.reports.markup import to_csv, to_terminal
from alphafair.reports.style import save_for_paper

DATASETS = {"acs": "ACS", "acs_sample": "Employment", "bank": "Bank", "german": "German"}
BLACK_BOXES = ("rf", "hgb")
SETTINGS = [
    *(("eoo", tolerance) for tolerance in (0.005, report.TOLERANCE, 0.05, 0.1, 0.2)),
    ("selection_rate", report.TOLERANCE),
]
_GENERATED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--acs", metavar="PATH", help="an ACS file, in place of the download")
    parser.add_argument("--acs-title", metavar="TEXT", help="what that file is, for the captions")
    parser.add_argument("--bank", metavar="PATH", help="a Bank file, in place of the download")
    parser.add_argument("--output", metavar="DIR", type=Path, default=Path("results/paper"))
    parser.add_argument(
        "--page", metavar="FILE", type=Path, help="a Markdown page whose tables to bring up to date"
    )
    parser.add_argument(
        "--peer-python",
        metavar="PYTHON",
        default=sys.executable,
        help="builds the peers' environments; error-parity needs Python 3.11",
    )
    arguments = parser.parse_args(argv)
    if arguments.acs_title and not arguments.acs:
        parser.error("--acs-title describes the file given with --acs")
    return arguments


def our_chances(fold: ScoredFold, setting: Setting) -> dict[str, Floats]:
    """The chance of a positive decision in each test row, by each method that alphafair has."""
    criterion, tolerance = setting
    rows, test, n_groups = fold.wrapper, fold.test, len(fold.grouping.names)
    settings = Settings(parse_criteria(criterion, tolerance))
    fit = fit_wrapper(rows, settings)
    fair = fit.wrapper.transform(test.features, test.scores, groups_of(test))
    derived = (DerEOO if criterion == "eoo" else DerSP)(tolerance=tolerance)
    predict = derived.fit(BaselineRows(rows.scores, groups_of(rows), n_groups), labels_of(rows))
    return {
        report.BLACK_BOX: (test.scores > settings.threshold).astype(np.float64),
        OURS: (fair > settings.threshold).astype(np.float64),
        derived.name: predict(BaselineRows(test.scores, groups_of(test), n_groups)),
    }


def compare_on(dataset: str, path: str | None, black_box: str, python: str) -> list[dict[str, Any]]:
    overrides = [f"dataset={dataset}", f"blackbox={black_box}"]
    # One thread, as in `alphafair run`, so that no digit depends on the number of cores.
    with threadpool_limits(1):
        folds = scored_folds([*overrides, f"dataset.path={path}"] if path else overrides)
        ours = [[our_chances(fold, setting) for fold in folds] for setting in SETTINGS]
    theirs = {peer: compare_peers.ask(peer, folds, SETTINGS, python) for peer in PEERS}
    labels = np.concatenate([labels_of(fold.test) for fold in folds])
    groups = np.concatenate([groups_of(fold.test) for fold in folds])
    fold_of_row = np.repeat(range(len(folds)), [len(labels_of(fold.test)) for fold in folds])
    # Only guarded could recover from such a black box, which would flatter it.
    warn_if_reversed(labels, np.concatenate([fold.test.scores for fold in folds]))
    case = {"dataset": DATASETS[dataset], "title": folds[0].title, "rows": len(labels)}

    records = []
    for number, (criterion, tolerance) in enumerate(SETTINGS):
        by_fold = ours[number]
        chances = {name: np.concatenate([fold[name] for fold in by_fold]) for name in by_fold[0]}
        chances |= {peer: answers[number] for peer, answers in theirs.items()}
        where = case | {"blackbox": black_box, "criterion": criterion, "tolerance": tolerance}
        scored = score_methods(chances, labels, groups, fold_of_row, criterion)
        records += [where | record for record in scored]
    return records


def compare(arguments: argparse.Namespace) -> pd.DataFrame:
    # A wrong path or a failed download should not wait for the datasets ahead of it.
    load_acs(path=arguments.acs)
    load_bank(path=arguments.bank)
    paths = {"acs": arguments.acs, "bank": arguments.bank}
    cases = [
        delayed(compare_on)(dataset, paths.get(dataset), black_box, arguments.peer_python)
        for dataset in DATASETS
        for black_box in BLACK_BOXES
    ]
    finished = Parallel(n_jobs=-1, return_as="generator")(cases)
    progress = tqdm(finished, "comparing", len(cases), leave=False, disable=None)
    results = pd.DataFrame([record for records in progress for record in records])
    if arguments.acs_title:
        results.loc[results["dataset"] == DATASETS["acs"], "title"] = arguments.acs_title
    return results


def publish(results: pd.DataFrame, output: Path, page: Path | None) -> None:
    tally, main_tables = report.tally(results), report.tables(results, "eoo")
    every_table = [tally, *main_tables, *report.tables(results, "selection_rate")]
    write_text(output / "compare.csv", to_csv(results))
    write_text(output / "compare.md", report.markdown(results, every_table))
    write_text(output / "compare.tex", report.latex(results, every_table))
    save_for_paper(report.frontier(results), output, "compare_frontier")
    if page:
        shown = report.markdown(results, [tally, *main_tables[:2]])
        write_text(page, _GENERATED.sub(lambda _: f"\n{shown}\n", page.read_text("utf-8")))
    print(*map(to_terminal, [*main_tables[:2], tally]), f"Written to {output}", sep="\n\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    page = arguments.page
    try:
        if page and not (page.is_file() and _GENERATED.search(page.read_text("utf-8"))):
            raise AlphaFairError(
                f"{page} needs the lines <!-- results --> and <!-- end of results -->."
            )
        publish(compare(arguments), arguments.output, page)
    except AlphaFairError as error:
        advice = re.sub(r"dataset\.path(=FILE)?", "--acs or --bank", str(error))
        print(f"error: {advice}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
