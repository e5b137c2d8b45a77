"""Each part of the benchmarks yields the rows of one table, its header first."""

import itertools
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
SPEAKERS = {"kokoro-speech": "Kokoro", "piper-speech": "Piper"}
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

    def read_back(self, source: Path, target: str, *options: str) -> Path:
        """The target, converted to ONNX again."""
        run(self.convert(source, target, *options))
        run(self.convert(self.scratch / target, "back.onnx"))
        return self.scratch / "back.onnx"

    def baseline(self, work: str, source: Path) -> Job:
        target = self.scratch / "baseline.onnx"
        return Job(self.workspace.script("ours", "baseline", work, source, target), target)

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


def copies(b: Bench) -> Rows:
    """ONNX to Core ML beside a copy of the file"""
    yield ["Model", "Target", "Ours", "The copy", "Times as long"]
    ratios = []
    for name, title in b.chosen({name: PUBLISHED[name] for name in ("resnet-50", "vit", "whisper-encoder")}):
        source = b.workspace.published(name, "-fixed")
        jobs = [b.baseline("copy", source), b.convert(source, "m.mlmodel"), b.convert(source, "m.mlpackage")]
        copy, *costs = in_turns(jobs, b.runs)
        for kind, cost in zip(("`.mlmodel`", "`.mlpackage`"), costs, strict=True):
            ratios.append(cost.seconds / copy.seconds)
            yield [f"{title}, {_size(source)}", kind, cost, copy, f"{ratios[-1]:.2f}"]
    if ratios:
        yield ["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}"]


def limits(b: Bench) -> Rows:
    """Graphs beside the least that they could cost"""
    yield ["Conversion", "Cost", "Baseline", "Its cost", "Times as long"]
    chain, deep, forest = map(b.workspace.generated, ("chain-20000", "transformer-100", "forest-200000"))
    trials = {
        ("A chain of 20,000 nodes to a package", "onnx's load, shape inference and save"): [
            b.convert(chain, "m.mlpackage"),
            b.baseline("infer", chain),
        ],
        ("A transformer of 100 layers to a package, with dynamic sizes", "The same, pinned"): [
            b.convert(deep, "m.mlpackage"),
            b.convert(deep, "m.mlpackage", "--input-shape", "x=1,128,64"),
        ],
        ("A forest of 200,000 nodes to `.mlmodel`", "Its conversion back to ONNX"): [
            b.convert(forest, "m.mlmodel"),
            b.convert(b.scratch / "m.mlmodel", "back.onnx"),
        ],
    }
    for (title, baseline_title), jobs in trials.items():
        ours, baseline = in_turns(jobs, b.runs)
        yield [title, ours, baseline_title, baseline, f"{ours.seconds / baseline.seconds:.2f}"]


def memory(b: Bench) -> Rows:
    """Peak memory for a model of 200 MB, to a package"""
    yield ["Options", "Cost", "Times the model's size"]
    source = b.workspace.generated("dense-200")
    report = "--report", str(b.scratch / "report.html")
    quantizing = [("--quantize", scheme) for scheme in ("int8", "int4", "palette:4")]
    for options in (*quantizing, ("--verify",), ("--verify", *report), ("--verify", *quantizing[0])):
        cost = run(b.convert(source, "m.mlpackage", *options))
        title = " ".join(option for option in options if option != report[1])
        yield [f"`{title}`", cost, f"{cost.megabytes * 2**20 / source.stat().st_size:.2f}"]


def ports(b: Bench) -> Rows:
    """`convert verify` with many inputs and outputs, in a package"""
    yield ["Inputs, and as many outputs", "Cost"]
    for count in (100, 1000, 10_000):
        source = b.workspace.generated(f"ports-{count}")
        run(b.convert(source, "m.mlpackage"))
        yield [f"{count:,}", run(Job(b.workspace.convert("verify", source, b.scratch / "m.mlpackage")))]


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


def decoders(b: Bench) -> Rows:
    """SmolLM2-135M-Instruct to a package"""
    yield ["Source", "Options", "Cost", "A copy of the file"]
    export = b.workspace.exported("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past")
    for title, source in (("float32", export / "model.onnx"), ("4 bits", b.workspace.at_four_bits(export))):
        stateful = "--kv-cache", "512"
        jobs = [
            b.baseline("copy", source),
            b.convert(source, "m.mlpackage"),
            b.convert(source, "m.mlpackage", *stateful),
        ]
        copy, *costs = in_turns(jobs, b.runs)
        for options, cost in zip(("", f"`{shlex.join(stateful)}`"), costs, strict=True):
            yield [f"{title}, {_size(source)}", options, cost, copy]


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


