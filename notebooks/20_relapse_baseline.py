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
# # Relapse: eight models and a sparse baseline
#
# Can standard classifiers predict relapse from gene expression? The thesis of {cite:t}`martinez`
# asked this for children with acute lymphoblastic leukaemia (ALL). Its data had the difficulties
# that FloWPS addresses: few patients, fewer events, and thousands of genes. This page and the next
# two repeat that study, and then compare its best pipelines with FloWPS.
#
# The thesis's cohort is private, so its values cannot be reproduced. We show them beside ours on
# two public cohorts: by default [gse1992](../cohort_guide.md#gse1992) (breast cancer), and
# [Yeoh2002](../cohort_guide.md#yeoh2002) (childhood ALL), whose
# [labels are unconfirmed](#the-cohorts). Relapse is the positive class throughout; where a cohort
# codes a good outcome, "relapse" means the opposite outcome.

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
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from flowps import StabilitySelector
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import EMBEDDED, load_cohort
from flowps.jobs import Runner
from flowps.learners.relapse import make_baseline
from flowps.present import figure, say, table
from flowps.protocols import NESTED, Trial
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.relapse import plots, summary, tables
from flowps_book.relapse.data import (
    load_thesis_table,
    load_yeoh2002,
    prepare_cohort,
    split_train_test,
)
from flowps_book.relapse.scoring import fit_clone, plan_metrics, score_models, tabulate_metrics
from flowps_book.relapse.search import Search, run_searches
from flowps_book.relapse.steps import freeze_selection
from flowps_book.relapse.tables import THESIS_LABEL, describe_runs, format_repeats, group_by_source

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## The cohorts
#
# The results on the first cohort are computed when this page is built; the `cohort` parameter
# selects it. The second, the childhood ALL cohort of {cite:t}`yeoh2002`, has the thesis's disease.
# It is not distributed with the book, so its results are recorded.
#
# ```{warning}
# Our copy of `Yeoh2002` is a third party's extract, with values ranked within each sample. Its
# relapse labels are read from the sample names, by a key that could not be confirmed, and
# patients whose names give no outcome are excluded. Its relapse rate also differs between
# leukaemia subtypes, which are easy to recognise from expression. Its results are provisional.
# ```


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
train, _ = split_train_test(patients.y, seed)
cohort_name, y_train = patients.name, patients.y[train]

k_fold = min(select_by_profile(profile, smoke=3, quick=5, full=10), *np.bincount(y_train).tolist())
leave_one_out = select_by_profile(profile, smoke=k_fold, quick=k_fold, full=None)
# Cross-validation repeats for stability selection: on the training set, and inside each fold.
repeats = select_by_profile(profile, smoke=2, quick=5, full=100)
inner_repeats = select_by_profile(profile, smoke=1, quick=1, full=20)
# Settings to sample from each grid, in addition to the thesis's; None is the whole grid.
sample_size = select_by_profile(profile, smoke=0, quick=1, full=None)
permutations = select_by_profile(profile, smoke=1, quick=2, full=10)


# %%
def count_patients(cohorts, seed):
    [cohort] = cohorts
    row = {
        "patients": len(cohort.y),
        "relapsing": cohort.y.mean(),
        "genes": cohort.X.shape[1],
        "test_set": len(split_train_test(cohort.y, seed)[1]),
    }
    return pd.DataFrame([row])


count_runs = [
    computed(count_patients, [patients], seed=seed),
    recorded("relapse", count_patients, load_yeoh2002, seed=0),
]
counts = group_by_source(count_runs) | {THESIS_LABEL: load_thesis_table("cohort")}
counts = pd.concat(counts, names=["Data"]).droplevel(1)
counts.columns = ["Patients", "Relapse rate", "Genes", "Test set"]
all_positive_f1 = summary.compute_all_positive_f1(counts["Relapse rate"])
table(
    counts.assign(**{"All-positive F1": all_positive_f1}),
    "Table R2",
    "The cohorts. The all-positive F1 is that of predicting relapse for every patient. "
    + describe_runs(count_runs),
)

