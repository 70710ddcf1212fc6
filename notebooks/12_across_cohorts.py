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
# # Across cohorts
#
# Few cohorts are large enough to train on. The paper's discussion proposes two remedies: train on a
# similar, larger cohort, or pool cohorts from different platforms. Does either beat a study's own
# patients? And does FloWPS help there? Trimming is meant to prevent extrapolation, so a change of
# platform is where it should help most.

# %% tags=["parameters"]
studies = "chop,rchop"  # for the live run: comma-separated ids; the last one is held out
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from IPython.display import Markdown
from myst_nb import glue

from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import load_cohort
from flowps.grid import Grid
from flowps.jobs import Runner
from flowps.learners import GENE_SCORE, get_learners
from flowps.metrics import METHODS, compute_auc
from flowps.present import figure, say, table
from flowps.protocols import NESTED, Trial
from flowps.protocols.folds import take_rows
from flowps.result import stack_tables
from flowps.study.dataset.signatures import match_signatures
from flowps.study.evaluation.cross_study import split_by_masks
from flowps_book.across import PLAN, make_pool, plot_studies, read_as_table, simulate_platform
from flowps_book.paired import compute_paired_tests, describe_effect, format_difference
from flowps_book.placeholder import reserve_output
from flowps_book.words import apply_display_names, format_name_list

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## The experiment
#
# The tables are pooled as in [`flowps evaluate`](../manual/commands.md#several-tables): the genes
# that all studies share are standardised within each study, and a patient who appears to be in two studies is
# never on both sides of a split. Each study in turn is split into five folds, and every model is scored on
# those same folds.
#
# | Training set | The model learns from |
# |---|---|
# | own study | The study's other folds, with all its genes |
# | own study, shared genes | The same patients, with only the pool's genes. This isolates the cost of losing genes |
# | other studies | The other studies, with none of this study's outcomes |
# | other studies, unstandardised | The same, with no table standardised |
# | pooled | The other studies, and the study's other folds |
# | signature | Nothing: it is a fixed sum of standardised genes |

# %% tags=["experiment"]
protocol = replace(NESTED, tau=None)


def make_training_sets(pool, study, protocol, seed):
    """Make the folds of `study`, and the trial and splits of each training set."""
    cohort, own_cohort, in_study = pool.cohort, pool.studies[study], pool.study_names == study
    pooled_trial = Trial(cohort.X, cohort.y, protocol, cohort.groups, seed, cohort.sites)
    rows = np.flatnonzero(in_study)
    own_trial = Trial(
        own_cohort.X, own_cohort.y, protocol, take_rows(pooled_trial.groups, rows), seed
    )
    folds = own_trial.make_outer_splits()
    test_masks = [np.isin(np.arange(len(in_study)), rows[test]) for _, test in folds]
    transfer = [split_by_masks(pooled_trial, ~in_study, in_study)]
    return folds, {
        "own study": (own_trial, folds),
        "own study, shared genes": (replace(own_trial, X=pooled_trial.X[rows]), folds),
        "other studies": (pooled_trial, transfer),
        "other studies, unstandardised": (replace(pooled_trial, X=pool.unstandardised), transfer),
        "pooled": (
            pooled_trial,
            [split_by_masks(pooled_trial, ~mask, mask) for mask in test_masks],
        ),
    }


def compute_mean_fold_auc(y, scores, folds):
    """Compute the mean AUC over the test sets of `folds`, given one score per patient."""
    return np.nanmean([compute_auc(y[test], scores[test]) for _, test in folds])


def score_study(pool, study, learners, protocol, signature, seed):
    """Compute the AUC in `study` of each learner, training set and method."""
    folds, training_sets = make_training_sets(pool, study, protocol, seed)
    if GENE_SCORE not in learners:
        del training_sets["own study, shared genes"]
    estimators = get_learners(learners)
    plans = (trial.plan(estimators, splits=splits) for trial, splits in training_sets.values())
    y, aucs = pool.studies[study].y, {}
    for training, results in zip(training_sets, runner.gather(plans, study), strict=True):
        for (learner, result), method in product(results.items(), METHODS):
            aucs[learner, training, method] = (
                compute_mean_fold_auc(y, result.scores[method].to_numpy(), folds)
                if training.startswith("other studies")
                else result.auc(method)
            )
    if signature:
        expression = pool.cohort.expression[pool.study_names == study]
        [signs] = match_signatures({"signature": signature}, expression.columns, []).values()
        fixed_auc = compute_mean_fold_auc(y, (expression[signs.index] @ signs).to_numpy(), folds)
        aucs |= {(learner, "signature", "plain"): fixed_auc for learner in learners}
    return pd.Series(aucs).rename_axis(["learner", "training", "method"]).reset_index(name="auc")


