"""An ONNX graph as it is drawn, with each node run in onnxruntime."""

from functools import cache, lru_cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

from random_graphs import sessions
from random_graphs.conditioning import SIZES, Rejected
from random_graphs.drawing import F32, Drawing, Tensor
from random_graphs.functions import names_read, outline_function, subgraphs
from random_graphs.sample import Sample

_ORT_DOMAIN = "com.microsoft"
_OPSETS = (7, 9, 10, 11, 11, 12, 13, 13, 14, 16, 17, 17, 18, 18, 19, 20, 21, 22, 23, 24)
# These round nothing, so no twin is disturbed after them, and their ties stay ties.
_EXACT = {
    *("Abs", "Cast", "CastLike", "Ceil", "CenterCropPad", "Clip", "Compress", "Concat", "Constant", "ConstantOfShape"),
    *("DepthToSpace", "Dropout", "Expand", "EyeLike", "Flatten", "Floor", "Gather", "GatherElements", "GatherND"),
    *("GlobalMaxPool", "Hardmax", "Identity", "Max", "MaxPool", "Min", "Neg", "OneHot", "Pad", "ReduceMax"),
    *("ReduceMin", "Relu", "Reshape", "ReverseSequence", "Round", "Sign", "Slice", "SpaceToDepth", "Split"),
    *("Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where"),
}
_EXACT_ON_A_GRID = {"Add", "Sub", "Mul", "Div", "Mod", "Range"}
_CENTRING = {"GroupNormalization", "InstanceNormalization", "LayerNormalization", "MeanVarianceNormalization"}
_SOMETIMES_FED = {"starts", "ends", "pads", "K", "repeats", "min", "max", "constant_value", "k", "sizes"}


