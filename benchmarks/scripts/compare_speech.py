"""python compare_speech.py ORIGINAL CONVERTED INPUTS.npz...: how alike two models sound; prints JSON.

The same path twice compares onnxruntime with and without its optimizations, which shows the model's own sensitivity.
"""

import json
import sys

import numpy as np
import onnxruntime
from compare_models import feeds_for, open_model

_WINDOW, _HOP = 1024, 256
_FLOOR = 1e-4  # of the loudest bin


def spectrogram(sound: np.ndarray) -> np.ndarray:
    frames = np.lib.stride_tricks.sliding_window_view(sound, _WINDOW)[::_HOP]
    return np.abs(np.fft.rfft(frames * np.hanning(_WINDOW)))


def snr(expected: np.ndarray, got: np.ndarray) -> float:
    return float(20 * np.log10(np.linalg.norm(expected) / np.linalg.norm(expected - got)))


def likeness(expected: np.ndarray, got: np.ndarray) -> dict[str, float] | None:
    """Returns None if their lengths differ."""
    if not np.isfinite(got).all():
        sys.exit("the sound is not finite")
    if expected.shape != got.shape:
        return None
    a, b = spectrogram(expected), spectrogram(got)
    levels = [20 * np.log10(np.maximum(x, a.max() * _FLOOR)) for x in (a, b)]
    return {"waveform": snr(expected, got), "spectrum": snr(a, b), "level": float(np.abs(levels[0] - levels[1]).mean())}


def unoptimized(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


if __name__ == "__main__":
    original, converted, *samples = sys.argv[1:]
    both = open_model(original), unoptimized(converted) if converted == original else open_model(converted)
    sounds = ([session.run(None, feeds_for(session, sample))[0].ravel() for session in both] for sample in samples)
    print(json.dumps([likeness(*pair) for pair in sounds]))
