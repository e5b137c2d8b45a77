from typing import Literal

from registry import Unsupported, onnx_to_mil
from translators.analysis.values import is_from_zero_up
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import Value


@onnx_to_mil("Pad")
def pad(
    g: MilBuilder, x: Value, pads: Value, fill: float = 0.0, *, mode: Literal["constant", "reflect", "edge"]
) -> Value:
    if pads.const is None:
        if mode != "constant":
            raise Unsupported("input 'pads' is computed at run time")
        return _pad_at_run_time(g, x, pads, fill)
    pairs = pads.const.reshape(2, -1).T
    if pairs.min() < 0:
        raise Unsupported("input 'pads' is negative")
    too_wide = any(
        isinstance(dim, int) and amount >= dim for dim, amount in zip(x.shape, pairs.max(axis=1), strict=True)
    )
    if mode != "constant" and (pairs[:-2].any() or too_wide):
        raise Unsupported(f"attribute mode={mode!r} works only within the last two axes")
    amounts = pairs if mode == "constant" else pairs[-2:]
    return g.pad(x=x, pad=amounts.ravel(), mode=mode.replace("edge", "replicate"), constant_val=fill)


def _pad_at_run_time(g: MilBuilder, x: Value, pads: Value, fill: float) -> Value:
    """Positive amounts are added, then negative ones are cut."""
    # ONNX lists all the amounts before and then all those after. Core ML takes a pair for each axis.
    order = [axis + side for axis in range(x.rank) for side in (0, x.rank)]
    pairs = g.gather(x=g.maximum(x=pads, y=0), indices=order, axis=0)
    padded = g.pad(x=x, pad=pairs, mode="constant", constant_val=fill)
    if is_from_zero_up(pads):
        return padded
    begin, cut = g.multi("split", x=g.maximum(x=g.mul(x=pads, y=-1), y=0), split_sizes=[x.rank] * 2, axis=0)
    masks = dict.fromkeys(("begin_mask", "end_mask", "squeeze_mask"), [False] * x.rank)
    return g.slice_by_index(x=padded, begin=begin, end=g.sub(x=g.shape(x=padded), y=cut), stride=[1] * x.rank, **masks)
