"""The report, as a browser draws it."""

import html
import os
import re
import shutil
import subprocess

import pytest

import fold_jax
from fold_jax.io.labels import read_domains

MARKUP = '</script><script>document.body.remove()</script><!--<img/src="x">&amp;é'
# Sorts by length, longest first, then filters as a user would.
CLICKS = """<script>
const header = [...document.querySelectorAll("th button")].find(button => button.textContent === "length");
header.click(); header.click();
document.getElementById("filter").value = "KEPT";
document.getElementById("filter").dispatchEvent(new Event("input"));
</script></body>"""


@pytest.fixture(scope="module")
def page(model, labelled, tmp_path_factory):
    known = read_domains(labelled)[0].sequence
    path = tmp_path_factory.mktemp("report") / "report.html"
    sequences = {MARKUP: known, "kept9": known[:9], "empty": "", "kept15": known[:15], "RESULTS": known}
    fold_jax.predict(sequences, report=path, model=model)
    return path


def first_cells(page, profile):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    as_root = ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        browser,
        "--headless",
        *quiet.split(),
        *as_root,
        f"--user-data-dir={profile}",
        "--dump-dom",
        page.as_uri(),
    ]
    drawn = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    return [html.unescape(cell) for cell in re.findall(r"<tr><td>([^<]*)</td>", drawn)], drawn


def test_the_page_needs_no_other_file_and_holds_no_users_markup(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("<script") == 2 and not re.search(r"<img|<link|<!--|https?:", text)


def test_every_record_is_drawn_and_markup_stays_text(page, tmp_path):
    cells, drawn = first_cells(page, tmp_path)
    assert cells == [MARKUP, "kept9", "empty", "kept15", "RESULTS"]
    assert "5 records, 1 skipped. 4 domains" in drawn and drawn.count(' own"') == 4 + 1  # once in the script


def test_the_table_sorts_and_filters(page, tmp_path):
    (tmp_path / "used.html").write_text(page.read_text(encoding="utf-8").replace("</body>", CLICKS), encoding="utf-8")
    assert first_cells(tmp_path / "used.html", tmp_path / "profile")[0] == ["kept15", "kept9"]
