"""The names of a model's inputs and outputs, and its metadata."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from convert.hub import Imported
from convert.interface import check_name
from convert.options import Options, as_text, as_texts
from registry import ConversionError

INTERFACE_KEY = "model-convert.interface"  # in user metadata: how one conversion changed the interface, for `verify`


def rename(model: Imported, options: Options) -> None:
    new = as_texts(options.rename, "rename")
    label = [model.classifier.label] if model.classifier else []
    names = list(dict.fromkeys([*(port.name for port in model.inputs), *model.output_names, *label]))
    for old, name in new.items():
        check_name(old, names, "input or output")
        if not name:
            raise ConversionError(f"the new name of {old!r} is empty")
    if taken := [name for name, count in Counter(new.get(name, name) for name in names).items() if count > 1]:
        raise ConversionError(f"after renaming, two inputs or outputs would be called {taken[0]!r}")
    _apply(model, new)


def _apply(model: Imported, new: Mapping[str, str]) -> None:
    def renamed(name: str) -> str:
        return new.get(name, name)

    model.inputs = [replace(port, name=renamed(port.name)) for port in model.inputs]
    model.output_names = list(map(renamed, model.output_names))
    model.image_outputs = {renamed(name): image for name, image in model.image_outputs.items()}
    model.metadata.output_descriptions = {renamed(k): text for k, text in model.metadata.output_descriptions.items()}
    if found := model.classifier:
        probabilities = found.probabilities and renamed(found.probabilities)
        model.classifier = replace(found, label=renamed(found.label), probabilities=probabilities)


def set_metadata(model: Imported, options: Options) -> None:
    fields = {"author": "author", "license": "license", "description": "description", "model_version": "version"}
    for option, field in fields.items():
        if (text := getattr(options, option)) is not None:
            setattr(model.metadata, field, as_text(text, option))
    model.metadata.user.pop(INTERFACE_KEY, None)
    model.metadata.user |= as_texts(options.metadata, "metadata")
