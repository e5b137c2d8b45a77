"""Unique names for a built graph's values."""

from collections.abc import Iterable

from translators.ir.graph import Value


class Names:
    """Gives each value its own name: the one it asks for if that is free, else one with a number."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        """A numbered name is never one of `reserved`, which are asked for later."""
        self._reserved = set(reserved)
        self._names: dict[Value, str] = {}
        self._taken: dict[str, int] = {}  # each name in use, with the last number that was put after it

    def __contains__(self, value: Value) -> bool:
        return value in self._names

    def get(self, value: Value) -> str | None:
        return self._names.get(value)

    def fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken or (name != wanted and name in self._reserved):
            self._taken[wanted] += 1
            name = f"{wanted}_{self._taken[wanted]}"
        self._taken[name] = 0
        return name

    def assign(self, value: Value, wanted: str) -> str:
        name = self._names[value] = self.fresh(wanted)
        return name

    def of(self, value: Value, fallback: str = "constant") -> str:
        return self._names.get(value) or self.assign(value, value.name or fallback)
