"""To Core ML's classical models: a pipeline of them, with a network for each run of tensor operators."""

from collections.abc import Sequence
from dataclasses import replace

from convert.formats.coreml.classic import writer
from convert.formats.coreml.classic.classifiers import fit_classifiers
from convert.formats.coreml.classic.network_stage import NetworkStage, spec_of
from convert.formats.coreml.classic.selections import with_selections_as_branches
from convert.formats.coreml.classic.split import is_flat, reads, split_stages
from convert.formats.coreml.classic.strings import without_string_tensors
from convert.formats.coreml.description import add_metadata
from convert.formats.coreml.outline import interface
from convert.formats.coreml.schema import Model
from convert.hub.interface import Port, shape_flag, show
from convert.hub.model import Compression, Exported, Imported, Load
from convert.options.declared import Options
from convert.refusals import raise_problems
from convert.walker import Walker, translators_of
from registry import ConversionError, Unsupported, onnx_to_classic
from translators.builders.coreml.classic import PipelineBuilder, size_of
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dims import is_static
from translators.ir.graph import DOUBLE, INT, STRING, Graph, Node, Value, is_integer, present
from translators.ir.names import Names


def export_pipeline(batched: Imported, load: Load, options: Options) -> Exported:
    raise_problems(batched.graph)
    g = OnnxBuilder()
    model = load(g, {port.name: _for_one_sample(g, port) for port in batched.inputs})
    raise_problems(model.graph)
    try:
        model.graph = with_selections_as_branches(g, without_string_tensors(g, model.graph))
        fit_classifiers(g, model)
        pipeline = _Pipeline(model)
    except Unsupported as error:
        raise ConversionError(f"the model cannot be written as a pipeline: {error}; {error.remedy}") from error
    if not pipeline.networks and (options.quantize is not None or options.precision == "float16"):
        raise ConversionError("--quantize and --precision float16 are for a network's weights; this model has none")

    names = pipeline.names()
    networks = {node: stage.export(g, model, names, options) for node, stage in pipeline.networks.items()}
    stages = [
        spec_of(networks[node]) if node in networks else writer.write_stage(node, names)
        for node in pipeline.graph.nodes
    ]
    written = writer.write_pipeline(stages, pipeline.description(stages, names))
    add_metadata(written.spec, model.metadata)
    warnings = [*g.warnings, *pipeline.target.warnings, *(note for done in networks.values() for note in done.warnings)]
    summary = [f"Stages: {', '.join(stage.WhichOneof('Type') for stage in stages)}"] if len(stages) > 1 else []
    compression = _in_all([done.compression for done in networks.values() if done.compression], written.spec.ByteSize())
    return Exported(
        written,
        interface(written.spec),
        model,
        pipeline.graph,
        list(dict.fromkeys(warnings)),
        written.min_ios,
        summary,
        compression,
    )


def _for_one_sample(g: OnnxBuilder, port: Port) -> Sequence[int | str]:
    sizes = port.sizes or ()
    if not is_static(sizes[1:]) or port.listed or port.bounds:
        raise ConversionError(
            f"input {port.name!r} has the shape {show(sizes)}, and Core ML's classical models take one sample of a "
            f"fixed size; give that with {shape_flag(port.name)}"
        )
    if is_static(sizes):
        return sizes
    g.warn("Core ML's classical models take one sample at a time, so the batch is 1")
    return (1, *sizes[1:])


def _in_all(parts: Sequence[Compression], size: int) -> Compression | None:
    if not parts:
        return None
    saved = sum(part.bytes_before - part.bytes_after for part in parts)
    worst = max(parts, key=lambda part: part.worst_error)
    return replace(worst, tensors=sum(p.tensors for p in parts), bytes_before=size + saved, bytes_after=size)


