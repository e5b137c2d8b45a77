"""The options with which a target was made, so far as it shows them."""

from dataclasses import replace

from convert.hub.outline import Feature
from convert.options.declared import Options
from convert.options.values import as_texts
from convert.running.model_file import ModelFile
from convert.verification.names import match_tensors, pair_up
from convert.verification.record import recorded
from translators.ir.lineage import written


def as_converted_to(source: ModelFile, target: ModelFile) -> tuple[ModelFile, ModelFile]:
    """The source, with its options completed by what the target tells, and the target at the same function."""
    options = recorded(source.options, source.outline.metadata, target.outline.metadata)
    if options.function in target.source.functions:
        target = target.with_options(Options(function=options.function))
    source = source.with_options(options)
    source = source.with_options(_with_cuts(options, source, target))
    return source.with_options(_with_shapes(source.options, source, target)), target


def asks_for_a_cut(source: ModelFile, target: ModelFile) -> bool:
    """Whether the caller or the target's record says where the model ends."""
    return recorded(source.options, source.outline.metadata, target.outline.metadata).is_given("outputs")


def _with_cuts(options: Options, source: ModelFile, target: ModelFile) -> Options:
    """A target was cut where it has the name of a tensor inside the source, in place of one of the source's own."""
    inside = {theirs: ours for ours, theirs in match_tensors(written(source.graph()), _names(target)).items()}
    for side in ("inputs", "outputs"):
        own, theirs = ([x.name for x in getattr(file.outline, side)] for file in (source, target))
        kept = {theirs: ours for ours, theirs in match_tensors(own, theirs).items()}
        is_changed = options.is_given(side) or options.rename or options.labels is not None or target.outline.labels
        if not is_changed and set(theirs) - set(kept) and set(theirs) <= {*kept, *inside}:
            options = replace(options, **{side: [kept.get(name) or inside[name] for name in theirs]})  # type: ignore[arg-type]
    return options


def _names(file: ModelFile) -> list[str]:
    return [feature.name for feature in (*file.outline.inputs, *file.outline.outputs)]


def _with_shapes(options: Options, source: ModelFile, target: ModelFile) -> Options:
    """The shapes and types that the source's file lacks are the target's."""
    if options.image or source.try_reading():
        return options
    theirs = {feature.name: feature for feature in target.outline.inputs}
    own = {feature.name: feature for feature in source.outline.inputs}
    names = list(options.inputs or own)
    pairs = {
        ours: theirs[name] for ours, name in pair_up(names, list(theirs), as_texts(options.rename, "rename")).items()
    }
    lacking = {name: x for name, x in pairs.items() if x.shape and (name not in own or own[name].shape is None)}
    shapes = {name: _sizes(feature) for name, feature in lacking.items()}
    dtypes = {
        name: x.type for name, x in lacking.items() if not source.format.declares_inputs and x.type.startswith("int")
    }
    return replace(
        options,
        input_shapes={**shapes, **(options.input_shapes or {})},
        input_dtypes={**dtypes, **(options.input_dtypes or {})},
    )


def _sizes(feature: Feature) -> list[int | str]:
    return [":" if size in ("?", 0) else size for size in feature.shape or ()]
