import numpy as np

from registry import onnx_to_mxnet
from translators.builders import mxnet_flow as flow
from translators.builders.mxnet import MxnetBuilder
from translators.graph import INT, Body, Value


@onnx_to_mxnet("If")
def if_(g: MxnetBuilder, condition: Value, *, then_branch: Body, else_branch: Body) -> list[Value]:
    return [*flow.cond(g, condition, then_branch, else_branch)]


@onnx_to_mxnet("Loop")
def loop(
    g: MxnetBuilder, trips: Value | None = None, condition: Value | None = None, *initial: Value, body: Body
) -> list[Value]:

    def test(iteration: Value, going: Value, *_: Value) -> Value:
        if trips is None:
            return going
        return g.broadcast_mul(going, g.cast(g.broadcast_lesser(iteration, trips), going.dtype))

    def step(iteration: Value, going: Value, *carried: Value) -> list[Value]:
        return [g.scalar_op("plus", iteration, 1), *body(iteration, going, *carried)]

    starts = [g.entry(np.array(0, INT)), condition or g.entry(np.array(True)), *initial]
    return [*flow.while_loop(g, starts, test, step)[2:]]
