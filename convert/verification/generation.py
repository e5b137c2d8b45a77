"""A decoder with `--kv-cache` beside its source: a prompt, then a step at a time, each side with its own cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from convert import progress
from convert.hub.interface import Port
from convert.running.decoders import SourceDecoder, StatefulTarget, Step
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.running.engines.runner import Runner
from convert.running.inputs.sizes import Space, space_of
from convert.running.inputs.test_set import given_samples
from convert.running.inputs.wanted import Wanted
from convert.verification.checks import Checks
from convert.verification.comparing import compare, could_fail
from convert.verification.links import OutputLink
from convert.verification.noise import Finding, against_noise
from convert.verification.probe import Probe
from convert.verification.results import Verification
from convert.verification.task_results import Verdict
from convert.verification.tolerance import FLOAT16, FLOAT32
from registry import Array, ConversionError
from translators.ir.graph import BOOL, is_integer

_STEPS = 8
# A random prompt has parts of up to 64 tokens, and is long enough to pass a window of 512.
_LARGEST_PART, _MOST_PARTS, _LONGEST_PROMPT = 64, 16, 640
_OTHER_SIZE = 6  # of another input's dynamic axes, where its range allows


@dataclass(frozen=True)
class _Text:
    """The tokens of each call, and the source's logits for them. `others` are the inputs that stay the same."""

    calls: list[Array]
    logits: list[Array]
    others: Arrays


def check_generation(source: Runner, target: Runner, checks: Checks) -> Verification | None:
    if not source.file.options.kv_cache or not any(x.role == "state" for x in target.file.outline.inputs):
        return None
    if checks.expect is not None:
        raise ConversionError("--expect holds one run, and a decoder with --kv-cache is verified over several")
    verdict = Verdict(source, target, checks)
    decoder, stateful = SourceDecoder(source.file), StatefulTarget(target)
    verdict.notes += [f"output {name!r} is not compared" for name in stateful.other_outputs]
    if verdict.tolerance == FLOAT32:  # a state is float16 in any program
        verdict.tolerance = FLOAT16
    random = np.random.default_rng(checks.seed or 0)
    progress.announce("generating with the source")
    try:
        texts = [
            _generate(decoder.start(source.run, others, verdict.notes.append), prompt, others, stateful, random)
            for prompt, others in _prompts(decoder, stateful, checks, random, verdict.notes)
        ]
    except (CannotRun, RunFailed) as error:
        return verdict.source_failed(error)
    progress.announce("generating with the target")
    source.rest()
    try:
        got = [logits for text in texts for logits in _replay(stateful.start(list(text.others.values())), text)]
    except (CannotRun, RunFailed) as error:
        return verdict.target_failed(error, stateful.logits)
    expected = [logits for text in texts for logits in text.logits]

    pairs = list(zip(expected, got, strict=True))

    def explain(probe: Probe, runs: int) -> list[Finding]:
        spreads = [spread for text in texts for spread in _spreads(probe, runs, decoder, text)]
        return [against_noise(pairs, spreads, verdict.tolerance)]

    first_look = verdict.tolerance.at_first_sight
    outputs = verdict.judge([compare(stateful.logits, pairs, first_look)], explain)
    verdict.notes.append(_course(texts[0], stateful.capacity))
    if not outputs[0].passed:
        first = next((i for i, pair in enumerate(pairs) if not compare("", [pair], first_look).passed), 0)
        held = [sum(map(len, text.calls[:i])) for text in texts for i in range(len(text.calls))]
        verdict.notes.append(f"the logits first differ in the call at position {held[first]}")
    if not could_fail(expected, first_look):
        verdict.doubts.append("the source's logits are NaN or next to zero, so a wrong target could agree")
    return verdict.result(outputs, [{stateful.tokens.name: (1, len(text.calls[0]))} for text in texts])


