"""The layout of a detector's outputs, told from their shapes, the labels and the operators that make them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from convert.hub.adapt.vision.columns import INTEGER, makers
from convert.hub.adapt.vision.common import show_outputs
from registry import Array, ConversionError
from translators.ir.graph import Value, is_integer

_NO_OBJECT = re.compile(r"[\W_]*(no[\W_]?object|background|none|n/a)[\W_]*", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """A box is its centre and size, unless it `has_corners`. `scores` says what gives a score for each class."""

    name: str
    text: str
    scores: Literal["as they are", "times objectness", "one with its class", "softmax", "sigmoid"]
    in_pixels: bool = False
    has_corners: bool = False
    iou_threshold: float = 1.0  # at which nothing is suppressed, for a head that gives an object only once
    confidence_threshold: float = 0.25


YOLOV5 = Layout("yolov5", "a box in pixels, objectness and class scores", "times objectness", True, iou_threshold=0.45)
YOLOV8 = Layout("yolov8", "a box in pixels and class scores", "as they are", True, iou_threshold=0.45)
YOLO26 = Layout("yolo26", "corners in pixels, a score and a class", "one with its class", True, has_corners=True)
RTDETR = Layout("rtdetr", "a box from 0 to 1 and class scores", "as they are")
RTDETR_PICKED = Layout("rtdetr", "a box from 0 to 1, a score and a class", "one with its class")
DETR = Layout(
    "detr", "a box from 0 to 1, and logits that end in one for no object", "softmax", confidence_threshold=0.5
)
DETR_SIGMOID = Layout(
    "detr-sigmoid", "a box from 0 to 1, and a logit for each class", "sigmoid", confidence_threshold=0.5
)


@dataclass(frozen=True)
class Head:
    """The output `boxes` has a row or a column for each box. Its scores follow it, unless there are `logits`."""

    layout: Layout
    boxes: str
    logits: str | None = None
    is_transposed: bool = False

    @property
    def scores(self) -> str:
        """The output that holds them."""
        return self.boxes if self.logits is None else self.logits

    def describe(self) -> str:
        names = " and ".join(repr(name) for name in (self.boxes, self.logits) if name is not None)
        return f"{self.layout.name} in {names} ({self.layout.text})"


def find_head(outputs: Mapping[str, Value], labels: Array, asked: str | None, is_deformable: bool) -> Head:
    """A model that `is_deformable` samples its features at computed points, as only heads with a sigmoid do."""
    tables = {name: y for name, y in outputs.items() if len(y.known_shape or ()) == 3 and not is_integer(y.dtype)}
    fitting = [
        *_pairs(tables, len(labels)),
        *(head for pair in tables.items() for head in _singles(*pair, len(labels))),
    ]
    if asked:
        fitting = [head for head in fitting if head.layout.name == asked]
    if not fitting:
        wanted = f"the head {asked}" if asked else "a known head"
        raise ConversionError(
            f"with {len(labels)} labels, the outputs ({show_outputs(outputs)}) do not fit {wanted}; check the "
            "number of labels, export the model without its own suppression, or end it at its head with --outputs"
        )
    likely = [head for head in fitting if _suits(head, tables, labels, is_deformable)]
    # With --head, the graph only settles what that leaves open.
    if len(chosen := likely or (fitting if asked else [])) == 1:
        return chosen[0]
    found = "; or ".join(head.describe() for head in chosen or fitting)
    flags = list(dict.fromkeys(f"--head {head.layout.name}" for head in chosen or fitting))
    if not chosen:
        raise ConversionError(
            f"with {len(labels)} labels the shapes fit {found}, but the graph does not compute that; check the number "
            f"of labels, and if the head is right, say so with {' or '.join(flags)}"
        )
    if len(flags) > 1:
        raise ConversionError(f"the head may be {found}; say which with {' or '.join(flags)}")
    raise ConversionError(f"the head may be {found}; leave only its outputs, logits first, with --outputs")


def _pairs(tables: Mapping[str, Value], count: int) -> list[Head]:
    layouts = {count + 1: DETR, count: DETR_SIGMOID}
    heads = [
        Head(layouts[width], boxes, logits)
        for logits, scores in tables.items()
        for boxes, y in tables.items()
        if boxes != logits and y.shape[2] == 4 and isinstance(width := scores.shape[2], int) and width in layouts
        if y.shape[1] == scores.shape[1] or not all(isinstance(each.shape[1], int) for each in (y, scores))
    ]
    # With four logits, either output could hold the boxes.
    return [head for head in heads if _is_sigmoid(tables[head.boxes], 2, 0)] or heads[:1]


def _singles(name: str, y: Value, count: int) -> list[Head]:
    widths = [(YOLOV5, 5 + count), (YOLOV8, 4 + count), (RTDETR, 4 + count), (YOLO26, 6), (RTDETR_PICKED, 6)]
    heads = [Head(layout, name) for layout, width in widths if y.shape[2] == width]
    return [Head(YOLOV8, name, is_transposed=True), *heads] if y.shape[1] == 4 + count else heads


def _is_sigmoid(y: Value, axis: int, column: int) -> bool:
    return makers(y, axis, column) == {"Sigmoid"}


def _suits(head: Head, tables: Mapping[str, Value], labels: Array, is_deformable: bool) -> bool:
    """Whether the graph leaves the head possible, and the shapes are those that its exporter writes."""
    layout, y = head.layout, tables[head.boxes]
    if head.logits is not None:
        if _is_sigmoid(tables[head.logits], 2, 0) or makers(tables[head.logits], 2, 0) == {"Softmax"}:
            return False
        return not is_deformable if layout is DETR else not _NO_OBJECT.fullmatch(str(labels[-1]))
    axis = 1 if head.is_transposed else 2
    box, last = makers(y, axis, 0), makers(y, axis, -1)
    if "Conv" in box or (box == {"Sigmoid"}) == layout.in_pixels:  # a bare convolution gives offsets from a grid
        return False
    if layout.scores == "one with its class":
        return last != {"Sigmoid"}
    # With one label too many, the rows of YOLOv5 are as wide as those of a YOLOv8 that was transposed.
    return last != {INTEGER} and (layout is not YOLOV8 or head.is_transposed)
