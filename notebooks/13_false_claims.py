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
# # False claims and power
#
# How often does `flowps evaluate` report "better than chance" when no biology predicts the outcome?
# A valid 95% confidence interval does so in at most 2.5% of cohorts. Real tables make that hard: the
# classes can differ in batch, sequencing depth or missing values, and a patient can occur twice.

# %% tags=["parameters"]
profile = "quick"  # smoke, quick or full
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
from functools import partial

import pandas as pd

from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded, select_by_profile
from flowps.jobs import Runner
from flowps.present import say, table
from flowps.result import stack_tables
from flowps_book.false_claims import generators, verdicts

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## False claims
#
# Each cause is simulated on synthetic expression with correlated genes, and on patients and genes drawn
# from a real cohort. The outcomes are synthetic in both. These causes are visible in the data;
# [those that are not](#limits) still give false claims.

# %% tags=["experiment", "hide-input"]
batches = partial(generators.simulate_batches, rates=(0.25, 0.75))
batch_names = ["study", "cohort", "platform", "flowcell", "seq_run", "dataset", "zone", "V7"]
causes = {  # the generator, and the real cohort that supplies the expression
    "Two sites, with 20% and 80% responders": (
        partial(generators.simulate_batches, rates=(0.2, 0.8), column_names=["site"]),
        "DLBCL",
    ),
    "Two batches (25% and 75%) in a column of any name": (
        partial(batches, column_names=batch_names),
        "DLBCL",
    ),
    "Two batches as the halves of the file": (partial(batches, shuffle=False), "DLBCL"),
    "1.5 times the depth, in counts": (partial(generators.simulate_depth, ratio=1.5), "Padron2022"),
    "3 times the depth, in log TPM": (
        partial(generators.simulate_depth, ratio=3, log_tpm=True),
        "Padron2022",
    ),
    "5% and 30% of skewed values missing at random": (
        partial(generators.simulate_missing_values, fractions=(0.05, 0.3)),
        "DLBCL",
    ),
    "The lowest 5% and 20% of values missing": (
        partial(generators.simulate_detection_limit, fractions=(0.05, 0.2)),
        "DLBCL",
    ),
    "A post-treatment column among the genes": (generators.simulate_post_treatment_column, "DLBCL"),
    "Unlabelled repeat biopsies": (generators.draw_real_repeats, "GSE20181"),
    "Unlabelled repeats that share 25% of their variance": (
        partial(generators.simulate_repeats, correlation=0.25),
        "DLBCL",
    ),
    "Genes that mirror a subtype coded 1 to 4": (generators.simulate_coded_subtype, "DLBCL"),
    "Two pooled studies with unrelated signals": (generators.simulate_unrelated_studies, "DLBCL"),
    "6 against 40 patients": (partial(generators.simulate_class_sizes, sizes=(6, 40)), "DLBCL"),
    "5 against 5 patients": (partial(generators.simulate_class_sizes, sizes=(5, 5)), "DLBCL"),
}


def random_outcomes(cohorts, causes, run_counts, seed):
    """Compute `run_counts[learner]` verdicts for each cause and kind of expression."""
    real_cohorts, plans = {cohort.name: cohort for cohort in cohorts}, {}
    for cause, (generator, name) in causes.items():
        sources = {"synthetic": None} | ({"real": real_cohorts[name]} if cohorts else {})
        for expression, real in sources.items():
            for learner, run_count in run_counts.items():
                job = partial(verdicts.run_null_cohorts, generator, real, learner, seed=seed)
                plans[cause, expression, learner] = verdicts.plan_runs(job, run_count)
    tables = runner.gather(plans.values(), "Random outcomes")
    return stack_tables(dict(zip(plans, tables, strict=True)), "cause", "expression", "learner")


nulls = recorded(
    "false_claims",
    random_outcomes,
    ["DLBCL", "Padron2022", "GSE20181"],
    causes=causes,
    run_counts={"gene-score": 300, "bnb": 20},
    seed=0,
)
run_count = select_by_profile(profile, smoke=1, quick=2, full=300)
live = computed(random_outcomes, [], causes=causes, run_counts={"gene-score": run_count}, seed=seed)


# %%
def tabulate_percentages(runs):
    """Return the percentage of runs that claim, stratify, stop and cover 0.5, by cause."""
    covers = ((runs["low"] <= 0.5) & (runs["high"] >= 0.5)).astype(float).where(runs["low"].notna())
    columns = {
        "false claims": runs["claim"],
        "strata added": runs["adjusted"],
        "no estimate": runs["inseparable"] | runs["stopped"],
        "coverage": covers.mask(runs["inseparable"]),
    }
    return (
        100 * pd.DataFrame(columns).groupby([runs["cause"], runs["expression"]], sort=False).mean()
    )


