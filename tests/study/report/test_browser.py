"""The report in Chromium."""

import os
import re
import shutil
import subprocess
import unicodedata
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from study.report.html_tools import GENE, LONG_NAME, SITE, parse_downloads

from flowps.study.report import Report

#: The printable width of A4 paper within the page's margins, in CSS pixels.
PAPER_WIDTH = 680


@pytest.fixture(scope="module")
def open_report(tmp_path_factory):
    """Open a result's report, and check that it sends no request and logs no error."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    path, events = tmp_path_factory.mktemp("report") / "report.html", []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("request", lambda request: events.append(request.url))
        for event_name in ("pageerror", "console"):
            page.on(event_name, lambda event: events.append(event))

        def open_page(result):
            Report(result).write(path)
            page.goto(path.as_uri())
            assert set(events) == {path.as_uri()}
            return page

        yield open_page


def test_page_fits_the_viewport_and_escapes_user_input(result, open_report):
    page = open_report(result)
    page.set_viewport_size({"width": 1280, "height": 800})
    assert page.evaluate("document.querySelector('.answer').getBoundingClientRect().bottom") < 800
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert GENE in page.inner_text("#genes")
    assert SITE in " ".join(page.locator("#cohort svg").all_text_contents())
    assert "Zürich" in page.inner_text("#cohort")
    assert not page.locator("main :is(img, b, script)").count()
    assert not re.search(r"\b(nan|None|True|False)\b|\[['\"]|\\'", page.inner_text("main"))
    assert "'=1+1" in parse_downloads(page.content())["genes"]["gene"].tolist()


def test_5000_patients_can_be_filtered_and_sorted(evaluation, open_report):
    ids = [f"P{index}" for index in range(5000)]
    scores = np.random.default_rng(0).normal(0, 9, 5000)
    rows = np.arange(5000) % len(evaluation.patients)
    patients = evaluation.patients.iloc[rows].reset_index(drop=True).assign(sample=ids, patient=ids)
    predictions = evaluation.predictions.iloc[rows].assign(sample=ids, flowps=scores)
    page = open_report(replace(evaluation, patients=patients, predictions=predictions))
    status = page.get_by_role("status")

    def get_visible_ids():
        return page.locator(".patients td:first-child").all_inner_texts()

    assert get_visible_ids() == [ids[index] for index in np.argsort(-scores)[:25]]
    assert status.inner_text() == "Showing 25 of 5,000"
    page.get_by_role("button", name="Score ").first.click()
    assert get_visible_ids() == [ids[index] for index in np.argsort(scores)[:25]]
    page.get_by_role("button", name="Sample").click()
    page.get_by_role("button", name="Show more").click()
    assert get_visible_ids() == ids[:250]
    page.get_by_role("searchbox").fill("p499, zürich")
    matches = patients["sample"].str.startswith("P499") & patients["site"].str.contains("Zürich")
    assert get_visible_ids() == patients["sample"][matches].tolist() != []
    page.get_by_role("searchbox").fill("(.*")
    assert status.inner_text() == "Showing 0 of 0 that match, among 5,000"


def test_search_ranks_an_exact_id_first_and_ignores_accents(evaluation, open_report):
    ids = ["Patient1", "study: Patient2", "Müller", "Søren Groß"]
    ids += [f"Patient{number}" for number in range(10, 6 + len(evaluation.patients))]
    patients = evaluation.patients.assign(sample=ids, patient=ids)
    scores = np.arange(len(evaluation.predictions), dtype=float)  # the exact matches are last
    predictions = evaluation.predictions.assign(flowps=scores)
    page = open_report(replace(evaluation, patients=patients, predictions=predictions))
    queries = "Patient1", "patient2", "muller", "SOREN GROSS"
    for query, expected_id in zip(queries, ids, strict=False):
        page.get_by_role("searchbox").fill(query)
        assert page.locator(".patients td").first.inner_text() == expected_id


def test_values_on_a_phone_are_reachable_and_never_lose_their_sign(trial_evaluation, open_report):
    page = open_report(trial_evaluation)
    page.set_viewport_size({"width": 360, "height": 800})
    assert LONG_NAME in page.inner_text("#accuracy")
    problems = page.evaluate("""async () => {
      const problems = [];
      for (const container of document.querySelectorAll(".scroll:has(th[scope=row])")) {
        container.style.scrollSnapType = "none";
        const pinned = container.querySelector("th[scope=row]");
        const { clientWidth, scrollWidth } = container;
        if (scrollWidth > clientWidth && pinned.offsetWidth > clientWidth / 2)
          problems.push(`too wide: ${container.textContent}`);
        container.scrollLeft = 4;
        container.dispatchEvent(new Event("scroll"));
        const { right } = pinned.getBoundingClientRect();
        for (const cell of container.querySelectorAll("td")) {
          const isCovered = cell.getBoundingClientRect().left < right - 1;
          const isVisible = cell.checkVisibility({ visibilityProperty: true });
          if (isCovered === isVisible) problems.push(cell.textContent);
        }
      }
      return problems;
    }""")
    assert problems == []
    assert page.locator("td.clipped").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def add_studies(evaluation, study_count):
    """Return `evaluation` with a transfer matrix of `study_count` studies with long names."""
    names = [f"{LONG_NAME[:20]}_{index}" for index in range(study_count)]
    pairs = pd.MultiIndex.from_product([names, names], names=["trained_on", "tested_on"])
    aucs = np.random.default_rng(0).uniform(0.3, 0.8, len(pairs))
    transfer = pd.DataFrame({"auc": aucs, "auc_low": aucs - 0.2, "auc_high": aucs + 0.2}, pairs)
    return replace(evaluation, transfer=transfer.reset_index())


@pytest.mark.parametrize("case", ["six_studies", "validation", "trial_evaluation"])
def test_every_cell_reaches_the_pdf(case, request, open_report):
    if not shutil.which("pdftotext") and not os.environ.get("CI"):
        pytest.skip("needs pdftotext on the PATH")
    if case == "six_studies":  # as many columns as one block can have
        page = open_report(add_studies(request.getfixturevalue("pooled_evaluation"), 6))
    else:
        page = open_report(request.getfixturevalue(case))
    command = ["pdftotext", "-raw", "-", "-"]
    output = subprocess.run(command, input=page.pdf(format="A4"), capture_output=True, check=True)

    page.set_viewport_size({"width": PAPER_WIDTH, "height": 800})
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    cells = page.locator("tbody :is(th, td)").all_text_contents()
    patient_count = page.locator(".patients tbody tr").count()
    page_width = page.evaluate("document.documentElement.scrollWidth")
    explanation_width = page.locator("td.genes_up").first.bounding_box()["width"]
    page.emulate_media(media="null")

    def normalise_text(text):
        """Drop white space, and the characters for which a font may be missing."""
        return re.sub(r"[^!-~]", "", unicodedata.normalize("NFKC", text))

    printed = normalise_text(output.stdout.decode())
    counts = Counter(map(normalise_text, cells))
    assert [cell for cell, count in counts.items() if printed.count(cell) < count] == []
    assert patient_count > 25  # the screen shows 25
    assert page_width <= PAPER_WIDTH  # or Chromium shrinks the page, and then cuts it
    assert explanation_width > PAPER_WIDTH / 2


def test_svg_files_open_with_all_text_inside_them(trial_evaluation, open_report):
    page = open_report(trial_evaluation)
    for name, content in list(Report(trial_evaluation).render_files().items())[1:]:
        overlaps = page.evaluate(
            """(content) => {
              const root = new DOMParser().parseFromString(content, "image/svg+xml").firstChild;
              document.body.replaceChildren(root);
              const { left, right, bottom } = root.getBoundingClientRect();
              const texts = [...root.querySelectorAll("text")];
              const boxes = texts.map((text) => text.getBoundingClientRect());
              const intersects = (a, b) => a !== b && a.left < b.right && b.left < a.right
                && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
              const isMisplaced = (box) => box.left < left || box.right > right
                || box.bottom > bottom || boxes.some((other) => intersects(box, other));
              return texts.filter((_, i) => isMisplaced(boxes[i])).map((text) => text.textContent);
            }""",
            content,
        )
        assert overlaps == [], name
