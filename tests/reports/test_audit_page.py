import base64
import hashlib
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from audited_files import audit, biased_frame, fit

from alphafair import AlphaTree

NAMES = ("<b>", "$x$", "a_b%", "=1+1", '"><script>', "{{7*7}}", "日本")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.parts = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.parts).split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.parts.append(data)

    def values(self, attribute):
        return [attrs[attribute] for _, attrs in self.tags if attribute in attrs]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    frame = biased_frame(4_000, groups=NAMES).rename(columns={"job": "<i>"})
    found = fit(frame, folder, "--features", "all", "--report", folder / "r.html")
    return found, Page(folder / "r.html"), folder


def test_the_verdict_comes_first_and_the_limits_are_stated(fitted):
    found, page, folder = fitted
    assert page.values("id") == ["summary", "gaps", "groups", "calibration", "rules", "method"]
    assert all(sentence in page.text for sentence in found["summary"])
    assert "or by a proxy for one, is not lawful everywhere" in page.text
    assert hashlib.sha256((folder / "w.json").read_bytes()).hexdigest() in page.text
    assert str(folder) not in page.text


def test_the_page_is_self_contained_and_shows_names_as_typed(fitted):
    _, page, _ = fitted
    assert not {tag for tag, _ in page.tags} & {"script", "link", "b", "i"}
    assert not page.values("href")
    assert "url(" not in page.text
    [source] = page.values("src")
    drawing = ElementTree.fromstring(base64.b64decode(source.split("base64,")[1]))
    for name in NAMES:
        assert f"sex = {name}" in page.text
        assert f"sex = {name}" in "".join(drawing.itertext())


def test_a_bar_ends_at_its_value_on_the_axis(tmp_path):
    found = audit(biased_frame(), tmp_path, "--report", tmp_path / "r.html")
    chart = (tmp_path / "r.html").read_text(encoding="utf-8").split('<table class="chart')[1]
    top = float(re.search(r'x="100.0%" y="11">([\d.]+)%<', chart)[1]) / 100
    ends = [float(x) / 100 * top for x in re.findall(r'<rect [^>]*width="([\d.]+)%"', chart)]
    assert ends == pytest.approx([group["selection_rate"] for group in found["groups"]], abs=1e-3)


def test_an_unchanged_wrapper_and_undefined_rates_make_a_page(tmp_path):
    frame = biased_frame(300).query("sex == 'M' or y == 0")
    fit(frame, tmp_path, "--report", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "leaves every score unchanged" in page.text
    assert "as there are no positive rows" in page.text
    assert not re.search(r"\bnan\b", (tmp_path / "r.html").read_text(encoding="utf-8"))


def test_rows_that_a_composed_wrapper_did_not_count_are_not_shown_as_0(tmp_path):
    frame = biased_frame(4_000)
    fit(frame, tmp_path, "--features", "job")
    tree = AlphaTree.load(tmp_path / "w.json")
    other = AlphaTree(method="audacious", iterations=4, sensitive="sex")
    other.fit(frame[["age", "sex"]], frame.y, scores=frame.score)
    tree.compose(other).save(tmp_path / "both.json")
    audit(frame, tmp_path, "--wrapper", tmp_path / "both.json", "--report", tmp_path / "r.html")
    rules = (tmp_path / "r.html").read_text(encoding="utf-8").split('<section id="rules">')[1]
    counts = re.findall(r'<td data-heading="rows"[^>]*>(.*?)</td>', rules)
    assert "0" not in counts
    assert "–" in counts