percentages = tabulate_percentages(nulls.table.query("learner == 'gene-score'"))
claims, bnb_runs = percentages["false claims"], nulls.table.query("learner == 'bnb'")
above_goal = [f"{cause} ({expression})" for cause, expression in claims.index[claims > 4]]
say(
    f"**The default learner makes a false claim in {claims.min():.1f}% to {claims.max():.1f}% of a "
    f"row's cohorts**, and in {claims.mean():.1f}% overall. "
    + (
        f"The goal of at most 4% is missed for: {'; '.join(above_goal)}."
        if above_goal
        else "Every row meets the goal of at most 4%."
    )
    + f" BNB with FloWPS claims in {bnb_runs['claim'].mean():.1%} of {len(bnb_runs)} cohorts, spread "
    f"over all rows. Just computed, on synthetic expression: {live.table['claim'].sum()} false claims "
    f"in {len(live.table)} cohorts."
)
table(
    percentages,
    "Table F1",
    f"False claims. Percent of {nulls.settings['run_counts']['gene-score']} cohorts per row in which the gene score "
    "is reported as better than chance (for the subtype: as adding to the covariate); in which the "
    "confounder check added strata; in which the run stopped, or reported that the outcome cannot be "
    "separated from a technical variable; and, of those with an estimate, in which the "
    f"interval covers 0.5. {nulls.caption}",
    digits=1,
)

# %% [markdown]
# ## Safeguards
#
# | In the table | What `evaluate` does |
# |---|---|
# | A column for the site | Stratifies the folds by it, and counts only pairs within a site in the AUC |
# | Another batch column, a batch in the row order, or a difference in depth or missing values | [The confounder check](../manual/commands.md#the-confounder-check) stratifies by it, or reports that it cannot be separated from the outcome |
# | A column that is unlike the genes and predicts better than all of them | Stops |
# | Counts | Divides by the library size, and excludes genes with few reads |
# | Near-duplicate samples | Keeps them in one fold |
# | Missing values | Omits them from the gene score. Other learners get a random training value of the gene, because a mean would reveal which values were missing |
# | A numeric covariate | Fits a spline, so that a coded category is not forced onto a line |
# | Small classes, or few studies | Widens the interval |
#
# The confidence interval is the union of two. One is the t interval over the folds, corrected for their
# overlap {cite:p}`nadeau2003`. The other is the score interval of {cite:t}`newcombe2006`, which depends
# only on the class sizes and the AUC. Its variance is multiplied by 1.73 for five folds and three repeats,
# because two patients in different folds each train the model that scores the other. The interval of a
# difference is at least as wide as the change that one patient can make to an AUC.
#
# ## Power
#
# Here the classes do differ: strongly in a few genes, or weakly in many.

# %% tags=["experiment"]
signals = {  # genes of 500, and their shift in standard deviations
    "10 genes by 0.8": (10, 0.8),
    "100 genes by 0.3": (100, 0.3),
}


def planted_signals(cohorts, sample_counts, run_count, seed):
    """Compute `run_count` verdicts for each signal, cohort size and kind of expression."""
    plans = {}
    for name, signal in signals.items():
        for sample_count in sample_counts:
            for expression, real in {"synthetic": None, "real": cohorts[0]}.items():
                job = partial(verdicts.run_planted_cohorts, signal, sample_count, real, seed=seed)
                plans[name, sample_count, expression] = verdicts.plan_runs(job, run_count)
    tables = runner.gather(plans.values(), "Planted signals")
    return stack_tables(dict(zip(plans, tables, strict=True)), "signal", "patients", "expression")


planted = recorded(
    "false_claims", planted_signals, ["DLBCL"], sample_counts=[30, 80], run_count=100, seed=0
)

# %%
runs = planted.table.assign(covers=lambda t: t["true_auc"].between(t["low"], t["high"]))
titles = {
    "claim": "power",
    "claim_unadjusted": "without the confounder check",
    "covers": "coverage",
}
keys = ["signal", "patients", "expression"]
power = 100 * runs.groupby(keys, sort=False)[list(titles)].mean().rename(columns=titles)
mean = power.mean()
say(
    f"On average the gene score detects {mean['power']:.1f}% of these signals, against "
    f"{mean['without the confounder check']:.1f}% without the confounder check. Its interval covers "
    f"the true AUC in {mean['coverage']:.0f}% of cohorts."
)
table(
    power,
    "Table F2",
    f"Power. Percent of {planted.settings['run_count']} cohorts in which a synthetic signal is detected. "
    f"Coverage is of the AUC that a fit on the whole cohort has for new patients. {planted.caption}",
    digits=0,
)

# %% [markdown]
# ## Limits
#
# Some causes leave no trace that distinguishes them from biology.

# %% tags=["experiment"]
hidden_causes = {
    "Two batches with no column, in random row order": (batches, "DLBCL"),
    "A post-treatment column that is scaled like the genes": (
        partial(generators.simulate_post_treatment_column, standardise=True),
        "DLBCL",
    ),
    "Unlabelled repeats that share 15% of their variance": (
        partial(generators.simulate_repeats, correlation=0.15),
        "DLBCL",
    ),
}


def hidden_confounders(cohorts, run_count, seed):
    """Compute the gene score's verdicts for the `hidden_causes`."""
    return random_outcomes(cohorts, hidden_causes, {"gene-score": run_count}, seed)


hidden = recorded("false_claims", hidden_confounders, ["DLBCL"], run_count=100, seed=0)

# %%
table(
    tabulate_percentages(hidden.table)[["false claims"]],
    "Table F3",
    f"Hidden confounders. Percent of {hidden.settings['run_count']} cohorts per row with a false claim, for causes that "
    f"the data hardly show. {hidden.caption}",
    digits=0,
)

# %% [markdown]
# So record batches and patients in columns, and keep post-treatment measurements out of the table.
#
# - A batch that coincides with the outcome is detected only if a column is named like a batch, or if most
#   genes shift.
# - A technical difference that nearly separates the classes allows no estimate, even if biology also differs.
# - Genes that were filtered with these same outcomes before the table was saved make any result optimistic.
