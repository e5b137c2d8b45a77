"""To an ML Program in a `.mlpackage` folder."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from convert.formats.coreml.carried import carry
from convert.formats.coreml.description import check_inputs, check_lists
from convert.formats.coreml.detector import noting_lost_suppression, with_suppression
from convert.formats.coreml.device.warnings import forms_without_twin
from convert.formats.coreml.mil import ports
from convert.formats.coreml.mil.compress import compress
from convert.formats.coreml.mil.in_place import update_in_place
from convert.formats.coreml.mil.precision import Precision
from convert.formats.coreml.mil.settings import Settings
from convert.formats.coreml.mil.writer import Function, write_model
from convert.formats.coreml.outline import written_interface
from convert.formats.coreml.prediction import give_scores_for_label
from convert.hub.compression.growth import growth_warnings
from convert.hub.compression.plan import Plan
from convert.hub.compression.qdq import as_qdq
from convert.hub.float16.ports import store_ports_as
from convert.hub.lowering import Lowering
from convert.hub.model import Exported, Imported, Load
from convert.hub.passes.fusion.rules import fuse
from convert.hub.sizes.declared import declare_sizes
from convert.options.declared import Options
from registry import ConversionError, RefusedError, onnx_to_mil
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.mil_limits import OP_SINCE, QUANTIZE_SINCE
from translators.builders.coreml.nn_limits import LARGEST_SAFE_DIMENSION, MAX_RANK
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, Graph, Value


def target_files(path: Path) -> list[Path]:
    return [path]


def export(load: Load, options: Options) -> Exported:
    if carried := carry(load.source, options, as_package=True):
        return carried
    names = load.source.functions if options.function is None else []
    loads = {name: load.of_function(name) for name in names} if len(names) > 1 else {"main": load}
    # As in Apple's converter, a recurrence is a loop.
    builders = {name: OnnxBuilder(most_unrolled_steps=1) for name in loads}
    models = {name: _loaded(name if len(loads) > 1 else None, loads[name], builders[name]) for name in loads}
    settings = Settings(options, load.source, list(models.values()))
    plan = Plan(list(models.values()), options)
    functions = {name: _lowered(builders[name], models[name], settings, plan) for name in loads}
    program = write_model(functions)
    warnings: list[str] = []
    for name, function in functions.items():
        warnings += [*builders[name].warnings, *function.g.warnings]
    for function in functions.values():
        warnings += forms_without_twin(function.graph, is_program=True)
    stocks = (stock for g in builders.values() for stock in g.stocks)
    warnings += [*settings.warnings, *growth_warnings(stocks, settings.dtype.itemsize)]
    first = next(iter(functions.values()))
    summary = [f"Functions: {', '.join(functions)}"] if len(functions) > 1 else []
    exported = Exported(
        program,
        written_interface(program.spec, first.model),
        first.model,
        first.graph,
        list(dict.fromkeys(warnings)),
        program.min_ios,
        summary,
        plan.result(program.byte_size()),
        trace=first.trace,
    )
    return noting_lost_suppression(with_suppression(exported), load.source)


def _loaded(function: str | None, load: Load, g: OnnxBuilder) -> Imported:
    """Loads one function. Where the options apply to several, `function` is its name, which errors then give."""
    try:
        model = load(g)
    except ConversionError as error:
        if function is None or isinstance(error, RefusedError):
            raise
        raise ConversionError(f"in the function {function!r}, {error}; --function converts one alone") from error
    give_scores_for_label(model)
    check_inputs(model.inputs)
    return model


def _lowered(g: OnnxBuilder, model: Imported, settings: Settings, plan: Plan) -> Function:
    target = MilBuilder(settings.min_ios, settings.dtype)
    check_lists(model.inputs, settings.min_ios)
    defaults = declare_sizes(model, g.warn, LARGEST_SAFE_DIMENSION)
    store_ports_as(model, settings.io_precision)
    if settings.min_ios >= QUANTIZE_SINCE and settings.dtype != FLOAT:
        model.graph = as_qdq(g, model.graph)
    precision = Precision(g, target, settings)
    states = {x for port, x in zip(model.inputs, model.graph.inputs, strict=True) if port.role == "state"}

    def last_pass(graph: Graph[Value]) -> Graph[Value]:
        has_attention = settings.min_ios >= OP_SINCE["scaled_dot_product_attention"]
        return update_in_place(g, precision.settle(fuse(g, graph, has_attention, settings.keeps)), states)

    def emit(*variables: Value) -> list[Value]:
        values = list(map(partial(ports.read_input, target), model.inputs, variables, model.graph.inputs))
        return Lowering(g, target, onnx_to_mil, "Core ML", MAX_RANK, last_pass).run(model.graph, values)

    ops = target.subgraph(emit, list(map(partial(ports.input_variable, target), model.inputs, model.graph.inputs)))
    compress(target, ops, plan, settings.keeps)
    model = replace(model, graph=replace(model.graph, outputs=list(ops.outputs)))
    ports.finish(target, ops, model.inputs, model.outputs)
    return Function(target, ops, model, defaults, precision.trace)
