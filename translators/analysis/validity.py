"""Sizes at which a node cannot run, although ONNX's inference accepts them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from registry import Invalid
from translators.analysis.windows import Window
from translators.ir.dims import Dim, is_static, product
from translators.ir.graph import Value, present

Check = Callable[[Sequence[Any], Mapping[str, Any], Value], None]


def check(op: str, inputs: Sequence[Value | None], attributes: Mapping[str, Any], output: Value) -> None:
    if any(value.known_shape is None for value in (*present(inputs), output)):
        return
    if op in _CHECKS:
        _CHECKS[op](inputs, attributes, output)
    if any(isinstance(dim, int) and dim < 0 for dim in output.shape):
        raise Invalid(f"its output would have the shape {list(output.shape)}")


def _require_equal(what: str, found: Dim, expected: Dim) -> None:
    if is_static([found, expected]) and found != expected:
        raise Invalid(f"its input has {found} {what}, where {expected} are needed")


def _window_fits(x: Value, kernel: Sequence[Dim], attributes: Mapping[str, Any]) -> None:
    if not is_static(kernel):
        return
    strides, dilations, pads = (attributes.get(name) for name in ("strides", "dilations", "pads"))
    window = Window.of(kernel, strides, dilations, pads, attributes["auto_pad"])
    for axis, size in enumerate(x.shape[2:]):
        overhang = window.strides[axis] - 1 if attributes.get("ceil_mode") else 0
        room = window.before[axis] + window.after[axis] + overhang
        if isinstance(size, int) and not window.same and size + room < window.spans[axis]:
            raise Invalid(f"its window {window.spans} does not fit in its input {list(x.shape)}")


def _conv(inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> None:
    x, weights = inputs[:2]
    _require_equal("channels", x.shape[1], product([weights.shape[1], attributes["group"]]))
    if is_static(weights.shape[2:]) and attributes.get("kernel_shape") not in (None, list(weights.shape[2:])):
        raise Invalid(f"kernel_shape={attributes['kernel_shape']} contradicts its weights {list(weights.shape)}")
    _window_fits(x, weights.shape[2:], attributes)


def _gemm(inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> None:
    a, b = inputs[:2]
    columns = a.shape[-2] if attributes["transA"] and a.rank > 1 else a.shape[-1]
    rows = b.shape[1] if attributes["transB"] else b.shape[0]
    _require_equal("columns", columns, rows)


def _gather(inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> None:
    size, indices = inputs[0].shape[attributes["axis"]], inputs[1].const
    if isinstance(size, int) and indices is not None and ((indices < -size) | (indices >= size)).any():
        raise Invalid(f"an index is outside its axis of size {size}")


def _reshape(inputs: Sequence[Any], _: Mapping[str, Any], output: Value) -> None:
    _require_equal("elements", product(inputs[0].shape), product(output.shape))


def _divisible(x: Value, axes: Sequence[int], block: int) -> None:
    if any(isinstance(size := x.shape[axis], int) and size % block for axis in axes):
        raise Invalid(f"its input {list(x.shape)} does not divide into blocks of {block}")


def _channels_match(inputs: Sequence[Any], _: Mapping[str, Any], __: Value) -> None:
    x, weights = inputs[:2]
    channels = x.shape[1] if x.rank > 1 else 1
    _require_equal("channels", channels, weights.shape[0])


def _recurrent(inputs: Sequence[Any], attributes: Mapping[str, Any], _: Value) -> None:
    x = inputs[0]
    batch_axis = 0 if attributes["layout"] else 1
    _require_equal("features", x.shape[2], inputs[1].shape[2])
    for state in present(inputs[5:7]):
        _require_equal("sequences", x.shape[batch_axis], state.shape[state.axis(batch_axis)])


def _has_candidates(inputs: Sequence[Any], attributes: Mapping[str, Any], output: Value) -> None:
    """Only a constant is refused: other tensors may be in a branch that is never taken."""
    x = inputs[0]
    if x.const is not None and x.size(attributes["axis"]) == 0 and 0 not in output.shape:
        raise Invalid("it looks for a position along an empty axis")


_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("ArgMax", "ArgMin"), _has_candidates),
    "Conv": _conv,
    "Gather": _gather,
    "Gemm": _gemm,
    "Reshape": _reshape,
    "DepthToSpace": lambda inputs, given, _: _divisible(inputs[0], [1], given["blocksize"] ** 2),
    "SpaceToDepth": lambda inputs, given, _: _divisible(inputs[0], [2, 3], given["blocksize"]),
    **dict.fromkeys(("BatchNormalization", "ConvTranspose", "InstanceNormalization"), _channels_match),
    **dict.fromkeys(
        ("AveragePool", "LpPool", "MaxPool"),
        lambda inputs, given, _: _window_fits(inputs[0], given["kernel_shape"], given),
    ),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), _recurrent),
}
