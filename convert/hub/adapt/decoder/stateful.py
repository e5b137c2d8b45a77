"""A decoder, loaded with the interface of `--kv-cache`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from convert.hub.adapt.decoder import padded_rules, states
from convert.hub.adapt.decoder.extents import SHORTEST_MEASURED, Extents, Obstacle, leading_sizes
from convert.hub.adapt.decoder.padded import Padded
from convert.hub.adapt.decoder.roles import LOGITS, POSITION, TOKENS, Roles, find_roles, find_switch
from convert.hub.adapt.shapes import GivenShape
from convert.hub.expansion import Expansion
from convert.hub.interface import Port, Sizes, check_name, show
from convert.hub.model import Imported
from convert.hub.passes.rewrite import rewrite
from convert.refusals import raise_problems
from convert.text import counted
from convert.walker import Call
from registry import ConversionError
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.dead_code import remove_dead_code
from translators.ir.graph import INT, INT32, Node, Value, present

_HIDE_THEIR_PARTS = {"Attention", "Einsum", "RotaryEmbedding"}  # a cache, a product or a table of positions


def read_decoder(load: Callable[[OnnxBuilder], Imported]) -> tuple[Imported, Roles, list[str]]:
    """The source with all its sizes open, the roles of its inputs, and the warnings of loading it."""
    g = OnnxBuilder()
    g.unpadded_caches = True
    model = load(g)
    if switch := find_switch(model.graph):  # the graph with a cache takes an empty one too
        g = OnnxBuilder()
        g.unpadded_caches, g.replacements = True, {switch.name: lambda x: g.full([1] * x.rank, 1, x.dtype)}
        model = load(g)
    expansion = Expansion(g)
    raise_problems(remove_dead_code(model.graph))

    def spelled_out(node: Node[Value]) -> Sequence[Value] | None:
        if node.op not in _HIDE_THEIR_PARTS or not (parts := expansion.of(Call(node, node.inputs, node.attributes))):
            return None
        for part in parts.nodes:
            g.record(part)
        return parts.outputs

    model.graph = remove_dead_code(rewrite(g, model.graph, spelled_out))
    raise_problems(model.graph)
    return model, find_roles(model), list(g.warnings)


class StatefulDecoder:
    """`load` builds the source with all its sizes open. `shapes` are the caller's."""

    def __init__(
        self, load: Callable[[OnnxBuilder], Imported], capacity: int, shapes: Mapping[str, GivenShape]
    ) -> None:
        self._source, self._roles, self._warnings = read_decoder(load)
        self._capacity = capacity
        self._ports = dict(zip(self._source.graph.inputs, self._source.inputs, strict=True))
        self._check_shapes(shapes)
        others = {x: self._other_port(x, shapes).sizes or () for x in self._roles.others}
        self._extents = self._measure(others, self._token_port(shapes, True).sizes == (1, 1))

    def _check_shapes(self, shapes: Mapping[str, GivenShape]) -> None:
        names = [port.name for port in self._ports.values()]
        for name in shapes:
            check_name(name, list(dict.fromkeys([TOKENS, *names])), "input")
        for cache in self._roles.caches:
            name = self._ports[cache.past].name
            given = shapes.get(name, GivenShape(()))
            pinned = [axis for axis, size in enumerate(given.sizes) if isinstance(size, int)]
            if cache.axis in (*pinned, *given.bounds):
                raise ConversionError(f"--kv-cache sets the length of {name!r}, so it cannot be given a size as well")
        kept = [self._ports[x].name for x in self._roles.others]
        if taken := [name for name in kept if name in (TOKENS, POSITION, LOGITS, *states.NAMES)]:
            raise ConversionError(f"--kv-cache needs the name {taken[0]!r}, which another input has")

    def _measure(self, others: Mapping[Value, Sizes], is_one_token: bool) -> Extents:
        def measured(capacity: int, takes_prompts: bool) -> Extents | Obstacle:
            try:
                return Extents(self._source.graph, self._roles, others, capacity, takes_prompts)
            except Obstacle as obstacle:
                return obstacle

        with_prompts = None if is_one_token else measured(self._capacity, True)
        if isinstance(with_prompts, Extents):
            return with_prompts
        if isinstance(found := measured(self._capacity, False), Extents):
            if with_prompts:
                self._warnings.append(f"{TOKENS!r} takes one token at a time, as the source does: {with_prompts}")
            return found
        if isinstance(at_any_length := measured(SHORTEST_MEASURED, False), Obstacle):
            raise ConversionError(f"--kv-cache cannot give this model a cache of a fixed length: {at_any_length}")
        fits, fails = SHORTEST_MEASURED, self._capacity
        while fails - fits > 1:
            middle = (fits + fails) // 2
            if isinstance(measured(middle, False), Extents):
                fits = middle
            else:
                fails = middle
        raise ConversionError(
            f"--kv-cache {self._capacity} is past the end of the model's position table or window, which holds {fits} "
            f"tokens ({found}); pass --kv-cache {fits} or less"
        )

    def _token_port(self, shapes: Mapping[str, GivenShape], takes_prompts: bool) -> Port:
        own = self._ports[self._roles.tokens]
        given = shapes.get(TOKENS) or shapes.get(own.name) or GivenShape(own.sizes or ())
        sizes = own.pinned(given.sizes).sizes or ()
        if (isinstance(sizes[0], int) and sizes[0] != 1) or 0 in given.bounds:
            raise ConversionError(f"--kv-cache holds one sequence, so {TOKENS!r} cannot have the shape {show(sizes)}")
        low, high = given.bounds.get(1, (1, None))
        if isinstance(sizes[1], int):
            low = high = sizes[1]
        counts = [shape[1] for shape in given.listed] or [low, high or low]
        most = self._capacity if takes_prompts else 1
        if max(counts) > most:
            limit = f"the cache holds {most}" if takes_prompts else "this model takes one at a time"
            raise ConversionError(f"{TOKENS!r} cannot have {max(counts)} tokens: {limit}")
        port = Port(TOKENS, INT32, (1, low), own.description or "The new tokens")
        if given.listed:
            return replace(port, sizes=(1, "tokens"), listed=given.listed)
        if low == (high or most):
            return port
        return replace(port, sizes=(1, "tokens"), bounds={1: (low, high or most)}, default_shape=(1, low))

    def _other_port(self, x: Value, shapes: Mapping[str, GivenShape]) -> Port:
        port = self._ports[x]
        if given := shapes.get(port.name):
            port = given.on(port.pinned(given.named(port.name)))
        sizes = port.sizes or ()
        has_batch = len(sizes) > 1 and not isinstance(sizes[0], int)
        return replace(port, sizes=(1, *sizes[1:])) if has_batch else port

    def load(self, g: OnnxBuilder, shapes: Mapping[str, GivenShape]) -> Imported:
        roles = self._roles
        for warning in self._warnings:
            g.warn(warning)
        ports = [
            self._token_port(shapes, self._extents.takes_prompts),
            Port(POSITION, INT32, (1,), "How many tokens the cache already holds"),
            *(self._other_port(x, shapes) for x in roles.others),
        ]
        inputs = [g.variable(port.dtype, port.symbolic_shape(), port.name) for port in ports]
        held, results = self._states(g), self._results()
        try:
            graph = g.subgraph(
                lambda *values: self._emit(g, values[: len(inputs)], held, list(results)),
                [*inputs, *(state.before for state in held)],
            )
        except Obstacle as obstacle:
            raise ConversionError(f"--kv-cache cannot give this model a cache of a fixed length: {obstacle}") from None
        outputs = [
            Port.of(LOGITS if old is roles.logits else port.name, y, description=port.description)
            for (old, port), y in zip(results.items(), graph.outputs, strict=False)
        ]
        kept = [state.port for state in held]
        metadata = copy.deepcopy(self._source.metadata)
        source_graph, summary = self._source.source_graph, self._describe(held)
        return Imported(graph, [*ports, *kept], [*outputs, *kept], metadata, source_graph, summary)

    def _results(self) -> dict[Value, Port]:
        """The logits, then any other computed output that is no cache. An encoder's entries only pass through."""
        roles, graph = self._roles, self._source.graph
        ports = dict(zip(graph.outputs, self._source.outputs, strict=True))
        dropped = {*graph.inputs, *(cache.present for cache in roles.caches)}
        return {y: ports[y] for y in (roles.logits, *ports) if y in roles.computed and y not in dropped}

    def _states(self, g: OnnxBuilder) -> list[states.State]:
        """Exporters list a layer's keys and then its values."""
        trial, count = self._extents.trials[0], len(states.NAMES)
        groups = [(name, self._roles.caches[first::count]) for first, name in enumerate(states.NAMES)]
        return [
            states.State(g, name, caches, [trial[cache.present].static_shape for cache in caches], self._capacity)
            for name, caches in groups
            if caches
        ]

    def _emit(
        self, g: OnnxBuilder, inputs: Sequence[Value], held: Sequence[states.State], results: Sequence[Value]
    ) -> list[Value]:
        roles, (tokens, position, *others) = self._roles, inputs
        g.origin = ("input", POSITION)
        position = g.cast(position, INT)
        p = Padded(g, self._extents, roles.computed, g.Reshape(position, []), g.dim(tokens, 1))
        p.values |= {roles.tokens: g.cast(tokens, roles.tokens.dtype), **dict(zip(roles.others, others, strict=True))}
        for x in roles.masks:
            p.values[x] = g.constant(np.ones((1, self._capacity), x.dtype))
        for x in roles.positions:
            row = g.unsqueeze(g.cast(g.arange(p.new) + p.past, x.dtype), range(x.rank - 1))
            p.values[x] = g.Tile(row, [*leading_sizes(x), 1])
        appends = {cache.append: (state, cache) for state in held for cache in state.caches}
        for state, cache in appends.values():
            p.values[cache.past] = g.cast(g.slice(state.read(cache), cache.axis, 0, -1), cache.past.dtype)

        def rule(p: Padded, node: Node[Value]) -> Sequence[Value] | None:
            if node not in appends:
                return padded_rules.emit(p, node)
            state, cache = appends[node]
            if p.shape(cache.present)[cache.axis] != self._extents.total:
                raise Obstacle(node, "its cache does not grow by an entry for each token")
            return [state.append(cache, p[present(node.inputs)[1]], position)]

        p.walk(self._source.graph, rule)
        for y, port in zip(self._source.graph.outputs, self._source.outputs, strict=True):
            if y in results and p.padded_axes(y):
                raise ConversionError(f"output {port.name!r} grows with the cache; leave it out with --outputs")
        return [*(p[y] for y in results), *(state.after() for state in held)]

    def _describe(self, held: Sequence[states.State]) -> list[str]:
        roles = self._roles
        size = sum(2 * int(np.prod(state.before.static_shape)) for state in held)
        caches = f"{counted(len(roles.caches), 'cache')} of {self._capacity} tokens"
        lines = [f"{caches}, in {counted(len(held), 'state')} of {size:,} bytes in all"]
        made = [repr(self._ports[x].name) for x in (*roles.masks, *roles.positions)]
        unread = [repr(self._ports[x].name) for x in roles.unread]
        if made:
            lines.append(f"Computed from {POSITION!r}: {', '.join(made)}")
        if unread:
            lines.append(f"No longer needed: {', '.join(unread)}")
        return lines