def tokens(b: Bench) -> Rows:
    """SmolLM2-135M-Instruct with `--kv-cache 512`: greedy tokens through the read-back"""
    yield ["`input_ids`", "Tokens equal to the source's", "The source's lead where they differ", "Worst logit error"]
    folder = b.workspace.exported("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past")
    for title, options in (("1 to 512 tokens", ()), ("pinned to 1", ("--input-shape", "input_ids=1,1"))):
        back = b.read_back(folder / "model.onnx", "m.mlpackage", "--kv-cache", "512", *options)
        found = _answer(b.workspace.script("optimum", "generate_tokens", folder, back))
        leads = ", ".join(f"{lead:.3f}" for lead in found["leads"]) or "-"
        yield [title, f"{found['equal']} of {found['tokens']}", leads, f"{found['error']:.3f}"]


def objects(b: Bench) -> Rows:
    """DETR ResNet-50 with `--detector`: objects through the read-back, beside those of transformers' own decoding"""
    yield ["Target", "Photograph", "The source's objects", "Found", "Others", "Least IoU", "Worst score error"]
    folder = b.workspace.exported("facebook/detr-resnet-50", "object-detection")
    image = "--image", "pixel_values", "--mean", "0.485,0.456,0.406", "--std", "0.229,0.224,0.225"
    options = "--detector", "--labels", str(folder / "config.json"), "--input-shape", "pixel_values=1,3,800,800", *image
    for kind in ("mlpackage", "mlmodel"):
        back = b.read_back(folder / "model.onnx", f"m.{kind}", *options)
        for name, x in _answer(b.workspace.script("optimum", "find_objects", folder, back)).items():
            errors = f"{x['least_iou']:.3f}", f"{x['score_error']:.4f}"
            yield [f"`.{kind}`", name, ", ".join(x["labels"]), x["found"], x["others"], *errors]


def compression(b: Bench) -> Rows:
    """Compressed models"""
    yield ["Source", "Target", "Size", "Share of the source", "Peak memory", "Error"]
    export = b.workspace.exported("HuggingFaceTB/SmolLM2-135M-Instruct", "text-generation-with-past")
    four_bits, minilm = b.workspace.at_four_bits(export), b.workspace.published("minilm-quantized")
    text, sentence = four_bits.with_name(f"{export.name}.npz"), minilm.with_name("minilm-quantized-0.npz")
    schemes = [("--quantize", "int8"), ("--quantize", "int4")]
    trials = [
        ("SmolLM2, 4 bits", four_bits, text, [()]),
        ("SmolLM2, float32", export / "model.onnx", text, schemes),
        (PUBLISHED["minilm-quantized"], minilm, sentence, [(), ("--float-activations",)]),
    ]
    for title, source, sample, choices in trials:
        for suffix, options in itertools.product((".mlpackage", ".onnx"), choices):
            target = b.scratch / f"m{suffix}"
            cost = run(b.convert(source, target.name, *options))
            size = sum(file.stat().st_size for file in [target, *target.rglob("*")] if file.is_file())
            (found,) = _answer(b.workspace.script("ours", "compare_models", "error", source, target, sample))
            sizes = f"{size / 2**20:,.0f} MB", f"{size / source.stat().st_size:.2f}", f"{cost.megabytes:,.0f} MB"
            command = " ".join([suffix, *options])
            yield [f"{title}, {_size(source)}", f"`{command}`", *sizes, f"{found['error']:.2g}"]


def speech(b: Bench) -> Rows:
    """Speech models in float16"""
    yield ["Model", "Target", "Size", "Same length", "Waveform", "Spectrum", "Level"]
    for name, title in SPEAKERS.items():
        source = b.workspace.published(name)
        yield [title, "The source, unoptimized", *_likeness(b, source, source)]
        targets = [("m.mlpackage", "--precision", "float32"), ("m.mlpackage",), ("m.onnx", "--precision", "float16")]
        if name == "piper-speech":
            targets.append(("m.mlpackage", "--keep-float32", "/enc_p/*"))
        for target, *options in targets:
            run(b.convert(source, target, *options))
            yield [title, f"`{shlex.join([Path(target).suffix, *options])}`", *_likeness(b, source, b.scratch / target)]


def _likeness(b: Bench, source: Path, target: Path) -> list[str]:
    """The measures are medians over the sentences that keep their length."""
    samples = sorted(source.parent.glob(f"{source.stem}-*.npz"))
    found = _answer(b.workspace.script("ours", "compare_speech", source, target, *samples))
    alike = list(filter(None, found))
    size = sum(file.stat().st_size for file in (target, *target.rglob("*")) if file.is_file())
    medians = (statistics.median(sample[key] for sample in alike) for key in ("waveform", "spectrum", "level"))
    return [f"{size / 1e6:.0f} MB", f"{len(alike)} of {len(found)}", *(f"{median:.1f} dB" for median in medians)]


PARTS: dict[str, Callable[[Bench], Rows]] = {
    part.__name__: part
    for part in (
        copies,
        limits,
        memory,
        ports,
        conversions,
        mxnet,
        startup,
        large,
        nodes,
        decoders,
        latency,
        real,
        compression,
        speech,
        tokens,
        objects,
    )
}
