"""The tables and captions of the relapse chapters."""

import pandas as pd
from IPython.display import HTML

from flowps.book.records import Run
from flowps.present import table
from flowps_book.relapse.data import load_thesis_table

THESIS_LABEL = "The thesis's values"
_METRIC_TITLES = {"precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}


def group_by_source(runs: list[Run]) -> dict[str, pd.DataFrame]:
    """Map a label such as "Yeoh2002, recorded" to each run's table."""
    return {f"{run.cohorts[0]}, {run.source}": run.table for run in runs}


def format_repeats(count: int) -> str:
    """Format a number of cross-validation repeats.

    >>> format_repeats(1), format_repeats(20)
    ('one cross-validation', '20 cross-validations')
    """
    return "one cross-validation" if count == 1 else f"{count} cross-validations"


def describe_runs(runs: list[Run]) -> str:
    """Describe each run's cohort, provenance and validation scheme, for a caption."""
    sentences = []
    for run in runs:
        validation = ""
        if "folds" in run.settings:
            scheme = f"{folds}-fold" if (folds := run.settings["folds"]) else "leave-one-out"
            validation = f", with {scheme} validation"
        sentences.append(f"{run.cohorts[0]}: {run.label}{validation}.")
    return " ".join(sentences)


def render_metrics(runs: list[Run], label: str, caption: str) -> HTML:
    """Render the metrics of the first run's models, with the other runs' and the thesis's."""
    models, tables = runs[0].table["model"], group_by_source(runs)
    caption = f"{caption} {describe_runs(runs)}"
    has_training_metrics = "training_f1" in runs[0].table
    subsets = ["training", "validation"] if has_training_metrics else ["validation", "test"]
    thesis_rows = load_thesis_table("performance").merge(models)
    if len(thesis_rows) and has_training_metrics:
        tables[THESIS_LABEL] = thesis_rows
        caption += " The thesis's values are from its own cohort, and include no AUC."
    rows = pd.concat(tables, names=["data"]).reset_index("data")
    rows = rows.set_index("model").loc[models].reset_index()
    for row in rows.dropna(subset="validation_failure").itertuples():
        caption += f" {row.model} could not be fitted on {row.data}: {row.validation_failure}"
    rows = rows.set_index(["model", "data"]).rename_axis(["Model", "Data"])
    columns = {
        (subset.title(), title): rows[f"{subset}_{metric}"]
        for subset in subsets
        for metric, title in _METRIC_TITLES.items()
        if (subset, metric) != ("training", "auc")
    }
    return table(pd.DataFrame(columns), label, caption)


def tabulate_validation_metrics(runs_by_approach: dict[str, list[Run]]) -> pd.DataFrame:
    """Tabulate the validation F1 and AUC, with a row per model and a column group per cohort."""
    tables = {}
    for approach, runs in runs_by_approach.items():
        metrics = [
            run.table.set_index("model")[["validation_f1", "validation_auc"]] for run in runs
        ]
        # Key on the position: after an edit, the label of a record differs between approaches.
        tables[approach] = pd.concat(metrics, axis=1, keys=range(len(runs))).loc[metrics[0].index]
    headings = {}
    for index, cohort_runs in enumerate(zip(*runs_by_approach.values(), strict=True)):
        run = max(cohort_runs, key=lambda run: bool(run.edited))  # a stale one, if any
        [headings[index]] = group_by_source([run])
    titles = headings | {"validation_f1": "F1", "validation_auc": "AUC"}
    return pd.concat(tables).rename(columns=titles).rename_axis(["Approach", "Model"])


def render_comparison(
    comparison: pd.DataFrame, titles: dict[str, str], label: str, caption: str
) -> HTML:
    """Render a row per model, with the value and interval of each quantity in `titles`."""
    columns = {}
    for quantity, title in titles.items():
        rows = comparison[comparison["quantity"] == quantity].set_index("model")
        columns[title] = rows["value"]
        columns |= {f"{title} {bound}": rows[bound] for bound in ("low", "high")}
    frame = pd.DataFrame(columns, pd.Index(comparison["model"].unique(), name="Model"))
    difference_titles = [title for quantity, title in titles.items() if quantity != "auc"]
    return table(frame, label, caption, signed=difference_titles)


def describe_differences(comparison: pd.DataFrame, quantity: str) -> str:
    """Describe the range of the paired differences in `quantity`, and name the significant ones."""
    rows = comparison[comparison["quantity"] == quantity]
    if rows.empty:
        return "there is no such pair."
    significant = rows[(rows["low"] > 0) | (rows["high"] < 0)]
    names = "; ".join(f"{row.model} ({row.value:+z.2f})" for row in significant.itertuples())
    significance = (
        f"the confidence interval excludes zero for {names}"
        if names
        else "every confidence interval includes zero"
    )
    return (
        f"the {len(rows)} differences in AUC range from {rows['value'].min():+z.2f} to "
        f"{rows['value'].max():+z.2f}, and {significance}."
    )
