"""Outputs that were saved elsewhere, with the inputs that made them."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from convert.running.inputs.data import arrange, read_items
from convert.running.inputs.samples import Sample
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.wanted import Wanted
from convert.verification.checks import Checks
from convert.verification.links import OutputLink
from registry import ConversionError


def read_expected(
    checks: Checks,
    inputs: Sequence[Wanted],
    aliases: Mapping[str, str],
    outputs: Sequence[OutputLink],
    note: Callable[[str], None],
) -> Sample:
    """They are the source's outputs. Any other array that has the name of one of its tensors is kept for the trace."""
    items = read_items(checks.expect)
    saved = {name: item for name, item in items.items() if isinstance(item, np.ndarray)}
    if len(saved) < len(items):
        raise ConversionError("expect (--expect) takes arrays, in a .npz or a .npy file")
    names = {name for x in inputs for name in (x.port.name, aliases.get(x.port.name))}
    data = checks.data
    if data is None:
        if inputs and names.isdisjoint(saved):
            raise ConversionError(
                "saved outputs need the inputs that made them: give those with --data, "
                "or keep them in the same file under the inputs' names"
            )
        data = {name: saved.pop(name) for name in list(saved) if name in names}
    tensors = {
        link.tensor: [link.tensor, link.target] if link.is_plain and link.target else [link.tensor] for link in outputs
    }
    results = arrange(saved, list(tensors.values()))
    if not results:
        raise ConversionError(
            f"the saved outputs ({', '.join(map(repr, saved)) or 'none'}) are not the source's "
            f"({', '.join(map(repr, tensors))}), by name or by number"
        )
    (name, feeds), *others = itertools.islice(given_samples(data, inputs, aliases, note), 2)
    if others:
        raise ConversionError("data (--data) must hold only one sample with expect (--expect)")
    return Sample(feeds, saved | results, name)
