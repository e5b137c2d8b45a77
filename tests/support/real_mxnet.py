"""MXNet 1.9.1 as a judge. It cannot share an environment with the project, so it runs in a process of its own.

MXNET_PYTHON names an interpreter that has it. Otherwise an environment is built once, in the user's cache folder.
"""

import atexit
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest

REQUIREMENTS = ("mxnet==1.9.1", "numpy==1.23.5")
_PLATFORMS = {("Linux", "x86_64"), ("Darwin", "x86_64")}  # whose wheels need nothing else
_PYTHONS = ("3.11", "3.10", "3.9", "3.8")


class MxnetError(Exception):
    """MXNet rejected the model, or died on it."""


def python():
    """The path of an interpreter that can import mxnet."""
    if given := os.environ.get("MXNET_PYTHON"):
        return Path(given)
    if (platform.system(), platform.machine()) not in _PLATFORMS:
        _unavailable(f"MXNet 1.9.1 has no wheel for {platform.system()} on {platform.machine()}")
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return _environment(caches / "model-convert" / "-".join(REQUIREMENTS).replace("==", "-"))


def _unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{reason}; set MXNET_PYTHON to an interpreter that has it")


@cache
def _environment(folder):
    import fcntl  # not on Windows, where MXNet 1.9.1 is not either

    interpreter, finished = folder / "bin" / "python", folder / "finished"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest-xdist's workers all arrive here
        if not (finished.exists() and interpreter.exists()):
            _must(_old_python(), "-m", "venv", "--clear", folder)
            _must(interpreter, "-m", "pip", "install", "--quiet", *REQUIREMENTS)
            _must(interpreter, "-c", "import mxnet")
            finished.touch()
    return interpreter


def _old_python():
    if "{}.{}".format(*sys.version_info) in _PYTHONS:
        return sys.executable
    for found in filter(None, (shutil.which(f"python{version}") for version in _PYTHONS)):
        if subprocess.run([found, "-V"], capture_output=True, check=False).returncode == 0:  # it may be an idle shim
            return found
    return _unavailable("MXNet 1.9.1 needs Python 3.11 or older, and none is on the PATH")


def _must(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        pytest.fail(f"building MXNet's environment failed at {' '.join(map(str, command))}:\n{done.stderr}")


@cache
def _process():
    command = [python(), "-I", Path(__file__).with_name("real_mxnet_worker.py")]
    settings = {**os.environ, "OMP_NUM_THREADS": "1", "MXNET_ENGINE_TYPE": "NaiveEngine"}
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=settings)
    atexit.register(process.communicate)
    return process


def _ask(action, arrays, **arguments):
    process = _process()
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "given.npz"), Path(folder, "results.npz")
        np.savez(given, *arrays.values())
        request = [action, list(arrays), given, results, arguments]
        print(json.dumps(request, default=str), file=process.stdin, flush=True)
        if not (reply := process.stdout.readline()):
            _process.cache_clear()
            raise MxnetError(f"MXNet died with status {process.wait()}")
        if problem := json.loads(reply):
            raise MxnetError(problem)
        with np.load(results) as stored:
            return list(stored.values())


def run_files(symbol, feeds, params=None):
    """The outputs of a saved model. `params` defaults to epoch 0 beside the symbol.

    A feed is cast to its variable's `__dtype__`, if it has one, and a scalar becomes [1] under the classic shape rules.
    Feeds that the model does not read are left out.
    """
    params = params or str(symbol).removesuffix("-symbol.json") + "-0000.params"
    return _ask("run_files", feeds, symbol=symbol, params=params)


def save_symbol(expression, prefix, inputs, weights=None, numpy=False):
    """Has MXNet build a symbol, and save it with `weights` as PREFIX-symbol.json and PREFIX-0000.params.

    `expression` sees `mx`, `S` (mx.sym), and a variable for each name in `inputs` and `weights`. It may give lists.
    With `numpy`, it is built under NumPy's shape rules, and also sees `N` (mx.sym.np) and `X` (mx.sym.npx).
    Returns the symbol's path.
    """
    _ask("save_symbol", weights or {}, expression=expression, prefix=prefix, inputs=list(inputs), numpy=numpy)
    return Path(f"{prefix}-symbol.json")


def run_code(code, **arrays):
    """Runs statements that see `mx`, `np` and the arrays. Returns the arrays that they leave in a list `results`."""
    return _ask("run_code", arrays, code=code)


def output_names(symbol):
    return run_code(f"results = [mx.sym.load({str(symbol)!r}).list_outputs()]")[0].tolist()
