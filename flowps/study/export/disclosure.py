"""Judge how much a model's weights disclose about its training patients' outcomes.

Whoever has the weights and a patient's expression values can compute the score. If it ranks the
training patients much better than new ones, the difference is information on their outcomes.
"""

from flowps.study.model.schema import ModelSchema

#: The largest accepted excess of the training AUC over the held-out AUC; see data/panel_plan.toml.
MAX_GAP = 0.15


def compute_gap(training_auc: float, held_out_auc: float) -> float:
    """Compute the training AUC minus the AUC for new patients, which is at least that of chance.

    >>> compute_gap(0.75, 0.25)
    0.25
    """
    return training_auc - max(held_out_auc, 0.5)


def assess_disclosure(model: ModelSchema) -> tuple[bool, str]:
    """Return whether the weights may be exported by default, and a sentence with the evidence."""
    gene_count, sample_count = len(model.genes), sum(model.class_sizes)
    # The gap cannot show this case if the held-out AUC is itself close to 1.
    if gene_count >= sample_count:
        return False, (
            f"The model has {gene_count:,} weights for {sample_count:,} training samples, which is "
            "enough to encode every outcome."
        )
    if model.gene_aucs is None:
        return False, (
            "The model was stored without its accuracy on its own training patients, so the risk "
            "is unknown until it is fitted again."
        )
    gap, metric = compute_gap(*model.gene_aucs), "C-index" if model.survival else "AUC"
    return gap <= MAX_GAP, (
        f"The genes' score has {'a' if model.survival else 'an'} {metric} of "
        f"{model.gene_aucs[0]:.2f} in the training patients, and of {model.gene_aucs[1]:.2f} held "
        f"out: a gap of {gap:z.3f}, where the limit is {MAX_GAP}."
    )
