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
# # The method
#
# FloWPS fits no single model. For each patient it selects *windows* of the training set: the genes on
# which the patient is not extreme, and the nearest patients in those genes. It fits an ordinary
# learner in each window, and averages the windows that scored the other patients well (section 4.2 of
# {cite:t}`tkachev2020`).
#
# This page has [an example to check on paper](#a-worked-example),
# [an interactive explorer](#the-window-explorer) and [the whole method in NumPy](#flowps-in-numpy).
# The [glossary](../glossary.md) defines the book's terms.

# %% tags=["parameters"]
cohorts = None  # ids or your own files, with commas between; by default the embedded cohorts
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC

from flowps import CoreMarkers, FloWPSClassifier
from flowps.book.parameters import validate_parameters
from flowps.present import table
from flowps_book.method.explorer import show_explorer
from flowps_book.method.figures import show_auc_map, show_local_order, show_loops, show_windows
from flowps_book.paper.experiments import choose_cohorts

validate_parameters(globals())

# %% [markdown]
# ## Local order against global order
#
# A linear learner has one straight decision boundary. If the classes are only ordered locally, that
# boundary is wrong in much of the plane, while a straight boundary among a patient's neighbours can be
# right. In this synthetic cohort, two of ten genes determine the outcome.

# %% tags=["experiment"]
rng = np.random.default_rng(seed)
X = rng.normal(size=(700, 10))
X[:, :2] = rng.uniform(-6, 6, (700, 2))
y = (X[:, 1] + rng.normal(size=700) > 5 * np.sin(X[:, 0] * np.pi / 3)).astype(int)
X_train, X_test, y_train, y_test = train_test_split(X, y, train_size=200, shuffle=False)

model = FloWPSClassifier(LinearSVC(), m_values=[0], k_values=range(10, 31, 5))
show_local_order(model, X_train, y_train, X_test, y_test)

# %% [markdown]
# Figure 2 is the best case. Noise genes also count in the distance, so with enough of them a patient's
# neighbours are no longer near in the informative genes, and a window is only a smaller training set.
# The audit's synthetic cohorts have noise genes, which is why the SVM loses on local order in its
# [Table L8](10_audit.ipynb#table-l8). [Table L8b](10_audit.ipynb#table-l8b) covers the cases in between.
#
# ## One patient's window
#
# The patient to be scored is the *query*. Two numbers define its window.
#
# 1. **Genes.** A gene is kept if at least $m$ training values lie strictly above the query's, and
#    at least $m$ strictly below. This avoids extrapolating beyond the training set's range.
# 2. **Neighbours.** The $k$ training patients nearest in the kept genes are kept. The distance is
#    Euclidean, on the values as given, and ties are broken by row order.
#
# The learner is fitted on those $k$ patients, standardised among themselves. The *plain* score, which
# the paper calls "without FloWPS", is the window with $m = 0$ and every training patient.

# %% tags=["experiment"]
model = FloWPSClassifier(m_values=[15], k_values=[40]).fit(X_train[:, :2], y_train)
show_windows(model, queries=np.array([[0.5, 1.0], [5.7, 1.0]]))

# %% [markdown]
# A window with one class scores as that class. A window with no gene has no score and enters no mean;
# a patient with no usable window at all gets the plain score, and is flagged.
#
# ## A worked example
#
# Take six training patients, three genes and the query A = 5, B = 4, C = 9. Let $m = 2$ and $k = 4$.

# %%
example = pd.DataFrame(
    {"A": [6, 5, 3, 2, 8, 1], "B": [5, 6, 3, 5, 1, 1], "C": [2, 3, 4, 1, 10, 8]},
    pd.Index(["P1", "P2", "P3", "P4", "P5", "P6"], name="patient"),
)
example_outcomes = [1, 1, 0, 0, 0, 0]
query = pd.DataFrame({"A": [5], "B": [4], "C": [9]})
squared_distances = ((example - query.loc[0])[["A", "B"]] ** 2).sum(axis=1)
table(
    example.assign(outcome=example_outcomes, **{"squared distance": squared_distances}),
    "Table M1",
    "A synthetic training set. The last column is the squared distance from the query in genes A and B.",
)

