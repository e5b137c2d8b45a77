"""Matrix products, normalizations and recurrent layers."""

from random_graphs.drawing import F32, ONE, fixed, is_fixed

_GATES = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}  # and how many activations each takes
_ACTIVATIONS = ("Sigmoid", "Tanh", "Tanh", "Relu", "HardSigmoid", "Softsign", "LeakyRelu", "ScaledTanh", "Affine")
_EQUATIONS = (
    *("ij,jk->ik", "ij,kj->ik", "bij,bjk->bik", "bhid,bhjd->bhij", "ij->ji", "ij->", "ij->j", "i,i->", "i,j->ij"),
    *("ii->i", "ii", "ij,jk", "kj,ji", "bi,ijk,bj->bk", "ijk,ik->kj", "ij,ij->i", "abc,cd->dab", "ib,jb->"),
)


def matmul(d):
    x = d.pick("fffi")
    batch = [dim if d.is_free(dim) and d.chance(0.7) else ONE for dim in x.dims[:-2]][d.randint(0, 3) :]
    if x.rank < 5 and d.chance(0.1):
        batch = [d.dim(high=2), *[ONE] * max(0, x.rank - 2)]
    if d.chance(0.7):
        dims = [x.dims[-1]] if d.chance(0.12) else [*batch, x.dims[-1], d.dim(dynamic=0.1)]
        return d.op("MatMul", x, d.operand(dims, x.dtype, -1, 1))
    inner = x.dims[-min(2, x.rank)]
    return d.op("MatMul", d.operand([inner] if d.chance(0.2) else [*batch, d.dim(), inner], x.dtype, -1, 1), x)


def gemm(d):
    x, flip_a, flip_b = d.pick("f", (2,)), d.maybe(0, 1), d.maybe(0, 1)
    rows, inner = x.dims[:: -1 if flip_a else 1]
    columns = d.dim(dynamic=0.1)
    w = d.operand([inner, columns][:: -1 if flip_b else 1], x.dtype, -1, 1, constant=0.8)
    dims = d.choice([[columns], [columns], [ONE, columns], [rows, columns], [rows, ONE], [ONE], []])
    bias = d.operand(dims, x.dtype, constant=0.8) if d.opset < 11 or d.chance(0.8) else None
    scales = {"alpha": d.maybe(1.0, 0.5, -2.0), "beta": d.maybe(1.0, 0.0, 0.25)}
    return d.op("Gemm", x, w, C=bias, transA=flip_a, transB=flip_b, **scales)


def einsum(d):
    equation = d.choice(_EQUATIONS)
    dims = {letter: d.dim(high=4) for letter in sorted(set(equation)) if letter.isalpha()}
    operands = [d.operand([dims[letter] for letter in term]) for term in equation.split("->")[0].split(",")]
    return d.op("Einsum", *operands, equation=equation.replace("b", "...") if d.chance(0.3) else equation)


def softmax(d):
    x = d.pick("f")
    axis = d.any_axis(x) if x.rank < 2 or d.chance(0.8) else None
    return d.op(d.choice(["Softmax", "Softmax", "LogSoftmax", "Hardmax"]), x, axis=axis)


def batch_norm(d, x=None):
    x = x or d.pick("f", (2, 3, 4, 5), lambda x: is_fixed(x.dims[1]))
    statistics = [d.weight(x.size(1), dtype=x.dtype, low=low, high=2) for low in (-2, -2, -2, 0.2)]
    return d.op("BatchNormalization", x, *statistics, epsilon=d.maybe(1e-3, 0.1))


def normalization(d):
    x, epsilon, kind = d.image(), d.maybe(1e-3, 0.1), d.randrange(6)
    channels = x.size(1)
    if kind == 0:
        return d.op("InstanceNormalization", x, d.weight(channels), d.weight(channels), epsilon=epsilon)
    if kind == 1:
        groups = d.choice([count for count in range(1, channels + 1) if channels % count == 0])
        return d.op("GroupNormalization", x, d.weight(channels), d.weight(channels), num_groups=groups, epsilon=epsilon)
    if kind == 2:
        constants = {"alpha": d.maybe(0.1, 1.0), "beta": d.maybe(0.5, 1.0), "bias": d.maybe(2.0, 0.5)}
        return d.op("LRN", x, size=d.choice([1, 3, 5]), **constants)
    if kind == 3:
        return d.op("LpNormalization", x, axis=d.maybe(d.any_axis(x)), p=d.maybe(1, 2))
    if kind == 4:
        return d.op("MeanVarianceNormalization", x, axes=sorted(d.sample(range(x.rank), d.randint(2, x.rank))))
    return batch_norm(d, x)


def layer_norm(d, x=None):
    x = x or d.pick("f")
    axis = d.choice([-1, d.any_axis(x)])
    scale, bias = (d.operand(x.dims[axis:], x.dtype, constant=0.85) for _ in range(2))
    if d.opset >= 23 and d.chance(0.4):
        return d.op("RMSNormalization", x, scale, axis=axis, epsilon=d.maybe(1e-3, 0.1))
    return d.op("LayerNormalization", x, scale, B=d.maybe(bias), axis=axis, epsilon=d.maybe(1e-3, 0.1))


def recurrent(d):
    def fresh(_):
        return [d.dim(1, 3, 0.6), d.dim(1, 3), *fixed(d.randint(1, 3))]

    x = d.pick("f", (3,), lambda x: is_fixed(x.dims[2]) and max(x.dims[0]) < 6 and x.dtype == F32, fresh)
    op, hidden, direction = d.choice(list(_GATES)), d.randint(1, 3), d.maybe("reverse", "bidirectional")
    (gates, functions), sides = _GATES[op], 2 if direction == "bidirectional" else 1
    rows, state = gates * hidden, [*fixed(sides), x.dims[1], *fixed(hidden)]
    named = {"B": d.maybe(d.weight(sides, 2 * rows)), "initial_h": d.maybe(d.operand(state))}
    if d.chance(0.2):
        named["sequence_lens"] = d.operand([x.dims[1]], "int32", 1, x.least(0))
    if d.chance(0.12):
        named["clip"] = d.choice([0.5, 1.0])
    if d.chance(0.25):
        chosen = named["activations"] = d.choices(_ACTIVATIONS, k=functions * sides)
        with_beta = sum(name in ("HardSigmoid", "ScaledTanh", "Affine") for name in chosen)
        named["activation_alpha"] = d.choices([0.25, 0.5], k=with_beta + chosen.count("LeakyRelu")) or None
        named["activation_beta"] = d.choices([0.4, 0.75], k=with_beta) or None
    if op == "GRU":
        named["linear_before_reset"] = d.maybe(1)
    if op == "LSTM":
        named["initial_c"] = d.maybe(d.operand(state))
        named["P"] = d.weight(sides, 3 * hidden) if d.chance(0.2) else None
        named["input_forget"] = 1 if d.chance(0.1) else None
    w, r = d.weight(sides, rows, x.size(2)), d.weight(sides, rows, hidden)
    results = d.op(op, x, w, r, outputs=2 + (op == "LSTM"), hidden_size=hidden, direction=direction, **named)
    return d.sample(results, d.randint(1, len(results)))


MOTIFS = {matmul: 4, gemm: 2, einsum: 1, softmax: 3, batch_norm: 1, normalization: 3, layer_norm: 1.5, recurrent: 3}
