"""Whether the given data suits a source, which is known before it is converted."""

from convert import progress
from convert.files.naming import within_limits
from convert.files.reading import PathLike
from convert.options.declared import Options
from convert.options.values import as_texts
from convert.plugins import plugins_loaded
from convert.running.engines.runner import Runner
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.wanted import wanted_inputs
from convert.running.model_file import ModelFile
from convert.verification.checks import Checks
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
            ports = runner.interface()[0]
        renames = as_texts(options.rename, "rename")
        aliases = {port.name: renames.get(port.name, legal_name(port.name)) for port in ports}
        for _ in given_samples(checks.data, wanted_inputs(file, ports), aliases, lambda _: None):
            pass
