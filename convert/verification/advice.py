"""Options that mend a float16 target. Each is tried on the same samples before it is given."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from convert import pipeline, progress
from convert.options.declared import Options
from convert.options.values import as_names
from convert.running.engines.runner import Runner
from convert.running.model_file import ModelFile
from convert.verification.bench import Bench
from convert.verification.record import with_record
from convert.verification.results import Mending
from registry import ConversionError


def find_mending(bench: Bench, suspects: Sequence[str], passes: Callable[[Bench], bool]) -> Mending | None:
    """`suspects` are nodes that may need float32."""
    options = bench.source.file.options
    kept = tuple(dict.fromkeys([*as_names(options.keep_float32, "keep_float32"), *suspects]))
    attempts = {Mending(precision="float32"): replace(options, precision="float32", keep_float32=None, calibrate=None)}
    if suspects:
        attempts = {Mending(keep_float32=kept): replace(options, precision="float16", keep_float32=kept), **attempts}
    for mending, changed in attempts.items():
        progress.announce("trying a conversion with more float32")
        bench.rest()
        try:
            if _converts_well(bench, changed, passes):
                return mending
        except ConversionError as error:
            if mending.precision:  # not every target can keep single nodes, and then this is the next to try
                bench.notes.append(f"a conversion in float32 could not be tried: {error}")
    return None


def _converts_well(bench: Bench, options: Options, passes: Callable[[Bench], bool]) -> bool:
    old = bench.target.file
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, old.path.name)
        pipeline.convert(bench.source.file.source, old.format, with_record(options)).model.save(path)
        file = ModelFile(path, "target", Options())
        with Runner(file, bench.checks.mxnet_python, must_load=True, for_comparison=True) as target:
            return passes(Bench(bench.source, target, bench.checks))
