"""A random forest of fully grown trees."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from flowps._engine.compiled import cached_jit, draw_below, leaf_jit, mix_bits
from flowps._engine.kernels.parameter_checks import (
    accept_any,
    is_positive_integer,
    make_choice_check,
)
from flowps._engine.kernels.splits import presort_genes, sort_window
from flowps._engine.kernels.tree import (
    MAX_SPLITS,
    grow_tree,
    has_both_classes,
    index_ranks,
    unpack_counts,
)
from flowps._engine.window import Sweep

ESTIMATOR = RandomForestClassifier
SUPPORTED_PARAMETERS = {
    "n_estimators": is_positive_integer,
    "criterion": make_choice_check("gini", "entropy", "log_loss"),
    "class_weight": make_choice_check(None, "balanced_subsample"),
    "random_state": accept_any,
    "n_jobs": accept_any,
}


def encode_parameters(model: RandomForestClassifier) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.n_estimators, model.criterion != "gini", model.class_weight is not None]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Average the query's leaf over bootstrap trees that try sqrt(n_genes) genes per split.

    Only the query's branch is grown unless importances are requested. A node's random state depends
    only on its path, so the score is the same in both cases.
    """
    n, n_genes = len(sweep.labels), len(sweep.query)
    n_trees, entropy, balanced = int(parameters[0]), parameters[1] > 0, parameters[2] > 0
    order, n_log_n, max_features = presort_genes(sweep), np.zeros(n + 1), int(np.sqrt(n_genes))
    for count in range(1, n + 1):
        n_log_n[count] = count * np.log(count)
    row_counts, members = np.empty(n, np.int64), np.empty(n, np.uint32)
    genes, bitsets = np.empty(n_genes, np.uint32), np.empty((n_genes, n // 64 + 2), np.uint64)
    if n * max_features > MAX_SPLITS:
        raise ValueError(
            "Expected k x sqrt(n_genes) < 2 ** 20: a window is too large for a forest."
        )
    splits, split_ends = np.empty(n * max_features + 2, np.int64), np.empty(n_genes, np.int64)
    stack, gains = np.empty((n, 4), np.int64), np.zeros(n_genes if importances.size else 0)
    for j, k in enumerate(sweep.k_values):
        rows, z, z_query = sort_window(sweep, order, j)
        ranks, runs = index_ranks(rows, z, sweep.labels)
        probability = 0.0
        for tree in range(n_trees):
            state = mix_bits(mix_bits(sweep.seed, k), tree)
            end, counts = _draw_bootstrap(sweep.labels, k, state, row_counts, members)
            n0, n1 = unpack_counts(counts)
            probability += grow_tree(
                (np.int64(0), end, counts, np.int64(mix_bits(state, -1))),
                (rows, ranks, runs, z, z_query, row_counts, members),
                (n0 / n1 if balanced and has_both_classes(counts) else 1.0, entropy, n_log_n),
                (genes, bitsets, splits, split_ends, stack),
                gains,
            )
            if len(gains):
                _add_fractions(gains, importances[j])
        scores[j, 0] = probability > n_trees / 2
        scores[j, 1] = probability / n_trees
        if len(gains):
            for gene in range(n_genes):
                gains[gene], importances[j, gene] = importances[j, gene], 0
            _add_fractions(gains, importances[j])


@leaf_jit
def _draw_bootstrap(
    labels: np.ndarray, k: int, state: np.uint64, row_counts: np.ndarray, members: np.ndarray
) -> tuple[int, int]:
    """Draw `k` of `k` rows with replacement; return the distinct row count and the class counts."""
    for i in range(k):
        row_counts[i] = 0
    for pair in range(k // 2):
        bits = mix_bits(state, 2 * pair)
        row_counts[draw_below(bits, k)] += 1
        row_counts[draw_below(bits >> np.uint64(32), k)] += 1
    row_counts[draw_below(mix_bits(state, k - 1), k)] += k % 2
    n_members, total = np.uint64(0), 0
    for i in range(k):
        count = row_counts[i] = row_counts[i] << 32 * labels[i]
        members[n_members] = i
        n_members += np.uint64(count != 0)
        total += count
    return int(np.int64(n_members)), total


@leaf_jit
def _add_fractions(gains: np.ndarray, out: np.ndarray) -> None:
    """Add each gene's fraction of the total of `gains` to `out`, and reset `gains` to 0."""
    total = 0.0
    for gene in range(len(gains)):
        total += gains[gene]
    for gene in range(len(gains) if total else 0):
        out[gene] += gains[gene] / total
        gains[gene] = 0
