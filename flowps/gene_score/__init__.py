"""An additive score over all genes, which omits the genes on which a patient is extreme."""

from flowps.gene_score.classifier import GeneScoreClassifier
from flowps.gene_score.survival import GeneScoreSurvival, make_survival_target

__all__ = ["GeneScoreClassifier", "GeneScoreSurvival", "make_survival_target"]
