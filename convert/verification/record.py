"""How a conversion changed a model's interface, kept in the target so that it can be verified without the options."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from convert.hub.adapt.names import INTERFACE_KEY
from convert.options.declared import ALL, Options
from convert.options.values import as_texts
from registry import ConversionError

_CHANGES = [name for name, option in ALL.items() if option.recorded == "change"]
_RECORDED = [name for name, option in ALL.items() if option.recorded]


def _plain(value: Any) -> Any:
    if isinstance(value, range):
        return f"{value.start}:{value.stop - 1}"
    if isinstance(value, type | np.dtype):
        return np.dtype(value).name
    if isinstance(value, Mapping | set | frozenset):
        return dict(value) if isinstance(value, Mapping) else sorted(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def with_record(options: Options) -> Options:
    """The options, with the entry of user metadata that records them."""
    if not any(map(options.is_given, _CHANGES)):
        return options
    entries = {name: getattr(options, name) for name in _RECORDED if options.is_given(name)}
    text = json.dumps(entries, default=_plain, skipkeys=True)
    return replace(options, metadata={**as_texts(options.metadata, "metadata"), INTERFACE_KEY: text})


def recorded(options: Options, source: Mapping[str, str], target: Mapping[str, str]) -> Options:
    """`options`, completed from the target's metadata, unless the target only inherited the record."""
    if INTERFACE_KEY not in target or target[INTERFACE_KEY] == source.get(INTERFACE_KEY):
        return options
    try:
        entries = dict(json.loads(target[INTERFACE_KEY]))
    except (RecursionError, TypeError, ValueError) as error:
        raise ConversionError(f"the target's metadata entry {INTERFACE_KEY!r} is not a JSON object") from error
    is_scaled = any(map(options.is_given, ("mean", "std", "scale", "bias")))  # the two forms exclude each other
    overruled = ("mean", "std", "scale", "bias") if is_scaled else ()
    missing = (name for name in _RECORDED if name in entries and not options.is_given(name) and name not in overruled)
    return replace(options, **{name: entries[name] for name in missing})
