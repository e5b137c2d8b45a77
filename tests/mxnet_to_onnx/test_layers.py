from support.real_mxnet_cases import Data, Row, table

IMAGE = "N,4,H,W"
VECTORS = {"gamma": (4,), "beta": (4,)}
STATISTICS = {**VECTORS, "mean": (4,), "variance": (4,)}

test_convolution = table(
    Row(
        "S.Convolution(x, w, b, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2), num_filter=3)",
        x=IMAGE,
        w=(3, 4, 3, 2),
        b=(3,),
    ),
    Row("S.Convolution(x, w, kernel=(3,), num_group=2, num_filter=6, no_bias=True)", x="N,4,W", w=(6, 2, 3)),
    Row("S.Convolution(x, w, b, kernel=(2, 2, 2), num_filter=2)", x="N,1,T,H,W", w=(2, 1, 2, 2, 2), b="2"),
    Row(
        "S.Convolution(x, w, kernel=(3, 3), num_filter=2, no_bias=True)",
        x=Data(IMAGE, dtype="float64"),
        w=Data("2,4,3,3", dtype="float64"),
    ),
    Row(
        "S.Deconvolution(x, w, kernel=(3, 3), stride=(2, 2), pad=(1, 0), adj=(1, 1), num_filter=2)",
        x=IMAGE,
        w=(4, 2, 3, 3),
    ),
    Row(
        "S.Deconvolution(x, w, b, kernel=(2,), dilate=(2,), num_group=2, num_filter=6, no_bias=False)",
        x="N,4,W",
        w=(4, 3, 2),
        b=(6,),
    ),
    Row("S.im2col(x, kernel=(3, 2), stride=(2, 1), pad=(1, 1), dilate=(1, 2))", x=IMAGE),
    Row("S.col2im(x, output_size=(4, 5), kernel=(2, 3), pad=(0, 1), stride=(2, 1))", x="N,12,10"),
    Row("S.Correlation(x, y, max_displacement=2, stride2=2, pad_size=2)", x=IMAGE, y=IMAGE),
    Row("S.Correlation(x, y, kernel_size=3, stride1=2, pad_size=1, is_multiply=False)", x=IMAGE, y=IMAGE),
)

test_pooling = table(
    *(
        Row(f"[S.Pooling(x, pool_type=kind, p_value=2, {options}) for kind in ('max', 'avg', 'sum', 'lp')]", x=x)
        for x, options in [
            (IMAGE, "kernel=(3, 2), stride=(2, 2), pad=(1, 0)"),
            (IMAGE, "kernel=(3, 3), stride=(2, 2), pad=(1, 1), count_include_pad=False"),
            (IMAGE, "kernel=(3, 3), stride=(2, 2), pooling_convention='full'"),
            (IMAGE, "kernel=(3, 3), stride=(2, 2), pad=(1, 1), pooling_convention='full'"),
            (IMAGE, "kernel=(3, 3), stride=(2, 2), pad=(1, 1), pooling_convention='full', count_include_pad=False"),
            ("N,H,W,3", "kernel=(2, 2), stride=(2, 2), pad=(1, 1), pooling_convention='full', layout='NHWC'"),
            ("N,W,3", "kernel=(2,), layout='NWC'"),
            ("N,2,T,H,W", "kernel=(2, 2, 2), stride=(1, 2, 2)"),
            (IMAGE, "global_pool=True, kernel=(2, 2), pad=(1, 1)"),
            ("N,H,W,3", "global_pool=True, layout='NHWC'"),
        ]
    ),
    Row("S.Pooling(x, kernel=(1, 1), stride=(2, 2), pooling_convention='full')", x=IMAGE),
    Row("S.Pooling(x, kernel=(2, 2), stride=(3, 3), pooling_convention='full', pool_type='avg')", x=IMAGE),
    Row("[S.Pooling(x, kernel=(2, 2), pool_type='lp', p_value=p) for p in (1, 3)]", x=IMAGE),
    Row("[S.contrib.AdaptiveAvgPooling2D(x, output_size=size) for size in (1, 3, (7, 2), (9, 4))]", x=IMAGE),
)