def code(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def untyped_shape(name, dtype):
    return helper.make_tensor_value_info(name, code(dtype), None)


class Draft(Drawing):
    def __init__(self, seed):
        super().__init__(seed)
        self.opset, self._by_specification = self.choice(_OPSETS), set()
        self.has_negative_axes = self.opset >= 11

    def op(self, op, *inputs, outputs=None, is_passing=False, specified=None, **named):
        """Adds a node. Each of `named` becomes an input or an attribute, as the opset has it.

        `specified` computes the outputs in NumPy, for a form that onnxruntime gets wrong.
        """
        input_names, attribute_names = _signature(op, self.opset)
        inputs, attributes = [self._as_tensor(x, inputs[0]) for x in inputs], {}
        for name, value in named.items():
            if value is None:
                continue
            if name in attribute_names and not isinstance(value, Tensor):
                attributes[name] = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
            elif name in input_names:
                inputs += [None] * (input_names.index(name) + 1 - len(inputs))
                if name in _SOMETIMES_FED and not isinstance(value, Tensor):
                    value = self.given(np.asarray(value), constant=0.93)
                inputs[input_names.index(name)] = self._as_tensor(value, None)
            else:
                raise Rejected(f"{op} has no {name} at this opset")
        if any(value == [] for value in attributes.values()):
            raise Rejected("an empty attribute has no type")
        node = helper.make_node(op, [x.name if x else "" for x in inputs], [], **attributes)
        results = self._evaluate(node, outputs or 1, is_passing, specified)
        node.output.extend(y.name for y in results)
        self.nodes.append(node)
        if specified:
            self._by_specification.add(results[0].name)
        return results if outputs else results[0]

    def ort(self, op, *inputs, outputs=None, **attributes):
        """Adds a node of one of onnxruntime's own operators."""
        names = [x.name if x else "" for x in inputs]
        while not names[-1]:
            names.pop()
        node = helper.make_node(op, names, [], domain=_ORT_DOMAIN, **attributes)
        results = self._evaluate(node, outputs or 1, is_passing=False, specified=None)
        node.output.extend(y.name for y in results)
        self.nodes.append(node)
        return results if outputs else results[0]

    def block(self, nodes, read, result):
        """Adds nodes that round nothing, and run as one. `result` names the last one's output."""
        read = list(dict.fromkeys(read))
        names = tuple(x.name for x in read)
        serialized = onnx.GraphProto(node=nodes).SerializeToString()
        session = _session(serialized, self.opset, names, tuple(x.dtype for x in read))
        try:
            (y,) = self.evaluate(
                lambda *arrays: session.run([result], dict(zip(names, arrays, strict=True))), read, True
            )
        except sessions.ERRORS as error:
            raise Rejected(f"onnxruntime cannot run it: {error}") from error
        nodes[-1].output[0] = y.name
        self.nodes += nodes
        return y

    def _as_tensor(self, value, first):
        """A bare float takes the first input's type."""
        if value is None or isinstance(value, Tensor):
            return value
        is_bare = type(value) is float
        return self.constant(value, (first.dtype if isinstance(first, Tensor) else F32) if is_bare else None)

    def _evaluate(self, node, count, is_passing, specified):
        names = list(dict.fromkeys(name for name in names_read(node) if name in self._tensors))
        read = [self._tensors[name] for name in names]
        if node.op_type in _CENTRING:
            read[0] = self.blurred(read[0])
        run = specified or self._runner(node, read, count)
        try:
            return self.evaluate(run, read, node.op_type in _EXACT, node.op_type in _EXACT_ON_A_GRID, is_passing)
        except sessions.ERRORS as error:
            raise Rejected(f"onnxruntime cannot run it: {error}") from error

    def _runner(self, node, read, count):
        alone = onnx.NodeProto()
        alone.CopyFrom(node)
        alone.output.extend(f"y{i}" for i in range(count))
        names = [x.name for x in read]
        if not subgraphs(node):  # under standard names, one session serves many graphs
            alone.input[:] = [name and f"x{names.index(name)}" for name in node.input]
            names = [f"x{i}" for i in range(len(read))]
        serialized = onnx.GraphProto(node=[alone]).SerializeToString()
        session = _session(serialized, self.opset, tuple(names), tuple(x.dtype for x in read))
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))

    def finish(self, results):
        read = {name for node in self.nodes for name in names_read(node)}
        outputs = self.outputs_among(results, read)
        if self.chance(0.25) and outputs[-1].rank:  # shows an inferred size that is wrong
            outputs.append(self.op("Shape", outputs[-1]))
        if self.chance(0.05):  # an input or a weight may be an output too
            outputs += [x for x in self.sample(self.pool, 1) if x not in outputs and x.rank <= 5]
        read.update(y.name for y in outputs)
        inputs = [self._tensors[name] for name in self._inputs if name in read]
        if not inputs:
            return None
        weights = [numpy_helper.from_array(array, name) for name, array in self._weights.items() if name in read]
        as_nodes = self.opset >= 9 and self.chance(0.2)
        graph = helper.make_graph(
            [helper.make_node("Constant", [], [w.name], value=w) for w in weights if as_nodes] + self.nodes,
            "random",
            [helper.make_tensor_value_info(x.name, code(x.dtype), self._inputs[x.name]) for x in inputs],
            [helper.make_tensor_value_info(y.name, code(y.dtype), [None] * y.rank) for y in outputs],
            [] if as_nodes else weights,
        )
        model = helper.make_model(graph, ir_version=10, opset_imports=_imports(self.opset))
        while self.chance(0.12):
            outline_function(model, self)
        return Sample(
            model,
            [{x.name: x.runs[size] for x in inputs} for size in range(SIZES)],
            [[y.runs[size] for y in outputs] for size in range(SIZES)],
            [node.op_type for node in self.nodes],
            not self._by_specification.isdisjoint(read),
        )


def _imports(opset):
    return [helper.make_opsetid("", opset), helper.make_opsetid(_ORT_DOMAIN, 1)]


@cache
def _schema(op, opset):
    return onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None


def _signature(op, opset):
    if (schema := _schema(op, opset)) is None or schema.deprecated:
        raise Rejected(f"the opset has no {op}")
    return [x.name for x in schema.inputs], schema.attributes


def _session(nodes, opset, names, dtypes):
    if isinstance(session := _session_or_problem(nodes, opset, names, dtypes), str):
        raise Rejected(f"onnxruntime cannot load it: {session}")
    return session


@lru_cache(maxsize=4096)
def _session_or_problem(nodes, opset, names, dtypes):
    model = onnx.ModelProto(ir_version=10, opset_import=_imports(opset))
    model.graph.ParseFromString(nodes)
    model.graph.name = "nodes"
    model.graph.input.extend(map(untyped_shape, names, dtypes))
    for name in model.graph.node[-1].output:
        model.graph.output.add(name=name)
    try:
        return sessions.open_session(model.SerializeToString())
    except sessions.ERRORS as error:
        return str(error)
