"""What Apple's validator and compiler demand of a NeuralNetwork."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from registry import Invalid, UnknownShape, Unsupported
from translators.ir.deferred import ARRAYS

MAX_RANK = 5
LARGEST_SAFE_DIMENSION = 16384  # models with a larger one have failed to load
LARGEST_EXACT_INTEGER = 2**24  # every blob is a float

MIN_RANK = {
    **dict.fromkeys(("padding", "embeddingND"), 2),
    **dict.fromkeys(("batchnorm", "bias", "concat", "crop", "dot", "flatten", "l2normalize", "lrn", "mvn"), 3),
    **dict.fromkeys(("reorganizeData", "resizeBilinear", "scale", "softmax", "split", "upsample"), 3),
    **dict.fromkeys(("activation.PReLU", "activation.parametricSoftplus"), 3),
    **dict.fromkeys(("convolution", "embedding", "pooling"), 4),
    **dict.fromkeys(("convolution3d", "cropResize", "globalPooling3d", "permute", "pooling3d", "reshape"), 5),
    **dict.fromkeys(("biDirectionalLSTM", "gru", "sequenceRepeat", "simpleRecurrent", "uniDirectionalLSTM"), 5),
}

# Layers are numbered in the schema by age: N-D ones came with version 4, from this field number on.
FIRST_ND_LAYER = 600
_VERSION_5_LAYERS = {
    "argSort",
    "clampedReLU",
    "convolution3d",
    "cumSum",
    "globalPooling3d",
    "oneHot",
    "pooling3d",
    "sliceBySize",
}
_VERSION_5_PARAMETERS = ("fractionalScalingFactor", "int8DynamicQuantize", "interleave", "squeezeMasks")


def needs_version_5(layer: str, input_count: int, parameters: Mapping[str, Any]) -> bool:
    """Whether a layer came with iOS 14. Apple's validator and its Python lists each know some of these."""
    return (
        layer in _VERSION_5_LAYERS
        or (layer, input_count) in (("sliceDynamic", 7), ("tile", 2))
        or parameters.get("mode") == "PIXEL_SHUFFLE"
        or parameters.get("linearUpsampleMode", "DEFAULT") != "DEFAULT"
        or any(map(parameters.get, _VERSION_5_PARAMETERS))
    )


_EXACTLY_RANK_5 = {"biDirectionalLSTM", "gru", "permute", "reshape", "simpleRecurrent", "uniDirectionalLSTM"}
_OUTPUT_COUNTS = {
    "branch": 0,
    "loop": 0,
    "gru": 2,
    "simpleRecurrent": 2,
    "topK": 2,
    "uniDirectionalLSTM": 3,
    "NonMaximumSuppression": 4,
    "biDirectionalLSTM": 5,
}
_NEVER_EMPTY = ("axes", "beginIds", "beginMasks", "endIds", "endMasks", "normalizedShape", "strides", "targetShape")
_PADDINGS = {"convolution": {"valid", "same"}, "pooling": {"valid", "same", "includeLastPixel"}}


def check_rank(rank: int) -> None:
    """This limit holds for an ML Program too."""
    if rank > MAX_RANK:
        raise Unsupported(
            f"it works on a tensor of rank {rank}, and Core ML allows {MAX_RANK}",
            f"reshape that tensor to {MAX_RANK} axes in the source, or end the model before it (--outputs)",
        )


def check_layer(layer: str, inputs: Sequence[int], outputs: Sequence[int], parameters: Mapping[str, Any]) -> None:
    """Raise for a layer that Core ML would reject. `inputs` and `outputs` are the ranks of its blobs."""
    check_rank(max((*inputs, *outputs), default=0))
    if inputs and inputs[0] < MIN_RANK.get(layer, 1):
        raise UnknownShape(f"Core ML's {layer} layer needs an input of rank {MIN_RANK[layer]} or more")
    if fault := _fault(layer, inputs, outputs, parameters) or _weight_fault(layer, parameters):
        raise Invalid(f"it would become a {layer} layer {fault}")


def _allows_output_count(layer: str, count: int) -> bool:
    if layer == "splitND":
        return count >= 2
    return count == _OUTPUT_COUNTS.get(layer, 1)


def _fault(layer: str, inputs: Sequence[int], outputs: Sequence[int], parameters: Mapping[str, Any]) -> str | None:
    """What is wrong with the layer, as words that follow its name. None if nothing is."""
    if not _allows_output_count(layer, len(outputs)):
        return f"with {len(outputs)} outputs"
    if (layer.startswith("concat") and len(inputs) < 2) or (layer in _EXACTLY_RANK_5 and set(inputs) != {5}):
        return f"with inputs of the ranks {list(inputs)}"
    if empty := [name for name in _NEVER_EMPTY if parameters.get(name) == []]:
        return f"without {empty[0]}"
    if "axis" in parameters and not -inputs[0] <= parameters["axis"] < inputs[0]:
        return f"along axis {parameters['axis']} of a tensor of rank {inputs[0]}"
    axes = parameters.get("axes", ())
    if len(set(axes)) != len(axes):
        return "with an axis twice"
    if layer in _PADDINGS and not _PADDINGS[layer] & set(parameters):
        return "without a type of padding"
    if not parameters.get("minVal", 0) <= parameters.get("maxVal", 0):
        return "whose bounds are not in order"
    return None


def _weight_counts(layer: str, given: Mapping[str, Any]) -> dict[str, int]:
    """How many values each weight needs, by how its field's name ends. That covers every gate of a recurrent layer."""
    if layer in ("convolution", "convolution3d"):
        kernel = given.get("kernelSize") or [given[f"kernel{axis}"] for axis in ("Depth", "Height", "Width")]
        per_output = given["inputChannels"] if layer == "convolution3d" else given["kernelChannels"]
        if layer == "convolution3d" or given.get("isDeconvolution"):  # these count the channels of all groups
            per_output //= given["nGroups"]
        return {"weights": given["outputChannels"] * per_output * math.prod(kernel), "bias": given["outputChannels"]}
    if layer == "innerProduct":
        return {"weights": given["outputChannels"] * given["inputChannels"], "bias": given["outputChannels"]}
    if layer == "batchnorm":
        return dict.fromkeys(("gamma", "beta", "mean", "variance"), given["channels"])
    if "outputVectorSize" in given:
        hidden = given["outputVectorSize"]
        return {"weightmatrix": hidden * given["inputVectorSize"], "recursionmatrix": hidden**2, "vector": hidden}
    return {}


def _weight_fault(layer: str, parameters: Mapping[str, Any]) -> str | None:
    counts = _weight_counts(layer, parameters)
    directions = parameters.get("weightParams", [])  # an LSTM has its weights in a message for each direction
    if isinstance(directions, dict):
        directions = [directions]
    for fields in (parameters, *directions):
        for name, array in fields.items():
            for ending, count in counts.items():
                if isinstance(array, ARRAYS) and name.lower().endswith(ending) and array.size != count:
                    return f"whose {name} has {array.size} values, where {count} are needed"
    return None
