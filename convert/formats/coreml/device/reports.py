"""What people have seen devices do. Nothing here was observed by this project."""

from typing import Literal, NamedTuple

_COREMLTOOLS = "https://github.com/apple/coremltools"
_ONNXRUNTIME = "https://github.com/microsoft/onnxruntime"
_OP_TESTS = f"{_COREMLTOOLS}/tree/main/coremltools/converters/mil/mil/ops/tests"


class Report(NamedTuple):
    """`twin` is what a conversion writes in place of the form. Without one, `advice` says what is left to try."""

    id: str
    observed: str
    confidence: Literal["high", "medium-high", "medium", "low"]
    source: str
    twin: str = ""
    advice: str = ""

    @property
    def way_out(self) -> str:
        return f"convert the model again to a .mlpackage, which {self.twin}" if self.twin else self.advice


AVERAGE_OVERHANG = Report(
    "avg-pool-overhang",
    "a last window that reaches past the edge is divided by the whole kernel, unlike in PyTorch and ONNX",
    "high",
    f"{_COREMLTOOLS}/pull/2844",
    twin="spells out the device's result; for the result of the original model, convert that instead",
)
UNEQUAL_PADS = Report(
    "deconv-unequal-pads",
    "with pads that differ on the two sides of an axis, the result has come out shifted",
    "medium-high",
    f"{_COREMLTOOLS}/issues/2324",
    twin="crops the result instead",
)
SOFTPLUS = Report(
    "softplus",
    "in float16 the Neural Engine has given 0 for inputs above 10.4",
    "high",
    f"{_COREMLTOOLS}/issues/2687",
    twin="gives it only inputs up to 0",
)
LOG_SUM_EXP = Report(
    "log-sum-exp",
    "the maximum is not taken off first, and the Neural Engine has given 0 once the sum passes 65504",
    "high",
    f"{_COREMLTOOLS}/issues/2690",
    twin="takes the maximum off and adds it back",
)
LOG_OF_EXP = Report(
    "log-of-exp",
    "the float16 exp before it overflows above 11.09, which has given inf or NaN on the Neural Engine",
    "medium-high",
    f"{_COREMLTOOLS}/issues/2729",
    twin="computes the logarithm without the large exponentials",
)
LOG_OF_SOFTMAX = Report(
    "log-of-softmax",
    "the float16 softmax before it rounds unlikely classes to 0, which has given -inf on the Neural Engine",
    "medium-high",
    f"{_COREMLTOOLS}/issues/2728",
    twin="subtracts the scores' log-sum-exp instead",
)
MASK_OVERFLOW = Report(
    "mask-overflow",
    "its mask is below -65504 and so -inf in float16, which has given NaN for rows that are all masked",
    "high",
    f"{_COREMLTOOLS}/pull/2669",
    twin="raises the mask to a number that float16 holds",
)
BASE_OF_TWO = Report(
    "pow-base-2",
    "with a constant base of 2 it has given the exponent's square",
    "high",
    f"{_COREMLTOOLS}/pull/2742",
    twin="writes exp2",
)
COMPUTED_POINTS = Report(
    "gather-nd-runtime",
    "with computed indices it has given slice 0 whatever the index, for some shapes",
    "medium-high",
    f"{_ONNXRUNTIME}/pull/28598",
    twin="flattens the axes and gathers by offset",
)
BATCH_NORM_RANK = Report(
    "batch-norm-rank5",
    "at rank 5 it has ended the process, except on the CPU alone",
    "high",
    f"{_COREMLTOOLS}/issues/2276",
    twin="multiplies and adds instead",
)
SCALAR_INDEX = Report(
    "gather-rank5-scalar",
    "a scalar index into data of rank 5 has crashed, or been refused as rank 6",
    "high",
    f"{_ONNXRUNTIME}/pull/28278",
    twin="slices, or merges axes first",
)
TOPK_LOWER_BOUND = Report(
    "topk-lower-bound",
    "its axis is shorter than k at the smallest declared inputs, and such a model has failed to load",
    "medium-high",
    "https://github.com/ultralytics/ultralytics/pull/25347",
    twin="raises the inputs' lower bounds",
)
UNUSED_INPUT = Report(
    "unused-input",
    "no op reads this input, and such an input could not be bound",
    "medium-high",
    "https://github.com/rustnn/rustnn/pull/140",
    twin="reads it once",
)
ZERO_LOWER_BOUND = Report(
    "zero-lower-bound",
    "a size's range starts at 0, and slicing another axis has then failed at run time",
    "medium",
    f"{_COREMLTOOLS}/issues/2516",
    twin="starts the range at 1",
)
FUSED_ATTENTION = Report(
    "fused-attention",
    "in float16, with large heads and several queries, it has crashed on the CPU",
    "medium",
    "https://github.com/kasper0406/stablehlo-coreml/pull/89",
    twin="writes matmul and softmax",
)
GRU = Report(
    "gru",
    "the op has been wrong on most compute units, and has given 0 for a batch's later rows",
    "medium-high",
    "https://github.com/webmachinelearning/webnn/issues/689",
    twin="writes a loop",
)
INTEGER_LINEAR = Report(
    "int32-linear",
    "on int32 it has kept the model from loading",
    "high",
    f"{_COREMLTOOLS}/issues/2575",
    twin="writes matmul",
)
NEGATIVE_START = Report(
    "negative-slice",
    "a negative start on an axis of size 1 has crashed on an iPhone's GPU",
    "low",
    "https://github.com/john-rocky/CoreML-Models/blob/master/docs/coreml_conversion_notes.md",
    twin="counts from the front",
)
COMPUTED_TILING = Report(
    "runtime-expand",
    "tiling by counts that are computed at run time has failed or crashed off the CPU",
    "medium",
    f"{_COREMLTOOLS}/issues/2825",
    advice="fix the inputs' sizes with --input-shape if they decide the counts, or else run it on the CPU alone",
)
LOW_BITS = Report(
    "int32-bits",
    "integers above 2^24 have lost their low bits",
    "high",
    "https://github.com/rustnn/rustnn/pull/235",
    advice="keep such numbers out of the model, or check the result on a device",
)
ODD_CONVOLUTION = Report(
    "odd-convolutions",
    "a convolution of this geometry has given a wrong corner or crashed, for no known cause",
    "low",
    f"{_COREMLTOOLS}/issues/2515",
    advice="check the result on a device",
)
COMPUTED_KERNEL = Report(
    "runtime-conv-weights",
    "Apple's own tests expect a convolution with computed weights to fail off the CPU",
    "medium",
    _OP_TESTS,
    advice="make the weights constant (--constant, if they come from an input), or else run it on the CPU alone",
)
NESTED_LOOPS = Report(
    "nested-loops",
    "Apple's own tests expect a NeuralNetwork with one loop inside another to fail",
    "medium",
    _OP_TESTS,
    advice="convert the model to a .mlpackage instead",
)
