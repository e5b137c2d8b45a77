"""A trial conversion, run on the caller's samples with and without float16's rounding."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from convert import pipeline, progress
from convert.calibration.closeness import PLAIN, QUANTIZED, Closeness, scale_of
from convert.calibration.search import least_needed
from convert.calibration.wording import describe
from convert.formats.table import Format
from convert.hub.float16.kept import Calibrated, Origin
from convert.hub.float16.numbers import LARGEST
from convert.hub.model import Exported, Imported, Source
from convert.options.declared import INTERFACE, Options, declared_in
from convert.options.values import as_texts, check_for_target
from convert.running.engines.base import Arrays, CannotRun, Rejected, RunFailed, as_array, require
from convert.running.engines.switchable import Switchable, opened
from convert.running.inputs.test_set import check_readable, given_samples
from convert.running.inputs.wanted import wanted_by
from registry import Array, ConversionError
from translators.ir.graph import HALF

_FAINT = 2.0**-12  # most numbers of a tensor with this peak are subnormal in float16


@dataclass(frozen=True)
class _Sample:
    name: str
    feeds: Arrays
    expected: list[Array]


def convert_calibrated(source: Source, to: Format, options: Options) -> Exported:
    check_for_target(options, to.name)
    require("onnxruntime", "onnxruntime")
    check_readable(options.calibrate, "calibrate")
    if options.function is None and len(source.functions) > 1:
        raise ConversionError("calibrate (--calibrate) is for one function at a time; choose it with --function")
    kept, summary, notes = _calibrate(source, to, options)
    progress.announce("converting")
    exported = pipeline.convert(source, to, replace(options, calibrate=Calibrated(frozenset(kept))))  # type: ignore[arg-type]
    exported.summary += summary
    exported.warnings += dict.fromkeys(notes)
    return exported


def _calibrate(source: Source, to: Format, options: Options) -> tuple[set[Origin], list[str], list[str]]:
    """Returns the nodes to keep, lines for the summary, and warnings."""
    trial = pipeline.convert(source, to, _with_sources_interface(options))
    if trial.trace is None or trial.imported is None:
        raise ConversionError("calibrate (--calibrate) is for a target that computes in float16: --precision float16")
    notes: list[str] = []
    feeds = _read_samples(source, trial.imported, options, notes)
    progress.announce("calibrating")
    with opened(trial.trace, trial.imported.inputs) as model:
        samples = [_Sample(name, given, _expected(model, name, given)) for name, given in feeds]
        kept = _Search(model, samples).nodes_to_keep()
    if options.io_precision == "float16":
        notes += _beyond_float16_ports(samples, trial.imported)
    names = list(dict.fromkeys(name for _, name in model.origins))
    return kept, describe({name for _, name in kept}, names, len(samples)), notes


def _with_sources_interface(options: Options) -> Options:
    """The samples are the source's inputs. Its nodes are the same whatever the interface and the opset."""
    dropped = [name for name, option in declared_in(Options).items() if option.topic == INTERFACE]
    return replace(options, opset=None, **{name: getattr(Options, name) for name in dropped})


def _read_samples(source: Source, model: Imported, options: Options, notes: list[str]) -> list[tuple[str, Arrays]]:
    ports = [replace(port, default=0) if port.role == "state" else port for port in model.inputs]
    wanted = wanted_by(options, source.outline(options.function, lambda: model).inputs, ports)
    return list(given_samples(options.calibrate, wanted, as_texts(options.rename, "rename"), notes.append))


def _expected(model: Switchable, name: str, feeds: Arrays) -> list[Array]:
    try:
        return [as_array(y, ()) for y in model.run(feeds, set(model.origins))]
    except (CannotRun, Rejected) as error:
        raise ConversionError(f"the model cannot be calibrated: {error}; --keep-float32 names nodes by hand") from error
    except RunFailed as error:
        raise ConversionError(f"the model cannot be calibrated on {name}, as it does not run: {error}") from error


def _beyond_float16_ports(samples: list[_Sample], model: Imported) -> list[str]:
    notes = []
    for sample in samples:
        for name, array in (*sample.feeds.items(), *zip(model.output_names, sample.expected, strict=False)):
            if array.dtype != HALF and scale_of([array]) > LARGEST:
                notes.append(f"{name!r} passes {LARGEST:.0f} in the samples, so --io-precision float16 loses it")
    return notes


class _Search:
    def __init__(self, model: Switchable, samples: list[_Sample]) -> None:
        self._model, self._samples = model, samples
        self._closeness = QUANTIZED if model.is_quantized else PLAIN
        self._scales = list(map(scale_of, zip(*(sample.expected for sample in samples), strict=True)))

    def nodes_to_keep(self) -> set[Origin]:
        """Only a sample that fails is searched, so that many samples cost little more than one."""
        kept = set[Origin]()
        while failing := next((x for x in self._samples if not self._passes(x, kept, self._closeness)), None):
            if not (more := self._needed_for(failing, kept)):
                raise ConversionError(f"the model cannot be calibrated: two runs on {failing.name} differ in float32")
            kept |= more
        return kept

    def _needed_for(self, sample: _Sample, kept: set[Origin]) -> set[Origin]:
        """Nodes whose numbers are in range are given up first, all at once, which usually ends their part in it."""
        peaks = self._model.peaks(sample.feeds)
        suspects = {origin for peak, origins in peaks if peak > LARGEST or 0 < peak < _FAINT for origin in origins}
        rest = [origin for origin in self._model.origins if origin not in kept]
        groups = [x for x in rest if x not in suspects], [x for x in rest if x in suspects]
        return least_needed(groups, lambda more: self._passes(sample, kept | more, self._closeness.with_margin()))

    def _passes(self, sample: _Sample, kept: Collection[Origin], closeness: Closeness) -> bool:
        try:
            results = [as_array(y, ()) for y in self._model.run(sample.feeds, kept)]
        except RunFailed:  # such as an index computed from an infinity
            return False
        return all(map(closeness.holds, sample.expected, results, self._scales))
