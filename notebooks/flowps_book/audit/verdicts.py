"""The table of verdicts, and the verdicts that follow from the record of Tables 1 to 3."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd
from scipy.stats import ttest_rel

from flowps.book.records import RESULTS_DIRECTORY
from flowps_book.paired import compute_paired_tests, format_difference
from flowps_book.paper.tables import published, summarise_scores
from flowps_book.words import format_name_list

REPRODUCED, PARTLY_REPRODUCED, NOT_REPRODUCED = "Reproduced", "Partly reproduced", "Not reproduced"
OTHER_CAUSE = "Reproduced, but with another cause"

#: The table of the record `paper`, and the notebook, of each of the paper's first three tables.
_TABLES = {
    1: ("defaults", "03_default_settings"),
    2: ("advanced", "04_advanced_settings"),
    3: ("weighted", "05_unbalanced_sets"),
}
#: A sensitivity or specificity counts as reproduced within this distance of the paper's value.
_RATE_TOLERANCE = 0.1
_ORDINALS = "first", "second", "third", "fourth", "fifth", "sixth", "seventh"


class Verdict(NamedTuple):
    """The audit's finding on one claim.

    Attributes
    ----------
    label : str
        Such as `REPRODUCED`.
    reason : str
        The figures behind it, as Markdown.
    evidence : str
        Markdown links to its tables.
    """

    label: str
    reason: str
    evidence: str


def select_label(holds: bool, has_other_cause: bool = False, *, is_testable: bool = True) -> str:
    """Select the label of a `Verdict`."""
    if not is_testable:
        return "Too few cohorts to tell"
    if not holds:
        return NOT_REPRODUCED
    return OTHER_CAUSE if has_other_cause else REPRODUCED


def format_verdicts(verdicts: Mapping[str, Verdict]) -> str:
    """Format `verdicts`, keyed by claim, as an HTML table whose cells are Markdown."""
    lines = ['<table class="table"><thead><tr><th>Claim<th>Verdict<th>Evidence</thead>']
    for claim, (label, reason, evidence) in verdicts.items():
        lines += ["<tr><td>", claim, "<td>", f"**{label}.** {reason}", "<td>", evidence]
    return "\n\n".join([*lines, "</table>"])


def summarise_reproduction(number: int) -> pd.DataFrame:
    """Compute our rows of Table `number` from its record, indexed by the paper's learners."""
    rows = pd.read_csv(RESULTS_DIRECTORY / "paper" / f"{_TABLES[number][0]}.csv")
    summary = summarise_scores(rows.assign(source="recorded"), ttest_rel).set_index("learner")
    return summary.loc[published(number)["learner"]]


def judge_leak_free_gain() -> Verdict:
    """Judge the global learners' mean gain under `nested`, on the cohorts of Table 1."""
    global_learners = published(1).query("type == 'global'")["learner"]
    rows = pd.read_csv(RESULTS_DIRECTORY / "paper" / "defaults_nested.csv")
    aucs = rows[rows["learner"].isin(global_learners)].pivot_table("auc", "cohort", "method")
    gain = compute_paired_tests((aucs["flowps"] - aucs["plain"]).to_frame()).iloc[0]
    reason = (
        f"Without leakage, on the {len(aucs)} cohorts of Table 1 that allow it, FloWPS changes the "
        f"global learners' mean AUC by {format_difference(gain)}"
    )
    evidence = f"[Table 1b]({_TABLES[1][1]}.ipynb#table-1b)"
    return Verdict(select_label(gain["difference low"] > 0), reason, evidence)


def judge_other_settings() -> Verdict:
    """Judge whether the gains that the paper finds in Tables 2 and 3 are significant in ours."""
    sentences, is_reproduced = [], []
    for number in (2, 3):
        summary = summarise_reproduction(number)
        has_gain = summary["advantage"] == "yes"
        is_reproduced += list(has_gain)
        names = f" ({format_name_list(summary.index[has_gain])})" if has_gain.any() else ""
        sentences.append(f"{has_gain.sum()} of the {len(summary)} in Table {number}{names}")
    reason = (
        "The paper finds a significant gain for every learner of these tables. We find one for "
        + ", and for ".join(sentences)
    )
    return Verdict(_select_joint_label(is_reproduced), reason, _format_links((2, 3)))


def judge_rates() -> Verdict:
    """Compare the sensitivities and specificities of Tables 1 to 3 with the paper's values."""
    sentences, is_reproduced = [], []
    for column, rate in {"SN 4": "sensitivity", "SP 0.25": "specificity"}.items():
        pairs = []
        for number in _TABLES:
            actual = round(summarise_reproduction(number)[column].median(), 2)
            expected = round(published(number)[column].median(), 2)
            is_reproduced.append(round(abs(actual - expected), 2) <= _RATE_TOLERANCE)
            pairs.append(f"{actual:.2f} in Table {number} (paper: {expected:.2f})")
        sentences.append(f"{rate} is {format_name_list(pairs)}")
    reason = (
        f"In the median over the learners, our {sentences[0]}. Our {sentences[1]}. Of these "
        f"{len(is_reproduced)} values, {sum(is_reproduced)} are within {_RATE_TOLERANCE} of the "
        "paper's. At these costs the best threshold often puts every patient in one class, so both "
        "rates fall steeply with the AUC"
    )
    cause = f"[the cause]({_TABLES[1][1]}.ipynb#sensitivity-and-specificity)"
    return Verdict(_select_joint_label(is_reproduced), reason, f"{_format_links(_TABLES)}, {cause}")


def describe_bnb_rank() -> str:
    """State BNB's rank by median AUC with FloWPS, at two decimals, in each of Tables 1 to 3."""
    phrases = []
    for number in _TABLES:
        aucs = summarise_reproduction(number)["flowps"].round(2)
        ordinal = _ORDINALS[(aucs > aucs["bnb"]).sum()]
        tie = " (tied)" if (aucs == aucs["bnb"]).sum() > 1 else ""
        phrases.append(f"{ordinal} of {len(aucs)}{tie} in {_format_links([number])}")
    return format_name_list(phrases)


def _select_joint_label(is_reproduced: list[bool]) -> str:
    if all(is_reproduced):
        return REPRODUCED
    return PARTLY_REPRODUCED if any(is_reproduced) else NOT_REPRODUCED


def _format_links(numbers: Iterable[int]) -> str:
    return ", ".join(
        f"[Table {number}]({_TABLES[number][1]}.ipynb#table-{number})" for number in numbers
    )
