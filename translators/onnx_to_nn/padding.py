"""Windows as Core ML's padding parameters."""

from typing import Any

from translators.analysis.windows import Window


def borders(before: list[int], after: list[int]) -> dict[str, Any]:
    edges = [{"startEdgeSize": start, "endEdgeSize": end} for start, end in zip(before, after, strict=True)]
    return {"borderAmounts": edges}


def padding_2d(window: Window) -> dict[str, Any]:
    if window.same:
        heavy_side = "BOTTOM_RIGHT_HEAVY" if window.auto_pad == "SAME_UPPER" else "TOP_LEFT_HEAVY"
        return {"same": {"asymmetryMode": heavy_side}}
    return {"valid": {"paddingAmounts": borders(window.before, window.after)}}


def per_axis(**triples: list[int]) -> dict[str, int]:
    """`kernel=[d, h, w]` as kernelDepth, kernelHeight and kernelWidth."""
    axes = ("Depth", "Height", "Width")
    return {name + axis: size for name, sizes in triples.items() for axis, size in zip(axes, sizes, strict=True)}


def padding_3d(window: Window) -> dict[str, Any]:
    sides = ("Front", "Top", "Left", "Back", "Bottom", "Right")
    amounts = {f"customPadding{side}": amount for side, amount in zip(sides, window.pads, strict=True)}
    return {"paddingType": "CUSTOM", **amounts}
