"""The import alone, and each graph pass alone after it, written as ONNX again and run."""

from functools import partial

from convert import sources
from convert.adapt.loader import Loader
from convert.formats import onnx_writer
from convert.options import Options
from convert.passes.dead_code import remove_dead_code
from convert.passes.fusion import fuse
from convert.passes.rank import reduce_rank
from convert.passes.rewrite import rewrite
from convert.passes.transposes import cancel_transposes
from convert.refusals import raise_problems
from random_graphs import sessions
from random_graphs.judges import Skipped, compare, run_onnx
from translators.builders.onnx import OnnxBuilder

_OPSET = 21  # onnxruntime lacks some kernels of later ones

PASSES = {
    "import": lambda _, graph: graph,
    "dead code": lambda _, graph: remove_dead_code(graph),
    "transposes": cancel_transposes,
    "fusion": lambda g, graph: fuse(g, graph, attention=True, is_apart=lambda _: False),
    "rank": lambda g, graph: reduce_rank(g, graph, 5),
    "rank, down to 4": lambda g, graph: reduce_rank(g, graph, 4),
}


def _spelled_out(g, node):
    """Fusion makes operators, and a Gemm of any rank, that only the targets know. Cast is too new."""
    x, *others = node.inputs or [None]
    if node.op == "Swish":
        return [x * g.Sigmoid(x * node.attributes.get("alpha", 1.0))]
    if node.op == "Cast" and "round_mode" in node.attributes:
        return [g.Cast(x, to=node.attributes["to"])]
    if node.op == "Gemm" and x.rank != 2:
        return [g.MatMul(x, others[0]) + others[1]]
    if node.op == "ScaledDotProductAttention":
        key, value, *mask = others
        scores = g.MatMul(x, g.move_axis(key, -1, -2)) / x.size(-1) ** 0.5
        return [g.MatMul(g.Softmax(scores + mask[0] if mask else scores, axis=-1), value)]
    return None


def check_passes(sample, _seed):
    if sample.by_specification:
        raise Skipped("onnxruntime departs from the specification on it")
    try:
        sessions.open_session(sample.model.SerializeToString())
    except sessions.ERRORS as error:
        raise Skipped("onnxruntime runs its nodes, but infers wrong shapes for the whole") from error
    load, seen = Loader(sources.open_onnx(sample.model), Options.of({})), set()
    opset = max(_OPSET, sample.model.opset_import[0].version)
    for name, run_pass in PASSES.items():
        imported = load(g := OnnxBuilder())
        raise_problems(imported.graph)
        graph = rewrite(g, run_pass(g, imported.graph), partial(_spelled_out, g))
        model = onnx_writer.write_model(graph, opset, imported.inputs, imported.output_names, imported.metadata).whole()
        if (written := model.SerializeToString()) not in seen:
            seen.add(written)
            compare(run_onnx(model, sample.feeds), sample.expected, name)
    return "changed by a pass" if len(seen) > 1 else ""
