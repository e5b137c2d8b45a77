"""A run of tensor operators as a network in a pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from convert.formats.coreml.classic.classifiers import CLASSIFY
from convert.formats.coreml.classic.selections import substitute
from convert.formats.coreml.nn.target import export_network
from convert.formats.coreml.nn.writer import NeuralNetworkModel
from convert.hub.interface import Metadata, Port
from convert.hub.model import Exported, Imported
from convert.options.declared import Options
from translators.builders.coreml.nn_weights import Message
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import FLOAT, Node, Value, present
from translators.ir.names import Names


@dataclass
class NetworkStage:
    """Its features are flat arrays, except those of the pipeline's own inputs and outputs that keep their shapes."""

    nodes: list[Node[Value]]
    inputs: Mapping[Value, Value]  # the feature of each value that it reads
    ports: Mapping[Value, Port]  # of each input feature that keeps its shape
    flat_outputs: dict[Value, Value] = field(default_factory=dict)  # the feature of each value that it writes
    shaped_outputs: dict[Value, Value] = field(default_factory=dict)

    @property
    def classify(self) -> Node[Value] | None:
        return next((node for node in self.nodes if node.op == CLASSIFY), None)

    def export(self, g: OnnxBuilder, whole: Imported, names: Names, options: Options) -> Exported:
        features = list(dict.fromkeys(self.inputs.values()))
        ports = [self.ports.get(x) or Port(names.of(x, "features"), FLOAT, x.static_shape) for x in features]
        flat = dict(self.flat_outputs)
        prediction: list[Port] = []
        if node := self.classify:
            label, chances = (flat.pop(y) for y in present(node.outputs))
            labels = node.attributes["labels"]
            prediction.append(Port(names.of(label, "label"), labels.dtype, None, role="label", labels=labels))
            prediction.append(Port(names.of(chances, "scores"), FLOAT, None, role="probabilities", labels=labels))
        results: dict[str, Value] = {}

        def emit(*values: Value) -> list[Value]:
            self._replay(g, dict(zip(features, values, strict=True)))
            results.update({names.of(feature): y for y, feature in self.shaped_outputs.items()})
            for y, feature in flat.items():
                results[names.of(feature, y.name or "features")] = g.Reshape(g.cast(y, FLOAT), [-1])
            if node:
                results.update({port.name: g.cast(present(node.inputs)[0], FLOAT) for port in prediction})
            return list(results.values())

        graph = remove_dead_code(g.subgraph(emit, [g.variable(p.dtype, p.symbolic_shape(), p.name) for p in ports]))
        images = [port for port in whole.outputs if port.image]
        known = {port.name: port for port in images + prediction}
        outputs = [known.get(name) or Port.of(name, y) for name, y in results.items()]
        exported = export_network(g, Imported(graph, ports, outputs, Metadata(), whole.source_graph), options)

        # A feature must have one type in all the stages that declare it.
        doubles = {names.of(x) for x in (*features, *flat.values()) if x not in self.ports}
        description = spec_of(exported).description
        for declared in (*description.input, *description.output):
            if declared.name in doubles:
                declared.type.multiArrayType.dataType = "DOUBLE"
        return exported

    def _replay(self, g: OnnxBuilder, given: Mapping[Value, Value]) -> None:
        """Records the nodes, changed to read the values that are `given` for the features."""
        g.origin = self.nodes[0].origin
        restored = {x: g.cast(g.Reshape(given[feature], x.static_shape), x.dtype) for x, feature in self.inputs.items()}
        substitute(self.nodes, restored)
        for node in self.nodes:
            if node.op != CLASSIFY:
                g.record(node)


def spec_of(network: Exported) -> Message:
    assert isinstance(network.model, NeuralNetworkModel)
    return network.model.spec
