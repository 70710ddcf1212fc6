"""Read follow-up times and events, as a survival outcome or as two classes at a horizon."""

import numpy as np
import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import mask_sentinels, parse_numbers, require_numbers
from flowps.cohorts.reader.names import contains_words, find_column, match_names, split_words
from flowps.cohorts.reader.outcome import (
    MIN_PATIENTS,
    Classes,
    encode_labels,
    find_unknown,
    infer_events,
)
from flowps.cohorts.reader.samples import get_patients, note_excluded
from flowps.errors import InputError
from flowps.notes import Note, list_names

#: The Mann-Whitney z above which times are too long in the supposed events (one-sided p = 0.005).
_MAX_EVENT_TIME_Z = 2.58
#: A site gets its own censoring curve only if every site has this many samples at the horizon.
_MIN_SAMPLES_AT_HORIZON = 10


def encode_outcome(
    samples: pd.DataFrame,
    outcome: str,
    time: str | None,
    horizon: float | None,
    positive: str | None,
    negative: str | None,
    notes: list[Note],
) -> Classes:
    """Encode the column `outcome`: as two classes or, with `time`, as the event at that time."""
    if not time:
        validate_complete_follow_up(samples, outcome)
        classes = encode_labels(samples[outcome], positive, negative, notes)
        note_excluded(samples.index.drop(classes.y.index), "no outcome", notes)
        return classes
    times, events = read_survival(samples, time, outcome, positive, negative, notes)
    if horizon is not None:
        return cut_at_horizon(times, events, horizon, notes)
    is_known = times.notna() & events.notna()
    note_excluded(samples.index[~is_known], "no time or event", notes)
    ones, zeros = (", ".join(samples[outcome][events == code].unique()) for code in (1, 0))
    return Classes(events[is_known].astype(int), ones, zeros, times[is_known])


def read_survival(
    samples: pd.DataFrame,
    time: str,
    event: str,
    positive: str | None,
    negative: str | None,
    notes: list[Note],
) -> tuple[pd.Series, pd.Series]:
    """Return the follow-up times, and 1 for an event or 0 for censoring; NaN where unknown.

    `time` and `event` are columns of `samples`. `positive` and `negative` are the labels of the
    event and of its absence, as for `flowps.cohorts.reader.outcome.encode_labels`.
    """
    classes = encode_labels(samples[event], positive, negative, notes, is_event=True)
    events = classes.y.reindex(samples.index).rename(event)
    times = _combine_death_times(samples, time, events, notes)
    if len(invalid := times[times < 0]):
        raise InputError(
            f"The time {time!r} must not be negative, but sample {invalid.index[0]!r} has "
            f"{invalid.iloc[0]:g}. Give the time from baseline to the event or last visit."
        )
    is_stated = positive or negative or contains_words(names.BAD_OUTCOME, event)
    if not is_stated and match_names(rf"{names.TRUE}|1[.,]0+", [classes.positive])[0]:
        table = pd.DataFrame({"time": times, "event": events}).dropna()
        if table.corr("spearman").iloc[0, 1] * np.sqrt(len(table)) > _MAX_EVENT_TIME_Z:
            raise InputError(
                f"Samples with {event!r} = {classes.positive!r} have much longer times, "
                "so that label may mean alive or censored. Name the event's label with --positive."
            )
    return times, events


def _combine_death_times(
    samples: pd.DataFrame, time: str, events: pd.Series, notes: list[Note]
) -> pd.Series:
    """Parse the column `time`, combined with its counterpart in the GDC's two-column layout."""
    patterns = names.DEATH_TIME, names.LAST_CONTACT_TIME
    deaths, contacts = (samples.loc[:, match_names(p, samples.columns)] for p in patterns)
    if not (deaths.empty or contacts.empty) and time in [*deaths, *contacts]:
        death, contact = (table.apply(require_numbers).max(axis=1) for table in (deaths, contacts))
        if (events[death.notna()] != 0).mean() > 0.9:  # the event is death
            message = (
                t"Times were read from {list_names(deaths)} for events, and from "
                t"{list_names(contacts)} for censored samples."
            )
            notes.append(Note("times_combined", message))
            return death.where(events == 1, contact).rename(time)
    times = require_numbers(samples[time])
    # A time of -1 may be a wrong date rather than a code, so it is kept and then refused.
    return mask_sentinels(times, notes).fillna(times[times.between(-9, 0)])


