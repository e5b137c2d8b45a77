"""What each version of ML Program has, and what its ops take."""

import re

SPECIFICATION_VERSIONS = {15: 6, 16: 7, 17: 8, 18: 9, 26: 10}  # by iOS version
DEFAULT_IOS = 16

OP_SINCE = {"scaled_dot_product_attention": 18}
QUANTIZE_SINCE = 17
FLOAT16_SINCE = {"gru": 17, "lstm": 17, "rnn": 17}

REDUCTION_OPS = {  # by ONNX's operator
    "ReduceL1": "reduce_l1_norm",
    "ReduceL2": "reduce_l2_norm",
    "ReduceLogSum": "reduce_log_sum",
    "ReduceLogSumExp": "reduce_log_sum_exp",
    "ReduceMax": "reduce_max",
    "ReduceMean": "reduce_mean",
    "ReduceMin": "reduce_min",
    "ReduceProd": "reduce_prod",
    "ReduceSum": "reduce_sum",
    "ReduceSumSquare": "reduce_sum_square",
}

# Arguments that later versions added, each with its iOS version and its default. Core ML's parser wants all written.
_CHECKED_INDICES: dict[str, tuple[int, object]] = {"validate_indices": (17, False)}
ADDED_ARGUMENTS: dict[str, dict[str, tuple[int, object]]] = {
    **{op: {"batch_dims": (16, 0), **_CHECKED_INDICES} for op in ("gather", "gather_nd")},
    **dict.fromkeys(("gather_along_axis", "scatter_along_axis", "scatter_nd"), _CHECKED_INDICES),
    **{op: {"output_dtype": (17, "int32")} for op in ("reduce_argmax", "reduce_argmin")},
    "topk": {"sort": (16, True), "return_indices": (16, True), "output_indices_dtype": (17, "int32")},
}

# An op's arguments of these names share one type. Its outputs have that type, unless the tables below say otherwise.
DATA_ARGUMENTS = ("x", "y", "a", "b", "data", "updates", "values", "value", "constant_val", "start", "step")
RANGE_ARGUMENTS = ("start", "end", "step")
FACTORS = ("scale_factor_height", "scale_factor_width")  # they decide a size, so are float32 in any program
NO_INTEGERS = {
    *("avg_pool", "clip", "depth_to_space", "max_pool", "pad", "pixel_shuffle", "relu", "resize_bilinear"),
    *("space_to_depth", "upsample_bilinear", "upsample_nearest_neighbor", "prelu", "leaky_relu", "erf"),
    *("reduce_l2_norm", "reduce_log_sum", "reduce_log_sum_exp", "reduce_mean"),
}
TAKE_BOOLS = {
    *("band_part", "cast", "concat", "expand_dims", "fill", "identity", "logical_and", "logical_not", "logical_or"),
    *("logical_xor", "non_zero", "reshape", "reverse_sequence", "select", "shape", "slice_by_index", "split"),
    *("squeeze", "tile", "transpose"),
}
GIVE_BOOLS = {"equal", "greater", "greater_equal", "less", "less_equal", "not_equal"}
# For each op, the outputs that are int32.
INDEX_OUTPUTS = {
    **dict.fromkeys(("argsort", "non_zero", "reduce_argmax", "reduce_argmin", "shape"), (0,)),
    "non_maximum_suppression": (2, 3),
    "topk": (1,),
}


_RESERVED = {
    *("any", "bool", "program", "func", "tensor", "list", "dict", "tuple", "true", "false", "string", "state", "bf16"),
    *("fp16", "fp32", "fp64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
}
_ILLEGAL_CHARACTER = re.compile(r"[^A-Za-z0-9_]")


def legal_name(name: str) -> str:
    is_clean = name.isascii() and name.isidentifier()
    cleaned = name if is_clean else _ILLEGAL_CHARACTER.sub("_", name)
    if cleaned in _RESERVED:
        return f"{cleaned}_"
    return cleaned if cleaned.isidentifier() else f"var_{cleaned}"
