"""The ops at a function's two ends: those that take its inputs, give its outputs, and read and write its states."""

from collections.abc import Sequence

import numpy as np

from convert.formats.coreml.description import array_type
from convert.hub.interface import Port
from registry import ConversionError, Unsupported
from translators.builders.coreml.mil import MilBuilder
from translators.ir.dead_code import sweep
from translators.ir.graph import BOOL, FLOAT, HALF, INT32, DType, Graph, Value

STATES_SINCE = 18
FLOAT16_PORTS_SINCE = 16


def float_types(ios: int) -> list[DType]:
    """Returns the float types that a port may have besides float32."""
    return [HALF] if ios >= FLOAT16_PORTS_SINCE else []


def _float_type(g: MilBuilder, port: Port) -> DType:
    return HALF if port.stored_type is not None and port.stored_type in float_types(g.ios) else FLOAT


def input_variable(g: MilBuilder, port: Port, x: Value) -> Value:
    variable = g.input(x)
    return g.variable(_float_type(g, port), variable.shape) if variable.dtype == FLOAT else variable


def read_input(g: MilBuilder, port: Port, variable: Value, x: Value) -> Value:
    if port.role == "state":
        g.origin = ("input", port.name)
        variable = _read_state(g, variable)
    return g.from_input(variable, x)


def _read_state(g: MilBuilder, state: Value) -> Value:
    return g.write("read_state", {"input": state}, [g.variable(state.dtype, state.shape)])[0]


def finish(g: MilBuilder, graph: Graph[Value], inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    """`graph` has the hub's values as its outputs. It is left with a variable for each that is not a state."""
    g.node = None
    results = list(zip(outputs, graph.outputs, strict=True))
    states = [x for port, x in zip(inputs, graph.inputs, strict=True) if port.role == "state"]
    updates = [(port, y) for port, y in results if port.role == "state"]
    taken = set(graph.inputs)
    ending = g.subgraph(lambda: [_own_variable(g, port, y, taken) for port, y in results if port.role != "state"])
    graph.nodes += ending.nodes
    graph.outputs = ending.outputs
    for state, (port, y) in zip(states, updates, strict=True):
        _write_state(g, graph, state, port, y)
    used = sweep(graph, always_kept={"write_state"})
    unread = [(port, x) for port, x in zip(inputs, graph.inputs, strict=True) if x not in used]
    graph.nodes[:0] = g.subgraph(lambda: [_read_once(g, port, x) for port, x in unread]).nodes


def _read_once(g: MilBuilder, port: Port, x: Value) -> Value:
    """An input that no op reads could not be bound on a device."""
    g.origin = ("input", port.name)
    if port.role == "state":
        return _read_state(g, x)
    return g.write("identity", {"x": x}, [g.variable(x.dtype, x.shape)])[0]


def _own_variable(g: MilBuilder, port: Port, result: Value, taken: set[Value]) -> Value:
    """Each output is a float or int32 tensor that an op makes for it alone."""
    g.origin = ("output", port.name)
    try:
        if result.known_shape is None:
            raise Unsupported("its rank is not known before run time; pin the input sizes with --input-shape")
        is_integer = array_type(result.dtype, f"output {port.name!r}") == "INT32"
        y = g.cast(result, INT32 if is_integer else _float_type(g, port))
        if port.labels is not None:  # `classify` reads it
            return y
        if not y.rank:
            (y,) = g.write("expand_dims", {"x": y, "axes": g.cast([0], INT32)}, [g.variable(y.dtype, [1])])
        elif y in taken or y.const is not None:
            (y,) = g.write("identity", {"x": y}, [g.variable(y.dtype, y.shape)])
    except Unsupported as error:
        raise ConversionError(f"output {port.name!r} cannot be converted: {error}") from error
    taken.add(y)
    return y


def _write_state(g: MilBuilder, graph: Graph[Value], state: Value, port: Port, result: Value) -> None:
    """Writes the state straight after its value is computed, and has later ops read it back, as Apple's converter does.

    A model is reported not to load if the written value is a constant, or is also an output.
    """
    g.origin = ("output", port.name)
    old = next(node.outputs[0] for node in graph.nodes if node.op == "read_state" and node.inputs[0] is state)
    assert old is not None
    preparing = g.subgraph(lambda: [_written_value(g, result, old)])
    (data,) = preparing.outputs
    if data.producer and data.producer.op == "read_state" and data.producer.inputs[0] is state:
        return
    graph.nodes += preparing.nodes
    writing = g.subgraph(lambda: [*g.write("write_state", {"input": state, "data": data}, []), _read_state(g, state)])
    (new,) = writing.outputs
    before = [i for i, node in enumerate(graph.nodes) if data in node.outputs or old in node.outputs]
    position = max(before) + 1
    for node in graph.nodes[position:]:
        node.inputs = [new if x is data else x for x in node.inputs]
    graph.nodes[position:position] = writing.nodes
    graph.outputs = [new if y is data else y for y in graph.outputs]


def _written_value(g: MilBuilder, result: Value, old: Value) -> Value:
    data = g.cast(result, old.dtype)
    if data.const is None:
        return data
    # A select that always takes the constant makes it a computed value.
    never = g.write("greater", {"x": old, "y": g.cast(np.inf, old.dtype)}, [g.variable(BOOL, old.shape)])[0]
    return g.write("select", {"cond": never, "a": old, "b": data}, [g.variable(old.dtype, old.shape)])[0]
