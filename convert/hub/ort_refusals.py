"""onnxruntime's operators that cannot be converted, where there is a better way forward than a plugin."""

from registry import Unsupported
from translators.analysis.schema import ORT

_SEARCHES = {ORT + name for name in ("BeamSearch", "GreedySearch", "Sampling", "WhisperBeamSearch")}


def known_refusal(op: str) -> Unsupported | None:
    if op.startswith("com.microsoft.nchwc::"):
        return Unsupported(
            "onnxruntime has laid out its data for one processor, in blocks whose size the file does not state",
            "convert the model from before that optimization, or save it with ORT_ENABLE_EXTENDED",
        )
    if op in _SEARCHES:
        return Unsupported(
            "it is a whole search for a text, around a decoder",
            "convert the decoder as it was exported, and choose the tokens in the app",
        )
    return None
