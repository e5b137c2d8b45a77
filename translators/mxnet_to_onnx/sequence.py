"""Operators on a batch of sequences that are padded to one length."""

from typing import Literal

from registry import mxnet_to_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import INT, Value
from translators.mxnet_to_onnx.arguments import optional_input
from translators.mxnet_to_onnx.numbers import as_type, at_least_1d, scalar_like


def reversed_in_time(g: OnnxBuilder, x: Value, lengths: Value | None) -> Value:
    return g.flip(x, 0) if lengths is None else g.ReverseSequence(x, as_type(g, lengths, INT))


@mxnet_to_onnx("SequenceReverse")
def sequence_reverse(
    g: OnnxBuilder, x: Value, lengths: Value | None = None, *, use_sequence_length: bool = False, axis: Literal[0] = 0
) -> Value:
    return reversed_in_time(g, g.move_axis(x, axis, 0), optional_input(lengths, use_sequence_length, "sequence_length"))


@mxnet_to_onnx("SequenceMask")
def sequence_mask(
    g: OnnxBuilder,
    x: Value,
    lengths: Value | None = None,
    *,
    use_sequence_length: bool = False,
    value: float = 0.0,
    axis: Literal[0, 1] = 0,
) -> Value:
    if (lengths := optional_input(lengths, use_sequence_length, "sequence_length")) is None:
        return x
    steps = g.along(g.arange(g.dim(x, axis)), axis, x.rank)
    limits = g.along(as_type(g, lengths, INT), 1 - axis, x.rank)
    return g.Where(g.Less(steps, limits), x, scalar_like(g, value, x.dtype))


@mxnet_to_onnx("SequenceLast")
def sequence_last(
    g: OnnxBuilder,
    x: Value,
    lengths: Value | None = None,
    *,
    use_sequence_length: bool = False,
    axis: Literal[0, 1] = 0,
) -> Value:
    if (lengths := optional_input(lengths, use_sequence_length, "sequence_length")) is None:
        return at_least_1d(g, g.Gather(x, g.dim(x, axis) - 1, axis=axis))
    return g.GatherND(g.move_axis(x, axis, 1), g.Unsqueeze(as_type(g, lengths, INT) - 1, [1]), batch_dims=1)
