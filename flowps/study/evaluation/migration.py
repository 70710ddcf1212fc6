"""Migrate an evaluation of stored format 1 (flowps 0.1.0) or 2 (0.2.0) to the current format.

No stored value changes. The added settings describe the methods of the release that wrote it, and
a statistic that it did not store is missing.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from flowps.notes import migrate_note

#: The built-in learners of those formats: a class name in the stored `repr`, and the description.
_LEARNERS = {
    "gene-score": ("GeneScoreClassifier", "weighted sum of all genes"),
    "svm": ("LinearSVC", "linear support vector machine"),
    "knn": ("KNeighborsRegressor", "nearest neighbours"),
    "rf": ("RandomForestClassifier", "random forest"),
    "rr": ("KernelRidge", "ridge regression"),
    "bnb": ("BernoulliNB", "Bernoulli naive Bayes"),
    "ada": ("AdaBoostClassifier", "adaptive boosting"),
    "mlp": ("MLPClassifier", "multilayer perceptron"),
    "ridge-all": ("Ridge", "ridge regression on all genes"),
    "relapse-l1": ("AllGenes", "lasso-penalised logistic regression"),
    "relapse-bagging": ("AllGenes", "bagged logistic regressions on 50 genes"),
}
#: The values of the settings that a file of any format may lack.
DEFAULT_SETTINGS: dict[str, Any] = {
    "outcome_kind": "binary",
    "time": None,
    "survival": [],
    "treatment": None,
    "subgroups": [],
    "panel_size": None,
}
_FORMAT_1_REPEAT_COUNT = 3
_INTERVAL_SUFFIXES = "", "_low", "_high"


def migrate_evaluation(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of an `Evaluation`, given those of format 1 or 2."""
    if "caveats" not in fields:
        fields = _migrate_format_1(fields)
    return _migrate_format_2(fields)


def _migrate_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    summary, settings = fields["summary"], fields["settings"]
    samples = fields["predictions"].drop_duplicates("sample", ignore_index=True)
    added_settings = {
        "genes": None,
        "normalisation": [],
        "covariates": [],
        "signatures": {},
        "site": None,
        "site_decides": False,
        "missing": False,
        "windowed": summary.query("method == 'flowps'")["learner"].tolist(),
        "folds": fields["folds"]["fold"].nunique() // _FORMAT_1_REPEAT_COUNT,
        "repeats": _FORMAT_1_REPEAT_COUNT,
        "auc_interval": "unadjusted",
    }
    differences = [
        f"vs_{row}{end}" for row in ("primary", "clinical") for end in _INTERVAL_SUFFIXES
    ]
    return fields | {
        "settings": added_settings | settings,
        "caveats": [],
        "summary": summary.assign(**dict.fromkeys(differences, np.nan), kind="model"),
        "rates": fields["rates"].assign(
            equal_classes=False, SN_low=np.nan, SN_high=np.nan, SP_low=np.nan, SP_high=np.nan
        ),
        "markers": fields["markers"].assign(direction="", effect=np.nan),
        "patients": samples[["sample", "outcome"]].assign(
            patient=samples["sample"], site="", pc1=np.nan, pc2=np.nan
        ),
        "flow": pd.DataFrame(),
        "studies": pd.DataFrame(),
    }


def _migrate_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    settings, patients = fields["settings"], fields["patients"]
    horizon = re.fullmatch(
        r"event by (\S+), event-free at \1", "{positive}, {negative}".format_map(settings)
    )
    added_settings = {
        "learner_kinds": {name: _infer_kind(name, settings) for name in settings["learners"]},
        "learner_descriptions": {
            name: _describe_learner(name, settings) for name in settings["learners"]
        },
        "named_columns": settings["covariates"],
        # These formats merged near-duplicates into the patient ids.
        "patient_count": None if settings["grouped"] else len(patients),
        "horizon": float(horizon[1]) if horizon else None,
        "censoring_weighted": False,
        "thresholds": "inner" if settings["protocol"] == "nested" else "same",
        "auc_interval": "newcombe",
        "pooled_interval": "normal",
        "clinical_model": "linear",
    }
    table_names = [
        settings["cohort"],
        *fields["flow"].get("table", ()),
        *fields["studies"].get("study", ()),
    ]
    # The verdict and the caveats name the site column without quotes.
    unquoted_names = [*table_names, settings["site"]]
    return fields | {
        "settings": added_settings | settings,
        "verdict": [migrate_note(sentence, unquoted_names) for sentence in fields["verdict"]],
        "caveats": [migrate_note(caveat, unquoted_names) for caveat in fields["caveats"]],
        "notes": [migrate_note(note, table_names) for note in fields["notes"]],
        "patients": patients.assign(near_duplicate_set=np.nan),
    }


def _infer_kind(name: str, settings: dict[str, Any]) -> str:
    if name in settings["windowed"]:
        return "windowed"
    return "pipeline" if settings["learners"][name].startswith("AllGenes") else "gene_score"


def _describe_learner(name: str, settings: dict[str, Any]) -> str:
    class_name, description = _LEARNERS.get(name, ("", ""))
    return description if class_name in settings["learners"][name] else ""
