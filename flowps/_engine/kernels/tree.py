"""Grow one tree of the forest kernel.

Class counts are packed in one integer: class 0 in the low 32 bits, and class 1 in the high. A
node's rows are sorted by a gene with a bitset of their ranks. A split is stored as the packed
counts on its left. Indices are unsigned where they are hot, which omits numba's check for negative
indices.
"""

import numpy as np

from flowps._engine.compiled import draw_item, jit, leaf_jit, mix_bits
from flowps._engine.kernels.lanes import count_trailing_zeros
from flowps._engine.kernels.splits import TIE_TOLERANCE

_LOW_MASK = 0xFFFFFFFF
_INDEX_MASK = 0xFFFFF  # a split's key is its gain, with its index in these low bits
MAX_SPLITS = _INDEX_MASK
u64 = np.uint64


@jit
def index_ranks(rows: np.ndarray, z: np.ndarray, labels: np.ndarray) -> tuple:
    """Return each row's rank in each gene, and the key of the run that each rank belongs to.

    The key is the label, or a number that only the tied values share. The gain is convex along a
    run of one class, so only a split between different keys can be the best.
    """
    ranks, runs = np.empty(rows.shape, np.uint32), np.empty(rows.shape, np.uint32)
    for gene in range(len(rows)):
        first_tied = 0
        for rank in range(rows.shape[1]):
            ranks[gene, rows[gene, rank]], runs[gene, rank] = rank, labels[rows[gene, rank]]
            if rank and z[gene, rank] <= z[gene, rank - 1] + TIE_TOLERANCE:
                runs[gene, rank] = runs[gene, rank - 1] = 2 + first_tied
            else:
                first_tied = rank
    return ranks, runs


@leaf_jit
def unpack_counts(counts: int) -> tuple[int, int]:
    """Return the counts of class 0 and of class 1."""
    return counts & _LOW_MASK, counts >> 32


@leaf_jit
def has_both_classes(counts: int) -> bool:
    """Return whether neither of the packed `counts` is 0."""
    return (counts & _LOW_MASK != 0) & (counts >> 32 != 0)


@leaf_jit
def grow_tree(
    root: tuple, window: tuple, criterion: tuple, scratch: tuple, gains: np.ndarray
) -> float:
    """Return the query's leaf probability. Unless `gains` is empty, grow all nodes and add to it.

    A node is a range of `members`, their class counts, and a random state. `weight` is the class
    weight of class 1.
    """
    rows, ranks, runs, z, z_query, row_counts, members = window
    weight, entropy, n_log_n = criterion
    genes, bitsets, splits, split_ends, stack = scratch
    start, end, counts, state = root
    max_features, stack_size, probability = int(np.sqrt(len(genes))), 0, -1.0
    while True:
        n_splits = n_drawn = int(np.int64(0))  # a literal would compile the callees twice
        if has_both_classes(counts):
            # Every gene that separates two rows has the same gain, so the first is the best.
            n_required = 1 if end - start == 2 and weight == 1.0 else max_features
            for index in range(len(genes)):
                genes[index] = index
            for index in range(n_required):
                draw_item(genes, index, u64(state))
            for index in range(len(genes)):
                if index >= n_required:
                    if n_splits:
                        break
                    draw_item(genes, index, u64(state))
                gene, n_drawn = genes[index], index + 1
                _set_rank_bits(members, start, end, ranks[gene], bitsets[index])
                n_splits = split_ends[index] = _append_splits(
                    bitsets[index], rows[gene], runs[gene], row_counts, splits, n_splits
                )
        if not n_splits:  # a leaf; the first is the query's
            if probability < 0:
                n0, n1 = unpack_counts(counts)
                probability = weight * n1 / (weight * n1 + n0)
            if not stack_size:
                return probability
            stack_size -= 1
            start, end = stack[stack_size, 0], stack[stack_size, 1]
            counts, state = stack[stack_size, 2], stack[stack_size, 3]
            continue
        key = _find_best_split(splits, n_splits, counts, weight, entropy, n_log_n)
        best, index = _INDEX_MASK - (key & _INDEX_MASK), 0
        for earlier in range(n_drawn):
            index += split_ends[earlier] < best
        gene, left = genes[index], splits[best]
        middle = _sort_members(bitsets[index], rows[gene], row_counts, left, members, start)
        below, above = ranks[gene, members[middle - 1]], ranks[gene, members[middle]]
        query_child, other_child = (start, middle, left), (middle, end, counts - left)
        if z_query[gene] > z[gene, below] / 2.0 + z[gene, above] / 2.0:
            query_child, other_child = other_child, query_child
        if len(gains):
            gains[gene] += np.int64(key & ~_INDEX_MASK).view(np.float64)
            stack[stack_size, 0], stack[stack_size, 1], stack[stack_size, 2] = other_child
            stack[stack_size, 3] = mix_bits(u64(state), -2)
            stack_size += has_both_classes(other_child[2])
        (start, end, counts), state = query_child, np.int64(mix_bits(u64(state), -1))


