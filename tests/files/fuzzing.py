"""Damaged files for the parsers that this project has of its own. Each must convert, or raise ConversionError.

cd tests && python -m files.fuzzing params 600     # that parser, for that many seconds
"""

import collections
import copy
import inspect
import io
import itertools
import json
import random
import signal
import struct
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
from support.faults import faults_recorded
from support.onnx_cases import W, parse
from support.running import FIXTURES

import registry
from convert import ConversionError, convert_coreml, convert_file, convert_mxnet, convert_onnx

EDGES = [0, 1, 2, 3, 7, 64, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 1, 2**40, 2**63 - 1, 2**63, 2**64 - 1]
JSON_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    5,
    2**40,
    1.5,
    "",
    "null",
    "x",
    "..",
    "/",
    "\ud800",
    "\0",
    [],
    [[]],
    [[0, 0]],
    {},
]
NUMBERS = ["0", "1", "1", "2", "2", "3", "4", "-1", "-2", "-4", "7", "0.5", "1e-3", "3L", "None", "99999999999"]
ODD_TEXTS = [
    "",
    "()",
    "[",
    "((1,2),(3,4))",
    "nan",
    "inf",
    "1e999",
    "True",
    "false",
    "float16",
    "int64",
    "٣",
    "\0",
    "_",
    "__import__('os')",
]


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, kind = rng.randrange(max(1, min(len(data), rng.choice([160, 1 << 30])))), rng.randrange(8)
        if kind < 3:
            data[at : at + 1] = [rng.randrange(256) if kind else rng.randrange(16)]
        elif kind < 5:
            width = rng.choice([4, 8])
            data[at - at % 4 : at - at % 4 + width] = rng.choice(EDGES).to_bytes(8, "little")[:width]
        elif kind == 5:
            del data[at : at + rng.choice([1, 4, len(data)])]
        else:
            start = rng.randrange(len(data) + 1)
            data[at : at + 8 * (kind == 6)] = data[start : start + 8]
    return bytes(data)


def places(document):
    for key, value in document.items() if isinstance(document, dict) else enumerate(document):
        yield document, key
        if isinstance(value, dict | list):
            yield from places(value)


def damage_json(document, rng):
    if rng.random() < 0.15:
        return damage(json.dumps(document).encode(), rng)
    document = copy.deepcopy(document)
    for _ in range(rng.choice([1, 1, 2])):
        if found := list(places(document)):
            (owner, key), (other, other_key), kind = rng.choice(found), rng.choice(found), rng.randrange(4)
            if kind:
                owner[key] = copy.deepcopy(other[other_key] if kind == 1 else rng.choice(JSON_VALUES))
            else:
                del owner[key]
    return json.dumps(document).encode()


def symbol_of(op, count, attributes):
    nodes = [{"op": "null", "name": f"x{i}", "inputs": []} for i in range(count)]
    nodes.append({"op": op, "name": "y", "inputs": [[i, 0] for i in range(count)], "attrs": attributes})
    return {"nodes": nodes, "arg_nodes": list(range(count)), "heads": [[count, 0]]}


def params_files():
    """A [2, 3] weight in each layout."""

    def shape(*sizes):
        return struct.pack(f"<i{len(sizes)}q", len(sizes), *sizes)

    def ints(*numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers)

    tail, values, indices = ints(1, 0, 0), W(2, 3).tobytes(), np.int64([0, 1]).tobytes()
    for array in (
        ints(2, 2, 3) + tail + values,
        ints(0xF993FAC8) + shape(2, 3) + tail + values,
        ints(0xF993FAC9, 0) + shape(2, 3) + tail + values,
        ints(0xF993FACA, 0) + shape(2, 3) + tail + values,
        ints(0xF993FAC9, 1) + shape(2, 3) * 2 + tail + ints(6) + shape(2) + values + indices,
        ints(0xF993FAC9, 2)
        + shape(2)
        + shape(2, 3)
        + tail
        + ints(6)
        + shape(3)
        + ints(6)
        + shape(2)
        + values[:8]
        + np.int64([0, 1, 2]).tobytes()
        + indices,
    ):
        yield struct.pack("<3Q", 0x112, 0, 1) + array + struct.pack("<2Q", 1, 6) + b"arg:x1"
    sparse = {"data": W(2), "indices": [0, 1], "indptr": [0, 1, 2], "shape": [2, 3], "format": b"csr"}
    for save, arrays in itertools.product((np.savez, np.savez_compressed), ({"": W(2, 3)}, sparse)):
        save(file := io.BytesIO(), **{f"arg:x1/{part}".rstrip("/"): array for part, array in arrays.items()})
        yield file.getvalue()


def params(folder):
    seeds, symbol = list(params_files()), symbol_of("broadcast_add", 2, {})

    def trial(rng):
        (path := folder / "m.params").unlink(missing_ok=True)
        path.write_bytes(damage(rng.choice(seeds), rng))
        convert_mxnet(symbol, path, input_shapes={"x0": (2, 3)})

    return trial


