"""Executing a notebook, formatting it as a page, and caching it."""

import hashlib
import json
import subprocess
import sys
from types import SimpleNamespace

import jupytext
import nbformat
import pytest

from flowps.book import pages, site
from flowps.book.layout import format_page
from flowps.book.notebook import execute_notebook
from flowps.book.progress import BuildProgress
from flowps.book.records import RESULTS_DIRECTORY
from flowps.errors import InputError

LISTED_SCRIPT = '# %% tags=["parameters"]\nseed = 0\njobs = 1\ncohorts = None\n\n# %%\nseed'


def parse_notebook(text):
    notebook = jupytext.reads(text, "py:percent")
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def test_page_shows_experiment_and_parameters_once():
    source = parse_notebook(
        "# %% [markdown]\n# # Title\n\n"
        '# %% tags=["parameters"]\nseed = 0  # of the folds\ncohorts = None\n\n'
        "# %%\nsay = print\n\n# %%\nprint(seed)\n\n"
        '# %% tags=["experiment"]\nk = 3\n\n# %% tags=["remove-output", "custom"]\nk\n\n'
        '# %% tags=["custom"]\nsay(k)\n'
    )
    parameters = {"seed": 7, "cohorts": "vdv"}
    _, link, *code = format_page(execute_notebook(source, "x", parameters), "x", parameters).cells
    assert 'href="x.ipynb"' in link.source
    assert [(cell.source, cell.metadata.tags) for cell in code] == [
        ('seed = 7  # of the folds\ncohorts = "vdv"', ["parameters"]),
        ("say = print\n\nprint(seed)", ["hide-input"]),
        ("k = 3", ["experiment"]),
        ("k", ["remove-output", "custom"]),
        ("say(k)", ["custom", "remove-input"]),
    ]


