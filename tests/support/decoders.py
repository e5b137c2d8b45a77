"""Small decoders, with the masks and positions that exporters write. Their names say nothing of their roles."""

import numpy as np
import onnx
from onnx import numpy_helper

from support.running import run

VOCABULARY, TABLE, HEADS, WIDTH = 24, 20, 2, 4

# Each gives `placed`, the embedded tokens with their positions, and names the inputs that it needs.
POSITIONS = {
    "input": ("int64[B,S] where", "rows = Gather(places, where)  placed = Add(embedded, rows)"),
    "input of rank 1": ("int64[S] where", "rows = Gather(places, where)  placed = Add(embedded, rows)"),
    "angles": (
        "int64[B,S] where",
        """column = Unsqueeze(where, two)  number = Cast<to=1>(column)  angles = Mul(number, speeds)
        rows = Sin(angles)  placed = Add(embedded, rows)""",
    ),
    "input into a slice": (
        "int64[B,S] where",
        "some = Slice(places, zero, total1, zero)  rows = Gather(some, where)  placed = Add(embedded, rows)",
    ),
    "slice of a table": ("", "rows = Slice(places, past1, total1, zero)  placed = Add(embedded, rows)"),
    "count of the mask": (
        "",
        """counts = CumSum(seen, one0)  kept = Mul(counts, seen)  all = Sub(kept, one0)
        own = Slice(all, past1, end, one)  rows = Gather(places, own)  placed = Add(embedded, rows)""",
    ),
}
_PADDING = "unseen = Equal(seen, zero0)  hidden = Unsqueeze(unseen, one_two)"
_LATER = "keys = Range(zero0, total, one0)  own0 = Range(past, total, one0)  queries = Unsqueeze(own0, one)"
# Each gives `mask`, to add to the scores.
MASKS = {
    "comparison": f"""{_PADDING} {_LATER}  later = Greater(keys, queries)  either = Or(later, hidden)
        mask = Where(either, least, nothing)""",
    "window": f"""{_PADDING} {_LATER}  age = Sub(queries, keys)  later = Less(age, zero0)  old = Greater(age, two0)
        outside = Or(later, old)  either = Or(outside, hidden)  mask = Where(either, least, nothing)""",
    "zeros, then a triangle": f"""{_PADDING}  square = Concat<axis=0>(new1, new1)  full = Expand(least, square)
        triangle = Trilu(full, one0)  oblong = Concat<axis=0>(new1, past1)  zeros = Expand(nothing, oblong)
        causal = Concat<axis=1>(zeros, triangle)  mask = Where(hidden, least, causal)""",
    "slice of a table": f"""{_PADDING}  starts = Concat<axis=0>(past1, zero)  ends = Concat<axis=0>(total1, total1)
        causal = Slice(triangles, starts, ends)  mask = Where(hidden, least, causal)""",
    "distance from the end": f"""{_PADDING} {_LATER}  back = Neg(total1)  slope = Slice(slopes, back, end)
        later = Greater(keys, queries)  either = Or(later, hidden)  mask = Where(either, least, slope)""",
    "written over": f"""{_PADDING} {_LATER}  later = Greater(keys, queries)  causal = Where(later, least, nothing)
        both = Where(hidden, least, causal)  sizes = Shape(causal)  plain = Reshape(both, sizes)
        count = Squeeze(new1)  first = Range(zero0, count, one0)  down = Unsqueeze(first, one)
        i = Expand(down, sizes)  j = Expand(keys, sizes)  i1 = Unsqueeze(i, two)  j1 = Unsqueeze(j, two)
        points = Concat<axis=2>(i1, j1)  mask = ScatterND(causal, points, plain)""",
    "written in part": f"""{_PADDING}  oblong = Concat<axis=0>(new1, total1)  shut = Expand(least, oblong)
        count = Squeeze(new1)  first = Range(zero0, count, one0)  down = Unsqueeze(first, one)
        across = Range(past, total, one0)  square = Concat<axis=0>(new1, new1)  full = Expand(least, square)
        i = Expand(down, square)  j = Expand(across, square)  i1 = Unsqueeze(i, two)  j1 = Unsqueeze(j, two)
        points = Concat<axis=2>(i1, j1)  triangle = Trilu(full, one0)  partly = ScatterND(shut, points, triangle)
        older = Range(zero0, past, one0)  wide = Concat<axis=0>(new1, past1)  zeros = Expand(nothing, wide)
        m = Expand(down, wide)  n = Expand(older, wide)  m1 = Unsqueeze(m, two)  n1 = Unsqueeze(n, two)
        more = Concat<axis=2>(m1, n1)  causal = ScatterND(partly, more, zeros)  mask = Where(hidden, least, causal)""",
    "less its largest": f"""{_PADDING} {_LATER}  later = Greater(keys, queries)  either = Or(later, hidden)
        numbers = Cast<to=1>(keys)  top = ReduceMax(numbers)  bias = Sub(numbers, top)
        bent = Exp(bias)  mask = Where(either, least, bent)""",
    "pairs": f"""{_PADDING} {_LATER}  own = Div(queries, two0)  theirs = Div(keys, two0)  later = Greater(theirs, own)
        either = Or(later, hidden)  mask = Where(either, least, nothing)""",
    "padding, for each query": f"""{_PADDING}  oblong = Concat<axis=0>(new1, total1)  each = Expand(hidden, oblong)
        mask = Where(each, least, nothing)""",
    "none": f"{_PADDING}  mask = Where(hidden, least, nothing)",
}
_LAYER = """
    q{i} = MatMul(x{i}, wq{i})  q{i}s = Reshape(q{i}, split)  q{i}h = Transpose<perm=[0,2,1,3]>(q{i}s)
    k{i} = MatMul(x{i}, wk{i})  k{i}h = Unsqueeze(k{i}, one)  v{i} = MatMul(x{i}, wv{i})  v{i}h = Unsqueeze(v{i}, one)
    c{i} = Concat<axis=2>(a{i}, k{i}h)  d{i} = Concat<axis=2>(b{i}, v{i}h)
    repeated{i} = Expand(c{i}, grouped)  turned{i} = Transpose<perm=[0,1,3,2]>(repeated{i})
    scores{i} = MatMul(q{i}h, turned{i})  masked{i} = Add(scores{i}, mask)  weights{i} = Softmax(masked{i})
    mixed{i} = MatMul(weights{i}, d{i})  rows{i} = Transpose<perm=[0,2,1,3]>(mixed{i})
    joined{i} = Reshape(rows{i}, join)  x{j} = Add(x{i}, joined{i})
"""
_CROSS = """
    memory = Transpose<perm=[0,2,1]>(encoded)  likeness = MatMul(placed, memory)  padding = Equal(heard, zero0)
    gaps = Unsqueeze(padding, one)  shut = Where(gaps, least, likeness)  shares = Softmax(shut)
    recalled = MatMul(shares, encoded)
"""


