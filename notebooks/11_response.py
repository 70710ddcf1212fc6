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
# # What predicts response
#
# Which model should you fit to your own cohort, and how well can you expect it to predict? This chapter
# compares the **gene score**, the default of `flowps evaluate` and `flowps fit`, with other models on all
# genes and with the paper's best pipeline: Bernoulli naive Bayes (BNB) with FloWPS, on a few marker genes.

# %% tags=["parameters"]
cohorts = None  # for the live run: comma-separated ids; by default embedded cohorts
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from functools import partial

import numpy as np
import pandas as pd
from IPython.display import Markdown
from myst_nb import glue
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowps import GeneScoreClassifier
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import load_cohort
from flowps.jobs import Runner
from flowps.learners import WHOLE
from flowps.metrics import compute_mean_interval
from flowps.present import figure, say, table
from flowps.protocols import AllGenes
from flowps.result import stack_tables
from flowps_book.audit.inputs import select_independent
from flowps_book.paired import compute_paired_tests, describe_effect, format_difference
from flowps_book.placeholder import reserve_output
from flowps_book.response import HELD_OUT_PLAN, PLAN
from flowps_book.response.candidates import DESCRIPTIONS, compute_candidate_aucs
from flowps_book.response.cohorts import DESIGN, list_cohort_ids, make_trial
from flowps_book.response.comparison import compare_estimator, summarise_models
from flowps_book.response.figures import plot_cohorts, plot_differences
from flowps_book.response.models import (
    GENE_SCORE,
    UNTRIMMED,
    Centroids,
    compute_glmnet_auc,
    tabulate_models,
)
from flowps_book.words import format_name_list, format_range

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## What to use

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## The gene score
#
# It is a weighted sum over all genes, fitted in closed form, with no hyperparameter to tune.
#
# 1. **Scale.** Each gene is centred, divided by its standard deviation (SD) plus the median SD of all
#    genes, and clipped at ±2. This limits the influence of nearly constant genes and of outliers.
# 2. **Weight.** Half of the score weights each gene by the difference between the class means. These
#    *shrunken differences* are soft-thresholded to keep 100%, 20%, 5% and 1% of the genes, and the four
#    results are averaged. The other half is a ridge regression on the 2,000 most variable genes, which
#    accounts for correlated genes.
# 3. **Trim.** A gene is dropped for a patient whose value is 3 SD or more from the training mean. This
#    borrows the idea of the paper's m, but uses no windows and no neighbours. In the commands' output, the
#    method `flowps` is the trimmed score and `plain` the untrimmed one.
#
# A missing value contributes 0. Genes that are missing more often in one class are not shrunk, since on
# skewed values that would turn missingness into a signal. With sites, the differences are taken within each site.
#
# ## The experiment
#
# | Cohorts | Role | Plan |
# |---|---|---|
# | 15 **selection** cohorts | The gene score's design was [selected](#how-the-gene-score-was-selected) on them, so its AUCs there are optimistic | `data/response_plan.toml` |
# | 15 **test** cohorts | They were scored after the selection. But the search began from an informal trial that had seen them | the same |
# | 9 **held-out** cohorts | They were obtained after the gene score was frozen, so no choice depends on them | `data/held_out_plan.toml` |
#
# The first two sets are the 30 **development** cohorts. In 22 of them the outcome is *response* to a
# treatment, and in the 8 embedded ones it is *prognosis*: being free of an event at a fixed time. No cohort
# is known to have genes preselected on its outcome. Each keeps its own class ratio, and raw counts are
# normalised as in `flowps evaluate`. [The cohort guide](../cohort_guide.md) describes each one.
#
# Every model is fitted anew in each cohort, on the same five folds, drawn three times, and learns
# everything within the training fold. The folds are not stratified by site, and **no confounder check is
# run**. `flowps evaluate` does both and keeps near-duplicate samples together, so on these cohorts it can
# report other AUCs. Cohorts have equal weights. Parentheses hold 95% confidence intervals: t intervals across
# cohorts, paired for a difference. The p-values are adjusted by Holm's method within each set of cohorts; the
# intervals are not adjusted.

