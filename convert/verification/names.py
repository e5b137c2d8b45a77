"""The source's names, as they survive in a target."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from translators.builders.coreml.mil_limits import legal_name
from translators.ir.graph import Graph, Node, present


def match_tensors(source: Iterable[str], target: Iterable[str]) -> dict[str, str]:
    """The target's name for each of the source's that it kept, cleaned for an ML Program, or gave to an MXNet node."""
    names, available = list(dict.fromkeys(source)), set(target)
    cleaned = Counter(map(legal_name, names))
    found = {}
    for name in names:
        legal = [legal_name(name), f"{legal_name(name)}_output"] if cleaned[legal_name(name)] == 1 else []
        if spellings := [spelling for spelling in (name, f"{name}_output", *legal) if spelling in available]:
            found[name] = spellings[0]
    return found


def attribute_nodes(
    source: Graph[str], target: Sequence[Node[str]], tensors: Mapping[str, str]
) -> dict[Node[str], Node[str]]:
    """The source's node for each of the target's: that of its result, or else the one whose name its own starts with.

    `tensors` maps the source's tensors to the target's.
    """
    by_result = {tensors[y]: node for node in source.nodes for y in present(node.outputs) if y in tensors}
    by_name = {legal_name(y): node for node in source.nodes for y in present(node.outputs)}
    by_name |= {legal_name(node.origin[1]): node for node in source.nodes}
    found = {}
    for node in target:
        name = legal_name(node.origin[1])
        stems = (name[: cut.start()] for cut in reversed(list(re.finditer("_|$", name))))
        guesses = [*map(by_result.get, present(node.outputs)), *map(by_name.get, stems)]
        if origin := next(filter(None, guesses), None):
            found[node] = origin
    return found


def pair_up(source: Sequence[str], target: Sequence[str], renames: Mapping[str, str]) -> dict[str, str]:
    """Inputs or outputs by name, and those that are left by position."""
    kept = match_tensors((renames.get(name, name) for name in source), target)
    pairs = {name: kept[renames.get(name, name)] for name in source if renames.get(name, name) in kept}
    taken = set(pairs.values())
    spare = [name for name in target if name not in taken]
    return pairs | dict(zip((name for name in source if name not in pairs), spare, strict=False))
