"""The per-sample table."""

import numpy as np
from helpers import make_synthetic_table

from flowps.cohorts.read import read_cohort
from flowps.study.evaluation.patients import build_patient_table


def test_components_use_the_most_variable_genes_in_any_column():
    table = make_synthetic_table(20, 4100, effect=0)
    table.iloc[:10, 102:200:2] += 4
    first_component = build_patient_table(read_cohort(table).cohort)["pc1"]
    assert abs(np.corrcoef(first_component, np.arange(20) < 10)[0, 1]) > 0.9


def test_one_outlier_does_not_dominate_the_components():
    table = make_synthetic_table(100, 60, effect=0)
    table.iloc[0, 1:] -= 1000
    first_component = build_patient_table(read_cohort(table, log=False).cohort)["pc1"]
    assert abs(first_component[0]) < 0.4 * 1000 * np.sqrt(60)
