"""The plan, pools, synthetic platform and figure of the chapter on pooling."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from flowps._io.files import ASSETS
from flowps.cohorts import Cohort
from flowps.cohorts.read import Reading, read_cohort
from flowps.cohorts.reader.genes import match_genes
from flowps.present import add_figure_legend
from flowps.study.dataset.pooling import STUDY, pool_readings

#: The cohorts, signatures, learners and goal, as they were fixed before the run.
PLAN = tomllib.loads((ASSETS / "data" / "across_plan.toml").read_text("utf-8"))


@dataclass(frozen=True)
class Pool:
    """Several studies, pooled as in `flowps evaluate`.

    Attributes
    ----------
    cohort : Cohort
        All patients, with the shared genes standardised within each study.
    unstandardised : ndarray of shape (n_samples, n_shared_genes)
        The values of the same patients and genes before standardisation.
    study_names : ndarray of shape (n_samples,)
        The name of each patient's study.
    studies : dict of str to Cohort
        Each study alone, with all its genes.
    """

    cohort: Cohort
    unstandardised: np.ndarray
    study_names: np.ndarray
    studies: dict[str, Cohort]


def read_as_table(cohort: Cohort) -> Reading:
    """Pass `cohort` through the reader, as `flowps evaluate` does with a table."""
    reading = read_cohort(cohort.expression, labels=cohort.outcome, genes_in="columns")
    return replace(reading, cohort=replace(reading.cohort, name=cohort.name))


def make_pool(readings: Iterable[Reading]) -> Pool:
    """Pool the studies in `readings`."""
    readings = list(readings)
    cohort, _ = pool_readings(readings)
    studies = {reading.cohort.name: reading.cohort for reading in readings}
    genes, matrices = list(cohort.expression.columns), []
    for study in studies.values():
        columns = match_genes(genes, study.expression.columns)
        matrices.append(study.expression[[columns[gene] for gene in genes]].to_numpy(float))
    return Pool(cohort, np.vstack(matrices), cohort.samples[STUDY].to_numpy(object), studies)


def simulate_platform(cohort: Cohort, seed: int) -> Cohort:
    """Simulate the measurement of `cohort` on another platform.

    In units of each gene's SD, its offset has SD 1 and its noise SD 0.5. Its scale factor is
    log-normal with sigma 0.4, except that one gene in ten fails and has a scale factor of 0.
    """
    rng, values = np.random.default_rng(seed), cohort.expression
    mean, std, gene_count = values.mean(), values.std(), values.shape[1]
    scales = rng.lognormal(0, 0.4, gene_count) * (rng.random(gene_count) > 0.1)
    errors = rng.normal(size=gene_count) + rng.normal(0, 0.5, values.shape)
    measured = mean + (values - mean) * scales + errors * std.to_numpy()
    return replace(cohort, name=f"{cohort.name} on a synthetic platform", expression=measured)


def plot_studies(aucs: pd.DataFrame, patient_counts: pd.Series) -> Figure:
    """Plot a row per study and a marker per column of `aucs`; a line joins the first two."""
    figure, ax = plt.subplots(figsize=(7, 1.3 + 0.3 * len(aucs)))
    positions = np.arange(len(aucs))
    ax.axvline(0.5, color="0.3", linewidth=1)
    ax.hlines(positions, aucs.iloc[:, 0], aucs.iloc[:, 1], color="0.6")
    for name, marker in zip(aucs, "osx|", strict=False):
        ax.plot(aucs[name], positions, marker, label=name, markersize=7, markeredgewidth=1.5)
    ax.set_yticks(positions, [f"{study} ({patient_counts[study]})" for study in aucs.index])
    ax.set(xlabel="AUC on the study's held-out patients", ylim=(len(aucs) - 0.4, -0.6))
    add_figure_legend(ax)
    return figure
