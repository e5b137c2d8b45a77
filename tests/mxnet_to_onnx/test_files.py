"""Every generation of both files, and every way in which one can be broken."""

import contextlib
import io
import json
import struct
import zipfile

import numpy as np
import onnx
import pytest
from support import real_mxnet
from support.real_mxnet_cases import assert_agrees, symbol_of

from convert import ConversionError, convert_file, convert_mxnet
from convert.formats.mxnet.params import read_params

W = np.arange(6, dtype=np.float32).reshape(2, 3)
X = np.float32([[1, -2, 3]])
DENSE = symbol_of("data", "w", ("FullyConnected", "fc", ["data", "w"], {"num_hidden": 2, "no_bias": True}))
V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA


def array_bytes(array, layout=V2, shape=None):
    shape = array.shape if shape is None else shape
    if layout is None:
        start = struct.pack(f"<I{len(shape)}I", len(shape), *shape)
    else:
        storage = b"" if layout == V1 else bytes(4)
        start = struct.pack("<I", layout) + storage + struct.pack(f"<i{len(shape)}q", len(shape), *shape)
    return start + struct.pack("<iii", 2, 1, 0) + array.tobytes()


def params_bytes(arrays):
    names = b"".join(struct.pack("<Q", len(name)) + name.encode() for name in arrays)
    return (
        struct.pack("<QQQ", 0x112, 0, len(arrays)) + b"".join(arrays.values()) + struct.pack("<Q", len(arrays)) + names
    )