def count_samples(pool, study):
    """Count the patients and genes of `study`, and the patients that the other studies add."""
    cohort, (_, training_sets) = pool.studies[study], make_training_sets(pool, study, protocol, 0)
    _, [(train, _)] = training_sets["other studies"]
    return {
        "patients": len(cohort.y),
        "responders": cohort.y.sum(),
        "genes": cohort.X.shape[1],
        "shared genes": pool.unstandardised.shape[1],
        "other patients": len(train),
        "excluded": (pool.study_names != study).sum() - len(train),
    }


def score_pools(cohorts, pools, learner_groups, seed):
    """Score each group of learners in each held-out study of each pool."""
    readings, tables = {cohort.name: read_as_table(cohort) for cohort in cohorts}, {}
    for name, design in pools.items():
        pool = make_pool(readings[study] for study in design["studies"])
        signature = design.get("signature")
        for study in design.get("held_out", design["studies"]):
            aucs = []
            for group in learner_groups:
                resized = replace(protocol, repeats=group["repeats"], grid=Grid(**group["grid"]))
                aucs.append(score_study(pool, study, group["learners"], resized, signature, seed))
            tables[name, study] = pd.concat(aucs).assign(**count_samples(pool, study))
    return stack_tables(tables, "pool", "study")


def score_slow_learners(cohorts, pools, learner_groups, seed):
    """Call `score_pools`. The separate name gives a table that can be recomputed separately."""
    return score_pools(cohorts, pools, learner_groups, seed)


# %% [markdown]
# Nine studies are of checkpoint blockade in several cancers, with six interferon genes as the signature
# {cite:p}`ayers2017`. One of them, Prat2017, has a small gene panel, and so trains no other study's model. Five
# are of chemotherapy in breast cancer, where the signature is three proliferation genes minus three genes of
# oestrogen signalling {cite:p}`paik2004`.
#
# The plan, `data/across_plan.toml`, was committed before the run. Its one hypothesis test compares *pooled* with
# *own study* for the gene score, by a paired t-test across studies; everything else is descriptive. These are not
# held-out cohorts: an informal trial had pooled them, and all but one took part in the gene score's development.
# The gene score's folds are drawn three times, and those of the paper's learners once. Those learners get a coarse
# grid of m and k, and the windows of the forest, AdaBoost and the perceptron hold at most 64 patients.

# %% tags=["experiment"]
POOLS, GROUPS = PLAN["pools"], PLAN["learner_groups"]
STUDY_IDS = list(dict.fromkeys(study for design in POOLS.values() for study in design["studies"]))
settings = {"pools": POOLS, "seed": PLAN["seed"]}
fast_groups, slow_groups = [GROUPS["gene_score"], GROUPS["fast"]], [GROUPS["slow"]]
fast_run = recorded("across", score_pools, STUDY_IDS, learner_groups=fast_groups, **settings)
slow_run = recorded(
    "across", score_slow_learners, STUDY_IDS, learner_groups=slow_groups, **settings
)


# %%
def pivot_aucs(rows, *columns, method="flowps"):
    """Arrange the AUCs of `method` with a row for each study. A signature has only one method."""
    selected = rows[(rows["method"] == method) | (rows["training"] == "signature")]
    return selected.pivot_table("auc", "study", list(columns), sort=False)


all_rows = pd.concat([fast_run.table, slow_run.table])
metadata = all_rows.drop_duplicates("study").set_index("study")
treatments = metadata["pool"].map({name: design["treatment"] for name, design in POOLS.items()})
aucs = pivot_aucs(all_rows[all_rows["learner"] == GENE_SCORE], "training")
mean_aucs = aucs.mean()
SOURCE = f"The AUCs were {fast_run.label}."

# %% [markdown]
# ## Does pooling help?

