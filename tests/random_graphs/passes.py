"""The import alone, and each graph pass alone after it, written as ONNX again and run."""

from functools import partial

from convert.formats.onnx import writer as onnx_writer
from convert.formats.onnx.opset import at_opset
from convert.formats.onnx.target import default_opset
from convert.formats.table import ONNX
from convert.hub.adapt.loader import Loader
from convert.hub.passes.fusion.rules import fuse
from convert.hub.passes.rank.rules import reduce_rank
from convert.hub.passes.rewrite import rewrite
from convert.hub.passes.transposes import cancel_transposes
from convert.options.declared import Options
from convert.refusals import raise_problems
from random_graphs import sessions
from random_graphs.judges import Skipped, compare, run_onnx
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code

PASSES = {
    "import": lambda _, graph: graph,
    "dead code": lambda _, graph: remove_dead_code(graph),
    "transposes": cancel_transposes,
    "fusion": lambda g, graph: fuse(g, graph, attention=True, is_apart=lambda _: False),
    "rank": lambda g, graph: reduce_rank(g, graph, 5),
    "rank, down to 4": lambda g, graph: reduce_rank(g, graph, 4),
}


def _spelled_out(g, node):
    """Fusion makes an operator that only the targets know."""
    if node.op != "ScaledDotProductAttention":
        return None
    x, key, value, *mask = node.inputs
    scores = g.MatMul(x, g.move_axis(key, -1, -2)) / x.size(-1) ** 0.5
    return [g.MatMul(g.Softmax(scores + mask[0] if mask else scores, axis=-1), value)]


def check_passes(sample, _seed):
    if sample.by_specification:
        raise Skipped("onnxruntime departs from the specification on it")
    try:
        sessions.open_session(sample.model.SerializeToString())
    except sessions.ERRORS as error:
        raise Skipped("onnxruntime runs its nodes, but infers wrong shapes for the whole") from error
    load, seen = Loader(ONNX.open_model(sample.model), Options()), set()
    for name, run_pass in PASSES.items():
        imported = load(g := OnnxBuilder())
        raise_problems(imported.graph)
        graph = rewrite(g, run_pass(g, imported.graph), partial(_spelled_out, g))
        graph, opset = at_opset(g, remove_dead_code(graph), default_opset(load.source), may_rise=True)
        model = onnx_writer.write_model(graph, opset, imported.inputs, imported.outputs, imported.metadata).whole()
        if (written := model.SerializeToString()) not in seen:
            seen.add(written)
            compare(run_onnx(model, sample.feeds), sample.expected, name)
    return "changed by a pass" if len(seen) > 1 else ""
