"""Detectors whose outputs hold the same few objects whatever the picture, in the layout of each head."""

import numpy as np

from support.onnx_cases import parse

LABELS, HEIGHT, WIDTH = ["cat", "dog", "<bird>"], 32, 64
# The second overlaps the first and is of its class; the third lies on the first and is of another.
BOXES = np.array(
    [[0.3, 0.5, 0.2, 0.4], [0.31, 0.5, 0.2, 0.4], [0.3, 0.5, 0.2, 0.4], [0.8, 0.2, 0.1, 0.3], *[[0.5] * 4] * 6]
)
SCORES = np.array([[0.9, 0.02, 0.03], [0.7, 0.1, 0.1], [0.05, 0.8, 0.05], [0.1, 0.1, 0.6], *[[0.1, 0.05, 0.1]] * 6])
PIXELS = BOXES * [WIDTH, HEIGHT, WIDTH, HEIGHT]


def _logit(x):
    return np.log(x / (1 - x))


def _model(outputs, body, **tables):
    """Each table `t` gives the tensor `t_`, which depends on the image, so that nothing is folded."""
    lines = "".join(f"{name}_ = Add({name}, none) " for name in tables)
    text = f"""g (float[1,3,{HEIGHT},{WIDTH}] image) => ({outputs}) {{
        mean = ReduceMean<keepdims=0>(image)  none = Mul(mean, tiny)  {lines} {body} }}"""
    return parse(text, tiny=1e-7, **{name: np.float32(table)[np.newaxis] for name, table in tables.items()})


def yolov5(scores=SCORES):
    body = "s = Sigmoid(logits_)  y = Concat<axis=2>(boxes_, s)"
    logits = _logit(np.hstack([np.full((len(scores), 1), 0.95), scores / 0.95]))
    return _model("float[1,Q,K] y", body, boxes=PIXELS, logits=logits)


def yolov8(scores=SCORES, axis=1):
    tables = {"boxes": PIXELS, "logits": _logit(scores)}
    tables = {name: table.T for name, table in tables.items()} if axis == 1 else tables
    return _model("float[1,A,B] y", f"s = Sigmoid(logits_)  y = Concat<axis={axis}>(boxes_, s)", **tables)


_PICK = """s = Sigmoid(logits_)  best = ReduceMax(s, last)  index = ArgMax<axis=2>(s)  kind = Cast<to=1>(index)
    y = Concat<axis=2>(placed, best, kind)"""
_LAST = "last = Constant<value_ints=[2]>()"


def yolo26(scores=SCORES):
    corners = np.hstack([PIXELS[:, :2] - PIXELS[:, 2:] / 2, PIXELS[:, :2] + PIXELS[:, 2:] / 2])
    return _model("float[1,Q,6] y", f"{_LAST} placed = Identity(boxes_) {_PICK}", boxes=corners, logits=_logit(scores))


def rtdetr_picked(scores=SCORES):
    body = f"{_LAST} placed = Sigmoid(boxes_) {_PICK}"
    return _model("float[1,Q,6] y", body, boxes=_logit(BOXES), logits=_logit(scores))


def rtdetr(scores=SCORES):
    body = "placed = Sigmoid(boxes_)  s = Sigmoid(logits_)  y = Concat<axis=2>(placed, s)"
    return _model("float[1,Q,K] y", body, boxes=_logit(BOXES), logits=_logit(scores))


def _pair(logits):
    body = "first = Sigmoid(boxes_)  second = Identity(logits_)"
    return _model("float[1,Q,4] first, float[1,Q,K] second", body, boxes=_logit(BOXES), logits=logits)


def detr(scores=SCORES):
    return _pair(np.log(np.hstack([scores, 1 - scores.sum(1, keepdims=True)])))


def detr_sigmoid(scores=SCORES):
    return _pair(_logit(scores))


def segmenter(end="y = Identity(scores)", classes=3, size=f"{HEIGHT},{WIDTH}"):
    """Its scores are a quarter of the image's size."""
    weights = np.random.default_rng(0).uniform(-1, 1, (classes, 3, 4, 4)).astype(np.float32)
    text = f"g (float[N,3,{size}] image) => (y) {{ scores = Conv<strides=[4,4]>(image, w)  {end} }}"
    return parse(text.replace("(y)", "(int64[N,A,B] y)" if "ArgMax" in end else "(float[N,A,B,C] y)"), w=weights)
