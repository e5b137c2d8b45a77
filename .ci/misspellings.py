"""Check that mypy finds a misspelled operator or attribute in a call of each builder."""

import re
import subprocess
import sys

HEADER = """\
from translators.builders.coreml.mil import MilBuilder
from translators.builders.coreml.nn import NeuralNetworkBuilder
from translators.builders.mxnet.builder import MxnetBuilder
from translators.builders.onnx.builder import OnnxBuilder
from translators.ir.graph import Value
def calls(onnx: OnnxBuilder, nn: NeuralNetworkBuilder, mil: MilBuilder, mx: MxnetBuilder, x: Value) -> None:
"""
MISSPELLED = [
    "onnx.Sigmiod(x)",
    "onnx.Transpose(x, perms=[1, 0])",
    "onnx.unsqeeze(x, [0])",
    "nn.softmaxNd(x, axis=1)",
    "nn.softmaxND(x, axes=1)",
    "mil.sofmax(x=x)",
    "mil.softmax(x=x, axes=1)",
    "mx.Fullyconnected(x)",
    "mx.softmax(x, axes=1)",
]


def main() -> int:
    program = HEADER + "".join(f"    {call}\n" for call in MISSPELLED)
    command = [sys.executable, "-m", "mypy", "--config-file=", "--follow-imports=silent", "-c", program]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    flagged = {int(line) for line in re.findall(r"^<string>:(\d+): error", report, re.MULTILINE)}
    missed = [call for line, call in enumerate(MISSPELLED, HEADER.count("\n") + 1) if line not in flagged]
    print(f"mypy finds {len(MISSPELLED) - len(missed)} of {len(MISSPELLED)} misspellings", *missed, sep="\n")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