test_normalization = table(
    Row("S.BatchNorm(x, gamma, beta, mean, variance)", x=IMAGE, **STATISTICS),
    Row(
        "list(S.BatchNorm(x, gamma, beta, mean, variance, fix_gamma=False, output_mean_var=True))",
        x="N,4",
        **STATISTICS,
    ),
    Row("S.BatchNorm(x, gamma, beta, mean, variance, fix_gamma=False, axis=-1, eps=0.1)", x="N,T,4", **STATISTICS),
    Row("S.BatchNorm(x, gamma, beta, mean, variance, axis=0)", x="4", **STATISTICS),
    Row("S.BatchNorm(x, gamma, beta, mean, variance)", x=Data(IMAGE, dtype="float16"), tolerance=1e-3, **STATISTICS),
    Row("S.contrib.BatchNormWithReLU(x, gamma, beta, mean, variance)", x=IMAGE, **STATISTICS),
    Row("S.contrib.SyncBatchNorm(x, gamma, beta, mean, variance, key='a', fix_gamma=False)", x=IMAGE, **STATISTICS),
    Row("S.LayerNorm(x, gamma, beta)", x="N,T,4", **VECTORS),
    Row("list(S.LayerNorm(x, gamma, beta, axis=1, output_mean_var=True))", x=IMAGE, **VECTORS),
    Row("S.InstanceNorm(x, gamma, beta)", x=IMAGE, **VECTORS),
    Row("list(S.GroupNorm(x, gamma, beta, num_groups=4, output_mean_var=True))", x="N,8,H,W", **VECTORS),
    Row("[S.L2Normalization(x, mode=mode, eps=0.1) for mode in ('instance', 'channel', 'spatial')]", x=IMAGE),
    Row("[S.LRN(x, nsize=3, alpha=0.5), S.LRN(x, nsize=5, alpha=1, beta=0.5, knorm=1)]", x=IMAGE),
)

test_resizing = table(
    Row("S.UpSampling(x, scale=3, sample_type='nearest')", x=IMAGE),
    *(
        Row(f"S.UpSampling(x, y, scale=2, sample_type='nearest', multi_input_mode={mode!r})", x="N,2,6,6", y="N,2,4,4")
        for mode in ("concat", "sum")
    ),
    *(
        Row(f"S.UpSampling(x, w, scale={scale}, sample_type='bilinear', num_filter=4)", x=IMAGE, w=(4, 1, side, side))
        for scale, side in ((2, 4), (3, 5))
    ),
    Row(
        "[S.contrib.BilinearResize2D(x, height=h, width=13, align_corners=a) for h in (1, 4) for a in (0, 1)]", x=IMAGE
    ),
    Row(
        "[S.contrib.BilinearResize2D(x, scale_height=0.7, scale_width=2.5, mode=m) for m in ('size', 'odd_scale')]",
        x=IMAGE,
    ),
    Row(
        "[S.contrib.BilinearResize2D(x, mode=f'to_{a}_{b}') for a in ('even', 'odd') for b in ('up', 'down')]", x=IMAGE
    ),
    Row("S.contrib.BilinearResize2D(x, y, mode='like')", x=IMAGE, y="N,1,W,T"),
    Row("S.image.normalize(S.image.to_tensor(x), mean=(0.1, 0.2, 0.3), std=0.5)", x=Data("N,H,W,3", 0, 255, "uint8")),
    Row("[S.image.crop(x, 1, 2, 3, 4), S.image.flip_left_right(x), S.image.flip_top_bottom(x)]", x="8,6,3"),
    Row("[S.image.resize(x, size=(11, 4), interp=kind) for kind in (0, 1, 2)]", x="H,W,3"),
    Row("S.image.resize(x, size=5, keep_ratio=True)", x="N,H,W,3"),
)

test_sampling = table(
    Row("S.BilinearSampler(x, S.GridGenerator(flow, 'warp'))", x=IMAGE, flow="N,2,H,W"),
    Row("S.GridGenerator(x, 'affine', target_shape=(3, 4))", x="N,6"),
    Row(
        "S.SpatialTransformer(x, t, target_shape=(3, 4), transform_type='affine', sampler_type='bilinear')",
        x=IMAGE,
        t="N,6",
    ),
    Row(
        "S.contrib.DeformableConvolution(x, d, w, b, kernel=(3, 3), pad=(1, 1), num_filter=4, "
        "num_group=2, num_deformable_group=2)",
        **{"x": IMAGE, "d": "N,36,H,W", "w": (4, 2, 3, 3), "b": (4,)},
    ),
    Row(
        "S.contrib.ModulatedDeformableConvolution(x, d, m, w, kernel=(2, 2), stride=(2, 1), dilate=(1, 2), "
        "num_filter=3, no_bias=True)",
        **{"x": "N,4,6,5", "d": "N,8,3,3", "m": "N,4,3,3", "w": (3, 4, 2, 2)},
    ),
)