# %%
say(
    (
        f"{cohort} is embedded through the SurvSet package. "
        + "Its subject is *{disease}*. A relapse is an event within {horizon} {unit}, and patients "
        "censored before then are excluded.\n\n".format(**EMBEDDED[cohort])
        if cohort in EMBEDDED
        else ""
    )
    + f"A stratified quarter of {cohort_name} is the test set, which is not used until "
    f"[the third page](22_relapse_test.ipynb). The other {len(y_train)} patients, {y_train.sum()} of "
    "whom relapse, are used for training and validation. Only each patient's first sample is kept, "
    "and genes with missing values are excluded. "
    + (
        f"**The `smoke` profile only checks the code**: it uses {k_fold}-fold validation instead of "
        "the thesis's 10-fold and leave-one-out. "
        if profile == "smoke"
        else ""
    )
    + (
        f"**The `quick` profile is reduced**: it uses {k_fold}-fold validation instead of "
        "10-fold and leave-one-out, and fewer repeats. The record on Yeoh2002 has all genes and "
        "the thesis's validation schemes. "
        if profile == "quick"
        else ""
    )
    + (
        "**This cohort's genes may have been selected with its outcomes**, so even its held-out "
        "scores are optimistic."
        if patients.preselected
        else ""
    )
)

# %% [markdown]
# *Recall* is the fraction of relapses that a model detects, *precision* is the fraction of its
# predicted relapses that are correct, and *F1* is their harmonic mean. Validation metrics pool the
# held-out predictions of all folds. F1 depends on the relapse rate, so it is not comparable across
# cohorts: compare it with the all-positive F1 in [Table R2](#table-r2). We add the AUC, for which
# chance is 0.5 in any cohort, although pooling can bias a weak model's AUC below 0.5.
#
# ## The grid searches
#
# Section 5.1 of the thesis searches a parameter grid for each of eight models, and keeps the setting
# with the best validation F1. It gives the range of each grid; we chose the intermediate values.
# Genes are standardised inside each fold, except for the tree models.

# %% tags=["experiment"]
weight_grid = {"class_weight": [None, "balanced"]}
linear_grid = weight_grid | {"C": [0.01, 0.1, 1, 10, 100]}
kernel_grid = {"kernel": ["sigmoid", "rbf", "poly"], "gamma": [1e-5, 1e-4, 1e-3]}
leaf_sizes = [0.01, 0.05, 0.1, 0.15, 0.2]
tree_grid = weight_grid | {"criterion": ["gini", "entropy"], "min_weight_fraction_leaf": leaf_sizes}
base_tree_grid = tree_grid | {"min_weight_fraction_leaf": [0, *leaf_sizes]}
base_tree_grid |= {"max_features": [0.005, 0.01, 0.1]}
forest_grid = base_tree_grid | {"n_estimators": [10, 50, 200], "bootstrap": [False, True]}
boosting_grid = {f"estimator__{key}": values for key, values in base_tree_grid.items()}
boosting_grid |= {"n_estimators": [10, 50, 200], "learning_rate": [0.1, 1, 5]}

thesis_tree = {"class_weight": "balanced", "criterion": "entropy", "min_weight_fraction_leaf": 0.2}
thesis_forest = thesis_tree | {"n_estimators": 10, "bootstrap": False}

# Each Search has a model, a grid for its last step and, optionally, the thesis's best setting.
searches = {
    "Naive Bayes": Search(make_pipeline(StandardScaler(), GaussianNB()), {}, {}),
    "SVM": Search(
        make_pipeline(StandardScaler(), SVC()),
        [linear_grid | {"kernel": ["linear"]}, linear_grid | kernel_grid],
        {"class_weight": None, "kernel": "sigmoid", "gamma": 1e-3, "C": 10},
    ),
    "Logistic regression": Search(
        make_pipeline(StandardScaler(), LogisticRegression(solver="liblinear")),
        linear_grid | {"l1_ratio": [0, 1]},
        {"class_weight": "balanced", "l1_ratio": 1, "C": 0.1},
    ),
    "SGD": Search(
        make_pipeline(StandardScaler(), SGDClassifier("log_loss", penalty="elasticnet")),
        weight_grid | {"l1_ratio": [0.1, 0.25, 0.5, 0.75, 0.9], "alpha": [0.1, 0.5, 2, 20]},
        {"class_weight": "balanced", "l1_ratio": 0.5, "alpha": 2},
    ),
    "Decision tree": Search(DecisionTreeClassifier(), tree_grid, thesis_tree),
    "Random forest": Search(
        RandomForestClassifier(), forest_grid, thesis_forest | {"max_features": 0.01}
    ),
    "Extra trees": Search(
        ExtraTreesClassifier(),
        forest_grid,
        thesis_forest | {"criterion": "gini", "min_weight_fraction_leaf": 0.1, "max_features": 0.1},
    ),
    "AdaBoost": Search(
        AdaBoostClassifier(DecisionTreeClassifier()),
        boosting_grid,
        {
            "estimator__class_weight": "balanced",
            "estimator__criterion": "entropy",
            "estimator__min_weight_fraction_leaf": 0.15,
            "n_estimators": 10,
            "learning_rate": 1,
        },
    ),
}


