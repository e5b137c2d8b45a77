"""python compare_models.py error|latency ORIGINAL CONVERTED INPUTS.npz...: runs both in onnxruntime; prints JSON."""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

_TIMED_RUNS = 20


def open_model(path: str) -> onnxruntime.InferenceSession:
    """A package is read back with each float16 result rounded, since Core ML itself runs only on Apple's systems."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or the idle model slows the other
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")  # or it rounds activations too
    if not path.endswith(".mlpackage"):
        return onnxruntime.InferenceSession(path, options)
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    from support.programs import with_float16_rounding

    return onnxruntime.InferenceSession(with_float16_rounding(path).SerializeToString(), options)


def feeds_for(session: onnxruntime.InferenceSession, sample: str) -> dict[str, np.ndarray]:
    """By position, since Core ML forbids some names, and in the model's own integer type."""
    pairs = zip(session.get_inputs(), np.load(sample).values(), strict=True)
    return {port.name: x.astype(np.int32) if port.type == "tensor(int32)" else x for port, x in pairs}


def error(sessions: list[onnxruntime.InferenceSession], sample: str) -> dict[str, object]:
    """The length of the difference, as a share of the output's length."""
    expected, got = (session.run(None, feeds_for(session, sample)) for session in sessions)
    if [y.shape for y in got] != [y.shape for y in expected]:
        sys.exit(f"the outputs have the shapes {[y.shape for y in got]}, not {[y.shape for y in expected]}")
    shares = [np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in zip(expected, got, strict=True)]
    if not np.isfinite(shares).all():
        sys.exit("an output is not finite")
    return {"shape": next(iter(np.load(sample).values())).shape, "error": float(np.max(shares))}


def latencies(sessions: list[onnxruntime.InferenceSession], sample: str) -> list[float]:
    """The median for each, run in turns."""
    feeds, times = [feeds_for(session, sample) for session in sessions], [[] for _ in sessions]
    for _ in range(_TIMED_RUNS):
        for session, given, record in zip(sessions, feeds, times, strict=True):
            start = time.perf_counter()
            session.run(None, given)
            record.append(time.perf_counter() - start)
    return [statistics.median(record) for record in times]


if __name__ == "__main__":
    what, original, converted, *samples = sys.argv[1:]
    both = [open_model(original), open_model(converted)]
    print(json.dumps(latencies(both, samples[0]) if what == "latency" else [error(both, s) for s in samples]))
