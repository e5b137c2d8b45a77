"""What a model wants for each of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from convert.hub.adapt.images import input_image
from convert.hub.interface import Port, check_name
from convert.hub.outline import Feature
from convert.options.declared import Options
from convert.options.values import as_names
from convert.running.inputs.images import Encoding, encoding_of
from convert.running.inputs.sizes import Space, given_limits, space_of
from convert.running.model_file import ModelFile


@dataclass(frozen=True)
class Wanted:
    port: Port
    space: Space
    image: Encoding | None = None


def wanted_inputs(file: ModelFile, ports: Sequence[Port]) -> list[Wanted]:
    return wanted_by(file.options, file.outline.inputs, ports)


def wanted_by(options: Options, declarations: Sequence[Feature], ports: Sequence[Port]) -> list[Wanted]:
    """Returns what each port wants, going by the model's own declarations and by the options."""
    found = []
    images = as_names(options.image, "image")
    names = [port.name for port in ports]
    for name in (*images, *(options.input_shapes or ())):
        check_name(name, names, "input")
    features = {feature.name: feature for feature in declarations}
    for port in ports:
        declared = features.get(port.name)
        limits = given_limits(options, port)
        if declared:
            limits.append(declared)
        encoding = encoding_of(declared)
        if port.name in images:
            image = input_image(options, port.name, next((x.shape for x in limits if x.shape), port.sizes or ()))
            encoding = Encoding(image.channels_last, image.color == "bgr", image.scale, image.bias)
        found.append(Wanted(port, space_of(port, limits), encoding))
    return found
