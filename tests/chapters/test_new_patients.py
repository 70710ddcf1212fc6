"""The chapter on new patients."""

import pytest
from chapters.tools import run_chapter


def test_subgroup_reference_changes_calls_but_not_ranking():
    page = run_chapter("31_new_patients", {"columns=[], repeats=20": "columns=[], repeats=3"})
    assert "out of date" not in page.prose
    assert next(iter(page.items)) == "Table N1"
    assert "GSE25055, GSE25065" in page.get_caption("Table N1")
    live_rows = page.read_table("Table N3").query("run == 'just computed'")
    live_rows = live_rows.set_index(["Sampled from", "Size"])
    full, subgroup = live_rows.loc["All patients"].iloc[-1], live_rows.loc["Only outcome 0", 30]
    assert full["Calls changed"] == 0
    assert subgroup["Calls changed"] > 0.05
    assert subgroup["Mean probability"] > full["Mean probability"]
    assert subgroup["AUC"] == pytest.approx(full["AUC"], abs=0.03)
