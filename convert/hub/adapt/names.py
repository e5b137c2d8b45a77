"""The names of a model's inputs and outputs, and its metadata."""

from collections import Counter
from dataclasses import replace

from convert.hub.interface import Metadata, check_name
from convert.hub.model import Imported
from convert.options.declared import Options
from convert.options.values import as_text, as_texts
from registry import ConversionError

INTERFACE_KEY = "model-convert.interface"  # in user metadata: how one conversion changed the interface, for `verify`


def rename(model: Imported, options: Options) -> None:
    new = as_texts(options.rename, "rename")
    names = dict.fromkeys(port.name for port in (*model.inputs, *model.outputs))
    for old, name in new.items():
        check_name(old, names, "input or output")
        if not name:
            raise ConversionError(f"the new name of {old!r} is empty")
    if taken := [name for name, count in Counter(new.get(name, name) for name in names).items() if count > 1]:
        raise ConversionError(f"after renaming, two inputs or outputs would be called {taken[0]!r}")
    model.inputs = [replace(port, name=new.get(port.name, port.name)) for port in model.inputs]
    model.outputs = [replace(port, name=new.get(port.name, port.name)) for port in model.outputs]


def set_metadata(metadata: Metadata, options: Options) -> None:
    fields = {"author": "author", "license": "license", "description": "description", "model_version": "version"}
    for option, field in fields.items():
        if (text := getattr(options, option)) is not None:
            setattr(metadata, field, as_text(text, option))
    metadata.user.pop(INTERFACE_KEY, None)
    metadata.user |= as_texts(options.metadata, "metadata")
