"""The process behind real_mxnet.py: one JSON request a line in, one JSON reply a line out. Runs on Python 3.8 up."""

import json
import os
import sys

import mxnet as mx
import numpy as np


def array(value):
    return mx.nd.array(value if mx.is_np_shape() else np.atleast_1d(value), dtype=value.dtype)


def run_files(feeds, symbol, params):
    with open(symbol, encoding="utf-8") as file:
        text = file.read()
    with mx.np_shape(json.loads(text).get("attrs", {}).get("is_np_shape") == ["int", 1]):
        graph = mx.sym.load_json(text)
        values = {key.partition(":")[2]: value for key, value in (mx.nd.load(params) or {}).items()}
        declared = graph.attr_dict()
        for name, value in feeds.items():
            code = int(declared.get(name, {}).get("__dtype__", -1))
            values[name] = array(value.astype(mx.nd.ndarray._DTYPE_MX_TO_NP[code]) if code >= 0 else value)
        arguments = {name: values[name] for name in graph.list_arguments()}
        states = {name: values[name] for name in graph.list_auxiliary_states()}
        outputs = graph.bind(mx.cpu(), arguments, aux_states=states, grad_req="null").forward(is_train=False)
        return [output.asnumpy() for output in outputs]


def flattened(built):
    return [head for part in built for head in flattened(part)] if isinstance(built, (list, tuple)) else [built]


def save_symbol(weights, expression, prefix, inputs, numpy):
    with mx.np_shape(numpy), mx.name.NameManager():
        variables = {name: mx.sym.var(name) for name in [*inputs, *weights]}
        if numpy:
            variables = {name: variable.as_np_ndarray() for name, variable in variables.items()}
        built = eval(expression, {"mx": mx, "S": mx.sym, "N": mx.sym.np, "X": mx.sym.npx, **variables})
        graph = mx.sym.Group([head.as_nd_ndarray() for head in flattened(built)])
        graph.save(f"{prefix}-symbol.json")
        states = set(graph.list_auxiliary_states())
        stored = {f"{'aux' if name in states else 'arg'}:{name}": array(value) for name, value in weights.items()}
        mx.nd.save(f"{prefix}-0000.params", stored)
    return []


def run_code(arrays, code):
    scope = {"mx": mx, "np": np, "results": [], **arrays}
    exec(code, scope)
    return [value.asnumpy() if hasattr(value, "asnumpy") else np.asarray(value) for value in scope["results"]]


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever MXNet prints must not pass for a reply
    actions = {action.__name__: action for action in (run_files, save_symbol, run_code)}
    for line in sys.stdin:
        action, names, given, results, arguments = json.loads(line)
        try:
            with np.load(given) as stored:
                arrays = {name: stored[f"arr_{position}"] for position, name in enumerate(names)}
            np.savez(results, *actions[action](arrays, **arguments))
            reply = ""
        except Exception as error:  # noqa: BLE001 (the test that asked raises it)
            reply = f"{type(error).__name__}: {error}"
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
