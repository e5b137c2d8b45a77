"""Tiny models with the interfaces of the published ones in the manual's recipes, by the names that those give them."""

import json
from pathlib import Path

import onnx

from support import vision
from support.decoders import decoder
from support.onnx_cases import W, parse


def resnet():
    text = """g (float[1,3,224,224] image) => (float[1,3] logits) {
        c = Conv<strides=[8,8]>(image, kernel)  r = Relu(c)  p = GlobalAveragePool(r)  f = Flatten(p)
        logits = MatMul(f, dense)
    }"""
    Path("config.json").write_text(json.dumps({"id2label": dict(enumerate(["cat", "dog", "fox"]))}))
    return parse(text, kernel=W(8, 3, 3, 3), dense=W(8, 3))


def minilm():
    ids = "int64[batch_size, sequence_length]"
    text = f"""g ({ids} input_ids, {ids} attention_mask, {ids} token_type_ids)
        => (float[batch_size, sequence_length, 16] last_hidden_state) {{
        a = Gather(words, input_ids)  b = Gather(kinds, token_type_ids)  both = Add(a, b)
        kept = Cast<to=1>(attention_mask)  column = Unsqueeze(kept, last)  last_hidden_state = Mul(both, column)
    }}"""
    return parse(text, words=W(50, 16), kinds=W(2, 16), last=[2])


def whisper_encoder():
    text = """g (float[batch_size, 80, 3000] input_features) => (float[batch_size, 1500, 4] last_hidden_state) {
        c = Conv<strides=[2]>(input_features, kernel)  last_hidden_state = Transpose<perm=[0,2,1]>(c)
    }"""
    return parse(text, kernel=W(4, 80, 2))


def voice():
    text = """g (int64[batch_size, phonemes] input) => (float[batch_size, phonemes, 8] output) {
        means = Gather(sounds, input)  noise = RandomNormalLike(means)  both = Add(means, noise)  output = Tanh(both)
    }"""
    return parse(text, sounds=W(20, 8))


def pipeline():
    Path("rows.csv").write_text("age,port\n31,C\n,S\n58,\n")
    return onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18, "ai.onnx.ml": 3]>
        g (float[N,1] age, string[N,1] port) => (string[N] output_label, seq(map(string, float)) output_probability) {
            filled = ai.onnx.ml.Imputer<imputed_value_floats=[40.0], replaced_value_float=nan>(age)
            hot = ai.onnx.ml.OneHotEncoder<cats_strings=["C", "S"]>(port)
            flat = Flatten(hot)
            row = Concat<axis=1>(filled, flat)
            output_label, p = ai.onnx.ml.LinearClassifier<coefficients=[0.1, 1.0, -1.0, -0.1, -1.0, 1.0],
                intercepts=[-4.5, 4.5], classlabels_strings=["no", "yes"], post_transform="LOGISTIC">(row)
            output_probability = ai.onnx.ml.ZipMap<classlabels_strings=["no", "yes"]>(p)
        }""")


def _renamed(model, **names):
    for x in (*model.graph.input, *model.graph.output):
        x.name = names.get(x.name, x.name)
        for dim in x.type.tensor_type.shape.dim:
            if dim.dim_param in names:
                dim.dim_param = names[dim.dim_param]
    for node in model.graph.node:
        node.input[:], node.output[:] = ([names.get(name, name) for name in side] for side in (node.input, node.output))
    return model


def _with_labels(model, folder):
    """And with Hugging Face's input, of any size."""
    Path(folder, "config.json").write_text(json.dumps({"id2label": dict(enumerate(vision.LABELS))}))
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], ("height", "width"), strict=True):
        dim.dim_param = name
    return _renamed(model, image="pixel_values")


def yolo():
    model = _renamed(vision.yolov8(), image="images")
    onnx.helper.set_model_props(model, {"names": str(dict(enumerate(vision.LABELS)))})
    return model


def whisper_memory():
    names = [f"present.{layer}.encoder.{kind}" for layer in range(4) for kind in ("key", "value")]
    shape = "float[batch_size, encoder_sequence_length, 4]"
    nodes = "".join(f"y{i} = MatMul(encoder_hidden_states, w) " for i in range(len(names)))
    text = (
        f"g ({shape} encoder_hidden_states) => ({', '.join(f'{shape} y{i}' for i in range(len(names)))}) {{ {nodes} }}"
    )
    return _renamed(parse(text, w=W(4, 4)), **{f"y{i}": name for i, name in enumerate(names)})


def smollm2():
    dims = {"B": "batch_size", "S": "sequence_length", "P": "past_sequence_length", "T": "total_sequence_length"}
    return _renamed(decoder(positions="angles", layers=1), text="input_ids", **dims)


def merged_decoder():
    text = """g (float[1,4] new, float[1,4] past, bool[1] use_cache_branch) => (float[1,4] logits) {
        logits = If(use_cache_branch) <
            then_branch = later () => (float[1,4] both) { both = Add(past, new) },
            else_branch = first () => (float[1,4] alone) { alone = Relu(new) }>
    }"""
    return parse(text)


def optimized():
    model = parse("g (float[1,8] x) => (float[1,8] y) { y = com.microsoft.BiasGelu(x, bias) }", bias=W(8))
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


STAND_INS = {
    "smollm2/model.onnx": smollm2,
    "decoder_model_merged.onnx": merged_decoder,
    "model_optimized.onnx": optimized,
    "whisper/decoder_with_past_model.onnx": lambda: _renamed(
        decoder(positions="angles", layers=1, has_encoder=True), E="encoder_sequence_length"
    ),
    "whisper/decoder_model.onnx": whisper_memory,
    "yolo11n.onnx": yolo,
    "detr/model.onnx": lambda: _with_labels(vision.detr(), "detr"),
    "segformer/model.onnx": lambda: _with_labels(vision.segmenter(), "segformer"),
    "resnet.onnx": resnet,
    "minilm/model.onnx": minilm,
    "whisper/encoder_model.onnx": whisper_encoder,
    "voice.onnx": voice,
    "pipeline.onnx": pipeline,
}


def write_those_named_in(text):
    """Into the current folder, with any files that go with them."""
    for name, make in STAND_INS.items():
        if name in text:
            Path(name).parent.mkdir(exist_ok=True)
            onnx.save(make(), name)
