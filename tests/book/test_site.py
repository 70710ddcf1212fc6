"""The book, built from a wheel outside the checkout and read in a browser."""

import os
import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import jupytext
import nbformat
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

from flowps import CoreMarkers, FloWPSClassifier, load_cohort
from flowps.book.notebook import execute_notebook, read_pair
from flowps.book.site import build_site
from flowps.cli import app
from flowps.errors import InputError
from flowps.present import table

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "notebooks").glob("*.py"))
FIND_UNREADABLE_CELLS = Path(__file__).with_name("find_unreadable_cells.js").read_text("utf-8")


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_pair_is_synchronised_and_validates_parameters(script):
    pair = [jupytext.read(path).cells for path in (script, script.with_suffix(".ipynb"))]
    text, notebook = (
        [(c.cell_type, c.source, c.metadata.get("tags", [])) for c in cells] for cells in pair
    )
    assert text == notebook
    [index] = [index for index, (*_, tags) in enumerate(text) if "parameters" in tags]
    assert "validate_parameters(globals())" in text[index + 1][1]
    assert not any(cell.get("outputs") for cell in pair[1])


def test_error_names_failing_cell():
    cells = [nbformat.v4.new_code_cell(source) for source in ("x = 0", "1 / x")]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    with pytest.raises(InputError, match=r"(?s)page.ipynb failed in code cell 2.*ZeroDivision"):
        execute_notebook(notebook, "page.ipynb", {})


def test_unknown_parameter_is_rejected(tmp_path):
    with pytest.raises(InputError, match="cohrts"):
        build_site(tmp_path, {"cohrts": "vdv", "seed": 1})
    assert not list(tmp_path.iterdir())


def test_parameter_is_parsed_as_literal_or_text(monkeypatch):
    received = {}
    monkeypatch.setattr(
        "flowps.book.site.build_site",
        lambda out, parameters, **_: received.update(parameters) or out,
    )
    app(["book", "-p", "cohorts=vdv,chop", "-p", "seed=3"], standalone_mode=False)
    assert (received["cohorts"], received["seed"]) == ("vdv,chop", 3)


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({}, 2), ({"jobs": 4}, 4), ({"cohorts": "vdv"}, -1), ({"profile": "full"}, -1)],
)
def test_default_notebooks_share_the_cores(parameters, expected, tmp_path, monkeypatch):
    def raise_job_count(notebooks, applicable, *_):
        raise RuntimeError(applicable["x"]["jobs"])

    notebook = read_pair(ROOT / "notebooks" / "01_datasets.py")
    monkeypatch.setattr("flowps.book.site.read_chapters", lambda: {"x": notebook})
    monkeypatch.setattr("flowps.book.site.cpu_count", lambda: 3)
    monkeypatch.setattr("flowps.book.site._build_pages", raise_job_count)
    with pytest.raises(RuntimeError, match=f"^{expected}$"):
        build_site(tmp_path, {"jobs": -1} | parameters)


def test_unrelated_html_directory_is_not_replaced(tmp_path):
    (tmp_path / "html").mkdir()
    (tmp_path / "html" / "notes.txt").touch()
    with pytest.raises(InputError, match="Choose another"):
        build_site(tmp_path, {})


def get_modification_times(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path: path.stat().st_mtime_ns for path in paths if "__pycache__" not in path.parts}


def share_compiled_kernels(target):
    """Let the wheel use the checkout's cache of the learners' kernels. It compiles the rest."""
    source, installed = (root / "flowps" / "_engine" / "kernels" for root in (ROOT, target))
    for path in installed.glob("*.py"):
        assert path.read_bytes() == (source / path.name).read_bytes()
        shutil.copystat(source / path.name, path)  # numba's cache checks the modification time
    (source / "__pycache__").mkdir(exist_ok=True)
    (installed / "__pycache__").symlink_to(source / "__pycache__")


