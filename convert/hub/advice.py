"""Ways forward from a refusal, each tried before it is given.

A translator knows why it refuses, but not whether pinning, a constant or a cut would help in this model.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from convert.hub.interface import Port, is_name
from convert.hub.model import Imported
from convert.hub.sizes.relations import USUAL, Relations
from convert.options.declared import Options
from registry import ConversionError, Invalid, Refusal, RefusedError
from translators.ir.dims import is_static
from translators.ir.graph import BOOL, Graph, Node, present
from translators.ir.lineage import nodes_behind, reads

_MOST_FLAGS = 6
_LARGEST_SETTING = 8  # elements of an input that may be a parameter, such as k or a list of pads
_LAST_RESORT = "export the model without this form of the operator"
# The clauses of a translator's remedy that are replaced by what was tried.
_PINNING = re.compile(r"(^|; |, or )(if it depends on input sizes, )?pin (them|the input sizes) with --input-shape.*")
_CUTTING = re.compile(r"(^|, or )end the model before it \(--outputs\)")


@dataclass(frozen=True)
class _Way:
    options: Options
    text: str


def may_be_improved(error: ConversionError) -> bool:
    if isinstance(error, RefusedError):
        return any(refusal.remedy != Invalid.remedy for refusal in error.refusals)
    return _PINNING.search(str(error)) is not None


class Adviser:
    """`model` is the source, with its own names. `attempt` converts it with other options, and raises as usual."""

    def __init__(self, model: Imported, options: Options, attempt: Callable[[Options], object]) -> None:
        self._model, self._options, self._attempt = model, options, attempt

    def improved(self, error: ConversionError) -> ConversionError:
        if isinstance(error, RefusedError):
            return RefusedError(self._with_tried_remedies(error.refusals))
        pins = self._pins()
        failure = self._failure(pins) if pins else error
        if failure is not None and str(failure) != str(error):
            return error
        cause = _PINNING.sub("", str(error))
        if pins and failure is None:
            return ConversionError(f"{cause}; {pins.text}")
        switch = self._first_that_works(self._constants(self._model.source_graph.nodes))
        return ConversionError(f"{cause}; {switch.text if switch else 'export the model so that its rank is fixed'}")

    def _with_tried_remedies(self, refusals: Sequence[Refusal]) -> Iterator[Refusal]:
        nodes = _refused_nodes(self._model.source_graph, refusals)
        pins = self._pins()
        cut = self._cut(nodes)
        pinned = self._cured_by(pins, refusals) if pins else set()
        cures = dict.fromkeys(pinned or (), pins)
        if len(cures) < len(refusals) and (constants := self._first_that_works(self._constants(nodes))):
            cures = dict.fromkeys(refusals, constants)
        if cut and (len(cures) == len(refusals) or self._failure(cut) is not None):
            cut = None
        for refusal in refusals:
            if cure := cures.get(refusal):
                yield replace(refusal, remedy=cure.text)
                continue
            remedy = refusal.remedy
            if pinned is not None:  # pinning is known not to help
                remedy = _PINNING.sub("", remedy) or _LAST_RESORT
            others, was_advised = _CUTTING.subn("", remedy)
            ways = [others or _LAST_RESORT]
            if cut and (was_advised or remedy == _LAST_RESORT):
                ways.append(cut.text)
            yield replace(refusal, remedy=", or ".join(ways))

    def _first_that_works(self, ways: Iterable[_Way]) -> _Way | None:
        return next((way for way in ways if self._failure(way) is None), None)

    def _failure(self, way: _Way) -> ConversionError | None:
        try:
            self._attempt(way.options)
        except ConversionError as error:
            return error
        return None

    def _cured_by(self, way: _Way, refusals: Sequence[Refusal]) -> set[Refusal] | None:
        """Returns the refusals that the way removes, or None if it meets a new fault: other sizes might still do."""
        failure = self._failure(way)
        if failure is not None and not isinstance(failure, RefusedError):
            return None
        left = {(refusal.node, refusal.remedy) for refusal in failure.refusals} if failure else set()
        if left - {(refusal.node, refusal.remedy) for refusal in refusals}:
            return None
        return {refusal for refusal in refusals if (refusal.node, refusal.remedy) not in left}

    def _pins(self) -> _Way | None:
        ports = [port for port in self._model.inputs if not is_static(port.sizes or ())]
        if not ports:
            return None
        is_recurrent = any(node.op in ("GRU", "LSTM", "RNN") for node in self._model.graph.all_nodes())
        wish = replace(USUAL, inner_axes_are_batches=is_recurrent)
        found = Relations(self._model.inputs, self._model.graph).shapes(wish)
        shapes = {port.name: found[port.name] for port in ports}
        options = replace(self._options, input_shapes={**(self._options.input_shapes or {}), **shapes})
        dims = _named_sizes(ports, shapes) if len(ports) > _MOST_FLAGS else None
        if dims:
            flags = [f"--dim {shlex.quote(f'{name}={size}')}" for name, size in dims.items()]
        else:
            flags = [f"--input-shape {shlex.quote(name + '=' + ','.join(map(str, shapes[name])))}" for name in shapes]
        more = " and so on" if len(flags) > _MOST_FLAGS else ""
        return _Way(options, f"pin the input sizes, as with {' '.join(flags[:_MOST_FLAGS])}{more}")

    def _constants(self, nodes: Sequence[Node[str]]) -> Iterator[_Way]:
        """Yields ways that fix the boolean switches among the inputs, and small inputs that are a node's parameters."""
        ports = self._model.inputs
        small = {port.name: port for port in ports if _is_setting(port)}
        names = {name: None for name, port in small.items() if port.dtype == BOOL and set(port.sizes or ()) <= {1}}
        settings = _settings_behind(self._model.source_graph, small, {port.name for port in ports} - set(small))
        for node in nodes:
            parameters = node.inputs if node.op == "If" else node.inputs[1:]
            names |= {name: None for x in present(parameters) for name in sorted(settings.get(x, ()))}
        if not names or len(names) == len(ports):
            return
        has_switch = any(small[name].dtype == BOOL for name in names)
        switches = ["true", "false"] if has_switch else ["true"]
        for switch in switches:
            values = {name: switch if small[name].dtype == BOOL else "1" for name in names}
            flags = " ".join(f"--constant {shlex.quote(f'{name}={value}')}" for name, value in values.items())
            options = replace(self._options, constants={**(self._options.constants or {}), **values})
            yield _Way(options, f"fix the input at the value that you need, as with {flags}")

    def _cut(self, refused: Sequence[Node[str]]) -> _Way | None:
        """Returns a way that ends at the last tensors which come from the inputs, and not from a refused node."""
        graph = self._model.source_graph
        stops = set(refused)
        inputs = {port.name for port in self._model.inputs}
        computed: set[str] = set()
        spoiled: set[str] = set()  # by a refused node before them
        ends: dict[str, None] = {}
        for node in nodes_behind(graph, self._model.output_names, inputs):
            sources = reads(node)
            if node in stops or not spoiled.isdisjoint(sources):
                spoiled.update(present(node.outputs))
                if node in stops:
                    ends |= dict.fromkeys(name for name in sources if name in computed)
            elif any(name in computed or name in inputs for name in sources):
                computed.update(present(node.outputs))
        names = [*(name for name in self._model.output_names if name in computed and name not in ends), *ends]
        names = [name for name in names if "," not in name][:_MOST_FLAGS]
        if not names:
            return None
        text = f"end the model before it, as with --outputs {shlex.quote(','.join(names))}"
        return _Way(replace(self._options, outputs=names), text)


