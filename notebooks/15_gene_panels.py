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
# # Gene panels
#
# No laboratory runs 20,000 weights. How much accuracy does a panel of 30 genes lose? And can its weights
# be published without disclosing the outcomes of the patients that it was fitted to?
# [The manual](../manual/export.md) describes `--panel-size` and `flowps export`.

# %% tags=["parameters"]
cohort = "DBCD"  # for the live run: a cohort's id
profile = "quick"  # smoke, quick or full
seed = 0

# %%
from dataclasses import replace

import numpy as np
import pandas as pd
from IPython.display import Markdown
from sklearn.model_selection import StratifiedShuffleSplit

from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import load_cohort
from flowps.gene_score import GeneScoreClassifier
from flowps.gene_score.scaling import TrainingMatrix, compute_terms
from flowps.metrics import compute_auc
from flowps.present import figure, table
from flowps.study.evaluation.panel_curve import score_panels
from flowps.study.evaluation.panel_learner import REFERENCE_GENE_COUNT, CountPanelLearner
from flowps.study.export.disclosure import MAX_GAP, compute_gap
from flowps_book.paired import compute_paired_tests, format_difference
from flowps_book.panels import PLAN, fit_candidates, make_adapter, plot_sizes
from flowps_book.placeholder import reserve_output
from flowps_book.response.cohorts import list_cohort_ids, make_trial

validate_parameters(globals())
ALL, SIZE = "all genes", PLAN["size"]

# %% [markdown]
# ## What to do

# %% tags=["remove-input"]
conclusion = reserve_output()

# %% [markdown]
# ## How a panel is selected
#
# The [gene score](11_response.ipynb) is first fitted to all genes. Of its 2,000 largest weights, genes are then
# added one at a time to a ridge regression of its training scores, each time the gene that most reduces the
# error. A gene that repeats those already selected reduces it less; a stronger penalty on correlation did worse. All of this happens inside each training
# fold.
#
# This selection won two rounds on the 15 development cohorts. `data/panel_plan.toml` defines the candidates,
# and each round was fixed before it ran. The winner's figure here is optimistic, since it was chosen on them.


# %% tags=["experiment"]
def compute_candidate_aucs(trial, train, test, names, size):
    """Fit each candidate to `train`, and compute its AUC in `test`."""
    training = TrainingMatrix(trial.X, None, train)
    terms = compute_terms(trial.X[test], training.summaries)
    panels = fit_candidates(training, trial.y[train], names, size)
    return [compute_auc(trial.y[test], terms @ weights) for weights in panels]


def score_candidates(cohorts, candidates, size, seed):
    """Compute the cross-validated AUC of each candidate, and each cohort's weight."""
    rows = {}
    for item in cohorts:
        trial = make_trial(item, seed)
        splits = trial.make_outer_splits()
        aucs = [compute_candidate_aucs(trial, *split, candidates, size) for split in splits]
        rows[item.name] = [np.sqrt(trial.y.sum() * (1 - trial.y.mean())), *np.mean(aucs, axis=0)]
    return pd.DataFrame(rows, ["weight", *candidates]).T.rename_axis("cohort")


candidates = list(dict.fromkeys([ALL, *PLAN["candidates"], *PLAN["second_candidates"]]))
development = recorded(
    "panels",
    score_candidates,
    list_cohort_ids("selection"),
    candidates=candidates,
    size=SIZE,
    seed=PLAN["seed"],
)

# %% tags=["hide-input"]
eligible = development.table[development.table[ALL] > PLAN["development_auc"]]
means = eligible[candidates].apply(np.average, weights=eligible["weight"]).rename_axis("selection")
table(
    pd.DataFrame({"AUC": means, "difference": means - means[ALL]}),
    "Table P1",
    f"The candidates at {SIZE} genes: the weighted mean AUC in the {len(eligible)} development cohorts where "
    f"that of all genes exceeds {PLAN['development_auc']}. After 'forward' come the ridge "
    "penalty, 'corrected' if the training scores were shrunk, and the number of genes searched if it is not "
    f"500. The run was {development.label}.",
    digits=3,
    signed=["difference"],
)

# %% [markdown]
# ## What a panel loses
#
# The other 24 cohorts played no part in that choice. The goal concerns those where the model on all genes beats
# chance: its 95% interval lies above 0.5. That rule favours the full model, because it picks the cohorts
# where the full model was lucky. The comparison therefore uses new folds, and is also given for all cohorts.


