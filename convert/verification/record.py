"""How a conversion changed a model's interface, kept in the target so that it can be verified without the options."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from convert.hub.adapt.names import INTERFACE_KEY
from convert.options.declared import ALL, Options
from convert.options.values import as_texts
from registry import ConversionError

_LABELS_DIGEST = "labels_sha256"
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
    if options.labels is None and not any(map(options.is_given, _CHANGES)):
        return options
    entries = {name: getattr(options, name) for name in _RECORDED if options.is_given(name)}
    if options.labels is not None:
        options = with_labels_at_hand(options)
        from convert.files.labels import read_labels

        entries[_LABELS_DIGEST] = labels_digest(read_labels(options.labels).tolist())
    text = json.dumps(entries, default=_plain, skipkeys=True)
    return replace(options, metadata={**as_texts(options.metadata, "metadata"), INTERFACE_KEY: text})


def with_labels_at_hand(options: Options) -> Options:
    """An iterator gives its labels only once, and they are read several times."""
    return replace(options, labels=list(options.labels)) if isinstance(options.labels, Iterator) else options


def labels_digest(labels: Sequence[str | int]) -> str:
    import hashlib  # slow to import, and only classifiers need it

    return hashlib.sha256(json.dumps(list(labels)).encode()).hexdigest()


def _entries(source: Mapping[str, str], target: Mapping[str, str]) -> dict[str, Any]:
    """Empty where the target only inherited its record."""
    if INTERFACE_KEY not in target or target[INTERFACE_KEY] == source.get(INTERFACE_KEY):
        return {}
    try:
        return dict(json.loads(target[INTERFACE_KEY]))
    except (RecursionError, TypeError, ValueError) as error:
        raise ConversionError(f"the target's metadata entry {INTERFACE_KEY!r} is not a JSON object") from error


def recorded_labels_digest(source: Mapping[str, str], target: Mapping[str, str]) -> str | None:
    return _entries(source, target).get(_LABELS_DIGEST)


def recorded(options: Options, source: Mapping[str, str], target: Mapping[str, str]) -> Options:
    """`options`, completed from the target's metadata."""
    if not (entries := _entries(source, target)):
        return options
    is_scaled = any(map(options.is_given, ("mean", "std", "scale", "bias")))  # the two forms exclude each other
    overruled = ("mean", "std", "scale", "bias") if is_scaled else ()
    missing = (name for name in _RECORDED if name in entries and not options.is_given(name) and name not in overruled)
    return replace(options, **{name: entries[name] for name in missing})
