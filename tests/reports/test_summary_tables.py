import csv
import io

import pytest
from constructed_runs import make_run

from alphafair.reports.experiment.studies import find_studies
from alphafair.reports.experiment.summary_tables import all_results, study_tables
from alphafair.reports.markup import (
    TextTable,
    latex_text,
    markdown_text,
    to_csv,
    to_latex,
    to_markdown,
)


def test_every_run_has_its_row_and_shared_levels_stand_once():
    runs = [
        make_run("audacious", "eoo", {"audacious": {"eoo": gap}}, changes=changes, iterations=1)
        for gap, changes in ((0.3, {}), (0.1, {"criterion.target": "constant"}))
    ]
    # KL is from each run's own clipped scores, so it may differ for the same level.
    runs[1].summary["kl"] = 0.0
    (table,) = study_tables(*find_studies(runs))
    assert [row[:4] for row in table.rows] == [
        ["black box, unclipped", "", "0.500 ± 0.016", "0.500"],
        ["black box, clipped", "", "0.500 ± 0.016", "0.500"],
        ["audacious", "", "0.300 ± 0.016", "0.300"],
        ["audacious", "criterion.target=constant", "0.100 ± 0.016", "0.100"],
    ]
    assert table.caption.startswith("Some rows.")


def test_shifted_data_is_tabulated_at_each_folds_last_iteration():
    results = {"audacious": {"cvar": 0.3}}
    run = make_run(results=results, shifts={"2016": 0.1}, iterations=[1, 2, 3, 4, 5])
    table = all_results(find_studies([run])).set_index(["shifted_to", "method"])
    assert table["cvar"]["", "audacious"] == pytest.approx(0.3)
    assert table["cvar"]["Rows of 2016", "audacious"] == pytest.approx(0.4)
    assert table["cvar"]["Rows of 2016", "unclipped"] == pytest.approx(0.6)


@pytest.mark.parametrize("title", ["=1+1", "+1", "-x", "@SUM(A1)"])
def test_no_csv_cell_starts_a_formula(title):
    results = all_results(find_studies([make_run(title=title, iterations=1)]))
    row = next(csv.DictReader(io.StringIO(to_csv(results))))
    assert (row["data"], row["method"], row["cvar"]) == (f"'{title}", "unclipped", "0.5")


@pytest.mark.parametrize(
    ("typed", "markdown", "latex"),
    [
        ("<b>", r"\<b>", r"\textless{}b\textgreater{}"),
        ("$x$", r"\$x\$", r"\$x\$"),
        ("a_b% _c_", r"a_b% \_c\_", r"a\_b\% \_c\_"),
        ("a|b\nc", r"a\|b c", r"a\textbar{}b c"),
        (r"\input{x}", r"\\input{x}", r"\textbackslash{}input\{x\}"),
        ("[*a](b) &lt;", r"\[\*a\](b) \&lt;", r"{[}{*}a](b) \&lt;"),
        ("age < 25, age ≥ 25", "age < 25, age ≥ 25", r"age \textless{} 25, age $\geq$ 25"),
    ],
)
def test_users_text_stays_text(typed, markdown, latex):
    assert (markdown_text(typed), latex_text(typed)) == (markdown, latex)
    table = TextTable(typed, [typed], [[typed]])
    assert to_markdown(table).count(markdown) == 3
    assert to_latex(table).count(latex) == 3
