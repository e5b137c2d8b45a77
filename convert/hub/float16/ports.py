"""`--io-precision`."""

from dataclasses import replace

import numpy as np

from convert.hub.float16.numbers import is_float
from convert.hub.interface import Port
from convert.hub.model import Imported
from translators.ir.graph import Value


def store_ports_as(model: Imported, precision: str | None) -> None:
    """For Core ML. An image, a state and a classifier's results have types of their own."""
    if precision is None:
        return

    def stored(port: Port, x: Value) -> Port:
        return replace(port, stored_type=np.dtype(precision)) if port.role == "tensor" and is_float(x) else port

    model.inputs = list(map(stored, model.inputs, model.graph.inputs))
    model.outputs = list(map(stored, model.outputs, model.graph.outputs))
