"""Inputs that the caller fixes at constants, and what no longer depends on an input then."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from convert.files.arrays import load_arrays
from convert.hub.interface import Port, check_names, is_name, shape_flag, show
from convert.hub.model import Imported, Loadable, Request
from convert.text import listed
from registry import Array, ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import sweep
from translators.ir.dims import is_static
from translators.ir.graph import DType, Size, Value

_FORMS = "a number, true, false or a .npy file"


def read_constants(given: Any) -> dict[str, Array]:
    if not isinstance(given, Mapping | None):
        raise ConversionError(f"constants must map input names to values: {_FORMS}")
    return {name: _read(name, value) for name, value in (given or {}).items()}


def _read(name: str, value: Any) -> Array:
    problem = ConversionError(f"the constant for {name!r} is {value!r}; give {_FORMS}")
    try:
        if isinstance(value, str | os.PathLike) and Path(value).suffix.lower() == ".npy":
            array = np.asarray(load_arrays(Path(value)))
        else:
            array = np.asarray(_from_text(value) if isinstance(value, str) else value)
    except ValueError as error:
        raise problem from error
    if array.dtype.kind not in "biuf":
        raise problem
    return array


def _from_text(text: str) -> Any:
    try:
        return json.loads(text.lower())
    except ValueError:
        return float(text)  # also .5, +1 and inf


def in_type(name: str, array: Array, dtype: DType) -> Array:
    if dtype.kind in "OSU" or dtype.names:
        raise ConversionError(f"input {name!r} does not hold numbers, so it cannot be made a constant")
    with np.errstate(invalid="ignore", over="ignore"):
        result = array.astype(dtype)
    # An integer must stay exact. A float may be rounded, but must not overflow.
    is_kept = result == array if dtype.kind in "biu" else np.isfinite(result) == np.isfinite(array)
    if not np.all(is_kept):
        raise ConversionError(f"the constant for {name!r} has a value that the input's type, {dtype}, cannot hold")
    return result


class WithConstants:
    """A `Loadable`. A single number fills its input, which takes dynamic sizes from the other inputs, by name."""

    def __init__(self, source: Loadable, constants: Mapping[str, Array]) -> None:
        self._source, self._constants = source, constants

    def load(self, g: OnnxBuilder, request: Request) -> Imported:
        shapes = {name: array.shape for name, array in self._constants.items() if array.size > 1}
        outer = g.replacements
        g.replacements = {**outer, **{name: partial(self._replace, g, name) for name in self._constants}}
        try:
            model = self._source.load(g, replace(request, input_shapes={**request.input_shapes, **shapes}))
        finally:
            g.replacements = outer
        check_names(self._constants, [port.name for port in model.inputs], "input")
        pairs = list(zip(model.inputs, model.graph.inputs, strict=True))
        kept = [(port, x) for port, x in pairs if port.name not in self._constants]
        used = sweep(model.graph)
        for port, x in pairs:
            if port.name in self._constants and port.role == "state":
                raise ConversionError(f"{port.name!r} is a state, so it cannot be made a constant")
            if port.name in self._constants and x in used:
                model.graph.nodes[:0] = g.subgraph(partial(self._fill, g, port, x, kept)).nodes
        model.inputs = [port for port, _ in kept]
        model.graph.inputs = [x for _, x in kept]
        return model

    def _replace(self, g: OnnxBuilder, name: str, x: Value) -> Value:
        """Returns the constant for the input `x`, or `x` itself if its shape is only known at run time."""
        if x.producer is not None or x.const is not None:  # not an input, which is reported later
            return x
        array = in_type(name, self._constants[name], x.dtype)
        if array.size == 1 and array.ndim != x.rank:
            array = array.reshape(())
        if array.ndim:
            sizes = zip(x.shape, array.shape, strict=False)
            if array.ndim != x.rank or any(isinstance(dim, int) and dim != size for dim, size in sizes):
                shapes = f"{list(array.shape)}, and the input has {list(x.shape)}"
                raise ConversionError(f"the constant for {name!r} has the shape {shapes}")
            return g.constant(array)
        return g.full(x.static_shape, array.item(), x.dtype) if is_static(x.shape) else x

    def _fill(self, g: OnnxBuilder, port: Port, x: Value, others: Sequence[tuple[Port, Value]]) -> list[Value]:
        """Emits the node that gives `x` its value."""
        g.origin = ("input", port.name)
        sizes = [size if isinstance(size, int) else _namesake(g, size, others) for size in port.sizes or ()]
        if None in sizes:
            raise ConversionError(
                f"the constant for {port.name!r} is one number, and no other input tells the sizes of "
                f"{show(port.sizes or ())}; give them with {shape_flag(port.name)}, or give a .npy file"
            )
        value = in_type(port.name, self._constants[port.name], x.dtype).reshape(1)
        g.attach("ConstantOfShape", [g.value(sizes)], [x], {"value": value})
        return []


def _namesake(g: OnnxBuilder, name: str, inputs: Sequence[tuple[Port, Value]]) -> Size | None:
    for port, x in inputs:
        for sizes in (port.sizes, port.declared):  # the caller may have pinned it there
            if is_name(name) and sizes and name in sizes:
                return g.dim(x, sizes.index(name))
    return None


def drop_idle_ports(g: OnnxBuilder, model: Imported) -> None:
    """A branch that constants rule out leaves inputs that nothing reads, and empty outputs that stood for its own."""
    outputs = list(zip(model.outputs, model.graph.outputs, strict=True))
    empty = {port.name for port, y in outputs if y.const is not None and not y.const.size}
    if 0 < len(empty) < len(outputs):
        g.warn(
            f"with these constants some outputs are always empty, and are left out: {_in_order(empty, model.outputs)}"
        )
        model.outputs = [port for port, _ in outputs if port.name not in empty]
        model.graph.outputs = [y for port, y in outputs if port.name not in empty]
    inputs = list(zip(model.inputs, model.graph.inputs, strict=True))
    used = sweep(model.graph)
    if unread := {port.name for port, x in inputs if x not in used and port.role != "state"}:
        g.warn(f"with these constants some inputs are not read, and are left out: {_in_order(unread, model.inputs)}")
        model.inputs = [port for port, _ in inputs if port.name not in unread]
        model.graph.inputs = [x for port, x in inputs if port.name not in unread]


def _in_order(names: set[str], ports: Sequence[Port]) -> str:
    return listed([port.name for port in ports if port.name in names])
