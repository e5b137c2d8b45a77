"""Real MXNet, in a process of its own: it does not install beside a current NumPy."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from convert.files.reading import PathLike
from convert.hub.interface import Port
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.model_file import ModelFile
from registry import Array, ConversionError

# As a string, so that this folder, with its other modules, does not go on the worker's path.
_START = "import runpy, sys; sys.path.pop(0); runpy.run_path(sys.argv[1], run_name='__main__')"


class MxnetEngine:
    def __init__(self, file: ModelFile, python: PathLike) -> None:
        self._file, self._python = file, os.fspath(python)
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
            self._log = stack.enter_context((self._folder / "log").open("w+", errors="replace"))
            self._process = stack.enter_context(self._start())
            stack.callback(self._process.kill)
            greeting = self._reply()
            if "version" not in greeting:
                raise ConversionError(f"{self._python!r} (--mxnet-python) cannot import MXNet: {greeting['error']}")
            self.name = f"MXNet {greeting['version']}"
            self._resources = stack.pop_all()

    def _start(self) -> "subprocess.Popen[str]":
        command = [self._python, "-c", _START, str(Path(__file__).with_name("mxnet_worker.py"))]
        # Fused kernels would stand in for the graph as written.
        environment = {**os.environ, "MXNET_SUBGRAPH_BACKEND": "NONE"}
        try:
            pipe = subprocess.PIPE
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._log, text=True, env=environment)
        except OSError as error:
            raise ConversionError(f"{self._python!r} (--mxnet-python) cannot be started: {error.strerror}") from error

    def _reply(self) -> dict[str, Any]:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if line.startswith("{"):
            return json.loads(line)
        self._process.kill()
        self._process.wait()
        self._log.seek(0)
        logged = self._log.read().strip().splitlines()
        return {"error": logged[-1] if logged else "it ended without an answer"}

    def interface(self) -> tuple[list[Port], list[str]]:
        return ReadBack(self._file).interface()

    def run(self, feeds: Mapping[str, Array], wanted: Sequence[str]) -> Arrays:
        assert self._process.stdin
        if self._process.poll() is not None:
            raise CannotRun("MXNet crashed")
        outputs = [y.name for y in self._file.outline.outputs]
        if not set(feeds) <= {x.name for x in self._file.outline.inputs}:
            raise CannotRun("real MXNet cannot start at a tensor inside the model")
        symbol, *params = self._file.files
        feeds_file = self._folder / "feeds.npz"
        results_file = self._folder / "results.npz"
        request = {
            "symbol": str(symbol),
            "params": str(params[0]) if params else None,
            "inputs": list(feeds),
            "outputs": outputs,
            "wanted": list(dict.fromkeys(wanted)),
            "feeds": str(feeds_file),
            "results": str(results_file),
        }
        np.savez(feeds_file, *feeds.values())
        print(json.dumps(request), file=self._process.stdin, flush=True)
        reply = self._reply()
        if "error" in reply:
            # The frames of its C++ and Python tracebacks are left out.
            lines = (line for line in reply["error"].splitlines() if not re.match(r"\s+(\[bt\]|File )", line))
            raise RunFailed(" ".join(" ".join(lines).split()))
        if not reply["names"]:
            return {}
        with np.load(results_file) as arrays:
            return {name: arrays[f"arr_{position}"] for position, name in enumerate(reply["names"])}

    def close(self) -> None:
        self._resources.close()
