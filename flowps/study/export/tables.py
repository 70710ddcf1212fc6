"""The tables of an export. They hold every number that ``score.R`` reads."""

import numpy as np
import pandas as pd

from flowps.cohorts.counts import AS_GIVEN, expects_high_counts
from flowps.cohorts.reader import names
from flowps.study.evaluation.clinical import ClinicalModel
from flowps.study.model.schema import ModelSchema
from flowps.study.model.scorers import Linear


def build_tables(model: ModelSchema) -> dict[str, pd.DataFrame]:
    """Build the tables by file name. Only the fields that are named here leave the model."""
    tables = {"weights.csv": _tabulate_weights(model), "settings.csv": _tabulate_settings(model)}
    if mean_cpm := (model.normalisation or {}).get("genes"):
        genes = (model.normalisation or {}).get("reference_genes", [])
        table = pd.DataFrame(mean_cpm.items(), columns=["gene", "mean_cpm"])
        tables["normalisation.csv"] = table.assign(reference=table["gene"].isin(genes).astype(int))
    if model.clinical:
        tables["clinical.csv"] = _tabulate_clinical_terms(model.clinical)
    return tables


def _tabulate_weights(model: ModelSchema) -> pd.DataFrame:
    table = model.scorer.build_gene_table(model.genes).rename_axis("gene").reset_index()
    sd = np.array(model.scale.sd)
    # The mean of a gene without a standard deviation can be one patient's value.
    columns = {"training_mean": np.where(sd > 0, model.scale.mean, 0), "training_sd": sd}
    if isinstance(model.scorer, Linear):
        columns |= {f"weight_{i}": np.array(row) for i, row in enumerate(model.scorer.weights, 1)}
    table = table.join(pd.DataFrame(columns))
    return table.sort_values("weight", key=abs, ascending=False, kind="stable", ignore_index=True)


def _tabulate_settings(model: ModelSchema) -> pd.DataFrame:
    normalisation = model.normalisation or {"method": AS_GIVEN}
    settings = {
        "scorer": type(model.scorer).__name__,
        "normalisation": normalisation["method"],
        "prior": normalisation.get("prior", 1),
        "from_log": int(normalisation.get("from_log", False)),
        "expects_high_counts": int("genes" in normalisation and expects_high_counts(normalisation)),
        "has_covariates": int(model.clinical is not None),
        "needs_reference": int(model.normalisation is None),
        "missing_pattern": names.MISSING,
    }
    if isinstance(model.scorer, Linear):
        settings |= {f"intercept_{i}": x for i, x in enumerate(model.scorer.intercepts, 1)}
    return pd.DataFrame(settings.items(), columns=["name", "value"], dtype=object)


def _tabulate_clinical_terms(clinical: ClinicalModel) -> pd.DataFrame:
    rows: list[tuple] = [
        ("intercept", None, None, None, clinical.intercept),
        ("gene score", None, None, None, clinical.gene_weight),
    ]
    for term in clinical.terms:
        kind = "linear" if term.category is None else "category"
        rows.append((kind, term.covariate, term.category, term.mean, term.weight))
    for name, spline in clinical.splines.items():
        knots = zip(spline.knots, spline.log_odds, strict=True)
        rows += [("knot", name, None, knot, value) for knot, value in knots]
    return pd.DataFrame(rows, columns=["term", "covariate", "category", "value", "weight"])
