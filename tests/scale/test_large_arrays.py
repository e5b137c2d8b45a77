"""Block-wise work gives NumPy's results, in memory and in scratch files, and leaves mapped weights unloaded."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from convert import ConversionError
from translators.ir import large_arrays, scratch

BASE = np.random.default_rng(0).normal(size=(6, 50, 40)).astype(np.float32)
LAYOUTS = {"plain": BASE, "transposed": BASE.transpose(2, 0, 1), "strided": BASE[::-1, ::2], "flat": BASE.ravel()}


@pytest.fixture(params=["memory", "scratch"])
def small_blocks(request, monkeypatch):
    monkeypatch.setattr(large_arrays, "BLOCK_SIZE", 128)
    if request.param == "scratch":
        monkeypatch.setattr(large_arrays, "_MOST_BYTES_IN_MEMORY", 0)
        monkeypatch.setattr(large_arrays, "_SMALLEST_SPILLED", 1)
        monkeypatch.setattr(scratch, "_FILE_BYTES", 100_000)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("array", LAYOUTS.values(), ids=LAYOUTS)
def test_blockwise_results_are_numpys(array):
    row, two = np.arange(array.shape[-1], dtype=np.float32), np.array(2, np.float32)
    results = [
        (np.concatenate([block.ravel() for block in large_arrays.blocks(array)]), array.ravel()),
        (large_arrays.converted(array, np.dtype(np.float16)), array.astype(np.float16)),
        (large_arrays.contiguous(array, np.dtype(np.float16)), array.astype(np.float16)),
        (large_arrays.reshaped(array, (10, array.size // 10)), array.reshape(10, -1)),
        (large_arrays.elementwise(lambda a, b, c: a * b + c, array.dtype, row, array, two), row * array + 2),
    ]
    for got, expected in results:
        np.testing.assert_array_equal(got, expected, strict=True)


def mapped_megabytes():
    return sum(map(int, re.findall(r"Rss(?:File|Shmem):\s+(\d+)", Path("/proc/self/status").read_text()))) / 1024


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_mapped_weights_and_their_results_do_not_stay_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(large_arrays, "_MOST_BYTES_IN_MEMORY", 0)
    np.ones((4096, 4096), np.float32).tofile(tmp_path / "weights")
    weights, before = np.memmap(tmp_path / "weights", np.float32, "r", shape=(4096, 4096)), mapped_megabytes()
    doubled = large_arrays.elementwise(np.add, weights.dtype, weights.T, weights.T)
    assert sum(block.sum(dtype=float) for block in large_arrays.blocks(doubled.T)) == 2 * 4096**2
    assert mapped_megabytes() - before < 16


def test_a_private_map_keeps_its_changes(tmp_path):
    np.zeros(10_000, np.float32).tofile(tmp_path / "weights")
    weights = np.memmap(tmp_path / "weights", np.float32, "c")
    weights[:] = 3
    large_arrays.release(weights)
    assert (weights == 3).all()


def test_a_scratch_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(large_arrays, "_MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(large_arrays, "_STORE", scratch.Store())
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with pytest.raises(ConversionError, match=r"missing.*TMPDIR"):
        large_arrays.converted(np.ones(100_000, np.float16), np.dtype(np.float32))
