"""Synthetic cohorts for the report's tests, and parsers of its HTML."""

import base64
import io
import re
from html import unescape
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
from helpers import make_synthetic_table

from flowps.study.report import Report

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"
FAST_OPTIONS = {"learners": ["gene-score"], "jobs": 1}
GENE, SITE, COVARIATE = "<img src=x onerror=alert(1)>$a$", "東京 <b>&amp;", 'âge {{ 7*7 }} "x"'
ARM, LONG_NAME = "drug <&> ]]>", "Interferon_gamma_" + "W" * 45


def make_clinical_table(sample_count=60, seed=0, prefix="ZQ"):
    """Make a cohort with markup in its names. Every identifying text starts with `prefix`."""
    indices = np.arange(sample_count)
    table = make_synthetic_table(sample_count, effect=1.2, seed=seed)
    table = table.rename(columns={"G0": GENE, "G1": "=1+1"})
    table.index = pd.Index([f"{prefix}'{index:03}" for index in indices], name="sample")
    table["donor"] = [f"{prefix}-donor-{index // 4 * 2 + index % 2}" for index in indices]
    table["centre"] = np.where(indices // 4 % 2, SITE, "Zürich")
    table[COVARIATE] = np.random.default_rng(seed).integers(30, 80, sample_count)
    table.loc[table.index[-1], "response"] = None
    return table


def write_page(result, output_directory, **options):
    result.write(output_directory, overwrite=True, **options)
    return (output_directory / "report.html").read_text("utf-8")


def extract_text(result, part, **options):
    html = Report(result, **options).show(part).html.partition("</style>")[2]
    html = re.sub("(?s)<script>.*", "", html)
    html = re.sub("</?q>", "'", html)
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def parse_downloads(page):
    links = re.findall(r'download="(.*?)\.csv" href="data:text/csv;base64,(.*?)"', page)
    return {name: pd.read_csv(io.BytesIO(base64.b64decode(data))) for name, data in links}


def decode_page(page):
    """Return the page with its entities and embedded downloads decoded."""
    return unescape(re.sub('base64,(.*?)"', lambda data: base64.b64decode(data[1]).decode(), page))


def make_trial_table(sample_count=80, seed=0, prefix="ZQ"):
    """Make a trial with follow-up. Three patients share a control label and a rare ``stage``."""
    indices, rng = np.arange(sample_count), np.random.default_rng(seed)
    table = make_synthetic_table(sample_count, effect=1.2, seed=seed).add_prefix(prefix, axis=0)
    return table.assign(
        os_months=rng.exponential(5 * np.exp(3.0 * table["response"].eq("R"))).round(1) + 0.1,
        os_event=(rng.random(sample_count) < 0.8).astype(int),
        arm=np.select([indices < 3, indices // 2 % 2 == 0], [f"{prefix} arm", "placebo"], ARM),
        stage=np.select([indices < 3, indices < 20, indices < 50], [prefix, "I", LONG_NAME], "III"),
        age=rng.integers(30, 80, sample_count),
    )


def parse_figures(files):
    """Parse each SVG among a report's `files`, and return its texts by the file's stem."""
    return {
        Path(name).stem: [element.text for element in fromstring(content).iterfind(".//{*}text")]
        for name, content in files.items()
        if name.endswith(".svg")
    }
