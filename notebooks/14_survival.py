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
# # Survival and treatment benefit
#
# Does expression predict how long a patient survives? And can it tell which of two treatments will
# help a patient more? The second question is the paper's purpose, but a cohort with one treatment
# cannot answer it: there, a marker of benefit looks the same as a marker of prognosis.

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
survival_cohorts = None  # cohort ids; by default the embedded ones, except vdv
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from IPython.display import Markdown
from statsmodels.stats.multitest import multipletests

from flowps import GeneScoreSurvival, evaluate
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.cohorts import EMBEDDED
from flowps.jobs import Runner
from flowps.learners.cox import RidgeCox
from flowps.metrics import compute_mean_interval
from flowps.present import figure, table
from flowps.protocols import NESTED, AllGenes, Trial
from flowps.result import stack_tables
from flowps_book.false_claims.verdicts import plan_runs
from flowps_book.paired import compute_paired_tests, describe_effect, format_difference
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.survival import PLAN, batches, comparison, false_claims, trials
from flowps_book.survival.candidates import CANDIDATES
from flowps_book.survival.comparison import compute_coxnet_c_index, get_glmnet_version
from flowps_book.survival.figures import plot_kaplan_meier

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion = reserve_output()

# %% [markdown]
# ## Survival as the outcome
#
# The other chapters cut survival at a horizon, and drop the patients who were censored before it.
# `GeneScoreSurvival` uses every patient. It fits the [gene score](11_response.ipynb) to Gehan's score: the
# fraction of patients known to outlive a patient, minus the fraction that the patient is known to
# outlive. The measure is Harrell's C-index, the fraction of such ordered pairs that a risk score ranks
# correctly; 0.5 is chance. The baseline is a ridge Cox model on all genes.

# %% tags=["experiment"]
models = {"gene score": GeneScoreSurvival(), "ridge Cox": AllGenes(RidgeCox())}


def score_models(cohorts, models, seed):
    """Cross-validate `models` on each cohort, and return each C-index with its interval."""
    protocol = replace(NESTED, tau=None)
    plans = [Trial(c.X, c.y, protocol, seed=seed, times=c.times).plan(models) for c in cohorts]
    rows = [
        (cohort.name, len(cohort.y), cohort.y.sum(), name, *result.interval(result.methods[-1]))
        for cohort, results in zip(cohorts, runner.gather(plans, threads=True), strict=True)
        for name, result in results.items()
    ]
    columns = ["cohort", "patients", "events", "model", "c_index", "low", "high"]
    return pd.DataFrame(rows, columns=columns)


default_ids = [name for name in EMBEDDED if name != "vdv"]  # its patients are in DBCD
cohort_ids = survival_cohorts or select_by_profile(
    profile, smoke=["vdv"], quick=default_ids, full=default_ids
)
live = computed(
    score_models, comparison.load_survival_cohorts(cohort_ids), models=models, seed=seed
)

# %%
table(
    comparison.pivot_c_indices(live.table),
    "Table K1",
    "Each cohort. The held-out C-index of each model, with its 95% confidence interval, from 5 folds drawn 3 times. "
    f"{live.caption}",
)

# %% [markdown]
# `evaluate` runs the same cross-validation with all its safeguards, and divides the patients into risk
# groups. From the shell, this is `flowps evaluate chop --time time --event event`.

# %%
example = cohort_ids[0]
time_column, event_column = comparison.get_endpoint_columns(example)
evaluation = evaluate(
    example, time=time_column, event=event_column, seed=seed, jobs=jobs, scheduler=scheduler
)
hazard = evaluation.survival.iloc[0]
figure(
    plot_kaplan_meier(
        evaluation.kaplan_meier.query("learner == 'gene-score'"),
        EMBEDDED.get(example, {}).get("unit", time_column),
    ),
    "Figure K1",
    f"Kaplan-Meier curves of {example} by held-out gene score, with 95% confidence bands. Each fold's "
    "cut-off is the median cross-validated score of its training patients. The hazard ratio per standard "
    f"deviation is {hazard['hazard_ratio']:.2f} ({hazard['low']:.2f} to {hazard['high']:.2f}). Just computed.",
    alt="Kaplan-Meier curves of patients with high and low risk scores, with the numbers at risk.",
)

# %% [markdown]
# ## The comparison with Cox glmnet
#
# The plan in `data/survival_plan.toml` was committed first. It divides 27 cohorts in two: the target of
# the score was selected on one half, and compared with glmnet on the other. glmnet selects 100 genes in
# each training fold, and tunes its penalty by an inner cross-validation.


# %% tags=["experiment"]
def score_coxnet(cohorts, gene_count, alphas):
    """Compute the C-index of R's nested Cox glmnet, for each cohort and mixing parameter."""
    jobs = [
        partial(compute_coxnet_c_index, cohort, gene_count, alpha)
        for cohort in cohorts
        for alpha in alphas.values()
    ]
    index = pd.MultiIndex.from_product(
        [[c.name for c in cohorts], alphas], names=["cohort", "model"]
    )
    c_indices = list(runner.map(jobs, "Cox glmnet", threads=True))
    return pd.DataFrame({"c_index": c_indices, "glmnet": get_glmnet_version()}, index)