def search_grids(cohorts, searches, folds, sample_size, seed):
    return run_searches(runner, make_training_trial(cohorts[0], folds, seed), searches, sample_size)


search_runs = [
    computed(
        search_grids,
        [patients],
        searches=searches,
        folds=k_fold,
        sample_size=sample_size,
        seed=seed,
    ),
    recorded(
        "relapse", search_grids, load_yeoh2002, searches=searches, folds=10, sample_size=12, seed=0
    ),
]

# %%
search_scope = {None: "and the rest of the grid", 0: "only"}.get(
    sample_size, f"and {sample_size} sampled from the grid"
)
tables.render_metrics(
    search_runs,
    "Table R3",
    f"Each model at its best setting (the thesis's Tables 5.1 to 5.8). On {cohort_name} the search "
    f"evaluates the thesis's setting {search_scope}. The recorded run samples "
    f"{search_runs[1].settings['sample_size']}.",
)

# %%
search_results = search_runs[0].table
constant_models = ", ".join(search_results.query("training_auc == 0.5")["model"])
titles = {
    "model": "Model",
    "evaluated_count": "Settings evaluated",
    "grid_size": "Grid size",
    "failed_count": "Failed to fit",
    "thesis_setting_f1": "F1 at the thesis's setting",
}
table(
    search_results[list(titles)].rename(columns=titles).set_index("Model"),
    "Table R4",
    f"The searches of Table R3 on {cohort_name}, just computed.",
)

# %%
say(
    "The best settings, with scikit-learn's parameter names:\n\n"
    + "\n".join(
        f"- **{row.model}:** `{row.setting}`"
        for row in search_results.query("grid_size > 1").itertuples()
    )
    + f"\n\nThe median F1 on {cohort_name} is {search_results.training_f1.median():.2f} on the "
    f"training set and {search_results.validation_f1.median():.2f} in validation."
    + (
        f" The best setting gives every patient the same score for: {constant_models}."
        if constant_models
        else ""
    )
)

# %% [markdown]
# ## The sparse baseline
#
# The thesis's best model, which becomes its *baseline*, is a logistic regression with balanced class
# weights, an L1 penalty and C = 0.1. That penalty sets most coefficients to zero, so the model
# selects its own genes. [Table R5](#table-r5) compares it with an L2 penalty, which keeps all genes.
#
# The thesis then counts how often the baseline selects each gene in repeated cross-validation. Its
# *ten-gene model* is an L2 regression on the ten most frequently selected genes.
# `flowps.StabilitySelector` implements this as a scikit-learn selector, for use in any pipeline.

# %% tags=["experiment"]
regression = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)


def select_ten_genes(trial, repeats):
    """Fit a `StabilitySelector` to all patients of `trial`."""
    selector = StabilitySelector(n_genes=10, n_repeats=repeats, random_state=trial.seed)
    [fitted] = runner.map([partial(fit_clone, selector, trial.X, trial.y)])
    return fitted


def compare_penalties(cohorts, folds, repeats, seed):
    trial = make_training_trial(cohorts[0], folds, seed)
    ten_genes = freeze_selection(select_ten_genes(trial, repeats))
    models = {
        "Baseline (L1)": make_baseline(),  # standardisation, then the L1 regression
        "L2 penalty": make_baseline().set_params(logisticregression__l1_ratio=0),
        "Ten genes": make_pipeline(ten_genes, StandardScaler(), regression),
    }
    return score_models(runner, trial, models)


penalty_runs = [
    computed(compare_penalties, [patients], folds=leave_one_out, repeats=repeats, seed=seed),
    recorded("relapse", compare_penalties, load_yeoh2002, folds=None, repeats=100, seed=0),
]

