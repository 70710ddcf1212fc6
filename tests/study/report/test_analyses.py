"""The parts of a report on survival, treatment benefit, subgroups and panel size."""

import re
from dataclasses import replace

import numpy as np
import pytest
from study.report.html_tools import (
    ARM,
    decode_page,
    extract_text,
    make_trial_table,
    parse_downloads,
    parse_figures,
)

from flowps.formatting import format_interval, format_p_value
from flowps.study.analyses.subgroups import MISSING
from flowps.study.report import Report, analyses
from flowps.survival_models import estimate_kaplan_meier


def test_kaplan_meier_plot_has_steps_censoring_marks_and_numbers_at_risk():
    curve = estimate_kaplan_meier([1, 2, 3, 5], [1, 0, 1, 0])
    plot = analyses.plot_kaplan_meier({"all": curve}, "months", 5)
    _, line, censored = plot.marks
    assert np.interp([0.5, 2.9, 3.1], line.x, line.y).tolist() == [1, 0.75, 0.375]
    assert (censored.x.tolist(), censored.y.tolist()) == ([2, 5], [0.75, 0.375])
    assert list(plot.x.ticks) == [0, 1, 2, 3, 4, 5]
    assert plot.counts == {"all": [4, 4, 3, 2, 1, 1]}


def test_hazard_ratios_and_curves_are_shown(trial_evaluation):
    section = extract_text(trial_evaluation, "survival")
    for row in trial_evaluation.survival.itertuples():
        ratio = format_interval(row.hazard_ratio, row.low, row.high, null=1)
        assert f"{row.learner} {row.events} / 80 {ratio} {format_p_value(row.p)}" in section
    assert "Adjusted hazard ratio" in section
    assert "hazard ratio below 1" in section
    assert "Number at risk high score" in section


def test_interaction_is_shown_as_a_ratio_beside_the_effect_in_each_group(trial_evaluation):
    section = extract_text(trial_evaluation, "treatment")
    assert "Only randomised arms support a causal reading." in section
    for row in trial_evaluation.interaction.itertuples():
        assert format_interval(*np.exp([row.estimate, row.low, row.high]), null=1) in section
    texts = parse_figures(Report(trial_evaluation).render_files())
    for row in trial_evaluation.treatment_effects.dropna().itertuples():
        name = f"treatment-effect-{1 + (row.endpoint == 'os_months')}"
        assert format_interval(row.effect, row.low, row.high, null=1) in texts[name]
    assert texts["treatment-curves-1"].count(ARM) == 2


def test_subgroups_and_panel_sizes_are_shown(trial_evaluation):
    row = trial_evaluation.subgroups.query("value == 'III'").iloc[0]
    auc = format_interval(row.auc, row.auc_low, row.auc_high, null=0.5)
    assert f"III 30 {row.positives} {auc}" in extract_text(trial_evaluation, "subgroups")
    [row] = trial_evaluation.panel_curve.query("requested").itertuples()
    assert f"8-gene panel is {row.auc:.2f}" in extract_text(trial_evaluation, "panel")
    methods = extract_text(trial_evaluation, "methods")
    for phrase in ("at most 8", "Cox regression", "log-rank", "interaction", "subgroups of stage"):
        assert phrase in methods


def test_survival_evaluation_has_no_wording_of_two_classes(survival_evaluation):
    page = Report(survival_evaluation).render_page()
    assert not re.search(r"AUC|\bauc|(?i:sensitivity)|class means|\bnan\b", decode_page(page))
    assert "Number at risk high risk" in extract_text(survival_evaluation, "survival")
    downloads = parse_downloads(page)
    assert np.allclose(downloads["accuracy"]["c_index"], survival_evaluation.summary["c_index"])
    patients = downloads["patients"].set_index("sample")
    assert patients["time"].to_dict() == pytest.approx(make_trial_table()["os_months"].to_dict())


def test_survival_validation_states_the_time_of_its_probabilities(survival_validation):
    files = Report(survival_validation).render_files()
    assert not re.search(r"AUC|\bnan\b", decode_page(files["report.html"]))
    assert parse_figures(files)["calibration"][0] == "Calibration at os_months = 12"
    section = extract_text(survival_validation, "accuracy")
    assert "Positive means an event by 'os_months' = 12" in section
    brier = survival_validation.summary.set_index("measure").at["brier", "value"]
    assert f"lower is better {brier:.3f}" in section


@pytest.mark.parametrize("name", ["trial_evaluation", "survival_evaluation", "survival_validation"])
def test_no_ids_withholds_rare_labels_and_single_patients_times(name, request):
    result = request.getfixturevalue(name)
    assert "ZQ" in extract_text(result, "cohort")
    files = Report(result, ids=False).render_files()
    assert "ZQ" not in decode_page("".join(files.values()))
    assert "figures/kaplan-meier-1.svg" in files
    for table in parse_downloads(files["report.html"]).values():
        assert "time" not in table


def test_no_ids_withholds_small_groups_and_their_complements(trial_evaluation):
    subgroups = parse_downloads(Report(trial_evaluation, ids=False).render_page())["subgroups"]
    assert set(subgroups["patients"]) == {
        30
    }  # the 17 would give the results of the 3 by subtraction
    relabelled = trial_evaluation.subgroups.replace({"value": {"ZQ": MISSING}})
    page = Report(replace(trial_evaluation, subgroups=relabelled), ids=False).render_page()
    assert set(parse_downloads(page)["subgroups"]["patients"]) == {17, 30}
    changes = {
        name: table.assign(**{column: table[column].mask(table["group"] == "low", 4)})
        for name, column in [
            ("kaplan_meier", "patients"),
            ("treatment_curves", "patients"),
            ("treatment_effects", "control_patients"),
        ]
        for table in [getattr(trial_evaluation, name)]
    }
    files = Report(replace(trial_evaluation, **changes), ids=False).render_files()
    assert not [name for name in files if re.search("kaplan|treatment", name)]
    small_arm = replace(trial_evaluation, treatment_effects=changes["treatment_effects"])
    assert "Kaplan" not in extract_text(small_arm, "treatment", ids=False)
