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
# # Predicting new patients
#
# Does a model's cross-validated accuracy hold in another study? `flowps.fit` estimates the accuracy
# by cross-validating the whole pipeline. Here `flowps.validate` tests that model, unchanged, on new
# patients who were treated or recruited differently.

# %% tags=["parameters"]
train = "chop"  # cohort ids
test = "rchop"
learner = "gene-score"
seed = 0
jobs = -1  # processes; -1 is one per core
scheduler = None  # the address of a Dask scheduler

# %%
import numpy as np
import pandas as pd
from IPython.display import Markdown
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import flowps
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, concat_runs, recorded
from flowps.jobs import Runner
from flowps.present import say, table
from flowps.study.report import Report
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.words import format_range

validate_parameters(globals())
runner = Runner(jobs, scheduler)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## From GSE25055 to GSE25065
#
# These are the discovery and validation cohorts of one breast cancer study of taxane and
# anthracycline chemotherapy. The outcome is pathological complete response. Our copy is a third
# party's extract that was standardised across both cohorts, so their values may be more similar than
# those of two clinics would be. [Table N1](#table-n1) has the result.


# %% tags=["experiment"]
def validate_models(cohorts, models, seed):
    """Fit each model to the first cohort, and validate it on the second."""
    train_id, test_id = (cohort.name for cohort in cohorts)
    summaries = {}
    for name, options in models.items():
        model = flowps.fit(
            train_id, seed=seed, jobs=runner.jobs, scheduler=runner.scheduler, **options
        )
        validation = flowps.validate(model, test_id, subgroups="er_status")
        summary = validation.summary.set_index("measure")
        summary.loc["held_out_auc"] = model.auc
        # The model's rows precede those of its comparators.
        subgroups = validation.subgroups.query("column == 'er_status'").drop_duplicates("value")
        for status, row in subgroups.set_index("value").loc[["P", "N"]].iterrows():
            for rate in ("sensitivity", "specificity"):
                summary.loc[f"{rate}_er_{status}"] = row[
                    [rate, f"{rate}_low", f"{rate}_high"]
                ].tolist()
        summaries[name] = summary
    return pd.concat(summaries, names=["model"])


breast_cohorts = ["GSE25055", "GSE25065"]
models = {
    "gene-score": {},
    "clinical+genes": {"covariates": ["age", "er_status", "grade"]},
    "bnb": {"learner": "bnb"},
    "svm": {"learner": "svm"},
}
breast_run = recorded("validation", validate_models, breast_cohorts, models=models, seed=0)

# %% [markdown]
# ## From CHOP to R-CHOP
#
# By default, the model is fitted to lymphoma patients who received CHOP chemotherapy, and applied to
# those who also received rituximab. The outcome's horizon is three years in the first cohort and
# two in the second, where good outcomes are more common. The ranking of patients can therefore
# transfer while the probabilities are miscalibrated.

# %% tags=["experiment"]
model = flowps.fit(train, learner=learner, seed=seed, jobs=jobs, scheduler=scheduler)
validation = flowps.validate(model, test)

# %%
say(f"**Fitted to {train}.** {model.verdict} {model.describe_calls()}")

# %%
predictions = validation.predictions.set_index("sample")
table(
    predictions[["score", "probability", "call", "shifted", "outcome", "genes"]].head(5),
    "Table N2",
    f"The first predictions for {test}, with the genes that contribute most to each; just computed.",
)

# %%
say(
    f"In {test}, the [shift test](../manual/models.md#shifted-samples) flags "
    f"{format_proportion(predictions['shifted'])} samples as systematically different from the "
    "training samples. `predict` gives a flagged sample a score, but no probability or call. "
    "`validate` keeps both, so that the outcomes can test them.\n\n"
    "The rest of this section is from the `report.html` that `flowps validate` writes."
)

# %%
report = Report(validation, prefix="V")
report.show("answer")

# %%
report.show("accuracy")

# %%
report.show("probabilities")

# %% [markdown]
# ## What a reference corrects, and what it biases
#
# On another platform, `--reference` maps each gene to the model's scale by its mean and standard
# deviation in a set of reference samples. That removes any shift or rescaling of a gene. It also
# assumes that the reference has the training cohort's case mix, which cannot be checked without
# outcomes.
#
# To measure the bias, we sample references of different sizes and case mixes from the test patients,
# and score all test patients with each. The comparator uses all of them as the reference.


# %% tags=["experiment"]
def vary_reference(cohorts, columns, repeats, seed):
    """Score the second cohort with references that are small, or sampled from one subgroup."""
    train_cohort, test_cohort = cohorts
    model = flowps.fit(train_cohort.name, seed=seed, jobs=runner.jobs, scheduler=runner.scheduler)
    classifier, threshold = model.classifier(), model.get_threshold()
    X = test_cohort.expression.reindex(columns=model.genes).to_numpy()

    def predict_with_reference(rows):
        X_mapped = pd.DataFrame(model.scale.map_from_reference(X, X[rows]), columns=model.genes)
        scores = classifier.score_details(X_mapped)["flowps"].to_numpy()
        # A model that did not beat chance has no threshold, and makes no calls.
        calls = np.nan if threshold is None else (scores > threshold).astype(int)
        return scores, expit(np.polyval(model.calibration, scores)), calls

    all_rows = np.arange(len(X))
    _, full_probabilities, full_calls = predict_with_reference(all_rows)
    pools = {("All patients", size): all_rows for size in (15, 30, len(X))}
    subgroups = test_cohort.samples[columns].assign(outcome=test_cohort.y)
    for column in subgroups:
        for value, rows in subgroups.groupby(column).indices.items():
            if len(rows) >= 30:
                pools[f"Only {column} {value}", 30] = rows

    rng, results = np.random.default_rng(seed), []
    for (pool_name, size), rows in pools.items():
        for _ in range(repeats):
            scores, probabilities, calls = predict_with_reference(
                rng.choice(rows, size, replace=False)
            )
            results.append(
                {
                    "Sampled from": pool_name,
                    "Size": size,
                    "AUC": roc_auc_score(test_cohort.y, scores),
                    "Mean probability": probabilities.mean(),
                    "Probability change": np.abs(probabilities - full_probabilities).mean(),
                    "Calls changed": np.abs(calls - full_calls).mean(),
                }
            )
    return pd.DataFrame(results).groupby(["Sampled from", "Size"], sort=False).mean()