# %%
live_f1, yeoh_f1 = (run.table.set_index("model")["validation_f1"] for run in penalty_runs)
thesis_f1 = load_thesis_table("performance").set_index("model")["validation_f1"]
tables.render_metrics(
    penalty_runs,
    "Table R5",
    "The baseline and its variants (the thesis's Tables 5.9, 5.10 and 5.12). The ten genes were "
    "selected on the whole training set, so their validation metrics are optimistic.",
)

# %%
say(
    "Replacing the L2 penalty with L1 changes the validation F1 by "
    f"{thesis_f1['Baseline (L1)'] - thesis_f1['L2 penalty']:+z.2f} in the thesis, by "
    f"{live_f1['Baseline (L1)'] - live_f1['L2 penalty']:+z.2f} on {cohort_name}, and by "
    f"{yeoh_f1['Baseline (L1)'] - yeoh_f1['L2 penalty']:+z.2f} on Yeoh2002. We keep the thesis's C, "
    "which was tuned on its own cohort. With fewer patients, the same C selects fewer genes."
)

# %% [markdown]
# ## Are the same genes selected each time?
#
# If a few genes carried the signal, the baseline would select them in every fold, and their
# selection frequencies would be well above all others.


# %%
def compute_frequencies(cohort, repeats, seed):
    selector = select_ten_genes(make_training_trial(cohort, 10, seed), repeats)
    return summary.get_selection_frequencies(selector, cohort)


single_frequencies = compute_frequencies(patients, 1, seed)
repeated_frequencies = compute_frequencies(patients, repeats, seed)
figure(
    plots.plot_selection_frequencies(
        {format_repeats(1): single_frequencies, format_repeats(repeats): repeated_frequencies}
    ),
    "Figure R1",
    f"The fraction of fits in which the baseline selects each gene of {cohort_name}, just computed "
    "(the thesis's Figures 5.1 and 5.3). Genes that are never selected are omitted.",
    alt="Two bar charts of selection frequency by gene rank, for one and for many cross-validations.",
)


# %%
def rank_genes(cohorts, repeats, seed):
    return compute_frequencies(cohorts[0], repeats, seed).head(10).reset_index()


gene_runs = [
    computed(rank_genes, [patients], repeats=repeats, seed=seed),
    recorded("relapse", rank_genes, load_yeoh2002, repeats=100, seed=0),
]
top_genes = group_by_source(gene_runs) | {THESIS_LABEL: load_thesis_table("genes")}
table(
    pd.concat(
        {source: genes[["gene", "frequency"]] for source, genes in top_genes.items()}, axis=1
    ).rename(columns=str.title, level=1),
    "Table R6",
    "The ten most frequently selected genes (the thesis's Table 5.11), over "
    f"{format_repeats(repeats)} on {cohort_name} and {gene_runs[1].settings['repeats']} on Yeoh2002. "
    f"{describe_runs(gene_runs)} The thesis's values are from its own cohort. Genes are named as in "
    "each source, and ties are broken by the ANOVA F statistic.",
)

# %% [markdown]
# A gene's selection frequency can be low because a highly correlated gene often replaces it. The
# correlations between the selected genes show whether that happens here.

# %%
selected_genes = single_frequencies.index[: max(10, (single_frequencies > 0).sum())]
correlations = patients.expression[selected_genes].iloc[train].corr()
pair_correlations = summary.list_absolute_correlations(correlations)
figure(
    plots.plot_correlations(correlations),
    "Figure R2",
    f"Correlations of the top {len(correlations)} genes of one cross-validation, on the training "
    f"set of {cohort_name}, just computed (the thesis's Figure 5.2).",
    alt="A heat map of the pairwise correlations of the genes that the baseline selects.",
)

# %%
say(
    f"Over {format_repeats(repeats)}, the baseline selects {(repeated_frequencies > 0).sum()} "
    f"different genes, and {(repeated_frequencies > 0.7).sum() or 'none'} of them in more than 70% of the "
    "fits. All of the thesis's ten genes exceed that frequency. Of the "
    f"{len(pair_correlations):,} pairs in Figure R2, {(pair_correlations > 0.6).sum() or 'none'} have an "
    "absolute correlation above 0.6; the thesis found no such pair."
)

