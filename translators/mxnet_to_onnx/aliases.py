"""The other names of MXNet's operators: those of old releases, of its Python namespaces, and of MXNet 2."""

import re
from functools import lru_cache

from registry import Translator, mxnet_to_onnx

_ALIASES = {
    "BatchNorm": "BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm _npx_sync_batch_norm",
    "BlockGrad": "stop_gradient",
    "Cast": "_npi_cast",
    "Concat": "_npi_rnn_param_concat _rnn_param_concat",
    "Convolution": "Convolution_v1",
    "Embedding": "_contrib_SparseEmbedding",
    "Flatten": "_npx_batch_flatten",
    "Pooling": "Pooling_v1",
    "SliceChannel": "split",
    "SoftmaxOutput": "Softmax",
    "SwapAxis": "swapaxes _npi_swapaxes",
    "_contrib_DeformableConvolution": "DeformableConvolution",
    "_contrib_ModulatedDeformableConvolution": "ModulatedDeformableConvolution",
    "_contrib_interleaved_matmul_selfatt_qk": "_sg_mkldnn_selfatt_qk",
    "_contrib_interleaved_matmul_selfatt_valatt": "_sg_mkldnn_selfatt_valatt",
    "_contrib_box_nms": "_contrib_box_non_maximum_suppression",
    "_copy": "identity _copyto _np_copy _npi_copyto _CrossDeviceCopy",
    "_linalg_det": "_npi_det",
    "_linalg_slogdet": "_npi_slogdet",
    "_linalg_inverse": "_npi_inv",
    "_np_any": "_np_sometrue",
    "_np_max": "_np_amax _npi_amax",
    "_np_min": "_np_amin _npi_amin",
    "_np_prod": "_np_product",
    "_np_cumsum": "cumsum",
    "_npi_absolute": "_npi_abs",
    "_npx_nonzero": "_npi_nonzero",
    "_npx_reshape": "_npi_reshape",
    "_slice_assign": "_crop_assign",
    "_slice_assign_scalar": "_crop_assign_scalar",
    "_split_v2": "_npi_split _npi_array_split",
    "add_n": "ElementWiseSum",
    "broadcast_add": "broadcast_plus",
    "broadcast_axis": "broadcast_axes",
    "broadcast_maximum": "_npi_maximum",
    "broadcast_minimum": "_npi_minimum",
    "broadcast_sub": "broadcast_minus",
    "elemwise_add": "_plus _add _grad_add",
    "elemwise_div": "_div _scatter_elemwise_div",
    "elemwise_mul": "_mul",
    "elemwise_sub": "_minus _sub",
    "_plus_scalar": "_scatter_plus_scalar",
    "_minus_scalar": "_scatter_minus_scalar",
    "max": "max_axis",
    "min": "min_axis",
    "pick": "choose_element_0index",
    "repeat": "_np_repeat",
    "reverse": "flip",
    "slice": "crop",
    "sum": "sum_axis",
    "_ravel_multi_index": "ravel_multi_index",
    "_unravel_index": "unravel_index",
    "_npi_gamma": "_npi_gamma",  # NumPy's sampler, which must not be taken for the gamma function
    "_sample_multinomial": "_sample_categorical _npx__random_categorical",
    "_random_normal": "normal",
    "_random_uniform": "uniform",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
# Where a name in each of Python's namespaces may have come from, likeliest first.
_NAMESPACES = {"_npi_": ("_np_", "", "_", "_contrib_"), "_npx_": ("", "_", "_contrib_"), "_sparse_": ("",)}


def _spelling(name: str) -> str:
    """`_PlusScalar` is `_plus_scalar`, and `concat` is `Concat`."""
    return name[:1].lower() + name[1:].replace("_", "").lower()


@lru_cache(maxsize=1)
def _by_spelling() -> dict[str, str]:
    return {_spelling(name): _NAMES.get(name, name) for name in (*_NAMES, *mxnet_to_onnx.translators)}


@lru_cache(maxsize=1024)
def canonical(op: str) -> str:
    """The name under which the operator's translator is registered, if it has one."""
    names = [f"_{op}" if op.startswith(("linalg_", "random_", "sample_")) else op]
    if match := re.match("|".join(_NAMESPACES), op):
        names += [prefix + op[match.end() :] for prefix in _NAMESPACES[match[0]]]
    for name in names:
        if name in _NAMES or name in mxnet_to_onnx.translators:
            return _NAMES.get(name, name)
    for spelling in map(_spelling, names):
        if spelling in _by_spelling():
            return _by_spelling()[spelling]
    return op


def find_translator(op: str) -> Translator | None:
    return mxnet_to_onnx.translators.get(canonical(op))
