from registry import Invalid, nn_to_onnx
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import END, OnnxBuilder
from translators.ir.graph import Size, Value
from translators.nn_to_onnx.padding import border_pads
from translators.recipes.blobs import as_index


@nn_to_onnx("padding")
def padding(
    g: OnnxBuilder, x: Value, *, constant: Message, reflection: Message, replication: Message, paddingAmounts: Message
) -> Value:
    top, left, bottom, right = border_pads(paddingAmounts)
    widths: dict[int, tuple[Size, Size]] = {-2: (top, bottom), -1: (left, right)}
    if constant is not None:
        return g.pad(x, widths, constant.value)
    if reflection is None and replication is None:
        raise Invalid("its type of padding is not set")
    return g.pad(x, widths, mode="edge" if reflection is None else "reflect")


@nn_to_onnx("constantPad")
def constant_pad(
    g: OnnxBuilder,
    x: Value,
    given: Value | None = None,
    *,
    value: float,
    padAmounts: list[int],
    padToGivenOutputSizeMode: bool,
) -> Value:
    amounts = g.Reshape(as_index(g, given) if given else padAmounts, [x.rank, 2])
    if padToGivenOutputSizeMode:
        amounts = g.Max(amounts - g.Unsqueeze(g.Shape(x), [1]), 0)
    return g.Pad(x, g.Reshape(g.Transpose(amounts), [-1]), value)


@nn_to_onnx("crop")
def crop(g: OnnxBuilder, x: Value, like: Value | None = None, *, cropAmounts: Message, offset: list[int]) -> Value:
    if like is None:
        top, left, bottom, right = border_pads(cropAmounts)
        return g.Slice(x, [top, left], [-bottom or END, -right or END], [-2, -1])
    if not offset:
        raise Invalid("it crops to the size of a second input, and has no offset")
    if not offset:
        raise Invalid("it has two inputs and no offset")
    top, left = offset
    return g.Slice(x, [top, left], [top + g.dim(like, -2), left + g.dim(like, -1)], [-2, -1])
