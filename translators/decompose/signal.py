"""Fourier transforms as matrix products."""

import math

import numpy as np

from registry import Array, Invalid, Unsupported, decompose
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import FLOAT, INT, Size, Value

_LONGEST_TRANSFORM = 4096  # the matrix has the square of this many entries


def _matrix(inputs: int, length: int, is_complex: bool, inverse: bool, onesided: bool) -> Array:
    """From `inputs` numbers to the transform's, with the two parts of each complex number side by side."""
    if length > _LONGEST_TRANSFORM:
        raise Unsupported(f"its length {length} is above {_LONGEST_TRANSFORM}")
    outputs = length // 2 + 1 if onesided and not inverse else length
    steps = np.arange(inputs)[:, None]
    sign = 1 if inverse else -1
    waves = np.exp(sign * 2j * np.pi * (steps * np.arange(outputs) % length) / length)
    if inverse:
        waves /= length
    gives_real = inverse and onesided
    if gives_real:  # each frequency stands for its mirror image too
        is_its_own_mirror = (steps == 0) | (2 * steps == length)
        waves = np.where(is_its_own_mirror, waves, 2 * waves)
    is_read = 2 * steps <= length if gives_real else steps < length  # a longer input is cut short
    waves = np.where(is_read, waves, 0)
    rows = np.stack([waves, 1j * waves], axis=1).reshape(2 * inputs, outputs) if is_complex else waves
    if gives_real:
        return rows.real
    return np.stack([rows.real, rows.imag], axis=2).reshape(len(rows), -1)


def _computed_matrix(
    g: OnnxBuilder, inputs: Size, length: Size, is_complex: bool, inverse: bool, onesided: bool
) -> Value:
    """The same matrix, where a size is known only at run time."""
    outputs = length // 2 + 1 if onesided and not inverse else length
    steps = g.along(g.arange(inputs), 0, 2)
    turns = g.cast(g.Mod(steps * g.arange(outputs), length), FLOAT) / g.cast(length, FLOAT)
    weights = g.cast(g.Less(steps, length), FLOAT)
    if inverse:
        weights /= g.cast(length, FLOAT)
    if inverse and onesided:
        is_mirrored = g.And(g.Greater(steps, 0), g.Less(2 * steps, length))
        weights *= g.cast(g.LessOrEqual(2 * steps, length), FLOAT) + g.cast(is_mirrored, FLOAT)
    angles = turns * (2 * math.pi if inverse else -2 * math.pi)
    real, imaginary = g.Cos(angles) * weights, g.Sin(angles) * weights
    factors = [[real, imaginary], [-imaginary, real]] if is_complex else [[real, imaginary]]
    rows = [parts[0] if inverse and onesided else g.stack(parts, 2) for parts in factors]
    return g.Reshape(g.stack(rows, 1), [inputs * len(rows), -1])


@decompose("DFT")
def dft(g: OnnxBuilder, x: Value, length: Value | None = None, axis: int = -2, *, inverse: int, onesided: int) -> Value:
    count = g.dim(x, axis)
    gives_real = bool(inverse and onesided)
    if length is None:
        size = 2 * count - 2 if gives_real else count
    else:
        size = g.cast(length, INT) if length.const is None else int(length.const.item())
    is_complex = x.size(-1) == 2
    form = is_complex, bool(inverse), bool(onesided)
    if isinstance(count, int) and isinstance(size, int):
        matrix = g.constant(_matrix(count, size, *form).astype(x.dtype))
    else:
        matrix = g.cast(_computed_matrix(g, count, size, *form), x.dtype)
    moved = g.move_axis(x, axis, -2)
    batch = g.dims(moved)[:-2]
    parts = 1 if gives_real else 2
    y = g.MatMul(g.Reshape(moved, [*batch, count * x.size(-1)]), matrix)
    return g.move_axis(g.Reshape(y, [*batch, g.dim(matrix, 1) // parts, parts]), -2, axis)


@decompose("STFT")
def stft(
    g: OnnxBuilder, signal: Value, step: int, window: Value | None = None, length: int | None = None, *, onesided: int
) -> Value:
    if not length and window is not None:
        length = window.size(0)
    if not length:
        raise Invalid("it has neither a window nor a frame length")
    if signal.rank == 2:
        signal = g.unsqueeze(signal, [2])
    starts = g.Range(0, g.dim(signal, 1) - length + 1, step)
    frames = g.Gather(signal, g.along(starts, 0, 2) + g.arange(length), axis=1)
    return g.DFT(frames * g.along(window, 2, 4) if window else frames, None, -2, onesided=onesided)