def validate_survival(times: pd.Series, events: pd.Series, patients: pd.Series) -> None:
    """Raise InputError for too few events, or for a patient whose samples disagree."""
    table = pd.DataFrame({"time": times, "event": events, "patient": patients}).dropna()
    table = table.drop_duplicates()
    if len(conflicts := table["patient"][table["patient"].duplicated()].unique()):
        raise InputError(
            f"The samples of these patients differ in {times.name!r} or {events.name!r}: "
            f"{list_names(conflicts)}. Give each patient one time and event, or check --groups."
        )
    if (event_count := int(table["event"].sum())) < MIN_PATIENTS or len(table) < 2 * MIN_PATIENTS:
        raise InputError(
            f"{'Too few patients or' if event_count else 'No'} events: {len(table):,} patients "
            f"have {times.name!r} and {events.name!r}, and {event_count} had the event. At least "
            f"{2 * MIN_PATIENTS} patients and {MIN_PATIENTS} events are needed. Check both columns."
        )
    if table["time"].nunique() < 2:
        raise InputError(f"{times.name!r} is constant. Name the column of follow-up times.")


def split_endpoint(endpoint: str) -> tuple[str, str, str | None]:
    """Return the two columns of ``TIME,EVENT``, and the labels of ``TIME,EVENT=LABEL,LABEL``."""
    columns, _, labels = endpoint.partition("=")
    time, _, event = map(str.strip, columns.partition(","))
    if not (time and event) or time == event:
        raise InputError(f"--survival needs two columns as TIME,EVENT, got {endpoint!r}.")
    return time, event, labels or None