@leaf_jit(forceinline=True)
def _set_rank_bits(
    members: np.ndarray, start: int, end: int, ranks: np.ndarray, bitset: np.ndarray
) -> None:
    """Set exactly those bits of `bitset` that are the ranks of ``members[start:end]``."""
    if len(ranks) <= 128:  # two words stay in registers
        both = high = u64(0)
        for i in range(u64(start), u64(end)):
            rank = u64(ranks[members[i]])
            bit = u64(1) << (rank & u64(63))
            both, high = both ^ bit, high ^ bit & -(rank >> u64(6))
        bitset[0], bitset[1] = both ^ high, high
        return
    for word in range(len(bitset)):
        bitset[word] = 0
    for i in range(u64(start), u64(end)):
        rank = u64(ranks[members[i]])
        bitset[rank >> u64(6)] |= u64(1) << (rank & u64(63))


@leaf_jit(forceinline=True)
def _append_splits(
    bitset: np.ndarray,
    rows: np.ndarray,
    runs: np.ndarray,
    row_counts: np.ndarray,
    splits: np.ndarray,
    n_splits: int,
) -> int:
    """Append one gene's splits to ``splits[1 : n_splits + 1]``, and return the new count."""
    # The empty split before the first row overwrites the last entry, which avoids a branch.
    index, last_entry, left, previous = u64(n_splits), splits[u64(n_splits)], 0, _LOW_MASK
    for word in range((len(rows) + 63) >> 6):
        bits = bitset[word]
        while bits:
            rank = u64(word << 6) + count_trailing_zeros(bits)
            bits &= bits - u64(1)
            run, count = int(np.int64(runs[rank])), row_counts[rows[rank]]
            splits[index] = left
            index += u64(run != previous)
            left, previous = left + count, run
    splits[u64(n_splits)] = last_entry
    return int(np.int64(index)) - 1


@leaf_jit(forceinline=True)
def _sort_members(
    bitset: np.ndarray,
    rows: np.ndarray,
    row_counts: np.ndarray,
    left: int,
    members: np.ndarray,
    start: int,
) -> int:
    """Write the rows of `bitset` to `members` in order; return the index at which `left` ends."""
    index, middle = u64(start), start
    for word in range((len(rows) + 63) >> 6):
        bits = bitset[word]
        while bits:
            row = members[index] = rows[u64(word << 6) + count_trailing_zeros(bits)]
            bits &= bits - u64(1)
            is_left, left = left > 0, left - row_counts[row]
            index, middle = index + u64(1), middle + is_left
    return middle


@leaf_jit(forceinline=True)
def _find_best_split(
    splits: np.ndarray,
    n_splits: int,
    counts: int,
    weight: float,
    entropy: bool,
    n_log_n: np.ndarray,
) -> int:
    """Return the key of the first split with the largest gain."""
    (n0, n1), best_key = unpack_counts(counts), -1
    if entropy and weight == 1.0:  # a constant weight compiles to a loop without logarithms
        return _find_best_entropy_split(splits, n_splits, counts, 1.0, n_log_n)
    if entropy:
        return _find_best_entropy_split(splits, n_splits, counts, weight, n_log_n)
    total = n0 + weight * n1
    for index in range(1, n_splits + 1):
        l0, l1 = unpack_counts(splits[index])
        left0, left1 = float(np.int32(l0)), float(np.int32(l1))  # AVX2 converts only 32 bits
        size = left0 + weight * left1
        # The decrease of the Gini index, up to a factor that the whole tree shares.
        gain = (left1 * n0 - left0 * n1) ** 2 / (size * (total - size) * total)
        best_key = max(best_key, _encode_split(gain, index))
    return best_key


@leaf_jit(forceinline=True)
def _find_best_entropy_split(
    splits: np.ndarray, n_splits: int, counts: int, weight: float, n_log_n: np.ndarray
) -> int:
    impurity, best_key = _compute_entropy(counts, weight, n_log_n), -1
    for index in range(1, n_splits + 1):
        gain = impurity - _compute_entropy(splits[index], weight, n_log_n)
        gain = abs(gain - _compute_entropy(counts - splits[index], weight, n_log_n))
        best_key = max(best_key, _encode_split(gain, index))
    return best_key


@leaf_jit(forceinline=True)
def _compute_entropy(counts: int, weight: float, n_log_n: np.ndarray) -> float:
    """Compute size x entropy of a node, minus a term in class 1 that cancels in the gain."""
    n0, n1 = unpack_counts(counts)
    if weight == 1.0:
        total_term = n_log_n[u64(n0 + n1)]
    else:
        total_term = (n0 + weight * n1) * np.log(max(n0 + weight * n1, 1e-300))
    return total_term - n_log_n[u64(n0)] - weight * n_log_n[u64(n1)]


@leaf_jit
def _encode_split(gain: float, index: int) -> int:
    """Encode a split as an integer that is ordered by `gain`, for a branchless maximum."""
    return int(np.float64(gain).view(np.int64)) & ~_INDEX_MASK | _INDEX_MASK - index
