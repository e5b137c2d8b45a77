"""The branches and the categories of a model that samples have reached."""

from collections.abc import Iterable, Mapping

import numpy as np

from convert.running.engines.base import CannotRun, RunFailed, holds_dictionary
from convert.running.engines.read_back import ReadBack
from convert.running.inputs.uses import Uses
from convert.running.model_file import ModelFile
from registry import Array

_MOST_NAMES = 3


class Branches:
    """Tracks which branches samples have taken, of each If whose condition is a tensor of the main graph."""

    def __init__(self, file: ModelFile) -> None:
        self._engine = ReadBack(file)
        self._nodes: dict[str, str] = {}  # by their conditions
        if reading := file.try_reading():
            names = {value: name for name, value in reading.tensors.items()}
            for node in reading.imported.graph.all_nodes():
                if node.op == "If" and node.inputs[0] in names:
                    self._nodes.setdefault(names[node.inputs[0]], node.origin[1])
        self.missing = {(name, side) for name in self._nodes for side in (True, False)}

    def new_in(self, feeds: Mapping[str, Array]) -> set[tuple[str, bool]]:
        """Those of the missing branches that these inputs take."""
        if not self.missing:
            return set()
        try:
            conditions = self._engine.run(feeds, list(self._nodes))
        except (CannotRun, RunFailed):  # the branches stay missing, and are reported so
            return set()
        return self.missing & {(name, bool(value.all())) for name, value in conditions.items()}

    def take(self, feeds: Mapping[str, Array]) -> None:
        self.missing -= self.new_in(feeds)

    def notes(self) -> list[str]:
        self._engine.close()
        return [
            f"no sample was seen to take the {'then' if side else 'else'} branch of {self._nodes[name]!r}, "
            f"so it is not checked; give one that does with --data"
            for name, side in sorted(self.missing)
        ]


def unseen_categories(name: str, uses: Uses, arrays: Iterable[Array]) -> list[str]:
    """Returns a note if some of the input's categories are in none of the arrays."""
    unseen = {place: dict(column.categories) for place, column in uses.columns.items() if column.categories}
    total = sum(map(len, unseen.values()))
    if not total:
        return []
    for array in arrays:
        for place, categories in unseen.items():
            for value in _values(array, place):
                categories.pop(value, None)
    names = [repr(value) for categories in unseen.values() for value in categories]
    if not names:
        return []
    shown = ", ".join(names[:_MOST_NAMES])
    return [f"no sample has {len(names):,} of the {total:,} categories of {name!r}, such as {shown}"]


def _values(array: Array, column: int | None) -> list[object]:
    if holds_dictionary(array):
        return list(array.item())
    return np.ravel(array if column is None else array[..., column : column + 1]).tolist()
