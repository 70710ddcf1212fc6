"""A perceptron with one hidden ReLU layer, trained by Adam on the log loss, in float32."""

import numpy as np
from sklearn.neural_network import MLPClassifier

from flowps._engine.compiled import cached_jit, draw_item, jit, leaf_jit, mix_bits
from flowps._engine.kernels.lanes import (
    WIDTH32,
    allocate_aligned,
    fma,
    load,
    reduce_sum,
    select_positive,
    splat32,
    store,
)
from flowps._engine.kernels.parameter_checks import (
    accept_any,
    is_positive_integer,
    make_range_check,
)
from flowps._engine.window import Sweep, standardise_window

ESTIMATOR = MLPClassifier
SUPPORTED_PARAMETERS = {
    "hidden_layer_sizes": lambda sizes: (
        np.size(sizes) == 1 and is_positive_integer(np.ravel(sizes)[0])
    ),
    "alpha": make_range_check(0),
    "max_iter": is_positive_integer,
    "learning_rate_init": make_range_check(1e-10),
    "random_state": accept_any,
}
# scikit-learn's defaults.
_BATCH_SIZE, _TOLERANCE, _N_ITER_NO_CHANGE = 200, 1e-4, 10
_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_TILE = 4  # rows of a product that are summed at once
f32 = np.float32


