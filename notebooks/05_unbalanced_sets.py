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
# # Unbalanced sets (Table 3)
#
# Does the gain hold when one class is larger? Section 2.3 of {cite:t}`tkachev2020` applies the settings
# of Table 2, and a linear SVM, to eleven other cohorts at their own class ratios. Its SVM and its forest
# weight the classes equally.

# %% tags=["remove-input"]
from flowps_book.paper.performance_pages import PerformancePage

page = PerformancePage(3)  # reserves this cell's output for the conclusion

# %% [markdown]
# ## The experiment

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
from flowps_book.paper.cohorts import load_unbalanced
from flowps_book.paper.experiments import choose_cohorts, score_learners
from flowps_book.paper.sources import run_experiment

validate_parameters(globals())
runner = Runner(jobs, scheduler)
chosen = choose_cohorts(cohorts, profile)
paper_cohorts = [] if cohorts or profile == "smoke" else load_unbalanced()

# %% tags=["experiment"]
from scipy.stats import ttest_rel
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from flowps.protocols import PROTOCOLS

learners = {
    "svm": LinearSVC(class_weight="balanced"),
    "rf": RandomForestClassifier(30, criterion="entropy", class_weight="balanced_subsample"),
    "bnb": BernoulliNB(alpha=1.0, binarize=0.0, fit_prior=False),
    "mlp": MLPClassifier(hidden_layer_sizes=30, alpha=0.001),
}
protocol = PROTOCOLS["published"]  # or "described", or "nested"
quick_steps = {"rf": 4, "mlp": 3, "others": 8}  # values of m and of k; None is all
steps = {"smoke": 2, "quick": quick_steps, "full": None}[profile]
test = ttest_rel  # of each cohort's AUC with FloWPS against its plain AUC


def weighted(cohorts, learners, protocol, steps, seed):
    # Tables 4 and 5 reuse these fits, for their gene importances.
    return score_learners(cohorts, learners, protocol, steps, seed, runner, importances=True)


# %%
from dataclasses import replace

from sklearn.dummy import DummyClassifier


def weighted_nested(cohorts, learners, steps, seed):
    unselected = [cohort for cohort in cohorts if not cohort.known_preselected]
    return weighted(unselected, learners, replace(PROTOCOLS["nested"], tau=None), steps, seed)


def weighted_control(cohorts, steps, seed):
    return weighted(cohorts, {"control": DummyClassifier()}, PROTOCOLS["published"], steps, seed)


design = {"learners": learners, "protocol": protocol}
record_steps, nested_steps = {"rf": 12, "mlp": 12}, {"rf": 6, "mlp": 3}
record = recorded("paper", weighted, load_unbalanced, **design, steps=record_steps, seed=0)
nested = recorded(
    "paper", weighted_nested, load_unbalanced, learners=learners, steps=nested_steps, seed=0
)
control = recorded("paper", weighted_control, load_unbalanced, steps=8, seed=0)

# %% [markdown]
# One call runs the experiment on the `chosen` cohorts, and on those of the paper's that are
# [installed](../manual/cohorts.md). If none is, or if `cohorts` is set, the record represents the paper's.

# %% tags=["experiment"]
runs = run_experiment(weighted, chosen, paper_cohorts, record, **design, steps=steps, seed=seed)

# %% [markdown]
# ## Each cohort
#
# The embedded cohorts are those of Tables 1 and 2 again, with all their patients. Among the paper's,
# GSE18728 and GSE59515 have several biopsies of a patient, and some cohorts
# [share patients](01_datasets.ipynb#shared-patients). The leak-free estimate keeps a patient's samples,
# and any near-duplicate profiles, in one fold.

# %% tags=["experiment"]
page.show(runs, test, nested, control)
