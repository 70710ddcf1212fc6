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
# # Relapse: fewer dimensions, less variance
#
# A model with thousands of genes can fit any training set. Does it predict relapse better after
# dimensionality reduction, or with a correction for class imbalance? This page follows chapters 6
# and 7 of {cite:t}`martinez`, on the cohorts and training sets of
# [the previous page](20_relapse_baseline.ipynb). Every selection, projection and resampling is
# fitted inside the folds.
#
# ```{note}
# Our copy of the thesis ends in section 6.3.3, before the values of its Table 6.2. We reconstructed
# the later experiments from its contents list and captions, so they have no values from the thesis.
# Settings that we had to choose are marked *our choice*.
# ```

# %% tags=["parameters"]
cohort = "gse1992"  # a cohort id
n_genes = None  # use a random sample of this many genes
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from imblearn import FunctionSampler
from imblearn.over_sampling import ADASYN, SMOTE
from imblearn.pipeline import make_pipeline
from IPython.display import Markdown
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import Isomap, LocallyLinearEmbedding
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import load_cohort
from flowps.jobs import Runner
from flowps.learners.relapse import (
    SelectAtMostK,
    edit_nearest_neighbours,
    make_baseline,
    make_final_model,
    make_stratified_bagging,
)
from flowps.present import figure, say, table
from flowps.protocols import NESTED, Trial
from flowps.stability import compute_f_statistics
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.relapse import plots, summary, tables
from flowps_book.relapse.data import load_yeoh2002, prepare_cohort, split_train_test
from flowps_book.relapse.scoring import score_models
from flowps_book.relapse.steps import Autoencoder, score_linear_independence
from flowps_book.words import format_range

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## The training set
#
# The cohort, its training set and the folds are the same as on the previous page.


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
cohort_name, X_train, y_train = patients.name, patients.X[train], patients.y[train]

k_fold = min(select_by_profile(profile, smoke=3, quick=5, full=10), *np.bincount(y_train).tolist())
leave_one_out = select_by_profile(profile, smoke=k_fold, quick=k_fold, full=None)

# %% [markdown]
# The comparator for every reduction is the L2 regression on all genes, from
# [Table R5](20_relapse_baseline.ipynb#table-r5).


# %% tags=["experiment"]
def score_all_genes(cohorts, folds, seed):
    models = {"L2 penalty": make_baseline().set_params(logisticregression__l1_ratio=0)}
    return score_models(runner, make_training_trial(cohorts[0], folds, seed), models)


all_gene_runs = [
    computed(score_all_genes, [patients], folds=leave_one_out, seed=seed),
    recorded("relapse", score_all_genes, load_yeoh2002, folds=None, seed=0),
]

# %% [markdown]
# ## Supervised reduction
#
# The ANOVA F statistic measures how much a gene's mean differs between the two outcomes. The thesis
# sorts the genes by it, finds an elbow in the curve at about 50 genes, and keeps those. Sorted
# statistics of pure noise have an elbow too, so we add the curve for permuted outcomes.

# %%
observed_f, permuted_f = (
    pd.Series(compute_f_statistics(X_train, outcomes), patients.expression.columns, name="F")
    .rename_axis("gene")
    .sort_values(ascending=False, kind="stable")
    for outcomes in (y_train, np.random.default_rng(seed).permutation(y_train))
)
figure(
    plots.plot_f_statistics(observed_f, permuted_f),
    "Figure R3",
    f"Sorted F statistics on the training set of {cohort_name}, for the real outcomes and for one "
    "permutation, just computed (the thesis's Figures 6.1 to 6.3).",
    alt="Three falling curves of F statistic by gene rank, for real and for permuted outcomes.",
)

# %%
top_genes = observed_f.head(10).reset_index().rename(columns=str.title)
table(
    top_genes.assign(**{"F at that rank, permuted": permuted_f.head(10).to_numpy()}),
    "Table R8",
    f"The ten genes of {cohort_name} with the highest F, just computed (the thesis's Table 6.3).",
    digits=1,
)

# %% [markdown]
# The F test is univariate, so it can keep many redundant genes.

# %%
correlations = patients.expression[observed_f.index[:50]].iloc[train].corr()
pair_correlations = summary.list_absolute_correlations(correlations)
figure(
    plots.plot_correlations(correlations),
    "Figure R4",
    f"Correlations of the {len(correlations)} genes with the highest F, on the training set of "
    f"{cohort_name}, just computed (the thesis's Figure 6.4).",
    alt="A heat map of the pairwise correlations of the genes with the highest F statistic.",
)

# %%
say(
    f"Of these {len(pair_correlations):,} pairs, {(pair_correlations > 0.7).sum() or 'none'} have an absolute "
    f"correlation above 0.7, and the highest is {np.nanmax(pair_correlations):.2f}. The thesis "
    "reports four pairs above 0.7, and none above 0.8."
)