# %% tags=["experiment"]
def score_fold(trial, adapter, train, test, sizes, size):
    """Compute the AUC of each panel size, of all genes, and of the `size` largest weights."""
    scores = score_panels(trial, adapter, sizes, train, test)
    if isinstance(adapter, CountPanelLearner):
        trial, size = adapter.rescale_trial(trial, train), size - REFERENCE_GENE_COUNT
    largest = compute_candidate_aucs(trial, train, test, ["largest weights"], size)
    return [*(compute_auc(trial.y[test], column) for column in scores.T), *largest]


def score_sizes(cohorts, sizes, size, screening_seed, seed):
    """Compute each cohort's mean of `score_fold`, and whether all genes beat chance."""
    rows = []
    for item in cohorts:
        trial, adapter = make_trial(item, seed), make_adapter(item)
        screening = replace(trial, seed=screening_seed).run({ALL: GeneScoreClassifier()})[ALL]
        splits = trial.make_outer_splits()
        aucs = np.mean([score_fold(trial, adapter, *split, sizes, size) for split in splits], 0)
        rows.append([item.name, len(trial.y), screening.interval("flowps")[1] > 0.5, *aucs])
    columns = ["cohort", "patients", "beats chance", *map(str, sizes), ALL, "largest weights"]
    return pd.DataFrame(rows, columns=columns)


report = recorded(
    "panels",
    score_sizes,
    list_cohort_ids("test", "held-out"),
    sizes=PLAN["sizes"],
    size=SIZE,
    screening_seed=PLAN["screening_seed"],
    seed=PLAN["seed"],
)

# %% tags=["hide-input"]
aucs = report.table.set_index("cohort")
predictable = aucs[aucs["beats chance"]]
differences = aucs[list(map(str, PLAN["sizes"]))].sub(aucs[ALL], axis=0).rename(columns=int)
tests = compute_paired_tests(differences.loc[predictable.index], holm=False)
overall_tests = compute_paired_tests(differences, holm=False)
figure(
    plot_sizes(
        {
            f"{len(predictable)} cohorts that beat chance": tests,
            f"all {len(aucs)} cohorts": overall_tests,
        },
        PLAN["margin"],
    ),
    "Figure P1",
    f"A panel's mean loss of AUC, with its 95% confidence interval over cohorts. The run was {report.label}.",
    alt="The difference in AUC between a panel and all genes, against the number of genes in the panel.",
)

# %% tags=["hide-input"]
table(
    predictable[["patients", "10", str(SIZE), "100", ALL]].rename(
        columns=lambda name: f"{name} genes" if name.isdecimal() else name
    ),
    "Table P2",
    "The cross-validated AUC in each cohort where all genes beat chance. The download has every cohort and size.",
    download=aucs,
)

# %% [markdown]
# ## What the weights disclose
#
# Someone who has an export and a patient's expression values can compute that patient's score. For a new patient,
# that is the purpose. For a training patient, the score also reflects the patient's own outcome, because the weights
# were fitted to it. The *gap* is the AUC in the training patients minus that in new ones. To measure it, models
# are fitted to random subsets of each cohort, and the remaining patients are the new ones.


# %% tags=["experiment"]
def measure_disclosure(cohorts, training_sizes, sizes, min_remaining, draw_count, seed):
    """Compute the AUC in the training patients and in the others, for each draw and panel size."""
    rows = []
    for item in cohorts:
        trial, adapter = make_trial(item, seed), make_adapter(item)
        for count in (count for count in training_sizes if count + min_remaining <= len(trial.y)):
            splitter = StratifiedShuffleSplit(draw_count, train_size=count, random_state=seed)
            for split in splitter.split(trial.X, trial.y):
                scores = score_panels(trial, adapter, sizes, split[0], np.arange(len(trial.y)))
                for genes, column in zip([*map(str, sizes), ALL], scores.T, strict=True):
                    both_aucs = [compute_auc(trial.y[part], column[part]) for part in split]
                    rows.append([item.name, count, genes, *both_aucs])
    return pd.DataFrame(rows, columns=["cohort", "patients", "genes", "training", "new"])


design = {name: value for name, value in PLAN["inference"].items() if name != "max_gap"}
disclosure = recorded(
    "panels", measure_disclosure, list_cohort_ids("selection", "test", "held-out"), **design, seed=0
)


# %% tags=["hide-input"]
def summarise_gaps(draws):
    """Tabulate the mean AUCs and gap, and the percentage of draws whose gap is within the limit."""
    is_within = np.vectorize(compute_gap)(draws["training"], draws["new"]) <= MAX_GAP
    draws = draws.assign(gap=draws["training"] - draws["new"], within=100 * is_within)
    groups = draws.groupby(["patients", "genes"], sort=False)
    summary = groups[["training", "new", "gap"]].mean().sort_index(level=0, sort_remaining=False)
    summary.columns = ["AUC in training", "AUC in new patients", "gap"]
    summary["within the limit, %"] = groups["within"].mean().round().astype(int)
    return summary.assign(cohorts=groups["cohort"].nunique())


