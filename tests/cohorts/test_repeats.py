"""Near-duplicates are detected, and unrelated samples are not."""

import numpy as np
import pandas as pd
import pytest

from flowps.cohorts.repeats import find_repeats, find_shared_patients


def make_cohort(sizes, genes=500, correlation=0.6, seed=0):
    """Return a table whose repeats have the given `correlation`, and the true sets."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(len(sizes)), sizes)
    patient_values = rng.normal(size=(len(sizes), genes))[patient]
    values = correlation**0.5 * patient_values + (1 - correlation) ** 0.5 * rng.normal(
        size=patient_values.shape
    )
    table = pd.DataFrame(values).rename(index="S{}".format, columns="G{}".format)
    return table, [list(table.index[patient == p]) for p, size in enumerate(sizes) if size > 1]


@pytest.mark.parametrize(
    ("sizes", "genes", "correlation"),
    [
        ([2] * 20, 500, 0.6),
        ([2] * 30, 3000, 0.2),
        ([2] * 14, 20, 0.95),
        ([3] * 12, 500, 0.6),
        ([6] * 12, 2000, 0.8),
        ([2, 3] + [1] * 50, 500, 0.6),
        ([2] * 15 + [1] * 30, 2000, 0.6),
        ([2] * 200, 100, 0.8),
    ],
)
def test_repeats_are_found(sizes, genes, correlation):
    table, sets = make_cohort(sizes, genes, correlation)
    assert find_repeats(table) == sets


def test_repeats_are_found_through_missing_values_batches_and_constant_genes():
    table, sets = make_cohort([2] * 20)
    rng = np.random.default_rng(1)
    table.iloc[::2] += rng.normal(0, 2, table.shape[1])
    table = table.mask(rng.random(table.shape) < 0.1).assign(constant=0.1, empty=np.nan)
    assert find_repeats(table) == sets


@pytest.mark.parametrize("subtypes", [1, 2, 4])
@pytest.mark.parametrize(("n", "genes"), [(10, 8), (14, 8), (40, 2), (24, 50), (60, 3000)])
def test_noise_and_subtypes_are_no_repeats(n, genes, subtypes):
    set_count = 0
    for seed in range(10):
        table = make_cohort([1] * n, genes, seed=seed)[0]
        centres = np.random.default_rng(seed + 100).normal(size=(subtypes, genes))
        set_count += len(find_repeats(table + centres[np.arange(n) % subtypes]))
    assert set_count <= 1


@pytest.mark.parametrize(("size", "n"), [(5, 45), (10, 100)])
def test_a_small_class_with_a_strong_signal_is_no_patient(size, n):
    table = make_cohort([1] * n, 3000)[0]
    table.iloc[:size, :1000] += 3
    assert find_repeats(table) == []


def test_only_repeats_that_the_patient_column_misses_are_named():
    table, sets = make_cohort([2] * 20, correlation=0.9)
    patients = pd.Series(np.r_[-1, 0, np.arange(2, 40) // 2], table.index)
    assert find_repeats(table, patients) == sets[:1]


def test_a_patient_in_two_tables_is_found_across_scales():
    table, sets = make_cohort([2] * 3 + [1] * 54)
    first, second = table.iloc[::2], (table.iloc[1::2, :99:-1] * 50 + np.arange(400))
    assert find_shared_patients([first, second]) == [[(0, one), (1, two)] for one, two in sets]
    assert find_shared_patients([first, second.add_prefix("other")]) == []


def test_a_cluster_that_spans_two_tables_is_no_shared_patient():
    table = make_cohort([4] + [1] * 76, correlation=0.9)[0]
    assert find_shared_patients([table.iloc[::2], table.iloc[1::2]]) == []


def test_weak_repeats_are_found_from_the_whole_cohort():
    table, sets = make_cohort([2] * 30, 500, 0.2)
    detected = [set(sample_ids) for sample_ids in find_repeats(table)]
    assert sum(any(set(pair) <= sample_ids for sample_ids in detected) for pair in sets) >= 26


def test_a_predictive_signal_is_not_taken_for_repeats():
    table, y = make_cohort([1] * 60)[0], np.arange(60) % 2
    table.iloc[:, :50] += y[:, None]
    assert find_repeats(table, y=y) == []
