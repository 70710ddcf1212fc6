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
# # The audit
#
# Which of the paper's claims hold for new patients? The previous chapters follow the authors' protocol,
# which selects the genes on all patients and so leaks each patient's outcome into that patient's own score.
# This chapter changes that protocol one step at a time. It shows a recorded run, since most of its cohorts
# cannot be distributed. To compute it on other cohorts, or to try an edit, set `cohorts`.

# %% tags=["parameters"]
cohorts = None  # comma-separated ids or files; by default the recorded run is shown
profile = "quick"  # smoke, quick or full
seed = 0  # of a run that is computed here
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from myst_nb import glue
from sklearn.base import is_classifier
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNetCV, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from flowps import CoreMarkers, FloWPSClassifier
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import EMBEDDED, load_cohort
from flowps.cohorts.directory import find_cohort_directories
from flowps.grid import Grid
from flowps.jobs import Runner
from flowps.present import figure, say, table
from flowps.protocols import DESCRIBED, NESTED, PUBLISHED, AllGenes, Trial
from flowps.protocols.controls import plan_permuted_aucs
from flowps.protocols.training import resolve_learner
from flowps.result import stack_tables, tabulate_aucs
from flowps_book.audit.comparators import PLAN, compute_ensemble_auc, predict_on_label_scale
from flowps_book.audit.figures import plot_auc_by_step, plot_gain_by_protocol, plot_gain_map
from flowps_book.audit.inputs import WeightedIfUnequal, normalise_counts, select_independent
from flowps_book.audit.mechanisms import (
    compute_random_window_aucs,
    correlate_importances,
    measure_biopsy_leakage,
)
from flowps_book.audit.simulations import SCENARIOS, TEST_SIZE, score_scenario
from flowps_book.audit.verdicts import (
    Verdict,
    describe_bnb_rank,
    format_verdicts,
    judge_leak_free_gain,
    judge_other_settings,
    judge_rates,
    select_label,
)
from flowps_book.paired import compute_paired_tests, describe_effect, format_difference
from flowps_book.paper.experiments import choose_cohorts
from flowps_book.paper.tables import published
from flowps_book.placeholder import reserve_output
from flowps_book.response.models import Centroids
from flowps_book.words import apply_display_names, format_name_list, format_range, get_display_name

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## The paper's claims

# %% tags=["remove-input"]
conclusion = reserve_output()

# %% [markdown]
# The authors published their program, which made this audit possible. Our grid of m and k is coarse, and a
# confidence interval that contains 0 does not rule out a small gain.
#
# ## The experiment
#
# The learners have the paper's best settings. *Plain* means without FloWPS, and a *gain* is the AUC with
# FloWPS minus the plain AUC. We go from the authors' protocol to a leak-free one in five steps, each of which
# differs from the previous one in one respect.
#
# | Step | What changes |
# |---|---|
# | `published` | Nothing: this is the authors' program |
# | `continuous` | A window gives a continuous score, not a vote |
# | `described` | A patient's (m, k) are selected on models refitted without that patient, as section 4.2 says |
# | `5-fold` | Patients are held out in five folds, three times, not one by one |
# | `nested` | The marker genes are selected in the training fold |

# %% tags=["experiment"]
RESPONSE = [
    "Liu2019", "Gide2019", "Hugo2016", "Riaz2017", "VanAllen2015", "Prat2017", "Miao2018",
    "IMvigor210-other", "Padron2022", "Thibaudin2023", "Lauss2017", "GSE25055", "GSE25065",
    "GSE16446", "GSE6434", "GSE42822", "Chiaretti2004", "TCGA-BLCA", "TCGA-STAD", "TCGA-PAAD",
    "TCGA-LGG", "TCGA-LC",
]  # fmt: skip
PROGNOSIS = ["chop", "rchop", "DLBCL", "DBCD", "AML_Bull", "gse1992", "gse4335", "gse3143"]
RECORDED = RESPONSE + PROGNOSIS

learners = {
    "svm": WeightedIfUnequal(LinearSVC()),
    "knn": KNeighborsRegressor(),
    "rf": WeightedIfUnequal(RandomForestClassifier(30, criterion="entropy"), "balanced_subsample"),
    "rr": KernelRidge(),
    "bnb": BernoulliNB(fit_prior=False),
    "ada": AdaBoostClassifier(),
    "mlp": MLPClassifier(30, alpha=0.001),
}
SLOW = ["rf", "ada", "mlp"]  # they get fewer controls, and only the full profile computes them

STEPS = {
    name: replace(protocol, grid=Grid(n_m=4, n_k=4, first_m=1), tau=None)
    for name, protocol in {
        "published": PUBLISHED,
        "continuous": replace(PUBLISHED, scores="continuous"),
        "described": DESCRIBED,
        "5-fold": replace(NESTED, markers_in_fold=False),
        "nested": NESTED,
    }.items()
}


def get_outcome_type(cohort):
    """Tell response from prognosis. The embedded cohorts' outcomes come from survival times."""
    is_prognosis = cohort.kind == "embedded" or cohort.outcome.name == "relapse"
    return "prognosis" if is_prognosis else "response"


def make_trials(cohorts, seed, equalise=True):
    """Make each cohort's trial, by default with classes of equal size."""
    cohorts = [normalise_counts(cohort) for cohort in cohorts]
    cohorts = [cohort.equalised(seed) if equalise else cohort for cohort in cohorts]
    return {c.name: Trial(c.X, c.y, groups=c.groups, seed=seed, sites=c.sites) for c in cohorts}


def score_steps(cohorts, learners, protocols, seed):
    """Compute each learner's AUC, plain and with FloWPS, in each cohort under each protocol."""
    plans = {
        (cohort, step): replace(trial, protocol=protocol).plan(learners)
        for cohort, trial in make_trials(cohorts, seed).items()
        for step, protocol in protocols.items()
    }
    aucs = map(tabulate_aucs, runner.gather(plans.values(), "Steps"))
    return stack_tables(dict(zip(plans, aucs, strict=True)), "cohort", "step")


# %% [markdown]
# Differences are paired across cohorts, which have equal weights, and tested with a t-test. Within a table and
# a group of cohorts, the 95% confidence intervals are simultaneous (Bonferroni), and the p-values are adjusted by
# Holm's method. A difference is called *clear* if its interval excludes 0, which is the stricter test.


# %% tags=["experiment"]
def compare_paired(differences, adjust=True):
    """Compute the mean of each column, with its confidence interval and p-value."""
    level = 1 - 0.05 / (differences.shape[1] if adjust else 1)
    return compute_paired_tests(differences, level=level, holm=adjust)


