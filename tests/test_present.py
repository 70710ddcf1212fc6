"""The HTML of tables and figures, and their downloads."""

import base64
import io
import re
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import pandas as pd

from flowps.present import figure, table


def test_interval_is_one_cell_in_html_and_three_columns_in_csv():
    columns = {"gain": [0.044, -0.0001], "gain low": [-0.043, None], "gain high": [0.131, None]}
    frame = pd.DataFrame(columns, pd.Index(["<b>", "RF"], name="learner"))
    html = table(frame, "Table 1", "Gains.", digits=3, signed=["gain"]).data
    assert ">+0.044 (-0.043 to +0.131)<" in html
    assert ">0.000<" in html
    assert "<b>" not in html
    download = base64.b64decode(re.search(r'text/csv;base64,([^"]*)', html)[1])
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(download)), frame.reset_index())


def test_bound_near_the_null_value_keeps_its_side():
    columns = {"gain": [-0.03], "gain low": [-0.06], "gain high": [-0.0009]}
    columns |= {"AUC": [0.6], "AUC low": [0.5031], "AUC high": [0.7]}
    html = table(pd.DataFrame(columns), "Table 1", "Gains.", signed=["gain"]).data
    assert ">-0.03 (-0.06 to -0.001)<" in html
    assert ">0.60 (0.503 to 0.70)<" in html


def test_figure_has_a_vector_download_with_real_text():
    drawing, ax = plt.subplots()
    ax.set_xlabel("Dose <mg>")
    html = figure(drawing, "Figure 1", "Doses & effects.", alt="Empty axes").data
    content = re.search(r'download="figure-1.svg" href="data:image/svg\+xml;base64,([^"]*)', html)
    texts = set(ElementTree.fromstring(base64.b64decode(content[1])).itertext())
    assert {"Dose <mg>", "Figure 1. Doses & effects."} <= texts
