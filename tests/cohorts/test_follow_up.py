"""Events, follow-up times, the horizon and the censoring weights."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.duration.survfunc import SurvfuncRight

from flowps.cohorts import load_cohort
from flowps.cohorts.follow_up import (
    compute_censoring_weights,
    cut_at_horizon,
    read_survival,
    validate_complete_follow_up,
)
from flowps.cohorts.read import read_cohort
from flowps.errors import InputError

TIMES = pd.Series(["3", "12", "20", "5", "12", "30", None], list("abcdefg"), object, "months")


def make_events(yes="1", no="0", name="relapse"):
    return pd.Series([yes] * 3 + [no] * 4, TIMES.index, name=name)


def read_classes(events, times=TIMES, horizon=12, positive=None, negative=None, notes=None):
    samples, notes = pd.concat([times, events], axis=1), [] if notes is None else notes
    survival = read_survival(samples, times.name, events.name, positive, negative, notes)
    return cut_at_horizon(*survival, horizon, notes)


def simulate_cohort(sample_count, max_follow_up=30):
    """Return a table with a true risk of 0.33 at 24 months and uniform censoring."""
    rng = np.random.default_rng(0)
    event_times = rng.exponential(60, sample_count)
    censoring_times = rng.uniform(0, max_follow_up, sample_count)
    table = pd.DataFrame(rng.normal(size=(sample_count, 3)), columns=list("ABC"))
    times, events = np.minimum(event_times, censoring_times), event_times <= censoring_times
    return table.assign(time=times, event=events.astype(int)).add_prefix("P", axis=0)


@pytest.mark.parametrize(
    "coding",
    [
        (1, 0),
        ("1.0", "0.0"),
        (True, False),
        ("TRUE", "FALSE"),
        ("Dead", "Alive"),
        ("1:DECEASED", "0:LIVING"),
        ("Recurred/Progressed", "DiseaseFree"),
        ("relapse", "no relapse"),
        ("dead_of_disease", "alive_with_disease"),
        ("event", "censored"),
    ],
)
def test_class_1_had_the_event_by_the_horizon(coding):
    notes = []
    y, positive, negative, *_ = read_classes(make_events(*coding), notes=notes)
    assert y.to_dict() == {"a": 1, "b": 1, "c": 0, "e": 0, "f": 0}
    assert (positive, negative) == ("event by 12", "event-free at 12")
    assert f"{str(coding[0])!r} was taken as the event" in notes[0]
    assert "censoring before the horizon (1): 'd'" in notes[2]
    assert "no time or event (1): 'g'" in notes[3]


@pytest.mark.parametrize(
    "events",
    [
        make_events("2", "1"),
        make_events("1", "-1"),
        *[make_events("0", "1", name) for name in ("censored", "OSCNSR", "is_alive", "EventFree")],
    ],
)
def test_ambiguous_coding_needs_an_option(events):
    with pytest.raises(InputError, match="--positive"):
        read_classes(events)
    assert list(read_classes(events, positive=events["a"]).y) == [1, 1, 0, 0, 0]
    assert list(read_classes(events, negative=events["d"]).y) == [1, 1, 0, 0, 0]


def test_no_event_label_does_not_join_the_events():
    events = make_events("Relapse", "Censored").mask(TIMES.index == "e", "None")
    with pytest.raises(InputError, match=r"'None' may not belong.*--positive"):
        read_classes(events, negative="Censored")
    assert list(read_classes(events, positive="Relapse").y) == [1, 1, 0, 0, 0]


def test_label_with_longer_times_is_not_assumed_to_be_the_event():
    table = simulate_cohort(200, max_follow_up=300).rename(columns={"event": "flag"})
    table = table.assign(flag=(table["time"] > 40).astype(int))
    with pytest.raises(InputError, match=r"'flag' = '1' have much longer times.*--positive"):
        read_cohort(table, time="time", event="flag", horizon=24)


@pytest.mark.parametrize(
    ("label", "is_kept"),
    [("[Discrepancy]", False), ("UNK", False), ("missing", False), ("Lost to follow-up", True)],
)
def test_unknown_event_is_not_censoring(label, is_kept):
    events = make_events("Dead", "Alive").mask(TIMES.index == "e", label)  # followed to the horizon
    assert ("e" in read_classes(events, positive="Dead").y) is is_kept


@pytest.mark.parametrize(
    ("times", "horizon", "message"),
    [
        (TIMES, 365, "runs from 3 to 30"),
        (TIMES, 1, "no patient had the event"),
        (TIMES, float("nan"), "above 0"),
        (TIMES.replace("5", "-5"), 12, "sample 'd' has -5"),
        (TIMES.replace("5", "2020-01-05"), 12, "sample 'd' has '2020-01-05'"),
    ],
)
def test_invalid_times_are_refused(times, horizon, message):
    with pytest.raises(InputError, match=message):
        read_classes(make_events(), times, horizon)


def test_times_use_the_shared_number_parser():
    y = read_classes(make_events(), TIMES.replace({"20": "11,5", "30": "9999"})).y
    assert y.to_dict() == {"a": 1, "b": 1, "c": 1, "e": 0}


def test_death_times_do_not_replace_the_times_of_another_event():
    deaths = TIMES.where(TIMES.index.isin(["a", "f"]))
    samples = pd.DataFrame({"days_to_death": deaths, "days_to_last_followup": TIMES})
    samples["relapse"] = make_events()
    times, _ = read_survival(samples, "days_to_last_followup", "relapse", None, None, [])
    np.testing.assert_array_equal(times, TIMES.astype(float))


@pytest.mark.parametrize(
    ("events", "time"),
    [
        (make_events(), "time"),
        (make_events(name="status"), "futime"),
        (make_events("2", "1", "status"), "time"),
        (make_events(name="OS"), "OS.time"),
        (make_events(name="PFSevent"), "PFSmonths"),
        (make_events("1:DECEASED", "0:LIVING", "OS_STATUS"), "OS_MONTHS"),
        (make_events("Dead", "Alive", "outcome"), "Follow-up (years)"),
        (make_events("Relapse", "None", "first_event"), "efs_days"),
    ],
)
def test_event_with_early_censoring_needs_a_horizon(events, time):
    with pytest.raises(InputError, match=r"2 patients .* --horizon .* --drop"):
        validate_complete_follow_up(pd.DataFrame({time: TIMES, events.name: events}), events.name)


def test_early_censoring_is_detected_in_two_time_columns():
    is_dead = make_events() == "1"
    times = {"days_to_death": TIMES[is_dead], "days_to_last_followup": TIMES[~is_dead]}
    samples = pd.DataFrame(times).assign(vital_status=make_events("Dead", "Alive"))
    with pytest.raises(InputError, match="--horizon"):
        validate_complete_follow_up(samples, "vital_status")


@pytest.mark.parametrize(
    ("events", "columns"),
    [
        (make_events(name="response"), {"os_months": TIMES}),
        (make_events(name="er_status"), {"os_months": TIMES}),
        (make_events("R", "NR", "status"), {"os_months": TIMES}),
        (make_events(), {"age_years": TIMES, "time_point": TIMES}),
        (make_events(), {"time": [1, 2, 3, 4, 5, 6, 7], "os_months": TIMES}),
        (make_events(), {}),
    ],
)
def test_other_outcomes_and_complete_follow_up_pass(events, columns):
    samples = pd.DataFrame(columns | {events.name: events}, TIMES.index)
    assert validate_complete_follow_up(samples, events.name) is None


def test_weighted_prevalence_is_the_true_risk():
    cohort = read_cohort(simulate_cohort(3000), time="time", event="event", horizon=24).cohort
    assert cohort.y.mean() > 0.55
    assert np.average(cohort.y, weights=cohort.weights) == pytest.approx(0.33, abs=0.025)


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), max_size=30))
def test_weighted_prevalence_equals_kaplan_meier_with_ties(records):
    table = pd.DataFrame([*records, (2, True), (2, False), (5, False)], columns=["time", "event"])
    y, *_, exit_times = cut_at_horizon(table["time"], table["event"].astype(float), 4, [])
    weights = compute_censoring_weights(exit_times, y.index, pd.Series("", table.index), [])
    curve = SurvfuncRight(table["time"], table["event"])
    risk = 1 - curve.surv_prob[curve.surv_times <= 4][-1]
    assert np.average(y, weights=weights[y.index]) == pytest.approx(risk)


@pytest.mark.parametrize(("size", "expected"), [(10, [2, 1]), (9, [1.5, 1.5])])
def test_weights_are_per_site_only_with_enough_follow_up(size, expected):
    times = pd.Series(np.repeat([1, np.inf, np.inf], size))
    sites = pd.Series(np.repeat(["a", "a", "b"], size))
    weights = compute_censoring_weights(times, times.index[size:], sites, [])
    np.testing.assert_allclose(weights, np.repeat(expected, size))


def test_embedded_cohort_is_weighted_but_otherwise_unchanged():
    pytest.importorskip("SurvSet")
    cohort = read_cohort("gse1992").cohort
    assert cohort.digest == load_cohort("gse1992").digest
    assert cohort.weights.sum() == pytest.approx(124)  # all patients with follow-up
