from support.real_mxnet_cases import Row, table, whole

test_reshaping = table(
    Row(
        "[S.reshape(x, s) for s in ((0, -1), (-3, -2), (-1, 0), (0, 0, -4, -1, 2), (-4, 1, -1, -3), (-2, 1))]",
        x="N,T,6",
    ),
    Row("[S.reshape(x, s, reverse=True) for s in ((-1, 0), (-2, -3), (-1, 2, 3))]", x="N,T,6"),
    Row("[S.reshape(x, target_shape=(2, 0)), S.reshape(x, target_shape=(9, 0, 3), keep_highest=True)]", x="N,T,6"),
    Row(
        "[X.reshape(x, s) for s in ((-2, -3, -4), (-5, -6, 2, -1), (-1, 3))] + [X.reshape(x, (-1, -2), reverse=True)]",
        x="N,1,6",
    ),
    Row("[N.reshape(x, (-1, 2)), N.squeeze(x, 1), N.expand_dims(x, -1), N.ravel(x)]", x="N,1,6"),
    Row(
        "[S.reshape_like(x, y), S.reshape_like(x, y, lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=-1)]",
        x="6,T",
        y="2,3,T",
    ),
    Row("[S.flatten(x), S.expand_dims(x, -2), S.squeeze(x, 1), S.shape_array(x), S.size_array(x)]", x="N,1,T"),
    Row("[S.squeeze(x), S.squeeze(S.sum(x, keepdims=True))]", x="N,1,T", pinned_only=True),
)

test_moving = table(
    Row("[S.transpose(x), S.transpose(x, (1, 2, 0)), S.swapaxes(x, 0, -1), S.reverse(x, (0, 2))]", x="N,T,3"),
    Row("[N.transpose(x), N.moveaxis(x, (0, 1), (-1, 0)), N.flip(x), N.flip(x, 1)]", x="N,T,3"),
    Row("[N.rot90(x, k, (2, 1)) for k in range(4)] + [N.roll(x, 5), N.roll(x, (1, -2), (0, 1))]", x="N,T,3"),
    Row("[S.concat(x, y, x), S.concat(x, y, dim=-2), S.stack(x, y, axis=-1)]", x="N,T", y="N,T"),
    Row(
        "[f([x, x]) for f in (N.stack, N.vstack, N.column_stack, N.concatenate)] + [N.concatenate([x, x], 1)]", x="N,T"
    ),
    Row(
        "[S.tile(x, 2), S.tile(x, (2, 1, 3)), S.repeat(x, 2), S.repeat(x, 3, axis=0), S.repeat(x, 2, axis=-1)]", x="N,T"
    ),
    Row(
        "[S.broadcast_to(x, (0, 3, 2)), S.broadcast_axis(x, (1, 2), (2, 3)), S.broadcast_like(x, y)]",
        x="N,1,1",
        y="N,T,2",
    ),
    Row("S.broadcast_like(x, y, lhs_axes=(1,), rhs_axes=(0,))", x="N,1", y="T,2,2"),
    Row("N.broadcast_to(x, (2, 4, 3))", x="1,3"),
    Row("[S.depth_to_space(x, 2), S.space_to_depth(x, 2)]", x="N,8,4,6"),
    Row("[S.depth_to_space(x, 2), S.space_to_depth(x, 2)]", x=whole("N,8,4,6", -(2**30), 2**30, "int32")),
    Row("[S.pad(x, m, (0, 0, 0, 0, 1, 2, 3, 0), 1.5) for m in ('constant', 'edge', 'reflect')]", x="N,2,H,W"),
    Row(
        "[N.pad(x, ((1, 0), (2, 3)), m) for m in 'constant edge reflect symmetric maximum minimum'.split()]",
        x="N,T",
    ),
)

