"""Install from a wheel and from a git URL, on each Python and with the lowest dependencies, and convert elsewhere.

python .ci/installs.py
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = ("3.11", "3.12", "3.13")
CONVERSIONS = [
    ("shapes.onnx", "a.mlmodel"),
    ("a.mlmodel", "b-symbol.json", "--input-shape", "image=N,1,12,12"),
    ("b-symbol.json", "c.mlpackage", "--precision", "float32", "--report", "c.html"),
    ("c.mlpackage", "d.onnx"),
    ("inspect", "d.onnx"),
]
VERIFICATIONS = [
    ("shapes.onnx", "e.mlpackage", "--image", "image", "--verify"),
    ("shapes.onnx", "f.mlmodel", "--verify"),
    ("shapes.onnx", "g.onnx", "--precision", "float16", "--verify"),
]
CHECK = """
import importlib.util, numpy, onnx.reference
assert not any(map(importlib.util.find_spec, ("mxnet", "torch", "onnxruntime")))
data = numpy.load("shapes.npz")
(got,) = onnx.reference.ReferenceEvaluator("d.onnx").run(None, {"image": data["images"]})
numpy.testing.assert_allclose(got, data["probabilities"], atol=1e-5)
"""
TYPED = """
from typing import assert_type
import convert
assert_type(convert.convert_file("a", "b", quantize="int8").min_ios, int | None)
class Mine(convert.ConversionError): ...
"""


def run(*command: object, cwd: Path | None = None) -> str:
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"FAILED: {' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def find_python(version: str, scratch: Path) -> str:
    """From the PATH, from pyenv, or else from conda-forge."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in filter(None, [shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")]):
        if not subprocess.run([python, "-c", "import venv, ensurepip"], capture_output=True, check=False).returncode:
            return str(python)
    if not shutil.which("micromamba"):
        raise SystemExit(f"FAILED: Python {version} is needed; put python{version} or micromamba on the PATH")
    run("micromamba", "create", "-y", "-p", scratch / version, "-c", "conda-forge", f"python={version}")
    return str(scratch / version / "bin" / "python")


def lowest_versions(extra: str | None = None) -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["optional-dependencies"][extra] if extra else project["dependencies"]
    bounds = [re.match(r"([\w-]+)>=([\d.]+)", requirement) for requirement in declared]
    if not all(bounds):
        raise SystemExit("FAILED: each dependency needs a lower bound")
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


def try_install(version: str, pins: list[str], origins: list[str], scratch: Path) -> None:
    home = Path(tempfile.mkdtemp(dir=scratch))
    run(find_python(version, home), "-m", "venv", home / "env")
    python = home / "env" / "bin" / "python"
    for origin in origins:
        run(python, "-m", "pip", "uninstall", "-y", "model-convert")
        run(python, "-m", "pip", "install", "--no-compile", origin, *pins)
        for library in home.glob("env/lib/*/site-packages/coremltools/**/*.so"):
            library.unlink()
        work = shutil.copytree(ROOT / "fixtures", Path(tempfile.mkdtemp(dir=home)) / "work")
        for arguments in CONVERSIONS:
            run(python.with_name("convert"), *arguments, cwd=work)
        run(python, "-c", CHECK, cwd=work)
    if pins:
        run(python, "-m", "pip", "install", "--no-compile", *pins, *lowest_versions("verify"))
        for arguments in VERIFICATIONS:
            run(python.with_name("convert"), *arguments, cwd=work)
        run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "-c", TYPED, cwd=work)
    versions = "lowest" if pins else "newest"
    print(f"Python {version} with the {versions} versions: converts from a wheel and from a git URL")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        clone = shutil.copytree(ROOT, scratch / "clone", ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
        for step in ("init", "add .", "-c user.name=ci -c user.email=ci@example.invalid commit -m tree"):
            run("git", *step.split(), cwd=clone)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", scratch, clone)
        origins = [str(next(scratch.glob("*.whl"))), f"git+{clone.as_uri()}"]
        trials = [(PYTHONS[0], lowest_versions()), *((version, []) for version in PYTHONS)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda trial: try_install(*trial, origins, scratch), trials))


if __name__ == "__main__":
    main()