@pytest.fixture(scope="module")
def run_installed(tmp_path_factory):
    """Return a function that runs `flowps` or `papermill` from a wheel, which must not change."""
    directory = tmp_path_factory.mktemp("wheel")
    hatch = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory]
    subprocess.run(hatch, cwd=ROOT, check=True)
    [wheel], target = directory.glob("*.whl"), directory / "site-packages"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index", "--no-compile"]
    subprocess.run([*pip, "--target", target, wheel], check=True)
    share_compiled_kernels(target)
    initial_files, environment = (
        get_modification_times(target),
        os.environ | {"PYTHONPATH": str(target)},
    )
    import_code = "import flowps, flowps_book; print(flowps.__file__, flowps_book.__file__)"
    module_paths = subprocess.check_output(
        [sys.executable, "-c", import_code], cwd=directory, env=environment, text=True
    )
    assert module_paths.count(str(target)) == 2, "the checkout would run in place of the wheel"

    def run_program(program, *arguments):
        start = [target / "bin" / program] if program == "flowps" else ["-m", program]
        command = [sys.executable, *start, *arguments]
        subprocess.run(command, cwd=directory, env=environment, check=True)
        assert get_modification_times(target) == initial_files
        return directory

    return run_program


@pytest.fixture(scope="module")
def site(run_installed):
    return run_installed("flowps", "book", "--profile", "smoke") / "_build" / "html"


def test_wheel_writes_report(run_installed, tmp_path):
    table_path = tmp_path / "strong.csv"
    y = np.arange(60) % 2
    values = np.random.default_rng(0).normal(8, size=(60, 50)) + 2 * np.outer(y, np.arange(50) < 9)
    frame = pd.DataFrame(values).add_prefix("gene").add_prefix("p", axis=0)
    frame.assign(response=y).to_csv(table_path, index_label="sample")
    directory = run_installed(
        "flowps", "evaluate", table_path, "--out", "results", "--learner", "gene-score"
    )
    report = (directory / "results" / "report.html").read_text("utf-8")
    assert "The outcome can be predicted better than chance" in report
    assert "no clear evidence that the outcome can be predicted" not in report


def test_pages_contain_no_build_artefacts(site):
    for path in site.rglob("*.html"):
        page = path.read_text("utf-8").replace("nan</span>", "")  # np.nan in highlighted code
        page = page.replace('content: "Warning: "', "")  # the report's style sheet
        artefacts = [str(ROOT), str(site.parents[1]), "site-packages", "it/s]", "Warning:", "nan<"]
        artefacts += ["The record is out of date.", ">-0.00<", ">-0.000<", "# Parameters"]
        assert not [text for text in artefacts if text in page], path


