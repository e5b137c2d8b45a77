"""What each input of a decoder is for, told from the way its graph uses it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from convert.hub.model import Imported
from registry import ConversionError
from translators.ir.dims import Dim
from translators.ir.graph import BOOL, Graph, Node, Value, is_integer, present
from translators.ir.lineage import reads
from translators.ir.match import RESHAPES, behind, made_by

TOKENS, POSITION, LOGITS = "input_ids", "position", "logits"

_KEEP_NUMBERS = RESHAPES | {
    *("Add", "Cast", "Clip", "Concat", "Expand", "MatMul", "Max", "Min", "Mul", "Slice", "Sub", "Tile", "Transpose")
}
_LOOKUPS, _WRITES = ("Gather", "GatherElements"), ("ScatterElements", "ScatterND", "TensorScatter")
# A token's type also picks rows of a table, so the graph alone cannot tell it from a position.
_OTHER_KINDS_OF_ID = ("type", "segment", "lang", "speaker")


@dataclass(frozen=True)
class Cache:
    """`append` puts the new entries after those of the input `past`, along `axis`. The output `present` has both."""

    past: Value
    present: Value
    append: Node[Value]
    axis: int


@dataclass
class Roles:
    tokens: Value
    logits: Value
    vocabulary: int  # how many tokens there are
    caches: list[Cache]
    masks: list[Value] = field(default_factory=list)
    positions: list[Value] = field(default_factory=list)
    unread: list[Value] = field(default_factory=list)
    others: list[Value] = field(default_factory=list)
    scores: list[Value] = field(default_factory=list)  # that go into a softmax over a cache
    computed: set[Value] = field(default_factory=set)  # from the tokens, the caches or any float input


class _Flow:
    """Where a tensor's values go, apart from its shape."""

    def __init__(self, graph: Graph[Value]) -> None:
        self.readers: defaultdict[Value, list[Node[Value]]] = defaultdict(list)
        for node in graph.all_nodes():
            for x in dict.fromkeys(reads(node)):
                self.readers[x].append(node)

    def reach(self, starts: Iterable[Value], passes: Callable[[Node[Value], Value], bool]) -> set[Value]:
        found, fresh = set(starts), list(starts)
        while fresh:
            x = fresh.pop()
            for node in self.readers[x]:
                if node.op not in ("Shape", "Size") and passes(node, x):
                    new = [y for y in present(node.outputs) if y not in found]
                    found.update(new)
                    fresh += new
        return found

    def as_numbers(self, x: Value) -> set[Value]:
        """`x`, moved about, shifted or scaled."""

        def passes(node: Node[Value], read: Value) -> bool:
            is_first = node.inputs[0] is read
            return node.op in _KEEP_NUMBERS or (node.op, is_first) in (("Gather", True), ("Where", False))

        return self.reach([x], passes)

    def are_read_by(self, values: Iterable[Value], *ops: str) -> bool:
        return any(node.op in ops for x in values for node in self.readers[x])

    def tables(self, values: Iterable[Value]) -> list[Dim]:
        """The number of rows of each table of which they pick some."""
        lookups = (node for x in values for node in self.readers[x] if node.op in _LOOKUPS and node.inputs[1] is x)
        tables = ((present(node.inputs)[0], node.attributes.get("axis", 0)) for node in lookups)
        return [table.shape[axis] for table, axis in tables if table.known_shape]


def find_roles(model: Imported) -> Roles:
    graph, flow = model.graph, _Flow(model.graph)
    names = {x: port.name for port, x in zip(model.inputs, graph.inputs, strict=True)}
    caches = _find_caches(graph, names)
    results = [y for y in graph.outputs if y not in {cache.present for cache in caches}]
    tokens, logits = _find_tokens_and_logits(flow, names, results)
    roles = Roles(tokens, logits, min(_embeddings(flow, tokens)), caches)
    floats = [x for x in graph.inputs if x.dtype != BOOL and not is_integer(x.dtype)]
    roles.computed = flow.reach([roles.tokens, *floats], lambda *_: True)
    attending = _attending(graph, flow, caches)
    roles.scores = [x for x in attending if flow.are_read_by([x], "Softmax")]
    taken = {roles.tokens, *(cache.past for cache in caches)}
    for x in graph.inputs:
        if x not in taken:
            _group_of(x, names[x], roles, flow, attending).append(x)
    return roles


def _attending(graph: Graph[Value], flow: _Flow, caches: list[Cache]) -> set[Value]:
    """The tensors between the caches and the softmax over them."""
    softmaxes = [y for node in graph.all_nodes() if node.op == "Softmax" for y in present(node.outputs)]
    weights = flow.reach(softmaxes, lambda node, _: node.op != "MatMul")
    appended = [y for cache in caches for y in present(cache.append.outputs)]
    return flow.reach(appended, lambda node, _: weights.isdisjoint([*node.inputs, *node.outputs]))