# %% tags=["experiment"]
shrinkage = {"shrink_threshold": [None, 0.5, 1.0, 1.5, 2.0]}
centroids = GridSearchCV(Centroids(), shrinkage, scoring="roc_auc", cv=3)
learners = {
    "gene score": GeneScoreClassifier(),
    "BNB": BernoulliNB(fit_prior=False),  # on core markers, at the paper's best settings
    "ridge": AllGenes(WHOLE["ridge-all"]()),
    "shrunken centroids": AllGenes(make_pipeline(VarianceThreshold(), StandardScaler(), centroids)),
    "forest": AllGenes(RandomForestClassifier(200)),
}
SLOW = ["shrunken centroids", "forest"]  # the live run includes them in the full profile only
GLMNET = {"glmnet, 100 genes": 100, "glmnet, all genes": None}


def score_models(cohorts, learners, seed):
    """Compute the cross-validated AUC of each learner in each cohort."""
    plans = (make_trial(cohort, seed).plan(learners) for cohort in cohorts)
    results = runner.gather(plans, "Models")
    return tabulate_models(dict(zip((cohort.name for cohort in cohorts), results, strict=True)))


def score_glmnet(cohorts, gene_counts, seed):
    """Score R's elastic net, tuned in each training fold, on the top genes or on all."""
    trials = {cohort.name: make_trial(cohort, seed) for cohort in cohorts}
    tasks = {
        (cohort, model): partial(
            compute_glmnet_auc, trial.X, trial.y, trial.make_outer_splits(), gene_count
        )
        for cohort, trial in trials.items()
        for model, gene_count in gene_counts.items()
    }
    index = pd.MultiIndex.from_tuples(tasks, names=["cohort", "model"])
    return pd.DataFrame({"auc": list(runner.map(tasks.values(), "glmnet"))}, index)


def measure_accuracy(cohorts, learner, seed):
    """Tabulate each cohort's size, and the AUC of `learner` with its confidence interval."""
    trials, rows = {cohort.name: make_trial(cohort, seed) for cohort in cohorts}, []
    plans = (trial.plan({"learner": learner}) for trial in trials.values())
    for (cohort, trial), results in zip(trials.items(), runner.gather(plans, "AUCs"), strict=True):
        rows.append((cohort, *trial.X.shape, trial.y.sum(), *results["learner"].interval("flowps")))
    columns = ["cohort", "patients", "genes", "good outcomes", "auc", "auc low", "auc high"]
    return pd.DataFrame(rows, columns=columns)


# %% tags=["experiment"]
HELD_OUT, DEVELOPMENT = list_cohort_ids("held-out", "suspect"), list_cohort_ids("selection", "test")
fast_learners = {name: learner for name, learner in learners.items() if name not in SLOW}
gene_score = learners["gene score"]

held_out_runs = [
    recorded("held_out", score_models, HELD_OUT, learners=fast_learners, seed=0),
    recorded("held_out", score_glmnet, HELD_OUT, gene_counts=GLMNET, seed=0),
]
development_runs = [
    recorded("response", score_models, DEVELOPMENT, learners=learners, seed=0),
    recorded("response", score_glmnet, DEVELOPMENT, gene_counts=GLMNET, seed=0),
]
accuracy_runs = [
    recorded("held_out", measure_accuracy, HELD_OUT, learner=gene_score, seed=0),
    recorded("response", measure_accuracy, DEVELOPMENT, learner=gene_score, seed=0),
]


# %%
def pivot_aucs(runs):
    """Arrange the AUCs of `runs` with a row for each cohort and a column for each model."""
    return pd.concat(run.table for run in runs).pivot_table("auc", "cohort", "model", sort=False)


def select_aucs(*conditions, models=None):
    """Select the AUCs of the cohorts that meet all `conditions` on the columns of `metadata`."""
    rows = aucs.loc[metadata.query(" and ".join(conditions)).index].dropna(axis=1)
    return rows if models is None else rows.filter([GENE_SCORE, *models])


def label_with_counts(subsets):
    """Append the number of cohorts to each key of `subsets`."""
    return {f"{name} ({len(rows)})": rows for name, rows in subsets.items()}


