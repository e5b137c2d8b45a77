"""Inputs in forms that onnxruntime takes and ONNX's specification does not, as the specification has them."""

from collections.abc import Sequence

from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value

# For each operator, the positions of the inputs that are one number, and may come with the shape [1].
_SCALARS: dict[str, Sequence[int]] = {
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow"), (0,)),
    **dict.fromkeys(("CumProd", "CumSum", "Trilu"), (1,)),
    **dict.fromkeys(("Clip", "DFT", "Dropout"), (1, 2)),
    "MelWeightMatrix": range(5),
    "Pad": (2,),
    "STFT": (1, 3),
}


def as_specified(g: OnnxBuilder, op: str, inputs: Sequence[Value | None]) -> list[Value | None]:
    return [x if x is None or x.guessed else _specified(g, op, position, x) for position, x in enumerate(inputs)]


def _specified(g: OnnxBuilder, op: str, position: int, x: Value) -> Value:
    if x.known_shape is None:
        return x
    if position in _SCALARS.get(op, ()) and x.shape == (1,):
        return g.scalar(x)
    if op == "STFT" and position == 0 and x.rank == 2:  # a real signal
        return g.unsqueeze(x, [2])
    return x
