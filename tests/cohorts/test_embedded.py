import numpy as np

from flowps.cohorts import EMBEDDED, load_cohort


def test_embedded_cohorts_have_their_documented_classes():
    counts = {name: tuple(np.bincount(load_cohort(name).y)) for name in EMBEDDED}
    assert list(counts.values()) == [
        *[(34, 44), (84, 86), (55, 121), (112, 115), (48, 232)],
        *[(54, 50), (25, 44), (29, 64), (36, 77)],
    ]


def test_equalising_keeps_all_of_the_smaller_class():
    cohort = load_cohort("gse1992")
    first, again, other = (cohort.equalised(seed).outcome for seed in (0, 0, 1))
    assert first.value_counts().tolist() == [25, 25]
    assert set(cohort.outcome.index[cohort.y == 0]) <= set(first.index)
    assert first.equals(again)
    assert set(first.index) != set(other.index)