def summarise_gains(rows, by, unit="cohort", value="auc"):
    """Compute the means without and with FloWPS, and their paired difference."""
    means = rows.pivot_table(value, unit, ["method", *by], sort=False)
    summary = pd.DataFrame({"plain": means["plain"].mean(), "flowps": means["flowps"].mean()})
    return summary.join(compare_paired(means["flowps"] - means["plain"]))


def compare_with_reference(aucs, reference, adjust=True):
    """Compute the mean of each column, and its paired difference from the `reference` column."""
    differences = aucs.drop(columns=reference).sub(aucs[reference], axis=0)
    return aucs.mean().to_frame("auc").join(compare_paired(differences, adjust))


# %%
if not cohorts and profile == "full":
    cohorts = [name for name in RECORDED if name in EMBEDDED or name in find_cohort_directories()]
live_cohorts, exclusions = select_independent(choose_cohorts(cohorts, profile) if cohorts else [])
if not live_cohorts:  # the settings of the record
    run_profile, seed = "full", 0
else:
    run_profile = profile
fast_learners = {name: learner for name, learner in learners.items() if name not in SLOW}
run_learners = select_by_profile(
    run_profile, smoke=fast_learners, quick=fast_learners, full=learners
)
replicate_count = select_by_profile(run_profile, smoke=2, quick=4, full=20)


def count_samples(cohorts):
    """Count each cohort's genes, and its samples once the classes are equalised."""
    rows = [
        (get_outcome_type(c), c.name, c.X.shape[1], 2 * np.bincount(c.y).min())
        for c in map(normalise_counts, cohorts)
    ]
    return pd.DataFrame(rows, columns=["outcome", "cohort", "genes", "samples"])


settings = {"learners": run_learners, "protocols": STEPS, "seed": seed}
if live_cohorts:
    sizes_run = computed(count_samples, live_cohorts)
    steps_run = computed(score_steps, live_cohorts, **settings)
else:
    sizes_run = recorded("audit", count_samples, RECORDED)
    steps_run = recorded("audit", score_steps, RECORDED, **settings)

outcome_types = sizes_run.table.set_index("cohort")["outcome"]
subsets = dict(outcome_types.groupby(outcome_types, sort=False).groups)
subsets = {"all": steps_run.cohorts} | subsets if len(subsets) > 1 else subsets
ALL = next(iter(subsets))
classifiers = [
    name
    for name, learner in learners.items()
    if is_classifier(resolve_learner(learner, np.arange(2)))
]


def summarise_subsets(rows, summarise, *arguments):
    """Apply `summarise` to all cohorts, and to those of each type of outcome."""
    summaries = {
        name: summarise(rows[rows["cohort"].isin(cohort_ids)], *arguments)
        for name, cohort_ids in subsets.items()
    }
    return pd.concat(summaries, names=["cohorts"])


def select_learners(rows, names):
    """Select the rows of the learners in `names`."""
    return rows[rows["learner"].isin(names)]


def format_learners(rows):
    """List the learners of `rows` in prose."""
    return format_name_list(rows["learner"].unique())


def describe_source(run):
    """Write a caption's last sentence, which identifies `run`."""
    if run.cohorts != steps_run.cohorts or len(run.cohorts) < 9:
        return run.caption
    return f"{run.label[0].upper()}{run.label[1:]}, on the {len(run.cohorts)} cohorts of Table L1c."


def describe_change(test):
    """Format a paired difference, followed by its interpretation."""
    return f"{format_difference(test)}: {describe_effect(test)}"


def describe_subsets(summary, key):
    """Give the difference `key` separately for response and prognosis, if the run has both."""
    return "".join(
        f" For {name} it is {describe_change(summary.loc[name, key])}."
        for name in list(subsets)[1:]
    )


TOPICS = {"response": "response to a treatment", "prognosis": "prognosis"}
cohort_counts = [
    f"{count} {'is' if count == 1 else 'are'} on {TOPICS[name]}"
    for name, count in outcome_types.value_counts(sort=False).items()
]
say(
    f"This run was {steps_run.label}, with {format_learners(steps_run.table)}. Of its cohorts, "
    f"{format_name_list(cohort_counts)} ([Table L1c](#table-l1c)). Their classes are equalised, as in the paper's "
    "Table 1, unless a caption says otherwise. Raw counts become log2 counts per million, as in `flowps evaluate`. "
    "Samples with one patient id share a fold. Sites and near-duplicate samples are taken into account in a "
    "file that you name, but not in a cohort that is named by its id."
    + (" The caption of Table L1c names the excluded cohorts." if exclusions else "")
)

# %% [markdown]
# ## Does FloWPS help?
#
# The paper finds that FloWPS helps the *global* learners. These are its classifiers, whose `predict` is a
# vote for one class. A single learner's gain is imprecise, so we first average over them.

# %%
classifier_rows = select_learners(steps_run.table, classifiers)
step_gains = summarise_subsets(classifier_rows, summarise_gains, ["step"])
overall = step_gains.loc[ALL]
cohort_aucs = classifier_rows.pivot_table("auc", "cohort", ["method", "step"], sort=False)
headline = (
    f"FloWPS against the plain learner: {describe_effect(overall.loc['published'])} under the authors' "
    f"protocol, and {describe_effect(overall.loc['nested'])} for new patients."
)
END_STEPS = {"published": "Under the authors' protocol", "nested": "For new patients"}
cohort_gains = cohort_aucs["flowps"] - cohort_aucs["plain"]
gain_figure = figure(
    plot_gain_by_protocol(cohort_gains, outcome_types, overall, END_STEPS),
    "Figure L1",
    f"{headline} The mean of {format_learners(classifier_rows)} on {len(cohort_aucs)} cohorts, {steps_run.label}.",
    alt=f"A dot plot of the cohorts. {headline}",
)
glue("ladder", gain_figure)

# %%
grid = STEPS["published"].grid
table(
    apply_display_names(step_gains),
    "Table L1",
    f"The gain from FloWPS at each step. The AUCs are means over {format_learners(classifier_rows)}. The grid has "
    f"{grid.n_m} values of m by {grid.n_k} of k. {describe_source(steps_run)}",
    digits=3,
    signed=["difference"],
)

# %%
say(
    f"Under the `published` protocol, FloWPS changes the AUC by {describe_change(overall.loc['published'])}."
    f"{describe_subsets(step_gains, 'published')} With continuous scores in place of votes, the change is "
    f"{describe_change(overall.loc['continuous'])}.\n\n"
    "Only `nested` estimates how well new patients are predicted. There the change is "
    f"{describe_change(overall.loc['nested'])}.{describe_subsets(step_gains, 'nested')} The mean AUC with FloWPS "
    f"goes from {overall.loc['published', 'flowps']:.2f} at the first step to "
    f"{overall.loc['nested', 'flowps']:.2f} at the last."
)

