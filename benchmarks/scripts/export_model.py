"""Fetch a published model, export it to ONNX if it is not ONNX yet, and record real inputs for it at two sizes.

    python export_model.py FOLDER NAME

This runs in the benchmarks' PyTorch environment. It writes `NAME.onnx`, with dynamic axes, and the inputs `NAME-0.npz`
and `NAME-1.npz`. A model that is timed also gets `NAME-fixed.onnx`, at the first input's size.
"""

import json
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import scipy.signal
import skimage.data
import torch
import transformers
from huggingface_hub import hf_hub_download

Feeds = dict[str, np.ndarray]

REVIEWS = [
    "The film takes its time, and every quiet scene earns the ending.",
    "Two hours of noise.",
    "I went in expecting very little, came out with even less, and would not sit through it again for any money.",
]
# Piper reads phonemes: "Hello world." and "The same numbers, or the reason why not."
PHONEMES = ["həlˈoʊ wˈɜːld.", "ðə sˈeɪm nˈʌmbɚz, ɔːɹ ðə ɹˈiːzən wˈaɪ nˈɑːt."]  # noqa: RUF001
PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
TEXT_AXES = {0: "batch", 1: "tokens"}


def photographs(repository: str) -> list[Feeds]:
    prepare = transformers.AutoImageProcessor.from_pretrained(repository)
    batches = [skimage.data.chelsea()], [skimage.data.coffee(), skimage.data.astronaut()]
    return [dict(prepare(images, return_tensors="np")) for images in batches]


def sentences(repository: str, names: list[str]) -> list[Feeds]:
    tokenize = transformers.AutoTokenizer.from_pretrained(repository)
    tokenize.pad_token = tokenize.pad_token or tokenize.eos_token
    batches = (
        tokenize(REVIEWS[:1], padding="max_length", max_length=128, return_tensors="np"),
        tokenize(REVIEWS, padding=True, return_tensors="np"),
    )
    return [{name: batch[name].astype(np.int64) for name in names} for batch in batches]


def phonemes(texts: Sequence[str] = PHONEMES) -> list[Feeds]:
    """With both noise scales at zero, so that two runs can be compared."""
    ids = json.loads(Path(hf_hub_download(PIPER[0], f"{PIPER[1]}.json")).read_text("utf-8"))["phoneme_id_map"]
    rows = [[number for sign in f"^{'_'.join(['', *text, ''])}$" for number in ids[sign]] for text in texts]
    scales = np.array([0, 1, 0], np.float32)
    return [{"input": np.array([row]), "input_lengths": np.array([len(row)]), "scales": scales} for row in rows]


def speech(repository: str) -> list[Feeds]:
    """What Piper says, from its 22,050 Hz to Whisper's 16,000."""
    voice = onnxruntime.InferenceSession(hf_hub_download(*PIPER))
    clips = [scipy.signal.resample_poly(voice.run(None, feeds)[0].ravel(), 16000, 22050) for feeds in phonemes()]
    prepare = transformers.AutoFeatureExtractor.from_pretrained(repository)
    return [dict(prepare(batch, sampling_rate=16000, return_tensors="np")) for batch in (clips[:1], clips)]


