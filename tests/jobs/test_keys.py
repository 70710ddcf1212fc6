"""A cache hit always equals a fresh run."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import BernoulliNB

import flowps
from flowps._digest import UncacheableError, trust_new_imports
from flowps.jobs import keys
from flowps.learners import DEFAULTS, make_learner

PREAMBLE = """
import importlib, multiprocessing, shutil
from functools import partial
from pathlib import Path
from flowps.jobs import Runner
def run(function, jobs=1):
    runner = Runner(jobs, cache=Path("cache"), progress=False)
    print(*set(runner.map([partial(function, 0), partial(function, False)])))
def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))
def force_workers():
    multiprocessing.active_children = lambda: ["a started worker"]
"""
#: A package that stands in for the project's, and one of the user's with a similar name.
PROJECT, USER = "flowps_book", "flowps_analysis"


@pytest.fixture
def run_script(tmp_path):
    """Run code in a new process, as a notebook kernel would, and return the words it prints."""

    def run(code):
        command = [sys.executable, "-B", "-c", PREAMBLE + dedent(code)]
        paths = [tmp_path, tmp_path / "site-packages", Path(flowps.__file__).parents[1]]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def write_package(directory, lazy=False):
    directory.mkdir(parents=True)
    (directory / "__init__.py").touch()
    (directory / "inner.py").write_text("STEP = 1\ndef step():\n    return STEP\n")
    statement = "from .inner import step\n"
    job = f"def job(x):\n    {statement if lazy else 'pass'}\n    return x + step()\n"
    (directory / "outer.py").write_text(job if lazy else statement + job)


def count_entries(tmp_path):
    return len(list(tmp_path.glob("cache/*/*.gz")))


def compute_key(job):
    digest, modules = keys.hash_job(job, {})
    return digest, keys.CodeHasher().hash_modules(modules)


@pytest.mark.parametrize("lazy", [False, True])
def test_an_edit_after_import_is_never_cached_as_the_new_code(lazy, run_script, tmp_path):
    write_package(tmp_path / PROJECT, lazy)
    start = f"from {PROJECT}.outer import job; "
    edit = f"edit('{PROJECT}/inner.py', "
    assert run_script(start + f"run(job); {edit}'1', '22'); run(job)") == ["1", "1"]
    assert run_script(start + f"{edit}'22', '333'); run(job)") == ["333" if lazy else "22"]
    assert run_script(start + "run(job)") == ["333"]
    assert count_entries(tmp_path) == 4


def test_an_edit_between_hashing_and_a_lazy_import_is_not_cached(run_script, tmp_path):
    write_package(tmp_path / PROJECT, lazy=True)
    assert run_script(f"""
        from {PROJECT}.outer import job
        editor = lambda: edit('{PROJECT}/inner.py', '1', '22')
        print(*Runner(1, cache=Path("cache")).map([partial(editor), partial(job, 0)]))
    """) == ["None", "22"]
    assert count_entries(tmp_path) == 0


@pytest.mark.parametrize("package", [PROJECT, USER])
def test_results_follow_monkeypatching_and_reloads(package, run_script, tmp_path):
    write_package(tmp_path / package)
    assert run_script(f"""
        from {package} import inner, outer
        inner.STEP = 4
        run(outer.job)
        inner.STEP = 1
        run(outer.job)
        inner.STEP = 5
        run(outer.job)
        edit('{package}/inner.py', 'return STEP', 'return 70')
        importlib.reload(inner)
        run(outer.job)
        importlib.reload(outer)
        run(outer.job)
    """) == ["4", "1", "5", "1", "70"]
    assert run_script(f"from {package} import outer; run(outer.job)") == ["70"]
    assert count_entries(tmp_path) == (4 if package == PROJECT else 0)


@pytest.mark.parametrize("package", [PROJECT, USER])
def test_workers_compute_what_this_process_would(package, run_script, tmp_path):
    write_package(tmp_path / package)
    assert run_script(f"""
        from {package} import inner, outer
        run(outer.job)
        shutil.rmtree("cache", ignore_errors=True)
        force_workers()
        edit('{package}/inner.py', '1', '22')
        run(outer.job, jobs=2)
        inner.STEP = 5
        run(outer.job, jobs=2)
    """) == ["1", "1", "5"]


def test_a_user_module_that_reads_a_file_is_not_cached(run_script, tmp_path):
    (tmp_path / f"{USER}.py").write_text("def job(x):\n    return open('genes').read()\n")
    assert run_script(f"""
        from {USER} import job
        for text in "12":
            Path("genes").write_text(text)
            run(job)
    """) == ["1", "2"]
    assert count_entries(tmp_path) == 0


def test_a_reinstalled_library_gets_new_keys(run_script, tmp_path):
    write_package(tmp_path / "site-packages" / "estimators")
    start = "from estimators.outer import job; "
    reinstall = "edit('site-packages/estimators/inner.py', "
    assert run_script(start + f"run(job); {reinstall}'1', '22')") == ["1"]
    assert run_script(start + f"{reinstall}'22', '333'); run(job)") == ["22"]
    assert run_script(start + "run(job)") == ["333"]
    assert count_entries(tmp_path) == 4


def test_a_kernel_is_recompiled_after_an_edit_during_its_import(run_script, tmp_path):
    write_package(directory := tmp_path / PROJECT)
    (directory / "kernel.py").write_text(
        "from flowps._engine.compiled import cached_jit\nfrom .inner import STEP\n"
        "@cached_jit\ndef step():\n    return STEP\n"
    )
    show = f"from {PROJECT}.kernel import step; print(step())"
    edit = f"import {PROJECT}.inner; edit('{PROJECT}/inner.py', '1', '22'); "
    assert run_script(edit + show) + run_script(show) == ["1", "22"]


class UserEstimator(BernoulliNB):
    pass


def get_first(values):
    return values[0]


@pytest.mark.parametrize(
    "value",
    [
        UserEstimator(),
        UserEstimator().fit,
        get_first,
        lambda: 0,
        BernoulliNB(alpha={"nested": [get_first]}),
        np.array([get_first]),
        Path("genes.txt"),
        (number for number in range(3)),
    ],
)
def test_user_code_paths_and_unpicklable_values_have_no_key(value):
    with pytest.raises(UncacheableError):
        compute_key(partial(repr, value))


@pytest.mark.parametrize(
    "patch",
    [
        lambda patch: patch.setitem(DEFAULTS, "svm", BernoulliNB()),
        lambda patch: patch.setattr(DEFAULTS["bnb"], "alpha", 7),
        lambda patch: patch.setattr("flowps.markers.MIN_MARKERS", 7),
        lambda patch: patch.setattr(flowps.CoreMarkers, "fit", get_first),
        lambda patch: patch.setattr(flowps.CoreMarkers, "transform", get_first),
        lambda patch: patch.setattr(BernoulliNB, "fit", get_first),
    ],
)
def test_monkeypatched_code_has_no_key(patch):
    job = partial(make_learner, "svm", flowps.CoreMarkers(), BernoulliNB())
    key = compute_key(job)
    with pytest.MonkeyPatch.context() as monkeypatch:
        patch(monkeypatch)
        with pytest.raises(UncacheableError):
            compute_key(job)
    assert compute_key(job) == key


def test_trusting_new_imports_still_detects_an_earlier_monkeypatch(monkeypatch):
    monkeypatch.setattr("flowps.markers.MIN_MARKERS", 6)
    with trust_new_imports(), pytest.raises(UncacheableError, match="MIN_MARKERS"):
        keys.CodeHasher().hash_modules(frozenset(["flowps.markers"]))


def test_a_trusted_module_has_the_key_of_a_compared_one(run_script, tmp_path):
    write_package(tmp_path / PROJECT)
    trusted, compared, edited = run_script(f"""
        from flowps._digest import trust_new_imports
        from flowps.jobs.keys import CodeHasher
        def print_digest():
            print(CodeHasher().hash_modules(frozenset(["{PROJECT}.outer"])))
        with trust_new_imports():
            import {PROJECT}.outer
            print_digest()
        print_digest()
        edit("{PROJECT}/inner.py", "STEP = 1", "STEP = 20")
        importlib.reload({PROJECT}.inner), importlib.reload({PROJECT}.outer)
        print_digest()
    """)
    assert trusted == compared != edited


def test_keys_depend_on_data_settings_and_library_versions(monkeypatch):
    X = np.random.default_rng(0).normal(size=(8, 8))
    changed, frame = X.copy(), pd.DataFrame(X)
    changed[5, 5] += 1e-9
    values = [X, changed, X.T, X[:, ::2], X.view(int), frame, frame.add_prefix("g"), 1, 1.0, "1"]
    values += [X.astype(object), np.ma.masked_less(X, 0), {"a", "b"}, {"a", "c"}, ["a", "b"]]
    jobs = [partial(BernoulliNB(alpha=alpha).fit, value) for value in values for alpha in (1, 2)]
    original_keys = set(map(compute_key, jobs))
    assert len(original_keys) == len(jobs)
    assert compute_key(partial(np.dot, X, X)) == compute_key(partial(np.dot, X.copy(), X.copy()))
    monkeypatch.setattr("sklearn.__version__", "0.1")
    assert compute_key(jobs[0]) not in original_keys


def test_a_shared_matrix_is_hashed_once():
    X, array_digests = np.ones((3, 3)), {}
    for axis in (0, 1):
        keys.hash_job(partial(np.sum, X, axis), array_digests)
    assert list(array_digests) == [id(X)]


def test_every_project_module_matches_its_source(run_script):
    """A global that changes after import would silently turn the cache off."""
    [digest] = run_script(f"""
        import sys
        sys.path.append({str(Path(flowps.__file__).parents[1] / "notebooks")!r})
        from flowps._digest import list_submodules
        from flowps.jobs.keys import CodeHasher
        modules = list_submodules("flowps") | list_submodules("flowps_book")
        modules = frozenset(name for name in modules if not name.endswith("__main__"))
        for name in modules:
            importlib.import_module(name)
        print(CodeHasher().hash_modules(modules))
    """)
    assert len(digest) == 32


def test_only_a_change_to_the_method_discards_results(run_script, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(flowps.__file__).parent, tmp_path / "flowps", ignore=ignored)
    first, *unchanged, last = run_script("""
        from flowps.jobs.keys import CodeHasher
        def show(file="__init__", old="", new=""):
            edit(f"flowps/{file}.py", old, new)
            print(CodeHasher().hash_modules(frozenset(["flowps.protocols"])))
        show()
        show("cli/cohorts", "cohorts", "studies")
        show("present", "import", "import os; import")
        show("_engine/window", '\"\"\"\\n\\n', ' More text.\"\"\"  # a comment\\n\\n')
        show("_engine/kernels/mlp", "0.999", "0.99")
    """)
    assert unchanged == [first] * 3
    assert last != first