# %%
gains = aucs.drop(columns="own study").sub(aucs["own study"], axis=0)
tests = compute_paired_tests(gains, holm=False)
pooling = tests.loc["pooled"]
weights = np.sqrt(metadata["responders"] * (1 - metadata["responders"] / metadata["patients"]))
say(
    f"The goal was that pooling raises the mean AUC by {PLAN['goal']}. In [Table X1](#table-x1), "
    f"**the goal is {'met' if pooling['difference'] >= PLAN['goal'] else 'missed'}**. The pooled model is better "
    f"in {(gains['pooled'] > 0).sum()} of the {len(aucs)} studies. With more weight on larger studies, the "
    f"difference is {np.average(gains['pooled'], weights=weights[gains.index]):+z.3f}. Restricting a study to "
    f"the shared genes accounts for {format_difference(tests.loc['own study, shared genes'])}. These studies "
    "include cohorts on which the gene score was selected, so their means do not estimate its accuracy; "
    "[the held-out cohorts](11_response.ipynb#table-g1) do."
)

# %%
figure(
    plot_studies(aucs[["own study", "pooled", "other studies", "signature"]], metadata["patients"]),
    "Figure X1",
    "The gene score's AUC in each study, with the study's number of patients. A line joins the study's "
    f"own model to the pooled one. {SOURCE}",
    alt="A row for each study, with the AUCs of its own model, the pooled one, the other studies' and a signature.",
)

# %%
transferred = aucs["other studies"]
say(
    f"A model trained only on the other studies has a mean AUC of {transferred.mean():.2f}, or "
    f"{mean_aucs['other studies, unstandardised']:.2f} without standardisation, and the fixed signature has "
    f"{mean_aucs['signature']:.2f}. The means hide large differences: that model reaches 0.7 in "
    f"{format_name_list(aucs.index[transferred >= 0.7])}, and is no better than 0.5 in "
    f"{format_name_list(aucs.index[transferred <= 0.5])}. Of the studies, {(metadata['patients'] < 30).sum()} have under "
    "30 patients, so their AUCs are very uncertain."
)

# %% [markdown]
# GSE25055 and GSE25065 are two parts of one study, on one array. GSE16446 has only tumours without
# oestrogen receptors, so what a model learns about that receptor in the other breast cohorts cannot rank its patients.

# %%
table(
    metadata[["patients", "shared genes", "other patients", "excluded"]].join(
        aucs.filter(["own study", "other studies", "pooled", "signature"])
    ),
    "Table X2",
    "The gene score's AUC in each study. 'Excluded' counts the other studies' samples that were flagged as "
    "near-duplicates of this study's, and so are not in the training set 'other studies'; some are false "
    f"matches. The download has every learner and training set. {SOURCE}",
    download=all_rows,
)

# %% [markdown]
# ## The paper's learners, and trimming

# %%
learners = list(all_rows["learner"].unique())
TRANSFERS = ["other studies", "other studies, unstandardised"]
COLUMNS = list(product(["own study", *TRANSFERS, "pooled"], METHODS))
by_method = {
    method: pivot_aucs(all_rows, "training", "learner", method=method) for method in METHODS
}
learner_means = {
    (training, method): by_method[method][training].mean() for training, method in COLUMNS
}
table(
    apply_display_names(pd.DataFrame(learner_means).loc[learners]),
    "Table X3",
    f"The mean AUC over the {len(aucs)} studies, for each learner and training set. For the gene score, the "
    f"FloWPS column is its trimmed score, which uses no windows. {SOURCE}",
    digits=3,
)

# %%
trimming_gains = by_method["flowps"] - by_method["plain"]
trimming = pd.concat(
    {training: compute_paired_tests(trimming_gains[training][learners]) for training in TRANSFERS},
    names=["training set"],
)
table(
    apply_display_names(trimming),
    "Table X4",
    "The AUC with trimming minus that without, for a model trained on the other studies, with a 95% confidence "
    f"interval. The p-values are adjusted by Holm's method over the learners. {SOURCE}",
    digits=3,
    signed=["difference"],
)

# %%
significant_gains = trimming.loc[trimming["p"] < 0.05, "difference"]
trimming_summary = (
    f"After adjustment, trimming gives a significant gain in {(significant_gains > 0).sum() or 'none'} of the "
    f"{len(trimming)} comparisons in [Table X4](#table-x4), and a significant loss in "
    f"{(significant_gains < 0).sum() or 'none'}."
)
say(
    f"{trimming_summary} Its mean effect over the learners is "
    f"{trimming.loc['other studies', 'difference'].mean():+z.3f} on standardised tables, and "
    f"{trimming.loc['other studies, unstandardised', 'difference'].mean():+z.3f} on unstandardised ones."
)