def summarise_subsets(subsets):
    """Stack the summaries of several sets of cohorts."""
    summaries = {name: summarise_models(rows) for name, rows in label_with_counts(subsets).items()}
    return pd.concat(summaries, names=["cohorts"])


def format_mean(values):
    """Format the mean AUC of some cohorts, with its 95% t interval across them."""
    return "{:.2f} ({:.2f} to {:.2f})".format(*compute_mean_interval(values))


def describe_goal(summary):
    """State whether the gene score reaches the planned margin over each comparator in `summary`."""
    tests = summary.drop(GENE_SCORE)
    is_met = tests["difference"] >= goals[tests.index]
    return (
        f"**the goal is {'met' if is_met.all() else 'missed'}**: the difference reaches the margin for "
        f"{is_met.sum()} of the {len(tests)} comparators, and its confidence interval is above 0 for "
        f"{(tests['difference low'] > 0).sum() or 'none'}"
    )


aucs = pivot_aucs(held_out_runs + development_runs)
metadata = pd.concat(run.table for run in accuracy_runs).set_index("cohort").join(DESIGN)
goals = pd.Series(PLAN["margins"])
IS_HELD_OUT, IS_TEST, IS_SELECTION = "role == 'held-out'", "role == 'test'", "role == 'selection'"
IS_DEVELOPMENT, IS_LARGE = "role in ['selection', 'test']", f"patients >= {PLAN['large']}"
HELD_OUT_SOURCE = f"The AUCs were {held_out_runs[0].label}."
DEVELOPMENT_SOURCE = f"The AUCs were {development_runs[0].label}."
DIFFERENCE = (
    "The difference is the gene score's AUC minus the model's, and 'higher in' counts the cohorts in which it is "
    "positive."
)

COMPARATORS = HELD_OUT_PLAN["comparators"]
held_out = summarise_models(select_aucs(IS_HELD_OUT, models=COMPARATORS))
test = summarise_models(select_aucs(IS_TEST, models=goals.index))
selection = summarise_models(select_aucs(IS_SELECTION, models=goals.index))

# %% [markdown]
# ## Held-out cohorts
#
# The plan takes every cohort that we could obtain with a recorded response to treatment, no preselected
# genes, no part in the gene score's development, and at most half of its patients in a development cohort.
# Samples whose expression matches a patient of another cohort, or another sample of their own, are removed
# first. A study's treatment arms are analysed together. GSE5122 has linear intensities, and gets the reader's
# default normalisation, which scales each sample to one total and takes logarithms. The plan was committed before the run; one informal
# trial had scored these studies before it, and changed no setting.

# %%
held_out_cohorts, suspect_cohorts = metadata.query(IS_HELD_OUT), metadata.query("role == 'suspect'")
above_chance = held_out_cohorts.index[held_out_cohorts["auc low"] > 0.5]
below_chance = held_out_cohorts.index[held_out_cohorts["auc"] < 0.5]
shared_counts = [f"{len(ids)} of {name}" for name, ids in HELD_OUT_PLAN["shared_samples"].items()]
say(
    f"The goal was a mean AUC {goals['BNB with FloWPS']} above BNB with FloWPS, and {goals.min()} above "
    f"every other comparator. In [Table G1](#table-g1), {describe_goal(held_out)}.\n\n"
    f"The gene score's AUC ranges from {format_range(held_out_cohorts['auc'])}. A cohort's own confidence interval "
    f"is above 0.5 in {format_name_list(above_chance)}, and the estimate is below 0.5 in {format_name_list(below_chance)}. "
    f"The samples removed as patients of another cohort were {format_name_list(shared_counts)}."
)

# %%
figure(
    plot_cohorts(
        {"Held-out": held_out_cohorts, "Suspected artefact": suspect_cohorts}, aucs[COMPARATORS]
    ),
    "Figure G1",
    "Each held-out cohort, with its number of patients: the gene score with its 95% confidence interval, and "
    f"the comparators of Table G1. {HELD_OUT_SOURCE}",
    alt="A row for each cohort, with the gene score's AUC and interval and the comparators' AUCs.",
)

