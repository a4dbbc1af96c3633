"""`alphafair explain`: a wrapper's rules, its tree, or the arithmetic for one row."""

import argparse
from typing import TYPE_CHECKING

from alphafair.cli.options import (
    add_file_arguments,
    add_score_arguments,
    input_keywords,
    refuse_overwrite,
)
from alphafair.errors import AlphaFairError

if TYPE_CHECKING:
    from alphafair.model.wrapper import Wrapper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("wrapper", metavar="W.json", help="a wrapper from `fit`, a run or Python")
    parser.add_argument("--output", metavar="TREE", help="draw the tree to a .svg, .png or .pdf")
    parser.add_argument("--title", help="the drawing's title")
    row = parser.add_argument_group("one row, in place of the rules")
    row.add_argument("--data", metavar="FILE", help="the file that holds the row")
    row.add_argument("--row", metavar="N", type=int, help="1 is the first row below the header")
    add_score_arguments(row)
    add_file_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.reports.explain.terminal import rules_text

    if (arguments.data is None) != (arguments.row is None):
        raise AlphaFairError("To explain a row, give both --data FILE and --row N.")
    if arguments.row is not None and arguments.row < 1:
        raise AlphaFairError("--row counts from 1, the first row below the header.")
    refuse_overwrite([arguments.wrapper, arguments.data], [arguments.output])
    wrapper = load_wrapper(arguments.wrapper)
    text = rules_text(wrapper) if arguments.data is None else _explain_row(wrapper, arguments)
    if arguments.output is not None:
        from alphafair.reports.explain.tree_drawing import draw_tree
        from alphafair.reports.style import save_figure

        save_figure(draw_tree(wrapper, arguments.title), arguments.output)
        text += f"\n\nDrew the tree in {arguments.output}."
    print(text)
    return 0


def _explain_row(wrapper: "Wrapper", arguments: argparse.Namespace) -> str:
    from alphafair.data.roles import read_raw_scores
    from alphafair.reports.explain.row_arithmetic import row_text
    from alphafair.workflow.apply import Scorer
    from alphafair.workflow.inputs import check_scale

    scorer = Scorer(wrapper, arguments.data, **input_keywords(arguments))
    for rows in scorer.table.chunks(scorer.positions):
        if rows.rows[-1] >= arguments.row:
            break
    else:
        raise AlphaFairError(
            f"There is no row {arguments.row}: {arguments.data} has {rows.rows[-1]:,} rows."
        )
    row = rows.select(rows.rows == arguments.row)
    scored = scorer(row)
    scorer.refuse_unplaced("No rule covers this row; `apply --keep-unknown` leaves it unchanged.")
    score = float(scored.scores[0])
    check_scale(scorer.score_range, scorer.range_stated, score, 1)
    if scorer.score_range:
        score = float(read_raw_scores(row[scorer.score], scorer.score_range)[0])
    cells = {name: row[name].text[0].as_py().strip() for name in wrapper.required_columns}
    steps = row_text(wrapper, scored.frame, cells, score, scorer.score_range)
    return f"R{row.place(0)[1:]}\n{steps}"