load_selection_cohorts, load_test_cohorts = (
    partial(comparison.load_survival_cohorts, PLAN[role]) for role in ("selection", "test")
)
coxnet = recorded("survival", score_coxnet, load_test_cohorts, **PLAN["glmnet"])
tested = recorded("survival", score_models, load_test_cohorts, models=models, seed=0)

# %%
c_indices = pd.concat([tested.table, coxnet.table]).pivot_table(
    "c_index", "cohort", "model", sort=False
)
means = pd.DataFrame(
    [compute_mean_interval(column) for _, column in c_indices.items()],
    c_indices.columns,
    ["C-index", "C-index low", "C-index high"],
)
tests = compute_paired_tests(
    c_indices.drop(columns="gene score").rsub(c_indices["gene score"], axis=0), holm=False
)
table(
    means.join(tests).rename(
        {
            "ridge Cox": "ridge Cox, all genes",
            **{name: f"glmnet, {name}" for name in PLAN["glmnet"]["alphas"]},
        }
    ),
    "Table K2",
    f"Against glmnet. The mean C-index of the {len(c_indices)} test cohorts, and the gene score's paired difference from each "
    "model, with 95% t intervals across cohorts. glmnet "
    f"{coxnet.table['glmnet'][0]} drew its own folds. The download has each cohort. {tested.caption}",
    digits=3,
    signed=["difference"],
    download=c_indices,
)


# %% tags=["experiment"]
def score_candidates(cohorts, seed):
    """Cross-validate the plan's candidates."""
    return score_models(cohorts, CANDIDATES, seed)


candidates = recorded("survival", score_candidates, load_selection_cohorts, seed=0)

# %%
table(
    pd.DataFrame({"description": PLAN["candidates"]})
    .join(candidates.table.groupby("model")["c_index"].mean().rename("mean C-index"))
    .rename_axis("candidate"),
    "Table K3",
    f"Candidates. Their mean C-index on the selection cohorts. {PLAN['selected']} were selected; "
    f"the plan lists our deviations from it. {candidates.caption}",
    digits=3,
)

# %% [markdown]
# ## False claims
#
# Here the expression is real, but the survival times are synthetic and independent of every gene, or
# depend only on a confounder.


# %% tags=["experiment"]
def random_times(cohorts, run_count, seed):
    """Compute the verdict of `evaluate` on `run_count` cohorts of each null design."""
    plans = {
        design: plan_runs(partial(batches.run_null_design, design, *cohorts, seed=seed), run_count)
        for design in false_claims.NULL_DESIGNS
    }
    return stack_tables(dict(zip(plans, runner.gather(plans.values()), strict=True)), "design")


nulls = recorded("survival", random_times, ["DLBCL"], run_count=200, seed=0)

# %%
runs = nulls.table.assign(no_estimate=lambda rows: rows["inseparable"] | rows["stopped"])
titles = {"claim": "false claims", "adjusted": "strata added", "no_estimate": "no estimate"}
claims = 100 * runs.groupby("design", sort=False)[list(titles)].mean().rename(columns=titles)
table(
    claims,
    "Table K4",
    f"False claims. Percent of {nulls.settings['run_count']} cohorts per row in which the gene score is reported as better than "
    "chance (for the subtype: as adding to the covariate), in which the confounder check added strata, "
    f"and in which it allowed no estimate. {nulls.caption}",
    digits=1,
)

# %% [markdown]
# ## Predictive or prognostic
#
# A *prognostic* marker predicts the outcome under either treatment. A *predictive* marker predicts the
# difference between the treatments. `--treatment COLUMN=ARM` learns a score of that difference in each
# training fold, and tests its interaction with the arm on the held-out patients. The training target is
# high for a patient who did well in the experimental arm or badly in the control arm, so a purely
# prognostic gene is uncorrelated with it.


# %% tags=["experiment"]
def synthetic_trials(scenarios, run_count):
    """Test the interaction in `run_count` synthetic trials of each scenario and kind of outcome."""
    plans = {
        (scenario, kind): plan_runs(partial(batches.run_trials, scenario, kind), run_count)
        for scenario in scenarios
        for kind in trials.OUTCOME_KINDS
    }
    tables = dict(zip(plans, runner.gather(plans.values()), strict=True))
    return stack_tables(tables, "scenario", "outcome")


simulated = recorded("survival", synthetic_trials, scenarios=trials.SCENARIOS, run_count=200)

