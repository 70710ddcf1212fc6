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
# # Benchmark
#
# How long does `flowps` take, compared with glmnet, the usual choice in R? And how much faster are
# its compiled kernels than a scikit-learn loop? Both sides of each ratio were timed in one run, with
# the kernels already compiled. Ratios transfer to other machines better than seconds do.

# %% tags=["parameters"]
profile = "quick"  # full measures Tables B5 to B7 on this machine; the others show the record
seed = 0
jobs = -1  # unused: each measurement sets its own number of cores
scheduler = None  # unused

# %%
import pandas as pd
from IPython.display import Markdown

from flowps import CoreMarkers, load_cohort
from flowps.book.parameters import validate_parameters
from flowps.book.records import computed, recorded
from flowps.learners import DEFAULTS
from flowps.present import say, table
from flowps_book import benchmark
from flowps_book.placeholder import reserve_output
from flowps_book.proportions import format_proportion
from flowps_book.survival.comparison import get_glmnet_version
from flowps_book.words import apply_display_names, format_name_list

validate_parameters(globals())


def describe_machine():
    return pd.DataFrame({"hardware": [benchmark.describe_hardware()]})


machine_run = recorded("benchmark", describe_machine)

# %% [markdown]
# ## Conclusion

# %% tags=["remove-input"]
conclusion, main_table = reserve_output(), reserve_output()

# %% [markdown]
# ## Whole commands
#
# Each command starts a new process with an empty job cache, reads a synthetic CSV file, and may use
# every core. The two tools do different work:
#
# - **glmnet** runs 5-fold cross-validation three times. In each fold it selects 100 genes by a t test,
#   and tunes an elastic net by an inner cross-validation. It prints one mean AUC.
# - **`flowps evaluate`** uses the same number of folds. It validates the table, and searches for
#   near-duplicate samples. It fits each learner 45 times, 30 of them to choose thresholds, and ridge
#   regression on all genes 15 times. It reports confidence intervals, paired differences, sensitivity,
#   specificity and the genes that contribute to each score.

# %% tags=["experiment"]
evaluate = "flowps evaluate cohort.csv --out results --overwrite"
commands = {
    "glmnet": "nested_glmnet.R cohort.csv 100",
    "gene-score alone": f"{evaluate} --learner gene-score --no-report",
    "default, with report": evaluate,
    "1,000 permutations": f"{evaluate} --learner gene-score --no-report --permutations 1000",
    "evaluate() in Python": "python -c 'import flowps; flowps.evaluate(\"cohort.csv\")'",
    "fit": "flowps fit cohort.csv --out model.json --overwrite",
    "predict one patient": "flowps predict model.json patient.csv --out scores.csv --overwrite",
    "imports alone": "python -c 'import pandas, sklearn.base'",
}


def time_commands(commands, shapes, repeats, seed):
    timings = [benchmark.measure_commands(commands, *shape, seed, repeats) for shape in shapes]
    return pd.concat(timings).assign(glmnet=get_glmnet_version())


shapes = [(70, 2500), (260, 17_000), (900, 22_000)]
command_run = recorded(
    "benchmark", time_commands, commands=commands, shapes=shapes, repeats=2, seed=0
)

# %%
seconds, memory = (
    benchmark.pivot_by_size(command_run.table, column) for column in ("seconds", "peak_gb")
)
# For each ratio: its values, and our target at each size.
comparisons = {
    "time: default / glmnet": (seconds.loc["default, with report"] / seconds.loc["glmnet"], [1.2, 0.6, 0.5]),
    "time: gene-score alone / glmnet": (seconds.loc["gene-score alone"] / seconds.loc["glmnet"], [0.8, 0.45, 0.33]),
    "memory: default / glmnet": (memory.loc["default, with report"] / memory.loc["glmnet"], [1.4, 1, 1]),
    "time: 1,000 permutations / glmnet": (seconds.loc["1,000 permutations"] / seconds.loc["glmnet"], [None, 2, None]),
    "time: predict / imports alone": (seconds.loc["predict one patient"] / seconds.loc["imports alone"], [1.5] * 3),
}  # fmt: skip
ratios = pd.DataFrame({name: values for name, (values, _) in comparisons.items()}).T.rename_axis(
    "ratio"
)
targets = pd.DataFrame([target for _, target in comparisons.values()], ratios.index, ratios.columns)
is_missed = (ratios > targets).stack()
table(
    pd.concat({"measured": ratios, "target": targets}, axis=1),
    "Table B2",
    f"The ratios of Table B1, with our targets. Lower is better. {command_run.caption}",
)

# %%
say(
    f"Of the {targets.count().sum()} targets, {is_missed.sum() or 'none'} are missed.\n"
    + "".join(f"\n- {name}, at {size}" for name, size in is_missed.index[is_missed])
)