def zip_bytes(arrays, save=np.savez):
    save(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


PARAMS = params_bytes({"arg:w": array_bytes(W)})


def checkpoint(folder, symbol=DENSE, params=PARAMS):
    (folder / "net-symbol.json").write_bytes(symbol if isinstance(symbol, bytes) else json.dumps(symbol).encode())
    (folder / "net-0000.params").write_bytes(params)
    return folder / "net-symbol.json"


def assert_is_dense_layer(model):
    assert_agrees(model, {"data": X}, [X @ W.T])


@pytest.mark.parametrize("layout", [None, V1, V2])
def test_old_array_layouts_read_as_mxnet_reads_them(tmp_path, layout):
    symbol = checkpoint(tmp_path, params=params_bytes({"arg:w": array_bytes(W, layout)}))
    assert_agrees(convert_mxnet(symbol), {"data": X}, real_mxnet.run_files(symbol, {"data": X}))


def test_every_type_and_storage_that_mxnet_saves(tmp_path):
    types, sparse = ["float16", "float64", "uint8", "int8", "int32", "int64"], W * [[0], [1]] * [1, 0, 1]
    code = f"""
arrays = {{kind: mx.nd.array(w, dtype=kind) for kind in {types}}}
arrays.update({{kind: mx.nd.array(sparse).tostype(kind) for kind in ("csr", "row_sparse")}})
arrays.update({{"empty_" + kind: mx.nd.sparse.zeros(kind, (2, 3)) for kind in ("csr", "row_sparse")}})
mx.nd.save({str(tmp_path / "a.params")!r}, arrays)
with mx.np_shape():
    mx.nd.save({str(tmp_path / "b.params")!r}, {{"aux:scalar": mx.nd.full((), 3), "none": mx.nd.ones((0, 2))}})
"""
    real_mxnet.run_code(code, w=W, sparse=sparse)
    expected = {kind: W.astype(kind) for kind in types} | {"scalar": np.float32(3), "none": np.ones((0, 2), np.float32)}
    for kind in ("csr", "row_sparse"):
        expected |= {kind: np.float32(sparse), f"empty_{kind}": W * 0}
    arrays = read_params(tmp_path / "a.params") | read_params(tmp_path / "b.params")
    assert set(arrays) == set(expected)
    for name, array in arrays.items():
        np.testing.assert_array_equal(array, expected[name], strict=True)


CSR = {"data": W.ravel()[1:], "indices": [1, 2, 0, 1, 2], "indptr": [0, 2, 5], "shape": [2, 3], "format": "csr"}


@pytest.mark.parametrize(
    "params",
    [
        params_bytes({"w": array_bytes(W, V3), "unset": struct.pack("<Iii", V3, 0, -1), "old": bytes(4)}),
        zip_bytes({"arg:w": W}),
        zip_bytes({"w": np.asfortranarray(W).astype(">f4")}, np.savez_compressed),
        zip_bytes({f"arg:w/{part}": value for part, value in CSR.items()}),
    ],
    ids=["placeholders", "zip", "compressed", "sparse zip"],
)
def test_newer_params(tmp_path, params):
    assert_is_dense_layer(convert_mxnet(checkpoint(tmp_path, params=params)))


def test_dense_weights_are_views_of_the_file(tmp_path):
    for params in (PARAMS, zip_bytes({"w": W})):
        (path := tmp_path / f"{len(params)}.params").write_bytes(params)
        assert not read_params(path)["w"].flags.owndata


def test_a_symbol_from_before_0_9(tmp_path):
    def node(op, name, inputs, **param):
        inputs = [[number, 0] for number in inputs]
        return {
            "op": op,
            "name": name,
            "inputs": inputs,
            "param": param,
            "attr": {"ctx_group": "a"},
            "backward_source_id": -1,
        }

    nodes = [node("null", name, []) for name in ("data", "bn_gamma", "bn_beta", "label")] + [
        node("BatchNorm", "bn", [0, 1, 2], fix_gamma="False", gamma_lr_mult="2"),
        node("_MulScalar", "twice", [4], scalar="2"),
        node("Softmax", "head", [5, 3]),
        node("argmax", "best", [5], axis="-1"),
    ]
    names = ("arg:bn_gamma", "arg:bn_beta", "aux:bn_moving_mean", "aux:bn_moving_var")
    params = params_bytes({name: array_bytes(W[1] + shift, None) for shift, name in enumerate(names)})
    symbol = checkpoint(tmp_path, {"nodes": nodes, "arg_nodes": [0, 1, 2, 3], "heads": [[6, 0], [7, 0]]}, params)
    expected = real_mxnet.run_files(symbol, {"data": W, "label": W[:, 0]})
    assert_agrees(convert_mxnet(symbol, input_shapes={"data": (2, 3)}), {"data": W}, expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    text = json.dumps(DENSE, indent=2).replace("\n", "\r\n")
    assert_is_dense_layer(convert_mxnet(checkpoint(tmp_path, text.encode(encoding))))


def test_either_file_is_a_source_and_the_highest_epoch_is_taken(tmp_path):
    symbol = checkpoint(tmp_path, params=params_bytes({"w": array_bytes(-W)}))
    for name, params in (("net-9999", b"older"), ("net-10000", PARAMS), ("network-20000", b"another")):
        (tmp_path / f"{name}.params").write_bytes(params)
    assert_is_dense_layer(convert_mxnet(str(symbol)))
    for source, options in ((tmp_path / "net-0000.params", {}), (symbol, {"params": tmp_path / "net-0000.params"})):
        convert_file(source, tmp_path / "out.onnx", **options)
        assert_agrees(onnx.load(tmp_path / "out.onnx"), {"data": X}, [-X @ W.T])


@pytest.mark.parametrize(
    "symbol", [DENSE, json.dumps(DENSE), "\ufeff" + json.dumps(DENSE)], ids=["dict", "text", "bom"]
)
@pytest.mark.parametrize("name", ["w", "arg:w"])
def test_a_model_in_memory(symbol, name):
    before = json.dumps(symbol)
    assert_is_dense_layer(convert_mxnet(symbol, {name: W}))
    assert json.dumps(symbol) == before


def changed(**parts):
    return {**DENSE, "nodes": [*DENSE["nodes"][:2], {**DENSE["nodes"][2], **parts}]}


def npy_in_zip(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("w.npy", data)
    return buffer.getvalue()


BAD_SYMBOLS = {
    "is empty": b" \n",
    "not JSON, or is cut short": json.dumps(DENSE).encode()[:-9],
    "nested too deeply": b"[" * 100_000,
    "no valid 'attrs'": b"[]",
    "no valid 'nodes'": b"{}",
    "no outputs": {**DENSE, "heads": []},
    "cycle through node 'fc'": changed(inputs=[[2, 0, 0], [1, 0, 0]]),
    "node 7, which does not exist": changed(inputs=[[0, 0, 0], [7, 0, 0]]),
    "output 1 of the variable 'w'": changed(inputs=[[0, 0, 0], [1, 1, 0]]),
    "has 'x' among its inputs": changed(inputs=["x"]),
    "num_hidden='2.0' of node 'fc' is not a whole number": changed(attrs={"num_hidden": "2.0"}),
    "no_bias='exit\\(\\)' of node 'fc' is not True or False": changed(attrs={"no_bias": "exit()"}),
    "kernel='\\(3, 3' of node 'fc' is not a tuple": changed(op="Convolution", attrs={"kernel": "(3, 3"}),
    "0 subgraphs, and needs 1": changed(op="_foreach"),
}
BAD_PARAMS = {
    "is empty": b"",
    "does not start as one": bytes(range(32)),
    "cut short: 24 bytes": PARAMS[:-30],
    "cut short: 4000000000000 bytes": params_bytes({"w": array_bytes(W, shape=(10**6, 10**6))}),
    "has the shape \\[-2, -3\\]": params_bytes({"w": array_bytes(W, shape=(-2, -3))}),
    "cut short: 4 bytes": struct.pack("<QQQ", 0x112, 0, 2**60),
    "1 arrays and 0 names": struct.pack("<QQQ", 0x112, 0, 1) + array_bytes(W) + bytes(8),
    "two different arrays for 'w'": params_bytes({"arg:w": array_bytes(W), "aux:w": array_bytes(-W)}),
    "damaged or cut short": zip_bytes({"w": W})[:-30],
    "holds Python objects": zip_bytes({"w": np.array([{}], object)}),
    "magic string": npy_in_zip(b"not an array"),
    "over 2 GiB": zip_bytes({f"w/{part}": value for part, value in (CSR | {"shape": [10**6] * 2}).items()}),
    "do not fit its shape": zip_bytes({f"w/{part}": value for part, value in (CSR | {"shape": [2, 2]}).items()}),
}


@pytest.mark.parametrize(
    ("file", "cause"), [*(("symbol", cause) for cause in BAD_SYMBOLS), *(("params", cause) for cause in BAD_PARAMS)]
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(tmp_path, file, cause):
    symbol = checkpoint(tmp_path, **{file: (BAD_SYMBOLS if file == "symbol" else BAD_PARAMS)[cause]})
    with pytest.raises(ConversionError, match=f"^'.*net-[^']*{file}[^']*' .*{cause}.*$"):
        convert_mxnet(symbol)


def test_params_cut_or_damaged_anywhere_never_crash(tmp_path):
    for number, whole in enumerate((PARAMS, zip_bytes({"w": W}))):
        for position in range(1, len(whole)):
            (path := tmp_path / f"{number}-{position}.params").write_bytes(whole[:position])
            with pytest.raises(ConversionError):
                read_params(path)
            (path := path.with_suffix(".bad")).write_bytes(whole[:position] + b"\xff" + whole[position + 1 :])
            with contextlib.suppress(ConversionError):  # the byte may be one of a weight's
                read_params(path)


def test_a_missing_file_is_named(tmp_path):
    symbol = checkpoint(tmp_path)
    (tmp_path / "net-0000.params").rename(tmp_path / "other-0003.params")
    with pytest.raises(ConversionError, match=r"no 'net-0000\.params' or later epoch .* no value for 'w'"):
        convert_mxnet(symbol)
    with pytest.raises(ConversionError, match=r"no 'other-symbol\.json' beside it"):
        convert_mxnet(tmp_path / "other-0003.params")
    with pytest.raises(ConversionError, match=r"absent-symbol\.json' cannot be read"):
        convert_mxnet(tmp_path / "absent-symbol.json")