# %%
runs = simulated.table.assign(significant=lambda rows: rows["p"] < 0.05)
titles = {"significant": "interaction significant", "predictive": "called predictive"}
rates = 100 * runs.groupby(["scenario", "outcome"], sort=False)[list(titles)].mean()
table(
    rates.rename(columns=titles),
    "Table K5",
    f"Synthetic trials. Percent of {simulated.settings['run_count']} synthetic trials of {trials.PATIENT_COUNT} patients in which the gene score's interaction "
    "has p < 0.05, and in which it also has the direction of benefit. One marker drives "
    f"{trials.MARKER_GENE_COUNT} of {trials.GENE_COUNT} genes. A standard deviation of it multiplies the treatment's odds ratio by "
    f"{np.exp(trials.SCENARIOS['moderate benefit'].benefit):.1f} (moderate) or {np.exp(trials.SCENARIOS['strong benefit'].benefit):.1f} (strong), "
    f"and divides its hazard ratio by the square root of that. {simulated.caption}",
    digits=1,
)

# %% [markdown]
# ### Three randomised trials
#
# Braun2020 compares nivolumab with everolimus in kidney cancer. In breast cancer, GSE41998 compares
# ixabepilone with paclitaxel, and GSE20271 compares chemotherapy with and without paclitaxel. The
# paper's method is represented by BNB with FloWPS, which needs two classes.

# %% tags=["experiment"]
experimental_arms = {"Braun2020": "NIVOLUMAB", "GSE41998": "AC->ixabepilone", "GSE20271": "T/FAC"}


def randomised_trials(cohorts, arms, seed):
    """Test for a marker of benefit on each endpoint that the plan gives each trial."""
    tables = {
        (trial["cohort"], endpoint): comparison.evaluate_trial(
            trial["cohort"], endpoint, arms[trial["cohort"]], seed=seed, jobs=jobs
        ).interaction.drop(columns="endpoint")
        for trial in PLAN["trials"]
        for endpoint in trial["endpoints"]
    }
    return stack_tables(tables, "trial", "endpoint")


real_trials = recorded(
    "survival",
    randomised_trials,
    ["Braun2020", "GSE41998", "GSE20271"],
    arms=experimental_arms,
    seed=0,
)

# %%
rows = real_trials.table.replace(
    {"learner": {"gene-score": "gene score", "bnb": "BNB with FloWPS"}}
)
interactions = rows[["trial", "endpoint", "learner", "patients"]].assign(
    **{f"ratio{suffix}": np.exp(rows[column]) for suffix, column in [("", "estimate"), (" low", "low"), (" high", "high")]},
    p=rows["p"],
    **{"p (Holm)": multipletests(rows["p"], method="holm")[1]},
)  # fmt: skip
is_found = rows["predictive"] & (interactions["p (Holm)"] < 0.05)
table(
    interactions.set_index(["trial", "endpoint", "learner"]),
    "Table K6",
    "Randomised trials. The factor by which one standard deviation of the held-out score multiplies the treatment's odds ratio "
    "of response, or its hazard ratio, with a 95% confidence interval. A marker of benefit would be above 1 "
    f"for response, and below 1 for survival. {real_trials.caption}",
)

# %% tags=["remove-input"]
glmnet_tests = tests.loc[list(PLAN["glmnet"]["alphas"])]
null_rates = rates.query("not scenario.str.contains('benefit')")
power = rates.loc["strong benefit", "predictive"]
found_names = rows.loc[is_found, ["learner", "trial", "endpoint"]].itertuples(index=False)
conclusion.update(
    Markdown(
        "These figures are recorded; parentheses hold 95% confidence intervals.\n\n"
        f"- **Survival.** On {len(c_indices)} test cohorts, the gene score's mean C-index is "
        "{:.3f} ({:.3f} to {:.3f}). ".format(*means.loc["gene score"])
        + " ".join(
            f"Against glmnet's {name} the difference is {format_difference(test)}: {describe_effect(test)}."
            for name, test in glmnet_tests.iterrows()
        )
        + f" Against our ridge Cox model on all genes it is {format_difference(tests.loc['ridge Cox'])}."
        + f" Our goal, a mean lead of {PLAN['goal']} over both glmnet models, is "
        f"{'met' if (glmnet_tests['difference'] >= PLAN['goal']).all() else 'missed'} ([Table K2](#table-k2)).\n"
        f"- **False claims** on random survival times occur in {claims['false claims'].min():.1f}% to "
        f"{claims['false claims'].max():.1f}% of cohorts. Our goal of at most 4% is met in "
        f"{format_proportion(claims['false claims'] <= 4)} designs ([Table K4](#table-k4)).\n"
        f"- **The test of benefit** calls a score predictive in at most {null_rates['predictive'].max():.1f}% of synthetic "
        f"trials that have no marker of benefit. It finds a strong marker in {power['response']:.1f}% for response "
        f"and {power['survival']:.1f}% for survival ([Table K5](#table-k5)).\n"
        f"- **In three randomised trials**, a marker of benefit is found in {format_proportion(is_found)} tests"
        + "".join("; {} in {}, for {}".format(*names) for names in found_names)
        + f" ([Table K6](#table-k6)). With {rows['patients'].min()} to {rows['patients'].max()} patients, they are "
        "smaller than the synthetic trials, so a moderate marker would often be missed."
    )
)