# %% [markdown]
# On the smallest table, importing pandas, scikit-learn and numba takes half of the CPU time, on one core. On
# the largest, a profile of the default gives 26% to BNB's windows, 24% to the gene score, 17% to reading
# and checking the table, 12% to the ridge baseline, 8% to imports and 7% to the markers. Each fit
# standardises the genes on its own training patients, which prevents leakage but shares no computation
# between folds.
#
# ## Survival, treatment and panels
#
# Cox glmnet is the [comparator of the survival chapter](14_survival.ipynb#the-comparison-with-cox-glmnet).
# The notebook is [the report](30_report.ipynb), run by papermill.

# %% tags=["experiment"]
survival = "flowps evaluate survival.csv --time time --event event --out results --overwrite"
feature_commands = {
    "Cox glmnet, ridge": "nested_coxnet.R survival.csv 100 0",
    "Cox glmnet, elastic net": "nested_coxnet.R survival.csv 100 0.5",
    "survival": survival,
    "survival, in Python": 'python -c \'import flowps; flowps.evaluate("survival.csv", time="time", event="event")\'',
    "survival, in the notebook": "30_report.ipynb report.ipynb -p cohort survival.csv -p time time -p event event",
    "default": evaluate,
    "default, in the notebook": "30_report.ipynb report.ipynb -p cohort cohort.csv",
    "treatment": "flowps evaluate trial.csv --treatment arm=new --out results --overwrite",
    "30-gene panel": f"{evaluate} --panel-size 30",
    "fit a 30-gene panel": "flowps fit cohort.csv --panel-size 30 --out panel.json --overwrite",
    "export the panel": "flowps export panel.json --out export --allow-disclosure --overwrite",
}


def time_features(commands, shapes, seed):
    return time_commands(commands, shapes, 1, seed)


shapes = [(110, 4000), (430, 13_000)]
feature_run = recorded("benchmark", time_features, commands=feature_commands, shapes=shapes, seed=0)

# %%
feature_seconds = benchmark.pivot_by_size(feature_run.table, "seconds")
cox_ratios = feature_seconds.filter(like="Cox glmnet", axis=0).rdiv(feature_seconds.loc["survival"])
table(
    feature_seconds,
    "Table B3",
    f"Seconds for one run of each command on a synthetic table, with glmnet {feature_run.table['glmnet'][0]}. {feature_run.caption}",
    digits=1,
)

# %% [markdown]
# ## Large cohorts


# %% tags=["experiment"]
def time_large_cohorts(command, shapes, seed):
    return time_commands({"default": command}, shapes, 1, seed)


shapes = [(500, 20_000), (1500, 20_000), (5000, 20_000)]
large_run = recorded("benchmark", time_large_cohorts, command=evaluate, shapes=shapes, seed=0)

# %%
costs = large_run.table.set_index("patients")[["genes", "seconds", "peak_gb"]]
value_counts = costs["genes"] * costs.index
table(
    costs.drop(columns="peak_gb").assign(
        **{
            "µs per value": 1e6 * costs["seconds"] / value_counts,
            "peak GB": costs["peak_gb"],
            "bytes per value": (1e9 * costs["peak_gb"] / value_counts).round().astype(int),
        }
    ),
    "Table B4",
    "The default evaluate command on synthetic tables, to the report. A cost per value that does not rise means that the cost "
    f"grows no faster than the table. {large_run.caption}",
)

# %% [markdown]
# ## Reading a table
#
# The comparator is the fastest single call of NumPy, pandas or pyarrow, which is given the file's format
# and validates nothing. flowps first detects the format and the header, and parses the cells.
# `read_cohort` then joins the labels, validates the values and searches for near-duplicate samples.


# %% tags=["experiment"]
def time_reading(shapes, seed):
    return pd.DataFrame(
        {"patients": n_samples, "genes": n_genes, "genes in": orientation}
        | benchmark.measure_reading(n_samples, n_genes, orientation, seed)
        for n_samples, n_genes in shapes
        for orientation in ("rows", "columns")
    )


shapes = [(200, 20_000), (2000, 20_000)]
reading_run = recorded("benchmark", time_reading, shapes=shapes, seed=0)
if profile == "full":
    reading_run = computed(time_reading, shapes=shapes, seed=seed)

# %%
readings = reading_run.table.set_index(["patients", "genes in"])
reading_ratios = pd.DataFrame(
    {
        "parsing / library": readings["parsing_seconds"] / readings["library_seconds"],
        "read_cohort / library": readings["read_cohort_seconds"] / readings["library_seconds"],
    }
)
table(
    readings[["genes", "library", "library_seconds"]]
    .rename(columns={"library_seconds": "library (s)"})
    .join(reading_ratios),
    "Table B5",
    f"Reading a synthetic CSV file. {reading_run.caption}",
)

