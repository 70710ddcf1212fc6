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
# # Default settings (Table 1)
#
# Does FloWPS raise the AUC of seven learners at scikit-learn's defaults? This is section 2.1 of
# {cite:t}`tkachev2020`, on cohorts that are *equalised*: cut to equal numbers of responders and
# non-responders. The learners are a linear support vector machine (SVM), nearest neighbours (kNN), a
# random forest (RF), ridge regression (RR), Bernoulli naive Bayes (BNB), AdaBoost (ADA) and a
# multilayer perceptron (MLP). *Plain* means without FloWPS.

# %% tags=["remove-input"]
from flowps_book.paper.performance_pages import PerformancePage

page = PerformancePage(1)  # reserves this cell's output for the conclusion

# %% [markdown]
# ## The experiment
#
# Add any scikit-learn classifier to `learners`, or choose another
# [protocol](02_method.ipynb#three-protocols), and the whole page changes with it.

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
from flowps_book.paper.cohorts import load_equalised
from flowps_book.paper.experiments import choose_cohorts, score_learners
from flowps_book.paper.sources import run_experiment

validate_parameters(globals())
runner = Runner(jobs, scheduler)
chosen = choose_cohorts(cohorts, profile)
paper_cohorts = [] if cohorts or profile == "smoke" else load_equalised()

# %% tags=["experiment"]
from scipy.stats import ttest_rel
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from flowps.protocols import PROTOCOLS

learners = {
    "svm": LinearSVC(),
    "knn": KNeighborsRegressor(),
    "rf": RandomForestClassifier(),
    "rr": KernelRidge(),
    "bnb": BernoulliNB(),
    "ada": AdaBoostClassifier(),
    "mlp": MLPClassifier(),
}
protocol = PROTOCOLS["published"]  # or "described", or "nested"
quick_steps = {"rf": 4, "ada": 4, "mlp": 3, "others": 8}  # values of m and of k; None is all
steps = {"smoke": 2, "quick": quick_steps, "full": None}[profile]
test = ttest_rel  # of each cohort's AUC with FloWPS against its plain AUC


def defaults(cohorts, learners, protocol, steps, seed):
    equalised = [cohort.equalised(seed) for cohort in cohorts]
    return score_learners(equalised, learners, protocol, steps, seed, runner)


# %% [markdown]
# Two defaults have changed since the paper. A forest now has 100 trees, where it probably had 10, and
# AdaBoost now uses SAMME, because SAMME.R was removed. The authors' program scores kNN by the mean label
# of the whole window, which has no usable plain form; we follow section 4.3 and fit
# `KNeighborsRegressor` in the window.
#
# Three runs on the paper's cohorts are [recorded](../manual/running.md#recorded-runs): the experiment
# itself, its leak-free version, and a control. The control has no learner: `DummyClassifier` ignores
# the genes, so FloWPS reduces to a majority vote among each patient's nearest neighbours.

# %% tags=["experiment"]
from dataclasses import replace

from sklearn.dummy import DummyClassifier


def defaults_nested(cohorts, learners, steps, seed):
    unselected = [cohort for cohort in cohorts if not cohort.known_preselected]
    return defaults(unselected, learners, replace(PROTOCOLS["nested"], tau=None), steps, seed)


def defaults_control(cohorts, steps, seed):
    return defaults(cohorts, {"control": DummyClassifier()}, PROTOCOLS["published"], steps, seed)


# %%
design = {"learners": learners, "protocol": protocol}
record_steps, nested_steps = {"rf": 12, "ada": 12, "mlp": 12}, {"rf": 6, "ada": 6, "mlp": 3}
record = recorded("paper", defaults, load_equalised, **design, steps=record_steps, seed=0)
nested = recorded(
    "paper", defaults_nested, load_equalised, learners=learners, steps=nested_steps, seed=0
)
control = recorded("paper", defaults_control, load_equalised, steps=8, seed=0)

# %% [markdown]
# One call runs the experiment on the `chosen` cohorts, and on those of the paper's that are
# [installed](../manual/cohorts.md). If none is, or if `cohorts` is set, the record represents the paper's.

# %% tags=["experiment"]
runs = run_experiment(defaults, chosen, paper_cohorts, record, **design, steps=steps, seed=seed)

# %% [markdown]
# ## Sensitivity and specificity
#
# B is the cost of a false positive relative to a false negative. At B = 4, a threshold is better than
# predicting no responders only if more than 80% of the patients above it respond, and a weak classifier
# may have no such threshold. The same holds for specificity at B = 0.25 and non-responders. Both rates
# therefore fall steeply with the AUC.
#
# The authors' scores make that fall abrupt. They are means of votes, so the patients on whom all windows
# agree share the top score, and no threshold can separate them. Under the `published` protocol every
# rate is also optimistic, because its threshold is chosen on the same patients.

# %% tags=["experiment"]
page.show(runs, test, nested, control)