live_cohorts = [flowps.load_cohort(train), flowps.load_cohort(test)]
reference_run = recorded(
    "validation", vary_reference, breast_cohorts, columns=["er_status"], repeats=20, seed=0
)
live_reference_run = computed(vary_reference, live_cohorts, columns=[], repeats=20, seed=seed)

# %%
table(
    concat_runs([reference_run, live_reference_run], lambda rows: rows.set_index("Sampled from")),
    "Table N3",
    "The gene score with different references. Each row is the mean of "
    f"{reference_run.settings['repeats']} sampled references. The probability change is the mean "
    "absolute difference from the comparator, and the calls changed are a fraction. The AUC is not "
    "stratified by site. Outcome 1 is the good one; er_status is the oestrogen receptor status, P for "
    f"positive and N for negative. {reference_run.caption} {live_reference_run.caption}",
)

# %%
references = reference_run.table
subgroup_references = references[references["Sampled from"] != "All patients"]
smallest_reference = references.loc[references["Size"].idxmin()]
measures = breast_run.table.set_index(["measure", "model"])
external_aucs, training_aucs = measures.loc["auc"], measures.loc["held_out_auc"]
is_in_interval = external_aucs["value"].between(training_aucs["low"], training_aucs["high"])
slope_includes_one = measures.loc["calibration_slope"].eval("low < 1 < high")
intercept_includes_zero = measures.loc["calibration_intercept"].eval("low < 0 < high")
live_auc = validation.summary.set_index("measure").loc["auc"]

# %%
say(
    "In the recorded run, a reference from one subgroup gives mean probabilities from "
    f"{format_range(subgroup_references['Mean probability'])}. Even a random sample of "
    f"{smallest_reference['Size']} patients, the smallest accepted reference, changes "
    f"{smallest_reference['Calls changed']:.0%} of the calls. With a reference, `predict` therefore "
    "gives scores but withholds probabilities and calls. `validate` keeps them, because the outcomes "
    "test them."
)

# %% tags=["remove-input"]
conclusion.update(
    Markdown(
        f"- **Breast cancer.** The external AUCs range from {format_range(external_aucs['value'])}, against "
        f"{format_range(training_aucs['value'])} in cross-validation. The external AUC lies within "
        f"the cross-validated confidence interval for {format_proportion(is_in_interval)} models.\n"
        "- **Their calibration.** The confidence interval of the slope includes the ideal value of 1 for "
        f"{format_proportion(slope_includes_one)} models, and that of the intercept includes 0 for "
        f"{format_proportion(intercept_includes_zero)}. An intercept above 0 means that the probabilities "
        "are too low.\n"
        "- **Their calls depend on the oestrogen receptor (ER) status.** The sensitivity is "
        f"{format_range(measures.loc['sensitivity_er_P', 'value'])} in ER-positive patients, and "
        f"{format_range(measures.loc['sensitivity_er_N', 'value'])} in ER-negative ones, in whom "
        f"the specificity is {format_range(measures.loc['specificity_er_N', 'value'])}.\n"
        f"- **From {train} to {test}.** The AUC is {model.auc[0]:.2f} in cross-validation and "
        f"{live_auc['value']:.2f} on the new patients (95% confidence interval {live_auc['low']:.2f} to "
        f"{live_auc['high']:.2f}).\n"
        "- **A reference for another platform** can bias the calls without changing the ranking. On the "
        "breast cancer cohorts, a reference from one subgroup changes up to "
        f"{subgroup_references['Calls changed'].max():.0%} of the calls, while the AUCs differ by at most "
        f"{np.ptp(references['AUC']):.3f} ([Table N3](#table-n3))."
    )
)

# %% tags=["remove-input"]
titles = {
    "held_out_auc": "Cross-validated AUC",
    "auc": "External AUC",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "brier": "Brier score",
    "sensitivity": "Sensitivity",
    "sensitivity_er_P": "Sensitivity, ER-positive",
    "sensitivity_er_N": "Sensitivity, ER-negative",
    "specificity": "Specificity",
    "specificity_er_P": "Specificity, ER-positive",
    "specificity_er_N": "Specificity, ER-negative",
}
main_table.update(
    table(
        pd.DataFrame(
            {
                f"{name} {bound}".removesuffix(" value"): values
                for name, rows in measures.groupby("model", sort=False)
                for bound, values in rows.droplevel("model").loc[list(titles)].items()
            }
        )
        .rename(index=titles)
        .rename_axis("Measure"),
        "Table N1",
        "External validation in breast cancer, with 95% confidence intervals. The models were fitted to "
        "the first cohort; all rows but the first are from the second. The AUCs, slope, sensitivity "
        "and specificity are stratified by site. The clinical covariates are age, "
        f"oestrogen receptor status and grade. {breast_run.caption}",
    )
)