@pytest.fixture
def build_page(tmp_path, monkeypatch):
    """Return a function that executes a listed notebook, and gives its output and cache status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLOWPS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pages, "ASSETS", tmp_path)
    for directory in ("notebooks", "book", "data"):
        (tmp_path / directory).mkdir()
    (tmp_path / "notebooks" / "x.py").write_text(LISTED_SCRIPT, newline="\n")
    checksum = hashlib.sha256(LISTED_SCRIPT.encode()).hexdigest()
    (tmp_path / "book" / "notebooks.sha256").write_text(f"{checksum}  notebooks/x.py\n")

    def build(script=LISTED_SCRIPT, **parameters):
        notebook = parse_notebook(script)
        page, status = pages.execute_with_cache(notebook, "x", parameters, pages.hash_project())
        return page.cells[-1].outputs[0].data["text/plain"], status.partition(" (")[0]

    return build


def test_listed_page_is_cached_until_an_input_changes(build_page, tmp_path):
    assert build_page(seed=1) == ("1", "executed")
    assert build_page(seed=1, jobs=2) == ("1", "cached")
    assert build_page(seed=2) == ("2", "executed")
    (tmp_path / "data" / "plan.toml").touch()
    assert build_page(seed=1) == ("1", "executed")


def test_page_with_unknown_inputs_is_never_cached(build_page, tmp_path):
    edited = LISTED_SCRIPT + " + int(open('table' + '.txt').read())"
    (tmp_path / "table.txt").write_text("1")
    assert build_page(edited) == ("1", "executed, not cached")
    (tmp_path / "table.txt").write_text("2")
    (tmp_path / "notebooks" / "x.py").write_text(edited)
    assert build_page(edited) == ("2", "executed, not cached")
    (tmp_path / "notebooks" / "x.py").write_text(LISTED_SCRIPT, newline="\n")
    assert build_page(cohorts="vdv,table.txt") == ("0", "executed, not cached")
    assert not (tmp_path / "cache" / "pages").exists()


def test_project_hash_covers_code_cohorts_and_records_but_no_notebook(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path / "cohorts"))
    monkeypatch.setattr(pages, "ASSETS", tmp_path)
    monkeypatch.setattr(pages, "find_spec", lambda _: SimpleNamespace(origin=tmp_path / "p/a.py"))
    hashes = [pages.hash_project()]
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "01_datasets.py").touch()
    assert pages.hash_project() == hashes[0]
    for file in ("cohorts/GSE1/samples.csv", "data/a.csv", "p/plots/bars.py", "p/html/page.html"):
        (tmp_path / file).parent.mkdir(parents=True)
        for content in ("1", "22"):
            (tmp_path / file).write_text(content)
            hashes.append(pages.hash_project())
    assert len(set(hashes)) == len(hashes)


def test_failing_notebook_stops_concurrent_notebook(monkeypatch):
    monkeypatch.setattr(pages, "_is_listed", lambda *_: False)
    notebooks = {
        "slow": parse_notebook("import time; time.sleep(3600)"),
        "broken": parse_notebook("1 / 0"),
    }
    with pytest.raises(InputError, match="broken failed"):
        site._build_pages(notebooks, {n: {} for n in notebooks}, 2, BuildProgress(notebooks), False)


def test_link_in_output_resolves_to_its_heading():
    notebook = parse_notebook("# %% [markdown]\n# ## The paper's claims\n\n# %%\nsay()")
    prose = {"text/markdown": "[claims](x.ipynb#the-papers-claims)"}
    notebook.cells[1].outputs = [nbformat.v4.new_output("display_data", prose)]
    heading, _, code = format_page(notebook, "x", {}).cells
    assert 'id="the-papers-claims"' in heading.source
    assert code.outputs[0].data["text/markdown"] == '<a href="x.html#the-papers-claims">claims</a>'


def test_stale_record_fails_only_an_unedited_checkout(tmp_path, monkeypatch):
    name = next(RESULTS_DIRECTORY.glob("benchmark/*.csv")).stem
    script = tmp_path / "notebooks" / "40_demo.py"
    script.parent.mkdir()
    script.write_text(
        "from flowps.book.records import recorded\n"
        f"def {name}(): pass\n"
        f"run = recorded('benchmark', {name})\n"
    )
    for module in ("site", "notebook"):
        monkeypatch.setattr(f"flowps.book.{module}.ASSETS", tmp_path)
    monkeypatch.setattr(pages, "_is_listed", lambda *_: False)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Add a notebook"]):
        subprocess.run(["git", *arguments], cwd=tmp_path, check=True, capture_output=True)

    def raise_with_output(directory, formatted_pages):
        [output] = formatted_pages["40_demo"].cells[0].outputs
        raise RuntimeError(output.data["text/markdown"])

    monkeypatch.setattr(site, "_write_sources", raise_with_output)
    with pytest.raises(InputError, match=rf"stale record.*--table {name}.*--allow-stale"):
        site.build_site(tmp_path / "out", {})
    with pytest.raises(RuntimeError, match="The record is out of date"):
        site.build_site(tmp_path / "out", {}, allow_stale=True)
    script.write_text(script.read_text().replace("pass", "return 1"))
    with pytest.raises(RuntimeError, match="The record is out of date"):
        site.build_site(tmp_path / "out", {})


def test_kernel_on_jupyter_path_is_ignored(tmp_path, monkeypatch):
    specification = tmp_path / "kernels" / "python3" / "kernel.json"
    specification.parent.mkdir(parents=True)
    specification.write_text(json.dumps({"argv": [sys.executable, "-c", ""], "language": "python"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    executed = execute_notebook(parse_notebook("import sys; print(sys.executable)"), "x", {})
    assert executed.cells[0].outputs[0].text.strip() == sys.executable


def test_kernel_has_the_current_environment_and_a_state_of_its_own(tmp_path, monkeypatch):
    notebook = parse_notebook(
        "import os, sys, numpy\n"
        "is_new = 'flowps' not in sys.modules\n"
        "import flowps\n"
        "print(os.environ['FLOWPS_CACHE'], os.getcwd(), is_new, numpy.random.rand(), sep='|')"
    )
    draws = set()
    for directory in (tmp_path, tmp_path.parent):
        monkeypatch.chdir(directory)
        monkeypatch.setenv("FLOWPS_CACHE", str(directory))
        *state, draw = execute_notebook(notebook, "x", {}).cells[0].outputs[0].text.split("|")
        assert state == [str(directory), str(directory), "True"]
        draws.add(draw)
    assert len(draws) == 2


def test_dead_kernel_is_reported():
    with pytest.raises(InputError, match="The kernel of x died"):
        execute_notebook(parse_notebook("import os; os._exit(1)"), "x", {})