def _prompts(
    decoder: SourceDecoder, stateful: StatefulTarget, checks: Checks, random: np.random.Generator, notes: list[str]
) -> Iterator[tuple[Array, Arrays]]:
    """Each with the source's other inputs."""
    pairs = list(zip(decoder.others, stateful.others, strict=True))
    if checks.data is None:
        part = _part_size(stateful, min(_LARGEST_PART, stateful.capacity // 4))
        room = min(_LONGEST_PROMPT, stateful.capacity - min(_STEPS, stateful.capacity // 2) * stateful.fewest)
        prompt = random.integers(0, decoder.vocabulary, part * min(max(room // part, 1), _MOST_PARTS))
        yield prompt, {own.name: _drawn(own, space, random) for own, space in pairs}
        return
    tokens = replace(decoder.tokens, sizes=(1, ""))
    wanted = [Wanted(tokens, space_of(tokens, [])), *(Wanted(own, space) for own, space in pairs)]
    for name, feeds in given_samples(checks.data, wanted, {tokens.name: stateful.tokens.name}, notes.append):
        prompt = feeds.pop(tokens.name)[0]
        if not 0 < len(prompt) <= stateful.capacity:
            raise ConversionError(f"{name} has {len(prompt)} tokens, and a prompt needs 1 to {stateful.capacity}")
        yield prompt, feeds


def _drawn(port: Port, space: Space, random: np.random.Generator) -> Array:
    shape = space.choices[0] if space.choices else [axis.nearest(_OTHER_SIZE) for axis in space.axes]
    is_mask = port.dtype == BOOL or is_integer(port.dtype)
    return (np.ones(shape) if is_mask else random.standard_normal(shape)).astype(port.dtype)


def _part_size(stateful: StatefulTarget, wish: int) -> int:
    return max(stateful.counts(wish), default=stateful.fewest)


def _generate(
    step: Step, prompt: Array, others: Arrays, stateful: StatefulTarget, random: np.random.Generator
) -> _Text:
    """After the prompt come the source's own best tokens. A call that needs more of them is filled at random."""
    text, held, steps = _Text([], [], others), 0, 0
    largest = min(_LARGEST_PART, max(stateful.capacity // 4, 1))
    while held + stateful.fewest <= stateful.capacity and steps < _STEPS:
        count = _part_size(stateful, min(largest, len(prompt) - held))
        tokens = prompt[held : held + count]
        if not len(tokens):
            tokens, steps = text.logits[-1][-1:].argmax(1), steps + 1
        text.calls.append(np.concatenate([tokens, random.choice(prompt, count - len(tokens))]))
        text.logits.append(step(text.calls[-1])[_kept(count)])
        held += count
    return text


def _kept(count: int) -> list[int]:
    """The tokens of a call whose logits are compared: a long prompt's would fill the memory."""
    return sorted({0, count // 2, count - 1})


def _spreads(probe: Probe, runs: int, decoder: SourceDecoder, text: _Text) -> list[Array]:
    """How far rounding moves each call's logits. The text is run as one call, which builds the probe only once."""
    starts = np.cumsum([0, *map(len, text.calls[:-1])])
    rows = [start + np.array(_kept(len(tokens))) for start, tokens in zip(starts, text.calls, strict=True)]
    link = OutputLink(decoder.logits, decoder.logits, change=lambda logits: logits[0, np.concatenate(rows)])
    spreads = probe.spreads(decoder.first_feeds(np.concatenate(text.calls), text.others), [link], runs)[link.name]
    return np.split(spreads, np.cumsum(list(map(len, rows[:-1]))))


def _replay(step: Step, text: _Text) -> Sequence[Array]:
    return [step(tokens)[_kept(len(tokens))] for tokens in text.calls]


def _course(text: _Text, capacity: int) -> str:
    sizes = " or ".join(map(str, dict.fromkeys(map(len, text.calls))))
    return (
        f"{len(text.calls)} calls of {sizes} tokens filled {sum(map(len, text.calls))} of the cache's {capacity} places"
    )
