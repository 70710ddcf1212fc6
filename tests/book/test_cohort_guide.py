"""The cohort guide, against the cohort lists and the records' provenance."""

import json
import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "book" / "cohort_guide.md").read_text("utf-8")
FIELDS_BY_COHORT = {
    name: dict(re.findall(r"^- \*\*(\w+):\*\* (\S.*)$", section, re.MULTILINE))
    for name, section in re.findall(r"^### (.+)\n([^#]*(?:#(?!#)[^#]*)*)", GUIDE, re.MULTILINE)
}


def read_cohort_list(name):
    return tomllib.loads((ROOT / "data" / f"{name}.toml").read_text("utf-8"))


def test_every_listed_cohort_has_disease_treatment_outcome_and_source():
    keys = [key for name in ("embedded", "catalogue", "extracts") for key in read_cohort_list(name)]
    assert not {key.partition("/")[0] for key in keys} - FIELDS_BY_COHORT.keys()
    for name, fields in FIELDS_BY_COHORT.items():
        assert list(fields) == ["Disease", "Treatment", "Outcome", "Source"], name


def test_source_names_the_origin_of_every_recorded_input():
    origins = {
        (entry["cohort"], entry["origin"].partition(",")[0])
        for path in ROOT.glob("data/results/*/provenance.json")
        for table in json.loads(path.read_text("utf-8"))["tables"].values()
        for entry in table["inputs"]
    }
    assert len(origins) > 30
    for name, origin in origins:
        assert origin in FIELDS_BY_COHORT[name]["Source"], name


def test_horizons_and_preselection_match_the_cohort_lists():
    for name, entry in read_cohort_list("embedded").items():
        assert f"within {entry['horizon']} {entry['unit']}" in FIELDS_BY_COHORT[name]["Outcome"]
    for key, entry in read_cohort_list("extracts").items():
        source = FIELDS_BY_COHORT[key.partition("/")[0]]["Source"].replace("`", "")
        assert entry["origin"] in source, key
        assert f"{entry['origin']} (preselected)" in source or not entry["preselected"], key
