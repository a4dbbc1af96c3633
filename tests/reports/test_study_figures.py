import numpy as np
import pytest
from constructed_runs import FOLD_EFFECTS, make_run
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text
from scipy.stats import sem

from alphafair.errors import AlphaFairError
from alphafair.reports.experiment.frame import results_frame, split_by
from alphafair.reports.experiment.gallery import figures_across_studies, study_figures
from alphafair.reports.experiment.names import Look
from alphafair.reports.style import figure_style


def figures_of(runs, **options):
    results, look = results_frame(runs), Look(runs, **options)
    return {
        f"{folder}/{name}": figure
        for folder, study in split_by(results, "study").items()
        for name, figure in study_figures(study, results, look)
    } | dict(figures_across_studies(results, look))


def figure_of(runs, path):
    """One figure of one study, without drawing those that come after it."""
    (folder, wanted), results = path.split("/"), results_frame(runs)
    figures = study_figures(split_by(results, "study")[folder], results, Look(runs))
    return next(figure for name, figure in figures if name == wanted)


def lines_of(axes):
    return {line.get_label(): line for line in axes.lines if not line.get_label().startswith("_")}


def panels_of(figure):
    """Column by column."""
    return sorted(figure.axes, key=lambda axes: axes.get_subplotspec().colspan.start)


