"""Models with dynamic sizes, and what a Core ML target declares of them."""

import numpy as np

from support.onnx_cases import W, parse

# Of the tokens, the past and the mask.
_NAMES = {
    "optimum": ("sequence_length", "past_sequence_length", "past_sequence_length + sequence_length"),
    "onnxruntime": ("sequence_length", "past_sequence_length", "total_sequence_length"),
    "old": ("sequence_length", "past_sequence_length", "past_sequence_length + 1"),
    "numbered": ("s0", "s1", "s2"),
}


def decoder(layers, names="optimum", prefix="past"):
    """Attention over a past, with a table of 48 positions. Its inputs are ids, mask, and a past for each layer."""
    pasts = [f'"{prefix}{i}"' for i in range(layers)]
    body = [
        f"p = Shape<start=1, end=2>({pasts[0]}) s = Shape<start=1>(ids) t = Add(p, s)",
        "first = Squeeze(p) end = Squeeze(t)",
        "r = Range(first, end, one) at = Gather(positions, r) words = Gather(vocabulary, ids) x0 = Add(words, at)",
        "m = Cast<to=1>(mask) bias = Unsqueeze(m, second)",
    ]
    for i, past in enumerate(pasts):
        body.append(
            f"k{i} = Concat<axis=1>({past}, x{i}) kt{i} = Transpose<perm=[0,2,1]>(k{i}) a{i} = MatMul(x{i}, kt{i}) "
            f"b{i} = Add(a{i}, bias) w{i} = Softmax(b{i}) x{i + 1} = MatMul(w{i}, k{i})"
        )
    inputs = ", ".join(
        ["int64[batch_size,S] ids", "int64[batch_size,T] mask", *(f"float[batch_size,P,4] {x}" for x in pasts)]
    )
    weights = {"one": np.int64(1), "second": [1], "positions": W(48, 4), "vocabulary": W(9, 4)}
    model = parse(f"g ({inputs}) => (x{layers}) {{ {' '.join(body)} }}", **weights)
    for x in model.graph.input:
        size = x.type.tensor_type.shape.dim[1]
        size.dim_param = _NAMES[names]["SPT".index(size.dim_param)]
    return model


def declared(target):
    """Each input's default shape and ranges."""
    arrays = {x.name: x.type.multiArrayType for x in target.spec.description.input}
    return {
        name: (tuple(array.shape), [(r.lowerBound, r.upperBound) for r in array.shapeRange.sizeRanges])
        for name, array in arrays.items()
    }
