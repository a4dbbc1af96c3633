"""Compare the guarded wrapper with fairlearn, OxonFair and error-parity."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from alphafair import AlphaFairError
from alphafair.atomic import write_text
from alphafair.reports import markup
from alphafair.reports.style import save_for_paper

from ..shared import add_shared_options, available_data, refusal, update_page
from . import methods, peers, report
from .jobs import BLACK_BOXES, CENSUS_JOBS, DATASETS, ONE_CONSTRAINT, Case, Job
from .scoring import score_methods

PARTS = ["one", *(job.name for job in CENSUS_JOBS)]


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m scripts.compare", description=__doc__)
    add_shared_options(parser)
    add = parser.add_argument
    add("--acs-title", metavar="TEXT", help="what the ACS file is, for the captions")
    add("--only", nargs="+", choices=PARTS, default=PARTS, help="one constraint, or census jobs")
    add("--output", metavar="DIR", type=Path, default="results/paper", help="(%(default)s)")
    arguments = parser.parse_args(argv)
    if arguments.acs_title and not arguments.acs:
        parser.error("--acs-title describes the file given with --acs")
    return arguments


def compare_on(
    dataset: str, path: str | None, black_box: str, parts: Sequence[str]
) -> list[dict[str, Any]]:
    # One thread, as in `alphafair run`, so that no digit depends on the number of cores.
    with threadpool_limits(1):
        case = Case(dataset, path, black_box)
        answered: list[tuple[Job, methods.Answers]] = []
        if "one" in parts:
            answered += zip(
                ONE_CONSTRAINT,
                methods.one_constraint(ONE_CONSTRAINT, case.rows_for(ONE_CONSTRAINT[0])),
                strict=True,
            )
        for job in CENSUS_JOBS:
            if dataset == "acs" and job.name in parts:
                answered.append((job, methods.census_job(job, case.rows_for(job))))
    where = {
        "dataset": DATASETS[dataset],
        "title": case.title,
        "rows": sum(map(len, case.test_labels)),
        "blackbox": BLACK_BOXES[black_box],
    }
    return [
        where
        | {"job": job.name, "task": job.title}
        | {"criterion": job.criterion, "tolerance": job.tolerance, **record}
        for job, answers in answered
        for record in score_methods(job, answers, case.rows_for(job), case.test_labels)
    ]


def compare(paths: dict[str, str | None], parts: Sequence[str]) -> pd.DataFrame:
    """``paths`` has each dataset to run on, with its local file if there is one."""
    cases = [
        delayed(compare_on)(dataset, paths[dataset], black_box, parts)
        for dataset in DATASETS
        if dataset in paths
        for black_box in BLACK_BOXES
    ]
    finished = Parallel(n_jobs=-1, return_as="generator")(cases)
    progress = tqdm(finished, "comparing", len(cases), leave=False, disable=None)
    return pd.DataFrame([record for records in progress for record in records])


def publish(results: pd.DataFrame, output: Path, page: Path | None) -> None:
    main, details = report.tables(results)
    note = report.data_note(results)

    def markdown(tables: list[markup.TextTable]) -> str:
        return "\n".join([markup.markdown_text(note), "", *map(markup.to_markdown, tables)])

    latex = [markup.latex_text(note), "", *map(markup.to_latex, main + details)]
    write_text(output / "compare.csv", markup.to_csv(results))
    write_text(output / "compare.md", markdown(main + details))
    write_text(output / "compare.tex", "\n".join(latex))
    if (results["job"] == "one").any():
        save_for_paper(report.frontier(results), output, "compare_frontier")
    if page:
        update_page(page, markdown(main))
    print(markup.wrap(note), *map(markup.to_terminal, main), f"Written to {output}", sep="\n\n")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    one_constraint = "one" in arguments.only
    try:
        paths = available_data(arguments.acs, arguments.bank, with_bank=one_constraint)
        if one_constraint:
            paths |= {"acs_sample": None, "german": None}
        peers.install(arguments.peer_python)
        results = compare(paths, arguments.only)
        if arguments.acs_title:
            results.loc[results["dataset"] == DATASETS["acs"], "title"] = arguments.acs_title
        publish(results, arguments.output, arguments.page)
    except AlphaFairError as error:
        return refusal(error)
    if not arguments.acs:
        print("Guarded's constants were chosen on this ACS data. ACS=FILE takes another year's.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