# %% [markdown]
# 1. **Genes.** A has 2 values above the query's and 3 below; P2's equal value counts on neither side.
#    B has 3 above and 3 below. C has only 1 above, so it is dropped.
# 2. **Neighbours.** In A and B, the four nearest patients are P1 to P4.
# 3. **Standardisation.** Their means are 4 for A and 4.75 for B. Bernoulli naive Bayes (BNB) uses only
#    whether a value is above the mean. The query is high in A and low in B.
# 4. **The learner.** With add-one smoothing, a count $c$ among two patients gives the probability
#    $(c + 1) / 4$. In class 1, both patients are high in A and neither is low in B, so the likelihood is
#    $3/4 \times 1/4 = 3/16$. In class 0, neither is high in A and one is low in B:
#    $1/4 \times 2/4 = 2/16$.
# 5. **The score** is $3 / (3 + 2) = 0.6$, with equal priors.
#
# The package gives the same window and score:

# %% tags=["experiment"]
model = FloWPSClassifier(BernoulliNB(fit_prior=False), m_values=[2], k_values=[4])
window = model.fit(example, example_outcomes).windows(query).loc[0]
print(window["genes"], window["neighbours"], round(window["score"], 6))

# %% [markdown]
# ## The loops
#
# No single $(m, k)$ is chosen. Each cell of a grid gets a leave-one-out AUC on the other patients,
# and the cells near the best form the *accountable set*
#
# $$
# S_i = \{(m, k) : \mathrm{AUC}_i(m, k) > 0.9 \max \mathrm{AUC}_i\}.
# $$
#
# The FloWPS score of patient $i$ is the mean of that patient's scores over $S_i$. In a cell's AUC, a
# patient with no gene counts with the plain score. A default grid's $m$ stops at the largest value that
# leaves 90% of the patients a gene.

# %% tags=["remove-input"]
show_loops()

# %% tags=["experiment"]
cohort = choose_cohorts(cohorts, profile)[0].equalised(seed)
markers = CoreMarkers().fit_transform(SimpleImputer().fit_transform(cohort.X), cohort.y)
model = FloWPSClassifier(BernoulliNB(fit_prior=False)).fit(markers, cohort.y)
show_auc_map(model, cohort.name)

# %% [markdown]
# ## The window explorer
#
# Choose a patient, and move $m$ and $k$. A larger $m$ drops the genes on which the patient is extreme,
# which changes the distances and so the neighbours. The cohort is
# [vdv](../cohort_guide.md#vdv), breast cancer; a good outcome is five years without metastasis. The test
# patients take no part in selecting the markers or the accountable set.

# %% tags=["experiment"]
[vdv] = choose_cohorts("vdv", profile)
train, test, train_outcomes, test_outcomes = train_test_split(
    vdv.expression, vdv.outcome, test_size=18, stratify=vdv.outcome, random_state=seed
)
genes = train.columns[CoreMarkers().fit(train, train_outcomes).get_support()]
model = FloWPSClassifier(m_values=range(29), k_values=range(6, 61, 2))
model.fit(train[genes], train_outcomes)
show_explorer(model, test[genes], test_outcomes, vdv.name)

# %% [markdown]
# ## FloWPS in NumPy
#
# This is the whole method for given genes, with BNB as the learner.


# %% tags=["experiment"]
def score_window(X, y, query, m, k):
    genes = np.minimum((query < X).sum(axis=0), (query > X).sum(axis=0)) >= m
    if not genes.any():
        return np.nan
    X, query = X[:, genes], query[genes]
    nearest = np.argsort(((X - query) ** 2).sum(axis=1), kind="stable")[:k]
    X, y = X[nearest], y[nearest]
    if y.min() == y.max():
        return y[0]
    # The learner: BNB compares on which side of the window's mean each value lies.
    matches = (X.mean(axis=0) < X) == (X.mean(axis=0) < query)
    poor, good = (np.prod((matches[y == c].sum(axis=0) + 1) / (sum(y == c) + 2)) for c in (0, 1))
    return good / (poor + good)


