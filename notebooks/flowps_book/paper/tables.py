"""Summarise scores as the paper's Tables 1 to 3, beside the paper's values."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from flowps._io.files import ASSETS
from flowps.metrics import METHODS, compute_mean_interval
from flowps_book.paper.sources import PAPER_VALUES

#: A paired test from `scipy.stats`, such as ``ttest_rel`` or ``wilcoxon``.
type Test = Callable[..., Any]
RATES = ["SN 4", "SP 0.25"]
NOT_TESTED = "not tested"
TITLES = {
    "plain": "Median AUC, plain",
    "flowps": "Median AUC, FloWPS",
    "SN 4": "SN at B = 4",
    "SP 0.25": "SP at B = 0.25",
}


def published(number: int) -> pd.DataFrame:
    """Read the paper's values of Table `number`, from 1 to 6."""
    return pd.read_csv(ASSETS / "data" / "paper" / f"table_{number}.csv")


def get_test_name(test: Test) -> str:
    """Get the display name of a test from `scipy.stats`."""
    return {"ttest_rel": "paired t", "wilcoxon": "Wilcoxon"}.get(test.__name__, test.__name__)


def compute_p_value(plain: pd.Series, flowps: pd.Series, test: Test) -> float:
    """Apply a paired `test` across cohorts; NaN unless the differences vary."""
    if len(set(flowps.to_numpy() - plain.to_numpy())) < 2:
        return np.nan
    return test(flowps.to_numpy(), plain.to_numpy()).pvalue


def select_comparable_aucs(scores: pd.DataFrame) -> pd.DataFrame:
    """Select one learner's ``plain`` and ``flowps`` AUCs on the cohorts that allow a comparison.

    A gain over a degenerate plain score is an artefact, so such cohorts are excluded. The result is
    empty if they are half of the cohorts or more.
    """
    aucs = scores.pivot(index="cohort", columns="method", values="auc")
    degenerate = scores[scores["method"] == "plain"].set_index("cohort")["degenerate"]
    if degenerate.mean() >= 0.5:
        return aucs.iloc[:0]
    return aucs.drop(degenerate.index[degenerate])


def summarise_scores(scores: pd.DataFrame, test: Test) -> pd.DataFrame:
    """Compute the columns of Tables 1 to 3 for each learner and source; `RATES` use FloWPS."""
    rows = []
    for (learner, source), group in scores.groupby(["learner", "source"], sort=False):
        medians = group.reindex(columns=["auc", *RATES]).groupby(group["method"]).median()
        aucs = select_comparable_aucs(group)
        p = compute_p_value(aucs["plain"], aucs["flowps"], test)
        advantage = "yes" if p < 0.05 and aucs["flowps"].mean() > aucs["plain"].mean() else "no"
        values = *medians.loc[list(METHODS), "auc"], p, *medians.loc["flowps", RATES]
        rows.append((learner, source, *values, NOT_TESTED if aucs.empty else advantage))
    return pd.DataFrame(rows, columns=["learner", "source", *METHODS, "p", *RATES, "advantage"])


def compare_with_paper(
    scores: pd.DataFrame, number: int, learners: Iterable[str], test: Test
) -> pd.DataFrame:
    """Build Table `number`, from 1 to 3: for each learner, the paper's row and then ours."""
    paper = published(number).drop(columns="type", errors="ignore").assign(source=PAPER_VALUES)
    rows = pd.concat([paper, summarise_scores(scores, test)])
    ordered = pd.concat(rows[rows["learner"] == name] for name in learners)
    return ordered.set_index(["learner", "source"])


def compare_protocols(leaky: pd.DataFrame, nested: pd.DataFrame) -> pd.DataFrame:
    """Compare the `leaky` scores of the ``published`` protocol with the `nested` scores.

    Each learner's row uses only the cohorts of `nested`. The columns are each protocol's median
    AUCs, and the nested mean AUC and mean gain with 95% t intervals across the cohorts.
    """
    rows = {}
    for learner, group in nested.groupby("learner", sort=False):
        same_runs = leaky[(leaky["learner"] == learner) & leaky["cohort"].isin(group["cohort"])]
        row: dict[tuple[str, str], float] = {}
        for protocol, scores in {"published": same_runs, "nested": group}.items():
            medians = scores.groupby("method")["auc"].median()
            row |= {(f"'{protocol}', median AUC", key): medians.get(key) for key in METHODS}
        aucs = select_comparable_aucs(group)
        samples = {
            "AUC with FloWPS": group.loc[group["method"] == "flowps", "auc"],
            "gain": aucs["flowps"] - aucs["plain"],
        }
        for title, values in samples.items():
            columns = (("'nested', mean", title + suffix) for suffix in ("", " low", " high"))
            row |= dict(zip(columns, compute_mean_interval(values.to_numpy()), strict=True))
        rows[learner] = row
    return pd.DataFrame(rows).T.astype(float).rename_axis("learner")


def group_rates_by_auc(scores: pd.DataFrame, number: int) -> pd.DataFrame:
    """Compute the median `RATES` with FloWPS, in the paper's table and in bands of our AUCs."""
    runs = scores[scores["method"] == "flowps"]
    bands = pd.cut(runs["auc"], [-1, 0.7, 0.8, 1], labels=["to 0.7", "0.7 to 0.8", "above 0.8"])
    paper = published(number).rename(columns={"flowps": "auc"})
    rows = pd.concat([paper.assign(source=PAPER_VALUES, band="all"), runs.assign(band=bands)])
    groups = rows.sort_values("auc").groupby(["source", "band"], sort=False)
    medians = groups[["auc", *RATES, "top ties"]].median()
    medians.insert(0, "runs", groups.size())
    titles = TITLES | {"auc": "median AUC", "top ties": "tied at the top score"}
    return (
        medians.loc[rows["source"].unique()].rename(columns=titles).rename_axis(["source", "AUC"])
    )


def rank_settings(summary: pd.DataFrame, paper_settings: Mapping[str, Mapping]) -> pd.DataFrame:
    """Find each learner's best ``setting`` in a sweep's `summary`, and rank the paper's choice."""
    rows = []
    learners = summary["setting"].str.partition(":")[0].rename("learner")
    for learner, learner_rows in summary.groupby(learners, sort=False):
        choice = format_setting(learner, paper_settings.get(learner, {}))
        for source, group in learner_rows.groupby("source", sort=False):
            aucs = group.set_index("setting")["flowps"]
            rank = aucs.rank(method="min", ascending=False).get(choice)
            best = aucs.idxmax().partition(" ")[2], aucs.max()
            rows.append((learner, source, *best, aucs.get(choice, np.nan), rank, len(aucs)))
    columns = ["learner", "source", "best setting", "its AUC", "AUC of the paper's", "its rank"]
    ranks = pd.DataFrame(rows, columns=[*columns, "out of"]).astype({"its rank": "Int64"})
    return ranks.set_index(["learner", "source"])


def format_setting(learner: str, setting: Mapping[str, object]) -> str:
    """Format the name of a learner at one `setting`.

    >>> format_setting("rf", {"n_estimators": 30, "criterion": "entropy"})
    'rf: criterion=entropy, n_estimators=30'
    """
    return f"{learner}: " + ", ".join(f"{key}={value}" for key, value in sorted(setting.items()))