# %% [markdown]
# ## A live run
#
# The same experiment, computed as this page was built. The embedded cohorts `chop` and `rchop` are
# lymphoma patients who were measured on one array. The last of `studies` is held out twice: unchanged, and
# on a **synthetic platform** that shifts and rescales each gene, adds noise, and loses one gene in ten.

# %% tags=["experiment"]
*training_cohorts, original = map(load_cohort, studies)
targets = original, simulate_platform(original, seed)
training_ids = [cohort.name for cohort in training_cohorts]
pools = {
    target.name: {"studies": [*training_ids, target.name], "held_out": [target.name]}
    for target in targets
}
smallest = [GROUPS["gene_score"] | {"repeats": 1}]
groups = select_by_profile(
    profile, smoke=smallest, quick=fast_groups, full=fast_groups + slow_groups
)
live_run = computed(
    score_pools, [*training_cohorts, *targets], pools=pools, learner_groups=groups, seed=seed
)

# %%
live_aucs = live_run.table.pivot_table(
    "auc", ["study", "learner"], ["training", "method"], sort=False
)
table(
    apply_display_names(live_aucs[COLUMNS]),
    "Table X5",
    f"The AUC in the held-out study, for each learner and training set. {live_run.caption}",
)

# %%
original_aucs, synthetic_aucs = (
    live_aucs.loc[target.name, GENE_SCORE].xs("flowps", level="method") for target in targets
)
say(
    f"In {original.name}, the gene score's AUC is {original_aucs['own study']:.2f} when trained on that study, "
    f"{original_aucs['other studies']:.2f} on the other studies, and {original_aucs['pooled']:.2f} on both. On the "
    f"synthetic platform, the other studies' model gives {synthetic_aucs['other studies']:.2f} with "
    f"standardisation, and {synthetic_aucs['other studies, unstandardised']:.2f} without."
)

# %% [markdown]
# ## Limits
#
# The studies of a pool train one another's models, so they are not independent, and the confidence intervals may be
# too narrow. The checkpoint pool mixes cancers and drugs, and the breast pool shares only about 1,000
# genes: more similar studies might pool better. Transfer from cell lines remains untested.

# %% tags=["remove-cell"]
glue("across_studies", len(aucs), display=False)
glue("across_alone", float(mean_aucs["own study"]), display=False)
glue("across_both", float(mean_aucs["pooled"]), display=False)
glue("across_pooling", format_difference(pooling), display=False)

conclusion.update(
    Markdown(
        f"- **Do not count on pooling.** On {len(aucs)} studies, adding the other studies' patients takes the gene "
        f"score's mean AUC from {mean_aucs['own study']:.3f} to {mean_aucs['pooled']:.3f}. The change is "
        f"{format_difference(pooling)}, with its 95% confidence interval: {describe_effect(pooling)}. Evaluate "
        "your study alone and pooled, and read the report's matrix of transfer between studies.\n"
        f"- **Do not count on FloWPS to bridge platforms.** {trimming_summary}\n"
        "- **Try a known signature.** With no training at all, its AUC differs from that of a study's own "
        f"model by {format_difference(tests.loc['signature'])}.\n"
        "- **Validate before you transfer a model.** Trained only on the other studies, the gene score's AUC "
        f"ranges from {transferred.min():.2f} to {transferred.max():.2f}. An AUC only ranks patients within a "
        "study; [probabilities and calls](31_new_patients.ipynb#table-n3) need more."
    )
)
subsets = {"all": aucs} | dict(list(aucs.groupby(treatments, sort=False)))
summaries = {
    f"{name} ({len(rows)})": rows.mean()
    .to_frame("AUC")
    .join(compute_paired_tests(gains.loc[rows.index], holm=False))
    for name, rows in subsets.items()
}
main_table.update(
    table(
        pd.concat(summaries, names=["studies", "training set"]),
        "Table X1",
        "The gene score's mean AUC with each training set, and that AUC minus the one with the study's own "
        f"patients. The p-values and 95% confidence intervals are not adjusted. {SOURCE}",
        digits=3,
        signed=["difference"],
    )
)
