"""Runs under the interpreter that has MXNet, which may be old and has nothing of this package.

It answers each line of JSON on stdin with one on stdout. Arrays go both ways in .npz files, by position.
"""

import importlib
import json
import os
import sys
from typing import Any

import numpy as np


def run(mx: Any, request: "dict[str, Any]") -> "list[str]":
    """Saves those of the wanted tensors that the model has, and returns their names."""
    symbol = mx.sym.load(request["symbol"])
    inside = symbol.get_internals()
    heads = dict(zip(request["outputs"], symbol))
    positions = {name: position for position, name in enumerate(inside.list_outputs())}
    names = [name for name in request["wanted"] if name in heads or name in positions]
    if not names:
        return []
    part = mx.sym.Group([heads[name] if name in heads else inside[positions[name]] for name in names])
    stored = (mx.nd.load(request["params"]) if request["params"] else None) or {}
    arrays = {key[4:] if key[:4] in ("arg:", "aux:") else key: array for key, array in stored.items()}
    with np.load(request["feeds"]) as feeds:
        for position, name in enumerate(request["inputs"]):
            array = np.atleast_1d(feeds[f"arr_{position}"])
            arrays[name] = mx.nd.array(array, dtype=array.dtype)
    needed = part.list_arguments()
    if not set(needed) <= set(arrays):  # the labels of a loss, which inference never reads
        shapes = part.infer_shape_partial(**{name: arrays[name].shape for name in needed if name in arrays})[0]
        arrays.update({name: mx.nd.zeros(shape or 1) for name, shape in zip(needed, shapes) if name not in arrays})
    states = [arrays[name] for name in part.list_auxiliary_states()]
    bind = getattr(part, "bind", None) or part._bind  # MXNet 2 hides it
    executor = bind(mx.cpu(), [arrays[name] for name in needed], aux_states=states, grad_req="null")
    np.savez(request["results"], *[y.asnumpy() for y in executor.forward(is_train=False)])
    return names


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever MXNet prints must not pass for a reply
    if "bool" not in vars(np):  # MXNet 1 reads an alias that NumPy 1.24 dropped
        vars(np)["bool"] = bool
    mx = importlib.import_module("mxnet")
    print(json.dumps({"version": mx.__version__}), file=replies, flush=True)
    for line in sys.stdin:
        try:
            reply: dict[str, Any] = {"names": run(mx, json.loads(line))}
        except Exception as error:  # noqa: BLE001 - the caller reports it
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
