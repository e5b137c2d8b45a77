"""Which values suit an input, judging by what the model does with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from convert.running.model_file import Reading
from translators.analysis.schema import ML
from translators.ir.graph import Node, Value, present
from translators.ir.match import RESHAPES

# Their results hold some of their data's values.
_PASS_FIRST = RESHAPES | {"Cast", "Clip", "Expand", "Floor", "Gather", "Pad", "Round", "Slice", "Split", "Tile"}
_PASS_FIRST |= {f"{ML}ArrayFeatureExtractor", f"{ML}Imputer"}
_PASS_ANY = {"Concat", "Max", "Min", "Transpose", "Where"}
_KEYS = {"O": ("cats_strings", "keys_strings"), "V": ("string_vocabulary", "int64_vocabulary")}
_NUMBER_KEYS = ("cats_int64s", "keys_int64s")


@dataclass
class Uses:
    table_size: int | None = None  # of the smallest table that it indexes
    compared_with: list[Any] = field(default_factory=list)
    categories: list[Any] = field(default_factory=list)  # that are looked up, or a dictionary's known keys
    thresholds: dict[int, list[float]] = field(default_factory=dict)  # of trees, for each column


def find_uses(reading: Reading) -> dict[str, Uses]:
    model, readers = reading.imported, defaultdict[Value, list[Node[Value]]](list)
    for node in model.graph.all_nodes():
        for x in present(node.inputs):
            readers[x].append(node)
    return {port.name: _uses(x, readers) for port, x in zip(model.inputs, model.graph.inputs, strict=True)}


def _uses(start: Value, readers: Mapping[Value, list[Node[Value]]]) -> Uses:
    uses, sizes = Uses(), []
    for node, x in _readers(start, readers):
        (first, second), settings = [*node.inputs, None, None][:2], node.attributes
        if node.op in ("Gather", "GatherElements") and x is second and first and first.known_shape:
            sizes.append(first.shape[settings.get("axis", 0)])
        elif node.op == "OneHot" and x is first and second and second.const is not None:
            sizes.append(int(second.const.item()))
        elif node.op == "Equal":
            constants = (y.const for y in present(node.inputs) if y.const is not None and y.const.size == 1)
            uses.compared_with += [array.item() for array in constants]
        elif "nodes_values" in settings and (x.known_shape or ())[-1:] == (start.known_shape or (1,))[-1:]:
            for column, value, mode in zip(
                *(settings[f"nodes_{x}"] for x in ("featureids", "values", "modes")), strict=True
            ):
                uses.thresholds.setdefault(int(column), []).extend([] if mode == "LEAF" else [float(value)])
        uses.categories += [key for name in _KEYS.get(x.dtype.kind, _NUMBER_KEYS) for key in settings.get(name, ())]
    uses.table_size = min((size for size in sizes if isinstance(size, int) and size), default=None)
    return uses


def _readers(start: Value, readers: Mapping[Value, list[Node[Value]]]) -> Iterator[tuple[Node[Value], Value]]:
    waiting, seen = [start], {start}
    while waiting:
        x = waiting.pop()
        for node in readers.get(x, ()):
            yield node, x
            # Translators wrap a negative index by adding the table's size.
            is_offset = node.op in ("Add", "Mod") and x.dtype.kind == "i"
            if node.op in _PASS_ANY or (node.inputs[0] is x and (node.op in _PASS_FIRST or is_offset)):
                waiting += [y for y in present(node.outputs) if y not in seen]
                seen.update(present(node.outputs))
