# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     notebook_metadata_filter: kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Relapse: FloWPS, and the test set
#
# Does FloWPS predict relapse better than the pipelines of {cite:t}`martinez`? And do the validation
# metrics of the previous two pages hold on new patients? The sections on the test set follow
# chapter 8 of the thesis. Our copy lacks that chapter, so we took the models from its table
# captions, and do not know its values.

# %% tags=["parameters"]
cohort = "gse1992"  # a cohort id
n_genes = None  # use a random sample of this many genes
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from IPython.display import Markdown
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowps import FloWPSClassifier, StabilitySelector
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import load_cohort
from flowps.jobs import Runner
from flowps.learners import make_learner
from flowps.learners.relapse import SelectAtMostK, make_baseline, make_final_model
from flowps.present import figure, say, table
from flowps.protocols import NESTED, AllGenes, Trial
from flowps.stability import compute_f_statistics
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.relapse import plots, summary, tables
from flowps_book.relapse.data import load_yeoh2002, prepare_cohort, split_train_test
from flowps_book.relapse.scoring import fit_clone, plan_metrics, tabulate_metrics
from flowps_book.relapse.steps import CachedSelector, freeze_selection
from flowps_book.relapse.tables import (
    describe_differences,
    describe_runs,
    format_repeats,
    group_by_source,
)

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## The cohort
#
# The cohort, its test set and the folds are the same as on the previous two pages.


# %% tags=["experiment"]
def make_training_trial(cohort, folds, seed):
    """Set up stratified cross-validation in the training set; folds=None is leave-one-out."""
    train, _ = split_train_test(cohort.y, seed)
    protocol = replace(NESTED, folds=folds, repeats=1, tau=None)
    return Trial(cohort.X[train], cohort.y[train], protocol, seed=seed)


if n_genes is None:
    quick_genes = 2000 if cohort == "gse1992" else None
    n_genes = select_by_profile(profile, smoke=300, quick=quick_genes, full=None)
patients = prepare_cohort(load_cohort(cohort), n_genes, seed)
train, test = split_train_test(patients.y, seed)
cohort_name, y_train, y_test = patients.name, patients.y[train], patients.y[test]

k_fold = min(select_by_profile(profile, smoke=3, quick=5, full=10), *np.bincount(y_train).tolist())
leave_one_out = select_by_profile(profile, smoke=k_fold, quick=k_fold, full=None)
# Cross-validation repeats for stability selection: on the training set, and inside each fold.
repeats = select_by_profile(profile, smoke=2, quick=5, full=100)
inner_repeats = select_by_profile(profile, smoke=1, quick=1, full=20)
# Cross-validation repeats for the comparison with FloWPS.
outer_repeats = select_by_profile(profile, smoke=1, quick=1, full=3)
# Random splits into a training and a test set.
split_count = select_by_profile(profile, smoke=4, quick=10, full=200)

regression = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
untuned_regression = LogisticRegression(C=1, class_weight="balanced", max_iter=1000)

# %% [markdown]
# ## The comparison with FloWPS
#
# One small test set is too noisy to compare models, as [Table R16](#table-r16) shows. This comparison
# therefore uses every patient, in stratified 5-fold cross-validation. All pipelines get the same
# folds and select their genes inside them, including the ten-gene model.
#
# [FloWPS](02_method.ipynb) refits a learner for each new patient, on the nearest training patients.
# Its own gene selection is the *core markers*: the genes that stay among the top 30 by AUC whichever
# patient is left out. We run it on those with Bernoulli naive Bayes (BNB), a linear SVM and ridge
# regression (RR). With BNB, we also run it on the thesis's selections: the 50 *ANOVA genes*, and the
# ten *stable genes* that the baseline selects most often. Each is compared with the same learner on
# the same genes without FloWPS.