test_slicing = table(
    Row("[S.slice(x, (None, 1), (1, -1)), S.slice(x, (None, -1, 0), (None, 0, 9), (-1, -2, 2))]", x="N,T,3"),
    Row(
        "[S.slice_axis(x, 1, -3, None), S.slice_axis(x, -1, 0, -1), S.slice_like(x, y), S.slice_like(x, y, (-1,))]",
        x="N,H,W",
        y="1,T,N",
    ),
    Row(
        "[S.Crop(x, y, center_crop=True), S.Crop(x, y, offset=(1, 2)), S.Crop(x, h_w=(2, 3), offset=(4, 0))]",
        x="N,2,H,W",
        y="1,1,T,N",
    ),
    Row("[*S.split(x, 3, axis=-1), *S.split(x, 2, axis=0, squeeze_axis=True), S.split(x, 2, axis=2)[1]]", x="2,T,6"),
    Row("[*S.split(x, 2, axis=0, squeeze_axis=True), *S.split_v2(x, 2, squeeze_axis=True)]", x="2"),
    Row("[*S.split_v2(x, (1, 3), axis=1), *S.split_v2(x, 2, axis=0, squeeze_axis=True)]", x="2,T"),
    Row("[N.array_split(x, 3, axis=1)[0], N.hsplit(x, [1]), N.dsplit(x, 2)]", x="N,T,2"),
    Row("S._internal._slice_assign(x, y, begin=(0, 1), end=(None, 4), step=(1, 2))", x="N,T", y="N,2"),
    Row("[S.slice(x, (-5,), (None,), (-1,)), S.slice(x, (9,), (-9,), (-1,))]", x="T"),
    Row("S._internal._slice_assign_scalar(x, scalar=5, begin=(1,), end=(2,))", x="N,T"),
)

test_indexing = table(
    Row("S.Embedding(i, w, input_dim=5, output_dim=3)", i=whole("N,T", -2, 8), w=(5, 3)),
    Row(
        "[S.take(x, i * 0.7, axis=a, mode=m) for a in (0, -1) for m in ('clip', 'wrap')]",
        x="T,H",
        i=whole("N,6", -12, 20),
    ),
    Row("[N.take(x, i), N.take(x, i, 1, 'wrap')]", x="N,T", i=whole("N", 0, 4, "int64")),
    Row("[S.pick(x, i, axis=1), S.pick(x, i, axis=1, keepdims=True, mode='wrap')]", x="N,T,3", i=whole("N,3", -3, 9)),
    Row("S.batch_take(x, i)", x="N,T", i=whole("N", 0, 4, "int32")),
    Row("[S.one_hot(i, 4), S.one_hot(i, 3, 5, -1, 'int32')]", i=whole("N,T", -1, 5)),
    Row("[S.gather_nd(x, i), S.gather_nd(x, S.slice_axis(i, 0, 0, 1))]", x="N,T,3", i=whole("2,T", -2, 2)),
    Row("S.scatter_nd(x, S.stack(S.arange(3), 2 - S.arange(3)), shape=(3, 4, 2))", x="3,2"),
    Row("S._internal._backward_gather_nd(x, i, shape=(3, 2))", x="T,2", i=whole("1,T", 0, 3)),
    Row("[S.zeros_like(x, dtype='int64'), S.ones_like(x, dtype='int32')]", x="N,T"),
    Row("S.sample_multinomial(S.one_hot(i, 4), shape=(2, 3))", i=whole("N,T", 0, 4)),
    Row("S.contrib.index_copy(x, S.arange(1, 3), y)", x="T,N", y="2,N"),
    Row("S.contrib.boolean_mask(x, m)", x="H,N", m=whole("H", 0, 2)),
    Row(
        "S.pick(S.sum(x, 0), S.sum(i))",
        x="N,T",
        i=whole("2", 0, 2),
    ),
    Row("[S.contrib.index_array(x), S.contrib.index_array(x, axes=(-1, 0))]", x="N,T,2"),
    Row("S.ravel_multi_index(S.unravel_index(i, shape=(-1, 3, 4)), shape=(5, 4, 6))", i=whole("T", 0, 60)),
)

test_generating = table(
    Row("[S.zeros_like(x), S.ones_like(x), S.zeros((2, 3), dtype='int32'), S.ones(2), S.full((2,), 1.5)]", x="N,T"),
    Row(
        "[x + S.arange(3), S.arange(5, 0, -2, repeat=2, dtype='int64'), S.arange(0.5, 1, 0.1), S.eye(3, 4, 1)]",
        x="3",
    ),
    Row("[S.contrib.arange_like(x), S.contrib.arange_like(x, 2, 0.5, axis=-1), S.linspace(1, 2, 4, False)]", x="N,T"),
    Row(
        "[N.full_like(x, 2, 'int32'), N.ones((2,)), N.zeros(()), N.eye(2, 3, -1), N.identity(2)]",
        x="N,T",
    ),
    Row("[x + N.arange(3), N.indices((2, 3)), N.logspace(0, 2, 3), N.hanning(5), N.hamming(4), N.blackman(3)]", x="3"),
    Row("[S.zeros((0, 3)) + x, S.concat(S.tanh(S.ones((0, 2))), x)]", x="N,3"),
)