# %%
interval_names = {column: column.replace("auc", GENE_SCORE) for column in metadata}
details = metadata.rename(columns=interval_names).loc[HELD_OUT]
table(
    details[["role", "patients", "good outcomes", *details.filter(like=GENE_SCORE)]]
    .rename(columns={"good outcomes": "responders"})
    .join(aucs.filter(COMPARATORS)),
    "Table G2",
    f"The AUC in each held-out cohort, after the removal of shared and repeated samples. {HELD_OUT_SOURCE}",
    download=metadata.loc[HELD_OUT].join(aucs).dropna(axis=1),
)

# %%
say(
    "The plan keeps two *suspect* cohorts out of the main result, because their AUCs may measure a technical "
    "artefact: "
    + "; ".join(f"{name}, since {reason}" for name, reason in HELD_OUT_PLAN["suspect"].items())
    + ". Table G3 adds them, and separately drops the small cohorts."
)

# %%
sensitivity_subsets = {
    "With the suspect cohorts": select_aucs("role in ['held-out', 'suspect']", models=COMPARATORS),
    f"{PLAN['large']} patients or more": select_aucs(IS_HELD_OUT, IS_LARGE, models=COMPARATORS),
}
table(
    summarise_subsets(sensitivity_subsets),
    "Table G3",
    f"The two planned sensitivity analyses of Table G1. {DIFFERENCE} {HELD_OUT_SOURCE}",
    digits=3,
    signed=["difference"],
)

# %% [markdown]
# ## Development cohorts

# %%
subset_conditions = {
    "Response": "outcome == 'response'",
    "Prognosis": "outcome == 'prognosis'",
    f"{PLAN['large']} patients or more": IS_LARGE,
    "Smaller": f"not {IS_LARGE}",
}
test_subsets = {
    name: select_aucs(IS_TEST, condition, models=goals.index)
    for name, condition in subset_conditions.items()
}
development_aucs = select_aucs(IS_DEVELOPMENT)
say(
    f"On the test cohorts, {describe_goal(test)}. The gene score's mean AUC there is "
    f"{format_mean(test_subsets['Response'][GENE_SCORE])} for response and "
    f"{format_mean(test_subsets['Prognosis'][GENE_SCORE])} for prognosis. The cohort matters more than the "
    f"model: over all development cohorts, the SD of the cohorts' mean AUCs is "
    f"{development_aucs.mean(axis=1).std():.2f}, and that of the models' is {development_aucs.mean().std():.2f}."
)

# %%
table(
    test.assign(goal=goals),
    "Table G4",
    f"Each model's mean AUC on the test cohorts. {DIFFERENCE} {DEVELOPMENT_SOURCE}",
    digits=3,
    signed=["difference", "goal"],
)

# %%
panels = {"Held-out": held_out, "Test": test, "Selection (optimistic)": selection}
figure(
    plot_differences(panels, goals),
    "Figure G2",
    "The gene score's difference from each comparator, with 95% confidence intervals, in the three sets of "
    "cohorts. The two slowest comparators were not run on the held-out cohorts. The AUCs are those of "
    "Tables G2 and G7.",
    alt="Three panels of dots with intervals: the gene score's difference from each comparator, and the goal.",
)

# %%
table(
    summarise_subsets(test_subsets),
    "Table G5",
    f"The test cohorts, by type of outcome and by size. {DIFFERENCE} {DEVELOPMENT_SOURCE}",
    digits=3,
    signed=["difference"],
)

# %%
development_subsets = {"All": development_aucs} | {
    name: select_aucs(IS_DEVELOPMENT, condition) for name, condition in subset_conditions.items()
}
means = pd.DataFrame(
    {name: rows.mean() for name, rows in label_with_counts(development_subsets).items()}
)
table(
    means.sort_values(means.columns[0], ascending=False),
    "Table G6",
    "Each model's mean AUC over all development cohorts. They include the selection cohorts, so the gene "
    f"score's rows are optimistic. {DEVELOPMENT_SOURCE}",
    digits=3,
)