class _Pipeline:
    """`graph` has a node for each stage, and features as its values."""

    def __init__(self, model: Imported) -> None:
        self._model = model
        self._runs = split_stages(model.graph)
        self.target = PipelineBuilder()
        self.networks: dict[Node[Value], NetworkStage] = {}
        self._label = next((y for y in model.graph.outputs if y.dtype.kind in "iO" and y.known_shape == (1,)), None)
        self._ports: dict[Value, Port] = {}  # of the inputs that keep their shapes, which only networks read
        inputs = [self._input(x, port) for x, port in zip(model.graph.inputs, model.inputs, strict=True)]
        self.graph = self.target.subgraph(self._emit, inputs)

    def _input(self, x: Value, port: Port) -> Value:
        target = self.target
        if x.dtype == STRING and size_of(x) != 1:
            raise ConversionError(
                f"input {port.name!r} has the type string and {size_of(x)} elements, and Core ML has no such arrays; "
                "export the model with an input for each column"
            )
        if x.dtype == STRING or x.dtype.names:
            feature = target.scalar(x.dtype)
        elif not is_flat(x) or not any(self._runs[::2]):
            feature = Value(DOUBLE, x.shape or (1,))
            self._ports[feature] = port
        elif size_of(x) == 1:
            feature = target.scalar(INT if is_integer(x.dtype) else DOUBLE)
        else:
            feature = target.vector(size_of(x))
            if x.dtype.kind != "f":
                target.warn(f"input {port.name!r} changes from {x.dtype} to double")
        return target.features.setdefault(x, feature)

    def _emit(self, *inputs: Value) -> list[Value]:
        target, model = self.target, self._model
        walker = Walker(target, [translators_of(onnx_to_classic, target)], "Core ML cannot do this to strings")
        for position, run in enumerate(self._runs):
            if position % 2 == 0:
                walker.walk(Graph([], run, []))
            elif run:
                self._add_network(run)
        walker.raise_refusals()
        outputs: list[Value] = []
        for y, name in zip(model.graph.outputs, model.output_names, strict=True):
            target.origin = ("output", name)
            if y.const is not None:
                raise Unsupported(f"output {name!r} is a constant", "leave it out with --outputs")
            feature = self._output(y)
            if feature in (*inputs, *outputs):  # each output needs a stage that writes it under its own name
                if feature in self._ports or y.dtype.kind in "OV":
                    raise Unsupported(f"output {name!r} repeats an input or an output", "leave it out with --outputs")
                feature = target.scaled(y, 0.0, 1.0)
            outputs.append(feature)
        # Only now is it known which of a network's values the later stages read.
        for node, stage in self.networks.items():
            made = (y for inner in stage.nodes for y in present(inner.outputs))
            stage.flat_outputs = {y: target.features[y] for y in made if y in target.features}
            node.outputs = [*stage.flat_outputs.values(), *stage.shaped_outputs.values()]
        return outputs

    def _add_network(self, nodes: list[Node[Value]]) -> None:
        target = self.target
        made = {y for node in nodes for y in node.outputs}
        target.origin = nodes[0].origin
        inputs = {x: target.array(x) for node in nodes for x in reads(node) if x not in made}
        stage = NetworkStage(nodes, inputs, self._ports)
        node = Node[Value]("neuralNetwork", list(inputs.values()), [], {}, target.origin)
        target.record(node)
        self.networks[node] = stage
        if classify := stage.classify:
            labels = classify.attributes["labels"]
            classify.outputs = [y or Value(labels.dtype, (1,)) for y in classify.outputs]
            features = target.scalar(labels.dtype), target.dictionary(labels)
            target.features |= dict(zip(present(classify.outputs), features, strict=True))

    def _output(self, y: Value) -> Value:
        target = self.target
        if y is self._label:
            return target.category(y)
        for stage in self.networks.values():
            if any(y in node.outputs and node is not stage.classify for node in stage.nodes):
                return stage.shaped_outputs.setdefault(y, Value(y.dtype, y.known_shape))
        feature = target.feature(y)
        if feature in target.labels:
            target.warn(f"output {target.origin[1]!r} is one dictionary from label to probability, as Core ML gives it")
        return target.array(y) if feature.dtype == INT and not is_integer(y.dtype) else feature

    def names(self) -> Names:
        model = self._model
        names = Names(model.output_names)
        for feature, port in zip(self.graph.inputs, model.inputs, strict=True):
            names.assign(feature, port.name)
        for feature, name in zip(self.graph.outputs, model.output_names, strict=True):
            if (chosen := names.assign(feature, name)) != name:
                self.target.warn(f"output {name!r} is renamed {chosen!r}: Core ML needs a name of its own for each")
        return names

    def description(self, stages: Sequence[Message], names: Names) -> Message:
        model, description = self._model, Model().description
        declared = {f.name: f for stage in stages for f in (*stage.description.input, *stage.description.output)}
        for x, port in zip(self.graph.inputs, model.inputs, strict=True):
            feature = description.input.add(**writer.describe(x, names.of(x)))
            feature.CopyFrom(declared.get(feature.name, feature))
            feature.shortDescription = port.description
        for y, value, port in zip(self.graph.outputs, model.graph.outputs, model.outputs, strict=True):
            description.output.append(declared[names.of(y)])
            description.output[-1].shortDescription = port.description
            if value is self._label:
                description.predictedFeatureName = names.of(y)
        return description
