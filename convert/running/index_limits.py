"""Which values an input may take, judging by what the model does with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from convert.model_file import Reading
from translators.graph import Node, Value, present
from translators.onnx_schema import RESHAPES

# Their results hold some of their data's values.
_PASS_FIRST = RESHAPES | {"Cast", "Clip", "Expand", "Floor", "Gather", "Pad", "Round", "Slice", "Split", "Tile"}
_PASS_ANY = {"Concat", "Max", "Min", "Transpose", "Where"}


@dataclass(frozen=True)
class Limits:
    table_size: int | None = None  # of the smallest table that it indexes
    compared_with: tuple[float, ...] = ()


def find_limits(reading: Reading, names: list[str]) -> dict[str, Limits]:
    readers: dict[Value, list[Node[Value]]] = defaultdict(list)
    for node in reading.imported.graph.all_nodes():
        for x in present(node.inputs):
            readers[x].append(node)
    given = zip(reading.imported.inputs, reading.imported.graph.inputs, strict=True)
    values = {**reading.tensors, **{port.name: value for port, value in given}}
    return {name: _limits(values[name], readers) for name in names if name in values}


def _limits(start: Value, readers: Mapping[Value, list[Node[Value]]]) -> Limits:
    sizes, numbers = [], []
    for node, x in _uses(start, readers):
        first, second = [*node.inputs, None, None][:2]
        if node.op in ("Gather", "GatherElements") and x is second and first and first.known_shape:
            sizes.append(first.shape[node.attributes.get("axis", 0)])
        elif node.op == "OneHot" and x is first and second and second.const is not None:
            sizes.append(int(second.const.item()))
        elif node.op == "Equal":
            numbers += [y.const.item() for y in present(node.inputs) if y.const is not None and y.const.size == 1]
    return Limits(min((size for size in sizes if isinstance(size, int) and size), default=None), tuple(numbers))


def _uses(start: Value, readers: Mapping[Value, list[Node[Value]]]) -> Iterator[tuple[Node[Value], Value]]:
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
