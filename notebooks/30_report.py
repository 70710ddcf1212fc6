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
# # Can this cohort's outcome be predicted?
#
# This page shows each part of the report that `flowps evaluate` writes, for an embedded cohort. For
# a report on your own cohort, follow [the tutorial](../manual/tutorial.md), or run this notebook with
# `cohort` set to your file. Each figure can be downloaded as a standalone SVG.

# %% tags=["parameters"]
cohort = None  # a cohort id or a table's path; by default an embedded cohort
labels = None  # a file of outcomes, if the table has none
outcome = None  # the outcome's column, as in --outcome
positive = None  # the outcomes that count as 1, such as "CR,PR"
time = None  # with `event`, the columns of a survival outcome
event = None
horizon = None  # if set, the outcome is the event by this time
survival = None  # endpoints by which the score is also judged, such as "os_months,os_event"
treatment = None  # the column of the arms and the experimental arm, as in --treatment
subgroups = None  # columns, such as "er_status,grade"
panel_size = None  # the number of genes in the score; by default all
options = None  # other arguments of `flowps.evaluate`, such as {"site": "hospital"}
results = None  # a directory that `flowps evaluate` wrote, to display instead of a new run
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
import flowps
from flowps.book.parameters import validate_parameters
from flowps.book.records import select_by_profile
from flowps.study.evaluation.result import Evaluation
from flowps.study.report import Report

validate_parameters(globals())

# %% tags=["experiment"]
if results:
    evaluation = Evaluation.read(results)
else:
    arguments = {
        "labels": labels,
        "outcome": outcome,
        "positive": positive,
        "time": time,
        "event": event,
        "horizon": horizon,
        "survival": survival,
        "treatment": treatment,
        "subgroups": subgroups,
        "panel_size": panel_size,
        "permutations": select_by_profile(profile, smoke=0, quick=20, full=200),
        "seed": seed,
        "jobs": jobs,
        "scheduler": scheduler,
    }
    if not cohort:
        cohort = "vdv" if profile == "smoke" else "chop"
        arguments["survival"] = survival or "time,event"
    evaluation = flowps.evaluate(cohort, **arguments | (options or {}))
report = Report(evaluation, prefix="C")

# %%
report.show("answer")

# %% [markdown]
# ## The cohort

# %%
report.show("notes", "cohort")

# %% [markdown]
# ## Accuracy
#
# Any `covariates` or `signatures` in `options` are scored as comparators. With several tables, the
# report adds a forest plot of the studies, every comparator in each study, and the AUC of each
# study's model on every other study. With `panel_size`, it adds the accuracy at each size of panel.
# With `time` and `event` but no `horizon`, the measure is the C-index.

# %%
report.show("accuracy", "studies", "panel")

# %% [markdown]
# ## Survival, treatment benefit and subgroups
#
# A survival outcome, and each endpoint in `survival`, gets hazard ratios and Kaplan-Meier curves.
# `treatment` adds the test of a marker of benefit. `subgroups`, or a categorical covariate, adds the
# accuracy within each subgroup.

# %%
report.show("survival", "treatment", "subgroups")

# %% [markdown]
# ## Confounders
#
# `flowps evaluate` searches for confounders, such as a batch or a site, before it scores any learner.

# %%
report.show("confounders")

# %% [markdown]
# ## Sensitivity and specificity
#
# This part and the next need an outcome of two classes.

# %%
report.show("calls")

# %% [markdown]
# ## FloWPS windows

# %%
report.show("windows")

# %% [markdown]
# ## Genes

# %%
report.show("genes")

# %% [markdown]
# ## Patients
#
# `Report(evaluation, ids=False)`, or `--no-ids` on the command line, withholds sample and patient
# ids, every column that was not named in an option, and every category or group of fewer than five
# patients. It still shows each sample's outcome and score: see
# [Sharing a report](../manual/commands.md#sharing-a-report).

# %%
report.show("patients")

# %% [markdown]
# ## Methods
#
# This paragraph is generated from the run's settings, for a paper's methods section.

# %%
report.show("methods", "settings")

# %% [markdown]
# ## Terms used in the report

# %%
report.show("terms")
