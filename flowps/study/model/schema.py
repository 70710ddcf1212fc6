"""The fields of a fitted model. Their names are the keys of the model file, and must not change."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike
from scipy.special import expit

from flowps.errors import InputError
from flowps.study.evaluation.clinical import ClinicalModel
from flowps.study.model.baseline_hazard import BaselineHazard
from flowps.study.model.sample_digests import SampleDigests
from flowps.study.model.scale import NonNegative, Number, Positive, Scale, ScoreSpread
from flowps.study.model.scorers import AnyScorer, Count
from flowps.study.model.shift import ShiftDetector

#: The key of the threshold that weights the two classes equally.
DEFAULT_BALANCE = "default"
Fraction = Annotated[float, Meta(ge=0, le=1)]
Size = Annotated[int, Meta(ge=1)]
_RISK_GROUPS = "low risk", "high risk"


class Rates(Struct, frozen=True, forbid_unknown_fields=True):
    """A threshold's held-out rates, each with the limits of its 95% confidence interval."""

    sensitivity: tuple[Fraction, Fraction, Fraction]
    specificity: tuple[Fraction, Fraction, Fraction]


class ModelSchema(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The stored fields of a `flowps.Model`; book/manual/models.md describes each."""

    learner: str
    training_cohorts: list[str] | None = None
    verdict: str
    caveats: list[str]
    better_than_chance: bool
    optimistic: bool
    auc: list[Fraction]
    gene_aucs: tuple[Fraction, Fraction] | None = None
    outcome: str
    outcome_meaning: str | None = None
    positive: str
    negative: str
    event_label_stated: bool | None = None
    class_sizes: tuple[Count, Size]
    prevalence: Fraction | None = None
    thresholds: dict[str, Number]
    rates: dict[str, Rates]
    default_balance: Positive
    calibration: tuple[NonNegative, Number]
    survival: BaselineHazard | None = None
    score_spread: ScoreSpread | None = None
    normalisation: dict[str, Any] | None
    genes: list[str]
    panel_size: Size | None = None
    scorer: AnyScorer
    clinical: ClinicalModel | None = None
    clinical_only: ClinicalModel | None = None
    scale: Scale
    shift_detectors: list[ShiftDetector]
    fingerprints: list[SampleDigests]
    notes: list[str]
    versions: dict[str, str]

    def __post_init__(self) -> None:
        """Validate the fields."""
        sizes = {len(self.genes), len(set(self.genes)), len(self.scale.mean), len(self.scale.sd)}
        if len(sizes) > 1:
            raise ValueError("the genes repeat, or do not match their values")
        self.scorer.build_gene_table(self.genes)  # raises if the lengths differ
        if self.positive == self.negative:
            raise ValueError("the two classes have the same label")

    @property
    def covariates(self) -> list[str]:
        """The names of the required clinical columns."""
        return self.clinical.covariates if self.clinical else []

    def describe_genes(self) -> str:
        """Count the genes, including those that only normalise a panel of counts."""
        references = (self.normalisation or {}).get("reference_genes", ())
        suffix = f" and {len(references)} reference genes" if references else ""
        return f"{len(self.genes):,} gene{'s' * (len(self.genes) > 1)}{suffix}"

    @property
    def has_horizon(self) -> bool:
        """Whether the outcome is an event by a horizon."""
        return self.positive.startswith("event by ")

    @property
    def metric(self) -> str:
        """The measure of discrimination, which `auc` holds: "auc" or "c_index"."""
        return "c_index" if self.survival else "auc"

    @property
    def training_prevalence(self) -> float:
        """The fraction of positives in training, weighted for censoring if that was stored."""
        return self.prevalence or self.class_sizes[1] / sum(self.class_sizes)

    @property
    def call_labels(self) -> tuple[str, str]:
        """The calls for a score up to the threshold, and for one above it."""
        return _RISK_GROUPS if self.survival else (self.negative, self.positive)

    @property
    def no_call_reason(self) -> str:
        """Why the model makes no calls; empty if it makes them."""
        if not self.thresholds:
            return "the training outcome could not be separated from site or batch"
        if not self.better_than_chance:
            return "the model has not been shown to beat chance in its training cohort"
        return ""

    def get_threshold(self, balance: float | None = None) -> float | None:
        """Return the threshold of the calls at `balance`, or None if the model makes no calls."""
        if self.survival and balance is not None:
            raise InputError("--balance has no effect on a model of survival times. Remove it.")
        if self.no_call_reason and balance is not None:
            raise InputError(
                f"--balance has no effect, as there are no calls: {self.no_call_reason}."
            )
        return None if self.no_call_reason else self.thresholds[self._get_balance_key(balance)]

    def compute_probability(self, scores: ArrayLike, horizon: float | None = None) -> np.ndarray:
        """Compute the probability of the positive class, or of an event by `horizon`."""
        log_risks = np.polyval(self.calibration, np.asarray(scores, float))
        if self.survival is None:
            return expit(log_risks)
        assert horizon is not None
        return 1 - self.survival.compute_survival(log_risks, horizon)

    def _get_balance_key(self, balance: float | None) -> str:
        key = DEFAULT_BALANCE if balance is None else f"{balance:g}"
        if self.thresholds and key not in self.thresholds:
            expected = ", ".join(name for name in self.thresholds if name != DEFAULT_BALANCE)
            raise InputError(f"--balance: expected one of {expected}, got {key}.")
        return key

    def describe_call_problem(self, balance: float | None = None) -> str:
        """Return why the calls at `balance` are absent or uninformative; empty if they are not."""
        if self.no_call_reason:
            return f"no call: {self.no_call_reason}"
        if self.survival:
            return ""
        if rates := self.rates.get(key := self._get_balance_key(balance)):
            calls_nobody = rates.sensitivity[0] < 0.05 and rates.specificity[0] > 0.95
            calls_everybody = rates.sensitivity[0] > 0.95 and rates.specificity[0] < 0.05
        else:  # format 1, whose scores lie between 0 and 1
            calls_nobody, calls_everybody = self.thresholds[key] >= 1, self.thresholds[key] < 0
        if calls_nobody or calls_everybody:
            subject = "nobody" if calls_nobody else "everybody"
            return f"the threshold calls {subject}, or almost {subject}, {self.positive!r}"
        return ""

    def describe_threshold(self, balance: float | None = None, horizon: float | None = None) -> str:
        """Give the threshold at `balance` as a score and as a probability; empty without calls.

        For survival, the probability is that of an event by `horizon`, or else by the default one.
        """
        if (threshold := self.get_threshold(balance)) is None:
            return ""
        opening = f"The threshold is a score of {threshold:z.3g}"
        if self.survival:
            horizon = horizon or self.survival.default_horizon
            return (
                f"{opening}, the median of the training patients' held-out scores. A patient above "
                f"it is called high risk, and has a probability of survival under "
                f"{1 - self.compute_probability(threshold, horizon):.2f} at time {horizon:g}."
            )
        probability = self.compute_probability(threshold)
        sentence = f"{opening}, which is a probability of {probability:.2f}."
        if round(float(probability), 2) == 0.5 or not self.rates:
            return sentence
        if balance is None:
            reason = (
                f"it weights both classes equally, and {self.training_prevalence:.0%} of the "
                "training patients were positive"
            )
        else:
            reason = f"it was chosen on the held-out scores to minimise {balance:g}·FP + FN"
        call = "positive" if probability < 0.5 else "negative"
        return (
            f"{sentence} It is not 0.5 because {reason}. A {call} call therefore need not be the "
            "more probable outcome."
        )

    def describe_calls(self, balance: float | None = None) -> str:
        """Describe the threshold at `balance`, with its held-out sensitivity and specificity."""
        key, problem = self._get_balance_key(balance), self.describe_call_problem(balance)
        sentences = [self.describe_threshold(balance)]
        if rates := self.rates.get(key):
            sensitivity, specificity = (
                "{:.2f} (95% interval {:.2f} to {:.2f})".format(*rate)
                for rate in (rates.sensitivity, rates.specificity)
            )
            sentences.append(
                f"Held out at the threshold, its sensitivity is {sensitivity} and its "
                f"specificity {specificity}."
            )
        elif self.thresholds and not self.survival:
            sentences.append(
                "This model was stored without its threshold's sensitivity and specificity, and "
                "its default call favours the larger class. Fit it again to correct both."
            )
        return " ".join(filter(None, [*sentences, problem and f"Warning: {problem}."]))
