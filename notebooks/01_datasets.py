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
# # Datasets (Table 6)
#
# Which patients does the study use? Section 4.1 of {cite:t}`tkachev2020` lists 21 public cohorts with a
# known response to treatment. This book uses the copies of them that are available, and nine other
# cohorts that install with it.

# %% tags=["remove-input"]
from flowps_book.paper.datasets_page import DatasetsPage

page = DatasetsPage()  # reserves this cell's output for the conclusion

# %% [markdown]
# The paper *equalised* its first ten cohorts: it cut the larger class to the size of the smaller. It
# does not say which patients it kept, so we draw our own.
# [The audit](10_audit.ipynb#discrepancies) lists where the paper's table and the public data disagree.
#
# ## Core markers
#
# A cohort's *core markers* are the genes that rank among the top `n_top` by AUC whichever patient is
# left out. As in the paper, they are selected on all the cohort's patients. The paper does not give
# `n_top`; [a later page](07_open_choices.ipynb) varies it. A cohort that is not the paper's is used
# twice: equalised for Tables 1 and 2, and at its own class ratio for Table 3.

# %% tags=["parameters"]
cohorts = None  # ids or your own files, with commas between; by default the embedded cohorts
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from flowps.book.parameters import validate_parameters
from flowps.book.records import recorded
from flowps_book.paper.cohorts import load_paper_cohorts, vary_classes
from flowps_book.paper.experiments import choose_cohorts
from flowps_book.paper.sources import run_experiment

validate_parameters(globals())
chosen = choose_cohorts(cohorts, profile)
paper_cohorts = [] if cohorts or profile == "smoke" else load_paper_cohorts()

# %% tags=["experiment"]
import pandas as pd

from flowps.protocols import PUBLISHED, Trial

n_top = 30  # the number of top-ranked genes in each leave-one-out fold


def count_outcomes(cohort):
    is_good = cohort.y == (cohort.outcome.name != "relapse")
    return is_good.sum(), (~is_good).sum()


def core_markers(cohorts, n_top, as_in_paper, seed):
    all_counts = {cohort.name: count_outcomes(cohort) for cohort in cohorts}
    rows = []
    for classes, cohort in vary_classes(cohorts, as_in_paper, seed):
        genes = cohort.expression.columns
        markers = genes[
            Trial(cohort.X, cohort.y, PUBLISHED).replace_protocol(n_top=n_top).select_markers()
        ]
        sizes = *all_counts[cohort.name], *count_outcomes(cohort), len(genes), len(markers)
        rows.append((cohort.name, classes, cohort.preselected, *sizes, ", ".join(markers)))
    size_columns = ["all good", "all poor", "good", "poor", "genes", "markers"]
    return pd.DataFrame(
        rows, columns=["cohort", "classes", "preselected", *size_columns, "core markers"]
    )


record = recorded("paper", core_markers, load_paper_cohorts, n_top=n_top, as_in_paper=True, seed=0)
runs = run_experiment(core_markers, chosen, paper_cohorts, record, n_top=n_top, seed=seed)
page.show(runs)

# %% [markdown]
# ## Our copies
#
# The recorded runs use *extracts*: copies of the paper's cohorts that others have processed and made
# public. Where an extract's genes were *preselected* with the same patients' outcomes, it can reproduce
# the paper's protocol, but gives no leak-free estimate.
#
# Windows use Euclidean distances, so the scale of the values matters. We log the linear values of
# GSE5122, and standardise each gene of GSE37946 and GSE42822, whose values are sums of probes. Neither
# step uses the outcomes. Of GSE41998 we keep only the paclitaxel arm, as the paper does.

# %%
page.show_extracts()

# %% [markdown]
# ### Shared patients
#
# Most patients of GSE20194 and GSE23988 (Table 3) are also in GSE25066 (Tables 1 and 2), so those tables
# are not independent evidence, and Table 4's medians count these patients twice. Within Table 3,
# similar profiles suggest about five patients in both GSE20194 and GSE37946, and four in both GSE23988
# and GSE42822. We remove none: every model is trained and tested within one cohort.
#
# ## Fetching the original data
#
# `flowps fetch` downloads and labels all 21 cohorts by the rules below. A rule marked *ours* replaces
# one that the paper does not give. [The manual](../manual/cohorts.md) explains the other marks.

# %%
page.show_labelling_rules()

# %% [markdown]
# ## The embedded cohorts
#
# The SurvSet package {cite:p}`survset` ships real expression cohorts with survival times. Here the good
# outcome is to be event-free past a fixed horizon, and patients censored before it are excluded. That
# is prognosis, or outcome after treatment; it is not response to a drug. The patients of `vdv` are
# probably also in `DBCD`.

# %%
page.show_embedded_cohorts()
