"""A run of tensor operators as a network in a pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from convert.exporters.nn import export_network
from convert.formats.names import Names
from convert.hub import Classifier, Exported, Imported, Load
from convert.interface import Metadata, Port
from convert.options import Options
from convert.passes.classifiers import CLASSIFY
from convert.passes.dead_code import remove_dead_code
from translators.builders.onnx import OnnxBuilder
from translators.graph import FLOAT, Graph, Node, Value, present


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

    def export(self, g: OnnxBuilder, whole: Imported, names: Names, load: Load, options: Options) -> Exported:
        features = list(dict.fromkeys(self.inputs.values()))
        ports = [self.ports.get(x) or Port(names.of(x, "features"), FLOAT, x.static_shape) for x in features]
        flat, classifier = dict(self.flat_outputs), None
        if node := self.classify:
            label, chances = (flat.pop(y) for y in present(node.outputs))
            classifier = Classifier(names.of(label, "label"), names.of(chances, "scores"), node.attributes["labels"])
        results: dict[str, Value] = {}

        def emit(*values: Value) -> list[Value]:
            self._replay(g, dict(zip(features, values, strict=True)))
            results.update({names.of(feature): y for y, feature in self.shaped_outputs.items()})
            for y, feature in flat.items():
                results[names.of(feature, y.name or "features")] = g.Reshape(g.cast(y, FLOAT), [-1])
            if node:
                results[names.of(chances)] = g.cast(present(node.inputs)[0], FLOAT)
            return list(results.values())

        graph = remove_dead_code(g.subgraph(emit, [g.variable(p.dtype, p.symbolic_shape(), p.name) for p in ports]))
        model = Imported(graph, ports, list(results), Metadata(), whole.source_graph, classifier)
        exported = export_network(g, replace(model, image_outputs=whole.image_outputs), load, options)

        # A feature must have one type in all the stages that declare it.
        doubles = {names.of(x) for x in (*features, *flat.values()) if x not in self.ports}
        description = exported.model.spec.description
        for declared in (*description.input, *description.output):
            if declared.name in doubles:
                declared.type.multiArrayType.dataType = "DOUBLE"
        return exported

    def _replay(self, g: OnnxBuilder, given: Mapping[Value, Value]) -> None:
        """Records the nodes, changed to read the values that are `given` for the features."""
        g.origin = self.nodes[0].origin
        restored = {x: g.cast(g.Reshape(given[feature], x.static_shape), x.dtype) for x, feature in self.inputs.items()}
        for node in Graph([], self.nodes, []).all_nodes():
            node.inputs = [x and restored.get(x, x) for x in node.inputs]
            for subgraph in node.subgraphs:
                subgraph.outputs = [restored.get(y, y) for y in subgraph.outputs]
        for node in self.nodes:
            if node.op != CLASSIFY:
                g.record(node)
