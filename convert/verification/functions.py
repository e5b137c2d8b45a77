"""A package with several functions, each verified as a model of its own."""

from collections.abc import Mapping
from dataclasses import replace

from convert.running.model_file import ModelFile
from convert.verification.results import Verification

_WORST_FIRST = ("different", "unverified", "passed")


def functions_to_verify(source: ModelFile, target: ModelFile) -> list[str]:
    """Empty where the target holds only one of them, or one is asked for."""
    if source.options.function is not None or len(source.source.functions) < 2 or len(target.source.functions) < 2:
        return []
    return source.source.functions


def lacking_function() -> Verification:
    return Verification("different", "none", "none", "none", notes=("the target lacks it",))


def merged(each: Mapping[str, Verification]) -> Verification:
    """The details are those of the worst function. Outputs and notes are all functions', under their names."""
    worst = min(each.values(), key=lambda found: _WORST_FIRST.index(found.status))
    shared = [note for note in worst.notes if all(note in found.notes for found in each.values())]
    own = [f"function {name!r}: {note}" for name, found in each.items() for note in found.notes if note not in shared]
    return replace(
        worst,
        input_shapes=tuple(shapes for found in each.values() for shapes in found.input_shapes),
        outputs=tuple(replace(y, name=f"{name}: {y.name}") for name, found in each.items() for y in found.outputs),
        notes=(*shared, *own),
        functions={name: found.status for name, found in each.items()},
    )