# %%
say(
    "Our target is at most twice the library's time. Parsing meets it on "
    f"{format_proportion(reading_ratios['parsing / library'] <= 2)} files, and the whole of "
    f"`read_cohort` on {format_proportion(reading_ratios['read_cohort / library'] <= 2)}."
)

# %% [markdown]
# ## The kernels
#
# A *lattice* holds every patient's leave-one-out score at every m and k. The comparator is a loop
# with one scaler and one scikit-learn fit for each patient, m and k. It is timed on 200 random cells
# and extrapolated. The kernels compute the whole lattice, with m from 0 to N/4 and every k from 32, at
# scikit-learn's default settings and on one core.

# %% tags=["experiment"]
target_speedups = {
    "bnb": 5000,
    "knn": 2000,
    "ada": 1500,
    "rf": 1000,
    "rr": 1000,
    "svm": 300,
    "mlp": 150,
}


def time_kernels(cohorts, seed):
    datasets = {"synthetic": benchmark.make_synthetic_data(100, 15, seed)}
    datasets |= {c.name: (CoreMarkers().fit_transform(c.X, c.y)[:, :15], c.y) for c in cohorts}
    rows = [
        (learner, data, *X.shape, *benchmark.time_lattice(X, y, DEFAULTS[learner], seed))
        for learner in target_speedups
        for data, (X, y) in datasets.items()
    ]
    return pd.DataFrame(rows, columns=["learner", "data", "patients", "genes", "loop", "kernel"])


def time_two_cores(seed):
    rows = benchmark.time_parallel_lattice(DEFAULTS["rf"], seed)
    return pd.DataFrame(rows, columns=["call", "one core", "two cores", "identical"])


kernel_run = recorded("benchmark", time_kernels, ["AML_Bull"], seed=0)
parallel_run = recorded("benchmark", time_two_cores, seed=0)
if profile == "full":
    kernel_run = computed(time_kernels, [load_cohort("AML_Bull")], seed=seed)
    parallel_run = computed(time_two_cores, seed=seed)

# %%
speedups = kernel_run.table.assign(
    speedup=lambda rows: (rows["loop"] / rows["kernel"]).round().astype(int),
    target=lambda rows: rows["learner"].map(target_speedups),
)
table(
    apply_display_names(speedups.set_index(["learner", "data"])).rename(
        columns={"loop": "loop (s)", "kernel": "kernel (s)"}
    ),
    "Table B6",
    f"The time for one lattice. {kernel_run.caption}",
)

# %%
say(
    "Learners below their target speedup: "
    f"{format_name_list(speedups.query('speedup < target')['learner'].unique())}."
)

# %% [markdown]
# Part of each speedup comes from fitting each distinct window once, because many values of m keep the
# same genes. The random forest grows only the branch that contains the query, so it is slower when
# feature importances are requested. The perceptron benefits most from wide vector instructions, so its
# speedup depends on the processor; the record's has AVX2, and no AVX-512.

# %%
table(
    parallel_run.table.set_index("call").assign(
        speedup=lambda rows: rows["one core"] / rows["two cores"]
    ),
    "Table B7",
    "One core against two, in seconds, for a random forest's lattice of 100 synthetic patients. "
    f"{parallel_run.caption}",
)

# %% tags=["remove-input"]
conclusion.update(
    Markdown(
        f"The commands were {command_run.label}, on {machine_run.table['hardware'][0]}. To "
        "measure your own, run `flowps record benchmark` while it is idle, "
        "with R and its packages glmnet and data.table.\n\n"
        "- **`flowps evaluate`**, with its defaults and its report, takes "
        f"{ratios.loc['time: default / glmnet'].min():.1f} to "
        f"{ratios.loc['time: default / glmnet'].max():.1f} times as long as glmnet. The commands meet "
        f"{targets.count().sum() - is_missed.sum()} of our {targets.count().sum()} targets for time and "
        "memory ([Table B2](#table-b2)).\n"
        f"- **A survival outcome** takes {cox_ratios.min(axis=None):.2f} to {cox_ratios.max(axis=None):.2f} times as long as Cox glmnet; "
        f"our target of 0.25 is met in {format_proportion(cox_ratios <= 0.25)} comparisons ([Table B3](#table-b3)).\n"
        f"- **The kernels** are {speedups['speedup'].min():,} to {speedups['speedup'].max():,} times as "
        f"fast as a scikit-learn loop ([Table B6](#table-b6), {kernel_run.source})."
    )
)

# %% tags=["remove-input"]
main_table.update(
    table(
        pd.concat({"seconds": seconds, "peak GB": memory}, axis=1),
        "Table B1",
        "Time and memory of whole commands, on synthetic tables of patients × genes. The time is the "
        f"minimum of {command_run.settings['repeats']} runs, and the memory includes all worker processes. "
        f"glmnet has version {command_run.table['glmnet'][0]}. {command_run.caption}",
        digits=1,
    )
)