# %% tags=["experiment"]
def compare_pipelines(cohorts, outer_repeats, inner_repeats, seed):
    [cohort] = cohorts
    trial = Trial(cohort.X, cohort.y, replace(NESTED, repeats=outer_repeats, tau=None), seed=seed)
    bnb, svm, rr = (make_learner(name, cohort.y) for name in ("bnb", "svm", "rr"))
    anova = SelectAtMostK(compute_f_statistics, k=50)
    stable = CachedSelector(StabilitySelector(n_genes=10, n_repeats=inner_repeats))

    # AllGenes marks a pipeline that selects its own genes. Any other learner gets the core
    # markers, and is scored both without and with FloWPS.
    learners = {
        "Baseline (L1)": AllGenes(make_baseline()),
        "Ten genes": AllGenes(make_pipeline(stable, StandardScaler(), regression)),
        "Final model": AllGenes(make_final_model()),
        "BNB, ANOVA genes": AllGenes(make_pipeline(anova, StandardScaler(), bnb)),
        "BNB, ANOVA genes, FloWPS": AllGenes(make_pipeline(anova, FloWPSClassifier(bnb))),
        "BNB, stable genes": AllGenes(make_pipeline(stable, StandardScaler(), bnb)),
        "BNB, stable genes, FloWPS": AllGenes(make_pipeline(stable, FloWPSClassifier(bnb))),
        "BNB, core markers": bnb,
        "SVM, core markers": svm,
        "RR, core markers": rr,
    }
    [results] = runner.gather([trial.plan(learners)], "Comparing")
    if "subtype" in cohort.samples:  # see the next section
        subtype_trial = replace(trial, X=pd.get_dummies(cohort.samples["subtype"]).to_numpy(float))
        results = subtype_trial.run({"Subtype only": AllGenes(untuned_regression)}) | results

    # Differences are paired by fold. Their t intervals are corrected for overlapping training sets.
    return summary.compare_aucs(results, {"final": "Final model", "subtype": "Subtype only"})


comparison_runs = [
    computed(
        compare_pipelines,
        [patients],
        outer_repeats=outer_repeats,
        inner_repeats=inner_repeats,
        seed=seed,
    ),
    recorded("relapse", compare_pipelines, load_yeoh2002, outer_repeats=3, inner_repeats=5, seed=0),
]

# %%
live_comparison, yeoh_comparison = (run.table for run in comparison_runs)
aucs_by_source = {
    source: comparison.query("quantity == 'auc'").set_index("model")["value"]
    for source, comparison in group_by_source(comparison_runs).items()
}
_, yeoh_aucs = aucs_by_source.values()
figure(
    plots.plot_auc_intervals(group_by_source(comparison_runs)),
    "Figure R6",
    "Mean AUC over the folds, with 95% confidence intervals that are corrected for overlapping "
    f"training sets. The dotted line is chance. {describe_runs(comparison_runs)}",
    alt="Points with intervals: the AUC of the thesis's pipelines and of FloWPS, in two cohorts.",
)

# %%
say(
    f"On {cohort_name} ([Table R12](#table-r12)):\n\n"
    "- **FloWPS against the same learner without it:** "
    f"{describe_differences(live_comparison, 'plain')}\n"
    "- **The other pipelines against the thesis's final model:** "
    f"{describe_differences(live_comparison, 'final')}\n\n"
    "The confidence intervals are not adjusted for multiple comparisons."
)

# %% [markdown]
# The thesis's baseline and final model are learners of `flowps evaluate`, so you can run such a
# comparison on your own cohort:
#
# ```console
# $ flowps evaluate gse1992 --out results \
#     --learner bnb --learner relapse-l1 --learner relapse-bagging
# ```
#
# ## Childhood leukaemia: do genes add to the subtype?
#
# In the cohort of {cite:t}`yeoh2002`, expression identifies the leukaemia's subtype, and the subtypes
# relapse at different rates. A model could score above chance by learning only the subtype, which
# clinicians already know. The recorded run therefore adds a logistic regression on the subtype alone.
# This extract's relapse labels [could not be confirmed](20_relapse_baseline.ipynb#the-cohorts).


