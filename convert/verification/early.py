"""Whether the given data suits a source, which is known before it is converted."""

from collections.abc import Sequence

from convert import progress
from convert.files.naming import within_limits
from convert.files.reading import PathLike
from convert.options.declared import Options
from convert.options.values import as_texts
from convert.plugins import plugins_loaded
from convert.running.engines.base import Arrays, RunFailed
from convert.running.engines.runner import Runner
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.wanted import wanted_inputs
from convert.running.model_file import ModelFile
from convert.verification.checks import Checks
from registry import ConversionError
from translators.builders.coreml.mil_limits import legal_name


def check_data_fits(source: PathLike, params: PathLike | None, options: Options, checks: Checks) -> None:
    if checks.data is None or options.kv_cache is not None:  # that target's inputs are not the source's
        return
    progress.announce("checking the data")
    with within_limits(), plugins_loaded(options.plugins):
        file = ModelFile(source, "source", options, params)
        if options.function is None and len(file.source.functions) > 1:  # it may be meant for any of them
            return
        with Runner(file, None) as runner:
            ports, outputs = runner.interface()
            renames = as_texts(options.rename, "rename")
            aliases = {port.name: renames.get(port.name, legal_name(port.name)) for port in ports}
            samples = given_samples(checks.data, wanted_inputs(file, ports), aliases, lambda _: None)
            for number, (name, feeds) in enumerate(samples):
                progress.announce(f"checking the data: sample {number + 1:,}")
                if not number and checks.expect is None:
                    _check_it_runs(runner, name, feeds, outputs)


def _check_it_runs(runner: Runner, name: str, feeds: Arrays, outputs: Sequence[str]) -> None:
    """Sizes that do not fit each other show only in a run. Whatever else stops it is for the verification to report."""
    try:
        runner.run(feeds, outputs)
    except ConversionError as error:
        if type(error) is RunFailed and not runner.is_read_back:
            raise ConversionError(f"the source fails on the given data: {name}: {error}") from error
