"""The stable forms that each kind of target takes."""

from collections.abc import Callable

from convert.hub.float16.exponentials import shift_log_sum_exps, split_softpluses
from convert.hub.float16.given_masks import floor_given_masks
from convert.hub.float16.logarithms import take_logarithms_first
from convert.hub.float16.masks import clamp_masks
from convert.hub.float16.products import scale_before_products
from convert.hub.float16.rms_norms import gather_rms_norms
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Graph, Node, Value


def stable_forms(
    g: OnnxBuilder,
    graph: Graph[Value],
    is_apart: Callable[[Node[Value]], bool] = lambda _: False,
    may_run_in_float32: bool = False,
) -> Graph[Value]:
    """Rewrites what any float16 runtime would get wrong. A node that `is_apart` stays as it is."""
    graph = take_logarithms_first(g, graph, is_apart)
    return clamp_masks(g, scale_before_products(g, graph, is_apart), is_apart, may_run_in_float32)


def program_forms(g: OnnxBuilder, graph: Graph[Value], is_apart: Callable[[Node[Value]], bool]) -> Graph[Value]:
    """For a float16 ML Program."""
    graph = floor_given_masks(g, gather_rms_norms(g, graph, is_apart), is_apart)
    graph = stable_forms(g, graph, is_apart)
    return split_softpluses(g, shift_log_sum_exps(g, graph))


def network_forms(g: OnnxBuilder, graph: Graph[Value]) -> Graph[Value]:
    """For a NeuralNetwork, which computes in float32 on the CPU and in float16 elsewhere."""
    return split_softpluses(g, shift_log_sum_exps(g, stable_forms(g, graph, may_run_in_float32=True)))