def symbol(_folder):
    flow = """g (float[2,3] x, bool c) => (y) {
        a = If <then_branch = t () => (p) { p = Abs(x) }, else_branch = e () => (q) { q = Softmax(x) }> (c)
        y = Loop <body = b (int64 i, bool go, float[2,3] v) => (go, u) { u = Add(v, w) }> (n, c, a)
    }"""
    seeds = [convert_onnx(model, "mxnet") for model in (FIXTURES / "shapes.onnx", parse(flow, w=W(3), n=3))]
    seeds = [(json.loads(seed.symbol), seed.params) for seed in seeds]

    def trial(rng):
        document, weights = rng.choice(seeds)
        convert_mxnet(damage_json(document, rng), weights)

    return trial


def attributes(_folder):
    operators = sorted(registry.mxnet_to_onnx.translators.items())

    def text(parameter, rng):
        choices = [word for word in str(parameter.annotation).split("'")[1::2] if word.isidentifier()]
        kind = rng.randrange(8)
        if kind < 5 and "Literal" in str(parameter.annotation) and choices:
            return rng.choice(choices)
        if kind < 7 and "list" in str(parameter.annotation):
            return f"({', '.join(rng.choices(NUMBERS, k=rng.choice([1, 2, 2, 2, 3, 4])))})"
        return rng.choice(NUMBERS if kind < 7 else ODD_TEXTS)

    def trial(rng):
        op, translator = rng.choice(operators)
        parameters = list(inspect.signature(translator.function).parameters.values())[1:]
        keywords = [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        given = {p.name: text(p, rng) for p in keywords if rng.random() < (0.95 if p.default is p.empty else 0.3)}
        count = rng.choice([0, 1, 2, *[len(parameters) - len(keywords)] * 6])
        shapes = {f"x{i}": rng.choice([(2,), (2, 2), (2, 2, 4), (2, 2, 4, 4), ("N", 2, 4, 4)]) for i in range(count)}
        convert_mxnet(symbol_of(op, count, given), {}, input_shapes=shapes)

    return trial


def manifest(folder):
    convert_file(FIXTURES / "shapes.onnx", package := folder / "m.mlpackage")
    document = json.loads((path := package / "Manifest.json").read_text())

    def trial(rng):
        path.write_bytes(damage_json(document, rng))
        convert_coreml(package)

    return trial


def blob(folder):
    model = parse("g (float[1,16] x) => (y) { y = Gemm(x, w, b) }", w=W(16, 12), b=W(12))
    seeds = []
    for number, scheme in enumerate((None, "int8", "int4", "palette:3", "palette:6")):
        convert_onnx(model, "mlpackage", quantize=scheme).save(package := folder / f"{number}.mlpackage")
        seeds.append((package, path := next(package.rglob("weight.bin")), path.read_bytes()))

    def trial(rng):
        package, path, data = rng.choice(seeds)
        path.write_bytes(damage(data, rng))
        convert_coreml(package)

    return trial


def onnx_outline(folder):
    """The scan that leaves an ONNX file's large weights in it."""
    data = parse("g (float[1,40] x) => (y) { y = Gemm(x, w, b) }", w=W(40, 30), b=W(30)).SerializeToString()

    def trial(rng):
        (folder / "m.onnx").write_bytes(damage(data, rng) if rng.random() < 0.7 else damage(data[::-1], rng)[::-1])
        convert_file(folder / "m.onnx", folder / "m.mlmodel")

    return trial


PARSERS = {parser.__name__: parser for parser in (params, symbol, attributes, manifest, blob, onnx_outline)}


def outcomes(parser, folder, seeds):
    """For each seed, "converted", "refused", or the exception that should not have been."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        trial = PARSERS[parser](folder)
        for seed in seeds:
            with faults_recorded() as faults:
                outcome = _outcome(trial, seed)
            yield seed, faults[0] if faults else outcome


def _outcome(trial, seed):
    try:
        trial(random.Random(seed))
    except ConversionError:
        return "refused"
    except Exception as error:  # noqa: BLE001
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    return "converted"


def hang(*_):
    traceback.print_stack(limit=12, file=sys.stdout)
    raise RuntimeError("it hangs")


def main(parser, seconds, first_seed="0"):
    """Time is counted on the processor, so that a busy machine does not shorten the run."""
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    signal.signal(signal.SIGPROF, hang)
    counts, last = collections.Counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        for seed, outcome in outcomes(parser, Path(folder), itertools.count(int(first_seed))):
            counts[outcome] += 1
            signal.setitimer(signal.ITIMER_PROF, 15)
            spent, last = time.process_time() - last, time.process_time()
            if counts[outcome] == 1 or spent > 5:
                print(f"seed {seed}: {outcome}, in {spent:.1f} s", flush=True)
            if last > float(seconds):
                break
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(parser, dict(counts))
    return not set(counts) <= {"converted", "refused"}


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