# %%
learner_gains = summarise_subsets(steps_run.table, summarise_gains, ["step", "learner"])
table(
    apply_display_names(learner_gains),
    "Table L1b",
    f"Each learner's mean AUC and gain at each step. {describe_source(steps_run)}",
    digits=3,
    signed=["difference"],
)

# %%
published_gains, nested_gains = (learner_gains.loc[ALL].loc[step] for step in END_STEPS)


def format_changes(changes):
    """List each learner's change in AUC in prose."""
    return format_name_list(
        f"{change:+z.3f} ({get_display_name(name)})" for name, change in changes.items()
    )


say(
    f"Under `nested`, FloWPS changes each learner's AUC by {format_changes(nested_gains['difference'])}. "
    f"Clear gains: {format_name_list(nested_gains.index[nested_gains['difference low'] > 0])}. "
    f"Clear losses: {format_name_list(nested_gains.index[nested_gains['difference high'] < 0])}."
)

# %%
end_aucs = {
    f"{step}, {get_display_name(method)}": cohort_aucs[method, step]
    for step, method in product(END_STEPS, ("plain", "flowps"))
}
table(
    sizes_run.table.set_index("cohort").join(pd.DataFrame(end_aucs)),
    "Table L1c",
    "The cohorts, with their samples once equalised, and the mean AUC of "
    f"{format_learners(classifier_rows)} under the first and the last protocol; {steps_run.label}."
    + "".join(f" {name} was excluded, since {reason}." for name, reason in exclusions.items()),
)

# %% [markdown]
# Leave-one-out scores that are pooled into one AUC are biased downward, since leaving a patient out shifts
# the training set toward the other class. To separate that from the effect of marker selection, we
# make the last two changes in both orders.


# %% tags=["experiment"]
def score_reversed_order(cohorts, learners, seed):
    """Score the step that selects markers in the fold but still leaves one patient out."""
    protocol = replace(STEPS["described"], markers_in_fold=True)
    return score_steps(cohorts, learners, {"nested, leave-one-out": protocol}, seed)


def compare_last_steps(rows):
    """Test each of the last two changes, with and without the other."""
    aucs = rows.pivot_table("auc", "cohort", "step")
    folds, markers = "Five folds, not leave-one-out", "Markers from the fold"
    changes = {
        (folds, "markers from all patients"): aucs["5-fold"] - aucs["described"],
        (folds, "markers from the fold"): aucs["nested"] - aucs["nested, leave-one-out"],
        (markers, "leave-one-out"): aucs["nested, leave-one-out"] - aucs["described"],
        (markers, "five folds"): aucs["nested"] - aucs["5-fold"],
    }
    return compare_paired(pd.DataFrame(changes)).rename_axis(["change", "with"])


# %%
settings = {"learners": fast_learners, "seed": seed}
if live_cohorts:
    order_run = computed(score_reversed_order, live_cohorts, **settings)
else:
    order_run = recorded("audit", score_reversed_order, RECORDED, **settings)
order_rows = pd.concat(
    [select_learners(steps_run.table, order_run.table["learner"]), order_run.table]
)
order_effects = summarise_subsets(order_rows, compare_last_steps)
table(
    order_effects,
    "Table L2",
    f"The effect of the last two changes on the AUC. It is averaged over {format_learners(order_rows)}, plain "
    f"and with FloWPS. {describe_source(order_run)}",
    digits=3,
    signed=["difference"],
)

# %%
order_changes = order_effects.loc[ALL, "difference"]
say(
    f"Five folds in place of leave-one-out change the AUC by {format_range(order_changes.iloc[:2], '+')}, and "
    f"selecting the markers in the fold by {format_range(order_changes.iloc[2:], '+')}."
)

# %% [markdown]
# ## Controls
#
# With shuffled outcomes, or synthetic genes that are pure noise, nothing can be predicted. Whatever a
# protocol reports above 0.5 is its optimistic bias.


# %% tags=["experiment"]
def average_shuffles(trials, learners, shuffle_count, described_count):
    """Average each step's AUC over shuffles. Slow learners get two, at the first and last step."""
    counts = {
        "fast": dict.fromkeys(STEPS, shuffle_count) | {"described": described_count},
        "slow": {"published": 2, "nested": 2},
    }
    plans = {}
    for (cohort, trial), step, speed in product(trials.items(), STEPS, counts):
        group = {name: learners[name] for name in learners if (name in SLOW) == (speed == "slow")}
        if group and step in counts[speed]:
            step_trial = replace(trial, protocol=replace(STEPS[step], repeats=1))
            per_job = 1 if step == "described" else 10
            plans[cohort, step, speed] = plan_permuted_aucs(
                step_trial, group, counts[speed][step], per_job
            )
    tables = dict(zip(plans, runner.gather(plans.values(), "Shuffles"), strict=True))
    aucs = stack_tables(tables, "cohort", "step", "speed")
    by_case = aucs.groupby(["cohort", "step", "learner", "method"], sort=False)["auc"]
    return by_case.agg(auc="mean", sd="std", shuffles="size")