# %%
def count_subtypes(cohorts):
    outcomes_by_subtype = cohorts[0].outcome.groupby(cohorts[0].samples["subtype"])
    return outcomes_by_subtype.agg(patients="size", relapses="sum").reset_index()


subtype_run = recorded("relapse", count_subtypes, load_yeoh2002)
counts = subtype_run.table.rename(columns=str.title).set_index("Subtype")
table(
    counts.assign(**{"Relapse rate": counts["Relapses"] / counts["Patients"]}),
    "Table R13",
    f"Relapse by subtype in Yeoh2002, {subtype_run.label}.",
)

# %%
tables.render_comparison(
    yeoh_comparison,
    {"auc": "AUC", "plain": "Gain from FloWPS", "subtype": "Gain over subtype"},
    "Table R14",
    "AUCs and paired differences on Yeoh2002, with 95% confidence intervals, "
    f"{comparison_runs[1].label}.",
)

# %%
say(
    f"The subtype alone gives an AUC of {yeoh_aucs['Subtype only']:.2f}.\n\n"
    f"- **The gene models against the subtype:** {describe_differences(yeoh_comparison, 'subtype')}\n"
    "- **FloWPS against the same learner without it:** "
    f"{describe_differences(yeoh_comparison, 'plain')}"
)

# %% [markdown]
# ## The test set
#
# We test the three models that the thesis selected, regardless of our own validation results. Each is
# fitted to the whole training set, and scored on the test set.


# %% tags=["experiment"]
def score_test_set(cohorts, folds, repeats, seed):
    [cohort] = cohorts
    training_trial = make_training_trial(cohort, folds, seed)
    full_trial = replace(training_trial, X=cohort.X, y=cohort.y)
    selector = StabilitySelector(n_genes=10, n_repeats=repeats, random_state=seed)
    [fitted] = runner.map([partial(fit_clone, selector, training_trial.X, training_trial.y)])
    models = {
        "Ten genes": make_pipeline(freeze_selection(fitted), StandardScaler(), regression),
        "Baseline (L1)": make_baseline(),
        "Final model": make_final_model(),
    }
    plans = {
        name: {
            "validation": plan_metrics(training_trial, model),
            "test": plan_metrics(full_trial, model, splits=[split_train_test(cohort.y, seed)]),
        }
        for name, model in models.items()
    }
    return tabulate_metrics(runner, "model", plans)


test_runs = [
    computed(score_test_set, [patients], folds=leave_one_out, repeats=repeats, seed=seed),
    recorded("relapse", score_test_set, load_yeoh2002, folds=None, repeats=100, seed=0),
]

# %%
tables.render_metrics(
    test_runs,
    "Table R15",
    "Metrics in validation and on the test set (the thesis's Tables 8.1, 8.2 and 8.4). The ten "
    "genes were selected before validation, but without the test set.",
)

# %%
say(
    f"No gene was selected on the test set, but it is small. On {cohort_name} it has "
    f"{len(y_test)} patients and {y_test.sum()} relapses, so one relapse changes recall by "
    f"{1 / y_test.sum():.2f}."
)

# %% [markdown]
# ## How much does the result depend on the split?
#
# The thesis's Table 8.3 repeats the split into a training and a test set, with one model: a balanced
# L2 logistic regression with C = 1 on all genes. Nothing is tuned, so all variation comes from the
# split. The first split is the one used above.


# %% tags=["experiment"]
def repeat_split(cohorts, model, folds, split_count, seed):
    [cohort], plans = cohorts, {}
    training_trial = make_training_trial(cohort, folds, seed)
    full_trial = replace(training_trial, X=cohort.X, y=cohort.y)
    for index in range(split_count):
        train, test = split_train_test(cohort.y, seed + index)
        inner_splits = replace(training_trial, y=cohort.y[train]).make_outer_splits()
        validation_splits = [(train[fitted], train[held_out]) for fitted, held_out in inner_splits]
        plans[index] = {
            "validation": plan_metrics(full_trial, model, validation_splits),
            "test": plan_metrics(full_trial, model, [(train, test)]),
        }
    return tabulate_metrics(runner, "split", plans)


