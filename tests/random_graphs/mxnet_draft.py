"""An MXNet graph as it is drawn. This runs in MXNet's own interpreter."""

import pickle
from operator import attrgetter

import mxnet as mx
import numpy as np

from random_graphs.conditioning import SIZES, Rejected, agrees
from random_graphs.drawing import Drawing
from random_graphs.mxnet_motifs import MOTIFS
from random_graphs.sample import Sample


def _array(value):
    return mx.nd.array(value, dtype=value.dtype)


def _listed(results):
    return results if isinstance(results, list | tuple) else [results]


class MxnetDraft(Drawing):
    def dtype(self, kinds):
        return np.dtype("float32" if self.choice(kinds) == "f" else "int32")

    def op(self, op, *inputs, exact=False, on_grid=False, every=False, **attributes):
        """`exact` says that it rounds nothing, and `on_grid` that it does not on coarse values."""
        attributes = {name: value for name, value in attributes.items() if value is not None}
        function = attrgetter(op)(mx.nd)

        def run(*arrays):
            return [y.asnumpy() for y in _listed(function(*map(_array, arrays), **attributes))]

        read = [self.blurred(inputs[0]), *inputs[1:]] if op in ("InstanceNorm", "LayerNorm") else inputs
        try:
            results = self.evaluate(run, read, exact, on_grid)
        except mx.MXNetError as error:
            raise Rejected(f"MXNet cannot run it: {error}") from error
        self.nodes.append((op, inputs, attributes, results))
        return results if every else results[0]

    def finish(self, results):
        read = {x.name for _, inputs, _, _ in self.nodes for x in inputs}
        outputs = self.outputs_among(results, read)
        symbols = {name: mx.sym.var(name) for name in (*self._inputs, *self._weights)}
        for op, inputs, attributes, made in self.nodes:
            node = attrgetter(op)(mx.sym)(*(symbols[x.name] for x in inputs), name=made[0].name, **attributes)
            symbols.update({y.name: node[i] for i, y in enumerate(made)})
        graph = mx.sym.Group([symbols[y.name] for y in outputs])
        states, names = graph.list_auxiliary_states(), graph.list_inputs()
        if not (fed := [self._tensors[name] for name in names if name in self._inputs]):
            return None
        weights = {f"{'aux' if n in states else 'arg'}:{n}": self._weights[n] for n in names if n in self._weights}
        shapes = {x.name: tuple(dim or f"{x.name}_{i}" for i, dim in enumerate(self._inputs[x.name])) for x in fed}
        sample = Sample(
            (graph.tojson(), weights),
            [{x.name: x.runs[size] for x in fed} for size in range(SIZES)],
            [[y.runs[size] for y in outputs] for size in range(SIZES)],
            [op for op, *_ in self.nodes],
            options={"input_shapes": shapes, "input_dtypes": {x.name: x.dtype.name for x in fed}},
        )
        sample.skipped = self._disagreement(graph, sample.expected)
        return sample

    def _disagreement(self, graph, expected):
        """The symbol must give what its operators gave one by one."""
        for size, wanted in enumerate(expected):
            arguments, states = (
                {name: _array(self._tensors[name].runs[size]) for name in names}
                for names in (graph.list_arguments(), graph.list_auxiliary_states())
            )
            try:
                bound = graph.bind(mx.cpu(), arguments, aux_states=states, grad_req="null")
                outputs = [y.asnumpy() for y in bound.forward(is_train=False)]
            except mx.MXNetError:
                return "MXNet runs the operators, but not the symbol"
            if not all(map(agrees, outputs, wanted)):
                return "MXNet's symbol and operators disagree"
        return ""


def pickled_sample(seed):
    return np.frombuffer(pickle.dumps(MxnetDraft(seed).compose(MOTIFS)), np.uint8)
