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
# # Why our values differ from the paper's
#
# Our Tables 1 to 3 do not match the paper's exactly. The paper leaves four choices open. Can they
# explain the differences? This page repeats the three tables under every combination of the choices,
# and checks whether each of the paper's values lies inside the resulting range.

# %% tags=["remove-input"]
from flowps_book.paper.open_choices_page import OpenChoicesPage

page = OpenChoicesPage()  # reserves this cell's output for the conclusion

# %% [markdown]
# ## What remains
#
# **Tables 1 and 2.** For the learners that run on every draw (SVM, kNN, RR and BNB), all the paper's
# values lie inside our ranges, so the open choices are enough to explain the differences. The ranges are
# wide, because a median of seven cohorts is unstable: this shows that the values are compatible, and does
# not identify the authors' choices. Every value outside its range belongs to the forest or the MLP. They
# run on one draw and a coarse grid, so this analysis cannot decide those cases.
#
# **Table 3.** Most of the paper's AUCs lie above our ranges, including plain AUCs, which involve neither
# FloWPS nor its grid. The open choices do not explain that. The likely cause, which we cannot test, is
# [our copies](01_datasets.ipynb#table-6): three have only 166 genes to select markers from, one has a
# quarter of the paper's patients, and one has five times as many.
#
# ## The experiment
#
# The plan, `data/paper/plan.toml`, was committed before the run. To save time, we later halved the
# number of draws and dropped Table 2's MLP, before reading any result of this analysis. No result on this
# page changes the settings of the main tables.
#
# | Choice | In the main tables | Alternatives |
# |---|---|---|
# | The number of top-ranked genes from which the core markers are selected | 30 | 15 and 60 |
# | The scale of the values | log2 | linear, where our copy can be converted back |
# | When the markers are selected | after equalising | before equalising, on all the patients |
# | Which patients of the larger class are kept | the draw of seed 0 | four other draws |
#
# Table 3 is not equalised, so only the first two choices apply to it. The run needs the paper's cohorts
# and is long, so this page always shows its [record](../manual/running.md#recorded-runs).

# %% tags=["parameters"]
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from flowps.book.parameters import validate_parameters
from flowps.book.records import recorded
from flowps.jobs import Runner
from flowps_book.paper.cohorts import is_equalised_in_paper, load_paper_cohorts
from flowps_book.paper.open_choices import PLAN, vary_choices

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% tags=["experiment"]
import pandas as pd

from flowps.learners import DEFAULTS, make_learner

equal_classes, unequal_classes = [0, 1], [0, 1, 1]  # example outcomes, which set the class weights
learners = {  # those of Tables 1, 2 and 3
    1: DEFAULTS,
    2: {name: make_learner(name, equal_classes) for name in ("rf", "bnb")},  # no MLP, for cost
    3: {name: make_learner(name, unequal_classes) for name in ("svm", "rf", "bnb", "mlp")},
}


def open_choices(cohorts, learners, plan):
    tables = {}
    for number, table_learners in learners.items():
        equalise = number != 3
        selected = [c for c in cohorts if is_equalised_in_paper(c.name) == equalise]
        tables[number] = vary_choices(selected, table_learners, plan, runner, equalise=equalise)
    return pd.concat(tables, names=["table"]).droplevel(1)


record = recorded(
    "paper", open_choices, load_paper_cohorts, learners=learners, plan=PLAN["open_choices"]
)

# %% [markdown]
# ## The effect of each choice

# %% tags=["experiment"]
page.show(record)