# %% [markdown]
# ## Leakage in the ten-gene model
#
# The ten genes of [Table R5](#table-r5) were selected with the outcomes of the patients on whom the
# model is then validated. The thesis itself warns against trusting that score. To measure the
# leakage, we run the same selector once before the cross-validation and once inside each fold. We
# then repeat both with permuted outcomes, which no model can predict. [Table R1](#table-r1) has the
# result.


# %% tags=["experiment"]
def measure_leakage(cohorts, folds, repeats, permutations, seed):
    real_trial, rng = make_training_trial(cohorts[0], folds, seed), np.random.default_rng(seed)
    trials = [real_trial]
    trials += [replace(real_trial, y=rng.permutation(real_trial.y)) for _ in range(permutations)]
    selector = StabilitySelector(n_genes=10, n_repeats=repeats, random_state=seed)
    fitted_selectors = runner.map(partial(fit_clone, selector, t.X, t.y) for t in trials)
    plans = {}
    for index, (trial, fitted) in enumerate(zip(trials, fitted_selectors, strict=True)):
        leaky = make_pipeline(freeze_selection(fitted), StandardScaler(), regression)
        nested = make_pipeline(selector, StandardScaler(), regression)
        plans[index] = {"before": plan_metrics(trial, leaky), "inside": plan_metrics(trial, nested)}
    return tabulate_metrics(runner, "permutation", plans)  # permutation 0 has the real outcomes


leakage_runs = [
    computed(
        measure_leakage,
        [patients],
        folds=k_fold,
        repeats=inner_repeats,
        permutations=permutations,
        seed=seed,
    ),
    recorded(
        "relapse", measure_leakage, load_yeoh2002, folds=10, repeats=5, permutations=5, seed=0
    ),
]

# %%
leakage = summary.summarise_leakage(group_by_source(leakage_runs))
live_real, live_permuted, yeoh_real, yeoh_permuted = leakage.itertuples()
best_search = search_results.loc[search_results["validation_f1"].idxmax()]
thesis_results = load_thesis_table("performance").query("scheme == '10-fold'")
live_null_f1, thesis_null_f1 = all_positive_f1.iloc[0], all_positive_f1[THESIS_LABEL]

# %% tags=["remove-input"]
conclusion.update(
    Markdown(
        f"- **Standard classifiers.** On {cohort_name}, the best validation F1 is "
        f"{best_search.validation_f1:.2f} ({best_search.model}), against {live_null_f1:.2f} for "
        "predicting relapse in every patient. That value is exceeded by "
        f"{format_proportion(search_results.validation_f1 > live_null_f1)} models. In the thesis's "
        f"cohort it is {thesis_null_f1:.2f}, and is exceeded by "
        f"{format_proportion(thesis_results.validation_f1 > thesis_null_f1)}. "
        "These F1 scores are optimistic, because each is the best of "
        "the settings that were evaluated on the same folds ([Table R3](#table-r3)).\n"
        "- **Gene selection before cross-validation leaks the outcome.** Ten genes selected that way "
        f"have a validation AUC of {live_real.before_auc:.2f} on {cohort_name} and "
        f"{yeoh_real.before_auc:.2f} on Yeoh2002. Selected inside each fold, they have "
        f"{live_real.inside_auc:.2f} and {yeoh_real.inside_auc:.2f}.\n"
        f"- **The thesis's ten-gene F1 of {thesis_f1['Ten genes']:.2f} has this leakage.** With "
        "permuted outcomes, which cannot be predicted, the same procedure gives an F1 of "
        f"{live_permuted.before_f1:.2f} on {cohort_name} and {yeoh_permuted.before_f1:.2f} on Yeoh2002.\n\n"
        "The FloWPS paper also selects its genes before it validates. Every pipeline on "
        "[the next page](21_relapse_reduction.ipynb) selects them inside the folds."
    )
)

# %% tags=["remove-input"]
main_table.update(
    table(
        leakage.set_axis(
            pd.MultiIndex.from_product(
                [["Selected before the folds", "Selected inside the folds"], ["F1", "AUC"]]
            ),
            axis=1,
        ),
        "Table R1",
        f"Leakage in the ten-gene model (the thesis's Table 5.12). On {cohort_name}, genes are selected "
        f"over {format_repeats(inner_repeats)}, and on Yeoh2002 over {leakage_runs[1].settings['repeats']}. "
        f"The permuted rows are means over {permutations} and {leakage_runs[1].settings['permutations']} "
        f"permutations. {describe_runs(leakage_runs)}",
    )
)
