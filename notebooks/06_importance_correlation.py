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
# # Importance correlation (Tables 4 and 5)
#
# Do different learners rely on the same genes, and more so with FloWPS? Section 2.4 of
# {cite:t}`tkachev2020` takes such agreement as a sign that the models are not overtrained.

# %% tags=["remove-input"]
from flowps_book.paper.importance_page import ImportancePage

page = ImportancePage()  # reserves this cell's output for the conclusion

# %% [markdown]
# ## The experiment
#
# Section 4.5 defines a gene's importance in one fit:
#
# | Learner | Importance of a gene |
# |---|---|
# | SVM | the absolute value of its weight |
# | RF | its fraction of the decrease in impurity |
# | RR | the sum of its absolute standardised values over the window |
# | BNB | the number of patients in the window above its mean |
# | MLP | the sum of its absolute weights in the first layer |
#
# A dropped gene has importance 0, and a window with one class has no importances. The mean over a
# patient's accountable set gives an importance for each patient and gene, and Tables 4 and 5 correlate
# those. The paper does not say whether it first averaged over the patients as well, so
# [Table I1](#table-i1) gives both readings. We chose the reading of Tables 4 and 5 after seeing both:
# the other was far from the paper's values, and showed little rise.
#
# The learners have the settings of Tables 2 and 3. The paper's cohorts are equalised if the paper
# equalised them; any other cohort is used both ways.

# %% tags=["parameters"]
cohorts = None  # ids or your own files, with commas between; by default the embedded cohorts
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from flowps.book.parameters import validate_parameters
from flowps.book.records import recorded
from flowps.jobs import Runner
from flowps_book.paper.agreement import tabulate_correlations
from flowps_book.paper.cohorts import load_paper_cohorts
from flowps_book.paper.experiments import choose_cohorts, compute_importances
from flowps_book.paper.sources import run_experiment

validate_parameters(globals())
runner = Runner(jobs, scheduler)
chosen = choose_cohorts(cohorts, profile)
paper_cohorts = [] if cohorts or profile == "smoke" else load_paper_cohorts()

# %% tags=["experiment"]
from scipy.stats import ttest_rel
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from flowps.protocols import PUBLISHED

equalised = {
    "svm": LinearSVC(),
    "rf": RandomForestClassifier(30, criterion="entropy"),
    "rr": KernelRidge(),
    "bnb": BernoulliNB(alpha=1.0, binarize=0.0, fit_prior=False),
    "mlp": MLPClassifier(hidden_layer_sizes=30, alpha=0.001),
}
unbalanced = equalised | {
    "svm": LinearSVC(class_weight="balanced"),
    "rf": RandomForestClassifier(30, criterion="entropy", class_weight="balanced_subsample"),
}
learners = {"equalised": equalised, "unbalanced": unbalanced}
protocol = PUBLISHED  # importances need its shared lattice
quick_steps = {"rf": 4, "mlp": 3, "others": 8}  # values of m and of k; None is all
steps = {"smoke": 2, "quick": quick_steps, "full": None}[profile]
test = ttest_rel  # of each cohort's mean correlation with FloWPS against its plain one


def correlations(cohorts, learners, protocol, steps, as_in_paper, seed):
    results = compute_importances(cohorts, learners, protocol, steps, as_in_paper, seed, runner)
    return tabulate_correlations(results)


# %%
design = {"learners": learners, "protocol": protocol}
record = recorded(
    "paper", correlations, load_paper_cohorts, **design, steps=12, as_in_paper=True, seed=0
)
example = compute_importances(chosen[:1], learners, protocol, steps, False, seed, runner)

# %% [markdown]
# One call runs the experiment on the `chosen` cohorts, and on those of the paper's that are
# [installed](../manual/cohorts.md). If none is, or if `cohorts` is set, the record represents the paper's.

# %% tags=["experiment"]
runs = run_experiment(correlations, chosen, paper_cohorts, record, **design, steps=steps, seed=seed)

# %% [markdown]
# ## Each pair and each cohort
#
# The paper proposes the correlations of Table 5 as a measure of robustness; see
# [the audit's verdict](10_audit.ipynb#the-papers-claims) on that claim.

# %% tags=["experiment"]
page.show(runs, test, example)
