import numpy as np

from registry import onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.ir.graph import BOOL, HALF, INT32, Value, present


@onnx_to_mil("UpdateState")
def update_state(g: MilBuilder, before: Value, entries: Value, position: Value, *, layer: int) -> list[Value]:
    """Not an ONNX operator: `mil/in_place.py` makes it. Returns the layer and the whole state, both as read back.

    The ops are written directly, since a state stays float16 in a float32 program.
    """
    old = g.cast(before, HALF)
    assert old.producer is not None and old.producer.op == "read_state"
    state = present(old.producer.inputs)[0]
    _, heads, tokens, width = old.static_shape

    def corner(first: list[int], token: Value, last: int) -> Value:
        return g.concat(values=(np.array(first), token, np.array([last])), axis=0, interleave=False)

    closed = g.cast(np.zeros(4, bool), BOOL)  # no bound is open, and no axis is dropped
    plain = {"stride": g.cast([1] * 4, INT32), "begin_mask": closed, "end_mask": closed, "squeeze_mask": closed}
    end = g.add(x=position, y=g.sizes(entries, [2]))
    place = {"begin": corner([layer, 0], position, 0), "end": corner([layer + 1, heads], end, width)}
    arguments = {"x": old, "update": g.cast(entries, old.dtype), **place, **plain}
    (updated,) = g.write("slice_update", arguments, [g.variable(old.dtype, old.shape)])
    g.write("write_state", {"input": state, "data": updated}, [])
    (new,) = g.write("read_state", {"input": state}, [g.variable(old.dtype, old.shape)])
    bounds = {"begin": g.cast([layer, 0, 0, 0], INT32), "end": g.cast([layer + 1, heads, tokens, width], INT32)}
    this_layer = g.variable(old.dtype, (1, heads, tokens, width))
    g.write("slice_by_index", {"x": new, **bounds, **plain}, [this_layer])
    return [this_layer, new]
