"""Sequences that are made, changed and read again. Only the tensors that come out of them are compared."""

import numpy as np
from onnx import helper

from random_graphs.conditioning import Rejected
from random_graphs.draft import code


def sequence(d):
    if d.opset < 11:
        raise Rejected("the opset has no sequences")
    x, nodes, read = d.pick("fffi", (1, 2, 3, 4)), [], []

    def emit(op, *inputs, **attributes):
        read.extend(x for x in inputs if not isinstance(x, str))
        names = [x if isinstance(x, str) else x.name for x in inputs]
        nodes.append(helper.make_node(op, names, [name := f"s{d.getrandbits(48)}"], **attributes))
        return name

    def position(count, beyond=0):
        return d.constant(np.array(d.randrange(-count, count + beyond), d.choice([np.int32, np.int64])))

    axis, form = d.any_axis(x), d.randrange(4)
    if form == 0:
        count, item = d.randint(1, 3), x
        items = emit("SequenceConstruct", x, *(d.operand(x.dims, x.dtype) for _ in range(count - 1)))
    elif form == 1:
        count, item = 1, x
        items = emit("SequenceInsert", emit("SequenceEmpty", dtype=code(x.dtype)), x)
    elif form == 2:
        count, item = x.size(axis), None
        items = emit("SplitToSequence", x, axis=axis, keepdims=d.choice([0, 1]))
    else:
        step = d.randint(1, x.size(axis))
        sizes = [min(step, x.size(axis) - start) for start in range(0, x.size(axis), step)]
        count, item = len(sizes), None
        items = emit("SplitToSequence", x, d.constant(np.array(d.choice([step, sizes]))), axis=axis)
    for _ in range(d.randint(0, 2)):
        if count > 1 and d.chance(0.5):
            items = emit("SequenceErase", items, *d.choice([[], [position(count)]]))
            count -= 1
        else:
            added = item or emit("SequenceAt", items, position(count))
            items = emit("SequenceInsert", items, added, *d.choice([[], [position(count, 1)]]))
            count += 1
    if d.chance(0.1):
        return d.op("Mul", x, d.op("Cast", d.block(nodes, read, emit("SequenceLength", items)), to=code(x.dtype)))
    if d.chance(0.4):
        return d.block(nodes, read, emit("SequenceAt", items, position(count)))
    return d.block(nodes, read, emit("ConcatFromSequence", items, axis=axis, new_axis=d.choice([0, 1])))


MOTIFS = {sequence: 3}