class CacheableFileHandler(SimpleHTTPRequestHandler):
    """Serve files silently, and let the browser reuse the theme's scripts between pages."""

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browse(site):
    """Open a page of the site in Chromium. No request may fail or leave the site."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium on the PATH")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(CacheableFileHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    base_url, errors = f"http://127.0.0.1:{server.server_port}/", []

    def record_external_request(request):
        if request.url.startswith("http") and not request.url.startswith(base_url):
            errors.append(request.url)

    with sync_playwright() as playwright:
        # Unlike `page.route`, this blocks other hosts without disabling the browser's cache.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(executable_path=chromium, args=[offline]).new_page()
        page.on("request", record_external_request)
        page.on("response", lambda response: response.ok or errors.append(response.url))
        page.on("pageerror", lambda error: errors.append(str(error)))

        def open_page(path, width=1280):
            page.goto("about:blank")  # or a change of fragment would load nothing
            errors.clear()
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(base_url + str(path), wait_until="networkidle")
            assert not errors, (path, errors)
            return page

        yield open_page
    server.shutdown()


def test_every_page_has_valid_links_and_readable_tables_on_mobile(site, browse):
    paths = [path.relative_to(site) for path in site.rglob("*.html") if "_static" not in path.parts]
    assert len(paths) > len(SCRIPTS)
    anchors, links = {}, set()
    for path in paths:
        page = browse(path, width=390)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
        assert not page.locator("article img:not([alt]), article img[alt='']").count(), path
        tables = page.eval_on_selector_all(
            "article figure:is(.flowps-table, .report-table)", "all => all.map(e => '#' + e.id)"
        )
        entries = page.eval_on_selector_all(".flowps-tables a", "all => all.map(a => a.hash)")
        assert entries == tables == list(dict.fromkeys(tables)), path
        assert page.evaluate(FIND_UNREADABLE_CELLS) == [], path
        anchors[f"/{path}"] = {"", *page.eval_on_selector_all("[id]", "all => all.map(e => e.id)")}
        links |= set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
    internal_links = [link for link in map(urlsplit, links) if link.hostname == "127.0.0.1"]
    assert not [
        link.path for link in internal_links if not (site / link.path.lstrip("/")).is_file()
    ]
    assert not [
        link[2::2] for link in internal_links if link.fragment not in anchors.get(link.path, {""})
    ]


def test_maths_is_rendered(browse):
    page = browse("notebooks/02_method.html")
    page.wait_for_selector("mjx-container[display]")
    assert not page.locator("mjx-merror").count()


@pytest.mark.parametrize(
    ("query", "target", "snippet"),
    [
        ("Liu2019", "cohort_guide.html#liu2019", "Melanoma"),
        ("aml_bull", "cohort_guide.html#aml-bull", "leukaemia"),
        ("TARGET-20", "cohort_guide.html#target-20", "Paediatric"),
        ("protocol", "glossary.html#protocol", "The rules"),
        ("core markers", "glossary.html#core-markers", "ranked by AUC"),
    ],
)
def test_search_ranks_the_definition_first(browse, query, target, snippet):
    first_result = browse(f"search.html?q={query}").locator("ul.search li").first
    assert first_result.locator("a").get_attribute("href") == target
    assert snippet in first_result.locator(".context").inner_text()


@pytest.mark.parametrize("query", ["seed", "CoreMarkers", "numpy"])
def test_search_snippets_contain_no_source_code(browse, query):
    page = browse(f"search.html?q={query}")
    page.wait_for_selector("ul.search li:has(a[href*='02_method']) .context")
    for snippet in page.locator(
        "ul.search li:has(a[href^='notebooks']) .context"
    ).all_inner_texts():
        assert not re.search(r"import \w+ as|from \S+ import|seed = |Show the code|&lt;", snippet)


def test_every_cohort_on_the_site_is_in_the_guide(site):
    guide = (site / "cohort_guide.html").read_text("utf-8")
    pattern = r"(?<![\w+/])(?:GSE\d+|TCGA-[A-Z]+|TARGET-\d+|[A-Z][A-Za-z]+20[012]\d)(?![\w+/])"
    for path in (site / "notebooks").glob("*.html"):
        text = re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))
        assert not {name for name in re.findall(pattern, text) if f"<h3>{name}<" not in guide}, path


def test_explorer_shows_the_selected_window(browse):
    from playwright.sync_api import expect

    cohort = load_cohort("vdv")
    X_train, X_test, y_train, _ = train_test_split(
        cohort.expression, cohort.outcome, test_size=18, stratify=cohort.outcome, random_state=0
    )
    genes, sample = (
        X_train.columns[CoreMarkers().fit(X_train, y_train).get_support()],
        X_test.index[3],
    )
    model = FloWPSClassifier(m_values=[13], k_values=[36]).fit(X_train[genes], y_train)
    expected = model.windows(X_test.loc[[sample], genes]).loc[0]

    explorer = browse("notebooks/02_method.html", width=390).frame_locator("#figure-m2 iframe")
    summary = explorer.get_by_text("FloWPS score:")
    expect(summary).to_contain_text("Window score:")
    explorer.get_by_role("combobox").select_option(label=sample)
    m_slider, k_slider = explorer.get_by_role("slider").all()
    m_slider.press("ArrowLeft")
    k_slider.press("ArrowRight")
    expect(summary).to_contain_text(f"Window score: {expected['score']:.3f}")
    expect(summary).to_contain_text(f"): {', '.join(expected['genes'])} Neighbours")
    assert summary.inner_text().endswith(f"): {', '.join(expected['neighbours'])}")
    k_slider.press("End")  # the longest text must fit too
    expect(summary).to_contain_text("(34 good, 26 poor)")
    assert summary.evaluate("element => element.getBoundingClientRect().bottom <= innerHeight")


def test_enlarged_figure_can_be_closed_in_dark_mode(browse):
    page = browse("notebooks/02_method.html", width=390)
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    image, close_button = page.locator("#figure-4 img"), page.locator(".flowps-zoom button")
    image.click()
    assert page.locator("dialog[open] img").bounding_box()["width"] > 800
    close_button.click(timeout=5000)  # fails if the image covers the button
    close_button.wait_for(state="detached")
    image.press("Enter")
    assert close_button.is_visible()
    page.keyboard.press("Enter", delay=100)
    close_button.wait_for(state="detached", timeout=5000)


@pytest.mark.parametrize("number", range(1, 7))
def test_paper_table_can_be_downloaded(site, browse, number):
    anchor = f"table-{number}"
    [path] = [p for p in site.rglob("*.html") if f'id="{anchor}"' in p.read_text("utf-8")]
    page = browse(path.relative_to(site))
    with page.expect_download() as download:
        page.locator(f"#{anchor} a[download]").click()
    text = Path(download.value.path()).read_text("utf-8-sig")
    assert re.search("published|paper", text)
    assert len(text.splitlines()) == 1 + page.locator(f"#{anchor} tbody tr").count()
    assert not re.search(r"\d/-?\d|\d \(.* to ", text), "numbers must have columns of their own"
    entry = page.locator(f".flowps-tables a[href='#{anchor}']").bounding_box()
    assert entry["x"] + entry["width"] <= 1280
    assert page.locator(f"#{anchor} .flowps-scroll").evaluate("e => e.scrollWidth <= e.clientWidth")
    assert page.locator(
        "nav.bd-links a", has_text=re.compile(rf"Tables? (\d and )?{number}")
    ).count()


def test_contents_entry_opens_its_table_on_mobile(browse):
    from playwright.sync_api import expect

    page = browse("notebooks/02_method.html", width=390)
    page.locator("button.secondary-toggle").last.click()
    page.locator(".flowps-tables").get_by_text("Table M1").click()
    expect(page.locator("#table-m1")).to_be_in_viewport()
    assert not page.locator("dialog[open]").count()


def test_wide_index_becomes_group_rows_on_mobile(browse):
    levels = [["GSE25066", "IMvigor210-bladder"], ["leave-one-out"], ["SVM", "BNB"]]
    index = pd.MultiIndex.from_product(levels, names=["cohort", "protocol", "learner"])
    columns = pd.MultiIndex.from_product([["plain", "FloWPS"], list("ABCDEFGH")])
    html = table(pd.DataFrame(-0.25, index, columns), "Table 1", "Synthetic values.").data
    page = browse("glossary.html", width=390)
    page.locator("article").evaluate(
        "(e, html) => { e.innerHTML = html; initialiseTables() }", html
    )
    page.wait_for_selector(".group-row")
    assert page.locator(".group-row").all_text_contents() == [
        "GSE25066 · leave-one-out",
        "IMvigor210-bladder · leave-one-out",
    ]
    assert page.evaluate(FIND_UNREADABLE_CELLS) == []
    page.locator(".flowps-scroll").evaluate("element => element.scrollLeft = 0")
    assert page.get_by_text("plain", exact=True).bounding_box()["x"] < 390
    page.set_viewport_size({"width": 1600, "height": 800})
    page.locator(".group-row").first.wait_for(state="hidden")


def test_every_chapter_links_its_notebook(site):
    for script in SCRIPTS:
        page = site / "notebooks" / f"{script.stem}.html"
        assert f'href="{script.stem}.ipynb"' in page.read_text("utf-8")
        downloadable_cells = jupytext.read(page.with_suffix(".ipynb")).cells
        assert [c.source for c in downloadable_cells] == [
            c.source for c in jupytext.read(script).cells
        ]


def test_downloaded_notebook_runs_outside_the_checkout(browse, run_installed, tmp_path):
    page = browse("notebooks/05_unbalanced_sets.html")
    with page.expect_download() as download:
        page.get_by_text("Download this notebook").click()
    download.value.save_as(downloaded_path := tmp_path / download.value.suggested_filename)
    run_installed(
        "papermill", downloaded_path, tmp_path / "executed.ipynb", "-p", "profile", "smoke"
    )
    outputs = [
        output
        for cell in jupytext.read(tmp_path / "executed.ipynb").cells
        for output in cell.get("outputs", [])
    ]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert re.search(r'(?s)id="table-3".*?ours, embedded', html)