gaps = summarise_gaps(disclosure.table)
table(
    gaps,
    "Table P3",
    "Disclosure by the numbers of training patients and of genes, averaged over cohorts and draws. Fewer cohorts "
    f"can supply the larger training sets. The limit on the gap is {MAX_GAP}, counting an AUC in new "
    f"patients below 0.5 as 0.5. The run was {disclosure.label}.",
)

# %% [markdown]
# This measures one attack, on average. Someone who has *every* training patient's expression values could infer
# more, so `export` also refuses any model with as many genes as patients, whatever its gap. Whether a person was
# in the cohort at all is not measured. A small gap is no formal guarantee.
#
# ## Try it
#
# The same measurement, on one cohort that installs with the book.

# %%
live_cohort = load_cohort(cohort)
requested_sizes = select_by_profile(profile, smoke=[25], quick=[25, 200], full=[25, 50, 100, 200])
largest_size = len(live_cohort.y) - max(len(live_cohort.y) // 5, 4)  # leaves some new patients
live = computed(
    measure_disclosure,
    [live_cohort],
    training_sizes=sorted({min(size, largest_size) for size in requested_sizes}),
    sizes=[10, SIZE],
    min_remaining=0,
    draw_count=select_by_profile(profile, smoke=1, quick=3, full=20),
    seed=seed,
)
table(
    summarise_gaps(live.table).drop(columns="cohorts"), "Table P4", f"As Table P3. {live.caption}"
)

# %% tags=["remove-cell"]
is_met = tests.loc[SIZE, "difference"] >= -PLAN["margin"]
selection_gain = compute_paired_tests(
    (predictable[str(SIZE)] - predictable["largest weights"]).to_frame("gain")
).loc["gain"]
counts = aucs.loc[["Riaz2017", "Padron2022"]]
count_results = " and ".join(
    f"{row[str(SIZE)]:.2f} against {row[ALL]:.2f} in {name}" for name, row in counts.iterrows()
)
largest_draws = disclosure.table.query(f"patients == 200 and genes == '{SIZE}'")
cohort_gaps = largest_draws.eval("training - new").groupby(largest_draws["cohort"]).mean()
conclusion.update(
    Markdown(
        f"- **The goal of {SIZE} genes within {PLAN['margin']} of all genes is {'met' if is_met else 'missed'} on average.** "
        f"In the {len(predictable)} cohorts where all genes beat chance, the mean AUC goes from "
        f"{predictable[ALL].mean():.3f} to {predictable[str(SIZE)].mean():.3f}. The change is "
        f"{format_difference(tests.loc[SIZE])}, with its 95% confidence interval, which "
        f"{'also allows' if tests.loc[SIZE, 'difference low'] < -PLAN['margin'] else 'excludes'} a loss above "
        f"{PLAN['margin']}. Over all {len(aucs)} cohorts it is "
        f"{format_difference(overall_tests.loc[SIZE])}.\n"
        f"- **Size and selection matter little.** Ten genes give {format_difference(tests.loc[10])}, and a hundred "
        f"{format_difference(tests.loc[100])}. At {SIZE} genes, this selection differs "
        f"from simply keeping the largest weights by {format_difference(selection_gain)}.\n"
        f"- **A panel of counts needs no other gene.** With {REFERENCE_GENE_COUNT} reference genes among its {SIZE}, "
        f"its AUC against that of all genes is {count_results}. In {counts['beats chance'].sum() or 'neither'} of them do "
        "all genes beat chance, so this is a weak test.\n"
        f"- **Publish weights only from a large cohort with a clear signal.** With {SIZE} genes, the AUC in the training patients exceeds "
        f"that in new ones by {gaps.loc[(50, str(SIZE)), 'gap']:.2f} for 50 patients, and by "
        f"{gaps.loc[(200, str(SIZE)), 'gap']:.2f} for 200. With all genes, the gaps are "
        f"{gaps.loc[(50, ALL), 'gap']:.2f} and {gaps.loc[(200, ALL), 'gap']:.2f}. Size alone does not decide: at "
        f"200 patients and {SIZE} genes, the gap ranges from {cohort_gaps.min():z.2f} to {cohort_gaps.max():.2f} in "
        f"{len(cohort_gaps)} cohorts. `flowps export` therefore judges each model by its own gap."
    )
)