def read_endpoint(
    samples: pd.DataFrame, endpoint: str, notes: list[Note]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and events of ``--survival TIME,EVENT``; both NaN if either is missing."""
    *columns, positive = split_endpoint(endpoint)
    time, event = (find_column(name, samples, "--survival") for name in columns)
    try:
        times, events = read_survival(samples, time, event, positive, None, notes)
        validate_survival(times, events, get_patients(samples))
    except InputError as error:
        hint = f" Here, that is written {time},{event}=LABEL." if "--positive" in str(error) else ""
        raise InputError(f"--survival {endpoint}: {error}{hint}") from error
    return times.where(events.notna()).to_numpy(float), events.where(times.notna()).to_numpy(float)


def cut_at_horizon(
    times: pd.Series, events: pd.Series, horizon: float, notes: list[Note]
) -> Classes:
    """Return the classes at `horizon`. Class 1 had the event by then."""
    if not 0 < horizon < np.inf:
        raise InputError(f"--horizon must be a time above 0, in the unit of {times.name!r}.")
    has_event = (events == 1) & (times <= horizon)
    is_event_free = (times > horizon) | ((events == 0) & (times == horizon))
    is_censored = (events == 0) & (times < horizon)
    if not (has_event.any() and is_event_free.any()):
        cause = "was followed that long" if has_event.any() else "had the event by then"
        raise InputError(
            f"--horizon {horizon:g}: no patient {cause}. {times.name!r} runs from {times.min():g} "
            f"to {times.max():g}; give the horizon in that unit, and check --event."
        )
    message = (
        t"Class 1 had the event ({events.name!r}) by {times.name!r} = {horizon:g}, and class 0 was "
        t"followed that long without it."
    )
    notes.append(Note("horizon", message))
    is_known = has_event | is_event_free | is_censored
    note_excluded(times.index[is_censored], "censoring before the horizon", notes)
    note_excluded(times.index[~is_known], "no time or event", notes)
    y = has_event[has_event | is_event_free].astype(int)
    exit_times = times[is_known].mask(is_event_free, np.inf)
    return Classes(y, f"event by {horizon:g}", f"event-free at {horizon:g}", None, exit_times)


def compute_censoring_weights(
    exit_times: pd.Series | None, known_ids: pd.Index, sites: pd.Series, notes: list[Note]
) -> pd.Series | None:
    """Return the inverse probability of censoring weights, or None without censoring.

    `exit_times` are infinite for samples that are event-free at the horizon. Samples outside
    `known_ids` were censored before it. The weighted fraction of events equals the Kaplan-Meier
    risk at the horizon. The censoring curve is estimated per site if all have enough follow-up.
    """
    if exit_times is None or len(exit_times := exit_times.filter(sites.index)) == len(known_ids):
        return None
    from statsmodels.duration.survfunc import SurvfuncRight  # slow to import

    def estimate_uncensored(order: pd.Series) -> np.ndarray:
        curve = SurvfuncRight(order.to_numpy(), ~order.index.isin(known_ids))
        return np.r_[1, curve.surv_prob][np.searchsorted(curve.surv_times, order)]

    sites, is_censored = sites.str.lower(), ~exit_times.index.isin(known_ids)
    order = 2 * exit_times.rank(method="dense") + is_censored  # in a tie, the event comes first
    if np.isinf(exit_times).groupby(sites).sum().min() < _MIN_SAMPLES_AT_HORIZON:
        sites = pd.Series(0, sites.index)
    uncensored = order.groupby(sites).transform(estimate_uncensored)
    message = t"Risks are corrected for censoring by inverse probability weights."
    notes.append(Note("censoring_weights", message))
    return 1 / uncensored[~is_censored].rename("censoring_weight")


def validate_complete_follow_up(samples: pd.DataFrame, outcome: str) -> None:
    """Raise InputError if `outcome` is an event, and a time column shows early censoring."""
    labels = samples[outcome][~find_unknown(samples[outcome], is_event=True)].astype(str)
    is_event = match_names(f"{names.EVENT}|{names.NO_EVENT}", labels).all()
    if outcome.lower() == "response" or not (
        is_event or contains_words(names.EVENT_COLUMN, outcome)
    ):
        return
    codes = parse_numbers(labels)
    events = codes - 1 if set(codes) == {1, 2} else infer_events(labels)  # R's survival uses 1, 2
    if (events := events.reindex(samples.index)).nunique() < 2:
        return
    times = _find_time_columns(samples.drop(columns=outcome), outcome)
    last_event, censored_times = times[events == 1].max(), times[events == 0]
    # In the GDC's layout, the column of censoring times has no event times of its own.
    early_counts = (censored_times < last_event.fillna(last_event.max())).sum()
    is_complete = last_event.notna() & censored_times.notna().all() & (early_counts == 0)
    if early_counts.any() and not is_complete.any():
        time = early_counts.idxmax()
        raise InputError(
            f"The outcome {outcome!r} is an event, and by {time!r}, {early_counts[time]:,} "
            "patients without it were censored before the last event. Model it with "
            f"--time {time} --event {outcome}, adding --horizon T for two classes. If {time!r} is "
            "not its follow-up time, add it to --drop."
        )


def _find_time_columns(samples: pd.DataFrame, event: str) -> pd.DataFrame:
    """Return the follow-up columns; only ``os_months`` for ``os_event``, if it exists."""
    times = {
        name: numbers
        for name, column in samples.items()
        if contains_words(names.TIME_COLUMN, name)
        and not contains_words(names.NOT_FOLLOW_UP, name)
        and (numbers := parse_numbers(column)).nunique() > 2
    }
    endpoint = set(split_words(event).split()) - {"event", "status"}
    matching = [name for name in times if endpoint & set(split_words(name).split())]
    return pd.DataFrame(times, samples.index)[matching or list(times)]