# %% [markdown]
# Below, "the regression" is the thesis's logistic regression: balanced class weights, an L2 penalty
# and C = 30, on standardised values.
#
# - **Tree importances**: the regression on the 50 most important genes of a balanced random forest
#   of 100 trees. The settings are *our choice*: the thesis rejects this method without a table.
# - **LDA**: linear discriminant analysis, which projects all genes onto one direction.
# - **ANOVA**: the regression on the 50 genes with the highest F.

# %% tags=["experiment"]
scaler = StandardScaler()
regression = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
anova = SelectAtMostK(compute_f_statistics, k=50)
forest_selector = SelectFromModel(RandomForestClassifier(class_weight="balanced"), max_features=50)

supervised_models = {
    "Tree importances": make_pipeline(forest_selector, scaler, regression),
    "LDA": make_pipeline(scaler, LinearDiscriminantAnalysis()),
    "ANOVA": make_pipeline(anova, scaler, regression),
}


def score_supervised(cohorts, models, folds, seed):
    return score_models(runner, make_training_trial(cohorts[0], folds, seed), models)


supervised_runs = [
    computed(
        score_supervised, [patients], models=supervised_models, folds=leave_one_out, seed=seed
    ),
    recorded(
        "relapse", score_supervised, load_yeoh2002, models=supervised_models, folds=None, seed=0
    ),
]

# %%
tables.render_metrics(
    supervised_runs, "Table R9", "Supervised reduction (the thesis's Tables 6.1 and 6.2)."
)

# %% [markdown]
# ## Unsupervised reduction
#
# A reduction that does not use the outcome cannot overfit it, but it keeps the directions of highest
# variance, whether or not they are predictive. The thesis aims for at most 20 dimensions. How much
# of the variance do those explain?

# %%
variance = PCA().fit(StandardScaler().fit_transform(X_train)).explained_variance_ratio_.cumsum()
figure(
    plots.plot_explained_variance(variance),
    "Figure R5",
    f"Cumulative explained variance of the standardised training set of {cohort_name}, just "
    "computed (the thesis's Figure 6.6). The dotted line marks 90%.",
    alt="A rising curve of the fraction of variance against the number of principal components.",
)

# %%
say(
    f"The first {len(variance[:20])} components explain {variance[:20][-1]:.0%} of the variance. "
    f"Reaching 90% takes {np.searchsorted(variance, 0.9) + 1} components, for {len(y_train)} patients."
)

# %% [markdown]
# - **Independent genes**: the thesis has a section on linear dependency. *Our choice*: a fold of *n*
#   centred patients has at most *n* − 1 linearly independent genes, and a pivoted QR decomposition
#   selects them for the regression.
# - **PCA**: the regression with C = 1000. *Our choice*: on the components that explain 90% of the
#   variance.
# - **Neural network**: two layers of 10 units with an L2 penalty of 0.4. *Our choice*: on the same
#   components. The thesis uses a dropout of 0.3 and penalises only the second layer; scikit-learn
#   has no dropout, and penalises every layer, with its own scaling of the penalty.
# - **Autoencoder**. *Our choice*: one layer of 20 ReLU units, trained to reconstruct all principal
#   components, followed by the regression.
# - **Isomap** and **locally linear** embedding represent manifold learning. *Our choice*: both
#   methods, with 10 neighbours and 10 dimensions, followed by the regression.
#
# If a fold has too few patients for these sizes, they are reduced to the maximum that it allows.


# %% tags=["experiment"]
def score_unsupervised(cohorts, folds, seed):
    trial = make_training_trial(cohorts[0], folds, seed)
    rank = min(trial.X.shape[1], *(len(rows) - 1 for rows, _ in trial.make_outer_splits()))
    unit_count = min(20, rank - 1)
    qr_selector = SelectAtMostK(score_linear_independence, k=rank)
    network_options = {"solver": "lbfgs", "max_iter": 300}
    perceptron = MLPClassifier((10, 10), alpha=0.4, **network_options)
    # A full PCA is lossless on the training set, and has far fewer columns than there are genes.
    autoencoder = [
        PCA(svd_solver="full"),
        Autoencoder(hidden_layer_sizes=(unit_count,), **network_options),
    ]
    sizes = {"n_neighbors": min(10, rank), "n_components": min(10, unit_count)}
    isomap = Isomap(eigen_solver="dense", **sizes)
    locally_linear = LocallyLinearEmbedding(eigen_solver="dense", **sizes)
    models = {
        "Independent genes": make_pipeline(qr_selector, scaler, regression),
        "PCA": make_pipeline(scaler, PCA(0.9), clone(regression).set_params(C=1000)),
        "Neural network": make_pipeline(scaler, PCA(0.9), perceptron),
        "Autoencoder": make_pipeline(scaler, *autoencoder, scaler, regression),
        "Isomap": make_pipeline(scaler, isomap, scaler, regression),
        "Locally linear": make_pipeline(scaler, locally_linear, scaler, regression),
    }
    return score_models(runner, trial, models)


unsupervised_runs = [
    computed(score_unsupervised, [patients], folds=k_fold, seed=seed),
    recorded("relapse", score_unsupervised, load_yeoh2002, folds=10, seed=0),
]

