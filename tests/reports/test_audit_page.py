import base64
import hashlib
import re
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from audited_files import COLUMNS, audit, biased_frame, fit, run, saved

import alphafair
from alphafair import AlphaTree

NAMES = ("<b>", "$x$", "a_b%", "=1+1", '"><script>', "{{7*7}}", "日本", "می\u200cخواهم")
OPTIONS = {"score": "score", "label": "y", "group": "sex"}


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
    found = fit(
        frame, folder, "--features", "all", "--method", "guarded", "--report", folder / "r.html"
    )
    return found, Page(folder / "r.html"), folder


def test_the_verdict_comes_first_and_the_limits_are_stated(fitted):
    found, page, folder = fitted
    assert page.values("id") == [
        "summary",
        "gaps",
        "groups",
        "calibration",
        "rules",
        "method",
        "limits",
        "record",
    ]
    assert [text for text in found["summary"] if "--" not in text and text not in page.text] == []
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


def test_an_audit_charts_the_ratios_against_four_fifths_worst_first(tmp_path):
    found = audit(biased_frame(groups=("M", "F")), tmp_path, "--report", tmp_path / "r.html")
    chart = (tmp_path / "r.html").read_text(encoding="utf-8").split('<table class="chart')[1]
    ends = [float(x) / 100 for x in re.findall(r'<rect [^>]*width="([\d.]+)%"', chart)]
    ratios = sorted(group["impact_ratio"]["value"] for group in found["groups"])
    assert ends == pytest.approx(ratios, abs=1e-3)
    assert '<line class="limit" x1="80.0%"' in chart


def test_an_unchanged_wrapper_and_undefined_rates_make_a_page(tmp_path):
    frame = biased_frame(300).query("sex == 'M' or y == 0")
    fit(frame, tmp_path, "--report", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert "leaves every score unchanged" in page.text
    assert "as there are no positive rows" in page.text
    assert not re.search(r"\bnan\b", (tmp_path / "r.html").read_text(encoding="utf-8"))


def test_rows_that_a_composed_wrapper_did_not_count_are_not_shown_as_0(tmp_path):
    frame = biased_frame(4_000)
    fit(frame, tmp_path, "--features", "job", "--method", "guarded")
    tree = AlphaTree.load(tmp_path / "w.json")
    other = AlphaTree(method="audacious", iterations=4, sensitive="sex")
    other.fit(frame[["age", "sex"]], frame.y, scores=frame.score)
    tree.compose(other).save(tmp_path / "both.json")
    audit(frame, tmp_path, "--wrapper", tmp_path / "both.json", "--report", tmp_path / "r.html")
    rules = (tmp_path / "r.html").read_text(encoding="utf-8").split('<section id="rules"')[1]
    counts = re.findall(r'<td data-heading="people"[^>]*>(.*?)</td>', rules)
    assert "0" not in counts
    assert "–" in counts


def tone(result):
    return re.search(r'<section id="summary" class="(\w+)"', result.to_html())[1]


def test_only_a_repair_that_holds_on_unchanged_rows_has_the_colour_of_a_pass():
    tree = alphafair.repair(biased_frame(20_000), **OPTIONS, criterion="eoo").tree
    new = biased_frame(20_000, seed=1)
    assert tone(alphafair.audit(new, wrapper=tree)) == "pass"
    assert tone(alphafair.audit(biased_frame(4_000, bias=3, seed=1), wrapper=tree)) == "fail"
    fewer_men = alphafair.audit(new[(new.sex == "F") | (new.age < 45)], wrapper=tree)
    assert (fewer_men.holds, tone(fewer_men)) == (True, "caution")
    assert tone(alphafair.audit(new, **OPTIONS)) == "plain"


def test_a_page_has_its_date_owner_and_purpose(tmp_path):
    heading = ("--owner", "<b>Risk</b>", "--purpose", "Lending")
    fit(biased_frame(300), tmp_path, "--report", tmp_path / "r.html", *heading)
    assert re.search(
        r"Date 20\d\d-\d\d-\d\d Owner <b>Risk</b> Purpose Lending", Page(tmp_path / "r.html").text
    )
    code, _, err = run("audit", tmp_path / "scores.csv", *COLUMNS, *heading)
    assert (code, "Add --report" in err) == (2, True)


def test_a_page_on_standard_output_sends_the_summary_to_standard_error(tmp_path):
    file = saved(biased_frame(300), tmp_path)
    command = [sys.executable, "-m", "alphafair", "audit", file, *COLUMNS, "--report", "-"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.startswith("<!DOCTYPE html>") and done.stdout.endswith("</html>\n")
    assert "Who was worse off:" in done.stderr


def test_every_warning_is_shown_without_option_names_or_codes(tmp_path):
    frame = biased_frame(groups=("St. --x eoo", "M"))
    frame.loc[:4, "score"] = None
    options = ("--drop-blanks", "--ignore", "job", "--force", "--report", tmp_path / "r.html")
    found = fit(frame, tmp_path, *options, criterion="eoo,fpr,sp")
    text = Page(tmp_path / "r.html").text
    assert len(found["warnings"]) == 2
    assert all(each.split(". ")[0] in text for each in found["warnings"])
    assert "sex = St. --x eoo" in text
    words = text.split("}")[-1].replace("St. --x eoo", "")
    words = re.sub("fair_(score|decision)", "", words)
    assert not re.findall(r"--\w+|\b(?:eoo|fpr|sp|cvar|[a-z]+_[a-z_]+)\b", words, re.IGNORECASE)


def test_a_tiny_group_is_marked_wherever_it_heads_a_row_or_a_chart():
    frame = biased_frame(4_000)
    frame.loc[:19, "sex"] = "X"
    page = alphafair.repair(frame, **OPTIONS, criterion="eoo").to_html()
    labels = re.findall(r'(?:<th scope="row">|<figcaption>|People with )(sex = X[^<]*)<', page)
    assert len(labels) > 4
    assert set(labels) == {"sex = X *"}


def test_a_notebook_shows_the_page_in_a_frame_of_its_own():
    result = alphafair.audit(biased_frame(300), **OPTIONS)
    parser = HTMLParser()
    frames = []
    parser.handle_starttag = lambda tag, attrs: frames.append((tag, dict(attrs)["srcdoc"]))
    parser.feed(result._repr_html_())
    assert frames == [("iframe", result.to_html())]
