from registry import Array, nn_to_onnx
from translators.builders.coreml.nn_weights import Weights, read_weights
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
from translators.recipes.blobs import as_index


def _dense(g: OnnxBuilder, x: Value, weights: Array, bias: Array | None, quantizes_input: bool) -> Value:
    """`weights` is [out, in]."""
    if quantizes_input:
        g.warn(
            f"layer {g.origin[1]!r} rounds its input to 8 bits on a device, by an unpublished rule; ONNX keeps float32"
        )
    if x.rank == 2:
        return g.Gemm(x, weights, bias, transB=1)
    y = g.MatMul(x, weights.T)
    return y if bias is None else y + bias


@nn_to_onnx("innerProduct")
def inner_product(
    g: OnnxBuilder,
    x: Value,
    *,
    inputChannels: int,
    outputChannels: int,
    hasBias: bool,
    weights: Weights,
    bias: Weights,
    int8DynamicQuantize: bool,
) -> Value:
    w = read_weights(weights, [outputChannels, inputChannels])
    b = read_weights(bias, [outputChannels], "bias") if hasBias else None
    if x.rank <= 3:
        return _dense(g, x, w, b, int8DynamicQuantize)
    rows = _dense(g, g.Flatten(x, axis=x.rank - 3), w, b, int8DynamicQuantize)
    return g.Reshape(rows, [*g.dims(x)[:-3], outputChannels, 1, 1])


@nn_to_onnx("batchedMatmul")
def batched_matmul(
    g: OnnxBuilder,
    a: Value,
    b: Value | None = None,
    *,
    transposeA: bool,
    transposeB: bool,
    weightMatrixFirstDimension: int,
    weightMatrixSecondDimension: int,
    hasBias: bool,
    weights: Weights,
    bias: Weights,
    int8DynamicQuantize: bool,
) -> Value:
    offsets = read_weights(bias, [weightMatrixSecondDimension], "bias") if hasBias else None
    if b is None:
        matrix = read_weights(weights, [weightMatrixSecondDimension, weightMatrixFirstDimension])
        return _dense(g, a, matrix, offsets, int8DynamicQuantize)
    if a.rank == 1:
        a = g.unsqueeze(a, [0])
    if b.rank == 1:
        b = g.unsqueeze(b, [1])
    if transposeA:
        a = g.move_axis(a, -1, -2)
    if transposeB:
        b = g.move_axis(b, -1, -2)
    y = g.MatMul(a, b)
    return y if offsets is None else y + offsets


def _embed(g: OnnxBuilder, ids: Value, weights: Weights, shape: list[int], bias: Weights, has_bias: bool) -> Value:
    table = read_weights(weights, shape).T
    if has_bias:
        table = table + read_weights(bias, shape[:1], "bias")
    return g.Gather(table, as_index(g, ids))


@nn_to_onnx("embedding")
def embedding(
    g: OnnxBuilder, x: Value, *, inputDim: int, outputChannels: int, hasBias: bool, weights: Weights, bias: Weights
) -> Value:
    vectors = _embed(g, g.squeeze(x, [-3, -2, -1]), weights, [outputChannels, inputDim], bias, hasBias)
    return g.unsqueeze(vectors, [-2, -1])


@nn_to_onnx("embeddingND")
def embedding_nd(
    g: OnnxBuilder, x: Value, *, vocabSize: int, embeddingSize: int, hasBias: bool, weights: Weights, bias: Weights
) -> Value:
    return _embed(g, g.squeeze(x, [-1]), weights, [embeddingSize, vocabSize], bias, hasBias)


@nn_to_onnx("dot")
def dot(g: OnnxBuilder, a: Value, b: Value, *, cosineSimilarity: bool) -> Value:
    axes = [-3, -2, -1]
    y = g.ReduceSum(a * b, axes)
    return y / (g.ReduceL2(a, axes) * g.ReduceL2(b, axes)) if cosineSimilarity else y
