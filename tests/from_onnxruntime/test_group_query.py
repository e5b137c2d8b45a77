import numpy as np
import pytest
from support.onnx_cases import W, X, given
from support.ort_cases import assert_follows, feeds_of, int32, ort, ort_table, standard
from support.running import assert_same, run

from convert import ConversionError

HEADS, KV_HEADS, SIZE = 4, 2, 16
TABLES = {"cos": W(32, 8), "sin": W(32, 8)[::-1].copy()}
OPTIONAL = ("cos", "sin", "positions", "bias", "sink", "k_scale", "v_scale", "q_norm", "k_norm", "counts")


def step(new, held, ends, total, *, packed=False, added=None, cache=None, outputs=3, **rest):
    """`new` tokens after a cache of `held` rows, which leave `ends` tokens in each batch entry."""
    batch = len(ends)
    fresh = W(batch, 0, KV_HEADS * SIZE) if added == 0 else X(batch, new, KV_HEADS * SIZE)
    query = X(batch, new, (HEADS + 2 * KV_HEADS * packed) * SIZE, low=-1, high=1)
    past = None if held is None else cache or X(batch, KV_HEADS, held, SIZE)
    optional = [rest.pop(name, None) for name in OPTIONAL]
    while optional and optional[-1] is None:
        optional.pop()
    inputs = [query, *[None if packed else fresh] * 2, past, past, given(int32(ends) - 1), int32(total), *optional]
    return ort("GroupQueryAttention", *inputs, num_heads=HEADS, kv_num_heads=KV_HEADS, outputs=outputs, **rest)


test_steps = ort_table(
    step(3, None, [3, 3], 3),
    step(3, 2, [5], 5, packed=True, do_rotary=1, scale=0.3, **TABLES),
    step(1, 5, [6, 3], 6, do_rotary=1, rotary_interleaved=1, softcap=1.5, **TABLES),
    step(5, None, [5, 1], 5, local_window_size=2),  # a padded prompt
    step(1, 8, [4, 6], 6, local_window_size=3, smooth_softmax=1),  # a buffer with room to spare
    step(3, 8, [3], 3, do_rotary=1, positions=given([[4, 9, 2]]), **TABLES),
    step(3, 2, [5], 5, do_rotary=1, positions=given([[4, 9, 2]]), **TABLES),
    step(3, None, [3, 2], 3, causal=0, sink=W(HEADS)),
    step(2, 6, [5], 5, bias=X(1, HEADS, 2, 5), softcap=2.0, qk_output=1, outputs=4),
    step(2, 3, [5], 5, bias=X(1, 1, 2, 5), qk_output=2, outputs=4),
    step(2, 4, [4], 4, added=0, do_rotary=1, **TABLES),  # another layer's cache
    step(2, 3, [9], 9, sliding_window_cache=1, local_window_size=3, bias=X(1, 1, 2, 9), do_rotary=1, **TABLES),
)


@pytest.mark.parametrize(("new", "ends"), [(1, [2, 7]), (1, [6, 9]), (7, [7]), (4, [12])])
def test_a_window_sized_cache_with_slack(new, ends):
    (row,) = step(new, 5, ends, max(ends), sliding_window_cache=1, local_window_size=3).values
    feed = feeds_of(row)[0]
    got, expected = run(standard(row[0]), feed), run(row[0], feed)
    assert_same(got[:1], expected[:1])
    for entry, tokens in enumerate(ends):  # the rows after these are unspecified
        resident = tokens if tokens <= 5 else tokens - 3 * -((5 - tokens) // 3)
        assert_same([y[entry, :, :resident] for y in got[1:]], [y[entry, :, :resident] for y in expected[1:]])


@pytest.mark.parametrize("positions", [None, given([[4, 9, 2], [1, 0, 7]])])
def test_padded_chunks(positions):
    (row,) = step(3, 8, [2, 5], 8, counts=given(int32([2, 1])), do_rotary=1, positions=positions, **TABLES).values
    feed = feeds_of(row)[0]
    got, expected = run(standard(row[0]), feed), run(row[0], feed)
    is_token = np.arange(3) < [[2], [1]]  # the other rows are unspecified
    assert_same([got[0][is_token], *got[1:]], [expected[0][is_token], *expected[1:]])


test_quantized_caches = ort_table(
    *(
        step(
            2,
            3,
            [5],
            5,
            cache=X(1, KV_HEADS, 3, SIZE * bits // 8, dtype=dtype, low=0, high=127),
            k_scale=scale,
            v_scale=scale * 2,
            k_quant_type=kind,
            v_quant_type=kind,
            kv_cache_bit_width=bits,
        )
        for bits, dtype, kind, scale in [
            (8, np.int8, "PER_TENSOR", W(1, low=0.01, high=0.03)),
            (8, np.int8, "PER_CHANNEL", W(1, KV_HEADS, 1, SIZE, low=0.01, high=0.03)),
            (4, np.uint8, "PER_CHANNEL", W(1, KV_HEADS, 1, SIZE, low=0.2, high=0.4)),
        ]
    )
)


def test_norms_of_queries_and_keys():
    (plain,) = step(3, None, [3], 3).values

    def normalized(x, weight, epsilon):
        heads = x.reshape(1, 3, -1, SIZE)
        return (heads / np.sqrt((heads**2).mean(-1, keepdims=True) + epsilon) * weight).reshape(x.shape)

    def definition(query, key, *rest):
        inputs = [normalized(query, W(SIZE), 0.5), normalized(key, W(SIZE) + 1, 0.1), *rest]
        return run(plain[0], dict(zip(plain[1], inputs, strict=True)))

    row = step(3, None, [3], 3, q_norm=W(SIZE), k_norm=W(SIZE) + 1, qk_norm_epsilon=0.5, k_norm_epsilon=0.1)
    assert_follows(row, definition)


def test_heads_that_do_not_divide_are_refused():
    (row,) = ort(
        "GroupQueryAttention", X(1, 2, 50), *[None] * 4, int32([1]), int32(2), num_heads=2, kv_num_heads=1
    ).values
    with pytest.raises(ConversionError, match="50 does not divide into 4 heads"):
        standard(row[0])
