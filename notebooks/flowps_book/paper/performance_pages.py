"""Display the pages of Tables 1 to 3: conclusions, tables and figures."""

import pandas as pd
from IPython.display import HTML, display

from flowps.book.records import Run
from flowps.learners import BEST
from flowps.present import figure, table
from flowps.protocols import NESTED, PUBLISHED
from flowps_book.paper import figures, tables
from flowps_book.paper.page import Page
from flowps_book.paper.sources import (
    PAPER_COHORTS,
    PAPER_VALUES,
    Runs,
    describe_grid,
    describe_run,
    drop_stale_rows,
)
from flowps_book.paper.tables import NOT_TESTED, TITLES, Test
from flowps_book.words import apply_display_names, format_name_list, format_range

CONTROL = "no learner"
_SUBJECTS = {
    1: "Default settings on equalised cohorts",
    2: "The paper's chosen settings on equalised cohorts",
    3: "The paper's chosen settings on cohorts at their own class ratios",
}
#: The labels of each page's figures, for the paper's cohorts and the others, and of its values.
_DETAIL_LABELS = {
    1: ("Figure S1a", "Figure S1b", "Table S1"),
    2: (None, None, "Table A2"),
    3: ("Figure 1", "Figure 1b", "Table U1"),
}


class PerformancePage(Page):
    """The page of Table `number`, from 1 to 3."""

    def __init__(self, number: int) -> None:
        super().__init__(output_count=3)
        self.number = number

    def show(self, runs: Runs, test: Test, nested: Run, control: Run | None = None) -> None:
        """Display the conclusion and the main tables at the top, and each cohort's values here.

        Parameters
        ----------
        runs : Runs
            The result of `run_experiment`.
        test : callable
            A paired test from `scipy.stats`.
        nested : Run
            The recorded leak-free run on the paper's cohorts.
        control : Run, optional
            The recorded run with no learner. Like `nested`, it is omitted if an edit has
            invalidated the record of `runs`.
        """
        learners, scores = list(runs.settings["learners"]), runs.rows
        caption = (
            f"{_SUBJECTS[self.number]}. Sensitivity (SN) and specificity (SP) are medians with "
            f"FloWPS. An advantage is a higher mean AUC at p < 0.05. {runs.format_caption()}"
        )
        if runs.record and control and not control.edited:
            control_rows = control.table.assign(learner=CONTROL, source=PAPER_COHORTS)
            scores, learners = pd.concat([scores, control_rows]), [*learners, CONTROL]
            caption += (
                f' The row "{CONTROL}" is a control with DummyClassifier(), {control.label}, at '
                f"{describe_grid(PUBLISHED, control.settings['steps'])}."
            )
        summary = tables.compare_with_paper(scores, self.number, learners, test)
        findings = [*_state_findings(summary), *_state_control(summary), *_state_exclusions(scores)]
        outputs = [table(_apply_titles(summary, test), f"Table {self.number}", caption)]
        if runs.record and (valid_nested := drop_stale_rows(nested, runs.settings["learners"])):
            comparison = tables.compare_protocols(runs.record.table, valid_nested.table)
            findings.append(_state_leak_free(comparison, self.number, nested))
            outputs.append(_render_leak_free(comparison, self.number, nested))
        bullets = "\n".join(f"- {finding}" for finding in findings)
        leakage = _state_leakage(runs.settings["protocol"].markers_in_fold)
        self._fill_reserved(f"{bullets}\n\n{leakage}", *outputs)
        _show_details(self.number, runs)

    def show_sweep(self, runs: Runs, test: Test) -> None:
        """Display the best setting of each learner in a sweep, and the medians of all settings."""
        scores, setting_count = runs.rows, len(runs.settings["learners"])
        summary = tables.summarise_scores(scores, test).rename(columns={"learner": "setting"})
        caption = (
            "The best settings. Each has the highest median AUC with FloWPS in its sweep. The "
            f"maximum of several AUCs is itself slightly optimistic. {runs.format_caption()}"
        )
        display(
            table(
                apply_display_names(tables.rank_settings(summary, BEST)),
                "Table A1",
                caption,
                digits=3,
            )
        )
        display(
            figure(
                figures.plot_settings(scores.rename(columns={"learner": "setting"})),
                "Figure S2",
                f"The median AUC of each of {setting_count} settings, with the interquartile range "
                "of the cohorts, from the runs of Table A1.",
                alt="A dot plot of the settings, each with its plain and its FloWPS AUC.",
            )
        )
        medians = summary.set_index(["source", "setting"]).drop(columns="advantage")
        caption = "Medians for each setting. The p-values are not corrected for multiple testing."
        display(table(_apply_titles(medians, test), "Table S2", caption))


def _render_leak_free(comparison: pd.DataFrame, number: int, nested: Run) -> HTML:
    caption = (
        "With and without leakage. These are the paper's cohorts with no known preselection of "
        "genes. The 'published' protocol selects genes on all patients, and 'nested' in each "
        "training fold. The gain is the AUC with FloWPS minus the plain AUC. Brackets hold 95% "
        "confidence intervals across the cohorts. The 'nested' run was "
        f"{describe_run(nested, NESTED)}."
    )
    return table(apply_display_names(comparison), f"Table {number}b", caption, signed=["gain"])


