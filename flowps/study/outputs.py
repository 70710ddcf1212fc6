"""The names of the files that commands write, so that they can be checked before any work."""

EVALUATION_CSVS = ("summary", "predictions", "folds", "rates", "markers", "auc_map", "confounders")
#: The tables of `flowps.study.analyses`. Those in `ANALYSIS_CSVS` are written if they have rows.
ANALYSIS_CSVS = ("survival", "interaction", "treatment_effects", "subgroups")
ANALYSIS_TABLES = (*ANALYSIS_CSVS, "kaplan_meier", "treatment_curves")
OPTIONAL_EVALUATION_CSVS = (*ANALYSIS_CSVS, "panel_curve", "study_summary")

EVALUATION_FILES = (
    *("evaluation.json", "report.html"),
    *(f"{name}.csv" for name in (*EVALUATION_CSVS, *OPTIONAL_EVALUATION_CSVS)),
)
VALIDATION_FILES = (
    *("summary.csv", "predictions.csv", "report.html"),
    *(f"{name}.csv" for name in ANALYSIS_CSVS),
)
