import matplotlib
import pytest
from matplotlib.figure import Figure

from alphafair.errors import AlphaFairError, AlphaFairWarning
from alphafair.reports.style import figure_style, save_figure


def figure_saying(text):
    with figure_style():
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0.5, text)
    return figure


def test_text_is_never_read_as_mathematics_whatever_the_users_settings(tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        path = save_figure(figure_saying(r"$\frac$"), tmp_path / "new" / "figure.PNG")
        assert matplotlib.rcParams["text.usetex"]
    assert path.read_bytes().startswith(b"\x89PNG")


def test_a_pdf_has_no_date_and_no_type_3_font(tmp_path):
    content = save_figure(figure_saying("text"), tmp_path / "figure.pdf").read_bytes()
    assert b"CreationDate" not in content
    assert b"/Type3" not in content


def test_missing_characters_are_one_warning(tmp_path):
    with pytest.warns(AlphaFairWarning, match="lacks some characters") as caught:
        save_figure(figure_saying("年齢"), tmp_path / "figure.png")
    assert len(caught) == 1


def test_an_unknown_format_is_refused_and_leaves_nothing(tmp_path):
    with pytest.raises(AlphaFairError, match=r"\.pdf, \.png or \.svg"):
        save_figure(figure_saying("text"), tmp_path / "figure.doc")
    assert not list(tmp_path.iterdir())