def compute_cell_auc(X, y, m, k):
    scores = np.empty(len(y))
    for i, others in enumerate(~np.eye(len(y), dtype=bool)):  # leave-one-out
        scores[i] = score_window(X[others], y[others], X[i], m, k)
        if np.isnan(scores[i]):
            scores[i] = score_window(X[others], y[others], X[i], 0, len(y))
    differences = np.subtract.outer(scores[y == 1], scores[y == 0])
    return np.mean(np.sign(differences.round(12)) + 1) / 2  # a tie counts as half


def score_flowps(X, y, queries, grid):
    aucs = np.array([compute_cell_auc(X, y, m, k) for m, k in grid])
    accountable = np.array(grid)[aucs > 0.9 * aucs.max()]
    scores = np.ma.masked_invalid(
        [[score_window(X, y, q, m, k) for q in queries] for m, k in accountable]
    )
    return scores.mean(axis=0).filled([score_window(X, y, q, 0, len(y)) for q in queries])


# %% [markdown]
# The package computes the same with compiled kernels. This cell fails, and stops the book's build, if the two differ.

# %% tags=["experiment"]
m_values, k_values = [0, 10, 25], [8, 20, 40]
grid = [(m, k) for m in m_values for k in k_values]
numpy_scores = score_flowps(X_train[:60], y_train[:60], X_test[:100], grid)

model = FloWPSClassifier(BernoulliNB(fit_prior=False), m_values=m_values, k_values=k_values)
kernel_scores = model.fit(X_train[:60], y_train[:60]).predict_proba(X_test[:100])[:, 1]
np.testing.assert_allclose(numpy_scores, kernel_scores, atol=1e-12)
print(f"All {len(kernel_scores)} scores agree.")

# %% [markdown]
# ## Changing the distance
#
# `FloWPSClassifier(metric=...)` takes `"euclidean"` (the paper's, and the default), `"manhattan"`,
# `"correlation"`, or a function of two vectors such as `scipy.spatial.distance.chebyshev`. In another
# notebook, set it in the protocol: `dataclasses.replace(protocol, metric="manhattan")`.
#
# The named metrics are compiled; a function runs in Python, is much slower, and must not return NaN.
# A correlation cannot rank neighbours if fewer than three genes are kept or the query's values are all
# equal, so such a window uses the Euclidean distance. The metric never changes the plain score.
#
# ## Three protocols
#
# The authors' program differs from the paper's text, and both choose the genes with every patient's
# outcome. One engine runs both, and a third protocol that learns everything inside the training fold.
#
# | | `published` | `described` | `nested` |
# |---|---|---|---|
# | Follows | the authors' program | section 4.2 | current practice |
# | Markers chosen on | all patients | all patients | the training fold |
# | A window gives | a vote | a continuous score | a continuous score |
# | $S_i$ comes from | one shared lattice, without patient $i$'s scores | a lattice refitted without $i$ | a lattice of the training fold |
# | Outer loop | leave-one-out | leave-one-out | 5 folds, 3 repeats; the mean of the folds' AUCs |
# | Threshold chosen on | the same scores | the same scores | a cross-validation inside the training fold |
# | Used for | Tables 1 to 5 | the audit | any claim about new patients |
#
# A *lattice* is every patient's leave-one-out score at every $(m, k)$. The `published` grid has every
# $m$ from 1, and every $k$ from 32 (half the patients, if there are 40 or fewer).
#
# A *vote* is the learner's `predict`. A *continuous score* is its `predict_proba`, else the logistic
# of its `decision_function`, else a regressor's `predict`. kNN and ridge (RR) are regressors, so even
# their votes are continuous. `KernelRidge` has no intercept: its vote is centred on 0, as in the
# authors' program, while its continuous score adds the window's mean label and is clipped to [0, 1].
#
# ## Thresholds
#
# A score above $\tau$ predicts a good outcome. The threshold minimises
# $B \cdot \mathrm{FP} + \mathrm{FN}$, where $B$ is 0.1, 0.25, 1, 4 or 10; of equally good thresholds
# the middle one is taken. A high $B$ makes false positives costly, so it lowers the sensitivity (SN)
# and raises the specificity (SP).
