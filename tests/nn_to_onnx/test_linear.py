import numpy as np
from support.nn_cases import case, table
from support.onnx_cases import W, X

MATRIX, BIAS = W(4, 6), W(4)
DENSE = {"weights": MATRIX, "hasBias": True, "bias": BIAS}
INNER = {"inputChannels": 6, "outputChannels": 4, **DENSE}
IMAGE, CHANNELS = X("N", 5, "H", "W"), W(5, 1, 1, low=0.5)


def ids(*shape):
    return X(*shape, dtype=np.int32, low=0, high=6)


def standard(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def local_response(x, size):
    sums = [(x[:, max(0, c - size // 2) : c + (size + 1) // 2] ** 2).sum(1) for c in range(x.shape[1])]
    return x / (1 + 0.5 / size * np.stack(sums, 1)) ** 0.7


test_products = table(
    *(
        case("innerProduct", [X(*shape)], lambda x: x @ MATRIX.T + BIAS, **INNER)
        for shape in ((6,), ("N", 6), ("N", "S", 6))
    ),
    *(
        case(
            "innerProduct",
            [X(*batch, 3, 1, 2)],
            lambda x: (x.reshape(*x.shape[:-3], 6) @ MATRIX.T + BIAS)[..., None, None],
            **INNER,
        )
        for batch in (("N",), ("S", "N"))
    ),
    *(
        case(
            "batchedMatmul",
            [X(*shape)],
            lambda x: x @ MATRIX.T + BIAS,
            weightMatrixFirstDimension=6,
            weightMatrixSecondDimension=4,
            **DENSE,
        )
        for shape in ((6,), ("N", 2, "S", 6))
    ),
    case("batchedMatmul", [X("N", 1, 3, 2), X(5, 4, 3)], lambda a, b: a.mT @ b.mT, transposeA=True, transposeB=True),
    case("batchedMatmul", [X(3), X(3)], lambda a, b: a[None] @ b[:, None]),
    case(
        "embedding",
        [ids("S", "N", 1, 1, 1)],
        lambda x: (MATRIX.T[x[..., 0, 0, 0].astype(int)] + BIAS)[..., None, None],
        inputDim=6,
        outputChannels=4,
        **DENSE,
    ),
    case(
        "embeddingND",
        [ids("N", "S", 1)],
        lambda x: MATRIX.T[x[..., 0].astype(int)] + BIAS,
        vocabSize=6,
        embeddingSize=4,
        **DENSE,
    ),
    case("dot", [X("N", 4, 1, 1)] * 2, lambda a, b: (a * b).sum(1, keepdims=True)),
    case(
        "dot",
        [X(4, 1, 1)] * 2,
        lambda a, b: (a * b).sum(0, keepdims=True) / np.linalg.norm(a) / np.linalg.norm(b),
        cosineSimilarity=True,
    ),
)

NORM = {"channels": 5, "gamma": CHANNELS, "beta": CHANNELS - 1}

test_normalization = table(
    case(
        "batchnorm",
        [IMAGE],
        lambda x: CHANNELS * (x + CHANNELS) / np.sqrt(CHANNELS / 1e4 + 1e-5) + CHANNELS - 1,
        mean=-CHANNELS,
        variance=CHANNELS / 1e4,
        **NORM,
    ),
    case(
        "batchnorm",
        [IMAGE],
        lambda x: CHANNELS * standard(x, (2, 3), 0.5) + CHANNELS - 1,
        computeMeanVar=True,
        instanceNormalization=True,
        epsilon=0.5,
        **NORM,
    ),
    case(
        "batchnorm",
        [IMAGE],
        lambda x: CHANNELS * standard(x, (0, 2, 3), 0.5) + CHANNELS - 1,
        computeMeanVar=True,
        epsilon=0.5,
        **NORM,
    ),
    case(
        "mvn", [IMAGE], lambda x: standard(x, (1, 2, 3), 0.5), acrossChannels=True, normalizeVariance=True, epsilon=0.5
    ),
    case("mvn", [IMAGE], lambda x: x - x.mean((2, 3), keepdims=True)),
    case("l2normalize", [IMAGE], lambda x: x / np.sqrt((x**2).sum((1, 2, 3), keepdims=True) + 9), epsilon=9),
    *(
        case("lrn", [IMAGE], lambda x, n=size: local_response(x, n), alpha=0.5, beta=0.7, localSize=size)
        for size in (2, 3, 41, 2**40)
    ),
    case(
        "layerNormalization",
        [X("N", 4, 6)],
        lambda x: MATRIX * standard(x, (1, 2), 0.5) - MATRIX,
        normalizedShape=[4, 6],
        eps=0.5,
        gamma=MATRIX,
        beta=-MATRIX,
    ),
)