def texts_of(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


@pytest.fixture(scope="module")
def figure5():
    baselines = {"cvar": ["incvar"], "eoo": ["dereoo"], "sp": ["ost", "dersp", "rto"]}
    runs = [
        make_run(
            wrapper,
            criterion,
            {wrapper: {criterion: 0.1}} | {name: {criterion: 0.2} for name in names},
            iterations=[2, 4, 4, 4, 4],
            grown=("old", "young"),
            title="A long name for data, as a user's file may have, with $x$ and $\\frac in it "
            * 2,
            groups=("<b>", "$x$", "a_b%", "=1+1"),
        )
        for criterion, names in baselines.items()
        for wrapper in ("conservative", "audacious", "guarded")
    ]
    return figure_of(runs, "acs-rf/figure5")


def test_each_criterion_has_its_measures_and_its_own_baselines(figure5):
    assert [" ".join(axes.get_ylabel().split()) for axes in panels_of(figure5)] == [
        *("CVaR", "log-loss", "MD", "error"),
        *("gap in true-positive rate", "gap in mean score among positives", "MD", "error"),
        *("gap in mean score", "gap in selection rate", "MD", "error"),
    ]
    shared = {"conservative", "audacious", "guarded", "blackbox", "unclipped"}
    extra = [set(lines_of(axes)) ^ shared for axes in panels_of(figure5)[::4]]
    assert extra == [{"incvar"}, {"dereoo"}, {"ost", "dersp", "rto"}]


def test_a_curve_is_the_test_mean_carried_forward_to_the_iterations_asked_for(figure5):
    lines = lines_of(figure5.axes[0])
    slow, quick = np.linspace(0.5, 0.1, 5), np.array([0.5, 0.3, 0.1, 0.1, 0.1])
    assert lines["audacious"].get_ydata() == pytest.approx([*(4 * slow + quick) / 5, *[0.1] * 28])
    assert lines["incvar"].get_ydata() == pytest.approx([0.2, 0.2])
    crosses = [line for line in figure5.axes[0].lines if line.get_marker() == "x"]
    assert [list(line.get_xdata()) for line in crosses] == [[1, 2]] * 3


def test_a_fold_that_ends_undefined_stays_undefined():
    gaps = [np.nan, 0.1, 0.1, 0.1, 0.1]
    run = make_run(results={"audacious": {"cvar": gaps}}, iterations=1)
    run.metrics.loc[run.metrics["iteration"] == 0, "cvar"] = 0.9
    curve = lines_of(figure_of([run], "acs-rf/figure5").axes[0])["audacious"].get_ydata()
    assert curve == pytest.approx([0.9, *[0.105] * 32])


def test_users_text_is_drawn_as_typed_and_nothing_is_clipped_or_covered(figure5):
    assert "<b>, $x$, a_b%, =1+1" in texts_of(figure5)
    assert_tidy(figure5)


def assert_tidy(figure):
    with figure_style():
        FigureCanvasAgg(figure)
        (body,) = figure.subfigs
        parts = (*figure.texts, *body.texts, *body.legends, *figure.axes)
        boxes = [part.get_tightbbox() for part in parts]
    for place, box in enumerate(boxes):
        assert all(figure.bbox.contains(x, y) for x, y in box.corners())
        assert not box.count_overlaps(boxes[:place])


def test_a_bare_figure_has_the_users_width_methods_and_labels():
    runs = [make_run("guarded", c, {"mine": {}, "other": {}}, iterations=1) for c in ("eoo", "sp")]
    labels = {"mine": "Ours", "eoo": "ΔTPR"}
    figures = figures_of(runs, bare=True, width=3.25, methods=["mine", "guarded"], labels=labels)
    assert {"acs-rf/figure5", "acs-rf/figure5-2", "acs-rf/frontier-eoo"} < set(figures)
    for figure in figures.values():
        assert (figure.get_figwidth(), figure.texts) == (3.25, [])
        assert [text.get_text() for text in figure.subfigs[0].legends[0].texts][:2] == [
            "Ours",
            "guarded",
        ]
        assert set(lines_of(figure.axes[0])) == {"mine", "guarded"}
        assert_tidy(figure)
    assert figures["acs-rf/figure5"].axes[0].get_ylabel() == "ΔTPR"
    for wrong in ({"methods": ["mien"]}, {"labels": {"mien": "x"}}, {"against": "mien"}):
        with pytest.raises(AlphaFairError, match=r"mien.*mine"):
            Look(runs, **wrong)


@pytest.mark.parametrize(
    ("key", "method", "name"),
    [
        ("wrapper.clip", "audacious", "acs-rf/frontier-cvar"),
        ("baselines.mine.power", "mine", "acs-rf/frontier-cvar"),
        ("blackbox.max_depth", "audacious", "acs-rf-across-cvar"),
    ],
)
def test_points_are_joined_along_whichever_key_was_swept(key, method, name):
    runs = [
        make_run(
            results={"mine": {}, method: {"cvar": value / 100}}, changes={key: value}, iterations=1
        )
        for value in (10, 2, 30)
    ]
    lines = lines_of(figures_of(runs)[name].axes[0])
    assert lines[method].get_xdata() == pytest.approx([0.02, 0.1, 0.3])
    assert set(lines) == {"audacious", "mine", "unclipped", "blackbox"}


def test_other_settings_stand_side_by_side_on_one_scale():
    runs = [
        make_run("audacious", "eoo", changes=changes, iterations=1)
        for changes in ({}, {"criterion.target": "constant"})
    ]
    figure = figure_of(runs, "acs-rf/settings-eoo")
    left, right = panels_of(figure)[::4]
    titles = ["".join(axes.get_title().split()) for axes in (left, right)]
    assert titles == ["target=pushup", "target=constant"]
    assert left.get_shared_y_axes().joined(left, right)


def test_shift_has_a_column_for_each_target():
    run = make_run(results={"audacious": {"cvar": 0.3}}, shifts={"A": 0.1, "B": 0.2}, iterations=1)
    columns = panels_of(figure_of([run], "acs-rf-shift/shift-cvar"))[::4]
    assert [axes.get_title() for axes in columns] == ["no shift", "Rows of A", "Rows of B"]
    ends = [lines_of(axes)["audacious"].get_ydata()[-1] for axes in columns]
    assert ends == pytest.approx([0.3, 0.4, 0.5])


def test_proxy_groups_are_set_beside_the_true_ones_of_the_same_data():
    def run(cvar, **changes):
        return make_run(results={"audacious": {"cvar": cvar}}, changes=changes, iterations=1)

    runs = [run(0.1, folds=3), run(0.3), run(0.4, **{"wrapper.proxy": True})]
    columns = panels_of(figure_of(runs, "acs-rf-proxy/proxy-cvar"))[::4]
    ends = [lines_of(axes)["audacious"].get_ydata()[-1] for axes in columns]
    assert ends == pytest.approx([0.3, 0.4])


def test_a_tolerance_sweep_draws_error_against_the_pooled_gap():
    def run(tolerance, error):
        results = {
            "guarded": {"eoo_pooled": tolerance + 0.01, "error": error},
            "dereoo": {"eoo_pooled": 0.04, "error": 0.3},
        }
        changes = {"criterion.tolerance": tolerance}
        return make_run("guarded", "eoo", results, changes=changes, iterations=1)

    figures = figures_of([run(0.2, 0.2), run(0.05, 0.25), run(1e-5, 0.28)])
    axes = figures["acs-rf/frontier-eoo"].axes[0]
    expected = np.array([[0.01001, 0.28], [0.06, 0.25], [0.21, 0.2]])
    assert lines_of(axes)["guarded"].get_xydata() == pytest.approx(expected)
    assert lines_of(axes)["dereoo"].get_xydata() == pytest.approx(np.array([[0.04, 0.3]]))
    assert axes.texts[0].get_text() == "tolerance=0.2"
    assert "joins tolerance 1e-05, 0.05, 0.2." in texts_of(figures["acs-rf/frontier-eoo"])


@pytest.mark.parametrize("width", [None, 3.25])
def test_random_decisions_stand_on_no_axis_of_scores(width):
    results = {
        "audacious": {"sp": 0.01, "selection_rate": 0.36},
        "dersp": {"sp": 0.02, "selection_rate": 0.02, "log_loss": np.nan},
    }
    figures = figures_of([make_run("audacious", "sp", results, iterations=1)], width=width)
    drawn = ["dersp" in lines_of(axes) for axes in panels_of(figures["acs-rf/figure5"])]
    assert drawn == [False, True, False, True]  # mean score, selection rate, MD, error
    error, loss = figures["acs-rf/frontier-sp"].axes
    assert error.get_xlabel().endswith("gap in selection rate")
    assert [lines_of(error)[m].get_xdata()[0] for m in results] == pytest.approx([0.36, 0.02])
    assert loss.get_xlabel().endswith("gap in mean score")
    assert lines_of(loss)["audacious"].get_xdata() == pytest.approx([0.01])
    assert_tidy(figures["acs-rf/frontier-sp"])


def modern(tolerance, methods, **changes):
    results = {m: {"eoo_pooled": tolerance, "error": 0.2 + i / 50} for i, m in enumerate(methods)}
    changes |= {"criterion.tolerance": tolerance, "baselines.select": "modern"}
    changes |= {f"baselines.{method}.tolerance": tolerance for method in methods[1:]}
    return make_run("guarded", "eoo", results, changes=changes, iterations=1)


@pytest.mark.parametrize(("count", "panels"), [(6, [6]), (8, [3, 3, 2])])
def test_many_methods_get_fronts_in_bands_and_no_curves(count, panels):
    methods = ["guarded", *(f"m{i}" for i in range(1, count))]
    figures = figures_of([modern(tolerance, methods) for tolerance in (0.05, 0.2)], width=5.5)
    assert set(figures) == {"acs-rf/frontier-eoo"}
    figure = figures["acs-rf/frontier-eoo"]
    drawn = [[m for m in lines_of(axes) if m != "unclipped"] for axes in figure.axes]
    assert (list(map(len, drawn)), [m for panel in drawn for m in panel]) == (panels, methods)
    reach, band = sem(FOLD_EFFECTS), figure.axes[0].patches[0].get_path().get_extents()
    assert band.extents == pytest.approx([0.05 - reach, 0.2 - reach, 0.2 + reach, 0.2 + reach])
    assert_tidy(figure)


def test_blind_runs_of_many_methods_are_drawn_apart():
    runs = [modern(0.05, ["guarded"]), modern(0.1, ["guarded"], **{"wrapper.blind": True})]
    gaps = {n: lines_of(f.axes[0])["guarded"].get_xdata()[0] for n, f in figures_of(runs).items()}
    assert gaps == {"acs-rf/frontier-eoo": 0.05, "acs-rf/frontier-eoo-blind": 0.1}


def test_cvar_at_two_betas_shares_no_axis():
    other = {"criterion.beta": 0.7}
    runs = [make_run(results={"audacious": {"cvar": 0.3}}, changes=other), make_run()]
    figures = figures_of(runs)
    assert set(figures) == {"acs-rf/figure5", "acs-rf/frontier-cvar", "acs-rf/frontier-cvar_0.7"}
    titles = [axes.get_title() for axes in panels_of(figures["acs-rf/figure5"])[::4]]
    assert titles == ["CVaR", "CVaR, beta=0.7"]
    points = lines_of(figures["acs-rf/frontier-cvar_0.7"].axes[0])["audacious"]
    assert points.get_xdata() == pytest.approx([0.3])


def test_keys_that_are_swept_together_give_each_method_a_line_along_its_own():
    def run(value):
        results = {
            "guarded": {"eoo_pooled": value, "error": 0.3 - value},
            "dereoo": {"eoo_pooled": 2 * value, "error": 0.6 - value},
        }
        changes = {"criterion.tolerance": value, "baselines.dereoo.tolerance": value}
        return make_run("guarded", "eoo", results, changes=changes, iterations=1)

    axes = figure_of([run(0.1), run(0.01), run(0.2)], "acs-rf/frontier-eoo").axes[0]
    for method, key, scale in (("guarded", "tolerance", 1), ("dereoo", "dereoo.tolerance", 2)):
        line = lines_of(axes)[method]
        assert line.get_linestyle() != "None"
        assert line.get_xdata() / scale == pytest.approx([0.01, 0.1, 0.2])
        tags = {text.get_text() for text in axes.texts if text.get_color() == line.get_color()}
        assert tags == {f"{key}={value}" for value in (0.01, 0.1, 0.2)}


def test_a_method_looks_the_same_whatever_else_is_drawn():
    names = ["rto", "mine", "incvar", "platt", "shift", "dereoo", "dersp", "ost", "derodds"]
    together = Look([make_run(results={name: {} for name in names}, iterations=1)])
    for name in names:
        alone = Look([make_run(results={name: {}}, iterations=1)])
        assert alone.line(name) == together.line(name)
    many = Look([make_run(results={f"m{i}": {} for i in range(12)}, iterations=1)])
    looks = {(many.line(m)["color"], many.line(m)["marker"]) for m in many.methods}
    assert len(looks) == len(many.methods)


def test_an_undefined_measure_is_said_to_be_so():
    results = {name: {"eoo": np.nan} for name in ("audacious", "blackbox", "unclipped")}
    figure = figure_of([make_run("audacious", "eoo", results, iterations=0)], "acs-rf/figure5")
    assert [[text.get_text() for text in axes.texts] for axes in figure.axes] == [
        ["undefined"],
        [],
        [],
        [],
    ]