# %%
tables.render_metrics(
    unsupervised_runs,
    "Table R10",
    "Unsupervised reduction (the thesis's section 6.4, with Tables 6.4 and 6.5).",
)

# %% [markdown]
# ## Class imbalance and variance
#
# Each correction is applied to the 50 ANOVA genes, because distances over all genes would be mostly
# noise.
#
# - **Class weights** give the two outcomes equal total weight. **No correction** omits them.
# - **SMOTE** and **ADASYN** replace the weights with synthetic patients of the minority class,
#   interpolated between real ones.
# - **ENN** (edited nearest neighbours) keeps the weights, and removes a patient of the majority class
#   if any of the three nearest neighbours is in the other class. *Our choice*: these settings, and
#   skipping the step if it would leave fewer than two such patients.
# - **Bagging** averages regressions on bootstrap samples. *Our choice*: 25 samples, stratified by
#   outcome.
# - The thesis's **final model** combines ANOVA, ENN and bagging. *Our choice*: in that order.

# %% tags=["experiment"]
unweighted_regression = clone(regression).set_params(class_weight=None)
enn = FunctionSampler(func=edit_nearest_neighbours)

corrections = {
    "No correction": make_pipeline(anova, scaler, unweighted_regression),
    "Class weights": make_pipeline(anova, scaler, regression),
    "SMOTE": make_pipeline(anova, scaler, SMOTE(), unweighted_regression),
    "ADASYN": make_pipeline(anova, scaler, ADASYN(), unweighted_regression),
    "ENN": make_pipeline(anova, scaler, enn, regression),
    "Bagging": make_pipeline(anova, scaler, make_stratified_bagging(regression, n_estimators=25)),
    "Final model": make_final_model(),  # anova, scaler, enn and the bagging above
}


def score_corrections(cohorts, models, folds, seed):
    return score_models(runner, make_training_trial(cohorts[0], folds, seed), models)


correction_runs = [
    computed(score_corrections, [patients], models=corrections, folds=leave_one_out, seed=seed),
    recorded("relapse", score_corrections, load_yeoh2002, models=corrections, folds=None, seed=0),
]

# %%
tables.render_metrics(
    correction_runs,
    "Table R11",
    "Corrections for class imbalance and variance. ENN is the thesis's Table 7.1, and the final "
    "model is its Table 7.2.",
)

# %%
live_baseline_auc, yeoh_baseline_auc = (run.table["validation_auc"].item() for run in all_gene_runs)
live_aucs, yeoh_aucs = (
    pd.concat(run.table for run in runs).set_index("model")["validation_auc"].dropna()
    for runs in zip(supervised_runs, unsupervised_runs, strict=True)
)
live_corrections, yeoh_corrections = (run.table.set_index("model") for run in correction_runs)
runs_by_approach = {
    "All genes": all_gene_runs,
    "Supervised": supervised_runs,
    "Unsupervised": unsupervised_runs,
    "Imbalance": correction_runs,
}

# %% tags=["remove-input"]
conclusion.update(
    Markdown(
        "- **Dimensionality reduction.** A regression on all genes has a validation AUC of "
        f"{live_baseline_auc:.2f} on {cohort_name} and {yeoh_baseline_auc:.2f} on Yeoh2002. It is "
        f"exceeded by {format_proportion(live_aucs > live_baseline_auc)} reductions on "
        f"{cohort_name}, and by {format_proportion(yeoh_aucs > yeoh_baseline_auc)} on Yeoh2002. "
        f"The best reach {live_aucs.max():.2f} ({live_aucs.idxmax()}) and {yeoh_aucs.max():.2f} "
        f"({yeoh_aucs.idxmax()}).\n"
        f"- **Corrections for class imbalance.** On {cohort_name}, recall ranges from "
        f"{format_range(live_corrections.validation_recall)} across the corrections, and the AUC from "
        f"{format_range(live_corrections.validation_auc)}. A correction that changes recall but not the AUC has "
        "only moved the decision threshold.\n"
        "- **The thesis's final model** adds undersampling and bagging to class weights. That changes F1 "
        f"from {live_corrections.validation_f1['Class weights']:.2f} to "
        f"{live_corrections.validation_f1['Final model']:.2f} on {cohort_name}, and from "
        f"{yeoh_corrections.validation_f1['Class weights']:.2f} to "
        f"{yeoh_corrections.validation_f1['Final model']:.2f} on Yeoh2002.\n\n"
        f"These are point estimates from one training set; on {cohort_name}, one relapse changes recall "
        f"by {1 / y_train.sum():.2f}. [The next page](22_relapse_test.ipynb) shows how much such estimates vary."
    )
)

# %% tags=["remove-input"]
main_table.update(
    table(
        tables.tabulate_validation_metrics(runs_by_approach),
        "Table R7",
        "Validation metrics of every model on this page. Tables R5 and R9 to R11 give the other "
        "metrics, with each run's validation scheme and date.",
    )
)
