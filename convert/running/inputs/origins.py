"""Which of a model's inputs, and which column of it, the values of a tensor come from."""

from dataclasses import dataclass, replace

import numpy as np

from convert.hub.model import Imported
from registry import Array
from translators.analysis.schema import ML
from translators.ir.graph import Node, Value, padded, present
from translators.ir.match import RESHAPES

_KEEP_COLUMNS = RESHAPES | {"Cast", "Clip", "Floor", "Round", f"{ML}Imputer"}
# Their results hold some of their data's values.
_PASS_FIRST = _KEEP_COLUMNS | {"Expand", "Gather", "Pad", "Slice", "Split", "Tile"}
_PASS_ANY = {"Concat", "Max", "Min", "Transpose", "Where"}
_MOST_COLUMNS = 4096


@dataclass(frozen=True)
class Origin:
    """The value is `scale` times the input's, plus `shift`. `column` is None where it could be any."""

    input: str
    column: int | None
    scale: float = 1.0
    shift: float = 0.0

    def before(self, value: float) -> float:
        return (value - self.shift) / self.scale


@dataclass(frozen=True)
class Origins:
    """With `by_column`, there is an entry for each place on the tensor's last axis."""

    entries: tuple[Origin | None, ...] = ()
    by_column: bool = False

    def of(self, column: int | None = None) -> list[Origin]:
        if column is not None and self.by_column:
            return present(self.entries[column : column + 1])
        return present(self.entries)


def trace_origins(model: Imported) -> dict[Value, Origins]:
    found = {}
    for port, x in zip(model.inputs, model.graph.inputs, strict=True):
        if (width := _width(x)) is not None and x.rank == 2:
            found[x] = Origins(tuple(Origin(port.name, column) for column in range(width)), by_column=True)
        else:
            found[x] = Origins((Origin(port.name, None),))
    for node in model.graph.all_nodes():
        if any(x in found for x in node.inputs) and (origins := _by_column(node, found) or _as_a_whole(node, found)):
            found |= dict.fromkeys(present(node.outputs), origins)
    return found


def _width(x: Value | None) -> int | None:
    last = x.known_shape[-1] if x and x.known_shape else None
    return last if isinstance(last, int) and 0 < last <= _MOST_COLUMNS else None


def _by_column(node: Node[Value], found: dict[Value, Origins]) -> Origins | None:
    x, other = padded(node.inputs, 2)[:2]
    y = node.outputs[0]
    if y is None or y.known_shape is None or len(node.outputs) > 1:
        return None
    if node.op == "Concat" and y.axis(node.attributes["axis"]) == y.rank - 1 and _width(y):
        return Origins(tuple(entry for part in present(node.inputs) for entry in _columns(part, found)), True)
    if x not in found or not found[x].by_column:
        return None
    entries = found[x].entries
    if node.op == "Gather" and other.const is not None and x.axis(node.attributes.get("axis", 0)) == x.rank - 1:
        return Origins(tuple(entries[index] for index in np.ravel(other.const)), other.const.ndim == 1)
    if _width(y) != len(entries):
        return None
    if node.op == f"{ML}Scaler":
        scale = np.asarray(node.attributes["scale"])
        return _scaled(entries, scale, -scale * node.attributes["offset"])
    if node.op in ("Add", "Sub", "Mul", "Div") and y.dtype.kind == "f" and other.const is not None:
        if other.const.size != 1 and other.const.shape[-1] != other.const.size:
            return None
        amount = np.asarray(other.const, float)
        if node.op in ("Add", "Sub"):
            return _scaled(entries, 1, amount if node.op == "Add" else -amount)
        with np.errstate(divide="ignore"):
            return _scaled(entries, amount if node.op == "Mul" else 1 / amount, 0)
    return found[x] if node.op in _KEEP_COLUMNS else None


def _columns(x: Value, found: dict[Value, Origins]) -> list[Origin | None]:
    origins = found.get(x, Origins())
    width = _width(x) or 0
    if origins.by_column:
        return list(origins.entries)
    return [origins.entries[0] if len(origins.entries) == 1 else None] * width


def _scaled(entries: tuple[Origin | None, ...], scale: Array | float, shift: Array | float) -> Origins:
    scales, shifts = (np.broadcast_to(np.ravel(x), len(entries)).tolist() for x in (scale, shift))
    scaled = (
        replace(entry, scale=entry.scale * a, shift=entry.shift * a + b) if entry and 0 < abs(a) < np.inf else None
        for entry, a, b in zip(entries, scales, shifts, strict=True)
    )
    return Origins(tuple(scaled), by_column=True)


def _as_a_whole(node: Node[Value], found: dict[Value, Origins]) -> Origins | None:
    first = node.inputs[0]
    # Translators wrap a negative index by adding the table's size.
    is_offset = node.op in ("Add", "Mod") and first is not None and first.dtype.kind == "i"
    if node.op in _PASS_ANY:
        sources = present(node.inputs)
    elif node.op in _PASS_FIRST or is_offset:
        sources = present([first])
    else:
        return None
    entries = dict.fromkeys(origin for x in sources if x in found for origin in found[x].of())
    return Origins(tuple(entries)) if entries else None
