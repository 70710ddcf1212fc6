"""`flowps.evaluate`: estimate how well a cohort's outcome can be predicted."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from flowps.jobs import Runner
from flowps.learners import BASELINE, NAMED
from flowps.notes import Note
from flowps.result import Result
from flowps.study.analyses import AnalysisOptions, Design, describe_sample_size
from flowps.study.dataset.load import read_study
from flowps.study.dataset.signatures import match_signatures, read_signatures
from flowps.study.evaluation import comparators, controls, explanations, provenance, tables, verdict
from flowps.study.evaluation.analysis import analyse_scores, read_experiment_design
from flowps.study.evaluation.clinical import CLINICAL, COMBINED
from flowps.study.evaluation.comparators import SITE
from flowps.study.evaluation.cross_study import tabulate_studies
from flowps.study.evaluation.experiment import Experiment
from flowps.study.evaluation.panel_curve import plan_panel_curve
from flowps.study.evaluation.patients import build_patient_table
from flowps.study.evaluation.result import Evaluation
from flowps.study.evaluation.scoring import plan_held_out_scores
from flowps.study.evaluation.settings import (
    get_default_learners,
    make_trial,
    resolve_learners,
    validate_count,
)
from flowps.study.report.characteristics import summarise_characteristics
from flowps.study.report.outcome import describe_outcomes

_COMPARATOR_KINDS = {BASELINE: "baseline", CLINICAL: "clinical", COMBINED: "clinical", SITE: "site"}


def evaluate(
    table: Any,
    *,
    learners: Any = None,
    covariates: str | Sequence[str] | None = None,
    signatures: Any = None,
    survival: str | Sequence[str] | None = None,
    treatment: str | None = None,
    subgroups: str | Sequence[str] | None = None,
    panel_size: int | None = None,
    biological: str | Sequence[str] = (),
    protocol: str = "nested",
    markers: int | str | None = None,
    m: Sequence[int] | None = None,
    k: Sequence[int] | None = None,
    confidence: float | None = None,
    permutations: int = 0,
    seed: int = 0,
    jobs: int = -1,
    scheduler: str | None = None,
    **reading: Any,
) -> Evaluation:
    """Cross-validate learners, plain and with FloWPS, against ridge regression on all genes.

    Parameters
    ----------
    table : path, cohort id or DataFrame, or a list of them
        Several tables are pooled, and held out one at a time.
    learners : list or dict of names and scikit-learn estimators, optional
        By default ``gene-score`` and ``bnb``; under the paper's protocols ``bnb``, ``svm`` and
        ``rr``. An estimator is fitted in windows of the core markers, unless it is wrapped in
        `flowps.protocols.AllGenes`. The first that is not wrapped is the primary result. A survival
        outcome takes ``gene-score`` (the default), ``ridge-all`` and wrapped survival estimators.
    covariates : list of str, optional
        Clinical columns, which are scored alone and together with the primary result.
    signatures : dict, str or list of str, optional
        Known signatures to compare with: ``{"name": ["GENE", "-GENE"]}``, ``"NAME=GENE,-GENE"``,
        a file, ``"interferon-gamma"``, ``"cytolytic-activity"`` or ``"proliferation"``. A minus
        marks a gene that is lower in the positive class.
    survival : str or list of str, optional
        Endpoints as ``"TIME,EVENT"``, by which each held-out score is also judged.
    treatment : str, optional
        ``"COLUMN=ARM"`` names the experimental arm; all others are the control. Each learner then
        also learns a score of benefit, whose interaction with the arm is tested.
    subgroups : str or list of str, optional
        Columns within whose values the accuracy is estimated, besides the categorical covariates.
    panel_size : int, optional
        The number of genes of the gene score, which are selected in each training fold.
    biological : str or list of str, optional
        Columns or other candidates that the confounder check must treat as biological.
    protocol : {"nested", "described", "published"}, default="nested"
        Only ``nested`` estimates the accuracy for new patients.
    markers : int or "all", optional
        The number of top-ranked genes whose intersection over folds is the core markers; 30 by
        default. This and the next three need a windowed learner.
    m : sequence of int, optional
        Every value of m, such as ``range(1, 14)``, in place of the protocol's.
    k : sequence of int, optional
        Every value of k, in place of the protocol's.
    confidence : float, optional
        A cell is accountable if its AUC exceeds this fraction of the best; 0.9 by default.
    permutations : int, default=0
        The number of permutations of the outcome for the primary result's p-value.
    seed : int, default=0
        Seeds the folds, permutations and learners.
    jobs : int, default=-1
        The number of cores; -1 is all.
    scheduler : str, optional
        The address of a Dask scheduler to run on.
    **reading
        How to read the tables: ``labels``, ``outcome``, ``groups``, ``site``, ``time``, ``event``,
        ``horizon`` and the other options of `flowps.cohorts.read.read_cohort`.
    """
    learners = get_default_learners(protocol, reading) if learners is None else learners
    learners = resolve_learners(learners, panel_size)
    options = AnalysisOptions.parse(survival, treatment, subgroups)
    gene_sets = read_signatures(signatures, taken=[*learners, *_COMPARATOR_KINDS])
    permutations = validate_count(permutations, "--permutations")
    if protocol == "published" and markers == "all" and reading.get("log") is None:
        reading["log"] = False  # as in the authors' program, which takes its values as given

    data = read_study(
        table,
        covariates,
        biological=biological,
        adjust_confounders=protocol == "nested",
        clinical_columns=options.columns,
        exempt_columns=options.exempt_columns,
        **reading,
    )
    trial = make_trial(data.cohort, learners, protocol, markers, m, k, confidence, seed)
    experiment = Experiment(data, trial, learners, Runner(jobs, scheduler))
    notes = [*data.notes, *describe_outcomes(data.readings), *_describe_protocol(experiment)]
    design = read_experiment_design(experiment, options, notes)
    signs = match_signatures(
        gene_sets, data.cohort.expression.columns, notes, data.readings[0].current_symbols
    )

    results = cross_validate(experiment)
    results |= _score_comparators(experiment, results, signs)
    analyses = analyse_scores(experiment, design, results, list(signs))
    result_tables = _tabulate_results(experiment, design, results) | analyses.tables
    result_tables |= _explain_results(experiment, results)
    better_than_chance, sentences = _state_verdict(experiment, results, result_tables, permutations)
    settings = {
        **provenance.record_data_settings(data, design, reading),
        **provenance.record_method_settings(experiment),
        "signatures": {name: gene_sets[name] for name in signs},
        "permutations": permutations,
        "panel_size": panel_size and int(panel_size),
    }
    return Evaluation(
        verdict=[*sentences, *analyses.verdict, verdict.RESEARCH_ONLY],
        better_than_chance=better_than_chance,
        caveats=[*verdict.list_caveats(data, experiment.nested_trial), *analyses.caveats],
        notes=[*notes],
        settings=settings,
        inputs=provenance.list_input_paths(
            table, reading.get("labels"), reading.get("gene_map"), signatures
        ),
        **tables.label_tables(result_tables, experiment, settings),
    )


def _describe_protocol(experiment: Experiment) -> list[Note]:
    protocol = experiment.trial.protocol
    message = (
        t"The {protocol.name} protocol applies to windowed learners. Models on all genes were "
        t"cross-validated under the nested protocol, and are not compared with them."
    )
    return [] if protocol.folds else [Note("mixed_protocols", message)]


def cross_validate(experiment: Experiment) -> dict[str, Result]:
    """Compute the held-out scores of the requested learners and the baseline."""
    data, learners, windowed = experiment.data, experiment.learners, experiment.windowed_learners
    on_all_genes = {name: learners[name] for name in learners if name not in windowed}
    windowed_trial = experiment.trial
    if windowed_trial.protocol.folds and experiment.primary not in windowed:
        # Only the primary learner's inner scores serve for more than thresholds.
        windowed_trial = windowed_trial.replace_protocol(tau="inner_subset")
    plans = [
        plan_held_out_scores(data, experiment.nested_trial, on_all_genes),
        plan_held_out_scores(data, windowed_trial, windowed),
    ]
    if BASELINE not in learners:  # it is compared by AUC alone; thresholds would triple its fits
        without_thresholds = experiment.nested_trial.replace_protocol(tau=None)
        plans.append(plan_held_out_scores(data, without_thresholds, {BASELINE: NAMED[BASELINE]}))
    results = ChainMap(*experiment.run_plans(plans, "Cross-validating"))
    return {name: results[name] for name in [*learners, BASELINE]}


def _score_comparators(
    experiment: Experiment, results: Mapping[str, Result], signs: Mapping[str, pd.Series]
) -> dict[str, Result]:
    """Score the covariates, the signatures (given by their genes' `signs`) and the sites."""
    data, trial, splits = experiment.data, experiment.nested_trial, experiment.nested_splits
    scored: dict[str, Result] = {}
    if not data.covariates.empty:
        primary = results[experiment.primary], experiment.primary_method
        scored |= comparators.score_clinical_models(trial, splits, data.covariates, *primary)
    for name, gene_signs in signs.items():
        signed_values = (data.cohort.expression[gene_signs.index] * gene_signs).to_numpy()
        scored[name] = comparators.score_signature(signed_values, splits, results[BASELINE])
    if trial.sites is not None:
        scored[SITE] = comparators.score_sites(trial)
    return scored


def _tabulate_results(
    experiment: Experiment, design: Design, results: Mapping[str, Result]
) -> dict[str, pd.DataFrame]:
    """Build the tables that need no further fit."""
    data, cohort, learners = experiment.data, experiment.data.cohort, experiment.learners
    primary, method = results[experiment.primary], experiment.primary_method
    kinds = dict.fromkeys(results, "signature") | _COMPARATOR_KINDS
    kinds |= {name: "model" for name in learners if name != BASELINE}
    scored = [name for name in results if kinds[name] != "site"]
    folds = tables.tabulate_folds({name: results[name] for name in scored}, cohort)
    predicted = [name for name in scored if name in learners or name != BASELINE]
    studies = data.studies
    return {
        "summary": tables.tabulate_summary(results, kinds, (experiment.primary, method)),
        "predictions": tables.tabulate_predictions(folds, predicted, cohort, studies),
        "study_summary": tables.tabulate_study_summary(
            results, kinds, (experiment.primary, method), studies
        ),
        "folds": folds,
        "rates": tables.tabulate_rates({name: results[name] for name in learners}),
        "confounders": data.confounders.tabulate_stratified_aucs(primary, method),
        "characteristics": summarise_characteristics(
            cohort, list(dict.fromkeys([*data.covariates, *design.baseline_columns]))
        ),
        "flow": tables.tabulate_flow(data.readings),
        "studies": pd.DataFrame()
        if studies is None
        else tabulate_studies(primary, method, studies),
    }


def _explain_results(
    experiment: Experiment, results: Mapping[str, Result]
) -> dict[str, pd.DataFrame]:
    """Build the tables that need further fits: top genes, AUC(m, k), transfer and panels."""
    cohort = experiment.data.cohort
    top_genes = explanations.get_top_genes(experiment, results[experiment.primary])
    plans = [
        controls.plan_auc_map(experiment, results),
        explanations.plan_explanations(experiment, top_genes),
        controls.plan_transfer(experiment),
        plan_panel_curve(experiment, results),
    ]
    auc_map, sample_genes, transfer, panel_curve = experiment.run_plans(plans, "Explaining")
    return {
        "markers": tables.tabulate_markers(top_genes, cohort),
        "patients": build_patient_table(cohort).join(sample_genes),
        "auc_map": auc_map,
        "transfer": transfer,
        "panel_curve": panel_curve.iloc[:0]
        if experiment.data.confounders.is_inseparable
        else panel_curve,
    }


def _state_verdict(
    experiment: Experiment,
    results: Mapping[str, Result],
    result_tables: Mapping[str, pd.DataFrame],
    permutation_count: int,
) -> tuple[bool, list[str]]:
    """Return whether the primary result is better than chance, and the verdict's sentences.

    If there are permutations, their p-value is also entered in the summary table.
    """
    data, trial, name = experiment.data, experiment.trial, experiment.primary
    summary, interval = result_tables["summary"], results[name].interval(experiment.primary_method)
    title = experiment.adapters[name].format_name(name)
    better_than_chance, sentence = verdict.state_accuracy(title, interval, data, trial)
    if data.confounders.is_inseparable or np.isnan(interval[0]):
        return False, [sentence]
    sentences: list[str] = [sentence]
    is_survival = trial.times is not None
    if data.pooled:
        sentences += verdict.describe_heterogeneity(
            result_tables["studies"], interval[1], is_survival=is_survival
        )
    is_optimistic = bool(verdict.describe_leakage(trial, data.cohort))
    sentences += verdict.describe_comparisons(summary, is_optimistic, is_survival=is_survival)
    if data.pooled:
        sentences.append(verdict.describe_pooled_differences(data.cohort))
    if permutation_count:
        p, null_auc = controls.run_permutation_test(experiment, results[name], permutation_count)
        summary.loc[summary["primary"], "p_permutation"] = p
        sentences.append(verdict.describe_permutations(permutation_count, p, null_auc, data.cohort))
    if not is_optimistic:
        sentences += describe_sample_size(interval, data.cohort)
    return better_than_chance, sentences
