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
# # Advanced settings (Table 2)
#
# Do other settings do better than the defaults? Section 2.2 of {cite:t}`tkachev2020` tries 20 settings
# of its three best learners on the equalised cohorts, and chooses one for each. Table 2 uses the
# paper's choices, whichever setting wins [our sweep](#the-sweep).

# %% tags=["remove-input"]
from flowps_book.paper.performance_pages import PerformancePage

page = PerformancePage(2)  # reserves this cell's output for the conclusion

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
from flowps_book.paper.cohorts import load_equalised
from flowps_book.paper.experiments import choose_cohorts, score_learners
from flowps_book.paper.sources import run_experiment
from flowps_book.paper.tables import format_setting

validate_parameters(globals())
runner = Runner(jobs, scheduler)
chosen = choose_cohorts(cohorts, profile)
paper_cohorts = [] if cohorts or profile == "smoke" else load_equalised()

# %% tags=["experiment"]
from scipy.stats import ttest_rel
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier

from flowps.protocols import PROTOCOLS

learners = {
    "rf": RandomForestClassifier(n_estimators=30, criterion="entropy"),
    "bnb": BernoulliNB(alpha=1.0, binarize=0.0, fit_prior=False),
    "mlp": MLPClassifier(hidden_layer_sizes=30, alpha=0.001),
}
protocol = PROTOCOLS["published"]  # or "described", or "nested"
quick_steps = {"rf": 4, "mlp": 3, "others": 8}  # values of m and of k; None is all
steps = {"smoke": 2, "quick": quick_steps, "full": None}[profile]
test = ttest_rel  # of each cohort's AUC with FloWPS against its plain AUC


def advanced(cohorts, learners, protocol, steps, seed):
    equalised = [cohort.equalised(seed) for cohort in cohorts]
    # Tables 4 and 5 reuse these fits, for their gene importances.
    return score_learners(equalised, learners, protocol, steps, seed, runner, importances=True)


# %%
from dataclasses import replace


def advanced_nested(cohorts, learners, steps, seed):
    unselected = [cohort for cohort in cohorts if not cohort.known_preselected]
    return advanced(unselected, learners, replace(PROTOCOLS["nested"], tau=None), steps, seed)


design = {"learners": learners, "protocol": protocol}
record_steps, nested_steps = {"rf": 12, "mlp": 12}, {"rf": 6, "mlp": 3}
record = recorded("paper", advanced, load_equalised, **design, steps=record_steps, seed=0)
nested = recorded(
    "paper", advanced_nested, load_equalised, learners=learners, steps=nested_steps, seed=0
)

# %% [markdown]
# One call runs the experiment on the `chosen` cohorts, and on those of the paper's that are
# [installed](../manual/cohorts.md). If none is, or if `cohorts` is set, the record represents the paper's.

# %% tags=["experiment"]
runs = run_experiment(advanced, chosen, paper_cohorts, record, **design, steps=steps, seed=seed)

# %% [markdown]
# ## Each cohort
#
# [The page of Table 1](03_default_settings.ipynb#sensitivity-and-specificity) explains why a
# sensitivity or specificity can be near 0, and has the control with no learner on these cohorts.

# %% tags=["experiment"]
page.show(runs, test, nested)

# %% [markdown]
# ## The sweep
#
# Add a value or a learner to `grids`, and this section changes with it. The paper's version of
# scikit-learn silently raised BNB's `alpha=0` to 1e-10, so we use that value. A median of a few cohorts
# is sensitive to the grid of m and k, so compare the sweep's settings only with each other. Of the
# embedded cohorts, the `quick` profile sweeps only the three smallest.

# %% tags=["experiment"]
from sklearn.model_selection import ParameterGrid

grids = {
    "rf": (
        RandomForestClassifier,
        {"n_estimators": [10, 30, 100], "criterion": ["gini", "entropy"]},
    ),
    "bnb": (
        BernoulliNB,
        {"alpha": [1e-10, 1.0], "binarize": [0.0, 1.0], "fit_prior": [True, False]},
    ),
    "mlp": (MLPClassifier, {"hidden_layer_sizes": [30, 100], "alpha": [0.01, 0.001, 0.0001]}),
}
swept = {
    format_setting(name, setting): make(**setting)
    for name, (make, grid) in grids.items()
    for setting in ParameterGrid(grid)
}
sweep_steps = {"smoke": 2, "quick": 4, "full": 8}[profile]  # values of m and of k
swept_cohorts = chosen
if profile == "quick" and not cohorts:  # the record has the whole sweep, on the paper's cohorts
    swept_cohorts = sorted(chosen, key=lambda cohort: len(cohort.y))[:3]


def sweep(cohorts, learners, protocol, steps, seed):
    equalised = [cohort.equalised(seed) for cohort in cohorts]
    return score_learners(equalised, learners, protocol, steps, seed, runner)


design = {"learners": swept, "protocol": protocol}
record = recorded("paper", sweep, load_equalised, **design, steps=4, seed=0)
runs = run_experiment(
    sweep, swept_cohorts, paper_cohorts, record, **design, steps=sweep_steps, seed=seed
)
page.show_sweep(runs, test)
