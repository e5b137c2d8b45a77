"""To an ML Program in a `.mlpackage` folder."""

from convert.compression.mil import compress
from convert.compression.plan import Plan
from convert.exporters.flexible import default_shapes
from convert.exporters.lowering import Lowering
from convert.exporters.program_options import ProgramOptions
from convert.formats import mil_writer
from convert.formats.coreml_description import check_inputs, check_lists
from convert.hub import Exported, Load
from convert.options import Options
from convert.passes.fusion import fuse
from convert.passes.precision import float32_nodes
from registry import onnx_to_mil
from translators.builders.mil import MilBuilder
from translators.builders.mil_limits import OP_SINCE
from translators.builders.nn_limits import MAX_RANK
from translators.builders.onnx import OnnxBuilder
from translators.graph import FLOAT, Graph, Value


def export(load: Load, options: Options) -> Exported:
    settings = ProgramOptions(options)
    # As in Apple's converter, a recurrence is a loop.
    g, target = OnnxBuilder(most_unrolled_steps=1), MilBuilder(settings.min_ios, settings.dtype)
    imported = load(g)
    check_inputs(imported.inputs)
    check_lists(imported.inputs, settings.min_ios)
    emptied, plan = g.emptied, Plan(imported, settings.scheme)
    settings.check_kept(node.origin for graph in (imported.source_graph, imported.graph) for node in graph.all_nodes())

    def last_pass(graph: Graph[Value]) -> Graph[Value]:
        graph = fuse(g, graph, settings.min_ios >= OP_SINCE["scaled_dot_product_attention"], settings.keeps)
        if target.node in target.float32_nodes:
            target.float32_nodes.update(graph.all_nodes())
        elif settings.dtype != FLOAT:
            target.float32_nodes.update(float32_nodes(g, graph, settings.keeps))
        return graph

    def emit(*inputs: Value) -> list[Value]:
        pairs = zip(inputs, imported.graph.inputs, strict=True)
        values = [target.from_input(x, like) for x, like in pairs]
        return Lowering(g, target, onnx_to_mil, "Core ML", MAX_RANK, last_pass).run(imported.graph, values)

    ops = target.subgraph(emit, [target.input(x) for x in imported.graph.inputs])
    defaults = default_shapes(load, imported, emptied)
    compress(target, ops, plan, settings.keeps)
    program = mil_writer.write_model(target, ops, imported, defaults)
    warnings = [*g.warnings, *target.warnings]
    return Exported(program, imported, ops, warnings, program.min_ios, compression=plan.result(program.byte_size()))