# %%
development_cohorts = metadata.query(IS_DEVELOPMENT).sort_values(
    ["outcome", "patients"], ascending=False
)
panels = {
    name.capitalize(): rows for name, rows in development_cohorts.groupby("outcome", sort=False)
}
figure(
    plot_cohorts(panels, aucs.filter(goals.index)),
    "Figure G3",
    "Each development cohort, with its number of patients: the gene score with its 95% confidence interval, "
    f"and the comparators of Table G4. {DEVELOPMENT_SOURCE}",
    alt="A row for each cohort, largest first, with the gene score's AUC and interval and the comparators' AUCs.",
)

# %%
table(
    development_cohorts[["role", "patients"]].join(aucs.filter([GENE_SCORE, *goals.index])),
    "Table G7",
    "The AUC in each development cohort: first those on response, then those on prognosis. The download "
    f"has every model, and each cohort's numbers of genes and good outcomes. {DEVELOPMENT_SOURCE}",
    download=development_cohorts.join(aucs),
)

# %% [markdown]
# ## Does trimming help?


# %%
def compute_trimming_gains(rows):
    """Test the AUC with trimming minus that without, for the gene score and for BNB."""
    gains = {
        "gene score, trimmed at 3 SD": rows[GENE_SCORE] - rows[UNTRIMMED],
        "BNB with FloWPS": rows["BNB with FloWPS"] - rows["BNB"],
    }
    return compute_paired_tests(pd.DataFrame(gains).rename_axis(columns="model"))


trimming_subsets = {"Held-out": select_aucs(IS_HELD_OUT), "Development": development_aucs} | {
    f"Development, {name.lower()}": development_subsets[name] for name in ("Response", "Prognosis")
}
gains = {
    name: compute_trimming_gains(rows) for name, rows in label_with_counts(trimming_subsets).items()
}
held_out_gains, development_gains, *_ = gains.values()
say(
    "\n\n".join(
        f"{subject} by {format_difference(held_out_gains.iloc[index])} on the held-out cohorts "
        f"({describe_effect(held_out_gains.iloc[index])}), and by "
        f"{format_difference(development_gains.iloc[index])} on the development cohorts "
        f"({describe_effect(development_gains.iloc[index])}). {comment}"
        for index, (subject, comment) in enumerate(
            {
                "Trimming changes the gene score's AUC": "It is kept so that a failed probe, or a value "
                "far outside the training range, cannot affect a new patient's score.",
                "FloWPS changes BNB's AUC": "These runs keep each cohort's class ratio and use the default "
                "grid of m and k. [The audit](10_audit.ipynb#is-bnb-the-best-learner) relates them to its "
                "own runs, on equalised classes, and to the paper's claim that BNB is the best learner.",
            }.items()
        )
    )
)

# %%
table(
    pd.concat(gains, names=["cohorts"]),
    "Table G8",
    "The AUC with trimming minus that of the same model without it. The AUCs are those of Tables G2 and G7.",
    digits=3,
    signed=["difference"],
)

# %% [markdown]
# ## How the gene score was selected
#
# There were three rounds, all on the selection cohorts. Each was committed before it ran, and the test
# cohorts were scored after the last. Small cohorts are noisy, so here a cohort with classes of $n_0$ and $n_1$
# patients has the weight $\sqrt{n_0 n_1 / (n_0 + n_1)}$. `flowps_book/response/candidates.py` defines the candidates.
#
# 1. Six scalings were crossed with eleven weightings. The first of each came from the informal trial:
#    shrunken differences, on genes divided by their SD plus the median SD. Mixing them with ridge did best.
# 2. The best mixture was too slow for permutation tests and large cohorts, so faster approximations were
#    tried. The plan takes the fastest within 0.003 of the best: ridge on the 2,000 most variable genes.
# 3. Five trimming rules were tried. None was 0.003 better than the first, 3 SD.