class FirstOutput(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


class AdditiveMask(torch.nn.Module):
    """For the timed export. Transformers' own mask is a Gather of bools, which onnx2coreml cannot convert."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> Any:
        hidden = 1 - attention_mask[:, None, None, :].float()
        return self.model(input_ids=input_ids, attention_mask=hidden * torch.finfo(torch.float32).min)


def export(model: torch.nn.Module, feeds: Feeds, path: Path, axes: dict[int, str] | None = None) -> None:
    torch.onnx.export(
        FirstOutput(model, list(feeds)).eval(),
        tuple(map(torch.from_numpy, feeds.values())),
        path,
        input_names=list(feeds),
        output_names=["output"],
        dynamic_axes=axes and dict.fromkeys(feeds, axes),
        opset_version=17,
        dynamo=False,
    )


def image_classifier(repository: str, axes: dict[int, str], path: Path) -> list[Feeds]:
    samples = photographs(repository)
    if len(axes) > 1:
        samples[1]["pixel_values"] = samples[1]["pixel_values"][:, :, 16:208, 32:192].copy()
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    export(model, samples[0], path.with_stem(f"{path.stem}-fixed"))
    export(model, samples[1], path, axes)
    return samples


def distilbert(path: Path) -> list[Feeds]:
    repository = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(repository)
    samples = sentences(repository, ["input_ids", "attention_mask"])
    export(AdditiveMask(model), samples[0], path.with_stem(f"{path.stem}-fixed"))
    export(model, samples[1], path, TEXT_AXES)
    return samples


def distilgpt2(path: Path) -> list[Feeds]:
    samples = sentences(repository := "distilbert/distilgpt2", ["input_ids", "attention_mask"])
    export(transformers.AutoModelForCausalLM.from_pretrained(repository, use_cache=False), samples[1], path, TEXT_AXES)
    return samples


def whisper_encoder(path: Path) -> list[Feeds]:
    samples = speech(repository := "openai/whisper-tiny")
    encoder = transformers.WhisperModel.from_pretrained(repository).encoder
    export(encoder, samples[0], path.with_stem(f"{path.stem}-fixed"))
    export(encoder, samples[1], path, {0: "batch"})
    return samples


def minilm(file: str, path: Path) -> list[Feeds]:
    shutil.copyfile(hf_hub_download(repository := "Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)
    return sentences(repository, ["input_ids", "attention_mask", "token_type_ids"])


def piper(path: Path) -> list[Feeds]:
    shutil.copyfile(hf_hub_download(*PIPER), path)
    return phonemes()


def spoken_sentences(shuffled: int) -> list[str]:
    """The two sentences, and then some of their words in a seeded random order."""
    random, words = np.random.default_rng(0), [word.strip(",.") for word in " ".join(PHONEMES).split()]
    return [*PHONEMES, *(" ".join(random.choice(words, random.integers(3, 12))) + "." for _ in range(shuffled))]


def piper_speech(path: Path) -> list[Feeds]:
    shutil.copyfile(hf_hub_download(*PIPER), path)
    return phonemes(spoken_sentences(58))


def kokoro_speech(path: Path) -> list[Feeds]:
    """A voice has a style for each number of phonemes."""
    shutil.copyfile(hf_hub_download(KOKORO, "onnx/model.onnx"), path)
    ids = json.loads(Path(hf_hub_download(KOKORO, "tokenizer.json")).read_text("utf-8"))["model"]["vocab"]
    styles = np.fromfile(hf_hub_download(KOKORO, "voices/af_heart.bin"), np.float32).reshape(-1, 1, 256)
    return [
        {"input_ids": np.array([[0, *map(ids.get, text), 0]]), "style": styles[len(text)], "speed": np.ones(1, "f")}
        for text in spoken_sentences(4)
    ]


MAKERS: dict[str, Callable[[Path], list[dict[str, Any]]]] = {
    "resnet-50": partial(image_classifier, "microsoft/resnet-50", {0: "batch", 2: "height", 3: "width"}),
    "distilbert": distilbert,
    "vit": partial(image_classifier, "google/vit-base-patch16-224", {0: "batch"}),
    "whisper-encoder": whisper_encoder,
    "distilgpt2": distilgpt2,
    "minilm": partial(minilm, "model.onnx"),
    "minilm-quantized": partial(minilm, "model_quantized.onnx"),
    "piper": piper,
    "piper-speech": piper_speech,
    "kokoro-speech": kokoro_speech,
}

if __name__ == "__main__":
    folder, name = Path(sys.argv[1]), sys.argv[2]
    for number, feeds in enumerate(MAKERS[name](folder / f"{name}.onnx")):
        np.savez(folder / f"{name}-{number}.npz", **feeds)
