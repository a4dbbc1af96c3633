"""`alphafair explain`: a wrapper's rules, its tree, or the arithmetic for one row."""

import argparse

from alphafair.atomic import refuse_overwrite
from alphafair.cli.options import add_options, keywords_of
from alphafair.errors import AlphaFairError
from alphafair.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: alphafair explain w.json --data scores.csv --row 7"
    parser.add_argument("wrapper", metavar="W.json", help="a wrapper from `fit`, a run or Python")
    drawing = parser.add_argument_group("a drawing")
    drawing.add_argument("--output", metavar="TREE", help="draw the trees to a .svg, .png or .pdf")
    drawing.add_argument("--title", help="the drawing's title")
    row = parser.add_argument_group("one row, in place of the rules")
    row.add_argument("--data", metavar="FILE", help="the file that holds the row")
    row.add_argument("--row", metavar="N", type=int, help="1 is the first row below the header")
    add_options(parser, "explain")


def main(arguments: argparse.Namespace) -> int:
    from alphafair.model.storage import load_wrapper
    from alphafair.reports.explain.terminal import rules_text

    if (arguments.data is None) != (arguments.row is None):
        raise AlphaFairError("To explain a row, give both --data FILE and --row N.")
    if arguments.row is not None and arguments.row < 1:
        raise AlphaFairError("--row counts from 1, the first row below the header.")
    refuse_overwrite([arguments.wrapper, arguments.data], [arguments.output])
    wrapper = load_wrapper(arguments.wrapper)
    if arguments.data is None:
        text = rules_text(wrapper)
    else:
        from alphafair.workflow.apply import Scorer, explain_row

        scorer = Scorer(wrapper, arguments.data, Options(**keywords_of("explain", arguments)))
        text = explain_row(scorer, arguments.row)
    if arguments.output is not None:
        from alphafair.reports.explain.tree_drawing import draw_tree
        from alphafair.reports.style import save_figure

        save_figure(draw_tree(wrapper, arguments.title), arguments.output)
        text += f"\n\nDrew the tree in {arguments.output}."
    print(text)
    return 0
