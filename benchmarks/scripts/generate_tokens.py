"""Generate greedily with an optimum export and with its stateful package, and print how they agree, as JSON.

    python generate_tokens.py EXPORT_FOLDER PACKAGE_READ_BACK.onnx

Both sides go on from the source's token, so that a near tie does not end the comparison.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import transformers

QUESTION, COUNT = "Explain in a few sentences why the sky is blue.", 32


class Source:
    def __init__(self, path: Path) -> None:
        self._session, self._held = onnxruntime.InferenceSession(path), 0
        caches = (x for x in self._session.get_inputs() if x.name.startswith("past_key_values"))
        self._past = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in caches}

    def next_logits(self, tokens: list[int]) -> np.ndarray:
        start, self._held = self._held, self._held + len(tokens)
        feeds = {"input_ids": np.array([tokens]), "attention_mask": np.ones((1, self._held), np.int64), **self._past}
        feeds["position_ids"] = np.arange(start, self._held)[np.newaxis]
        presents = [name.replace("past_key_values", "present") for name in self._past]
        feeds = {x.name: feeds[x.name] for x in self._session.get_inputs()}
        logits, *past = self._session.run(["logits", *presents], feeds)
        self._past = dict(zip(self._past, past, strict=True))
        return logits[0, -1]


class Package:
    """Read back, each state is an input and an output. It is rounded to float16 between calls, as Core ML holds it."""

    def __init__(self, path: Path) -> None:
        self._session, self._held = onnxruntime.InferenceSession(path), 0
        tokens, _, *states = self._session.get_inputs()
        self._is_pinned = tokens.shape[1] == 1
        self._states = {x.name: np.zeros(x.shape, np.float16 if "16" in x.type else np.float32) for x in states}

    def next_logits(self, tokens: list[int]) -> np.ndarray:
        parts = [[token] for token in tokens] if self._is_pinned else [tokens]
        for part in parts:
            feeds = {"input_ids": np.array([part], np.int32), "position": np.array([self._held], np.int32)}
            logits, *states = self._session.run(None, feeds | self._states)
            self._states = {
                name: x.astype(np.float16).astype(x.dtype) for name, x in zip(self._states, states, strict=True)
            }
            self._held += len(part)
        return logits[0, -1]


def main(folder: Path, back: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer.apply_chat_template([{"role": "user", "content": QUESTION}], add_generation_prompt=True)
    source, package, text, leads, error = Source(folder / "model.onnx"), Package(back), [], [], 0.0
    for _ in range(COUNT):
        expected, got = source.next_logits(tokens), package.next_logits(tokens)
        tokens, error = [int(expected.argmax())], max(error, float(np.abs(got - expected).max()))
        text += tokens
        if got.argmax() != expected.argmax():
            leads.append(float(expected.max() - expected[got.argmax()]))
    found = {"tokens": COUNT, "equal": COUNT - len(leads), "leads": leads, "error": error}
    print(json.dumps({**found, "text": tokenizer.decode(text)}))


main(*map(Path, sys.argv[1:]))