def _refused_nodes(graph: Graph[str], refusals: Sequence[Refusal]) -> list[Node[str]]:
    """The nodes of the main graph that are refused, or that hold or call one which is."""
    names = {refusal.node for refusal in refusals}
    # A node that was inlined from a function is named "caller/node".
    callers = {name[: slash.start()] for name in names for slash in re.finditer("/", name)} | names
    return [node for node in graph.nodes if any(x.origin[1] in callers for x in Graph([], [node], []).all_nodes())]


def _settings_behind(graph: Graph[str], settings: Iterable[str], data: set[str]) -> dict[str, set[str]]:
    """The settings from which each tensor is computed, for those that depend on no other input."""
    found = {name: {name} for name in settings}
    from_data = set(data)
    for node in graph.nodes:
        sources = reads(node)
        if from_data.isdisjoint(sources):
            found |= {y: {name for x in sources for name in found.get(x, ())} for y in present(node.outputs)}
        else:
            from_data.update(present(node.outputs))
    return found


def _is_setting(port: Port) -> bool:
    """Whether it is one number, or a short vector of a fixed length."""
    if port.sizes is None or len(port.sizes) > 1:
        return False
    return all(isinstance(size, int) and size <= _LARGEST_SETTING for size in port.sizes)


def _named_sizes(ports: Sequence[Port], shapes: Mapping[str, Sequence[int]]) -> dict[str, int] | None:
    """The same shapes by the names of their dimensions, where those can tell them."""
    dims: dict[str, int] = {}
    for port in ports:
        for name, size in zip(port.sizes or (), shapes[port.name], strict=True):
            if isinstance(name, str) and (not is_name(name) or dims.setdefault(name, size) != size):
                return None
    return dims