model = make_pipeline(StandardScaler(), untuned_regression)
split_runs = [
    computed(
        repeat_split, [patients], model=model, folds=k_fold, split_count=split_count, seed=seed
    ),
    recorded(
        "relapse", repeat_split, load_yeoh2002, model=model, folds=10, split_count=100, seed=0
    ),
]

# %%
figure(
    plots.plot_test_against_validation(group_by_source(split_runs)),
    "Figure R7",
    f"Test against validation metrics, with one point per split. {describe_runs(split_runs)}",
    alt="Two scatter plots of the test metric against the validation metric, for F1 and for AUC.",
)

# %%
split_summary = summary.summarise_splits(group_by_source(split_runs))
live_splits = split_summary.xs("AUC", level="Metric").iloc[0]
table(
    split_summary,
    "Table R16",
    "Validation and test metrics over repeated splits (the thesis's Table 8.3). The error is their "
    f"absolute difference. {describe_runs(split_runs)}",
)

# %%
say(
    f"On {cohort_name}, the validation AUC differs from the test AUC by "
    f"{live_splits['Mean error']:.2f} on average, and their correlation is "
    f"{live_splits['Correlation']:.2f}. A negative correlation is expected: all splits share one "
    "cohort, so an easily classified patient in the test set is absent from the validation folds."
)

# %%
gains = pd.concat([live_comparison, yeoh_comparison]).query("quantity == 'plain'")
half_width = live_comparison.query("quantity == 'auc'").eval("(high - low) / 2").median()
live_ten_genes, yeoh_ten_genes = (
    run.table.set_index("model").loc["Ten genes"] for run in test_runs
)

# %% tags=["remove-input"]
conclusion.update(
    Markdown(
        "- **FloWPS against the same learner without it.** "
        f"{format_proportion(gains.low > 0).capitalize()} comparisons show a significant gain, and "
        f"{format_proportion(gains.high < 0)} a significant loss, by their 95% confidence intervals.\n"
        + "".join(
            f"- **{source}.** The AUCs range from {aucs.min():.2f} ({aucs.idxmin()}) to {aucs.max():.2f} "
            f"({aucs.idxmax()}). The thesis's baseline reaches {aucs['Baseline (L1)']:.2f}, its ten-gene "
            f"model {aucs['Ten genes']:.2f} and its final model {aucs['Final model']:.2f}.\n"
            for source, aucs in aucs_by_source.items()
        )
        + "- **The test set.** The ten-gene model's validation has leakage. From validation to test, its "
        f"AUC goes from {live_ten_genes.validation_auc:.2f} to {live_ten_genes.test_auc:.2f} on "
        f"{cohort_name}, and from {yeoh_ten_genes.validation_auc:.2f} to {yeoh_ten_genes.test_auc:.2f} "
        "on Yeoh2002 ([Table R15](#table-r15)).\n"
        f"- **Uncertainty.** On {cohort_name}, a typical cross-validated AUC has a "
        f"confidence interval of ±{half_width:.2f}. One model's test AUC ranges from "
        f"{live_splits['Lowest test']:.2f} to {live_splits['Highest test']:.2f}, depending only on the "
        "split ([Table R16](#table-r16)).\n\n"
        "A confidence interval that includes zero does not show that two models are equivalent. Nothing "
        "here tests the thesis's results on its own patients."
    )
)

# %% tags=["remove-input"]
main_table.update(
    tables.render_comparison(
        live_comparison,
        {"auc": "AUC", "plain": "Gain from FloWPS", "final": "Gain over final model"},
        "Table R12",
        f"AUCs and paired differences on {cohort_name}, with 95% confidence intervals, just computed. "
        "BNB is Bernoulli naive Bayes, and RR is ridge regression. Stable genes are selected over "
        f"{format_repeats(inner_repeats)} within each training fold.",
    )
)
