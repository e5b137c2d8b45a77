import numpy as np
from support.real_mxnet_cases import Data, Row, positive, table

IMAGE = "2,8,H,W"
REGIONS = np.array([[0, 1, 1, 9, 8], [1, 0.4, 2.6, 5.5, 13], [1, -3, -2, 4, 30], [0, 5, 5, 5.2, 5.4]], np.float32)
# Rows of a class, a score with ties, and a box that may be inverted.
BOXES = "S.concat(S.floor(c), s, p, p + S.abs(p) - 0.1, dim=-1)"
PARTS = {"c": Data("N,40,1", -1, 3), "s": Data("N,40,1", -0.2, 1, step=0.1), "p": Data("N,40,2", -0.2, 1)}
ANCHORS = "S.contrib.MultiBoxPrior(x, sizes=(0.5, 0.3))"
HEADS = f"S.softmax(S.reshape(x, (0, 4, -1)) * 2, axis=1), S.flatten(y), {ANCHORS}"

test_boxes = table(
    Row("S.contrib.MultiBoxPrior(x, sizes=(0.5, 0.3), ratios=(2, 1, 0.5))", x=IMAGE),
    Row("S.contrib.MultiBoxPrior(x, steps=(0.1, 0.2), offsets=(0.3, 0.7), clip=True)", x=IMAGE),
    Row("[S.contrib.box_iou(x, y, format=f) for f in ('corner', 'center')]", x=positive("N,T,4"), y=positive("H,4")),
    Row(
        "[S.contrib.box_decode(x, a, 0.1, 0.2, 0.3, 0.4, c, f) for c, f in ((0.2, 'corner'), (-1, 'center'))]",
        x="N,T,4",
        a="1,T,4",
    ),
    Row(
        "list(S.contrib.box_encode(s, m, *(S.cumsum(b, axis=2) for b in (a, t)), mean, deviation))",
        **{"s": "N,T", "m": Data("N,T", 0, 3, step=1), "a": positive("N,T,4"), "t": positive("N,3,4")},
        **{"mean": (4,), "deviation": (4,)},
    ),
)

test_suppression = table(
    *(
        Row(f"S.contrib.box_nms({BOXES}, {options})", **PARTS)
        for options in (
            "overlap_thresh=0.2",
            "overlap_thresh=0.1, id_index=0, topk=20",
            "overlap_thresh=0.1, id_index=0, background_id=1, force_suppress=True, valid_thresh=0.35",
            "overlap_thresh=0.3, in_format='center', topk=100",
            "overlap_thresh=1.5, out_format='center'",
            "valid_thresh=5",
            "topk=0",
        )
    ),
    Row("S.contrib.box_nms(x, 0.1, id_index=0)", x=Data("N,1100,6", 0, 3)),
    Row(f"S.contrib.box_nms({BOXES}, 0.05, id_index=0)", c=Data("H,1", -2, 2), s=positive("H,1"), p=positive("H,2")),
    *(
        Row(f"S.contrib.MultiBoxDetection({HEADS}, {options})", x=IMAGE, y=IMAGE)
        for options in (
            "threshold=0.5",
            "threshold=0.4, nms_topk=20, force_suppress=True, clip=False",
            "threshold=0.6, nms_threshold=0, variances=(0.2, 0.1, 0.3, 0.4)",
        )
    ),
    *(
        Row(
            f"list(S.contrib.{name}(p, d, info, scales=(1, 2), ratios=(0.5, 1), feature_stride=8, rpn_min_size=5, "
            f"output_score=True, {options}))",
            p=Data(f"{len(info)},8,H,W", 0, 1),
            d=Data(f"{len(info)},16,H,W", -1, 1),
            info=np.array(info, np.float32),
        )
        for name, info, options in (
            ("Proposal", [[50, 45, 1.5]], "rpn_post_nms_top_n=200, threshold=0.3"),
            ("MultiProposal", [[56, 48, 1], [30, 40, 2]], "rpn_pre_nms_top_n=40, rpn_post_nms_top_n=9, iou_loss=True"),
        )
    ),
)

test_regions = table(
    Row("S.ROIPooling(x, r, (2, 3), 0.5)", x=IMAGE, r=np.array([*REGIONS, [-1, 0, 0, 4, 4]], np.float32)),
    Row("[S.contrib.ROIAlign(x, r, (2, 3), 0.5, n, aligned=a) for n in (-1, 2) for a in (0, 1)]", x=IMAGE, r=REGIONS),
    Row("S.contrib.ROIAlign(x, r, (2, 2), 0.5, position_sensitive=True)", x=IMAGE, r=REGIONS),
    Row("S.contrib.RROIAlign(x, r, (2, 3), 0.5, 2)", x=IMAGE, r=np.insert(abs(REGIONS), 5, [0, 30, -70, 180], axis=1)),
    Row("[S.contrib.PSROIPooling(x, r, 0.5, 2, 2), S.contrib.PSROIPooling(x, r, 0.5, 2, 3, 2)]", x=IMAGE, r=REGIONS),
    *(
        Row(
            f"S.contrib.DeformablePSROIPooling(x, r, {options}, spatial_scale=0.5, output_dim=2, group_size=2, "
            f"pooled_size=3, sample_per_part=2)",
            **{"x": IMAGE, "r": REGIONS, **more},
        )
        for options, more in (("no_trans=True", {}), ("t, part_size=2, trans_std=0.1", {"t": "4,2,2,2"}))
    ),
)
