"""The page as Chromium lays it out. Skipped where no such browser is on the PATH."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from audited_files import biased_frame

import alphafair

NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on the PATH")

OFFLINE = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
# For each frame: the page's width, and whatever but the tree's drawing sticks out of the screen.
MEASURE = """<script>onload = () => {
  for (const {contentDocument: page} of document.querySelectorAll("iframe"))
    page.querySelectorAll("details").forEach(each => each.open = true);
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    width: page.documentElement.scrollWidth,
    outside: [...page.querySelectorAll("td, th, dd, li, p, figure")]
      .filter(each => each.getBoundingClientRect().right > 320).map(each => each.textContent),
  }));
  document.body.textContent = JSON.stringify(found);
}</script>"""


def browse(page, *options):
    # Chromium will not start as root with its sandbox, and everybody else keeps it.
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    profile = f"--user-data-dir={page.parent / 'profile'}"
    command = [BROWSER, *OFFLINE, *as_root, profile, *options, page.as_uri()]
    return subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, timeout=180
    ).stdout


def test_nothing_needs_a_swipe_at_320_pixels(tmp_path):
    frame = biased_frame(3_000, groups=("W" * 90, "<b>", "می\u200cخواهم"))
    frame["month"] = frame.age % 3
    columns = {"score": "score", "label": "y", "each": ["sex", "job"]}
    fixed = alphafair.repair(frame, **columns, criterion="equalized_odds", features="age")
    checked = alphafair.audit(frame, wrapper=fixed.tree, by="month")
    frames = [
        f'<iframe width="320" srcdoc="{html.escape(each.to_html(owner="x" * 200))}"></iframe>'
        for each in (alphafair.audit(frame, **columns), fixed, checked)
    ]
    (tmp_path / "all.html").write_text(
        "\n".join(['<meta charset="utf-8">', MEASURE, *frames]), "utf-8"
    )
    shown = re.search("<body>(.*)</body>", browse(tmp_path / "all.html", "--dump-dom"), re.DOTALL)
    found = json.loads(html.unescape(shown[1]))
    assert [each["outside"] for each in found] == [[], [], []]
    assert all(0 < each["width"] <= 320 for each in found)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext to read the print")
def test_the_folded_appendix_prints_and_a_long_table_keeps_its_title(tmp_path):
    frame = biased_frame(6_000, groups=[f"g{number}" for number in range(120)])
    frame["hired"] = frame.score > 0.5
    alphafair.audit(frame, decision="hired", group="sex").save_report(tmp_path / "r.html")
    browse(tmp_path / "r.html", f"--print-to-pdf={tmp_path / 'r.pdf'}")
    command = ["pdftotext", "-layout", tmp_path / "r.pdf", "-"]
    pages = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    listed = [page for page in pages.split("\f")[1:] if re.search(r"= g\d+ .* to ", page)]
    assert len(listed) > 1 and "Appendix" in pages.split("\f")[1]
    assert all("Decisions" in page for page in listed)