# %% tags=["experiment"]
def score_candidates(cohorts, rounds, seed):
    """Compute the AUC of each candidate of each round in each cohort."""
    trials = {cohort.name: make_trial(cohort, seed) for cohort in cohorts}
    tasks = {
        (number, cohort, scaling): partial(
            compute_candidate_aucs,
            trial.X,
            trial.y,
            trial.make_outer_splits(),
            scaling,
            plan["weightings"],
            plan["trimmings"],
        )
        for cohort, trial in trials.items()
        for number, plan in enumerate(rounds, 1)
        for scaling in plan["scalings"]
    }
    tables = runner.map(tasks.values(), "Candidates")
    return stack_tables(dict(zip(tasks, tables, strict=True)), "round", "cohort", "scaling")


def score_initial_candidate(cohorts, seed):
    """Compute the AUC of the candidate that the search began with."""
    initial = {"scalings": ["damped"], "weightings": ["shrunken"], "trimmings": ["none"]}
    return score_candidates(cohorts, [initial], seed)[["cohort", "auc"]]


SELECTION, TEST = list_cohort_ids("selection"), list_cohort_ids("test")
search_run = recorded("response", score_candidates, SELECTION, rounds=PLAN["rounds"], seed=0)
initial_run = recorded("response", score_initial_candidate, TEST, seed=0)

# %%
good_counts = metadata["good outcomes"]
cohort_weights = np.sqrt(good_counts * (1 - good_counts / metadata["patients"]))[SELECTION]
search = search_run.table.pivot_table(
    "auc", ["round", "scaling", "weighting", "trimming"], "cohort", sort=False
)
weighted_aucs = search @ (cohort_weights / cohort_weights.sum())
candidate_means = {
    (f"{number}: {component}", DESCRIPTIONS.get(name, name)): auc
    for number, round_aucs in weighted_aucs.groupby("round")
    for component in ("scaling", "weighting", "trimming")
    for name, auc in round_aucs.groupby(component, sort=False).mean().items()
    if len(round_aucs.index.unique(component)) > 1
}
table(
    pd.Series(candidate_means).rename_axis(["round", "candidate"]).to_frame("AUC"),
    "Table G9",
    "Each candidate's weighted mean AUC on the selection cohorts, averaged over the candidates that it was "
    f"crossed with. A + between two weightings denotes their equal mixture. The AUCs were {search_run.label}.",
    digits=3,
)

# %%
search_gains = aucs.loc[TEST, UNTRIMMED] - initial_run.table.set_index("cohort")["auc"]
search_gain = compute_paired_tests(search_gains.to_frame()).iloc[0]
say(
    "On the test cohorts, the untrimmed gene score differs from the candidate that the search began with by "
    f"{format_difference(search_gain)}: {describe_effect(search_gain)}."
)

# %% [markdown]
# ## Score your own estimator
#
# One call scores any scikit-learn estimator on the same folds, in every cohort of this chapter that is
# embedded or under `FLOWPS_DATA`, and sets it beside the recorded models. The estimator gets all genes of
# each training fold. [`flowps fetch`](../manual/cohorts.md) downloads the cohorts that GEO holds. A fetched
# copy differs from the recorded one, so there the gene score, BNB and ridge are scored again, and the other
# models are omitted.

# %% tags=["experiment"]
estimator = make_pipeline(StandardScaler(), SelectKBest(k=100), LogisticRegression(C=0.01))
cohort_ids = ["chop", "rchop"] if profile == "smoke" else None  # None: all that are available
comparison = compare_estimator(estimator, cohort_ids, runner=runner)

# %%
cohorts_by_source = comparison.by_cohort.groupby("comparators").groups
table(
    comparison.summary,
    "Table G10",
    "Each model's mean AUC. The difference is your estimator's AUC minus the model's, on the cohorts that "
    "both have. Your estimator was just computed; the other models were "
    + ", and ".join(f"{source} on {', '.join(ids)}" for source, ids in cohorts_by_source.items())
    + ". The download has each cohort's AUCs and role; selection cohorts favour the gene score.",
    digits=3,
    signed=["difference"],
    download=comparison.by_cohort,
)

# %% [markdown]
# ## A live run
#
# The chapter's experiment, computed as this page was built. Edit `learners` above, or set `cohorts`, and the
# table follows. The embedded cohorts are development cohorts, and all measure prognosis.

