import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from constructed_runs import FOLD_EFFECTS, make_run
from scipy import stats

from alphafair.reports.experiment.frame import results_frame
from alphafair.reports.experiment.names import Look
from alphafair.reports.experiment.summary_tables import all_results, text_tables
from alphafair.reports.experiment.summary_text import describe_sweep
from alphafair.reports.markup import (
    TextTable,
    latex_text,
    markdown_text,
    to_csv,
    to_latex,
    to_markdown,
)


def table_of(runs, **options):
    (table,) = text_tables(results_frame(runs), Look(runs, **options))
    return table


def csv_of(runs, **options):
    return all_results(results_frame(runs), Look(runs, **options))


def test_only_the_keys_that_vary_are_shown_and_only_for_the_methods_that_they_move():
    runs = [
        make_run(
            "audacious",
            "eoo",
            {"audacious": {"eoo": clip / 10}, "blackbox": {"md": clip / 10}, "dereoo": {}},
            changes={"wrapper.clip": clip, "criterion.target": "constant", "seed": seed},
            iterations=1,
        )
        for clip in (10.0, 2.0)
        for seed in (2, 3)
    ]
    table = table_of(runs)
    assert table.header[:3] == ("method", "clip", "gap in true-positive rate")
    assert [row[:2] for row in table.rows] == [
        ("audacious", "2"),
        ("audacious", "10"),
        ("black box, unclipped", ""),
        ("black box, clipped", "2"),
        ("black box, clipped", "10"),
        ("dereoo", ""),
    ]
    assert "seeds 2, 3" in table.caption
    assert "target=constant" in table.caption


def test_seeds_are_pooled_and_tested_fold_by_fold():
    values = np.random.default_rng(0).normal(0.47, 0.02, (3, 5))
    runs = [
        make_run(results={"audacious": {"cvar": row}}, changes={"seed": seed}, iterations=1)
        for seed, row in enumerate(values)
    ]
    # Of another wrapper there is only the last seed, and only that one may be paired with it.
    runs.append(
        make_run("guarded", results={"guarded": {"cvar": values[2] - 0.1}}, changes={"seed": 2})
    )
    folds = (values + FOLD_EFFECTS).ravel()
    t = (values.mean() - 0.5) / np.sqrt(values.var(ddof=1) * (1 / 15 + 1 / 4))
    p = 2 * stats.t.sf(abs(t), 14)
    row = ("audacious", "3", f"{folds.mean():.3f} ± {folds.std(ddof=1):.3f}", f"{p:.3f}")
    assert table_of(runs).rows[0][:4] == row
    found = csv_of(runs, against="audacious").set_index("method").loc["guarded"]
    assert [found["criterion_low"], found["criterion_high"]] == pytest.approx([-0.1, -0.1])


def test_a_swept_method_is_the_reference_at_its_default_alone():
    def run(strength):
        results = {"audacious": {"cvar": 0.3}, "mine": {"cvar": 0.5 - 0.3 * strength}}
        made = make_run(results=results, changes={"baselines.mine.strength": strength})
        if strength == 1:
            made.info["changed"].clear()
        return made

    runs = [run(0.1), run(1.0), run(0.5)]
    assert table_of(runs, against="mine").caption.endswith("against mine at mine.strength=1.")
    found = csv_of(runs, against="mine").set_index("method")
    assert set(found["against_settings"]) == {"baselines.mine.strength=1"}
    differences = found["criterion_difference"]
    assert list(differences["audacious"]) == pytest.approx([0.1] * 3)
    assert list(differences["mine"]) == pytest.approx([np.nan, 0.27, 0.15], nan_ok=True)


def test_a_table_says_so_if_its_reference_was_not_run():
    runs = [make_run("guarded", "eoo", {"mine": {}}, iterations=1), make_run(iterations=1)]
    cvar, eoo = text_tables(results_frame(runs), Look(runs, against="mine"))
    assert "no p, as mine was not run" in cvar.caption
    assert eoo.caption.endswith("against mine.")


def test_random_decisions_are_tabulated_and_tested_in_decisions_only():
    results = {"dersp": {"sp": 0.02, "selection_rate": 0.02, "log_loss": np.nan}}
    runs = [make_run("guarded", "sp", results, iterations=1)]
    table = table_of(runs)
    assert table.header[1:6] == ("gap in mean score", "p", "pooled", "gap in selection rate", "p")
    assert table.rows[-1][:6] == ("dersp", "–", "–", "–", "0.020 ± 0.016", "< 0.001")
    guarded = csv_of(runs, against="dersp").set_index("method").loc["guarded"]
    assert np.isnan(guarded["criterion_difference"])
    assert guarded["selection_rate_difference"] == pytest.approx(0.48)
    (*_, row) = describe_sweep([("", runs[0])]).partition("Gaps")[0].strip().splitlines()
    assert row.endswith("– 0.500")


def test_shifted_data_is_tabulated_at_each_folds_last_iteration():
    results = {"audacious": {"cvar": 0.3}}
    run = make_run(results=results, shifts={"2016": 0.1}, iterations=[1, 2, 3, 4, 5])
    table = csv_of([run]).set_index(["shifted_to", "method"])
    assert table["cvar"]["", "audacious"] == pytest.approx(0.3)
    assert table["cvar"]["Rows of 2016", "audacious"] == pytest.approx(0.4)
    assert table["cvar"]["Rows of 2016", "unclipped"] == pytest.approx(0.6)


@pytest.mark.parametrize("title", ["=1+1", "+1", "-x", "@SUM(A1)"])
def test_no_csv_cell_starts_a_formula(title):
    results = csv_of([make_run(title=title, iterations=1)])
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
    assert to_latex(table).count(latex) == 4  # the heading is repeated after a page break


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    awkward = 'a_b% $x$ #1 {~^} <&> \\frac "é" ≥ – [*'
    runs = [make_run("audacious", "eoo", {awkward: {}}, title=awkward, iterations=1)]
    body = to_latex(table_of(runs, labels={"eoo": f"a long heading {awkward}"}))
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,longtable}"
        rf"\begin{{document}}{body}\end{{document}}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]
