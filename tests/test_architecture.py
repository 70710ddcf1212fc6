"""The import rules that import-linter cannot express."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

NOTEBOOKS_DIRECTORY = Path(__file__).parents[1] / "notebooks"


@pytest.fixture(scope="module")
def import_graph():
    return grimp.build_graph("flowps", "flowps_book", cache_dir=None)


def test_no_modules_form_an_import_cycle(import_graph):
    imports = {
        module: import_graph.find_modules_directly_imported_by(module)
        for module in import_graph.modules
    }
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)


@pytest.mark.parametrize(
    "path", sorted(NOTEBOOKS_DIRECTORY.glob("0*.py")), ids=lambda path: path.stem
)
def test_the_papers_notebooks_do_not_import_study(import_graph, path):
    imported = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            imported |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
    reachable = imported.union(
        *(import_graph.find_upstream_modules(name) for name in imported & import_graph.modules)
    )
    lazy_exports = {"flowps.evaluate", "flowps.fit", "flowps.validate", "flowps.Model"}
    assert "flowps.present" in reachable
    assert not [
        name for name in reachable if name.startswith("flowps.study") or name in lazy_exports
    ]
