"""A node that can never be converted, but whose file declares what it gives."""

from collections.abc import Sequence

from registry import Unsupported
from translators.ir.dims import Shape
from translators.ir.graph import DType


class Opaque(Unsupported):
    """`results` has the type and shape of each output, which a cut after the node can use."""

    def __init__(self, reason: str, remedy: str, results: Sequence[tuple[DType, Shape | None]] = ()) -> None:
        super().__init__(reason, remedy)
        self.results = results

    def __reduce__(self) -> tuple[type["Opaque"], tuple[str, str]]:
        return Opaque, (str(self), self.remedy)