def _apply_titles(summary: pd.DataFrame, test: Test) -> pd.DataFrame:
    name = tables.get_test_name(test)
    if name != "paired t" and PAPER_VALUES in summary.index.unique("source"):
        name += "; the paper: paired t"
    return apply_display_names(summary.rename(columns=TITLES | {"p": f"p ({name})"}))


def _state_findings(summary: pd.DataFrame) -> list[str]:
    """State each source's range of median AUCs, and the learners that gain."""
    findings, learner_rows = [], summary.drop(CONTROL, level="learner", errors="ignore")
    for source, group in learner_rows.groupby("source", sort=False):
        rows = group.droplevel("source")
        has_gain = rows["advantage"] == "yes"
        if source == PAPER_VALUES:
            has_gain = (rows["p"] < 0.05) & (rows["flowps"] > rows["plain"])
        verdict = f"The gain is significant for {format_name_list(rows.index[has_gain])}."
        if rows["p"].isna().all():
            verdict = "A test needs two or more cohorts with different, valid gains."
        findings.append(
            f"**{source.capitalize()}** ({format_name_list(rows.index)}): the median AUC is "
            f"{format_range(rows['plain'])} plain, and {format_range(rows['flowps'])} with FloWPS. "
            f"{verdict}"
        )
    return findings


def _state_control(summary: pd.DataFrame) -> list[str]:
    if (CONTROL, PAPER_COHORTS) not in summary.index:
        return []
    control = summary.loc[CONTROL, PAPER_COHORTS]
    cause = (
        "with equal classes, the majority of the other patients is always the left-out patient's "
        "opposite"
        if control["plain"] < 0.5
        else "it predicts the larger class for every patient"
    )
    return [
        f"**With no learner**, the majority vote of each window reaches {control['flowps']:.2f} on "
        f"the paper's cohorts. Its plain AUC of {control['plain']:.2f} is an artefact ({cause}), "
        "so the difference is not an advantage."
    ]


def _state_exclusions(scores: pd.DataFrame) -> list[str]:
    """Name the learners whose plain score is degenerate on some cohort."""
    plain = scores[(scores["method"] == "plain") & (scores["learner"] != CONTROL)]
    if (degenerate := plain[plain["degenerate"]]).empty:
        return []
    return [
        f"**The plain score is degenerate** in {len(degenerate)} of {len(plain)} runs "
        f"({format_name_list(degenerate['learner'].unique())}): it is constant, or no better "
        "than chance on genes that were selected with the outcomes. Those runs are excluded from "
        f'the test, and a learner is "{NOT_TESTED}" if they are half of its runs or more.'
    ]


def _state_leak_free(comparison: pd.DataFrame, number: int, nested_run: Run) -> str:
    cohort_count = nested_run.table["cohort"].nunique()
    leaky, nested = (comparison[f"'{name}', median AUC"] for name in ("published", "nested"))
    means = comparison["'nested', mean"]
    changes = {"above": means["gain low"] > 0, "below": means["gain high"] < 0}
    verdicts = [
        f"lies {side} zero for {format_name_list(means.index[mask])}"
        for side, mask in changes.items()
        if mask.any()
    ]
    return (
        f"**Without leakage**, the median AUC with FloWPS is {format_range(nested['flowps'])} on "
        f"the {cohort_count} of the paper's cohorts that allow such an estimate, against "
        f"{format_range(leaky['flowps'])} under the authors' protocol "
        f"([Table {number}b](#table-{number}b)). The mean gain from FloWPS is then "
        f"{format_range(means['gain'], '+')}, and its 95% confidence interval "
        f"{' and '.join(verdicts) or 'includes zero for every learner'}."
    )


def _state_leakage(is_leak_free: bool) -> str:
    if is_leak_free:
        return (
            "Our AUCs select the genes inside each training fold, so they estimate accuracy for "
            "new patients. The paper's values select them on all patients, and do not."
        )
    return (
        "The main table selects the genes on all patients and counts every biopsy as a patient, "
        "as the authors do, so it does not estimate accuracy for new patients. See "
        "[why our values differ from the paper's](07_open_choices.ipynb), and "
        "[the audit's verdicts](10_audit.ipynb#the-papers-claims)."
    )


def _show_details(number: int, runs: Runs) -> None:
    """Display each cohort's values behind Table `number`, and for Table 1 the rates by AUC."""
    paper_label, chosen_label, table_label = _DETAIL_LABELS[number]
    scores = runs.rows
    if number == 1:
        caption = (
            "Rates by AUC. These are medians with FloWPS over the runs behind Table 1, each a "
            "learner on a cohort. The last column is the fraction of patients who share the "
            "highest score. The "
            "paper's row is the median over its seven learners."
        )
        display(
            table(
                apply_display_names(tables.group_rates_by_auc(scores, number)), "Table 1c", caption
            )
        )
    for source, run in runs.by_source.items():
        if label := paper_label if source == PAPER_COHORTS else chosen_label:
            caption = (
                f"AUC, sensitivity (SN) and specificity (SP). {_SUBJECTS[number]}. Small marks are "
                f"cohorts, and lines are medians. {runs.format_caption(source)}"
            )
            alt = (
                "For each learner: the cohorts' AUCs plain and with FloWPS, sensitivity falling as "
                "B rises, and specificity rising."
            )
            display(figure(figures.plot_performance(run.table), label, caption, alt=alt))
    caption = f"The values behind Table {number}. The number after SN and SP is B."
    display(
        table(
            apply_display_names(scores.set_index(["cohort", "learner", "method"])),
            table_label,
            caption,
        )
    )
