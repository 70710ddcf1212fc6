"""The figures of a report, and their standalone SVG files."""

from dataclasses import replace
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from study.report.html_tools import GENE, SITE, parse_figures

from flowps.errors import InputError
from flowps.formatting import format_interval
from flowps.study.report import Report, figures, list_figure_files
from flowps.study.report.charts import Axis, ForestPlot, ForestRow
from flowps.study.report.svg import estimate_text_width, wrap_text


def test_every_figure_is_a_self_contained_file(result):
    files = Report(result).render_files()
    assert len(files) - 1 == files.pop("report.html").count('class="report-figure"') > 2
    for content in files.values():
        root = fromstring(content)
        assert root.tag == "{http://www.w3.org/2000/svg}svg"
        assert root.findtext(".//{*}title").startswith(root.findtext(".//{*}text"))
        assert not any({"class", "style", "href"} & set(element.keys()) for element in root.iter())
    assert any(SITE in text for text in parse_figures(files)["components"])


def test_forest_plot_is_one_figure_with_its_labels(evaluation):
    texts = parse_figures(Report(evaluation).render_files())["accuracy"]
    assert {"</script> $known$", "AUC (95% CI)", "0.5"} <= set(texts)
    for row in evaluation.summary.itertuples():
        assert format_interval(row.auc, row.auc_low, row.auc_high, null=0.5) in texts


def test_optimistic_result_is_marked_in_the_file(evaluation):
    evaluation = replace(evaluation, settings=evaluation.settings | {"optimistic": True})
    texts = parse_figures(Report(evaluation).render_files())
    marked = {name for name in texts if "Optimistic" in " ".join(texts[name])}
    assert marked == texts.keys() - {"components"}


@given(st.text(max_size=40) | st.just(GENE))
def test_any_label_stays_text(label):
    drawing = ForestPlot(
        [ForestRow(label, label, (0.6, 0.5, 0.7))], Axis(label, null=0.5), ""
    ).draw()
    tags = {
        element.tag.partition("}")[2]
        for element in fromstring(drawing.render_file(*[label] * 3)).iter()
    }
    assert tags <= {"svg", "g", "title", "desc", "rect", "text", "line", "circle"}


@given(st.text("aW 東_", max_size=40))
def test_wrapped_lines_fit_and_keep_every_character(text):
    lines = wrap_text(text, 200)
    assert all(estimate_text_width(line) <= 200 for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


@given(st.floats(1e-3, 1e6))
def test_axis_has_a_few_distinct_round_labels(high):
    ticks = Axis("", 0, high).ticks
    assert 3 <= len(set(ticks.values())) == len(ticks) <= 7
    assert [float(label.replace(",", "")) for label in ticks.values()] == pytest.approx(list(ticks))


def test_roc_curve_matches_the_scores():
    y, scores = pd.Series([0, 1, 0, 1]), pd.Series([0.1, 0.2, 0.3, 0.4])
    [curve, _] = figures.plot_roc(y, {"model": scores}, pd.Series([0] * 4)).marks
    assert np.c_[curve.x, curve.y].tolist() == [[0, 0], [0, 0.5], [0.5, 0.5], [0.5, 1], [1, 1]]


def test_overwriting_removes_only_the_earlier_figures(trial_evaluation, validation, tmp_path):
    trial_evaluation.write(tmp_path)
    written = {f"figures/{path.name}" for path in (tmp_path / "figures").iterdir()}
    assert set(list_figure_files(tmp_path)) == written > {"figures/kaplan-meier-1.svg"}
    (tmp_path / "figures/mine.svg").write_text("<svg/>")
    trial_evaluation.write(tmp_path, report=False, overwrite=True)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]

    validation.write(output_directory := tmp_path / "validation")
    assert (
        len(list_figure_files(output_directory)) == len([*output_directory.glob("figures/*")]) == 5
    )


def test_no_file_is_written_if_a_figure_cannot_be(evaluation, tmp_path):
    (tmp_path / "figures").write_text("a file")
    with pytest.raises(InputError):
        evaluation.write(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["figures"]