def encode_parameters(model: MLPClassifier) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [
        np.ravel(model.hidden_layer_sizes)[0],
        model.alpha,
        model.max_iter,
        model.learning_rate_init,
    ]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Train on each window, and score the query.

    One matrix holds the network, with a column per hidden unit: a row per gene, the hidden biases,
    the output weights, and a row whose first cell is the output bias.
    """
    n_genes, n_hidden = len(sweep.query), int(parameters[0])
    for j, k in enumerate(sweep.k_values):
        window, query = standardise_window(sweep, j)
        seed = mix_bits(sweep.seed, k)
        net = allocate_aligned(n_genes + 3, n_hidden, f32)
        for row in range(n_genes + 3):  # Glorot's uniform initialisation
            bound = np.sqrt(6 / (n_hidden + (n_genes if row <= n_genes else 1)))
            for unit in range(n_hidden if row < n_genes + 2 else 1):
                net[row, unit] = bound * (mix_bits(seed, row * n_hidden + unit) / 2.0**63 - 1)
        _train_network(net, window, sweep.labels, parameters, mix_bits(seed, -1))
        output = np.float64(net[n_genes + 2, 0])
        for unit in range(n_hidden):
            activation = np.float64(net[n_genes, unit])
            for gene in range(n_genes):
                activation += query[gene] * net[gene, unit]
                if importances.size:
                    importances[j, gene] += abs(net[gene, unit])
            output += max(activation, 0.0) * net[n_genes + 1, unit]
        scores[j, 0] = output > 0
        scores[j, 1] = 1 / (1 + np.exp(-output))


@jit
def _train_network(
    net: np.ndarray, window: np.ndarray, labels: np.ndarray, parameters: np.ndarray, seed: np.uint64
) -> None:
    (k, n_genes), width = window.shape, net.shape[1]
    alpha, n_rows = parameters[1], min(k, _BATCH_SIZE) + _TILE
    inputs, signs = allocate_aligned(n_rows, n_genes + 1, f32), np.zeros(n_rows, np.float32)
    active, errors = allocate_aligned(n_rows, width, f32), np.zeros(n_rows, np.float32)
    moment = allocate_aligned(n_genes + 3, width, f32)
    velocity = allocate_aligned(n_genes + 3, width, f32)
    gradient = allocate_aligned(n_genes + 3 + _TILE, width, f32)
    order = np.arange(k)
    likelihoods = np.empty(n_rows)
    scaled = allocate_aligned(n_rows, n_genes + 1, f32)
    best_loss, n_stalled, decay1, decay2 = np.inf, 0, 1.0, 1.0
    for epoch in range(int(parameters[2])):
        loss = 0.0
        for start in range(0, k, _BATCH_SIZE):
            n = min(_BATCH_SIZE, k - start)
            for i in range(n if k > _BATCH_SIZE or not epoch else 0):  # shuffle one batch only once
                row = draw_item(order, start + i, mix_bits(seed, epoch))
                for gene in range(n_genes):
                    inputs[i, gene] = window[row, gene]
                inputs[i, n_genes], signs[i] = 1, 2 * labels[row] - 1
            _propagate_forward(net, inputs, n, active, errors)
            loss += _compute_log_loss(errors, signs, n, likelihoods)
            _propagate_backward(inputs, errors, n, n_genes, active, scaled, gradient)
            decay1, decay2 = decay1 * _BETA1, decay2 * _BETA2
            rate = parameters[3] * np.sqrt(1 - decay2) / (1 - decay1)
            squares = _apply_adam_step(net, gradient, moment, velocity, errors, n, alpha, rate)
            loss += alpha / 2 * squares
        n_stalled = n_stalled + 1 if loss / k > best_loss - _TOLERANCE else 0
        best_loss = min(best_loss, loss / k)
        if n_stalled > _N_ITER_NO_CHANGE:
            break


@leaf_jit
def _propagate_forward(
    net: np.ndarray, x: np.ndarray, n: int, active: np.ndarray, out: np.ndarray
) -> None:
    """Compute the logits of `n` samples into `out`, and their `active` hidden units."""
    n_genes, zero, one = len(net) - 3, splat32(0), splat32(1)
    for i in range(0, n, _TILE):
        i = max(i, 0)  # lets the compiler omit negative-index handling
        out0 = out1 = out2 = out3 = zero
        for unit in range(0, net.shape[1], WIDTH32):
            h0 = h1 = h2 = h3 = load(net, n_genes, unit)
            for gene in range(n_genes):
                w = load(net, gene, unit)
                h0, h1 = fma(splat32(x[i, gene]), w, h0), fma(splat32(x[i + 1, gene]), w, h1)
                h2, h3 = fma(splat32(x[i + 2, gene]), w, h2), fma(splat32(x[i + 3, gene]), w, h3)
            w = load(net, n_genes + 1, unit)
            out0 = fma(select_positive(h0, h0), w, out0)
            out1 = fma(select_positive(h1, h1), w, out1)
            out2 = fma(select_positive(h2, h2), w, out2)
            out3 = fma(select_positive(h3, h3), w, out3)
            for row, h in ((i, h0), (i + 1, h1), (i + 2, h2), (i + 3, h3)):
                store(active, row, unit, select_positive(h, one))
        for row, lanes in ((i, out0), (i + 1, out1), (i + 2, out2), (i + 3, out3)):
            out[row] = reduce_sum(lanes) + net[n_genes + 2, 0]


@leaf_jit(fastmath={"contract"})
def _compute_log_loss(logits: np.ndarray, signs: np.ndarray, n: int, odds: np.ndarray) -> float:
    """Return the summed log loss, and overwrite `logits` with its derivatives."""
    for i in range(n):  # exp(x) as exp(x / 256) ** 256, which unlike a library call vectorises
        x = min(max(-signs[i] * logits[i], f32(-36)), f32(36)) / 256.0
        e = (
            1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x / 720)))))
        ) ** 256
        odds[i] = 1 + e
        logits[i] = -signs[i] * f32(e) / f32(1 + e)
    loss, product = 0.0, 1.0
    for i in range(n):
        product *= odds[i]
        if product > 1e280:
            loss, product = loss + np.log(product), 1.0
    return loss + np.log(product)


@leaf_jit
def _propagate_backward(
    x: np.ndarray,
    errors: np.ndarray,
    n: int,
    n_genes: int,
    active: np.ndarray,
    weighted: np.ndarray,
    out: np.ndarray,
) -> None:
    """Set ``out[input, unit]`` to the sum of error x input over the unit's active samples."""
    for i in range(n + 1):  # the sums below take two samples per iteration
        error = splat32(errors[i] if i < n else 0)
        for a in range(0, x.shape[1], WIDTH32):
            store(weighted, i, a, fma(load(x, i, a), error, splat32(0)))
    # Six sums take 12 of the 16 AVX2 registers. A fourth input would spill them to memory.
    for a in range(0, n_genes + 1, 3):
        a = max(a, 0)
        for unit in range(0, active.shape[1], WIDTH32):
            s0 = s1 = s2 = t0 = t1 = t2 = splat32(0)
            for pair in range((n + 1) // 2):
                p, q = np.uint64(2 * pair), np.uint64(2 * pair + 1)
                mask = load(active, p, unit)
                s0 = fma(splat32(weighted[p, a]), mask, s0)
                s1 = fma(splat32(weighted[p, a + 1]), mask, s1)
                s2 = fma(splat32(weighted[p, a + 2]), mask, s2)
                mask = load(active, q, unit)
                t0 = fma(splat32(weighted[q, a]), mask, t0)
                t1 = fma(splat32(weighted[q, a + 1]), mask, t1)
                t2 = fma(splat32(weighted[q, a + 2]), mask, t2)
            for row, s, t in ((a, s0, t0), (a + 1, s1, t1), (a + 2, s2, t2)):
                store(out, row, unit, fma(s, splat32(1), t))


@jit(fastmath={"contract", "reassoc"})
def _apply_adam_step(
    net: np.ndarray,
    gradient: np.ndarray,
    moment: np.ndarray,
    velocity: np.ndarray,
    errors: np.ndarray,
    n: int,
    alpha: float,
    rate: float,
) -> float:
    """Complete the gradient and apply Adam's step; return the prior sum of squared weights."""
    n_genes, zero = len(net) - 3, splat32(0)
    squares = zero
    for unit in range(0, net.shape[1], WIDTH32):
        # An active ReLU is linear, so the output weights' gradient needs no separate pass.
        outgoing, output_gradient = load(net, n_genes + 1, unit), zero
        for row in range(n_genes + 1):
            w, sums = load(net, row, unit), load(gradient, row, unit)
            output_gradient = fma(w, sums, output_gradient)
            w = w if row < n_genes else zero  # biases are not penalised
            squares = fma(w, w, squares)
            store(gradient, row, unit, fma(sums, outgoing, fma(w, splat32(alpha), zero)))
        squares = fma(outgoing, outgoing, squares)
        store(gradient, n_genes + 1, unit, fma(outgoing, splat32(alpha), output_gradient))
        store(gradient, n_genes + 2, unit, zero)
    gradient[n_genes + 2, 0] = errors[:n].sum()
    w, d, m, v = net.ravel(), gradient.ravel(), moment.ravel(), velocity.ravel()
    for i in range(len(w)):
        slope = d[i] * f32(1 / n)
        m[i] = f32(_BETA1) * m[i] + f32(1 - _BETA1) * slope
        v[i] = f32(_BETA2) * v[i] + f32(1 - _BETA2) * slope * slope
        w[i] -= f32(rate) * m[i] / (np.sqrt(v[i]) + f32(_EPSILON))
    return reduce_sum(squares)
