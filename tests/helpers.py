"""Synthetic cohorts, and a literal implementation of the method as an oracle for the kernels."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler


def make_synthetic_data(n=60, n_genes=8, effect=0.8, seed=0, positive_interval=2):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % positive_interval == 0).astype(int)
    X = rng.normal(7, 1, (n, n_genes))
    X[:, :8] += effect * y[:, None]
    return X, y


def make_synthetic_table(n=40, n_genes=60, **options):
    X, y = make_synthetic_data(n, n_genes, **options)
    index = pd.Index([f"{i:03}" for i in range(n)], name="sample")
    table = pd.DataFrame(X.round(4), index).add_prefix("G")
    table.insert(0, "response", np.where(y, "R", "NR"))
    return table


@st.composite
def draw_degenerate_cohort(draw, min_sample_count=7):
    """Draw few distinct values, so that ties, duplicates and constant genes are common."""
    n, n_genes = draw(st.integers(min_sample_count, 14)), draw(st.integers(1, 4))
    X = draw(arrays(float, (n, n_genes), elements=st.integers(0, 4).map(float)))
    y = draw(arrays(int, n, elements=st.integers(0, 1)))
    y[:2] = 0, 1
    return X, y


def compute_reference_score(X, y, query, estimator, m, k):
    kept = ((query < X).sum(axis=0) >= m) & ((query > X).sum(axis=0) >= m)
    if not kept.any():
        return np.nan
    rows = np.argsort(((X - query)[:, kept] ** 2).sum(axis=1), kind="stable")[:k]
    if len(set(y[rows])) == 1:
        return y[rows[0]]
    scaler = StandardScaler().fit(X[rows][:, kept])
    model = clone(estimator).fit(scaler.transform(X[rows][:, kept]), y[rows])
    point = scaler.transform(query[None, kept])
    if hasattr(model, "predict_proba"):
        return model.predict_proba(point)[0, 1]
    return model.predict(point)[0]


def compute_reference_lattice(X, y, estimator, ms, ks):
    def score_cell(m, k, i):
        return compute_reference_score(np.delete(X, i, 0), np.delete(y, i), X[i], estimator, m, k)

    return np.array([[[score_cell(m, k, i) for i in range(len(y))] for k in ks] for m in ms], float)
