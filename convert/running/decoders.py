"""Decoders that are run a call at a time, each with a cache that lasts from one call to the next."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from convert.hub.adapt.decoder.causality import is_masked_by_query
from convert.hub.adapt.decoder.extents import SHORT_PROMPT, Lengths, Obstacle, Trial, leading_sizes
from convert.hub.adapt.decoder.stateful import read_decoder
from convert.hub.adapt.loader import Loader
from convert.options.values import for_reading
from convert.running.engines.base import Arrays, CannotRun, RunFailed
from convert.running.engines.read_back import ReadBack
from convert.running.engines.runner import Runner
from convert.running.inputs.data import fit
from convert.running.inputs.sizes import space_of
from convert.running.model_file import ModelFile
from registry import Array, ConversionError

Run = Callable[[Mapping[str, Array], Sequence[str]], Arrays]
Step = Callable[[Array], Array]  # from the next tokens to their logits


class SourceDecoder:
    """It is fed as its exporter's runtime feeds it: each call's caches go back in, with a longer mask."""

    def __init__(self, file: ModelFile) -> None:
        options = replace(for_reading(file.options), input_shapes=None, dims=None)
        self._model, self._roles, _ = read_decoder(Loader(file.source, options))
        self._ports = dict(zip(self._model.graph.inputs, self._model.inputs, strict=True))
        self._outputs = dict(zip(self._model.graph.outputs, self._model.output_names, strict=True))
        self.tokens = self._ports[self._roles.tokens]
        self.others = [self._ports[x] for x in self._roles.others]
        self.logits = self._outputs[self._roles.logits]
        self.vocabulary = self._roles.vocabulary

    def start(self, run: Run, others: Arrays, note: Callable[[str], None]) -> Step:
        """Starts a text with an empty cache. `others` are the inputs that stay the same from call to call."""
        step = self._start(run, others)
        if self._takes_prompts(others):
            return step
        note("the source is fed a token at a time, as it was exported for that")
        return lambda tokens: np.concatenate([step(token) for token in tokens[:, np.newaxis]])

    def _trial(self, others: Arrays, lengths: Lengths) -> Trial:
        sizes = {x: others[self._ports[x].name].shape for x in self._roles.others}
        return Trial(self._model.graph, self._roles, sizes, lengths)

    def _takes_prompts(self, others: Arrays) -> bool:
        try:
            trial = self._trial(others, SHORT_PROMPT)
        except Obstacle:
            return False
        return all(is_masked_by_query(x, self._roles.computed, trial) for x in self._roles.scores)

    def first_feeds(self, tokens: Array, others: Arrays) -> Arrays:
        return {**self._feeds(tokens, 0), **others, **self._empty_caches(others)}

    def _feeds(self, tokens: Array, held: int) -> Arrays:
        """The tokens, their positions and their mask."""
        total = held + len(tokens)
        feeds = {self.tokens.name: tokens[np.newaxis].astype(self.tokens.dtype)}
        # A merged decoder's switch and the mask of a GroupQueryAttention are among the unread.
        for x in (*self._roles.masks, *self._roles.unread):
            last = [size if isinstance(size, int) else total for size in x.shape[-1:]]
            feeds[self._ports[x].name] = np.ones([*leading_sizes(x), *last], x.dtype)
        for x in self._roles.positions:
            feeds[self._ports[x].name] = np.tile(np.arange(held, total, dtype=x.dtype), [*leading_sizes(x), 1])
        return feeds

    def _start(self, run: Run, others: Arrays) -> Step:
        past = self._empty_caches(others)
        held = 0  # tokens in the cache
        presents = [self._outputs[cache.present] for cache in self._roles.caches]

        def step(tokens: Array) -> Array:
            nonlocal held
            results = run({**self._feeds(tokens, held), **others, **past}, [self.logits, *presents])
            past.update({name: results[present] for name, present in zip(list(past), presents, strict=True)})
            held += len(tokens)
            return results[self.logits][0]

        return step

    def _empty_caches(self, others: Arrays) -> Arrays:
        try:
            trial = self._trial(others, Lengths(1, 1, 1))
        except Obstacle as obstacle:
            raise RunFailed(str(obstacle)) from obstacle
        caches = {}
        for cache in self._roles.caches:
            shape = list(trial[cache.present].static_shape)
            shape[cache.axis] = 0
            caches[self._ports[cache.past].name] = np.zeros(shape, cache.past.dtype)
        return caches


class StatefulTarget:
    """A package made with `--kv-cache`. Core ML keeps its states. A read-back has each as an input and an output."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        file = runner.file
        ports, self._outputs = ReadBack(file).interface()
        self._states = [port for port in ports if port.role == "state"]
        self._inputs = [port for port in ports if port.role != "state"]
        if len(self._inputs) < 2 or not self._states or len(self._states[0].sizes or ()) != 4:
            raise ConversionError("the target does not have the inputs and the states that --kv-cache gives a decoder")
        features = {feature.name: feature for feature in file.outline.inputs}
        self._tokens, _, *self.others = (space_of(port, [features[port.name]]) for port in self._inputs)
        self.tokens = self._inputs[0]
        self.logits, *self.other_outputs = self._outputs[: -len(self._states)]
        self.capacity = int((self._states[0].sizes or ())[2])
        self.fewest = min(self.counts(self.capacity))

    def counts(self, most: int) -> Sequence[int]:
        """The numbers of tokens up to `most` that one call may have."""
        if self._tokens.choices:
            return [shape[1] for shape in self._tokens.choices if shape[1] <= most]
        axis = self._tokens.axes[1]
        return range(axis.low, min(axis.high or most, most) + 1)

    def start(self, others: Sequence[Array]) -> Step:
        """Starts a text with an empty cache."""
        if len(others) != len(self.others):
            raise CannotRun("its inputs are not those of the source")
        passed = [] if self._runner.keep_state() else self._states
        states = {port.name: np.zeros(list(map(int, port.sizes or ())), port.dtype) for port in passed}
        updates = self._outputs[-len(states) :] if states else []
        held = 0  # tokens in the cache

        def step(tokens: Array) -> Array:
            nonlocal held
            given = zip(self._inputs, [tokens, np.array([held]), *others], strict=True)
            feeds = {port.name: fit(array, port) for port, array in given}
            results = self._runner.run(feeds | states, [self.logits, *updates])
            states.update({name: results[update] for name, update in zip(list(states), updates, strict=True)})
            held += len(tokens)
            return results[self.logits][0]

        return step
