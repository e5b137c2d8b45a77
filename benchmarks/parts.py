"""Each part of the benchmarks yields the rows of one table, its header first."""

import json
import shlex
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.measure import Job, in_turns, run
from benchmarks.workspace import Command, Workspace

Rows = Iterator[list[object]]

TIMED = {"resnet-50": "ResNet-50", "distilbert": "DistilBERT SST-2", "vit": "ViT-B/16"}
PUBLISHED = TIMED | {
    "whisper-encoder": "Whisper tiny, encoder",
    "distilgpt2": "DistilGPT2",
    "minilm": "MiniLM-L6",
    "minilm-quantized": "MiniLM-L6, quantized",
    "piper": "Piper LJSpeech",
}
NODE_COUNTS = (5_000, 50_000)


@dataclass
class Bench:
    workspace: Workspace
    scratch: Path
    runs: int
    models: list[str]
    package_check: str | None

    def convert(self, source: Path, target: str, *options: str) -> Job:
        return Job(self.workspace.convert(source, self.scratch / target, *options), self.scratch / target)

    def chosen(self, names: dict[str, str]) -> list[tuple[str, str]]:
        return [(name, title) for name, title in names.items() if name in self.models]


def _answer(command: Command) -> Any:
    return json.loads(run(Job(command)).printed.splitlines()[-1])


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 2**20:,.0f} MB"


def conversions(b: Bench) -> Rows:
    """ONNX to Core ML beside onnx2coreml, and back"""
    yield ["Model", "Target", "Ours", "onnx2coreml", "Times as fast", "Share of its memory", "Back to ONNX"]
    speedups = []
    for name, title in b.chosen(TIMED):
        source = b.workspace.published(name, "-fixed")
        for kind in ("mlmodel", "mlpackage"):
            target = b.scratch / f"peer.{kind}"
            jobs = [
                b.convert(source, f"ours.{kind}"),
                Job(b.workspace.script("onnx2coreml", "peer_onnx2coreml", source, target), target),
                b.convert(b.scratch / f"ours.{kind}", "back.onnx"),
            ]
            ours, peer, back = in_turns(jobs, b.runs)
            speedups.append(peer.seconds / ours.seconds)
            ratios = f"{speedups[-1]:.1f}", f"{ours.megabytes / peer.megabytes:.2f}"
            way_back = f"{back} ({back.seconds / ours.seconds:.1f} times as long)"
            yield [f"{title}, {_size(source)}", f"`.{kind}`", ours, peer, *ratios, way_back]
    if speedups:
        yield ["Geometric mean", "", "", "", f"{statistics.geometric_mean(speedups):.1f}", "", ""]


def mxnet(b: Bench) -> Rows:
    """MXNet to ONNX beside MXNet's exporter"""
    yield ["Model", "Ours", "`mxnet.onnx.export_model`"]
    symbol, target = b.workspace.mxnet_resnet(), b.scratch / "peer.onnx"
    jobs = [
        b.convert(symbol, "ours.onnx", "--input-shape", "data=1,3,224,224"),
        Job(b.workspace.script("mxnet", "peer_mxnet", symbol, target), target),
    ]
    yield [f"ResNet-50, {_size(symbol.with_name('resnet-50-0000.params'))}", *in_turns(jobs, 1)]


def startup(b: Bench) -> Rows:
    """Start-up"""
    yield ["Command", "Cost"]
    jobs = [Job(b.workspace.convert("--help")), Job([b.workspace.python("ours"), "-c", ""])]
    yield from map(list, zip(("`convert --help`", "Python alone"), in_turns(jobs, 5 * b.runs), strict=True))


def large(b: Bench) -> Rows:
    """A 3 GB model with external data"""
    yield ["Conversion", "Cost"]
    source = b.workspace.generated("large")
    for precision in ("float16", "float32"):
        yield [f"ONNX to `.mlpackage`, {precision}", run(b.convert(source, "m.mlpackage", "--precision", precision))]
        (b.scratch / "back.onnx.data").unlink(missing_ok=True)
        yield ["and back to ONNX", run(b.convert(b.scratch / "m.mlpackage", "back.onnx"))]
    refusal = run(Job(b.workspace.convert(source, b.scratch / "m.mlmodel"), status=1))
    yield ["ONNX to `.mlmodel`", f"refused in {refusal}"]


def nodes(b: Bench) -> Rows:
    """Long graphs"""
    yield ["Conversion", *(f"{count:,} nodes" for count in NODE_COUNTS), "Growth in time", "Growth in memory"]
    sources = [b.workspace.generated(f"chain-{count}") for count in NODE_COUNTS]
    for title, ending in (("`.mlmodel`", ".mlmodel"), ("`.mlpackage`", ".mlpackage"), ("MXNet", "-symbol.json")):
        forth = [b.convert(source, f"{source.stem}{ending}") for source in sources]
        back = [b.convert(b.scratch / f"{source.stem}{ending}", "back.onnx") for source in sources]
        for direction, jobs in ((f"ONNX to {title}", forth), (f"{title} to ONNX", back)):
            short, long = in_turns(jobs, 1)
            growth = f"{long.seconds / short.seconds:.1f}", f"{long.megabytes / short.megabytes:.1f}"
            yield [direction, short, long, *growth]


def latency(b: Bench) -> Rows:
    """ONNX to `.mlpackage` at float32 and back, in onnxruntime"""
    yield ["Model", "Original", "Round trip", "Ratio"]
    for name, title in b.chosen(TIMED):
        source = b.workspace.published(name, "-fixed")
        run(b.convert(source, "m.mlpackage", "--precision", "float32"))
        run(b.convert(b.scratch / "m.mlpackage", "back.onnx"))
        files = source, b.scratch / "back.onnx", source.with_name(f"{name}-0.npz")
        before, after = _answer(b.workspace.script("ours", "compare_models", "latency", *files))
        yield [title, f"{before * 1000:.1f} ms", f"{after * 1000:.1f} ms", f"{after / before:.2f}"]


def real(b: Bench) -> Rows:
    """Published models to `.mlpackage`"""
    yield ["Model", "Input sizes", "Error, float32", "Error, float16"]
    for name, title in b.chosen(PUBLISHED):
        source, package = b.workspace.published(name), b.scratch / "m.mlpackage"
        samples, errors = [source.with_name(f"{name}-{i}.npz") for i in (0, 1)], []
        for precision in ("float32", "float16"):
            run(b.convert(source, package.name, "--precision", precision))
            found = _answer(b.workspace.script("ours", "compare_models", "error", source, package, *samples))
            errors.append(f"{max(sample['error'] for sample in found):.2g}")
            if b.package_check:
                run(Job([*shlex.split(b.package_check), package]))
        sizes = " and ".join(" × ".join(map(str, sample["shape"])) for sample in found)  # noqa: RUF001
        yield [title, sizes, *errors]


PARTS: dict[str, Callable[[Bench], Rows]] = {
    part.__name__: part for part in (conversions, mxnet, startup, large, nodes, latency, real)
}