# %% tags=["experiment"]
embedded = list(DESIGN.index[DESIGN["outcome"] == "prognosis"])
live_ids = cohorts or select_by_profile(
    profile, smoke=["chop", "rchop"], quick=embedded[4:], full=embedded
)
live_cohorts, exclusions = select_independent([load_cohort(name) for name in live_ids])
if not live_cohorts:
    raise ValueError(f"None of these cohorts can give a leak-free estimate: {exclusions}")
live_learners = learners if profile == "full" else fast_learners
live_run = computed(score_models, live_cohorts, learners=live_learners, seed=seed)

# %%
table(
    summarise_models(pivot_aucs([live_run])),
    "Table G11",
    f"Each model's mean AUC. {DIFFERENCE} {live_run.caption}"
    + "".join(f" {name} is excluded: {reason}." for name, reason in exclusions.items()),
    digits=3,
    signed=["difference"],
)

# %% [markdown]
# ## Limits
#
# Most of these cohorts are third parties' extracts, some with under 2,000 genes, and several study the
# same treatment, so they are not a random sample of the cohorts that you might bring. Four of the held-out
# cohorts are of breast cancer, in which oestrogen receptor status alone predicts response; no model here is
# compared with clinical covariates. Every AUC comes from cross-validation within one cohort: expect less in
# another laboratory.
#
# `flowps record held_out` and `flowps record response` recompute the records. They need the cohorts under
# `FLOWPS_DATA`, and R with glmnet for the tables `score_glmnet`.

# %% tags=["remove-cell"]
differences = {name: format_difference(held_out.loc[name]) for name in COMPARATORS}
clearly_lower = held_out.index[held_out["difference low"].round(3) > 0]
ranking = (
    f"It is clearly better only than {format_name_list(clearly_lower)}"
    if len(clearly_lower)
    else "None of these is a clear gain, so it is not shown to be better than any of them"
)
best_glmnet = held_out.loc[list(GLMNET), "AUC"].idxmax()
headlines = {  # also for the front page
    "held_out_cohorts": str(len(held_out_cohorts)),
    "held_out_patients": f"{held_out_cohorts['patients'].sum():,}",
    "held_out_auc": format_mean(held_out_cohorts["auc"]),
    "difference_from_bnb": differences["BNB with FloWPS"],
    "difference_from_glmnet": differences[best_glmnet],
    "difference_from_ridge": differences["ridge"],
}
for key, value in headlines.items():
    glue(key, value, display=False)

conclusion.update(
    Markdown(
        f"**On {len(held_out_cohorts)} cohorts that played no part in its development, the gene score's mean "
        f"AUC for response is {headlines['held_out_auc']}.** Parentheses hold 95% confidence intervals across "
        f"cohorts; this one {'excludes' if held_out.loc[GENE_SCORE, 'AUC low'] > 0.5 else 'includes'} chance, 0.5.\n\n"
        f"- **The choice of model matters little.** The gene score differs from BNB with FloWPS by "
        f"{differences['BNB with FloWPS']}, from the better of two glmnet models by {differences[best_glmnet]}, "
        f"and from ridge by {differences['ridge']}. {ranking}. On the [test cohorts](#table-g4) of its "
        f"development, its difference from BNB with FloWPS was {format_difference(test.loc['BNB with FloWPS'])}.\n"
        f"- **The cohort matters much more.** The AUC ranges from {format_range(held_out_cohorts['auc'])}, and is "
        f"clearly above chance in {len(above_chance)} of the {len(held_out_cohorts)} cohorts.\n"
        "- **Start with the gene score.** It is fast, needs no tuning and accepts missing values. Measure it on "
        "your own cohort with `flowps evaluate`, and then on other patients with `flowps validate`.\n"
        "- **Protect the fitted model.** The model file and its weights "
        "[are patient data](../manual/models.md#a-model-is-patient-data)."
    )
)
main_table.update(
    table(
        held_out,
        "Table G1",
        f"Each model's mean AUC on the {len(held_out_cohorts)} held-out cohorts "
        f"({headlines['held_out_patients']} patients). {DIFFERENCE} {HELD_OUT_SOURCE}",
        digits=3,
        signed=["difference"],
    )
)
