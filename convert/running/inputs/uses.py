"""Which values suit an input, judging by what the model does with it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from convert.hub.model import Imported
from convert.running.inputs.origins import Origin, Origins, trace_origins
from translators.analysis.schema import ML
from translators.ir.graph import Node, Value, padded, present

_KEYS = {"O": ("cats_strings", "keys_strings"), "V": ("string_vocabulary", "int64_vocabulary")}
_NUMBER_KEYS = ("cats_int64s", "keys_int64s")
_COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_MOST_THRESHOLDS = 4096  # of one comparison
_LARGEST_THRESHOLD = 1e30  # one from here on stands for infinity


@dataclass
class Column:
    categories: dict[Any, None] = field(default_factory=dict)  # that are looked up, or a dictionary's known keys
    thresholds: list[float] = field(default_factory=list)  # of trees and comparisons
    special: dict[float, None] = field(default_factory=dict)  # values that are tested for, such as a missing one
    usual: tuple[float, float] | None = None  # the mean and the deviation that a scaler takes away


@dataclass
class Uses:
    table_size: int | None = None  # of the smallest table that it indexes
    has_trees: bool = False
    columns: dict[int | None, Column] = field(default_factory=lambda: defaultdict(Column))  # None stands for all


def find_uses(model: Imported) -> dict[str, Uses]:
    uses = {port.name: Uses() for port in model.inputs}
    origins = trace_origins(model)
    for node in model.graph.all_nodes():
        for x in dict.fromkeys(present(node.inputs)):
            if x in origins:
                _note_table(node, x, origins[x], uses)
                _note_values(node, x, origins[x], uses)
                if "nodes_values" in node.attributes:
                    _note_trees(node.attributes, origins[x], uses)
    return uses


def _column(origin: Origin, uses: Mapping[str, Uses]) -> Column:
    return uses[origin.input].columns[origin.column]


def _note_table(node: Node[Value], x: Value, origins: Origins, uses: Mapping[str, Uses]) -> None:
    first, second = padded(node.inputs, 2)[:2]
    if node.op in ("Gather", "GatherElements") and x is second and first.known_shape:
        size = first.shape[node.attributes.get("axis", 0)]
    elif node.op == "OneHot" and x is first and second.const is not None:
        size = int(second.const.item())
    else:
        return
    if isinstance(size, int) and size:
        for own in (uses[origin.input] for origin in origins.of()):
            own.table_size = min(size, own.table_size or size)


def _note_values(node: Node[Value], x: Value, origins: Origins, uses: Mapping[str, Uses]) -> None:
    settings = node.attributes
    keys = [key for name in _KEYS.get(x.dtype.kind, _NUMBER_KEYS) for key in settings.get(name, ())]
    constants = []
    if node.op == "Equal" or node.op in _COMPARISONS:
        arrays = (y.const for y in present(node.inputs) if y.const is not None and y.const.size <= _MOST_THRESHOLDS)
        constants = [value for array in arrays for value in np.unique(array).tolist()]
    if node.op == "Equal" and (x.dtype.kind == "O" or len(constants) > 1):
        keys, constants = constants, []
    for position, origin in enumerate(origins.entries):
        if origin is None:
            continue
        if keys:
            _column(origin, uses).categories |= dict.fromkeys(keys)
        elif node.op in _COMPARISONS and (origins.by_column or origin.column is not None):
            finite = [value for value in constants if abs(value) < _LARGEST_THRESHOLD]
            _column(origin, uses).thresholds += map(origin.before, finite)
        elif node.op == "Equal":
            _column(origin, uses).special |= dict.fromkeys(map(origin.before, constants))
        elif node.op in ("IsNaN", f"{ML}Imputer"):
            missing = settings.get("replaced_value_float", 0.0) if settings else math.nan
            _column(origin, uses).special[math.nan if math.isnan(missing) else origin.before(missing)] = None
        elif node.op == f"{ML}Scaler" and origins.by_column:
            offset, scale = (np.resize(settings[name], position + 1)[position] for name in ("offset", "scale"))
            if scale:
                _column(origin, uses).usual = origin.before(offset), abs(1 / scale / origin.scale)


def _note_trees(settings: Mapping[str, Any], origins: Origins, uses: Mapping[str, Uses]) -> None:
    takes_missing = any(settings.get("nodes_missing_value_tracks_true", ()))
    thresholds = defaultdict[int, list[float]](list)
    splits = zip(settings["nodes_featureids"], settings["nodes_values"], settings["nodes_modes"], strict=True)
    for column, value, mode in splits:
        if mode != "LEAF" and abs(value) < _LARGEST_THRESHOLD:
            thresholds[int(column)].append(float(value))
    for column, values in thresholds.items():
        for origin in origins.of(column):
            # Where the columns could not be followed, the trees are taken to read the input's own.
            own = uses[origin.input].columns[origin.column if origins.by_column else column]
            own.thresholds += map(origin.before, values)
            uses[origin.input].has_trees = True
            if takes_missing:
                own.special[math.nan] = None
