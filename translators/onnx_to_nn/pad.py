from typing import Literal

from registry import Unsupported, onnx_to_nn
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.ir.graph import Value
from translators.onnx_to_nn.padding import borders


@onnx_to_nn("Pad")
def pad(
    g: NeuralNetworkBuilder, x: Value, pads: Value, fill: float = 0.0, *, mode: Literal["constant", "reflect", "edge"]
) -> Value:
    if pads.const is None:
        if mode != "constant":
            raise Unsupported("input 'pads' is computed at run time")
        return _pad_at_run_time(g, x, pads, fill)
    before, after = pads.const[: x.rank].tolist(), pads.const[x.rank :].tolist()
    if min(before + after) < 0:
        raise Unsupported("input 'pads' is negative")
    is_spatial = x.rank >= 2 and not any(before[:-2] + after[:-2])
    if mode == "constant" and not is_spatial:
        amounts = [amount for pair in zip(before, after, strict=True) for amount in pair]
        return g.constantPad(x, value=fill, padAmounts=amounts)
    widest = (max(pair) for pair in zip(before, after, strict=True))
    too_wide = any(isinstance(dim, int) and amount >= dim for dim, amount in zip(x.shape, widest, strict=True))
    if not is_spatial or (mode == "reflect" and too_wide):
        raise Unsupported(f"attribute mode={mode!r} works only within the last two axes")
    edges = borders(before[-2:], after[-2:])
    if mode == "constant":
        return g.padding(x, paddingAmounts=edges, constant={"value": fill})
    if mode == "reflect":
        return g.padding(x, paddingAmounts=edges, reflection={})
    return g.padding(x, paddingAmounts=edges, replication={})


def _pad_at_run_time(g: NeuralNetworkBuilder, x: Value, pads: Value, fill: float) -> Value:
    """Positive amounts are added, then negative ones are cut."""
    # ONNX lists all the amounts before and then all those after. Core ML takes a pair for each axis.
    order = [axis + side for axis in range(x.rank) for side in (0, x.rank)]
    pairs = g.gather(g.activation("ReLU", pads), order, axis=0)
    padded = g.constantPad(x, pairs, value=fill)
    begin, cut = g.multi("splitND", [1, 1], g.activation("ReLU", g.affine(pads, -1.0)), axis=0, numSplits=2)
    end = g.subtractBroadcastable(g.getShape(padded, rank=1), cut)
    unmasked = [False] * x.rank
    return g.sliceDynamic(padded, begin, end, strides=[1] * x.rank, beginMasks=unmasked, endMasks=unmasked)
