"""The one graph walker: it dispatches each node, keeps the index of names, and gathers the refusals."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

from convert.refusals import Refusals
from registry import ConversionError, Direction, Fault, Invalid, Translator, Unsupported
from translators.builders.base import Builder
from translators.ir.deferred import Deferred
from translators.ir.graph import Graph, Node, Value, present

_DEEPEST_NESTING = 64  # of subgraphs, function calls and decompositions together


# A translator refuses by raising ConversionError. Whatever else it raises is its own fault, except for these.
_NO_FAULTS = ConversionError, MemoryError, RecursionError


@contextmanager
def faults_reported() -> Iterator[None]:
    """For work beside the walk. The walk itself has plain handlers, which cost nothing for each node."""
    try:
        yield
    except _NO_FAULTS:
        raise
    except Exception as error:
        raise Fault.of(error) from error


class Index(NamedTuple):
    """The values of one graph by their keys, and the index of the graph around it."""

    values: dict[Hashable, Value]
    around: "Index | None"


@dataclass(eq=False, repr=False, slots=True)
class Call:
    """A node with its inputs looked up, and its subgraphs made callable."""

    node: Node[Any]
    inputs: list[Value | None]
    attributes: dict[str, Any]

    def apply(self, translator: Translator, builder: Builder) -> Sequence[Value] | None:
        try:
            keywords = translator.bind_attributes(self.attributes, self.node.defaults, len(self.node.outputs))
            call = self._with_plain_arrays(builder) if translator.plugin_file else self
            results = translator.function(builder, *call._arguments(translator), **keywords)
            if results is None:
                return None
            is_single = isinstance(results, Value) or not isinstance(results, Iterable)
            values = [results] if is_single else list(results)
        except _NO_FAULTS:
            raise
        except Exception as error:
            raise Fault.of(error, translator.plugin_file) from error
        if translator.plugin_file and not all(isinstance(value, Value) for value in values):
            raise Fault(f"a fault of a plugin, in {translator.plugin_file}: it must return tensors", "mend the plugin")
        for position in range(len(values), len(self.node.outputs)):
            if self.node.outputs[position] is not None:
                raise Unsupported(f"output {position} is used, and is not supported")
        return values

    def _with_plain_arrays(self, builder: Builder) -> "Call":
        """A plugin is promised NumPy's arrays, so packed weights are expanded for it."""
        inputs = list(self.inputs)
        for position, x in enumerate(inputs):
            if x is not None and isinstance(x.const, Deferred):
                inputs[position] = builder.constant(x.const.elements())
        return Call(self.node, inputs, self.attributes)

    def _arguments(self, translator: Translator) -> list[Any]:
        if self.node.input_names is None:
            return translator.bind_inputs(self.inputs)
        named: dict[str, list[Value | None]] = {}
        for name, value in zip(self.node.input_names, self.inputs, strict=True):
            named.setdefault(name, []).append(value)
        return translator.bind_named_inputs(named)


# One way to translate a node. It returns the outputs, or None if it has nothing to say about this node.
Rule = Callable[[Call], Sequence[Any] | None]


def translators_of(direction: Direction, builder: Builder) -> Rule:
    find = cache(direction.find)

    def rule(call: Call) -> Sequence[Value] | None:
        translator = find(call.node.op)
        return call.apply(translator, builder) if translator else None

    return rule


def _try(rule: Rule, call: Call) -> Sequence[Any] | None:
    try:
        return rule(call)
    except _NO_FAULTS:
        raise
    except Exception as error:
        raise Fault.of(error) from error


class Walker:
    """Gives each node to the first of `rules` that takes it. `missing` is the reason when none knows the operator."""

    def __init__(self, builder: Builder, rules: Sequence[Rule], missing: str) -> None:
        self._builder = builder
        self._rules = rules
        self._missing = missing
        self._refusals = Refusals()
        self._depth = 0

    def walk(self, graph: Graph[Any], *inputs: Value, around: Index | None = None) -> list[Value]:
        """Emit `graph` into the builder, and return its outputs. `around` indexes the enclosing graphs."""
        if len(inputs) != len(graph.inputs):
            raise Invalid(f"a subgraph with {len(graph.inputs)} inputs is given {len(inputs)}")
        if self._depth >= _DEEPEST_NESTING:
            raise ConversionError(f"subgraphs and functions are nested more than {_DEEPEST_NESTING} deep")
        builder = self._builder
        index = Index({}, around)
        for key, array in graph.constants.items():
            index.values[key] = builder.adopt(key, builder.constant(array))
        for key, value in zip(graph.inputs, inputs, strict=True):
            index.values[key] = builder.adopt(key, value)
        outer = builder.origin, builder.node
        self._depth += 1
        try:
            for node in graph.nodes:
                builder.origin, builder.node = node.origin, node
                for key, result in zip(node.outputs, self._visit(node, index), strict=False):
                    if key is not None and result is not None:
                        index.values[key] = builder.adopt(key, result)
        finally:
            self._depth -= 1
            builder.origin, builder.node = outer
        return [self._look_up(key, index, None) for key in graph.outputs]

    def raise_refusals(self) -> None:
        if error := self._refusals.error():
            raise error

    def _visit(self, node: Node[Any], index: Index) -> Sequence[Value | None]:
        inputs: list[Value | None] = []
        for key in node.inputs:
            if key is None or isinstance(key, Value):
                inputs.append(key)
            else:
                inputs.append(index.values.get(key) or self._look_up(key, index, node))
        if node.problem:
            return self._refuse(node, inputs, node.problem)
        attributes = dict(node.attributes)
        if node.subgraphs:
            for name, value in node.attributes.items():
                if isinstance(value, Graph):
                    attributes[name] = partial(self.walk, value, around=index)
        problem: Unsupported | None = None
        for rule in self._rules:
            try:
                results = _try(rule, Call(node, inputs, attributes))
                if results is not None:
                    self._builder.check_results(inputs, results)
                    return results
            except Fault as fault:  # the next rule would hide it
                follows_a_guess = any(x.guessed for x in present(inputs))
                problem = Invalid("it reads a node that cannot be converted") if follows_a_guess else fault
                break
            except Unsupported as error:
                problem = error
        if problem is None:
            remedy = "write a translator for it (--plugin), or end the model before it (--outputs)"
            problem = Unsupported(self._missing, remedy)
        return self._refuse(node, inputs, problem)

    def _refuse(self, node: Node[Any], inputs: Sequence[Value | None], problem: Unsupported) -> Sequence[Value | None]:
        self._refusals.add(node, inputs, problem)
        return self._builder.stand_in(node, inputs, problem)

    def _look_up(self, key: Hashable, index: Index, reader: Node[Any] | None) -> Value:
        """`reader` is None for an output of the graph."""
        if isinstance(key, Value):
            return key
        scope: Index | None = index
        while scope is not None:
            if key in scope.values:
                return scope.values[key]
            scope = scope.around
        use = "an output of the graph is" if reader is None else f"node {reader.origin[1]!r} reads"
        error = self._refusals.error()
        refusals = f"; and {error}" if error else ""
        raise ConversionError(f"{use} {key!r}, which nothing before it produces{refusals}")
