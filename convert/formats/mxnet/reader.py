"""MXNet's symbol JSON, from 0.8 to 2.0, as a graph for inference: labels and all that only they need are left out."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from convert.formats.mxnet.attributes import is_optional, read_attribute
from registry import ConversionError
from translators.ir.graph import Graph, Node
from translators.mxnet_to_onnx.aliases import canonical, find_translator
from translators.mxnet_to_onnx.training import HEADS

Entry = tuple[int, int]  # the numbers of a node and of one of its outputs

_ANNOTATION = re.compile(r"__.*__|(.*_)?(ctx_group|lr_mult|wd_mult|force_mirroring|mirror_stage)", re.DOTALL)
_SUBGRAPHS = {
    **dict.fromkeys(("_foreach", "_sg_mkldnn_conv", "_sg_mkldnn_fully_connected"), ("body",)),
    "_while_loop": ("test", "body"),
    "_cond": ("test", "then_body", "else_body"),
}
_MOST_OUTPUTS = 1 << 16
_OUTPUT_NAMES = {
    **dict.fromkeys(("BatchNorm", "_contrib_BatchNormWithReLU"), ("output", "mean", "var")),
    **dict.fromkeys(("LayerNorm", "GroupNorm"), ("output", "mean", "std")),
    **dict.fromkeys(("_contrib_Proposal", "_contrib_MultiProposal"), ("output", "score")),
    **dict.fromkeys(("_npi_concatenate", "_npi_dstack", "_npi_hstack", "_npi_matmul"), ("out",)),
    "RNN": ("output", "state_output", "statecell_output"),
    "make_loss": ("loss",),
    "_npi_std": ("std", "mean"),
    "_npi_var": ("var", "mean"),
}
# These have several outputs, some of them hidden, so even the first is numbered.
_NUMBERED = {
    *("SliceChannel", "_split_v2", "_npi_hsplit", "_npi_dsplit", "topk", "sort", "moments", "amp_multicast"),
    *("_contrib_box_nms", "_contrib_box_encode", "_contrib_quantize", "_contrib_quantize_v2", "_linalg_det"),
    *("_linalg_slogdet", "_npi_norm", "_npi_average", "_histogram", "_foreach", "_while_loop", "_cond"),
}


@dataclass
class SymbolFile:
    graph: Graph[str]  # its inputs are all its variables, weights included
    variables: dict[str, Mapping[str, str]]  # the annotations of each, such as `__shape__`
    labels: list[str]  # the variables that only training reads
    numpy_shapes: bool


@dataclass
class _Record:
    """A node as the file has it."""

    op: str
    name: str
    inputs: list[Entry]
    attributes: dict[str, str] = field(default_factory=dict)
    subgraphs: Sequence[Any] = ()


def read_symbol(source: str | bytes | Mapping[str, Any], label: str) -> SymbolFile:
    """`label` is what errors call the source."""
    if isinstance(source, str | bytes) and not source.strip():
        raise ConversionError(f"{label} is empty")
    try:
        try:
            document = source if isinstance(source, Mapping) else json.loads(source)
        except ValueError as error:
            raise ValueError(f"it is not JSON, or is cut short ({error})") from error
        return _Reader(document).read(document)
    except RecursionError as error:
        raise ConversionError(f"{label} is not a valid MXNet symbol: it is nested too deeply") from error
    except ValueError as error:
        raise ConversionError(f"{label} is not a valid MXNet symbol: {error}") from error


def _field(owner: Any, key: str, kind: Any, where: str, default: Any = None) -> Any:
    value = owner.get(key, default) if isinstance(owner, Mapping) else None
    if not isinstance(value, kind):
        raise ValueError(f"{where} has no valid {key!r}")
    return value


def _entries(owner: Any, key: str, where: str, node_count: int) -> list[Entry]:
    entries = []
    for entry in _field(owner, key, list | tuple, where):
        if not isinstance(entry, list | tuple) or len(entry) < 2 or not all(isinstance(n, int) for n in entry):
            raise ValueError(f"{where} has {entry!r:.40} among its {key}")
        if not (0 <= entry[0] < node_count and 0 <= entry[1] < _MOST_OUTPUTS):
            raise ValueError(f"{where} refers to output {entry[1]} of node {entry[0]}, which does not exist")
        entries.append((entry[0], entry[1]))
    return entries


def _record(node: Any, number: int, node_count: int) -> _Record:
    name = _field(node, "name", str, f"node {number}")
    where = f"node {name!r}"
    op = _field(node, "op", str, where)
    attributes: dict[str, str] = {}
    (op + name).encode()  # raises for half a character, which JSON can spell and no target can store
    # Beside `param`, `attr` holds the user's own annotations.
    keys = ("param", "attrs") if "param" in node and op != "null" else ("param", "attr", "attrs")
    for key in keys:
        attributes |= {str(name): str(text) for name, text in _field(node, key, Mapping, where, {}).items()}
    if op in ("Custom", "_npi_Custom") and "op_type" in attributes:  # written in Python, and registered by name
        op = f"custom::{attributes.pop('op_type')}"
    inputs = _entries(node, "inputs", where, node_count)
    return _Record(op, name, inputs, attributes, _field(node, "subgraphs", list | tuple, where, ()))


def _depth_first(
    records: Sequence[_Record], heads: Iterable[Entry], read: Callable[[_Record], list[Entry]]
) -> list[int]:
    """The nodes that the heads need, producers first. This is the order in which MXNet lists variables."""
    finished: dict[int, None] = {}
    entered: set[int] = set()
    stack = [(-1, iter(heads))]
    while stack:
        number, waiting = stack[-1]
        if (entry := next(waiting, None)) is None:
            finished[number] = None
            stack.pop()
        elif entry[0] not in entered:
            entered.add(entry[0])
            stack.append((entry[0], iter(read(records[entry[0]]))))
        elif entry[0] not in finished:
            raise ValueError(f"it has a cycle through node {records[entry[0]].name!r}")
    return list(finished)[:-1]


def _inference_inputs(record: _Record) -> list[Entry]:
    return record.inputs[:1] if canonical(record.op) in HEADS else record.inputs


def _output_name(record: _Record, position: int) -> str:
    op = canonical(record.op)
    if position < len(names := _OUTPUT_NAMES.get(op, ())):
        return f"{record.name}_{names[position]}"
    if op == "topk":
        is_single = record.attributes.get("ret_typ", "indices") in ("indices", "mask")
    else:
        is_single = op != "SliceChannel" and "1" in map(record.attributes.get, ("num_outputs", "sections"))
    is_numbered = position > 0 or (op in _NUMBERED and not is_single)
    return f"{record.name}_output{position}" if is_numbered else f"{record.name}_output"


class _Reader:
    def __init__(self, document: Any) -> None:
        settings = _field(document, "attrs", Mapping, "it", {})
        self._version = self._setting(settings, "mxnet_version", 800)
        self._numpy_shapes = bool(self._setting(settings, "is_np_shape", 0))
        self._keys: set[str] = set()
        self._repeats: Counter[str] = Counter()

    @staticmethod
    def _setting(settings: Mapping[str, Any], key: str, default: int) -> int:
        match settings.get(key, ("int", default)):
            case [_, int(number)]:
                return number
        raise ValueError(f"it has no valid {key!r}")

    def _key(self, wanted: str) -> str:
        key = wanted
        while key in self._keys or not key:
            self._repeats[wanted] += 1
            key = f"{wanted}_{self._repeats[wanted]}"
        self._keys.add(key)
        return key

    def read(self, document: Any, is_main: bool = True) -> SymbolFile:
        nodes = _field(document, "nodes", list | tuple, "it")
        records = [_record(node, number, len(nodes)) for number, node in enumerate(nodes)]
        if not (heads := _entries(document, "heads", "it", len(nodes))):
            raise ValueError("it has no outputs")
        self._upgrade(records)
        everything = _depth_first(records, heads, lambda record: record.inputs)
        live = _depth_first(records, heads, _inference_inputs)

        # The main graph binds its variables by name, and a subgraph by position, labels included.
        keys: dict[Entry, str] = {}
        variables: dict[str, Mapping[str, str]] = {}
        candidates = sorted(live) if is_main else everything
        for number in candidates:
            record = records[number]
            if record.op == "null":
                is_repeated = is_main and record.name in variables
                keys[number, 0] = record.name if is_repeated else self._key(record.name)
                variables.setdefault(keys[number, 0], record.attributes)
        used: dict[int, dict[int, str]] = {number: {} for number in live}
        for entry in (*heads, *(entry for number in live for entry in _inference_inputs(records[number]))):
            if entry not in keys:
                if (record := records[entry[0]]).op == "null":
                    raise ValueError(f"it refers to output {entry[1]} of the variable {record.name!r}")
                keys[entry] = used[entry[0]][entry[1]] = self._key(_output_name(record, entry[1]))
        built = [self._node(records[number], keys, used[number]) for number in live if used[number]]
        labels = [records[n].name for n in everything if records[n].op == "null" and records[n].name not in variables]
        graph = Graph(list(variables), built, [keys[head] for head in heads])
        return SymbolFile(graph, variables, labels, self._numpy_shapes)

    def _upgrade(self, records: list[_Record]) -> None:
        for record in list(records):
            op = canonical(record.op)
            if op == "BatchNorm" and len(record.inputs) == 3:  # before 0.9, auxiliary states were not listed
                record.inputs += [(len(records), 0), (len(records) + 1, 0)]
                records += [_Record("null", f"{record.name}_moving_{state}", []) for state in ("mean", "var")]
            if op in ("argmax", "argmin") and self._version < 905 and record.attributes.get("axis") == "-1":
                del record.attributes["axis"]  # it meant all axes

    def _node(self, record: _Record, keys: Mapping[Entry, str], used: Mapping[int, str]) -> Node[str]:
        attributes = _typed_attributes(record)
        roles = _SUBGRAPHS.get(canonical(record.op), ())
        if len(record.subgraphs) < len(roles):
            raise ValueError(f"node {record.name!r} has {len(record.subgraphs)} subgraphs, and needs {len(roles)}")
        for position, subgraph in enumerate(record.subgraphs):
            role = roles[position] if position < len(roles) else f"subgraph{position}"
            attributes[role] = self.read(subgraph, is_main=False).graph
        return Node(
            record.op,
            [keys[entry] for entry in _inference_inputs(record)],
            [used.get(position) for position in range(max(used) + 1)],
            attributes,
            (record.op, record.name),
            defaults={"numpy_shapes": self._numpy_shapes, "mxnet_version": self._version},
        )


def _typed_attributes(record: _Record) -> dict[str, Any]:
    translator = find_translator(record.op)
    annotations = translator.function.__annotations__ if translator else {}
    attributes = {}
    for name, text in record.attributes.items():
        if _ANNOTATION.fullmatch(name):
            continue
        annotation = annotations.get(name)
        try:
            value = read_attribute(text, annotation)
        except ValueError as error:
            raise ValueError(f"attribute {name}={text!r:.60} of node {record.name!r} {error}") from error
        if value is not None or is_optional(annotation):
            attributes[name] = value
    return attributes
