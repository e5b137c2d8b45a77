"""What Apple's validator and compiler demand of a NeuralNetwork."""

from collections.abc import Mapping
from typing import Any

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
    *("argSort", "clampedReLU", "convolution3d", "cumSum", "globalPooling3d", "oneHot", "pooling3d", "sliceBySize"),
}


def specification_version(layer: str, parameters: Mapping[str, Any]) -> int:
    """At least 4, because older versions cannot keep an input's rank."""
    needs_5 = (
        layer in _VERSION_5_LAYERS
        or parameters.get("mode") == "PIXEL_SHUFFLE"
        or parameters.get("linearUpsampleMode", "DEFAULT") != "DEFAULT"
    )
    return 5 if needs_5 else 4