def score_shuffles(cohorts, learners, counts, seed):
    """Score shuffled outcomes, `counts` times by type of outcome; `described` gets a tenth."""
    tables = []
    for outcome_type, count in counts.items():
        if trials := make_trials([c for c in cohorts if get_outcome_type(c) == outcome_type], seed):
            tables.append(average_shuffles(trials, learners, count, max(count // 10, 1)))
    return pd.concat(tables)


def score_noise(learners, patients, count, seed):
    """Score synthetic cohorts of pure noise, with each number of `patients`."""
    rng = np.random.default_rng(seed)
    trials = {
        f"noise, {size} patients": Trial(rng.normal(size=(size, 12_000)), np.arange(size) % 2)
        for size in patients
    }
    return average_shuffles(trials, learners, count, count // 2)


# %%
def pivot_steps(rows, index="learner"):
    """Arrange the mean AUCs with a column for each step."""
    aucs = rows.pivot_table("auc", [index, "method"], "step", sort=False)
    return aucs[[step for step in steps_run.table["step"].unique() if step in aucs]]


def describe_shuffles(rows):
    """State the number of shuffles that each learner was run on."""
    counts = rows.pivot_table("shuffles", "learner", "step", "min", fill_value=0, sort=False)
    names_by_count = counts.groupby(["nested", "described"], sort=False).groups
    return "; ".join(
        f"{format_name_list(names)}: {count}"
        + (f" ({described_count} at the step 'described')" if described_count else "")
        for (count, described_count), names in names_by_count.items()
    )


shuffle_counts = {
    "response": select_by_profile(run_profile, smoke=2, quick=4, full=20),
    "prognosis": select_by_profile(run_profile, smoke=2, quick=4, full=100),
}
settings = {"learners": run_learners, "counts": shuffle_counts, "seed": seed}
if live_cohorts:
    shuffles_run = computed(score_shuffles, live_cohorts, **settings)
else:
    shuffles_run = recorded("audit", score_shuffles, RECORDED, **settings)
shuffled_rows = shuffles_run.table
complete_learners = shuffled_rows.loc[shuffled_rows["step"] == "described", "learner"].unique()
true_aucs, shuffled_aucs = (
    summarise_subsets(select_learners(rows, complete_learners), summarise_gains, ["step"])
    for rows in (steps_run.table, shuffled_rows)
)
figure(
    plot_auc_by_step(true_aucs, shuffled_aucs),
    "Figure L2",
    f"The mean AUC of {format_name_list(complete_learners)} at each step, on the true outcomes and on shuffled "
    f"ones, where an unbiased estimate is 0.5. {describe_source(shuffles_run)}",
    alt="Lines of the mean AUC over the five steps. With FloWPS on shuffled outcomes it is "
    + format_name_list(f"{auc:.2f}" for auc in shuffled_aucs.loc[ALL, "flowps"]),
)

# %%
control_rows = select_learners(shuffled_rows, classifiers).query("step in @END_STEPS")
control = summarise_subsets(control_rows, summarise_gains, ["step"])
control_aucs = {"true outcomes": step_gains["flowps"], "shuffled outcomes": control["flowps"]}
table(
    pd.DataFrame(control_aucs).loc[control.index],
    "Table L3",
    f"True and shuffled outcomes. The mean AUC with FloWPS of {format_learners(control_rows)}. "
    + describe_source(shuffles_run),
)

# %%
table(
    apply_display_names(summarise_subsets(shuffled_rows, pivot_steps)),
    "Table L3b",
    "Each learner's mean AUC on shuffled outcomes, with the five folds run once. "
    + "".join(
        f"Shuffles of each {name} cohort, for {describe_shuffles(rows)}. "
        for name, rows in shuffled_rows.groupby(
            shuffled_rows["cohort"].map(outcome_types), sort=False
        )
    )
    + describe_source(shuffles_run),
    digits=3,
)

# %%
null_aucs = control.loc[ALL, "flowps"]
null_gains = summarise_gains(shuffled_rows.query("step == 'published'"), ["learner"])["difference"]
say(
    f"On shuffled outcomes, the `published` protocol gives the global learners a mean AUC of "
    f"{null_aucs['published']:.2f} with FloWPS, against {overall.loc['published', 'flowps']:.2f} on the true ones. "
    f"`nested` gives {null_aucs['nested']:.2f}. With nothing to learn, FloWPS still changes the AUC under "
    f"`published`, by {format_changes(null_gains.sort_values(ascending=False))}."
)

# %%
patients = select_by_profile(run_profile, smoke=[46], quick=[46, 124], full=[46, 124])
settings = {"learners": run_learners, "patients": patients, "count": replicate_count, "seed": seed}
if live_cohorts:
    noise_run = computed(score_noise, **settings)
else:
    noise_run = recorded("audit", score_noise, **settings)
noise_rows = select_learners(noise_run.table, complete_learners)
table(
    apply_display_names(pivot_steps(noise_rows, "cohort")),
    "Table L4",
    "Mean AUC on synthetic noise. Each cohort has 12,000 genes. The AUC is averaged over the shuffles of "
    f"{describe_shuffles(noise_rows)}. {noise_run.caption}",
)

# %% [markdown]
# ## Is it trimming, or averaging?
#
# A plain classifier's vote is 0 or 1, so its ROC curve has a single corner. A mean of many votes ranks
# the patients more finely, whatever the windows are. To test whether the choice of windows matters, we replace
# each of FloWPS's votes by one from a window of the same size, with genes and patients drawn at random.

# %% tags=["experiment"]
FLOWPS = replace(PUBLISHED, grid=Grid(n_m=8, n_k=8, first_m=1), tau=None)
VARIANTS = {  # a protocol, and which of its two methods is scored
    "FloWPS": (FLOWPS, "flowps"),
    "genes only": (replace(FLOWPS, grid=Grid(n_m=8, n_k=1, first_m=1)), "flowps"),
    "neighbours only": (replace(FLOWPS, grid=Grid(m_values=[0], n_k=8)), "flowps"),
    "one vote": (FLOWPS, "plain"),
    "one continuous score": (replace(FLOWPS, scores="continuous"), "plain"),
}


def score_variants(cohorts, learners, seed):
    """Compute each learner's AUC with each of the `VARIANTS`, and with random windows."""
    trials, tables = make_trials(cohorts, seed), {}
    for variant, (protocol, method) in VARIANTS.items():
        plans = (replace(trial, protocol=protocol).plan(learners) for trial in trials.values())
        for cohort, results in zip(trials, runner.gather(plans, "Variants"), strict=True):
            aucs = tabulate_aucs(results)
            tables[cohort, variant] = aucs.loc[aucs["method"] == method, ["learner", "auc"]]
    tasks = (
        partial(compute_random_window_aucs, replace(trial, protocol=FLOWPS), learners)
        for trial in trials.values()
    )
    for cohort, aucs in zip(trials, runner.map(tasks, "Random windows"), strict=True):
        tables[cohort, "random windows"] = aucs
    return stack_tables(tables, "cohort", "variant")


def compare_variants(rows):
    """Compare each variant with FloWPS."""
    aucs = rows.pivot_table("auc", "cohort", "variant")
    return compare_with_reference(aucs, "FloWPS").sort_values("auc")


# %%
settings = {"learners": run_learners, "seed": seed}
if live_cohorts:
    variants_run = computed(score_variants, live_cohorts, **settings)
else:
    variants_run = recorded("audit", score_variants, RECORDED, **settings)
variant_rows = select_learners(variants_run.table, classifiers)
variants = summarise_subsets(variant_rows, compare_variants)
table(
    apply_display_names(variants),
    "Table L5",
    f"Variants of FloWPS under the authors' protocol. The AUC is the mean of {format_learners(variant_rows)}, and "
    f"the difference is the variant's minus that of FloWPS. The grid has {FLOWPS.grid.n_m} values of m by "
    f"{FLOWPS.grid.n_k} of k. 'Genes only' trims genes and keeps every patient; 'neighbours only' keeps every "
    f"gene. {describe_source(variants_run)}",
    digits=3,
    signed=["difference"],
)

# %%
variant_aucs, random_windows = variants.loc[ALL, "auc"], variants.loc[ALL, "random windows"]
say(
    f"One vote gives {variant_aucs['one vote']:.3f}, and FloWPS {variant_aucs['FloWPS']:.3f}. "
    f"One continuous score from the plain learner gives {variant_aucs['one continuous score']:.3f}. "
    f"Random windows in place of FloWPS's change the AUC by {describe_change(random_windows)}."
    + describe_subsets(variants, "random windows")
)

# %% [markdown]
# ## Tables 4 and 5
#
# The paper interprets higher agreement between the learners' importances as evidence against overfitting.
# If that is right, the increase should vanish when there is nothing to learn.

# %% tags=["experiment"]
WITH_IMPORTANCES = ["svm", "rf", "rr", "bnb", "mlp"]  # those of section 4.5


def run_with_shuffles(function, trials, learners, count):
    """Apply `function` to each trial: to the true outcomes as shuffle 0, and to `count` shuffles."""
    tasks = {
        (cohort, index): partial(
            function, trial.permute_outcomes(index) if index else trial, learners
        )
        for cohort, trial in trials.items()
        for index in range(count + 1)
    }
    tables = runner.map(tasks.values(), "Shuffles")
    return stack_tables(dict(zip(tasks, tables, strict=True)), "cohort", "shuffle")


def measure_agreement(cohorts, learners, count, seed):
    """Correlate the learners' importances under `published`, on true and shuffled outcomes."""
    trials = make_trials(cohorts, seed)
    trials = {name: replace(trial, protocol=STEPS["published"]) for name, trial in trials.items()}
    return run_with_shuffles(correlate_importances, trials, learners, count)


# %%
def label_outcomes(rows):
    """Add the column `outcomes`, which is "true" or "shuffled"."""
    return rows.assign(outcomes=np.where(rows["shuffle"], "shuffled", "true"))


compared = {name: run_learners[name] for name in WITH_IMPORTANCES if name in run_learners}
settings = {"learners": compared, "count": max(replicate_count // 4, 1), "seed": seed}
if live_cohorts:
    agreement_run = computed(measure_agreement, live_cohorts, **settings)
else:
    agreement_run = recorded("audit", measure_agreement, RECORDED, **settings)
correlations = label_outcomes(agreement_run.table)
agreement = summarise_subsets(
    correlations, summarise_gains, ["outcomes", "kind"], "cohort", "correlation"
)
table(
    apply_display_names(agreement),
    "Table L6",
    "Agreement between the learners' importances. The mean correlation over all pairs of "
    f"{format_name_list(agreement_run.settings['learners'])}, under the authors' protocol; the difference is that "
    f"with FloWPS minus the plain one. Shuffles of each cohort: {correlations['shuffle'].max()}. "
    + describe_source(agreement_run),
    signed=["difference"],
)

# %%
pearson = agreement.loc[ALL].xs("pearson", level="kind")
at_m_1 = correlations.query("shuffle == 0 and method == 'plain at m = 1' and kind == 'pearson'")
paper_pearson = published(4).query("method == 'plain'")["pearson"].mean()
say(
    f"FloWPS changes the Pearson correlation by {pearson.loc['true', 'difference']:+z.2f} on the true "
    f"outcomes, and by {pearson.loc['shuffled', 'difference']:+z.2f} on shuffled ones. A dropped gene has "
    "importance 0 for every learner at once, which makes them agree whatever the outcome.\n\n"
    f"Our plain learners have a correlation of {pearson.loc['true', 'plain']:.2f}, and those of the paper's Table 4 "
    f"{paper_pearson:.2f}. The authors' manual takes its plain scores from the program's smallest m, which "
    "already drops a gene on which the patient is the most extreme. That window, our m = 1, gives "
    f"{at_m_1['correlation'].mean():.2f}."
)

# %% [markdown]
# ## Repeat biopsies
#
# The paper's counts for GSE18728 and GSE59515 match only if each biopsy counts as a patient. A held-out
# biopsy then has its own patient in the training set, often as a near neighbour. Shuffling the outcomes
# between patients isolates that leakage.


# %% tags=["experiment"]
def score_biopsies(cohorts, learners, count, seed):
    """Hold out single biopsies and whole patients, on true and shuffled outcomes."""
    trials, tables = make_trials(cohorts, seed, equalise=False), {}
    for step in ("published", "nested"):
        step_trials = {name: replace(trial, protocol=STEPS[step]) for name, trial in trials.items()}
        tables[step] = run_with_shuffles(measure_biopsy_leakage, step_trials, learners, count)
    return stack_tables(tables, "step")


# %%
settings = {"learners": fast_learners, "count": replicate_count, "seed": seed}
if live_cohorts:
    with_repeats = [cohort for cohort in live_cohorts if cohort.groups is not None]
    biopsies_run = computed(score_biopsies, with_repeats, **settings) if with_repeats else None
else:
    biopsies_run = recorded("audit", score_biopsies, ["GSE18728", "GSE59515"], **settings)
if biopsies_run:
    biopsy_rows = label_outcomes(biopsies_run.table)
    biopsy_rows["held out"] = np.where(biopsy_rows["grouped"], "by patient", "by biopsy")
    biopsy_aucs = biopsy_rows.pivot_table(
        "auc", ["cohort", "step"], ["outcomes", "held out"], sort=False
    )
    caption = (
        f"Holding out biopsies or whole patients. The mean AUC with FloWPS of {format_learners(biopsy_rows)}, at "
        f"the cohorts' own class ratios. Shuffles of each cohort: {biopsy_rows['shuffle'].max()}. "
        + biopsies_run.caption
    )
    if biopsies_run.is_recorded:
        caption += (
            " These extracts have 166 genes and at most two biopsies of a patient, where the paper's have "
            "up to three. The genes of GSE59515 are preselected, so its true outcomes give no leak-free "
            "estimate."
        )
    display(table(biopsy_aucs, "Table L7", caption))
    leaked_aucs = biopsy_aucs.xs("nested", level="step")["shuffled"]
    say(
        f"Under `nested`, shuffled outcomes give {format_range(leaked_aucs['by biopsy'])} when biopsies are held "
        f"out, and {format_range(leaked_aucs['by patient'])} when patients are."
    )
else:
    say("No cohort of this run has two samples of one patient, so it cannot measure that.")

# %% [markdown]
# ## Where FloWPS does help
#
# The idea behind FloWPS is that classes may be ordered only locally, and that a learner should not
# extrapolate. We simulate such cohorts, fit on some patients, and score others, with no leakage.

# %%
say("\n".join(f"- **{name.capitalize()}.** {text}" for name, text in SCENARIOS.items()))

# %% tags=["experiment"]
LEAK_FREE = replace(NESTED, tau=None)  # on the default grid


def score_simulations(learners, patients, replicates, seed):
    """Score each scenario, with each number of training `patients`."""
    tasks = {
        (scenario, size, index): partial(
            score_scenario, scenario, size, [seed, index], learners, LEAK_FREE
        )
        for scenario, size, index in product(SCENARIOS, patients, range(replicates))
    }
    tables = dict(zip(tasks, runner.map(tasks.values(), "Simulations"), strict=True))
    return stack_tables(tables, "scenario", "patients", "replicate")


def vary_noise_genes(learner, replicates, seed):
    """Score local order among 200 patients, with and without noise genes, on two grids."""
    small_windows = replace(LEAK_FREE, grid=Grid(m_values=[0], k_values=[10, 15, 20, 25, 30]))
    protocols = {"10 to 30 neighbours": small_windows, "the default grid": LEAK_FREE}
    tasks = {
        (count, name, index): partial(
            score_scenario, "local order", 200, [seed, index], learner, protocols[name], 2 + count
        )
        for count, name, index in product([0, 8], protocols, range(replicates))
    }
    tables = dict(zip(tasks, runner.map(tasks.values(), "Simulations"), strict=True))
    return stack_tables(tables, "noise genes", "windows", "replicate")


# %%
patients = select_by_profile(
    run_profile, smoke=[50], quick=[50, 100, 200], full=[50, 100, 200, 400]
)
settings = {"learners": fast_learners, "patients": patients, "replicates": replicate_count}
if live_cohorts:
    simulations_run = computed(score_simulations, **settings, seed=seed)
else:
    simulations_run = recorded("audit", score_simulations, **settings, seed=seed)
levels = ["scenario", "learner", "patients"]
simulated_gains = summarise_gains(simulations_run.table, levels, "replicate")
simulated_gains = simulated_gains.loc[list(product(*map(simulated_gains.index.unique, levels)))]
gain_ranges = "; ".join(
    f"{format_range(changes, '+')} ({name})"
    for name, changes in simulated_gains.groupby("scenario", sort=False)["difference"]
)
figure(
    plot_gain_map(simulated_gains),
    "Figure L3",
    f"The gain from FloWPS on {TEST_SIZE} new synthetic patients, by the size of the training set. A star marks "
    f"a clear difference over {simulations_run.settings['replicates']} replicates. {simulations_run.caption}",
    alt=f"Heat maps of the gain from FloWPS, with these ranges: {gain_ranges}.",
)

# %%
table(
    apply_display_names(simulated_gains),
    "Table L8",
    f"Mean AUC on synthetic cohorts. Figure L3 plots the differences. {simulations_run.caption}",
    digits=3,
    signed=["difference"],
)

# %%
clear_gains = simulated_gains[simulated_gains["difference low"] > 0].reset_index()
scenarios_with_gain = "; ".join(
    f"{name} ({format_learners(rows)})"
    for name, rows in clear_gains.groupby("scenario", sort=False)
)
say(
    f"FloWPS changes the AUC by: {gain_ranges}. Clear gains, at some size: {scenarios_with_gain or 'none'}. Among "
    "thousands of genes the markers are selected by their global AUC, which discards the genes that act only locally."
)

# %% [markdown]
# [Figure 2](02_method.ipynb#figure-2) shows an SVM gaining on local order. It differs from the scenario
# here in two ways: it has only the two informative genes, and its windows are smaller. We vary both.

# %%
settings = {"learner": {"svm": LinearSVC()}, "replicates": replicate_count, "seed": seed}
if live_cohorts:
    noise_genes_run = computed(vary_noise_genes, **settings)
else:
    noise_genes_run = recorded("audit", vary_noise_genes, **settings)
noise_gains = summarise_gains(noise_genes_run.table, ["noise genes", "windows"], "replicate")
table(
    apply_display_names(noise_gains),
    "Table L8b",
    "Noise genes and window size. An SVM's mean AUC and gain on local order, trained on 200 synthetic patients, over "
    f"{noise_genes_run.settings['replicates']} replicates. The first row has the settings of Figure 2, and the last "
    f"those of Table L8. {noise_genes_run.caption}",
    digits=3,
    signed=["difference"],
)

# %%
say(
    f"On the two genes alone, FloWPS changes the SVM's AUC by {format_range(noise_gains.loc[0, 'difference'], '+')}; "
    f"with the noise genes, by {format_range(noise_gains.loc[8, 'difference'], '+')}. The likely cause is that noise "
    "genes contribute to the distance: a window then extends further along the informative genes, and the class "
    "boundary in it is no longer linear. They may also let the SVM overfit a window's few patients."
)

# %% [markdown]
# ## What to use instead
#
# All models here run under `nested`, on the same folds, at the cohorts' own class ratios. Ridge, the
# elastic net and shrunken centroids are tuned inside each training fold; they and the forest use all
# genes. FloWPS is on BNB, with its default grid.

# %% tags=["experiment"]
bnb = BernoulliNB(fit_prior=False)
ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-1, 6, 15)))
elastic_net = ElasticNetCV(l1_ratio=0.5, alphas=12, eps=0.1, cv=3, tol=1e-3)
shrinkage = {"shrink_threshold": [None, 0.5, 1.0, 1.5, 2.0]}
centroids = GridSearchCV(Centroids(), shrinkage, scoring="roc_auc", cv=3)
pipeline = make_pipeline(CoreMarkers(), FloWPSClassifier(bnb))
bagged = BaggingClassifier(pipeline, 10, max_samples=0.8, bootstrap=False)

MODELS = {  # a learner, the n_top of its core markers, and the method that is scored
    "FloWPS": (bnb, 30, "flowps"),
    "BNB": (bnb, 30, "plain"),
    "ridge": (AllGenes(ridge, predict_on_label_scale), None, "plain"),
    "shrunken centroids": (
        AllGenes(make_pipeline(VarianceThreshold(), StandardScaler(), centroids)),
        None,
        "plain",
    ),
    "elastic net": (AllGenes(make_pipeline(StandardScaler(), elastic_net)), None, "plain"),
    "forest": (AllGenes(RandomForestClassifier(200)), None, "plain"),
    "bagged FloWPS": (AllGenes(bagged), None, "plain"),
    "FloWPS 100": (bnb, 100, "flowps"),
    "FloWPS 300": (bnb, 300, "flowps"),
    "BNB 300": (bnb, 300, "plain"),
}


def score_comparators(cohorts, ensembles, seed):
    """Compute the AUC of each ensemble, which is the mean score of one or more `MODELS`."""
    trials, plans, rows = make_trials(cohorts, seed, equalise=False), {}, []
    for cohort, name in product(trials, sorted(set().union(*ensembles.values()))):
        learner, n_top, _ = MODELS[name]
        trial = replace(trials[cohort], protocol=replace(LEAK_FREE, n_top=n_top))
        plans[cohort, name] = trial.plan({"model": learner})
    results = dict(zip(plans, runner.gather(plans.values(), "Comparators"), strict=True))
    for cohort, (ensemble, members) in product(trials, ensembles.items()):
        scores = [(results[cohort, name]["model"], MODELS[name][2]) for name in members]
        rows.append((cohort, ensemble, compute_ensemble_auc(scores)))
    return pd.DataFrame(rows, columns=["cohort", "model", "auc"])


# %%
fastest = ["ridge", "BNB", "FloWPS"]
references = select_by_profile(
    run_profile, smoke=fastest, quick=["shrunken centroids", *fastest], full=PLAN["references"]
)
ensembles = {name: [name] for name in references}
if live_cohorts:
    comparators_run = computed(score_comparators, live_cohorts, ensembles=ensembles, seed=seed)
else:
    planned_ids, ensembles = PLAN["selection"] + PLAN["test"], ensembles | PLAN["candidates"]
    comparators_run = recorded(
        "audit", score_comparators, planned_ids, ensembles=ensembles, seed=seed
    )
comparator_aucs = comparators_run.table.pivot_table("auc", "cohort", "model", sort=False)
ranking = compare_with_reference(comparator_aucs.filter(references), "FloWPS").rename_axis("model")
table(
    apply_display_names(ranking),
    "Table L9",
    "Other models' mean AUC for new patients. The difference is the model's AUC minus that of BNB with "
    f"FloWPS. {comparators_run.caption}",
    digits=3,
    signed=["difference"],
)

# %%
say(
    f"On the cohorts of this table the models reach {format_range(ranking['auc'])}, and "
    f"{ranking['auc'].idxmax()} has the highest mean. Clearly above FloWPS: "
    f"{format_name_list(ranking.index[ranking['difference low'] > 0])}. Clearly below: "
    f"{format_name_list(ranking.index[ranking['difference high'] < 0])}. "
    "[What predicts response](11_response.ipynb) compares models on more cohorts, and says which to use."
)

# %% [markdown]
# Can a variant of FloWPS, or an ensemble, beat them all? `data/audit_plan.toml` fixed eight candidates, 13
# cohorts in two sets, and the criterion for success. It was committed before any candidate ran. One candidate
# is selected on the first set, and tested on the second. The plan was not wholly blind: we had already
# seen BNB, SVM and ridge on `chop`, which is in the test set.

# %%
if live_cohorts:
    say("That search needs the plan's cohorts, so it is not part of this run.")
else:
    selection_aucs, test_aucs = (comparator_aucs.loc[PLAN[key]] for key in ("selection", "test"))
    candidate = selection_aucs[list(PLAN["candidates"])].mean().idxmax()
    best_reference = test_aucs[PLAN["references"]].mean().idxmax()
    search = compare_with_reference(test_aucs, best_reference, adjust=False)
    search = search.rename(columns={"auc": "test set"})
    search.insert(0, "selection set", selection_aucs.mean())
    caption = (
        f"The search for a better model. The mean AUC of every reference and candidate; {comparators_run.label}. "
        f"Selection set: {', '.join(selection_aucs.index)}. Test set: {', '.join(test_aucs.index)}. Differences "
        f"are from {best_reference} on the test set, and are not adjusted, since only the selected candidate is tested."
    )
    display(table(search, "Table L10", caption, digits=3, signed=["difference"]))
    margin = search.loc[candidate]
    has_succeeded = margin["difference"] >= PLAN["margin"] and margin["difference low"] > 0
    say(
        f"The selected candidate is **{candidate}**. On the test set it differs from the best reference, "
        f"{best_reference}, by {format_difference(margin)}. Success required {PLAN['margin']:+.2f} and a confidence "
        f"interval above 0, so **{'it succeeds' if has_succeeded else 'no candidate succeeds'}**."
    )

# %% [markdown]
# ## Is BNB the best learner?
#
# The book has three findings on BNB with FloWPS. They answer different questions, so they do not conflict.

# %%
leaders = [gains["flowps"].idxmax() for gains in (published_gains, nested_gains)]
bnb_findings = [
    "**With the authors' protocol, on the paper's own cohorts.** In the recorded reproduction, BNB's "
    f"median AUC ranks {describe_bnb_rank()}. Those AUCs include leakage, and the learners are close together.",
    f"**On other cohorts, and for new patients.** In [Table L1b](#table-l1b), {get_display_name(leaders[0])} has the "
    f"highest mean AUC under `published` and {get_display_name(leaders[1])} under `nested`, where the learners' "
    f"means are {format_range(nested_gains['flowps'])}. So the ranking depends on the cohorts and the "
    "protocol.",
]
if "bnb" in nested_gains.index:
    bnb_findings.append(
        "**Whether FloWPS improves BNB** is a separate question from BNB's rank. Under `nested` it changes BNB's AUC "
        f"by {describe_change(nested_gains.loc['bnb'])}. [The next chapter](11_response.ipynb#does-trimming-help) "
        "finds a small loss. It keeps the cohorts' class ratios, uses a finer grid of m and k, and does not widen its "
        "intervals for multiple comparisons."
    )
say("\n".join(f"- {text}" for text in bnb_findings))

# %% [markdown]
# ## Checks on this run

# %%
if live_cohorts:
    say("These checks apply only to the default run.")
else:
    small_count = (sizes_run.table["samples"] < 40).sum()
    say(
        f"Of the recorded cohorts, {small_count} have under 40 samples once equalised, and so are smaller than any "
        "of the paper's. Most are third parties' extracts, some with a fraction of the genes. None is known "
        "to have preselected genes, or to share more than single patients with another; we could not check "
        "that for `DLBCL` and `chop`."
    )
    check_ids = PROGNOSIS if profile == "full" else ["gse1992"]
    recomputed = score_steps(map(load_cohort, check_ids), fast_learners, STEPS, seed)
    recomputed = recomputed.merge(steps_run.table, on=["cohort", "step", "learner", "method"])
    say(
        f"As a check on the record, {len(recomputed)} of its AUCs were just recomputed, on "
        f"{format_name_list(check_ids)}. The largest difference is "
        f"{(recomputed['auc_x'] - recomputed['auc_y']).abs().max():.4f}."
    )


# %%
def has_clear_gain(tests):
    """Tell whether the confidence interval is above 0, at the displayed precision."""
    return np.round(tests["difference low"], 3) > 0


is_testable = len(steps_run.cohorts) > 1
local_gains = published_gains.drop(classifiers, errors="ignore")
published_auc, null_auc = overall.loc["published", "flowps"], null_aucs["published"]
increases_on_noise = pearson.loc["shuffled", "difference"] > pearson.loc["true", "difference"] / 2
verdicts = {
    "FloWPS raises the AUC of the global learners": Verdict(
        select_label(
            has_clear_gain(overall.loc["published"]),
            random_windows["difference high"] >= 0,
            is_testable=is_testable,
        ),
        f"With votes, FloWPS changes their AUC by {format_difference(overall.loc['published'])}, but with "
        f"continuous scores by {format_difference(overall.loc['continuous'])}. Random windows in place of FloWPS's "
        f"change it by a further {format_difference(random_windows)}. A mean of many votes ranks patients more "
        "finely than one vote",
        "[Table L1](#table-l1), [Table L5](#table-l5)",
    ),
    "It does not help the local learners": Verdict(
        select_label(
            not has_clear_gain(local_gains).any(), is_testable=is_testable and len(local_gains)
        ),
        f"It changes the AUC of {format_name_list(local_gains.index)} by "
        f"{format_range(local_gains['difference'], '+')}. They are regressors, so their plain scores were never "
        "single votes",
        "[Table L1b](#table-l1b)",
    ),
    "The classifiers reach an AUC above 0.7": Verdict(
        select_label(published_auc > 0.7, null_auc - 0.5 > (published_auc - 0.5) / 2),
        f"They reach {published_auc:.2f}, and {null_auc:.2f} on shuffled outcomes. With the genes selected in "
        f"the training fold they reach {overall.loc['nested', 'flowps']:.2f}",
        "[Table L3](#table-l3)",
    ),
    "FloWPS would predict new patients better than the plain learner": Verdict(
        select_label(has_clear_gain(overall.loc["nested"]), is_testable=is_testable),
        f"It changes the global learners' AUC by {format_difference(overall.loc['nested'])}",
        "[Table L1](#table-l1)",
    ),
    "BNB is the best learner with FloWPS": Verdict(
        select_label(leaders[0] == "bnb", leaders[1] != "bnb"),
        f"On these cohorts {get_display_name(leaders[0])} is best under the authors' protocol, where the learners' "
        f"mean AUCs are {format_range(published_gains['flowps'])}. For new patients {get_display_name(leaders[1])} "
        f"is best, and they are {format_range(nested_gains['flowps'])}. On the paper's own cohorts, with leakage, "
        f"BNB ranks {describe_bnb_rank()}",
        "[Table L1b](#table-l1b), [the findings on BNB](#is-bnb-the-best-learner)",
    ),
    "The learners' importances agree more with FloWPS": Verdict(
        select_label(
            has_clear_gain(pearson.loc["true"]), increases_on_noise, is_testable=is_testable
        ),
        f"Their correlation changes by {format_difference(pearson.loc['true'])}. A dropped gene has importance 0 "
        "for every learner",
        "[Table L6](#table-l6)",
    ),
    "That agreement shows that the models are not overfitted": Verdict(
        select_label(
            has_clear_gain(pearson.loc["true"]) and not increases_on_noise, is_testable=is_testable
        ),
        f"With FloWPS the correlation is {pearson.loc['true', 'flowps']:.2f} on the true outcomes, and "
        f"{pearson.loc['shuffled', 'flowps']:.2f} on shuffled ones",
        "[Table L6](#table-l6)",
    ),
    "Windows help where order is local, and prevent extrapolation": Verdict(
        select_label(has_clear_gain(simulated_gains).any()),
        f"Clear gains on synthetic cohorts: {scenarios_with_gain or 'none'}",
        "[Table L8](#table-l8), [Table L8b](#table-l8b)",
    ),
}
other_verdicts = {
    "The gain holds for new patients of the paper's own cohorts": judge_leak_free_gain(),
    "The gain holds at other settings, and with unequal classes": judge_other_settings(),
    "The sensitivities at B = 4, and the specificities at B = 0.25": judge_rates(),
    "The exact values on all 21 cohorts": Verdict(
        "Not testable here",
        "We have third parties' copies of most cohorts, but not the authors' subsamples or TARGET labels. The "
        "choices that the paper leaves open also move the AUCs, sensitivities and specificities",
        "[Table 6](01_datasets.ipynb#table-6), [Table O1](07_open_choices.ipynb#table-o1)",
    ),
    "Other cohorts and platforms can make up for a small cohort": Verdict(
        "Not supported",
        "On 14 studies, adding the other studies' patients did not raise the mean AUC, and trimming did not "
        "clearly help a model to transfer",
        "[Table X1](12_across_cohorts.ipynb#table-x1), [Table X4](12_across_cohorts.ipynb#table-x4)",
    ),
    "FloWPS transfers from cell lines": Verdict(
        "Not testable here", "The paper only cites this", ""
    ),
}
conclusion.update(
    Markdown(
        f"**{headline}** The first table follows from this page's run on {len(steps_run.cohorts)} cohorts, which was "
        f"{steps_run.label}. Parentheses hold 95% confidence intervals.\n\n{format_verdicts(verdicts)}\n\n"
        f"These verdicts follow from the records of other chapters.\n\n{format_verdicts(other_verdicts)}"
    )
)

# %% tags=["remove-cell"]
for key, value in {  # for the front page
    "cohorts": len(steps_run.cohorts),
    "response_cohorts": int((outcome_types == "response").sum()),
    "published_change": format_difference(overall.loc["published"]),
    "nested_gain": format_difference(overall.loc["nested"]),
    "published_auc": float(published_auc),
    "shuffled_auc": float(null_auc),
    "nested_auc": float(overall.loc["nested", "flowps"]),
}.items():
    glue(key, value, display=False)

# %% [markdown]
# ## Discrepancies
#
# | What differs | How sure |
# |---|---|
# | The rows of Table 6 add up to 1,838 cases, and the text says 1,778 | Certain |
# | GSE25066's responders match a residual cancer burden of 0 or I, where Table 6 speaks of complete and partial response | The count matches on a public copy of the labels |
# | GSE9782's responders include minimal response | The counts match on a public copy of the labels |
# | GSE18728 and GSE59515 count each biopsy as a case, though section 4.1 speaks of biopsies before treatment | Very likely: no other reading gives the counts |
# | GSE42822, TCGA-LGG and TCGA-LC are a few patients off our counts | Certain for our rules; the authors' may differ |
# | The TARGET outcomes, the busulfan split and the subset of GSE20194 are not defined | We could not find them; Table D1 gives ours |
# | The program shares one lattice between all patients, where section 4.2 refits it for each. It also averages votes, and its smallest m is our 1 | Seen in a third party's copy, which may not be the version behind the paper |
# | The paper's plain correlations in Table 4 look like those of windows at m = 1 | Our inference, from [the importances above](#table-l6) and the program's manual |
# | scikit-learn's forest now has 100 trees, AdaBoost has lost SAMME.R, and BNB no longer raises an alpha of 0 | Certain of the library; the paper does not name its version |