def _find_caches(graph: Graph[Value], names: dict[Value, str]) -> list[Cache]:
    found = {}
    for y in graph.outputs:
        append = made_by(behind(y, {"Cast", "Slice"})[-1], "Concat")
        if append is None or len(append.inputs) != 2:
            continue
        past = behind(present(append.inputs)[0], {"Cast"})[-1]
        if past in names and past.rank >= 3 and not is_integer(past.dtype):
            found[past] = Cache(past, y, append, past.axis(append.attributes["axis"]))
    caches = [found[x] for x in graph.inputs if x in found and not isinstance(x.shape[found[x].axis], int)]
    if not caches:
        raise ConversionError(
            f"--kv-cache needs a decoder with a cache, and {_why_no_cache(graph, names, bool(found))}"
        )
    return caches


def find_switch(graph: Graph[Value]) -> Value | None:
    """The input by which a merged decoder chooses between its graph for the first call and its graph with a cache."""
    branches = (y.producer for y in graph.outputs if y.producer and y.producer.op == "If")
    conditions = (behind(present(node.inputs)[0], {*RESHAPES, "Cast"})[-1] for node in branches)
    return next((x for x in conditions if x in graph.inputs), None)


def _why_no_cache(graph: Graph[Value], names: dict[Value, str], are_fixed: bool) -> str:
    if switch := find_switch(graph):
        return f"this one chooses between two graphs; take the cached one with --constant {names[switch]}=true"
    if are_fixed:
        return "the length of this one's is fixed in the file; export it with that axis dynamic"
    for y in graph.outputs:
        write = made_by(behind(y, _KEEP_NUMBERS)[-1], _WRITES)
        if write and behind(present(write.inputs)[0], _KEEP_NUMBERS)[-1] in names:
            return "this one already writes into buffers of a fixed length; export it with a cache that grows"
    return (
        "no output of this model is one of its inputs with new entries appended; export it with its past keys and "
        "values (in optimum, a task that ends in -with-past)"
    )


def _embeddings(flow: _Flow, x: Value) -> list[int]:
    return [rows for rows in flow.tables(flow.as_numbers(x)) if isinstance(rows, int)]


def _find_tokens_and_logits(flow: _Flow, names: dict[Value, str], results: list[Value]) -> tuple[Value, Value]:
    """The tokens pick rows of a table, and the logits score each of those rows."""
    rows = {x: _embeddings(flow, x) for x in names if is_integer(x.dtype) and x.rank == 2}
    indexing = [x for x in rows if rows[x]]
    scores = [y for y in results if len(y.known_shape or ()) == 3 and not is_integer(y.dtype) and y.const is None]
    if not indexing:
        raise ConversionError("--kv-cache needs a decoder of tokens, and no integer input picks rows of an embedding")
    if not scores:
        raise ConversionError("--kv-cache needs logits of the shape [batch, tokens, vocabulary], and there are none")
    pairs = [(x, y) for x in indexing for y in scores if y.shape[-1] in rows[x]]
    pairs = pairs or [(x, scores[0]) for x in indexing]  # the embedding and the logits may be padded differently
    if len({x for x, _ in pairs}) > 1:
        candidates = " or ".join(dict.fromkeys(repr(names[x]) for x, _ in pairs))
        if not (pairs := [(x, y) for x, y in pairs if names[x].endswith(TOKENS)]):
            raise ConversionError(f"the tokens may be {candidates}; export the model with them named {TOKENS}")
    return pairs[0]


def _group_of(x: Value, name: str, roles: Roles, flow: _Flow, attending: set[Value]) -> list[Value]:
    if not flow.readers[x]:
        return roles.unread
    if x in roles.computed:
        return roles.others
    prepared = flow.reach([x], lambda node, _: roles.computed.isdisjoint(node.outputs))
    numbers = flow.as_numbers(x) & prepared
    meets_cache = any(not attending.isdisjoint(node.outputs) for y in prepared for node in flow.readers[y])

    def give_positions(values: set[Value]) -> bool:
        return bool(flow.tables(values)) or flow.are_read_by(values, "Cos", "Sin")

    if x.rank == 2 and flow.are_read_by(numbers, "CumSum", "ReduceSum") and give_positions(prepared):
        return roles.masks
    if x.rank and give_positions(numbers):
        return roles.others if any(word in name.lower() for word in _OTHER_KINDS_OF_ID) else roles.positions
    if meets_cache and x.rank in (1, 2):
        return roles.masks if x.rank == 2 else roles.positions
    is_only_measured = all(node.op == "Shape" for node in flow.readers[x])
    return roles.masks if x.rank == 2 and is_only_measured else roles.others