def _weights(layers):
    random, size = np.random.default_rng(0), HEADS * WIDTH
    shapes = {"words": (VOCABULARY, size), "places": (TABLE, size), "speeds": (size,), "head": (size, VOCABULARY)}
    for i in range(layers):
        shapes |= {f"wq{i}": (size, size), f"wk{i}": (size, WIDTH), f"wv{i}": (size, WIDTH)}
    floats = {name: random.uniform(-0.8, 0.8, shape) for name, shape in shapes.items()}
    least = np.finfo(np.float32).min
    floats |= {"least": least, "nothing": 0, "slopes": np.arange(-TABLE, 0) / 4}
    floats["triangles"] = np.triu(np.full((TABLE, TABLE), least), 1)
    integers = {
        "zero0": 0,
        "one0": 1,
        "two0": 2,
        "zero": [0],
        "one": [1],
        "two": [2],
        "one_two": [1, 2],
        "end": [2**62],
    }
    integers |= {"split": [0, 0, HEADS, WIDTH], "join": [0, 0, size], "heads": [1, HEADS], "width": [WIDTH]}
    typed = ((np.float32, floats), (np.int64, integers))
    return [numpy_helper.from_array(np.array(x, dtype), name) for dtype, group in typed for name, x in group.items()]


def decoder(mask="comparison", positions="input", layers=2, has_encoder=False):
    """Its inputs are `text`, the mask `seen`, perhaps the positions `where`, and the caches `a0`, `b0` and so on."""
    declared, placing = POSITIONS[positions]
    cache = f"float[B,1,P,{WIDTH}]"
    inputs = ["int64[B,T] seen", *(f"{cache} {kind}{i}" for i in range(layers) for kind in "ab"), "int64[B,S] text"]
    inputs += [declared] if declared else []
    inputs += [f"float[B,E,{HEADS * WIDTH}] encoded", "int64[B,E] heard"] if has_encoder else []
    outputs = [f"float[B,1,T,{WIDTH}] {kind}{i}" for i in range(layers) for kind in "cd"]
    body = "".join(_LAYER.format(i=i, j=i + 1) for i in range(layers))
    last = f"{_CROSS.replace('placed', f'x{layers}')} last = Add(x{layers}, recalled)" if has_encoder else ""
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 18]>
        g ({", ".join(inputs)}) => ({", ".join(outputs)}, float[B,S,{VOCABULARY}] result) {{
        past1 = Shape<start=2, end=3>(a0)  new1 = Shape<start=1>(text)  total1 = Add(past1, new1)
        past = Squeeze(past1)  total = Squeeze(total1)  grouped = Concat<axis=0>(heads, total1, width)
        embedded = Gather(words, text)  {placing}  {MASKS[mask]}  x0 = Identity(placed)  {body}  {last}
        result = MatMul({"last" if has_encoder else f"x{layers}"}, head) }}""")
    model.graph.initializer.extend(_weights(layers))
    return model


def source_logits(model, tokens, **others):
    """By onnxruntime, a token at a time."""
    declared = {x.name: len(x.type.tensor_type.shape.dim) for x in model.graph.input}
    past = {name: np.zeros((1, 1, 0, WIDTH)) for name, rank in declared.items() if rank == 4}
    found = []
    for at, token in enumerate(tokens):
        where = np.full((1,) * declared.get("where", 1), at)
        *caches, logits = run(
            model, {"text": [[token]], "seen": np.ones((1, at + 1)), "where": where, **past, **others}
        )
        past = dict(zip(past, caches, strict=True))
        found.append(logits[0])
    return np.concatenate(found)


def target_logits(back, tokens, counts, **others):
    """From a package that was read back, in calls of that many tokens."""
    shapes = {x.name: [dim.dim_value for dim in x.type.tensor_type.shape.dim] for x in back.graph.input}
    states = {name: np.zeros(shape) for name, shape in shapes.items() if name.endswith("_cache")}
    found, at = [], 0
    for count in counts:
        logits, *held = run(back, {"input_ids": [tokens[at : at + count]], "position": [at], **states, **others})
        states, at = dict(zip(states, held, strict=True)), at + count
        found.append(logits[0])
    return np.concatenate(found)
