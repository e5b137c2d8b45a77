"""The cache: an environment for each tool, and the models. Each is made when it is first needed."""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROJECT = tomllib.loads((HERE.parent / "pyproject.toml").read_text("utf-8"))["project"]

# One `pip install` for each inner list. PyTorch goes first, so that nothing else chooses its build.
_REQUIREMENTS = {
    "ours": [[*PROJECT["dependencies"], "onnxruntime", "pytest"]],  # the tests' support code imports pytest
    # Without onnxruntime it folds nothing, and refuses transformers. It is spared the slow ml_dtypes, as we are.
    "onnx2coreml": [["onnx2coreml[verify]==1.1.0", "ml_dtypes!=0.7.0"]],
    "mxnet": [["mxnet==1.9.1", "numpy==1.23.5", "onnx==1.13.1"]],
    "export": [["torch==2.13.0"], ["transformers==5.27.1", "onnx", "onnxruntime", "pillow", "scikit-image"]],
    "optimum": [
        ["torch==2.14.1", "torchvision==0.29.1"],  # timm, for DETR, needs a pair that was built together
        ["optimum-onnx[onnxruntime]==0.1.0", "transformers==4.57.6", "timm", "scikit-image", "onnx-ir"],
    ],
}

Command = list[str | Path]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.models = self.folder / "models"
        self.sources = [HERE.parent / name for name in ("convert", "translators", "registry.py")]
        self.models.mkdir(parents=True, exist_ok=True)
        # "Ours" is this checkout.
        os.environ["PYTHONPATH"] = str(HERE.parent)
        os.environ.setdefault("HF_HOME", str(self.folder / "huggingface"))

    def python(self, tool: str) -> Path:
        root = self.folder / "envs" / tool
        python, installed = root / "bin" / "python", root / "installed.txt"
        if not installed.exists() or installed.read_text() != str(_REQUIREMENTS[tool]):
            say(f"Installing the environment {tool}")
            venv.create(root, with_pip=True, symlinks=True)
            for requirements in _REQUIREMENTS[tool]:
                subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
            installed.write_text(str(_REQUIREMENTS[tool]))
        return python

    def convert(self, *arguments: str | Path) -> Command:
        return [self.python("ours"), "-m", "convert", *arguments]

    def script(self, tool: str, name: str, *arguments: str | Path) -> Command:
        return [self.python(tool), HERE / "scripts" / f"{name}.py", *arguments]

    def published(self, name: str, variant: str = "") -> Path:
        return self._made(f"{name}{variant}.onnx", "export", "export_model", name)

    def exported(self, repository: str, task: str) -> Path:
        """The folder that optimum writes, with `model.onnx` and the model's settings."""
        folder = self.models / repository.rpartition("/")[2]
        if not folder.exists():
            say(f"Exporting {repository}")
            with self.scratch() as draft:
                export = [self.python("optimum").with_name("optimum-cli"), "export", "onnx", "--model", repository]
                subprocess.run([*export, "--task", task, draft / "export"], check=True, stdout=sys.stderr)
                (draft / "export").replace(folder)
        return folder

    def at_four_bits(self, export: Path) -> Path:
        """A decoder's export, quantized by onnxruntime. A sample of its inputs lies beside it."""
        return self._made(f"{export.name}-q4.onnx", "optimum", "quantize_decoder", str(export))

    def generated(self, name: str) -> Path:
        return self._made(f"{name}.onnx", "ours", "generate_model", name)

    def mxnet_resnet(self) -> Path:
        return self._made("resnet-50-symbol.json", "mxnet", "mxnet_resnet")

    def _made(self, file: str, tool: str, script: str, *arguments: str) -> Path:
        """A script's files enter the cache only once it has written them all."""
        if not (self.models / file).exists():
            say(f"Making {file}")
            with self.scratch() as draft:
                subprocess.run(self.script(tool, script, draft, *arguments), check=True, stdout=sys.stderr)
                for path in sorted(draft.iterdir(), key=lambda path: path.name == file):
                    path.replace(self.models / path.name)
        return self.models / file

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder, prefix="scratch-") as folder:
            yield Path(folder)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
